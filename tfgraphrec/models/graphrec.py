"""GraphRec (Fan, Ma, Li, He, Zhao, Tang and Yin 2019)."""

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
from tfgraphrec.errors import DataError
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.schema import (
    FOLLOWS,
    RATED,
    SIDES,
    states_of,
    with_states,
)
from tfgraphrec.layers.basics import MLP
from tfgraphrec.layers.graphrec import AttentionPool, OpinionConv, PairMLP
from tfgraphrec.models.recommender import Recommender
from tfgraphrec.models.spec import ModelSpec
from tfgraphrec.parts.baseline_predictor import Scale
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
    RATING_SPACE,
    RatingSettings,
    published_rating_recipe,
    rating_recipe,
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class GraphRecSettings(RatingSettings):
    """
    Attributes:
        width: d, of the embeddings and of all states.
        attention_width: Of the attention networks' hidden layer.
        social: Read the follow graph; without it, the paper's GraphRec-SN.
        opinions: Embed the ratings on the edges; without them, GraphRec-Opinion.
        item_attention, social_attention, user_attention: α, β and μ; without one, a mean.
        dropout: In the user's MLP and the decoder.
        decoder_layers: The decoder's hidden layers.
    """

    width: Count = 16
    attention_width: Count = 8
    social: bool = True
    opinions: bool = True
    item_attention: bool = True
    social_attention: bool = True
    user_attention: bool = True
    dropout: Share = 0.1
    decoder_layers: Count = 1


def default_recipe(data: Data) -> dict[str, Any]:
    # A fixed prior on the embeddings weighs less as the rows grow.
    return rating_recipe(data) | {"l2": 300 / len(data), "patience": 4, "least_steps": 0}


def paper_recipe(data: Data) -> dict[str, Any]:
    return published_rating_recipe(data) | {
        "width": 64,
        "attention_width": 64,
        "dropout": 0.5,
        "decoder_layers": 3,
        "use_features": False,
        "hide_targets": True,
        "optimizer": "rmsprop",
        "patience": 5,
        "max_epochs": 100,
        # The paper takes 128 rows at 0.001. Here a step encodes the whole graph.
        "batch_size": math.ceil(len(data) / 16),
        "learning_rate": 0.003,
    }


