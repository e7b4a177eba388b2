"""The attributes of users and the content of items, aligned with id positions."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

Kind = Literal["number", "category", "tags", "text", "vector"]


@dataclass(frozen=True, eq=False)
class Feature:
    """One column of raw values. Models tokenise and scale them, so that an export can too.

    Attributes:
        kind: What the values mean.
        values: For "number", float32 [N], and for "vector", float32 [N, D], with NaN where
            missing. Otherwise an object array [N] of strings, with "" where missing; tags are
            joined by "|".
    """

    kind: Kind
    values: np.ndarray

    @property
    def missing(self) -> np.ndarray:
        """A mask [N] of the ids that have no value."""
        if self.kind == "vector":
            return np.asarray(np.isnan(self.values).any(axis=1))
        return np.isnan(self.values) if self.kind == "number" else self.values == ""

    def blank(self, size: int) -> "Feature":
        """Returns a feature of this kind with `size` missing values."""
        filler = "" if self.values.dtype == object else np.nan
        shape = (size, *self.values.shape[1:])
        return Feature(self.kind, np.full(shape, filler, dtype=self.values.dtype))

    def take(self, positions: np.ndarray) -> "Feature":
        """Returns the values at `positions`, where -1 gives a missing value."""
        taken = self.blank(len(positions))
        known = positions >= 0
        taken.values[known] = self.values[positions[known]]
        return taken

    def updated(self, other: "Feature") -> "Feature":
        """Returns the values of `other`, with these in place of its missing ones."""
        values = other.values.copy()
        missing = other.missing
        values[missing] = self.values[missing]
        return Feature(self.kind, values)
