"""The table of who rated, clicked or bought what."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tfgraphrec.data.columns import Columns, Side
from tfgraphrec.data.contents import Contents
from tfgraphrec.data.ids import Ids
from tfgraphrec.data.reading.event_kinds import match_goal, name_goal, read_kinds
from tfgraphrec.data.reading.feedback import check_scale, read_values, read_weights
from tfgraphrec.data.reading.id_columns import IdColumn, read_ids, refuse_totals
from tfgraphrec.data.rows import Rows
from tfgraphrec.errors import DataError
from tfgraphrec.files.layout import Wanted, by_names, by_position
from tfgraphrec.files.opening import open_table
from tfgraphrec.files.options import ReadOptions, column_key
from tfgraphrec.files.table import Column, Table, TableLike
from tfgraphrec.files.times import read_times

_FIRST_TWO = {"user": 0, "item": 1}


@dataclass(frozen=True)
class EventTable:
    """Checked columns. The users and items in `coded` are not yet positions."""

    table: Table
    found: dict[str, Column]
    columns: Columns
    user: IdColumn
    item: IdColumn
    kinds: tuple[str, ...]
    coded: Rows

    def rows(self, user_ids: Ids, item_ids: Ids) -> Rows:
        """Returns every row, in the table's order."""
        users, items = self.user.positions_in(user_ids), self.item.positions_in(item_ids)
        return self.coded.replace(user=users, item=items)

    def numbered(self) -> tuple[dict[Side, Ids], Rows]:
        """Returns the table's own ids, and every row as positions in them."""
        with ThreadPoolExecutor() as pool:
            sides = pool.map(IdColumn.numbered, (self.user, self.item))
        (user_ids, users), (item_ids, items) = sides
        return {"user": user_ids, "item": item_ids}, self.coded.replace(user=users, item=items)


def name_columns(
    options: dict[str, Any], positive: Any, goal: Any
) -> tuple[Columns, dict[str, int]]:
    """Returns the columns that the caller's options name, and the places of those they number."""
    given = {role: key for role, key in options.items() if key is not None or role in _FIRST_TWO}
    if "rating" in given and "label" in given:
        raise DataError("Pass rating= for scores or label= for a 0/1 column, but not both.")
    keys = {role: column_key(role, key) for role, key in given.items()}
    places = {role: key for role, key in keys.items() if isinstance(key, int)}
    if places and _has_no_id_options(given):
        places = _FIRST_TWO | places
    if positive is not None:
        if "rating" not in given:
            raise DataError("positive= is the lowest rating that is liked, so it needs rating=.")
        if not isinstance(positive, int | float | np.number) or not math.isfinite(positive):
            raise DataError(f"positive={positive!r} must be a rating, such as 4.")
        positive = float(positive)
    names = {role: role if role in places else key for role, key in given.items()}
    return Columns(**names, positive=positive, goal=name_goal(goal, "event" in given)), places


def read_first(
    source: TableLike, columns: Columns, places: dict[str, int], options: ReadOptions
) -> tuple[EventTable, dict[str, int]]:
    """Reads the table that a `Data` is built from, and says which columns went by position."""
    names = [name for role, name in columns.names.items() if role not in places]
    table = _open(source, names, options)
    if not table.headed and not places and _has_no_id_options(columns.names):
        places = _FIRST_TWO
    found = {
        role: table.require(places.get(role, name), _remedy(role, table))
        for role, name in columns.names.items()
    }
    if not len(table):
        raise table.error("there are no rows. At least one interaction is needed.")
    events = _read(table, found, columns, None, targets=True)
    if not len(events.coded):
        raise table.error("every row lacks an id, or is outside scale=. Check the column options.")
    return events, places


