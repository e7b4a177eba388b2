"""Learning the blend from lists of candidates, some of which were then picked."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf
import tf_keras as keras

from tfgraphrec.layers.blend import Blend
from tfgraphrec.parts.step import ranking_task
from tfgraphrec.training.optimizers import agreed, stepper

MOST_LISTS = 16_000
_LEAST_LISTS, _LISTS_PER_STEP = 10, 48
# The precisions of the normal priors on the linear weights and on the network's.
_LINEAR_PRIOR, _NETWORK_PRIOR = 10.0, 30.0
_RATE, _EPOCHS, _LEAST_STEPS, _MOST_STEPS = 0.03, 8, 300, 2000


class Examples(NamedTuple):
    """Lists of candidates end to end: signals [P, F], whether each was picked, and lengths."""

    signals: np.ndarray
    picked: np.ndarray
    lengths: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def listwise_loss(picked: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """[B]: the cross-entropy of a softmax over each list. A list with n picks weighs √n."""
    shares = picked * tf.math.rsqrt(tf.reduce_sum(picked, 1, keepdims=True))
    return -tf.reduce_sum(shares * tf.nn.log_softmax(logits), 1)


def train_blend(
    blend: Blend,
    examples: Examples,
    initial: np.ndarray,
    strategy: tf.distribute.Strategy,
    seed: int,
) -> None:
    """With few lists it stays near the `initial` weights; with too few it stays as it is."""
    count, sample = len(examples.lengths), examples.signals[:: len(examples.signals) // 200_000 + 1]
    if count < _LEAST_LISTS:
        return
    centre, spread = agreed(strategy, [sample.mean(0, np.float64), sample.std(0, np.float64)])
    # A signal that never varied keeps no weight, whatever it does later.
    varies = spread > 1e-5
    start = np.float32(initial * varies)
    fresh = np.random.default_rng(seed).normal(0, 0.1, blend.kernel.shape)
    values = centre, varies / np.where(varies, spread, 1), start, fresh, 0.0, 0.0
    weights = blend.centre, blend.scale, blend.linear, blend.kernel, blend.bias, blend.readout
    for weight, value in zip(weights, values, strict=True):
        weight.assign(np.full(weight.shape, value, np.float32))

    signals, picked = tf.constant(examples.signals), tf.constant(examples.picked, tf.bool)
    lengths = tf.constant(examples.lengths, tf.int32)
    offsets = tf.range(examples.lengths.max(), dtype=tf.int32)
    starts, task = tf.cumsum(lengths, exclusive=True), ranking_task(listwise_loss)

    def loss(key: tf.Tensor) -> tf.Tensor:
        lists = tf.random.stateless_uniform([_LISTS_PER_STEP, 1], key, 0, count, tf.int32)
        real = offsets < tf.gather(lengths, lists)
        rows = tf.where(real, tf.gather(starts, lists) + offsets, 0)
        logits = tf.where(real, blend(tf.gather(signals, rows)), -1e9)
        network = tf.nn.l2_loss(blend.kernel) + tf.nn.l2_loss(blend.readout)
        prior = _LINEAR_PRIOR * tf.nn.l2_loss(blend.linear - start) + _NETWORK_PRIOR * network
        return task(tf.cast(real & tf.gather(picked, rows), tf.float32), logits) + prior / count

    steps = int(np.clip(_EPOCHS * count / _LISTS_PER_STEP, _LEAST_STEPS, _MOST_STEPS))
    rate = keras.optimizers.schedules.CosineDecay(_RATE, steps)
    step = stepper(strategy, blend.trainable_weights, loss, rate, seed)
    for _ in range(steps):
        step()
