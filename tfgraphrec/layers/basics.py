"""Small seeded layers that every encoder is made of.

Saved weights go by the names of the layers that lead to them. So throughout this package every
sublayer is given a name, and changing one changes the saved format.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_gnn as tfgnn
import tf_keras as keras

from tfgraphrec.graph.schema import INDEX, NEW, SAMPLING_WEIGHT
from tfgraphrec.layers.propagation import edge_weights, propagate

serializable = keras.utils.register_keras_serializable(package="tfgraphrec")


def seeds(seed: int) -> Iterator[int]:
    """Endless unrelated seeds, one for each random part of a layer or model."""
    generator = np.random.default_rng(seed)
    return (int(generator.integers(1, 2**30)) for _ in itertools.count())


def node_sum(graph: tfgnn.GraphTensor, node_set_name: str, values: tf.Tensor) -> tf.Tensor:
    """Σ `values` [N] over a node set. In a sample, it estimates the whole graph's sum."""
    return tf.reduce_sum(values * graph.node_sets[node_set_name].features.get(SAMPLING_WEIGHT, 1.0))


def dense(units: int, seed: int, activation: str | None = None, **options: Any) -> Any:
    initializer = keras.initializers.GlorotUniform(seed)
    return keras.layers.Dense(units, activation, kernel_initializer=initializer, **options)


@serializable
class Dropout(keras.layers.Layer):
    """Dropout that spends one random byte on a value, a quarter of what Keras's does.

    The rate is rounded to a multiple of 1/256, and survivors are scaled by that rate.
    """

    def __init__(self, rate: float, *, seed: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._dropped = min(round(rate * 256), 255)
        self._seed = seed

    def call(self, values: tf.Tensor, training: bool = False) -> tf.Tensor:
        if not training or not self._dropped:
            return values
        size = tf.size(values)
        key = tf.random.uniform([2], maxval=2**31 - 1, dtype=tf.int32, seed=self._seed)
        words = tf.raw_ops.StatelessRandomUniformFullInt(
            shape=[(size + 3) // 4], seed=key, dtype=tf.int32
        )
        draws = tf.reshape(tf.bitcast(words, tf.uint8), [-1])[:size]
        mask = tf.cast(draws >= self._dropped, tf.float32) * (256 / (256 - self._dropped))
        return values * tf.reshape(mask, tf.shape(values))


@serializable
class MLP(keras.layers.Layer):
    """Dense layers of the given `widths`, with ReLU and dropout between them: [N, D] to [N, W]."""

    def __init__(
        self, widths: Sequence[int], *, dropout: float = 0.0, seed: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        seed_of = seeds(seed)
        self.hidden = [
            dense(width, next(seed_of), "relu", name=f"hidden_{n}")
            for n, width in enumerate(widths[:-1])
        ]
        self.dropouts = [
            Dropout(dropout, seed=next(seed_of), name=f"dropouts_{n}")
            for n in range(len(self.hidden))
        ]
        self.last = dense(widths[-1], next(seed_of), name="last")

    def call(self, values: tf.Tensor, training: bool = False) -> tf.Tensor:
        for layer, dropout in zip(self.hidden, self.dropouts, strict=True):
            values = dropout(layer(values), training=training)
        return self.last(values)


@serializable
class NodeTable(keras.layers.Layer):
    """A free embedding for each node of a node set: GraphTensor to [N, width].

    In the whole graph, node n has row n. A subgraph gives the rows as its node feature "index".
    A node set with the feature "new" holds cold-start nodes, which get zeros. One with the feature
    "sampling_weight" is a sample, and its gradient touches its own rows only.

    Args:
        stddev: Of the initial weights, which are uniform.
        l2: Adds l2 / 2 · Σ weight² to the losses.
    """

    def __init__(
        self,
        node_set_name: str,
        size: int,
        width: int,
        *,
        stddev: float = 0.1,
        l2: float = 0.0,
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.node_set_name, self.l2 = node_set_name, l2
        limit = math.sqrt(3) * stddev
        initial = tf.random.stateless_uniform([size, width], [seed, 0], -limit, limit)
        self.table = tf.Variable(initial, name=f"{self.name}/table")
        if l2:
            self.add_loss(lambda: l2 * tf.nn.l2_loss(self.table))

    def call(self, graph: tfgnn.GraphTensor) -> tf.Tensor:
        nodes = graph.node_sets[self.node_set_name]
        if NEW in nodes.features:
            return tf.zeros([nodes.total_size, self.table.shape[1]])
        # Gathering from the variable itself makes every later whole read of it a copy.
        table = (
            self.table if SAMPLING_WEIGHT in nodes.features else tf.convert_to_tensor(self.table)
        )
        return tf.gather(table, nodes[INDEX]) if INDEX in nodes.features else table

    def sampled_penalty(self, graph: tfgnn.GraphTensor) -> tf.Tensor:
        """An estimate of the `l2` loss from the rows of a sample."""
        squares = tf.reduce_sum(tf.square(self(graph)), 1)
        return self.l2 / 2 * node_sum(graph, self.node_set_name, squares)

    def clear(self, rows: np.ndarray) -> None:
        """Zeroes the rows where the mask is true, so that no untrained noise is served."""
        self.table.assign(tf.where(rows[:, None], 0.0, self.table))

    def reindex(self, old_rows: np.ndarray) -> None:
        """Makes row n what row `old_rows[n]` was, or zeros for -1."""
        padded = tf.pad(self.table, [[1, 0], [0, 0]])
        self.table = tf.Variable(tf.gather(padded, old_rows + 1), name=f"{self.name}/table")


@serializable
class AttributeSum(keras.layers.Layer):
    """W·f_i for a sparse feature vector f_i, given as edges from node i to its attribute values.

    out_i = Σ_a value_ia · embedding_a, from a GraphTensor to [N, width]. With `mean`, each f_i is
    first scaled to Σ_a |value_ia| = 1. Other arguments are those of the attributes' `NodeTable`.
    """

    def __init__(
        self,
        edge_set_name: str,
        node_set_name: str,
        size: int,
        width: int,
        *,
        mean: bool = False,
        stddev: float = 0.1,
        l2: float = 0.0,
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._edge_set_name, self._mean = edge_set_name, mean
        self.values = NodeTable(
            node_set_name, size, width, stddev=stddev, l2=l2, seed=seed, name="values"
        )

    def call(self, graph: tfgnn.GraphTensor) -> tf.Tensor:
        name = self._edge_set_name
        weights = graph.edge_sets[name]["value"] * edge_weights(graph, name)
        total = propagate(graph, name, tfgnn.SOURCE, self.values(graph), weights)
        if not self._mean:
            return total
        mass = tfgnn.pool_edges_to_node(graph, name, tfgnn.SOURCE, feature_value=tf.abs(weights))
        return tf.math.divide_no_nan(total, mass[:, None])
