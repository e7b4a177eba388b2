import inspect
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_recommenders as tfrs
import tf_keras as keras

from tfgraphrec import layers
from tfgraphrec.storage.weights import named_weights

LAYERS = [
    kind
    for kind in map(vars(layers).get, layers.__all__)
    if isinstance(kind, type) and issubclass(kind, keras.layers.Layer)
]
ARGUMENTS = {
    **dict.fromkeys(["size", "width", "units", "hidden_units", "attention_units"], 2),
    **dict.fromkeys(["hidden_layers", "spectral_width", "level_count"], 2),
    **{"node_set_name": "a", "edge_set_name": "b", "rate": 0.5, "mean": 1},
    **{"levels": [1, 2], "widths": [2, 2], "cross": "mlp", "initial": [0.5]},
}


class Part(keras.layers.Layer):
    def __init__(self, name, **attributes):
        super().__init__(name=name)
        for attribute, value in attributes.items():
            setattr(self, attribute, value)


def table(name):
    return layers.NodeTable("user", 3, 2, name=name)


@pytest.mark.parametrize("kind", LAYERS)
def test_every_sublayer_is_named_and_not_numbered_by_keras(kind):
    def names(**extras):
        given = ARGUMENTS | {"features": layers.AttributeSum("a", "b", 2, 2, name="features")}
        wanted = inspect.signature(kind.__init__).parameters
        layer = kind(name="mine", **{k: x for k, x in (given | extras).items() if k in wanted})
        return [x.name for x in layer._flatten_layers()], list(named_weights([layer]))

    assert names() == names() and names(fusion="mlp") == names(fusion="mlp")
    assert names()[0][0] == "mine"


def test_a_name_is_the_path_of_layer_names_wherever_the_layers_are_kept():
    mlp = layers.MLP([2, 1], name="mlp")
    mlp(tf.ones([1, 3]))
    one = Part("network", first=table("user_table"), second=mlp)
    other = Part("network", _all={"x": [mlp, table("user_table")]})
    assert list(named_weights([one])) == list(named_weights([other]))
    assert set(named_weights([one])) == {
        "network/user_table/table",
        *(f"network/mlp/{x}/{y}" for x in ("hidden_0", "last") for y in ("kernel", "bias")),
    }


def test_frozen_weights_are_in_and_metrics_are_out():
    index = tfrs.layers.factorized_top_k.BruteForce().index(tf.ones([3, 2]))
    task = tfrs.tasks.Retrieval(metrics=tfrs.metrics.FactorizedTopK(index))
    part = Part("part", rmse=keras.metrics.Mean(), task=task, frozen=table("frozen"))
    part.frozen.trainable = False
    part.add_weight("count", [], trainable=False)
    assert list(named_weights([part])) == ["part/count", "part/frozen/table"]


def test_a_shared_layer_goes_by_its_first_visit_and_a_part_by_its_own_name():
    shared, last = table("shared"), table("last")
    parts = [Part("a", x=shared, y=last), Part("b", x=shared), last]
    assert set(named_weights(parts)) == {"a/shared/table", "last/table"}


def test_two_weights_under_one_name_are_refused():
    with pytest.raises(ValueError, match="Two weights are named 'a/twin/table'"):
        named_weights([Part("a", x=table("twin"), y=table("twin"))])


def test_a_reindexed_table_keeps_its_name():
    part = Part("part", users=table("users"))
    part.users.reindex(np.array([2, -1, 0, 1]))
    assert {name: x.shape for name, x in named_weights([part]).items()} == {
        "part/users/table": (4, 2)
    }


# Logical devices can only be set up before TensorFlow has run, so this needs its own process.
MIRRORED = """
import tfgraphrec as gr
import numpy as np, tensorflow as tf
from tfgraphrec.storage.weights import named_weights

cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
with tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope():
    parts = [gr.layers.UncertainTable("user", 3, 2, name="a"), gr.layers.MLP([1], name="b")]
    parts[0].means.reindex(np.array([0, -1]))
    parts[1](tf.ones([1, 2]))
print(*(name for name, x in named_weights(parts).items() if len(x.values) == 2))
"""


@pytest.mark.slow
def test_mirrored_weights_have_the_same_names(repository):
    command = [sys.executable, "-c", MIRRORED]
    done = subprocess.run(command, cwd=repository, capture_output=True, text=True)
    expected = ["a/prior", "a/means/table", "a/spreads/table", "b/last/kernel", "b/last/bias"]
    assert done.stdout.split() == expected, done.stderr
