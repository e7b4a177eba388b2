"""Delimited text, split into cells that are all still text."""

import codecs
import csv
import io
import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import chardet
import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tfgraphrec.errors import DataError
from tfgraphrec.files.layout import HEAD_ROWS, Layout, Wanted
from tfgraphrec.files.limits import MAX_ROW_BYTES, check_shape
from tfgraphrec.files.options import ReadOptions

# A few accented letters fit many code pages, so only those in wide use compete.
_ENCODINGS = [
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp1251", "cp932", "gb18030", "cp949"),
]
# Parsers take one character, so MovieLens's "::" goes by ASCII's unit separator.
_COLONS = "\x1f"
_SEPARATORS = [",", ";", "\t", "|", " ", _COLONS]
_SNIFFED_BYTES = 2**15
# Below this confidence, the detector takes Western text for other scripts.
_SURE = 0.1
_BASKETS = "If each line lists a user's items, write one row per user-item pair instead."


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
    raw: bytes, wanted: Wanted, options: ReadOptions
) -> tuple[pa.Table, Layout, dict[str, Any]]:
    """Returns the cells from the table's first row on, its layout, and how it was read."""
    content, encoding = _as_utf8(raw, options)
    dialect = _sniff(content, options.separator if wanted.role == "interactions" else None)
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
    layout = wanted.locate(head)
    above = len("".join(sample[: ends[layout.start]]).encode())
    width = len(head[layout.start])
    check_shape(columns=width)
    if not layout.headed and len({len(row) for row in head[layout.start :] if any(row)}) > 2:
        raise DataError(f"it has no header, and its rows differ in length. {_BASKETS}")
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


def _telling_cells(raw: bytes) -> bytes:
    """Returns the first distinct cells that are not ASCII. The others would drown them out."""
    if b"\0" in raw[:_SNIFFED_BYTES]:
        return raw[:_SNIFFED_BYTES]  # UTF-16 has zero bytes, and cannot be cut at commas.
    file = io.BytesIO(raw)
    blocks = iter(lambda: file.read(_SNIFFED_BYTES) + file.readline(), b"")
    sample = b"".join(itertools.islice((block for block in blocks if not block.isascii()), 16))
    return b" ".join({x: 0 for x in re.split(rb"[,;\t\r\n]", sample) if not x.isascii()})


def _as_utf8(raw: bytes, options: ReadOptions) -> tuple[bytes, str]:
    remedy = "Name its encoding with encoding=, such as 'cp1252' for Western European Windows."
    encoding, plain = options.encoding, raw.isascii()
    if encoding is None:
        found = chardet.detect(_telling_cells(raw), include_encodings=_ENCODINGS)
        encoding = found["encoding"]
        if encoding is None:
            raise DataError(f"it is not text, or it holds zero bytes. {remedy}")
        if not encoding.lower().startswith("utf"):
            doubtful = found["confidence"] < _SURE and codecs.lookup(encoding).name != "cp1252"
            if doubtful and options.usual_encoding is None:
                raise DataError(f"it is not UTF-8, and too little shows what it is. {remedy}")
            encoding = options.usual_encoding or encoding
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


def _sniff(content: bytes, separator: str | None) -> Dialect:
    lines = content[:_SNIFFED_BYTES].splitlines()
    if len(content) > _SNIFFED_BYTES and len(lines) > 1:
        lines.pop()
    lines = [line for line in lines if line.strip()][:HEAD_ROWS]
    # Databases escape quotes with a backslash, and the first such row may come late.
    if b"\\" in content and (at := content.find(b'\\"')) >= 0:
        lines += content[content.rfind(b"\n", 0, at) + 1 : at + _SNIFFED_BYTES].splitlines()[:1]
    sample = b"\n".join(lines).decode(errors="ignore").replace("::", _COLONS)
    given = separator and separator.replace("::", _COLONS)
    found = clevercsv.Detector().detect(sample, delimiters=[given] if given else _SEPARATORS)
    if found is None:
        if not given:
            raise DataError("its separator is unclear. Name it with separator=.")
        return Dialect(given, None)
    return Dialect(given or found.delimiter or ",", "\\" if found.escapechar == "\\" else None)


def _without_padding(content: bytes) -> bytes:
    """Leaves one space between the cells of a table whose columns are lined up."""
    if not (content.startswith(b" ") or b"  " in content or b"\n " in content):
        return content
    return re.sub(rb'(?m)("[^"\n]*")|^ +|( ) +', rb"\1\2", content)


def _split(content: bytes, dialect: Dialect, width: int, first_row: int) -> pa.Table:
    """Returns one row of `width` cells for each row of the text, empty ones included."""
    quoted = _has_quoted_rows(content)
    uneven: dict[int, str] = {}
    parse = partial(_parse, content, dialect, width)
    cells = parse(newlines=quoted)
    merged = quoted and (cells is None or len(cells) < _count_lines(content))
    # If every line is a whole row, no cell spans lines: its quote is a stray one, as in 12".
    telling = width > 2 or dialect.separator == "\t"
    if merged and telling and (lines := parse(quotes=False)) is not None:
        return pa.table(list(map(_unquoted, lines.columns)), schema=lines.schema)
    if cells is None:
        cells = parse(newlines=quoted, uneven=uneven)
    count = len(cells) + len(uneven)
    if merged and count < _count_lines(content):
        _check_quotes(content, dialect, first_row)
    if not uneven:
        return cells

    rows = [_evened(text, dialect, width, first_row + at) for at, text in uneven.items()]
    evened = pa.table(list(map(list, zip(*rows, strict=True))), schema=cells.schema)
    places = np.concatenate([np.delete(np.arange(count), list(uneven)), list(uneven)])
    return pa.concat_tables([cells, evened]).take(np.argsort(places))


def _parse(
    content: bytes,
    dialect: Dialect,
    width: int,
    *,
    quotes: bool = True,
    newlines: bool = False,
    uneven: dict[int, str] | None = None,
) -> Any:
    """Returns rows of `width` cells. Others go into `uneven` by place, or make the result None."""
    names = [str(place) for place in range(width)]

    def set_aside(row: Any) -> str:
        cast(dict, uneven)[row.number - 1] = row.text
        return "skip"

    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(content),
            # Only on one thread does Arrow tell the number of an uneven row.
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=uneven is None, block_size=MAX_ROW_BYTES
            ),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.separator,
                quote_char=quotes and '"',
                escape_char=dialect.escape or False,
                newlines_in_values=newlines,
                ignore_empty_lines=False,
                invalid_row_handler=None if uneven is None else set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        if uneven is not None:
            raise
        return None


def _unquoted(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    bare = pc.replace_substring_regex(cells, r'^"((?:[^"]|"")*)"$', r"\1")
    return pc.if_else(pc.equal(bare, cells), cells, pc.replace_substring(bare, '""', '"'))


def _evened(text: str, dialect: Dialect, width: int, row: int) -> list[str]:
    """Returns `width` cells: spreadsheets and people add or leave out empty ones at the end."""
    cells: list[str] = next(dialect.reader([text]), [])
    if any(cell.strip() for cell in cells[width:]):
        raise DataError(
            f"row {row} has {len(cells)} cells, but the table has {width} columns. "
            f"Put quotes around cells that contain {dialect.shown!r}. {_BASKETS}"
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
