"""Opening a table, whichever form it comes in."""

import bz2
import codecs
import csv
import gzip
import io
import lzma
import os
import re
import urllib.parse
import zipfile
import zlib
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from tfgraphrec.errors import DataError
from tfgraphrec.files.cells import from_cells
from tfgraphrec.files.delimited import read_delimited
from tfgraphrec.files.joining import join
from tfgraphrec.files.json_lines import read_json_lines
from tfgraphrec.files.layout import Wanted
from tfgraphrec.files.limits import MAX_ROW_BYTES, check_bytes, check_shape
from tfgraphrec.files.options import ReadOptions
from tfgraphrec.files.table import Table, TableLike, listing, quote
from tfgraphrec.files.workbook import read_workbook

_UNPACKERS: dict[str, Any] = {".gz": gzip, ".gzip": gzip, ".bz2": bz2, ".xz": lzma}
_UNSUPPORTED = (".xls", ".xlsb", ".ods", ".numbers", ".pkl", ".mat", ".npz", ".tar", ".tgz", ".zst")
# What systems and jobs leave beside the data, such as .DS_Store and _SUCCESS.
_CLUTTER = re.compile(r"[._].*|~\$.*|thumbs\.db|desktop\.ini|(readme|licen[sc]e)(\..*)?", re.I)
_DAMAGE = (
    *(OSError, EOFError, ValueError, KeyError, SyntaxError, RuntimeError),
    *(csv.Error, lzma.LZMAError, pa.ArrowException, zipfile.BadZipFile, zlib.error),
)


def open_table(source: TableLike, wanted: Wanted, options: ReadOptions) -> Table:
    """Returns the table in a DataFrame, an Arrow stream, a file, a folder or a glob pattern."""
    is_path = isinstance(source, str | os.PathLike)
    name = str(source) if is_path else f"The {wanted.role} table"
    try:
        if is_path:
            table = _Reader(name, wanted, options).read(os.fspath(source))
        elif isinstance(source, pd.DataFrame):
            table = _from_frame(name, source)
        elif hasattr(source, "__arrow_c_stream__"):
            table = _from_arrow(name, pa.table(source))
        else:
            raise DataError(
                "it must be a path, or a pandas, Polars or Arrow table, "
                f"not {type(source).__name__}."
            )
        check_shape(rows=len(table))
    except DataError as error:
        raise DataError(f"{name}: {error}") from None
    except FileNotFoundError:
        raise DataError(f"{name}: there is no such file. Check the path.") from None
    except MemoryError:
        raise DataError(f"{name}: it does not fit in memory. Keep fewer columns.") from None
    except _DAMAGE as error:
        raise DataError(f"{name}: it cannot be read ({error}). Save it again.") from error
    return replace(table, options=options)


