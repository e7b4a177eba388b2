"""The encoder of LightGCN (He et al. 2020, arXiv 2002.02126)."""

import functools
from typing import Any

import tensorflow as tf
import tensorflow_gnn as tfgnn
import tf_keras as keras

from tfgraphrec.graph.schema import states_of, with_states
from tfgraphrec.layers.basics import serializable
from tfgraphrec.layers.propagation import EdgeMatrix, edge_weights, inverse_degrees, scaled_up


def normalized_adjacency(graph: tfgnn.GraphTensor, edge_set_name: str) -> EdgeMatrix:
    """The sources-by-targets matrix of 1 / √(|N(u)| |N(i)|)."""
    adjacency = graph.edge_sets[edge_set_name].adjacency
    source, target = inverse_degrees(graph, edge_set_name, 0.5)
    scale = tf.gather(source[:, 0], adjacency.source) * tf.gather(target[:, 0], adjacency.target)
    return EdgeMatrix.of(graph, edge_set_name, edge_weights(graph, edge_set_name) * scale)


@serializable
class LightConv(keras.layers.Layer):
    """Linear propagation, averaged over its depths.

        e_u^{k+1} = Σ_{i ∈ N(u)} e_i^k / √(|N(u)| |N(i)|),     e_u = mean(e_u^0, …, e_u^K)

    and the same for items. Takes a GraphTensor with hidden states [N, D] at both ends of the edge
    set, and returns it with new ones. The targets also get the feature "message" [N, D]: one more
    step of propagation from it gives the state of a source that has no e^0.
    """

    def __init__(self, *, depth: int = 3, edge_set_name: str = "rated", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._depth, self._edge_set_name = depth, edge_set_name

    def call(self, graph: tfgnn.GraphTensor) -> tfgnn.GraphTensor:
        ends = graph.edge_sets[self._edge_set_name].adjacency
        adjacency = normalized_adjacency(graph, self._edge_set_name)
        first, *items = states_of(graph, ends.source_name, ends.target_name)
        # Propagation is linear, so the users' sum is one product, and no layer of theirs is kept.
        for depth in range(self._depth):
            pooled = adjacency.T @ (adjacency @ items[depth - 1] if depth else first)
            items.append(scaled_up(graph, self._edge_set_name, tfgnn.TARGET, pooled))
        # tf.add_n starts from whichever buffer is free, and so rounds differently from run to run.
        earlier = functools.reduce(tf.add, items[:-1] or [0 * items[0]])
        user = (first + adjacency @ earlier) / len(items)
        item, message = (earlier + items[-1]) / len(items), earlier / len(items)
        features = {**graph.node_sets[ends.target_name].features, "message": message}
        graph = graph.replace_features(node_sets={ends.target_name: features})
        return with_states(graph, {ends.source_name: user, ends.target_name: item})
