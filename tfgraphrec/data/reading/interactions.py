"""The table of who rated, clicked or bought what."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfgraphrec.data.columns import Columns, Side
from tfgraphrec.data.ids import Ids
from tfgraphrec.data.reading.files import open_table
from tfgraphrec.data.reading.id_columns import IdColumn, read_ids, refuse_totals
from tfgraphrec.data.reading.layout import by_names, by_position
from tfgraphrec.data.reading.numbers import read_labels, read_ratings
from tfgraphrec.data.reading.table import Column, Source, Table
from tfgraphrec.data.reading.times import read_times
from tfgraphrec.data.rows import Rows
from tfgraphrec.errors import DataError

# Positions and edge indices are int32.
MAX_ROWS = 2_000_000_000

_FIRST_TWO = {"user": 0, "item": 1}


@dataclass(frozen=True)
class Interactions:
    """Checked columns whose ids have no positions yet."""

    table: Table
    user: IdColumn
    item: IdColumn
    value: np.ndarray
    time: np.ndarray

    def rows(self, user_ids: Ids, item_ids: Ids) -> Rows:
        """Returns every row, in the table's order."""
        users, items = self.user.positions_in(user_ids), self.item.positions_in(item_ids)
        return Rows(users, items, self.value, self.time)

    def numbered(self) -> tuple[dict[Side, Ids], Rows]:
        """Returns the table's own ids, and every row as positions in them."""
        with ThreadPoolExecutor() as pool:
            sides = pool.map(IdColumn.numbered, (self.user, self.item))
        (user_ids, users), (item_ids, items) = sides
        return {"user": user_ids, "item": item_ids}, Rows(users, items, self.value, self.time)


def name_columns(options: dict[str, Any], positive: Any) -> tuple[Columns, dict[str, int]]:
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
    return Columns(**names, positive=positive), places


def read_first(
    source: Source, columns: Columns, places: dict[str, int], encoding: str | None
) -> tuple[Interactions, dict[str, int]]:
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
    return _read(table, found, None, None), places


def read_more(
    source: Source,
    columns: Columns,
    places: dict[str, int],
    known: tuple[Ids, Ids],
    *,
    targets: bool,
) -> Interactions:
    """Reads a further table that is laid out as the first was, or has its column names."""
    table = open_table(source, "interactions", by_names([columns.user, columns.item]))
    named = table.find(columns.user) is not None and table.find(columns.item) is not None
    if places and not named and table.spelt:
        table = open_table(source, "interactions", by_position())
    found = {}
    for role, name in columns.names.items():
        key = name if named else places.get(role, name)
        if role in _FIRST_TWO or (targets and role != "time"):
            found[role] = table.require(key, "Use the columns of the training data.")
        elif role == "time" and (column := table.find(key)) is not None:
            found[role] = column
    return _read(table, found, *known)


def _has_no_id_options(names: dict[str, Any]) -> bool:
    return (names["user"], names["item"]) == ("user", "item")


def _remedy(role: str, table: Table) -> str:
    remedy = f"Name the {role} column with {role}= (--{role} on the command line)."
    if table.spelt and table.headed:
        remedy += " If the file has no header, give positions, as in user=0, item=1."
    return remedy


def _read(
    table: Table, found: dict[str, Column], user_ids: Ids | None, item_ids: Ids | None
) -> Interactions:
    if len(table) > MAX_ROWS:
        raise table.error(f"it has {len(table):,} rows, and the limit is {MAX_ROWS:,}.")
    roles: dict[int, str] = {}
    for role, column in found.items():
        if roles.setdefault(column.place, role) != role:
            raise column.error(f"it is both {roles[column.place]}= and {role}=. Change one.")
    # Arrow does the work without the interpreter's lock, so the columns can go side by side.
    with ThreadPoolExecutor() as pool:
        user = pool.submit(read_ids, found["user"], user_ids)
        item = pool.submit(read_ids, found["item"], item_ids)
        value = pool.submit(_read_values, found, len(table))
        time = pool.submit(_read_times, found, len(table))
    sides = (found["user"], user.result(), user_ids), (found["item"], item.result(), item_ids)
    refuse_totals(*min(sides, key=lambda side: side[0].place))
    return Interactions(table, user.result(), item.result(), value.result(), time.result())


def _read_values(found: dict[str, Column], rows: int) -> np.ndarray:
    if "rating" in found:
        return read_ratings(found["rating"])
    return read_labels(found["label"]) if "label" in found else np.ones(rows, dtype=np.float32)


def _read_times(found: dict[str, Column], rows: int) -> np.ndarray:
    return read_times(found["time"]) if "time" in found else np.zeros(rows, dtype=np.int64)
