"""Saves of earlier formats as the present models, which then give the same answers."""

import dataclasses
from typing import Any

import numpy as np

from tfgraphrec.storage.archive import Saved

# Format 1 had none of these parts, and with these values a model has none either.
_SETTINGS_SINCE_2 = {
    "spectral_width": 0,
    "factor_width": 0,
    "use_time": False,
    "sharpening": 0.0,
    "vote_weight": 0.0,
    "borrowed_share": 0.0,
}
# At zero, these weights change nothing.
_WEIGHTS_SINCE_2 = ("priors/", "bias_strengths", "taste/caution", "guess_gain")


def settings(saved: Saved, kind: type) -> dict[str, Any]:
    """The saved settings, and those that the dataclass `kind` has gained since."""
    if saved.description["format"] > 1:
        return saved.description["settings"]
    names = {field.name for field in dataclasses.fields(kind)}
    gained = {name: value for name, value in _SETTINGS_SINCE_2.items() if name in names}
    return gained | saved.description["settings"]


def weights(saved: Saved, shapes: dict[str, tuple[int, ...]]) -> dict[str, np.ndarray]:
    """The saved weights under the names of a model that has weights of these `shapes`."""
    if saved.description["format"] > 1:
        return saved.weights
    gained = [name for name in shapes if name.startswith(_WEIGHTS_SINCE_2)]
    found = {name: np.zeros(shapes[name], np.float32) for name in gained} | saved.weights
    # GraphRec's factors from item features are now the items' prior, after its column of biases.
    if (table := found.pop("described_factors/values/table", None)) is not None:
        found["priors/1/attributes/values/table"] = np.pad(table, [(0, 0), (1, 0)])
    return found
