"""Scores and lists, by position. An id that the model does not know has position -1."""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgraphrec.data.columns import Side
from tfgraphrec.graph.ragged import Ragged, take
from tfgraphrec.graph.schema import (
    INDEX,
    ITEM,
    NEW,
    RATED,
    USER,
    Edges,
    Nodes,
    States,
    encoder_graph,
)
from tfgraphrec.graph.vocabulary import lookup
from tfgraphrec.layers.propagation import add_at
from tfgraphrec.serving.network import Network
from tfgraphrec.serving.snapshot import Snapshot, Source, Tables
from tfgraphrec.serving.top_k import top_k

# The decoder of a ranking model has its say on this many retrieved items, whatever k is.
SHORT_LIST = 100
# What the best possible prediction adds to an item's retrieval logit.
DECODER_SAY = 2.0
# Finite, because strict JSON parsers reject the server's "-Infinity".
PADDING_SCORE = -1e9
_OUT = float("-inf")


class Options(NamedTuple):
    """What a list may hold.

    Attributes:
        k: Its length.
        allowed: [I] bool, or [True] to allow all items.
        exclude_seen: Whether to leave out the user's own items.
        short_list: How many items the decoder sees.
        tag: [B] "column=value", or "" for any item.
    """

    k: tf.Tensor
    allowed: tf.Tensor
    exclude_seen: tf.Tensor
    short_list: tf.Tensor
    tag: tf.Tensor


class Lists(NamedTuple):
    """Items [B, min(k, I)] padded with -1, their scores, and each list's `Source` [B]."""

    item: tf.Tensor
    score: tf.Tensor
    source: tf.Tensor


