"""What a saved model holds."""

import dataclasses
from typing import Any

import numpy as np

from tfgraphrec.data import Data
from tfgraphrec.data.columns import Side
from tfgraphrec.graph.vocabulary import Vocabulary


@dataclasses.dataclass(frozen=True)
class Saved:
    """The contents of an archive.

    Attributes:
        description: Fit for JSON: "model", the name of its class; its "settings"; "epochs_run";
            its held-out "report", or None; and the "format" that these contents are in.
        weights: By the names of `named_weights`.
        progress: What training has seen, so that a later `fit` validates on other rows.
    """

    description: dict[str, Any]
    data: Data
    vocabularies: dict[Side, Vocabulary]
    weights: dict[str, np.ndarray]
    progress: dict[str, np.ndarray]
