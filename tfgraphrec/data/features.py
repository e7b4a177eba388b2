"""The attributes of users and the content of items, aligned with id positions."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from tfgraphrec.data.rows import read_only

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

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", read_only(self.values))

    @property
    def missing(self) -> np.ndarray:
        """A mask [N] of the ids that have no value."""
        if self.kind == "vector":
            return np.asarray(np.isnan(self.values).any(axis=1))
        return np.isnan(self.values) if self.kind == "number" else self.values == ""

    def blank(self, size: int) -> "Feature":
        """Returns a feature of this kind with `size` missing values."""
        return self.take(np.full(size, -1))

    def take(self, positions: np.ndarray) -> "Feature":
        """Returns the values at `positions`, where -1 gives a missing value."""
        filler = "" if self.values.dtype == object else np.nan
        values = np.full((len(positions), *self.values.shape[1:]), filler, self.values.dtype)
        known = positions >= 0
        values[known] = self.values[positions[known]]
        return Feature(self.kind, values)

    def updated(self, other: "Feature") -> "Feature":
        """Returns the values of `other`, with these in place of its missing ones.

        Where that changes nothing it is this very feature, so that a model can tell.
        """
        values = other.values.copy()
        missing = other.missing
        values[missing] = self.values[missing]
        same = np.array_equal(values, self.values, equal_nan=values.dtype != object)
        return self if same else Feature(self.kind, values)
