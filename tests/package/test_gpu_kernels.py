"""No GPU is needed to ask TensorFlow whether it has a GPU kernel for an op."""

import pytest
import tensorflow as tf
from tensorflow.python.util import _pywrap_kernel_registry as registry

pytestmark = pytest.mark.skipif(
    not tf.test.is_built_with_cuda(), reason="This build of TensorFlow has no GPU kernels."
)


def ops_without_gpu_kernel(function):
    """The ops of a traced function, and of all that it calls, that only a CPU can run."""
    graph = function.graph.as_graph_def()
    missing = set()
    for node in [*graph.node, *(x for called in graph.library.function for x in called.node_def)]:
        node.device = "/device:GPU:0"
        if not registry.TryFindKernelClass(node.SerializeToString()):
            types = [tf.as_dtype(x.type).name for _, x in sorted(node.attr.items()) if x.type]
            missing.add(f"{node.op}({', '.join(types)})")
    return missing


def test_an_op_without_a_kernel_is_found_inside_a_branch():
    def branch(x):
        return tf.cond(
            x[0, 0] > 0,
            lambda: tf.linalg.logm(tf.cast(x, tf.complex64)),
            lambda: 1j * tf.cast(x, tf.complex64),
        )

    traced = tf.function(branch, autograph=False).get_concrete_function(tf.TensorSpec([2, 2]))
    assert ops_without_gpu_kernel(traced) == {"MatrixLogarithm(complex64)"}


def test_every_op_of_a_training_step_has_a_gpu_kernel(case):
    traces = case.model.train_function._list_all_concrete_functions()
    assert any("Apply" in op.type for op in traces[-1].graph.get_operations())
    assert ops_without_gpu_kernel(traces[-1]) == set()
