"""The ratings, labels and weights of events, and columns that are likely to be mistaken."""

import re

import numpy as np
import pandas as pd

from tfgraphrec.errors import DataError
from tfgraphrec.files.numbers import read_labels, read_numbers
from tfgraphrec.files.table import Column, fold

# What columns are usually called, as `fold` gives it, by the option that would use them.
_NAMES = {
    "label": r"labels?|(is)?(click|like|purchase)(e?d)?|target|y|relevant|converted|bought",
    "rating": r".*(rating|stars)|score|overall",
    "time": r".*(time|timestamp|date)|ts|at|day|when|(created|updated|occurred)(at|on)?",
    "event": r"(event|action|behaviou?r|interaction)(type|name|kind)?|type|kind",
    "weight": r"quantity|qty|count|plays|playcount|weight|duration|amount|units",
}


def likely_option(name: str) -> str | None:
    """Returns the option that a column of this name is likely to be for."""
    return next((role for role, names in _NAMES.items() if re.fullmatch(names, fold(name))), None)


def read_values(found: dict[str, Column]) -> np.ndarray | float:
    """Returns float32 ratings or labels, with NaN for gaps, or else the 1 that all rows have."""
    if "rating" in found:
        return read_numbers(found["rating"], "Write each rating as a number, such as 4 or 4.5.")
    return read_labels(found["label"]) if "label" in found else 1.0


def read_weights(column: Column) -> np.ndarray:
    """Returns float32 weights. A gap is 1: a view has no quantity, and is no return for that."""
    weights = read_numbers(column, "Write each weight as a number, such as 2.")
    return np.nan_to_num(weights, nan=1, copy=False)


def check_scale(column: Column, ratings: np.ndarray, used: np.ndarray) -> None:
    """Refuses ratings that look like counts, or of which a few lie far beyond the others."""
    given = ratings if used.all() else ratings[used]
    low, high = given.min(), given.max()
    keep = f"If they are ratings, pass scale=({low:g}, {max(high, low + 1):g})."
    counts = f"these look like counts, from {low:g} to {high:g}. Use weight= for them. {keep}"
    # Lists of edges call any value a weight, ratings too.
    if likely_option(column.name) == "weight" and fold(column.name) != "weight":
        raise column.error(counts)
    if max(-low, high) <= 20:
        return
    sizes = np.sort(np.abs(pd.unique(given)))
    usual = np.median(np.abs(given))
    jumps = sizes[:-1][(sizes[1:] > 4 * np.maximum(sizes[:-1], 5)) & (sizes[:-1] >= usual)]
    if (jumps[0] if len(jumps) else sizes[-1]) > max(100, 20 * usual):
        raise column.error(counts)
    if len(jumps):
        rest = given[np.abs(given) <= jumps[0]]
        ends = f"{rest.min():g}, {max(rest.max(), rest.min() + 1):g}"
        column.refuse(
            used & (np.abs(ratings) > jumps[0]),
            f"is far from the other ratings. Skip such rows with scale=({ends}), or use weight= "
            f"for counts. {keep}",
        )


def check_unused(column: Column) -> None:
    """Refuses a column of labels that no option names, whose zeros would count as positives."""
    if likely_option(column.name) not in ("label", "rating"):
        return
    try:
        labels = read_labels(column)
    except DataError:
        return
    if zeros := int((labels == 0).sum()):
        raise column.error(
            f"it looks like labels, and its {zeros:,} rows of 0 would count as positives. Pass "
            f"label={column.name!r}, or features={{{column.name!r}: 'ignore'}} to take every row."
        )
