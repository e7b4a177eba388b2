"""Lists of records in plain tensors, and rows of any nest of them."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np
import tensorflow as tf

from tfgraphrec.data.rows import last_of_each
from tfgraphrec.graph.shared import POSITIONS, shared

Nest = TypeVar("Nest")
# Gathering a row of this many numbers takes TensorFlow little longer than gathering one.
ROW = 10


class Ragged(NamedTuple):
    """Lists of records in plain tensors, so that they can live in variables.

    List n is `field[splits[n]:splits[n + 1]]` of every field.
    """

    splits: tf.Tensor
    fields: dict[str, tf.Tensor]

    @classmethod
    def group(cls, owners: tf.Tensor, count: tf.Tensor, **fields: tf.Tensor) -> "Ragged":
        """Groups records by their owner, a number below `count`. `owners` must be sorted."""
        return cls(tf.searchsorted(tf.cast(owners, tf.int32), tf.range(count + 1)), fields)

    @property
    def lengths(self) -> tf.Tensor:
        return self.splits[1:] - self.splits[:-1]

    @property
    def owners(self) -> tf.Tensor:
        """For each record, the number of its list."""
        return _owners(self.splits)

    def take(self, lists: tf.Tensor) -> "Ragged":
        splits, records = self.records(lists)
        return Ragged(splits, {name: tf.gather(x, records) for name, x in self.fields.items()})

    def keep(self, wanted: tf.Tensor) -> "Ragged":
        """The same lists, with just the records where the mask is true."""
        records = where(wanted)
        fields = {name: tf.gather(x, records) for name, x in self.fields.items()}
        return Ragged(tf.searchsorted(records, self.splits), fields)

    def records(self, lists: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The splits of just these lists, and the position of each of their records."""
        return ranges(tf.gather(self.splits, lists), tf.gather(self.splits, lists + 1))


@shared(POSITIONS)
def _owners(splits: tf.Tensor) -> tf.Tensor:
    # Counts the lists that have ended before each record; several times as fast as tf.repeat.
    ends, total = splits[1:], tf.raw_ops.Max(input=splits, axis=0)
    inner = tf.where(ends < total, ends, -1)  # A segment of -1 is dropped.
    return tf.cumsum(tf.math.unsorted_segment_sum(tf.raw_ops.OnesLike(x=ends), inner, total))


@shared(POSITIONS, POSITIONS)
def ranges(starts: tf.Tensor, limits: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The splits of lists that count from each start to below its limit, and those numbers."""
    # RaggedRange is the same, but has no GPU kernel.
    splits = tf.pad(tf.cumsum(limits - starts), [[1, 0]])
    shifts = tf.gather(starts - splits[:-1], _owners(splits))
    return splits, tf.range(tf.size(shifts)) + shifts


def in_rows(lengths: np.ndarray, **fields: np.ndarray) -> Ragged:
    """Lists of these `lengths`, with `ROW` records to a row. Zeros fill up each one's last row."""
    splits = np.append(0, np.cumsum(-(-lengths // ROW)))
    slots = ROW * np.diff(splits)
    filled = ~last_of_each(slots, slots - lengths)

    def padded(values: np.ndarray) -> tf.Tensor:
        rows = np.zeros((splits[-1], ROW), values.dtype)
        rows.ravel()[filled] = values
        return tf.constant(rows)

    return Ragged(splits.astype(np.int32), {name: padded(x) for name, x in fields.items()})


def per_record(values: tf.Tensor) -> tf.Tensor:
    """From a value [R] for each row of `in_rows`, or values [R, ROW], to one for each record."""
    return tf.reshape(
        tf.tile(values[:, None], [1, ROW]) if values.shape.rank == 1 else values, [-1]
    )


def take(states: Nest, rows: tf.Tensor) -> Nest:
    """These `rows` of every tensor, and these lists of every `Ragged`, in a nest of them."""
    if isinstance(states, Ragged):
        return states.take(rows)  # type: ignore[return-value]
    if isinstance(states, dict):
        return {name: take(x, rows) for name, x in states.items()}  # type: ignore[return-value]
    if isinstance(states, tuple):
        taken = [take(x, rows) for x in states]
        return getattr(states, "_make", tuple)(taken)  # type: ignore[return-value]
    return tf.gather(states, rows)


def where(mask: tf.Tensor) -> tf.Tensor:
    """The int32 positions at which a vector is true."""
    return tf.cast(tf.reshape(tf.where(mask), [-1]), tf.int32)


def gather_or(values: tf.Tensor, rows: tf.Tensor, default: float) -> tf.Tensor:
    """These `rows` of `values`, with `default` for the row -1."""
    known = rows >= 0 if values.shape.rank == 1 else (rows >= 0)[:, None]
    return tf.where(known, tf.gather(values, tf.maximum(rows, 0)), default)


def as_matrix(
    row: tf.Tensor, column: tf.Tensor, values: tf.Tensor, height: tf.Tensor, width: tf.Tensor
) -> tf.Tensor:
    """The sums of `values` by cell; `row` must be sorted. It is far faster than `tf.scatter_nd`."""
    splits = tf.cast(Ragged.group(row, height).splits, tf.int64)
    return tf.raw_ops.RaggedBincount(splits=splits, values=column, size=width, weights=values)


def pair_keys(user: tf.Tensor, item: tf.Tensor) -> tf.Tensor:
    """One int64 for each pair, equal where both user and item are."""
    return tf.cast(user, tf.int64) * 2**32 + tf.cast(item, tf.int64)


def sum_by_pair(
    user: tf.Tensor,
    item: tf.Tensor,
    values: Callable[[tf.Tensor], tf.Tensor],
    wanted_user: tf.Tensor,
    wanted_item: tf.Tensor,
) -> tf.Tensor:
    """For each wanted pair, the sum of the rows of `values` whose (user, item) is that pair.

    `values` is given the positions of the records that may match, which are usually few.
    """
    count = tf.size(wanted_user)
    # A table of cheap hashes rules out most records, and far faster than tf.unique would.
    bits = tf.cast(tf.math.log(tf.cast(count + 1, tf.float32)) / math.log(2), tf.int32)
    size = tf.bitwise.left_shift(16, tf.minimum(bits, 22))
    slots, wanted_slots = (
        tf.bitwise.bitwise_and(i + u * 40_507, size - 1)
        for u, i in ((user, item), (wanted_user, wanted_item))
    )
    asked = tf.math.unsorted_segment_sum(tf.ones_like(wanted_slots), wanted_slots, size) > 0
    kept = where(tf.gather(asked, slots))
    found = pair_keys(tf.gather(user, kept), tf.gather(item, kept))
    distinct, place = tf.unique(tf.concat([pair_keys(wanted_user, wanted_item), found], 0))
    totals = tf.math.unsorted_segment_sum(values(kept), place[count:], tf.size(distinct))
    return tf.gather(totals, place[:count])
