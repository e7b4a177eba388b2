"""Matching a user's summed content against an item's, token by token, with nothing learned.

An item's content f_i is a sparse vector, held as a list of `token` and `value`. A user's profile
is Σ_{j ∈ N(u)} f_j. It is as wide as the vocabulary, so it is made only for the users asked about.
"""

import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgraphrec.graph.ragged import Ragged
from tfgraphrec.layers.propagation import EdgeMatrix, edge_weights


def content_lists(graph: tfgnn.GraphTensor, edge_set_name: str) -> Ragged:
    """Each item's f, from its edges to attribute values, which must be sorted by item."""
    has = graph.edge_sets[edge_set_name]
    count = graph.node_sets[has.adjacency.source_name].total_size
    value = has["value"] * edge_weights(graph, edge_set_name)
    return Ragged.group(has.adjacency.source, count, token=has.adjacency.target, value=value)


def profiles(
    graph: tfgnn.GraphTensor, edge_set_name: str, content: Ragged, width: int, users: tf.Tensor
) -> tf.Tensor:
    """The profiles [B, width] of `users`, from their edges to items, sorted by user."""
    ends = graph.edge_sets[edge_set_name].adjacency
    picks = Ragged.group(
        ends.source,
        graph.node_sets[ends.source_name].total_size,
        item=ends.target,
        weight=edge_weights(graph, edge_set_name),
    ).take(users)
    tokens = content.take(picks.fields["item"])
    user, weight = (tf.gather(x, tokens.owners) for x in (picks.owners, picks.fields["weight"]))
    cells = tf.stack([user, tokens.fields["token"]], 1)
    return tf.scatter_nd(cells, tokens.fields["value"] * weight, [tf.size(users), width])


def pair_matches(
    profile: tf.Tensor, content: Ragged, user: tf.Tensor, item: tf.Tensor
) -> tf.Tensor:
    """out_e = profile[user_e] · f[item_e], [E]."""
    tokens = content.take(item)
    cells = tf.stack([tf.gather(user, tokens.owners), tokens.fields["token"]], 1)
    products = tf.gather_nd(profile, cells) * tokens.fields["value"]
    return tf.math.unsorted_segment_sum(products, tokens.owners, tf.size(item))


def all_matches(profile: tf.Tensor, content: Ragged) -> tf.Tensor:
    """Every profile [B, width] times every item's f, [B, I]."""
    shape = (tf.size(content.lengths), tf.shape(profile)[1])
    matrix = EdgeMatrix(content.owners, content.fields["token"], content.fields["value"], shape)
    # A spare column, as the product needs one even when the batch is empty.
    return tf.transpose(matrix @ tf.transpose(tf.pad(profile, [[0, 1], [0, 0]])))[:-1]
