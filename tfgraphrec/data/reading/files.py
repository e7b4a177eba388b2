"""Opening a table, whichever form it comes in."""

import bz2
import csv
import gzip
import lzma
import os
import warnings
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tfgraphrec.data.reading.delimited import MAX_ROW_BYTES, read_delimited
from tfgraphrec.data.reading.layout import HEAD_ROWS, Layout, Locator
from tfgraphrec.data.reading.table import Source, Table, as_text
from tfgraphrec.errors import DataError

MAX_FILE_BYTES = 32 * 2**30

_UNSUPPORTED = (".xls", ".xlsb", ".ods", ".numbers", ".json", ".jsonl", ".pkl", ".mat", ".npz")
_DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    csv.Error,
    lzma.LZMAError,
    pa.ArrowException,
    zipfile.BadZipFile,
    zlib.error,
)


def open_table(source: Source, role: str, locate: Locator, encoding: str | None = None) -> Table:
    """Returns the table in a DataFrame or a file.

    Args:
        source: A DataFrame, or the path of a text, Parquet or xlsx file.
        role: What messages call a DataFrame, such as "interactions".
        locate: Finds the table's first row among the first rows of a text file or a sheet.
        encoding: The encoding of a text file, if the caller knows it.
    """
    if isinstance(source, pd.DataFrame):
        return _from_frame(f"The {role} table", source)
    if not isinstance(source, str | os.PathLike):
        raise DataError(
            f"The {role} table must be a pandas DataFrame or a file's path, "
            f"not {type(source).__name__}."
        )
    name = os.fspath(source)
    try:
        return _from_file(name, locate, encoding)
    except DataError as error:
        raise DataError(f"{name}: {error}") from None
    except FileNotFoundError:
        raise DataError(f"{name}: there is no such file. Check the path.") from None
    except MemoryError:
        raise DataError(f"{name}: it does not fit in memory. Keep fewer columns.") from None
    except _DAMAGE as error:
        raise DataError(f"{name}: it cannot be read ({error}). Save it again as CSV.") from error


def _from_frame(name: str, frame: pd.DataFrame) -> Table:
    # An id column is often the index, as after `set_index` or `groupby`.
    levels = [level for level in frame.index.names if level and level not in frame.columns]
    if levels:
        frame = frame.reset_index(levels)
    headed = list(frame.columns) != list(range(frame.shape[1]))
    return Table(name, frame, headed=headed or not frame.shape[1])


def _from_file(name: str, locate: Locator, encoding: str | None) -> Table:
    path = Path(name).expanduser()
    suffix = path.suffix.lower()
    _check_size(path.stat().st_size)
    if suffix in (".parquet", ".pq"):
        frame = _from_frame(name, pd.read_parquet(path)).frame
        return Table(name, frame.set_axis(pd.RangeIndex(1, len(frame) + 1)))
    if path.is_dir():
        raise DataError("this is a folder. Name a file in it.")
    if suffix in _UNSUPPORTED:
        raise DataError(f"{suffix} files are not read. Save it as CSV, xlsx or Parquet.")
    if suffix in (".xlsx", ".xlsm"):
        return _from_cells(name, *_read_workbook(path, locate))
    return _from_cells(name, *read_delimited(_read_bytes(path), locate, encoding))


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise DataError(
            f"it is larger than the limit of {MAX_FILE_BYTES / 2**30:g} GiB. "
            "Keep fewer columns or rows."
        )


