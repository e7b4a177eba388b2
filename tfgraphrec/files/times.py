"""Dates, times and epoch numbers, as epoch seconds."""

import contextlib
import re
import warnings
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format

from tfgraphrec.files.numbers import GAP, is_number, parse_numbers
from tfgraphrec.files.options import PER_SECOND
from tfgraphrec.files.table import Column, Distinct

_REMEDY = "Say how times are written with time_format=, as in '%d/%m/%Y' or 'ms'."
_YEAR_LAST = r"^(\d{1,2})[-/.] ?(\d{1,2})[-/.] ?(\d{4}|\d{2})\b"
# Spreadsheets count days from 1900. These are their numbers for 1970, 1990 and 2050.
_SHEET_1970, _SHEET_1990, _SHEET_2050 = 25_569, 32_874, 54_789
# As seconds this is the year 5138, and as milliseconds 1973.
_MOST_SECONDS = 10**11
# By how many digits follow the year.
_DIGITS = {0: "%Y", 2: "%Y%m", 4: "%Y%m%d", 8: "%Y%m%d%H%M", 10: "%Y%m%d%H%M%S"}


Times = tuple[np.ndarray, np.ndarray | None]


def read_times(column: Column) -> Times:
    """Returns epoch seconds, with 0 for gaps, and any nanoseconds past them. The default is UTC."""
    cells = column.cells
    if cells.dtype.kind == "M":
        return _from_stamps(_stamps(pd.to_datetime(cells, utc=True)))
    if "%" in (form := _form(column)):
        return _from_pattern(column.distinct(), form)
    if cells.dtype.kind == "i":
        # A float would round nanoseconds into the second before.
        return _from_numbers(column, cells.fillna(0).to_numpy(dtype=np.int64, copy=True))
    if cells.dtype.kind in "uf":
        return _from_numbers(column, cells.to_numpy(dtype=np.float64, na_value=np.nan))
    if column.table.textual:
        # Nearly every time is distinct, so the spellings that programs write go straight to Arrow.
        texts = pa.array(cells)
        for kind in (pa.int64(), pa.timestamp("us"), pa.timestamp("us", "UTC")):
            with contextlib.suppress(pa.ArrowInvalid):
                texts[:100].cast(kind)
                numbers = np.asarray(texts.cast(kind).cast(pa.int64()))
                if kind == pa.int64():
                    return _from_numbers(column, numbers)
                return _divided(numbers, 10**6)

    distinct = column.distinct()
    gap = distinct.matches(f"{GAP}|0")
    first = Distinct(column, distinct.codes, distinct.texts[~gap].head(100))
    if is_number(first).all():
        return _from_numbers(column, parse_numbers(distinct, _REMEDY)[distinct.codes])
    return _from_stamps(_from_dates(distinct, gap)[distinct.codes])


def _form(column: Column) -> str:
    # The frames that `Data` gives out say that they are in seconds, whatever it had read.
    return column.table.frame.attrs.get("time_format") or column.table.options.time_format or ""


def _from_pattern(distinct: Distinct, form: str) -> Times:
    gap = distinct.matches(f"{GAP}|0")
    try:
        dates = pd.to_datetime(distinct.texts, format=form, utc=True, errors="coerce")
    except (ValueError, re.error) as error:
        raise distinct.column.error(f"time_format={form!r} is no pattern ({error}).") from None
    distinct.refuse(dates.isna().to_numpy() & ~gap, f"does not fit time_format={form!r}.")
    return _from_stamps(_stamps(dates)[distinct.codes])


def _from_numbers(column: Column, numbers: np.ndarray) -> Times:
    if numbers.dtype.kind == "f":
        column.refuse(np.abs(numbers) >= 2.0**63, f"is not a time. {_REMEDY}")
        numbers = np.nan_to_num(numbers)
    known = numbers if numbers.all() else numbers[numbers != 0]
    if not len(known):
        return numbers.astype(np.int64), None
    low, high = known.min(), known.max()
    unit = _form(column)
    if unit in PER_SECOND:
        if float(max(high, -low)) >= _MOST_SECONDS * PER_SECOND[unit]:
            column.refuse(np.abs(numbers) == max(high, -low), f"is no time in the unit {unit!r}.")
        return _divided(numbers, PER_SECOND[unit])
    for digits, form in _DIGITS.items():
        if not unit and 1900 * 10**digits <= low and high < 2100 * 10**digits:
            codes, found = pd.factorize(numbers.astype(np.int64))
            dates = pd.to_datetime(pd.Series(found).astype(str), format=form, errors="coerce")
            if ((dates.dt.strftime(form) == found.astype(str)) | (found == 0)).all():
                return _from_stamps(_stamps(dates)[codes])
    if unit == "days" or (low >= _SHEET_1990 and high < _SHEET_2050):
        days = np.where(numbers == 0, 0, numbers - _SHEET_1970)
        return _divided(np.rint(days * 86_400_000), 1000)
    # Each value shows its own unit, since logs that were joined may mix them.
    ends = _per_second(np.array([low, high]))
    same = ends[0] == ends[1] and (low > 0 or ends[0] == 1)
    return _divided(numbers, ends[0] if same else _per_second(numbers))


