"""Lists of records in plain tensors, and rows of any nest of them."""

from typing import NamedTuple, TypeVar

import tensorflow as tf

Nest = TypeVar("Nest")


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
        # Counts the lists that have ended before each record; several times as fast as tf.repeat.
        total = self.splits[-1]
        ends = self.splits[1:]
        return tf.cumsum(tf.math.unsorted_segment_sum(tf.ones_like(ends), ends, total + 1))[:total]

    def take(self, lists: tf.Tensor) -> "Ragged":
        splits, records = self.records(lists)
        return Ragged(splits, {name: tf.gather(x, records) for name, x in self.fields.items()})

    def records(self, lists: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The splits of just these lists, and the position of each of their records."""
        starts = tf.gather(self.splits, lists)
        splits = tf.pad(tf.cumsum(tf.gather(self.splits, lists + 1) - starts), [[1, 0]])
        shifts = tf.gather(starts - splits[:-1], Ragged(splits, {}).owners)
        return splits, tf.range(splits[-1]) + shifts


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
