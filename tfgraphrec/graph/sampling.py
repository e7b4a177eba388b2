"""What a training step draws: its rows, its negatives, and the edges that it hides."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgraphrec.data import Data
from tfgraphrec.data.rows import order_by
from tfgraphrec.graph.schema import (
    HAS,
    ITEM,
    RATED,
    SAMPLING_WEIGHT,
    UNSAMPLED,
    USER,
    masked,
    with_node_feature,
)

Batch = dict[str, Any]
# From the number of a step to its rows.
Partition = Callable[[tf.Tensor], tf.Tensor]
fold_in = tf.random.experimental.stateless_fold_in
plain_python = tf.autograph.experimental.do_not_convert


def untuned(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Turns off tf.data's tuning, which costs more to start and stop than these pipelines do."""
    options = tf.data.Options()
    options.autotune.enabled = False
    options.experimental_optimization.apply_default_optimizations = False
    options.experimental_optimization.inject_prefetch = False
    return dataset.with_options(options)


def partition_evenly(count: int, parts: int, seed: tf.Tensor) -> Partition:
    """Divides `count` rows at random into `parts` of near-equal size.

    Each part ascends, as propagation is fastest on sorted rows.
    """
    order = tf.random.experimental.stateless_shuffle(tf.range(count), seed)
    return lambda step: tf.sort(order[step::parts])


def training_batches(
    columns: Batch,
    partition: Callable[[tf.Tensor], Partition],
    steps: int,
    complete: Sequence[Callable[[Batch, tf.Tensor], Batch]],
    seed: tuple[int, int],
    context: tf.distribute.InputContext,
) -> tf.data.Dataset:
    """Endless epochs of `steps` batches of `columns`, of which each worker makes its own share.

    Args:
        partition: From an epoch's seed to the function that gives each step's rows.
        complete: Functions that add to a batch, given its seed.
        seed: The model's seed, and the number of the first epoch.
    """
    if steps == 1 and not complete:
        return untuned(tf.data.Dataset.from_tensors(columns).repeat())

    @plain_python
    def epoch(number: tf.Tensor) -> tf.data.Dataset:
        epoch_seed = tf.stack([tf.constant(seed[0], tf.int64), number])
        rows_of = partition(epoch_seed)

        @plain_python
        def batch(step: tf.Tensor) -> Batch:
            rows = rows_of(tf.cast(step, tf.int32))
            batch = {name: tf.gather(column, rows) for name, column in columns.items()}
            for function in complete:
                batch = function(batch, fold_in(epoch_seed, -1 - step))
            return batch

        own = tf.data.Dataset.range(context.input_pipeline_id, steps, context.num_input_pipelines)
        return own.map(batch).filter(plain_python(lambda batch: tf.size(batch["user"]) > 0))

    # Unless a strategy knows that they never end, it prepares empty batches, and fails on a graph.
    endless = tf.data.experimental.assert_cardinality(tf.data.INFINITE_CARDINALITY)
    return untuned(tf.data.Dataset.counter(seed[1]).flat_map(epoch).apply(endless).prefetch(1))


def hide_edges(graph: tfgnn.GraphTensor, edges: tf.Tensor) -> tfgnn.GraphTensor:
    """`graph` without the interactions at positions `edges`, in both directions; -1 is none."""
    visible = tf.ones([graph.edge_sets[RATED].total_size])
    edges = tf.boolean_mask(edges, edges >= 0)
    visible = tf.tensor_scatter_nd_update(visible, edges[:, None], tf.zeros(tf.shape(edges)))
    return masked(graph, {RATED: visible})


def thin(graph: tfgnn.GraphTensor, share: float, seed: int) -> tfgnn.GraphTensor:
    """Makes some nodes look like newcomers, so that the encoder learns to serve them.

    A `share` of the nodes loses most or all of its interactions, and another its attributes.
    """
    rated = graph.edge_sets[RATED]
    chance, masks = 1.0, {}
    for number, (side, ends) in enumerate(
        ((USER, rated.adjacency.source), (ITEM, rated.adjacency.target))
    ):
        draw = tf.random.uniform([graph.node_sets[side].total_size], seed=seed + number)
        # The power puts most of the thinned nodes at a handful of edges or none.
        staying = tf.minimum(draw / share, 1.0) ** 4
        chance *= tf.gather(staying, ends)
        if UNSAMPLED in graph.node_sets[side].features:
            fewer = graph.node_sets[side][UNSAMPLED] * staying[:, None]
            graph = with_node_feature(graph, UNSAMPLED, {side: fewer})
        has = graph.edge_sets[HAS[side]]
        described = tf.cast(draw < 1 - share, tf.float32)
        masks[HAS[side]] = tf.gather(described, has.adjacency.source)
    kept = tf.random.uniform(tf.shape(chance), seed=seed + 2) < chance
    return masked(graph, masks | {RATED: tf.cast(kept, tf.float32)})


