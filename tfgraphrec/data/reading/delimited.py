"""Delimited text, split into cells that are all still text."""

import codecs
import csv
import io
import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import chardet
import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.csv

from tfgraphrec.data.reading.layout import HEAD_ROWS, Layout, Locator
from tfgraphrec.errors import DataError

MAX_COLUMNS = 10_000
MAX_ROW_BYTES = 2**20

# A few accented letters fit many code pages, so only those in wide use compete.
_ENCODINGS = [
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp1251", "cp932", "gb18030", "cp949"),
]
# Parsers take one character, so MovieLens's "::" goes by ASCII's unit separator.
_COLONS = "\x1f"
_SEPARATORS = [",", ";", "\t", "|", " ", _COLONS]
_SNIFFED_BYTES = 2**15


@dataclass(frozen=True)
class Dialect:
    """How cells are set apart. Quotes are always double ones."""

    separator: str
    escape: str | None

    @property
    def shown(self) -> str:
        """The separator as the file has it."""
        return self.separator.replace(_COLONS, "::")

    def reader(self, lines: Iterable[str], *, strict: bool = False) -> Any:
        """Returns a `csv.reader`, for the few rows that Arrow does not split."""
        return csv.reader(
            lines,
            delimiter=self.separator,
            escapechar=self.escape,
            skipinitialspace=True,
            strict=strict,
        )


def read_delimited(
    raw: bytes, locate: Locator, encoding: str | None
) -> tuple[pa.Table, Layout, dict[str, Any]]:
    """Returns the cells from the table's first row on, its layout, and how it was read."""
    content, encoding = _as_utf8(raw, encoding)
    dialect = _sniff(content)
    if dialect.separator == _COLONS:
        content = content.replace(b"::", _COLONS.encode())
    elif dialect.separator == " ":
        content = _without_padding(content)
    if dialect.separator != " " and (
        _has_quoted_rows(content) or b' "' in content[:_SNIFFED_BYTES]
    ):
        # Arrow would take the quotes of `a, "b"` for a part of the cell.
        mark = dialect.separator.encode()
        if mark + b' "' in content:
            content = re.sub(rb'("[^"]*")|(' + re.escape(mark) + rb') +(?=")', rb"\1\2", content)

    sample = list(itertools.islice(_lines(content), 20 * HEAD_ROWS))
    reader = dialect.reader(sample)
    head, ends = [], [0]
    for row in itertools.islice(reader, HEAD_ROWS):
        head.append([cell.strip() for cell in row])
        ends.append(reader.line_num)
    layout = locate(head)
    above = len("".join(sample[: ends[layout.start]]).encode())
    width = len(head[layout.start])
    if width > MAX_COLUMNS:
        raise DataError(f"it has {width:,} columns, and the limit is {MAX_COLUMNS:,}.")
    cells = _split(content[above:], dialect, max(width, 1), layout.start + 1)
    return cells, layout, {"encoding": encoding, "separator": dialect.shown}


def _lines(content: bytes) -> Iterable[str]:
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")


def _has_quoted_rows(content: bytes) -> bool:
    """Many programs quote only the header, which calls for none of the slower care."""
    second_row = content.find(b"\n") + 1
    return content.find(b'"', second_row) >= 0 or content.count(b'"', 0, second_row) % 2 == 1


def _count_lines(content: bytes) -> int:
    return (content.count(b"\n") or content.count(b"\r")) + (not content.endswith((b"\n", b"\r")))


def _as_utf8(raw: bytes, encoding: str | None) -> tuple[bytes, str]:
    remedy = "Save it as UTF-8, or name its encoding with encoding=."
    if not raw.removeprefix(codecs.BOM_UTF8):
        raise DataError("the file is empty.")
    # The first accent may come in the last row. Plain ASCII needs no second look, and no copy.
    plain = raw.isascii()
    examined = _SNIFFED_BYTES if plain else len(raw)
    encoding = (
        encoding
        or chardet.detect(raw, include_encodings=_ENCODINGS, max_bytes=examined)["encoding"]
    )
    if encoding is None:
        raise DataError(f"it is not text, or it holds zero bytes. {remedy}")
    try:
        if not (plain and encoding == "utf-8"):
            raw = raw.decode(encoding).removeprefix("\ufeff").encode()
    except LookupError:
        raise DataError(f"there is no encoding {encoding!r}. Try 'utf-8'.") from None
    except UnicodeDecodeError as error:
        row = raw.count(b"\n", 0, error.start) + 1
        raise DataError(f"row {row} is not {encoding} text. {remedy}") from None
    if (zero := raw.find(b"\0")) >= 0:
        row = raw.count(b"\n", 0, zero) + 1
        raise DataError(f"row {row} holds a zero byte. Remove it, or save the file again as CSV.")
    if not raw or raw.isspace():
        raise DataError("the file is empty.")
    return raw, encoding.lower()


