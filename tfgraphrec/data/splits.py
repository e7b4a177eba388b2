"""Dividing rows into parts for training, validation and testing."""

from collections.abc import Sequence

import numpy as np

from tfgraphrec.data.rows import Rows, order_by
from tfgraphrec.errors import DataError

_UNITS = {"random": "pairs", "time": "rows", "user": "users", "item": "items"}


def split_rows(rows: Rows, by: str, fractions: Sequence[float], seed: int) -> list[Rows]:
    """Returns one part for each fraction, with its rows in their old order."""
    if not isinstance(by, str) or by not in _UNITS:
        raise DataError(f"by={by!r} is not a split. Use 'random', 'time', 'user' or 'item'.")
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise DataError(f"seed={seed!r} must be a whole number, 0 or more.")
    shares = _checked(fractions)
    part = _deal(rows, by, shares, np.random.default_rng(seed))
    return [rows.take(np.flatnonzero(part == number)) for number in range(len(shares))]


def _deal(rows: Rows, by: str, shares: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Returns the number of each row's part."""
    unit: np.ndarray | slice
    if by == "time":
        if not rows.time.any():
            raise DataError("A split by time needs times. Name their column with time=.")
        # Rows of unknown time come first, and ties fall by lot rather than by place in the file.
        order = random.permutation(order_by(rows.user, rows.item))
        time = rows.time[order]
        order, unit = order[order_by(time != 0, time)], slice(None)
    else:
        unit = _ranks(rows.user, rows.item) if by == "random" else _ranks(getattr(rows, by))
        order = random.permutation(np.arange(unit.max(initial=-1) + 1, dtype=np.int32))

    if len(order) < len(shares):
        raise DataError(
            f"{len(order)} {_UNITS[by]} are too few for {len(shares)} parts. "
            "Add data, or pass fewer fractions."
        )
    numbers = np.arange(len(shares), dtype=np.min_scalar_type(len(shares)))
    part = np.empty(len(order), dtype=numbers.dtype)
    part[order] = np.repeat(numbers, _sizes(shares, len(order)))
    return part[unit]


def _ranks(*keys: np.ndarray) -> np.ndarray:
    """Returns each row's place among the sorted, distinct combinations of `keys`."""
    order = order_by(*keys)
    changed = np.zeros(len(order), dtype=bool)
    for key in keys:
        changed[1:] |= np.diff(key[order]) != 0
    ranks = np.empty(len(order), dtype=np.int32)
    ranks[order] = np.cumsum(changed, dtype=np.int32)
    return ranks


def _checked(fractions: Sequence[float]) -> np.ndarray:
    try:
        shares = np.array(fractions, dtype=np.float64)
    except (TypeError, ValueError):
        shares = np.zeros(1)
    if shares.ndim != 1 or not (shares > 0).all() or not abs(shares.sum() - 1) < 1e-6:
        raise DataError(
            f"fractions={fractions!r} must be positive numbers that add up to 1, as in (0.8, 0.2)."
        )
    return shares


def _sizes(shares: np.ndarray, total: int) -> np.ndarray:
    """Rounds shares of `total` to sizes that add up to it and leave no part empty."""
    sizes = np.diff(np.rint(np.cumsum(shares / shares.sum()) * total).astype(np.int64), prepend=0)
    for empty in np.flatnonzero(sizes == 0):
        sizes[np.argmax(sizes)] -= 1
        sizes[empty] = 1
    return sizes
