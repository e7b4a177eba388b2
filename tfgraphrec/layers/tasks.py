"""TFRS Retrieval tasks for large batches.

The stock task scores every row of a batch against every other, which is quadratic and counts a
user's other positives as negatives. These take node states and the positions of the pairs.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf
import tensorflow_recommenders as tfrs

from tfgraphrec.graph.sampling import SharedNegatives
from tfgraphrec.layers.propagation import add_at, pair_dots


def weighted_mean(losses: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return tf.math.divide_no_nan(tf.reduce_sum(losses * weights), tf.reduce_sum(weights))


class PairwiseRetrieval(tfrs.tasks.Retrieval):
    """Bayesian personalised ranking: the mean of −ln sigmoid(q_u·c_i − q_u·c_j).

    Takes queries [U, D], candidates [I, D], and for each row [B] its query u, positive i,
    negative j and weight.
    """

    def call(
        self,
        queries: tf.Tensor,
        candidates: tf.Tensor,
        query: tf.Tensor,
        positive: tf.Tensor,
        negative: tf.Tensor,
        weight: tf.Tensor,
    ) -> tf.Tensor:
        good, bad = (pair_dots(queries, candidates, query, item) for item in (positive, negative))
        return weighted_mean(tf.nn.softplus(bad - good), weight)


class SharedSoftmaxRetrieval(tfrs.tasks.Retrieval):
    """A softmax of each positive against negatives that the whole batch shares.

        loss = −ln( e^{s_ui} / (e^{s_ui} + Σ_j e^{s_uj} / p_j) ),     s = q·c / temperature

    j runs over the negatives that are not positives of u. Dividing by the chance p_j that j was
    drawn keeps popular items from being punished for it. The sum depends on u alone, so it is
    taken once per distinct query.

    Takes the distinct queries [U, D], candidates [I, D], for each row [B] its query u, positive i
    and weight, and the `SharedNegatives`.
    """

    def __init__(self, *, temperature: float = 1.0, **kwargs: Any) -> None:
        super().__init__(temperature=temperature, **kwargs)

    def call(
        self,
        queries: tf.Tensor,
        candidates: tf.Tensor,
        query: tf.Tensor,
        positive: tf.Tensor,
        weight: tf.Tensor,
        negatives: SharedNegatives,
    ) -> tf.Tensor:
        queries = queries / self._temperature
        log_sums = _log_partition(queries, tf.gather(candidates, negatives.items), negatives)
        margins = tf.gather(log_sums, query) - pair_dots(queries, candidates, query, positive)
        return weighted_mean(tf.nn.softplus(margins), weight)


def _log_partition(queries: tf.Tensor, keys: tf.Tensor, negatives: SharedNegatives) -> tf.Tensor:
    """ln Σ_j e^{q·k_j} / p_j, with a backward pass that only multiplies matrices."""

    @tf.custom_gradient
    def log_partition(queries: tf.Tensor, keys: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        logits = tf.matmul(queries, keys, transpose_b=True)
        logits = tf.nn.bias_add(logits, -tf.math.log(negatives.probability))
        logits = add_at(logits, negatives.known, -1e9)
        peak = tf.reduce_max(logits, 1, keepdims=True)
        terms = tf.exp(logits - peak)
        total = tf.reduce_sum(terms, 1, keepdims=True)

        def gradients(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            scale = tf.math.divide_no_nan(tf.convert_to_tensor(upstream)[:, None], total)
            return scale * (terms @ keys), tf.matmul(terms, scale * queries, transpose_a=True)

        return (peak + tf.math.log(total))[:, 0], gradients

    return log_partition(queries, keys)
