"""Spectral embeddings of the interaction graph, and the layers that read them."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf
import tensorflow_gnn as tfgnn
import tf_keras as keras

from tfgraphrec.layers.basics import MLP, AttributeSum, NodeTable, serializable
from tfgraphrec.layers.propagation import EdgeMatrix, degrees, scaled_up

# Added to degrees, so that tiny isolated groups do not claim the leading directions.
_DAMPING = 5.0
_SPARE_DIRECTIONS = 8
_POWER_STEPS = 6


@serializable
class Spectrum(keras.layers.Layer):
    """Unit vectors along the leading singular directions of Â = (D + 5)^-½ A (D + 5)^-½.

        x_i = unit(σ ⊙ v_i),     x_u = unit(Σ_{i ∈ N(u)} σ ⊙ v_i / √(|N(i)| + 5))

    They never see a rating, so they cannot overfit one. `solve` finds σ ⊙ v, and no gradient
    moves it. Takes a GraphTensor and returns [sources, width] and [targets, width], which are
    zeros for a node with no visible edge.
    """

    def __init__(
        self,
        node_set_name: str,
        size: int,
        width: int,
        *,
        edge_set_name: str = "rated",
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._edge_set_name, self._seed = edge_set_name, seed
        self.basis = NodeTable(node_set_name, size, width, stddev=0.0, name="basis")
        self.singular_values = self.add_weight("singular_values", [width], initializer="zeros")
        self.edge_count = self.add_weight("edge_count", [], initializer="zeros")

    def call(self, graph: tfgnn.GraphTensor) -> tuple[tf.Tensor, tf.Tensor]:
        degree = degrees(graph, self._edge_set_name, tfgnn.TARGET)
        basis = tf.stop_gradient(self.basis(graph))
        matrix = EdgeMatrix.of(graph, self._edge_set_name)
        sources = matrix @ (basis * tf.math.rsqrt(degree + _DAMPING))
        return _unit(sources), _unit(basis) * tf.sign(degree)

    def factors(self, graph: tfgnn.GraphTensor) -> tuple[tf.Tensor, tf.Tensor]:
        """p [sources, width] and q [targets, width], of which p_u·q_i estimates a pair's lift.

        That is A_ui E / (d_u d_i) − 1, with E edges in all when the directions were found.
        Both are made from the visible edges, so a hidden edge has no direct part in either.
        """
        name, basis = self._edge_set_name, tf.stop_gradient(self.basis(graph))
        source, target = _damped_degrees(graph, name)
        inverse = tf.math.reciprocal_no_nan(tf.stop_gradient(self.singular_values))
        scale = tf.stop_gradient(self.edge_count) * inverse**2 / target
        matrix = EdgeMatrix.of(graph, name)
        sources = (matrix @ (basis * inverse * tf.math.rsqrt(target))) / source
        return sources, scaled_up(graph, name, tfgnn.TARGET, matrix.T @ sources) * scale

    def solve(self, graph: tfgnn.GraphTensor) -> None:
        """Finds the directions in the whole `graph`.

        Weights that were learned on them depend on them, so a later call only folds in new targets.
        """
        name, old = self._edge_set_name, tf.convert_to_tensor(self.basis.table)
        forth, back = _damped_products(graph, name)
        solved = tf.reduce_any(old != 0, 1, keepdims=True)
        if tf.reduce_any(solved):
            new = tf.math.divide_no_nan(back(forth(old)), self.singular_values**2)
            self.basis.table.assign(tf.where(solved, old, new))
            return
        size, width = old.shape
        vectors = tf.random.stateless_normal([size, width + _SPARE_DIRECTIONS], [self._seed, 0])
        for _ in range(_POWER_STEPS):
            vectors, lengths, _ = _svd(back(forth(vectors)))
        # The first direction only says how popular a node is.
        self.edge_count.assign(tf.reduce_sum(degrees(graph, name, tfgnn.TARGET)))
        self.singular_values.assign(tf.sqrt(lengths[1 : width + 1]))
        self.basis.table.assign(vectors[:, 1 : width + 1] * self.singular_values)


@serializable
class SpectralEvidence(keras.layers.Layer):
    """A term of a click logit, from how much likelier than chance the spectrum makes a pair.

        f_b = asinh(Σ_{k < 2^b} p_uk q_ik),     out = MLP([f; ln(1 + d_u) − 3; ln(1 + d_i) − 3])

    Each f_b looks at the graph at another resolution. Takes each pair's user and item as
    [B, 1 + K], a degree d followed by its `Spectrum.factors`, and returns [B].
    """

    def __init__(self, *, seed: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.mlp = MLP([32, 1], seed=seed, name="mlp")

    def call(self, users: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        width = users.shape[1] - 1
        bands = tf.sequence_mask([2 << b for b in range(width.bit_length())], width, tf.float32)
        lifts = tf.matmul(users[:, 1:] * items[:, 1:], bands, transpose_b=True)
        counts = tf.math.log1p(tf.stack([users[:, 0], items[:, 0]], 1)) - 3
        return self.mlp(tf.concat([tf.asinh(lifts), counts], 1))[:, 0]


@serializable
class NodePrior(keras.layers.Layer):
    """The prior mean of a node's parameters, from its spectral embedding, degree and attributes.

        out_i = W [x_i; (ln(1 + |N(i)|) − 3) / 4] + AttributeSum(f_i)

    Takes a GraphTensor, the nodes' `Spectrum` [N, spectral_width] and their degrees [N, 1], and
    returns [N, width]. Other arguments are those of `AttributeSum`.
    """

    def __init__(
        self,
        edge_set_name: str,
        node_set_name: str,
        size: int,
        width: int,
        *,
        spectral_width: int,
        l2: float = 0.0,
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.attributes = AttributeSum(
            edge_set_name,
            node_set_name,
            size,
            width,
            stddev=0.03,
            l2=l2,
            seed=seed,
            name="attributes",
        )
        initializer = keras.initializers.RandomNormal(stddev=0.03, seed=seed + 1)
        self.kernel = self.add_weight(
            "kernel", [spectral_width + 1, width], initializer=initializer
        )

    def call(self, graph: tfgnn.GraphTensor, spectrum: tf.Tensor, degree: tf.Tensor) -> tf.Tensor:
        features = tf.concat([spectrum, (tf.math.log1p(degree) - 3) / 4], 1)
        return features @ self.kernel + self.attributes(graph)


def spectral_start(
    graph: tfgnn.GraphTensor, edge_set_name: str, noise: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Unit vectors for sources and targets, near the span of Â's leading singular directions.

        V ← orthonormal(ÂᵀÂ V), from V = `noise` [targets, D]
        x_u = unit((Â V)_u),     x_i = unit(V_i)

    V is the orthonormal matrix nearest to its argument, so no column's sign is left to rounding.
    """
    forth, back = _damped_products(graph, edge_set_name)
    for _ in range(_POWER_STEPS):
        left, _, right = _svd(back(forth(noise)))
        noise = tf.matmul(left, right, transpose_b=True)
    return _unit(forth(noise)), _unit(noise)


