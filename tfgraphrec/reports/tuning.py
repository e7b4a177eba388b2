"""Searching a model's settings on validation rows, with Optuna."""

import contextlib
import math
import numbers
import sys
import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import pandas as pd
import tf_keras as keras

from tfgraphrec.data import Data
from tfgraphrec.errors import DataError
from tfgraphrec.evaluation.held_out import HeldOut
from tfgraphrec.models import Recommender, inputs
from tfgraphrec.options import check_count
from tfgraphrec.recipes.horizon import as_live, horizon_for, split_latest
from tfgraphrec.recipes.settings import search_ranges
from tfgraphrec.serving.runner import ListRequest

_K, _MOST_USERS = 10, 20_000
# By what a model predicts: the metric of a trial, that of its epochs, and which way is better.
_METRICS = {
    "rating": ("rmse", "val_rmse", "minimize"),
    "probability": ("auc", "val_auc", "maximize"),
    "affinity": (f"ndcg@{_K}", "val_ndcg@20", "maximize"),
}


class Tuned(NamedTuple):
    """The best `model`, and a table of all `trials`: metric, state, seconds and settings."""

    model: Recommender
    trials: pd.DataFrame


def tune(
    model: type[Recommender],
    data: Data,
    minutes: float = 10,
    *,
    trials: int | None = None,
    exclude_seen: bool = True,
    epochs: int | None = None,
    sampled: bool | None = None,
    verbose: str | int = "auto",
    **settings: Any,
) -> Tuned:
    """Tries settings around the recipe's, and returns the best model, trained on all of `data`.

    Trials train on the earlier events and are judged on the latest, or without times on random
    pairs. Keep your test rows out of `data`. The first trial is the recipe itself, and always ends.

    Args:
        model: A class, such as `gr.LightGCN`.
        minutes, trials: The search stops at whichever comes first.
        exclude_seen: As in `evaluate`.
        epochs, sampled: As in `fit`.
        settings: The model's. These are fixed, and not searched.
    """
    if not (isinstance(model, type) and issubclass(model, Recommender) and model.spec.space):
        raise TypeError("tune takes the class of a model that learns, such as gr.LightGCN.")
    if not isinstance(data, Data):
        raise TypeError(f"tune takes a gr.Data; got {type(data).__name__}.")
    if not (isinstance(minutes, numbers.Real) and 0 < float(minutes) < math.inf):
        raise ValueError(f"minutes must be a number above 0; got {minutes!r}.")
    most = math.inf if trials is None else check_count("trials", trials)
    deadline, optuna = time.monotonic() + 60 * minutes, _optuna()
    settings["horizon"] = horizon_for(data, settings.get("horizon"))
    past, later = split_latest(data, settings["horizon"], settings.get("seed", 0))
    best = model(past, **settings)
    if best.distribute_strategy.extended._in_multi_worker_mode():
        raise DataError("Tuning runs on one worker: several would stop at different times.")
    space = {name: x for name, x in model.spec.space.items() if name not in settings}
    ranges, (metric, watched, direction) = (
        search_ranges(best.settings, space),
        _METRICS[best.predicts],
    )
    events = as_live(past, inputs.locate(past, later, targets=True)[0])
    held_out = HeldOut(best.graph, events, best.predicts, exclude_seen)

    table: list[dict[str, Any]] = []
    with _quiet(optuna):
        study = optuna.create_study(
            direction=direction,
            sampler=optuna.samplers.TPESampler(n_startup_trials=5, seed=best.settings.seed),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=8),
        )
        study.enqueue_trial({name: getattr(best.settings, name) for name in ranges})
        while not table or (ranges and len(table) < most and time.monotonic() < deadline):
            trial, start = study.ask(), time.monotonic()
            drawn = {name: _draw(trial, name, *bounds) for name, bounds in ranges.items()}
            candidate = model(past, **settings, **drawn) if table else best
            watcher = _Watcher(trial, watched, deadline if table else math.inf)
            try:
                candidate.fit(epochs=epochs, sampled=sampled, callbacks=[watcher], verbose=0)
            except (_Pruned, FloatingPointError):
                if not table:
                    raise
                value, state = math.nan, "pruned"
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            else:
                value, state = _measure(candidate, held_out, metric, exclude_seen), "complete"
                study.tell(trial, value)
                best = candidate if study.best_trial.number == trial.number else best
            seconds = round(time.monotonic() - start, 1)
            table.append({metric: value, "state": state, "seconds": seconds} | drawn)
            if verbose:
                print(_line(trial.number, metric, value, drawn), file=sys.stderr, flush=True)
    best.update(data)
    if later.is_positive(later.log).any():
        best.fit(later, sampled=sampled, verbose=0)
    return Tuned(best, pd.DataFrame(table).rename_axis("trial"))


class _Pruned(Exception):
    """A trial trails the others, or the time is up."""


class _Watcher(keras.callbacks.Callback):
    def __init__(self, trial: Any, metric: str, deadline: float) -> None:
        super().__init__()
        self._trial, self._metric, self._deadline = trial, metric, deadline

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self._metric in logs:
            self._trial.report(logs[self._metric], epoch)
        if time.monotonic() > self._deadline or self._trial.should_prune():
            raise _Pruned


def _measure(model: Recommender, held_out: HeldOut, metric: str, exclude_seen: bool) -> float:
    """Not by `evaluate`, which would put rows that chose the settings on the model's card."""
    runner, request = model.runner(), ListRequest(_K, exclude_seen=exclude_seen)
    if model.predicts == "affinity":
        logs = held_out.list_metrics(runner.recommend, request, _MOST_USERS)
    else:
        logs = held_out.pair_metrics(runner, _K)
    if not math.isfinite(logs.get(metric, math.nan)):
        raise DataError(f"The validation rows hold nothing to measure {metric} on. Give more data.")
    return logs[metric]


def _draw(trial: Any, name: str, low: float, high: float) -> float:
    suggest = trial.suggest_int if isinstance(low, int) else trial.suggest_float
    return suggest(name, low, high, log=True)


def _line(number: int, metric: str, value: float, drawn: Mapping[str, float]) -> str:
    outcome = "pruned" if math.isnan(value) else f"{metric} {value:.4f}"
    return f"Trial {number}: {outcome} ({', '.join(f'{x}={y:.4g}' for x, y in drawn.items())})"


def _optuna() -> Any:
    try:
        import optuna
    except ImportError as error:
        raise ImportError(
            'Tuning needs Optuna: pip install optuna, or the extra "tune".'
        ) from error
    return optuna


@contextlib.contextmanager
def _quiet(optuna: Any) -> Iterator[None]:
    usual = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(usual)
