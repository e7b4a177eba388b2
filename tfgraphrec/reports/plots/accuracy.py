"""Held-out accuracy with its uncertainty: by model, and by how active the users are."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from tfgraphrec.reports.comparison import Models, by_name
from tfgraphrec.reports.plots.canvas import color, label, metric_title, panels, styled
from tfgraphrec.reports.uncertainty import Outcomes

_GROUPS = 5
_INTERVALS = "95% confidence intervals, from resampling users"


@styled()
def comparison(
    models: Models,
    test: Any,
    k: int = 10,
    *,
    metrics: Sequence[str] | None = None,
    candidates: Any = None,
) -> Figure:
    """The figures of `gr.compare`, with 95% confidence intervals.

    Args:
        metrics: Columns of `gr.compare`; by default RMSE or AUC, and NDCG.
    """
    outcomes = {name: Outcomes(x, test, k, candidates) for name, x in by_name(models).items()}
    shown = _shown(outcomes, metrics, k)
    figure, axes = panels(len(shown), 4.4, 1.2 + 0.45 * len(outcomes), sharey=True)
    for panel, metric in zip(axes, shown, strict=True):
        for row, results in enumerate(outcomes.values()):
            if metric in results.metrics:
                value, low, high = results.estimate(metric)
                panel.plot([low, high], [row, row], color=color(row), linewidth=2)
                panel.plot(value, row, "o", color=color(row))
                panel.text(value, row - 0.2, f"{value:.3f}", ha="center", fontsize="small")
        panel.set_title(metric_title(metric))
        panel.margins(x=0.1)
        panel.grid(axis="x")
    axes[0].set_yticks(range(len(outcomes)), map(label, outcomes))
    axes[0].set_ylim(len(outcomes) - 0.5, -0.8)
    figure.supxlabel(_INTERVALS, fontsize="small")
    return figure


@styled()
def by_activity(
    models: Models,
    test: Any,
    k: int = 10,
    *,
    metrics: Sequence[str] | None = None,
    candidates: Any = None,
) -> Figure:
    """Accuracy for users with few to many interactions, in groups of about equal size.

    It takes the arguments of `comparison`. Users with no interactions are a group of their own.
    """
    outcomes = {name: Outcomes(x, test, k, candidates) for name, x in by_name(models).items()}
    shown = _shown(outcomes, metrics, k)
    groups = _groups(np.concatenate([results.activity for results in outcomes.values()]))
    figure, axes = panels(len(shown), 5.0, 3.6)
    lines = {}
    for panel, metric in zip(axes, shown, strict=True):
        for number, (name, results) in enumerate(outcomes.items()):
            if metric in results.metrics:
                masks = [(results.activity >= a) & (results.activity <= b) for a, b in groups]
                value, low, high = zip(*(results.estimate(metric, x) for x in masks), strict=True)
                # A little apart, so that no interval hides another.
                places = np.arange(len(groups)) + 0.05 * (number - (len(outcomes) - 1) / 2)
                panel.vlines(places, low, high, color=color(number))
                (lines[name],) = panel.plot(places, value, "o-", color=color(number))
        panel.set_xticks(range(len(groups)), [f"{a}–{b}" if a < b else f"{a}" for a, b in groups])
        panel.set(title=metric_title(metric), xlabel="a user's interactions in training")
        panel.grid(axis="y")
    figure.legend(lines.values(), list(map(label, lines)), loc="outside right center")
    figure.supxlabel(_INTERVALS, fontsize="small")
    return figure


def _shown(outcomes: dict[str, Outcomes], wanted: Sequence[str] | None, k: int) -> list[str]:
    known = list(dict.fromkeys(name for results in outcomes.values() for name in results.metrics))
    if wanted is None:
        wanted = [name for name in ("rmse", "auc", f"ndcg@{k}") if name in known]
    wanted = [wanted] if isinstance(wanted, str) else list(wanted)
    if not wanted or not set(wanted) <= set(known):
        raise ValueError(f"These models and rows give the metrics {known}; got {wanted}.")
    return wanted


def _groups(activity: np.ndarray) -> list[tuple[int, int]]:
    """The least and the most activity in each group."""
    active = activity[activity > 0]
    cuts = np.quantile(active, np.arange(_GROUPS) / _GROUPS, method="lower") if len(active) else []
    bounds = np.unique([activity.min(), *cuts, activity.max() + 1])
    return [(int(low), int(high) - 1) for low, high in itertools.pairwise(bounds)]
