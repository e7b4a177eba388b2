"""Which column of the interactions plays which part."""

from dataclasses import dataclass
from typing import Literal

Feedback = Literal["rating", "label", "implicit"]
Side = str  # "user" or "item"

ROLES = ("user", "item", "rating", "label", "time")


@dataclass(frozen=True)
class Columns:
    """Column names as the caller spelt them. A column given by position is named for its role.

    Attributes:
        positive: The lowest rating that counts as a positive, or None if all of them do.
    """

    user: str = "user"
    item: str = "item"
    rating: str | None = None
    label: str | None = None
    time: str | None = None
    positive: float | None = None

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
