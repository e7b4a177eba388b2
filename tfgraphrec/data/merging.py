"""Bringing further tables into the positions of data that a model already knows."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tfgraphrec.data.columns import Side
from tfgraphrec.data.contents import Contents
from tfgraphrec.data.features import Feature
from tfgraphrec.data.ids import Ids
from tfgraphrec.data.reading.attributes import read_feature
from tfgraphrec.data.reading.interactions import read_more
from tfgraphrec.data.reading.table import Column, Source, Table, fold, listing
from tfgraphrec.data.rows import Rows, distinct_links, latest_per_pair
from tfgraphrec.errors import DataError

_FEEDBACK = {"rating": "ratings", "label": "labels", "implicit": "implicit feedback"}


def locate(ours: Contents, table: Contents | Source, *, targets: bool) -> tuple[Rows, Ids, Ids]:
    """Returns the rows of `table` as positions in our ids, extended by those that we lack."""
    if not isinstance(table, Contents):
        known = (ours.user_ids, ours.item_ids)
        events = read_more(table, ours.columns, ours.places, known, targets=targets)
        users = ours.user_ids.extended(events.user.distinct)
        items = ours.item_ids.extended(events.item.distinct)
        return events.rows(users, items), users, items

    if targets:
        _check_feedback(ours, table)
    rows = table.rows
    user, users = _translate(rows.user, table.user_ids, ours.user_ids)
    item, items = _translate(rows.item, table.item_ids, ours.item_ids)
    time = rows.time if ours.columns.time is not None else np.zeros_like(rows.time)
    return Rows(user, item, rows.value, time), users, items


def merge(ours: Contents, other: Contents | Source, *, swap: bool) -> dict[str, Any]:
    """Returns the fields of `ours` that change when `other` is added or, with `swap`, put in."""
    rows, users, items = locate(ours, other, targets=True)
    _check_range(ours, rows, users, items)
    theirs = other if isinstance(other, Contents) else None
    if theirs is not None:
        users, items = users.extended(theirs.user_ids), items.extended(theirs.item_ids)
    if swap:
        if not len(rows):
            raise DataError("The new data has no rows, so it cannot replace the old.")
        kept_users = Ids(
            users.values[users.positions(theirs.user_ids) if theirs is not None else rows.user]
        )
        kept_items = Ids(
            items.values[items.positions(theirs.item_ids) if theirs is not None else rows.item]
        )
        user, item = kept_users.positions(users), kept_items.positions(items)
        rows = replace(rows, user=user[rows.user], item=item[rows.item])
        users, items = kept_users, kept_items

    given = len(rows) + (0 if swap else len(ours.rows))
    if ours.feedback != "label":
        rows = latest_per_pair(rows)
    if not swap:
        rows = (_unite_labelled if ours.feedback == "label" else _unite)(ours.rows, rows)
    links = ours.links[:0] if swap else ours.links
    if theirs is not None:
        links = np.concatenate([links, users.positions(theirs.user_ids)[theirs.links]])
    notes = {"interactions": {"rows_read": given, "repeats_merged": given - len(rows)}}
    return {
        "user_ids": users,
        "item_ids": items,
        "rows": rows,
        "links": distinct_links(links),
        "user_features": _features(ours, theirs, "user", users),
        "item_features": _features(ours, theirs, "item", items),
        "notes": ours.notes | notes,
    }


def _translate(positions: np.ndarray, theirs: Ids, ours: Ids) -> tuple[np.ndarray, Ids]:
    if theirs is ours:
        return positions, ours
    ids = ours.extended(theirs.values[np.bincount(positions, minlength=len(theirs)) > 0])
    return ids.positions(theirs)[positions], ids


def _unite(old: Rows, new: Rows) -> Rows:
    """Keeps each pair's latest row. A new row without a time is news, so it wins."""
    both = old.followed_by(new)
    time = np.concatenate([old.time, np.where(new.time == 0, np.iinfo(np.int64).max, new.time)])
    # A pair stays where it was, so that adding the same rows again changes not even their order.
    latest = latest_per_pair(both, time)
    first_seen = pd.Index(pd.unique(both.pairs())).get_indexer(pd.Index(latest.pairs()))
    return latest.take(np.argsort(first_seen, kind="stable"))


def _unite_labelled(old: Rows, new: Rows) -> Rows:
    """Keeps each row as many times as the table that has more of it."""
    frames = [pd.DataFrame(rows.arrays()) for rows in (old, new)]
    numbered = [frame.assign(copy=frame.groupby(list(frame)).cumcount()) for frame in frames]
    return old.followed_by(new).take(~pd.concat(numbered).duplicated().to_numpy())


def _features(ours: Contents, theirs: Contents | None, side: Side, ids: Ids) -> dict[str, Feature]:
    held = ours.ids(side).positions(ids)
    features = {name: feature.take(held) for name, feature in ours.features(side).items()}
    if theirs is None:
        return features
    names = {fold(name): name for name in features}
    ignored = {fold(name) for name in ours.notes.get(f"{side}s", {}).get("ignored", [])}
    extra = [name for name in theirs.features(side) if fold(name) not in names.keys() | ignored]
    if extra:
        raise DataError(
            f"The new {side}s table has features that the model was not built with: "
            f"{listing(extra)}. Give them the kind 'ignore', or build a new model."
        )
    at = theirs.ids(side).positions(ids)
    for given, feature in theirs.features(side).items():
        if (name := given if given in features else names.get(fold(given))) is not None:
            feature = _conformed(feature, features[name], name, theirs.ids(side), side)
            features[name] = features[name].updated(feature.take(at))
    return features


def _conformed(feature: Feature, like: Feature, name: str, ids: Ids, side: Side) -> Feature:
    """Reads values again as our kind: a few new rows may have been inferred as another."""
    if feature.kind == like.kind and feature.values.shape[1:] == like.values.shape[1:]:
        return feature
    frame = pd.DataFrame({name: list(feature.values)}, index=[f"of {key!r}" for key in ids.keys])
    column = Column(Table(f"The new {side}s table", frame), 0)
    return read_feature(column, like.kind, like.values.shape[-1])


def _check_feedback(ours: Contents, other: Contents) -> None:
    if other.feedback != ours.feedback:
        option = (
            "neither rating= nor label=" if ours.feedback == "implicit" else f"{ours.feedback}="
        )
        raise DataError(
            f"This data has {_FEEDBACK[other.feedback]}, but the training data has "
            f"{_FEEDBACK[ours.feedback]}. Read it with {option}."
        )


def _check_range(ours: Contents, rows: Rows, users: Ids, items: Ids) -> None:
    low, high = ours.levels[[0, -1]]
    outside = (rows.value < low) | (rows.value > high)
    if ours.feedback == "rating" and outside.any():
        at = np.argmax(outside)
        raise DataError(
            f"The new data, column {ours.columns.rating!r}: user {users.keys[rows.user[at]]!r} "
            f"gives item {items.keys[rows.item[at]]!r} a rating of {rows.value[at]:g}, outside "
            f"the scale of {low:g} to {high:g}. Correct it, or build a new model on all the data."
        )
