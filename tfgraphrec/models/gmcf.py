"""Graph Matching based Collaborative Filtering (Su, Zhang, Erfani and Gan 2021)."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import pandas as pd
import tensorflow as tf
import tensorflow_gnn as tfgnn
import tensorflow_recommenders as tfrs

from tfgraphrec.data import Data
from tfgraphrec.errors import DataError
from tfgraphrec.graph.ragged import take
from tfgraphrec.graph.sampling import Batch
from tfgraphrec.graph.schema import (
    ATTRIBUTE,
    HAS,
    ITEM,
    RATED,
    SIDES,
    USER,
    States,
    attribute_graph,
    with_states,
)
from tfgraphrec.layers.basics import Dropout, NodeTable
from tfgraphrec.layers.gmcf import AttributeNodes, Cross, Evidence, Fusion, GraphMatching, Inner
from tfgraphrec.layers.propagation import degrees
from tfgraphrec.layers.spectrum import SpectralEvidence
from tfgraphrec.models.callbacks import Monitor
from tfgraphrec.models.ranking import RankingModel, RankingSettings, mean_loss
from tfgraphrec.models.settings import AS_PUBLISHED, Amount, Count, Share, Whole
from tfgraphrec.serving.network import Traits


@dataclasses.dataclass(frozen=True, kw_only=True)
class GMCFSettings(RankingSettings):
    """
    Attributes:
        width: d, of every node.
        hidden_width, hidden_layers: Of the interaction MLP.
        inner, cross, fusion: See `GraphMatching`.
        id_dropout: The chance that a step sees a user or an item without its id, which teaches
            the model to score newcomers from attributes alone.
        l2: The penalty on the embedding tables.
    """

    width: Count = 16
    hidden_width: Count = 16
    hidden_layers: Whole = 1
    inner: Inner = "mlp"
    cross: Cross = "product"
    fusion: Fusion = "gru"
    id_dropout: Share = 0.1
    l2: Amount = 4e-5
    spectral_width: Whole = 64
    retrieval_prior: Amount = 40.0


class GMCF(RankingModel):
    """Predicts clicks by matching a user's attribute graph with an item's (arXiv 2105.04067).

    An id is one more attribute. `GraphMatching` gives the equations; the loss is binary
    cross-entropy. The model learns from a 0/1 label, from ratings with a `positive` threshold,
    or from positives alone, against one sampled negative each.

    The paper's model never sees who else picked what. `GMCF` adds that to the logit, as the
    `Evidence` of its retrieval head.
    """

    Settings = GMCFSettings
    traits = Traits(predicts="probability", serves_history=False)

    @classmethod
    def default_settings(cls, data: Data) -> dict[str, Any]:
        return {
            "batch_size": min(math.ceil(len(data) / 8), 16384),
            # An epoch of large data has several times the steps.
            "patience": 2 if len(data) > 400_000 else 8,
        }

    @classmethod
    def paper_settings(cls, data: Data) -> dict[str, Any]:
        return AS_PUBLISHED | {
            "width": 64,
            "hidden_width": 256,
            "learning_rate": 0.001,
            "batch_size": 128,
            "max_epochs": 50,
            "id_dropout": 0.0,
            "l2": 1e-5,
            "retrieval_width": 0,
            "spectral_width": 0,
        }

    def check_data(self, data: Data) -> None:
        if not (data.user_features or data.item_features) and self.settings.use_features:
            raise DataError(
                "GMCF needs user or item attributes, and this data has none. Pass gr.Data a table "
                "users= or items=, or use LightGCN. GMCF(data, use_features=False) has only ids."
            )
        if data.feedback == "rating" and data.columns.positive is None:
            raise DataError(
                "GMCF predicts yes or no, and these are ratings. Say which count as yes, as in "
                "gr.Data(..., positive=4), or use GCMC to predict the ratings themselves."
            )
        if data.feedback != "implicit" and data.is_positive(data.rows).all():
            raise DataError(
                "Every row is a positive, so GMCF would learn to say yes to all. Leave out label= "
                "or rating=, and it samples its own negatives."
            )

    @property
    def draws_negatives(self) -> bool:
        return self.data.feedback == "implicit"

    def build_ranker(self, seed_of: Iterator[int]) -> None:
        settings, width = self.settings, self.settings.width
        sizes: dict[str, int] = {side: len(self.data.ids(side)) for side in SIDES}
        sizes |= {ATTRIBUTE[side]: self.view.vocabularies[side].size for side in SIDES}
        self.tables = {
            name: NodeTable(name, size, width, stddev=0.05, l2=settings.l2, seed=next(seed_of))
            for name, size in sizes.items()
        }
        self.id_dropouts = [Dropout(settings.id_dropout, seed=next(seed_of)) for _ in SIDES]
        self.attribute_nodes = AttributeNodes()
        self.matching = GraphMatching(
            units=width,
            hidden_units=settings.hidden_width,
            hidden_layers=settings.hidden_layers,
            inner=settings.inner,
            cross=settings.cross,
            fusion=settings.fusion,
            seed=next(seed_of),
        )
        self.evidence = Evidence(seed=next(seed_of)) if settings.retrieval_width else None
        if settings.spectral_width:
            self.spectral_evidence = SpectralEvidence(seed=next(seed_of))
        self.ranking_task = tfrs.tasks.Ranking(
            loss=mean_loss(tf.nn.sigmoid_cross_entropy_with_logits)
        )

    def encode_nodes(self, graph: tfgnn.GraphTensor, training: bool) -> tuple[States, States]:
        (users, items), places = self._encode_attributes(graph, training), self._places(graph)
        return users | places[0], items | places[1]

    def _places(self, graph: tfgnn.GraphTensor) -> list[States]:
        """Per side, what `SpectralEvidence` reads."""
        if self.spectrum is None:
            return [{}, {}]
        return [
            {"place": tf.concat([degrees(graph, RATED, tag), factors], 1)}
            for tag, factors in zip(
                (tfgnn.SOURCE, tfgnn.TARGET), self.spectrum.factors(graph), strict=True
            )
        ]

    def _encode_attributes(self, graph: tfgnn.GraphTensor, training: bool) -> tuple[States, States]:
        states = {name: table(graph) for name, table in self.tables.items()}
        for side, dropout in zip(SIDES, self.id_dropouts, strict=True):
            states[side] *= tf.sign(dropout(tf.ones_like(states[side][:, :1]), training=training))
        graph = with_states(graph, states)
        users, items = (
            self.matching.prepare(self.attribute_nodes(graph, edge_set_name=HAS[side]), training)
            for side in SIDES
        )
        items["has_id"] = tf.cast(tf.reduce_any(states[ITEM] != 0, 1), tf.float32)
        return users | {"vector": users["total"]}, items | {"vector": items["total"]}

    def decode(self, users: States, items: States, user: tf.Tensor, item: tf.Tensor) -> tf.Tensor:
        return tf.sigmoid(self._logits(users, items, user, item, training=False))

    def ranking_loss(self, graph: tfgnn.GraphTensor, batch: Batch, training: bool) -> tf.Tensor:
        user, item, label = batch["user"], batch["item"], batch["value"]
        if self.draws_negatives:
            exists = batch["has_negative"] > 0
            more = (tf.boolean_mask(x, exists) for x in (user, batch["negative"], 0 * label))
            user, item, label = (
                tf.concat(x, 0) for x in zip((user, item, label), more, strict=True)
            )
        # An attribute graph reads no other node, so only the batch's are encoded.
        (user_nodes, user), (item_nodes, item) = tf.unique(user), tf.unique(item)
        own = attribute_graph(self.batch_graph(batch), user_nodes, item_nodes)
        users, items = self._encode_attributes(own, training)
        user_places, item_places = self._places(graph)
        users, items = users | take(user_places, user_nodes), items | take(item_places, item_nodes)
        if self.retriever is not None:
            users["embedding"] = tf.gather(graph.node_sets[USER]["embedding"], user_nodes)
            items["embedding"] = tf.gather(graph.node_sets[ITEM]["embedding"], item_nodes)
        return self.ranking_task(label, self._logits(users, items, user, item, training))

    def monitors(self) -> list[Monitor]:
        # The decoder reads the head, so they must come from the same epoch.
        return [Monitor("loss", False, list(self.parameters.values()))]

    def attribute_affinities(
        self, user_feature: str | None = None, item_feature: str | None = None
    ) -> pd.DataFrame:
        """The cross interaction u_i · u_j of user attribute values (rows) with item ones (columns).

        Both axes are indexed by (feature, value), or by value alone where a feature is named.
        """
        axes = []
        for side, feature in zip(SIDES, (user_feature, item_feature), strict=True):
            tokens = self.view.vocabularies[side].tokens
            vectors = pd.DataFrame(self.tables[ATTRIBUTE[side]].table.numpy(), tokens)
            if feature is not None:
                names = list(tokens.unique("feature"))
                if feature not in names:
                    raise DataError(f"The {side} features are {names}; got {feature!r}.")
                vectors = vectors.xs(feature).rename_axis(feature)
            axes.append(vectors)
        return axes[0] @ axes[1].T

    def _logits(
        self, users: States, items: States, user: tf.Tensor, item: tf.Tensor, training: bool
    ) -> tf.Tensor:
        logits = self.matching(users, items, user, item, training=training)
        evidence = 0.0
        if self.evidence is not None:
            evidence += self.evidence(users["embedding"], items["embedding"], user, item)
        if self.spectrum is not None:
            places = tf.gather(users["place"], user), tf.gather(items["place"], item)
            evidence += self.spectral_evidence(*places)
        # That nobody has picked a new item says nothing against it.
        return logits + evidence * tf.gather(items["has_id"], item)
