"""Interactions as arrays of positions, their order, and the rules for repeated pairs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

_TYPES = {"user": np.int32, "item": np.int32, "value": np.float32, "time": np.int64}


@dataclass(frozen=True, eq=False)
class Rows:
    """Interactions, as four arrays of one length.

    Attributes:
        user: int32 positions in the user ids.
        item: int32 positions in the item ids.
        value: float32 ratings or labels, or ones for implicit feedback.
        time: int64 epoch seconds, 0 where unknown.
    """

    user: np.ndarray
    item: np.ndarray
    value: np.ndarray
    time: np.ndarray

    def __post_init__(self) -> None:
        for name, dtype in _TYPES.items():
            object.__setattr__(self, name, read_only(np.asarray(getattr(self, name), dtype)))
        if len({len(array) for array in self.arrays().values()}) > 1:
            raise ValueError("The arrays of Rows must have one length.")

    def __len__(self) -> int:
        return len(self.user)

    def arrays(self) -> dict[str, np.ndarray]:
        """Returns the four arrays by name."""
        return {name: getattr(self, name) for name in _TYPES}

    def take(self, index: Any) -> "Rows":
        """Returns the rows that an index array, a mask or a slice selects."""
        return Rows(*(array[index] for array in self.arrays().values()))

    def followed_by(self, other: "Rows") -> "Rows":
        """Returns these rows and then those of `other`."""
        both = zip(self.arrays().values(), other.arrays().values(), strict=True)
        return Rows(*(np.concatenate(pair) for pair in both))

    def pairs(self) -> np.ndarray:
        """Returns one int64 for each row, equal where both user and item are."""
        pairs = self.user.astype(np.int64)
        pairs <<= 32
        pairs |= self.item
        return pairs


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


def latest_per_pair(rows: Rows, time: np.ndarray | None = None) -> Rows:
    """Keeps each pair's latest row, or of equally late ones the last, in their order.

    Args:
        rows: The rows to thin out.
        time: What to compare in place of the rows' own times.
    """
    rivals = _repeated(rows)
    if not len(rivals):
        return rows
    # Repeats are usually few, so only they pay for the sort on three keys.
    time = rows.time if time is None else time
    rivals = rivals[order_by(rows.user[rivals], rows.item[rivals], time[rivals])]
    keep = np.ones(len(rows), dtype=bool)
    keep[rivals[:-1][np.diff(rows.take(rivals).pairs()) == 0]] = False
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
