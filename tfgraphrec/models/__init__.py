"""The models, and `load`."""

import os
from pathlib import Path

from tfgraphrec.errors import DataError
from tfgraphrec.models.base import Recommender
from tfgraphrec.models.baselines import Biases, ContentProfile, Popular
from tfgraphrec.models.gcmc import GCMC
from tfgraphrec.models.gmcf import GMCF
from tfgraphrec.models.graphrec import GraphRec
from tfgraphrec.models.lightgcn import LightGCN
from tfgraphrec.models.transgrec import TransGRec
from tfgraphrec.storage import archive as saving

__all__ = [
    "GCMC",
    "GMCF",
    "Biases",
    "ContentProfile",
    "GraphRec",
    "LightGCN",
    "Popular",
    "Recommender",
    "TransGRec",
    "load",
]


def load(path: str | os.PathLike) -> Recommender:
    """The model that `model.save(path)` wrote, ready to answer and to train further.

    It runs no code from the file: the saved class must be one that is already imported.
    """
    saved = saving.read(Path(path).expanduser())
    name, kinds = saved.description["model"], [Recommender]
    for kind in kinds:
        if kind.__name__ == name:
            return kind.restore(saved)
        kinds += kind.__subclasses__()
    raise DataError(f"{path} holds a model of the class {name!r}. Import that class first.")
