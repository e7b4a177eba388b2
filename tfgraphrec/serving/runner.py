"""The `Pipeline` from Python: traced once for any batch size and k, and run in bounded memory."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfgraphrec.data.rows import order_by
from tfgraphrec.graph.histories import EVENTS_SPEC
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.ragged import Ragged
from tfgraphrec.graph.schema import ITEM, USER
from tfgraphrec.graph.shared import POSITIONS
from tfgraphrec.layers.tracing import traced
from tfgraphrec.serving.explaining import Explainer
from tfgraphrec.serving.pipeline import Lists, Pipeline, Ranked
from tfgraphrec.serving.rules import RULES_SPEC, Rules

PAIRS_PER_CALL = 8192
_USERS_PER_CALL, _THREADS = 256, 2
# 64 MB of scores for each source, or four times that to reach `_LEAST_USERS`: with fewer rows, a
# product spends its time reading the items.
_CELLS_PER_CALL, _LEAST_USERS = 2**24, 64


class ItemLists(NamedTuple):
    """Item positions for each row of a request: `item[splits[n]:splits[n + 1]]`."""

    splits: np.ndarray
    item: np.ndarray

    def rows(self, part: slice) -> Ragged:
        splits = self.splits[part.start : part.stop + 1]
        return Ragged(splits - splits[0], {"item": self.item[splits[0] : splits[-1]]})


class ListRequest(NamedTuple):
    """`Rules` in Python's types. One that is None or empty does not apply."""

    k: int
    allowed: np.ndarray | None = None
    exclude_seen: bool = True
    filters: tuple[str, ...] = ()
    excluded: ItemLists | None = None
    candidates: ItemLists | None = None

    def rules(self, part: slice, most: int) -> Rules:
        """For some rows of the request, in a catalogue of `most` items."""
        count = part.stop - part.start
        none = Ragged(np.zeros(count + 1, np.int32), {"item": np.zeros(0, np.int32)})
        rules = Rules(
            k=np.int32(min(self.k, most)),
            allowed=np.ones(1, bool) if self.allowed is None else self.allowed,
            exclude_seen=np.full(count, self.exclude_seen),
            excluded=self.excluded.rows(part) if self.excluded else none,
            restricted=np.full(count, self.candidates is not None),
            candidates=self.candidates.rows(part) if self.candidates else none,
            filters=Ragged(
                np.arange(count + 1, dtype=np.int32) * len(self.filters),
                {"rule": tf.constant(self.filters * count, tf.string)},
            ),
        )
        return tf.nest.map_structure(tf.convert_to_tensor, rules)