def read_more(source: TableLike, known: Contents, *, targets: bool) -> EventTable:
    """Reads a further table that is laid out as the first was, or has its column names."""
    columns, places = known.columns, known.places
    table = _open(source, [columns.user, columns.item], known.options)
    named = table.find(columns.user) is not None and table.find(columns.item) is not None
    if places and not named and table.textual:
        table = _open(source, [], known.options)
    found = {}
    for role, name in columns.names.items():
        key = name if named else places.get(role, name)
        if role in _FIRST_TWO or (targets and role != "time"):
            found[role] = table.require(key, "Use the columns of the training data.")
        elif role not in ("rating", "label") and (column := table.find(key)) is not None:
            found[role] = column
    return _read(table, found, columns, known, targets=targets)


def _open(source: TableLike, names: list[str], options: ReadOptions) -> Table:
    def fits(table: Table) -> bool:
        return bool(names) and all(map(table.find, names))

    wanted = Wanted("interactions", by_names(names) if names else by_position(), fits)
    return open_table(source, wanted, options)


def _has_no_id_options(names: dict[str, Any]) -> bool:
    return (names["user"], names["item"]) == ("user", "item")


def _remedy(role: str, table: Table) -> str:
    remedy = f"Name the {role} column with {role}= (--{role} on the command line)."
    if table.textual and table.headed:
        remedy += " If the file has no header, give positions, as in user=0, item=1."
    return remedy


def _read(
    table: Table,
    found: dict[str, Column],
    columns: Columns,
    known: Contents | None,
    *,
    targets: bool,
) -> EventTable:
    roles: dict[int, str] = {}
    for role, column in found.items():
        if roles.setdefault(column.place, role) != role:
            raise column.error(f"it is both {roles[column.place]}= and {role}=. Change one.")
    sides = {side: None if known is None else known.ids(side) for side in _FIRST_TWO}
    kind: Any = 0 if known is None else np.argmax(known.goal_kinds)
    kinds = ("",) if known is None else known.kinds
    # Arrow does the work without the interpreter's lock, so the columns can go side by side.
    with ThreadPoolExecutor() as pool:
        ids = {x: pool.submit(read_ids, found[x], x, sides[x], required=not targets) for x in sides}
        value = pool.submit(read_values, found)
        times = pool.submit(read_times, found["time"]) if "time" in found else None
        weight = read_weights(found["weight"]) if "weight" in found else None
        if "event" in found:
            kind, kinds = read_kinds(found["event"], () if known is None else kinds)
    user, item = ids["user"].result(), ids["item"].result()
    first = min(sides, key=lambda side: found[side].place)
    kept = (user.codes >= 0) & (item.codes >= 0)
    table.count("missing_ids", ~kept)
    if kept[-1:].all():
        refuse_totals(found[first], ids[first].result(), sides[first])
    if known is None and columns.goal is not None:
        columns = replace(columns, goal=match_goal(columns.goal, kinds, found["event"]))
    time, nanos = times.result() if times else (0, None)
    rows = Rows(user.codes, item.codes, value.result(), time, kind, weight, nanos)

    if (scores := found.get(columns.feedback)) is not None:
        scored = kept & columns.is_goal(rows, kinds)
        if (scale := table.options.scale) is not None:
            low, high = np.array(scale, np.float32)
            outside = scored & ~((rows.value >= low) & (rows.value <= high))
            table.count("outside_scale", outside)
            kept &= ~outside
        else:
            scores.refuse(scored & np.isnan(rows.value), _no_score(columns))
            if known is None and columns.rating is not None and scored.any():
                check_scale(scores, rows.value, scored)
    user, item = user.where(kept), item.where(kept)
    return EventTable(table, found, columns, user, item, kinds, rows.where(kept))


def _no_score(columns: Columns) -> str:
    problem = "is not a label. Write 1 or 0."
    if columns.rating is not None:
        problem = "is not a rating. To skip such rows, give the ends of the scale: scale=(1, 5)."
    return problem + (" Kinds of event that goal= leaves out need none." if columns.event else "")