def _open_zip(path: Path, _mode: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        files = [f for f in archive.infolist() if not f.is_dir() and "__MACOSX" not in f.filename]
        if len(files) != 1:
            raise DataError(f"the archive holds {len(files)} files. Unpack it and name one.")
        _check_size(files[0].file_size)
        return archive.open(files[0])


_OPENERS: dict[str, Callable[[Path, str], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
}


def _read_bytes(path: Path) -> bytes:
    unpack = _OPENERS.get(path.suffix.lower())
    if unpack is None:
        return _check_row_length(path.read_bytes())
    # Going by blocks refuses a file past a limit before all of it is unpacked.
    blocks, size = [], 0
    with unpack(path, "rb") as file:
        while block := file.read(MAX_ROW_BYTES):
            blocks.append(_check_row_length(block))
            _check_size(size := size + len(block))
    return b"".join(blocks)


def _check_row_length(content: bytes) -> bytes:
    for end in range(MAX_ROW_BYTES, len(content) + 1, MAX_ROW_BYTES):
        if all(content.find(mark, end - MAX_ROW_BYTES, end) < 0 for mark in (b"\n", b"\r")):
            raise DataError("a row is longer than the limit of 1 MiB. Is this a table?")
    return content


def _read_workbook(path: Path, locate: Locator) -> tuple[pa.Table, Layout, dict[str, Any]]:
    try:
        with warnings.catch_warnings():
            # openpyxl warns about styles and other parts that have no bearing on the cells.
            warnings.simplefilter("ignore", UserWarning)
            book = pd.read_excel(
                path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="openpyxl"
            )
    except (KeyError, SyntaxError) as error:
        raise DataError("this is not an xlsx workbook. Save it again as CSV.") from error
    # A cover or a page of notes may come first, but it is never the longest sheet.
    title, sheet = max(book.items(), key=lambda entry: len(entry[1]))
    if sheet.empty:
        raise DataError("the workbook is empty.")
    sheet = sheet.map(as_text)
    layout = locate(sheet.head(HEAD_ROWS).to_numpy().tolist())
    columns = {str(place): pa.array(sheet[place].tolist(), pa.large_string()) for place in sheet}
    return pa.table(columns).slice(layout.start), layout, {"sheet": title}


def _from_cells(name: str, cells: pa.Table, layout: Layout, notes: dict[str, Any]) -> Table:
    """Trims the cells, takes the header off, and leaves out empty rows and repeated headers."""
    columns = [_trimmed(column) for column in cells.columns]
    names = [column[0].as_py() if layout.headed else "" for column in columns]
    empty = _rows_equal(columns, [""] * len(columns))
    # A table copied from a chat or a README ends with its code fence.
    last = len(empty) - 1 - int(np.argmin(empty[::-1]))
    empty[last] |= columns[0][last].as_py() == "```"
    repeated = np.append(False, _rows_equal([column[1:] for column in columns], names)) & ~empty
    notes |= {
        "header": layout.headed,
        "title_rows": layout.start,
        "empty_rows": int(empty.sum()),
        "repeated_headers": int(repeated.sum()),
    }
    if layout.headed:
        # A table need not start in column A.
        used = [
            bool(n) or pc.any(pc.not_equal(c, "")).as_py()
            for n, c in zip(names, columns, strict=True)
        ]
        names = [name for name, keep in zip(names, used, strict=True) if keep]
        columns = [column for column, keep in zip(columns, used, strict=True) if keep]
    else:
        names = cells.column_names
    frame = pd.DataFrame(dict(enumerate(map(pd.arrays.ArrowExtensionArray, columns))))
    frame = frame.set_axis(names, axis=1).set_axis(pd.RangeIndex(len(frame)) + layout.start + 1)
    skipped = empty | repeated
    skipped[0] |= layout.headed
    frame = frame[~skipped] if skipped[1:].any() else frame.iloc[int(skipped[0]) :]
    return Table(name, frame, spelt=True, headed=layout.headed, notes=notes)


def _trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    # Trimming copies the column. As signed bytes, white space of any kind is at most a space.
    contents = (np.frombuffer(chunk.buffers()[2] or b"", np.int8) for chunk in column.chunks)
    spaced = any(content.min(initial=127) <= ord(" ") for content in contents)
    return pc.utf8_trim_whitespace(column) if spaced else column


def _rows_equal(columns: list[pa.ChunkedArray], row: list[str]) -> np.ndarray:
    same = np.ones(len(columns[0]), dtype=bool)
    for column, cell in zip(columns, row, strict=True):
        if same.any():
            same &= pc.equal(column, pa.scalar(cell, column.type)).to_numpy()
    return same
