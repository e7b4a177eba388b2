"""TransGRec (Wu, Yang, Chen, Lian, Hong and Wang 2020)."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgraphrec.data import Data, Rows
from tfgraphrec.graph.sampling import Batch, plain_python
from tfgraphrec.graph.schema import (
    ATTRIBUTE,
    HAS,
    ITEM,
    RATED,
    SIDES,
    USER,
    WEIGHT,
    States,
    states_of,
    with_states,
    with_weights,
)
from tfgraphrec.graph.vocabulary import Vocabulary
from tfgraphrec.layers import content
from tfgraphrec.layers.basics import Dropout
from tfgraphrec.layers.propagation import degrees
from tfgraphrec.layers.transgrec import BorrowedStates, Discriminator, FusedConv, TransferNetwork
from tfgraphrec.models.baselines import content_profiles, require_item_features
from tfgraphrec.models.callbacks import Monitor
from tfgraphrec.models.evaluation import HeldOut, known, row_uniforms
from tfgraphrec.models.optimizers import build_optimizer
from tfgraphrec.models.retrieval import RetrievalModel, RetrievalSettings, temperature_for
from tfgraphrec.models.settings import AS_PUBLISHED, Amount, Count, Share, Whole
from tfgraphrec.models.training import VALIDATION_K
from tfgraphrec.serving.caller import ListRequest
from tfgraphrec.serving.network import Traits

_ITEMS_SET_ASIDE = 0.05
# A borrowed state is a mean, and so near many users: at full length, new items would crowd lists.
_BORROWED_LENGTH = 0.8


@dataclasses.dataclass(frozen=True, kw_only=True)
class TransGRecSettings(RetrievalSettings):
    """
    Attributes:
        transfer: The loss that ties the transfer network to the graph's item states.
        transfer_weight: λ, that loss's weight.
        width: Of all states.
        depth: K, the number of propagation layers.
        transform: Give each layer its W and σ.
        user_embeddings: Give each user a free embedding x_a.
        transferred_share: The share of items that a step ranks by their transferred state, in
            the same list as the others. That trains T to rank, and puts both on one scale.
        content_dropout: The chance that a step leaves out one word, tag or axis of an item.
        direct_weight: Of the cosine between the user's summed content and the item's, which is
            added to the score. It recalls the rare words that a state is too narrow to keep.
        borrowed_share: How much of a new item's served state comes from `BorrowedStates`.
    """

    transfer: Literal["euclidean", "adversarial"] = "euclidean"
    transfer_weight: Amount = 0.1
    width: Count = 256
    depth: Whole = 1
    transform: bool = False
    user_embeddings: bool = False
    transferred_share: Share = 0.5
    content_dropout: Share = 0.2
    direct_weight: Amount = 0.0
    borrowed_share: Share = 0.0


class TransGRec(RetrievalModel):
    """Retrieves old and brand-new items from implicit feedback and content (arXiv 2005.11724).

        v_i⁰ = W⁰ f_i + z_i,   u_a⁰ = x_a,   (uᴷ, vᴷ) = FusedConv^K(u⁰, v⁰),   v̂_i = T(W⁰ f_i)
        score(a, i) = u_aᴷ · v_iᴷ,   or u_aᴷ · v̂_i for an item with no interactions
        loss = retrieval loss + λ · (‖v̂_i − v_iᴷ‖²   or   −ln D(v̂_i))

    `TransGRec.paper` trains with BPR, and T learns from the transfer loss alone. `TransGRec` uses
    a softmax of cosines in which transferred and graph states compete. Neither claims to
    reproduce the paper, whose text and data were not at hand.
    """

    Settings = TransGRecSettings

    @property
    def traits(self) -> Traits:  # type: ignore[override]
        direct = self.settings.direct_weight > 0
        return Traits(predicts="affinity", described=(ITEM,), encodes_on_request=direct)

    @classmethod
    def default_settings(cls, data: Data) -> dict[str, Any]:
        # A wide state keeps rare words apart, but every item pays for it in every step.
        items = len(data.item_ids)
        wordy = Vocabulary.learn(data.item_features, plain=False).size > 5000
        return {
            "batch_size": math.ceil(len(data) / 8),
            "direct_weight": 1.0 * wordy,
            "borrowed_share": 0.5 * wordy,
            "thinning": 0.0,
            "patience": 4,
            "least_steps": 0,
            "width": 512 if 2000 < items < 50_000 else 128,
            # With no popularity term beside them, the cosines have more to say.
            "temperature": temperature_for(data) * 4 / 7,
        }

    @classmethod
    def paper_settings(cls, data: Data) -> dict[str, Any]:
        return AS_PUBLISHED | {
            "loss": "bpr",
            "width": 64,
            "depth": 2,
            "transform": True,
            "user_embeddings": True,
            "transferred_share": 0.0,
            "content_dropout": 0.0,
            "plain_features": False,
            "l2": 0.01,
            "learning_rate": 0.003,
            "batch_size": math.ceil(len(data) / 16),
            "patience": 5,
        }

    @property
    def loss_names(self) -> tuple[str, ...]:
        return ("retrieval_loss", "transfer_loss", "discriminator_loss")[: 2 + self._adversarial]

    def check_data(self, data: Data) -> None:
        require_item_features(data, "TransGRec")
        if not self.settings.use_features:
            raise ValueError(
                "TransGRec cannot do without features. LightGCN is the model for that."
            )

    def build_encoder(self, seed_of: Iterator[int]) -> None:
        settings, width = self.settings, self.settings.width
        self.content = self.attribute_sum(ITEM, width, next(seed_of))
        self.content_dropout = Dropout(settings.content_dropout, seed=next(seed_of))
        sides = SIDES if settings.user_embeddings else SIDES[1:]
        self.tables = {s: self.node_table(s, width, next(seed_of), stddev=0.01) for s in sides}
        self.convolutions = [
            FusedConv(units=width if settings.transform else None) for _ in range(settings.depth)
        ]
        self.transfer = TransferNetwork(units=width, hidden_units=64, seed=next(seed_of))
        if settings.borrowed_share:
            tokens = self.view.vocabularies[ITEM].size
            self.borrowed = BorrowedStates(HAS[ITEM], ATTRIBUTE[ITEM], tokens, width)
        if self._adversarial:
            self.discriminator = Discriminator(hidden_units=64, seed=next(seed_of))
            self.discriminator(tf.zeros([1, width]))

    def encode(self, graph: tfgnn.GraphTensor, training: bool = False) -> tuple[States, States]:
        if training:
            kept = self.content_dropout(graph.edge_sets[HAS[ITEM]][WEIGHT], training=True)
            graph = with_weights(graph, {HAS[ITEM]: kept})
        embedded = self.content(graph)
        free = {USER: self._zeros(graph)} | {s: table(graph) for s, table in self.tables.items()}
        graph = with_states(graph, {USER: free[USER], ITEM: embedded + free[ITEM]})
        items = {}
        if self.settings.direct_weight:
            items["content"] = content.content_lists(graph, HAS[ITEM])
        for depth, convolution in enumerate(self.convolutions):
            (items[f"layer_{depth}"],) = states_of(graph, ITEM)
            graph = convolution(graph)
        user, graph_state, transferred = map(
            self.scaled, (*states_of(graph, USER, ITEM), self.transfer(embedded))
        )
        in_graph = degrees(graph, RATED, tfgnn.TARGET) > 0
        if training:
            draws = tf.random.uniform(tf.shape(in_graph), seed=self.settings.seed + 21)
            in_graph &= draws >= self.settings.transferred_share
            items |= {"graph_state": graph_state, "transferred": transferred}
        elif share := self.settings.borrowed_share:
            borrowed = self.borrowed(graph)
            given_up = share * tf.reduce_sum(tf.square(borrowed), 1, keepdims=True)
            transferred = (1 - given_up) * transferred + share * _BORROWED_LENGTH * borrowed
        return {"embedding": user}, items | {
            "embedding": tf.where(in_graph, graph_state, transferred)
        }

    def prepare_weights(self) -> None:
        if self.settings.borrowed_share:  # Validation must not see the last fit's states.
            self.borrowed.set_weights([np.zeros(self.borrowed.weights[0].shape, np.float32)])

    def finish_weights(self) -> None:
        if self.settings.borrowed_share:
            graph = self.view.graph
            lends = degrees(graph, RATED, tfgnn.TARGET)[:, 0] > 0
            self.borrowed.solve(graph, self.encode(graph)[1]["embedding"], lends)

    def encode_visitors(self, graph: tfgnn.GraphTensor) -> States:
        user = self._zeros(graph)
        for depth, convolution in enumerate(self.convolutions):
            states = {USER: user, ITEM: graph.node_sets[ITEM][f"layer_{depth}"]}
            (user,) = states_of(convolution(with_states(graph, states)), USER)
        return {"embedding": self.scaled(user)}

    def encode_on_request(self, graph: tfgnn.GraphTensor, users: tf.Tensor) -> States:
        if not self.settings.direct_weight:
            return {}
        # Each of an item's features has unit length.
        scale = self.settings.direct_weight / math.sqrt(len(self.data.item_features))
        return {"profile": scale * tf.math.l2_normalize(content_profiles(self, graph, users), 1)}

    def decode(self, users: States, items: States, user: tf.Tensor, item: tf.Tensor) -> tf.Tensor:
        scores = super().decode(users, items, user, item)
        if "profile" in users:
            scores += content.pair_matches(users["profile"], items["content"], user, item)
        return scores

    def affinities(self, users: States, items: States) -> tf.Tensor:
        scores = super().affinities(users, items)
        if "profile" in users:
            scores += content.all_matches(users["profile"], items["content"])
        return scores

    def compute_loss(self, batch: Batch, training: bool = False) -> tf.Tensor:
        users, items = self.encode(self.training_graph(batch, training), training=True)
        retrieval = self.retrieval_loss(users["embedding"], items["embedding"], batch, self.tables)
        real, transferred = self._transfer_pairs(items, batch)
        if self._adversarial:
            transfer = self.discriminator.fooling_loss(transferred)
        else:
            transfer = tf.reduce_mean(tf.reduce_sum((transferred - real) ** 2, 1))
        self.report("retrieval_loss", retrieval, batch)
        return retrieval + self.settings.transfer_weight * self.report(
            "transfer_loss", transfer, batch
        )

    def compile(self, optimizer: Any = None, **options: Any) -> None:
        super().compile(optimizer, **options)
        if self._adversarial:
            with self.distribute_strategy.scope():
                self._discriminator_optimizer = self.make_optimizer()

    def build_optimizers(self) -> None:
        super().build_optimizers()
        if self._adversarial:
            build_optimizer(self._discriminator_optimizer, self.discriminator.trainable_weights)

    @plain_python
    def train_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        if self._adversarial:
            _, items = self.encode(self.training_graph(batch, True), training=True)
            pairs = self._transfer_pairs(items, batch)
            with tf.GradientTape() as tape:
                loss = self.report("discriminator_loss", self.discriminator.loss(*pairs), batch)
            self.descend(
                self._discriminator_optimizer,
                tape,
                loss,
                self.discriminator.trainable_weights,
                batch,
            )
        return super().train_step(batch)

    def main_weights(self) -> list[tf.Variable]:
        theirs = {w.ref() for w in self.discriminator.weights} if self._adversarial else set()
        return [weight for weight in self.trainable_variables if weight.ref() not in theirs]

    def rows_to_set_aside(self, rows: Rows) -> np.ndarray:
        by_item = dataclasses.replace(rows, user=np.zeros_like(rows.user))
        whole_items = row_uniforms(by_item, self.settings.seed + 1) < _ITEMS_SET_ASIDE
        return super().rows_to_set_aside(rows) | whole_items

    def validate(self, held_out: HeldOut) -> dict[str, float]:
        """Adds NDCG among the held-out items that have no interactions, and the mean of both."""
        logs, count = super().validate(held_out), len(self.data.item_ids)
        new = np.isin(np.arange(count), known(held_out.rows.item, count))
        new[self.data.edges.item] = False
        among_new = held_out.list_metrics(self.caller(), ListRequest(VALIDATION_K, new), 3000)
        name = f"ndcg@{VALIDATION_K}"
        if name in among_new:
            logs[f"new_{name}"] = among_new[name]
        if name in logs:
            logs[f"mean_{name}"] = (logs[name] + among_new.get(name, logs[name])) / 2
        return logs

    def monitors(self) -> list[Monitor]:
        return [Monitor(f"mean_ndcg@{VALIDATION_K}", True, list(self.parameters.values()))]

    @property
    def _adversarial(self) -> bool:
        return self.settings.transfer == "adversarial"

    def _zeros(self, graph: tfgnn.GraphTensor) -> tf.Tensor:
        return tf.zeros([graph.node_sets[USER].total_size, self.settings.width])

    @staticmethod
    def _transfer_pairs(items: States, batch: Batch) -> tuple[tf.Tensor, tf.Tensor]:
        """The batch's items' graph states, which the transfer must not drag along, and v̂."""
        item, _ = tf.unique(batch["item"])
        real = tf.stop_gradient(tf.gather(items["graph_state"], item))
        return real, tf.gather(items["transferred"], item)
