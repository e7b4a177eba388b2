"""Training the `Sequence` part to predict each positive from the events before it."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from tfgraphrec.data import Data, Rows
from tfgraphrec.data.rows import order_by
from tfgraphrec.graph.ragged import Ragged, where
from tfgraphrec.graph.sampling import SharedNegatives, drawing_chances
from tfgraphrec.layers.tasks import SoftmaxRows
from tfgraphrec.layers.tracing import Slots, traced
from tfgraphrec.parts.sequence import WINDOW, Sequence, padded
from tfgraphrec.training.callbacks import MovingAverage
from tfgraphrec.training.optimizers import agreed, stepper

_RATE, _AVERAGING, _NEGATIVES = 0.005, 0.9, 512
_MOST_CHECKS, _STEPS_PER_AVERAGE, _PATIENCE, _MOST_VALIDATION_ROWS = 40, 10, 3, 8000


class SequenceTrainer:
    """
    Args:
        span: The horizon in seconds. With one, a target is predicted from what was known up to
            that long before it, and not from the rest of its own basket.
    """

    def __init__(
        self, part: Sequence, data: Data, span: int, strategy: tf.distribute.Strategy, seed: int
    ) -> None:
        self._part = part
        self._data = data
        self._span = span
        self._strategy = strategy
        self._seed = seed
        self._size = int(np.clip(len(data.log) // 200, 128, 1024))
        self._slots, self._average = Slots(), MovingAverage(part.trainable_weights, _AVERAGING)
        self._step: Callable[[], None] | None = None

    def fit(self, past: Rows, later: Rows, epochs: int | None) -> int:
        """Trains on `past` until `later` stops gaining. Returns the steps to the kept weights."""
        events, targets, held = self._examples(past, later)
        counts = np.bincount(past.item, minlength=len(self._data.item_ids))
        self._part.items.clear(counts == 0)
        checked = targets[held & (counts[events.fields["item"].numpy()[targets[:, 2]]] > 0)]
        checked = checked[:: len(checked) // _MOST_VALIDATION_ROWS + 1]
        if held.all() or not len(checked):
            return 0
        self._load(events, targets[~held], counts)
        validate = traced(lambda: self._loss(tf.constant(checked), tf.constant([0, 0]), False))
        per_check = int(np.clip((~held).sum() // self._size, 50, 500))
        checks = _MOST_CHECKS if epochs is None else min(2 * epochs, _MOST_CHECKS)
        best, kept, best_check = np.inf, self._part.get_weights(), 0
        for check in range(1, checks + 1):
            self._train(per_check)
            self._average.swap()
            if (loss := float(agreed(self._strategy, float(validate())))) < best - 0.002:
                best, kept, best_check = loss, self._part.get_weights(), check
            self._average.swap()
            if check - best_check >= _PATIENCE:
                break
        self._part.set_weights(kept)
        return best_check * per_check

    def refit(self, old: Rows, new: Rows, steps: int) -> None:
        """Takes `steps` on all events. The `new` ones come up more often, to catch up."""
        events, targets, is_new = self._examples(old, new, known=True)
        if not len(targets):
            return
        repeats = int(np.clip(len(targets) / (2 * max(is_new.sum(), 1)), 1, 4))
        counts = np.bincount(np.append(old.item, new.item), minlength=len(self._data.item_ids))
        self._load(events, np.repeat(targets, np.where(is_new, repeats, 1), 0), counts)
        self._train(steps)
        self._average.swap()

    def _examples(
        self, past: Rows, later: Rows, known: bool = False
    ) -> tuple[Ragged, np.ndarray, np.ndarray]:
        """Each user's events, (start, stop, target) records per positive, and which are `later`.

        Unless they are `known`, no later event predicts another one for a span.
        """
        rows, held = past.followed_by(later), np.arange(len(past) + len(later)) >= len(past)
        order = order_by(rows.user, rows.time if known else held)
        rows, held, count = rows.take(order), held[order], len(self._data.user_ids)
        splits = np.searchsorted(rows.user, np.arange(count + 1))
        start, stop = splits[rows.user], np.arange(len(rows))
        if self._span:
            first = rows.time.min()
            lag = self._span * np.random.default_rng(self._seed).random(len(rows)) ** 2
            keys = (rows.user.astype(np.int64) << 36) - first
            time = rows.time if known else np.where(held, rows.time.max() + 1, rows.time)
            earlier = np.where(
                held & (not known), time, np.maximum(time - lag.astype(np.int64), first)
            )
            stop = np.searchsorted(keys + time, keys + earlier)
        wanted = np.flatnonzero(self._data.is_positive(rows) & (stop > start))
        fields = {"item": rows.item, "kind": rows.kind.astype(np.int32)}
        targets = np.stack([start[wanted], stop[wanted], wanted + 1], 1).astype(np.int32)
        return padded(Ragged(splits.astype(np.int32), fields)), targets, held[wanted]

    def _load(self, events: Ragged, targets: np.ndarray, counts: np.ndarray) -> None:
        chances = drawing_chances(tf.constant(counts, tf.float32), _NEGATIVES)
        self._slots.write((events, targets, chances))
        sparse, weights = len(counts) > self._size * WINDOW, self._part.trainable_weights

        def loss(key: tf.Tensor) -> tf.Tensor:
            pool = self._slots.read()[1]
            rows = tf.random.stateless_uniform([self._size], key, 0, tf.shape(pool)[0], tf.int32)
            return self._loss(tf.gather(pool, rows), key + 2**40, True, sparse)

        self._step = self._step or stepper(self._strategy, weights, loss, _RATE, self._seed, sparse)
        self._average.restart()

    def _train(self, steps: int) -> None:
        assert self._step is not None
        for number in range(steps):
            self._step()
            if (steps - 1 - number) % _STEPS_PER_AVERAGE == 0:
                self._average.update()

    def _loss(
        self, targets: tf.Tensor, key: tf.Tensor, training: bool, sparse: bool = False
    ) -> tf.Tensor:
        (events, _, chances), part = self._slots.read(), self._part
        table = part.items.table if sparse else tf.convert_to_tensor(part.items.table)
        start, stop, target = tf.unstack(targets, axis=1)
        queries = part.queries(table, events, start, stop, training)
        positive = tf.gather(events.fields["item"], target)
        drawn = where(tf.random.stateless_uniform(tf.shape(chances), key) < chances)
        rows, size = tf.range(tf.size(positive)), tf.size(positive)
        place = tf.searchsorted(drawn, positive)
        hit = where(tf.gather(tf.pad(drawn, [[0, 1]], constant_values=-1), place) == positive)
        known = tf.stack([hit, tf.gather(place, hit)], 1)
        negatives = SharedNegatives(
            size + tf.range(tf.size(drawn)), tf.gather(chances, drawn), known
        )
        keys = tf.gather(table, tf.concat([positive, drawn], 0))
        return part.task(queries, keys, rows=SoftmaxRows(rows, rows, negatives, distinct=True))
