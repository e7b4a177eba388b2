"""What callers pass to a model, turned into positions, and what is refused."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

from tfgraphrec.data import Data, Ids, Rows
from tfgraphrec.data.rows import order_by
from tfgraphrec.errors import DataError
from tfgraphrec.evaluation.overlap import check_unseen
from tfgraphrec.graph.histories import events_of, stored_events
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.ragged import Ragged
from tfgraphrec.options import check_count, check_flag
from tfgraphrec.serving.pipeline import Lists
from tfgraphrec.serving.runner import ItemLists, ListRequest


def locate(data: Data, table: Any, *, targets: bool) -> tuple[Rows, Ids, Ids]:
    """`Data.locate` that also takes a `tf.data.Dataset` of dicts, batched or not."""
    return data.locate(as_table(table), targets=targets)


def pairs(data: Data, table: Any) -> tuple[Rows, Ids]:
    """The rows to predict, and their item ids. Those of a `Data` are its `interactions`."""
    if not isinstance(table, Data):
        return locate(data, table, targets=False)[::2]
    rows, _, items = data.locate(
        table.with_rows(table.rows.replace(time=0, nanos=0)), targets=False
    )
    return rows.replace(time=table.rows.time), items


def id_array(ids: Any, name: str) -> np.ndarray:
    """One id or many, as given, in an array."""
    ids = ids.numpy() if isinstance(ids, tf.Tensor) else ids
    if isinstance(ids, pd.DataFrame | Data | Mapping):
        raise DataError(f"{name} takes ids, and got a table or a dict. Pass a list of ids.")
    if isinstance(ids, np.ndarray | pd.Series | pd.Index):
        found = np.atleast_1d(np.asarray(ids))
    else:
        listed = (
            list(ids) if isinstance(ids, Iterable) and not isinstance(ids, str | bytes) else [ids]
        )
        found = np.fromiter(listed, object, len(listed))
    kind = pd.api.types.infer_dtype(found) if found.size else "empty"
    nested = kind.startswith("mixed") and any(
        pd.api.types.is_list_like(x) or callable(x) for x in found.flat
    )
    if found.ndim > 1 or nested or kind == "boolean":
        raise DataError(f"{name} takes one id or a flat list of ids: no mask, and no lists in it.")
    return found


def list_request(
    data: Data,
    k: Any,
    exclude_seen: Any = True,
    candidates: Any = None,
    exclude: Any = None,
    filters: tuple[str, ...] = (),
    users: np.ndarray | None = None,
) -> ListRequest:
    """The options of a list. Given its `users`, `candidates` and `exclude` can also be per user."""
    request = ListRequest(
        check_count("k", k), None, check_flag("exclude_seen", exclude_seen), filters
    )
    # The last entry takes the position -1 of unknown ids.
    allowed = np.ones(len(data.item_ids) + 1, bool)
    if users is not None and isinstance(candidates, pd.DataFrame | Mapping):
        lists, named = _per_user(data, candidates, "candidates", users)
        if not named.all():
            raise DataError("candidates has none for some of the users. Give each of them a list.")
        request = request._replace(candidates=lists)
    elif candidates is not None:
        positions = data.item_ids.positions(id_array(candidates, "candidates"))
        if len(positions) and (positions < 0).all():
            raise DataError("None of the candidates is an item that the model knows.")
        allowed = np.bincount(positions % len(allowed), minlength=len(allowed)) > 0
    if users is not None and isinstance(exclude, pd.DataFrame | Mapping):
        request = request._replace(excluded=_per_user(data, exclude, "exclude", users)[0])
    elif exclude is not None:
        allowed[data.item_ids.positions(id_array(exclude, "exclude"))] = False
    return request if allowed[:-1].all() else request._replace(allowed=allowed[:-1])


def histories(
    data: Data, table: Any, asked: np.ndarray | None, *, rated: bool
) -> tuple[np.ndarray, Ragged]:
    """The users `asked` about, or else the table's in order of appearance, and their events."""
    columns = data.columns
    scored = columns.rating or columns.label
    given = isinstance(table, pd.DataFrame) and scored is not None and scored in table
    if isinstance(table, Data):
        given = table.feedback == data.feedback
    if isinstance(table, pd.DataFrame):  # A history may do without these.
        usual = {columns.event: data.kinds[np.argmax(data.goal_kinds)], columns.weight: 1}
        table = table.assign(**{x: value for x, value in usual.items() if x and x not in table})
    rows, users, _ = locate(data, table, targets=rated or given)
    visitor, positions = pd.factorize(rows.user)
    item = np.where(rows.item < len(data.item_ids), rows.item, -1)
    rows = rows.replace(user=visitor + 1, item=item, value=rows.value if rated or given else np.nan)
    # The first list stays empty, for users who are asked about and have no events.
    events = stored_events(data, rows.take(order_by(rows.nanos)), len(positions) + 1)
    ids = users.values[positions]
    if asked is None:
        return ids, events_of(events, tf.range(1, len(ids) + 1))
    lists = Ids.in_order(ids).positions(asked) + 1
    if len(ids) and not lists.any():
        raise DataError("history= has no event of any of these users. Give it their ids.")
    return asked, events_of(events, lists)


