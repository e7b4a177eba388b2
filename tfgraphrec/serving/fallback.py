"""What is answered about users and items that a model knows nothing of."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfgraphrec.data import Rows
from tfgraphrec.data.rows import order_by
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.schema import ITEM, USER, Edges, encoder_graph
from tfgraphrec.layers.propagation import forward_only
from tfgraphrec.layers.ratings import RidgeBiases


class Fallback(NamedTuple):
    """A pair scores mean + user bias + item bias, within `bounds`; lists follow `item_order`."""

    mean: float
    bounds: tuple[float, float]
    user_bias: np.ndarray
    item_bias: np.ndarray
    item_order: np.ndarray


def popularity(view: ModelGraph) -> Fallback:
    """Scores an item by its positives, as a share of the most popular item's."""
    data = view.data
    picks = data.edges.item[data.is_positive(data.edges)]
    counts = np.bincount(picks, minlength=len(data.item_ids))
    share = (counts / max(counts.max(), 1)).astype(np.float32)
    return Fallback(0.0, (0.0, 1.0), np.zeros(len(data.user_ids), np.float32), share, share)


def biases(
    view: ModelGraph,
    rows: Rows,
    bounds: tuple[float, float],
    penalties: tuple[float, float] = (8, 4),
) -> Fallback:
    """Scores pairs by the ridge biases of the values of `rows`, and lists by popularity."""
    order = order_by(rows.user)
    user, item, value = (tf.constant(x[order]) for x in (rows.user, rows.item, rows.value))
    mean, ones = float(rows.value.mean(dtype=np.float64)), tf.ones([len(rows)])
    interactions = Edges(user, item, value, ones, ones)
    graph = encoder_graph(view.nodes[USER], view.nodes[ITEM], interactions)
    with forward_only():
        user, item = (x.numpy()[:, 0] for x in RidgeBiases(mean=mean, penalties=penalties)(graph))
    return Fallback(mean, bounds, user, item, popularity(view).item_order)