@dataclass
class _Reader:
    """Reads the files under one path, and counts their bytes against the limit."""

    name: str
    wanted: Wanted
    options: ReadOptions
    unpacked: int = 0

    def read(self, text: str) -> Table:
        path, inner = Path(text).expanduser(), self.options.sheet
        if not path.exists() and "#" in text:
            text, _, inner = text.rpartition("#")
            path = Path(text).expanduser()
        if path.suffix.lower() == ".zip" and path.is_file():
            return self._archive(path, inner)
        if path.is_dir():
            folder, found = path, sorted(path.rglob("*"))
        elif "*" in path.name and not path.exists():
            folder, found = path.parent, sorted(path.parent.glob(path.name))
        else:
            check_bytes(path.stat().st_size)
            with path.open("rb") as file:
                return self._file(path.name, file, inner)
        files = {x.relative_to(folder).as_posix(): x for x in found if x.is_file()}
        return self._parts(
            {name: (x.stat().st_size, partial(x.open, "rb")) for name, x in files.items()},
            inner,
            f"Name one file, or a pattern such as {str(folder / '*.csv')!r}.",
        )

    def _archive(self, path: Path, member: str | None) -> Table:
        with zipfile.ZipFile(path) as archive:
            files = {
                x.filename: (x.file_size, partial(archive.open, x))
                for x in archive.infolist()
                if not x.is_dir() and (member is None or PurePath(x.filename).match(member))
            }
            if not files and member is not None:
                raise DataError(f"it has no file {member!r}, only {listing(archive.namelist())}.")
            return self._parts(files, None, f"Name one after the path, as in '{path.name}#a.csv'.")

    def _parts(self, files: dict[str, tuple[int, Any]], sheet: str | None, remedy: str) -> Table:
        """Joins files, each given by its size and a function that opens it."""
        named = [x for x in files if not any(map(_CLUTTER.fullmatch, x.split("/")))]
        names = [x for x in named if files[x][0]]
        if not names:
            raise DataError("it holds no file with rows. Check the path.")
        check_bytes(sum(files[name][0] for name in names))
        tables = {}
        # Without times, the order of files is that of events, and day 2 comes before day 10.
        for name in sorted(names, key=lambda x: re.sub(r"\d+", lambda n: n[0].zfill(20), x)):
            try:
                with files[name][1]() as file:
                    tables[name] = _with_partitions(self._file(name, file, sheet), name)
            except _DAMAGE as error:
                raise DataError(f"{quote(name)}: {error}") from None
        table = join(self.name, tables, self.wanted, remedy)
        # A failed export leaves one.
        if empty := len(named) - sum(len(part) > 0 for part in tables.values()):
            table.notes["empty_files"] = empty
        return table

    def _file(self, name: str, file: Any, sheet: str | None) -> Table:
        path = PurePath(name.lower())
        # By custom, x.parquet.gzip is not packed: the name says how its pages are compressed.
        if path.suffix in _UNPACKERS and not file.peek(4).startswith(b"PAR1"):
            with _UNPACKERS[path.suffix].open(file) as unpacked:
                return self._file(path.stem, unpacked, sheet)
        if path.suffix in (".xlsx", ".xlsm"):
            with zipfile.ZipFile(file) as archive:
                self._count(sum(entry.file_size for entry in archive.infolist()))
            return read_workbook(self.name, file, self.wanted, sheet)
        if sheet is not None:
            raise DataError(f"it is no workbook, so it has no sheet {sheet!r}.")
        if path.suffix in _UNSUPPORTED:
            raise DataError(f"{path.suffix} files are not read. Save it as CSV, xlsx or Parquet.")
        if path.suffix in (".parquet", ".pq") or file.peek(5).startswith(b"PAR1\x15"):
            parquet = pyarrow.parquet.ParquetFile(file)
            check_shape(rows=parquet.metadata.num_rows)
            # A column of one value takes no room in the file, but some in memory.
            self._count(4 * parquet.metadata.num_rows * parquet.metadata.num_columns)
            return _from_arrow(self.name, parquet.read())
        raw = self._text(file)
        start = raw[:99].removeprefix(codecs.BOM_UTF8)
        if path.suffix in (".json", ".jsonl", ".ndjson") or re.match(rb'\s*\{\s*"', start):
            return Table(self.name, read_json_lines(raw))
        grid = read_delimited(raw, self.wanted, self.options)
        del raw
        return from_cells(self.name, *grid)

    def _text(self, file: IO[bytes]) -> bytes:
        # Going by blocks refuses a file past a limit before all of it is unpacked.
        content = io.BytesIO()
        while block := file.read(MAX_ROW_BYTES):
            if len(block) == MAX_ROW_BYTES and b"\n" not in block and b"\r" not in block:
                raise DataError("a row is longer than the limit of 1 MiB. Is this a table?")
            self._count(content.write(block))
        return content.getvalue()

    def _count(self, size: int) -> None:
        self.unpacked += size
        check_bytes(self.unpacked)


def _from_frame(name: str, frame: pd.DataFrame) -> Table:
    # An id column is often the index, as after `set_index` or `groupby`.
    levels = [level for level in frame.index.names if level and level not in frame.columns]
    if levels:
        frame = frame.reset_index(levels)
    headed = list(frame.columns) != list(range(frame.shape[1]))
    return Table(name, frame, headed=headed or not frame.shape[1])


def _from_arrow(name: str, table: pa.Table) -> Table:
    # Polars holds text as views, which Arrow cannot always hand to pandas.
    for place, field in enumerate(table.schema):
        if "string_view" in str(field.type):
            table = table.set_column(place, field.name, _without_views(table[place]))
    # As floats, long integers beside a gap would lose digits.
    exact = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
    gaps = any(column.null_count and column.type in exact for column in table.columns)
    frame = _from_frame(name, table.to_pandas(types_mapper=exact.get if gaps else None)).frame
    return Table(name, frame.set_axis(pd.RangeIndex(1, len(frame) + 1)))


def _without_views(column: pa.ChunkedArray) -> Any:
    if pa.types.is_nested(column.type):
        return pa.array(column.to_pylist())
    text = pa.large_string()
    return column.cast(
        pa.dictionary(pa.int32(), text) if pa.types.is_dictionary(column.type) else text
    )


def _with_partitions(table: Table, name: str) -> Table:
    """Adds the columns that folders such as day=2024-01-31 stand for."""
    for key, value in re.findall(r"([^/=]+)=([^/]*)/", name):
        if table.find(key) is None:
            cell = "" if value == "__HIVE_DEFAULT_PARTITION__" else urllib.parse.unquote(value)
            table.frame[key] = pd.Series(cell, table.frame.index, pd.ArrowDtype(pa.large_string()))
    return table
