"""Delimited text, split into cells that are all still text."""

import csv
import io
import itertools
import re
from typing import Any

import charset_normalizer
import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.csv

from tfgraphrec.data.reading.layout import HEAD_ROWS, Layout, Locator
from tfgraphrec.errors import DataError

MAX_COLUMNS = 10_000
MAX_ROW_BYTES = 2**20

# Given every code page, the library mistakes short Western tables for Baltic ones.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp932", "gb18030", "cp949", "cp1251"]
# Parsers take one character, so MovieLens's "::" goes by ASCII's unit separator.
_COLONS = "\x1f"
_SEPARATORS = [",", ";", "\t", "|", " ", _COLONS]


def read_delimited(
    raw: bytes, locate: Locator, encoding: str | None
) -> tuple[pa.Table, Layout, dict[str, Any]]:
    """Returns the cells from the table's first row on, its layout, and how it was read."""
    content, encoding = _as_utf8(raw, encoding)
    separator = _separator(content)
    if separator == _COLONS:
        content = content.replace(b"::", _COLONS.encode())
    elif separator == " ":
        content = _without_padding(content)

    lines = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")
    sample = list(itertools.islice(lines, 20 * HEAD_ROWS))
    reader = csv.reader(sample, delimiter=separator, skipinitialspace=True)
    head, ends = [], [0]
    for row in itertools.islice(reader, HEAD_ROWS):
        head.append([cell.strip() for cell in row])
        ends.append(reader.line_num)
    layout = locate(head)
    above = len("".join(sample[: ends[layout.start]]).encode())
    width = len(head[layout.start])
    if width > MAX_COLUMNS:
        raise DataError(f"it has {width:,} columns, and the limit is {MAX_COLUMNS:,}.")
    cells = _split(content[above:], separator, max(width, 1), first_row=layout.start + 1)
    return cells, layout, {"encoding": encoding, "separator": separator.replace(_COLONS, "::")}


def _as_utf8(raw: bytes, encoding: str | None) -> tuple[bytes, str]:
    remedy = "Save it as UTF-8, or name its encoding with encoding=."
    if encoding is None:
        match = charset_normalizer.from_bytes(
            raw, threshold=1.0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
        ).best()
        if match is None:
            raise DataError(f"it is not text in a common encoding. {remedy}")
        text, encoding = str(match), match.encoding
    else:
        try:
            text = raw.decode(encoding)
        except LookupError:
            raise DataError(f"there is no encoding {encoding!r}. Try 'utf-8'.") from None
        except UnicodeDecodeError as error:
            row = raw.count(b"\n", 0, error.start) + 1
            raise DataError(f"row {row} is not {encoding} text. {remedy}") from None
    if "\0" in text:
        raise DataError(f"it holds zero bytes, which no text table does. {remedy}")
    if not text or text.isspace() or text == "\ufeff":
        raise DataError("the file is empty.")
    return text.removeprefix("\ufeff").encode(), encoding


def _separator(content: bytes) -> str:
    lines = content[:MAX_ROW_BYTES].decode(errors="ignore").splitlines()[:HEAD_ROWS]
    sample = "\n".join(line for line in lines if line.strip()).replace("::", _COLONS)
    dialect = clevercsv.Detector().detect(sample, delimiters=_SEPARATORS)
    if dialect is None:
        raise DataError("its separator is unclear. Save it as CSV with commas.")
    return dialect.delimiter or ","


def _without_padding(content: bytes) -> bytes:
    """Leaves one space between the cells of a table whose columns are lined up."""
    if not (content.startswith(b" ") or b"  " in content or b"\n " in content):
        return content
    return re.sub(rb'(?m)("[^"\n]*")|^ +|( ) +', rb"\1\2", content)


def _split(content: bytes, separator: str, width: int, first_row: int) -> pa.Table:
    """Returns one row of `width` cells for each row of the text, empty ones included."""
    names = [str(place) for place in range(width)]
    uneven: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        uneven[row.number - 1] = row.text
        return "skip"

    cells = pyarrow.csv.read_csv(
        pa.BufferReader(content),
        # Arrow numbers the rows only on one thread.
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=MAX_ROW_BYTES),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False
        ),
    )
    count = len(cells) + len(uneven)
    if b'"' in content and count < content.count(b"\n") + (not content.endswith(b"\n")):
        _check_quotes(content, separator, first_row)
    if not uneven:
        return cells

    rows = [_evened(text, separator, width, first_row + at) for at, text in uneven.items()]
    evened = pa.table(list(map(list, zip(*rows, strict=True))), schema=cells.schema)
    places = np.concatenate([np.delete(np.arange(count), list(uneven)), list(uneven)])
    return pa.concat_tables([cells, evened]).take(np.argsort(places))


def _evened(text: str, separator: str, width: int, row: int) -> list[str]:
    """Returns `width` cells: spreadsheets and people add or leave out empty ones at the end."""
    cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
    if any(cell.strip() for cell in cells[width:]):
        raise DataError(
            f"row {row} has {len(cells)} cells, but the table has {width} columns. "
            f"Put quotes around cells that contain {separator.replace(_COLONS, '::')!r}."
        )
    return cells[:width] + [""] * (width - len(cells))


def _check_quotes(content: bytes, separator: str, first_row: int) -> None:
    """Refuses a stray quote, which would make one cell of the rows below it."""
    lines = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")
    row = first_row
    try:
        for _ in csv.reader(lines, delimiter=separator, strict=True):
            row += 1
    except csv.Error:
        raise DataError(
            f'row {row} has a quote (") that does not close at the end of its cell. '
            "Remove it, or quote the whole cell and double the quotes inside it."
        ) from None
