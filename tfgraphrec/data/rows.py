"""Events as arrays of positions, their order, and the rules for repeated pairs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

_TYPES = {
    "user": np.int32,
    "item": np.int32,
    "value": np.float32,
    "time": np.int64,
    "kind": np.int8,
    "weight": np.float32,
    "nanos": np.int32,
}
DEFAULTS = {"kind": 0, "weight": 1, "nanos": 0}
_SEARCHES_PER_PASS, _ROWS_PER_PASS = 2**21, 2**16


@dataclass(frozen=True, eq=False, init=False)
class Rows:
    """Events, as arrays of one length. One that is left out, or given as a scalar, takes no memory.

    Attributes:
        user: int32 positions in the user ids.
        item: int32 positions in the item ids.
        value: float32 ratings or labels, or ones for implicit feedback.
        time: int64 epoch seconds, 0 where unknown.
        kind: int8 positions in the kinds of event; by default zeros.
        weight: float32 quantities or durations; by default ones.
        nanos: int32 nanoseconds past `time`, which only order events; by default zeros.
    """

    user: np.ndarray
    item: np.ndarray
    value: np.ndarray
    time: np.ndarray
    kind: np.ndarray
    weight: np.ndarray
    nanos: np.ndarray

    def __init__(
        self,
        user: Any,
        item: Any,
        value: Any,
        time: Any,
        kind: Any = None,
        weight: Any = None,
        nanos: Any = None,
    ) -> None:
        given = (user, item, value, time, kind, weight, nanos)
        for (name, dtype), values in zip(_TYPES.items(), given, strict=True):
            array = np.asarray(DEFAULTS[name] if values is None else values, dtype)
            if array.ndim and len(array) != len(user):
                raise ValueError("The arrays of Rows must have one length.")
            vars(self)[name] = read_only(array) if array.ndim else np.broadcast_to(array, len(user))

    def __len__(self) -> int:
        return len(self.user)

    def arrays(self) -> dict[str, np.ndarray]:
        """Returns the arrays by name."""
        return {name: getattr(self, name) for name in _TYPES}

    def take(self, index: Any) -> "Rows":
        """Returns the rows that an index array, a mask or a slice selects."""
        user, *rest = self.arrays().values()
        return Rows(user[index], *(x[0] if is_constant(x) else x[index] for x in rest))

    def replace(self, **arrays: Any) -> "Rows":
        """Returns these rows with some arrays changed."""
        return Rows(**self.arrays() | arrays)

    def where(self, mask: np.ndarray) -> "Rows":
        """Returns the rows in a mask, without a copy if that is all of them."""
        return self if mask.all() else self.take(mask)

    def by_pair(self) -> "Rows":
        """Returns these rows by user and then item, without a copy if they are in that order."""
        pairs = self.pairs()
        in_order = (pairs[1:] >= pairs[:-1]).all()
        del pairs
        return self if in_order else self.take(order_by(self.user, self.item))

    def followed_by(self, other: "Rows") -> "Rows":
        """Returns these rows and then those of `other`."""
        if not len(self) or not len(other):
            return self if len(self) else other
        user, *rest = zip(self.arrays().values(), other.arrays().values(), strict=True)
        joined = (
            a[0] if is_constant(a) and is_constant(b) and a[0] == b[0] else np.concatenate([a, b])
            for a, b in rest
        )
        return Rows(np.concatenate(user), *joined)

    def pairs(self) -> np.ndarray:
        """Returns one int64 for each row, equal where both user and item are."""
        pairs = self.user.astype(np.int64)
        pairs <<= 32
        pairs |= self.item
        return pairs


def is_constant(array: np.ndarray) -> bool:
    """Tells whether an array is one value, broadcast."""
    return len(array) > 0 and array.strides == (0,)


def read_only(array: np.ndarray) -> np.ndarray:
    """Returns a view that cannot be written to, since the parts of a split share their arrays."""
    view = array.view()
    view.flags.writeable = False
    return view


def in_passes(function: Callable[[slice], np.ndarray], count: int, dtype: Any) -> np.ndarray:
    """Joins what `function` gives for slices of `count` rows, so its temporaries stay small."""
    result = np.empty(count, dtype)
    for part in _slices(count, _ROWS_PER_PASS):
        result[part] = function(part)
    return result


def _slices(count: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def order_by(*keys: np.ndarray) -> np.ndarray:
    """Returns the stable order of rows by integer keys, of which the first counts most.

    NumPy sorts numbers many times faster than it finds their order. So this is a radix sort on
    digits so wide that one or two are enough, each with the row's place in its lowest bits.
    """
    count = len(keys[0])
    order, place_bits = np.arange(count, dtype=np.uint32), count.bit_length()
    # The keys, end to end, make one long number. Each has its least value, and its bits there.
    spans, total = [], 0
    for key in reversed(keys) if count else ():
        width = (int(key.max()) - int(key.min())).bit_length()
        spans += [(key, key.min(), total, total + width)] if width else []
        total += width

    def digits(part: slice) -> np.ndarray:
        packed = np.arange(part.start, part.stop, dtype=np.uint64)
        for key, least, low, high in spans:
            if low < start + 64 - place_bits and high > start:
                values = key[order[part]] if start else key[part]
                bits = np.subtract(values, least, dtype=np.int64).view(np.uint64)
                packed |= bits >> max(start - low, 0) << place_bits + max(low - start, 0)
        return packed

    for start in range(0, total, 64 - place_bits):
        places = in_passes(digits, count, np.uint64)
        places.sort()
        places &= 2**place_bits - 1
        order = order[places.view(np.int64)] if start else places.astype(np.uint32)
        del places
    return order


def last_of_each(lengths: np.ndarray, most: Any) -> np.ndarray:
    """Returns a mask of the last `most` records of each list, for lists that lie end to end."""
    kept = np.minimum(lengths, most)
    runs = np.stack([lengths - kept, kept], 1).ravel()
    return np.repeat(np.tile([False, True], len(lengths)), runs)


def places_in(values: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    """Returns the int32 place of each value among the `ascending` ones, or -1."""
    places = np.full(len(values), -1, np.int32)
    # In a long array, searching for values in order spares nearly all cache misses.
    for part in _slices(len(values) if len(ascending) else 0, _SEARCHES_PER_PASS):
        order = part.start + np.argsort(values[part])
        wanted = values[order]
        found = np.searchsorted(ascending, wanted)
        places[order] = np.where(np.take(ascending, found, mode="clip") == wanted, found, -1)
    return places


def among(values: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    """Returns a mask of the values that are also in `ascending`."""
    return places_in(values, ascending) >= 0


def places_of(rows: Rows, distinct: Rows) -> np.ndarray:
    """Returns the int32 place of each row's pair among the `distinct` pairs, or -1."""
    near = _of_users(distinct, rows.user)
    near = near[order_by(distinct.user[near], distinct.item[near])]
    return np.append(near, np.int32(-1))[places_in(rows.pairs(), distinct.take(near).pairs())]


