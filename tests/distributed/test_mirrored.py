import subprocess
import sys

import pytest

# Logical devices can only be set up before TensorFlow has run, so this needs its own process.
PROGRAM = """
import tfgraphrec as gr
import tensorflow as tf
from tests.cases import MODELS, case_of

cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
for case in map(case_of, MODELS):
    with strategy.scope():
        settings = {"transfer": "adversarial"} if case.name == "TransGRec" else {}
        # The blend is trained alike in every model, so one of them stands for all.
        model = case.kind(case.train, blend=case.name == "LightGCN", **settings)
    model.fit(epochs=5, sampled=True, verbose=0)
    ours, popular = (x.evaluate(case.test)["ndcg@10"] for x in (model, gr.Popular(case.train)))
    print(ours / popular)
"""


@pytest.mark.slow
def test_every_model_finds_the_planted_tastes_in_sampled_steps_on_two_devices(repository):
    command = [sys.executable, "-c", PROGRAM]
    result = subprocess.run(command, cwd=repository, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert [float(gain) > 1.4 for gain in result.stdout.split()] == [True] * 5
