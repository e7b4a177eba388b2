"""What a `Data` holds, apart from the ways to read, split and show it."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from tfgraphrec.data.columns import Columns, Feedback, Side
from tfgraphrec.data.features import Feature
from tfgraphrec.data.ids import Ids
from tfgraphrec.data.rows import Rows, latest_per_pair, read_only, time_order
from tfgraphrec.files.options import ReadOptions

Self = TypeVar("Self", bound="Contents")


@dataclass(frozen=True, eq=False, repr=False)
class Contents:
    """Every event, with the ids, features and links that their positions refer to.

    Attributes:
        columns: The names of the interactions' columns.
        places: By role, the place of each column that was given by position.
        user_ids: Every user of any table.
        item_ids: Every item of any table.
        recorded: Every event, in the order of its table.
        kinds: The kinds of event, by position. It is `("",)` without `event=`.
        levels: The sorted float32 rating levels: the distinct ratings, or quantiles of
            continuous ones. It is `[1.]` for labels and implicit feedback.
        links: int32 [n, 2] positions of follower and followed, distinct and sorted.
        user_features: The users' attributes, by column name.
        item_features: The items' content, by column name.
        notes: By table, what reading it merged, skipped or ignored.
        options: How to read further tables.
        unused_columns: The columns of the interactions that no option named. They are not saved.
    """

    columns: Columns
    places: dict[str, int]
    user_ids: Ids
    item_ids: Ids
    recorded: Rows
    kinds: tuple[str, ...]
    levels: np.ndarray
    links: np.ndarray
    user_features: dict[str, Feature]
    item_features: dict[str, Feature]
    notes: dict[str, dict[str, Any]]
    options: ReadOptions
    unused_columns: dict[str, str | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        vars(self).update(levels=read_only(self.levels), links=read_only(self.links))

    @property
    def feedback(self) -> Feedback:
        """One of "rating", "label" and "implicit"."""
        return self.columns.feedback

    @cached_property
    def log(self) -> Rows:
        """Every event, oldest first. Unknown times lead, and equal ones keep the table's order."""
        order = time_order(self.recorded)
        return self.recorded if order is None else self.recorded.take(order)

    @cached_property
    def rows(self) -> Rows:
        """The goal events after the rules for repeats, in the order of their table."""
        goals = self.recorded.where(self.is_goal(self.recorded))
        return goals if self.feedback == "label" else latest_per_pair(goals)

    @property
    def goal_kinds(self) -> np.ndarray:
        """A mask over `kinds` of those to predict."""
        return self.columns.is_goal_kind(self.kinds)

    def is_goal(self, rows: Rows) -> np.ndarray:
        """Returns a mask of the rows that count as seen: of a goal kind, with a weight above 0."""
        return self.columns.is_goal(rows, self.kinds)

    def is_positive(self, rows: Rows) -> np.ndarray:
        """Returns a mask of the rows that retrieval learns from and list metrics count."""
        positive = self.is_goal(rows)
        if self.feedback == "label":
            positive &= rows.value > 0
        elif self.columns.positive is not None:
            positive &= rows.value >= np.float32(self.columns.positive)
        return positive

    def ids(self, side: Side) -> Ids:
        """Returns the ids of the users or of the items."""
        return self.user_ids if side == "user" else self.item_ids

    def features(self, side: Side) -> dict[str, Feature]:
        """Returns the features of the users or of the items."""
        return self.user_features if side == "user" else self.item_features

    def differs_only_in_events(self, other: "Contents") -> bool:
        """Tells whether `other`, which was made from this, has the same ids, features and links."""
        return (
            (self.columns, self.kinds) == (other.columns, other.kinds)
            and np.array_equal(self.levels, other.levels)
            and np.array_equal(self.links, other.links)
            and self.user_ids is other.user_ids
            and self.item_ids is other.item_ids
            and (self.user_features, self.item_features)
            == (other.user_features, other.item_features)
        )

    def _replace(self: Self, **changes: Any) -> Self:
        # `dataclasses.replace` would call a subclass's constructor, which reads tables.
        clone = object.__new__(type(self))
        vars(clone).update({f.name: getattr(self, f.name) for f in fields(self)}, **changes)
        return clone