def _of_users(rows: Rows, users: np.ndarray) -> np.ndarray:
    """Returns the int32 places of these users' rows: a cheap way to rule out most pairs."""
    wanted = np.zeros(max(rows.user.max(initial=0), users.max(initial=0)) + 2, dtype=bool)
    wanted[users] = True
    return np.flatnonzero(wanted[rows.user]).astype(np.int32)


def time_order(rows: Rows) -> np.ndarray | None:
    """Returns the stable order from oldest to newest, or None if the rows are in it."""
    keys = _time_keys(rows)
    tied = np.ones(max(len(rows) - 1, 0), dtype=bool)
    for key in keys:
        if (tied & (key[1:] < key[:-1])).any():
            return order_by(*keys)
        tied &= key[1:] == key[:-1]
    return None


def _time_keys(rows: Rows) -> list[np.ndarray]:
    # An unknown time comes first, even before 1970.
    known = [rows.time != 0] if rows.time.min(initial=0) < 0 else []
    return [*known, rows.time] + ([] if is_constant(rows.nanos) else [rows.nanos])


def ranks(*keys: np.ndarray) -> np.ndarray:
    """Returns each row's place among the sorted, distinct combinations of `keys`."""
    order = order_by(*keys)
    changed = np.zeros(len(order), dtype=bool)
    for key in keys:
        changed[1:] |= np.diff(key[order]) != 0
    places = np.empty(len(order), dtype=np.int32)
    places[order] = np.cumsum(changed, dtype=np.int32)
    return places


def latest_per_pair(rows: Rows) -> Rows:
    """Keeps each pair's latest row, or of equally late ones the last, in their order."""
    rivals = _repeated(rows)
    if not len(rivals):
        return rows
    # Repeats are usually few, so only they pay for the sort on three keys.
    repeats = rows.take(rivals)
    order = order_by(repeats.user, repeats.item, *_time_keys(repeats))
    keep = np.ones(len(rows), dtype=bool)
    keep[rivals[order[:-1][np.diff(repeats.pairs()[order]) == 0]]] = False
    return rows.take(keep)


def _repeated(rows: Rows) -> np.ndarray:
    """Returns the places of the rows whose pair occurs more than once."""
    pairs = rows.pairs()
    pairs.sort()
    pairs = pairs[1:][pairs[1:] == pairs[:-1]]
    if not len(pairs):
        return pairs
    places = _of_users(rows, pairs >> 32)
    return places[pd.Index(rows.take(places).pairs()).isin(pairs)]


def distinct_links(links: np.ndarray) -> np.ndarray:
    """Returns int32 [n, 2] links, sorted, without repeats and without self-links."""
    links = links[links[:, 0] != links[:, 1]].astype(np.int64)
    pairs = np.sort(pd.unique((links[:, 0] << 32) | links[:, 1]))
    return read_only(np.stack([pairs >> 32, pairs & 0xFFFFFFFF], axis=1).astype(np.int32))
