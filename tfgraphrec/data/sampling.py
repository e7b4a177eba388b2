"""What a training step draws: its rows, its negatives, and the edges that it hides."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgraphrec.data.graph import HAS, ITEM, RATED, USER, WEIGHT, with_weights

Batch = dict[str, tf.Tensor]


def untuned(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Turns off tf.data's tuning, which costs more to start and stop than these pipelines do."""
    options = tf.data.Options()
    options.autotune.enabled = False
    options.experimental_optimization.apply_default_optimizations = False
    options.experimental_optimization.inject_prefetch = False
    return dataset.with_options(options)


def shuffled_batches(
    columns: dict[str, np.ndarray], steps_per_epoch: int, seed: tuple[int, int]
) -> tf.data.Dataset:
    """Endless epochs, each dealing all rows at random into batches of near-equal size.

    A batch keeps the order of `columns`: propagation is fastest on sorted rows. `seed` is the
    model's seed and the number of the first epoch.
    """
    tensors = {name: tf.constant(column) for name, column in columns.items()}
    if steps_per_epoch == 1:
        return untuned(tf.data.Dataset.from_tensors(tensors).repeat())
    count = len(columns["user"])

    @tf.autograph.experimental.do_not_convert
    def epoch(number: tf.Tensor) -> tf.data.Dataset:
        order = tf.random.experimental.stateless_shuffle(tf.range(count), [seed[0], number])

        def batch(step: tf.Tensor) -> Batch:
            rows = tf.sort(order[tf.cast(step, tf.int32) :: steps_per_epoch])
            return {name: tf.gather(column, rows) for name, column in tensors.items()}

        return tf.data.Dataset.range(steps_per_epoch).map(
            tf.autograph.experimental.do_not_convert(batch)
        )

    return untuned(tf.data.Dataset.counter(seed[1]).flat_map(epoch).prefetch(1))


def hide_edges(graph: tfgnn.GraphTensor, edges: tf.Tensor) -> tfgnn.GraphTensor:
    """`graph` without the interactions at positions `edges`, in both directions; -1 is none."""
    weight = graph.edge_sets[RATED][WEIGHT]
    edges = tf.boolean_mask(edges, edges >= 0)
    hidden = tf.tensor_scatter_nd_update(weight, edges[:, None], tf.zeros(tf.shape(edges)))
    return with_weights(graph, {RATED: hidden})


def thin(graph: tfgnn.GraphTensor, share: float, seed: int) -> tfgnn.GraphTensor:
    """Makes some nodes look like newcomers, so that the encoder learns to serve them.

    A `share` of the nodes loses most or all of its interactions, and another its attributes.
    """
    rated = graph.edge_sets[RATED]
    chance, weights = 1.0, {}
    for number, (side, ends) in enumerate(
        ((USER, rated.adjacency.source), (ITEM, rated.adjacency.target))
    ):
        draw = tf.random.uniform([graph.node_sets[side].total_size], seed=seed + number)
        # The power puts most of the thinned nodes at a handful of edges or none.
        chance *= tf.gather(tf.minimum(draw / share, 1.0) ** 4, ends)
        has = graph.edge_sets[HAS[side]]
        described = tf.cast(draw < 1 - share, tf.float32)
        weights[HAS[side]] = has[WEIGHT] * tf.gather(described, has.adjacency.source)
    kept = tf.random.uniform(tf.shape(chance), seed=seed + 2) < chance
    return with_weights(graph, weights | {RATED: rated[WEIGHT] * tf.cast(kept, tf.float32)})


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
        order = np.lexsort((items, users))
        users, items = users[order].astype(np.int64), items[order]
        starts = np.searchsorted(users, np.arange(user_count + 1))
        pool = np.flatnonzero(item_rows)
        # A user's j-th positive, at rank r of the pool, has r - j of their negatives below it.
        below = np.searchsorted(pool, items) - (np.arange(len(users)) - starts[users])
        self._keys = tf.constant(users * (len(pool) + 1) + below)
        self._starts = tf.constant(starts, tf.int32)
        self._pool = tf.constant(pool, tf.int32)
        self._users, self._items = tf.constant(users, tf.int32), tf.constant(items, tf.int32)
        # Popular items weigh most in the softmax, so drawing them more often steadies it.
        self._appeal = tf.constant(np.sqrt(item_rows) / np.sqrt(item_rows).sum(), tf.float32)
        self._user_count = user_count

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

    def shared(self, users: tf.Tensor, count: int, seed: int) -> SharedNegatives:
        """About `count` negatives for the distinct `users`; the whole pool if it is no larger."""
        if self._pool.shape[0] <= count:
            items, probability = self._pool, tf.ones(self._pool.shape)
        else:
            chance = tf.minimum(self._appeal * count, 1.0)
            drawn = tf.random.uniform(chance.shape, seed=seed) < chance
            items = tf.cast(tf.where(drawn)[:, 0], tf.int32)
            probability = tf.gather(chance, items)
        columns = tf.gather(_positions(items, self._appeal.shape[0]), self._items)
        hits = tf.where(columns >= 0)[:, 0]
        rows = tf.gather(_positions(users, self._user_count), tf.gather(self._users, hits))
        cells = tf.stack([rows, tf.gather(columns, hits)], 1)
        return SharedNegatives(items, probability, tf.boolean_mask(cells, rows >= 0))


def _positions(distinct: tf.Tensor, size: int) -> tf.Tensor:
    """Where each number below `size` stands in `distinct`, or -1."""
    return tf.scatter_nd(distinct[:, None], tf.range(tf.size(distinct)) + 1, [size]) - 1
