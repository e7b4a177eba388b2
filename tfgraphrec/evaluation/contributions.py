"""What each part adds to a model's lists."""

import numpy as np
import pandas as pd

from tfgraphrec.errors import DataError
from tfgraphrec.evaluation.held_out import HeldOut
from tfgraphrec.serving.runner import ListRequest, Runner


def contributions(runner: Runner, held_out: HeldOut, request: ListRequest) -> pd.DataFrame:
    """A row for "all" parts, and one "without" each: the blend sees its signals at their mean."""
    assembly = runner.pipeline.assembly
    if not assembly.blend.is_learned:
        raise DataError("This model has no learned blend, so its lists rest on one part alone.")
    scale, rows = assembly.blend.scale, {"all": held_out.list_metrics(runner.recommend, request)}
    whole = scale.numpy()
    try:
        for part in assembly.blended:
            scale.assign(np.where(assembly.columns_of(part), np.float32(0), whole))
            rows[f"without {part.name}"] = held_out.list_metrics(runner.recommend, request)
    finally:
        scale.assign(whole)
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("parts")
