"""The one propagation op: a graph's edges as a sparse matrix on TensorFlow's CSR kernels.

Pooling along edges (`EdgeMatrix @ states`) and scoring the two ends of edges (`pair_dots`) are
each other's gradient, so neither pass of a convolution holds an edges-by-width tensor.
"""

import copy
from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf
import tensorflow_gnn as tfgnn
from tensorflow.python.ops.resource_variable_ops import ResourceVariable

from tfgraphrec.graph.schema import DISTINCT, VISIBLE, WEIGHT
from tfgraphrec.graph.shared import POSITIONS, shared
from tfgraphrec.layers.gradients import differentiable, is_forward_only

# One cell of a dense product costs about this many times less than one gathered pair.
_DENSE_ADVANTAGE = 30
EDGES_PER_PASS = 2**21
_MATRIX = tf.TensorSpec([None, None])


def _too_large(edges: tf.Tensor) -> bool:
    """Whether these edges go through in chunks, as those of a large graph do outside training."""
    return is_forward_only() and (edges.shape[0] or 0) > EDGES_PER_PASS


class _Entries(NamedTuple):
    """A sparse matrix as the CSR kernels need it: sorted by row, not empty, and no cell twice.

    The CPU's kernels would do without the last two. cuSPARSE refuses more entries than cells, and
    promises nothing for a repeated cell.
    """

    indices: tf.Tensor
    values: tf.Tensor
    dense_shape: tf.Tensor

    @classmethod
    def of(
        cls, rows: tf.Tensor, columns: tf.Tensor, weights: tf.Tensor, shape: tuple, distinct: bool
    ) -> "_Entries":
        cells, values = _by_row(*_int32(rows, columns), tf.stop_gradient(weights))
        if not distinct:
            cells, cell = tf.unique(cells)  # In order of first occurrence, so rows stay sorted.
            values = tf.math.unsorted_segment_sum(values, cell, tf.size(cells))
        # The kernels crash the process on a matrix with no rows, so it gets an empty one.
        dense_shape = tf.maximum(tf.stack([tf.cast(size, tf.int64) for size in shape]), 1)
        return cls(tf.cast(tf.bitcast(cells, tf.int32), tf.int64), values, dense_shape)

    def times(self, dense: tf.Tensor, transposed: bool) -> tf.Tensor:
        # Each product names its own conversion, because a gradient that captured one could not be
        # saved. A traced function merges the repeats.
        csr = tf.raw_ops.SparseTensorToCSRSparseMatrix(**self._asdict())
        if transposed:
            # `transpose_a` would save this step, but is slower and sums in no fixed order.
            csr = tf.raw_ops.SparseMatrixTranspose(input=csr, type=tf.float32)
        row_if_empty = tf.maximum([[0, 1], [0, 0]] - tf.size(dense, tf.int64), 0)
        return tf.raw_ops.SparseMatrixMatMul(a=csr, b=tf.pad(dense, row_if_empty))


@shared(POSITIONS, POSITIONS, tf.TensorSpec([None]))
def _by_row(rows: tf.Tensor, columns: tf.Tensor, weights: tf.Tensor) -> list[tf.Tensor]:
    """At least one cell, and the weights. The CSR conversion goes wrong on unsorted rows."""
    # Row and column as the halves of one word, which is twice as fast as tf.stack.
    cells = tf.cast(rows, tf.int64) + tf.cast(columns, tf.int64) * 2**32
    unsorted = _Branch(tf.reduce_any(rows[1:] < rows[:-1]), rows)
    keys = -unsorted.taken(rows)
    order = tf.math.top_k(keys, tf.size(keys)).indices
    one_if_empty = tf.maximum(1 - tf.shape(rows), 0)
    return [
        tf.concat([tf.gather(x, order), unsorted.passed(x), tf.zeros(one_if_empty, x.dtype)], 0)
        for x in (cells, weights)
    ]


