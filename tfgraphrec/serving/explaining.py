"""Which of a user's items, friends and attributes drove a score, and which parts."""

from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

from tfgraphrec.graph.schema import FOLLOWS, HAS, ITEM, RATED, USER, masked
from tfgraphrec.layers.propagation import edge_weights
from tfgraphrec.layers.tracing import traced
from tfgraphrec.parts.part import Pairs
from tfgraphrec.serving.pipeline import Pipeline

_KINDS = {
    RATED: "item",
    FOLLOWS: "friend",
    HAS[USER]: "user attribute",
    HAS[ITEM]: "item attribute",
}
# Of a long history, only the latest items are taken out of it one by one.
_MOST_ITEMS = 256


class Explainer:
    """Scores a pair with and without each edge, by running the model's own encoder.

    One gradient with respect to the edges' mask finds those that are worth that run.
    """

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._graph, self._assembly = pipeline, pipeline.graph, pipeline.assembly
        one, masks = tf.TensorSpec([1], tf.int32), dict.fromkeys(_KINDS, tf.TensorSpec([None]))
        self._score = traced(self._score_with, one, one, masks)
        self._slopes = traced(self._slopes_at, one, one, masks, gradients=True)
        self._signals = traced(self._signals_without, one, one, tf.TensorSpec([None], tf.int32))

    def __call__(self, user: int, item: int, k: int) -> pd.DataFrame:
        pair, tensor = (tf.constant([user]), tf.constant([item])), self._graph.tensor
        masks = {name: tf.ones([tensor.edge_sets[name].total_size]) for name in _KINDS}
        evidence = self._graph.evidence
        own = pd.unique(evidence.item[evidence.user == user][::-1])[:_MOST_ITEMS].tolist()
        signals = self._signals(*pair, tf.constant([-1, *own])).numpy()
        whole, slopes = float(self._score(*pair, masks)), self._slopes(*pair, masks)

        # By edge set and target: the edge, if there is one, and its slope.
        found: dict[tuple[str, int], tuple[int, float]] = {(RATED, x): (-1, 0.0) for x in own}
        for name in _KINDS:
            ends, slope = tensor.edge_sets[name].adjacency, slopes[name].numpy()
            ours = ends.source == (item if name == HAS[ITEM] else user)
            edges = np.flatnonzero(ours & (edge_weights(tensor, name) > 0))
            targets = ends.target.numpy()[edges].tolist()
            found |= {(name, x): (int(e), slope[e]) for x, e in zip(targets, edges, strict=True)}
        row_of = {(RATED, x): n + 1 for n, x in enumerate(own)}

        def effects(keys: list[tuple[str, int]], scores: Any) -> np.ndarray:
            scores, rows = np.append(whole, scores), signals[[0, *(row_of.get(x, 0) for x in keys)]]
            if self._assembly.predicts == "affinity":
                rows[:, 0] = scores
                scores = self._assembly.blend(rows).numpy()
            return scores[0] - scores[1:]

        def score_without(name: str, edge: int) -> float:
            if edge < 0:
                return whole
            mask = tf.tensor_scatter_nd_update(masks[name], [[edge]], [0.0])
            return float(self._score(*pair, masks | {name: mask}))

        estimates = effects(list(found), [whole - slope for _, slope in found.values()])
        keys = [list(found)[n] for n in np.argsort(-np.abs(estimates))[: 2 * k]]
        exact = effects(keys, [score_without(key[0], found[key][0]) for key in keys])
        table = [(_KINDS[x[0]], self._label(*x), y) for x, y in zip(keys, exact, strict=True)]
        reasons = self._reasons(signals[0])[: (k + 1) // 3]
        table = sorted(table, key=lambda row: -abs(row[2]))[: k - len(reasons)] + reasons
        table.sort(key=lambda row: -abs(row[2]))
        return pd.DataFrame(table, columns=["kind", "name", "effect"])

    def _reasons(self, signals: np.ndarray) -> list[tuple[str, Any, float]]:
        """The parts that lift this item above an ordinary candidate, and by how much."""
        assembly, blend = self._assembly, self._assembly.blend
        parts = [part for part in assembly.blended if part.reason and blend.is_learned]
        rows = [np.where(assembly.columns_of(part), blend.centre, signals) for part in parts]
        whole, *without = blend(np.stack([signals, *rows])).numpy()
        found = [("part", part.reason, whole - x) for part, x in zip(parts, without, strict=True)]
        return sorted((row for row in found if row[2] > 0), key=lambda row: -row[2])

    def _signals_without(self, user: tf.Tensor, item: tf.Tensor, dropped: tf.Tensor) -> tf.Tensor:
        queries = self._pipeline.known(tf.tile(user, tf.shape(dropped)))
        events = queries.events
        events = events.keep(events.fields["item"] != tf.gather(dropped, events.owners))
        rows = tf.range(tf.size(dropped)), tf.tile(item, tf.shape(dropped))
        return self._pipeline.signals(queries._replace(events=events), *rows)

    def _score_with(self, user: tf.Tensor, item: tf.Tensor, masks: dict) -> tf.Tensor:
        network = self._assembly.network
        assert network is not None
        return network.score(*network.encode(masked(self._graph.tensor, masks)), Pairs(user, item))[
            0
        ]

    def _slopes_at(self, user: tf.Tensor, item: tf.Tensor, masks: dict) -> dict[str, tf.Tensor]:
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(masks)
            score = self._score_with(user, item, masks)
        slopes = tape.gradient(score, masks, unconnected_gradients="zero")
        return {name: tf.convert_to_tensor(slope) for name, slope in slopes.items()}

    def _label(self, edge_set_name: str, target: int) -> Any:
        if edge_set_name in (RATED, FOLLOWS):
            ids = self._graph.data.ids(ITEM if edge_set_name == RATED else USER)
            return ids.values[target : target + 1].tolist()[0]
        tokens = self._graph.vocabularies[USER if edge_set_name == HAS[USER] else ITEM].tokens
        return "{}={}".format(*tokens[target])