class Runner:
    """Takes and returns NumPy arrays of positions."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline, self._functions = pipeline, dict[Any, Any]()
        self._vocabularies = pipeline.graph.vocabularies
        self._items = len(pipeline.graph.data.item_ids)
        width = max(self._items, self._vocabularies[ITEM].size)
        # Matching graphs holds states for every attribute of every candidate.
        tokens = int(pipeline.graph.nodes[ITEM].attributes.splits[-1]) / self._items
        cost = max(tokens / 8, 1) if pipeline.assembly.predicts == "probability" else 1
        users = np.clip(_LEAST_USERS, _CELLS_PER_CALL // width, 4 * _CELLS_PER_CALL // width)
        self._users = int(np.clip(users, 1, max(_USERS_PER_CALL / cost, 1)))

    def follow(self, graph: ModelGraph) -> None:
        """Moves to a graph that differs only in its events, and keeps what has been traced."""
        self.pipeline.graph = graph
        vars(self).pop("explain", None)

    def score(
        self,
        user: np.ndarray,
        item: np.ndarray,
        time: np.ndarray,
        size: int | None = None,
        blended: bool = True,
        without: str = "",
    ) -> np.ndarray:
        assembly = self.pipeline.assembly
        specs = (POSITIONS, POSITIONS, tf.TensorSpec([None], tf.int64))
        blended = assembly.predicts == "affinity" and (blended or assembly.network is None)
        function = self._traced(
            ("score", blended, without),
            lambda u, i, t: self.pipeline.score(u, i, t, blended, without)[0],
            *specs,
        )
        return self._by_user(lambda at: function(user[at], item[at], time[at]), user, size, blended)

    def score_new_items(self, user: np.ndarray, features: Sequence[np.ndarray]) -> np.ndarray:
        specs = POSITIONS, self._vocabularies[ITEM].specs()
        function = self._traced("new items", self.pipeline.score_new_items, *specs)
        return self._by_user(
            lambda at: function(user[at], _constants(features, at)), user, None, True
        )

    def recommend(self, user: np.ndarray, request: ListRequest) -> Lists:
        return _joined(self.ranked(user, request, lambda _, ranked: ranked.lists))

    def ranked(
        self, user: np.ndarray, request: ListRequest, keep: Callable[[slice, Ranked], Any]
    ) -> list:
        """What `keep` takes from the answer for each slice of the users."""
        function = self._traced("recommend", self.pipeline.recommend, POSITIONS, RULES_SPEC)
        return self._in_slices(
            lambda part, rules: keep(part, function(user[part], rules)), len(user), request
        )

    def retrieve(self, user: np.ndarray, request: ListRequest) -> Lists:
        return self._for_positions("retrieve", user, request)

    def similar_items(self, item: np.ndarray, request: ListRequest) -> Lists:
        return self._for_positions("similar_items", item, request)

    def recommend_live(self, user: np.ndarray, events: Ragged, request: ListRequest) -> Lists:
        """For users, known or not, with these further events."""
        function = self._traced(
            "live", self.pipeline.respond, POSITIONS, EVENTS_SPEC, POSITIONS, RULES_SPEC
        )

        def answer(part: slice, rules: Rules) -> Lists:
            some = events.take(tf.range(part.start, part.stop))
            return function(user[part], some, np.full_like(user[part], -2), rules)

        return _joined(self._in_slices(answer, len(user), request))

    def recommend_visitors(
        self, events: Ragged, features: Sequence[np.ndarray], request: ListRequest
    ) -> Lists:
        """`features` are raw values, or none at all."""
        vocabulary = self._vocabularies[USER]

        def recommend(events: Ragged, raw: list[tf.Tensor], rules: Rules) -> Lists:
            attributes = vocabulary.encode(raw, tf.size(events.lengths))
            return self.pipeline.recommend_visitors(events, attributes, rules)

        specs = EVENTS_SPEC, vocabulary.specs() if features else [], RULES_SPEC
        function = self._traced(("visitors", bool(features)), recommend, *specs)

        def answer(part: slice, rules: Rules) -> Lists:
            some = events.take(tf.range(part.start, part.stop))
            return function(some, _constants(features, part), rules)

        return _joined(self._in_slices(answer, len(events.splits) - 1, request))

    @cached_property
    def explain(self) -> Explainer:
        return Explainer(self.pipeline)

    def _for_positions(self, name: str, positions: np.ndarray, request: ListRequest) -> Lists:
        function = self._traced(name, getattr(self.pipeline, name), POSITIONS, RULES_SPEC)
        return _joined(
            self._in_slices(
                lambda part, rules: function(positions[part], rules), len(positions), request
            )
        )

    def _traced(self, key: Any, function: Callable, *specs: Any) -> Any:
        if key not in self._functions:
            self._functions[key] = traced(function, *specs)
        return self._functions[key]

    def _in_slices(
        self, answer: Callable[[slice, Rules], Any], count: int, request: ListRequest
    ) -> list:
        starts = np.arange(0, count, self._users)
        return _in_parallel(
            lambda part: answer(part, request.rules(part, self._items)), starts, count
        )

    def _by_user(
        self,
        answer: Callable[[np.ndarray], tf.Tensor],
        user: np.ndarray,
        size: int | None,
        few: bool,
    ) -> np.ndarray:
        """A call reads all about each of its users, so their pairs go together, and maybe `few`."""
        order, scores = order_by(user), np.empty(len(user), np.float32)
        starts = np.arange(0, len(user), size or PAIRS_PER_CALL)
        if few:
            starts = np.union1d(
                starts, np.flatnonzero(np.diff(user[order], prepend=-2))[:: self._users]
            )
        scores[order] = np.concatenate(_in_parallel(lambda x: answer(order[x]), starts, len(user)))
        return scores


def _in_parallel(answer: Callable[[slice], Any], starts: np.ndarray, count: int) -> list[Any]:
    """The answers for slices that cover `count` rows; for none, one that gives results a shape."""
    if len(starts) < 2:
        return [answer(slice(0, count))]
    # Many of a call's ops have one thread, and a second call fills the cores that they leave idle.
    with ThreadPoolExecutor(_THREADS) as pool:
        return list(pool.map(answer, map(slice, starts.tolist(), [*starts[1:].tolist(), count])))


def _joined(parts: list[Lists]) -> Lists:
    return Lists(*(np.concatenate(field) for field in zip(*parts, strict=True)))


def _constants(features: Sequence[np.ndarray], rows: Any) -> list[tf.Tensor]:
    return [tf.constant(x[rows], tf.string if x.dtype == object else tf.float32) for x in features]
