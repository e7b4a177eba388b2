"""`fit`: Keras's training loop over a model's graph, with the recipe's callbacks."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf
import tensorflow_gnn as tfgnn
import tf_keras as keras

from tfgraphrec._keras import refuse_keras_3
from tfgraphrec.data import Data, Rows
from tfgraphrec.data.rows import order_by
from tfgraphrec.errors import DataError
from tfgraphrec.graph.sampling import (
    Batch,
    Deal,
    NegativeSampler,
    SharedNegatives,
    deal_evenly,
    hide_edges,
    plain_python,
    shared_negatives,
    thin,
    training_batches,
)
from tfgraphrec.graph.subgraphs import PASSES, Neighbourhoods
from tfgraphrec.layers.propagation import forward_only
from tfgraphrec.memory import check_memory
from tfgraphrec.models import inputs
from tfgraphrec.models.callbacks import Averaging, Monitor, MovingAverage, Progress, Validation
from tfgraphrec.models.evaluation import HeldOut, as_targets, row_uniforms
from tfgraphrec.models.measuring import MeasuredNetwork
from tfgraphrec.models.optimizers import build_optimizer
from tfgraphrec.models.schedule import MOST_WHOLE_ROWS, Schedule, bytes_needed
from tfgraphrec.options import check_count
from tfgraphrec.serving.caller import ListRequest

VALIDATION_K = 20
# Validation lists are made for as many users as this many scores allow.
_VALIDATION_SCORES = 2e8
# With fewer validation rows than this, stopping on them would be stopping on noise.
_LEAST_VALIDATION_ROWS = 20
_EPOCHS_WITHOUT_VALIDATION = 40


class TrainedNetwork(MeasuredNetwork):
    """The part of `Recommender` that trains it."""

    def __init__(self, data: Data, **settings: Any) -> None:
        super().__init__(data, **settings)
        self._epochs_run = 0

    @property
    def draws_negatives(self) -> bool:
        """Whether each row of a batch comes with a "negative" and the weight "has_negative"."""
        return False

    @property
    def is_chief(self) -> bool:
        """False on all but the first of several workers."""
        return self.distribute_strategy.extended.should_checkpoint is not False

    def prepare_weights(self) -> None:
        """Sets the weights that are solved for and not trained, before each `fit`."""

    def finish_weights(self) -> None:
        """Sets the weights that follow from the trained ones, after each `fit`."""

    def monitors(self) -> list[Monitor]:
        return [Monitor(f"ndcg@{VALIDATION_K}", True, list(self.parameters.values()))]

    def rows_to_set_aside(self, rows: Rows) -> np.ndarray:
        """A mask of validation rows. It goes by pair, so that a second `fit` picks the same."""
        count = max(len(rows), 1)
        share = min(np.clip(2000 / count, 0.05, 0.1), 30_000 / count)
        return row_uniforms(rows, self.settings.seed) < share

    def validate(self, held_out: HeldOut) -> dict[str, float]:
        """The metrics of one epoch. Lists are as retrieved, without the decoder's say."""
        logs = held_out.pair_metrics(self.caller(), VALIDATION_K)
        most_users = max(int(_VALIDATION_SCORES / len(self.data.item_ids)), 500)
        lists = held_out.list_metrics(
            self.caller(), ListRequest(VALIDATION_K, short_list=0), most_users
        )
        return logs | {name: x for name, x in lists.items() if name.startswith(("recall", "ndcg"))}

    def batch_graph(self, batch: Batch) -> tfgnn.GraphTensor:
        """The graph that the batch's positions refer to: its own sample, or the whole one."""
        return batch.get("graph", self.view.graph)

    def training_graph(self, batch: Batch, training: bool) -> tfgnn.GraphTensor:
        """The graph that the encoder may read in order to predict `batch`."""
        graph, settings = self.batch_graph(batch), self.settings
        # Among the few raters that a sample gives an item, the target would stand out.
        if settings.hide_targets or "graph" in batch:
            graph = hide_edges(graph, batch["edge"])
        if settings.thinning and training:
            graph = thin(graph, settings.thinning, settings.seed + 1)
        return graph

    def shared_negatives(self, batch: Batch, users: tf.Tensor) -> SharedNegatives:
        settings = self.settings
        return shared_negatives(
            self.batch_graph(batch), users, settings.negatives, settings.seed + 11
        )

    def fit(
        self,
        x: Any = None,
        y: None = None,
        *,
        validation_data: Any = None,
        epochs: int | None = None,
        batch_size: int | None = None,
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
        verbose: str | int = "auto",
        initial_epoch: int = 0,
        validation_freq: int = 1,
        sampled: bool | None = None,
    ) -> keras.callbacks.History:
        """Trains, going on from the present weights.

        Args:
            x: Rows of the model's graph, by default all: a `Data`, a DataFrame, or a
                `tf.data.Dataset` of dicts of the same columns.
            validation_data: Rows to stop on and choose the best weights by. They never enter the
                graph. Without them and without `epochs`, a recipe that stops early sets some of
                `x` aside, and returns them to the graph afterwards.
            epochs: Run exactly this many, in place of the recipe's schedule.
            verbose: "auto" for one progress bar, 0 for silence, 1 or 2 for Keras's own logs.
            sampled: Whether a step reads a sample of the graph or all of it. By default it samples
                above five million rows, unless the recipe is a paper's.
        """
        if y is not None:
            raise TypeError("fit takes no labels. Write fit(train, validation_data=valid).")
        callbacks = list(callbacks or [])
        refuse_keras_3(callbacks, "callbacks")
        if not self.parameters:
            return keras.callbacks.History()  # A baseline is complete as soon as it is built.
        rows, whole, settings = inputs.rows_in_graph(self.data, x), self.view, self.settings
        stops_early = epochs is None and settings.patience is not None
        epochs = check_count("epochs", settings.max_epochs if epochs is None else epochs, 0)
        every = check_count("validation_freq", validation_freq)
        held = None
        if validation_data is not None:
            held = inputs.rows_outside_graph(self.data, validation_data, "validation data")
        self._check_memory(batch_size, sampled)
        ours: list[keras.callbacks.Callback] = []
        try:
            if held is None and stops_early:
                rows, held = self._set_aside(rows)
                if held is None:
                    epochs, stops_early = min(epochs, _EPOCHS_WITHOUT_VALIDATION), False
            rows = self._training_rows(rows)
            schedule = self._schedule(rows, batch_size, sampled)
            self._prepare(rows)
            batches, steps = self._batches(rows, schedule), schedule.steps
            del rows
            if settings.averaging:
                average = MovingAverage(list(self.parameters.values()), settings.averaging)
                watched = held is not None or bool(callbacks)
                ours.append(Averaging(average, watched, steps // PASSES if schedule.parts else 1))
            if held is not None:
                held_out = HeldOut(self.view, held, self.traits.predicts)
                ours.append(
                    Validation(
                        lambda: _agreed(self.distribute_strategy, self.validate(held_out)),
                        self.monitors() if settings.patience else [],
                        patience=settings.patience if stops_early else None,
                        least_epochs=math.ceil(settings.least_steps / steps),
                        every=every,
                    )
                )
            if verbose == "auto" and self.is_chief:
                ours.append(Progress(self.name, stops_early))
            history = super().fit(
                batches,
                steps_per_epoch=steps,
                epochs=epochs,
                initial_epoch=initial_epoch,
                callbacks=ours + callbacks,
                verbose=0 if verbose == "auto" else verbose,
            )
            self._epochs_run += len(history.epoch)
        finally:
            # After an interrupt Keras has not called these, and a second call does nothing.
            for callback in ours:
                callback.on_train_end()
            if self.view is not whole:
                self._show(whole)
            with forward_only():
                self.finish_weights()
        return history

    @plain_python
    def train_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        with tf.GradientTape() as tape:
            loss = self.report("loss", self.compute_loss(batch, training=True), batch)
            if "graph" in batch:
                penalties = [t.sampled_penalty(batch["graph"]) for t in self._tables() if t.l2]
            else:
                penalties = self.losses
            total = tf.add_n([loss, *penalties])
        self.descend(self.optimizer, tape, total, self.main_weights(), batch)
        unused = [] if self.compiled_metrics is None else self.compiled_metrics.metrics
        return {metric.name: metric.result() for metric in self.metrics if metric not in unused}

    def build_optimizers(self) -> None:
        build_optimizer(self.optimizer, self.main_weights())

    def main_weights(self) -> list[tf.Variable]:
        """The weights that the compiled optimizer trains."""
        return self.trainable_variables

    @staticmethod
    def descend(
        optimizer: Any, tape: tf.GradientTape, loss: tf.Tensor, weights: list, batch: Batch
    ) -> None:
        """One step down the mean of the replicas' `loss`."""
        share = tf.constant(1 / tf.distribute.get_strategy().num_replicas_in_sync)
        pairs = zip(tape.gradient(loss, weights, share), weights, strict=True)
        # A whole-graph step touches most rows of a table, and then the dense update is the faster.
        shaped = (lambda gradient: gradient) if "graph" in batch else tf.convert_to_tensor
        optimizer.apply_gradients([(shaped(g), w) for g, w in pairs if g is not None])

    def _set_aside(self, rows: Rows) -> tuple[Rows, Rows | None]:
        """Takes validation rows out of `rows` and out of the graph, if there are enough."""
        data, aside = self.data, self.rows_to_set_aside(rows)
        if aside.sum() < _LEAST_VALIDATION_ROWS or not data.is_positive(rows)[~aside].any():
            return rows, None
        stay = ~pd.Index(data.rows.pairs()).isin(rows.pairs()[aside])
        self._show(self.view.with_rows(data.rows.take(stay)))
        return rows.take(~aside), rows.take(aside)

    def memory_needed(self, *, sampled: bool | None = None, batch_size: int | None = None) -> int:
        """An estimate of the bytes that `fit` with these arguments adds to the process."""
        schedule = self._schedule(self.data.rows, batch_size, sampled)
        weights = sum(weight.shape.num_elements() for weight in self.parameters.values())
        return bytes_needed(self.data, weights, schedule, self.traits.social)

    def _check_memory(self, batch_size: int | None, sampled: bool | None) -> None:
        needed = self.memory_needed(sampled=sampled, batch_size=batch_size)
        remedy = "Use a lower batch_size, narrower widths, fewer rows or a larger machine."
        if self.memory_needed(sampled=True) < needed:
            remedy = "Pass fit(sampled=True) and no batch_size: its steps read part of the graph."
        check_memory(needed, f"Training {self.name} on {len(self.data):,} rows", remedy)

    def _schedule(self, rows: Rows, batch_size: int | None, sampled: bool | None) -> Schedule:
        size = None if batch_size is None else check_count("batch_size", batch_size)
        replicas = self.distribute_strategy.num_replicas_in_sync
        if sampled is None:
            sampled = len(self.data) > MOST_WHOLE_ROWS and self.settings.recipe != "paper"
        return Schedule.of(self.settings, rows.user, size, sampled, replicas)

    def _training_rows(self, rows: Rows) -> Rows:
        data = self.data
        if self.view.positives_only:
            rows = data.edges if rows is data.rows else data.with_rows(rows).edges
            rows = rows.take(data.is_positive(rows))
        if not len(rows):
            raise DataError("There are no rows to train on. Pass data with at least one positive.")
        return rows.take(order_by(rows.user, rows.item))

    def _prepare(self, rows: Rows) -> None:
        """Readies the weights and optimizers for training on `rows`."""
        if self.fingerprint() == self._initial_fingerprint:
            reached = self.view.reached(rows)
            for table in self._tables():
                table.clear(~reached[table.node_set_name])
        with forward_only():
            self.prepare_weights()
        if self.optimizer is None:
            self.compile()
        with self.distribute_strategy.scope():
            self.build_optimizers()

    def _batches(self, rows: Rows, schedule: Schedule) -> Any:
        data, view = self.data, self.view
        columns = {
            "user": rows.user,
            "item": rows.item,
            "value": as_targets(data, rows, self.traits.predicts).value,
            "positive": data.is_positive(rows).astype(np.float32),
            "edge": view.edge_of(rows),
        } | ({"time": rows.time} if self.timed else {})
        tensors = tf.nest.map_structure(tf.constant, columns)
        complete = [NegativeSampler.of(data).add_to] if self.draws_negatives else []
        deal: Callable[[tf.Tensor], Deal]
        deal = functools.partial(deal_evenly, len(rows), schedule.batches)
        if schedule.parts:
            near = Neighbourhoods(view, rows.user, schedule.parts, self.fallback().user_bias)
            deal, complete = near.deal, [*complete, near.surround]
        seed = self.settings.seed, self._epochs_run
        return self.distribute_strategy.distribute_datasets_from_function(
            functools.partial(training_batches, tensors, deal, schedule.batches, complete, seed)
        )


def _agreed(strategy: tf.distribute.Strategy, logs: dict[str, float]) -> dict[str, float]:
    """The mean of the workers' metrics. A worker that stopped alone would hang the others."""
    values = tf.constant(list(logs.values()), tf.float64)
    spread = strategy.experimental_distribute_values_from_function(lambda _: values)
    return dict(zip(logs, strategy.reduce("MEAN", spread, None).numpy().tolist(), strict=True))
