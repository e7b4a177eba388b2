"""What the models that predict ratings share."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
import tf_keras as keras

from tfgraphrec.data import Data
from tfgraphrec.errors import DataError
from tfgraphrec.layers.ratings import RatingProfile
from tfgraphrec.models.ranking import RankingModel, RankingSettings
from tfgraphrec.models.settings import AS_PUBLISHED, Amount, Count, Number

RATINGS_AS_PUBLISHED = AS_PUBLISHED | {
    "max_levels": None,
    "profile": False,
    "l2": 0.0,
    "retrieval_width": 0,
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class RatingSettings(RankingSettings):
    """
    Attributes:
        max_levels: A finer scale is covered by this many evenly spaced levels.
        profile: Also give each node its `RatingProfile`: its rating histogram, degree and bias.
        l2: The penalty on the embedding tables.
        mean_rating: What biases are measured from: by default the mean when the model is built.
            It is a setting because the weights depend on it, so `update` must not move it.
    """

    max_levels: Count | None = 6
    profile: bool = True
    l2: Amount = 1e-5
    mean_rating: Number = 0.0


class RatingModel(RankingModel):
    """A `RankingModel` whose decoder gives a rating."""

    def __init__(self, data: Data, **settings: Any) -> None:
        if isinstance(data, Data) and len(data):
            settings = {"mean_rating": data.rows.value.mean(dtype=np.float64)} | settings
        super().__init__(data, **settings)

    def check_data(self, data: Data) -> None:
        if data.feedback != "rating":
            fitting = "GMCF" if data.feedback == "label" else "LightGCN or TransGRec"
            raise DataError(
                f"{type(self).__name__} learns from ratings, and this data has none. Name their "
                f"column with rating=, or use {fitting}."
            )

    @property
    def levels(self) -> list[float]:
        """The ratings that the model tells apart."""
        levels, most = self.data.levels, self.settings.max_levels
        if most is not None and len(levels) > most:
            levels = np.linspace(levels[0], levels[-1], max(most, 2))
        return levels.tolist()

    def build_layers(self, seed_of: Iterator[int]) -> None:
        mean = self.settings.mean_rating
        self.profile = (
            RatingProfile(levels=self.levels, mean=mean) if self.settings.profile else None
        )
        self.training_rmse = keras.metrics.RootMeanSquaredError("rmse")
        super().build_layers(seed_of)