def _per_second(numbers: np.ndarray) -> np.ndarray:
    return 1000 ** np.searchsorted(_MOST_SECONDS * 1000 ** np.arange(3), np.abs(numbers), "right")


def _divided(numbers: np.ndarray, per_second: Any) -> Times:
    if numbers.dtype.kind == "i" and np.all(per_second == 1):
        return numbers, None
    seconds = numbers // per_second
    if numbers.dtype.kind == "f":
        rest = (numbers - seconds * per_second) * (10**9 // per_second)
    else:
        # The rest fits 32 bits, so the higher ones may wrap around, and take no memory.
        rest = seconds.astype(np.int32)
        rest *= -per_second
        rest += numbers.astype(np.int32)
        rest *= 10**9 // per_second
    nanos = rest.astype(np.int32, copy=False) if rest.any() else None
    return seconds.astype(np.int64, copy=False), nanos


def _from_dates(distinct: Distinct, gap: np.ndarray) -> np.ndarray:
    # The parser would complete "10:30" or "May 3" from today's date.
    whole = distinct.matches(
        r".*(\d{4}.*[-/. ].*|[-/. ].*\d{4}.*|\d+[-/. ]\w+[-/. ]\d\d.*|\d{8}T.*)"
    )
    whole |= distinct.matches(r"\d{4}[年년].*")
    distinct.refuse(~whole & ~gap, f"is not a time. {_REMEDY}")
    texts = _year_first(distinct).where(~gap, "")
    texts = texts.str.replace(r"^(\d{4})[年년] ?(\d+)[月월] ?(\d+)[日일]", r"\1-\2-\3", regex=True)
    texts = texts.str.replace(r" ?(UTC|GMT)([-+]\d)", r" \2", regex=True)
    dates = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
    stamps, rest = _stamps(dates).astype("datetime64[us]"), dates.isna().to_numpy() & ~gap
    # The lenient parser would rescue 2024-13-01 by swapping its day and month.
    days = texts[rest].str.extract(r"^(\d{4}-\d+-\d+)", expand=False)
    impossible = days.notna() & pd.to_datetime(days, format="%Y-%m-%d", errors="coerce").isna()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        dates = _parse_spelt_out(texts[rest])
    stamps[rest] = _stamps(dates)
    rest[rest] = (dates.isna() | impossible).to_numpy(dtype=bool)
    distinct.refuse(rest, f"is not a time. {_REMEDY}")
    return stamps


def _parse_spelt_out(texts: pd.Series) -> pd.Series:
    """Parses times that are not ISO 8601, and one by one only those unlike the first."""
    form = guess_datetime_format(texts.iloc[0]) if len(texts) else None
    dates = pd.to_datetime(texts, format=form or "mixed", utc=True, errors="coerce")
    unlike = texts.where(dates.isna(), "")
    others = pd.to_datetime(unlike, format="mixed", utc=True, errors="coerce")
    return dates.dt.as_unit("us").fillna(others.dt.as_unit("us"))


def _year_first(distinct: Distinct) -> pd.Series:
    """Rewrites dates such as 31/01/2024, whose order some day after the 12th has to show."""
    texts = distinct.texts
    numeric = distinct.matches(_YEAR_LAST[1:] + ".*")
    if not numeric.any():
        return texts
    late = r"(1[3-9]|[23]\d)"
    day_first = numeric & distinct.matches(rf"{late}\D.*")
    month_first = numeric & distinct.matches(rf"\d+\D+{late}\D.*")
    if day_first.any() and month_first.any():
        distinct.refuse(
            min(month_first, day_first, key=np.sum),
            f"has day and month in another order than other rows. {_REMEDY}",
        )
    table = distinct.column.table
    if day_first.any() or month_first.any():
        table.notes["day_first"] = bool(day_first.any())
    by_day = table.notes.get("day_first", table.options.day_first)
    # No locale that writes dates with points puts the month first.
    if by_day is None:
        distinct.refuse(
            numeric & ~distinct.matches(r"\d+\..*"),
            f"could have the day or the month first, and no other row shows which. {_REMEDY}",
        )
    texts = texts.str.replace(
        _YEAR_LAST, r"\3-\1-\2" if by_day is False else r"\3-\2-\1", regex=True
    )
    full = texts.str.replace(r"^([0-6]\d-)", r"20\1", regex=True)
    return texts.where(~numeric, full.str.replace(r"^([7-9]\d-)", r"19\1", regex=True))


def _stamps(dates: pd.Series) -> np.ndarray:
    return pd.DatetimeIndex(dates).tz_localize(None).to_numpy()


def _from_stamps(stamps: np.ndarray) -> Times:
    per_second = PER_SECOND[np.datetime_data(stamps.dtype)[0]]
    return _divided(np.where(np.isnat(stamps), 0, stamps.view(np.int64)), per_second)
