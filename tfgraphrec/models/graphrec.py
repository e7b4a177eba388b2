"""GraphRec (Fan, Ma, Li, He, Zhao, Tang and Yin 2019)."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf
import tensorflow_gnn as tfgnn
import tensorflow_recommenders as tfrs
import tf_keras as keras

from tfgraphrec.data import Data
from tfgraphrec.errors import DataError
from tfgraphrec.graph.sampling import Batch
from tfgraphrec.graph.schema import FOLLOWS, RATED, SIDES, States, states_of, with_states
from tfgraphrec.layers.basics import MLP
from tfgraphrec.layers.graphrec import AttentionPool, OpinionConv, PairMLP
from tfgraphrec.models.ranking import mean_loss
from tfgraphrec.models.rating import RATINGS_AS_PUBLISHED, RatingModel, RatingSettings
from tfgraphrec.models.settings import Count, Share
from tfgraphrec.serving.network import Traits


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


class GraphRec(RatingModel):
    """Predicts ratings from a user's items and friends, and an item's raters (arXiv 1902.07243).

        h_i^I = Att_α({MLP([q_a; e_r])} over i's items a, p_i)        item aggregation
        h_i^S = Att_β({h_o^I} over i's friends o, p_i)                social aggregation
        z_j   = Att_μ({MLP([p_t; e_r])} over j's raters t, q_j)       user aggregation
        r̂_ij  = wᵀ MLP([MLP([h_i^I; h_i^S]); z_j])

    Both recipes hide each step's targets from the encoder. `GraphRec` also reads features and
    rating profiles, and predicts only what is left after a `first_guess`.
    """

    Settings = GraphRecSettings

    @property
    def traits(self) -> Traits:  # type: ignore[override]
        return Traits(predicts="rating", social=self.settings.social)

    @classmethod
    def default_settings(cls, data: Data) -> dict[str, Any]:
        rows = len(data)
        # A fixed prior on the embeddings weighs less as the rows grow.
        return super().default_settings(data) | {"l2": 300 / rows, "patience": 4, "least_steps": 0}

    @classmethod
    def paper_settings(cls, data: Data) -> dict[str, Any]:
        return RATINGS_AS_PUBLISHED | {
            "width": 64,
            "attention_width": 64,
            "dropout": 0.5,
            "decoder_layers": 3,
            "use_features": False,
            "hide_targets": True,
            "patience": 5,
            "max_epochs": 100,
            # The paper takes 128 rows at 0.001. Here a step encodes the whole graph.
            "batch_size": math.ceil(len(data) / 16),
            "learning_rate": 0.003,
        }

    def check_data(self, data: Data) -> None:
        super().check_data(data)
        if self.settings.social and not len(data.links):
            raise DataError(
                "GraphRec needs a follow graph, and this data has none. Pass gr.Data a table "
                "social=, or use GCMC. GraphRec(data, social=False) does without."
            )

    def make_optimizer(self) -> Any:
        if self.settings.recipe == "paper":
            return keras.optimizers.legacy.RMSprop(self.settings.learning_rate)
        return super().make_optimizer()

    def build_ranker(self, seed_of: Iterator[int]) -> None:
        settings, width = self.settings, self.settings.width

        def sizes(attends: bool) -> dict[str, Any]:
            units = settings.attention_width if attends else 0
            return {"units": width, "attention_units": units, "seed": next(seed_of)}

        self.free = [self.node_table(s, width, next(seed_of), l2=settings.l2) for s in SIDES]
        self.attributes = [
            self.attribute_sum(s, width, next(seed_of), l2=settings.l2) for s in SIDES
        ]
        levels = self.levels if settings.opinions else self.levels[:1]
        self.item_aggregation = OpinionConv(levels=levels, **sizes(settings.item_attention))
        self.user_aggregation = OpinionConv(
            levels=levels, receiver_tag=tfgnn.TARGET, **sizes(settings.user_attention)
        )
        if settings.social:
            self.social_aggregation = AttentionPool(**sizes(settings.social_attention))
        wide = max(width, 32)
        self.user_mlp = MLP([wide, wide], dropout=settings.dropout, seed=next(seed_of))
        self.decoder = PairMLP(
            widths=[wide] * settings.decoder_layers,
            dropout=settings.dropout,
            seed=next(seed_of),
        )
        self.ranking_task = tfrs.tasks.Ranking(loss=mean_loss(tf.math.squared_difference))

    def encode_network(
        self, graph: tfgnn.GraphTensor, profiles: Sequence[tf.Tensor], training: bool
    ) -> tuple[States, States]:
        graph, described = self._embed(graph)
        user = [self.item_aggregation(graph, edge_set_name=RATED)]
        item = [self.user_aggregation(graph, edge_set_name=RATED)]
        if self.settings.social:
            friend = graph.edge_sets[FOLLOWS].adjacency.target
            user.append(
                self.social_aggregation(
                    graph, edge_set_name=FOLLOWS, messages=user[0], message_of_edge=friend
                )
            )
        for parts, side, features in zip((user, item), SIDES, described, strict=True):
            parts += [features] if self.view.vocabularies[side].fields else []
        vector = self.user_mlp(tf.concat([*user, *profiles[:1]], 1), training=training)
        return {"vector": vector}, {"vector": tf.concat([*item, *profiles[1:]], 1)}

    def network_ratings(
        self, users: States, items: States, user: tf.Tensor, item: tf.Tensor, training: bool = False
    ) -> tf.Tensor:
        pair = tf.gather(users["vector"], user), tf.gather(items["vector"], item)
        residual = self.unit * self.decoder(*pair, training=training)
        return self.first_guess(users, items, user, item) + residual

    def network_loss(
        self, users: States, items: States, batch: Batch, training: bool
    ) -> tuple[tf.Tensor, tf.Tensor]:
        ratings = self.network_ratings(users, items, batch["user"], batch["item"], training)
        return self.ranking_task(batch["value"] / self.unit, ratings / self.unit), ratings

    def attention(self, user: Any) -> pd.DataFrame:
        """A user's attention to each of their items (α) and friends (β): kind, name, weight."""
        position = int(self.data.user_ids.positions([user])[0])
        if position < 0:
            raise DataError(f"The model does not know user {user!r}.")
        graph, _ = self._embed(self.view.graph)
        users, items = states_of(graph, *SIDES)
        rated = self.data.edges.take(self.data.edges.user == position)
        messages, order = self.item_aggregation.messages(items, rated.item, rated.value)
        alpha = self.item_aggregation.pool.attention(users[position], tf.gather(messages, order))
        parts = [("item", self.data.item_ids.values[rated.item], alpha)]
        if self.settings.social:
            friends = self.data.links[self.data.links[:, 0] == position, 1]
            messages = tf.gather(self.item_aggregation(graph, edge_set_name=RATED), friends)
            beta = self.social_aggregation.attention(users[position], messages)
            parts.append(("friend", self.data.user_ids.values[friends], beta))
        frames = [
            pd.DataFrame(
                {"kind": kind, "name": names.astype(object), "weight": np.asarray(weights)}
            )
            for kind, names, weights in parts
        ]
        return pd.concat(frames).sort_values(["kind", "weight"], ascending=False, ignore_index=True)

    def _embed(self, graph: tfgnn.GraphTensor) -> tuple[tfgnn.GraphTensor, list[tf.Tensor]]:
        """`graph` with p and q as hidden states, and the parts of them that come from features."""
        described = [attributes(graph) for attributes in self.attributes]
        states = {side: self.free[n](graph) + described[n] for n, side in enumerate(SIDES)}
        return with_states(graph, states), described
