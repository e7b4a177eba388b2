"""Rating levels, and the terms of a baseline predictor: biases, rating histograms and taste."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.special
import tensorflow as tf
import tensorflow_gnn as tfgnn
import tf_keras as keras

from tfgraphrec.layers.basics import serializable
from tfgraphrec.layers.propagation import (
    EdgeMatrix,
    degrees,
    edge_sums,
    edge_weights,
    neighbour_means,
    scaled_up,
    unsampled,
)


def nearest_level(ratings: tf.Tensor, levels: Sequence[float]) -> tf.Tensor:
    """For each rating [E], the position of the nearest of the ascending `levels`."""
    if len(levels) == 1:
        return tf.zeros_like(ratings, tf.int32)
    midpoints = (np.array(levels[1:], np.float32) + np.array(levels[:-1], np.float32)) / 2
    return tf.searchsorted(midpoints, ratings)


def level_shares(ratings: tf.Tensor, levels: Sequence[float]) -> tf.Tensor:
    """Ratings [E] as distributions [R, E] whose mean is the rating.

    A rating on a level is one-hot; one between two levels is shared by them.
    """
    knots = np.array(levels, np.float32)[:, None]
    passed = tf.clip_by_value((ratings - knots[:-1]) / np.diff(knots, axis=0), 0, 1)
    ones = tf.ones_like(ratings)[None]
    return tf.concat([ones, passed], 0) - tf.concat([passed, 0 * ones], 0)


def tilted(log_chances: np.ndarray, levels: Sequence[float], means: np.ndarray) -> np.ndarray:
    """softmax_r(ln p_r + θ r) [P, R], with the θ that gives each row its mean.

    Of all distributions with that mean, this is the nearest to p.
    """
    values = np.array(levels)
    units = (values - values.mean()) / (np.ptp(values) or 1)
    slope, step = np.zeros((len(means), 1)), 256.0
    for _ in range(30):  # The mean grows with θ, so bisection finds it.
        chances = scipy.special.softmax(log_chances + slope * units, 1)
        slope += np.where(chances @ values < means, step, -step)[:, None]
        step /= 2
    return chances


class BiasPrior(NamedTuple):
    """The `mean` [N, 1] that one side's biases shrink to, and a factor on their penalty."""

    mean: tf.Tensor
    strength: tf.Tensor


