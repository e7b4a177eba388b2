"""Sampled training: its cost on large generated data, and its accuracy beside whole-graph steps."""

import argparse
import tempfile
import time
from typing import Any

import numpy as np

import tfgraphrec as gr  # isort: skip

import tensorflow as tf
import tf_keras as keras
from tensorflow_gnn.experimental.sampler import InMemUniformEdgesSampler

from benchmarks.common import Row, apart, chosen, fit, main, median_seconds, peak_mb, pick, show
from benchmarks.generated import MODELS, generated, tables_for
from tfgraphrec.graph.subgraphs import SubgraphSampler

SIZES = {"2M": 2_000_000, "20M": 20_000_000}


class StepClock(keras.callbacks.Callback):
    """Notes the CPU time at which each step ends, and stops after `most` of them."""

    def __init__(self, most: int | None) -> None:
        super().__init__()
        self.ends: list[float] = []
        self._most = most

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.ends.append(time.process_time())
        self.model.stop_training = len(self.ends) == self._most


def journey(name: str, size: str, most_steps: int | None) -> None:
    """From DataFrames through one sampled epoch to an export. Times are CPU seconds."""
    rows = SIZES[size]
    tables, marks = generated(rows, rows // 20, rows // 100), [time.process_time()]
    data = gr.Data(**tables_for(name, tables))
    del tables
    model, clock = getattr(gr, name)(data), StepClock(most_steps)
    marks.append(time.process_time())
    model.fit(epochs=1, sampled=True, callbacks=[clock], verbose=0)
    marks.append(time.process_time())
    with tempfile.TemporaryDirectory() as folder:
        model.export(folder)
    marks.append(time.process_time())
    steps, step = clock.params["steps"], float(np.mean(np.diff(clock.ends)))
    figures: Row = dict(zip(("build s", "fit s", "export s"), np.diff(marks), strict=True))
    figures |= {"steps run": len(clock.ends), "of": steps, "step s": step, "epoch s": steps * step}
    figures["peak GB"] = peak_mb() / 1024
    figures["estimated GB"] = model.memory_needed(sampled=True) / 2**30
    show(f"{name} {size} ({len(data):,} rows)", figures)


def cost(options: argparse.Namespace) -> None:
    for size in chosen(options, list(SIZES)):
        for name in chosen(options, MODELS):
            apart(journey, name, size, options.steps)


def samplers(options: argparse.Namespace) -> None:
    """The time for one step's users: our whole GraphTensor, and one hop of TF-GNN's sampler."""
    data = gr.Data(generated(2_000_000, 100_000, 20_000)["interactions"])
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
    main(__doc__, {"cost": cost, "samplers": samplers, "accuracy": accuracy})
