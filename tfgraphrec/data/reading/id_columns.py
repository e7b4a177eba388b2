"""Columns of ids."""

import re
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from tfgraphrec.data.ids import (
    Ids,
    factorize,
    integers_if_exact,
    parse_integers,
    sort_ids,
    why_not_an_id,
)
from tfgraphrec.data.reading.codes import as_arrow
from tfgraphrec.data.reading.table import Column, Distinct, quote
from tfgraphrec.errors import DataError

_TOTAL = re.compile(
    r"((grand |sub)?totals?|sum|summe|gesamt|итого|合計|合计|总计):?", re.IGNORECASE
)


@dataclass(frozen=True)
class IdColumn:
    """A column of ids, as `distinct[codes]`."""

    codes: np.ndarray
    distinct: np.ndarray

    def positions_in(self, ids: Ids) -> np.ndarray:
        """Returns each row's position among `ids`."""
        return ids.positions(self.distinct)[self.codes]

    def numbered(self) -> tuple[Ids, np.ndarray]:
        """Returns the column's own vocabulary, and each row's position in it."""
        values, positions = sort_ids(self.distinct)
        return Ids.in_order(values), positions[self.codes]


def read_ids(column: Column, known: Ids | None = None) -> IdColumn:
    """Reads ids, of which none may be missing. Those spelt as in `known` are left alone."""
    # A file's ids are integers if all are spelt as such, and need no more care than a frame's.
    cells = parse_integers(as_arrow(column.cells)) if column.table.spelt else column.cells
    if cells is None:
        return _read_spelt(column.distinct(), known)
    try:
        codes, distinct = factorize(cells)
    except DataError as error:
        raise column.error(str(error)) from None
    column.refuse(codes < 0, why_not_an_id)
    return IdColumn(codes, distinct)


def refuse_totals(column: Column, ids: IdColumn, known: Ids | None) -> None:
    """Refuses a file that ends in a row of totals: one whose id, "Total", is nowhere else."""
    row = len(ids.codes) - 1
    if not column.table.spelt or row < 0 or not _TOTAL.fullmatch(last := column.cells.iloc[row]):
        return
    alone = not (ids.codes[:row] == ids.codes[row]).any()
    if alone and (known is None or known.positions([last])[0] < 0):
        raise column.error(f"{quote(last)} starts a row of totals. Remove it.", row)


def _read_spelt(spellings: Distinct, known: Ids | None) -> IdColumn:
    if (missing := spellings.matches("")).any():
        spellings.column.refuse(missing[spellings.codes], why_not_an_id)
    distinct = spellings.texts.to_numpy(dtype=object)
    numeric = spellings.matches("[-0-9０-９].*").any()
    if numeric and (known is None or (known.positions(distinct) < 0).any()):
        distinct = _without_number_format(spellings, distinct)
    return IdColumn(spellings.codes, distinct)


def _without_number_format(spellings: Distinct, distinct: np.ndarray) -> np.ndarray:
    """Restores integer ids that a program wrote as floats, and refuses those it has damaged."""
    # One gap makes pandas write a column of integers as 1.0, 2.0 and so on.
    floats = spellings.matches(r"-?\d{1,18}\.0+")
    scientific = spellings.matches(r"\d\.\d{1,30}e\+[01]\d")
    if (floats | scientific).all():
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
    if (grouped | spellings.matches(r"\d{1,3}")).all():
        spellings.refuse(
            grouped,
            "is an id with a thousands separator, so other tables would not match it. "
            "Export the column again as text.",
        )
    return distinct
