"""What can be counted in a past: who has what, what is trending, and which items go together."""

from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.future_tasks import Cut

Matrix: TypeAlias = np.ndarray | sparse.csr_array


class Signals:
    """The counts of a cut's past, for U users and I items.

    A half-life in time is a share of the past's span, so that one grid suits news and shops.
    """

    def __init__(self, cut: Cut) -> None:
        self.repeats = cut.repeats
        past = cut.past.sort_values("user", kind="stable")
        self._user, self._item = past["user"].to_numpy(), past["item"].to_numpy()
        self._shape = self._user.max() + 1, self._item.max() + 1
        self._steps_back = past.groupby("user").cumcount(ascending=False).to_numpy()
        age = past["time"].max() - past["time"].to_numpy()
        # A few stray old rows should not stretch the span.
        self._age = age / np.quantile(age, 0.98)
        self.seen = self._by_user(np.ones(len(past))).sign()
        self.popularity = self.seen.sum(axis=0)

    def trend(self, half_life: float) -> np.ndarray:
        """[I]: each item's events, faded by their age."""
        return np.bincount(self._item, np.exp2(-self._age / half_life)).astype(np.float32)

    def habits(self, half_life: float) -> sparse.csr_array:
        """[U, I]: each user's events, faded by their age."""
        return self._by_user(np.exp2(-self._age / half_life))

    def latest(self, half_life: float) -> sparse.csr_array:
        """[U, I]: each user's events, faded by how many of theirs came later."""
        return self._by_user(np.exp2(-self._steps_back / half_life))

    @cached_property
    def item_age(self) -> np.ndarray:
        """[I]: the age of each item's first event."""
        oldest = pd.Series(self._age).groupby(self._item).max()
        return oldest.reindex(range(self._shape[1]), fill_value=0).to_numpy(np.float32)

    @cached_property
    def together(self) -> Matrix:
        """[I, I]: picked by the same users, of whom the busy ones count less."""
        weights = sparse.diags_array(1 / np.sqrt(self.seen.sum(axis=1) + 1))
        return self._similarity(self.seen.T @ weights @ self.seen, damping=0.5)

    @cached_property
    def after(self) -> Matrix:
        """[I, I]: the column was picked just after the row."""
        return self._similarity(self._successions(steps=4, half_life=1), damping=0.25)

    @cached_property
    def before(self) -> Matrix:
        """[I, I]: the column was picked just before the row."""
        return self._similarity(self._successions(steps=4, half_life=1).T, damping=0.25)

    @cached_property
    def near(self) -> Matrix:
        """[I, I]: picked within 20 steps of each other; backwards counts half."""
        forwards = self._successions(steps=20, half_life=8)
        return self._similarity(forwards + 0.5 * forwards.T, damping=0.4)

    def best(self, scores: np.ndarray, users: np.ndarray, count: int) -> np.ndarray:
        """[users, count]: the items that may be listed, by scores of shape [users, I] or [I]."""
        costs = np.zeros((len(users), self._shape[1]), np.float32) - scores
        if not self.repeats:
            costs[self.seen[users].nonzero()] = np.inf
        items = np.argpartition(costs, count)[:, :count]
        return np.take_along_axis(items, np.take_along_axis(costs, items, 1).argsort(), 1)

    def _by_user(self, weights: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((weights, (self._user, self._item)), self._shape, np.float32)

    def _successions(self, steps: int, half_life: float) -> sparse.csr_array:
        total = sparse.csr_array((self._shape[1], self._shape[1]), dtype=np.float32)
        for gap in range(1, steps + 1):
            (first,) = np.nonzero(self._steps_back >= gap)
            cells = self._item[first], self._item[first + gap]
            counts = sparse.csr_array((np.ones(len(first), np.float32), cells), total.shape)
            total += counts * 2 ** ((1 - gap) / half_life)
        return total

    def _similarity(self, counts: sparse.sparray, damping: float) -> Matrix:
        """count / (√nᵢ · nⱼ^damping) off the diagonal, where n is an item's users, plus 3."""
        cells, users = counts.tocoo(), self.popularity + 3
        values = cells.data / (np.sqrt(users[cells.row]) * users[cells.col] ** damping)
        values[cells.row == cells.col] = 0
        matrix = sparse.csr_array((values, (cells.row, cells.col)), cells.shape, np.float32)
        # Products with a well-filled matrix are faster when it is dense.
        return matrix.toarray() if matrix.nnz > 0.1 * self._shape[1] ** 2 else matrix


def neighbours(history: sparse.csr_array, similarity: Matrix) -> np.ndarray:
    """[users, I]: each item's similarity to the items of a history, summed."""
    scores = history @ similarity
    return scores if isinstance(scores, np.ndarray) else scores.toarray()
