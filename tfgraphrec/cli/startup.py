"""Starts TensorFlow without its notices about CUDA, oneDNN and CPU instructions."""

import contextlib
import gc
import importlib
import logging
import os
import sys
from collections.abc import Iterator
from typing import Any

from tfgraphrec.errors import DataError

_STDERR = 2


def start_tensorflow() -> None:
    """Imports the models. With TF_CPP_MIN_LOG_LEVEL=0, TensorFlow says all that it wants to."""
    if "tensorflow" in sys.modules or os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") == "0":
        return
    # Some notices come before TensorFlow reads that variable, and from C++, past `sys.stderr`.
    with _discarding_stderr():
        importlib.import_module("tfgraphrec.models")
        config = importlib.import_module("tensorflow").config
        config.list_physical_devices()  # Unlike the logical ones, this leaves room for a cluster.
    gc.freeze()  # Tracing sets off many collections, and each would walk all that was imported.
    # It serves only image convolutions, and TensorFlow 2.20 logs an error where it gives up.
    config.optimizer.set_experimental_options({"layout_optimizer": False})
    for name in ("tensorflow", "absl"):
        logging.getLogger(name).setLevel(logging.ERROR)


def start_strategy(mirrored: bool) -> Any:
    """The cluster in TF_CONFIG if there is one, else this machine's devices or just the first."""
    start_tensorflow()
    distribute = importlib.import_module("tensorflow").distribute
    try:
        cluster = distribute.cluster_resolver.TFConfigClusterResolver().cluster_spec()
        if cluster:
            return distribute.MultiWorkerMirroredStrategy()
    except (ValueError, TypeError, AttributeError) as error:
        raise DataError(f"TF_CONFIG does not describe a cluster of workers: {error}") from error
    return distribute.MirroredStrategy() if mirrored else distribute.get_strategy()


@contextlib.contextmanager
def _discarding_stderr() -> Iterator[None]:
    kept, nowhere = os.dup(_STDERR), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(nowhere, _STDERR)
        yield
    finally:
        sys.stderr.flush()
        os.dup2(kept, _STDERR)
        os.close(kept)
        os.close(nowhere)
