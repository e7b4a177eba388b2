"""What a list may hold. Rules apply to each source, and so before any list is cut."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
import tensorflow as tf

from tfgraphrec.data import Data
from tfgraphrec.graph.ragged import Ragged
from tfgraphrec.graph.vocabulary import lookup, split_values, string_table
from tfgraphrec.layers.propagation import add_at
from tfgraphrec.layers.tracing import Slots, traced
from tfgraphrec.serving.top_k import top_k

OUT = float("-inf")
_POSITIONS = tf.TensorSpec([None], tf.int32)
_MASK = tf.TensorSpec([None], tf.bool)


class Rules(NamedTuple):
    """For the B lists of a request. Items are positions, and -1 is an unknown one.

    Attributes:
        k: The length of every list.
        allowed: [I] bool, or [True] to allow all items.
        exclude_seen: [B], whether to leave out the user's own items.
        excluded: For each list, the `item`s that it must not hold.
        restricted, candidates: [B], whether it may hold only some `item`s, and those.
        tag: [B] "column=value", or "" for any item.
    """

    k: tf.Tensor
    allowed: tf.Tensor
    exclude_seen: tf.Tensor
    excluded: Ragged
    restricted: tf.Tensor
    candidates: Ragged
    tag: tf.Tensor

    @classmethod
    def plain(cls, count: tf.Tensor, k: int, exclude_seen: bool = True) -> "Rules":
        """No rule but these two."""
        none = Ragged(tf.zeros([count + 1], tf.int32), {"item": tf.zeros([0], tf.int32)})
        seen, restricted, tag = (tf.fill([count], x) for x in (exclude_seen, False, ""))
        return cls(tf.constant(k), tf.constant([True]), seen, none, restricted, none, tag)


RULES_SPEC = Rules(
    k=tf.TensorSpec([], tf.int32),
    allowed=_MASK,
    exclude_seen=_MASK,
    excluded=Ragged(_POSITIONS, {"item": _POSITIONS}),
    restricted=_MASK,
    candidates=Ragged(_POSITIONS, {"item": _POSITIONS}),
    tag=tf.TensorSpec([None], tf.string),
)
# From scores [B, I] and a count, to the best that the rules allow and their items.
Selector = Callable[[tf.Tensor, tf.Tensor], tuple[tf.Tensor, tf.Tensor]]


def tag_columns(data: Data) -> list[str]:
    """The item features that lists can be filtered by."""
    return [name for name, x in data.item_features.items() if x.kind in ("category", "tags")]


class Filters:
    """Applies `Rules`. It numbers every "column=value" of the items, and lists its items."""

    def __init__(self, data: Data) -> None:
        tags, items = [tf.zeros([0], tf.string)], [tf.zeros([0], tf.int32)]
        for name in tag_columns(data):
            feature = data.item_features[name]
            rows, values = split_values(feature.kind, tf.constant(feature.values, tf.string))
            tags.append(f"{name}=" + values)
            items.append(rows)
        numbers, distinct = pd.factorize(tf.concat(tags, 0).numpy())
        order = np.argsort(numbers, kind="stable")
        item = tf.gather(tf.concat(items, 0), order)
        self.tags, self._tagged, self._size = string_table(distinct), Slots(), len(data.item_ids)
        # List 0 stays empty, for unknown tags.
        self._tagged.write(Ragged.group(numbers[order] + 1, len(distinct) + 1, item=item))

    def selector(self, rules: Rules, events: Ragged, seen: tf.Tensor) -> Selector:
        """For users with these `events`, of which those in the mask `seen` count as their own."""
        own = _cells(events, seen & tf.gather(rules.exclude_seen, events.owners))
        blocked = tf.concat([own, _cells(rules.excluded)], 0)
        tagged = self._tagged.read().take(lookup(self.tags, rules.tag) + 1)

        def within(lists: Ragged, applies: tf.Tensor) -> tf.Tensor:
            cells = _cells(lists)
            shape = [tf.size(applies), self._size]
            return ~applies[:, None] | (tf.scatter_nd(cells, tf.ones_like(cells[:, 0]), shape) > 0)

        # Requests without such rules pay nothing for them.
        allowed = rules.allowed[None] & tf.cond(
            tf.reduce_any(rules.restricted | (rules.tag != "")),
            lambda: within(tagged, rules.tag != "") & within(rules.candidates, rules.restricted),
            lambda: tf.constant([[True]]),
        )
        return lambda scores, count: _select()(scores, allowed, blocked, count)


@functools.cache
def _select() -> Callable[..., tuple[tf.Tensor, tf.Tensor]]:
    """Traced once for all sources of all models, and stored once in an export."""

    def select(
        scores: tf.Tensor, allowed: tf.Tensor, blocked: tf.Tensor, count: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        kept = add_at(scores, blocked, OUT)
        everything = tf.reduce_all(allowed)
        return top_k(tf.cond(everything, lambda: kept, lambda: tf.where(allowed, kept, OUT)), count)

    matrices = (tf.TensorSpec([None, None], x) for x in (tf.float32, tf.bool, tf.int32))
    return traced(select, *matrices, RULES_SPEC.k)


def _cells(lists: Ragged, wanted: tf.Tensor = True) -> tf.Tensor:
    """The (list, item) cells [K, 2] of the known items in `lists`."""
    item = lists.fields["item"]
    return tf.gather_nd(tf.stack([lists.owners, item], 1), tf.where((item >= 0) & wanted))
