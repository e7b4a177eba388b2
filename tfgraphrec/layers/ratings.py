"""Rating levels, and what a node's ratings say before anything is learned."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
import tensorflow_gnn as tfgnn
import tf_keras as keras

from tfgraphrec.layers.basics import serializable
from tfgraphrec.layers.propagation import EdgeMatrix, degrees, edge_weights, inverse_degrees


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


@serializable
class RidgeBiases(keras.layers.Layer):
    """The biases that minimise Σ (r_ui − mean − b_u − b_i)² + λ_u Σ b_u² + λ_i Σ b_i².

    Solved by alternating passes over the visible edges, so there are no weights to train and a
    newcomer has a bias at once. Returns [sources, 1] and [targets, 1]. If the targets have a node
    feature "bias", as in a subgraph, theirs are taken as given.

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

    def call(self, graph: tfgnn.GraphTensor) -> tuple[tf.Tensor, tf.Tensor]:
        edges = graph.edge_sets[self._edge_set_name]
        weights = edge_weights(graph, self._edge_set_name)
        both = tf.stack([weights * (edges["rating"] - self._mean), weights], 1)
        (source_sum, source_count), (target_sum, target_count) = (
            tf.split(
                tfgnn.pool_edges_to_node(graph, self._edge_set_name, tag, feature_value=both), 2, 1
            )
            for tag in (tfgnn.SOURCE, tfgnn.TARGET)
        )
        matrix = EdgeMatrix.of(graph, self._edge_set_name)
        given = graph.node_sets[edges.adjacency.target_name].features.get("bias")
        source = tf.zeros_like(source_sum)
        for _ in range(self._passes if given is None else 1):
            target = given
            if given is None:
                target = (target_sum - matrix.T @ source) / (target_count + self._penalties[1])
            source = (source_sum - matrix @ target) / (source_count + self._penalties[0])
        return source, target


class Profile(NamedTuple):
    """One side's ridge biases [N, 1], in ratings, and its features [N, R + 3]."""

    bias: tf.Tensor
    features: tf.Tensor


@serializable
class RatingProfile(keras.layers.Layer):
    """How a node rates, or is rated, and how much there is to go by.

    With n_r visible ratings at level r, n in all, and the node's `RidgeBiases` bias b,

        features = [n_1 / (n + 3), …, n_R / (n + 3), 3 / (n + 3), ln(1 + n) / 4, 4 b / range]

    Takes a GraphTensor and returns a `Profile` each for the sources and the targets.
    """

    def __init__(
        self, *, levels: Sequence[float], mean: float, edge_set_name: str = "rated", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.biases = RidgeBiases(mean=mean, passes=3, edge_set_name=edge_set_name)
        self._levels, self._edge_set_name = tuple(levels), edge_set_name

    def call(self, graph: tfgnn.GraphTensor) -> list[Profile]:
        edges, count = graph.edge_sets[self._edge_set_name], len(self._levels)
        level = nearest_level(edges["rating"], self._levels)
        weights = edge_weights(graph, self._edge_set_name)
        quarter = (self._levels[-1] - self._levels[0]) / 4 or 1.0
        profiles = []
        for tag, bias in zip((tfgnn.SOURCE, tfgnn.TARGET), self.biases(graph), strict=True):
            cells = tf.cast(edges.adjacency[tag], tf.int32) * count + level
            counts = tf.math.unsorted_segment_sum(weights, cells, tf.shape(bias)[0] * count)
            counts = tf.reshape(counts, [-1, count])
            total = tf.reduce_sum(counts, 1, keepdims=True)
            shares = tf.pad(counts, [[0, 0], [0, 1]], constant_values=3) / (total + 3)
            features = tf.concat([shares, tf.math.log1p(total) / 4, bias / quarter], 1)
            profiles.append(Profile(bias, features))
        return profiles


@serializable
class ResidualTaste(keras.layers.Layer):
    """A user's taste, from how much more or less than expected they liked each item.

        t_u = Σ_{i ∈ N(u)} e_ui y_i / (|N(u)| + 10)
        out_u = t_u + a · 10 / (|N(u)| + 10) · mean_{o followed by u} t_o

    The fewer ratings a user has, the more their friends count; a is learned. Takes a GraphTensor,
    each edge's residual e [E] and the targets' factors y [I, D], and returns [sources, D].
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

    def call(self, graph: tfgnn.GraphTensor, residuals: tf.Tensor, factors: tf.Tensor) -> tf.Tensor:
        name = self._edge_set_name
        share = 1 / (degrees(graph, name, tfgnn.SOURCE) + 10)
        taste = share * (
            EdgeMatrix.of(graph, name, residuals * edge_weights(graph, name)) @ factors
        )
        if self._social is None:
            return taste
        per_friend, _ = inverse_degrees(graph, self._social, 1.0)
        friends = EdgeMatrix.of(graph, self._social) @ taste
        return taste + (self.trust * 10 * share * per_friend) * friends