def _sniff(content: bytes) -> Dialect:
    lines = content[:_SNIFFED_BYTES].splitlines()
    if len(content) > _SNIFFED_BYTES and len(lines) > 1:
        lines.pop()
    lines = [line for line in lines if line.strip()][:HEAD_ROWS]
    # Databases escape quotes with a backslash, and the first such row may come late.
    if b"\\" in content and (at := content.find(b'\\"')) >= 0:
        lines += content[content.rfind(b"\n", 0, at) + 1 : at + _SNIFFED_BYTES].splitlines()[:1]
    sample = b"\n".join(lines).decode(errors="ignore").replace("::", _COLONS)
    found = clevercsv.Detector().detect(sample, delimiters=_SEPARATORS)
    if found is None:
        raise DataError("its separator is unclear. Save it as CSV with commas.")
    return Dialect(found.delimiter or ",", "\\" if found.escapechar == "\\" else None)


def _without_padding(content: bytes) -> bytes:
    """Leaves one space between the cells of a table whose columns are lined up."""
    if not (content.startswith(b" ") or b"  " in content or b"\n " in content):
        return content
    return re.sub(rb'(?m)("[^"\n]*")|^ +|( ) +', rb"\1\2", content)


def _split(content: bytes, dialect: Dialect, width: int, first_row: int) -> pa.Table:
    """Returns one row of `width` cells for each row of the text, empty ones included."""
    quoted = _has_quoted_rows(content)
    cells, uneven = _parse(content, dialect, width, quoted)
    count = len(cells) + len(uneven)
    if quoted and count < _count_lines(content):
        _check_quotes(content, dialect, first_row)
    if not uneven:
        return cells

    rows = [_evened(text, dialect, width, first_row + at) for at, text in uneven.items()]
    evened = pa.table(list(map(list, zip(*rows, strict=True))), schema=cells.schema)
    places = np.concatenate([np.delete(np.arange(count), list(uneven)), list(uneven)])
    return pa.concat_tables([cells, evened]).take(np.argsort(places))


def _parse(
    content: bytes, dialect: Dialect, width: int, quoted: bool
) -> tuple[pa.Table, dict[int, str]]:
    """Returns the rows that have `width` cells and, by their place, the text of the others."""
    names = [str(place) for place in range(width)]
    uneven: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        uneven[row.number - 1] = row.text
        return "skip"

    def parse(*, threads: bool) -> pa.Table:
        return pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=threads, block_size=MAX_ROW_BYTES
            ),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.separator,
                escape_char=dialect.escape or False,
                newlines_in_values=quoted,
                ignore_empty_lines=False,
                invalid_row_handler=None if threads else set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False
            ),
        )

    try:
        return parse(threads=True), uneven
    except pa.ArrowInvalid:
        # Only on one thread does Arrow tell the number of an uneven row.
        return parse(threads=False), uneven


def _evened(text: str, dialect: Dialect, width: int, row: int) -> list[str]:
    """Returns `width` cells: spreadsheets and people add or leave out empty ones at the end."""
    cells: list[str] = next(dialect.reader([text]), [])
    if any(cell.strip() for cell in cells[width:]):
        raise DataError(
            f"row {row} has {len(cells)} cells, but the table has {width} columns. "
            f"Put quotes around cells that contain {dialect.shown!r}."
        )
    return cells[:width] + [""] * (width - len(cells))


def _check_quotes(content: bytes, dialect: Dialect, first_row: int) -> None:
    """Refuses a stray quote, which would make one cell of the rows below it."""
    row = first_row
    try:
        for _ in dialect.reader(_lines(content), strict=True):
            row += 1
    except csv.Error:
        raise DataError(
            f'row {row} has a quote (") that does not close at the end of its cell. '
            "Remove it, or quote the whole cell and double the quotes inside it."
        ) from None
