"""Events as arrays of positions, their order, and the rules for repeated pairs."""

from collections.abc import Iterator, Sequence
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
_SEARCHES_PER_PASS = 2**21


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


def order_by(*keys: np.ndarray) -> np.ndarray:
    """Returns the stable order of rows by integer keys, of which the first counts most.

    NumPy sorts numbers many times faster than it finds their order. So this is a radix sort on
    digits so wide that one or two are enough, each with the row's place in its lowest bits.
    """
    order = places = np.arange(len(keys[0]), dtype=np.uint32)
    if not len(places):
        return order
    place_bits = len(places).bit_length()
    for packed in _digits(keys, 64 - place_bits):
        if order is not places:
            packed[:] = packed[order]
        packed <<= place_bits
        packed |= places
        packed.sort()
        packed &= 2**place_bits - 1
        order = packed.astype(np.uint32) if order is places else order[packed.view(np.int64)]
    return order


def _digits(keys: Sequence[np.ndarray], bits: int) -> Iterator[np.ndarray]:
    """Joins keys into one long number, and yields it from its low end, `bits` at a time.

    Each digit overwrites the one before, and what it holds above `bits` is to be ignored.
    """
    digit, used = np.zeros(len(keys[0]), dtype=np.uint64), 0
    for key in reversed(keys):
        rest = np.subtract(key, key.min(), dtype=np.int64).view(np.uint64)
        width = int(rest.max()).bit_length()
        digit |= rest << used
        while used + width > bits:
            yield digit
            rest >>= bits - used
            digit[:], width, used = rest, width - (bits - used), 0
        used += width
    del rest
    yield digit


def places_in(values: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    """Returns the int32 place of each value among the `ascending` ones, or -1."""
    places = np.full(len(values), -1, np.int32)
    # In a long array, searching for values in order spares nearly all cache misses.
    for start in range(0, len(values) if len(ascending) else 0, _SEARCHES_PER_PASS):
        order = start + np.argsort(values[start : start + _SEARCHES_PER_PASS])
        wanted = values[order]
        found = np.searchsorted(ascending, wanted)
        places[order] = np.where(np.take(ascending, found, mode="clip") == wanted, found, -1)
    return places


def among(values: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    """Returns a mask of the values that are also in `ascending`."""
    return places_in(values, ascending) >= 0


def places_of(rows: Rows, distinct: Rows) -> np.ndarray:
    """Returns the int32 place of each row's pair among the `distinct` pairs, or -1."""
    order = order_by(distinct.user, distinct.item).astype(np.int32)
    return np.append(order, np.int32(-1))[places_in(rows.pairs(), distinct.pairs()[order])]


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
    # Looking up a user is much cheaper than hashing a pair, and rules out most rows.
    suspect = np.zeros(rows.user.max() + 1, dtype=bool)
    suspect[pairs >> 32] = True
    places = np.flatnonzero(suspect[rows.user])
    return places[pd.Index(rows.take(places).pairs()).isin(pairs)]


def distinct_links(links: np.ndarray) -> np.ndarray:
    """Returns int32 [n, 2] links, sorted, without repeats and without self-links."""
    links = links[links[:, 0] != links[:, 1]].astype(np.int64)
    pairs = np.sort(pd.unique((links[:, 0] << 32) | links[:, 1]))
    return read_only(np.stack([pairs >> 32, pairs & 0xFFFFFFFF], axis=1).astype(np.int32))
