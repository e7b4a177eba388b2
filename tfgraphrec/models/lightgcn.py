"""LightGCN (He, Deng, Wang, Li, Zhang and Wang 2020)."""

import dataclasses
import math
from typing import Any

import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgraphrec.data import Data
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.schema import (
    ITEM,
    RATED,
    SIDES,
    states_of,
    with_states,
)
from tfgraphrec.layers.lightgcn import LightConv, normalized_adjacency
from tfgraphrec.layers.propagation import degrees
from tfgraphrec.layers.spectrum import spectral_start
from tfgraphrec.models.recommender import Recommender
from tfgraphrec.models.spec import ModelSpec
from tfgraphrec.parts.part import (
    Encoded,
    Seeds,
    States,
)
from tfgraphrec.parts.retrieval import Retriever
from tfgraphrec.parts.step import Step
from tfgraphrec.parts.tables import node_table
from tfgraphrec.recipes.settings import AS_PUBLISHED, Amount, Count
from tfgraphrec.recipes.shared import (
    RetrievalSettings,
    temperature_for,
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class LightGCNSettings(RetrievalSettings):
    """
    Attributes:
        width: Of the embeddings.
        depth: How many times they are propagated.
        popularity: β, the weight of an item's log degree in its logit.
        spectral_start: The standard deviation of the embeddings' start in the graph's spectrum.
            With 0 they start from noise.
    """

    width: Count = 64
    depth: Count = 3
    popularity: Amount = 0.7
    spectral_start: Amount = 0.2


def default_recipe(data: Data) -> dict[str, Any]:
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


def paper_recipe(data: Data) -> dict[str, Any]:
    return AS_PUBLISHED | {
        "loss": "bpr",
        "popularity": 0.0,
        "spectral_start": 0.0,
        "learning_rate": 0.001,
        "batch_size": 1024,
        "max_epochs": 1000,
        "l2": 1e-4,
    }


class LightGCNEncoder(Retriever):
    """An item's detail is its message, one step of propagation from which gives a visitor."""

    bias_columns = 1

    def __init__(self, graph: ModelGraph, settings: LightGCNSettings, seeds: Seeds) -> None:
        super().__init__("network", settings)
        self.tables = [node_table(graph, side, settings.width, next(seeds)) for side in SIDES]
        self.convolution = LightConv(depth=settings.depth, name="convolution")
        self.popularity = settings.temperature * settings.popularity

    def encode(self, graph: tfgnn.GraphTensor, training: bool = False) -> Encoded:
        graph = self.convolution(
            with_states(graph, {x.node_set_name: x(graph) for x in self.tables})
        )
        users, items = states_of(graph, *SIDES)
        bias = self.popularity * tf.math.log1p(degrees(graph, RATED, tfgnn.TARGET))
        keys = tf.concat([self.scaled(items), bias], 1)
        return Encoded(
            self.queries(graph, self._embedded(users), keys, training),
            States(keys, graph.node_sets[ITEM]["message"]),
        )

    def encode_visitors(self, graph: tfgnn.GraphTensor, items: States) -> States:
        users = normalized_adjacency(graph, RATED) @ items.detail
        return self.queries(graph, self._embedded(users), items.embedding)

    def initialise(self, graph: tfgnn.GraphTensor) -> None:
        if length := self.settings.spectral_start * math.sqrt(self.settings.width):
            starts = spectral_start(graph, RATED, self.tables[1](graph))
            for table, start in zip(self.tables, starts, strict=True):
                table.table.assign(length * start)

    def loss(self, step: Step) -> tf.Tensor:
        self.report_pairwise_loss(step)
        return self.retrieval_loss(step, self.tables)

    def _embedded(self, users: tf.Tensor) -> tf.Tensor:
        return tf.pad(self.scaled(users), [[0, 0], [0, 1]], constant_values=1)


class LightGCN(Recommender):
    """Retrieves from implicit feedback with linearly propagated embeddings (arXiv 2002.02126).

        e = mean(e⁰, Â e⁰, …, Âᴷ e⁰),     Â = D^-½ A D^-½,     score(u, i) = e_u · e_i

    `LightGCN.paper` trains with BPR on small batches. A step costs one propagation whatever its
    size, so `LightGCN` takes large batches, and a softmax over shared negatives of

        cos(e_u, e_i) / temperature + β ln(1 + |N(i)|)

    The second term leaves the cosine free to express taste.
    """

    Settings = LightGCNSettings
    spec = ModelSpec(
        parts=lambda *arguments: [LightGCNEncoder(*arguments)],
        default=default_recipe,
        paper=paper_recipe,
        space={"learning_rate": 3, "temperature": 2, "width": 2, "depth": 2, "sequence_width": 2},
    )
