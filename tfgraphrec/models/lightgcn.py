"""LightGCN (He, Deng, Wang, Li, Zhang and Wang 2020)."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgraphrec.data import Data
from tfgraphrec.data.graph import ITEM, RATED, USER, States, states_of, with_states
from tfgraphrec.data.sampling import Batch
from tfgraphrec.layers.lightgcn import LightConv, normalized_adjacency
from tfgraphrec.models.retrieval import RetrievalModel, RetrievalSettings
from tfgraphrec.models.settings import AS_PUBLISHED, Count, Whole
from tfgraphrec.serving.network import Traits


@dataclasses.dataclass(frozen=True, kw_only=True)
class LightGCNSettings(RetrievalSettings):
    """
    Attributes:
        width: Of the embeddings.
        depth: How many times they are propagated.
        user_embeddings: Give each user a free embedding. Without, a user is their items alone,
            so a visitor is served exactly as well as a user who was trained on.
    """

    width: Count = 64
    depth: Whole = 3
    user_embeddings: bool = False


class LightGCN(RetrievalModel):
    """Retrieves from implicit feedback with linearly propagated embeddings (arXiv 2002.02126).

        e = mean(e⁰, Â e⁰, …, Âᴷ e⁰),     Â = D^-½ A D^-½,     score(u, i) = e_u · e_i

    `LightGCN.paper` trains with BPR on small batches. A step costs one propagation whatever its
    size, so `LightGCN` takes large batches, and a softmax over shared negatives.
    """

    Settings = LightGCNSettings
    traits = Traits(predicts="affinity", described=())

    @classmethod
    def default_settings(cls, data: Data) -> dict[str, Any]:
        return {"batch_size": math.ceil(len(data) / 8)}

    @classmethod
    def paper_settings(cls, data: Data) -> dict[str, Any]:
        return AS_PUBLISHED | {
            "loss": "bpr",
            "user_embeddings": True,
            "learning_rate": 0.001,
            "batch_size": 1024,
            "max_epochs": 1000,
            "l2": 1e-4,
        }

    def build_encoder(self, seed_of: Iterator[int]) -> None:
        settings = self.settings
        sides = (USER, ITEM) if settings.user_embeddings else (ITEM,)
        self.tables = {side: self.node_table(side, settings.width, next(seed_of)) for side in sides}
        self.convolution = LightConv(depth=settings.depth)

    def encode(self, graph: tfgnn.GraphTensor, training: bool = False) -> tuple[States, States]:
        free = {USER: tf.zeros([graph.node_sets[USER].total_size, self.settings.width])}
        free |= {side: table(graph) for side, table in self.tables.items()}
        graph = self.convolution(with_states(graph, free))
        users, items = states_of(graph, USER, ITEM)
        return {"embedding": users}, {
            "embedding": items,
            "message": graph.node_sets[ITEM]["message"],
        }

    def encode_visitors(self, graph: tfgnn.GraphTensor) -> States:
        return {"embedding": normalized_adjacency(graph, RATED) @ graph.node_sets[ITEM]["message"]}

    def compute_loss(self, batch: Batch, training: bool = False) -> tf.Tensor:
        users, items = self.encode(self.training_graph(batch, training), training)
        return self.retrieval_loss(users["embedding"], items["embedding"], batch, self.tables)
