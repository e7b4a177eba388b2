"""The base of the models that score pairs with a decoder and retrieve with a head."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import tensorflow as tf
import tensorflow_gnn as tfgnn
import tf_keras as keras

from tfgraphrec.graph.sampling import Batch
from tfgraphrec.graph.schema import (
    FOLLOWS,
    ITEM,
    RATED,
    SIDES,
    USER,
    States,
    states_of,
    with_node_feature,
    with_states,
)
from tfgraphrec.layers.propagation import degrees
from tfgraphrec.layers.retrieval_head import RetrievalHead
from tfgraphrec.layers.spectrum import Spectrum
from tfgraphrec.layers.tasks import SharedSoftmaxRetrieval, SoftmaxRows
from tfgraphrec.models.base import Recommender
from tfgraphrec.models.callbacks import Monitor
from tfgraphrec.models.settings import Amount, Count, Settings, Whole
from tfgraphrec.models.training import VALIDATION_K


@dataclasses.dataclass(frozen=True, kw_only=True)
class RankingSettings(Settings):
    """
    Attributes:
        retrieval_width: Of the retrieval head. With 0 there is none, and the decoder chooses
            among the most popular items.
        negatives: How many items a step of the head ranks its positives against.
        retrieval_prior: The precision of the normal prior on the head's embeddings.
        spectral_width: How many directions of the graph's `Spectrum` the decoder's side reads.
    """

    retrieval_width: Whole = 32
    negatives: Count = 512
    retrieval_prior: Amount = 10.0
    spectral_width: Whole = 32


def mean_loss(loss: Any) -> Any:
    """A Keras loss as a plain mean. Keras's own default reduction fails under `tf.distribute`."""
    return lambda y_true, y_pred, sample_weight=None: tf.reduce_mean(loss(y_true, y_pred))


class Head(keras.layers.Layer):
    """`RetrievalHead` with its own item and attribute embeddings."""

    def __init__(self, model: Recommender, seed_of: Iterator[int]) -> None:
        super().__init__()
        width = model.settings.retrieval_width
        small = {"stddev": 0.03, "l2": model.settings.retrieval_prior / len(model.data)}
        self.items = model.node_table(ITEM, width, next(seed_of), **small)
        self.attributes = [model.attribute_sum(s, width, next(seed_of), **small) for s in SIDES]
        self.head = RetrievalHead(social_edge_set_name=FOLLOWS if model.traits.social else None)

    def call(self, graph: tfgnn.GraphTensor) -> list[tf.Tensor]:
        user, item = (attributes(graph) for attributes in self.attributes)
        graph = with_states(graph, {USER: user, ITEM: item + self.items(graph)})
        return states_of(self.head(graph), USER, ITEM)


class RankingModel(Recommender):
    """A model whose decoder is too slow, and too fond of obscure items, to sort a catalogue.

    A subclass writes `build_ranker`, `encode_nodes`, `decode` and `ranking_loss`. The retrieval
    head shares no weight with those, so neither task costs the other any accuracy.
    """

    @property
    def loss_names(self) -> tuple[str, ...]:
        return ("retrieval_loss",) if self.settings.retrieval_width else ()

    def build_ranker(self, seed_of: Iterator[int]) -> None:
        raise NotImplementedError

    def encode_nodes(self, graph: tfgnn.GraphTensor, training: bool) -> tuple[States, States]:
        """What the decoder reads. Without a head, the state "vector" stands in as embedding."""
        raise NotImplementedError

    def ranking_loss(self, graph: tfgnn.GraphTensor, batch: Batch, training: bool) -> tf.Tensor:
        """The nodes of `graph` have the head's queries and keys as the feature "embedding"."""
        raise NotImplementedError

    def build_layers(self, seed_of: Iterator[int]) -> None:
        self.build_ranker(seed_of)
        items, width = len(self.data.item_ids), self.settings.spectral_width
        self.spectrum = Spectrum(ITEM, items, width, seed=self.settings.seed) if width else None
        self.retriever = Head(self, seed_of) if self.settings.retrieval_width else None
        self.retrieval_task = SharedSoftmaxRetrieval()

    def prepare_weights(self) -> None:
        if self.spectrum is not None:
            self.spectrum.solve(self.view.graph)

    def encode(self, graph: tfgnn.GraphTensor, training: bool = False) -> tuple[States, States]:
        users, items = self.encode_nodes(graph, training)
        if self.retriever is None:
            query, key = users["vector"], items["vector"]
            items["popularity"] = tf.math.log1p(degrees(graph, RATED, tfgnn.TARGET))
        else:
            query, key = self.retriever(graph)
        return users | {"embedding": query}, items | {"embedding": key}

    def affinities(self, users: States, items: States) -> tf.Tensor:
        if self.retriever is None:
            return tf.ones_like(users["vector"][:, :1]) * items["popularity"][:, 0]
        return super().affinities(users, items)

    def likeness(self, items: States) -> tf.Tensor:
        # The head's last column is popularity, which makes no two items alike.
        return items["embedding"] if self.retriever is None else items["embedding"][:, :-1]

    def compute_loss(self, batch: Batch, training: bool = False) -> tf.Tensor:
        graph = self.training_graph(batch, training)
        if self.retriever is None:
            return self.ranking_loss(graph, batch, training)
        queries, keys = self.retriever(graph)
        retrieved = {USER: tf.stop_gradient(queries), ITEM: tf.stop_gradient(keys)}
        loss = self.ranking_loss(with_node_feature(graph, "embedding", retrieved), batch, training)
        users, query = tf.unique(batch["user"])
        negatives = self.shared_negatives(batch, users)
        retrieval_loss = self.retrieval_task(
            tf.gather(queries, users),
            keys,
            batch["positive"],
            rows=SoftmaxRows(query, batch["item"], negatives),
        )
        return loss + self.report("retrieval_loss", retrieval_loss, batch)

    def monitors(self) -> list[Monitor]:
        parts: dict[bool, list[tf.Variable]] = {False: [], True: []}
        for name, weight in self.parameters.items():
            parts[name.startswith("retriever/")].append(weight)
        ranker = Monitor("loss", False, parts[False])
        return [ranker, Monitor(f"ndcg@{VALIDATION_K}", True, parts[True])][: 1 + bool(parts[True])]
