"""TransGRec (Wu, Yang, Chen, Lian, Hong and Wang 2020)."""

import dataclasses
import math
from typing import Any, Literal, NamedTuple

import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgraphrec.data import Data
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.schema import (
    ATTRIBUTE,
    HAS,
    ITEM,
    RATED,
    SIDES,
    USER,
    masked,
    states_of,
    with_states,
)
from tfgraphrec.layers.basics import Dropout
from tfgraphrec.layers.propagation import degrees
from tfgraphrec.layers.transgrec import BorrowedStates, Discriminator, FusedConv, TransferNetwork
from tfgraphrec.models.recommender import Recommender
from tfgraphrec.models.spec import ModelSpec
from tfgraphrec.parts.content import Content
from tfgraphrec.parts.part import (
    Encoded,
    Part,
    Seeds,
    States,
)
from tfgraphrec.parts.retrieval import Retriever
from tfgraphrec.parts.step import Step
from tfgraphrec.parts.tables import attribute_sum, node_table
from tfgraphrec.recipes.settings import AS_PUBLISHED, Amount, Count, Share, Whole
from tfgraphrec.recipes.shared import (
    RetrievalSettings,
    temperature_for,
)

# A borrowed state is a mean, and so near many users: at full length, new items would crowd lists.
_BORROWED_LENGTH = 0.8


@dataclasses.dataclass(frozen=True, kw_only=True)
class TransGRecSettings(RetrievalSettings):
    """
    Attributes:
        transfer: The loss that ties the transfer network to the graph's item states. The
            adversarial one alone matches distributions, and pairs no item with its own state.
        transfer_weight: λ, that loss's weight.
        width: Of all states.
        depth: K, the number of propagation layers.
        transform: Give each layer its W and σ.
        user_embeddings: Give each user a free embedding x_a.
        transferred_share: The share of items that a step ranks by their transferred state, in
            the same list as the others. That trains T to rank, and puts both on one scale.
        content_dropout: The chance that a step leaves out one word, tag or axis of an item.
        borrowed_share: How much of a new item's served state comes from `BorrowedStates`.
    """

    transfer: Literal["euclidean", "adversarial", "both"] = "euclidean"
    transfer_weight: Amount = 0.1
    width: Count = 256
    depth: Whole = 1
    transform: bool = False
    user_embeddings: bool = False
    transferred_share: Share = 0.5
    content_dropout: Share = 0.2
    borrowed_share: Share = 0.5


def default_recipe(data: Data) -> dict[str, Any]:
    kinds = {feature.kind for feature in data.item_features.values()}
    # Its steps are slow, so it stops sooner, unless later rows judge it: their metric is noisier.
    stopping = {} if data.log.time.any() else {"patience": 4, "least_steps": 0}
    return stopping | {
        # Borrowing recalls rare words. Every item has every axis of a vector, so there it blurs.
        "borrowed_share": 0.5 if kinds & {"text", "tags"} and "vector" not in kinds else 0.0,
        "batch_size": math.ceil(len(data) / 8),
        "thinning": 0.0,
        "held_out_items": 0.05,
        # A wide state keeps rare words apart, but every item pays for it in every step.
        "width": 512 if 2000 < len(data.item_ids) < 50_000 else 128,
        # With no popularity term beside them, the cosines have more to explain.
        "temperature": temperature_for(data) * 4 / 7,
    }


def paper_recipe(data: Data) -> dict[str, Any]:
    return AS_PUBLISHED | {
        "loss": "bpr",
        "width": 64,
        "depth": 2,
        "transform": True,
        "user_embeddings": True,
        "transferred_share": 0.0,
        "borrowed_share": 0.0,
        "content_dropout": 0.0,
        "plain_features": False,
        "l2": 0.01,
        "learning_rate": 0.003,
        "batch_size": math.ceil(len(data) / 16),
        "patience": 5,
        "held_out_items": 0.05,
    }


class ItemStates(NamedTuple):
    """An item's input to each layer and, in training, its states by the graph and by transfer."""

    layers: tuple[tf.Tensor, ...]
    rivals: tuple[tf.Tensor, ...] = ()