class EdgeMatrix:
    """The sparse matrix with `weights[e]` at (`rows[e]`, `columns[e]`); repeated cells add up.

    `matrix @ states` is differentiable in the states and the weights, and `matrix.T` is free.
    Edges may come in any order, but are sorted on every call unless `rows` already ascends.

    Args:
        distinct: Promises that no cell repeats, which saves the pass that merges them.
    """

    def __init__(
        self,
        rows: tf.Tensor,
        columns: tf.Tensor,
        weights: tf.Tensor,
        shape: tuple[tf.Tensor, ...],
        *,
        distinct: bool = False,
    ) -> None:
        self._rows, self._columns, self._weights = rows, columns, tf.convert_to_tensor(weights)
        self._shape, self._distinct, self._transposed = shape, distinct, False
        self._entries = (
            None
            if _too_large(rows) and tf.executing_eagerly()
            else _Entries.of(rows, columns, self._weights, shape, distinct)
        )

    @classmethod
    def of(
        cls, graph: tfgnn.GraphTensor, edge_set_name: str, weights: tf.Tensor | None = None
    ) -> "EdgeMatrix":
        """An edge set as a sources-by-targets matrix, by default of its `edge_weights`."""
        adjacency = graph.edge_sets[edge_set_name].adjacency
        names = (adjacency.source_name, adjacency.target_name)
        return cls(
            adjacency.source,
            adjacency.target,
            edge_weights(graph, edge_set_name) if weights is None else weights,
            tuple(graph.node_sets[name].total_size for name in names),
            distinct=has_distinct_edges(graph),
        )

    @property
    def T(self) -> "EdgeMatrix":
        other = copy.copy(self)
        other._rows, other._columns = self._columns, self._rows
        other._transposed = not self._transposed
        return other

    def __matmul__(self, states: tf.Tensor) -> tf.Tensor:
        @differentiable
        def product(weights: tf.Tensor, states: tf.Tensor) -> tuple[tf.Tensor, Callable]:
            def gradients(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
                # A traced function drops the first where the weights are constant.
                upstream = tf.convert_to_tensor(upstream)
                return (
                    _dots(upstream, states, *_int32(self._rows, self._columns)),
                    self.T._times(upstream),
                )

            return self._times(states), gradients

        return product(self._weights, tf.convert_to_tensor(states))

    def _times(self, dense: tf.Tensor) -> tf.Tensor:
        if self._entries is not None:
            product = self._entries.times(dense, self._transposed)
            return tf.ensure_shape(product[: self._shape[self._transposed]], [None, dense.shape[1]])
        rows, columns = (self._columns, self._rows)[:: 1 if self._transposed else -1]
        total = ResourceVariable(tf.zeros([self._shape[self._transposed], dense.shape[1]]))
        for start in range(0, rows.shape[0], 4 * EDGES_PER_PASS):
            part = slice(start, start + 4 * EDGES_PER_PASS)
            # Sorted edges span few rows, and a chunk reads or writes only those.
            low, high = tf.reduce_min(rows[part]), tf.reduce_max(rows[part]) + 1
            shape = high - low, self._shape[1]
            entries = _Entries.of(
                rows[part] - low, columns[part], self._weights[part], shape, self._distinct
            )
            if self._transposed:
                total.assign_add(entries.times(dense[low:high], True))
            else:
                total[low:high].assign(total[low:high] + entries.times(dense, False))
        return total.read_value()


def propagate(
    graph: tfgnn.GraphTensor,
    edge_set_name: str,
    receiver_tag: tfgnn.IncidentNodeTag,
    states: tf.Tensor,
    weights: tf.Tensor | None = None,
) -> tf.Tensor:
    """out_i = Σ_{edges e between i and j} weight_e · states_j, from [senders, D] to [receivers, D].

    The same as `tfgnn.broadcast`, a product with the weights, and `tfgnn.pool` by sum.
    """
    matrix = EdgeMatrix.of(graph, edge_set_name, weights)
    return (matrix if receiver_tag == tfgnn.SOURCE else matrix.T) @ states


def neighbour_means(graph: tfgnn.GraphTensor, edge_set_name: str, states: tf.Tensor) -> tf.Tensor:
    """For each source, the mean of its targets' `states`; zeros if it has none."""
    count = tf.maximum(degrees(graph, edge_set_name, tfgnn.SOURCE), 1.0)
    return propagate(graph, edge_set_name, tfgnn.SOURCE, states) / count


def pair_dots(
    left: tf.Tensor,
    right: tf.Tensor,
    rows: tf.Tensor,
    columns: tf.Tensor,
    *,
    distinct: bool = False,
) -> tf.Tensor:
    """out_e = left[rows_e] · right[columns_e], from [N, D] and [M, D] to [E].

    `distinct` promises that no pair repeats, which makes the gradient cheaper.
    """

    @differentiable
    def dots(left: tf.Tensor, right: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        def gradients(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            shape = (tf.shape(left)[0], tf.shape(right)[0])
            matrix = EdgeMatrix(
                rows, columns, tf.convert_to_tensor(upstream), shape, distinct=distinct
            )
            return matrix @ right, matrix.T @ left

        fixed = tf.stop_gradient(left), tf.stop_gradient(right)
        return per_edge(lambda *ends: _dots(*fixed, *ends), *_int32(rows, columns)), gradients

    return dots(tf.convert_to_tensor(left), tf.convert_to_tensor(right))


def pair_sums(left: tf.Tensor, right: tf.Tensor, rows: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
    """out_e = left[rows_e] + right[columns_e], from [N, D] and [M, D] to [E, D].

    As one sparse product it writes one [E, D] tensor where two gathers and a sum write three.
    """
    count, height = tf.size(rows), tf.shape(left)[0]
    picks = tf.reshape(tf.stack([rows, columns + height], 1), [-1])
    shape = (count, height + tf.shape(right)[0])
    matrix = EdgeMatrix(tf.range(2 * count) // 2, picks, tf.ones([2 * count]), shape, distinct=True)
    return matrix @ tf.concat([left, right], 0)


def per_edge(function: Callable[..., tf.Tensor], *columns: tf.Tensor) -> tf.Tensor:
    """`function(*columns)`, from tensors [E] to one [E].

    Under `forward_only`, a graph known to be large goes through in chunks, so that what
    `function` holds per edge is never held for all edges.
    """
    if not _too_large(columns[0]):
        return function(*columns)
    step = -(-EDGES_PER_PASS // 8)  # These hold rows of states, where a product holds numbers.
    starts = range(0, columns[0].shape[0], step)
    return tf.concat([function(*(x[n : n + step] for x in columns)) for n in starts], 0)


def add_at(matrix: tf.Tensor, cells: tf.Tensor, values: tf.Tensor | float) -> tf.Tensor:
    """`tf.tensor_scatter_nd_add`, but in place where nothing else reads `matrix`."""
    updates = tf.broadcast_to(values, tf.shape(cells)[:1])
    return tf.raw_ops.ScatterNdNonAliasingAdd(input=matrix, indices=cells, updates=updates)


def edge_weights(graph: tfgnn.GraphTensor, edge_set_name: str) -> tf.Tensor:
    """[E]: the edge feature "weight" times the mask "visible". Either is ones if it is absent."""
    edges = graph.edge_sets[edge_set_name]
    weights = edges[WEIGHT] if WEIGHT in edges.features else tf.ones([edges.total_size])
    return weights * tf.cast(edges[VISIBLE], tf.float32) if VISIBLE in edges.features else weights


def has_distinct_edges(graph: tfgnn.GraphTensor) -> bool:
    """Whether the context feature "distinct_edges" promises that no edge set repeats a pair."""
    return DISTINCT in graph.context.features


def degrees(graph: tfgnn.GraphTensor, edge_set_name: str, tag: tfgnn.IncidentNodeTag) -> tf.Tensor:
    """The summed edge weights [N, 1] of the nodes at one end of an edge set.

    A subgraph can state its nodes' degrees in the whole graph, as the node feature
    "<edge set>_degree". A sampled one can state how many edges it lacks: see `unsampled`.
    """
    nodes = graph.node_sets[graph.edge_sets[edge_set_name].adjacency.node_set_name(tag)]
    if f"{edge_set_name}_degree" in nodes.features:
        return nodes[f"{edge_set_name}_degree"]
    present, lacking = edge_sums(graph, edge_set_name, tag), unsampled(graph, edge_set_name, tag)
    return present if lacking is None else present + lacking[:, :1]


def edge_sums(
    graph: tfgnn.GraphTensor,
    edge_set_name: str,
    tag: tfgnn.IncidentNodeTag,
    values: tf.Tensor | None = None,
) -> tf.Tensor:
    """Σ `values` [E], by default the weights, over each node's edges: [N, 1]."""
    ends = graph.edge_sets[edge_set_name].adjacency
    size = graph.node_sets[ends.node_set_name(tag)].total_size
    values = edge_weights(graph, edge_set_name) if values is None else values
    return tf.math.unsorted_segment_sum(values, ends[tag], size)[:, None]


def unsampled(
    graph: tfgnn.GraphTensor, edge_set_name: str, tag: tfgnn.IncidentNodeTag
) -> tf.Tensor | None:
    """A sampled graph's node feature "<edge set>_unsampled" [N, 2], or None.

    It holds the number of edges that the sample lacks, and the sum of their ratings.
    """
    nodes = graph.node_sets[graph.edge_sets[edge_set_name].adjacency.node_set_name(tag)]
    return nodes.features.get(f"{edge_set_name}_unsampled")


def scaled_up(
    graph: tfgnn.GraphTensor, edge_set_name: str, tag: tfgnn.IncidentNodeTag, sums: tf.Tensor
) -> tf.Tensor:
    """`sums` [N, D] over the edges of a sample, as estimates of those over the whole graph."""
    lacking = unsampled(graph, edge_set_name, tag)
    if lacking is None:
        return sums
    return sums * (1 + tf.math.divide_no_nan(lacking[:, :1], edge_sums(graph, edge_set_name, tag)))


def inverse_degrees(
    graph: tfgnn.GraphTensor, edge_set_name: str, power: float
) -> tuple[tf.Tensor, tf.Tensor]:
    """degree^-power [N, 1] of the sources and of the targets; isolated nodes count as 1."""
    source, target = (
        tf.maximum(degrees(graph, edge_set_name, tag), 1.0) ** -power
        for tag in (tfgnn.SOURCE, tfgnn.TARGET)
    )
    return source, target


@shared(_MATRIX, _MATRIX, POSITIONS, POSITIONS)
def _dots(left: tf.Tensor, right: tf.Tensor, rows: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
    """Picks from the dense product where that is cheaper, and otherwise gathers both ends."""
    height, width = tf.shape(left, tf.int64)[0], tf.shape(right, tf.int64)[0]
    cheaper = height * width < _DENSE_ADVANTAGE * tf.size(rows, tf.int64)
    dense = _Branch(cheaper, rows)
    product = tf.matmul(left[: height * tf.cast(cheaper, tf.int64)], right, transpose_b=True)
    cells = tf.cast(dense.taken(rows), tf.int64) * width + tf.cast(dense.taken(columns), tf.int64)
    ends = tf.gather(left, dense.passed(rows)) * tf.gather(right, dense.passed(columns))
    return tf.concat([tf.gather(tf.reshape(product, [-1]), cells), tf.reduce_sum(ends, 1)], 0)


def _int32(*positions: tf.Tensor) -> list[tf.Tensor]:
    return [tf.cast(x, tf.int32) for x in positions]


class _Branch:
    """Takes all entries of vectors like `like` if `condition` holds, and else passes them all on.

    A branch that is given nothing costs nothing, and a step has dozens of these choices, each of
    which would take a twentieth of a second to trace as a `tf.cond`.
    """

    def __init__(self, condition: tf.Tensor, like: tf.Tensor) -> None:
        self._cut = tf.shape(like) * tf.cast(condition, tf.int32)

    def taken(self, values: tf.Tensor) -> tf.Tensor:
        return tf.slice(values, [0], self._cut)

    def passed(self, values: tf.Tensor) -> tf.Tensor:
        return tf.slice(values, self._cut, [-1])
