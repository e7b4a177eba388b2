"""JSON Lines: one object on each line."""

import contextlib
import io
import itertools
import json
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tfgraphrec.errors import DataError
from tfgraphrec.files.limits import check_bytes, check_shape

# Columns of Python objects take several times the memory.
_TYPES = {"integer": pa.int64(), "string": pa.large_string(), "floating": pa.float64()}


def read_json_lines(raw: bytes) -> pd.DataFrame:
    """Returns a column for each key, with line numbers as the index."""
    # Arrow's reader refuses a column with both 7 and "7", and that of pandas rounds long ids.
    lines = ((row, line) for row, line in enumerate(io.BytesIO(raw), 1) if line.strip())
    frames, keys = [], dict[str, None]()
    while batch := dict(itertools.islice(lines, 2**16)):
        records = [_record(row, line) for row, line in batch.items()]
        keys.update(dict.fromkeys(itertools.chain.from_iterable(records)))
        check_shape(columns=len(keys))
        # Keys that few lines have make a small file a vast table.
        check_bytes(32 * len(keys) * max(batch))
        columns = {key: _column([record.get(key) for record in records]) for key in keys}
        frames.append(pd.DataFrame(columns, index=list(batch)))
    if not frames:
        raise DataError("the file is empty.")
    return pd.concat(frames)


def _record(row: int, line: bytes) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except ValueError:
        record = None
    if not isinstance(record, dict):
        raise DataError(
            f"row {row} is not a JSON object in UTF-8. JSON Lines has one whole object on each "
            "line; for other JSON, pass the DataFrame that pandas.read_json gives."
        )
    return record


def _column(cells: list[Any]) -> Any:
    if (kind := _TYPES.get(pd.api.types.infer_dtype(cells))) is not None:
        with contextlib.suppress(OverflowError, pa.ArrowInvalid):
            return pd.arrays.ArrowExtensionArray(pa.array(cells, kind, from_pandas=True))
    return np.fromiter(cells, dtype=object, count=len(cells))
