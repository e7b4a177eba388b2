"""Matrix factorisation by variational Bayes, which finds its own regularisation."""

import math
from typing import Any, NamedTuple

import tensorflow as tf
import tensorflow_gnn as tfgnn
import tf_keras as keras

from tfgraphrec.layers.basics import NodeTable, node_sum, serializable

# Variances are e^(start + rate · weight), so that they move faster than the means.
_RATE = 3.0
_POSTERIOR_START, _PRIOR_START = math.log(0.05**2), math.log(0.15**2)


class Posterior(NamedTuple):
    """Normal distributions: means [N, 1 + K] of a bias and K factors, and variances [N, 2].

    The first variance is the bias's, and the second that of each factor.
    """

    mean: tf.Tensor
    variance: tf.Tensor


@serializable
class UncertainTable(keras.layers.Layer):
    """A `Posterior` per node over its bias and `width` factors, under a learned prior N(0, p).

        divergence = ½ Σ_nodes Σ_k ((m_k² + v_k) / p_k + ln(p_k / v_k) − 1)

    Added to the expected loss, this KL term keeps a node with few ratings near the prior.
    """

    def __init__(
        self, node_set_name: str, size: int, width: int, *, seed: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.means = NodeTable(node_set_name, size, 1 + width, stddev=0.03, seed=seed, name="means")
        self.spreads = NodeTable(node_set_name, size, 2, stddev=0.0, name="spreads")
        self.prior = self.add_weight("prior", [2], initializer="zeros")

    def call(self, graph: tfgnn.GraphTensor) -> Posterior:
        return Posterior(self.means(graph), tf.exp(_POSTERIOR_START + _RATE * self.spreads(graph)))

    def divergence(self, graph: tfgnn.GraphTensor, posterior: Posterior) -> tf.Tensor:
        """Of the `posterior` that the call gave for `graph`."""
        prior = tf.exp(_PRIOR_START + _RATE * self.prior)
        ratio, counts = posterior.variance / prior, [1.0, posterior.mean.shape[1] - 1.0]
        terms = _squares(posterior) / prior + counts * (ratio - tf.math.log(ratio) - 1)
        return node_sum(graph, self.means.node_set_name, tf.reduce_sum(terms, 1)) / 2


def product_variances(
    users: Posterior, items: Posterior, user: tf.Tensor, item: tf.Tensor
) -> tf.Tensor:
    """The variance [B] of b_u + b_i + p_u · q_i for each pair of rows of the posteriors."""
    (user_bias, user_factor, user_length), (item_bias, item_factor, item_length) = (
        tf.unstack(tf.gather(tf.concat([side.variance, _squares(side)[:, 1:]], 1), rows), axis=1)
        for side, rows in ((users, user), (items, item))
    )
    width = users.mean.shape[1] - 1
    products = user_factor * item_length + item_factor * (user_length + width * user_factor)
    return user_bias + item_bias + products


def _squares(posterior: Posterior) -> tf.Tensor:
    """[N, 2]: the bias squared, and the factors' squared length."""
    bias, total = posterior.mean[:, 0] ** 2, tf.reduce_sum(tf.square(posterior.mean), 1)
    return tf.stack([bias, total - bias], 1)