def features(graph: ModelGraph, side: str, table: Any, model: str) -> tuple[Ids, list[np.ndarray]]:
    """The ids of a users or items table, and their raw features as the model reads them."""
    vocabulary = graph.vocabularies[side]
    if not vocabulary.fields:
        raise DataError(
            f"This {model} reads no {side} features. GCMC, GraphRec and GMCF read those of "
            "users and items, and TransGRec those of items, when their gr.Data has them."
        )
    ids, found = graph.data.read_features(side, table)
    return ids, vocabulary.raw(found)


def known_rows(data: Data, table: Any) -> Rows | None:
    """The goal rows of `table`, which must all be among the events of `data`; None for all."""
    if table is None or table is data:
        return None
    rows = data.with_rows(locate(data, table, targets=True)[0]).rows
    ours, theirs = (pd.MultiIndex.from_arrays([x.pairs(), x.value]) for x in (data.log, rows))
    if strangers := int((~theirs.isin(ours)).sum()):
        raise DataError(
            f"{strangers:,} of these {len(rows):,} rows are not in the model's graph, or there "
            "with another value. Add them with model.update(data), then fit."
        )
    return rows


def unseen_rows(data: Data, table: Any, purpose: str) -> Rows:
    """The events of `table`, none of which the model may have been shown."""
    rows = locate(data, table, targets=True)[0]
    check_unseen(data, rows, purpose)
    return rows


def as_frame(owner: str, ids: np.ndarray, listed: str, known: Ids, lists: Lists) -> pd.DataFrame:
    """Lists as rows: the `owner`'s id, the `listed` one among those `known`, score and rank."""
    row, place = np.nonzero(lists.item >= 0)
    # Not a dict, in which a caller's own column called "score" would be lost.
    columns = [
        pd.Series(ids, name=owner).infer_objects().take(row).reset_index(drop=True),
        pd.Series(known.values[lists.item[row, place]], name=listed),
        pd.Series(lists.score[row, place], name="score"),
        pd.Series(place + 1, name="rank"),
    ]
    return pd.concat(columns, axis=1)


def _per_user(data: Data, given: Any, name: str, users: np.ndarray) -> tuple[ItemLists, np.ndarray]:
    """A list for each of `users` from a dict or a table, and a mask of those that it names."""
    if isinstance(given, Mapping):
        keys, lists = id_array(list(given), name), [id_array(x, name) for x in given.values()]
        owners = np.repeat(keys, [len(x) for x in lists])
        items = np.concatenate([np.zeros(0, object), *lists], dtype=object)
    elif data.columns.user in given and data.columns.item in given:
        keys = owners = given[data.columns.user].to_numpy()
        items = given[data.columns.item].to_numpy()
    else:
        raise DataError(
            f"A table of {name} needs the columns {data.columns.user!r} and {data.columns.item!r}."
        )
    named = Ids(keys)
    owner, asked = named.positions(owners), named.positions(users)
    if (
        len(named)
        and len(users)
        and (asked < 0).all()
        and (data.user_ids.positions(keys) < 0).all()
    ):
        raise DataError(f"{name} must map users to items, and none of its keys is a user.")
    order = order_by(owner)
    # List 0 stays empty, for users whom it does not name.
    grouped = Ragged.group(
        owner[order] + 1, len(named) + 1, item=data.item_ids.positions(items)[order]
    )
    splits, fields = grouped.take(asked + 1)
    return ItemLists(splits.numpy(), fields["item"].numpy()), asked >= 0


def as_table(dataset: Any) -> Any:
    """A `tf.data.Dataset` as a DataFrame, and anything else as it is."""
    if not isinstance(dataset, tf.data.Dataset):
        return dataset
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
