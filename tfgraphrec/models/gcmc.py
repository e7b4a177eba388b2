"""Graph Convolutional Matrix Completion (van den Berg, Kipf and Welling 2017)."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any

import tensorflow as tf
import tensorflow_gnn as tfgnn
import tensorflow_recommenders as tfrs

from tfgraphrec.data import Data
from tfgraphrec.graph.sampling import Batch
from tfgraphrec.graph.schema import SIDES, States, states_of, with_states
from tfgraphrec.layers.basics import MLP, Dropout, dense
from tfgraphrec.layers.gcmc import (
    Accumulation,
    BilinearDecoder,
    Normalization,
    RatingConv,
    SideChannel,
)
from tfgraphrec.layers.ratings import level_shares
from tfgraphrec.models.ranking import mean_loss
from tfgraphrec.models.rating import RATINGS_AS_PUBLISHED, RatingModel, RatingSettings
from tfgraphrec.models.schedule import MOST_WHOLE_ROWS
from tfgraphrec.models.settings import Count, Share
from tfgraphrec.serving.network import Traits


@dataclasses.dataclass(frozen=True, kw_only=True)
class GCMCSettings(RatingSettings):
    """
    Attributes:
        hidden_width: Of h_i. Stacking gives each level an equal part of it.
        width: Of the embeddings u_i and v_j.
        feature_width: Of the side channel f_i.
        accumulation, normalization, ordinal: See `RatingConv`.
        bases: How many matrices the decoder's levels share.
        dropout: Both of whole nodes and of the dense layer's input.
    """

    hidden_width: Count = 64
    width: Count = 32
    feature_width: Count = 32
    accumulation: Accumulation = "sum"
    normalization: Normalization = "symmetric"
    ordinal: bool = True
    bases: Count = 2
    dropout: Share = 0.15


class GCMC(RatingModel):
    """Predicts ratings with one graph convolution per rating level (arXiv 1706.02263).

        h_i = RatingConv(one-hot ids)         f_i = ReLU(W_1 x_i) + b
        u_i = W [h_i; f_i]                    p(r | i, j) = softmax_r(u_iᵀ Q_r v_j)

    The prediction is the expected rating, and the loss is cross-entropy. `GCMC.paper` is the
    published recipe. `GCMC` hides each step's targets from the encoder, corrects a `first_guess`,
    stops on validation data and has a retrieval head.

    Example:
        >>> train, test = gr.datasets.load("sample").data.split(fractions=(0.9, 0.1))
        >>> model = gr.GCMC(train)
        >>> model.fit(train)
        >>> model.evaluate(test)["rmse"]
    """

    Settings = GCMCSettings
    traits = Traits(predicts="rating")

    @classmethod
    def default_settings(cls, data: Data) -> dict[str, Any]:
        return super().default_settings(data) | {
            "hidden_width": 16 if len(data) <= MOST_WHOLE_ROWS else 8,
            # A fixed prior on the embeddings weighs less as the rows grow.
            "l2": min(15 / len(data), 3e-4),
        }

    @classmethod
    def paper_settings(cls, data: Data) -> dict[str, Any]:
        """The paper has a recipe each for 100 thousand, 1 million and 10 million ratings."""
        sized: dict[str, Any]
        if len(data) > 3_000_000:
            sized = {"dropout": 0.3, "bases": 4, "max_epochs": 20, "batch_size": 10_000}
        elif len(data) > 300_000:
            sized = {"accumulation": "sum", "ordinal": True, "max_epochs": 3500}
        else:
            sized = {"normalization": "left", "max_epochs": 1000}
        return {
            **RATINGS_AS_PUBLISHED,
            "hidden_width": 500,
            "width": 75,
            "feature_width": 10,
            "accumulation": "stack",
            "ordinal": False,
            "dropout": 0.7,
            "averaging": 0.995,
            **sized,
        }

    def build_ranker(self, seed_of: Iterator[int]) -> None:
        settings, levels = self.settings, self.levels
        stacked = settings.accumulation == "stack"
        units = max(settings.hidden_width // len(levels), 1) if stacked else settings.hidden_width
        # Glorot's scale for one matrix over the one-hot ids of both sides.
        nodes = len(self.data.user_ids) + len(self.data.item_ids)
        table = {"stddev": math.sqrt(2 / (nodes + settings.hidden_width)), "l2": settings.l2}
        self.messages = [
            self.node_table(side, units * len(levels), next(seed_of), **table) for side in SIDES
        ]
        self.convolution = RatingConv(
            levels=levels,
            accumulation=settings.accumulation,
            normalization=settings.normalization,
            ordinal=settings.ordinal,
            node_dropout=settings.dropout,
            seed=next(seed_of),
        )
        self.side_channels = [
            self._side_channel(side, seed_of)
            for side in SIDES
            if any(vocabulary.fields for vocabulary in self.view.vocabularies.values())
        ]
        self.dropouts = [Dropout(settings.dropout, seed=next(seed_of)) for _ in SIDES]
        # Users and items share W unless they have more to say than their messages.
        shared = not self.side_channels and not settings.profile
        self.projections = [
            dense(settings.width, next(seed_of), use_bias=False) for _ in range(2 - shared)
        ]
        self.decoder = BilinearDecoder(
            level_count=len(levels), bases=settings.bases, seed=next(seed_of)
        )
        if settings.profile:
            self.level_biases = [MLP([32, len(levels)], seed=next(seed_of)) for _ in SIDES]
            self.guess_gain = self.add_weight("guess_gain", [], initializer="zeros")
        self.ranking_task = tfrs.tasks.Ranking(loss=mean_loss(_cross_entropy))

    def start_weights(self) -> None:
        """Starts the decoder at the first guess, which spares it the first few epochs."""
        if not self.settings.profile:
            return
        self.decoder.mixture.assign(self.decoder.mixture / 20)
        shares = tf.reduce_mean(
            level_shares(self.data.rows.value[:: len(self.data) // 10**5 + 1], self.levels), 1
        )
        for last in (mlp.last for mlp in self.level_biases):
            last.kernel.assign(last.kernel / 20)
            last.bias.assign(tf.math.log(shares + 1e-3) / 2)

    def encode_network(
        self, graph: tfgnn.GraphTensor, profiles: Sequence[tf.Tensor], training: bool
    ) -> tuple[States, States]:
        graph = with_states(graph, {table.node_set_name: table(graph) for table in self.messages})
        hidden = states_of(self.convolution(graph, training=training), *SIDES)
        sides: tuple[States, States] = {}, {}
        for n, (state, states) in enumerate(zip(hidden, sides, strict=True)):
            if self.side_channels:
                state = tf.concat([state, self.side_channels[n](graph)], 1)
            state = self.dropouts[n](state, training=training)
            if profiles:
                state = tf.concat([state, profiles[n]], 1)
                states["level_bias"] = self.level_biases[n](state)
            states["vector"] = self.projections[n % len(self.projections)](state)
        return sides

    def network_ratings(
        self, users: States, items: States, user: tf.Tensor, item: tf.Tensor
    ) -> tf.Tensor:
        return self._expected_rating(self._log_chances(users, items, user, item))

    def network_loss(
        self, users: States, items: States, batch: Batch, training: bool
    ) -> tuple[tf.Tensor, tf.Tensor]:
        log_chances = self._log_chances(users, items, batch["user"], batch["item"])
        loss = self.ranking_task(level_shares(batch["value"], self.levels), log_chances)
        return loss, self._expected_rating(log_chances)

    def _log_chances(
        self, users: States, items: States, user: tf.Tensor, item: tf.Tensor
    ) -> tf.Tensor:
        """ln p(r | user, item), [R, E]."""
        logits = self.decoder(users["vector"], items["vector"], user, item)
        if self.settings.profile:
            biases = tf.gather(users["level_bias"], user) + tf.gather(items["level_bias"], item)
            # Tilting a distribution of unit variance by δ moves its mean by δ.
            guess, levels = (
                (x - self.settings.mean_rating) / self.unit
                for x in (self.first_guess(users, items, user, item), tf.constant(self.levels))
            )
            logits += tf.transpose(biases) + (levels[:, None] * tf.exp(3 * self.guess_gain)) * guess
        return logits - tf.reduce_logsumexp(logits, 0)

    def _expected_rating(self, log_chances: tf.Tensor) -> tf.Tensor:
        return (tf.constant([self.levels]) @ tf.exp(log_chances))[0]

    def _side_channel(self, side: Any, seed_of: Iterator[int]) -> SideChannel:
        settings = self.settings
        size = sum(vocabulary.size for vocabulary in self.view.vocabularies.values())
        features = self.attribute_sum(
            side,
            settings.feature_width,
            next(seed_of),
            mean=settings.plain_features,
            stddev=math.sqrt(2 / (size + settings.feature_width)),
            l2=10 * settings.l2,
        )
        return SideChannel(features, seed=next(seed_of))


def _cross_entropy(shares: tf.Tensor, log_chances: tf.Tensor) -> tf.Tensor:
    return -tf.reduce_sum(shares * log_chances, 0)
