import os
import subprocess
import sys

import pytest
import tensorflow as tf
import tf_keras

import tfgraphrec as gr
from tests.cases import shop


def fresh_python(code):
    """A process that has not been told which Keras to use."""
    env = {name: value for name, value in os.environ.items() if name != "TF_USE_LEGACY_KERAS"}
    return subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)


def test_tf_keras_is_keras_2():
    assert issubclass(gr.LightGCN, tf_keras.Model)
    assert tf.keras.Model is tf_keras.Model


@pytest.mark.slow
def test_also_after_import_tensorflow_and_keras_stays_3():
    done = fresh_python(
        "import tensorflow as tf, tfgraphrec\n"
        "from tensorflow.keras.layers import Dense\n"
        "import keras\n"
        "kinds = Dense, tf.keras.Model, tfgraphrec.layers.MLP.__base__, keras.Model\n"
        "print(*(kind.__module__.partition('.')[0] for kind in kinds))"
    )
    assert done.stdout.split() == ["tf_keras", "tf_keras", "tf_keras", "keras"], done.stderr


@pytest.mark.slow
def test_after_tf_keras_was_used_as_keras_3_the_import_says_how_to_restart():
    done = fresh_python("import tensorflow as tf; tf.keras.Model; import tfgraphrec")
    message = done.stderr.splitlines()[-1]
    assert message.startswith("ImportError: tfgraphrec needs tf.keras to be Keras 2")
    assert "Restart session" in message


def test_a_keras_3_object_is_refused_with_the_name_of_its_twin():
    import keras

    class Mine(keras.callbacks.Callback):
        pass

    model = gr.Popular(shop().data())
    with pytest.raises(TypeError, match=r"Use tf_keras\.optimizers\.Adam"):
        model.compile(keras.optimizers.Adam())
    with pytest.raises(TypeError, match=r"Use tf_keras\.callbacks\.EarlyStopping"):
        model.fit(callbacks=[keras.callbacks.EarlyStopping()])
    with pytest.raises(TypeError, match=r"Mine comes from Keras 3.*tf_keras\.callbacks\.Callback"):
        model.evaluate(shop().ratings, callbacks=[Mine()])