class Answers:
    """The requests that a model can answer. No row's answer depends on another row."""

    def __init__(self, network: Network) -> None:
        self.snapshot = Snapshot(network)
        self._network, self._view, self._traits = network, network.view, network.traits

    def score(
        self, user: tf.Tensor, item: tf.Tensor, time: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The scores of pairs [B], and their `Source`. Only a timed model reads `time`."""
        tables = self.snapshot.read()
        source = _gather_or(tables.item_facts["source"], item, Source.PRIOR)
        prior = _gather_or(tables.item_facts["prior"], item, 0.0)
        return self._score(tables, user, tables.items, tf.maximum(item, 0), source, prior, time)

    def score_new_items(self, user: tf.Tensor, features: Sequence[tf.Tensor]) -> tf.Tensor:
        """The score of each user [B] for an item known only by its raw features."""
        count = tf.size(user)
        items = self._newcomers(ITEM, count, features)
        _, states = self._network.encode(encoder_graph(self._newcomers(USER, 0), items))
        blank = Source.MODEL if self._network.scores_blank_items else Source.PRIOR
        source = tf.where(items.attributes.lengths > 0, Source.ATTRIBUTES, blank)
        return self._score(self.snapshot.read(), user, states, tf.range(count), source, 0.0)[0]

    def recommend(self, user: tf.Tensor, options: Options, excluded: Ragged | None = None) -> Lists:
        """Lists for users [B], without the items in `excluded`."""
        tables = self.snapshot.read()
        source = _gather_or(tables.user_facts["source"], user, Source.PRIOR)
        seen = tables.user_facts["seen"].take(tf.maximum(user, 0))
        cells = _cells(seen, tf.gather(user >= 0, seen.owners) & options.exclude_seen)
        if excluded is not None:
            cells = tf.concat([cells, _cells(excluded)], 0)
        return self._rank(tables, self._users(tables, tf.maximum(user, 0)), source, cells, options)

    def recommend_from_history(self, history: Ragged, options: Options) -> Lists:
        """Lists for visitors, each with a list of `item` and `rating`; NaN is no opinion.

        Of an item's repeats, the one with the latest `time` counts, and then the last.
        """
        tables = self.snapshot.read()
        graph = self._visitor_graph(tables, history)
        edges = graph.edge_sets[RATED]
        # An item that the model knows nothing about says nothing about its visitor either.
        items = graph.node_sets[ITEM]
        known = (items[f"{RATED}_degree"][:, 0] > 0) | (items["source"] == Source.ATTRIBUTES)
        evidence = edges["weight"] * tf.gather(tf.cast(known, tf.float32), edges.adjacency.target)
        evidence = tfgnn.pool_edges_to_node(graph, RATED, tfgnn.SOURCE, feature_value=evidence)
        source = tf.where(evidence > 0, Source.HISTORY, Source.PRIOR)
        users = self._network.encode_visitors(graph)
        users |= self._network.encode_on_request(graph, tf.range(tf.size(source)))
        return self._rank(tables, users, source, _cells(history, options.exclude_seen), options)

    def recommend_from_attributes(self, features: Sequence[tf.Tensor], options: Options) -> Lists:
        """Lists for visitors known only by their raw features."""
        visitors = self._newcomers(USER, tf.size(options.tag), features)
        users, _ = self._network.encode(encoder_graph(visitors, self._newcomers(ITEM, 0)))
        source = tf.where(visitors.attributes.lengths > 0, Source.ATTRIBUTES, Source.PRIOR)
        return self._rank(self.snapshot.read(), users, source, tf.zeros([0, 2], tf.int32), options)

    def similar_items(self, item: tf.Tensor, options: Options) -> Lists:
        """The items nearest by cosine to each item [B]; none for an unknown one."""
        tables = self.snapshot.read()
        vectors = self._network.likeness(tables.items)
        lengths = tf.norm(vectors, axis=1)
        queries = tf.math.l2_normalize(_gather_or(vectors, item, 0.0), 1)
        scores = tf.math.divide_no_nan(tf.matmul(queries, vectors, transpose_b=True), lengths)
        comparable = (_gather_or(lengths, item, 0.0) > 0)[:, None] & (lengths > 0)
        scores = tf.where(comparable & (item[:, None] != tf.range(tf.size(lengths))), scores, _OUT)
        scores, items = top_k(self._filter(tables, scores, options), options.k)
        return _padded(items, scores, tf.fill(tf.shape(item), Source.MODEL))

    def embed(self, side: Side, position: tf.Tensor) -> tf.Tensor:
        """The retrieval vectors [B, D]; zeros for an unknown id."""
        tables = self.snapshot.read()
        return _gather_or(
            (tables.users if side == USER else tables.items)["embedding"], position, 0.0
        )

    def _score(
        self,
        tables: Tables,
        user: tf.Tensor,
        items: States,
        item: tf.Tensor,
        item_source: tf.Tensor,
        item_prior: tf.Tensor,
        time: tf.Tensor | None = None,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        fallback = self.snapshot.fallback
        prior = fallback.mean + _gather_or(tables.user_facts["prior"], user, 0.0) + item_prior
        prior = tf.clip_by_value(prior, *fallback.bounds)
        if not self._traits.personal:
            return prior, tf.fill(tf.shape(user), Source.PRIOR)
        distinct, place = tf.unique(tf.maximum(user, 0))
        pairs = self._users(tables, distinct), items, place, item
        if self._view.timed and time is not None:
            scores = self._network.decode_at(*pairs, time)
        else:
            scores = self._network.decode(*pairs)
        # An answer is as good as the weaker of its two sides.
        source = tf.maximum(
            _gather_or(tables.user_facts["source"], user, Source.PRIOR), item_source
        )
        return tf.where(source == Source.PRIOR, prior, scores), source

    def _users(self, tables: Tables, user: tf.Tensor) -> States:
        states = take(tables.users, user)
        if self._traits.encodes_on_request:
            graph = self._visitor_graph(tables, tables.user_facts["seen"].take(user))
            states |= self._network.encode_on_request(graph, tf.range(tf.size(user)))
        return states

    def _newcomers(
        self, side: Side, count: tf.Tensor, features: Sequence[tf.Tensor] | None = None
    ) -> Nodes:
        vocabulary = self._view.vocabularies[side]
        attributes = vocabulary.encode(features, count) if features else vocabulary.blank(count)
        return Nodes(attributes, vocabulary.size, {NEW: tf.fill([count], True)})

    def _visitor_graph(self, tables: Tables, history: Ragged) -> tfgnn.GraphTensor:
        """The visitors and their items, which bring their states from the whole graph."""
        visitor, item, rating = history.owners, history.fields["item"], history.fields["rating"]
        pairs, pair = tf.unique(tf.cast(visitor, tf.int64) * 2**32 + tf.cast(item, tf.int64))
        place = tf.range(tf.size(item))

        def greatest(values: tf.Tensor) -> tf.Tensor:
            return (
                tf.gather(tf.math.unsorted_segment_max(values, pair, tf.size(pairs)), pair)
                == values
            )

        if "time" in history.fields:
            place = tf.where(greatest(history.fields["time"]), place, -1)
        latest = greatest(place)
        kept = tf.where(latest & (item >= 0))[:, 0]
        visitor, item, rating = (tf.gather(x, kept) for x in (visitor, item, rating))

        data = self._view.data
        threshold = data.columns.positive
        liked = tf.math.is_nan(rating) | (rating >= (_OUT if threshold is None else threshold))
        positive = tf.cast(liked, tf.float32)
        rating = tf.where(tf.math.is_finite(rating), rating, float(data.rows.value.mean()))
        rating = tf.clip_by_value(rating, data.levels[0], data.levels[-1])
        weight = positive if self._view.positives_only else tf.ones_like(positive)

        index, item = tf.unique(item)
        dense = {name: x for name, x in tables.items.items() if not isinstance(x, Ragged)}
        features = take(dense | tables.item_facts, index) | {INDEX: index}
        items = Nodes(features.pop("attributes"), self._view.vocabularies[ITEM].size, features)
        visitors = self._newcomers(USER, tf.size(history.lengths))
        return encoder_graph(visitors, items, Edges(visitor, item, rating, positive, weight))

    def _rank(
        self, tables: Tables, users: States, source: tf.Tensor, cells: tf.Tensor, options: Options
    ) -> Lists:
        common = tables.item_facts["order"]
        if self._traits.personal:
            personal = source != Source.PRIOR
            source = tf.where(personal, source, Source.POPULAR)
            own = self._network.affinities(users, tables.items)
            scores = tf.cond(
                tf.reduce_all(personal),
                lambda: own,
                lambda: tf.where(personal[:, None], own, common),
            )
        else:
            by_count = self._traits.predicts == "affinity"
            source = tf.fill(tf.shape(source), Source.POPULAR if by_count else Source.PRIOR)
            scores = tf.tile(common[None], [tf.size(source), 1])
        scores = self._filter(tables, add_at(scores, cells, _OUT), options)
        if not self._traits.personal or self._traits.predicts == "affinity":
            scores, items = top_k(scores, options.k)
            return _padded(items, scores, source)

        scores, items = top_k(scores, tf.maximum(options.k, options.short_list))
        short = items[:, : options.short_list]
        rows, width = tf.unstack(tf.shape(short))
        user = tf.range(rows * width) // tf.maximum(width, 1)
        predicted = self._network.decode(users, tables.items, user, tf.reshape(short, [-1]))
        low, high = self.snapshot.fallback.bounds
        say = tf.reshape((predicted - low) * (DECODER_SAY / (high - low or 1)), [rows, width])
        # The say is never negative, so the short list stays ahead of the items after it.
        say = tf.where(personal[:, None], tf.maximum(say, 0), 0.0)
        scores += tf.pad(say, [[0, 0], [0, tf.shape(items)[1] - width]])
        scores, order = tf.math.top_k(scores, tf.minimum(options.k, tf.shape(items)[1]))
        return _padded(tf.gather(items, order, batch_dims=1), scores, source)

    def _filter(self, tables: Tables, scores: tf.Tensor, options: Options) -> tf.Tensor:
        """Strikes out what `options` do not allow. Requests without filters pay nothing."""
        any_tag = options.tag == ""
        tag = lookup(self.snapshot.tags, options.tag) + 1

        def tagged_only() -> tf.Tensor:
            cells = _cells(tables.tagged.take(tag))
            hits = tf.scatter_nd(cells, tf.ones(tf.shape(cells)[:1]), tf.shape(scores))
            return tf.where(any_tag[:, None] | (hits > 0), scores, _OUT)

        tagged = tf.cond(tf.reduce_all(any_tag), lambda: scores, tagged_only)
        return tf.cond(
            tf.reduce_all(options.allowed),
            lambda: tagged,
            lambda: tf.where(options.allowed, tagged, _OUT),
        )


def _gather_or(values: tf.Tensor, position: tf.Tensor, default: float) -> tf.Tensor:
    known = position >= 0 if values.shape.rank == 1 else (position >= 0)[:, None]
    return tf.where(known, tf.gather(values, tf.maximum(position, 0)), default)


def _cells(lists: Ragged, wanted: tf.Tensor = True) -> tf.Tensor:
    """The (list, item) cells [K, 2] of the known items in `lists`."""
    item = lists.fields["item"]
    return tf.boolean_mask(tf.stack([lists.owners, item], 1), (item >= 0) & wanted)


def _padded(items: tf.Tensor, scores: tf.Tensor, source: tf.Tensor) -> Lists:
    real = scores > _OUT
    return Lists(tf.where(real, items, -1), tf.where(real, scores, PADDING_SCORE), source)
