"""Held-out rows, ready to be measured again and again."""

from functools import cached_property

import numpy as np
import pandas as pd
import tensorflow as tf

from tfgraphrec import metrics
from tfgraphrec.data import Data, Rows
from tfgraphrec.errors import DataError
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.sampling import NegativeSampler, untuned
from tfgraphrec.metrics.pairs import PROBABILITY_MARGIN
from tfgraphrec.serving.caller import PAIRS_PER_CALL, Caller, ListRequest


def as_targets(data: Data, rows: Rows, predicts: str) -> Rows:
    """`rows` with the values that a model is asked to predict."""
    if predicts == "rating":
        return rows
    return Rows(rows.user, rows.item, data.is_positive(rows), rows.time)


def row_uniforms(rows: Rows, seed: int) -> np.ndarray:
    """A number in [0, 1) per row that depends on its pair and `seed` alone."""
    hashes = pd.util.hash_array(pd.util.hash_array(rows.pairs()) + np.uint64(seed))
    return (hashes >> np.uint64(11)) / 2**53


def row_losses(predicts: str, score: tf.Tensor, reference: tf.Tensor) -> tf.Tensor:
    """What `evaluate` averages as "loss". An affinity's `reference` is a negative's affinity."""
    if predicts == "rating":
        return (score - reference) ** 2
    if predicts == "affinity":
        return tf.nn.softplus(reference - score)
    chance = tf.where(reference > 0, score, 1 - score)
    return -tf.math.log(tf.maximum(chance, PROBABILITY_MARGIN))


class HeldOut:
    """Rows to measure a model on. Their positions may run past the ids that `view` knows."""

    def __init__(self, view: ModelGraph, rows: Rows, predicts: str) -> None:
        if not len(rows):
            raise DataError("There are no rows to evaluate on. Pass data with at least one.")
        self.rows, self._view, self._predicts = rows, view, predicts

    def batches(self, batch_size: int | None = None) -> tf.data.Dataset:
        columns = {name: tf.constant(values) for name, values in self._columns.items()}
        return in_order(columns, batch_size)

    def pair_metrics(
        self, caller: Caller, k: int, batch_size: int | None = None
    ) -> dict[str, float]:
        user, item, time, truth = (self._columns[x] for x in ("user", "item", "time", "value"))
        if self._predicts == "affinity":
            both = np.tile(user, 2), np.append(item, self._columns["negative"]), np.tile(time, 2)
            scores, truth = np.split(caller.score(*both, batch_size), 2)
        else:
            scores = caller.score(user, item, time, batch_size)
        loss = {"loss": float(np.mean(row_losses(self._predicts, scores, truth), dtype=np.float64))}
        if self._predicts == "affinity":
            return loss
        if self._predicts == "rating":
            return loss | {"rmse": metrics.rmse(truth, scores), "mae": metrics.mae(truth, scores)}
        owners = np.resize(self.rows.user, len(truth))
        return loss | {
            "auc": metrics.auc(truth, scores),
            "log_loss": metrics.log_loss(truth, scores),
            f"row_ndcg@{k}": metrics.row_ndcg(owners, truth, scores, k),
        }

    def list_metrics(
        self, caller: Caller, request: ListRequest, most_users: int | None = None
    ) -> dict[str, float]:
        """Means over the users with a positive that their list could hold; empty if none has."""
        table, lists = self.per_user(caller, request, most_users)
        if table.empty:
            return {}
        allowed = request.allowed
        size = len(self._view.data.item_ids) if allowed is None else int(allowed.sum())
        means = {**table.mean(), "coverage": metrics.coverage(lists, size)}
        return {f"{name}@{request.k}": float(value) for name, value in means.items()}

    def per_user(
        self, caller: Caller, request: ListRequest, most_users: int | None = None
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """The list metrics of each user, indexed by position, and the lists."""
        rows = self._relevant
        if request.allowed is not None:
            item = known(rows.item, len(request.allowed))
            rows = rows.take(request.allowed[item] & (item >= 0))
        users = np.unique(rows.user)
        if most_users is not None and len(users) > most_users:
            users = users[np.linspace(0, len(users) - 1, most_users, dtype=int)]
            rows = rows.take(np.isin(rows.user, users))
        lists = caller.recommend(known(users, len(self._view.data.user_ids)), request).item
        table = metrics.list_metrics(lists, np.searchsorted(users, rows.user), rows.item, request.k)
        return table.set_axis(users), lists

    @cached_property
    def _relevant(self) -> Rows:
        # Lists leave out seen items, so a repeat of a training pair could never be a hit.
        return self.rows.take(self._view.data.is_positive(self.rows) & self.unseen)

    @cached_property
    def unseen(self) -> np.ndarray:
        """A mask of the rows whose pair is not in the graph."""
        return self._view.edge_of(self.rows) < 0

    @cached_property
    def _columns(self) -> dict[str, np.ndarray]:
        data = self._view.data
        rows = as_targets(data, self.rows, self._predicts)
        user, item = known(rows.user, len(data.user_ids)), known(rows.item, len(data.item_ids))
        columns = {"user": user, "item": item, "time": rows.time, "value": rows.value}
        if self._predicts == "affinity":
            counted = rows.value > 0 if rows.value.any() else slice(None)
            return {
                name: x[counted] for name, x in (columns | {"negative": self._negatives()}).items()
            }
        if data.feedback == "implicit":
            negatives = columns | {"item": self._negatives(), "value": 0 * rows.value}
            return {name: np.concatenate([columns[name], negatives[name]]) for name in columns}
        return columns

    def _negatives(self) -> np.ndarray:
        """For each row, always the same item that its user picked neither here nor in training."""
        data = self._view.data
        count = len(data.item_ids)
        both = data.edges.followed_by(self.rows.take(self.rows.item < count))
        both = both.take(data.is_positive(both))
        pairs = pd.unique(both.pairs())
        user_count = max(len(data.user_ids), int(self.rows.user.max()) + 1)
        item_rows = np.bincount(np.append(data.edges.item, both.item), minlength=count)
        sampler = NegativeSampler(pairs >> 32, pairs & 0xFFFFFFFF, user_count, item_rows)
        return sampler.for_each(self.rows.user, row_uniforms(self.rows, 0))[0].numpy()


def known(positions: np.ndarray, count: int) -> np.ndarray:
    """`positions`, with -1 for those past the `count` ids that a model has."""
    return np.where(positions < count, positions, -1).astype(np.int32)


def in_order(columns: dict[str, tf.Tensor], batch_size: int | None) -> tf.data.Dataset:
    """Batches by slicing, which unlike `from_tensor_slices` costs nothing per row."""
    size = batch_size or PAIRS_PER_CALL

    @tf.autograph.experimental.do_not_convert
    def batch(start: tf.Tensor) -> dict[str, tf.Tensor]:
        return {name: column[start : start + size] for name, column in columns.items()}

    return untuned(tf.data.Dataset.range(0, len(columns["user"]), size).map(batch))
