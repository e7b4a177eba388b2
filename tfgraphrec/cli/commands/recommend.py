"""`tfgraphrec recommend`: lists for some users or for all."""

import itertools
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from tqdm import tqdm

from tfgraphrec.cli.console import Status, note
from tfgraphrec.cli.list_files import write_csv, write_parquet
from tfgraphrec.cli.loading import load_model
from tfgraphrec.data import Data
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
    rows, rules = 0, _rules(model.data, options)
    with tqdm(total=len(users), desc="Recommending", unit=" users", delay=2) as progress:
        for start in range(0, len(users), size):
            some = users[start : start + size]
            lists = model.recommend(some, options.k, exclude_seen=not options.include_seen, **rules)
            # By place, as the caller's own column may be called "score" too.
            columns = [
                lists.iloc[:, place].astype(str if kind == pa.string() else kind.to_pandas_dtype())
                for place, kind in enumerate(schema.types)
            ]
            yield pa.table(columns, schema=schema)
            rows += len(lists)
            progress.update(len(some))
    if not rows:
        fitting = " that fits the rules" if rules["where"] else ""
        note(f"Every list is empty: there is no item{fitting} left to recommend.")


def _rules(data: Data, options: Namespace) -> dict[str, Any]:
    """The `where` and `max_per` of `recommend`."""
    tags: dict[str, list[str]] = {}
    named = [name for name, x in data.item_features.items() if x.kind in ("category", "tags")]
    for tag in options.tag:
        column = next((name for name in named if tag.startswith(f"{name}=")), None)
        if column is None:
            raise DataError(f"--tag takes COL=VALUE, where COL is one of {named}; got {tag!r}.")
        tags.setdefault(column, []).append(tag[len(column) + 1 :])
    for option, rules, kind in [
        ("--range", options.range, "number"),
        ("--max-per", options.max_per, "category"),
    ]:
        fitting = [name for name, x in data.item_features.items() if x.kind == kind]
        columns = [column for column, _ in rules]
        if len(set(columns).intersection(fitting)) < len(columns):
            raise DataError(f"{option} takes each of {fitting} at most once; got {columns}.")
    return {"where": tags | dict(options.range), "max_per": dict(options.max_per)}


def _id_type(ids: np.ndarray) -> pa.DataType:
    return pa.int64() if ids.dtype == np.int64 else pa.string()
