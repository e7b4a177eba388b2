"""Graph Matching based Collaborative Filtering (Su, Zhang, Erfani and Gan 2021)."""

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgraphrec.data import Data, Rows
from tfgraphrec.errors import DataError
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.ragged import pair_keys, take
from tfgraphrec.graph.schema import (
    ATTRIBUTE,
    HAS,
    SIDES,
    attribute_graph,
    with_states,
)
from tfgraphrec.layers.basics import Dropout
from tfgraphrec.layers.gmcf import AttributeNodes, Cross, Fusion, GraphMatching, Inner
from tfgraphrec.models.recommender import Recommender
from tfgraphrec.models.spec import ModelSpec
from tfgraphrec.parts.click_evidence import RetrievalTerm, SpectralTerm
from tfgraphrec.parts.part import (
    Encoded,
    GraphPart,
    Pairs,
    Part,
    Scorer,
    Seeds,
    States,
    prediction_scorer,
)
from tfgraphrec.parts.retrieval import retrieval_heads
from tfgraphrec.parts.step import Step, ranking_task
from tfgraphrec.parts.tables import node_table
from tfgraphrec.recipes.settings import AS_PUBLISHED, Amount, Count, Share, Whole
from tfgraphrec.recipes.shared import (
    RankingSettings,
)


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


