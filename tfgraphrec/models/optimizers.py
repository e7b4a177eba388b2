"""The optimizer behind the default recipes."""

from typing import Any

import tensorflow as tf
import tf_keras as keras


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
