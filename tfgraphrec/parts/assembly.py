"""A model's parts, the ones that every default recipe adds to them, and the blend over all."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_recommenders as tfrs

from tfgraphrec.graph.histories import Histories
from tfgraphrec.graph.item_edges import picked_after, picked_with
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.schema import attribute_graph
from tfgraphrec.layers.blend import Blend
from tfgraphrec.layers.tracing import traced
from tfgraphrec.parts import sequence
from tfgraphrec.parts.habits import Habits
from tfgraphrec.parts.neighbours import NearEmbeddings, Neighbours, Starts
from tfgraphrec.parts.part import GraphPart, HistoryPart, Pairs, Part, Seeds
from tfgraphrec.parts.prior import Predicts, Prior
from tfgraphrec.parts.retrieval import SHORT_LIST
from tfgraphrec.parts.similar_users import SimilarUsers
from tfgraphrec.parts.tables import tables_in
from tfgraphrec.parts.trend import Activity, Trend
from tfgraphrec.recipes.horizon import ANY, seconds
from tfgraphrec.recipes.settings import Settings
from tfgraphrec.storage.weights import named_weights

EVERY_EVENT: Starts = {"all": lambda histories: histories.liked[:, None]}
_PROPOSED = 50


def shared_parts(
    own: Sequence[GraphPart], graph: ModelGraph, settings: Settings, seeds: Seeds
) -> list[Part]:
    """What a recipe puts beside a model's `own` parts."""
    retriever = next((part for part in own if part.proposes), None)
    parts: list[Part] = []
    if retriever is None:
        parts.append(Trend(settings, SHORT_LIST, {"popularity": 1.0}))
    elif settings.blend:
        parts.append(Trend(settings, _PROPOSED if settings.time_span else 0))
    if not settings.blend:
        return parts
    starts = dict(EVERY_EVENT)
    if settings.horizon != ANY:
        starts["few"] = lambda x: x.by_steps(2) * x.liked[:, None]
    if settings.time_span:
        starts["visit"] = lambda x: x.by_lag(settings.time_span / 64) * x.liked[:, None]
    if settings.kind_count:
        starts["goals"] = lambda x: (x.positive * x.liked)[:, None]
    parts += [Activity(settings), NearEmbeddings(starts, (retriever or own[0]).bias_columns)]
    parts += _neighbours(settings, starts) if settings.use_neighbours else []
    parts += [SimilarUsers(settings.similar_users)] if settings.similar_users else []
    parts += [Habits(settings, _PROPOSED)] if settings.use_habits else []
    parts += (
        [sequence.Sequence(graph, settings, _PROPOSED, seeds)] if settings.sequence_width else []
    )
    return parts


def _neighbours(settings: Settings, starts: Starts) -> Iterator[Neighbours]:
    part = functools.partial(Neighbours, proposes=_PROPOSED)
    yield part("picked_with", picked_with, ["closeness"], starts, depth=512, linear=["vote"])
    if settings.time_span and seconds(settings.horizon):
        lately = functools.partial(picked_with, half_life=settings.half_life)
        yield part("picked_lately", lately, ["closeness"], starts, depth=256)
    if settings.horizon != ANY:

        def fading(steps: float) -> Callable[[Histories], tf.Tensor]:
            return lambda x: x.by_steps(steps) * x.liked[:, None]

        latest = {"last": fading(0.3), "few": fading(2), "many": fading(16)}
        yield part("picked_after", picked_after, ["after", "before", "near"], latest, depth=48)


@dataclasses.dataclass(eq=False)
class Assembly:
    """All parts of one model. The first that proposes is the first source.

    Attributes:
        prior: Gives the answers for ids that the parts know nothing of.
        learns_blend: Whether `fit` learns the blend, or it keeps its initial weights.
    """

    parts: list[Part]
    predicts: Predicts
    prior: Callable[[ModelGraph], Prior]
    learns_blend: bool
    seed: int

    def __post_init__(self) -> None:
        self.graph_parts = [part for part in self.parts if isinstance(part, GraphPart)]
        self.history_parts = [part for part in self.parts if isinstance(part, HistoryPart)]
        # A signal whose weight stays 0 need not be computed.
        self.blended = [part for part in self.parts if self.learns_blend or any(part.initial)]
        self.sources = [part for part in self.parts if part.proposes]
        self.network = next(iter(self.graph_parts), None)
        self.retriever = next((part for part in self.graph_parts if part.proposes), self.network)
        initial = [weight for part in self.blended for weight in part.initial]
        hidden_units = 32 if self.learns_blend else 0
        self.blend = Blend(initial, hidden_units=hidden_units, seed=self.seed, name="blend")

    @property
    def layers(self) -> list[Any]:
        return [*self.parts, self.blend]

    @property
    def signal_names(self) -> list[str]:
        return [f"{part.name}/{name}" for part in self.blended for name in part.signal_names]

    def columns_of(self, part: Part) -> np.ndarray:
        """A mask of the part's signals among all."""
        return np.array([x is part for x in self.blended for _ in x.signal_names], bool)

    def build(self, graph: ModelGraph) -> None:
        """Keras layers make their weights on the first call, and one pair is enough for that."""
        first = tf.zeros([1], tf.int32)
        for part in self.graph_parts:
            states = part.encode(attribute_graph(graph.without_edges, first, first))
            part.score(*states, Pairs(first, first))

    @cached_property
    def weights(self) -> dict[str, tf.Variable]:
        """By the names that they are saved under."""
        return named_weights(self.layers)

    def reindex(self, old_rows: Mapping[str, np.ndarray]) -> bool:
        """Makes weights follow their nodes, given each one's old row. Returns whether any moved."""
        moved = False
        for table in tables_in(self.parts):
            rows = old_rows[table.node_set_name]
            if not np.array_equal(rows, np.arange(table.table.shape[0])):
                table.reindex(rows)
                moved = True
        for name in ("weights", "_hashes") if moved else ():
            vars(self).pop(name, None)
        return moved

    def check_task(self, task: Any, model: str) -> None:
        """Raises unless `task` is None, or a TFRS task that one of the parts can be trained by."""
        suits = {
            tfrs.tasks.Retrieval: any(part.proposes for part in self.graph_parts),
            tfrs.tasks.Ranking: bool(self.graph_parts) and self.predicts != "affinity",
        }
        kinds = tuple(kind for kind, suited in suits.items() if suited)
        if task is not None and not isinstance(task, kinds):
            names = " or ".join(f"a tfrs.tasks.{kind.__name__}" for kind in kinds) or "no task"
            raise TypeError(f"{model} takes {names}; got {type(task).__name__}.")

    def fingerprint(self) -> bytes:
        """Changes whenever a weight does, whoever assigned it."""
        return self._hashes().numpy().tobytes() if self.graph_parts else b""

    @cached_property
    def _hashes(self) -> Callable[[], tf.Tensor]:
        """Every answer starts with this, and as one graph it takes a tenth of the time."""
        weights = [weight for weight in self.weights.values() if weight.shape.num_elements()]
        return traced(
            lambda: tf.concat([tf.fingerprint(tf.reshape(x, [1, -1])) for x in weights], 0)
        )