def _damped_degrees(graph: tfgnn.GraphTensor, name: str) -> list[tf.Tensor]:
    return [degrees(graph, name, tag) + _DAMPING for tag in (tfgnn.SOURCE, tfgnn.TARGET)]


def _damped_products(graph: tfgnn.GraphTensor, name: str) -> tuple[Callable, Callable]:
    """x ↦ Â x, and y ↦ Âᵀ y."""
    matrix, (source, target) = (
        EdgeMatrix.of(graph, name),
        map(tf.math.rsqrt, _damped_degrees(graph, name)),
    )
    return lambda x: (matrix @ (x * target)) * source, lambda y: (matrix.T @ (y * source)) * target


def _unit(vectors: tf.Tensor) -> tf.Tensor:
    return tf.math.l2_normalize(vectors, 1)


def _svd(vectors: tf.Tensor) -> list[tf.Tensor]:
    """Left vectors, values and right vectors, by the small Gram matrix; zeros past the rank."""
    vectors = tf.cast(vectors, tf.float64)
    squares, axes, _ = tf.linalg.svd(tf.matmul(vectors, vectors, transpose_a=True))
    lengths = tf.sqrt(tf.where(squares > 1e-10 * squares[0], squares, 0))
    unit = vectors @ tf.math.divide_no_nan(axes, lengths)
    return [tf.cast(x, tf.float32) for x in (unit, lengths, axes)]
