"""Columns of ids."""

import re
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from tfgraphrec.data.columns import Side
from tfgraphrec.data.ids import (
    Ids,
    factorize,
    integers_if_exact,
    parse_integers,
    sort_ids,
    why_not_an_id,
)
from tfgraphrec.errors import DataError
from tfgraphrec.files.codes import as_arrow, encode
from tfgraphrec.files.numbers import GAP
from tfgraphrec.files.table import Column, Distinct, as_text, quote

_TOTAL = re.compile(
    r"((grand |sub)?totals?|sum|summe|gesamt|итого|合計|合计|总计):?", re.IGNORECASE
)
_NOBODY = rf"{GAP}|guest|anonymous|undefined|\((null|not set|blank)\)"
_WHOLE = r"-?\d+(\.0+)?"


@dataclass(frozen=True)
class IdColumn:
    """A column of ids, as `distinct[codes]`. The code of a missing id is -1."""

    codes: np.ndarray
    distinct: np.ndarray

    def where(self, mask: np.ndarray) -> "IdColumn":
        """Returns the rows in a mask, which has no missing id, and only their ids."""
        if mask.all():
            return self
        codes, used = encode(self.codes[mask])
        return IdColumn(codes, self.distinct[used])

    def positions_in(self, ids: Ids) -> np.ndarray:
        """Returns each row's position among `ids`."""
        return ids.positions(self.distinct)[self.codes]

    def numbered(self) -> tuple[Ids, np.ndarray]:
        """Returns the column's own vocabulary, and each row's position in it."""
        values, positions = sort_ids(self.distinct)
        return Ids.in_order(values), positions[self.codes]


def read_ids(column: Column, side: Side, known: Ids | None, *, required: bool = False) -> IdColumn:
    """Reads ids. Those spelt as in `known` are left alone.

    Args:
        column: The cells.
        side: Whose ids they are.
        known: The ids of earlier tables.
        required: Whether each row needs an answer, so that none can be skipped for its id.
    """
    # A file's ids are integers if all are spelt as such, and need no more care than a frame's.
    cells = parse_integers(as_arrow(column.cells)) if column.table.textual else column.cells
    if cells is None:
        spellings = column.distinct()
        codes, distinct = spellings.codes, spellings.texts.to_numpy(dtype=object)
        nobody = spellings.matches("")
    else:
        codes, distinct = _factorize(column, cells)
        spellings = Distinct(column, codes, pd.Series(distinct))
        nobody = np.zeros(len(distinct), dtype=bool)
    if not required:
        nobody = nobody | _stand_for_nobody(spellings, side, known)
    if nobody.any():
        codes = np.append(np.where(nobody, -1, np.cumsum(~nobody) - 1), -1).astype(np.int32)[codes]
        distinct = distinct[~nobody]
    if required:
        column.refuse(codes < 0, why_not_an_id)
    if cells is not None:
        return IdColumn(codes, distinct)

    spellings = Distinct(column, codes, spellings.texts[~nobody])
    numeric = spellings.matches("[-0-9０-９].*").any()
    if numeric and (known is None or (known.positions(distinct) < 0).any()):
        # Both 7 and 7.0 may be there.
        merged, distinct = factorize(_without_number_format(spellings, distinct))
        codes = np.append(merged, -1).astype(np.int32)[codes]
    return IdColumn(codes, distinct)


def _factorize(column: Column, cells: Any) -> tuple[np.ndarray, np.ndarray]:
    try:
        codes, distinct = factorize(cells)
    except DataError as error:
        raise column.error(str(error)) from None
    if (bad := codes < 0).any():
        bad &= column.cells.notna().to_numpy()
        bad[bad] = [as_text(cell) != "" for cell in column.cells[bad]]
        column.refuse(bad, why_not_an_id)
    return codes, distinct


