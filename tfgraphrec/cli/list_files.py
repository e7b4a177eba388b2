"""Recommendations written part by part, so that their number does not bound memory."""

from collections.abc import Iterable
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

# What a spreadsheet would run as a formula. An id that has apostrophes before that gets one more,
# so that no two ids become the same.
_FORMULA = r"^('*[=+\-@\t\r\n＝＋－＠])"


def write_csv(parts: Iterable[pa.Table], schema: pa.Schema, sink: Path | IO[bytes]) -> None:
    names = _as_text(pa.array(schema.names)).to_pylist()
    schema = pa.schema(zip(names, schema.types, strict=True))
    with csv.CSVWriter(sink, schema) as writer:
        for part in parts:
            columns = [_as_text(x) if x.type == pa.string() else x for x in part.columns]
            writer.write_table(pa.table(columns, schema=schema))


def write_parquet(parts: Iterable[pa.Table], schema: pa.Schema, sink: Path) -> None:
    with parquet.ParquetWriter(sink, schema) as writer:
        for part in parts:
            writer.write_table(part)


def _as_text(cells: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(cells, _FORMULA, r"'\1")
