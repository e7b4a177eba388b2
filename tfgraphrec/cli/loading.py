"""The data or the trained model that a command's options name."""

import hashlib
import json
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tfgraphrec.cli.startup import start_tensorflow
from tfgraphrec.data import Data
from tfgraphrec.data.columns import ROLES
from tfgraphrec.errors import DataError
from tfgraphrec.storage.model_folder import ModelFolder, Record, current_save

if TYPE_CHECKING:
    from tfgraphrec.models import Recommender


def read_data(options: Namespace) -> Data:
    names = (*ROLES, "goal", "positive", "users", "items", "social", "encoding")
    given = {name: getattr(options, name) for name in names}
    return Data(options.file, features=dict(options.feature), **given)


def digest(data: Data) -> str:
    """Equal for equal contents, whichever files they came from."""
    meta, arrays = data.to_arrays()
    whole = hashlib.sha256(json.dumps(meta["columns"], sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        whole.update(f"{name}{array.shape}".encode())
        whole.update(np.ascontiguousarray(array).data)
    return whole.hexdigest()


def load_model(path: Path) -> tuple["Recommender", Record]:
    """The live model of a folder that `train` wrote, or the one that `model.save` put there."""
    if not path.is_dir():
        raise DataError(f"{path} is not a folder. Name the one that `train --out` wrote.")
    folder = ModelFolder(path)
    saved = folder.live_model() if folder.live_model().is_dir() else current_save(path)
    if not folder.live_model().is_dir() and folder.rejected.is_dir():
        raise DataError(
            f"{path} has no published model. `tfgraphrec export {path} --from {folder.rejected}` "
            "publishes the one that was left unpublished."
        )
    start_tensorflow()
    from tfgraphrec.models import load

    return load(saved), Record.read(saved)
