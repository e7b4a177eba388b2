"""A data set as the graph that one model reads."""

import dataclasses
from functools import cached_property

import numpy as np
import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgraphrec.data import Data, Rows
from tfgraphrec.data.columns import Side
from tfgraphrec.data.rows import latest_per_pair, order_by, places_of
from tfgraphrec.graph.schema import (
    ATTRIBUTE,
    ITEM,
    SIDES,
    USER,
    Edges,
    Nodes,
    encoder_graph,
    with_edges,
)
from tfgraphrec.graph.vocabulary import Vocabulary


def is_evidence(data: Data, events: Rows) -> np.ndarray:
    """A mask of the positives, and of the events of other kinds than the goal."""
    return data.is_positive(events) | ~data.goal_kinds[events.kind] & (events.weight > 0)


def evidence_in(data: Data, events: Rows) -> Rows:
    return events.where(is_evidence(data, events))


@dataclasses.dataclass(frozen=True, eq=False)
class ModelGraph:
    """`data` with its features as tokens and its rows as an encoder's graph.

    Attributes:
        vocabularies: Per side. It is empty where the model reads no features.
        social: Whether the model reads the follow graph.
        positives_only: Whether the edges are all that speaks for an item, of any kind of event,
            and others carry no messages. Otherwise they are the goal events, liked or not.
        timed: Whether the model reads the time of a rating.
        dislike_below: A lower rating is a dislike.
    """

    data: Data
    vocabularies: dict[Side, Vocabulary]
    social: bool
    positives_only: bool
    timed: bool = False
    dislike_below: float = -np.inf

    def with_events(self, events: Rows) -> "ModelGraph":
        """The same nodes with other events."""
        return self.with_events_of(self.data.with_rows(events))

    def with_events_of(self, data: Data) -> "ModelGraph":
        """For `data` that differs only in its events."""
        graph = dataclasses.replace(self, data=data)
        # Making these again would give the same.
        vars(graph).update(nodes=self.nodes, without_edges=self.without_edges)
        return graph

    def updated(self, data: Data, forget: bool = False) -> "ModelGraph":
        """With `forget`, words, tags and categories that `data` no longer has are dropped."""
        vocabularies = {
            side: vocabulary.extended(data.features(side), forget)
            for side, vocabulary in self.vocabularies.items()
        }
        return dataclasses.replace(self, data=data, vocabularies=vocabularies)

    @cached_property
    def nodes(self) -> dict[Side, Nodes]:
        nodes = {}
        for side, vocabulary in self.vocabularies.items():
            raw = vocabulary.raw(self.data.features(side))
            with tf.init_scope():
                attributes = vocabulary.encode(raw, len(self.data.ids(side)))
            nodes[side] = Nodes(attributes, vocabulary.size, {})
        return nodes

    def is_liked(self, events: Rows) -> np.ndarray:
        """A mask of the evidence, less the dislikes."""
        disliked = self.data.is_goal(events) & (events.value < np.float32(self.dislike_below))
        return is_evidence(self.data, events) & ~disliked

    @cached_property
    def edge_rows(self) -> Rows:
        """One row for each edge, sorted by user."""
        data = self.data
        if not self.positives_only or data.goal_kinds.all():
            return data.edges
        others = latest_per_pair(self.evidence.take(~data.is_goal(self.evidence)))
        both = data.edges.followed_by(others.take(~self.has_seen(others)))
        return both.by_pair()

    @cached_property
    def edges(self) -> Edges:
        edges = self.edge_rows
        liked, times = self.is_liked(edges), []
        if self.timed:
            turn = np.empty_like(edges.user)
            starts = np.searchsorted(edges.user, np.arange(len(self.data.user_ids)))
            turn[order_by(edges.user, edges.time)] = np.arange(len(edges)) - starts[edges.user]
            times = [edges.time, turn]
        with tf.init_scope():  # The first use may be inside a traced function.
            ones = tf.ones([len(edges)])  # With implicit feedback, it serves as three features.
            rating, positive = (
                ones if (x == 1).all() else tf.cast(x, tf.float32) for x in (edges.value, liked)
            )
            user, item, *rest = map(tf.constant, [edges.user, edges.item, *times])
        return Edges(user, item, rating, positive, positive if self.positives_only else ones, *rest)

    @cached_property
    def without_edges(self) -> tfgnn.GraphTensor:
        """The nodes, their attributes and their links, which take far less memory than `tensor`."""
        with tf.init_scope():
            links = tf.constant(self.data.links) if self.social else None
            return encoder_graph(self.nodes[USER], self.nodes[ITEM], None, links)

    @cached_property
    def tensor(self) -> tfgnn.GraphTensor:
        with tf.init_scope():
            return with_edges(self.without_edges, self.edges)

    def release(self) -> None:
        """Frees the edges' tensors until they are next read."""
        for name in ("edges", "tensor"):
            vars(self).pop(name, None)

    @cached_property
    def evidence(self) -> Rows:
        return evidence_in(self.data, self.data.log)

    @property
    def now(self) -> int:
        """The time of the latest event. No answer depends on the wall clock."""
        return int(self.data.log.time[-1])

    def edge_of(self, rows: Rows) -> np.ndarray:
        """The position of each row's pair among the graph's edges, or -1."""
        return places_of(rows, self.edge_rows)

    def has_seen(self, rows: Rows) -> np.ndarray:
        """A mask of the rows whose user has a goal event on the item."""
        return places_of(rows, self.data.edges) >= 0

    def positions_in(self, other: "ModelGraph") -> dict[str, np.ndarray]:
        """Per node set, each node's position in the `other` graph, or -1."""
        found = {side: other.data.ids(side).positions(self.data.ids(side)) for side in SIDES}
        for side in SIDES:
            ours, theirs = (graph.vocabularies[side].tokens for graph in (self, other))
            found[ATTRIBUTE[side]] = np.asarray(theirs.get_indexer(ours))
        return found

    def reached(self, rows: Rows) -> dict[str, np.ndarray]:
        """Per node set, which nodes training on `rows` can teach anything about."""
        reached: dict[str, np.ndarray] = {}
        for side, positions in zip(SIDES, (rows.user, rows.item), strict=True):
            attributes, count = self.nodes[side][:2]
            reached[side] = np.bincount(positions, minlength=len(self.data.ids(side))) > 0
            tokens = attributes.fields["token"].numpy()[reached[side][attributes.owners.numpy()]]
            reached[ATTRIBUTE[side]] = np.bincount(tokens, minlength=count) > 0
        return reached