class TransGRecEncoder(Retriever):
    stops_on = "mean_ndcg@20"

    def __init__(self, graph: ModelGraph, settings: TransGRecSettings, seeds: Seeds) -> None:
        if not settings.use_features:
            raise ValueError(
                "TransGRec cannot do without features. LightGCN is the model for that."
            )
        super().__init__("network", settings)
        width, adversarial = settings.width, settings.transfer != "euclidean"
        self.loss_names = ("retrieval_loss", "transfer_loss", "discriminator_loss")[
            : 2 + adversarial
        ]
        self.content = attribute_sum(graph, ITEM, width, next(seeds))
        self.content_dropout = Dropout(settings.content_dropout, seed=next(seeds))
        sides = SIDES if settings.user_embeddings else SIDES[1:]
        self.tables = [node_table(graph, side, width, next(seeds), stddev=0.01) for side in sides]
        self.convolutions = [
            FusedConv(units=width if settings.transform else None, name=f"convolution_{depth}")
            for depth in range(settings.depth)
        ]
        self.transfer = TransferNetwork(
            units=width, hidden_units=64, seed=next(seeds), name="transfer"
        )
        if settings.borrowed_share:
            tokens = graph.vocabularies[ITEM].size
            self.borrowed = BorrowedStates(
                HAS[ITEM], ATTRIBUTE[ITEM], tokens, width, name="borrowed"
            )
        if adversarial:
            self.discriminator = Discriminator(
                hidden_units=64, seed=next(seeds), name="discriminator"
            )
            self.discriminator(tf.zeros([1, width]))

    def encode(self, graph: tfgnn.GraphTensor, training: bool = False) -> Encoded:
        if training:
            ones = tf.ones([graph.edge_sets[HAS[ITEM]].total_size])
            graph = masked(graph, {HAS[ITEM]: self.content_dropout(ones, training=True)})
        embedded, layers = self.content(graph), []
        free = {USER: self._zeros(graph)} | {x.node_set_name: x(graph) for x in self.tables}
        graph = with_states(graph, {USER: free[USER], ITEM: embedded + free[ITEM]})
        for convolution in self.convolutions:
            layers += states_of(graph, ITEM)
            graph = convolution(graph)
        user, own, transferred = map(
            self.scaled, (*states_of(graph, *SIDES), self.transfer(embedded))
        )
        in_graph = degrees(graph, RATED, tfgnn.TARGET) > 0
        detail = ItemStates(tuple(layers), (own, transferred) if training else ())
        if training:
            draws = tf.random.uniform(tf.shape(in_graph), seed=self.settings.seed + 21)
            in_graph &= draws >= self.settings.transferred_share
        elif share := self.settings.borrowed_share:
            borrowed = self.borrowed(graph)
            given_up = share * tf.reduce_sum(tf.square(borrowed), 1, keepdims=True)
            transferred = (1 - given_up) * transferred + share * _BORROWED_LENGTH * borrowed
        keys = tf.where(in_graph, own, transferred)
        return Encoded(self.queries(graph, user, keys, training), States(keys, detail))

    def encode_visitors(self, graph: tfgnn.GraphTensor, items: States) -> States:
        user = self._zeros(graph)
        for convolution, item in zip(self.convolutions, items.detail.layers, strict=True):
            (user,) = states_of(convolution(with_states(graph, {USER: user, ITEM: item})), USER)
        return self.queries(graph, self.scaled(user), items.embedding)

    def loss(self, step: Step) -> tf.Tensor:
        self.report_pairwise_loss(step)
        item, _ = tf.unique(step.pairs.item)
        real, transferred = (tf.gather(x, item) for x in step.encoded(self).items.detail.rivals)
        # The transfer must not drag the graph's states along.
        real, fixed = tf.stop_gradient(real), tf.stop_gradient(transferred)
        losses = [self.retrieval_loss(step, self.tables), tf.constant(0.0)]
        if self.settings.transfer != "adversarial":
            losses[1] += tf.reduce_mean(tf.reduce_sum((transferred - real) ** 2, 1))
        if self.settings.transfer != "euclidean":
            # The two terms' gradients for D cancel, so that fooling it trains T alone.
            fooled, idle = map(self.discriminator.fooling_loss, (transferred, fixed))
            losses[1] += fooled - idle + tf.stop_gradient(idle)
            losses.append(self.discriminator.loss(real, fixed))
        for name, loss in zip(self.loss_names, losses, strict=True):
            step.report(name, loss)
        return losses[0] + self.settings.transfer_weight * losses[1] + sum(losses[2:])

    def solve(self, graph: tfgnn.GraphTensor, trained: bool) -> None:
        if self.settings.borrowed_share:
            # Until training ends nothing is lent, or validation would see the last fit's states.
            lends = (degrees(graph, RATED, tfgnn.TARGET)[:, 0] > 0) & trained
            self.borrowed.solve(graph, self.encode(graph).items.embedding, lends)

    def _zeros(self, graph: tfgnn.GraphTensor) -> tf.Tensor:
        return tf.zeros([graph.node_sets[USER].total_size, self.settings.width])


def parts(graph: ModelGraph, settings: TransGRecSettings, seeds: Seeds) -> list[Part]:
    content = [Content(cosine=True, proposes=50)] if settings.blend else []
    return [TransGRecEncoder(graph, settings, seeds), *content]


class TransGRec(Recommender):
    """Retrieves old and brand-new items from implicit feedback and content (arXiv 2005.11724).

        v_i⁰ = W⁰ f_i + z_i,   u_a⁰ = x_a,   (uᴷ, vᴷ) = FusedConv^K(u⁰, v⁰),   v̂_i = T(W⁰ f_i)
        score(a, i) = u_aᴷ · v_iᴷ,   or u_aᴷ · v̂_i for an item with no interactions
        loss = retrieval loss + λ · (‖v̂_i − v_iᴷ‖²,   −ln D(v̂_i),   or their sum)

    `TransGRec.paper` trains with BPR, and T learns from the transfer loss alone. `TransGRec` uses
    a softmax of cosines in which transferred and graph states compete. Neither claims to
    reproduce the paper, whose text and data were not at hand.
    """

    Settings = TransGRecSettings
    spec = ModelSpec(
        parts=parts,
        needs="TransGRec",
        default=default_recipe,
        paper=paper_recipe,
        space={"learning_rate": 3, "temperature": 2, "transfer_weight": 10, "content_dropout": 2.5},
    )
