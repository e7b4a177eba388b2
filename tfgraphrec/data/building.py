"""Joining the interactions, users, items and social tables into one set of positions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tfgraphrec.data.columns import Columns, Side
from tfgraphrec.data.contents import Contents
from tfgraphrec.data.features import Feature
from tfgraphrec.data.ids import Ids
from tfgraphrec.data.reading.attributes import Attributes, open_attributes
from tfgraphrec.data.reading.files import open_table
from tfgraphrec.data.reading.id_columns import IdColumn, read_ids
from tfgraphrec.data.reading.interactions import read_first
from tfgraphrec.data.reading.kinds import KINDS
from tfgraphrec.data.reading.layout import by_position
from tfgraphrec.data.reading.table import Column, Source, Table, fold, listing
from tfgraphrec.data.rows import distinct_links
from tfgraphrec.errors import DataError

# Enough for a scale from 0 to 100. Ratings with more values are taken as continuous.
MAX_LEVELS = 101
KNOTS = 16


def build(
    interactions: Source,
    columns: Columns,
    places: dict[str, int],
    *,
    users: Source | None,
    items: Source | None,
    social: Source | None,
    kinds: Mapping[str, str],
    encoding: str | None,
) -> Contents:
    """Reads and checks every table. The arguments are those of `Data`."""
    _check_kinds(kinds)
    events, places = read_first(interactions, columns, places, encoding)
    columns = events.columns
    ids, rows = events.numbered()
    sources: dict[Side, Source | None] = {"user": users, "item": items}
    described: dict[Side, Attributes] = {}
    for side, source in sources.items():
        if source is not None:
            listed = described[side] = open_attributes(
                source,
                side,
                columns.names[side],
                ids[side],
                numbered=side in places,
                encoding=encoding,
            )
            _check_overlap(listed.id_column, listed.ids, ids[side], side)
            ids[side] = ids[side].extended(listed.ids)
    _check_names(kinds, [name for listed in described.values() for name in listed.table.names])

    if social is not None:
        follows, ends = read_social(social, ids["user"], encoding)
        if len(follows):
            listed_users = Ids(ends[0].distinct).extended(ends[1].distinct)
            _check_overlap(Column(follows, 0), listed_users, ids["user"], "user")
        ids["user"] = ids["user"].extended(
            np.concatenate([end.distinct.astype(object) for end in ends])
        )
    if described or social is not None:
        ids = {side: _final(found, events.table.spelt) for side, found in ids.items()}
        rows = events.rows(ids["user"], ids["item"])

    goals = columns.is_goal(rows, events.kinds)
    if not goals.any():
        raise events.table.error(
            f"no event to predict has a weight above 0 in column {columns.weight!r}. "
            "Leave out weight=, or name another column."
        )
    notes = {"interactions": _notes(events.table)}
    levels = np.ones(1, np.float32)
    if columns.rating is not None:
        levels = rating_levels(rows.value if goals.all() else rows.value[goals])
    if columns.positive is not None and np.float32(columns.positive) > levels[-1]:
        raise DataError(
            f"positive={columns.positive:g} is above the highest rating, {levels[-1]:g}. Lower it."
        )

    features: dict[Side, dict[str, Feature]] = {"user": {}, "item": {}}
    for side, listed in described.items():
        found, ignored = listed.inferred(kinds)
        at = listed.ids.positions(ids[side])
        features[side] = {name: feature.take(at) for name, feature in found.items()}
        notes[f"{side}s"] = _notes(listed.table, ignored=ignored, unlisted=int((at < 0).sum()))

    links = np.empty((0, 2), dtype=np.int32)
    if social is not None:
        given = np.stack([end.positions_in(ids["user"]) for end in ends], axis=1)
        links = distinct_links(given)
        loops = int((given[:, 0] == given[:, 1]).sum())
        merged = len(given) - loops - len(links)
        notes["social"] = _notes(follows, self_links=loops, repeats_merged=merged)

    contents = Contents(
        columns=columns,
        places=dict(places),
        user_ids=ids["user"],
        item_ids=ids["item"],
        recorded=rows,
        kinds=events.kinds,
        levels=levels,
        links=links,
        user_features=features["user"],
        item_features=features["item"],
        notes=notes,
    )
    notes["interactions"]["repeats_merged"] = int(goals.sum()) - len(contents.rows)
    return contents


def rating_levels(ratings: np.ndarray) -> np.ndarray:
    """Returns the distinct ratings or, if they are continuous, quantiles from least to greatest."""
    levels = np.sort(pd.unique(ratings))
    if len(levels) <= MAX_LEVELS:
        return levels
    return np.unique(np.quantile(ratings, np.linspace(0, 1, KNOTS), method="nearest"))


def _final(ids: Ids, spelt: bool) -> Ids:
    """Sorts the ids of all tables together. A file's are integers only if every one of them is."""
    return Ids(ids.keys if spelt and ids.values.dtype == object else ids.values)


def _notes(table: Table, **counts: Any) -> dict[str, Any]:
    return {"rows_read": len(table), **table.notes, **counts}


def read_social(source: Source, known: Ids, encoding: str | None) -> tuple[Table, list[IdColumn]]:
    """Returns a table of links, and its columns of followers and of those followed."""
    locate = by_position(is_known=lambda cell: bool(known.positions([cell])[0] >= 0))
    table = open_table(source, "social", locate, encoding)
    # An index that pandas saved comes first, and has no name.
    first = int(table.names[:1] in ([""], ["Unnamed: 0"]))
    remedy = "Its first two columns must be follower and followed."
    columns = [table.require(first + place, remedy) for place in (0, 1)]
    return table, [read_ids(column, known) for column in columns]


def _check_overlap(column: Column, listed: Ids, known: Ids, side: Side) -> None:
    if not len(listed):
        raise column.table.error("there are no rows. Fill it in or leave it out.")
    if (known.positions(listed) < 0).all():
        raise column.error(
            f"none of its ids ({listing(listed.keys[:4], 3)}) is among the {side}s of the "
            f"interactions ({listing(known.keys[:4], 3)}). Spell the ids alike in both tables."
        )


def _check_kinds(kinds: Mapping[str, str]) -> None:
    if not isinstance(kinds, Mapping):
        raise DataError("features= maps column names to kinds, as in {'title': 'text'}.")
    for name, kind in kinds.items():
        if kind not in KINDS:
            raise DataError(
                f"features= gives {name!r} the kind {kind!r}. Use one of {listing(KINDS)}."
            )


def _check_names(kinds: Mapping[str, str], names: list[str]) -> None:
    present = {fold(name) for name in names}
    for name in kinds:
        if fold(name) not in present:
            remedy = f"Their columns are {listing(names)}." if names else "Pass users= or items=."
            raise DataError(
                f"features= names {name!r}, which is not in a users or items table. {remedy}"
            )
