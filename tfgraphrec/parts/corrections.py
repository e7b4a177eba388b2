"""What the default recipes do to a network's rating. Each learns without disturbing the rest."""

from typing import Any, NamedTuple

import tensorflow as tf
import tensorflow_gnn as tfgnn
import tf_keras as keras

from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.ragged import Ragged
from tfgraphrec.graph.schema import RATED, SIDES
from tfgraphrec.layers.factors import UncertainTable, product_variances
from tfgraphrec.layers.time_context import WINDOWS, TimeContext
from tfgraphrec.parts.baseline_predictor import Baseline, Scale
from tfgraphrec.parts.part import Pairs, Seeds
from tfgraphrec.parts.step import Step
from tfgraphrec.recipes.shared import RatingSettings

# Independent beliefs overstate how much the data must pay for a factor, so it pays this share.
_TEMPERING = 0.75
# This share of a step's rows is asked about as a live request would: after all known ratings.
_LIVE_SHARE = 0.1


class Factors(NamedTuple):
    """A bias and factors [N, 1 + K], and whether the node has been trained on [N]."""

    mean: tf.Tensor
    trained: tf.Tensor


class BayesianFactors(keras.layers.Layer):
    """A second model: a factorisation by variational Bayes."""

    initial_weight = 0.5

    def __init__(self, graph: ModelGraph, settings: RatingSettings, seeds: Seeds) -> None:
        super().__init__(name="factors")
        self.scale, width = Scale.of(graph.data, settings), settings.factor_width
        self.tables = [
            UncertainTable(s, len(graph.data.ids(s)), width, seed=next(seeds), name=f"{s}_table")
            for s in SIDES
        ]

    def encode(self, graph: tfgnn.GraphTensor, baseline: Baseline) -> list[Factors]:
        means = [table(graph).mean for table in self.tables]
        both = zip(means, baseline.factor_priors, strict=True)
        return [Factors(mean + prior, mean[:, 0] != 0) for mean, prior in both]

    def shift(self, users: Factors, items: Factors, pairs: Pairs, ratings: tf.Tensor) -> tf.Tensor:
        # The factors know only the ids that they were trained on; the graph knows newcomers too.
        trained = tf.gather(users.trained, pairs.user) & tf.gather(items.trained, pairs.item)
        second = self.scale.factorised(users.mean, items.mean, pairs)
        return tf.where(trained, second - ratings, 0.0)

    def loss(self, users: Factors, items: Factors, step: Step, ratings: tf.Tensor) -> tf.Tensor:
        """The negative evidence bound per row, with the noise's variance at its best value."""
        errors = step.value - self.scale.factorised(users.mean, items.mean, step.pairs)
        beliefs = [table(step.graph) for table in self.tables]
        shifted = beliefs[0]._replace(mean=users.mean), beliefs[1]._replace(mean=items.mean)
        spread = product_variances(*shifted, step.pairs.user, step.pairs.item)
        both = zip(self.tables, beliefs, strict=True)
        divergence = tf.add_n([table.divergence(step.graph, belief) for table, belief in both])
        fit = tf.math.log(tf.reduce_mean(tf.square(errors / self.scale.unit) + spread)) / 2
        return fit + _TEMPERING * divergence / step.row_count


class TimeCorrection(keras.layers.Layer):
    """Adds the `TimeContext` of a pair that has a time."""

    initial_weight = 1.0

    def __init__(self, graph: ModelGraph, settings: RatingSettings, seeds: Seeds) -> None:
        super().__init__(name="time")
        self.scale, self.seed = Scale.of(graph.data, settings), next(seeds)
        self.context = TimeContext(seed=next(seeds), name="context")
        self.context.mlp(tf.zeros([1, 2 * len(WINDOWS)]))

    def encode(self, graph: tfgnn.GraphTensor, baseline: Baseline) -> tuple[Ragged, tuple[()]]:
        rated, (users, items) = graph.edge_sets[RATED], baseline.vectors
        edges = Pairs(rated.adjacency.source, rated.adjacency.target)
        residuals = rated["rating"] - self.scale.factorised(users, items, edges)
        return self.context.timelines(graph, tf.stop_gradient(residuals) / self.scale.unit), ()

    def shift(self, users: Ragged, items: tuple[()], pairs: Pairs, ratings: tf.Tensor) -> tf.Tensor:
        if pairs.time is None:
            return tf.zeros_like(ratings)
        return self.scale.unit * self.context(users, pairs.user, pairs.time)

    def loss(self, users: Ragged, items: tuple[()], step: Step, ratings: tf.Tensor) -> tf.Tensor:
        user, time = step.pairs.user, step.pairs.time
        # Otherwise it would only ever see rows with ratings on both sides, and misjudge the rest.
        draws = tf.random.uniform(tf.shape(user), seed=self.seed) / _LIVE_SHARE
        times = tf.concat([tf.zeros([1], tf.int64), users.fields["time"]], 0)
        latest = tf.gather(times, tf.gather(users.splits, user + 1))
        delay = tf.cast(WINDOWS[3] * (WINDOWS[-1] / WINDOWS[3]) ** tf.minimum(draws, 1), tf.int64)
        shift = self.context(users, user, tf.where(draws < 1, latest + delay, time))
        left = tf.stop_gradient(step.value - ratings) / self.scale.unit
        return tf.reduce_mean(tf.square(left - shift) - tf.square(left))


def corrections_for(
    graph: ModelGraph, settings: RatingSettings, seeds: Seeds
) -> list[BayesianFactors | TimeCorrection]:
    wanted: dict[Any, Any] = {
        BayesianFactors: settings.profile and settings.factor_width,
        TimeCorrection: settings.use_time,
    }
    return [kind(graph, settings, seeds) for kind, on in wanted.items() if on]
