"""Exact top-k selection that looks closely at only the promising blocks of a row."""

import tensorflow as tf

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
        chosen = -tf.math.top_k(-tf.math.top_k(maxima, k).indices, k).values
        near = tf.gather(blocks, chosen + tf.range(rows)[:, None] * count)
        values, places = tf.math.top_k(tf.reshape(near, [rows, k * _BLOCK]), k)
        return values, tf.gather(chosen, places // _BLOCK, batch_dims=1) * _BLOCK + places % _BLOCK

    return tf.cond(width > 4 * _BLOCK * k, by_blocks, lambda: tuple(tf.math.top_k(scores, k)))
