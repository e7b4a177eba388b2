"""Exact top-k selection, from rows and from lists of any length."""

import math

import tensorflow as tf

from tfgraphrec.graph.ragged import Ragged, as_matrix

_BLOCK = 32


def top_k(scores: tf.Tensor, k: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The min(k, N) highest of each row of `scores` [B, N], and their columns.

    Of equal scores the lower column comes first, so a top 10 is the start of a top 100.
    """
    rows, width = tf.unstack(tf.shape(scores), 2)
    k = tf.minimum(k, width)

    def by_blocks() -> tuple[tf.Tensor, tf.Tensor]:
        # The k best scores lie in the k blocks with the best maxima, and a maximum costs a tenth
        # of a selection.
        count = (width + _BLOCK - 1) // _BLOCK
        padding = [[0, 0], [0, count * _BLOCK - width]]
        blocks = tf.reshape(tf.pad(scores, padding, constant_values=float("-inf")), [-1, _BLOCK])
        maxima = tf.reshape(tf.reduce_max(blocks, 1), [rows, count])
        best = tf.math.top_k(maxima, k)
        chosen = -tf.math.top_k(-best.indices, k).values
        near = tf.gather(blocks, chosen + tf.range(rows)[:, None] * count)
        near = tf.reshape(near, [rows, k * _BLOCK])
        # A selection spends its time on scores that lead for a while. These need never do so.
        values, places = tf.math.top_k(tf.where(near < best.values[:, -1:], -math.inf, near), k)
        return values, tf.gather(chosen, places // _BLOCK, batch_dims=1) * _BLOCK + places % _BLOCK

    return tf.cond(width > 4 * _BLOCK * k, by_blocks, lambda: tuple(tf.math.top_k(scores, k)))


def top_k_by_owner(
    owner: tf.Tensor, name: tf.Tensor, values: tf.Tensor, owners: tf.Tensor, k: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """[owners, k]: the highest `values` of each sorted `owner`, padded with −∞, and their names."""
    lists, place = Ragged.group(owner, owners), tf.range(tf.size(owner))
    width = tf.maximum(tf.reduce_max(lists.lengths), k)
    # Each cell holds 1 + its record's place, and the padding 0.
    places = as_matrix(owner, place - tf.gather(lists.splits, owner), place + 1, owners, width)
    best, columns = top_k(tf.gather(tf.pad(values, [[1, 0]], constant_values=-math.inf), places), k)
    return best, tf.gather(tf.pad(name, [[1, 0]]), tf.gather(places, columns, batch_dims=1))
