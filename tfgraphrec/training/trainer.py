"""`fit`: train on the past, stop and learn the blend on what followed, then train on that too."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import tensorflow as tf
import tf_keras as keras

from tfgraphrec.data import Rows
from tfgraphrec.data.rows import among
from tfgraphrec.errors import DataError
from tfgraphrec.graph.model_graph import ModelGraph, evidence_in
from tfgraphrec.layers.gradients import forward_only
from tfgraphrec.memory import free_garbage
from tfgraphrec.parts import sequence
from tfgraphrec.parts.assembly import Assembly
from tfgraphrec.parts.tables import item_tables, tables_in
from tfgraphrec.recipes.horizon import ANY, seconds
from tfgraphrec.recipes.settings import Settings
from tfgraphrec.training import hold_out
from tfgraphrec.training.blend import MOST_LISTS, Examples, train_blend
from tfgraphrec.training.callbacks import Averaging, Monitor, MovingAverage, Validation, maximise
from tfgraphrec.training.hold_out import HoldOut
from tfgraphrec.training.optimizers import LazyAdam, agreed, build_optimizer
from tfgraphrec.training.progress import Progress
from tfgraphrec.training.record import Record
from tfgraphrec.training.schedule import MOST_KEPT_MOMENTS, Planner
from tfgraphrec.training.sequence import SequenceTrainer
from tfgraphrec.training.steps import Steps

_EPOCHS_WITHOUT_VALIDATION = 40
_UNTRAINED_SHARE, _UNTRAINED_LISTS = 0.1, 1000


class Validator(Protocol):
    """What the trainer asks about the present weights, on a graph of its own."""

    def metrics(
        self, graph: ModelGraph, scored: Rows, listed: Rows
    ) -> Callable[[], dict[str, float]]:
        """A function that measures the network on held-out rows."""

    def examples(
        self, graph: ModelGraph, wanted: Rows, most: int, allowed: np.ndarray | None
    ) -> list[Examples]:
        """At most so many lists of candidates that hold some `wanted` rows, of `allowed` items."""


class Job(NamedTuple):
    """The arguments of one `fit`. `rows` and `validation` are None if the caller gave none."""

    graph: ModelGraph
    rows: Rows | None
    validation: Rows | None
    epochs: int | None
    planner: Planner
    callbacks: Sequence[keras.callbacks.Callback]
    verbose: str | int
    initial_epoch: int
    validation_freq: int


class Trainer:
    """Trains an assembly through the `fit` of the Keras `model` that holds it.

    Args:
        initial_weights: Gives the weights of an untrained model, by name.
        forget_graph: Frees what the model has computed for the graph that it was last asked about.
    """

    def __init__(
        self,
        model: keras.Model,
        assembly: Assembly,
        settings: Settings,
        initial_weights: Callable[[], dict[str, tf.Variable]],
        forget_graph: Callable[[], None],
    ) -> None:
        self._model, self._assembly, self._settings = model, assembly, settings
        self._initial_weights, self._forget_graph = initial_weights, forget_graph
        self.steps, self.record, self.epochs_run = Steps(assembly, settings), Record(), 0
        self.untrained = assembly.fingerprint()
        self.compile_options: dict[str, Any] = {}
        self._learner: SequenceTrainer | None = None  # The stages of one `fit` share its moments.

    def is_fine_tuning(self, job: Job) -> bool:
        """Whether the job leaves out rows that the model has been trained on."""
        if job.rows is None or job.validation is not None:
            return False
        pairs = job.graph.data.rows.pairs()
        return bool(
            (
                among(pairs, self.record.trained_pairs) & ~among(pairs, np.sort(job.rows.pairs()))
            ).any()
        )

    def fit(self, job: Job, validator: Validator) -> keras.callbacks.History:
        data, log = job.graph.data, job.graph.data.log
        if self._assembly.fingerprint() != self.untrained and not len(self.record.trained_pairs):
            self.record = self.record.with_trained(log)  # Weights from elsewhere may know any row.
        record = self.record
        trained, asked = record.trained_on(log), np.ones(len(log), bool)
        if job.rows is not None:
            asked = among(log.pairs(), np.sort(job.rows.pairs())) | ~data.is_goal(log)
        # Training on new rows alone would make the model forget the old.
        rehearsed = among(log.pairs(), record.trained_pairs)
        fine_tuning = self.is_fine_tuning(job)
        stops_early = job.epochs is None and self._settings.patience is not None

        def hold(eligible: np.ndarray) -> HoldOut | None:
            scores = self._assembly.predicts != "affinity"
            return hold_out.hold_out(data, self._settings, eligible, scores)

        held, before = None, None
        if job.validation is not None:
            held = hold_out.given(data, self._settings, job.validation)
        elif not fine_tuning and (stops_early or self._assembly.learns_blend):
            held = hold(asked & ~trained)
            if held is None and stops_early and trained.any() and (held := hold(asked)):
                # It has seen every row, so only a fresh start leaves it any to stop on.
                before = {name: tf.identity(x) for name, x in self._assembly.weights.items()}
                self._reset(self._initial_weights(), Record())
        label, shown = self._model.name, job.verbose == "auto" and self._model.is_chief
        progress = Progress(label, shown, stops_early and held is not None)
        try:
            events = log.where(asked | rehearsed)
            if held is None:
                return self._without_hold_out(job, events, fine_tuning, progress)
            history, best = self._with_hold_out(job, events, held, validator, progress)
            del held  # A large log has no room for two graphs.
            self._forget_graph()
            free_garbage(len(data))
            if best and job.validation is None and self._settings.recipe != "paper":
                progress.say("training on the held-out rows too")
                self._catch_up(job, events, best)
                self._model.history = history
            return history
        except BaseException:
            if before is not None:
                self._reset(before, record)
            raise
        finally:
            self._learner = None
            progress.close()

    def _without_hold_out(
        self, job: Job, events: Rows, fine_tuning: bool, progress: Progress
    ) -> keras.callbacks.History:
        settings, is_new = self._settings, ~self.record.trained_on(events)
        epochs, share = job.epochs, _catch_up_share(is_new)
        if epochs is None and fine_tuning:
            epochs = math.ceil(share * self.record.best_epochs)
        elif epochs is None:
            most = settings.max_epochs if settings.patience is None else _EPOCHS_WITHOUT_VALIDATION
            epochs = min(settings.max_epochs, most)
        history = self._run(job, job.graph, events, epochs, [progress, *job.callbacks])
        if is_new.all():
            self.record = dataclasses.replace(self.record, best_epochs=epochs)
        self._refit_sequence(job, events, is_new)
        return history

    def _with_hold_out(
        self, job: Job, events: Rows, held: HoldOut, validator: Validator, progress: Progress
    ) -> tuple[keras.callbacks.History, int]:
        """Trains on the past. Also returns how many epochs the weights that it keeps have had."""
        settings, assembly, own = self._settings, self._assembly, job.validation is None
        strategy, earlier = self._model.distribute_strategy, self.record
        graph = job.graph.with_events(held.past) if own else job.graph
        past = held.past
        if len(events) < len(job.graph.data.log):
            past = past.take(among(past.pairs(), np.sort(events.pairs())))

        def validate() -> dict[str, float]:
            logs = measure()
            return dict(zip(logs, agreed(strategy, list(logs.values())).tolist(), strict=True))

        # A caller who fixes the epochs, and gives no rows, asks for no validation.
        validation = None
        if job.epochs is None or not own:
            measure = validator.metrics(graph, held.scored, held.events)
            monitors = [Monitor(x.stops_on, x.trainable_weights) for x in assembly.graph_parts]
            patience = settings.patience if job.epochs is None else None
            monitors = monitors if settings.patience else []
            validation = Validation(
                validate, monitors, patience, settings.least_steps, job.validation_freq
            )
        if job.validation is not None:
            self.record = self.record.with_tuned(job.validation, job.graph.data)
        epochs = settings.max_epochs if job.epochs is None else job.epochs
        callbacks = [*([validation] if validation else []), progress, *job.callbacks]
        history = self._run(job, graph, past, epochs, callbacks)
        if not history.epoch:
            return history, 0
        best = (validation and validation.best_epochs) or history.epoch[-1] + 1
        if not len(earlier.trained_pairs):
            self.record = dataclasses.replace(self.record, best_epochs=best)

        if settings.recipe != "paper" and (held.is_whole or not len(earlier.trained_pairs)):
            self._calibrate(graph, held.scored)
        if assembly.learns_blend and (held.is_whole or not assembly.blend.is_learned):
            if (learner := self._sequence_trainer(job)) is not None:
                progress.say("learning what comes next")
                later = evidence_in(
                    graph.data, held.cuts[-1].before.followed_by(held.cuts[-1].wanted)
                )
                steps = learner.fit(evidence_in(graph.data, past), later, job.epochs)
                steps = max(steps, self.record.sequence_steps)
                self.record = dataclasses.replace(self.record, sequence_steps=steps)
            progress.say("learning the blend")
            self._learn_blend(graph, held, validator)
        return history, best

    def _catch_up(self, job: Job, events: Rows, best_epochs: int) -> None:
        is_new = ~self.record.trained_on(events)
        quiet = job._replace(verbose=0, initial_epoch=0)
        self._run(quiet, job.graph, events, _catch_up_share(is_new) * best_epochs, [])
        self._refit_sequence(job, events, is_new)

    def _run(
        self, job: Job, graph: ModelGraph, events: Rows, epochs: float, callbacks: list[Any]
    ) -> keras.callbacks.History:
        """Epochs of Keras's `fit` on the rows of these `events`."""
        model, settings, strategy = self._model, self._settings, self._model.distribute_strategy
        part = graph if len(events) == len(graph.data.log) else graph.with_events(events)
        rows = part.data.rows
        if graph.positives_only:
            rows = part.edge_rows.where(part.is_liked(part.edge_rows))
        if not len(rows):
            raise DataError("There are no rows to train on. Pass data with at least one positive.")
        rows = rows.by_pair()
        schedule = job.planner.schedule(graph, rows)
        before, is_first = self.record, not len(self.record.trained_pairs)
        if is_first:
            with forward_only():
                for each in self._assembly.graph_parts:
                    each.initialise(graph.tensor)
            reached = graph.reached(rows)
            for table in tables_in(self._assembly.graph_parts):
                table.clear(~reached[table.node_set_name])
        self._solve(graph, trained=False)
        free_garbage(len(graph.data))
        with strategy.scope():
            build_optimizer(model.optimizer, self.steps.weights)
        first_step = model.optimizer.iterations.numpy()
        ours = [callback for callback in callbacks if isinstance(callback, Validation)]
        if settings.averaging:
            average = MovingAverage(self.steps.weights, settings.averaging)
            watched = bool(ours or job.callbacks) and bool(callbacks)
            callbacks = [Averaging(average, watched, schedule.steps_per_pass), *callbacks]
            ours.insert(0, callbacks[0])
        maximise(callbacks)
        self.record = before.with_trained(events)  # A checkpoint must know them already.
        try:
            history = keras.Model.fit(
                model,
                strategy.distribute_datasets_from_function(
                    self.steps.batches(graph, rows, schedule, self.epochs_run)
                ),
                steps_per_epoch=schedule.steps_for(epochs),
                epochs=math.ceil(epochs),
                initial_epoch=job.initial_epoch,
                callbacks=callbacks,
                verbose=0 if job.verbose == "auto" else job.verbose,
            )
        finally:
            # After an interrupt Keras has not called these, and a second call does nothing.
            for callback in ours:
                callback.on_train_end()
            model._training_state = None  # BackupAndRestore deletes it, and the next fit reads it.
            self._solve(graph, trained=True)
            if model.optimizer.iterations.numpy() == first_step:
                self._reset(self._initial_weights() if is_first else {}, before)
                self.untrained = self._assembly.fingerprint() if is_first else self.untrained
        self.epochs_run += len(history.epoch)
        self._free_moments()
        return history

    def restart_optimizer(self) -> None:
        """Compiles the model as before, with an optimizer that has no moments yet."""
        old = self._model.optimizer
        # Keras would keep the traced step for good, and with it the old tables and moments.
        self._model.train_function = self._model.train_tf_function = None
        self._model.compile(type(old).from_config(old.get_config()), **self.compile_options)
        self._model.make_train_function()  # Only another one takes its place among the tracked.

    def _free_moments(self) -> None:
        """Those of large tables would take the memory that node states and an export need."""
        size = sum(weight.shape.num_elements() for weight in self.steps.weights)
        if size > MOST_KEPT_MOMENTS and isinstance(self._model.optimizer, LazyAdam):
            with self._model.distribute_strategy.scope():
                self.restart_optimizer()
            self.steps.release()

    def _calibrate(self, graph: ModelGraph, events: Rows) -> None:
        data, strategy = graph.data, self._model.distribute_strategy
        rows = events.take((events.user < len(data.user_ids)) & (events.item < len(data.item_ids)))
        rows = rows.take(data.is_goal(rows))
        with forward_only():
            for part in self._assembly.graph_parts if len(rows) else ():
                for weight, value in part.calibrated(graph.tensor, rows):
                    weight.assign(np.float32(agreed(strategy, value)))

    def _learn_blend(self, graph: ModelGraph, held: HoldOut, validator: Validator) -> None:
        """At each cut the graph has the events before it, as it would after an `update`."""
        found, assembly, most = [], self._assembly, MOST_LISTS // len(held.cuts)
        count, allowed, cuts = len(graph.data.item_ids), None, held.cuts
        if self._settings.held_out_items and self._settings.horizon == ANY:
            old, new, fair = hold_out.by_novelty(held, count, self._settings.seed)
            wanted = cuts[0].wanted
            found += validator.examples(graph, wanted.take(new[wanted.item]), most, new)
            # Without times, nothing says that the items with no rows at all were passed over.
            allowed, cuts = old | new, [cuts[0]._replace(wanted=fair)]
        for before, wanted in cuts:
            known = graph.with_events(held.past.followed_by(before)) if len(before) else graph
            found += validator.examples(known, wanted, most, allowed)
        # Some items lose their own weights for a moment, and so look as `update` leaves new ones.
        tables = item_tables(assembly.parts)
        kept = [table.table.read_value() for table in tables]
        try:
            for table in tables:
                table.clear(
                    np.random.default_rng(self._settings.seed).random(count) < _UNTRAINED_SHARE
                )
            found += validator.examples(known, wanted, min(most, _UNTRAINED_LISTS), allowed)
        finally:
            for table, values in zip(tables, kept, strict=True):
                table.table.assign(values)
        if found:
            initial = np.concatenate([part.initial for part in assembly.blended])
            strategy, seed = self._model.distribute_strategy, self._settings.seed
            train_blend(assembly.blend, Examples.joined(found), initial, strategy, seed)

    def _sequence_trainer(self, job: Job) -> SequenceTrainer | None:
        settings, strategy = self._settings, self._model.distribute_strategy
        for part in self._assembly.parts if self._learner is None else ():
            if isinstance(part, sequence.Sequence):
                self._learner = SequenceTrainer(
                    part, job.graph.data, seconds(settings.horizon), strategy, settings.seed
                )
        return self._learner

    def _refit_sequence(self, job: Job, events: Rows, is_new: np.ndarray) -> None:
        if self.record.sequence_steps and (learner := self._sequence_trainer(job)) is not None:
            old, new = (evidence_in(job.graph.data, events.take(x)) for x in (~is_new, is_new))
            learner.refit(old, new, math.ceil(_catch_up_share(is_new) * self.record.sequence_steps))

    def _solve(self, graph: ModelGraph, trained: bool) -> None:
        with forward_only():
            for part in self._assembly.graph_parts:
                part.solve(graph.tensor, trained)

    def _reset(self, weights: dict[str, Any], record: Record) -> None:
        for name, value in weights.items():
            self._assembly.weights[name].assign(value)
        for variable in self._model.optimizer.variables() if weights else ():
            if variable.shape.rank:  # Its moments, and not its rate or its count of steps.
                variable.assign(tf.zeros_like(variable))
        self.record = record


def _catch_up_share(is_new: np.ndarray) -> float:
    """How much of the first training to repeat, when these events are new to the model."""
    return float(np.clip(2 * is_new.mean(), 0.03, 0.5))
