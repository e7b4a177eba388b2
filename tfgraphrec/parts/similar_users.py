"""User neighbours: what the users who share most of a user's items have picked."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfgraphrec.data.rows import latest_per_pair, order_by
from tfgraphrec.graph.histories import Histories
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.ragged import Ragged, in_rows, pair_keys, per_record, where
from tfgraphrec.layers.top_k import top_k_by_owner
from tfgraphrec.parts.part import Candidates, Catalogue, HistoryPart, Scorer

# Only so many of a node's latest edges are followed, which bounds the work of a request.
_MOST_EDGES = 64


class Picks(NamedTuple):
    """Per item its latest users, and per user their latest items, with the edges' weights."""

    users: Ragged
    items: Ragged


class SimilarUsers(HistoryPart):
    """A vote of the `neighbours` users who are most like u.

        s(u, v) = Σ_{j ∈ N(u) ∩ N(v)} 1 / √(|N(v)| |N(j)|),     a_v = min(s(u, v), s₂)²
        signal  = ln(1 + 100 Σ_v a_v [i ∈ N(v)] / Σ_v a_v)

    The square favours one user who shares many items over many who share one, which item
    neighbours cannot tell apart. s₂ is the second highest s, as the highest is usually u's own.
    """

    reason = "similar users"

    def __init__(self, neighbours: int) -> None:
        super().__init__("similar_users", ["vote"])
        self.neighbours = neighbours

    def count(self, graph: ModelGraph) -> Picks:
        data = graph.data
        picks = latest_per_pair(data.log.where(graph.is_liked(data.log)))
        per_user, per_item = np.bincount(picks.user), np.bincount(picks.item)
        weight = ((per_user[picks.user] * per_item[picks.item]) ** -0.5).astype(np.float32)
        return Picks(
            _latest(picks.item, len(data.item_ids), user=picks.user, weight=weight),
            _latest(picks.user, len(data.user_ids), item=picks.item, weight=np.ones_like(weight)),
        )

    def scorer(self, counts: Picks, histories: Histories, catalogue: Catalogue) -> Scorer:
        own = histories.latest_of((histories.liked > 0) & (histories.steps < _MOST_EDGES))
        met = counts.users.take(tf.gather(histories.item, own))
        asker = tf.gather(tf.gather(histories.user, own), met.owners)
        pairs, place = tf.unique(pair_keys(per_record(asker), per_record(met.fields["user"])))
        asker, other = (tf.cast(x, tf.int32) for x in (pairs // 2**32, pairs % 2**32))
        weights = per_record(met.fields["weight"])
        likeness = tf.math.unsorted_segment_sum(weights, place, tf.size(pairs))
        likeness, other = top_k_by_owner(
            asker, other, likeness, histories.count, self.neighbours + 1
        )
        # A sole neighbour keeps its vote.
        second = tf.maximum(likeness[:, 1:2], 1e-6)
        shares = tf.square(tf.clip_by_value(likeness, 0.0, second))
        shares = tf.reshape(tf.math.divide_no_nan(shares, tf.reduce_sum(shares, 1)[:, None]), [-1])
        voters = where(shares > 0)
        votes = counts.items.take(tf.gather(tf.reshape(other, [-1]), voters))
        voter = tf.gather(voters, votes.owners)
        cells = per_record(voter // (self.neighbours + 1)), per_record(votes.fields["item"])
        cast = per_record(tf.gather(shares, voter)[:, None] * votes.fields["weight"])

        def signals(candidates: Candidates) -> tf.Tensor:
            sums = candidates.sums(*cells, lambda kept: tf.gather(cast, kept)[:, None])
            return tf.math.log1p(100 * sums)

        return Scorer(signals)


def _latest(owner: np.ndarray, count: int, **fields: np.ndarray) -> Ragged:
    """The last records of each of `count` owners."""
    order = order_by(owner)
    from_end = np.cumsum(np.bincount(owner))[owner[order]] - np.arange(len(order))
    kept = order[from_end <= _MOST_EDGES]
    return in_rows(owner[kept], count, **{name: x[kept] for name, x in fields.items()})