def _stand_for_nobody(ids: Distinct, side: Side, known: Ids | None) -> np.ndarray:
    """Returns a mask of the ids that mark a gap, and refuses one that may or may not."""
    missing = ids.column.table.options.missing
    numbers = ids.texts.dtype.kind == "i"
    # Beside a user 0 who is every guest, there may be a real item 0.
    named = [x for x in missing or () if x and (side == "user" or not re.fullmatch(_WHOLE, x))]
    if missing == () or (numbers and side == "item"):
        return np.zeros(len(ids.texts), dtype=bool)
    if numbers:
        values = ids.texts.to_numpy()
        nobody = np.isin(values, [int(x) for x in named if re.fullmatch(r"-?\d{1,18}", x)])
        # 0 or -1, where the real ids are nowhere near.
        marks = (values == 0) | (values == -1)
        marks &= values[~marks].min(initial=2**62) > np.where(values == 0, 100, -1)
    else:
        ids = replace(ids, texts=ids.texts.astype("string[pyarrow]"))
        nobody = ids.texts.isin(["", *named, *(f"{x}.0" for x in named)]).to_numpy(dtype=bool)
        marks = ids.matches(_NOBODY)
    marks = marks & ~nobody
    if known is not None and marks.any():
        marks[marks] = known.positions(ids.texts[marks]) < 0
    if not marks.any():
        return nobody
    others = ~marks & ~nobody
    numbered = others.any() or (known is not None and known.values.dtype == np.int64)
    if not numbers and numbered and ids.matches(_WHOLE)[others].all():
        return nobody | marks
    rows = np.bincount(ids.codes[ids.codes >= 0], minlength=len(marks))
    top = int(np.argmax(rows * marks))
    if others.any() and rows[top] > max(2 * rows[others].max(), 20 * numbers):
        mark = str(ids.texts.iloc[top])
        raise ids.column.error(
            f"{quote(mark)} has {rows[top]:,} rows, far more than any other id. If it stands for "
            f"nobody, skip them with missing=[{mark!r}]. If it is a real id, pass missing=[]."
        )
    return nobody


def refuse_totals(column: Column, ids: IdColumn, known: Ids | None) -> None:
    """Refuses a file that ends in a row of totals: one whose id, "Total", is nowhere else."""
    row = len(ids.codes) - 1
    if not column.table.textual or row < 0 or not _TOTAL.fullmatch(last := column.cells.iloc[row]):
        return
    alone = ids.codes[row] >= 0 and not (ids.codes[:row] == ids.codes[row]).any()
    if alone and (known is None or known.positions([last])[0] < 0):
        problem = f"{quote(last)} starts a row of totals. Skip it with missing=[{last!r}]."
        raise column.error(problem, row)


def _without_number_format(spellings: Distinct, distinct: np.ndarray) -> np.ndarray:
    """Restores integer ids that a program wrote as floats, and refuses those it has damaged."""
    # One gap makes pandas write a column of integers as 1.0, 2.0 and so on.
    floats = spellings.matches(r"(0|-?[1-9]\d{0,19})(\.0+)?")
    scientific = spellings.matches(r"\d\.\d{1,30}e\+[01]\d")
    if (floats | scientific).all():
        if not scientific.any():
            whole = spellings.texts.str.replace(r"\.0+$", "", regex=True)
            return integers_if_exact(whole.to_numpy(dtype=object))
        numbers = [Decimal(text) for text in distinct]
        # In 1.23E+05 the last digits are gone, though the number is whole.
        if all(n == int(n) and int(n.as_tuple().exponent) <= 0 for n in numbers):
            return integers_if_exact(np.array([str(int(n)) for n in numbers], dtype=object))
    spellings.refuse(
        spellings.matches(r"\d[.,]\d+e\+\d\d"),
        "is an id that a spreadsheet has rounded. Export the column again as text.",
    )
    wide = spellings.matches("[0-9０-９]*[０-９][0-9０-９]*")
    if not wide.all() and (wide | spellings.matches("[0-9]+")).all():
        spellings.refuse(wide, "has full-width digits, unlike the other ids. Type it with 0 to 9.")
    marks = ",\u00a0\u202f" + ("." if spellings.column.table.notes.get("separator") == ";" else "")
    grouped = spellings.matches(rf"[1-9]\d{{0,2}}([{marks}]\d{{3}})+")
    if (grouped | spellings.matches(r"\d+")).all():
        spellings.refuse(
            grouped,
            "is an id with a thousands separator, so other tables would not match it. "
            "Export the column again as text.",
        )
    return distinct
