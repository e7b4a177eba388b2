"""The rows that `fit` stops on and learns the blend from, and the past that predicts them."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from tfgraphrec.data import Data, Rows
from tfgraphrec.data.rows import in_passes, order_by
from tfgraphrec.recipes.horizon import ANY, NEXT, seconds
from tfgraphrec.recipes.settings import Settings

# With fewer rows than this, stopping on them would be stopping on noise.
_LEAST_ROWS = 20
_MOST_RANDOM_ROWS, _MOST_NEXT_EVENTS = 30_000, 20_000
# The share of the events that is held out, and the most that a long horizon may take.
_LATEST_SHARE, _MOST_SHARE = 0.15, 0.3
# Each cut counts the whole past again, so a long log gets fewer.
_MOST_CUTS, _EVENTS_IN_ALL_CUTS = 20, 3_000_000


class Cut(NamedTuple):
    """A moment in the held-out time: the held-out events before it, and those to predict."""

    before: Rows
    wanted: Rows


class HoldOut(NamedTuple):
    """
    Attributes:
        past: The events that stay in the graph.
        events: The held-out events that lists are about.
        scored: Those that ratings and probabilities are measured on.
        is_whole: Whether there are about as many as an untrained model would have had.
    """

    past: Rows
    events: Rows
    scored: Rows
    cuts: list[Cut]
    is_whole: bool = True


def row_uniforms(rows: Rows, seed: int) -> np.ndarray:
    """A number in [0, 1) per row that depends on its pair and `seed` alone."""

    def uniforms(part: slice) -> np.ndarray:
        hashes = pd.util.hash_array(rows.take(part).pairs()) + np.uint64(seed)
        return (pd.util.hash_array(hashes) >> np.uint64(11)) / 2**53

    return in_passes(uniforms, len(rows), np.float64)


def hold_out(data: Data, settings: Settings, eligible: np.ndarray, scores: bool) -> HoldOut | None:
    """The latest of the `eligible` events, or else random ones, if there are enough.

    The latest are mostly new users' in some logs, so a model that `scores` rows stops on random
    ones in any case.
    """
    log, random = data.log, _random(data, settings)
    positive = data.is_positive(log)
    for horizon in dict.fromkeys([settings.horizon, ANY]):
        turn = _turns(data, settings.seed) if horizon == NEXT else None
        usual = (
            random
            if horizon == ANY
            else _latest(log, seconds(horizon))
            if turn is None
            else turn > 0
        )
        held = usual & eligible
        scored = random & eligible if scores else held
        stay = ~held & ~scored
        has_past = (np.bincount(log.user[stay], minlength=len(data.user_ids)) > 0)[log.user]
        usable = held if horizon == ANY else held & positive & has_past
        if usable.sum() < _LEAST_ROWS or not scored.any() or not (positive & stay).any():
            continue
        events = log.take(held)
        if turn is None:
            cuts = _cuts(events, seconds(horizon), len(log))
        else:
            turn = turn[held]
            cuts = [
                Cut(events.take(turn > n), events.take(turn == n)) for n in np.unique(turn)[::-1]
            ]
        return HoldOut(log.take(stay), events, log.take(scored), cuts, 2 * held.sum() > usual.sum())
    return None


def given(data: Data, settings: Settings, rows: Rows) -> HoldOut:
    """The caller's validation rows, which are cut by the horizon if they all come later."""
    events = rows.take(
        (rows.user < len(data.user_ids)) & (rows.item < len(data.item_ids)) & (rows.kind >= 0)
    )
    events = events.take(order_by(events.time))
    later = len(events) > 0 and events.time[0] >= data.log.time[-1]
    cuts = _cuts(events, seconds(settings.horizon) if later else 0, len(data.log))
    return HoldOut(data.log, rows, rows, cuts)


def by_novelty(held: HoldOut, item_count: int, seed: int) -> tuple[np.ndarray, np.ndarray, Rows]:
    """Masks of the items with a past and of those held out whole, and rows to predict of both.

    Those hold an equal share of each item's rows. With all rows of the new ones, a blend would
    learn that being new makes an item many times as likely.
    """
    wanted = held.cuts[0].wanted
    old, asked = (np.bincount(x.item, minlength=item_count) > 0 for x in (held.past, wanted))
    of_old = old[wanted.item]
    share = of_old.sum() / (of_old.sum() + len(held.past))
    return old, asked & ~old, wanted.take(of_old | (row_uniforms(wanted, seed + 2) < share))


def _random(data: Data, settings: Settings) -> np.ndarray:
    log, count = data.log, len(data)
    share = min(np.clip(2000 / count, 0.05, 0.1), _MOST_RANDOM_ROWS / count)
    held = row_uniforms(log, settings.seed) < share
    if settings.held_out_items:
        by_item = log.replace(user=np.zeros_like(log.user))
        held |= row_uniforms(by_item, settings.seed + 1) < settings.held_out_items
    return held


def _latest(log: Rows, span: int) -> np.ndarray:
    usual, earliest = (log.time[int(len(log) * (1 - x))] for x in (_LATEST_SHARE, _MOST_SHARE))
    return (log.time >= max(min(usual, log.time[-1] + 1 - span), earliest)) & (log.time != 0)


def _turns(data: Data, seed: int) -> np.ndarray:
    """Over the log: n for a user's n-th positive from the end and what follows it, if held out."""
    log = data.log
    order = order_by(log.user)
    user, positive = log.user[order], data.is_positive(log)[order]
    totals = np.bincount(user, positive).astype(np.int64)
    # How many of the user's positives come from this event on, and at least 1.
    turn = np.cumsum(totals)[user] - np.cumsum(positive) + 1
    first = np.diff(user, prepend=-1) != 0
    users = max(int((np.bincount(user) > 1).sum()), 1)
    wanted = min(_LATEST_SHARE * int(totals.sum()), _MOST_NEXT_EVENTS)
    depth = np.minimum(int(np.clip(wanted // users, 1, min(_cut_count(len(log)), 4))), totals)
    chosen = np.random.default_rng(seed).random(len(totals)) < wanted / users
    # A user's first event stays, and so all up to their next positive.
    depth = np.minimum(depth, totals - np.bincount(user[first], positive[first], len(totals)))
    turns = np.zeros(len(log), np.int64)
    turns[order] = np.where(turn <= (depth * chosen)[user], turn, 0)
    return turns


def _cuts(events: Rows, span: int, total: int) -> list[Cut]:
    if not span:
        return [Cut(events.take(slice(0)), events)]
    start, stop = int(events.time[0]), int(events.time[-1]) + 1
    count = min(math.ceil((stop - start) / span), _cut_count(total))
    starts = np.linspace(start, max(stop - span, start), count).astype(np.int64)
    bounds = np.searchsorted(events.time, np.stack([starts, starts + span], 1))
    return [Cut(events.take(slice(a)), events.take(slice(a, b))) for a, b in bounds if b > a]


def _cut_count(events: int) -> int:
    return int(np.clip(_EVENTS_IN_ALL_CUTS // events, 1, _MOST_CUTS))
