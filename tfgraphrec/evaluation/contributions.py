"""What each part adds to a model's lists, and each component to its scores."""

import numpy as np
import pandas as pd

from tfgraphrec.errors import DataError
from tfgraphrec.evaluation.held_out import HeldOut
from tfgraphrec.serving.runner import ListRequest, Runner


def contributions(runner: Runner, held_out: HeldOut, request: ListRequest) -> pd.DataFrame:
    """A row for "all", and one "without" each. A cell is empty where that one is not measured.

    The blend sees a part's signals at their mean, and a score lacks a component's term.
    """
    assembly = runner.pipeline.assembly
    components = assembly.network.components if assembly.network else ()
    if not assembly.blend.is_learned and len(components) < 2:
        raise DataError("This model has no learned blend, so its lists rest on one part alone.")
    rows = {"all": held_out.pair_metrics(runner, request.k) if components else {}}
    rows["all"] |= held_out.list_metrics(runner.recommend, request)
    for name in components:
        rows[f"without {name}"] = held_out.pair_metrics(runner, request.k, without=name)
    scale = assembly.blend.scale
    whole = scale.numpy()
    try:
        for part in assembly.blended if assembly.blend.is_learned else ():
            scale.assign(np.where(assembly.columns_of(part), np.float32(0), whole))
            row = rows.setdefault(f"without {part.name}", {})
            row |= held_out.list_metrics(runner.recommend, request)
    finally:
        scale.assign(whole)
    return pd.DataFrame(rows.values(), pd.Index(rows, name="parts"))
