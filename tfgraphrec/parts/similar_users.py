"""User neighbours: what the users who share most of a user's items have picked."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfgraphrec.data.rows import Rows, last_of_each, latest_per_pair, order_by
from tfgraphrec.graph.histories import Histories
from tfgraphrec.graph.item_edges import normalised
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.ragged import Ragged, in_rows, pair_keys, per_record, where
from tfgraphrec.layers.top_k import top_k_by_owner
from tfgraphrec.parts.part import Candidates, Catalogue, HistoryPart, Scorer

# Only so many of a node's latest edges are followed, which bounds the work of a request.
_MOST_EDGES = 64


class Picks(NamedTuple):
    """Per item its latest users, with the edges' weights, and per user their latest items."""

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
        per_user = np.bincount(picks.user, minlength=len(data.user_ids))
        per_item = np.bincount(picks.item, minlength=len(data.item_ids))

        def latest(owner: np.ndarray, counts: np.ndarray) -> Rows:
            return picks.take(order_by(owner)[last_of_each(counts, _MOST_EDGES)])

        kept = latest(picks.item, per_item)
        weight = normalised(kept, per_user, per_item)
        users = in_rows(np.minimum(per_item, _MOST_EDGES), user=kept.user, weight=weight)
        del kept, weight
        item = latest(picks.user, per_user).item
        real = np.ones(len(item), bool)
        return Picks(users, in_rows(np.minimum(per_user, _MOST_EDGES), item=item, real=real))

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
        cast = per_record(tf.where(votes.fields["real"], tf.gather(shares, voter)[:, None], 0.0))

        def signals(candidates: Candidates) -> tf.Tensor:
            sums = candidates.sums(*cells, lambda kept: tf.gather(cast, kept)[:, None])
            return tf.math.log1p(100 * sums)

        return Scorer(signals)
