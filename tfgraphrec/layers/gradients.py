"""Custom gradients that stay out of exports, and that are freed with their graph."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator

import tensorflow as tf
from tensorflow.python.framework.ops import gradient_registry

_FORWARD_ONLY = contextvars.ContextVar("forward_only", default=False)


@contextlib.contextmanager
def forward_only() -> Iterator[None]:
    """Leaves gradients out of what is traced inside: an export would store every one of them."""
    token = _FORWARD_ONLY.set(True)
    try:
        yield
    finally:
        _FORWARD_ONLY.reset(token)


def is_forward_only() -> bool:
    return _FORWARD_ONLY.get()


def differentiable(function: Callable[..., tuple[tf.Tensor, Callable]]) -> Callable[..., tf.Tensor]:
    """`tf.custom_gradient` for a function with one result, unless under `forward_only`."""

    def call(*inputs: tf.Tensor) -> tf.Tensor:
        if is_forward_only():
            return function(*inputs)[0]
        result = tf.custom_gradient(function)(*inputs)
        if not tf.executing_eagerly():
            # TensorFlow keeps the gradient in a global table for good, and with it the traced step
            # and all the data that the step captured. On the op, it lives as long as the graph.
            name = result.op.get_attr("_gradient_op_type").decode()
            result.op._gradient_function = gradient_registry._registry.pop(name)["type"]
        return result

    return call
