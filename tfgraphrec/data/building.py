"""Joining the interactions, users, items and social tables into one set of positions."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tfgraphrec.data.columns import Columns, Side
from tfgraphrec.data.contents import Contents
from tfgraphrec.data.features import Feature
from tfgraphrec.data.ids import Ids
from tfgraphrec.data.reading.attributes import Attributes, open_attributes
from tfgraphrec.data.reading.feedback import check_unused, likely_option
from tfgraphrec.data.reading.interactions import EventTable, read_first
from tfgraphrec.data.reading.social import read_social
from tfgraphrec.data.rows import distinct_links
from tfgraphrec.errors import DataError
from tfgraphrec.files.feature_kinds import KINDS
from tfgraphrec.files.options import ReadOptions
from tfgraphrec.files.table import Column, Table, TableLike, fold, listing

# Enough for a scale from 0 to 100. Ratings with more values are taken as continuous.
MAX_LEVELS = 101
KNOTS = 16


def build(
    interactions: TableLike,
    columns: Columns,
    places: dict[str, int],
    *,
    users: TableLike | None,
    items: TableLike | None,
    social: TableLike | None,
    kinds: Mapping[str, str],
    options: ReadOptions,
) -> Contents:
    """Reads and checks every table. The arguments are those of `Data`."""
    _check_kinds(kinds)
    if options.scale is not None and columns.rating is None:
        raise DataError("scale= gives the lowest and highest rating, so it needs rating=.")
    events, places = read_first(interactions, columns, places, options)
    unused = _unused(events, kinds)
    options_later = _learned(events, options)
    options = replace(options, sheet=None)
    columns = events.columns
    ids, rows = events.numbered()
    sources: dict[Side, TableLike | None] = {"user": users, "item": items}
    described: dict[Side, Attributes] = {}
    for side, source in sources.items():
        if source is not None:
            listed = described[side] = open_attributes(
                source, side, columns, ids[side], options, numbered=side in places
            )
            _check_overlap(listed.id_column, listed.ids, ids[side], side)
            ids[side] = ids[side].extended(listed.ids)
    names = [name for listed in described.values() for name in listed.table.names]
    _check_names(kinds, names, list(unused))

    if social is not None:
        follows, ends = read_social(social, ids["user"], options)
        if len(follows):
            listed_users = Ids(ends[0].distinct).extended(ends[1].distinct)
            _check_overlap(Column(follows, 0), listed_users, ids["user"], "user")
        ids["user"] = ids["user"].extended(
            np.concatenate([end.distinct.astype(object) for end in ends])
        )
    if described or social is not None:
        ids = {side: _final(found, events.table.textual) for side, found in ids.items()}
        rows = events.rows(ids["user"], ids["item"])

    goals = columns.is_goal(rows, events.kinds)
    if not goals.any():
        raise events.table.error(
            "no event of a kind to predict has both ids and a weight above 0. "
            "Check goal= and weight=."
        )
    if columns.label is not None and not rows.value[goals].any():
        raise events.found["label"].error("no label is 1, so there is no positive to learn from.")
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

    return Contents(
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
        options=options_later,
        unused_columns=unused,
    )


def rating_levels(ratings: np.ndarray) -> np.ndarray:
    """Returns the distinct ratings or, if they are continuous, quantiles from least to greatest."""
    levels = np.sort(pd.unique(ratings))
    if len(levels) <= MAX_LEVELS:
        return levels
    return np.unique(np.quantile(ratings, np.linspace(0, 1, KNOTS), method="nearest"))


def _unused(events: EventTable, kinds: Mapping[str, str]) -> dict[str, str | None]:
    """Returns the columns that no option names, each with the free option that it looks like."""
    table, taken = events.table, {column.place for column in events.found.values()}
    ignored = {fold(name) for name, kind in kinds.items() if kind == "ignore"}
    unused = {}
    for place, name in enumerate(table.names):
        if place not in taken:
            if events.columns.feedback == "implicit" and fold(name) not in ignored:
                check_unused(Column(table, place))
            unused[name] = None if (role := likely_option(name)) in events.found else role
    return unused


def _learned(events: EventTable, options: ReadOptions) -> ReadOptions:
    """Keeps what a long log shows about its times, which one day's rows may not."""
    # Times in the first weeks of 1970 are steps of a counter, and step 2019 is no year.
    steps = 0 < events.coded.time.max() < 10**7
    return options.for_further_tables(
        day_first=events.table.notes.get("day_first"),
        time_format=options.time_format or ("s" if steps else None),
    )


def _final(ids: Ids, textual: bool) -> Ids:
    """Sorts the ids of all tables together. A file's are integers only if every one of them is."""
    return Ids(ids.keys if textual and ids.values.dtype == object else ids.values)


def _notes(table: Table, **counts: Any) -> dict[str, Any]:
    return {"rows_read": len(table), **table.notes, **counts}


def _check_overlap(column: Column, listed: Ids, known: Ids, side: Side) -> None:
    if not len(listed):
        raise column.table.error("there are no rows with ids. Fill it in or leave it out.")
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


def _check_names(kinds: Mapping[str, str], names: list[str], unused: list[str]) -> None:
    for name, kind in kinds.items():
        if fold(name) not in map(fold, names + unused if kind == "ignore" else names):
            remedy = f"Their columns are {listing(names)}." if names else "Pass users= or items=."
            raise DataError(
                f"features= names {name!r}, which is not in a users or items table. {remedy}"
            )
