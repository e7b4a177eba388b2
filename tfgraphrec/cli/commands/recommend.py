"""`tfgraphrec recommend`: lists for some users or for all."""

import itertools
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from tqdm import tqdm

from tfgraphrec.cli.console import Status, note
from tfgraphrec.cli.list_files import write_csv, write_parquet
from tfgraphrec.cli.loading import load_model
from tfgraphrec.errors import DataError
from tfgraphrec.storage.publishing import replace_file

if TYPE_CHECKING:
    from tfgraphrec.models import Recommender

ROWS_PER_PART = 50_000
_WRITERS = {".csv": write_csv, ".parquet": write_parquet}


def run(options: Namespace) -> Status:
    out: Path | None = options.out
    if out is not None and (out.suffix.lower() not in _WRITERS or out.is_dir()):
        raise DataError(f"--out must be a file that ends in .csv or .parquet; got {out}.")
    model, record = load_model(options.folder)
    if options.include_seen is None:
        options.include_seen = record.repeats
    data = model.data
    users = np.array(options.ids, object) if options.ids else data.user_ids.values
    schema = pa.schema(
        [
            (data.columns.user, _id_type(users)),
            (data.columns.item, _id_type(data.item_ids.values)),
            ("score", pa.float32()),
            ("rank", pa.int32()),
            ("source", pa.string()),
        ]
    )
    lists = _lists(model, users, schema, options)
    # The first part comes before the header, so that a refused request writes nothing.
    parts = itertools.chain([next(lists)], lists)
    if out is None:
        write_csv(parts, schema, sys.stdout.buffer)
        sys.stdout.flush()
    else:
        replace_file(out, lambda draft: _WRITERS[out.suffix.lower()](parts, schema, draft))
        note(f"Wrote {out}")
    return Status.DONE


def _lists(
    model: "Recommender", users: np.ndarray, schema: pa.Schema, options: Namespace
) -> Iterator[pa.Table]:
    size = max(ROWS_PER_PART // min(options.k, len(model.data.item_ids)), 1)
    rows = 0
    with tqdm(total=len(users), desc="Recommending", unit=" users", delay=2) as progress:
        for start in range(0, len(users), size):
            some = users[start : start + size]
            lists = model.recommend(
                some, options.k, exclude_seen=not options.include_seen, tag=options.tag
            )
            # By place, as the caller's own column may be called "score" too.
            columns = [
                lists.iloc[:, place].astype(str if kind == pa.string() else kind.to_pandas_dtype())
                for place, kind in enumerate(schema.types)
            ]
            yield pa.table(columns, schema=schema)
            rows += len(lists)
            progress.update(len(some))
    if not rows:
        tagged = f" with {options.tag!r}" if options.tag else ""
        note(f"Every list is empty: there is no item{tagged} left to recommend.")


def _id_type(ids: np.ndarray) -> pa.DataType:
    return pa.int64() if ids.dtype == np.int64 else pa.string()
