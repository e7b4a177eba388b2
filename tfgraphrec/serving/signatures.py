"""The export's signatures: the `Pipeline` with string ids, under TF Serving's rules.

All tensors are dense and have the batch axis first. K is fixed, as the server's batcher refuses
scalars, and a list input comes with its `count`, as the batcher pads with real values.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfgraphrec.data.columns import Side
from tfgraphrec.graph.histories import no_events
from tfgraphrec.graph.ragged import Ragged
from tfgraphrec.graph.schema import ITEM, SIDES, USER
from tfgraphrec.graph.vocabulary import lookup, string_table
from tfgraphrec.layers.tracing import traced
from tfgraphrec.serving.cache import BASIS_NAMES
from tfgraphrec.serving.pipeline import PADDING_SCORE, Lists, Pipeline
from tfgraphrec.serving.rules import Rules
from tfgraphrec.serving.runner import ListRequest

Tensors = dict[str, tf.Tensor]
_STRINGS = tf.TensorSpec([None], tf.string)
_STRING_LISTS = tf.TensorSpec([None, None], tf.string)
_FLAGS = tf.TensorSpec([None], tf.bool)
_COUNTS = tf.TensorSpec([None], tf.int32)


def input_names(side: str, features: Sequence[str]) -> list[str]:
    """A distinct ASCII input name for each feature: `price ($)` becomes `item_price`."""
    taken = [f"{side}_id"]
    for feature in features:
        letters = unicodedata.normalize("NFKD", feature).encode("ascii", "ignore").decode()
        name = stem = f"{side}_{'_'.join(re.findall('[a-z0-9]+', letters.lower())) or 'feature'}"
        number = 1
        while name in taken:
            number += 1
            name = f"{stem}_{number}"
        taken.append(name)
    return taken[1:]


class Signatures:
    """Builds the module that is saved. It tracks only what the signatures read."""

    def __init__(self, pipeline: Pipeline, request: ListRequest) -> None:
        graph = pipeline.graph
        self._pipeline, self._k, self._exclude_seen = pipeline, request.k, request.exclude_seen
        allowed = [True] if request.allowed is None else request.allowed
        self._allowed = tf.Variable(allowed, trainable=False)
        self._positions = {side: string_table(graph.data.ids(side).keys) for side in SIDES}
        self._item_ids = tf.Variable(np.append("", graph.data.item_ids.keys), trainable=False)
        self._kinds = string_table(graph.data.kinds)
        self.features: dict[Side, dict[str, tf.TensorSpec]] = {}
        for side, vocabulary in graph.vocabularies.items():
            names = input_names(side, [field.name for field in vocabulary.fields])
            self.features[side] = dict(zip(names, vocabulary.specs(), strict=True))

        self.module = tf.Module()
        self.functions = {}
        for name, (function, specs) in self._offered().items():
            self.functions[name] = _signature(function, specs)
        variables = (x for function in self.functions.values() for x in function.variables)
        self.module.state = list({x.ref(): x for x in variables}.values())
        self.module.tables = [
            pipeline.select.filters,
            self._kinds,
            *self._positions.values(),
            *graph.vocabularies.values(),
        ]

    def _offered(self) -> dict[str, tuple[Callable[..., Tensors], Tensors]]:
        assembly = self._pipeline.assembly
        user, item, tag = {"user_id": _STRINGS}, {"item_id": _STRINGS}, {"tag": _STRINGS}
        time = {"time": tf.TensorSpec([None], tf.int64)} if self._pipeline.graph.timed else {}
        offered: dict[str, tuple[Callable[..., Tensors], Tensors]] = {
            "serving_default": (self._recommend, user),
            "score": (self._score, user | item | time),
            "recommend_filtered": (
                self._recommend_filtered,
                user | {"exclude": _STRING_LISTS, "count": _COUNTS} | tag,
            ),
        }
        if assembly.parts:
            history = {"item_id": _STRING_LISTS, "count": _COUNTS} | tag
            if assembly.predicts == "rating":
                history["rating"] = tf.TensorSpec([None, None], tf.float32)
            if time:
                history["time"] = tf.TensorSpec([None, None], tf.int64)
            offered["recommend_from_history"] = (self._from_history, history)
        offered["recommend"] = (self._respond, self._request_specs())
        if self.features[USER]:
            offered["recommend_from_attributes"] = (self._from_attributes, self.features[USER])
        if self.features[ITEM]:
            offered["score_new_items"] = (self._score_new_items, user | self.features[ITEM])
        if assembly.retriever is not None:
            offered["similar_items"] = (self._similar_items, item)
            offered["embed_users"] = (lambda user_id: self._embed(USER, user_id), user)
            offered["embed_items"] = (lambda item_id: self._embed(ITEM, item_id), item)
        return offered

    def _request_specs(self) -> Tensors:
        data, specs = self._pipeline.graph.data, {"user_id": _STRINGS, "exclude_seen": _FLAGS}
        for name in ("events", "exclude", "candidates", "rules"):
            specs |= {name: _STRING_LISTS, f"{name}_count": _COUNTS}
        details = {
            "event_kinds": (data.columns.event, tf.string),
            "event_ratings": (data.columns.rating, tf.float32),
            "event_times": (data.columns.time, tf.int64),
        }
        specs |= {
            name: tf.TensorSpec([None, None], x) for name, (column, x) in details.items() if column
        }
        return specs | ({"similar_to": _STRINGS} if self._pipeline.assembly.retriever else {})

    def _respond(self, user_id: tf.Tensor, **inputs: tf.Tensor) -> Tensors:
        def items(name: str) -> Ragged:
            return _trimmed(inputs[f"{name}_count"], item=self._find(ITEM, inputs[name]))

        details = {
            x: inputs[f"event_{x}s"] for x in ("kind", "rating", "time") if f"event_{x}s" in inputs
        }
        if "kind" in details:
            details["kind"] = lookup(self._kinds, details["kind"])
        events = self._events(inputs["events"], inputs["events_count"], details)
        rules = self._rules(
            tf.size(user_id),
            exclude_seen=inputs["exclude_seen"],
            excluded=items("exclude"),
            restricted=inputs["candidates_count"] >= 0,
            candidates=items("candidates"),
            filters=_trimmed(inputs["rules_count"], rule=inputs["rules"]),
        )
        other = inputs.get("similar_to", tf.zeros_like(user_id))
        other = tf.where(other == "", -2, self._find(ITEM, other))
        return self._named(self._pipeline.respond(self._find(USER, user_id), events, other, rules))

    def _events(self, item_id: tf.Tensor, count: tf.Tensor, details: Tensors) -> Ragged:
        goal = np.int32(np.argmax(self._pipeline.graph.data.goal_kinds))
        usual = {"rating": np.nan, "time": np.int64(0), "kind": goal, "weight": 1.0}
        fields = {name: tf.fill(tf.shape(item_id), x) for name, x in usual.items()} | details
        return _trimmed(count, item=self._find(ITEM, item_id), **fields)

    def _recommend(self, user_id: tf.Tensor, **rules: Any) -> Tensors:
        user = self._find(USER, user_id)
        return self._named(
            self._pipeline.recommend(user, self._rules(tf.size(user), **rules)).lists
        )

    def _score(self, user_id: tf.Tensor, item_id: tf.Tensor, **time: tf.Tensor) -> Tensors:
        pair = self._find(USER, user_id), self._find(ITEM, item_id)
        score, basis = self._pipeline.score(*pair, **time)
        return {"score": score, "source": tf.gather(BASIS_NAMES, basis)}

    def _recommend_filtered(
        self, user_id: tf.Tensor, exclude: tf.Tensor, count: tf.Tensor, tag: tf.Tensor
    ) -> Tensors:
        excluded = _trimmed(count, item=self._find(ITEM, exclude))
        return self._recommend(user_id, filters=_tags(tag), excluded=excluded)

    def _from_history(
        self, item_id: tf.Tensor, count: tf.Tensor, tag: tf.Tensor, **given: tf.Tensor
    ) -> Tensors:
        events = self._events(item_id, count, given)
        rules = self._rules(tf.size(tag), filters=_tags(tag))
        attributes = self._pipeline.graph.vocabularies[USER].blank(tf.size(tag))
        return self._named(self._pipeline.recommend_visitors(events, attributes, rules))

    def _from_attributes(self, **inputs: tf.Tensor) -> Tensors:
        features = [inputs[name] for name in self.features[USER]]
        count = tf.shape(features[0])[0]
        attributes = self._pipeline.graph.vocabularies[USER].encode(features, count)
        return self._named(
            self._pipeline.recommend_visitors(no_events(count), attributes, self._rules(count))
        )

    def _score_new_items(self, user_id: tf.Tensor, **inputs: tf.Tensor) -> Tensors:
        features = [inputs[name] for name in self.features[ITEM]]
        return {"score": self._pipeline.score_new_items(self._find(USER, user_id), features)}

    def _similar_items(self, item_id: tf.Tensor) -> Tensors:
        item = self._find(ITEM, item_id)
        outputs = self._named(self._pipeline.similar_items(item, self._rules(tf.size(item))))
        return {"item_id": outputs["item_id"], "score": outputs["score"]}

    def _embed(self, side: Side, ids: tf.Tensor) -> Tensors:
        return {"embedding": self._pipeline.embed(side, self._find(side, ids))}

    def _find(self, side: Side, ids: tf.Tensor) -> tf.Tensor:
        return lookup(self._positions[side], ids)

    def _rules(self, count: tf.Tensor, **rules: Any) -> Rules:
        plain = Rules.plain(count, self._k, self._exclude_seen)
        return plain._replace(allowed=self._allowed.read_value(), **rules)

    def _named(self, lists: Lists) -> Tensors:
        padding = [[0, 0], [0, self._k - tf.shape(lists.item)[1]]]
        items = tf.gather(self._item_ids.read_value(), tf.pad(lists.item + 1, padding))
        scores = tf.pad(lists.score, padding, constant_values=PADDING_SCORE)
        return {
            "item_id": tf.ensure_shape(items, [None, self._k]),
            "score": tf.ensure_shape(scores, [None, self._k]),
            "source": tf.gather(BASIS_NAMES, lists.basis),
        }


def _tags(tag: tf.Tensor) -> Ragged:
    return Ragged(tf.range(tf.size(tag) + 1), {"rule": tag}).keep(tag != "")


def _trimmed(count: tf.Tensor, **fields: tf.Tensor) -> Ragged:
    """The first `count[b]` entries of row b of each field [B, N]."""
    cells = tf.where(tf.range(tf.shape(next(iter(fields.values())))[1]) < count[:, None])
    picked = {name: tf.gather_nd(values, cells) for name, values in fields.items()}
    return Ragged.group(cells[:, 0], tf.size(count), **picked)


def _signature(function: Callable[..., Tensors], specs: Tensors) -> Any:
    def checked(**inputs: tf.Tensor) -> Tensors:
        # The loader does not enforce shapes, and broadcasting would hand one row another's answer.
        sizes = [tf.shape(inputs[name])[0] for name in specs]
        agree = tf.Assert(
            tf.reduce_all(tf.stack(sizes) == sizes[0]), ["Every input needs one entry per row."]
        )
        with tf.control_dependencies([agree]):
            inputs = {name: tf.ensure_shape(inputs[name], specs[name].shape) for name in specs}
        return function(**inputs)

    named = {name: tf.TensorSpec(spec.shape, spec.dtype, name) for name, spec in specs.items()}
    return traced(checked, **named)
