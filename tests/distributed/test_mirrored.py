import subprocess
import sys

# Logical devices can only be set up before TensorFlow has run, so this needs its own process.
PROGRAM = """
import tfgraphrec as gr
import tensorflow as tf
from tfgraphrec.data.sample import sample_shop

cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
train, valid, test = sample_shop(users=300, items=200).data().split()
with tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope():
    model = gr.LightGCN(train)
model.fit(train, validation_data=valid, epochs=4, verbose=0)
print(model.evaluate(test)["ndcg@10"] / gr.Popular(train).evaluate(test)["ndcg@10"])
"""


def test_a_model_trains_on_two_mirrored_devices():
    result = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert float(result.stdout) > 1.4
