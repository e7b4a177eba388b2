"""Dividing events into parts for training, validation and testing."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from tfgraphrec.data.contents import Contents
from tfgraphrec.data.rows import Rows, ranks, time_order
from tfgraphrec.errors import DataError
from tfgraphrec.files.table import Column, Table
from tfgraphrec.files.times import read_times

_UNITS = {"random": "pairs", "time": "events", "last": "events", "user": "users", "item": "items"}


def split_events(
    data: Contents, by: str, fractions: Sequence[float] | None, seed: int, at: Any
) -> list[Rows]:
    """Returns the parts that `Data.split` describes, each with its events in their old order."""
    if not isinstance(by, str) or by not in _UNITS:
        raise DataError(f"by={by!r} is not a split. Use one of {', '.join(map(repr, _UNITS))}.")
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise DataError(f"seed={seed!r} must be a whole number, 0 or more.")
    if at is not None and (by != "time" or fractions is not None):
        raise DataError("at= cuts at dates, so it needs by='time' and no fractions.")
    if by == "last" and fractions is not None:
        raise DataError("by='last' holds out one event of each user, so it takes no fractions.")
    events = data.recorded
    if by == "time" and not events.time.any():
        raise DataError("A split by time needs times. Name their column with time=.")
    shares = _checked((0.8, 0.1, 0.1) if fractions is None else fractions)

    if by == "last":
        part = _in_table_order(events, _last(data))
    elif at is not None:
        part = _at_dates(events, at)
    elif by == "time":
        part = _in_table_order(events, _numbered(_time_sizes(data.log.time, shares)))
    else:
        unit = ranks(events.user, events.item) if by == "random" else ranks(getattr(events, by))
        units = np.arange(unit.max(initial=-1) + 1, dtype=np.int32)
        numbers = _numbered(_sizes(shares, len(units), by))
        part = np.empty_like(numbers)
        part[np.random.default_rng(seed).permutation(units)] = numbers
        part = part[unit]
    return [events.take(np.flatnonzero(part == number)) for number in range(int(part.max()) + 1)]


def _numbered(sizes: np.ndarray) -> np.ndarray:
    return np.repeat(np.arange(len(sizes), dtype=np.min_scalar_type(len(sizes))), sizes)


def _in_table_order(events: Rows, by_time: np.ndarray) -> np.ndarray:
    """Takes one value for each event of the log, and returns them in the order of `events`."""
    order = time_order(events)
    if order is None:
        return by_time
    values = np.empty_like(by_time)
    values[order] = by_time
    return values


def _last(data: Contents) -> np.ndarray:
    """Returns, over the log, 0 for the past, 1 for a last positive and -1 for what follows it."""
    log, places = data.log, np.arange(len(data.log), dtype=np.int32)
    positive = data.is_positive(log)
    first = np.full(len(data.user_ids), len(log), dtype=np.int32)
    last = np.full(len(data.user_ids), -1, dtype=np.int32)
    np.minimum.at(first, log.user, places)
    np.maximum.at(last, log.user[positive], places[positive])
    if not (last > first).any():
        raise DataError(
            "No user has a positive event after another event, so none can be held out."
        )
    cut = np.where(last > first, last, len(log))[log.user]
    return (places == cut).astype(np.int8) - (places > cut)


def _at_dates(events: Rows, at: Any) -> np.ndarray:
    dates = list(at) if pd.api.types.is_list_like(at) else [at]
    cuts = [_instant(date) for date in dates]
    if not cuts or cuts != sorted(set(cuts)):
        raise DataError(f"at={at!r} must be one date, or several from oldest to newest.")
    part, known = np.zeros(len(events), np.min_scalar_type(len(cuts))), events.time != 0
    for second, nanos in cuts:
        part += known & ((events.time > second) | (events.time == second) & (events.nanos >= nanos))
    if not (sizes := np.bincount(part, minlength=len(cuts) + 1)).all():
        times = events.time[known].astype("datetime64[s]")
        raise DataError(
            f"at={at!r} leaves part {np.argmin(sizes) + 1} of {len(sizes)} empty. "
            f"The events run from {times.min()} to {times.max()}."
        )
    return part


def _instant(date: Any) -> tuple[int, int]:
    """Returns a date as epoch seconds, and nanoseconds past them."""
    if pd.api.types.is_number(date) and np.isfinite(float(date)):
        return int(date // 1), round(date % 1 * 10**9)
    column = Column(Table("The split", pd.DataFrame({"at": [date]}, index=[1])), 0)
    with contextlib.suppress(DataError):
        seconds, nanos = read_times(column)
        if seconds[0]:
            return int(seconds[0]), 0 if nanos is None else int(nanos[0])
    raise DataError(f"at={date!r} is not a time, or not a clear one. Write it as '2024-06-01'.")


def _time_sizes(time: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Moves each cut to the nearest change of time, if there are enough of those."""
    sizes = _sizes(shares, len(time), "time")
    changes = np.flatnonzero(time[1:] != time[:-1]) + 1
    if len(changes) < len(sizes) - 1:
        return sizes
    cuts, start = [], 0
    for number, wanted in enumerate(np.cumsum(sizes)[:-1]):
        # Each later cut needs a change of its own.
        free = changes[start : len(changes) - (len(sizes) - 2 - number)]
        start += int(np.argmin(np.abs(free - wanted))) + 1
        cuts.append(changes[start - 1])
    return np.diff([0, *cuts, len(time)])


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


def _sizes(shares: np.ndarray, total: int, by: str) -> np.ndarray:
    """Rounds shares of `total` to sizes that add up to it and leave no part empty."""
    if total < len(shares):
        raise DataError(
            f"{total} {_UNITS[by]} are too few for {len(shares)} parts. "
            "Add data, or pass fewer fractions."
        )
    sizes = np.diff(np.rint(np.cumsum(shares / shares.sum()) * total).astype(np.int64), prepend=0)
    for empty in np.flatnonzero(sizes == 0):
        sizes[np.argmax(sizes)] -= 1
        sizes[empty] = 1
    return sizes
