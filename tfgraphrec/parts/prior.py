"""What is answered about users and items that a model knows nothing of."""

from typing import Literal, NamedTuple

import numpy as np
import tensorflow as tf

from tfgraphrec.data import Data, Rows
from tfgraphrec.data.rows import order_by
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.schema import Edges, with_edges
from tfgraphrec.layers.gradients import forward_only
from tfgraphrec.layers.ratings import RidgeBiases
from tfgraphrec.recipes.settings import Settings
from tfgraphrec.recipes.trend import faded_counts

Predicts = Literal["rating", "probability", "affinity"]


class Prior(NamedTuple):
    """A pair scores `mean` + its two biases, and a list goes by `order` [I]."""

    mean: np.float32
    user_bias: np.ndarray
    item_bias: np.ndarray
    order: np.ndarray


def bounds_of(data: Data, predicts: Predicts) -> tuple[float, float]:
    """The lowest and highest rating, probability or prior affinity."""
    return (float(data.levels[0]), float(data.levels[-1])) if predicts == "rating" else (0.0, 1.0)


def as_targets(data: Data, rows: Rows, predicts: Predicts) -> Rows:
    """`rows` with the values that a model is asked to predict."""
    if predicts == "rating":
        return rows
    return Rows(rows.user, rows.item, data.is_positive(rows), rows.time)


def usual_prior(graph: ModelGraph, settings: Settings, predicts: Predicts) -> Prior:
    """Lists go by an item's recent positives, as a share of the top item's.

    That is also the affinity. Ratings and labels are scored by ridge biases.
    """
    data = graph.data
    picks = data.edges.where(data.is_positive(data.edges))
    counts = faded_counts(picks, len(data.item_ids), graph.now, settings.half_life)
    if settings.half_life:  # Counts that have faded to nothing still put items in order.
        counts += 1e-6 * np.bincount(picks.item, minlength=len(counts)).astype(np.float32)
    share = counts / (counts.max() or np.float32(1))
    if predicts == "affinity" or data.feedback == "implicit":
        return Prior(np.float32(0), np.zeros(len(data.user_ids), np.float32), share, share)
    return ridge_prior(graph, as_targets(data, data.rows, predicts))._replace(order=share)


def ridge_prior(graph: ModelGraph, rows: Rows, penalties: tuple[float, float] = (8, 4)) -> Prior:
    """The ridge biases of the values of `rows`. Lists go by the item's."""
    order = order_by(rows.user)
    user, item, value = (tf.constant(x[order]) for x in (rows.user, rows.item, rows.value))
    mean, ones = np.float32(rows.value.mean(dtype=np.float64)), tf.ones([len(rows)])
    # Labelled rows may repeat a pair, which the graph's context would deny.
    tensor = with_edges(graph.without_edges, Edges(user, item, value, ones, ones))
    with forward_only():
        biases = RidgeBiases(mean=float(mean), penalties=penalties)(tensor.replace_features({}))
    user_bias, item_bias = (x.numpy()[:, 0] for x in biases)
    return Prior(mean, user_bias, item_bias, mean + item_bias)
