"""What is known of an item whoever asks, and of a user whatever they are shown."""

import functools

import numpy as np
import pandas as pd
import tensorflow as tf

from tfgraphrec.data.rows import Rows, latest_per_pair
from tfgraphrec.graph.histories import Histories
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.ragged import gather_or
from tfgraphrec.parts.part import Candidates, Catalogue, Common, HistoryPart, Scorer
from tfgraphrec.recipes.horizon import seconds
from tfgraphrec.recipes.settings import Settings
from tfgraphrec.recipes.trend import faded_counts, half_lives


class Trend(HistoryPart):
    """An item's popularity, its faded counts c at several half-lives as ln(1 + 10 c), and its age.

    A user counts once for an item, at their latest or first event, so that none makes a trend.
    """

    def __init__(self, settings: Settings, proposes: int, initial: dict | None = None) -> None:
        lives = half_lives(settings.time_span, seconds(settings.horizon)).tolist()
        counted = [("picks", x) for x in lives]
        counted += [("first_picks", x) for x in lives[1::2]] if settings.use_habits else []
        counted += [("events", x) for x in (*lives[::2], 0.0)] if settings.kind_count else []
        names = [f"{rows}_{n}" for n, (rows, _) in enumerate(counted)]
        names += ["newness", "freshness"] if lives else []
        super().__init__("trend", ["popularity", "share", *names], proposes, initial)
        self.reason = "trending" if lives else "popular"
        self.counted, self.span = tuple(counted), settings.time_span

    def count(self, graph: ModelGraph) -> np.ndarray:
        data, size, now = graph.data, len(graph.data.item_ids), graph.now

        @functools.cache
        def rows(name: str) -> Rows:
            if name == "events":
                return latest_per_pair(graph.evidence)
            if name == "picks":
                return data.edges.where(data.is_positive(data.edges))
            picks = data.log.where(data.is_positive(data.log))
            return picks.take(~pd.Index(picks.pairs()).duplicated())

        columns = [
            np.log1p(10 * faded_counts(rows(x), size, now, life)) for x, life in self.counted
        ]
        if self.span:
            events = graph.evidence
            ages = np.minimum((now - events.time) / self.span, 1)
            oldest, newest = np.full(size, -1.0), np.ones(size)
            np.maximum.at(oldest, events.item, ages)
            np.minimum.at(newest, events.item, ages)
            columns += [-np.log(np.abs(x) + 0.001) for x in (oldest, newest)]
        return np.array(columns, np.float32).reshape(-1, size).T.copy()

    def scorer(self, counts: tf.Tensor, histories: Histories, catalogue: Catalogue) -> Scorer:
        def signals(candidates: Candidates) -> tf.Tensor:
            degree, share = (tf.gather(x, candidates.row) for x in candidates.catalogue[2:4])
            common = tf.stack([tf.math.log1p(degree), share], 1)
            return tf.concat([common, gather_or(counts, candidates.item, 0.0)], 1)

        return Scorer(signals, lambda: Common(catalogue.order))


class Activity(HistoryPart):
    """How much a user has done, and how long ago. It tells the blend whom to trust for whom."""

    def __init__(self, settings: Settings) -> None:
        super().__init__("activity", ["events", "idle"][: 1 + bool(settings.time_span)])
        self.span = settings.time_span or 1

    def scorer(self, counts: tuple[()], histories: Histories, catalogue: Catalogue) -> Scorer:
        idle = tf.math.unsorted_segment_min(histories.age, histories.user, histories.count)
        columns = [
            tf.math.log1p(histories.per_user(histories.evidence)),
            tf.math.log(tf.minimum(idle / self.span, 1) + 0.001),
        ]
        facts = tf.stack(columns[: len(self.signal_names)], 1)
        return Scorer(lambda candidates: tf.gather(facts, candidates.user))
