"""Tracing a function once, for inputs of any size."""

import contextlib
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.ops.resource_variable_ops import ResourceVariable

from tfgraphrec.layers.gradients import forward_only


def traced(function: Callable[..., Any], *specs: Any, gradients: bool = False, **named: Any) -> Any:
    """`function` as one graph for all inputs that fit the specs.

    AutoGraph is off: nothing here needs it, and it takes seconds to run.
    """

    @tf.autograph.experimental.do_not_convert
    def plain(*inputs: Any, **named_inputs: Any) -> Any:
        with contextlib.nullcontext() if gradients else forward_only():
            return function(*inputs, **named_inputs)

    # The first use may be inside another traced function. No tape records in an init_scope.
    with contextlib.nullcontext() if gradients else tf.init_scope():
        return tf.function(plain, autograph=False).get_concrete_function(*specs, **named)


def any_length(values: Any) -> Any:
    """The specs of a nest of tensors, with the first axis left open."""

    def spec(x: tf.Tensor) -> tf.TensorSpec:
        return tf.TensorSpec([None, *x.shape[1:]][: len(x.shape)], x.dtype)

    return tf.nest.map_structure(spec, values)


class Slots:
    """A nest of tensors in variables, so that traced functions follow a change with no new trace.

    Captured tensors would also be written into `saved_model.pb`, which is limited to 2 GB.
    """

    def __init__(self) -> None:
        self._variables: Any = None

    def write(self, values: Any) -> None:
        """After the first time, only the length of a first axis may differ."""
        values = tf.nest.map_structure(tf.convert_to_tensor, values)
        if self._variables is None:
            # In a strategy's scope tf.Variable would be mirrored, and wait for the other workers.
            self._variables = tf.nest.map_structure(
                lambda x: ResourceVariable(x, trainable=False, shape=any_length(x).shape), values
            )
        else:
            tf.nest.map_structure(lambda old, new: old.assign(new), self._variables, values)

    def clear(self) -> None:
        """Frees the memory until the next `write`."""
        for variable in tf.nest.flatten(self._variables or ()):
            if variable.shape.rank:
                variable.assign(tf.zeros([0, *variable.shape[1:]], variable.dtype))

    def frozen(self) -> "Slots":
        """The present values in variables of fixed shapes, as Keras 3's `TFSMLayer` needs."""
        frozen = Slots()
        frozen._variables = tf.nest.map_structure(
            lambda x: ResourceVariable(x, trainable=False), self.read()
        )
        return frozen

    def read(self) -> Any:
        # Gathering from a variable itself would make every later whole read of it a copy.
        return tf.nest.map_structure(tf.convert_to_tensor, self._variables)
