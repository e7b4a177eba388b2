"""From format 1 to format 2, which added parts. Off or at zero, they change no answer."""

import dataclasses

import numpy as np

from tfgraphrec.graph.schema import SIDES
from tfgraphrec.storage.saved import Saved

# By a setting that tells which models have them.
_ADDED_SETTINGS: dict[str, dict[str, float]] = {
    "retrieval_width": {"spectral_width": 0},
    "profile": {"factor_width": 0, "use_time": False},
    "popularity": {"sharpening": 0.0, "vote_weight": 0.0},
    "transfer": {"borrowed_share": 0.0},
}


def upgraded(saved: Saved) -> Saved:
    settings, weights = dict(saved.description["settings"]), dict(saved.weights)
    for mark, added in _ADDED_SETTINGS.items():
        settings = added | settings if mark in settings else settings
    if settings.get("profile"):
        width = 1 + settings["taste_width"]
        shapes: dict[str, tuple[int, ...]] = {"bias_strengths": (2,), "taste/caution": ()}
        shapes |= {"guess_gain": ()} if "bases" in settings else {}
        for n, side in enumerate(SIDES):
            shapes[f"priors/{n}/kernel"] = (1, width)
            shapes[f"priors/{n}/attributes/values/table"] = (saved.vocabularies[side].size, width)
        weights = {name: np.zeros(shape, np.float32) for name, shape in shapes.items()} | weights
    # GraphRec's factors from item features became the items' prior, after its column of biases.
    if (table := weights.pop("described_factors/values/table", None)) is not None:
        weights["priors/1/attributes/values/table"] = np.pad(table, [(0, 0), (1, 0)])
    description = saved.description | {"format": 2, "settings": settings}
    return dataclasses.replace(saved, description=description, weights=weights)
