"""What the models that predict ratings share."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_gnn as tfgnn
import tf_keras as keras

from tfgraphrec.data import Data
from tfgraphrec.errors import DataError
from tfgraphrec.graph.sampling import Batch
from tfgraphrec.graph.schema import ATTRIBUTE, FOLLOWS, HAS, ITEM, RATED, SIDES, States
from tfgraphrec.layers.factors import UncertainTable, product_variances
from tfgraphrec.layers.propagation import degrees, pair_dots
from tfgraphrec.layers.ratings import BiasPrior, RatingProfile, ResidualTaste
from tfgraphrec.layers.spectrum import NodePrior
from tfgraphrec.layers.time_context import WINDOWS, TimeContext
from tfgraphrec.models.ranking import RankingModel, RankingSettings
from tfgraphrec.models.settings import AS_PUBLISHED, Amount, Count, Number, Whole

RATINGS_AS_PUBLISHED = AS_PUBLISHED | {
    "max_levels": None,
    "profile": False,
    "l2": 0.0,
    "retrieval_width": 0,
    "spectral_width": 0,
    "factor_width": 0,
    "use_time": False,
}
# The precisions of the normal priors on what a `NodePrior` learns.
_SPECTRAL_PRIOR, _ATTRIBUTE_PRIOR = 60.0, 250.0
# Independent beliefs overstate how much the data must pay for a factor, so it pays this share.
_TEMPERING = 0.75


@dataclasses.dataclass(frozen=True, kw_only=True)
class RatingSettings(RankingSettings):
    """
    Attributes:
        max_levels: A finer scale is covered by this many evenly spaced levels.
        profile: Give each node its `RatingProfile`, and start from biases and `ResidualTaste`.
        taste_width, taste_prior: The width of its item factors, and their prior's precision.
        factor_width: Of a second model, a factorisation by `UncertainTable`. A rating is the mean
            of the two. With 0 there is none.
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
    use_time: bool = False
    l2: Amount = 1e-5
    mean_rating: Number = 0.0


