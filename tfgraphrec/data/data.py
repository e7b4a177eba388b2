"""`Data`: the one object that models are built from, trained on and tested against."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tfgraphrec.data import merging, storage, summary
from tfgraphrec.data.building import build
from tfgraphrec.data.columns import Side
from tfgraphrec.data.contents import Contents
from tfgraphrec.data.features import Feature
from tfgraphrec.data.ids import Ids
from tfgraphrec.data.reading.attributes import open_attributes
from tfgraphrec.data.reading.interactions import name_columns
from tfgraphrec.data.reading.table import Source
from tfgraphrec.data.rows import Rows, latest_per_pair, order_by
from tfgraphrec.data.splits import split_rows


class Data(Contents):
    """Who rated, clicked or bought what, with any attributes, content and follow graph.

    Each table is a DataFrame or the path of a text, Parquet or xlsx file. A column goes by its
    name, or by its position from 0 in a file without a header. Repeated ratings keep the latest,
    repeated implicit events count once, and labelled rows all stay. A `Data` never changes.

    Args:
        interactions: One row for each event. Columns that are not named below are ignored.
        user: The column of user ids, which are strings or integers.
        item: The column of item ids.
        rating: A column of explicit scores. Counts are not ratings.
        label: A column of 0 and 1. With neither this nor `rating`, every row is a positive.
        time: A column of dates, times or epoch numbers.
        positive: The lowest rating that counts as a positive in retrieval and list metrics.
        users: One row for each user: the id, under the same name, and features.
        items: One row for each item, likewise.
        social: Links between users. Its first two columns are follower and followed.
        features: By column, a kind to use in place of the inferred one: "number", "category",
            "tags", "text", "vector" or "ignore".
        encoding: The encoding of the text files, where it is not recognised.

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
        interactions: Source,
        *,
        user: str | int = "user",
        item: str | int = "item",
        rating: str | int | None = None,
        label: str | int | None = None,
        time: str | int | None = None,
        positive: float | None = None,
        users: Source | None = None,
        items: Source | None = None,
        social: Source | None = None,
        features: Mapping[str, str] | None = None,
        encoding: str | None = None,
    ) -> None:
        options = {"user": user, "item": item, "rating": rating, "label": label, "time": time}
        contents = build(
            interactions,
            *name_columns(options, positive),
            users=users,
            items=items,
            social=social,
            kinds={} if features is None else features,
            encoding=encoding,
        )
        vars(self).update(vars(contents))

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return summary.as_text(self.summary())

    def _repr_html_(self) -> str:
        return summary.as_html(self.summary())

    def summary(self) -> dict[str, Any]:
        """Returns sizes, feature kinds and, under "read", the rows merged or skipped, for JSON."""
        return summary.summarise(self)

    @property
    def interactions(self) -> pd.DataFrame:
        """The cleaned rows, under the caller's column names. Times are in epoch seconds."""
        rows = self.rows
        arrays = {
            "user": self.user_ids.values[rows.user],
            "item": self.item_ids.values[rows.item],
            "rating": rows.value,
            "label": rows.value.astype(np.int64) if self.feedback == "label" else None,
            "time": rows.time,
        }
        return pd.DataFrame({name: arrays[role] for role, name in self.columns.names.items()})

    @cached_property
    def edges(self) -> Rows:
        """The distinct pairs of the graph, without label-0 rows, sorted by user, value and item."""
        rows = self.rows.take(self.rows.value > 0) if self.feedback == "label" else self.rows
        rows = latest_per_pair(rows)
        level, values = pd.factorize(rows.value, sort=True)
        level = level.astype(np.min_scalar_type(len(values)))
        return rows.take(order_by(rows.user, level, rows.item))

    @cached_property
    def graph(self) -> Any:
        """The `tfgnn.GraphTensor` of users, items and the edges between them."""
        # Reading tables must not wait for TensorFlow.
        from tfgraphrec.data.graph_tensor import data_graph

        return data_graph(self, self.edges)

    def is_positive(self, rows: Rows) -> np.ndarray:
        """Returns a mask of the rows that retrieval learns from and list metrics count."""
        if self.feedback == "label":
            return rows.value > 0
        if self.columns.positive is None:
            return np.ones(len(rows), dtype=bool)
        return rows.value >= np.float32(self.columns.positive)

    def with_rows(self, rows: Rows) -> "Data":
        """Returns data with other rows, and the same ids, features, links and levels."""
        notes = {table: notes for table, notes in self.notes.items() if table != "interactions"}
        return self._replace(rows=rows, notes=notes)

    def split(
        self, by: str = "random", fractions: Sequence[float] = (0.8, 0.1, 0.1), seed: int = 0
    ) -> tuple["Data", ...]:
        """Returns one `Data` for each fraction, each with all ids, features and links.

        Args:
            by: "random" deals out pairs, and "time" cuts the rows from oldest to newest. "user"
                and "item" deal out whole users or items, to measure cold start.
            fractions: The shares of the pairs, rows, users or items. They add up to 1.
            seed: The same seed gives the same parts, however the rows were ordered.
        """
        return tuple(self.with_rows(rows) for rows in split_rows(self.rows, by, fractions, seed))

    def locate(self, table: "Data | Source", *, targets: bool) -> tuple[Rows, Ids, Ids]:
        """Reads further interactions as positions, keeping their order and their repeats.

        Args:
            table: A `Data`, or a table with this data's columns. Its time column is optional.
            targets: Whether to require and read the rating or label column.

        Returns:
            The rows, and the user and item ids that they refer to: ours, followed by unseen ones.
        """
        return merging.locate(self, table, targets=targets)

    def read_features(self, side: Side, table: Source) -> tuple[Ids, dict[str, Feature]]:
        """Reads a further users or items table with this data's feature names and kinds.

        Returns:
            The table's ids and features, in its order. An absent column is all missing.
        """
        name, numbered = self.columns.names[side], side in self.places
        listed = open_attributes(
            table, side, name, self.ids(side), numbered=numbered, encoding=None
        )
        return listed.ids, listed.like(self.features(side))

    def merged(self, other: "Data | Source", *, replace: bool = False) -> "Data":
        """Returns this data with the rows, ids, links and feature values of `other` added.

        Old ids keep their positions, and merging the same rows again changes nothing. Column
        names, feature kinds and rating levels stay as they are.

        Args:
            other: A `Data`, or a table of interactions with this data's columns.
            replace: Keep only the rows, ids and links of `other`. Positions then change.
        """
        return self._replace(**merging.merge(self, other, swap=replace))

    def to_arrays(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Returns a description fit for JSON and plain arrays, which `from_arrays` restores."""
        return storage.pack(self)

    @classmethod
    def from_arrays(cls, meta: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> "Data":
        """Returns the data that `to_arrays` described."""
        data = object.__new__(cls)
        vars(data).update(vars(storage.unpack(meta, arrays)))
        return data
