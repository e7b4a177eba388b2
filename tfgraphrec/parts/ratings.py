"""Predicting a rating: a baseline predictor, the paper's network on top of it, and corrections."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.parts.baseline_predictor import Baseline, FittedBaseline, MeanRating, Scale
from tfgraphrec.parts.corrections import corrections_for
from tfgraphrec.parts.part import (
    Encoded,
    GraphPart,
    Pairs,
    Scorer,
    Seeds,
    States,
    prediction_scorer,
)
from tfgraphrec.parts.step import Step
from tfgraphrec.recipes.shared import RatingSettings


class RatingNetwork(Protocol):
    """A paper's encoder and decoder, as a Keras layer."""

    def encode(
        self, graph: tfgnn.GraphTensor, profiles: Sequence[tf.Tensor], training: bool
    ) -> Encoded:
        """`profiles` are further features [N, F] of the users and of the items; F may be 0."""

    def predict(self, states: Encoded, pairs: Pairs, baseline: tf.Tensor) -> tf.Tensor:
        """The ratings [P], given the `baseline` predictor's."""

    def fit(self, states: Encoded, step: Step, baseline: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The loss on the step's rows, and the ratings that it is about."""


class RatingStates(NamedTuple):
    """What each component keeps of a node, besides the network's embedding."""

    baseline: Any
    network: Any
    corrections: tuple


class RatingPredictor(GraphPart):
    """r̂ = corrections(network(baseline predictor)), within the scale.

    A paper's recipe has the mean rating for a baseline, and no corrections.
    """

    stops_on = "loss"

    def __init__(
        self, network: RatingNetwork, graph: ModelGraph, settings: RatingSettings, seeds: Seeds
    ) -> None:
        alone = float(not settings.retrieval_width)
        super().__init__("predictor", ["prediction"], initial={"prediction": alone})
        self.network, self.scale = network, Scale.of(graph.data, settings)
        self.baseline: FittedBaseline | MeanRating = (
            FittedBaseline(graph, settings, seeds) if settings.profile else MeanRating()
        )
        self.corrections = corrections_for(graph, settings, seeds)

    def encode(self, graph: tfgnn.GraphTensor, training: bool = False) -> Encoded:
        return self._encode(graph, self.baseline.encode(graph), training)

    def encode_visitors(self, graph: tfgnn.GraphTensor, items: States) -> States:
        return self._encode(graph, self.baseline.encode(graph, items.detail.baseline), False).users

    def score(self, users: States, items: States, pairs: Pairs) -> tf.Tensor:
        ours, theirs = users.detail, items.detail
        baseline = self.scale.factorised(ours.baseline, theirs.baseline, pairs)
        ratings = self.network.predict(_of_network(users, items), pairs, baseline)
        for n, correction in enumerate(self.corrections):
            ratings = correction.apply(ours.corrections[n], theirs.corrections[n], pairs, ratings)
        return tf.clip_by_value(ratings, *self.scale.bounds)

    def scorer(self, users: States, items: States) -> Scorer:
        return prediction_scorer(self, users, items, self.scale.bounds)

    def loss(self, step: Step) -> tf.Tensor:
        (users, items), pairs = step.encoded(self), step.pairs
        ours, theirs = users.detail, items.detail
        baseline = self.scale.factorised(ours.baseline, theirs.baseline, pairs)
        own, ratings = self.network.fit(_of_network(users, items), step, baseline)
        step.report("loss", tf.reduce_mean(tf.square(step.value - ratings)))
        loss = (
            step.ranking_loss(own, step.value, ratings) + self.baseline.penalty() / step.row_count
        )
        for n, correction in enumerate(self.corrections):
            loss += correction.loss(ours.corrections[n], theirs.corrections[n], step, ratings)
        return loss

    def solve(self, graph: tfgnn.GraphTensor, trained: bool) -> None:
        if not trained:
            self.baseline.solve(graph)

    def _encode(self, graph: tfgnn.GraphTensor, baseline: Baseline, training: bool) -> Encoded:
        network = self.network.encode(graph, baseline.profiles, training)
        corrections = [correction.encode(graph, baseline) for correction in self.corrections]
        users, items = (
            States(x.embedding, RatingStates(vector, x.detail, tuple(c[n] for c in corrections)))
            for n, (x, vector) in enumerate(zip(network, baseline.vectors, strict=True))
        )
        return Encoded(users, items)


def _of_network(users: States, items: States) -> Encoded:
    return Encoded(*(States(x.embedding, x.detail.network) for x in (users, items)))
