"""Finding a source's best items: among all scores, or in a large catalogue among a few."""

import dataclasses
from collections.abc import Callable, Mapping

import tensorflow as tf

from tfgraphrec.graph.ragged import as_matrix
from tfgraphrec.layers.clustered_top_k import ClusteredTopK
from tfgraphrec.layers.top_k import top_k
from tfgraphrec.parts.part import Cells, Common, Products, Scores
from tfgraphrec.serving.rules import OUT, Selection

Found = tuple[tf.Tensor, tf.Tensor]


@dataclasses.dataclass(frozen=True)
class Search:
    """
    Attributes:
        sparse: Whether the catalogue is so large that a pass over it costs more than hashing.
        indexes: By source, an approximate index of the keys of its `Products`.
    """

    item_count: int
    sparse: bool
    indexes: Mapping[str, ClusteredTopK] = dataclasses.field(default_factory=dict)

    def best(
        self, source: str, scores: Scores, selection: Selection, count: int, fills: bool = False
    ) -> Found:
        """The `count` highest scores that the rules allow, and their items.

        A source that `fills` gives at least enough for a whole list, even if it scores them 0.
        """
        needed = tf.minimum(tf.maximum(selection.k, count) if fills else count, self.item_count)
        depth = tf.maximum(selection.depth, needed) if fills else needed

        def exact() -> Found:
            return selection.best(self._matrix(scores, selection.count), depth)

        if self.sparse and isinstance(scores, Cells) and not fills:
            return selection.best_of(scores, needed)
        if self.sparse and isinstance(scores, Common):
            found = top_k(
                scores.values[None], _with_spares(needed, selection) + selection.most_blocked
            )
        elif source in self.indexes and isinstance(scores, Products):
            k = _with_spares(needed, selection)
            found = self.indexes[source].call(scores.queries, k, selection.blocked)
        else:
            return exact()
        return _by_short_list(found, exact, selection, needed)

    def _matrix(self, scores: Scores, count: tf.Tensor) -> tf.Tensor:
        """[B, I], for `count` lists."""
        if isinstance(scores, Products):
            return tf.matmul(scores.queries, scores.keys, transpose_b=True)
        if isinstance(scores, Common):
            return tf.tile(scores.values[None], [count, 1])
        return as_matrix(*scores, count, self.item_count) if isinstance(scores, Cells) else scores


def either(first: tf.Tensor, ours: Found, other: Callable[[], Found]) -> Found:
    """`ours` for the lists in the mask `first`. `other` is run only if there are others."""

    def mixed() -> Found:
        theirs = other()
        width = tf.maximum(tf.shape(ours[1])[1], tf.shape(theirs[1])[1])

        def widened(x: tf.Tensor, filler: float) -> tf.Tensor:
            return tf.pad(x, [[0, 0], [0, width - tf.shape(x)[1]]], constant_values=filler)

        values, items = (
            tf.where(first[:, None], widened(x, filler), widened(y, filler))
            for x, y, filler in zip(ours, theirs, (OUT, 0), strict=True)
        )
        return values, items

    return tf.cond(tf.reduce_all(first), lambda: tuple(ours), mixed)


def _with_spares(needed: tf.Tensor, selection: Selection) -> tf.Tensor:
    """A rule that is not narrow leaves about half of a short list at the least."""
    return needed * tf.where(tf.size(selection.allowed) > 1, 3, 1)


def _by_short_list(
    short_list: Found,
    exact: Callable[[], Found],
    selection: Selection,
    needed: tf.Tensor,
) -> Found:
    """Searches exactly only for the lists that have a narrow rule, or that come out short."""
    values, items = short_list
    shape = [selection.count, tf.shape(items)[1]]
    lists, items, values = (
        tf.reshape(tf.broadcast_to(x, shape), [-1])
        for x in (tf.range(selection.count)[:, None], items, values)
    )
    # An index's padding repeats an item, which must keep its score.
    cells = Cells(*(tf.boolean_mask(x, values > OUT) for x in (lists, items, values)))
    found = selection.best_of(cells, needed)
    return either(~selection.is_narrow & (found[0][:, -1] > OUT), found, exact)
