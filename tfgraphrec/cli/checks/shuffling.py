"""Tells a log whose columns have come apart, as after a bad join or a sort of one column.

No comparison of models shows that: on such rows all of them fail alike. So a baseline scores
some of the new rows as they are and with one column permuted. In a sound log it prefers them as
they are, about as often as it does the rows that came before.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from tfgraphrec.cli.checks.comparing import LEAST_USERS
from tfgraphrec.cli.choosing import build
from tfgraphrec.data import Data, Rows

if TYPE_CHECKING:
    from tfgraphrec.models import Recommender

_MOST_SCORED, _MOST_OF_A_USER = 4000, 8
_PERMUTATIONS = 8
# In standard errors. The test runs every night, and must seldom hold back a sound log.
_CERTAIN = 3


class Fit(NamedTuple):
    """How much more often real rows are preferred than permuted ones: a mean over users."""

    mean: float
    variance: float


def signs_of_shuffling(data: Data, new: np.ndarray) -> list[str]:
    """Objections to the events of `data.log` that are in the mask `new`."""
    log, random = data.log, np.random.default_rng(0)
    earlier, later = np.flatnonzero(~new), np.flatnonzero(new)
    if log.time.any():
        earlier = earlier[-max(len(later), 2 * _MOST_SCORED) :]
    samples = [_sample(log, places, random) for places in (earlier, later)]
    rest = data.with_rows(log.take(np.delete(np.arange(len(log)), np.concatenate(samples))))
    if min(map(len, samples)) < LEAST_USERS or not len(rest.edges):
        return []
    known = np.isin(log.user, rest.edges.user)

    objections = []
    judges = {"item": "ItemKNN"} | ({} if data.feedback == "implicit" else {"value": "Biases"})
    for column, name in judges.items():
        judge = build(name, rest, {})
        scored = known if column == "item" else data.is_goal(log)
        before, now = (_fit(judge, log.take(x[scored[x]]), column, random) for x in samples)
        noise = np.sqrt(before.variance + now.variance)
        if before.mean - now.mean > max(_CERTAIN * noise, before.mean / 2) and before.mean > 0:
            what = "items" if column == "item" else f"{data.feedback}s"
            objections.append(
                f"The new rows look shuffled. {name} tells their {what} from permuted ones "
                f"{(1 + now.mean) / 2:.0%} of the time, where chance is 50% and earlier rows "
                f"give {(1 + before.mean) / 2:.0%}."
            )
    return objections


def _sample(log: Rows, places: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """At most half of `places`, and few of any one user, whose taste would stand for everyone's."""
    half = random.permutation(places)[: len(places) // 2]
    rank = pd.Series(half).groupby(log.user[half]).cumcount().to_numpy()
    return half[rank < _MOST_OF_A_USER][:_MOST_SCORED]


def _fit(judge: "Recommender", rows: Rows, column: str, random: np.random.Generator) -> Fit:
    if len(np.unique(rows.user)) < LEAST_USERS:
        return Fit(0.0, np.inf)
    data, real = judge.data, getattr(rows, column)
    # The first of these is the column as it is.
    values = np.stack([real, *(random.permutation(real) for _ in range(_PERMUTATIONS))])
    items = values if column == "item" else np.broadcast_to(rows.item, values.shape)
    pairs = {
        data.columns.user: data.user_ids.values[np.resize(rows.user, values.size)],
        data.columns.item: data.item_ids.values[items.ravel()],
    }
    score = judge.predict(pd.DataFrame(pairs)).reshape(values.shape)
    merit = score if column == "item" else -np.abs(score - values)
    # On a day when all buy the same, most permutations change nothing, and so show nothing.
    changed = values[1:] != real
    preferred = pd.Series(np.sign(merit[0] - merit[1:])[changed])
    by_user = preferred.groupby(np.broadcast_to(rows.user, changed.shape)[changed]).mean()
    return Fit(by_user.mean(), by_user.var() / max(len(by_user), 1))
