"""Optimizers, and steps with them on any number of replicas."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras as keras

from tfgraphrec.graph.sampling import plain_python
from tfgraphrec.layers.tracing import traced
from tfgraphrec.recipes.settings import Settings


@keras.utils.register_keras_serializable(package="tfgraphrec")
class LazyAdam(keras.optimizers.legacy.Adam):
    """Adam that, given a sparse gradient, reads and writes just its rows.

    It builds on the legacy class, which updates a dense weight with one fused op where the newer
    one takes a dozen.
    """

    def _resource_apply_sparse(
        self, grad: tf.Tensor, var: tf.Variable, indices: tf.Tensor, apply_state: Any = None
    ) -> tf.Operation:
        rates = apply_state[var.device, var.dtype.base_dtype]
        moments = []
        for name, decay, news in (("m", "beta_1_t", grad), ("v", "beta_2_t", tf.square(grad))):
            slot = self.get_slot(var, name)
            moments.append(news + rates[decay] * (tf.gather(slot, indices) - news))
            # Keras's own helper reads the variable back, which copies all of it.
            tf.raw_ops.ResourceScatterUpdate(
                resource=slot.handle, indices=indices, updates=moments[-1]
            )
        step = -rates["lr"] * moments[0] / (tf.sqrt(moments[1]) + rates["epsilon"])
        return tf.raw_ops.ResourceScatterAdd(resource=var.handle, indices=indices, updates=step)


def build_optimizer(optimizer: Any, weights: list[tf.Variable]) -> None:
    """Makes an optimizer's variables now: a step that makes them is traced twice."""
    if isinstance(optimizer, keras.optimizers.legacy.Optimizer):
        optimizer._create_all_weights(weights)
    else:
        optimizer.build(weights)


def recipe_optimizer(settings: Settings) -> Any:
    if settings.optimizer == "rmsprop":
        return keras.optimizers.legacy.RMSprop(settings.learning_rate)
    return LazyAdam(settings.learning_rate, epsilon=1e-8)


def descend(
    optimizer: Any, tape: tf.GradientTape, loss: tf.Tensor, weights: list, sparse: bool
) -> None:
    """One step down the mean of the replicas' `loss`.

    Unless a step touches few rows of a table, and so is `sparse`, the dense update is the faster.
    """
    share = tf.constant(1 / tf.distribute.get_strategy().num_replicas_in_sync)
    pairs = zip(tape.gradient(loss, weights, share), weights, strict=True)
    shaped = (lambda gradient: gradient) if sparse else tf.convert_to_tensor
    optimizer.apply_gradients([(shaped(g), w) for g, w in pairs if g is not None])


def stepper(
    strategy: tf.distribute.Strategy,
    weights: list[tf.Variable],
    loss: Callable[[tf.Tensor], tf.Tensor],
    rate: Any,
    seed: int,
    sparse: bool = False,
) -> Callable[[], Any]:
    """A function that takes one step of Adam down `loss`, which draws its own batch from a seed.

    Such steps take a few milliseconds, and Keras's loop would double that.
    """
    with strategy.scope():
        optimizer = LazyAdam(rate, beta_2=0.99, epsilon=1e-8)
        build_optimizer(optimizer, weights)

    @plain_python
    def step() -> None:
        replica = tf.cast(tf.distribute.get_replica_context().replica_id_in_sync_group, tf.int64)
        key = tf.stack([seed * 2**20 + replica, tf.identity(optimizer.iterations)])
        with tf.GradientTape() as tape:
            value = loss(key)
        descend(optimizer, tape, value, weights, sparse)

    return traced(lambda: strategy.run(step), gradients=True)


def agreed(strategy: tf.distribute.Strategy, values: Any) -> np.ndarray:
    """The mean of the workers' `values`. A worker that stopped alone would hang the others."""
    values = tf.constant(values, tf.float64)
    spread = strategy.experimental_distribute_values_from_function(lambda _: values)
    return strategy.reduce("MEAN", spread, None).numpy()
