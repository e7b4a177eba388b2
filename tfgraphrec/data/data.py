"""`Data`: the one object that models are built from, trained on and tested against."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tfgraphrec.data import locating, merging, preview, storage, summary
from tfgraphrec.data.building import build
from tfgraphrec.data.columns import Side
from tfgraphrec.data.contents import Contents
from tfgraphrec.data.features import Feature
from tfgraphrec.data.ids import Ids
from tfgraphrec.data.reading.attributes import open_attributes
from tfgraphrec.data.reading.interactions import name_columns
from tfgraphrec.data.rows import Rows, latest_per_pair, order_by
from tfgraphrec.data.splits import split_events
from tfgraphrec.files.options import ReadOptions
from tfgraphrec.files.table import TableLike


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Data(Contents):
    """Who rated, clicked or bought what, with any attributes, content and follow graph.

    Each table is a pandas, Polars or Arrow table, or the path of a text, JSON Lines, Parquet or
    xlsx file, or of a folder of them. "shop.xlsx#items" names a sheet. A column goes by its
    name, or by its position from 0 in a file without a header. `events` has every row. In
    `interactions`, repeated ratings keep the latest, repeated implicit events count once, and
    labelled rows all stay. A `Data` never changes.

    Args:
        interactions: One row for each event. Columns that are not named below are ignored.
        user: The column of user ids, which are strings or integers.
        item: The column of item ids.
        rating: A column of explicit scores. Counts are not ratings.
        label: A column of 0 and 1. With neither this nor `rating`, every row is a positive.
        time: A column of dates, times or epoch numbers.
        event: A column of kinds of action, such as "view" and "purchase".
        goal: The kind or kinds to predict; by default all. Others do not count as seen.
        weight: A column of quantities or durations. A row at or below 0 is no positive.
        positive: The lowest rating that counts as a positive in retrieval and list metrics.
        users: One row for each user: the id, under the same name, and features.
        items: One row for each item, likewise.
        social: Links between users: follower and followed, by name or as the first two columns.
        features: By column, a kind to use in place of the inferred one: "number", "category",
            "tags", "text", "vector" or "ignore".
        encoding: The encoding of the text files, where it is not recognised.
        sheet: The sheet of a workbook that holds the interactions.
        users_id: The id column of `users`, if its name is not that in the interactions.
        items_id: The id column of `items`, likewise.
        follower: The column of `social` with those who follow.
        followed: The column of `social` with those who are followed.
        time_format: "s", "ms", "us", "ns", "days" as spreadsheets count them, or a pattern such
            as "%d/%m/%Y".
        scale: The lowest and highest rating. Rows with another, or with none, are skipped.
        missing: Ids that stand for nobody, whose rows are skipped. With [], "NA" is an id too.
        separator: What is between the cells of the interactions, where it is not recognised.
        decimal: The decimal mark, where numbers such as 1,234 leave it open.

    Raises:
        DataError: If a table cannot be used. The message names the column, row and remedy.

    Example:
        >>> frame = pd.DataFrame({"who": ["ann", "bob"], "sku": [7, 7], "stars": [5, 3]})
        >>> data = Data(frame, user="who", item="sku", rating="stars")
        >>> len(data), data.levels.tolist()
        (2, [3.0, 5.0])
    """

    def __init__(
        self,
        interactions: TableLike,
        *,
        user: str | int = "user",
        item: str | int = "item",
        rating: str | int | None = None,
        label: str | int | None = None,
        time: str | int | None = None,
        event: str | int | None = None,
        goal: str | int | Sequence[str | int] | None = None,
        weight: str | int | None = None,
        positive: float | None = None,
        users: TableLike | None = None,
        items: TableLike | None = None,
        social: TableLike | None = None,
        features: Mapping[str, str] | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
        users_id: str | int | None = None,
        items_id: str | int | None = None,
        follower: str | int | None = None,
        followed: str | int | None = None,
        time_format: str | None = None,
        scale: tuple[float, float] | None = None,
        missing: Any = None,
        separator: str | None = None,
        decimal: str | None = None,
    ) -> None:
        roles = {"user": user, "item": item, "rating": rating, "label": label, "time": time}
        contents = build(
            interactions,
            *name_columns(roles | {"event": event, "weight": weight}, positive, goal),
            users=users,
            items=items,
            social=social,
            kinds={} if features is None else features,
            options=ReadOptions(
                encoding=encoding,
                sheet=sheet,
                users_id=users_id,
                items_id=items_id,
                follower=follower,
                followed=followed,
                time_format=time_format,
                scale=scale,
                missing=missing,
                separator=separator,
                decimal=decimal,
            ),
        )
        vars(self).update(vars(contents))
        pa.default_memory_pool().release_unused()
        # Only now has the table's text left the memory that finding repeats needs.
        goals = int(self.is_goal(self.recorded).sum())
        self.notes["interactions"]["repeats_merged"] = goals - len(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return summary.as_text(self.summary())

    def _repr_html_(self) -> str:
        return summary.as_html(self.summary())

    def summary(self) -> dict[str, Any]:
        """Returns sizes, feature kinds and, under "read", the rows merged or skipped, for JSON."""
        return summary.summarise(self)

    def preview(self, rows: int = 5) -> dict[str, Any]:
        """Returns what shows a misread: first rows, busiest ids, time span and unused columns.

        Unlike `summary`, it quotes real ids and records, so it is not for logs or model cards.
        """
        first = self._frame(self.recorded.take(slice(rows)))
        return preview.describe(self, first, rows)

    @property
    def interactions(self) -> pd.DataFrame:
        """The cleaned rows, under the caller's column names. Times are in epoch seconds."""
        return self._frame(self.rows)

    @property
    def events(self) -> pd.DataFrame:
        """Every event, oldest first, under the caller's column names."""
        return self._frame(self.log)

    def _frame(self, rows: Rows) -> pd.DataFrame:
        whole = self.feedback == "label" and not np.isnan(rows.value).any()
        arrays = {
            "user": self.user_ids.values[rows.user],
            "item": self.item_ids.values[rows.item],
            "rating": rows.value,
            "label": rows.value.astype(np.int64) if whole else rows.value,
            "time": rows.time,
            "event": np.array([*self.kinds, None])[rows.kind] if self.columns.event else None,
            "weight": rows.weight,
        }
        frame = pd.DataFrame({name: arrays[role] for role, name in self.columns.names.items()})
        if self.options.time_format not in (None, "s"):
            frame.attrs["time_format"] = "s"
        return frame

    @cached_property
    def edges(self) -> Rows:
        """The distinct pairs of the graph, without label-0 rows, sorted by user, value and item."""
        rows = self.rows
        if self.feedback == "label":
            rows = latest_per_pair(rows.take(rows.value > 0))
        if self.feedback != "rating":
            return rows.by_pair()
        level, values = pd.factorize(rows.value, sort=True)
        level = level.astype(np.min_scalar_type(len(values)))
        return rows.take(order_by(rows.user, level, rows.item))

    @cached_property
    def graph(self) -> Any:
        """The `tfgnn.GraphTensor` of users, items and the edges between them."""
        # Reading tables must not wait for TensorFlow.
        from tfgraphrec.data.graph_tensor import data_graph

        return data_graph(self, self.edges)

    def with_rows(self, rows: Rows) -> "Data":
        """Returns data whose events are `rows`, with the same ids, features, links and levels."""
        notes = {table: notes for table, notes in self.notes.items() if table != "interactions"}
        return self._replace(recorded=rows, notes=notes)

    def split(
        self,
        by: str = "random",
        fractions: Sequence[float] | None = None,
        seed: int = 0,
        *,
        at: Any = None,
    ) -> tuple["Data", ...]:
        """Divides the events into parts, each with all ids, features and links.

        Args:
            by: "random" partitions pairs, and "time" cuts the events from oldest to newest.
                "last" gives the past and each user's last positive event. "user" and "item"
                partition whole users or items, to measure cold start.
            fractions: The shares of the pairs, events, users or items. They add up to 1, and
                are (0.8, 0.1, 0.1) by default.
            seed: The same seed gives the same parts, however the rows were ordered.
            at: For "time", a date or a list of dates to cut at, in place of `fractions`. An
                event at the very time of a cut is after it. A number is in epoch seconds.
        """
        return tuple(map(self.with_rows, split_events(self, by, fractions, seed, at)))

    def locate(self, table: "Data | TableLike", *, targets: bool) -> tuple[Rows, Ids, Ids]:
        """Reads further events as positions, with their repeats. An unknown kind is -1.

        Args:
            table: A `Data`, whose `log` is taken, or a table with this data's columns, which
                keeps its order. Its time column is optional.
            targets: Whether to read the rating or label column, and to require it and those
                of event and weight. If absent, an event is the first goal and a weight is 1.

        Returns:
            The rows, and the user and item ids that they refer to: ours, followed by unseen ones.
        """
        return locating.locate(self, table, targets=targets)

    def read_features(self, side: Side, table: TableLike) -> tuple[Ids, dict[str, Feature]]:
        """Reads a further users or items table with this data's feature names and kinds.

        Returns:
            The table's ids and features, in its order. An absent column is all missing.
        """
        listed = open_attributes(
            table, side, self.columns, self.ids(side), self.options, numbered=side in self.places
        )
        return listed.ids, listed.like(self.features(side))

    def merged(
        self,
        other: "Data | TableLike | None" = None,
        *,
        replace: bool = False,
        users: TableLike | None = None,
        items: TableLike | None = None,
        social: TableLike | None = None,
    ) -> "Data":
        """Returns this data with further events, ids, links and feature values.

        Old ids and kinds keep their positions, and merging the same events again changes nothing.
        Column names, feature kinds and rating levels stay as they are.

        Args:
            other: A `Data`, or a table of events with this data's columns.
            replace: Each table that is given takes the place of the old one, and ids that no
                table has any longer are dropped. Positions then change.
            users: A table of users, with any of this data's features.
            items: A table of items, likewise.
            social: A table of links.
        """
        tables = {"user": users, "item": items}
        return merging.merge(self, other, tables, social, swap=replace)

    def without(self, users: Any = None, items: Any = None) -> "Data":
        """Returns data that lacks these ids, and their events, features and links.

        Each argument is one id or many. Unknown ids are passed over. Positions change.
        """
        return merging.remove(self, {"user": users, "item": items})

    def to_arrays(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Returns a description fit for JSON and plain arrays, which `from_arrays` restores."""
        return storage.pack(self)

    @classmethod
    def from_arrays(cls, meta: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> "Data":
        """Returns the data that `to_arrays` described."""
        data = object.__new__(cls)
        vars(data).update(vars(storage.unpack(meta, arrays)))
        return data
