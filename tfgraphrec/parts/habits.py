"""What a user has done with this very item: their regulars, and what they looked at."""

import numpy as np
import tensorflow as tf

from tfgraphrec.graph.histories import Histories
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.ragged import gather_or
from tfgraphrec.parts.part import Candidates, Catalogue, Cells, HistoryPart, Scorer
from tfgraphrec.recipes.settings import Settings


class Habits(HistoryPart):
    """Counts c of a user's events on the candidate, as ln(1 + 100 c): plain, faded, and by kind.

    The blend's weight for a kind is what an event of that kind is worth. Further signals say how
    many were bought, and how prone to repeats this user and this item are.
    """

    reason = "a regular, or looked at"

    def __init__(self, settings: Settings, proposes: int, initial: dict | None = None) -> None:
        lives = [settings.time_span / x for x in (256, 32)] if settings.time_span else []
        names = ["regular", "picks", "last", "recent", *(f"lately_{n}" for n in range(len(lives)))]
        names += [f"kind_{n}{x}" for n in range(settings.kind_count) for x in ("", "_recent")]
        names += ["quantity", "seen", "repeats", "user_repeats", "item_repeats"]
        super().__init__("habits", names, proposes, initial)
        self.lives, self.kinds, self.span = tuple(lives), settings.kind_count, settings.time_span

    def count(self, graph: ModelGraph) -> np.ndarray:
        """[I]: ln(positives per user who has any), shrunk towards one."""
        data, size = graph.data, len(graph.data.item_ids)
        events, users = (
            np.bincount(rows.item[data.is_positive(rows)], minlength=size) + 3
            for rows in (data.log, data.edges)
        )
        return np.log(events / users, dtype=np.float32)

    def scorer(self, counts: tf.Tensor, histories: Histories, catalogue: Catalogue) -> Scorer:
        positive, evidence = histories.positive[:, None], histories.evidence[:, None]
        regular = histories.by_age(self.span / 4) if self.span else histories.by_steps(64)
        recent = histories.by_steps(0.5, 4)
        kind = tf.one_hot(histories.kind, self.kinds)
        by_kind = tf.stack([kind, kind * recent[:, 1:]], 2)
        columns = [
            tf.concat([regular, tf.ones_like(regular)], 1) * positive,
            tf.concat([recent, histories.by_age(*self.lives)], 1) * evidence,
            tf.reshape(by_kind, [tf.size(histories.user), 2 * self.kinds]),
        ]
        sums = histories.per_pair(tf.concat(columns, 1))
        user, item = (tf.gather(x, histories.last) for x in (histories.user, histories.item))
        picks, quantity = sums[:, 1], histories.per_pair(histories.weight * histories.positive)
        seen = tf.sign(picks)
        distinct = tf.math.unsorted_segment_sum(seen, user, histories.count)
        prone = tf.math.log((histories.per_user(histories.positive) + 3) / (distinct + 3))
        facts = [
            tf.math.log1p(tf.math.divide_no_nan(quantity, picks)),
            seen,
            tf.math.log(tf.maximum(picks, 1)),
            seen * tf.gather(prone, user),
        ]
        values = tf.concat([tf.math.log1p(100 * sums), tf.stack(facts, 1)], 1)

        def signals(candidates: Candidates) -> tf.Tensor:
            own = candidates.sums(user, item, lambda kept: tf.gather(values, kept))
            return tf.concat([own, gather_or(counts, candidates.item, 0.0)[:, None]], 1)

        # What was only looked at is no regular, but may be about to be bought.
        strength = sums[:, 0] + (1 - seen) * (sums[:, 3] + 0.01)
        return Scorer(signals, lambda: Cells(user, item, strength))
