"""What must hold of the process for TensorFlow and Keras 2 to work in it."""

import importlib.util
import os
import sys
from collections.abc import Iterable
from pathlib import Path

_TOO_LATE = (
    "tfgraphrec needs tf.keras to be Keras 2 (TF-GNN and TFRS require it), but this process has "
    "already used tf.keras as Keras 3. Restart Python (in Colab: Runtime > Restart session) and "
    "put `import tfgraphrec` before the first use of tf.keras, or set TF_USE_LEGACY_KERAS=1. "
    "`import keras` still gives you Keras 3."
)
_first_user: dict[str, int] = {}


def prepare_tensorflow() -> None:
    """Makes `tf.keras` mean Keras 2 and asks for the pooling CPU allocator."""
    tensorflow = sys.modules.get("tensorflow")
    if tensorflow is not None:
        # tf.keras is a lazy loader until its first use puts the real module in its place.
        keras = vars(tensorflow)["keras"]
        used = type(keras).__name__ != "KerasLazyLoader"
        if used and not keras.Model.__module__.startswith("tf_keras."):
            raise ImportError(_TOO_LATE)
        # Otherwise a later `from tensorflow.keras import layers` would bring Keras 3 back.
        spec = importlib.util.find_spec("tf_keras")
        if spec is not None and spec.origin is not None:
            tensorflow.__path__.insert(0, str(Path(spec.origin).parent / "api" / "_v2"))
    os.environ["TF_USE_LEGACY_KERAS"] = "1"
    # By default every large tensor is fresh pages from the kernel, which costs more than the
    # arithmetic on them.
    os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")


def pools_memory() -> bool:
    """Whether TensorFlow keeps the memory that it has used, so that NumPy cannot have it."""
    return os.environ.get("TF_CPU_ALLOCATOR_USE_BFC", "").lower() not in ("false", "0")


def refuse_keras_3(objects: Iterable[object], namespace: str) -> None:
    """Raises if one of `objects` comes from Keras 3, naming its twin in `tf_keras.<namespace>`."""
    for given in objects:
        for kind in type(given).__mro__:
            if kind.__module__.startswith("keras."):
                raise TypeError(
                    f"{type(given).__name__} comes from Keras 3, and these models run on Keras 2. "
                    f"Use tf_keras.{namespace}.{kind.__name__} (`import tf_keras`)."
                )


def refuse_forked_process() -> None:
    """Raises in a child that was forked after its parent first called this."""
    if _first_user.setdefault("pid", os.getpid()) != os.getpid():
        raise RuntimeError(
            "This process was forked after its parent had used a model, and TensorFlow would hang: "
            "its threads do not survive a fork. Start workers with "
            "multiprocessing.get_context('spawn'), or load the model only after forking."
        )
