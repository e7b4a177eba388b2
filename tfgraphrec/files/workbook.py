"""The sheets of an xlsx workbook, and which of them hold a table."""

import warnings
from pathlib import PurePath
from typing import IO

import pandas as pd
import pyarrow as pa

from tfgraphrec.errors import DataError
from tfgraphrec.files.cells import from_cells
from tfgraphrec.files.joining import join
from tfgraphrec.files.layout import HEAD_ROWS, Wanted
from tfgraphrec.files.table import Table, as_text, fold, listing, quote


def read_workbook(name: str, file: IO[bytes], wanted: Wanted, title: str | None) -> Table:
    """Returns the sheet called `title`, or else all the visible sheets that hold the table."""
    with warnings.catch_warnings():
        # openpyxl warns about styles and other parts that have no bearing on the cells.
        warnings.simplefilter("ignore", UserWarning)
        with pd.ExcelFile(file, engine="openpyxl") as book:
            titles = _titles(book, wanted, title)
            sheets = pd.read_excel(book, titles, header=None, dtype=object, na_filter=False)
    tables = {x: _table(name, sheet, wanted) for x, sheet in sheets.items() if not sheet.empty}
    if not tables:
        raise DataError("the workbook is empty." if title is None else "the sheet is empty.")
    # A cover or a page of notes has one column.
    wide = {x: table for x, table in tables.items() if len(table.names) > 1 and len(table)}
    chosen = {x: table for x, table in tables.items() if wanted.fits(table)} or wide or tables
    example = f"{PurePath(name).name}#{next(iter(chosen))}"
    remedy = f"Name a sheet after the path, as in {example!r}, or with sheet= for interactions."
    table = join(name, chosen, wanted, remedy)
    for other in wide.keys() - chosen.keys():
        if _may_continue(wide[other], table):
            raise DataError(f"sheet {quote(other)} has other headers, but looks alike. {remedy}")
    table.notes["sheet"] = ", ".join(chosen)
    if skipped := [x for x in tables if x not in chosen]:
        table.notes["other_sheets"] = ", ".join(skipped)
    return table


def _titles(book: pd.ExcelFile, wanted: Wanted, title: str | None) -> list[str]:
    sheets = book.book.worksheets
    if title is None:
        visible = [sheet.title for sheet in sheets if sheet.sheet_state == "visible"]
        return [x for x in visible if fold(x) in wanted.titles] or visible
    titles = [sheet.title for sheet in sheets]
    found = [x for x in titles if x == title] or [x for x in titles if fold(x) == fold(title)]
    if not found:
        raise DataError(f"there is no sheet {title!r}. Its sheets are {listing(titles)}.")
    return found[:1]


def _table(name: str, sheet: pd.DataFrame, wanted: Wanted) -> Table:
    sheet = sheet.map(as_text)
    layout = wanted.locate(sheet.head(HEAD_ROWS).to_numpy().tolist())
    columns = {str(place): pa.array(sheet[place].tolist(), pa.large_string()) for place in sheet}
    return from_cells(name, pa.table(columns).slice(layout.start), layout, {})


def _may_continue(sheet: Table, table: Table) -> bool:
    """Tells whether a sheet may be more of the table, with no header or a misspelt one."""
    if not sheet.headed:
        return len(sheet.names) == len(table.names)
    shared = set(map(fold, sheet.names)) & set(map(fold, table.names))
    return len(shared) > max(len(table.names), len(sheet.names)) / 2
