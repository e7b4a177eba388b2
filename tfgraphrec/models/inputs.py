"""What callers pass to a model, turned into positions, and what is refused."""

from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

from tfgraphrec.data import Data, Ids, Rows
from tfgraphrec.errors import DataError
from tfgraphrec.graph.ragged import Ragged


def locate(data: Data, table: Any, *, targets: bool) -> tuple[Rows, Ids, Ids]:
    """`Data.locate` that also takes a `tf.data.Dataset` of dicts, batched or not."""
    if isinstance(table, tf.data.Dataset):
        table = dataset_frame(table)
    return data.locate(table, targets=targets)


def id_array(ids: Any) -> np.ndarray:
    """One id or many, as given, in an array."""
    if isinstance(ids, tf.Tensor):
        ids = ids.numpy()
    if isinstance(ids, pd.DataFrame | Data):
        raise DataError("Expected ids, but got a table. Pass its column of ids.")
    if isinstance(ids, np.ndarray | pd.Series | pd.Index):
        return np.atleast_1d(np.asarray(ids))
    listed = [ids] if pd.api.types.is_scalar(ids) else list(ids)
    return np.fromiter(listed, object, len(listed))


def allowed_items(data: Data, candidates: Any, exclude: Any = None) -> np.ndarray | None:
    """A mask of the items that lists may hold, or None for all. Unknown ids are no items."""
    if candidates is None and exclude is None:
        return None
    # The last entry takes the position -1 of unknown ids.
    allowed = np.full(len(data.item_ids) + 1, candidates is None)
    for ids, verdict in ((candidates, True), (exclude, False)):
        if ids is not None:
            allowed[data.item_ids.positions(id_array(ids))] = verdict
    return allowed[:-1]


def histories(data: Data, table: Any, *, rated: bool) -> tuple[np.ndarray, Ragged]:
    """The visitors of an interactions table, in order of appearance, and what each picked."""
    columns = data.columns
    scored = columns.rating or columns.label
    given = isinstance(table, pd.DataFrame) and scored is not None and scored in table
    if isinstance(table, Data):
        given = table.feedback == data.feedback
    rows, users, _ = locate(data, table, targets=rated or given)
    visitor, positions = pd.factorize(rows.user)
    rating = rows.value if rated or given else np.full(len(rows), np.nan, np.float32)
    # Of repeats the last one counts, so the latest goes last.
    order = np.lexsort((rows.time, visitor))
    if data.feedback == "label":
        order = order[rating[order] != 0]
    item = np.where(rows.item < len(data.item_ids), rows.item, -1)
    fields = {"item": tf.constant(item[order], tf.int32), "rating": tf.constant(rating[order])}
    return users.values[positions], Ragged.group(visitor[order], len(positions), **fields)


def rows_in_graph(data: Data, table: Any) -> Rows:
    """The rows of `table`, which must all be among those of `data`."""
    if table is None or table is data:
        return data.rows
    rows, users, items = locate(data, table, targets=True)
    if data.feedback != "label":
        rows = data.with_rows(rows).edges
    ours, theirs = (pd.MultiIndex.from_arrays([x.pairs(), x.value]) for x in (data.rows, rows))
    strangers = ~theirs.isin(ours)
    if strangers.any():
        raise DataError(
            f"{_some(rows, strangers, users, items)} not in the model's graph, or there with "
            "another value. Add them with model.update(data), then fit."
        )
    return rows


def rows_outside_graph(data: Data, table: Any, purpose: str) -> Rows:
    """The rows of `table`, none of which the model may have been shown."""
    rows, users, items = locate(data, table, targets=True)
    shown = pd.Index(rows.pairs()).isin(data.rows.pairs())
    # The same item can be shown to a user many times, and each showing is its own labelled row.
    if shown.any() and (data.feedback != "label" or shown.all()):
        raise DataError(
            f"{_some(rows, shown, users, items)} already in the model's graph, so as {purpose} "
            "they would flatter it. Build the model from the training part of data.split()."
        )
    return rows


def _some(rows: Rows, mask: np.ndarray, users: Ids, items: Ids) -> str:
    first = int(np.argmax(mask))
    pair = f"user {users.keys[rows.user[first]]!r}, item {items.keys[rows.item[first]]!r}"
    return f"{mask.sum():,} of these {len(rows):,} rows (the first: {pair}) are"


def dataset_frame(dataset: tf.data.Dataset) -> pd.DataFrame:
    specs = dataset.element_spec
    if not isinstance(specs, dict):
        raise DataError("A tf.data.Dataset must yield dicts of the interaction columns.")
    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise DataError("The tf.data.Dataset never ends. Remove repeat(), and pass epochs=.")
    if any(spec.shape.rank == 0 for spec in specs.values()):
        dataset = dataset.batch(65536)
    batches = list(dataset.as_numpy_iterator())
    # Columns with more axes, such as vectors, are no interaction columns.
    names = [name for name in specs if all(batch[name].ndim == 1 for batch in batches[:1])]
    return pd.DataFrame(
        {name: np.concatenate([batch[name] for batch in batches] or [[]]) for name in names}
    )
