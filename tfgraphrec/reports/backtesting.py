"""Replaying the end of a log as production would have met it."""

from typing import Any

import numpy as np
import pandas as pd

from tfgraphrec.data import Data
from tfgraphrec.errors import DataError
from tfgraphrec.models import BuyAgain, ItemKNN, Recommender, Trending
from tfgraphrec.options import check_count
from tfgraphrec.recipes.horizon import span_seconds
from tfgraphrec.reports.comparison import compare


def backtest(
    model: type[Recommender],
    data: Data,
    step: Any = "1D",
    steps: int = 14,
    *,
    k: int = 10,
    exclude_seen: bool = True,
    verbose: str | int = "auto",
    **settings: Any,
) -> pd.DataFrame:
    """Fits once on all before the last `steps`. In each step it recommends, measures and updates.

    Returns a row for each step and model, the baselines too: "step", "start", "model", the number
    of "users" with a held-out positive, and the metrics of `compare`. A step with nothing to
    predict has no rows.

    Args:
        model: A class, such as `gr.LightGCN`.
        settings: The model's. Its horizon is one step unless they say otherwise.
    """
    if not (isinstance(model, type) and issubclass(model, Recommender)):
        raise TypeError(
            "backtest takes a model's class, such as gr.LightGCN, and builds it itself."
        )
    span, log = span_seconds("step", step), data.log
    if not log.time.any():
        raise DataError("A backtest needs times. Name their column with time=.")
    starts = log.time[-1] + 1 - span * np.arange(check_count("steps", steps), -1, -1)
    bounds = np.searchsorted(log.time, starts)
    past = data.with_rows(log.take(slice(bounds[0])))
    if not len(past):
        raise DataError(
            f"No goal event comes before the last {steps} steps. Use fewer, or shorter."
        )
    settings = {"horizon": f"{span}s"} | settings
    kinds = [x for x in (Trending, ItemKNN, BuyAgain)[: 3 - exclude_seen] if x is not model]
    models = [model(past, **settings), *(kind(past, horizon=settings["horizon"]) for kind in kinds)]
    models[0].fit(verbose=verbose)
    tables = []
    for number in np.flatnonzero(np.diff(bounds)):
        events = data.with_rows(log.take(slice(bounds[number], bounds[number + 1])))
        picks = events.rows.take(data.is_positive(events.rows))
        picks = picks.take(~models[0].graph.has_seen(picks) | (not exclude_seen))
        if len(picks):
            table = compare(models, events, k, exclude_seen=exclude_seen).reset_index()
            table.insert(0, "step", number + 1)
            table.insert(1, "start", pd.Timestamp(starts[number], unit="s"))
            table.insert(3, "users", len(np.unique(picks.user)))
            tables.append(table)
        for each in models:
            each.update(events)
    if not tables:
        raise DataError(f"The last {steps} steps hold no positive to predict.")
    return pd.concat(tables, ignore_index=True)
