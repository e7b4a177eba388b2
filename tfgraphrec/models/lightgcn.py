"""LightGCN (He, Deng, Wang, Li, Zhang and Wang 2020)."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgraphrec.data import Data
from tfgraphrec.graph.sampling import Batch
from tfgraphrec.graph.schema import INDEX, ITEM, RATED, SIDES, States, states_of, with_states
from tfgraphrec.layers import votes
from tfgraphrec.layers.lightgcn import LightConv, normalized_adjacency
from tfgraphrec.layers.propagation import degrees
from tfgraphrec.models.retrieval import RetrievalModel, RetrievalSettings, temperature_for
from tfgraphrec.models.schedule import MOST_WHOLE_ROWS
from tfgraphrec.models.settings import AS_PUBLISHED, Amount, Count, Share
from tfgraphrec.serving.network import Traits


@dataclasses.dataclass(frozen=True, kw_only=True)
class LightGCNSettings(RetrievalSettings):
    """
    Attributes:
        width: Of the embeddings.
        depth: How many times they are propagated.
        popularity: β, the weight of an item's log degree in its logit.
        sharpening: How much of the mean of a user's items is taken from their vector for serving.
        vote_weight: The weight in a served logit of `votes` from the user's items.
    """

    width: Count = 64
    depth: Count = 3
    popularity: Amount = 0.7
    sharpening: Share = 0.0
    vote_weight: Amount = 0.0


class LightGCN(RetrievalModel):
    """Retrieves from implicit feedback with linearly propagated embeddings (arXiv 2002.02126).

        e = mean(e⁰, Â e⁰, …, Âᴷ e⁰),     Â = D^-½ A D^-½,     score(u, i) = e_u · e_i

    `LightGCN.paper` trains with BPR on small batches. A step costs one propagation whatever its
    size, so `LightGCN` takes large batches, and a softmax over shared negatives of

        cos(e_u, e_i) / temperature + β ln(1 + |N(i)|)

    The second term leaves the cosine free to express taste. In a large sparse catalogue, serving
    also sharpens e_u and adds the `votes` of the user's items for those picked with them.
    """

    Settings = LightGCNSettings
    traits = Traits(predicts="affinity", described=())

    @classmethod
    def default_settings(cls, data: Data) -> dict[str, Any]:
        # In a dense graph a third step reaches everyone, and only blurs.
        dense = len(data) > 50 * (len(data.user_ids) + len(data.item_ids))
        # Embeddings blur the small circles of a large catalogue. Votes cost Σ |N(u)|² to count.
        local = not dense and len(data.item_ids) > 5000 and len(data) <= MOST_WHOLE_ROWS
        return {
            "sharpening": 0.25 * local,
            "vote_weight": 10.0 * local,
            "depth": 2 if dense else 3,
            "batch_size": math.ceil(len(data) / 8),
            "width": 128 if 200_000 < len(data) < 5_000_000 else 64,
            "temperature": min(temperature_for(data), 0.15 if dense else 1),
            "learning_rate": 0.03,
            "hide_targets": False,
            "thinning": 0.0,
        }

    @classmethod
    def paper_settings(cls, data: Data) -> dict[str, Any]:
        return AS_PUBLISHED | {
            "loss": "bpr",
            "popularity": 0.0,
            "learning_rate": 0.001,
            "batch_size": 1024,
            "max_epochs": 1000,
            "l2": 1e-4,
        }

    def build_encoder(self, seed_of: Iterator[int]) -> None:
        width = self.settings.width
        self.tables = {side: self.node_table(side, width, next(seed_of)) for side in SIDES}
        self.convolution = LightConv(depth=self.settings.depth)

    def encode(self, graph: tfgnn.GraphTensor, training: bool = False) -> tuple[States, States]:
        free = {side: table(graph) for side, table in self.tables.items()}
        graph = self.convolution(with_states(graph, free))
        users, items = states_of(graph, *SIDES)
        log_degree = tf.math.log1p(degrees(graph, RATED, tfgnn.TARGET))
        bias = self.settings.temperature * self.settings.popularity * log_degree
        states = {"embedding": tf.concat([self.scaled(items), bias], 1)}
        if training:
            return {"embedding": _with_ones(self.scaled(users))}, states
        nodes = graph.node_sets[ITEM]
        states["message"] = nodes["message"]
        if self.settings.vote_weight and INDEX not in nodes.features:
            with tf.init_scope():  # As constants of the function they would be copied into it.
                states["companion"], states["closeness"] = map(tf.constant, self.view.companions)
        return self._served_users(graph, users, states["embedding"]), states

    def encode_visitors(self, graph: tfgnn.GraphTensor) -> States:
        items = graph.node_sets[ITEM]
        users = normalized_adjacency(graph, RATED) @ items["message"]
        return self._served_users(graph, users, items["embedding"])

    def decode(self, users: States, items: States, user: tf.Tensor, item: tf.Tensor) -> tf.Tensor:
        scores = super().decode(users, items, user, item)
        if "companion" in items:
            scores += votes.pair_votes(users["ballot"], items, user, item)
        return scores

    def affinities(self, users: States, items: States) -> tf.Tensor:
        scores = super().affinities(users, items)
        return votes.with_votes(scores, users["ballot"], items) if "companion" in items else scores

    def likeness(self, items: States) -> tf.Tensor:
        return items["embedding"][:, :-1]

    def compute_loss(self, batch: Batch, training: bool = False) -> tf.Tensor:
        users, items = self.encode(self.training_graph(batch, training), training=True)
        return self.retrieval_loss(users["embedding"], items["embedding"], batch, self.tables)

    def _served_users(self, graph: tfgnn.GraphTensor, users: tf.Tensor, keys: tf.Tensor) -> States:
        settings, users = self.settings, self.scaled(users)
        if settings.sharpening:
            blur = self.scaled(normalized_adjacency(graph, RATED) @ keys[:, :-1])
            users = self.scaled(users - settings.sharpening * blur)
        states = {"embedding": _with_ones(users)}
        if settings.vote_weight:
            states["ballot"] = votes.ballots(
                graph, RATED, settings.temperature * settings.vote_weight
            )
        return states


def _with_ones(users: tf.Tensor) -> tf.Tensor:
    return tf.pad(users, [[0, 0], [0, 1]], constant_values=1)
