"""Which of a pair's edges drove its score."""

import numpy as np
import pandas as pd
import tensorflow as tf

from tfgraphrec.graph.ragged import take
from tfgraphrec.graph.schema import FOLLOWS, HAS, ITEM, RATED, USER, WEIGHT, with_weights
from tfgraphrec.serving.network import Network, traced

_KINDS = {
    RATED: "item",
    FOLLOWS: "friend",
    HAS[USER]: "user attribute",
    HAS[ITEM]: "item attribute",
}


class Explainer:
    """Scores a pair with and without each edge, by running the model's own encoder.

    One gradient with respect to the edge weights finds the edges worth that run.
    """

    def __init__(self, network: Network) -> None:
        self._network, self._view = network, network.view
        position = tf.TensorSpec([1], tf.int32)
        weights = dict.fromkeys(_KINDS, tf.TensorSpec([None]))
        self._score = traced(self._score_with, position, position, weights)
        self._slopes = traced(self._slopes_at, position, position, weights, gradients=True)

    def __call__(self, user: int, item: int, k: int) -> pd.DataFrame:
        pair = (tf.constant([user]), tf.constant([item]))
        graph = self._view.graph
        weights = {name: graph.edge_sets[name][WEIGHT] for name in _KINDS}
        slopes = self._slopes(*pair, weights)
        found: list[tuple[float, str, int, object]] = []
        for name in _KINDS:
            ends = graph.edge_sets[name].adjacency
            own = (ends.source == (item if name == HAS[ITEM] else user)) & (weights[name] > 0)
            edges = np.flatnonzero(own)
            labels = self._labels(name, ends.target.numpy()[edges])
            found += zip(
                np.abs(slopes[name].numpy()[edges]), [name] * len(edges), edges, labels, strict=True
            )
        found.sort(key=lambda entry: -entry[0])

        score, table = self._score(*pair, weights), []
        for _, name, edge, label in found[: 2 * k]:
            without = weights | {name: tf.tensor_scatter_nd_update(weights[name], [[edge]], [0.0])}
            table.append((_KINDS[name], label, float(score - self._score(*pair, without))))
        table.sort(key=lambda row: -abs(row[2]))
        return pd.DataFrame(table[:k], columns=["kind", "name", "effect"])

    def _score_with(self, user: tf.Tensor, item: tf.Tensor, weights: dict) -> tf.Tensor:
        graph = with_weights(self._view.graph, weights)
        users, items = self._network.encode(graph)
        users = take(users, user) | self._network.encode_on_request(graph, user)
        return self._network.decode(users, items, tf.zeros_like(user), item)[0]

    def _slopes_at(self, user: tf.Tensor, item: tf.Tensor, weights: dict) -> dict[str, tf.Tensor]:
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(weights)
            score = self._score_with(user, item, weights)
        slopes = tape.gradient(score, weights, unconnected_gradients="zero")
        return {name: tf.convert_to_tensor(slope) for name, slope in slopes.items()}

    def _labels(self, edge_set_name: str, targets: np.ndarray) -> list:
        if edge_set_name in (RATED, FOLLOWS):
            return (
                self._view.data.ids(ITEM if edge_set_name == RATED else USER)
                .values[targets]
                .tolist()
            )
        tokens = self._view.vocabularies[USER if edge_set_name == HAS[USER] else ITEM].tokens
        return [f"{feature}={value}" for feature, value in tokens[targets]]
