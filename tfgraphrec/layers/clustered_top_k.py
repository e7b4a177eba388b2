"""An approximate index of the largest products, on ops that TF Serving has."""

import math
import warnings
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_recommenders as tfrs
from scipy.cluster import vq

from tfgraphrec.layers.propagation import add_at
from tfgraphrec.layers.top_k import top_k

# The score of a block's padding. It is finite, as 0 times infinity would be NaN.
_NOTHING = -1e30
# About how many standard deviations the best of a block's scores lies above their mean.
_OPTIMISM = 3.5
_POINTS_PER_CLUSTER, _ROUNDS, _ROWS_PER_PASS = 48, 8, 8192


class ClusteredTopK(tfrs.layers.factorized_top_k.TopK):
    """Scores only the candidates in the clusters that promise most.

        probed(q) = the top `probes` blocks b by q · μ_b + 3.5 ‖q ⊙ σ_b‖
        out(q)    = the top k of q · x_i, for i in probed(q)

    `index` finds about √N clusters by k-means, and cuts them into blocks of one size, whose vectors
    have the mean μ and the standard deviation σ. A call takes queries [B, D] and returns scores and
    identifiers [B, k]. It probes more blocks if k needs them.
    Where those hold too few all the same, the last scores are −∞.

    Args:
        query_model: Turns raw features into queries, as in TFRS's `BruteForce`.
        probed_share: The share of the blocks that a query probes. `probe` changes it later.
    """

    def __init__(
        self,
        query_model: Any = None,
        k: int = 10,
        *,
        probed_share: float = 0.05,
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(k=k, **kwargs)
        self.query_model, self._seed, self._blocks = query_model, seed, None
        self._share = tf.Variable(0.0, trainable=False, name="probed_share")
        self.probe(probed_share)

    def probe(self, share: float) -> None:
        """Sets the share of the blocks that are probed, for functions that are traced too."""
        if not 0 < share <= 1:
            raise ValueError(f"The probed share must be above 0 and at most 1; got {share!r}.")
        self._share.assign(share)

    def index(
        self,
        candidates: tf.Tensor,
        identifiers: tf.Tensor | None = None,
        *,
        queries: tf.Tensor | None = None,
    ) -> "ClusteredTopK":
        """With some typical `queries`, clusters are of candidates that those score alike."""
        vectors = np.asarray(candidates, np.float32)
        if vectors.ndim != 2 or not vectors.size or not np.isfinite(vectors).all():
            raise ValueError(f"candidates must be a matrix of finite numbers; got {vectors.shape}.")
        names = tf.range(len(vectors)) if identifiers is None else tf.convert_to_tensor(identifiers)
        if names.shape[0] != len(vectors):
            raise ValueError(f"Got {len(vectors)} candidates and {names.shape[0]} identifiers.")
        members = _blocks(_as_scored(vectors, queries), np.random.default_rng(self._seed))
        real = members >= 0
        blocks = np.zeros((*members.shape, vectors.shape[1] + 1), np.float32)
        blocks[real, :-1], blocks[~real, -1] = vectors[members[real]], _NOTHING
        counts = real.sum(1, keepdims=True).astype(np.float32)
        means = blocks[..., :-1].sum(1) / counts
        squares = np.einsum("lmd,lmd->ld", blocks[..., :-1], blocks[..., :-1]) / counts
        variances = np.maximum(squares - means**2, 0)
        slots = np.empty(len(vectors), np.int32)
        slots[members[real]] = np.flatnonzero(real)
        names = tf.gather(names, np.maximum(members, 0).ravel())
        self._blocks, self._means, self._variances, self._identifiers, self._slots = (
            tf.Variable(x, trainable=False) for x in (blocks, means, variances, names, slots)
        )
        self._reset_tf_function_cache()
        return self

    def call(
        self, queries: Any, k: Any = None, blocked: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """`blocked` [K, 2] holds a query's row and a candidate's, for each pair to leave out."""
        if self._blocks is None:
            raise ValueError("Call index before the first query.")
        queries = queries if self.query_model is None else self.query_model(queries)
        k, (count, size, _) = self._k if k is None else k, self._blocks.shape
        probes = tf.cast(tf.math.ceil(self._share * count), tf.int32)
        probes = tf.minimum(tf.maximum(probes, (2 * k + size - 1) // size + 1), count)
        usual = tf.matmul(queries, self._means, transpose_b=True)
        spread = tf.sqrt(tf.matmul(tf.square(queries), self._variances, transpose_b=True))
        probed = tf.math.top_k(usual + _OPTIMISM * spread, probes).indices
        scores = self._products(tf.pad(queries, [[0, 0], [0, 1]], constant_values=1), probed)
        scores = tf.reshape(scores, [tf.shape(probed)[0], probes * size])
        if blocked is not None:
            scores = add_at(scores, self._cells(blocked, probed, size), _NOTHING)
        scores, places = top_k(scores, k)
        slots = tf.gather(probed, places // size, batch_dims=1) * size + places % size
        found = tf.gather(tf.convert_to_tensor(self._identifiers), slots)
        return tf.where(scores > _NOTHING / 2, scores, float("-inf")), found

    def is_exact(self) -> bool:
        return False

    def _cells(self, pairs: tf.Tensor, probed: tf.Tensor, size: int) -> tf.Tensor:
        """Where those of the `pairs` that are probed stand among their query's scores."""
        query, slot = pairs[:, 0], tf.gather(tf.convert_to_tensor(self._slots), pairs[:, 1])
        hits = tf.cast(tf.where(tf.gather(probed, query) == (slot // size)[:, None]), tf.int32)
        query, slot = (tf.gather(x, hits[:, 0]) for x in (query, slot))
        return tf.stack([query, hits[:, 1] * size + slot % size], 1)

    def _products(self, queries: tf.Tensor, probed: tf.Tensor) -> tf.Tensor:
        """[B · probes, size]."""
        blocks, wanted = tf.convert_to_tensor(self._blocks), tf.reshape(probed, [-1])

        def by_query() -> tf.Tensor:
            keys = tf.reshape(tf.gather(blocks, probed), [tf.shape(probed)[0], -1, blocks.shape[2]])
            return tf.reshape(keys @ queries[:, :, None], [-1, blocks.shape[1]])

        def by_block() -> tf.Tensor:
            order = tf.math.top_k(-wanted, tf.size(wanted)).indices
            distinct, _, counts = tf.unique_with_counts(tf.gather(wanted, order))
            bounds = tf.pad(tf.cumsum(counts), [[1, 0]])
            askers = tf.gather(queries, order // tf.shape(probed)[1])

            def multiply(n: tf.Tensor, found: tf.TensorArray) -> tuple:
                some, block = askers[bounds[n] : bounds[n + 1]], blocks[distinct[n]]
                return n + 1, found.write(n + 1, tf.matmul(some, block, transpose_b=True))

            # The empty first entry gives an empty batch a shape.
            found = tf.TensorArray(tf.float32, tf.size(distinct) + 1, infer_shape=False)
            start = 0, found.write(0, tf.zeros([0, blocks.shape[1]]))
            found = tf.while_loop(lambda n, _: n < tf.size(distinct), multiply, start)[1]
            return tf.gather(found.concat(), tf.math.invert_permutation(order))

        # A turn of the loop costs about as much as copying its block twice.
        return tf.cond(tf.size(wanted) < 2 * tf.size(tf.unique(wanted).y), by_query, by_block)


def _as_scored(vectors: np.ndarray, queries: tf.Tensor | None) -> np.ndarray:
    """`vectors`, such that the distance of two is the root mean square of their scores' gap."""
    if queries is None:
        return vectors
    _, lengths, axes = np.linalg.svd(np.asarray(queries, np.float32), full_matrices=False)
    return vectors @ (axes.T * lengths)


def _blocks(vectors: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """[L, M]: the rows of `vectors` in each block, padded with -1."""
    count = math.isqrt(len(vectors))
    sample = vectors[random.permutation(len(vectors))[: _POINTS_PER_CLUSTER * count]]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "One of the clusters is empty")  # It gets no block.
        centres = vq.kmeans2(sample, sample[:count], _ROUNDS, minit="matrix")[0]
    passes = np.array_split(vectors, len(vectors) // _ROWS_PER_PASS + 1)
    cluster = np.concatenate([vq.vq(x, centres, check_finite=False)[0] for x in passes])
    # Those that reach furthest in a cluster's direction share its first block.
    order = np.lexsort((-np.einsum("nd,nd->n", vectors, centres[cluster]), cluster))
    # Half the mean cluster, in whole cache lines so that a block is read without a copy.
    size, sizes = 16 * math.ceil(count / 32), np.bincount(cluster)
    padded = -(-sizes // size) * size
    shift = np.cumsum(padded - sizes) - (padded - sizes)
    members = np.full(padded.sum(), -1, np.int32)
    members[np.arange(len(order)) + shift[cluster[order]]] = order
    return members.reshape(-1, size)
