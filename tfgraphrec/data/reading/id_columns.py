"""Columns of ids."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tfgraphrec.data.ids import Ids, factorize, integers_if_exact, why_not_an_id
from tfgraphrec.data.reading.table import Column, Distinct
from tfgraphrec.errors import DataError


@dataclass(frozen=True)
class IdColumn:
    """A column of ids, as `distinct[codes]`."""

    codes: np.ndarray
    distinct: np.ndarray

    def positions_in(self, ids: Ids) -> np.ndarray:
        """Returns each row's position among `ids`."""
        return ids.positions(self.distinct)[self.codes]


def read_ids(column: Column, known: Ids | None = None) -> IdColumn:
    """Reads ids, of which none may be missing. Those spelt as in `known` are left alone."""
    try:
        codes, distinct = factorize(column.cells)
    except DataError as error:
        raise column.error(str(error)) from None
    column.refuse(codes < 0, why_not_an_id)
    if not column.table.spelt or not len(distinct):
        return IdColumn(codes, distinct)

    spellings = Distinct(column, codes, pd.Series(distinct, dtype="string[pyarrow]"))
    spellings.refuse(
        spellings.matches(r"\d[.,]\d+E\+\d\d"),
        "is a long id that a spreadsheet has rounded. Export the column again as text.",
    )
    # One gap makes pandas write a column of integers as 1.0, 2.0 and so on.
    floats = spellings.matches(r"-?\d+\.0").all()
    if floats and (known is None or (known.positions(distinct) < 0).all()):
        distinct = np.array([text[:-2] for text in distinct], dtype=object)
    return IdColumn(codes, integers_if_exact(distinct))
