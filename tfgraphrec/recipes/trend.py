"""Counts that fade with time, and the half-life at which they predict best."""

import numpy as np

from tfgraphrec.data import Data, Rows
from tfgraphrec.data.rows import in_passes, order_by

_HALF_LIVES, _TRIAL_CUTS, _MOST_TRIAL_ROWS = 6, 8, 1_000_000


def half_lives(span: int, horizon: int) -> np.ndarray:
    """In seconds, from a thousandth of the `span`, or less for a short `horizon`, to a quarter."""
    if not span:
        return np.zeros(0)
    shortest = min(span / 1024, (horizon or span) / 8)
    return np.maximum(np.geomspace(shortest, span / 4, _HALF_LIVES), 1)


def faded_counts(picks: Rows, item_count: int, now: int, half_life: float) -> np.ndarray:
    """Per item, Σ 2^(−age / half_life) over its `picks`; with no half-life, their number."""

    def fading(part: slice) -> np.ndarray:
        return np.exp2((picks.time[part] - now) / half_life)

    weights = in_passes(fading, len(picks), np.float64) if half_life else None
    return np.bincount(picks.item, weights, item_count).astype(np.float32)


def best_half_life(data: Data, span: int, horizon: int) -> int:
    """The one whose top items got most picks after some cuts in the last fifth of the events."""
    if not span:
        return 0
    picks = data.edges.where(data.is_positive(data.edges) & (data.edges.time != 0))
    if not len(picks):
        return 0
    picks, size = picks.take(order_by(picks.time)[-_MOST_TRIAL_ROWS:]), len(data.item_ids)
    options = [*half_lives(span, horizon), 4.0 * span]
    gains, discounts = np.zeros(len(options)), 1 / np.log2(np.arange(min(size, 20)) + 2)
    for place in np.linspace(0.8, 1, _TRIAL_CUTS, endpoint=False) * len(picks):
        cut = picks.time[int(place)]
        start, stop = np.searchsorted(picks.time, [cut, cut + (horizon or span // 100 + 1)])
        later = np.bincount(picks.item[start:stop], minlength=size) / (stop - start)
        for n, half_life in enumerate(options):
            counts = faded_counts(picks.take(slice(start)), size, cut, half_life)
            gains[n] += later[np.argsort(-counts, kind="stable")[: len(discounts)]] @ discounts
    return int(options[np.argmax(gains)])
