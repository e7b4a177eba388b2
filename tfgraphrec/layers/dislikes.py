"""What a user's dislikes take away from their query."""

import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgraphrec.graph.schema import VISIBLE
from tfgraphrec.layers.propagation import edge_sums, propagate


def aversions(graph: tfgnn.GraphTensor, edge_set_name: str, keys: tf.Tensor) -> tf.Tensor:
    """a_u = (d_u / (n_u + 1))⁴ · mean_{i disliked by u} k_i, from `keys` [I, D] to [U, D].

    Of u's n_u visible edges, d_u have the feature "positive" at 0. Among many likes, a dislike
    marks an interest as much as an aversion, so the power leaves all but a history of mostly
    dislikes as it is: six dislikes alone weigh 0.54, and a share of one in five under 0.002.
    """
    edges = graph.edge_sets[edge_set_name]
    visible = tf.ones_like(edges["positive"]) * edges.features.get(VISIBLE, 1.0)
    disliked = visible * (1 - edges["positive"])
    dislikes, events = (
        edge_sums(graph, edge_set_name, tfgnn.SOURCE, x) for x in (disliked, visible)
    )
    sums = propagate(graph, edge_set_name, tfgnn.SOURCE, keys, disliked)
    return sums * dislikes**3 / (events + 1) ** 4
