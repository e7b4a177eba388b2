"""How far a user's ratings of similar items lay from what was expected of them."""

from typing import Any

import tensorflow as tf
import tensorflow_gnn as tfgnn
import tf_keras as keras

from tfgraphrec.layers.basics import serializable
from tfgraphrec.layers.propagation import EdgeMatrix, edge_weights, pair_dots

_ANCHORS_PER_COLUMN, _SHRINKAGE = 3, 2.0


@serializable
class NeighbourResiduals(keras.layers.Layer):
    """The neighbourhood model of Bell and Koren (2007), with a kernel of low rank.

        k(i, j) = max(x_i · x_j, 0)⁴ ≈ φ_i · φ_j,     φ_i = [k(i, a) for each anchor a] W
        out(u, i) = Σ_{j ∈ N(u)} k(i, j) e_uj / (max(Σ_{j ∈ N(u)} k(i, j), 0) + 2)

    Both sums are products of φ_i with a user's state, so a pair costs the same however long the
    history. `solve` finds the anchors and W by Nyström's method, and until then φ is 0.

    The items' vectors x have unit length, and φ has `width` columns.
    """

    def __init__(
        self,
        *,
        width: int,
        edge_set_name: str = "rated",
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._edge_set_name, self._seed, self._width = edge_set_name, seed, width

    def build(self, shape: tf.TensorShape) -> None:
        count, fixed = (
            _ANCHORS_PER_COLUMN * self._width,
            {"initializer": "zeros", "trainable": False},
        )
        self.anchors = self.add_weight("anchors", [count, shape[1]], **fixed)
        self.projection = self.add_weight("projection", [count, self._width], **fixed)

    def call(self, items: tf.Tensor) -> tf.Tensor:
        """φ [I, width], from x."""
        return _kernel(items, self.anchors) @ self.projection

    def sums(
        self, graph: tfgnn.GraphTensor, features: tf.Tensor, residuals: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Σ e φ and Σ φ, each [sources, width], from the edges' residuals e [E]."""
        name = self._edge_set_name
        weighted = EdgeMatrix.of(graph, name, residuals * edge_weights(graph, name))
        return weighted @ features, EdgeMatrix.of(graph, name) @ features

    def shifts(
        self, sums: tuple[tf.Tensor, ...], features: tf.Tensor, user: tf.Tensor, item: tf.Tensor
    ) -> tf.Tensor:
        """[P], for these rows of the `sums` and the `features`."""
        total, weight = (pair_dots(x, features, user, item) for x in sums)
        return total / (tf.nn.relu(weight) + _SHRINKAGE)

    def solve(self, graph: tfgnn.GraphTensor, items: tf.Tensor) -> None:
        """Anchors are the items of random edges, so the kernel is best where it is most used."""
        target = graph.edge_sets[self._edge_set_name].adjacency.target
        count, width = self.projection.shape
        edges = tf.random.stateless_uniform([count], [self._seed, 0], 0, tf.size(target), tf.int32)
        self.anchors.assign(tf.gather(items, tf.gather(target, edges)))
        values, axes = tf.linalg.eigh(tf.cast(_kernel(self.anchors, self.anchors), tf.float64))
        scale = tf.where(values > 0.01, tf.math.rsqrt(values), 0)
        self.projection.assign(tf.cast(axes * scale, tf.float32)[:, -width:])


def _kernel(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    return tf.square(tf.square(tf.nn.relu(tf.matmul(left, right, transpose_b=True))))
