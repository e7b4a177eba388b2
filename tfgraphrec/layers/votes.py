"""The votes that a user's items cast for their companions, with nothing learned.

    votes(u, i) = Σ_{j ∈ N(u)} closeness(j, i) / √|N(u)|

An item's `companion` and `closeness` are [I, N]. A user's ballot lists their items and weights.
"""

import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgraphrec.graph.ragged import Ragged
from tfgraphrec.graph.schema import INDEX, States
from tfgraphrec.layers.propagation import add_at, edge_weights, inverse_degrees

_SLOTS = 2**17


def ballots(graph: tfgnn.GraphTensor, edge_set_name: str, scale: float) -> Ragged:
    """Each source's items, by their position in the whole graph. Edges must be sorted by source."""
    ends = graph.edge_sets[edge_set_name].adjacency
    per_user, _ = inverse_degrees(graph, edge_set_name, 0.5)
    weight = scale * edge_weights(graph, edge_set_name) * tf.gather(per_user[:, 0], ends.source)
    index = graph.node_sets[ends.target_name].features.get(INDEX)
    item = ends.target if index is None else tf.gather(index, ends.target)
    return Ragged.group(ends.source, tf.shape(per_user)[0], item=item, weight=weight)


def pair_votes(ballot: Ragged, items: States, user: tf.Tensor, item: tf.Tensor) -> tf.Tensor:
    """votes(`user[n]`, `item[n]`), [B]."""
    voter, choice, votes = _cast(ballot, items)
    # Few votes concern a pair that is asked about, and a table rules out the rest quickly.
    ones = tf.ones_like(item)
    asked = tf.math.unsorted_segment_sum(ones, _slots(user, item), _SLOTS) > 0
    kept = tf.where(tf.gather(asked, _slots(voter, choice)))
    cells = tf.stack([tf.gather(voter[:, 0], kept[:, 0]), tf.gather_nd(choice, kept)], 1)
    votes = tf.gather_nd(votes, kept)
    cells = tf.concat([tf.stack([user, item], 1), cells], 0)
    distinct, place = tf.unique(tf.bitcast(cells, tf.int64))
    totals = tf.math.unsorted_segment_sum(votes, place[tf.size(user) :], tf.size(distinct))
    return tf.gather(totals, place[: tf.size(user)])


def with_votes(scores: tf.Tensor, ballot: Ragged, items: States) -> tf.Tensor:
    """`scores` [users, items] plus the votes."""
    voter, choice, votes = _cast(ballot, items)
    cells = tf.stack([tf.broadcast_to(voter, tf.shape(choice)), choice], 2)
    return add_at(scores, tf.reshape(cells, [-1, 2]), tf.reshape(votes, [-1]))


def _slots(user: tf.Tensor, item: tf.Tensor) -> tf.Tensor:
    """A cheap hash of pairs."""
    return tf.bitwise.bitwise_and(item + user % _SLOTS * 7919, _SLOTS - 1)


def _cast(ballot: Ragged, items: States) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """For each item on a ballot, its user [K, 1], and its companions and their votes [K, N]."""
    companion, closeness = (
        tf.gather(items[name], ballot.fields["item"]) for name in ("companion", "closeness")
    )
    return ballot.owners[:, None], companion, closeness * ballot.fields["weight"][:, None]
