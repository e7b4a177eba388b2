"""The plain recommenders that a graph model has to beat. They need no `fit`."""

import itertools

import numpy as np
import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgraphrec.data import Data
from tfgraphrec.errors import DataError
from tfgraphrec.graph.schema import HAS, ITEM, RATED, States
from tfgraphrec.layers import content
from tfgraphrec.metrics import rmse
from tfgraphrec.models.base import Recommender
from tfgraphrec.models.evaluation import row_uniforms
from tfgraphrec.serving import fallback
from tfgraphrec.serving.network import Traits


def require_item_features(data: Data, model: str) -> None:
    if not data.item_features:
        raise DataError(
            f"{model} needs item content, and this data has none. Pass gr.Data a table items= "
            "with text, tags or vectors, or use LightGCN."
        )


def content_profiles(model: Recommender, graph: tfgnn.GraphTensor, users: tf.Tensor) -> tf.Tensor:
    width = max(model.view.vocabularies[ITEM].size, 1)
    return content.profiles(graph, RATED, content.content_lists(graph, HAS[ITEM]), width, users)


class Popular(Recommender):
    """Lists the items with the most positives; a score is a share of the top item's count."""

    traits = Traits(predicts="affinity", personal=False, described=())


class Biases(Recommender):
    """Predicts mean + b_user + b_item by ridge regression, for ratings or labels.

    The two penalties are chosen on a tenth of the training rows. Lists go by b_item.
    """

    def check_data(self, data: Data) -> None:
        if data.feedback == "implicit":
            raise DataError("Biases needs ratings or labels, and this data has none. Use Popular.")
        rated = data.feedback == "rating"
        self.traits = Traits("rating" if rated else "probability", personal=False, described=())

    def fallback(self) -> fallback.Fallback:
        rows = self.data.rows
        aside = row_uniforms(rows, self.settings.seed) < 0.1
        trial, held = rows.take(~aside), rows.take(aside)

        def error(penalties: tuple[float, float]) -> float:
            fit = fallback.biases(self.view, trial, self.bounds, penalties)
            guesses = fit.mean + fit.user_bias[held.user] + fit.item_bias[held.item]
            return rmse(held.value, np.clip(guesses, *self.bounds))

        best = (8.0, 4.0)
        if min(len(held), len(trial)) >= 20:
            best = min(itertools.product((2.0, 5.0, 15.0), (2.0, 4.0, 10.0)), key=error)
        fit = fallback.biases(self.view, rows, self.bounds, best)
        return fit._replace(item_order=fit.mean + fit.item_bias)


class ContentProfile(Recommender):
    """score(u, i) = (Σ_{j ∈ N(u)} f_j) · f_i, where f is an item's content as a sparse vector.

    Text is weighted by TF-IDF, and each feature has unit length. It scores items that nobody has
    picked yet, and is the baseline for `TransGRec`.
    """

    traits = Traits(predicts="affinity", described=(ITEM,), encodes_on_request=True)

    def check_data(self, data: Data) -> None:
        require_item_features(data, "ContentProfile")

    def encode(self, graph: tfgnn.GraphTensor, training: bool = False) -> tuple[States, States]:
        return {}, {"content": content.content_lists(graph, HAS[ITEM])}

    def encode_on_request(self, graph: tfgnn.GraphTensor, users: tf.Tensor) -> States:
        return {"profile": content_profiles(self, graph, users)}

    def decode(self, users: States, items: States, user: tf.Tensor, item: tf.Tensor) -> tf.Tensor:
        return content.pair_matches(users["profile"], items["content"], user, item)

    def affinities(self, users: States, items: States) -> tf.Tensor:
        return content.all_matches(users["profile"], items["content"])
