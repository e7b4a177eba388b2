"""LightGCN (He, Deng, Wang, Li, Zhang and Wang 2020)."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgraphrec.data import Data
from tfgraphrec.data.graph import ITEM, RATED, SIDES, States, states_of, with_states
from tfgraphrec.data.sampling import Batch
from tfgraphrec.layers.lightgcn import LightConv, normalized_adjacency
from tfgraphrec.layers.propagation import degrees
from tfgraphrec.models.retrieval import RetrievalModel, RetrievalSettings, temperature_for
from tfgraphrec.models.settings import AS_PUBLISHED, Amount, Count
from tfgraphrec.serving.network import Traits


@dataclasses.dataclass(frozen=True, kw_only=True)
class LightGCNSettings(RetrievalSettings):
    """
    Attributes:
        width: Of the embeddings.
        depth: How many times they are propagated.
        popularity: β, the weight of an item's log degree in its logit.
    """

    width: Count = 64
    depth: Count = 3
    popularity: Amount = 0.7


class LightGCN(RetrievalModel):
    """Retrieves from implicit feedback with linearly propagated embeddings (arXiv 2002.02126).

        e = mean(e⁰, Â e⁰, …, Âᴷ e⁰),     Â = D^-½ A D^-½,     score(u, i) = e_u · e_i

    `LightGCN.paper` trains with BPR on small batches. A step costs one propagation whatever its
    size, so `LightGCN` takes large batches, and a softmax over shared negatives of

        cos(e_u, e_i) / temperature + β ln(1 + |N(i)|)

    The second term leaves the cosine free to express taste.
    """

    Settings = LightGCNSettings
    traits = Traits(predicts="affinity", described=())

    @classmethod
    def default_settings(cls, data: Data) -> dict[str, Any]:
        # In a dense graph a third step reaches everyone, and only blurs.
        dense = len(data) > 50 * (len(data.user_ids) + len(data.item_ids))
        return {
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
        key = tf.concat([self.scaled(items), bias], 1)
        return self._query(users), {"embedding": key, "message": graph.node_sets[ITEM]["message"]}

    def encode_visitors(self, graph: tfgnn.GraphTensor) -> States:
        return self._query(normalized_adjacency(graph, RATED) @ graph.node_sets[ITEM]["message"])

    def likeness(self, items: States) -> tf.Tensor:
        return items["embedding"][:, :-1]

    def compute_loss(self, batch: Batch, training: bool = False) -> tf.Tensor:
        users, items = self.encode(self.training_graph(batch, training), training)
        return self.retrieval_loss(users["embedding"], items["embedding"], batch, self.tables)

    def _query(self, users: tf.Tensor) -> States:
        return {"embedding": tf.pad(self.scaled(users), [[0, 0], [0, 1]], constant_values=1)}
