"""The verbs of every model: ids and tables in, ids and tables out."""

import dataclasses
import os
import threading
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeVar

import numpy as np
import pandas as pd
import tensorflow as tf
import tensorflow_recommenders as tfrs
import tf_keras as keras

from tfgraphrec._keras import refuse_forked_process, refuse_keras_3
from tfgraphrec.data import Data
from tfgraphrec.errors import DataError
from tfgraphrec.evaluation.card import Card
from tfgraphrec.evaluation.contributions import contributions
from tfgraphrec.evaluation.held_out import HeldOut, in_order, known
from tfgraphrec.evaluation.validation import PipelineValidator
from tfgraphrec.graph.histories import no_events
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.sampling import Batch, plain_python
from tfgraphrec.graph.schema import ITEM, SIDES, USER
from tfgraphrec.models import inputs, saving
from tfgraphrec.models.spec import ModelSpec
from tfgraphrec.options import check_choice, check_count, check_flag, local_folder
from tfgraphrec.parts.part import Part
from tfgraphrec.parts.prior import Predicts
from tfgraphrec.recipes.needs import check_needs
from tfgraphrec.recipes.settings import Settings
from tfgraphrec.serving.audience import audiences
from tfgraphrec.serving.cache import BASIS_NAMES, Basis
from tfgraphrec.serving.export import export
from tfgraphrec.serving.filters import as_rules
from tfgraphrec.serving.indexing import IndexKind
from tfgraphrec.serving.pipeline import Pipeline
from tfgraphrec.serving.runner import Runner
from tfgraphrec.storage import archive
from tfgraphrec.training.optimizers import recipe_optimizer
from tfgraphrec.training.schedule import Planner
from tfgraphrec.training.trainer import Job, Trainer

ModelT = TypeVar("ModelT", bound="Recommender")


