"""Each user's events in order, whether they come from the data or from a request."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfgraphrec.data import Data, Rows
from tfgraphrec.data.rows import order_by
from tfgraphrec.graph.ragged import Ragged, pair_keys, ranges, where

_TYPES = {
    "item": tf.int32,
    "time": tf.int64,
    "kind": tf.int32,
    "weight": tf.float32,
    "rating": tf.float32,
}
EVENTS_SPEC = Ragged(
    tf.TensorSpec([None], tf.int32), {name: tf.TensorSpec([None], x) for name, x in _TYPES.items()}
)


def stored_events(data: Data, rows: Rows, user_count: int) -> Ragged:
    """A list for each user of their `rows`, in that order, without returns and labels of 0.

    A field that is the same for all is kept once, so read the lists with `events_of`.
    """
    rows = rows.where((rows.weight > 0) & ((rows.value != 0) | (data.feedback != "label")))
    splits = np.append(0, np.cumsum(np.bincount(rows.user, minlength=user_count)))
    order, columns = order_by(rows.user), rows.arrays() | {"rating": rows.value}

    def field(values: np.ndarray, dtype: tf.DType) -> tf.Tensor:
        kept = values[:1] if (values == values[:1]).all() else values[order]
        return tf.constant(kept.astype(dtype.as_numpy_dtype, copy=False))

    fields = {name: field(columns[name], x) for name, x in _TYPES.items()}
    return Ragged(tf.constant(splits, tf.int32), fields)


def events_of(stored: Ragged, user: tf.Tensor) -> Ragged:
    """The events of each user [B] among `stored_events`. The user -1 has none."""
    # Their list then runs from the first split to the first split.
    bounds = (tf.gather(stored.splits, x) for x in (tf.maximum(user, 0), user + 1))
    splits, records = ranges(*bounds)
    fields = stored.fields.items()
    return Ragged(splits, {name: tf.gather(x, records % tf.size(x)) for name, x in fields})


def no_events(count: tf.Tensor) -> Ragged:
    return Ragged(
        tf.zeros([count + 1], tf.int32), {name: tf.zeros([0], x) for name, x in _TYPES.items()}
    )


def in_order(events: Ragged, now: tf.Tensor) -> Ragged:
    """A request's events of known items, oldest first. One with the time 0 happens `now`."""
    events = events.keep((events.fields["item"] >= 0) & (events.fields["weight"] > 0))
    owners, time = events.owners, tf.clip_by_value(events.fields["time"], -(2**34), 2**34)
    latest = tf.math.unsorted_segment_max(time, owners, tf.size(events.lengths))
    time = tf.where(time == 0, tf.maximum(tf.gather(latest, owners), now), time)
    keys = tf.cast(owners, tf.int64) * 2**36 + time
    order = tf.math.top_k(-keys, tf.size(keys)).indices  # Ties keep their order.
    fields = events.fields | {"time": time}
    return Ragged(events.splits, {name: tf.gather(x, order) for name, x in fields.items()})


def followed_by(stored: Ragged, live: Ragged, now: tf.Tensor) -> Ragged:
    """Each user's `stored` events and their `live` ones, as `in_order` gives them."""
    # A stored event of unknown time is the oldest, where a live one is the latest.
    time = tf.where(stored.fields["time"] == 0, tf.minimum(now, 1), stored.fields["time"])
    places = [
        tf.range(stored.splits[-1]) + tf.gather(live.splits, stored.owners),
        tf.range(live.splits[-1]) + tf.gather(stored.splits, live.owners + 1),
    ]
    order, fields = tf.math.invert_permutation(tf.concat(places, 0)), stored.fields | {"time": time}
    joined = {
        name: tf.gather(tf.concat([x, live.fields[name]], 0), order) for name, x in fields.items()
    }
    return in_order(Ragged(stored.splits + live.splits, joined), now)


