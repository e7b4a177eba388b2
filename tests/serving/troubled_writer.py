"""A process that exports to FOLDER/serving and saves to FOLDER/model, and meets trouble midway.

python -m tests.serving.troubled_writer FOLDER stall | full-disk
"""

import itertools
import os
import sys
import threading
from pathlib import Path
from unittest import mock

import numpy as np

import tfgraphrec as gr
from tfgraphrec.data.sample import sample_shop


def stall(*_):
    os.write(1, b"stalled\n")
    threading.Event().wait(300)
    os._exit(1)


def write_until_killed(model, folder):
    """Stops with the SavedModel written but unchecked, and with the archive begun."""
    write_array, written = np.lib.format.write_array, itertools.count()

    def write_a_few(*arguments, **options):
        return write_array(*arguments, **options) if next(written) < 5 else stall()

    with (
        mock.patch("tfgraphrec.serving.export.write_warmup", stall),
        mock.patch("numpy.lib.format.write_array", write_a_few),
    ):
        threading.Thread(target=model.save, args=[folder / "model"], daemon=True).start()
        model.export(folder / "serving")


def write_to_a_full_disk(model, folder):
    """The kernel fails these writes midway, as it does when there is no space left."""
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
    for write, name in [(model.export, "serving"), (model.save, "model")]:
        try:
            write(folder / name)
        except OSError:
            print(f"{name} raised OSError")


if __name__ == "__main__":
    trouble = {"stall": write_until_killed, "full-disk": write_to_a_full_disk}[sys.argv[2]]
    trouble(gr.Popular(sample_shop(users=40, items=30).data()), Path(sys.argv[1]))
