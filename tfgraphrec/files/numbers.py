"""Numbers and labels, however a locale spells them."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from tfgraphrec.files.table import Column, Distinct

# What spreadsheets, databases, R and people put where there is no value.
GAP = r"|-+|–|—|\?|\.|n/?a|n\.a\.|#n/a|nan|nat|null|none|nil|unknown|missing|<na>|\\N"
GAP += r"|#(div/0|value|ref|num|null)!|#name\?"

_SIGNS = "[$€£¥₹₩%]"
_POINT = r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|[-+]?[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d*)?"
_COMMA = r"[-+]?(\d+,?\d*|,\d+)(e[-+]?\d+)?|[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"
_INFINITE = r"[-+]?inf(inity)?"
_LABELS = {"1": r"true|yes|y|t|\+?1([.,]0*)?", "0": r"false|no|n|f|0([.,]0*)?"}


def read_numbers(column: Column, remedy: str, tolerance: float = 0) -> np.ndarray:
    """Returns a column as float32, with NaN for gaps.

    Args:
        column: The cells.
        remedy: What ends the message about a word.
        tolerance: The share of cells that may be no numbers. They are counted, and become NaN.
    """
    if column.cells.dtype.kind in "iufb":
        return finite_float32(column.cells.to_numpy(dtype=np.float64, na_value=np.nan))
    distinct = column.distinct()
    return finite_float32(parse_numbers(distinct, remedy, tolerance))[distinct.codes]


def is_number(distinct: Distinct) -> np.ndarray:
    """Returns a mask of the spellings that are a number in some locale."""
    return _bare(distinct).matches(f"{_POINT}|{_COMMA}|{_INFINITE}")


def parse_numbers(distinct: Distinct, remedy: str, tolerance: float = 0) -> np.ndarray:
    """Returns the number for each spelling. One decimal mark holds for the whole column."""
    gap = distinct.matches(GAP)
    distinct = _bare(distinct)
    point, comma = distinct.matches(_POINT), distinct.matches(_COMMA)
    distinct.refuse(
        ~(point | comma | gap | distinct.matches(_INFINITE)),
        f"is not a number. {remedy}",
        tolerance,
    )

    # "1,234" and "1.234" fit both marks, so the other values have to settle it.
    points, commas = point & ~comma, comma & ~point
    table = distinct.column.table
    if points.any() or commas.any():
        by_comma = not points.any() or (
            commas.any() and commas[distinct.codes].sum() > points[distinct.codes].sum()
        )
        distinct.refuse(
            points if by_comma else commas,
            "has another decimal mark than the rest of the column. Use one throughout.",
            tolerance,
        )
    elif not (by_comma := table.options.decimal == ",") and table.options.decimal is None:
        # Semicolons between cells are the mark of a locale that groups thousands with points.
        marks = "[.,]" if table.notes.get("separator") == ";" else ","
        distinct.refuse(
            point & distinct.matches(f".*{marks}.*"),
            "could have a decimal mark or a thousands separator. "
            "Name the decimal mark with decimal='.' or decimal=','.",
        )
    texts = distinct.texts.where(comma if by_comma else point, "nan")
    if by_comma:
        texts = texts.str.replace(".", "", regex=False).str.replace(",", ".", regex=False)
    else:
        texts = texts.str.replace(",", "", regex=False)
    return np.array(pa.array(texts).cast(pa.float64()))


def read_labels(column: Column) -> np.ndarray:
    """Returns float32 zeros and ones, with NaN for gaps."""
    distinct = column.distinct()
    ones, gap = distinct.matches(_LABELS["1"]), distinct.matches(GAP)
    distinct.refuse(
        ~(ones | gap | distinct.matches(_LABELS["0"])),
        "is not a label. Write 1 or 0, or true or false. For scores, use rating=.",
    )
    return np.where(gap, np.nan, ones).astype(np.float32)[distinct.codes]


def finite_float32(numbers: np.ndarray) -> np.ndarray:
    """Returns float32 numbers, with NaN for those that it cannot hold, and no negative zero."""
    with np.errstate(over="ignore"):
        narrow = numbers.astype(np.float32)
    narrow[np.isinf(narrow)] = np.nan
    narrow += 0
    return narrow


def _bare(distinct: Distinct) -> Distinct:
    """Takes off currency signs, a unit that all numbers share, and spaces that group digits."""
    texts: pd.Series = distinct.texts.str.normalize("NFKC").astype(distinct.texts.dtype)
    for pattern, replacement in [
        ("−", "-"),
        (rf"^'|^{_SIGNS} ?| ?{_SIGNS}$", ""),
        # Accounts write a negative number as (3) or 3-.
        (rf"^\({_SIGNS}?([\d.,]+)\)$", r"-\1"),
        (r"^([\d.,]+)-$", r"-\1"),
        (rf"^-{_SIGNS}", "-"),
        (r"[ '’](\d{3})\b", r"\1"),
    ]:
        texts = texts.str.replace(pattern, replacement, regex=True)
    units = texts[texts.str.contains(r"\d")].str.replace(r"^[-+\d.,]+ ", " ", regex=True)
    if units.nunique() == 1 and re.fullmatch(r" [^\d\s]+", unit := units.iloc[0]):
        texts = texts.str.removesuffix(unit)
    return Distinct(distinct.column, distinct.codes, texts)
