"""From format 2 to format 3, in which a model is parts and a blend of their signals.

The networks kept their arithmetic, so their weights are only renamed. What format 2 added to a
list by hand-set constants becomes linear weights of the blend.
"""

import math
import re
from typing import Any

import numpy as np

from tfgraphrec.storage.saved import Saved

Settings = dict[str, Any]

# Format 2 named a weight by the attributes that led to it. The first pattern that matches the
# start of a name replaces it. <n> is a place in a list, and {side} the user's or the item's.
_HEAD = {
    "retriever/items/": "retriever/item_table/",
    "retriever/attributes/<n>/": "retriever/{side}_attributes/",
    "retriever/": "retriever/",
}
_RATING_MODELS = _HEAD | {
    "bias_strengths": "predictor/baseline/bias_strengths",
    "factors/": "predictor/baseline/item_table/",
    "taste/": "predictor/baseline/taste/",
    "priors/<n>/": "predictor/baseline/{side}_prior/",
    "spectrum/": "predictor/baseline/spectrum/",
    "uncertain/<n>/": "predictor/factors/{side}_table/",
    "time_context/": "predictor/time/context/",
    # GCMC
    "messages/<n>/": "predictor/network/{side}_table/",
    "side_channels/<n>/": "predictor/network/{side}_side_channel/",
    "projections/<n>/": "predictor/network/projection_{n}/",
    "level_biases/<n>/": "predictor/network/offsets/{side}_mlp/",
    "guess_gain": "predictor/network/offsets/gain",
    # GraphRec
    "free/<n>/": "predictor/network/{side}_table/",
    "attributes/<n>/": "predictor/network/{side}_attributes/",
    "": "predictor/network/",
}
_OTHER_MODELS = _HEAD | {
    r"tables/(?P<nodes>\w+)/": "network/{nodes}_table/",
    # GMCF
    "evidence/": "network/retrieval_term/evidence/",
    "spectral_evidence/": "network/spectral_term/evidence/",
    "spectrum/": "network/spectral_term/spectrum/",
    # TransGRec
    "content/": "network/item_attributes/",
    "convolutions/<n>/": "network/convolution_{n}/",
    "": "network/",
}
_REMOVED_SETTINGS = ("sharpening", "vote_weight", "direct_weight")
# What the best possible prediction added to a candidate's retrieval logit.
_PREDICTION_WEIGHT = 2.0
# The cosine between a user's embedding and the mean of their items': the median on Gowalla.
_USUAL_COSINE = 0.95


def upgraded(saved: Saved) -> Saved:
    old, rows = saved.description["settings"], saved.data.rows
    blend = _blend(old, len(saved.data.item_features))
    # Its "metrics" came from any rows that `evaluate` was given, so they are no held-out report.
    description = saved.description | {"format": 3, "report": None}
    description |= {"settings": _settings(old), "blend": blend}
    names = _RATING_MODELS if "profile" in old else _OTHER_MODELS
    weights = {_renamed(name, names): values for name, values in saved.weights.items()}
    if not old.get("profile", True):  # Without a baseline predictor, nothing read the spectrum.
        weights = {name: x for name, x in weights.items() if "/spectrum/" not in name}
    if "profile" in old:  # The mix starts at the weights that were fixed.
        shifts = 1 + bool(old["profile"] and old["factor_width"]) + old["use_time"]
        weights["predictor/mix/gains"] = np.zeros((shifts, 3), np.float32)
    pairs = np.unique(rows.pairs())
    progress = {"trained_pairs": pairs, "tuned_pairs": pairs[:0]}
    progress["trained_until"] = np.array(rows.time.max())
    return Saved(description, saved.data, saved.vocabularies, weights, progress)


def _settings(old: Settings) -> Settings:
    """With every part off that the model did not have, whatever today's recipe would choose.

    Models are told apart by their settings, since a caller's subclass has another name.
    """
    paper = old["recipe"] == "paper"
    blended = any(old.get(name) for name in (*_REMOVED_SETTINGS, "retrieval_width"))
    return {name: x for name, x in old.items() if name not in _REMOVED_SETTINGS} | {
        "horizon": "any",
        "blend": blended or not paper,
        "use_neighbours": bool(old.get("vote_weight")),
        "similar_users": 0,
        "use_habits": False,
        "sequence_width": 0,
        "time_span": 0,
        "half_life": 0,
        "kind_count": 0,
        "dislike_below": None,
        "optimizer": "rmsprop" if paper and "attention_width" in old else "adam",
        "held_out_items": 0.05 if "transfer" in old else 0.0,
        **({"neighbour_width": 0} if "profile" in old else {}),
        **({"spectral_start": 0.0} if "depth" in old and "transfer" not in old else {}),
    }


def _blend(old: Settings, item_features: int) -> dict[str, float] | None:
    """By signal, the weights of the sum that lists were sorted by. A baseline's are as ever."""
    if "retrieval_width" in old:
        first = "retriever/affinity" if old["retrieval_width"] else "trend/popularity"
        decoder = "predictor" if "profile" in old else "network"
        return {first: 1.0, f"{decoder}/prediction": _PREDICTION_WEIGHT}
    if "temperature" not in old:
        return None
    blend = {"network/affinity": 1.0}
    if weight := old.get("direct_weight"):
        blend["content/match"] = weight / math.sqrt(item_features)
    if weight := old.get("vote_weight"):
        blend["picked_with/vote"] = old["temperature"] * weight
    if (share := old.get("sharpening")) and old["loss"] == "softmax":
        # The query was unit(e − share · mean). Its length before that differed a little by user,
        # which no linear weight can follow. The affinity includes the popularity term.
        gain = (1 - 2 * share * _USUAL_COSINE + share**2) ** -0.5
        blend["network/affinity"], blend["near_embeddings/all"] = gain, -share * gain
        blend["trend/popularity"] = (1 - gain) * old["temperature"] * old["popularity"]
    return blend


def _renamed(name: str, names: dict[str, str]) -> str:
    found, new = next(
        (found, new)
        for old, new in names.items()
        if (found := re.match(old.replace("<n>", r"(?P<n>\d+)"), name))
    )
    side = "item" if found.groupdict().get("n") == "1" else "user"
    # Further down, the member "hidden/0" of a list is the layer "hidden_0".
    return new.format(side=side, **found.groupdict()) + re.sub(
        r"/(\d+)/", r"_\1/", name[found.end() :]
    )