class Histories(NamedTuple):
    """The E events of B users, each user's oldest first. Fields are [E] unless they say otherwise.

    Attributes:
        count: B.
        seen: Whether it is of a goal kind, so that lists leave its item out.
        positive: 1 if it also reaches the data's `positive`, else 0.
        evidence: 1 if it is a positive or of another kind, else 0.
        liked: 1 if it is evidence and no dislike, else 0.
        age: The seconds from it to the latest event of the graph or of its user.
        steps: How many of its user's events came after it.
        pair: Which of the Q distinct user-item pairs it belongs to.
        last: [Q], each pair's latest event.
    """

    count: tf.Tensor
    user: tf.Tensor
    item: tf.Tensor
    time: tf.Tensor
    kind: tf.Tensor
    weight: tf.Tensor
    rating: tf.Tensor
    seen: tf.Tensor
    positive: tf.Tensor
    evidence: tf.Tensor
    liked: tf.Tensor
    age: tf.Tensor
    steps: tf.Tensor
    pair: tf.Tensor
    last: tf.Tensor

    @classmethod
    def of(
        cls, events: Ragged, data: Data, now: tf.Tensor, dislike_below: float = -np.inf
    ) -> "Histories":
        """`data` says what kinds and ratings mean. A rating of NaN is no opinion, and so liked."""
        user, fields, count = events.owners, events.fields, tf.size(events.lengths)
        seen = tf.gather(np.append(False, data.goal_kinds), fields["kind"] + 1)
        threshold = -np.inf if data.columns.positive is None else data.columns.positive
        rejected, disliked = (seen & (fields["rating"] < x) for x in (threshold, dislike_below))
        latest = tf.maximum(tf.math.unsorted_segment_max(fields["time"], user, count), now)
        place = tf.range(tf.size(user))
        pairs, pair = tf.unique(pair_keys(user, fields["item"]))
        return cls(
            count=count,
            user=user,
            **fields,
            seen=seen,
            positive=tf.cast(seen & ~rejected, tf.float32),
            evidence=tf.cast(~rejected, tf.float32),
            liked=tf.cast(~rejected & ~disliked, tf.float32),
            age=tf.cast(tf.gather(latest, user) - fields["time"], tf.float32),
            steps=tf.cast(tf.gather(events.splits[1:], user) - 1 - place, tf.float32),
            pair=pair,
            last=tf.math.unsorted_segment_max(place, pair, tf.size(pairs)),
        )

    def per_pair(self, values: tf.Tensor) -> tf.Tensor:
        """Sums [E, ...] to [Q, ...]."""
        return tf.math.unsorted_segment_sum(values, self.pair, tf.size(self.last))

    def per_user(self, values: tf.Tensor) -> tf.Tensor:
        """Sums [E, ...] to [B, ...]."""
        return tf.math.unsorted_segment_sum(values, self.user, self.count)

    def latest_of(self, wanted: tf.Tensor) -> tf.Tensor:
        """The positions, ascending, of each pair's latest event among the `wanted`."""
        place = tf.range(tf.size(self.user))
        last = tf.math.unsorted_segment_max(
            tf.where(wanted, place, -1), self.pair, tf.size(self.last)
        )
        return where(tf.gather(last, self.pair) == place)

    def by_steps(self, *half_lives: float) -> tf.Tensor:
        """[E, H]: 2^(−steps / half-life)."""
        return _faded(self.steps, half_lives)

    def by_age(self, *half_lives: float) -> tf.Tensor:
        """[E, H]: 2^(−age / half-life)."""
        return _faded(self.age, half_lives)

    def by_lag(self, *half_lives: float) -> tf.Tensor:
        """Like `by_age`, counting back from the user's own latest event."""
        idle = tf.math.unsorted_segment_min(self.age, self.user, self.count)
        return _faded(self.age - tf.gather(idle, self.user), half_lives)


def _faded(distances: tf.Tensor, half_lives: tuple[float, ...]) -> tf.Tensor:
    rates = np.log(0.5) / np.array(half_lives)
    # The floor keeps products of these clear of denormal floats, which are slow.
    return tf.exp(tf.maximum(distances[:, None] * rates.astype(np.float32), -30.0))
