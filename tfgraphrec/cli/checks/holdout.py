"""The rows that `train` and `compare` test on, and the settings that they build models with."""

import datetime
from argparse import Namespace
from typing import Any, NamedTuple

import numpy as np

from tfgraphrec.data import Data
from tfgraphrec.errors import DataError
from tfgraphrec.recipes.horizon import ANY, NEXT, as_live, horizon_for, split_latest

# More would sharpen the figures little, and each costs a pass over the catalogue for every model.
_MOST_TEST_USERS = 20_000


class Split(NamedTuple):
    """A log in two parts. `test` is `held_out` as it is measured, and `description` names it."""

    train: Data
    held_out: Data
    test: Data
    description: str


def settings_for(data: Data, options: Namespace) -> dict[str, Any]:
    """The settings that the options give, with the horizon that follows from the whole log."""
    settings = {"seed": options.seed, "horizon": options.horizon} | dict(options.set)
    try:
        settings["horizon"] = horizon_for(data, settings["horizon"])
    except ValueError as error:
        raise DataError(str(error)) from None
    if options.repeats and settings["horizon"] == ANY:
        raise DataError(
            "--repeats needs a test on later events, since random pairs hold no repeat. Name the "
            "times with --time, or pass --horizon next to go by the file's order."
        )
    return settings


def hold_out(data: Data, settings: dict[str, Any]) -> Split:
    """Splits as suits the horizon."""
    if len(data.edges) < 2:
        raise DataError("Training needs at least two user-item pairs: one of them is held out.")
    horizon, seed = settings["horizon"], settings["seed"]
    train, held_out = split_latest(data, horizon, seed)
    if horizon == ANY:
        description = f"random pairs, seed {seed}"
    elif horizon == NEXT:
        description = "each user's last event"
    else:
        description = period(held_out)
    return Split(train, held_out, as_test(train, held_out, seed), description)


def as_test(train: Data, held_out: Data, seed: int) -> Data:
    """The held-out rows of at most so many users, at times that a live request could have."""
    rows = held_out.log
    users = np.unique(rows.user)
    if len(users) > _MOST_TEST_USERS:
        chosen = np.random.default_rng(seed).choice(users, _MOST_TEST_USERS, replace=False)
        rows = rows.take(np.isin(rows.user, chosen))
    return held_out.with_rows(as_live(train, rows))


def period(data: Data) -> str:
    epoch = datetime.datetime(1970, 1, 1)
    first, last = (epoch + datetime.timedelta(seconds=int(x)) for x in data.log.time[[0, -1]])
    return f"the latest events, from {first} to {last} UTC"
