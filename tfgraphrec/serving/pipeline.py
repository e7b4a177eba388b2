"""Scores and lists, by position. An id that the model does not know has position -1.

request -> each source's candidates -> rules -> signals -> blend -> list
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import tensorflow as tf

from tfgraphrec.graph.histories import EVENTS_SPEC, Histories, events_of, followed_by, in_order
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.ragged import Ragged, gather_or, take, where
from tfgraphrec.graph.schema import INDEX, ITEM, NEW, RATED, USER, Edges, Nodes, encoder_graph
from tfgraphrec.layers.clustered_top_k import ClusteredTopK
from tfgraphrec.layers.tracing import any_length, traced
from tfgraphrec.parts.assembly import Assembly
from tfgraphrec.parts.part import Candidates, Catalogue, Common, Pairs, Products, Scorer, States
from tfgraphrec.parts.prior import bounds_of
from tfgraphrec.serving.cache import Basis, Cache, Cached, item_embeddings
from tfgraphrec.serving.filters import Filters
from tfgraphrec.serving.rules import OUT, RULES_SPEC, Rules, Selection, Selector
from tfgraphrec.serving.search import Found, Search, either

# Finite, because strict JSON parsers reject the server's "-Infinity".
PADDING_SCORE = -1e9
_TELLING_DEGREE = 10
# With more items, hashing a source's few scores is faster than a pass over a row of all.
MOST_DENSE_ITEMS = 150_000


class Queries(NamedTuple):
    """The B users of a request: their states in each graph part, events and `Basis`."""

    states: tuple[States, ...]
    events: Ragged
    basis: tf.Tensor


class Lists(NamedTuple):
    """Items [B, min(k, I)] padded with -1, their scores, and each list's `Basis` [B]."""

    item: tf.Tensor
    score: tf.Tensor
    basis: tf.Tensor


class Ranked(NamedTuple):
    """Lists, and all that was ranked for them: each candidate's list, item and signals [P, F]."""

    lists: Lists
    owner: tf.Tensor
    item: tf.Tensor
    signals: tf.Tensor