class GraphRecAggregator(keras.layers.Layer):
    """The paper's network, as a `RatingNetwork`."""

    def __init__(self, graph: ModelGraph, settings: GraphRecSettings, seeds: Seeds) -> None:
        super().__init__(name="network")
        width, wide, scale = settings.width, max(settings.width, 32), Scale.of(graph.data, settings)
        self.unit, self.social = scale.unit, settings.social
        self.described = tuple(bool(graph.vocabularies[side].fields) for side in SIDES)

        def sizes(name: str, attends: bool) -> dict[str, Any]:
            units = settings.attention_width if attends else 0
            return {"units": width, "attention_units": units, "seed": next(seeds), "name": name}

        self.free = [node_table(graph, s, width, next(seeds), l2=settings.l2) for s in SIDES]
        self.attributes = [
            attribute_sum(graph, s, width, next(seeds), l2=settings.l2) for s in SIDES
        ]
        levels = scale.levels if settings.opinions else scale.levels[:1]
        self.item_aggregation = OpinionConv(
            levels=levels, **sizes("item_aggregation", settings.item_attention)
        )
        self.user_aggregation = OpinionConv(
            levels=levels,
            receiver_tag=tfgnn.TARGET,
            **sizes("user_aggregation", settings.user_attention),
        )
        if settings.social:
            self.social_aggregation = AttentionPool(
                **sizes("social_aggregation", settings.social_attention)
            )
        dropout, widths = settings.dropout, [wide] * settings.decoder_layers
        self.user_mlp = MLP([wide, wide], dropout=dropout, seed=next(seeds), name="user_mlp")
        self.decoder = PairMLP(widths=widths, dropout=dropout, seed=next(seeds), name="decoder")
        self.task = ranking_task(tf.math.squared_difference)

    def encode(
        self, graph: tfgnn.GraphTensor, profiles: Sequence[tf.Tensor], training: bool
    ) -> Encoded:
        graph, features = self.embed(graph)
        user = [self.item_aggregation(graph, edge_set_name=RATED)]
        item = [self.user_aggregation(graph, edge_set_name=RATED)]
        if self.social:
            user.append(self.social_aggregation(graph, edge_set_name=FOLLOWS, messages=user[0]))
        for n, inputs in enumerate((user, item)):
            inputs += [features[n], profiles[n]] if self.described[n] else [profiles[n]]
        users = self.user_mlp(tf.concat(user, 1), training=training)
        return Encoded(States(users), States(tf.concat(item, 1)))

    def embed(self, graph: tfgnn.GraphTensor) -> tuple[tfgnn.GraphTensor, list[tf.Tensor]]:
        """`graph` with p and q as hidden states, and the parts of them that come from features."""
        features = [attributes(graph) for attributes in self.attributes]
        states = {side: self.free[n](graph) + features[n] for n, side in enumerate(SIDES)}
        return with_states(graph, states), features

    def predict(
        self, states: Encoded, pairs: Pairs, baseline: tf.Tensor, training: bool = False
    ) -> tf.Tensor:
        users = tf.gather(states.users.embedding, pairs.user)
        items = tf.gather(states.items.embedding, pairs.item)
        return baseline + self.unit * self.decoder(users, items, training=training)

    def fit(self, states: Encoded, step: Step, baseline: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        ratings = self.predict(states, step.pairs, baseline, training=True)
        return self.task(step.value / self.unit, ratings / self.unit), ratings


def parts(graph: ModelGraph, settings: GraphRecSettings, seeds: Seeds) -> list[Part]:
    predictor = RatingPredictor(GraphRecAggregator(graph, settings, seeds), graph, settings, seeds)
    return [predictor, *retrieval_heads(graph, settings, seeds)]


class GraphRec(Recommender):
    """Predicts ratings from a user's items and friends, and an item's raters (arXiv 1902.07243).

        h_i^I = Att_α({MLP([q_a; e_r])} over i's items a, p_i)        item aggregation
        h_i^S = Att_β({h_o^I} over i's friends o, p_i)                social aggregation
        z_j   = Att_μ({MLP([p_t; e_r])} over j's raters t, q_j)       user aggregation
        r̂_ij  = wᵀ MLP([MLP([h_i^I; h_i^S]); z_j])

    Both recipes hide each step's targets from the encoder. `GraphRec` also reads features and
    rating profiles, and predicts only what is left after a baseline predictor.
    """

    Settings = GraphRecSettings
    spec = ModelSpec(
        parts=parts,
        needs="GraphRec",
        predicts="rating",
        default=default_recipe,
        paper=paper_recipe,
        space=RATING_SPACE | {"width": 2},
    )

    def attention(self, user: Any) -> pd.DataFrame:
        """A user's attention to each of their items (α) and friends (β): kind, name, weight."""
        position = int(self.data.user_ids.positions([user])[0])
        if position < 0:
            raise DataError(f"The model does not know user {user!r}.")
        network = self.parts["predictor"].network
        graph, _ = network.embed(self.graph.tensor)
        users, items = states_of(graph, *SIDES)
        rated = self.data.edges.take(self.data.edges.user == position)
        messages, order = network.item_aggregation.messages(items, rated.item, rated.value)
        alpha = network.item_aggregation.pool.attention(users[position], tf.gather(messages, order))
        found = [("item", self.data.item_ids.values[rated.item], alpha)]
        if self.settings.social:
            friends = self.data.links[self.data.links[:, 0] == position, 1]
            messages = tf.gather(network.item_aggregation(graph, edge_set_name=RATED), friends)
            beta = network.social_aggregation.attention(users[position], messages)
            found.append(("friend", self.data.user_ids.values[friends], beta))
        frames = [
            pd.DataFrame(
                {"kind": kind, "name": names.astype(object), "weight": np.asarray(weights)}
            )
            for kind, names, weights in found
        ]
        return pd.concat(frames).sort_values(["kind", "weight"], ascending=False, ignore_index=True)
