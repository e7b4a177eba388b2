"""Adding events, ids, features and links to data, and taking them away."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tfgraphrec.data import locating
from tfgraphrec.data.columns import Side
from tfgraphrec.data.contents import Contents, Self
from tfgraphrec.data.features import Feature
from tfgraphrec.data.ids import Ids
from tfgraphrec.data.reading.attributes import open_attributes, read_feature
from tfgraphrec.data.reading.social import read_social
from tfgraphrec.data.rows import Rows, distinct_links, is_constant, latest_per_pair, ranks
from tfgraphrec.errors import DataError
from tfgraphrec.files.table import Column, Table, TableLike, fold, listing

_SIDES = ("user", "item")


def merge(
    ours: Self,
    other: Contents | TableLike | None,
    tables: Mapping[Side, TableLike | None],
    social: TableLike | None,
    *,
    swap: bool,
) -> Self:
    """Returns `ours` with the tables added or, with `swap`, put in place of the old ones."""
    if other is None and social is None and all(table is None for table in tables.values()):
        raise DataError("There is nothing to add. Pass rows, or users=, items= or social=.")
    data = ours if other is None else _with_events(ours, other, swap=swap)
    # By side, the ids of the new tables that describe them.
    listed: dict[Side, list[Ids]] = {side: [] for side in _SIDES}
    links = []
    if isinstance(other, Contents):
        for side in _SIDES:
            listed[side].append(other.ids(side))
            data = _with_features(data, side, other.ids(side), other.features(side))
        if len(other.links):
            links.append(data.user_ids.positions(other.user_ids)[other.links])
    for side, table in tables.items():
        if table is not None:
            ids, features = _read_features(data, side, table)
            listed[side].append(ids)
            data = _with_features(data, side, ids, features)
    if social is not None:
        _, ends = read_social(social, data.user_ids, data.options)
        for end in ends:
            data = _with_ids(data, "user", data.user_ids.extended(end.distinct))
        links.append(np.stack([end.positions_in(data.user_ids) for end in ends], axis=1))
    if links:
        old = [] if swap else [data.links]
        data = data._replace(links=distinct_links(np.concatenate(old + links)))
    if not swap:
        return data
    # A Data lists all of its users, so old links cannot keep others.
    linked = bool(links) or not isinstance(other, Contents)
    needed = {side: _needed(data, side, listed[side], linked=linked) for side in _SIDES}
    return _restricted(data, {x: Ids(data.ids(x).values[needed[x]]) for x in _SIDES})


def remove(data: Self, gone: Mapping[Side, Any]) -> Self:
    """Returns `data` without some users and items."""
    kept = {}
    for side, ids in gone.items():
        if isinstance(ids, pd.DataFrame | Contents | Mapping):
            raise DataError(f"{side}s= takes ids, not a table. Pass its column of ids.")
        positions = data.ids(side).positions(Ids(() if ids is None else ids))
        kept[side] = Ids.in_order(np.delete(data.ids(side).values, positions[positions >= 0]))
    # The notes count the rows of tables that are no longer all here.
    notes = {name: notes for name, notes in data.notes.items() if name in ("users", "items")}
    return _restricted(data, kept)._replace(notes=notes)


def _with_events(ours: Self, other: Contents | TableLike, *, swap: bool) -> Self:
    if isinstance(other, Contents):
        # Without times, only their order can say which of the other's events is the latest.
        events = other.log if ours.columns.time is None else other.recorded
        rows, users, items, kinds = locating.from_data(ours, other, events, targets=True)
    else:
        rows, users, items, kinds = locating.from_table(ours, other, targets=True)
    if swap and not len(rows):
        raise DataError("The new data has no rows, so it cannot replace the old.")
    _check_range(ours, rows, users, items)
    data = _with_ids(_with_ids(ours, "user", users), "item", items)
    notes = {name: notes for name, notes in ours.notes.items() if name != "interactions"}
    return data._replace(recorded=rows if swap else _unite(ours, rows), kinds=kinds, notes=notes)


def _unite(ours: Contents, new: Rows) -> Rows:
    """Keeps each event as many times as the table that has more of it."""
    old = ours.recorded
    fresh = _is_fresh(old, new)
    if len(new) - fresh.sum() == len(old) and fresh.any():
        # The new table has all the old events, and knows their order among the others.
        return new
    both = old.followed_by(new.take(fresh))
    if ours.feedback != "rating" or new.time.all():
        return both

    # A rating without a time is news, though it sorts first or was given once before.
    rated = ours.is_goal(new)
    latest = latest_per_pair(new.where(rated))
    latest = latest.take(latest.time == 0)
    held = latest_per_pair(both.take(ours.is_goal(both) & _has_pair(both, latest)))
    held = held.take(pd.Index(held.pairs()).get_indexer(pd.Index(latest.pairs())))
    news = (held.time == 0) | _has_pair(latest, new.take(fresh & rated))
    changed = latest.take(news & (held.value != latest.value))
    outdated = ours.is_goal(both) & _has_pair(both, changed)
    return both.where(~outdated).followed_by(new.take(rated & _has_pair(new, changed)))


def _has_pair(rows: Rows, among: Rows) -> np.ndarray:
    return pd.Index(rows.pairs()).isin(among.pairs())


def _is_fresh(old: Rows, new: Rows) -> np.ndarray:
    """Returns a mask of the new events that are left when each old one has cancelled its equal."""
    if not len(new):
        return np.zeros(0, dtype=bool)
    # A day's events need not be sorted together with those of years.
    old = old.where((old.time >= new.time.min()) & (old.time <= new.time.max()))
    both = old.where(np.isin(old.user, new.user)).followed_by(new)
    keys = [both.user, both.item, both.time, both.kind, both.value, both.weight]
    keys = keys[:1] + [key for key in keys[1:] if not is_constant(key)]
    event = ranks(*(pd.factorize(x)[0] if x.dtype.kind == "f" else x for x in keys))
    held, event = np.bincount(event[: -len(new)], minlength=len(both)), event[-len(new) :]
    return pd.Series(event).groupby(event, sort=False).cumcount().to_numpy() >= held[event]


def _with_ids(data: Self, side: Side, ids: Ids) -> Self:
    """Returns data with other ids on one side, and its features in line with them."""
    if ids is data.ids(side):
        return data
    held = data.ids(side).positions(ids)
    features = {name: feature.take(held) for name, feature in data.features(side).items()}
    return data._replace(**{f"{side}_ids": ids, f"{side}_features": features})


def _needed(data: Contents, side: Side, listed: list[Ids], *, linked: bool) -> np.ndarray:
    """Returns a mask of the ids that have events, links, or a row in the table of their side."""
    needed = np.bincount(getattr(data.recorded, side), minlength=len(data.ids(side))) > 0
    if side == "user" and linked:
        needed[data.links] = True
    for ids in listed:
        needed[data.ids(side).positions(ids)] = True
    if not listed:
        for feature in data.features(side).values():
            needed |= ~feature.missing
    return needed


def _restricted(data: Self, kept: Mapping[Side, Ids]) -> Self:
    """Returns data with only these of its ids, and the events and links between them."""
    user, item = (kept[side].positions(data.ids(side)) for side in _SIDES)
    rows = data.recorded.replace(user=user[data.recorded.user], item=item[data.recorded.item])
    links = user[data.links]
    for side, ids in kept.items():
        data = _with_ids(data, side, ids)
    return data._replace(
        recorded=rows.where((rows.user >= 0) & (rows.item >= 0)),
        links=distinct_links(links[(links >= 0).all(axis=1)]),
    )


def _read_features(data: Contents, side: Side, table: TableLike) -> tuple[Ids, dict[str, Feature]]:
    numbered = side in data.places
    listed = open_attributes(
        table, side, data.columns, data.ids(side), data.options, numbered=numbered
    )
    kinds = dict.fromkeys(_ignored(data, side), "ignore")
    kinds |= {name: feature.kind for name, feature in data.features(side).items()}
    widths = {fold(name): x.values.shape[-1] for name, x in data.features(side).items()}
    return listed.ids, listed.inferred(kinds, widths)[0]


def _ignored(data: Contents, side: Side) -> list[str]:
    return data.notes.get(f"{side}s", {}).get("ignored", [])


def _with_features(data: Self, side: Side, ids: Ids, given: Mapping[str, Feature]) -> Self:
    """Returns data that has `ids` too, with those of their values that are not missing."""
    data = _with_ids(data, side, data.ids(side).extended(ids))
    features = dict(data.features(side))
    names = {fold(name): name for name in features}
    expected = names.keys() | set(map(fold, _ignored(data, side)))
    if extra := [name for name in given if fold(name) not in expected]:
        raise DataError(
            f"The new {side}s table has features that the model was not built with: "
            f"{listing(extra)}. Leave them out, or build a new model."
        )
    at = ids.positions(data.ids(side))
    for column, feature in given.items():
        if (name := column if column in features else names.get(fold(column))) is not None:
            feature = _conformed(feature, features[name], name, ids, side)
            features[name] = features[name].updated(feature.take(at))
    return data._replace(**{f"{side}_features": features})


def _conformed(feature: Feature, like: Feature, name: str, ids: Ids, side: Side) -> Feature:
    """Reads values again as our kind: a few new rows may have been inferred as another."""
    if feature.kind == like.kind and feature.values.shape[1:] == like.values.shape[1:]:
        return feature
    frame = pd.DataFrame({name: list(feature.values)}, index=[f"of {key!r}" for key in ids.keys])
    column = Column(Table(f"The new {side}s table", frame), 0)
    return read_feature(column, like.kind, like.values.shape[-1])


def _check_range(ours: Contents, rows: Rows, users: Ids, items: Ids) -> None:
    low, high = ours.levels[[0, -1]]
    outside = ((rows.value < low) | (rows.value > high)) & ours.is_goal(rows)
    if ours.feedback == "rating" and outside.any():
        at = np.argmax(outside)
        raise DataError(
            f"The new data, column {ours.columns.rating!r}: user {users.keys[rows.user[at]]!r} "
            f"gives item {items.keys[rows.item[at]]!r} a rating of {rows.value[at]:g}, outside "
            f"the scale of {low:g} to {high:g}. Correct it, or build a new model on all the data."
        )