class RatingModel(RankingModel):
    """A `RankingModel` whose decoder gives a rating."""

    def __init__(self, data: Data, **settings: Any) -> None:
        if isinstance(data, Data) and len(data):
            settings = {"mean_rating": data.rows.value.mean(dtype=np.float64)} | settings
        super().__init__(data, **settings)

    @classmethod
    def default_settings(cls, data: Data) -> dict[str, Any]:
        rows, rows_per_node = len(data), len(data) / (len(data.user_ids) + len(data.item_ids))
        return {
            "batch_size": math.ceil(rows / 8),
            "learning_rate": 0.02,
            # With few ratings a node, free factors have nothing to learn that priors do not.
            "factor_width": 0 if rows_per_node < 10 else 16 if rows_per_node < 50 else 32,
            "spectral_width": 32 if rows_per_node < 50 else 64,
            "use_time": bool(data.rows.time.any()),
        }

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

    @property
    def timed(self) -> bool:
        return self.settings.use_time

    def build_layers(self, seed_of: Iterator[int]) -> None:
        settings = self.settings
        self.profile: RatingProfile | None = None
        self.uncertain = self.time_context = None
        if settings.profile:
            self._build_first_guess(seed_of)
        if settings.profile and settings.factor_width:
            self.uncertain = [
                UncertainTable(s, len(self.data.ids(s)), settings.factor_width, seed=next(seed_of))
                for s in SIDES
            ]
        if settings.use_time:
            self.time_context = TimeContext(seed=next(seed_of))
            self.time_context.mlp(tf.zeros([1, 2 * len(WINDOWS)]))
        self.training_rmse = keras.metrics.RootMeanSquaredError("rmse")
        super().build_layers(seed_of)

    def _build_first_guess(self, seed_of: Iterator[int]) -> None:
        settings, rows = self.settings, len(self.data)
        self.profile = RatingProfile(levels=self.levels, mean=settings.mean_rating)
        self.bias_strengths = self.add_weight("bias_strengths", [2], initializer="zeros")
        l2 = settings.taste_prior / rows
        self.factors = self.node_table(
            ITEM, settings.taste_width, next(seed_of), stddev=0.03, l2=l2
        )
        self.taste = ResidualTaste(social_edge_set_name=FOLLOWS if self.traits.social else None)
        self.priors = [
            NodePrior(
                HAS[side],
                ATTRIBUTE[side],
                self.view.vocabularies[side].size,
                sum(self._prior_widths),
                spectral_width=settings.spectral_width,
                l2=_ATTRIBUTE_PRIOR / rows,
                seed=next(seed_of),
            )
            for side in SIDES
        ]

    def encode_network(
        self, graph: tfgnn.GraphTensor, profiles: Sequence[tf.Tensor], training: bool
    ) -> tuple[States, States]:
        """The states of the paper's network, which may read each side's `RatingProfile`."""
        raise NotImplementedError

    def network_ratings(
        self, users: States, items: States, user: tf.Tensor, item: tf.Tensor
    ) -> tf.Tensor:
        raise NotImplementedError

    def network_loss(
        self, users: States, items: States, batch: Batch, training: bool
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The network's loss on the batch, and its ratings."""
        raise NotImplementedError

    def encode_nodes(self, graph: tfgnn.GraphTensor, training: bool) -> tuple[States, States]:
        sides: tuple[States, States] = (
            self._summaries(graph, training) if self.profile else ({}, {})
        )
        users, items = sides
        profiles = [states.pop("profile") for states in sides if states]
        rated = graph.edge_sets[RATED]
        if self.time_context is not None and "time" in rated.features:
            guess = self.first_guess(users, items, rated.adjacency.source, rated.adjacency.target)
            residuals = tf.stop_gradient(rated["rating"] - guess) / self.unit
            users["timeline"] = self.time_context.timelines(graph, residuals)
        network = self.encode_network(graph, profiles, training)
        return users | network[0], items | network[1]

    def first_guess(
        self, users: States, items: States, user: tf.Tensor, item: tf.Tensor
    ) -> tf.Tensor:
        """mean + b_u + b_i + t_u·y_i: what a paper's network, slow to learn products, corrects."""
        if self.profile is None:
            return tf.constant(self.settings.mean_rating)
        return self._factorised(users["guess"], items["guess"], user, item)

    def decode(self, users: States, items: States, user: tf.Tensor, item: tf.Tensor) -> tf.Tensor:
        return tf.clip_by_value(self._timeless(users, items, user, item), *self.bounds)

    def decode_at(
        self, users: States, items: States, user: tf.Tensor, item: tf.Tensor, time: tf.Tensor
    ) -> tf.Tensor:
        assert self.time_context is not None
        shift = self.unit * self.time_context(users["timeline"], user, time)
        return tf.clip_by_value(self._timeless(users, items, user, item) + shift, *self.bounds)

    def ranking_loss(self, graph: tfgnn.GraphTensor, batch: Batch, training: bool) -> tf.Tensor:
        users, items = self.encode_nodes(graph, training=True)
        loss, ratings = self.network_loss(users, items, batch, training)
        self.training_rmse.update_state(batch["value"], ratings)
        if self.profile is not None:
            kernels = tf.add_n([tf.nn.l2_loss(prior.kernel) for prior in self.priors])
            loss += _SPECTRAL_PRIOR / len(self.data) * kernels
        if self.uncertain is not None:
            loss += self._factor_loss(graph, users, items, batch)
        if self.time_context is not None:
            # The rest learns without it, so a request that has no time loses nothing else.
            left = tf.stop_gradient(batch["value"] - ratings) / self.unit
            shift = self.time_context(users["timeline"], batch["user"], batch["time"])
            loss += tf.reduce_mean(tf.square(left - shift) - tf.square(left))
        return loss

    @property
    def _prior_widths(self) -> list[int]:
        """A `NodePrior` gives a bias and a taste for the first guess, then the same for factors."""
        width = self.settings.factor_width
        return [1, self.settings.taste_width, width + 1 if width else 0]

    def _summaries(self, graph: tfgnn.GraphTensor, training: bool) -> tuple[States, States]:
        """What `first_guess` and the factors read, and each side's "profile"."""
        assert self.profile is not None
        counts = [degrees(graph, RATED, tag) for tag in (tfgnn.SOURCE, tfgnn.TARGET)]
        places = self.spectrum(graph) if self.spectrum else [count[:, :0] for count in counts]
        priors = [
            tf.split(layer(graph, place, count), self._prior_widths, 1)
            for layer, place, count in zip(self.priors, places, counts, strict=True)
        ]
        strengths = tf.unstack(tf.exp(3 * self.bias_strengths))
        bias_priors = [
            BiasPrior(self.unit * x[0], s) for x, s in zip(priors, strengths, strict=True)
        ]
        users, items = sides = [
            {"bias": x.bias, "profile": x.features} for x in self.profile(graph, bias_priors)
        ]
        # The mean over a neighbourhood is small, and the 3 makes up for that.
        factors, leaning = 3 * (self.factors(graph) + priors[1][1]), priors[0][1] / 3
        rated = graph.edge_sets[RATED]
        items["guess"] = tf.concat([items["bias"] / self.unit, factors], 1)
        expected = self._factorised(
            tf.concat([users["bias"] / self.unit, leaning], 1),
            items["guess"],
            rated.adjacency.source,
            rated.adjacency.target,
        )
        residuals = (rated["rating"] - expected) / self.unit
        taste = leaning + self.taste(graph, residuals, factors)
        users["guess"] = tf.concat([users.pop("bias") / self.unit, taste], 1)
        for states, table, prior in zip(sides, self.uncertain or (), priors, strict=False):
            belief = table(graph)
            states |= {"factors": belief.mean + prior[2], "trained": belief.mean[:, 0] != 0}
            states |= {"belief": belief} if training else {}
        return users, items

    def _factorised(
        self, users: tf.Tensor, items: tf.Tensor, user: tf.Tensor, item: tf.Tensor
    ) -> tf.Tensor:
        """mean + unit · (b_u + b_i + p_u·q_i), from rows that are a bias followed by factors."""
        users = tf.pad(users, [[0, 0], [1, 0]], constant_values=1)
        items = tf.concat([items[:, :1], tf.ones_like(items[:, :1]), items[:, 1:]], 1)
        return self.settings.mean_rating + self.unit * pair_dots(users, items, user, item)

    def _timeless(
        self, users: States, items: States, user: tf.Tensor, item: tf.Tensor
    ) -> tf.Tensor:
        ratings = self.network_ratings(users, items, user, item)
        if self.uncertain is None:
            return ratings
        # The factors know only the ids that they were trained on; the graph knows newcomers too.
        trained = [tf.gather(x["trained"], rows) for x, rows in ((users, user), (items, item))]
        second = self._factorised(users["factors"], items["factors"], user, item)
        return tf.where(trained[0] & trained[1], (ratings + second) / 2, ratings)

    def _factor_loss(
        self, graph: tfgnn.GraphTensor, users: States, items: States, batch: Batch
    ) -> tf.Tensor:
        """The negative evidence bound per row, with the noise's variance at its best value."""
        assert self.uncertain is not None
        pair = batch["user"], batch["item"]
        errors = batch["value"] - self._factorised(users["factors"], items["factors"], *pair)
        beliefs = [x["belief"]._replace(mean=x["factors"]) for x in (users, items)]
        spread = product_variances(beliefs[0], beliefs[1], *pair)
        divergence = tf.add_n(
            [
                table.divergence(graph, x["belief"])
                for table, x in zip(self.uncertain, (users, items), strict=True)
            ]
        )
        fit = tf.math.log(tf.reduce_mean(tf.square(errors / self.unit) + spread)) / 2
        return fit + _TEMPERING * divergence / len(self.data)
