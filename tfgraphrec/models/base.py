"""The verbs of every model: ids and tables in, ids and tables out."""

import dataclasses
import os
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
import pandas as pd
import tensorflow as tf

from tfgraphrec._keras import refuse_keras_3
from tfgraphrec._version import __version__
from tfgraphrec.data import Data
from tfgraphrec.data.columns import Side
from tfgraphrec.errors import DataError
from tfgraphrec.graph.schema import ITEM, SIDES, USER
from tfgraphrec.models import inputs
from tfgraphrec.models.evaluation import in_order, known
from tfgraphrec.models.explaining import Explainer
from tfgraphrec.models.training import TrainedNetwork
from tfgraphrec.options import check_choice, check_count
from tfgraphrec.serving.answers import Lists
from tfgraphrec.serving.caller import ListRequest
from tfgraphrec.serving.export import export
from tfgraphrec.serving.snapshot import SOURCE_NAMES
from tfgraphrec.storage import archive as saving
from tfgraphrec.storage import migrations

ModelT = TypeVar("ModelT", bound="Recommender")
_MOST_EXPORTED_K = 100_000


class Recommender(TrainedNetwork):
    """A `tfrs.Model` that is built from a `Data` and speaks in that data's ids.

    Args:
        data: The rows that form its graph, with any features and links.
        **settings: Fields of the model's `Settings`, such as `seed`.
    """

    @classmethod
    def paper(cls: type[ModelT], data: Data, **settings: Any) -> ModelT:
        """The model with its published recipe, for reproducing and citing."""
        return cls(data, **({"recipe": "paper"} | settings))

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
        data, caller = self.data, self.caller()
        rows, _, item_ids = inputs.locate(data, pairs, targets=False)
        if not len(rows):
            return np.zeros(0, np.float32)
        user, item = known(rows.user, len(data.user_ids)), known(rows.item, len(data.item_ids))
        if options:
            columns = {"user": user, "item": item, "time": rows.time}
            batches = in_order(tf.nest.map_structure(tf.constant, columns), batch_size)
            scores = super().predict(batches, **({"verbose": 0} | options))
        else:  # Keras's loop takes longer to start than most requests take to answer.
            scores = caller.score(user, item, rows.time, batch_size)
        if items is not None:
            listed, features = self._read_features(ITEM, items)
            place = listed.positions(item_ids)[rows.item]
            new = (item < 0) & (place >= 0)
            scores[new] = caller.score_new_items(user[new], [x[place[new]] for x in features])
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
    ) -> pd.DataFrame:
        """The best `k` items for each user: the user and item columns, score, rank and source.

        `source` is what the list rests on: "model", "history", "attributes", or for a user that
        the model knows nothing of, "popular".

        Args:
            users: One id or many.
            history: In place of `users`, a table of the interactions of visitors.
            attributes: In place of `users`, a table of the features of visitors.
            exclude_seen: Leave out the items that a user has already interacted with.
            candidates: List only these items.
            exclude: Never list these items.
            tag: List only items with this category or tag, written "column=value".
        """
        if sum(given is not None for given in (users, history, attributes)) != 1:
            raise TypeError("recommend takes exactly one of users, history= and attributes=.")
        data, caller = self.data, self.caller()
        allowed = inputs.allowed_items(data, candidates, exclude)
        request = ListRequest(check_count("k", k), allowed, exclude_seen, tag=str(tag or ""))
        if history is not None:
            if not self.traits.serves_history:
                raise DataError(f"{self.name} knows visitors by attributes=, not by their history.")
            ids, picks = inputs.histories(data, history, rated=self.traits.predicts == "rating")
            lists = caller.recommend_from_history(picks, request)
        elif attributes is not None:
            listed, features = self._read_features(USER, attributes)
            ids, lists = listed.values, caller.recommend_from_attributes(features, request)
        else:
            ids = inputs.id_array(users)
            lists = caller.recommend(data.user_ids.positions(ids), request)
        table = self._table(data.columns.user, ids, data.columns.item, lists)
        source = np.repeat(SOURCE_NAMES[lists.source], (lists.item >= 0).sum(1))
        return pd.concat([table, pd.Series(source, name="source")], axis=1)

    def similar_items(self, items: Any, k: int = 10) -> pd.DataFrame:
        """The `k` items most like each: the item column, "similar", the cosine score and rank.

        An item that the model knows nothing of has no rows.
        """
        self._check_embeddings()
        ids = inputs.id_array(items)
        request = ListRequest(check_count("k", k))
        lists = self.caller().similar_items(self.data.item_ids.positions(ids), request)
        return self._table(self.data.columns.item, ids, "similar", lists)

    def embeddings(self, side: Side) -> pd.DataFrame:
        """The "user" or "item" vectors, indexed by id. Lists are retrieved by their product."""
        check_choice("side", side, Literal["user", "item"])
        self._check_embeddings()
        ids = self.data.ids(side)
        vectors = self.caller().answers.embed(side, tf.range(len(ids))).numpy()
        return pd.DataFrame(vectors, pd.Index(ids.values, name=self.data.columns.names[side]))

    def explain(self, user: Any, item: Any, k: int = 10) -> pd.DataFrame:
        """The `k` items, friends and attributes that moved this pair's score most.

        Returns their kind, name and effect: how far the score falls when that one is removed
        and the encoder runs again.
        """
        self._check_embeddings()
        pair = [
            int(self.data.ids(s).positions([x])[0])
            for s, x in zip(SIDES, (user, item), strict=True)
        ]
        if min(pair) < 0:
            unknown = f"user {user!r}" if pair[0] < 0 else f"item {item!r}"
            raise DataError(f"The model does not know {unknown}, so this pair scores the prior.")
        if self._derived.explainer is None:
            self._derived.explainer = Explainer(self)
        return self._derived.explainer(*pair, check_count("k", k))

    def update(self, data: Any, replace: bool = False) -> None:
        """Takes in rows, users, items, links and feature values, with no retraining.

        New nodes get states from their neighbours or content until the next `fit`, which goes on
        from the present weights. With `replace`, `data` takes the old graph's place.
        """
        if isinstance(data, tf.data.Dataset):
            data = inputs.dataset_frame(data)
        merged = self.data.merged(data, replace=replace)
        if not len(merged.edges):
            raise DataError("The new data has no positive row, so it cannot replace the old.")
        metrics = self._record.metrics(self.fingerprint())
        # An optimizer that was built on replaced tables would not train the new ones.
        if self._move_to(self.view.updated(merged)) and self.optimizer is not None:
            fresh = type(self.optimizer).from_config(self.optimizer.get_config())
            self.compile(fresh, **self._record.compile_options)
        self._record.remember(self.fingerprint(), metrics)

    def save(self, path: str | os.PathLike, overwrite: bool = True, options: None = None) -> None:
        """Writes the weights, data and settings to the folder `path`, for `gr.load`.

        An earlier save there stays whole until the new one is.
        """
        folder = Path(path).expanduser()
        if not overwrite and (folder / saving.ARCHIVE).exists():
            raise FileExistsError(f"{folder} holds a model already, and overwrite is False.")
        description = {
            "model": type(self).__name__,
            "settings": dataclasses.asdict(self.settings),
            "epochs_run": self._epochs_run,
            "metrics": self._record.metrics(self.fingerprint()),
        }
        saving.write(folder, description, self.view, self.parameters)

    @classmethod
    def restore(cls: type[ModelT], saved: saving.Saved) -> ModelT:
        """The model that `save` wrote; `gr.load` finds the class and calls this."""
        description = saved.description
        model = cls(
            saved.data, vocabularies=saved.vocabularies, **migrations.settings(saved, cls.Settings)
        )
        shapes = {name: tuple(weight.shape) for name, weight in model.parameters.items()}
        weights = migrations.weights(saved, shapes)
        if shapes != {name: values.shape for name, values in weights.items()}:
            raise DataError("The saved model is damaged: its weights do not fit its settings.")
        for name, weight in model.parameters.items():
            weight.assign(weights[name])
        model._epochs_run = description["epochs_run"]
        model._record.remember(model.fingerprint(), description["metrics"])
        return model

    def export(
        self,
        base: str | os.PathLike,
        *,
        k: int = 100,
        candidates: Any = None,
        exclude_seen: bool = True,
    ) -> Path | None:
        """Publishes a SavedModel as the next version under `base`, and returns its folder.

        It needs only TensorFlow, takes and gives string ids, and holds each user's history.
        `k`, `candidates` and `exclude_seen` hold for all its lists. Of several workers, only the
        chief writes; the others return None.
        """
        if not self.is_chief:
            return None
        if check_count("k", k) > _MOST_EXPORTED_K:
            raise ValueError(f"k can be at most {_MOST_EXPORTED_K:,}: every list is padded to it.")
        if "://" in str(base):
            raise ValueError("export needs a local folder. Copy the version to its bucket after.")
        allowed = inputs.allowed_items(self.data, candidates)
        if allowed is not None and not allowed.any():
            raise DataError("None of the candidates is an item that the model knows.")
        summary = self.data.summary()
        facts = {
            "Data": {name: value for name, value in summary.items() if name != "read"},
            "Held-out metrics": self._record.metrics(self.fingerprint()),
            "Settings": dataclasses.asdict(self.settings),
            "Export": {
                "k": int(k),
                "exclude_seen": bool(exclude_seen),
                "candidates": "all" if allowed is None else int(allowed.sum()),
                "tfgraphrec": __version__,
                "tensorflow": tf.__version__,
            },
        }
        request = ListRequest(int(k), allowed, bool(exclude_seen))
        return export(self, self.caller(), Path(base).expanduser(), request, self.name, facts)

    def _read_features(self, side: Side, table: Any) -> tuple[Any, list[np.ndarray]]:
        vocabulary = self.view.vocabularies[side]
        if not vocabulary.fields:
            raise DataError(
                f"This {self.name} reads no {side} features. GCMC, GraphRec and GMCF read those of "
                "users and items, and TransGRec those of items, when their gr.Data has them."
            )
        ids, features = self.data.read_features(side, table)
        return ids, vocabulary.raw(features)

    def _check_embeddings(self) -> None:
        if not self.parameters:
            raise TypeError(f"{self.name} is a baseline with no embeddings. Use a graph model.")

    def _table(self, owner: str, ids: np.ndarray, listed: str, lists: Lists) -> pd.DataFrame:
        row, place = np.nonzero(lists.item >= 0)
        # Not a dict, in which a caller's own column called "score" would be lost.
        columns = [
            pd.Series(ids, name=owner).infer_objects().take(row).reset_index(drop=True),
            pd.Series(self.data.item_ids.values[lists.item[row, place]], name=listed),
            pd.Series(lists.score[row, place], name="score"),
            pd.Series(place + 1, name="rank"),
        ]
        return pd.concat(columns, axis=1)