class SharedNegatives(NamedTuple):
    """Items that a whole batch is ranked against.

    Attributes:
        items: [N], distinct.
        probability: [N], the chance that each had of being drawn.
        known: [K, 2], the (query, negative) cells that are positives and must not count.
    """

    items: tf.Tensor
    probability: tf.Tensor
    known: tf.Tensor


def item_counts(graph: tfgnn.GraphTensor) -> tf.Tensor:
    """[I]: each item's edges in the whole graph, hidden or not."""
    nodes, target = graph.node_sets[ITEM], graph.edge_sets[RATED].adjacency.target
    counts = tf.math.bincount(target, minlength=nodes.total_size, dtype=tf.float32)
    return counts + nodes[UNSAMPLED][:, 0] if UNSAMPLED in nodes.features else counts


def drawing_chances(counts: tf.Tensor, wanted: int) -> tf.Tensor:
    """[I]: the chances that draw about `wanted` of the items with `counts` above 0."""
    # Popular items weigh most in the softmax, so drawing them more often steadies it.
    appeal, pool = tf.sqrt(counts), tf.sign(counts)
    chance = tf.minimum(appeal * (wanted / tf.reduce_sum(appeal)), 1.0)
    return tf.where(tf.reduce_sum(pool) <= wanted, pool, chance)


def shared_negatives(
    graph: tfgnn.GraphTensor, users: tf.Tensor, count: int, seed: int
) -> SharedNegatives:
    """About `count` of the graph's items that have edges, or all if they are no more than that.

    `users` are distinct. Their positives count as known, even where the edge is hidden.
    """
    rated, nodes = graph.edge_sets[RATED], graph.node_sets[ITEM]
    ends = rated.adjacency
    chance = drawing_chances(item_counts(graph), count)
    drawn = tf.random.uniform(tf.shape(chance), seed=seed + 11) < chance
    items = tf.cast(tf.where(drawn)[:, 0], tf.int32)
    probability = tf.gather(chance / nodes.features.get(SAMPLING_WEIGHT, 1.0), items)

    hits = tf.where(tf.gather(drawn, ends.target))[:, 0]
    user, item, positive = (
        tf.gather(x, hits) for x in (ends.source, ends.target, rated["positive"])
    )
    query = tf.gather(_positions(users, graph.node_sets[USER].total_size), user)
    cells = tf.stack([query, tf.gather(_positions(items, nodes.total_size), item)], 1)
    return SharedNegatives(
        items, probability, tf.boolean_mask(cells, (query >= 0) & (positive > 0))
    )


class NegativeSampler:
    """Draws, inside TensorFlow and without rejection, items that a user has not picked.

    Only items with training rows are drawn: nothing says that the others are unwanted.

    Args:
        users, items: The distinct positive pairs.
        item_rows: [I], how many training rows each item has.
    """

    def __init__(
        self, users: np.ndarray, items: np.ndarray, user_count: int, item_rows: np.ndarray
    ) -> None:
        order = order_by(users, items)
        users, items = users[order].astype(np.int64), items[order]
        starts = np.searchsorted(users, np.arange(user_count + 1))
        pool = np.flatnonzero(item_rows)
        # A user's j-th positive, at rank r of the pool, has r - j of their negatives below it.
        below = np.searchsorted(pool, items) - (np.arange(len(users)) - starts[users])
        self._keys = tf.constant(users * (len(pool) + 1) + below)
        self._starts = tf.constant(starts, tf.int32)
        self._pool = tf.constant(pool, tf.int32)

    @classmethod
    def of(cls, data: Data) -> "NegativeSampler":
        picks = data.edges.take(data.is_positive(data.edges))
        item_rows = np.bincount(data.edges.item, minlength=len(data.item_ids))
        return cls(picks.user, picks.item, len(data.user_ids), item_rows)

    def for_each(self, users: tf.Tensor, draws: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """One negative per user, uniform if `draws` are uniform in [0, 1).

        Returns the items, and a weight that is 0 for users who have no negative.
        """
        pool_size = tf.size(self._pool)
        start = tf.gather(self._starts, users)
        choices = pool_size - (tf.gather(self._starts, users + 1) - start)
        nth = tf.cast(tf.cast(draws, tf.float64) * tf.cast(choices, tf.float64), tf.int32)
        keys = tf.cast(users, tf.int64) * tf.cast(pool_size + 1, tf.int64) + tf.cast(nth, tf.int64)
        skipped = tf.searchsorted(self._keys, keys, side="right") - start
        rank = tf.minimum(nth + skipped, pool_size - 1)
        return tf.gather(self._pool, rank), tf.cast(choices > 0, tf.float32)

    def add_to(self, batch: Batch, seed: tf.Tensor) -> Batch:
        """`batch` with a "negative" for each row, and the weight "has_negative"."""
        draws = tf.random.stateless_uniform(tf.shape(batch["user"]), seed, dtype=tf.float64)
        negative, weight = self.for_each(batch["user"], draws)
        return batch | {"negative": negative, "has_negative": weight}


def _positions(distinct: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Where each number below `size` stands in `distinct`, or -1."""
    return tf.scatter_nd(distinct[:, None], tf.range(tf.size(distinct)) + 1, [size]) - 1
