"""The models, and `load`."""

import os

from tfgraphrec.models.baselines import Biases, BuyAgain, ContentProfile, ItemKNN, Popular, Trending
from tfgraphrec.models.gcmc import GCMC
from tfgraphrec.models.gmcf import GMCF
from tfgraphrec.models.graphrec import GraphRec
from tfgraphrec.models.lightgcn import LightGCN
from tfgraphrec.models.recommender import Recommender
from tfgraphrec.models.saving import restore
from tfgraphrec.models.transgrec import TransGRec
from tfgraphrec.options import local_folder
from tfgraphrec.storage import archive
from tfgraphrec.storage.model_folder import current_save

__all__ = [
    "GCMC",
    "GMCF",
    "Biases",
    "BuyAgain",
    "ContentProfile",
    "GraphRec",
    "ItemKNN",
    "LightGCN",
    "Popular",
    "Recommender",
    "TransGRec",
    "Trending",
    "load",
]


def load(path: str | os.PathLike) -> Recommender:
    """The model that `model.save(path)` wrote, ready to answer and to train further.

    It runs no code from the file: the saved class must be one that is already imported.
    """
    return restore(archive.read(current_save(local_folder(path, "load"))), Recommender)
