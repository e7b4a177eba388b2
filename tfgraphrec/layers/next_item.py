"""A query for what comes next, from a user's latest events in order."""

from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras as keras

from tfgraphrec.layers.basics import MLP, Dropout, seeds, serializable

_HALF_LIVES = np.array([0.3, 1.5, 5, 30])


@serializable
class OrderedQuery(keras.layers.Layer):
    """A few means of the latest items' embeddings, each with its own learned recency, then an MLP.

        m_h = unit(Σ_t w_t · e^{a_ht} · x_t),     q = Σ_h g_h ⊙ m_h + MLP([m_1; …; m_H])

    t counts steps back, and a_h starts as a half-life of 0.3, 1.5, 5 or 30 steps. Takes the
    embeddings x [B, window, width], latest first, and the events' weights w [B, window], which are
    0 for padding. Returns [B, width], with zeros for a user who has no events.
    """

    def __init__(
        self, *, width: int, window: int, dropout: float = 0.0, seed: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        start = np.maximum(np.log(0.5) * np.arange(window) / _HALF_LIVES[:, None], -20)
        constant, seed_of = keras.initializers.Constant, seeds(seed)
        self.recency = self.add_weight("recency", start.shape, initializer=constant(start))
        self.gates = self.add_weight("gates", [len(start), width], initializer=constant(1.0))
        self.dropout = Dropout(dropout, seed=next(seed_of), name="dropout")
        self.mlp = MLP([4 * width, width], dropout=dropout, seed=next(seed_of), name="mlp")
        self.mlp(tf.zeros([1, len(start) * width]))

    def call(self, items: tf.Tensor, weights: tf.Tensor, training: bool = False) -> tf.Tensor:
        means = tf.math.l2_normalize((weights[:, None] * tf.exp(self.recency)) @ items, 2, 1e-8)
        means = self.dropout(means, training=training)
        joined = tf.reshape(means, [-1, self.gates.shape.num_elements()])
        query = tf.reduce_sum(self.gates * means, 1) + self.mlp(joined, training=training)
        return query * tf.cast(tf.reduce_any(weights > 0, 1, keepdims=True), tf.float32)
