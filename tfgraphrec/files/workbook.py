"""The sheets of an xlsx workbook, and which of them hold a table."""

import contextlib
import warnings
from pathlib import PurePath
from typing import IO, Any

import pyarrow as pa

from tfgraphrec.errors import DataError
from tfgraphrec.files.cells import from_cells
from tfgraphrec.files.joining import join
from tfgraphrec.files.layout import HEAD_ROWS, Wanted
from tfgraphrec.files.limits import check_bytes, check_shape
from tfgraphrec.files.table import Table, as_text, fold, listing, quote


def read_workbook(name: str, file: IO[bytes], wanted: Wanted, title: str | None) -> Table:
    """Returns the sheet called `title`, or else all the visible sheets that hold the table."""
    # It is slow to import, and most tables are no workbooks.
    import openpyxl

    with warnings.catch_warnings():
        # openpyxl warns about styles and other parts that have no bearing on the cells.
        warnings.simplefilter("ignore", UserWarning)
        with contextlib.closing(
            openpyxl.load_workbook(file, read_only=True, data_only=True)
        ) as book:
            sheets = {x: _rows(book[x]) for x in _titles(book.worksheets, wanted, title)}
    tables = {x: _table(name, rows, wanted) for x, rows in sheets.items() if any(rows)}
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


def _titles(sheets: list[Any], wanted: Wanted, title: str | None) -> list[str]:
    if title is None:
        visible = [sheet.title for sheet in sheets if sheet.sheet_state == "visible"]
        return [x for x in visible if fold(x) in wanted.titles] or visible
    titles = [sheet.title for sheet in sheets]
    found = [x for x in titles if x == title] or [x for x in titles if fold(x) == fold(title)]
    if not found:
        raise DataError(f"there is no sheet {title!r}. Its sheets are {listing(titles)}.")
    return found[:1]


def _rows(sheet: Any) -> list[list[str]]:
    """Returns the cells as text, without the empty ones at the end of a row or of the sheet."""
    # Many programs state a wrong size.
    sheet.reset_dimensions()
    rows = [
        _without_empty_end(list(map(as_text, row))) for row in sheet.iter_rows(values_only=True)
    ]
    return _without_empty_end(rows)


def _without_empty_end(cells: list[Any]) -> list[Any]:
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _table(name: str, rows: list[list[str]], wanted: Wanted) -> Table:
    width = max(map(len, rows))
    # One cell in a far corner makes a small file a vast table.
    check_shape(columns=width)
    check_bytes(16 * width * len(rows))
    rows = [row + [""] * (width - len(row)) for row in rows]
    layout = wanted.locate(rows[:HEAD_ROWS])
    columns = [
        pa.array(cells, pa.large_string()) for cells in zip(*rows[layout.start :], strict=True)
    ]
    return from_cells(name, pa.table(columns, names=list(map(str, range(width)))), layout, {})


def _may_continue(sheet: Table, table: Table) -> bool:
    """Tells whether a sheet may be more of the table, with no header or a misspelt one."""
    if not sheet.headed:
        return len(sheet.names) == len(table.names)
    shared = set(map(fold, sheet.names)) & set(map(fold, table.names))
    return len(shared) > max(len(table.names), len(sheet.names)) / 2