def default_recipe(data: Data) -> dict[str, Any]:
    return {
        "batch_size": min(math.ceil(len(data) / 8), max(16384, len(data) // 128)),
        # An epoch of large data has several times the steps.
        "patience": 2 if len(data) > 400_000 else 8,
    }


def paper_recipe(data: Data) -> dict[str, Any]:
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


class Matched(NamedTuple):
    """A node as `GraphMatching` prepares it, whether it has an id, and each term's input."""

    prepared: dict[str, Any]
    has_id: tf.Tensor
    terms: tuple[tf.Tensor, ...]


class GMCFMatcher(GraphPart):
    """The paper's network, with any further `terms` in its logit."""

    stops_on = "loss"

    def __init__(
        self, graph: ModelGraph, settings: GMCFSettings, terms: list, seeds: Seeds
    ) -> None:
        alone = float(not settings.retrieval_width)
        super().__init__("network", ["prediction"], initial={"prediction": alone})
        self.terms, self.needs_negatives = terms, graph.data.feedback == "implicit"
        self.components = ("network", *(term.name for term in terms))
        self.tables = [
            node_table(graph, nodes, settings.width, next(seeds), stddev=0.05, l2=settings.l2)
            for nodes in (*SIDES, *ATTRIBUTE.values())
        ]
        self.id_dropouts = [Dropout(settings.id_dropout, seed=next(seeds)) for _ in SIDES]
        self.attribute_nodes = AttributeNodes()
        self.matching = GraphMatching(
            units=settings.width,
            hidden_units=settings.hidden_width,
            hidden_layers=settings.hidden_layers,
            inner=settings.inner,
            cross=settings.cross,
            fusion=settings.fusion,
            seed=next(seeds),
            name="matching",
        )
        self.task = ranking_task(tf.nn.sigmoid_cross_entropy_with_logits)

    def encode(self, graph: tfgnn.GraphTensor, training: bool = False) -> Encoded:
        terms = [term.encode(graph, lambda part: part.encode(graph)) for term in self.terms]
        return self._encode(graph, terms, training)

    def score(self, users: States, items: States, pairs: Pairs) -> tf.Tensor:
        return tf.sigmoid(self._logits(users.detail, items.detail, pairs, training=False))

    def scorer(self, users: States, items: States) -> Scorer:
        return prediction_scorer(self, users, items, (0, 1))

    def loss(self, step: Step) -> tf.Tensor:
        user, item, label = step.pairs.user, step.pairs.item, step.value
        if self.needs_negatives:
            more = (
                tf.boolean_mask(x, step.has_negative > 0) for x in (user, step.negative, 0 * label)
            )
            user, item, label = (
                tf.concat(x, 0) for x in zip((user, item, label), more, strict=True)
            )
        # An attribute graph reads no other node, so only the batch's are encoded.
        nodes, pairs = zip(tf.unique(user), tf.unique(item), strict=True)
        terms = [list(map(take, x.encode(step.graph, step.encoded), nodes)) for x in self.terms]
        users, items = self._encode(attribute_graph(step.unmasked, *nodes), terms, training=True)
        logits = self._logits(users.detail, items.detail, Pairs(*pairs), training=True)
        own = self.task(label, logits)
        step.report("loss", own)
        return step.ranking_loss(own, label, tf.sigmoid(logits), logits)

    def step_bytes(self, graph: ModelGraph, rows: Rows) -> int:
        slots = []
        for attributes in (graph.nodes[side].attributes for side in SIDES):
            keys, _ = tf.unique(pair_keys(attributes.owners, attributes.fields["slot"]))
            slots.append(np.bincount(keys // 2**32, minlength=len(attributes.lengths)))
        user, item = rows.user, rows.item
        if self.needs_negatives:
            user, item = np.tile(user, 2), np.append(item, np.arange(len(item)) % len(slots[1]))
        return self.matching.bytes_needed(slots[0], slots[1], user, item)

    def solve(self, graph: tfgnn.GraphTensor, trained: bool) -> None:
        for term in () if trained else self.terms:
            term.solve(graph)

    def _encode(self, graph: tfgnn.GraphTensor, terms: list, training: bool) -> Encoded:
        states = {table.node_set_name: table(graph) for table in self.tables}
        for side, dropout in zip(SIDES, self.id_dropouts, strict=True):
            states[side] *= tf.sign(dropout(tf.ones_like(states[side][:, :1]), training=training))
        graph, sides = with_states(graph, states), []
        for n, side in enumerate(SIDES):
            prepared = self.matching.prepare(
                self.attribute_nodes(graph, edge_set_name=HAS[side]), training
            )
            has_id = tf.cast(tf.reduce_any(states[side] != 0, 1), tf.float32)
            sides.append(
                States(prepared["total"], Matched(prepared, has_id, tuple(x[n] for x in terms)))
            )
        return Encoded(*sides)

    def _logits(self, users: Matched, items: Matched, pairs: Pairs, training: bool) -> tf.Tensor:
        logits = self.matching(users.prepared, items.prepared, *pairs[:2], training=training)
        evidence = sum(
            term(users.terms[n], items.terms[n], pairs)
            for n, term in enumerate(self.terms)
            if term.name != pairs.without
        )
        logits = tf.zeros_like(logits) if pairs.without == "network" else logits
        # That nobody has picked a new item says nothing against it.
        return logits + evidence * tf.gather(items.has_id, pairs.item)


def parts(graph: ModelGraph, settings: GMCFSettings, seeds: Seeds) -> list[Part]:
    heads, terms = retrieval_heads(graph, settings, seeds), list[Any]()
    for head in heads:
        head.stops_on = "loss"  # The decoder reads it, so both must come from the same epoch.
        terms.append(RetrievalTerm(head, seeds))
    if settings.spectral_width:
        terms.append(SpectralTerm(graph, settings.spectral_width, seeds))
    return [GMCFMatcher(graph, settings, terms, seeds), *heads]


class GMCF(Recommender):
    """Predicts clicks by matching a user's attribute graph with an item's (arXiv 2105.04067).

    An id is one more attribute. `GraphMatching` gives the equations; the loss is binary
    cross-entropy. The model learns from a 0/1 label, from ratings with a `positive` threshold,
    or from positives alone, against one sampled negative each.

    The paper's model never sees who else picked what. `GMCF` adds that to the logit, as the
    `Evidence` of its retrieval head.
    """

    Settings = GMCFSettings
    spec = ModelSpec(
        parts=parts,
        needs="GMCF",
        predicts="probability",
        default=default_recipe,
        paper=paper_recipe,
        space={"learning_rate": 3, "l2": 10, "width": 2, "retrieval_prior": 4},
    )

    def attribute_affinities(
        self, user_feature: str | None = None, item_feature: str | None = None
    ) -> pd.DataFrame:
        """The cross interaction u_i · u_j of user attribute values (rows) with item ones (columns).

        Both axes are indexed by (feature, value), or by value alone where a feature is named.
        """
        axes = []
        for side, feature in zip(SIDES, (user_feature, item_feature), strict=True):
            tokens = self.graph.vocabularies[side].tokens
            vectors = pd.DataFrame(
                self.parameters[f"network/{ATTRIBUTE[side]}_table/table"].numpy(), tokens
            )
            if feature is not None:
                names = list(tokens.unique("feature"))
                if feature not in names:
                    raise DataError(f"The {side} features are {names}; got {feature!r}.")
                vectors = vectors.xs(feature).rename_axis(feature)
            axes.append(vectors)
        return axes[0] @ axes[1].T