@serializable
class RidgeBiases(keras.layers.Layer):
    """The biases that minimise Σ (r_ui − mean − b_u − b_i)² + λ_u Σ b_u² + λ_i Σ b_i².

    Solved by alternating passes over the visible edges, so there are no weights to train and a
    new node has a bias at once. Returns [sources, 1] and [targets, 1]. If the targets have a node
    feature "bias", as in a subgraph, theirs are taken as given. The call can also take a
    `BiasPrior` for each side.

    Args:
        penalties: λ of the sources and of the targets.
    """

    def __init__(
        self,
        *,
        mean: float,
        penalties: Sequence[float] = (8.0, 4.0),
        passes: int = 10,
        edge_set_name: str = "rated",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._mean, self._penalties, self._passes = mean, tuple(penalties), passes
        self._edge_set_name = edge_set_name

    def call(
        self, graph: tfgnn.GraphTensor, priors: Sequence[BiasPrior] | None = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        name, tags = self._edge_set_name, (tfgnn.SOURCE, tfgnn.TARGET)
        edges = graph.edge_sets[name]
        excess = edge_weights(graph, name) * (edges["rating"] - self._mean)
        sums, counts = [], []
        for n, tag in enumerate(tags):
            prior = priors[n] if priors else BiasPrior(0.0, 1.0)
            penalty = self._penalties[n] * prior.strength
            sums.append(edge_sums(graph, name, tag, excess) + penalty * prior.mean)
            counts.append(edge_sums(graph, name, tag) + penalty)
            if (lacking := unsampled(graph, name, tag)) is not None:
                sums[n] += lacking[:, 1:] - self._mean * lacking[:, :1]
                counts[n] += lacking[:, :1]
        matrix = EdgeMatrix.of(graph, name)
        given = graph.node_sets[edges.adjacency.target_name].features.get("bias")
        source = tf.zeros_like(sums[0])
        for _ in range(self._passes if given is None else 1):
            target = (sums[1] - matrix.T @ source) / counts[1] if given is None else given
            source = (sums[0] - matrix @ target) / counts[0]
        return source, target


class Profile(NamedTuple):
    """One side's ridge biases [N, 1], in ratings, and its features [N, R + 3]."""

    bias: tf.Tensor
    features: tf.Tensor


@serializable
class RatingProfile(keras.layers.Layer):
    """A node's smoothed rating histogram, its degree and its bias, as features.

    With n_r visible ratings at level r, n in all, and the node's `RidgeBiases` bias b,

        features = [n_1 / (n + 3), …, n_R / (n + 3), 3 / (n + 3), ln(1 + n) / 4, 4 b / range]

    Takes a GraphTensor and returns a `Profile` each for the sources and the targets.
    """

    def __init__(
        self, *, levels: Sequence[float], mean: float, edge_set_name: str = "rated", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.biases = RidgeBiases(mean=mean, passes=3, edge_set_name=edge_set_name, name="biases")
        self._levels, self._edge_set_name = tuple(levels), edge_set_name

    def call(
        self, graph: tfgnn.GraphTensor, priors: Sequence[BiasPrior] | None = None
    ) -> list[Profile]:
        edges, count = graph.edge_sets[self._edge_set_name], len(self._levels)
        level = nearest_level(edges["rating"], self._levels)
        weights = edge_weights(graph, self._edge_set_name)
        quarter = (self._levels[-1] - self._levels[0]) / 4 or 1.0
        profiles = []
        for tag, bias in zip((tfgnn.SOURCE, tfgnn.TARGET), self.biases(graph, priors), strict=True):
            cells = tf.cast(edges.adjacency[tag], tf.int32) * count + level
            counts = tf.math.unsorted_segment_sum(weights, cells, tf.shape(bias)[0] * count)
            counts = scaled_up(graph, self._edge_set_name, tag, tf.reshape(counts, [-1, count]))
            total = degrees(graph, self._edge_set_name, tag)
            shares = tf.pad(counts, [[0, 0], [0, 1]], constant_values=3) / (total + 3)
            features = tf.concat([shares, tf.math.log1p(total) / 4, bias / quarter], 1)
            profiles.append(Profile(bias, features))
        return profiles


@serializable
class ResidualTaste(keras.layers.Layer):
    """A user's factors, as their items' factors weighted by the residuals of their ratings.

        t_u = Σ_{i ∈ N(u)} e_ui y_i / (|N(u)| + λ)
        out_u = t_u + a · λ / (|N(u)| + λ) · mean_{o followed by u} t_o

    The fewer ratings a user has, the more their friends count; a and λ are learned, λ from 10.
    Takes a GraphTensor, each edge's residual e [E] and the targets' factors y [I, D], and returns
    [sources, D].
    """

    def __init__(
        self,
        *,
        edge_set_name: str = "rated",
        social_edge_set_name: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._edge_set_name, self._social = edge_set_name, social_edge_set_name
        self.trust = self.add_weight("trust", [], initializer=keras.initializers.Constant(0.5))
        self.caution = self.add_weight("caution", [], initializer="zeros")

    def call(self, graph: tfgnn.GraphTensor, residuals: tf.Tensor, factors: tf.Tensor) -> tf.Tensor:
        name, penalty = self._edge_set_name, 10 * tf.exp(3 * self.caution)
        share = 1 / (degrees(graph, name, tfgnn.SOURCE) + penalty)
        taste = share * (
            EdgeMatrix.of(graph, name, residuals * edge_weights(graph, name)) @ factors
        )
        if self._social is None:
            return taste
        return taste + (self.trust * penalty * share) * neighbour_means(graph, self._social, taste)
