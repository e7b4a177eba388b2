"""Saves of earlier formats as the present models, one format at a time."""

from collections.abc import Mapping, Sequence

import numpy as np

from tfgraphrec.errors import DataError
from tfgraphrec.storage import format_1, format_2
from tfgraphrec.storage.saved import Saved

_UPGRADES = {1: format_1.upgraded, 2: format_2.upgraded}


def migrated(saved: Saved) -> Saved:
    while upgrade := _UPGRADES.get(saved.description["format"]):
        saved = upgrade(saved)
    return saved


def complete(
    saved: Saved, initial: Mapping[str, np.ndarray], signal_names: Sequence[str]
) -> dict[str, np.ndarray]:
    """Every weight of the model that was built from `saved`, given its `initial` ones.

    A migration cannot know the order of the model's signals, so it leaves the blend's weights by
    name, as the description's "blend". The parts that such a save never had stay as they start.
    """
    weights = dict(saved.weights)
    if (blend := saved.description.get("blend")) is not None:
        parts = {name.partition("/")[0] for name in weights}
        weights |= {name: x for name, x in initial.items() if name.partition("/")[0] not in parts}
        weights["blend/linear"] = np.zeros(len(signal_names), np.float32)
        for signal, weight in blend.items():
            weights["blend/linear"][list(signal_names).index(signal)] = weight
    if _shapes(weights) != _shapes(initial):
        raise DataError("The saved model is damaged: its weights do not fit its settings.")
    return weights


def _shapes(weights: Mapping[str, np.ndarray]) -> dict[str, tuple[int, ...]]:
    return {name: np.shape(values) for name, values in weights.items()}
