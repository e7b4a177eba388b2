"""Correcting a rating by how the user rated the items that the model finds most alike."""

from collections.abc import Sequence

import tensorflow as tf
import tensorflow_gnn as tfgnn
import tf_keras as keras

from tfgraphrec.graph.schema import RATED
from tfgraphrec.layers.neighbour_residuals import NeighbourResiduals
from tfgraphrec.parts.baseline_predictor import Scale
from tfgraphrec.parts.part import Pairs, Seeds
from tfgraphrec.recipes.shared import RatingSettings


class Neighbourhood(keras.layers.Layer):
    """`NeighbourResiduals` of the factorisations. It reads their states, and has no loss."""

    initial_weight = 0.5

    def __init__(self, scale: Scale, settings: RatingSettings, seeds: Seeds) -> None:
        super().__init__(name="neighbours")
        self.scale = scale
        self.residuals = NeighbourResiduals(
            width=settings.neighbour_width, seed=next(seeds), name="residuals"
        )

    def encode_items(self, vectors: Sequence[tf.Tensor]) -> tf.Tensor:
        """From several `vectors` [I, ·] of each item, which count alike."""
        return self.residuals(_joined(vectors))

    def encode_users(
        self,
        graph: tfgnn.GraphTensor,
        features: tf.Tensor,
        users: Sequence[tf.Tensor],
        items: Sequence[tf.Tensor],
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Residuals are from the mean of the factorisations that have these states."""
        rated = graph.edge_sets[RATED]
        edges = Pairs(rated.adjacency.source, rated.adjacency.target)
        expected = [self.scale.factorised(*x, edges) for x in zip(users, items, strict=True)]
        return self.residuals.sums(graph, features, rated["rating"] - sum(expected) / len(users))

    def shift(self, users: tuple, items: tf.Tensor, pairs: Pairs, ratings: tf.Tensor) -> tf.Tensor:
        return self.residuals.shifts(users, items, pairs.user, pairs.item)

    def solve(self, graph: tfgnn.GraphTensor, vectors: Sequence[tf.Tensor]) -> None:
        self.residuals.solve(graph, _joined(vectors))


def _joined(vectors: Sequence[tf.Tensor]) -> tf.Tensor:
    return tf.math.l2_normalize(tf.concat([tf.math.l2_normalize(x, 1) for x in vectors], 1), 1)
