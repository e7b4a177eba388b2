"""The rating that a paper's network, which is slow to learn products, only has to correct."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf
import tensorflow_gnn as tfgnn
import tf_keras as keras

from tfgraphrec.data import Data
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.schema import ATTRIBUTE, FOLLOWS, HAS, ITEM, RATED, SIDES, with_node_feature
from tfgraphrec.layers.basics import MLP
from tfgraphrec.layers.propagation import degrees, pair_dots
from tfgraphrec.layers.ratings import BiasPrior, RatingProfile, ResidualTaste, level_shares
from tfgraphrec.layers.spectrum import NodePrior, Spectrum
from tfgraphrec.parts.part import Pairs, Seeds
from tfgraphrec.parts.prior import bounds_of
from tfgraphrec.parts.tables import node_table
from tfgraphrec.recipes.shared import RatingSettings

# The precisions of the normal priors on what a `NodePrior` learns.
_SPECTRAL_PRIOR, _ATTRIBUTE_PRIOR = 60.0, 250.0


@dataclasses.dataclass(frozen=True)
class Scale:
    """The ratings that a model tells apart, their mean, and the lowest and highest."""

    levels: tuple[float, ...]
    mean: float
    bounds: tuple[float, float]

    @classmethod
    def of(cls, data: Data, settings: RatingSettings) -> "Scale":
        levels, most = data.levels, settings.max_levels
        if most is not None and len(levels) > most:
            levels = np.linspace(levels[0], levels[-1], max(most, 2))
        return cls(tuple(levels.tolist()), settings.mean_rating, bounds_of(data, "rating"))

    @property
    def unit(self) -> float:
        """One star of five, so that one learning rate suits every scale."""
        return (self.bounds[1] - self.bounds[0]) / 4 or 1.0

    def factorised(self, users: tf.Tensor, items: tf.Tensor, pairs: Pairs) -> tf.Tensor:
        """mean + unit · (b_u + b_i + p_u·q_i), from rows that are a bias and then factors."""
        if not users.shape[1]:
            return tf.constant(self.mean)
        users = tf.pad(users, [[0, 0], [1, 0]], constant_values=1)
        items = tf.concat([items[:, :1], tf.ones_like(items[:, :1]), items[:, 1:]], 1)
        return self.mean + self.unit * pair_dots(
            users, items, pairs.user, pairs.item, distinct=pairs.distinct
        )


class Baseline(NamedTuple):
    """For the users and for the items, each.

    Attributes:
        vectors: What `Scale.factorised` takes.
        profiles: The features of `RatingProfile`.
        factor_priors: What a node's place and attributes predict of its free bias and factors.
    """

    vectors: Sequence[tf.Tensor]
    profiles: Sequence[tf.Tensor]
    factor_priors: Sequence[tf.Tensor]


class MeanRating:
    """The baseline of the papers, which knows nothing of any node."""

    def encode(self, graph: tfgnn.GraphTensor, items: tf.Tensor | None = None) -> Baseline:
        nothing = [tf.zeros([graph.node_sets[side].total_size, 0]) for side in SIDES]
        return Baseline(nothing, nothing, nothing)

    def penalty(self) -> float:
        return 0.0

    def solve(self, graph: tfgnn.GraphTensor) -> None:
        pass


class FittedBaseline(keras.layers.Layer):
    """mean + b_u + b_i + t_u·y_i: ridge biases, and the user's `ResidualTaste` times item factors.

    Biases, tastes and factors all shrink to what a `NodePrior` predicts of them.
    """

    def __init__(self, graph: ModelGraph, settings: RatingSettings, seeds: Seeds) -> None:
        super().__init__(name="baseline")
        self.scale, rows = Scale.of(graph.data, settings), len(graph.data)
        self.profile = RatingProfile(levels=self.scale.levels, mean=self.scale.mean, name="profile")
        self.bias_strengths = self.add_weight("bias_strengths", [2], initializer="zeros")
        l2 = settings.taste_prior / rows
        self.factors = node_table(
            graph, ITEM, settings.taste_width, next(seeds), stddev=0.03, l2=l2
        )
        social = FOLLOWS if graph.social else None
        self.taste = ResidualTaste(social_edge_set_name=social, name="taste")
        free = settings.factor_width
        self.prior_widths = (1, settings.taste_width, free + 1 if free else 0)
        self.priors = [
            NodePrior(
                HAS[side],
                ATTRIBUTE[side],
                graph.vocabularies[side].size,
                sum(self.prior_widths),
                spectral_width=settings.spectral_width,
                l2=_ATTRIBUTE_PRIOR / rows,
                seed=next(seeds),
                name=f"{side}_prior",
            )
            for side in SIDES
        ]
        size = len(graph.data.item_ids), settings.spectral_width
        self.spectrum = (
            Spectrum(ITEM, *size, seed=settings.seed, name="spectrum") if size[1] else None
        )

    def encode(self, graph: tfgnn.GraphTensor, items: tf.Tensor | None = None) -> Baseline:
        """A graph of visitors takes the biases of its `items` from their vectors in the whole."""
        unit, rated = self.scale.unit, graph.edge_sets[RATED]
        if items is not None:
            graph = with_node_feature(graph, "bias", {ITEM: unit * items[:, :1]})
        counts = [degrees(graph, RATED, tag) for tag in (tfgnn.SOURCE, tfgnn.TARGET)]
        places = self.spectrum(graph) if self.spectrum else [count[:, :0] for count in counts]
        priors = [
            tf.split(layer(graph, place, count), self.prior_widths, 1)
            for layer, place, count in zip(self.priors, places, counts, strict=True)
        ]
        strengths = tf.unstack(tf.exp(3 * self.bias_strengths))
        bias_priors = [BiasPrior(unit * x[0], s) for x, s in zip(priors, strengths, strict=True)]
        profiles = self.profile(graph, bias_priors)
        user_bias, item_bias = (profile.bias / unit for profile in profiles)
        # The mean over a neighbourhood is small, and the 3 makes up for that.
        factors, leaning = 3 * (self.factors(graph) + priors[1][1]), priors[0][1] / 3
        items = tf.concat([item_bias, factors], 1)
        edges = Pairs(rated.adjacency.source, rated.adjacency.target, distinct=True)
        expected = self.scale.factorised(tf.concat([user_bias, leaning], 1), items, edges)
        taste = leaning + self.taste(graph, (rated["rating"] - expected) / unit, factors)
        users = tf.concat([user_bias, taste], 1)
        return Baseline((users, items), [x.features for x in profiles], [x[2] for x in priors])

    def penalty(self) -> tf.Tensor:
        """For all rows together."""
        return _SPECTRAL_PRIOR * tf.add_n([tf.nn.l2_loss(prior.kernel) for prior in self.priors])

    def solve(self, graph: tfgnn.GraphTensor) -> None:
        if self.spectrum:
            self.spectrum.solve(graph)


class LevelOffsets(keras.layers.Layer):
    """Brings the baseline predictor into a decoder that gives a logit per rating level.

        offset_r = MLP(h_u)_r + MLP(h_i)_r + g · r · baseline

    r and the baseline are measured from the mean, in units: tilting a distribution of unit
    variance by δ moves its mean by δ. The offsets start at how common each level is in `ratings`.
    """

    def __init__(self, scale: Scale, ratings: np.ndarray, seeds: Seeds) -> None:
        super().__init__(name="offsets")
        self.scale = scale
        self.biases = [
            MLP([32, len(scale.levels)], seed=next(seeds), name=f"{s}_mlp") for s in SIDES
        ]
        self.gain = self.add_weight("gain", [], initializer="zeros")
        shares = tf.reduce_mean(
            level_shares(ratings[:: len(ratings) // 10**5 + 1], scale.levels), 1
        )
        for last in (mlp.last for mlp in self.biases):
            last.build([None, 32])
            last.kernel.assign(last.kernel / 20)
            last.bias.assign(tf.math.log(shares + 1e-3) / 2)

    def call(
        self, users: tf.Tensor, items: tf.Tensor, pairs: Pairs, baseline: tf.Tensor
    ) -> tf.Tensor:
        """[R, P], from each side's `biases` [N, R]."""
        levels, baseline = (
            (x - self.scale.mean) / self.scale.unit
            for x in (tf.constant(self.scale.levels), baseline)
        )
        biases = tf.gather(users, pairs.user) + tf.gather(items, pairs.item)
        return tf.transpose(biases) + (levels[:, None] * tf.exp(3 * self.gain)) * baseline
