"""The plain recommenders that a graph model has to beat. They need no `fit`."""

import itertools

import numpy as np

from tfgraphrec.graph.item_edges import picked_with
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.metrics import rmse
from tfgraphrec.models.recommender import Recommender
from tfgraphrec.models.spec import ModelSpec
from tfgraphrec.parts.assembly import EVERY_EVENT
from tfgraphrec.parts.content import Content
from tfgraphrec.parts.habits import Habits
from tfgraphrec.parts.neighbours import Neighbours
from tfgraphrec.parts.part import Part, Seeds
from tfgraphrec.parts.prior import Predicts, Prior, bounds_of, ridge_prior
from tfgraphrec.parts.retrieval import SHORT_LIST
from tfgraphrec.parts.trend import Trend
from tfgraphrec.recipes.settings import Settings
from tfgraphrec.training.hold_out import row_uniforms


def _no_parts(*_: object) -> list[Part]:
    return []


def _tie_breaker(settings: Settings) -> Trend:
    return Trend(settings, SHORT_LIST, {"share": 0.001})


class Popular(Recommender):
    """Lists the items with the most positives; a score is a share of the top item's count."""

    spec = ModelSpec(parts=_no_parts, needs="Popular", default=lambda data: {"half_life": 0})


class Trending(Recommender):
    """Lists the recent best sellers: like `Popular`, but a positive fades with `half_life`."""

    spec = ModelSpec(parts=_no_parts, needs="Trending")


def _regulars(graph: ModelGraph, settings: Settings, seeds: Seeds) -> list[Part]:
    return [Habits(settings, SHORT_LIST, {"regular": 1.0}), _tie_breaker(settings)]


class BuyAgain(Recommender):
    """Lists a user's own items by their fading count, and then what is trending.

    Ask it with `exclude_seen=False`, or only the second part of that is left.
    """

    spec = ModelSpec(parts=_regulars, needs="BuyAgain")


def _neighbours(graph: ModelGraph, settings: Settings, seeds: Seeds) -> list[Part]:
    options = {"depth": 512, "proposes": SHORT_LIST, "initial": {"closeness_all": 1.0}}
    neighbours = Neighbours("picked_with", picked_with, ["closeness"], EVERY_EVENT, **options)  # type: ignore[arg-type]
    return [neighbours, _tie_breaker(settings)]


class ItemKNN(Recommender):
    """Lists the items most often picked with a user's own, and then what is trending."""

    spec = ModelSpec(parts=_neighbours, needs="ItemKNN")


def _tuned_biases(graph: ModelGraph, settings: Settings, predicts: Predicts) -> Prior:
    rows = graph.data.rows
    aside = row_uniforms(rows, settings.seed) < 0.1
    trial, held = rows.take(~aside), rows.take(aside)

    def error(penalties: tuple[float, float]) -> float:
        fit = ridge_prior(graph, trial, penalties)
        guesses = fit.mean + fit.user_bias[held.user] + fit.item_bias[held.item]
        return rmse(held.value, np.clip(guesses, *bounds_of(graph.data, predicts)))

    best = (8.0, 4.0)
    if min(len(held), len(trial)) >= 20:
        best = min(itertools.product((2.0, 5.0, 15.0), (2.0, 4.0, 10.0)), key=error)
    return ridge_prior(graph, rows, best)


class Biases(Recommender):
    """Predicts mean + b_user + b_item by ridge regression, for ratings or labels.

    The two penalties are chosen on a tenth of the training rows. Lists go by b_item.
    """

    spec = ModelSpec(
        parts=_no_parts,
        needs="Biases",
        predicts=lambda data: "rating" if data.feedback == "rating" else "probability",
        prior=_tuned_biases,
    )


class ContentProfile(Recommender):
    """score(u, i) = (Σ_{j ∈ N(u)} f_j) · f_i, where f is an item's content as a sparse vector.

    Text is weighted by TF-IDF, and each feature has unit length. It scores items that nobody has
    picked yet, and is the baseline for `TransGRec`.
    """

    spec = ModelSpec(
        parts=lambda *_: [Content(cosine=False, proposes=SHORT_LIST, weight=1.0)],
        needs="ContentProfile",
    )
