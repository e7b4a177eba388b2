"""From a grid of text, as a delimited file or a sheet gives it, to a table."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tfgraphrec.files.layout import Layout
from tfgraphrec.files.table import Table


def from_cells(name: str, cells: pa.Table, layout: Layout, notes: dict[str, Any]) -> Table:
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
    return Table(name, frame, textual=True, headed=layout.headed, notes=notes)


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
