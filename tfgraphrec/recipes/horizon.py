"""What lists are for, and which events stand for that future."""

import datetime
import re
from typing import Any

import numpy as np
import pandas as pd

from tfgraphrec.data import Data, Rows
from tfgraphrec.errors import DataError

NEXT, ANY = "next", "any"
_LATEST_SHARE = 0.1
# More would sharpen the figures little, and each user costs a pass over the catalogue.
_MOST_TEST_ROWS = 20_000


def check_horizon(horizon: Any) -> str:
    """`horizon` as the text that settings hold."""
    if isinstance(horizon, str) and horizon.lower() in (NEXT, ANY):
        return horizon.lower()
    try:
        length = span_seconds("horizon", horizon)
    except ValueError as error:
        raise ValueError(f'{error} It can also be "next" or "any".') from None
    return horizon if isinstance(horizon, str) else f"{length}s"


def span_seconds(name: str, span: Any) -> int:
    """The length of a span such as "1D" or a timedelta."""
    # pandas takes a bare number for nanoseconds and "1m" for a minute, which nobody may have meant.
    unclear = isinstance(span, str) and not re.fullmatch(r".*[^\d\s.mM]\s*", span)
    try:
        if not unclear and isinstance(span, str | datetime.timedelta | np.timedelta64):
            text = re.sub(r"(?<=\d)[dwH]\b", lambda x: x[0].swapcase(), str(span))
            if (length := pd.Timedelta(text).total_seconds()) >= 1:
                return int(length)
    except ValueError:
        pass
    raise ValueError(f'{name} must be a span such as "30min", "12h" or "7D"; got {span!r}.')


def seconds(horizon: str) -> int:
    """The length of a horizon, or 0 for one that is no span."""
    return 0 if horizon in (NEXT, ANY) else span_seconds("horizon", horizon)


def horizon_for(data: Data, wanted: Any = None) -> str:
    """The `wanted` horizon if it suits `data`, or by default the span of its latest events."""
    times = data.log.time[data.log.time != 0]
    if wanted is not None:
        horizon = check_horizon(wanted)
        if seconds(horizon) and not len(times):
            raise DataError(f"The horizon {horizon} needs times. Name their column with time=.")
        return horizon
    if not len(times) or times[0] == times[-1]:
        return ANY
    start = max(times[int(len(times) * (1 - _LATEST_SHARE))], times[times > times[0]][0])
    return f"{times[-1] - start + 1}s"


def split_latest(data: Data, horizon: Any = None, seed: int = 0) -> tuple[Data, Data]:
    """A past to train on, and the future that tests lists for this horizon."""
    horizon, times = horizon_for(data, horizon), data.log.time
    if horizon == NEXT:
        past, future = data.split(by="last")
    elif horizon == ANY:
        share = min(_LATEST_SHARE, _MOST_TEST_ROWS / len(data))
        past, future = data.split(fractions=(1 - share, share), seed=seed)
    else:
        later = times > times[-1] - seconds(horizon)
        if later.all():
            raise DataError(f"The events span less than the horizon {horizon}. Use a shorter one.")
        past, future = (data.with_rows(data.log.take(part)) for part in (~later, later))
    return past, future


def as_live(past: Data, rows: Rows) -> Rows:
    """`rows` at times that a live request could have.

    At an earlier time, a score would draw on the ratings that were made after it.
    """
    if past.feedback == "implicit" or not (now := past.log.time[-1]):
        return rows
    return rows.replace(time=np.maximum(rows.time, now + 1))
