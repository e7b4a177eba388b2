"""Item neighbours: what was picked with a user's items, or after them, and what lies near them."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgraphrec.data import Rows
from tfgraphrec.graph.histories import Histories
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.ragged import ROW, Ragged, in_rows, per_record, where
from tfgraphrec.layers.propagation import EdgeMatrix
from tfgraphrec.parts.part import Candidates, Catalogue, Cells, HistoryPart, Scorer

# By name, how much each event [E, 1] of a history counts.
Starts = Mapping[str, Callable[[Histories], tf.Tensor]]


def pair_weights(histories: Histories, starts: Sequence[Callable]) -> tf.Tensor:
    """[Q, S]: how much each of a user's items counts. Repeats add up, but to at most 1."""
    weights = tf.concat([start(histories) for start in starts], 1) * histories.evidence[:, None]
    return tf.minimum(histories.per_pair(weights), 1.0)


class ItemEdges(NamedTuple):
    """Per item, rows of `item` and of each feature, and the logged features' largest [I, L]."""

    lists: Ragged
    peaks: tf.Tensor


class Neighbours(HistoryPart):
    """Follows item-to-item edges from a user's items.

        x_sl(u, i) = Σ_j w_s(u, j) · e_l(j, i),     signal_sl = ln(1 + 100 x_sl / m_sl(u))

    w_s is one of the `starts`, and e_l one of the edges' `features`. m_sl, the length of the
    vector of w_s(u, j) · max_i e_l(j, i), puts all users on one scale. Each feature in `linear`
    gives one more signal, x / √Σ_j w(u, j) for the first start.

    Args:
        edges: From events and the number of items to the edge set.
        depth: How many of a user's latest events are followed.
    """

    def __init__(
        self,
        name: str,
        edges: Callable[[Rows, int], tfgnn.EdgeSet],
        features: Sequence[str],
        starts: Starts,
        *,
        depth: int,
        proposes: int,
        linear: Sequence[str] = (),
        initial: Mapping[str, float] | None = None,
    ) -> None:
        names = [f"{feature}_{start}" for start in starts for feature in features]
        super().__init__(name, [*names, *linear], proposes, initial)
        self.reason = name.replace("_", " ")
        self.edges, self.starts, self.depth = edges, tuple(starts.values()), depth
        self.features, self.logged = (*features, *linear), len(features)

    def count(self, graph: ModelGraph) -> ItemEdges:
        size = len(graph.data.item_ids)
        edges = self.edges(graph.evidence, size)
        source, values = edges.adjacency.source.numpy(), {x: edges[x] for x in self.features}
        logged = tf.stack([edges[x] for x in self.features[: self.logged]], 1)
        peaks = tf.maximum(tf.math.unsorted_segment_max(logged, source, size), 0)
        fields = tf.nest.map_structure(np.asarray, values | {"item": edges.adjacency.target})
        return ItemEdges(in_rows(np.bincount(source, minlength=size), **fields), peaks)

    def scorer(self, counts: ItemEdges, histories: Histories, catalogue: Catalogue) -> Scorer:
        recent = where(tf.gather(histories.steps, histories.last) < self.depth)
        weights = tf.gather(pair_weights(histories, self.starts), recent)
        user, item = (tf.gather(x, tf.gather(histories.last, recent)) for x in histories[1:3])

        def per_user(values: tf.Tensor) -> tf.Tensor:
            return tf.math.unsorted_segment_sum(values, user, histories.count)

        tops = weights[:, :, None] * tf.gather(counts.peaks, item)[:, None]
        scale = tf.math.rsqrt(per_user(tf.square(tops)) + 1e-20)
        # One factor for each of a user's items, start and feature, so that an edge costs a product.
        factors = weights[:, :, None] * tf.gather(scale, user)
        plain = weights[:, :1] * tf.gather(tf.math.rsqrt(per_user(weights[:, :1]) + 1e-9), user)
        edges = counts.lists.take(item)
        start, width = edges.owners, len(self.starts) * self.logged
        ends = per_record(tf.gather(user, start)), per_record(edges.fields["item"])
        values = [edges.fields[name] for name in self.features]

        def terms(kept: tf.Tensor) -> tf.Tensor:
            found = tf.stack([tf.gather(per_record(x), kept) for x in values], 1)
            origin = tf.gather(start, kept // ROW)
            logged = tf.gather(tf.reshape(factors, [-1, width]), origin) * tf.tile(
                found[:, : self.logged], [1, len(self.starts)]
            )
            return tf.concat([logged, tf.gather(plain, origin) * found[:, self.logged :]], 1)

        def signals(candidates: Candidates) -> tf.Tensor:
            sums = candidates.sums(*ends, terms)
            return tf.concat([tf.math.log1p(100 * sums[:, :width]), sums[:, width:]], 1)

        def retrieve() -> Cells:
            by_feature = tf.split(tf.gather(tf.reduce_sum(factors, 1), start), self.logged, 1)
            strength = tf.add_n([x * values[n] for n, x in enumerate(by_feature)])
            return Cells(*ends, per_record(strength))

        return Scorer(signals, retrieve)


class NearEmbeddings(HistoryPart):
    """How near an item's embedding k_i lies to those of a user's items.

        signal_s = k_i · unit(Σ_j w_s(u, j) k_j / √|N(j)|)

    With w by recency, this puts time on a user's edges. A negative weight for the plain mean
    sharpens the user's embedding, which propagation has blurred. The last signal marks an item
    whose embedding is only the mean of its users', and so near to many.
    """

    def __init__(self, starts: Starts, bias_columns: int) -> None:
        super().__init__("near_embeddings", [*starts, "untrained"])
        self.starts, self.bias_columns = tuple(starts.values()), bias_columns

    def scorer(self, counts: tuple[()], histories: Histories, catalogue: Catalogue) -> Scorer:
        user, item = (tf.gather(x, histories.last) for x in (histories.user, histories.item))
        damping = tf.math.rsqrt(tf.maximum(tf.gather(catalogue.degree, item), 1))
        shape, width = (histories.count, tf.size(catalogue.degree)), catalogue.embedding.shape[1]
        taste = tf.sequence_mask(width - self.bias_columns, width, tf.float32)
        queries = [
            tf.math.l2_normalize(
                (EdgeMatrix(user, item, x * damping, shape, distinct=True) @ catalogue.embedding)
                * taste,
                1,
            )
            for x in tf.unstack(pair_weights(histories, self.starts), axis=1)
        ]

        def signals(candidates: Candidates) -> tf.Tensor:
            untrained = tf.gather(candidates.catalogue.untrained, candidates.row)[:, None]
            return tf.concat(
                [candidates.dots(queries, candidates.catalogue.embedding), untrained], 1
            )

        return Scorer(signals)
