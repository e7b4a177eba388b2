"""Predicting a rating: a baseline predictor, the paper's network on top of it, and corrections."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgraphrec.data import Rows
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.schema import RATED
from tfgraphrec.layers.mix import Mix
from tfgraphrec.layers.propagation import degrees
from tfgraphrec.parts.baseline_predictor import Baseline, FittedBaseline, MeanRating, Scale
from tfgraphrec.parts.corrections import corrections_for
from tfgraphrec.parts.neighbourhood import Neighbourhood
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
from tfgraphrec.recipes.horizon import ANY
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
    """What each component keeps of a node, besides the network's embedding, and its degree."""

    baseline: Any
    network: Any
    corrections: dict[str, Any]
    degree: tf.Tensor


class RatingPredictor(GraphPart):
    """r̂ = n + `Mix`(b − n, each correction's shift of n), within the scale.

    b is the baseline predictor's rating, and n the network's, given b. A paper's recipe has the
    mean rating for a baseline, and no corrections.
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
        self.fills_gaps = settings.horizon == ANY
        wanted = settings.profile and settings.neighbour_width
        self.neighbourhoods = [Neighbourhood(self.scale, settings, seeds)] if wanted else []
        shifts = [*self.corrections, *self.neighbourhoods]
        self.components = ("network", *(x.name for x in shifts))
        self.mix = Mix([0.0, *(x.initial_weight for x in shifts)], name="mix")

    def encode(self, graph: tfgnn.GraphTensor, training: bool = False) -> Encoded:
        users, items = states = self._encode(graph, self.baseline.encode(graph), training)
        for x in () if training else self.neighbourhoods:
            items.detail.corrections[x.name] = x.encode_items(_vectors(items))
            users.detail.corrections[x.name] = x.encode_users(graph, *_models(users, items, x.name))
        return states

    def encode_visitors(self, graph: tfgnn.GraphTensor, items: States) -> States:
        users = self._encode(graph, self.baseline.encode(graph, items.detail.baseline), False).users
        for x in self.neighbourhoods:
            users.detail.corrections[x.name] = x.encode_users(graph, *_models(users, items, x.name))
        return users

    def score(self, users: States, items: States, pairs: Pairs) -> tf.Tensor:
        ratings, *mixed = self._shifts(users, items, pairs)
        return tf.clip_by_value(ratings + self.mix(*mixed), *self.scale.bounds)

    def scorer(self, users: States, items: States) -> Scorer:
        return prediction_scorer(self, users, items, self.scale.bounds)

    def network_inputs(
        self, users: States, items: States, pairs: Pairs
    ) -> tuple[Encoded, Pairs, tf.Tensor]:
        """The arguments of the network's `predict`."""
        states = Encoded(*(States(x.embedding, x.detail.network) for x in (users, items)))
        baseline = self.scale.factorised(users.detail.baseline, items.detail.baseline, pairs)
        return states, pairs, baseline

    def loss(self, step: Step) -> tf.Tensor:
        users, items = step.encoded(self)
        states, _, baseline = self.network_inputs(users, items, step.pairs)
        own, ratings = self.network.fit(states, step, baseline)
        step.report("loss", tf.reduce_mean(tf.square(step.value - ratings)))
        loss = (
            step.ranking_loss(own, step.value, ratings) + self.baseline.penalty() / step.row_count
        )
        for x in self.corrections:
            loss += x.loss(*_kept_by(x.name, users, items), step, ratings)
        return loss

    def solve(self, graph: tfgnn.GraphTensor, trained: bool) -> None:
        if not trained:
            self.baseline.solve(graph)
        for x in self.neighbourhoods if trained else ():
            x.solve(graph, _vectors(self._encode(graph, self.baseline.encode(graph), False).items))

    def calibrated(self, graph: tfgnn.GraphTensor, rows: Rows) -> list[tuple[tf.Variable, Any]]:
        """Rows with times teach the mix how far the time and the neighbours overlap.

        A request about the future often comes long after a user's ratings, so for such a horizon
        every second row loses its time.
        """
        time = rows.time * (self.fills_gaps | (np.arange(len(rows)) % 2 == 1))
        pairs = Pairs(*map(tf.constant, (rows.user, rows.item, time)))
        ratings, shifts, known = self._shifts(*self.encode(graph), pairs)
        return [(self.mix.gains, self.mix.fitted(shifts, known, rows.value - ratings))]

    def _shifts(self, users: States, items: States, pairs: Pairs) -> tuple[tf.Tensor, ...]:
        """The network's ratings, and the two inputs of the mix."""
        states, _, baseline = self.network_inputs(users, items, pairs)
        ratings = (
            baseline
            if pairs.without == "network"
            else self.network.predict(states, pairs, baseline)
        )
        shifts = [baseline - ratings]
        for x in (*self.corrections, *self.neighbourhoods):
            shift = x.shift(*_kept_by(x.name, users, items), pairs, ratings)
            shifts.append(tf.zeros_like(shift) if pairs.without == x.name else shift)
        known = (
            tf.gather(users.detail.degree, pairs.user),
            tf.gather(items.detail.degree, pairs.item),
        )
        return ratings, tf.stack(shifts, 1), tf.concat(known, 1)

    def _encode(self, graph: tfgnn.GraphTensor, baseline: Baseline, training: bool) -> Encoded:
        network = self.network.encode(graph, baseline.profiles, training)
        kept = {x.name: x.encode(graph, baseline) for x in self.corrections}
        sides = []
        for n, tag in enumerate((tfgnn.SOURCE, tfgnn.TARGET)):
            own, degree = {name: x[n] for name, x in kept.items()}, degrees(graph, RATED, tag)
            detail = RatingStates(baseline.vectors[n], network[n].detail, own, degree)
            sides.append(States(network[n].embedding, detail))
        return Encoded(*sides)


def _kept_by(name: str, users: States, items: States) -> tuple[Any, Any]:
    return users.detail.corrections[name], items.detail.corrections[name]


def _factorisations(states: States) -> list[tf.Tensor]:
    """The biases and factors of the baseline predictor and, if there is one, the second model."""
    second = states.detail.corrections.get("factors")
    return [states.detail.baseline, *([second.mean] if second else [])]


def _vectors(items: States) -> list[tf.Tensor]:
    return [items.embedding, *(x[:, 1:] for x in _factorisations(items))]


def _models(users: States, items: States, name: str) -> tuple[Any, ...]:
    return items.detail.corrections[name], _factorisations(users), _factorisations(items)
