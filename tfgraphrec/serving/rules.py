"""What a list may hold. Rules apply to each source, and so before any list is cut."""

from typing import NamedTuple

import tensorflow as tf

from tfgraphrec.graph.ragged import Ragged, pair_keys, take
from tfgraphrec.graph.shared import POSITIONS, shared
from tfgraphrec.layers.propagation import add_at
from tfgraphrec.layers.top_k import top_k, top_k_by_owner
from tfgraphrec.layers.tracing import traced
from tfgraphrec.parts.part import Cells
from tfgraphrec.serving.filters import Filters

OUT = float("-inf")
_MASK, _NUMBER = tf.TensorSpec([None], tf.bool), tf.TensorSpec([], tf.int32)
_SCORES, _MASKS, _ITEMS = (tf.TensorSpec([None, None], x) for x in (tf.float32, tf.bool, tf.int32))


class Rules(NamedTuple):
    """For the B lists of a request. Items are positions, and -1 is an unknown one.

    Attributes:
        k: The length of every list.
        allowed: [I] bool, or [True] to allow all items.
        exclude_seen: [B], whether to leave out the user's own items.
        excluded: For each list, the `item`s that it must not hold.
        restricted, candidates: [B], whether it may hold only some `item`s, and those.
        filters: For each list, the `rule`s that `Filters` reads.
    """

    k: tf.Tensor
    allowed: tf.Tensor
    exclude_seen: tf.Tensor
    excluded: Ragged
    restricted: tf.Tensor
    candidates: Ragged
    filters: Ragged

    @classmethod
    def plain(cls, count: tf.Tensor, k: int, exclude_seen: bool = True) -> "Rules":
        """No rule but these two."""
        none = Ragged(tf.zeros([count + 1], tf.int32), {"item": tf.zeros([0], tf.int32)})
        filters = Ragged(none.splits, {"rule": tf.zeros([0], tf.string)})
        seen, restricted = (tf.fill([count], x) for x in (exclude_seen, False))
        return cls(tf.constant(k), tf.constant([True]), seen, none, restricted, none, filters)

    def of(self, lists: tf.Tensor) -> "Rules":
        return Rules(self.k, self.allowed, *take(self[2:], lists))


RULES_SPEC = Rules(
    k=_NUMBER,
    allowed=_MASK,
    exclude_seen=_MASK,
    excluded=Ragged(POSITIONS, {"item": POSITIONS}),
    restricted=_MASK,
    candidates=Ragged(POSITIONS, {"item": POSITIONS}),
    filters=Ragged(POSITIONS, {"rule": tf.TensorSpec([None], tf.string)}),
)


