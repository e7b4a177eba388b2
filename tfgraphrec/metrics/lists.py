"""Metrics of ranked lists. They read the lists themselves, so a tie in scores is never a hit."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


def list_metrics(lists: ArrayLike, owners: ArrayLike, relevant: ArrayLike, k: int) -> pd.DataFrame:
    """Recall, precision, NDCG and average precision at `k`, one row per list.

    Precision divides by k however short the list is. NDCG and average precision are relative to
    the best list of k items. A list with nothing relevant gets NaN, which `mean()` skips.

    Args:
        lists: [U, any] item numbers, best first, padded with -1.
        owners, relevant: Item `relevant[n]` belongs in list `owners[n]`. Repeats count once.
    """
    top = np.asarray(lists, np.int64)[:, :k]
    wanted = pd.unique(np.asarray(owners, np.int64) << 32 | np.asarray(relevant, np.int64))
    listed = np.arange(len(top), dtype=np.int64)[:, None] << 32 | top
    hits = pd.Index(listed.ravel()).isin(wanted).reshape(top.shape)
    counts = np.bincount(wanted >> 32, minlength=len(top))
    possible = np.clip(counts, 1, k)
    places = np.arange(1, max(top.shape[1], possible.max(initial=1)) + 1)
    discounts = 1 / np.log2(places + 1)
    table = pd.DataFrame(
        {
            "recall": hits.sum(1) / np.maximum(counts, 1),
            "precision": hits.sum(1) / k,
            "ndcg": hits @ discounts[: top.shape[1]] / np.cumsum(discounts)[possible - 1],
            "map": (hits * hits.cumsum(1) / places[: top.shape[1]]).sum(1) / possible,
        }
    )
    table[counts == 0] = np.nan
    return table


def coverage(lists: ArrayLike, catalogue_size: int) -> float:
    """The share of the catalogue that is in at least one list."""
    items = np.asarray(lists)
    return len(pd.unique(items[items >= 0])) / catalogue_size


def normalized_summary_duration(ranked_labels: ArrayLike) -> float:
    """nMSD of one video: how much must be watched, best segment first, to see half a highlight.

    With g highlighted segments of L, and n needed, it is (n − g/2) / (L − g/2). Lower is better.
    """
    found = np.cumsum(np.asarray(ranked_labels) > 0)
    half = found[-1] / 2
    return float((np.searchsorted(found, half) + 1 - half) / (len(found) - half))
