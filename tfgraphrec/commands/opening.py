"""The data or the trained model that a command's options name."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

import tfgraphrec as gr
from tfgraphrec.commands.startup import start_tensorflow
from tfgraphrec.data import Data
from tfgraphrec.data.columns import ROLES
from tfgraphrec.errors import DataError

if TYPE_CHECKING:
    from tfgraphrec.models import Recommender

MODEL_FOLDER, SERVING_FOLDER = "model", "serving"


def read_data(options: Namespace) -> Data:
    names = (*ROLES, "positive", "users", "items", "social", "encoding")
    given = {name: getattr(options, name) for name in names}
    return Data(options.file, features=dict(options.feature), **given)


def load_model(folder: Path) -> "Recommender":
    """The model under a folder that `train` wrote, or in one that `model.save` did."""
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder. Name the one that `train --out` wrote.")
    start_tensorflow()
    return gr.load(folder / MODEL_FOLDER if (folder / MODEL_FOLDER).is_dir() else folder)
