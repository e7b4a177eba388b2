"""What a caller can say about tables, where they are ambiguous."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tfgraphrec.errors import DataError

PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


@dataclass(frozen=True)
class ReadOptions:
    """The options of `Data` that have these names, and what its first tables showed.

    Attributes:
        usual_encoding: The encoding of the files that are not Unicode.
        day_first: Whether 01/02/2024 is in February, where no other row shows it.
    """

    sheet: str | None = None
    users_id: str | int | None = None
    items_id: str | int | None = None
    follower: str | int | None = None
    followed: str | int | None = None
    time_format: str | None = None
    scale: tuple[float, float] | None = None
    missing: tuple[str, ...] | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    usual_encoding: str | None = None
    day_first: bool | None = None

    def __post_init__(self) -> None:
        tidy = vars(self)
        for name in ("users_id", "items_id", "follower", "followed"):
            tidy[name] = None if tidy[name] is None else column_key(name, tidy[name])
        if self.missing is not None:
            listed: Any = (
                self.missing if pd.api.types.is_list_like(self.missing) else [self.missing]
            )
            tidy["missing"] = tuple(map(str, listed))
        if self.scale is not None:
            tidy["scale"] = _scale(self.scale)
        if self.separator == r"\t":
            tidy["separator"] = "\t"
        if (mark := self.separator) not in (None, "::") and not (
            isinstance(mark, str) and len(mark.encode()) == 1 and mark not in '"\r\n\0'
        ):
            raise DataError(f"separator={mark!r} must be one ASCII character, or '::'.")
        if self.decimal not in (None, ".", ","):
            raise DataError(f"decimal={self.decimal!r} must be '.' or ','.")
        if (form := self.time_format) not in (None, "days", *PER_SECOND) and "%" not in str(form):
            raise DataError(
                f"time_format={form!r} must be 's', 'ms', 'us', 'ns', 'days' or a pattern "
                "such as '%d/%m/%Y'."
            )

    def for_further_tables(self, **learned: Any) -> "ReadOptions":
        """Returns the options that still hold for tables that come later."""
        return replace(self, sheet=None, encoding=None, usual_encoding=self.encoding, **learned)


def column_key(option: str, key: Any) -> str | int:
    """Returns an option as the name of a column or, if it is digits, as its position."""
    if isinstance(key, str | int | np.integer) and str(key).isdecimal():
        return int(key)
    if not isinstance(key, str):
        raise DataError(f"{option}={key!r} must be a column's name, or its position from 0.")
    return key


def _scale(scale: Any) -> tuple[float, float]:
    try:
        low, high = map(float, scale)
    except (TypeError, ValueError):
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        raise DataError(f"scale={scale!r} must be the lowest and highest rating, as in (1, 5).")
    return low, high
