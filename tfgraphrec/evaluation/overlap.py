"""Which test rows a graph already holds, and which only repeat one of its pairs later."""

import numpy as np

from tfgraphrec.data import Data, Rows
from tfgraphrec.data.rows import latest_per_pair, order_by, places_of
from tfgraphrec.errors import DataError


def in_graph(data: Data, rows: Rows) -> np.ndarray:
    """A mask of the goal events among `rows` that are no later than their pair's row in `data`.

    In a log that itself repeats pairs within one timestamp, some more of those are taken for
    repeats too. More than half would be the log again.
    """
    pairs = latest_per_pair(data.rows)
    place = places_of(rows, pairs)
    known = (place >= 0) & data.is_goal(rows)
    twin = known & ((rows.time == pairs.time[place]) | (rows.time == 0))
    if twin.any() and twin.mean() < 0.5 and data.feedback == "implicit" and _has_twins(data):
        known &= ~twin
    return known & (rows.time <= np.maximum(pairs.time[place], 0))


def check_unseen(data: Data, rows: Rows, purpose: str) -> None:
    """Raises if the model has been shown any of the `rows`."""
    shown = in_graph(data, rows)
    # The same item can be shown to a user many times, and each showing is its own labelled row.
    if shown.any() and (data.feedback != "label" or shown.all()):
        raise DataError(
            f"{shown.sum():,} of these {len(rows):,} rows are already in the model's graph, so as "
            f"{purpose} they would flatter it. Build the model from the first part of data.split()."
        )


def _has_twins(data: Data) -> bool:
    events = data.log.where(data.is_goal(data.log))
    events = events.take(order_by(events.user, events.item))
    return bool(((np.diff(events.pairs()) == 0) & (np.diff(events.time) == 0)).any())