class Pipeline:
    """The requests that a model can answer. No row's answer depends on another row.

    Args:
        blank_items: The basis of a score for an item with no edges and no attributes.
        select: One that was traced for these items already.
    """

    def __init__(
        self,
        assembly: Assembly,
        graph: ModelGraph,
        blank_items: Basis,
        select: Selector | None = None,
    ) -> None:
        self.assembly, self.graph, self._blank_items = assembly, graph, blank_items
        self.cache = Cache(assembly, blank_items)
        size = len(graph.data.item_ids)
        self.select = select or Selector(Filters(graph.data), size)
        self.search = Search(size, size > MOST_DENSE_ITEMS)

    def products(self, user: tf.Tensor) -> dict[str, Products]:
        """By source, these users' queries and all keys, of those that retrieve by products."""
        scorers = self._scorers(self.cache.read(), self.known(user))[0]
        scores = {part.name: scorers[part.name].retrieve() for part in self.assembly.sources}
        return {name: x for name, x in scores.items() if isinstance(x, Products)}

    def frozen(self, indexes: Mapping[str, ClusteredTopK]) -> "Pipeline":
        """This pipeline as it is now, for an export. Some sources may search `indexes`."""
        frozen = Pipeline(self.assembly, self.graph, self._blank_items, self.select)
        frozen.cache = self.cache.frozen()
        frozen.search = Search(self.search.item_count, self.search.sparse or bool(indexes), indexes)
        return frozen

    def recommend(self, user: tf.Tensor, rules: Rules) -> Ranked:
        return self._rank(self.known(user), rules)

    def recommend_visitors(self, events: Ragged, attributes: Ragged, rules: Rules) -> Lists:
        """Lists for new users, from their events and the tokens of their features."""
        return self._rank(self._visitors(events, attributes), rules).lists

    def retrieve(self, user: tf.Tensor, rules: Rules) -> Lists:
        """The lists of the first source alone, which is what training improves."""
        cached, queries = self.cache.read(), self.known(user)
        scorers, histories = self._scorers(cached, queries)
        selection = self.select(rules, queries.events, histories.seen)
        scores, items = self._first_source(cached, queries, scorers, selection, 0)
        return _padded(items, scores, queries.basis)

    def similar_items(self, item: tf.Tensor, rules: Rules) -> Lists:
        """The items nearest by cosine to each item [B]; none for an unknown one."""
        return self._similar(item, rules)

    def respond(self, user: tf.Tensor, live: Ragged, similar_to: tf.Tensor, rules: Rules) -> Lists:
        """Lists for any mix of known users and visitors, with their `live` events.

        A row whose `similar_to` is not -2 gets the items like that one instead.
        """
        known, now = self.known(user), self.cache.read().facts.now
        events = followed_by(known.events, live, now)
        route = tf.where((known.basis == Basis.PRIOR) & (events.lengths > 0), 1, 0)
        route = tf.where(similar_to != -2, 2, route) if self.assembly.retriever else route
        rows = [where(route == number) for number in range(2 + bool(self.assembly.retriever))]
        basis = tf.where(
            (known.basis == Basis.ATTRIBUTES) & (events.lengths > 0), Basis.HISTORY, known.basis
        )
        blank = self.graph.vocabularies[USER].blank(tf.size(rows[1]))
        found = [
            self._rank(
                take(Queries(known.states, events, basis), rows[0]), rules.of(rows[0])
            ).lists,
            self.recommend_visitors(events.take(rows[1]), blank, rules.of(rows[1])),
            *(self._similar(tf.gather(similar_to, x), rules.of(x)) for x in rows[2:]),
        ]
        order = tf.math.invert_permutation(tf.concat(rows, 0))
        return Lists(*(tf.gather(tf.concat(field, 0), order) for field in zip(*found, strict=True)))

    def embed(self, side: str, position: tf.Tensor) -> tf.Tensor:
        """The retrieval vectors [B, D]; zeros for an unknown id."""
        assert self.assembly.retriever is not None
        states = self.cache.read().states[self.assembly.graph_parts.index(self.assembly.retriever)]
        return gather_or(states[side == ITEM].embedding, position, 0.0)

    def score(
        self,
        user: tf.Tensor,
        item: tf.Tensor,
        time: tf.Tensor | None = None,
        blended: bool = True,
        without: str = "",
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The scores of pairs [B], and their `Basis`.

        An affinity is the blend's or, unless `blended`, the network's own. `without` is as in
        `Pairs`.
        """
        cached = self.cache.read()
        basis = gather_or(cached.facts.item_basis, item, Basis.PRIOR)
        pairs = Candidates(user, item, tf.maximum(item, 0), cached.catalogue)
        return self._score(
            cached, [x.items for x in cached.states], pairs, basis, time, blended, without
        )

    def score_new_items(self, user: tf.Tensor, features: Sequence[tf.Tensor]) -> tf.Tensor:
        """The score of each user [B] for an item known only by its raw features."""
        cached, count, vocabularies = self.cache.read(), tf.size(user), self.graph.vocabularies
        attributes = vocabularies[ITEM].encode(features, count)
        nobody = self._newcomers(USER, vocabularies[USER].blank(0))
        graph = encoder_graph(nobody, self._newcomers(ITEM, attributes))
        states = tuple(part.encode(graph) for part in self.assembly.graph_parts)
        embedding, nothing = item_embeddings(self.assembly, states, cached.facts), tf.zeros([count])
        catalogue = Catalogue(attributes, embedding, nothing, nothing, nothing)
        pairs = Candidates(user, tf.fill([count], -1), tf.range(count), catalogue)
        basis = tf.where(attributes.lengths > 0, Basis.ATTRIBUTES, self._blank_items)
        return self._score(cached, [x.items for x in states], pairs, basis, None, True)[0]

    def signals(self, queries: Queries, user: tf.Tensor, item: tf.Tensor) -> tf.Tensor:
        """[P, F], for rows of the `queries` and known items."""
        cached = self.cache.read()
        scorers = self._scorers(cached, queries)[0]
        return self._signals(scorers, Candidates(user, item, item, cached.catalogue))

    def known(self, user: tf.Tensor) -> Queries:
        cached, row = self.cache.read(), tf.maximum(user, 0)
        return Queries(
            tuple(take(states.users, row) for states in cached.states),
            events_of(cached.facts.events, user),
            gather_or(cached.facts.user_basis, user, Basis.PRIOR),
        )

    @cached_property
    def _rank(self) -> Any:
        """Traced once for all kinds of request, and so stored once in an export."""
        with tf.init_scope():
            states = any_length(tuple(states.users for states in self.cache.read().states))
        queries = Queries(states, EVENTS_SPEC, tf.TensorSpec([None], tf.int32))
        return traced(self._rank_candidates, queries, RULES_SPEC)

    @cached_property
    def _visitors(self) -> Any:
        with tf.init_scope():
            attributes = any_length(self.graph.vocabularies[USER].blank(0))
        return traced(self._encode_visitors, EVENTS_SPEC, attributes)

    @cached_property
    def _similar(self) -> Any:
        return traced(self._nearest_items, tf.TensorSpec([None], tf.int32), RULES_SPEC)

    def _nearest_items(self, item: tf.Tensor, rules: Rules) -> Lists:
        assert self.assembly.retriever is not None
        attributes, vectors, degree, *_ = self.cache.read().catalogue
        vectors = vectors[:, : vectors.shape[1] - self.assembly.retriever.bias_columns]
        lengths = tf.norm(vectors, axis=1)
        # An item that one user has picked lies right among that user's items, which proves little.
        enough = tf.clip_by_value(tf.reduce_mean(degree) / 4, 1, _TELLING_DEGREE)
        trust = tf.where(attributes.lengths > 0, 1.0, tf.minimum(tf.maximum(degree, 1) / enough, 1))
        queries = tf.math.l2_normalize(gather_or(vectors, item, 0.0), 1)
        scores = tf.matmul(queries, vectors, transpose_b=True) * tf.math.divide_no_nan(
            trust, lengths
        )
        comparable = (gather_or(lengths, item, 0.0) > 0)[:, None] & (lengths > 0)
        itself = Ragged(tf.range(tf.size(item) + 1), {"item": item})
        selection = self.select(rules._replace(exclude_seen=item >= 0), itself, True)
        scores, items = selection.cut(
            *selection.best(tf.where(comparable, scores, OUT), selection.depth)
        )
        return _padded(items, scores, tf.fill(tf.shape(item), Basis.MODEL))

    def _rank_candidates(self, queries: Queries, rules: Rules) -> Ranked:
        cached, sources = self.cache.read(), self.assembly.sources
        scorers, histories = self._scorers(cached, queries)
        selection = self.select(rules, queries.events, histories.seen)
        proposed = sources[0].proposes if sources else 0
        if len(self.assembly.parts) == 1:  # Nothing changes the source's order.
            proposed = tf.minimum(proposed, selection.k)
        first = self._first_source(cached, queries, scorers, selection, proposed)
        if not sources:
            scores, items = selection.cut(*first)
            by_count = self.assembly.predicts == "affinity"
            basis = tf.fill(tf.shape(queries.basis), Basis.POPULAR if by_count else Basis.PRIOR)
            none = tf.zeros([0], tf.int32)
            return Ranked(_padded(items, scores, basis), none, none, tf.zeros([0, 0]))

        others = [
            self.search.best(part.name, scorers[part.name].retrieve(), selection, part.proposes)
            for part in sources[1:]
        ]
        items, behind = _union(first, proposed, others)
        is_candidate, width = (items >= 0) & (behind < 0), tf.shape(items)[1]
        cell, grid = where(tf.reshape(is_candidate, [-1])), tf.maximum(items, 0)
        owner, item = cell // width, tf.gather(tf.reshape(items, [-1]), cell)
        signals = self._signals(
            scorers, Candidates(owner, item, item, cached.catalogue, grid, cell, self.search.sparse)
        )
        blended = self.assembly.blend(signals)
        floor = tf.math.unsorted_segment_min(blended, owner, histories.count)
        scores = tf.reshape(
            tf.scatter_nd(cell[:, None], blended, [tf.size(items)]), tf.shape(items)
        )
        scores = tf.where(is_candidate, scores, floor[:, None] - behind)
        personal = queries.basis != Basis.PRIOR
        scores = tf.where(personal[:, None], scores, tf.gather(cached.catalogue.order, grid))
        scores, items = selection.cut(tf.where(items >= 0, scores, OUT), items)
        basis = tf.where(personal, queries.basis, Basis.POPULAR)
        return Ranked(_padded(items, scores, basis), owner, item, signals)

    def _first_source(
        self,
        cached: Cached,
        queries: Queries,
        scorers: dict[str, Scorer],
        selection: Selection,
        count: int,
    ) -> Found:
        """Its best, enough for a whole list. A user whom nothing is known of gets the prior's."""

        def prior() -> Found:
            common = Common(cached.catalogue.order)
            return self.search.best("", common, selection, count, fills=True)

        if not self.assembly.sources:
            return prior()
        name = self.assembly.sources[0].name
        own = self.search.best(name, scorers[name].retrieve(), selection, count, fills=True)
        return either(queries.basis != Basis.PRIOR, own, prior)

    def _scorers(
        self, cached: Cached, queries: Queries, items: Sequence[States] | None = None
    ) -> tuple[dict[str, Scorer], Histories]:
        assembly, facts = self.assembly, cached.facts
        histories = Histories.of(
            queries.events, self.graph.data, facts.now, self.graph.dislike_below
        )
        items = [states.items for states in cached.states] if items is None else items
        scorers = {
            part.name: part.scorer(*states)
            for part, *states in zip(assembly.graph_parts, queries.states, items, strict=True)
        }
        for part, counts in zip(assembly.history_parts, facts.counts, strict=True):
            scorers[part.name] = part.scorer(counts, histories, cached.catalogue)
        return scorers, histories

    def _signals(self, scorers: dict[str, Scorer], candidates: Candidates) -> tf.Tensor:
        return tf.concat([scorers[x.name].signals(candidates) for x in self.assembly.blended], 1)

    def _score(
        self,
        cached: Cached,
        items: Sequence[States],
        pairs: Candidates,
        item_basis: tf.Tensor,
        time: tf.Tensor | None,
        blended: bool,
        without: str = "",
    ) -> tuple[tf.Tensor, tf.Tensor]:
        assembly, prior = self.assembly, cached.facts.prior
        fallback = gather_or(prior.user_bias, pairs.user, 0.0) + gather_or(
            prior.item_bias, pairs.item, 0.0
        )
        fallback = tf.clip_by_value(
            prior.mean + fallback, *bounds_of(self.graph.data, assembly.predicts)
        )
        if not assembly.parts:
            return fallback, tf.fill(tf.shape(fallback), Basis.PRIOR)
        distinct, place = tf.unique(pairs.user)
        queries = self.known(distinct)
        if assembly.network is None or (blended and assembly.predicts == "affinity"):
            scorers = self._scorers(cached, queries, items)[0]
            scores = assembly.blend(self._signals(scorers, pairs._replace(user=place)))
        else:
            scores = assembly.network.score(
                queries.states[0], items[0], Pairs(place, pairs.row, time, without=without)
            )
        # An answer is as good as the weaker of its two sides.
        basis = tf.maximum(tf.gather(queries.basis, place), item_basis)
        return tf.where(basis == Basis.PRIOR, fallback, scores), basis

    def _newcomers(self, side: str, attributes: Ragged) -> Nodes:
        new = {NEW: tf.fill(tf.shape(attributes.lengths), True)}
        return Nodes(attributes, self.graph.vocabularies[side].size, new)

    def _encode_visitors(self, events: Ragged, attributes: Ragged) -> Queries:
        """Encodes a graph of just the visitors and their items."""
        cached, data = self.cache.read(), self.graph.data
        facts, events = cached.facts, in_order(events, cached.facts.now)
        histories = Histories.of(events, data, facts.now, self.graph.dislike_below)
        is_edge = histories.seen
        if self.graph.positives_only:  # As in `ModelGraph.edge_rows`.
            goals = histories.per_pair(tf.cast(histories.seen, tf.int32))
            is_edge |= tf.gather(goals, histories.pair) == 0
        latest = histories.latest_of(is_edge)
        user, item, rating, positive, time = (
            tf.gather(getattr(histories, name), latest)
            for name in ("user", "item", "rating", "liked", "time")
        )
        rating = tf.where(tf.math.is_finite(rating), rating, facts.mean_rating)
        rating = tf.clip_by_value(rating, data.levels[0], data.levels[-1])
        weight = positive if self.graph.positives_only else tf.ones_like(positive)
        turn = tf.range(tf.size(user)) - tf.searchsorted(user, user)
        index, item = tf.unique(item)
        features = {INDEX: index, f"{RATED}_degree": tf.gather(facts.degree, index)[:, None]}
        items = Nodes(facts.attributes.take(index), self.graph.vocabularies[ITEM].size, features)
        edges = Edges(user, item, rating, positive, weight, time, turn)
        graph = encoder_graph(self._newcomers(USER, attributes), items, edges)
        states = tuple(
            part.encode_visitors(graph, take(known.items, index))
            for part, known in zip(self.assembly.graph_parts, cached.states, strict=True)
        )
        # An item that the model knows nothing about says nothing about its visitor either.
        telling = tf.cast(tf.gather(facts.informative, histories.item), tf.float32)
        telling *= histories.evidence if self.graph.positives_only else 1.0
        basis = tf.where(attributes.lengths > 0, Basis.ATTRIBUTES, Basis.PRIOR)
        return Queries(
            states, events, tf.where(histories.per_user(telling) > 0, Basis.HISTORY, basis)
        )


def _union(first: Found, proposed: int, others: list[Found]) -> tuple[tf.Tensor, tf.Tensor]:
    """The distinct items [B, C] that the sources have found; -1 is none.

    The candidates do not depend on k, so a short list is the start of a long one. A long one is
    filled up from the first source: the second result says how far such an item is behind that
    source's last candidate, and is -1 for a candidate.
    """
    values, found = first
    last = tf.reduce_min(values[:, :proposed], 1, keepdims=True)
    filler = tf.range(tf.shape(found)[1]) >= proposed
    columns = [(tf.where(values > OUT, found, -1), tf.where(filler, last - values, -1.0))]
    for values, found in others:
        # A source that has nothing to say about an item scores it 0.
        columns.append((tf.where((values > OUT) & (values != 0), found, -1), -tf.ones_like(values)))
    items, behind = (tf.concat(column, 1) for column in zip(*columns, strict=True))
    order = tf.math.top_k(-2 * items - tf.cast(behind >= 0, tf.int32), tf.shape(items)[1]).indices
    items, behind = (tf.gather(x, order, batch_dims=1) for x in (items, behind))
    repeated = items == tf.pad(items, [[0, 0], [1, 0]], constant_values=-1)[:, :-1]
    return tf.where(repeated, -1, items), behind


def _padded(items: tf.Tensor, scores: tf.Tensor, basis: tf.Tensor) -> Lists:
    real = scores > OUT
    return Lists(tf.where(real, items, -1), tf.where(real, scores, PADDING_SCORE), basis)
