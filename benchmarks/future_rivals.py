"""What a team builds by hand to predict what comes next, tuned on an earlier cut of the log."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from scipy import optimize, special

from benchmarks.future_signals import Signals, neighbours
from benchmarks.future_tasks import Cut, K, Task, among

CANDIDATES = 150
TUNING_CUTS, TUNING_USERS = 14, 8000
HALF_LIVES = (1 / 1024, 1 / 256, 1 / 64, 1 / 16, 1 / 4)

# From a past and some users to their lists, [users, K].
Rival = Callable[[Signals, np.ndarray], np.ndarray]


def popular(past: Signals, users: np.ndarray) -> np.ndarray:
    return past.best(past.popularity, users, K)


def trending(past: Signals, users: np.ndarray, half_life: float) -> np.ndarray:
    return past.best(past.trend(half_life), users, K)


def item_knn(past: Signals, users: np.ndarray, boost: float) -> np.ndarray:
    """The neighbours of all that a user has, times popularity to the power `boost`."""
    scores = neighbours(past.seen[users], past.together) + 1e-4
    return past.best(scores * (past.popularity + 1) ** boost, users, K)


def recent_knn(
    past: Signals, users: np.ndarray, steps: float, boost: float, trend: float
) -> np.ndarray:
    """What is picked near a user's last items, times the item's rise to the power `boost`."""
    scores = neighbours(past.latest(steps)[users], past.near) + 1e-4
    rise = (past.trend(trend) + 0.1) / (past.popularity + 1) ** 0.7
    return past.best(scores * rise**boost, users, K)


def buy_again(past: Signals, users: np.ndarray, half_life: float, trend: float) -> np.ndarray:
    """A user's own regulars, filled up with what is trending."""
    scores = past.habits(half_life)[users].toarray() + 0.3 * _scaled(past.trend(trend))
    return past.best(scores, users, K)


def linear_blend(past: Signals, users: np.ndarray, weights: np.ndarray, trend: float) -> np.ndarray:
    items, features = candidates(past, users, trend)
    return np.take_along_axis(items, np.argsort(-features @ weights)[:, :K], 1)


def candidates(past: Signals, users: np.ndarray, trend: float) -> tuple[np.ndarray, np.ndarray]:
    """A short list for each user, [users, C], and the logarithms of its signals, [users, C, F]."""
    last, few, many = (past.latest(steps)[users] for steps in (0.3, 2, 16))
    routes = [
        (past.together, [past.seen[users], few]),
        (past.after, [last, few]),
        (past.before, [few]),
        (past.near, [last, few, many]),
    ]
    personal = [_scaled(neighbours(x, links)) for links, histories in routes for x in histories]
    recent = past.trend(trend)
    rise = np.sqrt((recent + 0.1) / (past.popularity + 1))
    promise = sum(personal) * _scaled(rise) + 0.5 * _scaled(recent)
    if past.repeats:
        habits = {x: past.habits(x)[users].toarray() for x in (1 / 32, 1 / 4, 100)}
        personal += [few.toarray(), *habits.values()]
        promise += habits[1 / 4]
    items = past.best(promise, users, CANDIDATES)

    counts = [past.popularity, *map(past.trend, HALF_LIVES)]
    # Each kind of signal gets a floor that is small on its own scale.
    signals = [np.take_along_axis(x, items, 1) + 0.01 for x in personal]
    signals += [x[items] + 0.1 for x in counts] + [past.item_age[items] + 0.003]
    features = np.log(np.stack(signals, axis=-1))
    return items, features - features.mean(axis=1, keepdims=True)


def blend_weights(cuts: Sequence[Cut], trend: float) -> np.ndarray:
    """Fits a softmax over each user's candidates to the wanted ones, with a ridge penalty."""
    examples = []
    for cut in cuts:
        past = Signals(cut)
        for users in _blocks(cut.users):
            items, features = candidates(past, users, trend)
            hits = among(_as_table(users, items), cut.wanted).reshape(items.shape)
            useful = hits.any(axis=1)
            examples.append((features[useful], hits[useful]))
    features, hits = map(np.concatenate, zip(*examples, strict=True))
    # A user with n hits weighs √n, so that the busiest do not decide alone.
    mass = np.sqrt(hits.sum(axis=1, keepdims=True, dtype=np.float32))
    targets = hits / mass

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_shares = special.log_softmax(features @ weights.astype(np.float32), axis=1)
        errors = mass * np.exp(log_shares) - targets
        loss = np.square(weights).sum() - np.sum(targets * log_shares, dtype=float)
        return loss, 2 * weights + np.tensordot(errors, features)

    start = np.zeros(features.shape[-1])
    return optimize.minimize(loss_and_gradient, start, method="L-BFGS-B", jac=True).x


def tuned_rivals(task: Task) -> dict[str, Rival]:
    """Every rival, with the settings that did best just before the task's first cut."""
    cuts = [cut.thinned(TUNING_USERS) for cut in task.earlier().cuts()[-TUNING_CUTS:]]

    def best(rule: Callable[..., np.ndarray], **grid: Sequence[float]) -> partial[np.ndarray]:
        settings = [dict(zip(grid, x, strict=True)) for x in product(*grid.values())]
        figures = measure(cuts, {str(x): partial(rule, **x) for x in settings})
        return partial(rule, **settings[np.argmax(list(figures.values()))])

    best_trending = best(trending, half_life=[*HALF_LIVES, 4])
    trend = best_trending.keywords["half_life"]
    # Users' last events are spread over the whole log, so today's trend says little about them.
    boosts = [0, 0.5] if task.future == "next" else [0.5, 1, 2]
    rivals: dict[str, Rival] = {
        "Popular": popular,
        "Trending": best_trending,
        "item kNN": best(item_knn, boost=[0, 0.25]),
        "recent kNN": best(recent_knn, steps=[0.5, 2, 16], boost=boosts, trend=[trend]),
    }
    if task.repeats:
        rivals["buy again"] = best(buy_again, half_life=[1 / 16, 1 / 4, 1], trend=[trend])
    weights = blend_weights(cuts, trend)
    return rivals | {"linear blend": partial(linear_blend, weights=weights, trend=trend)}


def measure(cuts: Sequence[Cut], rivals: Mapping[str, Rival]) -> dict[str, float]:
    """Each rival's mean NDCG@10 over the users of all cuts."""
    values: dict[str, list[float]] = {name: [] for name in rivals}
    for cut in cuts:
        past = Signals(cut)
        for name, rival in rivals.items():
            if lists := [_as_table(users, rival(past, users)) for users in _blocks(cut.users)]:
                values[name].extend(cut.ndcg(pd.concat(lists)))
    return {name: float(np.mean(x)) for name, x in values.items()}


def _blocks(users: np.ndarray, size: int = 1000) -> Iterator[np.ndarray]:
    return (users[start : start + size] for start in range(0, len(users), size))


def _as_table(users: np.ndarray, items: np.ndarray) -> pd.DataFrame:
    rows, places = np.indices(items.shape).reshape(2, -1)
    return pd.DataFrame({"user": users[rows], "item": items.ravel(), "rank": places + 1})


def _scaled(scores: np.ndarray) -> np.ndarray:
    """As shares of the row's highest."""
    return scores / (scores.max(axis=-1, keepdims=True) + 1e-6)
