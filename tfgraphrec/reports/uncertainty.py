"""How much a held-out metric owes to the luck of which users were tested."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tfgraphrec.evaluation.held_out import HeldOut, row_losses
from tfgraphrec.metrics.pairs import weighted_auc
from tfgraphrec.models import Recommender, inputs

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

    def __init__(
        self,
        model: Recommender,
        test: Any,
        k: int = 10,
        candidates: Any = None,
        exclude_seen: bool = True,
    ) -> None:
        data, predicts, runner = model.data, model.predicts, model.runner()
        events = inputs.unseen_rows(data, test, f"test data for {model.name}")
        held_out = HeldOut(model.graph, events, predicts, exclude_seen)
        rows = held_out.rows
        users = np.unique(events.user)
        # By id, as another model may have the same users at other positions.
        order = np.argsort(inputs.locate(data, test, targets=False)[1].keys[users])
        place = np.zeros(users[-1] + 1, np.int64)
        place[users[order]] = np.arange(len(users))
        owner = place[rows.user]
        self.activity = np.bincount(data.edges.user, minlength=users[-1] + 1)[users[order]]
        self.metrics: dict[str, Metric] = {}

        if predicts != "affinity":
            pairs = held_out.columns
            scores = runner.score(pairs["user"], pairs["item"], pairs["time"])
            truth = pairs["value"]
            # With implicit feedback, each row's sampled negative follows in the same order.
            owner = np.resize(owner, len(truth))
            losses = np.asarray(row_losses(predicts, scores, truth))
            if predicts == "rating":
                squared = _mean(losses, owner)
                self.metrics["rmse"] = lambda counts: squared(counts) ** 0.5
                self.metrics["mae"] = _mean(np.abs(scores - truth), owner)
            else:
                auc = weighted_auc(truth, scores)
                self.metrics["auc"] = lambda counts: auc(counts[owner])
                self.metrics["log_loss"] = _mean(losses, owner)

        request = inputs.list_request(data, k, exclude_seen, candidates)
        lists, _ = held_out.per_user(runner.recommend, request)
        for name in lists if len(lists) else ():
            self.metrics[f"{name}@{k}"] = _mean(lists[name].to_numpy(), place[lists.index])

    def estimate(self, metric: str, among: np.ndarray | None = None) -> Estimate:
        """`metric` over all tested users or a mask of them. It is NaN if they give it nothing."""
        return self._bootstrap(self.metrics[metric], among)

    def difference(self, other: "Outcomes", metric: str) -> Estimate:
        """This model's `metric` minus that of an `other` on the same test rows."""
        ours, theirs = self.metrics[metric], other.metrics[metric]
        return self._bootstrap(lambda counts: ours(counts) - theirs(counts), None)

    def _bootstrap(self, metric: Metric, among: np.ndarray | None) -> Estimate:
        size = len(self.activity)
        users = np.arange(size) if among is None else np.flatnonzero(among)
        value = metric(np.bincount(users, minlength=size))
        if np.isnan(value):
            return Estimate(value, value, value)
        samples = (np.random.default_rng(n).choice(users, len(users)) for n in range(RESAMPLES))
        resampled = [metric(np.bincount(sample, minlength=size)) for sample in samples]
        return Estimate(value, *np.nanpercentile(resampled, [2.5, 97.5]))


def _mean(values: np.ndarray, owner: np.ndarray) -> Metric:
    sums, sizes = np.bincount(owner, values), np.bincount(owner)
    return lambda counts: _ratio(counts[: len(sums)] @ sums, counts[: len(sums)] @ sizes)


def _ratio(part: Any, whole: Any) -> float:
    return float(part / whole) if whole else np.nan
