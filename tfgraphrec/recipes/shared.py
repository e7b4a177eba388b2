"""The settings of the parts that several models have, and how they follow from the data."""

import dataclasses
import math
from typing import Any, Literal

import numpy as np

from tfgraphrec.data import Data
from tfgraphrec.recipes import trend
from tfgraphrec.recipes.horizon import ANY, NEXT, horizon_for, seconds
from tfgraphrec.recipes.settings import AS_PUBLISHED, Amount, Count, Number, Settings, Whole

# With more rows than this, `fit` samples unless it is told otherwise.
MOST_WHOLE_ROWS = 5_000_000
_MOST_KINDS = 8
# What `gr.tune` searches in all rating models.
RATING_SPACE = {"learning_rate": 3, "l2": 10, "dropout": 3, "taste_prior": 4, "factor_width": 2}


@dataclasses.dataclass(frozen=True, kw_only=True)
class RetrievalSettings(Settings):
    """
    Attributes:
        loss: A softmax of cosines over shared negatives, or BPR with one negative a row.
        negatives: How many the softmax draws.
        temperature: What the softmax divides scores by.
        l2: The penalty on the free embeddings of each row's user and items.
    """

    loss: Literal["softmax", "bpr"] = "softmax"
    negatives: Count = 1024
    temperature: Amount = 0.1
    l2: Amount = 0.0


@dataclasses.dataclass(frozen=True, kw_only=True)
class RankingSettings(Settings):
    """
    Attributes:
        retrieval_width: Of the retrieval head. With 0 there is none, and the most popular items
            are the candidates.
        negatives: How many items a step of the head ranks its positives against.
        retrieval_prior: The precision of the normal prior on the head's embeddings.
        spectral_width: How many directions of the graph's `Spectrum` the decoder's side reads.
    """

    retrieval_width: Whole = 32
    negatives: Count = 512
    retrieval_prior: Amount = 10.0
    spectral_width: Whole = 32


@dataclasses.dataclass(frozen=True, kw_only=True)
class RatingSettings(RankingSettings):
    """
    Attributes:
        max_levels: A finer scale is covered by this many evenly spaced levels.
        profile: Give each node its `RatingProfile`, and start from a baseline predictor.
        taste_width, taste_prior: The width of its item factors, and their prior's precision.
        factor_width: Of a second model, a factorisation by `UncertainTable`. With 0 there is none.
        neighbour_width: The rank of the kernel of `NeighbourResiduals`; 0 for no such correction.
        use_time: Add the `TimeContext` of a row that has a time.
        l2: The penalty on the embedding tables.
        mean_rating: What biases are measured from: by default the mean when the model is built.
            It is a setting because the weights depend on it, so `update` must not move it.
    """

    max_levels: Count | None = 6
    profile: bool = True
    taste_width: Count = 32
    taste_prior: Amount = 600.0
    factor_width: Whole = 0
    neighbour_width: Whole = 0
    use_time: bool = False
    l2: Amount = 1e-5
    mean_rating: Number = 0.0


def list_recipe(data: Data, horizon: Any) -> dict[str, Any]:
    """Turns on the parts that the events give something to read."""
    horizon, times = horizon_for(data, horizon), data.log.time[data.log.time != 0]
    # A few stray dates must not stretch the half-lives.
    span = int(times[-1] - times[len(times) // 50]) if len(times) and horizon != ANY else 0
    return {
        "horizon": horizon,
        "use_habits": len(data.kinds) > 1 or len(data.log) > len(data),
        "similar_users": 100 if horizon == ANY else 0,
        "sequence_width": 0 if horizon == ANY else 64,
        "time_span": span,
        "half_life": trend.best_half_life(data, span, seconds(horizon)),
        "kind_count": min(len(data.kinds), _MOST_KINDS) if len(data.kinds) > 1 else 0,
        # A user's next event is the next whether or not they then like the item.
        "dislike_below": data.columns.positive if horizon == NEXT else _dislike_below(data),
    }


def _dislike_below(data: Data) -> float | None:
    if data.feedback != "rating" or data.columns.positive is not None or not len(data):
        return data.columns.positive
    # A table of only fours and fives is still on a scale that starts at 1.
    middle = (min(data.levels[0], 1) + data.levels[-1]) / 2
    return float(min(middle, np.median(data.rows.value)))


def rating_recipe(data: Data) -> dict[str, Any]:
    rows_per_node = len(data) / (len(data.user_ids) + len(data.item_ids))
    return {
        "batch_size": math.ceil(len(data) / 8),
        "learning_rate": 0.02,
        # With few ratings a node, free factors have nothing to learn that priors do not.
        "factor_width": 0 if rows_per_node < 10 else 16 if rows_per_node < 50 else 32,
        "spectral_width": 32 if rows_per_node < 50 else 64,
        # Every user keeps two vectors of this width.
        "neighbour_width": 128 if len(data.user_ids) < 200_000 else 32,
        "use_time": bool(data.rows.time.any()),
        "mean_rating": data.rows.value.mean(dtype=np.float64),
    }


def published_rating_recipe(data: Data) -> dict[str, Any]:
    return AS_PUBLISHED | {
        "max_levels": None,
        "profile": False,
        "l2": 0.0,
        "retrieval_width": 0,
        "spectral_width": 0,
        "mean_rating": data.rows.value.mean(dtype=np.float64),
    }


def temperature_for(data: Data) -> float:
    """A larger catalogue needs a sharper softmax. Fitted on validation data of 2k and 41k items."""
    return round(min(max(0.95 * len(data.item_ids) ** -0.19, 0.1), 0.25), 2)
