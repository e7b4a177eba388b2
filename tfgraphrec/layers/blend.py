"""The ranker that weighs all signals about a candidate."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf
import tf_keras as keras

from tfgraphrec.layers.basics import serializable


@serializable
class Blend(keras.layers.Layer):
    """A linear score of standardised signals, and a small network for how they interact.

        z = (x − centre) ⊙ scale,     score = w · z + v · ReLU(W z + b)

    Takes signals [..., F] and returns [...]. It starts as the plain sum Σ `initial`_f · x_f.
    """

    def __init__(
        self, initial: Sequence[float], *, hidden_units: int = 32, seed: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        size, initializers = len(initial), keras.initializers
        self.centre = self.add_weight("centre", [size], initializer="zeros", trainable=False)
        self.scale = self.add_weight("scale", [size], initializer="ones", trainable=False)
        self.linear = self.add_weight("linear", [size], initializer=initializers.Constant(initial))
        start = initializers.RandomNormal(stddev=0.1, seed=seed)
        self.kernel = self.add_weight("kernel", [size, hidden_units], initializer=start)
        self.bias = self.add_weight("bias", [hidden_units], initializer="zeros")
        self.readout = self.add_weight("readout", [hidden_units], initializer="zeros")

    @property
    def is_learned(self) -> bool:
        return bool(tf.reduce_any(self.centre != 0))

    def call(self, signals: tf.Tensor) -> tf.Tensor:
        standard = tf.reshape((signals - self.centre) * self.scale, [-1, self.linear.shape[0]])
        scores = standard @ self.linear[:, None]
        if self.bias.shape[0]:  # oneDNN's dense kernel ends the process on a layer with no units.
            hidden = tf.nn.relu(tf.nn.bias_add(standard @ self.kernel, self.bias))
            scores += hidden @ self.readout[:, None]
        return tf.reshape(scores, tf.shape(signals)[:-1])
