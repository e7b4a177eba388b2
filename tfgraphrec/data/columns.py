"""Which column of the interactions plays which part."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from tfgraphrec.data.rows import Rows

Feedback = Literal["rating", "label", "implicit"]
Side = str  # "user" or "item"

ROLES = ("user", "item", "rating", "label", "time", "event", "weight")


@dataclass(frozen=True)
class Columns:
    """Column names as the caller spelt them. A column given by position is named for its role.

    Attributes:
        positive: The lowest rating that counts as a positive, or None if all of them do.
        goal: The kinds of event to predict, or None for all.
    """

    user: str = "user"
    item: str = "item"
    rating: str | None = None
    label: str | None = None
    time: str | None = None
    positive: float | None = None
    event: str | None = None
    weight: str | None = None
    goal: tuple[str, ...] | None = None

    @property
    def feedback(self) -> Feedback:
        """What the rows say about a pair."""
        if self.rating is not None:
            return "rating"
        return "implicit" if self.label is None else "label"

    @property
    def names(self) -> dict[str, str]:
        """The name of each role that has a column."""
        return {role: name for role in ROLES if (name := getattr(self, role)) is not None}

    def is_goal_kind(self, kinds: tuple[str, ...]) -> np.ndarray:
        """Returns a mask over `kinds` of those to predict."""
        return np.array([self.goal is None or kind in self.goal for kind in kinds], dtype=bool)

    def is_goal(self, rows: Rows, kinds: tuple[str, ...]) -> np.ndarray:
        """Returns a mask of the rows of a goal kind that have a weight above 0."""
        goal = rows.weight > 0
        if self.goal is not None:
            # The last entry is for the -1 of an unknown kind.
            goal &= np.append(self.is_goal_kind(kinds), False)[rows.kind]
        return goal
