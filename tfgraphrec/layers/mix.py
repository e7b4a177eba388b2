"""Weighing the corrections of a rating by how much is known of its user and its item."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras as keras

from tfgraphrec.layers.basics import serializable

# The standard deviations of the normal priors on g⁰ and on the two slopes.
_SPREADS = (0.3, 0.1, 0.1)


@serializable
class Mix(keras.layers.Layer):
    """out = Σ_t s_t · (initial_t + g⁰_t + g¹_t c_u + g²_t c_i),     c = ln(1 + degree) − 3

    Takes T shifts s [P, T] and each pair's two degrees [P, 2], and returns [P]. No gradient moves
    g: it belongs to rows that the shifts were not trained on, from which `fitted` finds it.
    """

    def __init__(self, initial: Sequence[float], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._initial = tuple((x, 0.0, 0.0) for x in initial)
        shape = len(initial), len(_SPREADS)
        self.gains = self.add_weight("gains", shape, initializer="zeros", trainable=False)

    def call(self, shifts: tf.Tensor, degrees: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(_terms(shifts, degrees) * (self.gains + self._initial), [1, 2])

    def fitted(self, shifts: tf.Tensor, degrees: tf.Tensor, wanted: tf.Tensor) -> np.ndarray:
        """The g whose outputs are nearest to `wanted` [P], by ridge regression."""
        terms = _terms(shifts, degrees).numpy().reshape(len(wanted), -1).astype(np.float64)
        left = np.asarray(wanted) - terms @ np.ravel(self._initial)
        prior = (np.mean(left**2) + 1e-9) / np.tile(_SPREADS, len(self._initial)) ** 2
        gains = np.linalg.solve(terms.T @ terms + np.diag(prior), terms.T @ left)
        return gains.reshape(self.gains.shape).astype(np.float32)


def _terms(shifts: tf.Tensor, degrees: tf.Tensor) -> tf.Tensor:
    known = tf.pad(tf.math.log1p(degrees) - 3, [[0, 0], [1, 0]], constant_values=1)
    return shifts[:, :, None] * known[:, None]
