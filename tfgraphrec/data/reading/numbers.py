"""Numbers and labels, however a locale spells them."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from tfgraphrec.data.reading.table import Column, Distinct

# What spreadsheets, databases, R and people put where there is no value.
GAP = r"|-+|–|—|\?|\.|n/?a|n\.a\.|#n/a|nan|nat|null|none|nil|unknown|missing|<na>|\\N"

_SIGNS = "[$€£¥₹₩%]"
_POINT = r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|[-+]?[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d*)?"
_COMMA = r"[-+]?(\d+,?\d*|,\d+)(e[-+]?\d+)?|[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"
_INFINITE = r"[-+]?inf(inity)?"
_LABELS = {"1": r"true|yes|y|t|\+?1([.,]0*)?", "0": r"false|no|n|f|0([.,]0*)?"}


def read_numbers(column: Column, remedy: str) -> np.ndarray:
    """Returns a column as float32, with NaN for gaps. `remedy` ends the message about a word."""
    if column.cells.dtype.kind in "iufb":
        return finite_float32(column.cells.to_numpy(dtype=np.float64, na_value=np.nan))
    distinct = column.distinct()
    return finite_float32(parse_numbers(distinct, remedy))[distinct.codes]


def is_number(distinct: Distinct) -> np.ndarray:
    """Returns a mask of the spellings that are a number in some locale."""
    return _bare(distinct).matches(f"{_POINT}|{_COMMA}|{_INFINITE}")


def parse_numbers(distinct: Distinct, remedy: str) -> np.ndarray:
    """Returns the number for each spelling. One decimal mark holds for the whole column."""
    gap = distinct.matches(GAP)
    distinct = _bare(distinct)
    point, comma = distinct.matches(_POINT), distinct.matches(_COMMA)
    distinct.refuse(
        ~(point | comma | gap | distinct.matches(_INFINITE)), f"is not a number. {remedy}"
    )

    # "1,234" and "1.234" fit both marks, so the other values have to settle it.
    points, commas = point & ~comma, comma & ~point
    if points.any() and commas.any():
        distinct.refuse(
            min(commas, points, key=lambda mask: mask[distinct.codes].sum()),
            "has another decimal mark than the rest of the column. Use a point throughout.",
        )
    if not points.any() and not commas.any():
        # Semicolons between cells are the mark of a locale that groups thousands with points.
        marks = "[.,]" if distinct.column.table.notes.get("separator") == ";" else ","
        distinct.refuse(
            point & distinct.matches(f".*{marks}.*"),
            "could have a decimal mark or a thousands separator. "
            "Write thousands without a separator, and decimals with two or four places.",
        )
    texts = distinct.texts.where(point | comma, "nan")
    if commas.any():
        texts = texts.str.replace(".", "", regex=False).str.replace(",", ".", regex=False)
    else:
        texts = texts.str.replace(",", "", regex=False)
    return np.array(pa.array(texts).cast(pa.float64()))


def read_ratings(column: Column) -> np.ndarray:
    """Returns float32 ratings, with NaN for gaps."""
    return read_numbers(column, "Write each rating as a number, such as 4 or 4.5.")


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
        (rf"^-{_SIGNS}", "-"),
        (r"[ '’](\d{3})\b", r"\1"),
    ]:
        texts = texts.str.replace(pattern, replacement, regex=True)
    units = texts[texts.str.contains(r"\d")].str.replace(r"^[-+\d.,]+ ", " ", regex=True)
    if units.nunique() == 1 and re.fullmatch(r" [^\d\s]+", unit := units.iloc[0]):
        texts = texts.str.removesuffix(unit)
    return Distinct(distinct.column, distinct.codes, texts)
