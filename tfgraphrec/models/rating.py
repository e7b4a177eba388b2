"""What the models that predict ratings share."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_gnn as tfgnn
import tf_keras as keras

from tfgraphrec.data import Data
from tfgraphrec.data.graph import FOLLOWS, ITEM, RATED, States
from tfgraphrec.errors import DataError
from tfgraphrec.layers.propagation import pair_dots
from tfgraphrec.layers.ratings import RatingProfile, ResidualTaste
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
        profile: Give each node its `RatingProfile`, and start from biases and `ResidualTaste`.
        taste_width, taste_prior: The width of its item factors, and their prior's precision.
        l2: The penalty on the embedding tables.
        mean_rating: What biases are measured from: by default the mean when the model is built.
            It is a setting because the weights depend on it, so `update` must not move it.
    """

    max_levels: Count | None = 6
    profile: bool = True
    taste_width: Count = 32
    taste_prior: Amount = 20.0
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

    @property
    def unit(self) -> float:
        """One star of five, so that one learning rate suits every scale."""
        low, high = self.bounds
        return (high - low) / 4 or 1.0

    def build_layers(self, seed_of: Iterator[int]) -> None:
        settings = self.settings
        self.profile = None
        if settings.profile:
            self.profile = RatingProfile(levels=self.levels, mean=settings.mean_rating)
            l2 = settings.taste_prior / len(self.data)
            self.factors = self.node_table(
                ITEM, settings.taste_width, next(seed_of), stddev=0.03, l2=l2
            )
            self.taste = ResidualTaste(social_edge_set_name=FOLLOWS if self.traits.social else None)
        self.training_rmse = keras.metrics.RootMeanSquaredError("rmse")
        super().build_layers(seed_of)

    def item_factors(self, graph: tfgnn.GraphTensor) -> tf.Tensor:
        return self.factors(graph)

    def summaries(self, graph: tfgnn.GraphTensor) -> tuple[States, States]:
        """Each side's "profile" features, and the "bias" and "taste" that `first_guess` reads."""
        if self.profile is None:
            return {}, {}
        users, items = ({"bias": x.bias, "profile": x.features} for x in self.profile(graph))
        rated = graph.edge_sets[RATED]
        expected = self._biased_mean(users, items, rated.adjacency.source, rated.adjacency.target)
        # The mean over a neighbourhood is small, and the 3 makes up for that.
        items["taste"] = 3 * self.item_factors(graph)
        users["taste"] = self.taste(graph, (rated["rating"] - expected) / self.unit, items["taste"])
        return users, items

    def first_guess(
        self, users: States, items: States, user: tf.Tensor, item: tf.Tensor
    ) -> tf.Tensor:
        """mean + b_u + b_i + t_u·y_i: what a paper's network, slow to learn products, corrects."""
        if self.profile is None:
            return tf.constant(self.settings.mean_rating)
        taste = pair_dots(users["taste"], items["taste"], user, item)
        return self._biased_mean(users, items, user, item) + self.unit * taste

    def _biased_mean(
        self, users: States, items: States, user: tf.Tensor, item: tf.Tensor
    ) -> tf.Tensor:
        biases = tf.gather(users["bias"][:, 0], user) + tf.gather(items["bias"][:, 0], item)
        return self.settings.mean_rating + biases
