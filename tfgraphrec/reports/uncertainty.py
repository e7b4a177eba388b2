"""How much a held-out metric owes to the luck of which users were tested."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tfgraphrec.models import Recommender, inputs
from tfgraphrec.models.evaluation import HeldOut, row_losses
from tfgraphrec.options import check_count
from tfgraphrec.serving.caller import ListRequest

RESAMPLES = 400

# From how many times each user counts, to the metric's value.
Metric = Callable[[np.ndarray], float]


class Estimate(NamedTuple):
    """A metric and its 95% confidence interval."""

    value: float
    low: float
    high: float


class Outcomes:
    """A model's results on held-out rows, kept apart by user.

    One user's rows are not independent, so intervals come from resampling whole users.

    Attributes:
        activity: For each tested user, their number of interactions in the model's graph.
        metrics: By the names that `gr.compare` uses. Coverage is no mean over users, and is absent.
    """

    def __init__(self, model: Recommender, test: Any, k: int = 10, candidates: Any = None) -> None:
        data, predicts, caller = model.data, model.traits.predicts, model.caller()
        rows = inputs.rows_outside_graph(data, test, f"test data for {model.name}")
        held_out = HeldOut(model.view, rows, predicts)
        users, owner = np.unique(rows.user, return_inverse=True)
        self.activity = np.bincount(data.edges.user, minlength=users[-1] + 1)[users]
        self.metrics: dict[str, Metric] = {}

        if predicts != "affinity":
            pairs = next(held_out.batches(2 * len(rows)).as_numpy_iterator())
            scores = caller.score(pairs["user"], pairs["item"], pairs["time"])
            truth = pairs["value"]
            # With implicit feedback, each row's sampled negative follows in the same order.
            owner = np.resize(owner, len(truth))
            losses = np.asarray(row_losses(predicts, scores, truth))
            if predicts == "rating":
                squared = _mean(losses, owner)
                self.metrics["rmse"] = lambda counts: squared(counts) ** 0.5
                self.metrics["mae"] = _mean(np.abs(scores - truth), owner)
            else:
                self.metrics |= {
                    "auc": _auc(scores, truth, owner),
                    "log_loss": _mean(losses, owner),
                }

        request = ListRequest(check_count("k", k), inputs.allowed_items(data, candidates))
        lists, _ = held_out.per_user(caller, request)
        for name in lists if len(lists) else ():
            listed = np.searchsorted(users, lists.index)
            self.metrics[f"{name}@{k}"] = _mean(lists[name].to_numpy(), listed)

    def estimate(self, metric: str, among: np.ndarray | None = None) -> Estimate:
        """`metric` over all tested users or a mask of them. It is NaN if they give it nothing."""
        size = len(self.activity)
        users = np.arange(size) if among is None else np.flatnonzero(among)

        def over(sample: np.ndarray) -> float:
            return self.metrics[metric](np.bincount(sample, minlength=size))

        value = over(users)
        if np.isnan(value):
            return Estimate(value, value, value)
        random = np.random.default_rng(0)
        resampled = [over(random.choice(users, len(users))) for _ in range(RESAMPLES)]
        return Estimate(value, *np.nanpercentile(resampled, [2.5, 97.5]))


def _mean(values: np.ndarray, owner: np.ndarray) -> Metric:
    sums, sizes = np.bincount(owner, values), np.bincount(owner)
    return lambda counts: _ratio(counts[: len(sums)] @ sums, counts[: len(sums)] @ sizes)


def _auc(scores: np.ndarray, labels: np.ndarray, owner: np.ndarray) -> Metric:
    _, level = np.unique(scores, return_inverse=True)

    def auc(counts: np.ndarray) -> float:
        yes, no = (np.bincount(level, counts[owner] * x) for x in (labels > 0, labels == 0))
        return _ratio(yes @ (np.cumsum(no) - no / 2), yes.sum() * no.sum())

    return auc


def _ratio(part: Any, whole: Any) -> float:
    return float(part / whole) if whole else np.nan
