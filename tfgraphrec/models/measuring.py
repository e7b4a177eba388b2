"""Keras's loops that change no weight, and the metrics that a model remembers."""

import math
from collections.abc import Sequence
from typing import Any

import tensorflow as tf
import tf_keras as keras

from tfgraphrec._keras import refuse_keras_3
from tfgraphrec.data import Data
from tfgraphrec.graph.sampling import Batch, plain_python
from tfgraphrec.models import inputs
from tfgraphrec.models.evaluation import HeldOut, row_losses
from tfgraphrec.models.network import GraphNetwork
from tfgraphrec.models.optimizers import LazyAdam
from tfgraphrec.options import check_count
from tfgraphrec.serving.caller import ListRequest


class MeasuredNetwork(GraphNetwork):
    """The part of `Recommender` that is compiled, and measured on held-out rows."""

    def __init__(self, data: Data, **settings: Any) -> None:
        super().__init__(data, **settings)
        self._means = {name: keras.metrics.Mean(name) for name in ("loss", *self.loss_names)}
        self._record = Record()

    @property
    def loss_names(self) -> tuple[str, ...]:
        """The parts of the loss that `compute_loss` hands to `report` for the history."""
        return ()

    def make_optimizer(self) -> Any:
        return LazyAdam(self.settings.learning_rate, epsilon=1e-8)

    def report(self, name: str, loss: tf.Tensor, batch: Batch) -> tf.Tensor:
        """Adds a batch's mean `loss` to the epoch's mean, and returns it."""
        self._means[name].update_state(loss, tf.size(batch["user"]))
        return loss

    def compile(self, optimizer: Any = None, **options: Any) -> None:
        """Optional: gives the model another Keras 2 optimizer, or metrics for `evaluate`."""
        refuse_keras_3([optimizer], "optimizers")
        refuse_keras_3(tf.nest.flatten(options.get("metrics")), "metrics")
        if options.get("loss") is not None:
            raise TypeError(f"{self.name}'s TFRS task owns its loss; compile takes none.")
        super().compile(self.make_optimizer() if optimizer is None else optimizer, **options)
        self._record.compile_options = options

    def evaluate(
        self,
        x: Any,
        *,
        k: int = 10,
        candidates: Any = None,
        batch_size: int | None = None,
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
        verbose: int = 0,
        return_dict: bool = True,
    ) -> dict[str, float]:
        """Measures the model on held-out rows, and returns a dict whatever `return_dict` says.

        A rating model gives "rmse" and "mae", a click model "auc", "log_loss" and "row_ndcg@k".
        All give recall, precision, NDCG, MAP and coverage "@k", ranking every item that the user
        has not seen, or just the `candidates`. "loss" is the mean squared error, the log loss,
        or for a retrieval model the BPR loss against one fixed negative per row.
        """
        refuse_keras_3(callbacks or [], "callbacks")
        request = ListRequest(check_count("k", k), inputs.allowed_items(self.data, candidates))
        rows = inputs.locate(self.data, x, targets=True)[0]
        held_out = HeldOut(self.view, rows, self.traits.predicts)
        logs = held_out.pair_metrics(self.caller(), k, batch_size)
        if callbacks or verbose or self._record.compile_options.get("metrics"):
            if self.optimizer is None:
                self.compile()
            batches = held_out.batches(batch_size)
            extra = super().evaluate(
                batches, callbacks=callbacks, verbose=verbose, return_dict=True
            )
            logs = {name: float(value) for name, value in extra.items()} | logs
        logs |= held_out.list_metrics(self.caller(), request)
        if held_out.unseen.mean() > 0.5:
            self._record.remember(self.fingerprint(), {"held_out_rows": len(rows), **logs})
        return logs

    def call(self, batch: Batch, training: bool = False) -> tf.Tensor:
        """Scores a dict of "user" and "item" positions, in which -1 is an unknown id."""
        caller = self.caller() if tf.executing_eagerly() else self._derived.caller
        assert caller is not None, "evaluate and predict compute the node states first"
        return caller.answers.score(batch["user"], batch["item"], batch.get("time"))[0]

    @plain_python
    def test_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        score, reference = self(batch), batch["value"]
        self.compiled_metrics.update_state(reference, score)
        if "negative" in batch:
            reference = self(batch | {"item": batch["negative"]})
        self._means["loss"].update_state(row_losses(self.traits.predicts, score, reference))
        return {m.name: m.result() for m in (self._means["loss"], *self.compiled_metrics.metrics)}

    @plain_python
    def predict_step(self, batch: Batch) -> tf.Tensor:
        return self(batch)

    def make_train_function(self, force: bool = False) -> Any:
        return _quiet(super().make_train_function(force))

    def make_test_function(self, force: bool = False) -> Any:
        return _quiet(super().make_test_function(force))

    def make_predict_function(self, force: bool = False) -> Any:
        return _quiet(super().make_predict_function(force))


def _quiet(function: Any) -> Any:
    """TensorFlow counts the traces of all models' loops as one, and so warns of retracing."""
    function._omit_frequent_tracing_warning = True
    return function


class Record:
    """What a model remembers besides its weights, out of Keras's sight."""

    def __init__(self) -> None:
        self.compile_options: dict[str, Any] = {}
        self._fingerprint, self._metrics = b"", dict[str, float]()

    def remember(self, fingerprint: bytes, metrics: dict[str, float]) -> None:
        self._fingerprint = fingerprint
        self._metrics = {name: value for name, value in metrics.items() if math.isfinite(value)}

    def metrics(self, fingerprint: bytes) -> dict[str, float]:
        """The last held-out metrics, unless the weights have changed since."""
        return self._metrics if fingerprint == self._fingerprint else {}
