"""Held-out rows, ready to be measured again and again."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd
import tensorflow as tf

from tfgraphrec import metrics
from tfgraphrec.data import Rows
from tfgraphrec.data.rows import latest_per_pair
from tfgraphrec.errors import DataError
from tfgraphrec.evaluation.overlap import in_graph
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.sampling import NegativeSampler, untuned
from tfgraphrec.metrics.pairs import PROBABILITY_MARGIN
from tfgraphrec.parts.prior import Predicts, as_targets
from tfgraphrec.serving.pipeline import Lists
from tfgraphrec.serving.runner import PAIRS_PER_CALL, ListRequest, Runner
from tfgraphrec.training.hold_out import row_uniforms

Recommend = Callable[[np.ndarray, ListRequest], Lists]


def row_losses(predicts: str, score: tf.Tensor, reference: tf.Tensor) -> tf.Tensor:
    """What `evaluate` averages as "loss". An affinity's `reference` is a negative's affinity."""
    if predicts == "rating":
        return (score - reference) ** 2
    if predicts == "affinity":
        return tf.nn.softplus(reference - score)
    chance = tf.where(reference > 0, score, 1 - score)
    return -tf.math.log(tf.maximum(chance, PROBABILITY_MARGIN))


class HeldOut:
    """Events to measure a model on. Their positions may run past the ids that `graph` knows.

    Attributes:
        rows: Their goal events, after the rules for repeats.
        repeats_left_out: How many later repeats of the graph's pairs `exclude_seen` ruled out.
    """

    def __init__(
        self, graph: ModelGraph, events: Rows, predicts: Predicts, exclude_seen: bool = True
    ) -> None:
        data = graph.data
        rows = events.where(data.is_goal(events))
        rows = rows if data.feedback == "label" else latest_per_pair(rows)
        if not len(rows):
            raise DataError("There are no rows to evaluate on. Pass data with at least one.")
        # Such lists leave out seen items, so a repeat could never be a hit.
        repeated = graph.has_seen(rows) & exclude_seen
        self._relevant = rows.take(data.is_positive(rows) & ~repeated)
        later = repeated & ~in_graph(data, rows) if repeated.any() else repeated
        self.repeats_left_out = int(later.sum())
        self.rows = rows if data.feedback == "label" or later.all() else rows.where(~later)
        self._graph, self._predicts = graph, predicts

    def batches(self, batch_size: int | None = None) -> tf.data.Dataset:
        columns = {name: tf.constant(values) for name, values in self.columns.items()}
        return in_order(columns, batch_size)

    def pair_metrics(
        self, runner: Runner, k: int, batch_size: int | None = None, without: str = ""
    ) -> dict[str, float]:
        user, item, time, truth = (self.columns[x] for x in ("user", "item", "time", "value"))
        if self._predicts == "affinity":
            both = np.tile(user, 2), np.append(item, self.columns["negative"]), np.tile(time, 2)
            scores, truth = np.split(runner.score(*both, batch_size, blended=False), 2)
        else:
            scores = runner.score(user, item, time, batch_size, without=without)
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
        self, recommend: Recommend, request: ListRequest, most_users: int | None = None
    ) -> dict[str, float]:
        """Means over the users with a positive that their list could hold; empty if none has."""
        table, lists = self.per_user(recommend, request, most_users)
        if table.empty:
            return {}
        allowed = request.allowed
        size = len(self._graph.data.item_ids) if allowed is None else int(allowed.sum())
        means = {**table.mean(), "coverage": metrics.coverage(lists, size)}
        return {f"{name}@{request.k}": float(value) for name, value in means.items()}

    def per_user(
        self, recommend: Recommend, request: ListRequest, most_users: int | None = None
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
        lists = recommend(known(users, len(self._graph.data.user_ids)), request).item
        table = metrics.list_metrics(lists, np.searchsorted(users, rows.user), rows.item, request.k)
        return table.set_axis(users), lists

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """The pairs to score. With implicit feedback, a click model's negatives follow them."""
        data = self._graph.data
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
        data = self._graph.data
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
