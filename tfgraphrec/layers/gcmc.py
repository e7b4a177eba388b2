"""The encoder and decoder of GC-MC (van den Berg, Kipf and Welling 2017, arXiv 1706.02263)."""

import itertools
from collections.abc import Sequence
from typing import Any, Literal

import tensorflow as tf
import tensorflow_gnn as tfgnn
import tf_keras as keras

from tfgraphrec.graph.schema import states_of, with_states
from tfgraphrec.layers.basics import AttributeSum, Dropout, dense, seeds, serializable
from tfgraphrec.layers.propagation import (
    EdgeMatrix,
    edge_weights,
    has_distinct_edges,
    inverse_degrees,
    pair_dots,
    scaled_up,
)
from tfgraphrec.layers.ratings import nearest_level
from tfgraphrec.options import check_choice

Accumulation = Literal["stack", "sum"]
Normalization = Literal["left", "symmetric"]


@serializable
class RatingConv(keras.layers.Layer):
    """A graph convolution with one transformation per rating level, in both directions.

        m_ir = Σ_{j ∈ N_r(i)} W_r x_j / c_ij
        h_i = ReLU([m_i1; …; m_iR])  (stack)     or     h_i = ReLU(Σ_r m_ir)  (sum)

    c_ij is |N(i)| (left) or √(|N(i)| |N(j)|) (symmetric), over all levels. Takes a GraphTensor
    and returns it with new hidden states at both ends of the edge set: [N, R · units] for stack,
    [N, units] for sum. Isolated nodes get zeros.

    Args:
        levels: The R ascending ratings. The edge feature "rating" goes to the nearest.
        units: The width of W_r x. Without it, the hidden states [N, R · units] are taken to be
            these products already, which for one-hot x makes them an embedding table.
        ordinal: Shares weights along the scale, as W_r = Σ_{s ≤ r} T_s.
        node_dropout: The chance that a node sends no message in a training step.
    """

    def __init__(
        self,
        *,
        levels: Sequence[float],
        units: int | None = None,
        accumulation: Accumulation = "stack",
        normalization: Normalization = "left",
        ordinal: bool = False,
        node_dropout: float = 0.0,
        edge_set_name: str = "rated",
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._stack = check_choice("accumulation", accumulation, Accumulation) == "stack"
        self._left = check_choice("normalization", normalization, Normalization) == "left"
        self._levels, self._ordinal, self._edge_set_name = tuple(levels), ordinal, edge_set_name
        seed_of = seeds(seed)
        self.node_dropouts = [
            Dropout(node_dropout, seed=next(seed_of), name=f"node_dropouts_{n}") for n in range(2)
        ]
        width = (units or 0) * len(levels)
        self.transforms = [
            dense(width, next(seed_of), use_bias=False, name=f"transforms_{n}")
            for n in range(2 if width else 0)
        ]

    def call(self, graph: tfgnn.GraphTensor, training: bool = False) -> tfgnn.GraphTensor:
        edges, count = graph.edge_sets[self._edge_set_name], len(self._levels)
        names = (edges.adjacency.source_name, edges.adjacency.target_name)
        scales = inverse_degrees(graph, self._edge_set_name, 1.0 if self._left else 0.5)
        level = nearest_level(edges["rating"], self._levels)
        tags = (tfgnn.SOURCE, tfgnn.TARGET)
        nodes = [tf.cast(edges.adjacency[tag], tf.int32) for tag in tags]
        sizes = [graph.node_sets[name].total_size for name in names]
        states = states_of(graph, *names)
        if self.transforms:
            states = [transform(x) for transform, x in zip(self.transforms, states, strict=True)]

        updated = {}
        for receiver, sender in ((0, 1), (1, 0)):
            sent = tf.ones_like(scales[sender]) if self._left else scales[sender]
            sent = self.node_dropouts[sender](sent, training=training)
            received = scaled_up(graph, self._edge_set_name, tags[receiver], scales[receiver])
            # Normalising the edges touches fewer numbers than normalising the states.
            weights = edge_weights(graph, self._edge_set_name) * (
                tf.gather(sent[:, 0], nodes[sender]) * tf.gather(received[:, 0], nodes[receiver])
            )
            # With a row per (node, level), all the levels are one product.
            by_level = [self._stack or end == sender for end in (0, 1)]
            cells = [nodes[end] * count + level if by_level[end] else nodes[end] for end in (0, 1)]
            if training:  # Dropped and hidden edges can be most of the work.
                live = tf.where(weights > 0)[:, 0]
                *cells, weights = (tf.gather(x, live) for x in (*cells, weights))
            shape = tuple(sizes[end] * (count if by_level[end] else 1) for end in (0, 1))
            matrix = EdgeMatrix(
                cells[0], cells[1], weights, shape, distinct=has_distinct_edges(graph)
            )
            messages = self._per_level(states[sender])
            pooled = (matrix.T if receiver else matrix) @ messages
            width = messages.shape[1] * (count if self._stack else 1)
            updated[names[receiver]] = tf.nn.relu(tf.reshape(pooled, [-1, width]))
        return with_states(graph, updated)

    def _per_level(self, states: tf.Tensor) -> tf.Tensor:
        """[N, R · units] to [N · R, units]."""
        count = len(self._levels)
        units = states.shape[1] // count
        if self._ordinal:
            # Several times as fast as tf.cumsum over the middle axis.
            states = tf.concat(list(itertools.accumulate(tf.split(states, count, 1))), 1)
        return tf.reshape(states, [-1, units])


@serializable
class SideChannel(keras.layers.Layer):
    """f_i = ReLU(W x_i) + b, from a GraphTensor to [N, D], where `features` gives W x.

    Give `features` a name if the weights are to be saved by name.
    """

    def __init__(self, features: AttributeSum, *, seed: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.features, self._seed = features, seed
        initializer = keras.initializers.TruncatedNormal(stddev=0.5, seed=seed)
        self.bias = self.add_weight(
            "bias", features.values.table.shape[1:], initializer=initializer
        )

    def call(self, graph: tfgnn.GraphTensor) -> tf.Tensor:
        return tf.nn.relu(self.features(graph)) + self.bias

    def get_config(self) -> dict[str, Any]:
        features = keras.layers.serialize(self.features)
        return {"name": self.name, "features": features, "seed": self._seed}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "SideChannel":
        return cls(**(config | {"features": keras.layers.deserialize(config["features"])}))


@serializable
class BilinearDecoder(keras.layers.Layer):
    """A logit per rating level for user-item pairs.

        logit_r(i, j) = u_iᵀ Q_r v_j,     Q_r = Σ_s a_rs P_s

    Takes users [U, D], items [I, D], and the user and the item of each pair, [E] each. Returns
    [R, E], as a softmax over a short last axis is slow. The R levels share a few `bases` P_s.
    The call's `distinct` promises that no pair repeats: see `pair_dots`.
    """

    def __init__(self, *, level_count: int, bases: int = 2, seed: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._level_count, self._base_count, self._seed = level_count, bases, seed

    def build(self, users: tf.TensorShape) -> None:
        seed_of = seeds(self._seed)
        self.bases = [
            self.add_weight(
                f"basis_{number}",
                [users[-1], users[-1]],
                initializer=keras.initializers.Orthogonal(1.1, next(seed_of)),
            )
            for number in range(self._base_count)
        ]
        self.mixture = self.add_weight(
            "mixture",
            [self._base_count, self._level_count],
            initializer=keras.initializers.GlorotUniform(next(seed_of)),
        )

    def call(
        self,
        users: tf.Tensor,
        items: tf.Tensor,
        user: tf.Tensor,
        item: tf.Tensor,
        distinct: bool = False,
    ) -> tf.Tensor:
        per_basis = [
            pair_dots(users @ basis, items, user, item, distinct=distinct) for basis in self.bases
        ]
        return tf.matmul(self.mixture, tf.stack(per_basis), transpose_a=True)
