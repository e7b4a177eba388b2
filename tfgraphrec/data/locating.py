"""Bringing further events into the positions of data that a model already knows."""

from typing import NamedTuple

import numpy as np

from tfgraphrec.data.contents import Contents
from tfgraphrec.data.ids import Ids
from tfgraphrec.data.reading.event_kinds import extend_kinds
from tfgraphrec.data.reading.interactions import read_more
from tfgraphrec.data.rows import Rows
from tfgraphrec.errors import DataError
from tfgraphrec.files.table import TableLike

_FEEDBACK = {"rating": "ratings", "label": "labels", "implicit": "implicit feedback"}


class Located(NamedTuple):
    """Events, with the ids and kinds that they refer to: the known ones, and then new ones."""

    rows: Rows
    users: Ids
    items: Ids
    kinds: tuple[str, ...]


def locate(ours: Contents, table: Contents | TableLike, *, targets: bool) -> tuple[Rows, Ids, Ids]:
    """Returns the events of `table` as positions in our ids, extended by those that we lack."""
    if isinstance(table, Contents):
        rows, users, items, kinds = from_data(ours, table, table.log, targets=targets)
    else:
        rows, users, items, kinds = from_table(ours, table, targets=targets)
    if kinds != ours.kinds:
        rows = rows.replace(kind=np.where(rows.kind < len(ours.kinds), rows.kind, -1))
    return rows, users, items


def from_table(ours: Contents, table: TableLike, *, targets: bool) -> Located:
    """Reads a table that has our columns."""
    events = read_more(table, ours, targets=targets)
    users = ours.user_ids.extended(events.user.distinct)
    items = ours.item_ids.extended(events.item.distinct)
    return Located(events.rows(users, items), users, items, events.kinds)


def from_data(ours: Contents, theirs: Contents, rows: Rows, *, targets: bool) -> Located:
    """Translates `rows`, which are events of `theirs`, leaving out what we have no column for."""
    if targets:
        _check_feedback(ours, theirs)
    # Without the column that tells them apart, views and returns would pass for purchases.
    if ours.columns.event is None:
        rows = rows.where(theirs.is_goal(rows.replace(weight=None)))
    if ours.columns.weight is None:
        rows = rows.where(rows.weight > 0).replace(weight=None)
    if ours.columns.time is None and theirs.columns.time is not None:
        rows = rows.replace(time=np.zeros_like(rows.time), nanos=None)

    kinds = ours.kinds
    if ours.columns.event is None or theirs.columns.event is None:
        rows = rows.replace(kind=np.argmax(ours.goal_kinds))
    elif theirs.kinds != kinds:
        positions, kinds = extend_kinds(kinds, theirs.kinds)
        rows = rows.replace(kind=np.append(positions, np.int8(-1))[rows.kind])
    if targets and (np.isnan(rows.value) & ours.is_goal(rows)).any():
        raise DataError(
            f"Some events to predict have no {ours.feedback}. "
            "Read this data with the goal= of the training data."
        )
    user, users = _translate(rows.user, theirs.user_ids, ours.user_ids)
    item, items = _translate(rows.item, theirs.item_ids, ours.item_ids)
    return Located(rows.replace(user=user, item=item), users, items, kinds)


def _translate(positions: np.ndarray, theirs: Ids, ours: Ids) -> tuple[np.ndarray, Ids]:
    if theirs is ours:
        return positions, ours
    ids = ours.extended(theirs.values[np.bincount(positions, minlength=len(theirs)) > 0])
    return ids.positions(theirs)[positions], ids


def _check_feedback(ours: Contents, other: Contents) -> None:
    if other.feedback != ours.feedback:
        option = (
            "neither rating= nor label=" if ours.feedback == "implicit" else f"{ours.feedback}="
        )
        raise DataError(
            f"This data has {_FEEDBACK[other.feedback]}, but the training data has "
            f"{_FEEDBACK[ours.feedback]}. Read it with {option}."
        )