class Selection(NamedTuple):
    """One request's rules, ready to apply.

    Attributes:
        count: B.
        allowed: [B or 1, I or 1].
        blocked: [K, 2], further cells of list and item that are out.
        limits: As `Filters.limits` gives them.
    """

    k: tf.Tensor
    count: tf.Tensor
    allowed: tf.Tensor
    blocked: tf.Tensor
    limits: tuple[tf.Tensor, tf.Tensor, tf.Tensor]

    def best(self, scores: tf.Tensor, count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The `count` highest of `scores` [B, I] that the rules allow, and their items."""
        return _select(scores, self.allowed, self.blocked, count)

    def best_of(self, cells: Cells, count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Like `best`, among just the items that `cells` name. The rest of a row is `OUT`."""
        return _select_cells(cells, self.allowed, self.blocked, self.count, count)

    @property
    def is_narrow(self) -> tf.Tensor:
        """[B]: whether a list may hold under half of the items, or has a limit."""
        few = 2 * tf.math.count_nonzero(self.allowed, 1, dtype=tf.int32) < tf.shape(self.allowed)[1]
        return few | (self._per_list(self.limits[0]) > 0)

    @property
    def most_blocked(self) -> tf.Tensor:
        return tf.maximum(tf.reduce_max(self._per_list(self.blocked[:, 0])), 0)

    def _per_list(self, owners: tf.Tensor) -> tf.Tensor:
        return tf.math.unsorted_segment_sum(tf.ones_like(owners), owners, self.count)

    @property
    def depth(self) -> tf.Tensor:
        """How many items must be put in order, for `cut` to find k. A limit may need them all."""
        return tf.where(tf.size(self.limits[0]) > 0, tf.shape(self.limits[1])[1], self.k)

    def cut(self, scores: tf.Tensor, items: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The best min(k, I) of these `items` [B, C] within the limits, and their `scores`."""
        return _cut(scores, items, self.k, *self.limits)


class Selector:
    """Traces, once for a model, what turns `Rules` into a `Selection`."""

    def __init__(self, filters: Filters, item_count: int) -> None:
        self.filters, self._size = filters, item_count
        self._apply = traced(self._masks, RULES_SPEC)

    def __call__(self, rules: Rules, events: Ragged, seen: tf.Tensor) -> Selection:
        """For users with these `events`, of which those in the mask `seen` count as their own."""
        own = _cells(events, seen & tf.gather(rules.exclude_seen, events.owners))
        allowed, limits = self._apply(rules)
        blocked = tf.concat([own, _cells(rules.excluded)], 0)
        return Selection(rules.k, tf.size(rules.restricted), allowed, blocked, limits)

    def _masks(self, rules: Rules) -> tuple[tf.Tensor, tuple]:
        def narrowed() -> tuple[tf.Tensor, tuple]:
            cells, shape = _cells(rules.candidates), [tf.size(rules.restricted), self._size]
            named = tf.scatter_nd(cells, tf.ones_like(cells[:, 0]), shape) > 0
            allowed = (named | ~rules.restricted[:, None]) & self.filters.allowed(rules.filters)
            return allowed, self.filters.limits(rules.filters)

        def free() -> tuple[tf.Tensor, tuple]:
            none = tf.zeros([0], tf.int32)
            return tf.constant([[True]]), (none, tf.zeros([0, self._size], tf.int32), none)

        # Requests without such rules pay nothing for them.
        any_rule = tf.reduce_any(rules.restricted) | (rules.filters.splits[-1] > 0)
        allowed, limits = tf.cond(any_rule, narrowed, free)
        return rules.allowed[None] & allowed, limits


@shared(_SCORES, _MASKS, _ITEMS, _NUMBER)
def _select(
    scores: tf.Tensor, allowed: tf.Tensor, blocked: tf.Tensor, count: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    kept = add_at(scores, blocked, OUT)
    everything = tf.reduce_all(allowed)
    return top_k(tf.cond(everything, lambda: kept, lambda: tf.where(allowed, kept, OUT)), count)


@shared(Cells(POSITIONS, POSITIONS, tf.TensorSpec([None])), _MASKS, _ITEMS, _NUMBER, _NUMBER)
def _select_cells(
    cells: Cells, allowed: tf.Tensor, blocked: tf.Tensor, lists: tf.Tensor, count: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    keys = [pair_keys(cells.user, cells.item), pair_keys(blocked[:, 0], blocked[:, 1])]
    distinct, place = tf.unique(tf.concat(keys, 0))
    values = tf.concat([cells.value, tf.fill(tf.shape(keys[1]), OUT)], 0)
    # Pairs stay in the order of their first record, so those that are only blocked come last.
    size = tf.maximum(tf.reduce_max(place[: tf.size(cells.user)]), -1) + 1
    sums = tf.math.unsorted_segment_sum(values, place, tf.size(distinct))[:size]
    user, item = (tf.cast(x[:size], tf.int32) for x in (distinct // 2**32, distinct % 2**32))
    mask = tf.gather_nd(allowed, tf.minimum(tf.stack([user, item], 1), tf.shape(allowed) - 1))
    return top_k_by_owner(user, item, tf.where(mask, sums, OUT), lists, count)


@shared(_SCORES, _ITEMS, _NUMBER, POSITIONS, _ITEMS, POSITIONS)
def _cut(
    scores: tf.Tensor,
    items: tf.Tensor,
    k: tf.Tensor,
    owner: tf.Tensor,
    values: tf.Tensor,
    most: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    k, (count, width) = tf.minimum(k, tf.shape(values)[1]), tf.unstack(tf.shape(items))
    values = tf.gather(values, tf.maximum(tf.gather(items, owner), 0), batch_dims=1)

    def take_best(step: tf.Tensor, scores: tf.Tensor, taken: tf.Tensor, uses: tf.Tensor) -> tuple:
        """Each list takes its best item, and loses the others whose value is then used up."""
        best = tf.argmax(tf.where(taken, OUT, scores), 1, tf.int32)
        taken |= tf.range(width) == best[:, None]
        value = tf.gather(values, tf.gather(best, owner)[:, None], batch_dims=1)
        uses += tf.cast((values == value) & (value >= 0), tf.int32)
        full = tf.math.unsorted_segment_sum(tf.cast(uses >= most[:, None], tf.int32), owner, count)
        return step + 1, tf.where((full > 0) & ~taken, OUT, scores), taken, uses

    steps = k * tf.sign(tf.size(owner))
    start = 0, scores, tf.zeros_like(items, tf.bool), tf.zeros_like(values)
    shapes = tuple(tf.TensorShape([None] * rank) for rank in (0, 2, 2, 2))
    scores = tf.while_loop(lambda step, *_: step < steps, take_best, start, shapes)[1]
    scores, order = tf.math.top_k(scores, k)
    return scores, tf.gather(items, order, batch_dims=1)


def _cells(lists: Ragged, wanted: tf.Tensor = True) -> tf.Tensor:
    """The (list, item) cells [K, 2] of the known items in `lists`."""
    item = lists.fields["item"]
    return tf.gather_nd(tf.stack([lists.owners, item], 1), tf.where((item >= 0) & wanted))
