"""TFRS Retrieval tasks that also have a form for large batches.

Called as `tfrs.tasks.Retrieval` is, they score every query against every candidate. That is
quadratic in the batch, so with `rows=` they take tables of embeddings and positions in them.
Either way the loss is a weighted mean over the rows, where the stock task's is a sum.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf
import tensorflow_recommenders as tfrs
from tensorflow_recommenders.tasks.retrieval import MIN_FLOAT

from tfgraphrec.graph.sampling import SharedNegatives
from tfgraphrec.layers.gradients import differentiable
from tfgraphrec.layers.propagation import add_at, pair_dots


class PairwiseRows(NamedTuple):
    """Each row's position [B] among the queries, and its two among the candidates."""

    query: tf.Tensor
    positive: tf.Tensor
    negative: tf.Tensor

    def losses(self, queries: tf.Tensor, candidates: tf.Tensor) -> tf.Tensor:
        good, bad = (
            pair_dots(queries, candidates, self.query, x) for x in (self.positive, self.negative)
        )
        return tf.nn.softplus(bad - good)


class SoftmaxRows(NamedTuple):
    """Each row's position [B] among the queries and the candidates, and the batch's negatives.

    Every query is scored against the negatives, so pass only the queries that the rows use.
    `distinct` promises that no pair repeats: see `pair_dots`.
    """

    query: tf.Tensor
    positive: tf.Tensor
    negatives: SharedNegatives
    distinct: bool = False

    def losses(self, queries: tf.Tensor, candidates: tf.Tensor) -> tf.Tensor:
        keys = tf.gather(candidates, self.negatives.items)
        log_sums = tf.gather(_log_partition(queries, keys, self.negatives), self.query)
        scores = pair_dots(queries, candidates, self.query, self.positive, distinct=self.distinct)
        return tf.nn.softplus(log_sums - scores)


def weighted_mean(losses: tf.Tensor, weights: tf.Tensor | None) -> tf.Tensor:
    weights = _row_weights(losses, weights)
    return tf.math.divide_no_nan(tf.reduce_sum(losses * weights), tf.reduce_sum(weights))


class _RowsRetrieval(tfrs.tasks.Retrieval):
    """The stock task with the given `loss`, which can also be called with `rows` of one type."""

    def __init__(self, loss: Callable[..., tf.Tensor], rows_type: type, **kwargs: Any) -> None:
        super().__init__(loss, **kwargs)
        self._rows_type = rows_type

    def call(
        self,
        query_embeddings: tf.Tensor,
        candidate_embeddings: tf.Tensor,
        sample_weight: tf.Tensor | None = None,
        candidate_sampling_probability: tf.Tensor | None = None,
        candidate_ids: tf.Tensor | None = None,
        compute_metrics: bool = True,
        compute_batch_metrics: bool = True,
        score_mask: tf.Tensor | None = None,
        rows: PairwiseRows | SoftmaxRows | None = None,
    ) -> tf.Tensor:
        """As `tfrs.tasks.Retrieval.call`: query n's positive is candidate n.

        With `rows`, the embeddings are tables [U, D] and [I, D] that the rows point into, and
        `sample_weight` is per row. There is then no matrix of all scores, so the options that
        work on one are refused.
        """
        if rows is None:
            return super().call(
                query_embeddings,
                candidate_embeddings,
                sample_weight,
                candidate_sampling_probability,
                candidate_ids,
                compute_metrics,
                compute_batch_metrics,
                score_mask,
            )
        self._check_rows(
            rows,
            candidate_sampling_probability=candidate_sampling_probability is not None,
            score_mask=score_mask is not None,
            num_hard_negatives=self._num_hard_negatives is not None,
            remove_accidental_hits=self._remove_accidental_hits,
            batch_metrics=compute_batch_metrics and bool(self._batch_metrics),
        )
        queries = query_embeddings
        if self._temperature is not None:
            queries = queries / self._temperature
        loss = weighted_mean(rows.losses(queries, candidate_embeddings), sample_weight)
        for metric in self._loss_metrics:
            metric.update_state(loss)
        ids = None if candidate_ids is None else tf.gather(candidate_ids, rows.positive)
        for metric in self._factorized_metrics if compute_metrics else ():
            metric.update_state(
                tf.gather(query_embeddings, rows.query),
                tf.gather(candidate_embeddings, rows.positive),
                true_candidate_ids=ids,
                sample_weight=sample_weight,
            )
        return loss

    def _check_rows(self, rows: Any, **options_in_use: bool) -> None:
        if not isinstance(rows, self._rows_type):
            raise TypeError(
                f"{type(self).__name__} takes rows={self._rows_type.__name__}(...); "
                f"got {type(rows).__name__}."
            )
        if used := [name for name, in_use in options_in_use.items() if in_use]:
            raise ValueError(f"rows= makes no matrix of scores, so it cannot be used with {used}.")


class PairwiseRetrieval(_RowsRetrieval):
    """Bayesian personalised ranking of each row's positive i above its negatives j.

        loss = mean_j −ln sigmoid(s_ui − s_uj),     s = q·c / temperature

    j runs over the other candidates that are not masked, or is the one that `PairwiseRows` names.
    The arguments are those of `tfrs.tasks.Retrieval`, but for `loss`.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(_pairwise_loss, PairwiseRows, **kwargs)


class SharedSoftmaxRetrieval(_RowsRetrieval):
    """A softmax of each row's positive i against negatives j that the whole batch shares.

        loss = −ln( e^{s_ui} / (e^{s_ui} + Σ_j e^{s_uj} / p_j) ),     s = q·c / temperature

    Dividing by the chance p_j that j was drawn is the logQ correction. With `SoftmaxRows`, j runs
    over the negatives that are not positives of u, and the sum is taken once per query. Without,
    it runs over the other candidates that are not masked, and as in TFRS a
    `candidate_sampling_probability` corrects the positive too.

    The arguments are those of `tfrs.tasks.Retrieval`, but for `loss`.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(_softmax_loss, SoftmaxRows, **kwargs)


def _softmax_loss(
    y_true: tf.Tensor, y_pred: tf.Tensor, sample_weight: tf.Tensor | None
) -> tf.Tensor:
    return weighted_mean(tf.nn.softmax_cross_entropy_with_logits(y_true, y_pred), sample_weight)


def _pairwise_loss(
    y_true: tf.Tensor, y_pred: tf.Tensor, sample_weight: tf.Tensor | None
) -> tf.Tensor:
    # The stock task masks a score by setting it to, or adding, MIN_FLOAT.
    negative = (1 - y_true) * tf.cast(y_pred > MIN_FLOAT / 2, tf.float32)
    margins = y_pred - tf.reduce_sum(y_true * y_pred, 1, keepdims=True)
    counts = tf.reduce_sum(negative, 1)
    losses = tf.math.divide_no_nan(tf.reduce_sum(negative * tf.nn.softplus(margins), 1), counts)
    return weighted_mean(losses, _row_weights(losses, sample_weight) * tf.sign(counts))


def _row_weights(losses: tf.Tensor, weights: tf.Tensor | None) -> tf.Tensor:
    """[B], from what Keras takes as sample weights: none, a scalar, [B] or [B, 1]."""
    weights = tf.reshape(tf.cast(1.0 if weights is None else weights, tf.float32), [-1])
    return tf.broadcast_to(weights, tf.shape(losses))


def _log_partition(queries: tf.Tensor, keys: tf.Tensor, negatives: SharedNegatives) -> tf.Tensor:
    """ln Σ_j e^{q·k_j} / p_j, with a backward pass that only multiplies matrices."""

    @differentiable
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
