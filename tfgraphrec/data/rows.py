"""Interactions as arrays of positions, and the rules for repeated pairs."""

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


def latest_per_pair(rows: Rows, time: np.ndarray | None = None) -> Rows:
    """Keeps each pair's latest row, or of equally late ones the last, in their order.

    Args:
        rows: The rows to thin out.
        time: What to compare in place of the rows' own times.
    """
    pairs = rows.pairs()
    ordered = np.sort(pairs)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(repeated):
        return rows
    # Repeats are usually few, so only they pay for the sort on two keys.
    keep = ~pd.Index(pairs).isin(repeated)
    rivals = np.flatnonzero(~keep)
    time = rows.time if time is None else time
    rivals = rivals[np.lexsort((time[rivals], pairs[rivals]))]
    keep[rivals[np.append(np.diff(pairs[rivals]) != 0, True)]] = True
    return rows.take(keep)


def distinct_links(links: np.ndarray) -> np.ndarray:
    """Returns int32 [n, 2] links, sorted, without repeats and without self-links."""
    links = links[links[:, 0] != links[:, 1]].astype(np.int64)
    pairs = np.sort(pd.unique((links[:, 0] << 32) | links[:, 1]))
    return read_only(np.stack([pairs >> 32, pairs & 0xFFFFFFFF], axis=1).astype(np.int32))
