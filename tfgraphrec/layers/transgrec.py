"""The layers of TransGRec (Wu et al. 2020, arXiv 2005.11724).

The equations are from memory and from a review; the paper's text was not at hand.
"""

from typing import Any

import tensorflow as tf
import tensorflow_gnn as tfgnn
import tf_keras as keras

from tfgraphrec.graph.schema import states_of, with_states
from tfgraphrec.layers.basics import MLP, AttributeSum, serializable
from tfgraphrec.layers.propagation import (
    EdgeMatrix,
    edge_sums,
    edge_weights,
    inverse_degrees,
    propagate,
    scaled_up,
)


@serializable
class FusedConv(keras.layers.Layer):
    """One propagation layer, in both directions.

        u' = σ(W_u (u + mean_{i ∈ N(u)} v_i)),     v' = σ(W_v (v + mean_{u ∈ N(v)} u))

    Takes a GraphTensor with hidden states [N, D] at both ends of the edge set, and returns it
    with new ones.

    Args:
        units: D. W starts as the identity and σ is a leaky ReLU. Without, the layer has neither.
    """

    def __init__(
        self, *, units: int | None = None, edge_set_name: str = "rated", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self._edge_set_name = edge_set_name
        self.transforms = [
            keras.layers.Dense(
                units,
                tf.nn.leaky_relu,
                use_bias=False,
                kernel_initializer="identity",
                name=f"transforms_{n}",
            )
            for n in range(2 if units else 0)
        ]

    def call(self, graph: tfgnn.GraphTensor) -> tfgnn.GraphTensor:
        ends = graph.edge_sets[self._edge_set_name].adjacency
        names = (ends.source_name, ends.target_name)
        users, items = states_of(graph, *names)
        picked = EdgeMatrix.of(graph, self._edge_set_name)
        per_user, per_item = inverse_degrees(graph, self._edge_set_name, 1.0)
        per_item = scaled_up(graph, self._edge_set_name, tfgnn.TARGET, per_item)
        states = [users + (picked @ items) * per_user, items + (picked.T @ users) * per_item]
        if self.transforms:
            states = [layer(state) for layer, state in zip(self.transforms, states, strict=True)]
        return with_states(graph, dict(zip(names, states, strict=True)))


@serializable
class TransferNetwork(keras.layers.Layer):
    """v̂ = T(c) = c + MLP(c): predicts an item's final state from its content embedding [N, D]."""

    def __init__(self, *, units: int, hidden_units: int, seed: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.mlp = MLP([hidden_units, units], seed=seed, name="mlp")

    def call(self, content: tf.Tensor) -> tf.Tensor:
        return content + self.mlp(content)


@serializable
class BorrowedStates(keras.layers.Layer):
    """A new item's state from the old items that share its words or tags.

        w_t = Σ_j f_jt v_j / √(n_t + 1),     b_i = unit(Σ_t f_it w_t)

    j runs over the warm items, with their states v, and n_t counts those that have token t.
    `solve` finds w, and no gradient moves it. Takes a GraphTensor and returns [N, width], with
    zeros for an item that shares no token. The arguments are those of `AttributeSum`.
    """

    def __init__(
        self, edge_set_name: str, node_set_name: str, size: int, width: int, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self._edge_set_name = edge_set_name
        self.tokens = AttributeSum(
            edge_set_name, node_set_name, size, width, stddev=0.0, name="tokens"
        )

    def call(self, graph: tfgnn.GraphTensor) -> tf.Tensor:
        return tf.math.l2_normalize(tf.stop_gradient(self.tokens(graph)), 1)

    def solve(self, graph: tfgnn.GraphTensor, states: tf.Tensor, warm: tf.Tensor) -> None:
        """From the whole `graph`, its items' `states` [N, width] and the mask `warm` [N]."""
        name, has = self._edge_set_name, graph.edge_sets[self._edge_set_name]
        weights = edge_weights(graph, name) * tf.gather(
            tf.cast(warm, tf.float32), has.adjacency.source
        )
        sums = propagate(graph, name, tfgnn.TARGET, states, weights * has["value"])
        counts = edge_sums(graph, name, tfgnn.TARGET, weights)
        self.tokens.values.table.assign(sums * tf.math.rsqrt(counts + 1))


@serializable
class Discriminator(keras.layers.Layer):
    """The logit D(v) [N] that a state v [N, D] came from the graph and not from the transfer."""

    def __init__(self, *, hidden_units: int, seed: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.mlp = MLP([hidden_units, 1], seed=seed, name="mlp")

    def call(self, states: tf.Tensor) -> tf.Tensor:
        return self.mlp(states)[:, 0]

    def loss(self, real: tf.Tensor, transferred: tf.Tensor) -> tf.Tensor:
        """What D minimises: the mean of −ln D(v) − ln(1 − D(v̂))."""
        return tf.reduce_mean(tf.nn.softplus(-self(real)) + tf.nn.softplus(self(transferred)))

    def fooling_loss(self, transferred: tf.Tensor) -> tf.Tensor:
        """What T minimises: the mean of −ln D(v̂), which unlike ln(1 − D(v̂)) does not go flat."""
        return tf.reduce_mean(tf.nn.softplus(-self(transferred)))
