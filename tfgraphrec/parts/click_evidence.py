"""Terms of a click logit that come from who else picked what."""

from collections.abc import Callable

import tensorflow as tf
import tensorflow_gnn as tfgnn
import tf_keras as keras

from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.schema import ITEM, RATED
from tfgraphrec.layers.gmcf import Evidence
from tfgraphrec.layers.propagation import degrees
from tfgraphrec.layers.spectrum import SpectralEvidence, Spectrum
from tfgraphrec.parts.part import Encoded, GraphPart, Pairs, Seeds

Encoder = Callable[[GraphPart], Encoded]


class RetrievalTerm(keras.layers.Layer):
    """The `Evidence` of a retrieval head, which learns nothing from this use of it."""

    def __init__(self, head: GraphPart, seeds: Seeds) -> None:
        super().__init__(name="retrieval_term")
        self.head, self.evidence = head, Evidence(seed=next(seeds), name="evidence")

    def encode(self, graph: tfgnn.GraphTensor, encoded: Encoder) -> list[tf.Tensor]:
        return [tf.stop_gradient(side.embedding) for side in encoded(self.head)]

    def call(self, users: tf.Tensor, items: tf.Tensor, pairs: Pairs) -> tf.Tensor:
        return self.evidence(users, items, pairs.user, pairs.item)

    def solve(self, graph: tfgnn.GraphTensor) -> None:
        pass


class SpectralTerm(keras.layers.Layer):
    """The `SpectralEvidence` of how near a pair lies in the graph."""

    def __init__(self, graph: ModelGraph, width: int, seeds: Seeds) -> None:
        super().__init__(name="spectral_term")
        self.spectrum = Spectrum(
            ITEM, len(graph.data.item_ids), width, seed=next(seeds), name="spectrum"
        )
        self.evidence = SpectralEvidence(seed=next(seeds), name="evidence")

    def encode(self, graph: tfgnn.GraphTensor, encoded: Encoder) -> list[tf.Tensor]:
        both = zip((tfgnn.SOURCE, tfgnn.TARGET), self.spectrum.factors(graph), strict=True)
        return [tf.concat([degrees(graph, RATED, tag), factors], 1) for tag, factors in both]

    def call(self, users: tf.Tensor, items: tf.Tensor, pairs: Pairs) -> tf.Tensor:
        return self.evidence(tf.gather(users, pairs.user), tf.gather(items, pairs.item))

    def solve(self, graph: tfgnn.GraphTensor) -> None:
        self.spectrum.solve(graph)