class Recommender(tfrs.Model):
    """A `tfrs.Model` that is built from a `Data` and speaks in that data's ids.

    Args:
        data: The events that form its graph, with any features and links.
        **settings: Fields of the model's `Settings`, such as `horizon` and `seed`.
    """

    Settings: ClassVar[type[Settings]] = Settings
    spec: ClassVar[ModelSpec]

    def __init__(self, data: Data, *, vocabularies: dict | None = None, **settings: Any) -> None:
        refuse_forked_process()
        kind = type(self).__name__
        if not isinstance(data, Data):
            raise TypeError(f"{kind} is built from a gr.Data; got {type(data).__name__}.")
        if vocabularies is None:  # A saved model opens whatever has become of its data.
            check_needs(self.spec.needs, data, settings)
        super().__init__(name=f"{kind}.paper" if settings.get("recipe") == "paper" else kind)
        self.settings: Any = self.spec.settings(self.Settings, data, settings, kind)
        self.graph = self.spec.graph(data, self.settings, vocabularies)
        self.assembly = assembly = self.spec.assemble(self.graph, self.settings)
        self._tracked, self.built = assembly.layers, True
        self.card = Card(assembly)
        self.trainer = Trainer(
            self, assembly, self.settings, self._fresh_weights, self._forget_graph
        )
        self._runner: Runner | None = None
        self._loading = threading.Lock()
        self._task: Any = None

    @classmethod
    def paper(cls: type[ModelT], data: Data, **settings: Any) -> ModelT:
        """The model with its published recipe, for reproducing and citing."""
        settings.setdefault("recipe", "paper")
        return cls(data, **settings)

    @property
    def data(self) -> Data:
        """The data in the model's graph."""
        return self.graph.data

    @property
    def predicts(self) -> Predicts:
        return self.assembly.predicts

    @property
    def parts(self) -> dict[str, Part]:
        return {part.name: part for part in self.assembly.parts}

    @property
    def parameters(self) -> dict[str, tf.Variable]:
        """The learned weights, by the names that they are saved under. A baseline has none."""
        return self.assembly.weights if self.assembly.graph_parts else {}

    @property
    def is_trained(self) -> bool:
        return not self.parameters or self.fingerprint() != self.trainer.untrained

    @property
    def is_chief(self) -> bool:
        """False on all but the first of several workers."""
        return self.distribute_strategy.extended.should_checkpoint is not False

    def fingerprint(self) -> bytes:
        """Changes whenever a weight does, whoever assigned it."""
        refuse_forked_process()
        return self.assembly.fingerprint()

    def compile(self, optimizer: Any = None, *, task: Any = None, **options: Any) -> None:
        """Optional: gives the model another Keras 2 optimizer, a task, or metrics for `evaluate`.

        A `tfrs.tasks.Retrieval` trains the embeddings that retrieve, with a batch's other items as
        negatives. A `tfrs.tasks.Ranking` trains the decoder, on ratings or on click probabilities.
        """
        refuse_keras_3([optimizer], "optimizers")
        refuse_keras_3(tf.nest.flatten(options.get("metrics")), "metrics")
        if options.get("loss") is not None:
            raise TypeError(f"{self.name}'s TFRS task owns its loss. Pass task= to change that.")
        self.assembly.check_task(task, self.name)
        super().compile(
            recipe_optimizer(self.settings) if optimizer is None else optimizer, **options
        )
        self._task, self.trainer.compile_options = task, options | {"task": task}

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
        """Trains the network, learns the blend on held-out rows, and then trains on those too.

        Args:
            x: Rows of the model's graph, by default all: a `Data`, a DataFrame, or a
                `tf.data.Dataset` of dicts of the same columns. Given just the new rows after an
                `update`, a trained model is fine-tuned briefly, and rehearses the old ones.
            validation_data: Rows to stop on and to learn the blend from. They never enter the
                graph. By default those are the latest of `x` that it has not been trained on.
            epochs: Run exactly this many before the blend, in place of the recipe's schedule.
            verbose: "auto" for a line of progress, 0 for silence, 1 or 2 for Keras's own logs.
            sampled: Whether a step reads a sample of the graph or all of it. By default it samples
                above five million rows, unless the recipe is a paper's.
        """
        if y is not None:
            raise TypeError("fit takes no labels. Write fit(train, validation_data=valid).")
        refuse_keras_3(callbacks or [], "callbacks")
        epochs = None if epochs is None else check_count("epochs", epochs, 0)
        if epochs == 0 or not self.parameters:  # A baseline is complete as soon as it is built.
            return keras.callbacks.History()
        if validation_data is not None:
            validation_data = inputs.unseen_rows(self.data, validation_data, "validation data")
        job = Job(
            graph=self.graph,
            rows=inputs.known_rows(self.data, x),
            validation=validation_data,
            epochs=epochs,
            planner=self._planner(
                batch_size, sampled, epochs is None or validation_data is not None
            ),
            callbacks=list(callbacks or []),
            verbose=verbose,
            initial_epoch=initial_epoch,
            validation_freq=check_count("validation_freq", validation_freq),
        )
        job.planner.check_memory(self.graph, self.name)
        if self.optimizer is None:
            self.compile()
        report = self.card.report() if self.trainer.is_fine_tuning(job) else None
        history = self.trainer.fit(job, PipelineValidator(self.assembly, self.runner))
        self.card.carry(report, "fine-tuned")
        return history

    def memory_needed(
        self,
        *,
        epochs: int | None = None,
        sampled: bool | None = None,
        batch_size: int | None = None,
    ) -> int:
        """An estimate of the bytes that `fit` with these arguments adds to the process."""
        return self._planner(batch_size, sampled, epochs is None).bytes_needed(self.graph)

    def evaluate(
        self,
        x: Any,
        *,
        k: int = 10,
        candidates: Any = None,
        exclude_seen: bool = True,
        batch_size: int | None = None,
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
        verbose: int = 0,
        return_dict: bool = True,
    ) -> dict[str, float]:
        """Measures the model on held-out rows, and returns a dict whatever `return_dict` says.

        A rating model gives "rmse" and "mae", a click model "auc", "log_loss" and "row_ndcg@k".
        All give recall, precision, NDCG, MAP and coverage "@k", ranking the whole catalogue or just
        the `candidates`. With `exclude_seen`, later repeats of a user's items are left out, and
        counted as "repeats_left_out". "loss" is the mean squared error, the log loss, or for a
        retrieval model its embeddings' BPR loss against one fixed negative per row.
        """
        refuse_keras_3(callbacks or [], "callbacks")
        request = inputs.list_request(self.data, k, exclude_seen, candidates)
        events, runner = inputs.locate(self.data, x, targets=True)[0], self.runner()
        held_out = HeldOut(self.graph, events, self.predicts, request.exclude_seen)
        logs = held_out.pair_metrics(runner, k, batch_size)
        if callbacks or verbose or self.trainer.compile_options.get("metrics"):
            if self.optimizer is None:
                self.compile()
            options = {"callbacks": callbacks, "verbose": verbose, "return_dict": True}
            extra = super().evaluate(held_out.batches(batch_size), **options)
            logs = {name: float(value) for name, value in extra.items()} | logs
        logs |= held_out.list_metrics(runner.recommend, request)
        logs |= {"repeats_left_out": held_out.repeats_left_out} if held_out.repeats_left_out else {}
        fallback = "Trending" if self.settings.half_life else "Popular"
        self.card.offer(self.graph, self.trainer.record, events, request, logs, fallback)
        return logs

    def contributions(self, rows: Any, *, k: int = 10, exclude_seen: bool = True) -> pd.DataFrame:
        """The metrics on held-out `rows`: whole, and without each part of a list or a score.

        Nothing is trained again, and each source still proposes its candidates.
        """
        events = inputs.unseen_rows(self.data, rows, "test data")
        request = inputs.list_request(self.data, k, exclude_seen)
        return contributions(
            self.runner(), HeldOut(self.graph, events, self.predicts, exclude_seen), request
        )

    def predict(
        self, pairs: Any, items: Any = None, *, batch_size: int | None = None, **options: Any
    ) -> np.ndarray:
        """One score per row, in row order: a rating, a probability or an affinity.

        A pair with an id that the model knows nothing of gets the prior.

        Args:
            pairs: A `Data`, a DataFrame or a `tf.data.Dataset` with the user and item columns.
                A model that uses time also reads the time column, if there is one.
            items: A table with the features of items that the model has never been shown.
            **options: For Keras's `predict`, such as `callbacks`.
        """
        refuse_keras_3(options.get("callbacks") or [], "callbacks")
        data, runner = self.data, self.runner()
        rows, item_ids = inputs.pairs(data, pairs)
        if not len(rows):
            return np.zeros(0, np.float32)
        user, item = known(rows.user, len(data.user_ids)), known(rows.item, len(data.item_ids))
        if options:
            columns = {"user": user, "item": item, "time": rows.time}
            batches = in_order(tf.nest.map_structure(tf.constant, columns), batch_size)
            scores = super().predict(batches, **({"verbose": 0} | options))
        else:  # Keras's loop takes longer to start than most requests take to answer.
            scores = runner.score(user, item, rows.time, batch_size)
        if items is not None:
            listed, features = inputs.features(self.graph, ITEM, items, self.name)
            place = listed.positions(item_ids)[rows.item]
            new = (item < 0) & (place >= 0)
            scores[new] = runner.score_new_items(user[new], [x[place[new]] for x in features])
        return scores

    def recommend(
        self,
        users: Any = None,
        k: int = 10,
        *,
        history: Any = None,
        attributes: Any = None,
        exclude_seen: bool = True,
        candidates: Any = None,
        exclude: Any = None,
        tag: str | None = None,
        where: Mapping[str, Any] | None = None,
        max_per: Mapping[str, int] | None = None,
    ) -> pd.DataFrame:
        """The best `k` items for each user: the user and item columns, score, rank and source.

        `source` is what the list rests on: "model", "history", "attributes", or for a user that
        the model knows nothing of, "popular": what is trending, if the data has times.

        Args:
            users: One id or many.
            history: A table of events: the live ones of `users` or, without those, of visitors.
                Events that have no time are read in the table's order.
            attributes: In place of `users`, a table of the features of visitors.
            exclude_seen: Leave out the items that a user has already interacted with.
            candidates: List only these items: ids, or per user a dict of lists or a table.
            exclude: Never list these items, given likewise.
            tag: List only items with this category or tag, written "column=value".
            where: By item column, a value, a list of values, or for a number (low, high).
            max_per: By item category, the most items with one value that a list may hold.
        """
        if (attributes is None) == (users is None and history is None):
            raise TypeError("recommend takes users, history= or both, or else attributes=.")
        data, runner, features = self.data, self.runner(), list[np.ndarray]()
        ids: Any = None if users is None else inputs.id_array(users, "users")
        if history is not None:
            ids, events = inputs.histories(data, history, ids, rated=self.predicts == "rating")
        elif attributes is not None:
            listed, features = inputs.features(self.graph, USER, attributes, self.name)
            ids, events = listed.values, no_events(len(listed))
        filters = as_rules(data, tag, where, max_per)
        request = inputs.list_request(data, k, exclude_seen, candidates, exclude, filters, ids)
        if users is None:
            lists = runner.recommend_visitors(events, features, request)
        elif history is None:
            lists = runner.recommend(data.user_ids.positions(ids), request)
        else:
            lists = runner.recommend_live(data.user_ids.positions(ids), events, request)
        table = inputs.as_frame(data.columns.user, ids, data.columns.item, data.item_ids, lists)
        source = np.repeat(BASIS_NAMES[lists.basis], (lists.item >= 0).sum(1))
        return pd.concat([table, pd.Series(source, name="source")], axis=1)

    def recommend_users(
        self, items: Any, k: int = 10, *, exclude_seen: bool = True
    ) -> pd.DataFrame:
        """The `k` users likeliest to pick each item: the item and user columns, score and rank."""
        data, ids = self.data, inputs.id_array(items, "items")
        request = inputs.list_request(data, k, exclude_seen)
        lists = audiences(self._embedded(), data.item_ids.positions(ids), request.k, exclude_seen)
        return inputs.as_frame(data.columns.item, ids, data.columns.user, data.user_ids, lists)

    def similar_items(
        self,
        items: Any,
        k: int = 10,
        *,
        candidates: Any = None,
        exclude: Any = None,
        where: Mapping[str, Any] | None = None,
        max_per: Mapping[str, int] | None = None,
    ) -> pd.DataFrame:
        """The `k` items most like each: the item column, "similar", the cosine score and rank.

        The options are those of `recommend`. An item that the model knows nothing of has no rows.
        """
        data, ids = self.data, inputs.id_array(items, "items")
        request = inputs.list_request(
            data, k, True, candidates, exclude, as_rules(data, None, where, max_per)
        )
        lists = self._embedded().similar_items(data.item_ids.positions(ids), request)
        return inputs.as_frame(data.columns.item, ids, "similar", data.item_ids, lists)

    def embeddings(self, side: str) -> pd.DataFrame:
        """The "user" or "item" vectors, indexed by id. Their product is the first source."""
        ids = self.data.ids(check_choice("side", side, Literal["user", "item"]))
        vectors = self._embedded().pipeline.embed(side, tf.range(len(ids))).numpy()
        return pd.DataFrame(vectors, pd.Index(ids.values, name=self.data.columns.names[side]))

    def explain(self, user: Any, item: Any, k: int = 10) -> pd.DataFrame:
        """The `k` items, friends, attributes and parts that moved this pair's score most.

        Returns their kind, name and effect: how far the score falls when that one is removed.
        """
        ids = dict(zip(SIDES, (user, item), strict=True))
        pair = [int(self.data.ids(side).positions([x])[0]) for side, x in ids.items()]
        if min(pair) < 0:
            unknown = f"user {user!r}" if pair[0] < 0 else f"item {item!r}"
            raise DataError(f"The model does not know {unknown}, so this pair scores the prior.")
        return self._embedded().explain(pair[0], pair[1], check_count("k", k))

    def update(
        self,
        data: Any = None,
        replace: bool = False,
        *,
        users: Any = None,
        items: Any = None,
        social: Any = None,
    ) -> None:
        """Takes in events, users, items, links and feature values, with no retraining.

        Every signal follows at once. New nodes get states from their neighbours or content until
        the next `fit`. With `replace`, each table that is given takes the old one's place.
        """
        tables = {"users": users, "items": items, "social": social}
        replace = check_flag("replace", replace)
        self._move_to(self.data.merged(inputs.as_table(data), replace=replace, **tables))

    def remove(self, users: Any = None, items: Any = None) -> None:
        """Forgets these ids: their events, features, links and own weights."""
        ids = {"users": users, "items": items}
        ids = {name: inputs.id_array(x, name) for name, x in ids.items() if x is not None}
        self._move_to(self.data.without(**ids), forget=True)

    def save(self, path: str | os.PathLike, overwrite: bool = True, options: None = None) -> None:
        """Writes the weights, data and settings to the folder `path`, for `gr.load`.

        An earlier save there stays whole until the new one is.
        """
        folder = local_folder(path, "save")
        if not overwrite and (folder / archive.ARCHIVE).exists():
            raise FileExistsError(f"{folder} holds a model already, and overwrite is False.")
        archive.write(folder, *saving.contents(self))

    def export(
        self,
        base: str | os.PathLike,
        *,
        k: int = 100,
        candidates: Any = None,
        exclude_seen: bool = True,
        index: IndexKind | None = None,
    ) -> Path | None:
        """Publishes a SavedModel as the next version under `base`, and returns its folder.

        It needs only TensorFlow, takes and gives string ids, and holds each user's history.
        `k`, `candidates` and `exclude_seen` hold for all its lists. An "approximate" `index` keeps
        95% of the "exact" top 10; by default a large catalogue gets one. Of several workers, only
        the chief writes; the others return None.
        """
        if not self.is_chief:
            return None
        base = local_folder(base, "export")
        if index is not None:
            check_choice("index", index, IndexKind)
        request = inputs.list_request(self.data, k, exclude_seen, candidates)
        if not self.is_trained:
            raise DataError(
                f"This {self.name} is untrained, so it is not exported. Call fit first."
            )
        facts = {
            "Held-out metrics": self.card.report(),
            "Settings": dataclasses.asdict(self.settings),
        }
        return export(self.runner(), base, request, self.name, facts, index)

    def runner(self, graph: ModelGraph | None = None) -> Runner:
        """What answers requests with the present weights, on the model's graph or the trainer's."""
        fingerprint = self.fingerprint()
        if fingerprint and fingerprint == self.trainer.untrained:
            warnings.warn(f"This {self.name} is untrained: call fit first.", stacklevel=3)
        with self._loading:  # Or one thread would clear what another has loaded, and now reads.
            if self._runner is None:
                # Hiding targets has shown such a decoder items with no edges and no attributes.
                scores_blank = self.settings.hide_targets and self.predicts == "rating"
                blank = Basis.MODEL if scores_blank else Basis.PRIOR
                self._runner = Runner(Pipeline(self.assembly, self.graph, blank))
            self._runner.pipeline.cache.load(graph or self.graph, fingerprint)
            return self._runner

    def call(self, batch: Batch, training: bool = False) -> tf.Tensor:
        """Scores a dict of "user" and "item" positions, in which -1 is an unknown id."""
        runner = self.runner() if tf.executing_eagerly() else self._runner
        assert runner is not None, "evaluate and predict compute the node states first"
        return runner.pipeline.score(batch["user"], batch["item"], batch.get("time"))[0]

    def compute_loss(self, batch: Batch, training: bool = False) -> tf.Tensor:
        return self.trainer.steps.loss(self.trainer.steps.step_of(batch, self._task))

    @plain_python
    def train_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        return self.trainer.steps.take(batch, self.optimizer, self._task)

    @plain_python
    def test_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        self.compiled_metrics.update_state(batch["value"], self(batch))
        return {metric.name: metric.result() for metric in self.compiled_metrics.metrics}

    @plain_python
    def predict_step(self, batch: Batch) -> tf.Tensor:
        return self(batch)

    @property
    def metrics(self) -> list[keras.metrics.Metric]:
        return [*super().metrics, *self.trainer.steps.means.values()]

    def __reduce__(self) -> tuple:
        """Pickling and copying go by way of the saved format."""
        return saving.from_bytes, (archive.to_bytes(*saving.contents(self)), type(self))

    def __deepcopy__(self, memo: dict | None = None) -> "Recommender":
        return saving.from_bytes(*self.__reduce__()[1])

    __copy__ = __deepcopy__

    def _planner(self, batch_size: int | None, sampled: bool | None, validates: bool) -> Planner:
        size = None if batch_size is None else check_count("batch_size", batch_size)
        sampled = None if sampled is None else check_flag("sampled", sampled)
        replicas = self.distribute_strategy.num_replicas_in_sync
        in_batch = isinstance(self._task, tfrs.tasks.Retrieval)
        return Planner(self.assembly, self.settings, replicas, size, sampled, in_batch, validates)

    def _embedded(self) -> Runner:
        if not self.parameters:
            raise TypeError(f"{self.name} is a baseline with no embeddings. Use a graph model.")
        return self.runner()

    def _forget_graph(self) -> None:
        if self._runner is not None:
            self._runner.pipeline.cache.clear()

    def _fresh_weights(self) -> dict[str, tf.Variable]:
        return self.spec.assemble(self.graph, self.settings).weights

    def _move_to(self, data: Data, forget: bool = False) -> None:
        if not data.is_positive(data.edges).any():
            raise DataError("That would leave the model no positive row, so nothing was changed.")
        report, was_trained, old = self.card.report(), self.is_trained, self.graph
        same_nodes = not forget and old.data.differs_only_in_events(data)
        self.graph = new = old.with_events_of(data) if same_nodes else old.updated(data, forget)
        moves = old.positions_in(new)
        self.trainer.record = self.trainer.record.moved(moves[USER], moves[ITEM])
        with self.distribute_strategy.scope():
            replaced = self.assembly.reindex(new.positions_in(old))
        # An optimizer that was built on replaced tables would not train the new ones.
        if replaced and self.optimizer is not None:
            self.trainer.restart_optimizer()
        # Traced functions read events from variables, and all else as constants.
        if not same_nodes:
            self._runner = self.train_function = self.test_function = self.predict_function = None
        elif self._runner is not None:
            self._runner.follow(new)
        if not was_trained:
            self.trainer.untrained = self.fingerprint()
        self.card.carry(report, "updated with further data")
