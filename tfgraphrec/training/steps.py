"""The steps of Keras's `fit` that train the graph parts: their batches, and what each does."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras as keras

from tfgraphrec.data import Rows
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.sampling import (
    Batch,
    NegativeSampler,
    Partition,
    hide_edges,
    partition_evenly,
    thin,
    training_batches,
)
from tfgraphrec.graph.schema import with_edges
from tfgraphrec.graph.subgraphs import SubgraphSampler
from tfgraphrec.layers.tracing import Slots
from tfgraphrec.parts.assembly import Assembly
from tfgraphrec.parts.part import Pairs
from tfgraphrec.parts.prior import Predicts, as_targets
from tfgraphrec.parts.step import Step
from tfgraphrec.parts.tables import tables_in
from tfgraphrec.recipes.settings import Settings
from tfgraphrec.training.optimizers import descend
from tfgraphrec.training.schedule import Schedule


class Steps:
    """The edges are in variables, so one traced step serves every graph with the same nodes.

    The history's "loss" is the quantity that validation calls so; "objective" is what is minimised.
    """

    def __init__(self, assembly: Assembly, settings: Settings) -> None:
        self._assembly, self._settings, self._edges = assembly, settings, Slots()
        names = [name for part in assembly.graph_parts for name in part.loss_names]
        self.means = {name: keras.metrics.Mean(name) for name in ("loss", "objective", *names)}

    @property
    def weights(self) -> list[tf.Variable]:
        weights = (x for part in self._assembly.graph_parts for x in part.trainable_weights)
        return list({weight.ref(): weight for weight in weights}.values())

    def batches(
        self, graph: ModelGraph, rows: Rows, schedule: Schedule, first_epoch: int
    ) -> Callable[[tf.distribute.InputContext], tf.data.Dataset]:
        """Makes `graph` the one that steps read, and gives their batches of the sorted `rows`."""
        data, assembly, self._nodes = graph.data, self._assembly, graph.without_edges
        self._distinct = data.feedback != "label" or graph.positives_only
        self._edges.write((graph.edges, np.float32(len(data))))
        negatives = any(part.needs_negatives for part in assembly.graph_parts)
        complete = [NegativeSampler.of(data).add_to] if negatives else []
        partition: Callable[[tf.Tensor], Partition]
        partition = functools.partial(partition_evenly, len(rows), schedule.batches)
        if schedule.parts:
            sampler = SubgraphSampler(
                graph, rows.user, schedule.parts, assembly.prior(graph).user_bias
            )
            partition, complete = sampler.partition, [*complete, sampler.surround]
        columns = _columns(graph, rows, assembly.predicts)
        seed = (self._settings.seed, first_epoch)
        return functools.partial(
            training_batches, columns, partition, schedule.batches, complete, seed
        )

    def release(self) -> None:
        """Lets go of the edges until the next `batches`. A step must then be traced again."""
        self._edges = Slots()

    def step_of(self, batch: Batch, task: Any = None) -> Step:
        (edges, row_count), settings = self._edges.read(), self._settings
        graph = whole = batch["graph"] if "graph" in batch else with_edges(self._nodes, edges)
        # Among the few raters that a sample gives an item, the target would stand out.
        if settings.hide_targets or "graph" in batch:
            graph = hide_edges(graph, batch["edge"])
        if settings.thinning:
            graph = thin(graph, settings.thinning, settings.seed + 1)
        return Step(
            graph=graph,
            unmasked=whole,
            pairs=Pairs(batch["user"], batch["item"], batch.get("time"), self._distinct),
            value=batch["value"],
            positive=batch["positive"],
            negative=batch.get("negative"),
            has_negative=batch.get("has_negative"),
            row_count=row_count,
            task=task,
            report=lambda name, value: self.means[name].update_state(value, tf.size(batch["user"])),
        )

    def loss(self, step: Step) -> tf.Tensor:
        return tf.add_n([part.loss(step) for part in self._assembly.graph_parts])

    def take(self, batch: Batch, optimizer: Any, task: Any) -> dict[str, tf.Tensor]:
        """Trains on one batch, and returns the epoch's means so far."""
        step, sampled = self.step_of(batch, task), "graph" in batch
        tables = [table for table in tables_in(self._assembly.graph_parts) if table.l2]
        with tf.GradientTape() as tape:
            loss = self.loss(step)
            penalties = [
                x.sampled_penalty(step.unmasked) if sampled else x.l2 * tf.nn.l2_loss(x.table)
                for x in tables
            ]
            total = tf.add_n([loss, *penalties])
        step.report("objective", loss)
        descend(optimizer, tape, total, self.weights, sparse=sampled)
        logs = {x.name: x.result() for x in [*self.means.values(), *(task.metrics if task else ())]}
        return logs | (
            {"rmse": tf.sqrt(logs["loss"])} if self._assembly.predicts == "rating" else {}
        )


def _columns(graph: ModelGraph, rows: Rows, predicts: Predicts) -> Batch:
    """The `rows` as tensors. If they are the graph's edges, it has most of those already."""
    if rows is graph.edge_rows and predicts == "affinity" and graph.data.goal_kinds.all():
        user, item, _, liked, *_ = graph.edges
        edge = tf.range(len(rows))
        return {"user": user, "item": item, "value": liked, "positive": liked, "edge": edge}
    columns = {
        "user": rows.user,
        "item": rows.item,
        "value": as_targets(graph.data, rows, predicts).value,
        "positive": graph.is_liked(rows).astype(np.float32),
        "edge": graph.edge_of(rows),
    } | ({"time": rows.time} if graph.timed else {})
    return tf.nest.map_structure(tf.constant, columns)
