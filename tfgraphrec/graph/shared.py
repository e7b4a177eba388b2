"""Functions that are traced once for all their callers."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

POSITIONS = tf.TensorSpec([None], tf.int32)


def shared(*specs: Any) -> Callable[[Callable], Any]:
    """Makes a call one op, which saves the time to trace, store and load the others.

    Pass it no tensor that a tape watches, or its gradient is traced as well.
    """
    return tf.function(input_signature=specs, autograph=False)
