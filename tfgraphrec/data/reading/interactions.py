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
from tfgraphrec.data.reading.files import open_table
from tfgraphrec.data.reading.id_columns import IdColumn, read_ids, refuse_totals
from tfgraphrec.data.reading.layout import by_names, by_position
from tfgraphrec.data.reading.numbers import read_labels, read_numbers, read_ratings
from tfgraphrec.data.reading.table import Column, Source, Table
from tfgraphrec.data.reading.times import Times, read_times
from tfgraphrec.data.rows import Rows
from tfgraphrec.errors import DataError

# Positions and edge indices are int32.
MAX_ROWS = 2_000_000_000

_FIRST_TWO = {"user": 0, "item": 1}


@dataclass(frozen=True)
class EventTable:
    """Checked columns. In `coded`, users and items are still the codes of `user` and `item`."""

    table: Table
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
    places = {}
    for role, key in given.items():
        if isinstance(key, str | int | np.integer) and str(key).isdecimal():
            places[role] = int(key)
        elif not isinstance(key, str):
            raise DataError(f"{role}={key!r} must be a column's name, or its position from 0.")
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
    source: Source, columns: Columns, places: dict[str, int], encoding: str | None
) -> tuple[EventTable, dict[str, int]]:
    """Reads the table that a `Data` is built from, and says which columns went by position."""
    names = [name for role, name in columns.names.items() if role not in places]
    locate = by_names(names) if names else by_position()
    table = open_table(source, "interactions", locate, encoding)
    if not table.headed and not places and _has_no_id_options(columns.names):
        places = _FIRST_TWO
    found = {
        role: table.require(places.get(role, name), _remedy(role, table))
        for role, name in columns.names.items()
    }
    if not len(table):
        raise table.error("there are no rows. At least one interaction is needed.")
    return _read(table, found, columns, None), places


def read_more(source: Source, known: Contents, *, targets: bool) -> EventTable:
    """Reads a further table that is laid out as the first was, or has its column names."""
    columns, places = known.columns, known.places
    table = open_table(source, "interactions", by_names([columns.user, columns.item]))
    named = table.find(columns.user) is not None and table.find(columns.item) is not None
    if places and not named and table.spelt:
        table = open_table(source, "interactions", by_position())
    found = {}
    for role, name in columns.names.items():
        key = name if named else places.get(role, name)
        if role in _FIRST_TWO or (targets and role != "time"):
            found[role] = table.require(key, "Use the columns of the training data.")
        elif role not in ("rating", "label") and (column := table.find(key)) is not None:
            found[role] = column
    return _read(table, found, columns, known)


def _has_no_id_options(names: dict[str, Any]) -> bool:
    return (names["user"], names["item"]) == ("user", "item")


def _remedy(role: str, table: Table) -> str:
    remedy = f"Name the {role} column with {role}= (--{role} on the command line)."
    if table.spelt and table.headed:
        remedy += " If the file has no header, give positions, as in user=0, item=1."
    return remedy


def _read(
    table: Table, found: dict[str, Column], columns: Columns, known: Contents | None
) -> EventTable:
    user_ids, item_ids = (known.user_ids, known.item_ids) if known is not None else (None, None)
    if len(table) > MAX_ROWS:
        raise table.error(f"it has {len(table):,} rows, and the limit is {MAX_ROWS:,}.")
    roles: dict[int, str] = {}
    for role, column in found.items():
        if roles.setdefault(column.place, role) != role:
            raise column.error(f"it is both {roles[column.place]}= and {role}=. Change one.")
    # Arrow does the work without the interpreter's lock, so the columns can go side by side.
    kind: Any
    with ThreadPoolExecutor() as pool:
        user = pool.submit(read_ids, found["user"], user_ids)
        item = pool.submit(read_ids, found["item"], item_ids)
        value = pool.submit(_read_values, found, len(table))
        times = pool.submit(_read_times, found, len(table))
        weight = pool.submit(_read_weights, found)
        if "event" in found:
            kind, kinds = read_kinds(found["event"], known.kinds if known is not None else ())
        elif known is not None:
            kind, kinds = np.argmax(known.goal_kinds), known.kinds
        else:
            kind, kinds = 0, ("",)
    sides = (found["user"], user.result(), user_ids), (found["item"], item.result(), item_ids)
    refuse_totals(*min(sides, key=lambda side: side[0].place))
    if known is None and columns.goal is not None:
        columns = replace(columns, goal=match_goal(columns.goal, kinds, found["event"]))
    (time, nanos), ids = times.result(), (user.result(), item.result())
    rows = Rows(ids[0].codes, ids[1].codes, value.result(), time, kind, weight.result(), nanos)
    if (scores := found.get(columns.feedback)) is not None:
        remedy = "Fill it in or remove the row."
        if columns.event is not None:
            remedy += " Kinds of event that goal= leaves out need none."
        gaps = np.isnan(rows.value) & columns.is_goal(rows, kinds)
        scores.refuse(gaps, f"is not a {columns.feedback}. {remedy}")
    return EventTable(table, columns, *ids, kinds, rows)


def _read_values(found: dict[str, Column], rows: int) -> np.ndarray:
    if "rating" in found:
        return read_ratings(found["rating"])
    return read_labels(found["label"]) if "label" in found else np.ones(rows, dtype=np.float32)


def _read_times(found: dict[str, Column], rows: int) -> Times:
    return read_times(found["time"]) if "time" in found else (np.zeros(rows, np.int64), None)


def _read_weights(found: dict[str, Column]) -> np.ndarray | None:
    if "weight" not in found:
        return None
    # A view has no quantity, and is no return for that.
    weights = read_numbers(found["weight"], "Write each weight as a number, such as 2.")
    return np.nan_to_num(weights, nan=1, copy=False)
