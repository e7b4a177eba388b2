"""A data set as one model sees it."""

import dataclasses
from functools import cached_property

import numpy as np
import pandas as pd
import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgraphrec.data import Data, Rows
from tfgraphrec.data.columns import Side
from tfgraphrec.data.rows import order_by
from tfgraphrec.graph.companions import Companions, companions
from tfgraphrec.graph.ragged import Ragged
from tfgraphrec.graph.schema import ATTRIBUTE, ITEM, RATED, SIDES, USER, Edges, Nodes, encoder_graph
from tfgraphrec.graph.vocabulary import Vocabulary


@dataclasses.dataclass(frozen=True, eq=False)
class ModelGraph:
    """`data` with its features as tokens and its rows as an encoder's graph.

    Attributes:
        vocabularies: Per side. It is empty where the model reads no features.
        social: Whether the model reads the follow graph.
        positives_only: Whether ratings below the `positive` threshold carry no messages.
        timed: Whether the model reads the time of a rating.
    """

    data: Data
    vocabularies: dict[Side, Vocabulary]
    social: bool
    positives_only: bool
    timed: bool = False

    def with_rows(self, rows: Rows) -> "ModelGraph":
        view = dataclasses.replace(self, data=self.data.with_rows(rows))
        vars(view)["nodes"] = self.nodes  # Tokenising again would give the same.
        return view

    def updated(self, data: Data) -> "ModelGraph":
        vocabularies = {
            side: vocabulary.extended(data.features(side))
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

    @cached_property
    def graph(self) -> tfgnn.GraphTensor:
        edges = self.data.edges
        positive = self.data.is_positive(edges).astype(np.float32)
        weight = positive if self.positives_only else np.ones_like(positive)
        columns = [edges.user, edges.item, edges.value, positive, weight]
        if self.timed:
            turn = np.empty_like(edges.user)
            starts = np.searchsorted(edges.user, np.arange(len(self.data.user_ids)))
            turn[order_by(edges.user, edges.time)] = np.arange(len(edges)) - starts[edges.user]
            columns += [edges.time, turn]
        with tf.init_scope():  # The first use may be inside a traced function.
            interactions = Edges(*map(tf.constant, columns))
            links = tf.constant(self.data.links) if self.social else None
            return encoder_graph(self.nodes[USER], self.nodes[ITEM], interactions, links)

    @cached_property
    def companions(self) -> Companions:
        edges = self.data.edges
        return companions(edges.take(self.data.is_positive(edges)), len(self.data.item_ids))

    def seen(self) -> Ragged:
        """Each user's items and ratings."""
        edges = self.graph.edge_sets[RATED]
        fields = {"item": edges.adjacency.target, "rating": edges["rating"]}
        return Ragged.group(edges.adjacency.source, len(self.data.user_ids), **fields)

    def edge_of(self, rows: Rows) -> np.ndarray:
        """The position of each row's pair among the graph's edges, or -1."""
        edges, wanted = self.data.edges, rows.pairs()
        order = order_by(edges.user, edges.item).astype(np.int32)
        pairs = edges.pairs()[order]
        place = np.minimum(np.searchsorted(pairs, wanted), len(pairs) - 1)
        return np.where(pairs[place] == wanted, order[place], -1)

    def labels(self) -> dict[str, pd.Index]:
        """Per node set, a pandas index that names its nodes."""
        labels: dict[str, pd.Index] = {
            side: pd.Index(self.data.ids(side).keys, dtype=object) for side in SIDES
        }
        return labels | {ATTRIBUTE[side]: self.vocabularies[side].tokens for side in SIDES}

    def reached(self, rows: Rows) -> dict[str, np.ndarray]:
        """Per node set, which nodes training on `rows` can teach anything about."""
        reached: dict[str, np.ndarray] = {}
        for side, positions in zip(SIDES, (rows.user, rows.item), strict=True):
            attributes, count = self.nodes[side][:2]
            reached[side] = np.bincount(positions, minlength=len(self.data.ids(side))) > 0
            tokens = attributes.fields["token"].numpy()[reached[side][attributes.owners.numpy()]]
            reached[ATTRIBUTE[side]] = np.bincount(tokens, minlength=count) > 0
        return reached
