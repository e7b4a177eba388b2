"""`Answers` from Python: traced once for any batch size and k, and run in bounded memory."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfgraphrec.data.rows import order_by
from tfgraphrec.graph.ragged import Ragged
from tfgraphrec.graph.schema import ITEM, USER
from tfgraphrec.serving.answers import SHORT_LIST, Answers, Lists, Options
from tfgraphrec.serving.network import Network, traced

PAIRS_PER_CALL = 8192
_THREADS = 2
# 128 MB of scores. With fewer rows, a product spends its time rearranging the items.
_CELLS_PER_CALL = 2**25
_POSITIONS = tf.TensorSpec([None], tf.int32)
_OPTIONS = Options(
    k=tf.TensorSpec([], tf.int32),
    allowed=tf.TensorSpec([None], tf.bool),
    exclude_seen=tf.TensorSpec([], tf.bool),
    short_list=tf.TensorSpec([], tf.int32),
    tag=tf.TensorSpec([None], tf.string),
)


class ListRequest(NamedTuple):
    """`Options` in Python's types, with one tag for all lists."""

    k: int
    allowed: np.ndarray | None = None
    exclude_seen: bool = True
    short_list: int = SHORT_LIST
    tag: str = ""


class Caller:
    """Takes and returns NumPy arrays of positions."""

    def __init__(self, network: Network) -> None:
        self.answers = Answers(network)
        self._vocabularies = network.view.vocabularies
        self._item_count = len(network.view.data.item_ids)

    def score(
        self, user: np.ndarray, item: np.ndarray, time: np.ndarray, size: int | None = None
    ) -> np.ndarray:
        # A call reads the states of each of its users, so a user's pairs go together.
        order, scores = order_by(user), np.empty(len(user), np.float32)
        function = self._score

        def answer(part: slice) -> tf.Tensor:
            return function(*(column[order[part]] for column in (user, item, time)))[0]

        scores[order] = np.concatenate(_in_chunks(answer, len(user), size or PAIRS_PER_CALL))
        return scores

    def score_new_items(self, user: np.ndarray, features: Sequence[np.ndarray]) -> np.ndarray:
        function = self._score_new_items

        def answer(part: slice) -> tf.Tensor:
            return function(user[part], _constants(features, part))

        return np.concatenate(_in_chunks(answer, len(user), PAIRS_PER_CALL))

    def recommend(self, user: np.ndarray, request: ListRequest) -> Lists:
        return self._lists(self._recommend, lambda part: user[part], len(user), request)

    def similar_items(self, item: np.ndarray, request: ListRequest) -> Lists:
        return self._lists(self._similar_items, lambda part: item[part], len(item), request)

    def recommend_from_history(self, history: Ragged, request: ListRequest) -> Lists:
        visitors = np.arange(len(history.splits) - 1, dtype=np.int32)
        return self._lists(
            self._from_history, lambda part: history.take(visitors[part]), len(visitors), request
        )

    def recommend_from_attributes(
        self, features: Sequence[np.ndarray], request: ListRequest
    ) -> Lists:
        return self._lists(
            self._from_attributes,
            lambda part: _constants(features, part),
            len(features[0]),
            request,
        )

    def _lists(
        self, function: Any, inputs: Callable[[slice], Any], count: int, request: ListRequest
    ) -> Lists:
        fixed = (
            tf.constant(min(request.k, self._item_count)),
            tf.constant([True] if request.allowed is None else request.allowed, tf.bool),
            tf.constant(bool(request.exclude_seen)),
            tf.constant(request.short_list),
        )

        def answer(part: slice) -> Lists:
            tags = tf.fill([part.stop - part.start], request.tag)
            return function(inputs(part), Options(*fixed, tags))

        size = int(np.clip(_CELLS_PER_CALL // self._item_count, 1, 512))
        parts = _in_chunks(answer, count, size)
        return Lists(*(np.concatenate(field) for field in zip(*parts, strict=True)))

    @cached_property
    def _score(self) -> Any:
        return traced(self.answers.score, _POSITIONS, _POSITIONS, tf.TensorSpec([None], tf.int64))

    @cached_property
    def _score_new_items(self) -> Any:
        return traced(self.answers.score_new_items, _POSITIONS, self._vocabularies[ITEM].specs())

    @cached_property
    def _recommend(self) -> Any:
        return traced(self.answers.recommend, _POSITIONS, _OPTIONS)

    @cached_property
    def _similar_items(self) -> Any:
        return traced(self.answers.similar_items, _POSITIONS, _OPTIONS)

    @cached_property
    def _from_history(self) -> Any:
        history = Ragged(_POSITIONS, {"item": _POSITIONS, "rating": tf.TensorSpec([None])})
        return traced(self.answers.recommend_from_history, history, _OPTIONS)

    @cached_property
    def _from_attributes(self) -> Any:
        specs = self._vocabularies[USER].specs()
        return traced(self.answers.recommend_from_attributes, specs, _OPTIONS)


def _in_chunks(answer: Callable[[slice], Any], count: int, size: int) -> list[Any]:
    """The answers for slices that cover `count` rows; for none, one that gives results a shape."""
    if count <= size:
        return [answer(slice(0, count))]
    parts = (slice(start, min(start + size, count)) for start in range(0, count, size))
    # Many of a call's ops have one thread, and a second call fills the cores that they leave idle.
    with ThreadPoolExecutor(_THREADS) as pool:
        return list(pool.map(answer, parts))


def _constants(features: Sequence[np.ndarray], part: slice) -> list[tf.Tensor]:
    return [tf.constant(x[part], tf.string if x.dtype == object else tf.float32) for x in features]
