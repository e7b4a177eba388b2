"""Graph Convolutional Matrix Completion (van den Berg, Kipf and Welling 2017)."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf
import tensorflow_gnn as tfgnn
import tf_keras as keras

from tfgraphrec.data import Data
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.schema import (
    SIDES,
    states_of,
    with_states,
)
from tfgraphrec.layers.basics import Dropout, dense
from tfgraphrec.layers.gcmc import (
    Accumulation,
    BilinearDecoder,
    Normalization,
    RatingConv,
    SideChannel,
)
from tfgraphrec.layers.ratings import level_shares, tilted
from tfgraphrec.models import inputs
from tfgraphrec.models.recommender import Recommender
from tfgraphrec.models.spec import ModelSpec
from tfgraphrec.parts.baseline_predictor import LevelOffsets, Scale
from tfgraphrec.parts.part import (
    Encoded,
    Pairs,
    Part,
    Seeds,
    States,
)
from tfgraphrec.parts.ratings import RatingPredictor
from tfgraphrec.parts.retrieval import retrieval_heads
from tfgraphrec.parts.step import Step, ranking_task
from tfgraphrec.parts.tables import attribute_sum, node_table
from tfgraphrec.recipes.settings import Count, Share
from tfgraphrec.recipes.shared import (
    MOST_WHOLE_ROWS,
    RATING_SPACE,
    RatingSettings,
    published_rating_recipe,
    rating_recipe,
)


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


def default_recipe(data: Data) -> dict[str, Any]:
    return rating_recipe(data) | {
        "hidden_width": 16 if len(data) <= MOST_WHOLE_ROWS else 8,
        # A fixed prior on the embeddings weighs less as the rows grow.
        "l2": min(15 / len(data), 3e-4),
    }


def paper_recipe(data: Data) -> dict[str, Any]:
    """The paper has a recipe each for 100 thousand, 1 million and 10 million ratings."""
    sized: dict[str, Any]
    if len(data) > 3_000_000:
        sized = {"dropout": 0.3, "bases": 4, "max_epochs": 20, "batch_size": 10_000}
    elif len(data) > 300_000:
        sized = {"accumulation": "sum", "ordinal": True, "max_epochs": 3500}
    else:
        sized = {"normalization": "left", "max_epochs": 1000}
    return {
        **published_rating_recipe(data),
        "hidden_width": 500,
        "width": 75,
        "feature_width": 10,
        "accumulation": "stack",
        "ordinal": False,
        "dropout": 0.7,
        "averaging": 0.995,
        **sized,
    }


class GCMCAutoencoder(keras.layers.Layer):
    """The paper's network, as a `RatingNetwork`. A node's detail is its bias for each level."""

    def __init__(self, graph: ModelGraph, settings: GCMCSettings, seeds: Seeds) -> None:
        super().__init__(name="network")
        data, scale = graph.data, Scale.of(graph.data, settings)
        self.levels = levels = scale.levels
        stacked = settings.accumulation == "stack"
        units = max(settings.hidden_width // len(levels), 1) if stacked else settings.hidden_width
        # Glorot's scale for one matrix over the one-hot ids of both sides.
        stddev = math.sqrt(2 / (len(data.user_ids) + len(data.item_ids) + settings.hidden_width))
        self.messages = [
            node_table(graph, side, units * len(levels), next(seeds), stddev=stddev, l2=settings.l2)
            for side in SIDES
        ]
        self.convolution = RatingConv(
            levels=levels,
            accumulation=settings.accumulation,
            normalization=settings.normalization,
            ordinal=settings.ordinal,
            node_dropout=settings.dropout,
            seed=next(seeds),
            name="convolution",
        )
        described = any(vocabulary.fields for vocabulary in graph.vocabularies.values())
        self.side_channels = [_side_channel(graph, s, settings, seeds) for s in SIDES if described]
        self.dropouts = [Dropout(settings.dropout, seed=next(seeds)) for _ in SIDES]
        # Users and items share W unless they have more inputs than their messages.
        self.projections = [
            dense(settings.width, next(seeds), use_bias=False, name=f"projection_{n}")
            for n in range(2 if described or settings.profile else 1)
        ]
        self.decoder = BilinearDecoder(
            level_count=len(levels), bases=settings.bases, seed=next(seeds), name="decoder"
        )
        self.offsets = LevelOffsets(scale, data.rows.value, seeds) if settings.profile else None
        if self.offsets:  # Starting at the baseline predictor spares it the first few epochs.
            self.decoder.build(tf.TensorShape([None, settings.width]))
            self.decoder.built = True
            self.decoder.mixture.assign(self.decoder.mixture / 20)
        self.task = ranking_task(lambda shares, logs: -tf.reduce_sum(shares * logs, 0))

    def encode(
        self, graph: tfgnn.GraphTensor, profiles: Sequence[tf.Tensor], training: bool
    ) -> Encoded:
        graph = with_states(graph, {table.node_set_name: table(graph) for table in self.messages})
        sides = []
        for n, state in enumerate(states_of(self.convolution(graph, training=training), *SIDES)):
            if self.side_channels:
                state = tf.concat([state, self.side_channels[n](graph)], 1)
            state = tf.concat([self.dropouts[n](state, training=training), profiles[n]], 1)
            embedding = self.projections[n % len(self.projections)](state)
            sides.append(States(embedding, self.offsets.biases[n](state) if self.offsets else ()))
        return Encoded(*sides)

    def predict(self, states: Encoded, pairs: Pairs, baseline: tf.Tensor) -> tf.Tensor:
        return self._expected_rating(self.log_chances(states, pairs, baseline))

    def fit(self, states: Encoded, step: Step, baseline: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        log_chances = self.log_chances(states, step.pairs, baseline)
        loss = self.task(level_shares(step.value, self.levels), log_chances)
        return loss, self._expected_rating(log_chances)

    def log_chances(self, states: Encoded, pairs: Pairs, baseline: tf.Tensor) -> tf.Tensor:
        """ln p(r | user, item), [R, P]."""
        users, items = states
        logits = self.decoder(users.embedding, items.embedding, *pairs[:2], distinct=pairs.distinct)
        if self.offsets:
            logits += self.offsets(users.detail, items.detail, pairs, baseline)
        return logits - tf.reduce_logsumexp(logits, 0)

    def _expected_rating(self, log_chances: tf.Tensor) -> tf.Tensor:
        return (tf.constant([self.levels]) @ tf.exp(log_chances))[0]


def _side_channel(
    graph: ModelGraph, side: str, settings: GCMCSettings, seeds: Seeds
) -> SideChannel:
    width, size = settings.feature_width, sum(x.size for x in graph.vocabularies.values())
    options = {"stddev": math.sqrt(2 / (size + width)), "l2": 10 * settings.l2, "name": "features"}
    features = attribute_sum(
        graph, side, width, next(seeds), mean=settings.plain_features, **options
    )
    return SideChannel(features, seed=next(seeds), name=f"{side}_side_channel")


def parts(graph: ModelGraph, settings: GCMCSettings, seeds: Seeds) -> list[Part]:
    predictor = RatingPredictor(GCMCAutoencoder(graph, settings, seeds), graph, settings, seeds)
    return [predictor, *retrieval_heads(graph, settings, seeds)]


class GCMC(Recommender):
    """Predicts ratings with one graph convolution per rating level (arXiv 1706.02263).

        h_i = RatingConv(one-hot ids)         f_i = ReLU(W_1 x_i) + b
        u_i = W [h_i; f_i]                    p(r | i, j) = softmax_r(u_iᵀ Q_r v_j)

    The prediction is the expected rating, and the loss is cross-entropy. `GCMC.paper` is the
    published recipe. `GCMC` hides each step's targets from the encoder, corrects a baseline
    predictor, stops on validation data and has a retrieval head.

    Example:
        >>> train, test = gr.datasets.load("sample").data.split(fractions=(0.9, 0.1))
        >>> model = gr.GCMC(train)
        >>> model.fit(train)
        >>> model.evaluate(test)["rmse"]
    """

    Settings = GCMCSettings
    spec = ModelSpec(
        parts=parts,
        needs="GCMC",
        predicts="rating",
        default=default_recipe,
        paper=paper_recipe,
        space=RATING_SPACE | {"hidden_width": 4},
    )

    def rating_distribution(self, pairs: Any) -> pd.DataFrame:
        """The chance of each rating level: a column per level, and a row per pair, in row order.

        It is the decoder's distribution, tilted so that its mean is what `predict` gives.
        """
        pairs = inputs.as_table(pairs)
        part, (rows, _), means = (
            self.parts["predictor"],
            inputs.pairs(self.data, pairs),
            self.predict(pairs),
        )
        users, items = self.runner().pipeline.cache.read().states[0]
        levels = part.scale.levels
        # A pair with an unknown id starts from how common each level is.
        usual = tf.reduce_mean(level_shares(self.data.rows.value, levels), 1)
        logs = np.tile(np.log(usual + 1e-6), (len(rows), 1))
        known = np.flatnonzero(
            (rows.user < len(users.embedding)) & (rows.item < len(items.embedding))
        )
        for at in np.array_split(known, len(known) // 2**16 + 1) if len(known) else ():
            asked = Pairs(tf.constant(rows.user[at]), tf.constant(rows.item[at]))
            logs[at] = tf.transpose(
                part.network.log_chances(*part.network_inputs(users, items, asked))
            )
        return pd.DataFrame(tilted(logs, levels, means), columns=pd.Index(levels, name="rating"))
