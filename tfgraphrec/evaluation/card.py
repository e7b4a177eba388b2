"""The held-out figures that go on a model's card, and when they stop being true of it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tfgraphrec.data import Rows
from tfgraphrec.evaluation.held_out import HeldOut
from tfgraphrec.evaluation.overlap import in_graph
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.parts.assembly import Assembly
from tfgraphrec.serving.cache import Basis
from tfgraphrec.serving.pipeline import Pipeline
from tfgraphrec.serving.runner import ListRequest, Runner
from tfgraphrec.training.record import Record

Figures = dict[str, dict[str, float]]


class Card:
    """The last figures that were measured on rows that the model had not seen in any way."""

    def __init__(self, assembly: Assembly) -> None:
        self._assembly = assembly
        self._fingerprint, self._is_latest = b"", False
        self._report: dict[str, Any] | None = None
        self._baselines: Callable[[], Figures] | None = None

    def offer(
        self,
        graph: ModelGraph,
        record: Record,
        events: Rows,
        request: ListRequest,
        metrics: dict[str, float],
        fallback: str,
    ) -> None:
        """Keeps the `metrics` if they are held out. `fallback` names the unknown user's list."""
        data, events = graph.data, events.where(graph.data.is_goal(events))
        forgotten = record.trained_on(events) & ~graph.has_seen(events)
        seen = in_graph(data, events) | forgotten | record.tuned_on(events)
        self._is_latest = request.allowed is None and not seen.any()
        if not self._is_latest:
            return
        self.carry(
            {
                "split": _split(graph, events),
                "held_out_rows": len(events),
                "lists": "leave out seen items" if request.exclude_seen else "include seen items",
                "metrics": {name: x for name, x in metrics.items() if math.isfinite(x)},
            }
        )
        # Only a save or an export needs them.
        self._baselines = lambda: self._fallback_figures(graph, events, request, fallback)

    def set_baselines(self, figures: Figures) -> None:
        """For the rows that were offered last."""
        if self._is_latest:
            self._baselines = lambda: figures

    def report(self) -> dict[str, Any] | None:
        """The figures, unless the weights have changed since."""
        if self._report is None or self._fingerprint != self._assembly.fingerprint():
            return None
        if self._baselines is not None:
            self._report["baselines"], self._baselines = self._baselines(), None
        return self._report

    def carry(self, report: dict[str, Any] | None, since: str = "") -> None:
        """Makes `report` that of the present weights, saying what has happened `since`."""
        if report is not None and since and since not in report.get("since_then", []):
            report = report | {"since_then": [*report.get("since_then", []), since]}
        self._report = report
        self._fingerprint = self._assembly.fingerprint()
        self._baselines = None

    def _fallback_figures(
        self, graph: ModelGraph, events: Rows, request: ListRequest, name: str
    ) -> Figures:
        ours = self._assembly
        pipeline = Pipeline(Assembly([], ours.predicts, ours.prior, False, 0), graph, Basis.PRIOR)
        pipeline.cache.load(graph, b"")
        runner = Runner(pipeline)
        held_out = HeldOut(graph, events, ours.predicts, request.exclude_seen)
        figures = {name: held_out.list_metrics(runner.recommend, request)}
        if ours.predicts != "affinity" and graph.data.feedback != "implicit":
            scores = held_out.pair_metrics(runner, request.k)
            figures["Biases"] = {key: x for key, x in scores.items() if math.isfinite(x)}
        return figures if ours.parts else {}


def _split(graph: ModelGraph, events: Rows) -> str:
    log = graph.data.log
    if not events.time.all() or not graph.now:
        return "rows that are not known to be later than the model's"
    first, last = (np.datetime64(int(x), "s") for x in (events.time.min(), events.time.max()))
    if events.time.min() >= graph.now:
        return f"events after all of the model's, from {first} to {last}"
    latest = np.zeros(max(len(graph.data.user_ids), events.user.max() + 1), np.int64)
    np.maximum.at(latest, log.user, log.time)
    if (events.time >= latest[events.user]).all():
        return "each user's latest events"
    return "rows from the same period as the model's, which flatters it"
