"""What a `Data` holds, apart from the ways to read, split and show it."""

from dataclasses import dataclass, fields
from typing import Any, TypeVar

import numpy as np

from tfgraphrec.data.columns import Columns, Feedback, Side
from tfgraphrec.data.features import Feature
from tfgraphrec.data.ids import Ids
from tfgraphrec.data.rows import Rows, read_only

Self = TypeVar("Self", bound="Contents")


@dataclass(frozen=True, eq=False, repr=False)
class Contents:
    """Cleaned interactions, with the ids, features and links that their positions refer to.

    Attributes:
        columns: The names of the interactions' columns.
        places: By role, the place of each column that was given by position.
        user_ids: Every user of any table.
        item_ids: Every item of any table.
        rows: The interactions, after the rules for repeats.
        levels: The sorted float32 rating levels: the distinct ratings, or quantiles of
            continuous ones. It is `[1.]` for labels and implicit feedback.
        links: int32 [n, 2] positions of follower and followed, distinct and sorted.
        user_features: The users' attributes, by column name.
        item_features: The items' content, by column name.
        notes: By table, what reading it merged, skipped or ignored.
    """

    columns: Columns
    places: dict[str, int]
    user_ids: Ids
    item_ids: Ids
    rows: Rows
    levels: np.ndarray
    links: np.ndarray
    user_features: dict[str, Feature]
    item_features: dict[str, Feature]
    notes: dict[str, dict[str, Any]]

    def __post_init__(self) -> None:
        vars(self).update(levels=read_only(self.levels), links=read_only(self.links))

    @property
    def feedback(self) -> Feedback:
        """One of "rating", "label" and "implicit"."""
        return self.columns.feedback

    def ids(self, side: Side) -> Ids:
        """Returns the ids of the users or of the items."""
        return self.user_ids if side == "user" else self.item_ids

    def features(self, side: Side) -> dict[str, Feature]:
        """Returns the features of the users or of the items."""
        return self.user_features if side == "user" else self.item_features

    def _replace(self: Self, **changes: Any) -> Self:
        # `dataclasses.replace` would call a subclass's constructor, which reads tables.
        clone = object.__new__(type(self))
        vars(clone).update({f.name: getattr(self, f.name) for f in fields(self)}, **changes)
        return clone
