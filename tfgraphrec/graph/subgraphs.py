"""Sampled steps: a few users with all their edges, in place of the whole graph."""

import numpy as np
import tensorflow as tf

from tfgraphrec.data.columns import Side
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.ragged import Ragged
from tfgraphrec.graph.sampling import Batch, Partition, fold_in
from tfgraphrec.graph.schema import (
    FOLLOWS,
    INDEX,
    ITEM,
    RATED,
    SAMPLING_WEIGHT,
    UNSAMPLED,
    USER,
    WEIGHT,
    Edges,
    Nodes,
    encoder_graph,
)

# An epoch visits each user this many times, and each visit predicts that share of their rows.
PASSES = 4
# About this many of the people whom a user follows come along.
FRIENDS = 4


class SubgraphSampler:
    """Divides the users into `parts`, and makes a batch of each part with its own graph.

    A user brings every edge, so their side of a convolution is exact, and one copy of an edge
    serves all of their targets. An item has only the raters in the sample; its feature
    `UNSAMPLED` stands for the others.

    Args:
        users: The user of each row to train on, ascending.
        user_bias: [U], how far above the mean each user rates.
    """

    def __init__(
        self, graph: ModelGraph, users: np.ndarray, parts: int, user_bias: np.ndarray
    ) -> None:
        data, rated = graph.data, graph.tensor.edge_sets[RATED]
        self._graph, self._parts, self._user_bias = graph, parts, tf.constant(user_bias)
        user_count, self._row_count = len(data.user_ids), len(users)
        ends, links = rated.adjacency, graph.tensor.edge_sets[FOLLOWS].adjacency
        self._edges = Ragged.group(ends.source, user_count, item=ends.target, **rated.features)
        self._links = Ragged.group(links.source, user_count, friend=links.target)
        self._rows = Ragged.group(users, user_count)
        self._active = tf.constant(np.flatnonzero(np.bincount(users)), tf.int32)
        self._totals = self._item_totals(ends.source, ends.target, rated, len(data.item_ids))

    def partition(self, seed: tf.Tensor) -> Partition:
        """The function from a step's number, below `PASSES` · parts, to its rows."""
        passes = tf.random.stateless_uniform([self._row_count], seed, 0, PASSES, tf.int32)
        shuffle = tf.random.experimental.stateless_shuffle
        orders = tf.stack([shuffle(self._active, fold_in(seed, n)) for n in range(PASSES)])

        def rows_of(step: tf.Tensor) -> tf.Tensor:
            number = step // self._parts
            users = tf.sort(orders[number, step % self._parts :: self._parts])
            _, rows = self._rows.records(users)
            return tf.boolean_mask(rows, tf.gather(passes, rows) == number)

        return rows_of

    def surround(self, batch: Batch, seed: tf.Tensor) -> Batch:
        """Adds the "graph" around the batch's users, and makes all positions positions in it."""
        seeds, user = tf.unique(batch["user"])
        users, links = self._with_friends(seeds, seed)
        edges = self._edges.take(users)
        shift = edges.splits[:-1] - tf.gather(self._edges.splits, users)
        edge = tf.where(batch["edge"] >= 0, batch["edge"] + tf.gather(shift, user), -1)

        named = {name: batch[name] for name in ("item", "negative") if name in batch}
        mentions = [edges.fields["item"], *named.values()]
        items, places = tf.unique(tf.concat(mentions, 0))
        target, *places = tf.split(places, [tf.size(x) for x in mentions])
        source, totals = edges.owners, tf.gather(self._totals, items)
        inside = self._item_totals(tf.gather(users, source), target, edges.fields, tf.size(items))

        share = tf.cast(tf.size(users) / tf.size(self._active), tf.float32)
        # An item is in the sample if any of its raters is.
        item_share = 1 - tf.maximum(1 - share, 0) ** tf.maximum(totals[:, 0], 1)
        graph = encoder_graph(
            self._nodes(USER, users, {SAMPLING_WEIGHT: tf.fill(tf.shape(users), 1 / share)}),
            self._nodes(ITEM, items, {SAMPLING_WEIGHT: 1 / item_share, UNSAMPLED: totals - inside}),
            Edges(source, **edges.fields | {"item": target}),
            links,
        )
        local = dict(zip(named, places, strict=True))
        return batch | local | {"user": user, "edge": edge, "graph": graph}

    def _with_friends(self, seeds: tf.Tensor, seed: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The seeds followed by some of their friends, and the links [L, 2] between them."""
        links = self._links.take(seeds)
        follower = links.owners
        lengths = tf.cast(tf.gather(links.lengths, follower), tf.float32)
        kept = tf.random.stateless_uniform(tf.shape(follower), seed) * lengths < FRIENDS
        friends = tf.boolean_mask(links.fields["friend"], kept)
        users, places = tf.unique(tf.concat([seeds, friends], 0))
        return users, tf.stack([tf.boolean_mask(follower, kept), places[tf.size(seeds) :]], 1)

    def _item_totals(self, user: tf.Tensor, item: tf.Tensor, edges: Batch, count: int) -> tf.Tensor:
        """[count, 2]: each item's number of edges, and its sum of ratings less users' biases."""
        fair = edges["rating"] - tf.gather(self._user_bias, user)
        both = tf.stack([edges[WEIGHT], edges[WEIGHT] * fair], 1)
        return tf.math.unsorted_segment_sum(both, item, count)

    def _nodes(self, side: Side, index: tf.Tensor, features: dict[str, tf.Tensor]) -> Nodes:
        attributes = self._graph.nodes[side].attributes.take(index)
        tokens, token, uses = tf.unique_with_counts(attributes.fields["token"])
        # An estimate: a token that several of the nodes have is in almost every sample.
        weight = tf.gather(features[SAMPLING_WEIGHT], attributes.owners)
        weight = tf.math.unsorted_segment_min(weight, token, tf.size(tokens))
        weight = tf.where(uses > 1, 1.0, weight)
        return Nodes(
            Ragged(attributes.splits, attributes.fields | {"token": token}),
            tf.size(tokens),
            features | {INDEX: index},
            {INDEX: tokens, SAMPLING_WEIGHT: weight},
        )
