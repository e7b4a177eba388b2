"""Sampled training: its cost on large generated data, and its accuracy beside whole-graph steps."""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil

import tfgraphrec as gr  # isort: skip

import tensorflow as tf
import tf_keras as keras
from tensorflow_gnn.experimental.sampler import InMemUniformEdgesSampler

from benchmarks.common import Row, apart, chosen, fit, main, median_seconds, peak_mb, pick, show
from benchmarks.generated import MODELS, generated, tables_for
from tfgraphrec.graph.subgraphs import SubgraphSampler

SIZES = {"2M": 2_000_000, "20M": 20_000_000, "100M": 100_000_000}


def tables(size: str) -> dict[str, pd.DataFrame]:
    return generated(SIZES[size], SIZES[size] // 20, SIZES[size] // 100)


class StepClock(keras.callbacks.Callback):
    """Notes when each step ends, and ends the `fit` after `most` of them."""

    def __init__(self, most: int | None) -> None:
        super().__init__()
        self.ends: list[float] = []
        self._most = most

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.ends.append(time.perf_counter())
        self.model.stop_training = len(self.ends) == self._most

    @property
    def figures(self) -> Row:
        """Without the first step, which traces."""
        steps, step = self.params["steps"], float(np.mean(np.diff(self.ends)))
        return {"steps run": len(self.ends), "of": steps, "epoch s": steps * step}


def epoch(name: str, size: str, most_steps: int | None) -> Row:
    """The blend takes no part in these steps, and is left out."""
    model = getattr(gr, name)(gr.Data(**tables_for(name, tables(size))), blend=False)
    model.fit(epochs=1, sampled=True, callbacks=[clock := StepClock(most_steps)], verbose=0)
    return clock.figures | {"peak GB": peak_mb() / 1024}


def epochs(options: argparse.Namespace) -> None:
    for name in chosen(options, MODELS):
        small, large = (apart(epoch, name, size, options.steps) for size in ("2M", "20M"))
        show(f"{name} 2M", small)
        show(f"{name} 20M", large | {"ratio": large["epoch s"] / small["epoch s"]})


def write_events(size: str, path: Path) -> None:
    tables(size)["interactions"][["user", "item"]].to_parquet(path)


def journey(path: Path) -> Row:
    marks = [time.perf_counter()]
    model, clock = gr.LightGCN(gr.Data(path)), StepClock(None)
    needed, before = model.memory_needed(epochs=1, sampled=True), psutil.Process().memory_info().rss
    marks.append(time.perf_counter())
    model.fit(epochs=1, sampled=True, callbacks=[clock], verbose=0)
    marks.append(time.perf_counter())
    model.export(path.with_name("serving"))
    marks.append(time.perf_counter())
    figures: Row = dict(zip(("build s", "fit s", "export s"), np.diff(marks), strict=True))
    sizes = {"peak GB": peak_mb() / 1024, "estimated GB": (before + needed) / 2**30}
    return figures | clock.figures | sizes


def cost(options: argparse.Namespace) -> None:
    """From a file through one sampled epoch of `LightGCN` and its blend to an export."""
    for size in chosen(options, list(SIZES)):
        with tempfile.TemporaryDirectory() as folder:
            apart(write_events, size, path := Path(folder, "events.parquet"))
            show(size, apart(journey, path))


def samplers(options: argparse.Namespace) -> None:
    """The time for one step's users: our whole GraphTensor, and one hop of TF-GNN's sampler."""
    data = gr.Data(tables("2M")["interactions"])
    graph, users = gr.Popular(data).graph, np.arange(0, len(data.user_ids), 8, dtype=np.int32)
    near = SubgraphSampler(graph, np.sort(data.rows.user), 8, np.zeros(len(data.user_ids), "f"))
    hop = InMemUniformEdgesSampler.from_graph_tensor(graph.tensor, "rated", sample_size=20)
    draws = {
        "ours": lambda x: near.surround({"user": x, "edge": -tf.ones_like(x)}, [0, 0])["graph"],
        "TF-GNN": lambda x: hop(tf.RaggedTensor.from_uniform_row_length(x, 1)),
    }
    for label, draw in draws.items():
        function = tf.function(draw, autograph=False)
        show(label, {"ms": 1000 * median_seconds(function, tf.constant(users))})


def accuracy(options: argparse.Namespace) -> None:
    """On the ML-1M splits that `benchmarks.records` and `benchmarks.lightgcn` use."""
    data = gr.datasets.load("ml-1m").data
    for name in chosen(options, ["GCMC", "LightGCN"]):
        share = 0.9 if name == "GCMC" else 0.8
        train, test = data.split(fractions=(share, 1 - share))
        for steps in chosen(options, ["sampled", "whole"]):
            model = getattr(gr, name)(train, horizon="any")
            logs = fit(model, sampled=steps == "sampled")
            show(f"{name} {steps}", logs | pick(model.evaluate(test, k=20), "rmse", "recall@20"))


if __name__ == "__main__":
    main(__doc__, {"epochs": epochs, "cost": cost, "samplers": samplers, "accuracy": accuracy})
