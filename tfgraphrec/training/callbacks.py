"""The Keras callbacks behind a recipe: weight averaging and early stopping."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
import tf_keras as keras

from tfgraphrec.layers.tracing import traced

Logs = dict[str, float]
# A smaller relative gain is kept, but does not buy more epochs.
_WORTHWHILE = 5e-4


class MovingAverage:
    """An exponential moving average of weights, with decay min(`decay`, (1 + t) / (10 + t))."""

    def __init__(self, weights: Sequence[tf.Variable], decay: float) -> None:
        self._weights, self._decay = list(weights), decay
        self._averages = [tf.Variable(weight.read_value(), trainable=False) for weight in weights]
        self._step = tf.Variable(0.0, trainable=False)
        self.update = traced(self._update)

    def restart(self) -> None:
        self.update()  # The first call is slow, and Keras would warn of a slow callback.
        self._step.assign(0.0)
        for average, weight in zip(self._averages, self._weights, strict=True):
            average.assign(weight)

    def _update(self) -> None:
        step = self._step.assign_add(1.0)
        rate = 1 - tf.minimum(self._decay, (1 + step) / (10 + step))
        for average, weight in zip(self._averages, self._weights, strict=True):
            # In place: the table of a large graph has no room for two temporary copies.
            tf.raw_ops.ResourceApplyGradientDescent(
                var=average.handle, alpha=-rate, delta=weight - average
            )

    def release(self, *, assign: bool) -> None:
        """Frees the averages now, as Keras holds on to its callbacks. The weights may take them."""
        for average, weight in zip(self._averages, self._weights if assign else (), strict=False):
            weight.assign(average)
        self._averages.clear()
        self.update = self._update

    def swap(self) -> None:
        for average, weight in zip(self._averages, self._weights, strict=True):
            held = weight.read_value()
            weight.assign(average)
            average.assign(held)


class Averaging(keras.callbacks.Callback):
    """Leaves the averaged weights in the model at the end, and between epochs if `watched`.

    Adding to the average reads all weights, which a sampled step does not, so it is done every
    `period` steps.
    """

    _supports_tf_logs = True

    def __init__(self, average: MovingAverage, watched: bool, period: int) -> None:
        super().__init__()
        self._average, self._watched, self._period = average, watched, period
        self._shown: bool | None = None
        self._steps_since = 0

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        # Not before, as another callback may first restore the weights from a backup.
        if self._shown is None:
            self._average.restart()
            self._shown = False
        self._show(False)

    def on_train_batch_end(self, batch: int, logs: Logs | None = None) -> None:
        self._steps_since += 1
        if self._steps_since == self._period:
            self._catch_up()

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        self._catch_up()
        self._show(self._watched)

    def on_train_end(self, logs: Logs | None = None) -> None:
        self._catch_up()
        self._average.release(assign=self._shown is False)
        self._shown = None

    def _catch_up(self) -> None:
        if self._steps_since:
            self._average.update()
        self._steps_since = 0

    def _show(self, averaged: bool) -> None:
        if self._shown not in (None, averaged):
            self._average.swap()
            self._shown = averaged


class Monitor(NamedTuple):
    """Weights, and the validation metric that decides which epoch they are kept from."""

    metric: str
    weights: Sequence[tf.Variable]


class Validation(keras.callbacks.Callback):
    """Adds `val_` metrics to the logs. With monitors, it keeps each one's best weights.

    Independent parts of a model peak at different epochs, so each has its own monitor. Training
    stops when none has gained for `patience` epochs, but not before `least_steps`.
    """

    def __init__(
        self,
        measure: Callable[[], Logs],
        monitors: Sequence[Monitor],
        patience: int | None,
        least_steps: int,
        every: int,
    ) -> None:
        super().__init__()
        self._measure, self._monitors = measure, monitors
        self._patience, self._least_steps, self._every = patience, least_steps, every
        self._best = [-math.inf] * len(monitors)
        self._bar = [-math.inf] * len(monitors)
        self._kept: dict[int, list[tf.Tensor]] = {}
        self._epochs = [0] * len(monitors)
        self._idle = 0

    @property
    def best_epochs(self) -> int:
        """How many epochs the first monitor's best weights had, or 0."""
        return self._epochs[0] if self._epochs else 0

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._idle += 1
        if (epoch + 1) % self._every:
            return
        metrics = self._measure()
        logs.update({f"val_{name}": value for name, value in metrics.items()})
        for number, (metric, weights) in enumerate(self._monitors):
            # Rows may hold nothing for a metric to measure, such as no positive for a list.
            known = math.isfinite(metrics.get(metric, math.nan))
            value = metrics[metric] * (-1 if metric == "loss" else 1) if known else -metrics["loss"]
            if value >= self._best[number]:
                self._best[number], self._epochs[number] = value, epoch + 1
                self._kept[number] = [weight.read_value() for weight in weights]
            if value > self._bar[number]:
                self._bar[number] = value + _WORTHWHILE * abs(value)
                self._idle = 0
        under_way = (epoch + 1) * self.params["steps"] >= self._least_steps
        if self._patience is not None and self._idle >= self._patience and under_way:
            self.model.stop_training = True

    def on_train_end(self, logs: Logs | None = None) -> None:
        while self._kept:
            number, values = self._kept.popitem()
            for weight, value in zip(self._monitors[number].weights, values, strict=True):
                weight.assign(value)


def maximise(callbacks: Sequence[Any]) -> None:
    """Tells Keras's callbacks that a list metric is better when higher. They guess otherwise."""
    for callback in callbacks:
        if not re.search(
            "ndcg|recall|precision|map@|coverage", str(getattr(callback, "monitor", ""))
        ):
            continue
        if isinstance(callback, keras.callbacks.ReduceLROnPlateau):
            callback.mode = "max"
        elif isinstance(callback, keras.callbacks.EarlyStopping):
            callback.monitor_op, callback.min_delta = np.greater, abs(callback.min_delta)
        elif isinstance(callback, keras.callbacks.ModelCheckpoint):
            callback.monitor_op = np.greater
            callback.best = -np.inf if callback.best == np.inf else callback.best
