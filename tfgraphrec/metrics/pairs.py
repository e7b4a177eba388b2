"""Metrics of scored (user, item) rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

# A probability is kept this far from 0 and 1, so that one sure mistake is not infinitely bad.
PROBABILITY_MARGIN = 1e-7


def rmse(ratings: ArrayLike, predictions: ArrayLike) -> float:
    """The root of the mean squared error."""
    return float(np.sqrt(np.mean(np.subtract(ratings, predictions, dtype=np.float64) ** 2)))


def mae(ratings: ArrayLike, predictions: ArrayLike) -> float:
    """The mean absolute error."""
    return float(np.mean(np.abs(np.subtract(ratings, predictions, dtype=np.float64))))


def log_loss(labels: ArrayLike, probabilities: ArrayLike) -> float:
    """The mean of −ln(the probability given to the true label)."""
    chance = np.clip(np.asarray(probabilities, float), PROBABILITY_MARGIN, 1 - PROBABILITY_MARGIN)
    return float(-np.mean(np.log(np.where(np.asarray(labels) > 0, chance, 1 - chance))))


def auc(labels: ArrayLike, scores: ArrayLike) -> float:
    """The chance that a positive outscores a negative, ties counting half; NaN without both."""
    return weighted_auc(labels, scores)(1.0)


def weighted_auc(labels: ArrayLike, scores: ArrayLike) -> Callable[[Any], float]:
    """`auc` as a function of how many times each row counts. The rows are sorted only once."""
    positive, level = np.asarray(labels) > 0, np.unique(scores, return_inverse=True)[1]

    def of(counts: Any) -> float:
        yes, no = (np.bincount(level, counts * 1.0 * x) for x in (positive, ~positive))
        pairs = yes.sum() * no.sum()
        return float(yes @ (np.cumsum(no) - no / 2) / pairs) if pairs else float("nan")

    return of


def row_ndcg(users: ArrayLike, labels: ArrayLike, scores: ArrayLike, k: int = 10) -> float:
    """NDCG@k when each user's own rows are ranked among themselves, as in click prediction.

    Tied rows share their gain. Users with one row or no positive are skipped. The figure is far
    higher than NDCG over the whole catalogue, and cannot be compared with it.
    """
    rows = pd.DataFrame({"user": users, "gain": np.asarray(labels) > 0, "score": scores})
    rows = rows.sort_values(["user", "score"], ascending=[True, False])
    by_user = rows.groupby("user")["gain"]
    place, positives = by_user.cumcount(), by_user.transform("sum")
    discount = (place < k) / np.log2(place + 2)
    shared_gain = rows.groupby(["user", "score"])["gain"].transform("mean")
    sums = pd.DataFrame({"got": shared_gain * discount, "best": (place < positives) * discount})
    sums = sums[(by_user.transform("size") > 1) & (positives > 0)].groupby(rows["user"]).sum()
    return float((sums["got"] / sums["best"]).mean())
