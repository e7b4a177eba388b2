"""A generated shop with planted tastes, for the demo, the tests and the notebooks.

Each user and item belongs to one of a few taste groups, which lie on a ring. Users mostly pick
items of their own group or the next ones, rate them higher the nearer they are, and befriend their
own group. Attributes and item text give the group away, but not perfectly.

The shop's log of half a year adds what only time shows: items that launch and sell for a week or
two, each user's regular purchases, items picked after one another, and views before purchases.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tfgraphrec.data.data import Data
from tfgraphrec.errors import DataError

_GOODS = {
    "camping": ["tent", "lantern", "hammock", "compass", "backpack", "stove"],
    "cycling": ["helmet", "saddle", "pump", "pannier", "pedal", "jersey"],
    "gaming": ["joystick", "headset", "keyboard", "console", "dice", "puzzle"],
    "music": ["guitar", "ukulele", "metronome", "turntable", "drum", "harmonica"],
    "art": ["easel", "sketchbook", "brush", "palette", "canvas", "charcoal"],
    "sewing": ["thimble", "yarn", "needle", "bobbin", "loom", "quilt"],
    "kitchen": ["skillet", "whisk", "kettle", "grater", "ladle", "teapot"],
    "garden": ["trowel", "planter", "hose", "rake", "trellis", "shears"],
}
_STYLES = ["Classic", "Compact", "Deluxe", "Everyday", "Handmade", "Light", "Sturdy", "Travel"]
_TAGS = ["outdoor", "sport", "tech", "audio", "creative", "craft", "home", "green"]
_OFFERS = ["gift", "new", "sale", "bundle"]
_REGIONS = [
    "highlands",
    "valley",
    "capital",
    "harbour",
    "old town",
    "lakeside",
    "suburbs",
    "plains",
]
_GROUPS = len(_GOODS)
# The chance of picking from the group that is 0, 1, 2 ... steps round the ring.
_REACH = [0.56, 0.11, 0.05, 0.04, 0.04, 0.04, 0.05, 0.11]
_DAY = 86_400
_START, _YEAR = 1_704_067_200, 365 * _DAY
_LOG_DAYS = 182


@dataclass(frozen=True)
class Shop:
    """The tables of a shop.

    Attributes:
        ratings: user, item, rating (1 to 5) and time (epoch seconds).
        users: user, age and region.
        items: item, title, category, tags and price.
        social: follower and followed.
        events: user, item, time, event (view, cart or purchase) and quantity, which is negative
            for a return. It has nothing in common with the ratings but the tastes.
    """

    ratings: pd.DataFrame
    users: pd.DataFrame
    items: pd.DataFrame
    social: pd.DataFrame
    events: pd.DataFrame

    def data(self, **options: Any) -> Data:
        """Returns the tables as a `Data`. `options` replace its arguments, as in `rating=None`."""
        tables = {"users": self.users, "items": self.items, "social": self.social}
        return Data(self.ratings, **{"rating": "rating", "time": "time", **tables, **options})

    def log(self, **options: Any) -> Data:
        """Returns the events as a `Data` whose goal is purchases. `options` are as for `data`."""
        columns = {"time": "time", "event": "event", "goal": "purchase", "weight": "quantity"}
        return Data(self.events, **{**columns, "users": self.users, "items": self.items, **options})


def sample_shop(*, users: int = 600, items: int = 400, seed: int = 0) -> Shop:
    """Generates a shop with about 30 ratings for each user. The same seed gives the same shop."""
    if min(users, items) < _GROUPS:
        raise DataError(f"The sample shop needs at least {_GROUPS} users and {_GROUPS} items.")
    random = np.random.default_rng(seed)
    user_ids, item_ids = _ids("u", users), _ids("sku-", items)
    taste, genre = (random.permutation(count) % _GROUPS for count in (users, items))

    user, item, rating = _ratings(random, taste, genre)
    time = _START + random.integers(_YEAR, size=len(user))
    ratings = pd.DataFrame(
        {"user": user_ids[user], "item": item_ids[item], "rating": rating, "time": time}
    )
    follower, followed = _friendships(random, taste)
    events = _events(np.random.default_rng([seed, 1]), taste, genre)
    return Shop(
        ratings=ratings.take(np.argsort(time, kind="stable")).reset_index(drop=True),
        users=pd.DataFrame({"user": user_ids, **_attributes(random, taste)}),
        items=pd.DataFrame({"item": item_ids, **_content(random, genre)}),
        social=pd.DataFrame({"follower": user_ids[follower], "followed": user_ids[followed]}),
        events=events.assign(user=user_ids[events["user"]], item=item_ids[events["item"]]),
    )


def _ids(prefix: str, count: int) -> np.ndarray:
    digits = max(3, len(str(count - 1)))
    return np.array([f"{prefix}{number:0{digits}}" for number in range(count)], dtype=object)


def _draw(
    random: np.random.Generator, wanted: np.ndarray, group: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    """Draws, by weight, one member of each wanted group."""
    drawn = np.empty(len(wanted), dtype=np.int64)
    for number in range(_GROUPS):
        members, here = np.flatnonzero(group == number), wanted == number
        drawn[here] = random.choice(members, here.sum(), p=weight[members] / weight[members].sum())
    return drawn


def _mostly(random: np.random.Generator, group: np.ndarray, share: float) -> np.ndarray:
    """Keeps about `share` of the groups, and draws the rest anew."""
    anew = random.integers(_GROUPS, size=len(group))
    return np.where(random.random(len(group)) < share, group, anew)


def _ratings(
    random: np.random.Generator, taste: np.ndarray, genre: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    users, items = len(taste), len(genre)
    user = np.repeat(np.arange(users), 6 + random.lognormal(3.3, 0.5, users).astype(np.int64))
    wanted = (taste[user] + random.choice(_GROUPS, len(user), p=_REACH)) % _GROUPS
    item = _draw(random, wanted, genre, weight=random.lognormal(0, 0.9, items))
    user, item = np.divmod(pd.unique(user * items + item), items)

    steps = np.abs(taste[user] - genre[item])
    liking = np.array([4.3, 3.3, 2.4, 1.9, 1.7])[np.minimum(steps, _GROUPS - steps)]
    generosity, quality = random.normal(0, 0.3, users), random.normal(0, 0.35, items)
    score = liking + generosity[user] + quality[item] + random.normal(0, 0.45, len(user))
    return user, item, np.clip(np.rint(score), 1, 5).astype(np.int64)


def _events(random: np.random.Generator, taste: np.ndarray, genre: np.ndarray) -> pd.DataFrame:
    """Returns the log, oldest first, with users and items as positions."""
    # The first item of each group is there from the start, so that no group is empty.
    launched = (random.random(len(genre)) < 0.2) & pd.Series(genre).duplicated().to_numpy()
    appeal = random.lognormal(0, 0.9, len(genre)) * ~launched
    activity = random.lognormal(-0.1, 0.45, len(taste))

    def picks(mean: float) -> pd.DataFrame:
        user = np.repeat(np.arange(len(taste)), 1 + random.poisson((mean - 1) * activity))
        wanted = (taste[user] + random.choice(_GROUPS, len(user), p=_REACH)) % _GROUPS
        item, day = _draw(random, wanted, genre, appeal), random.uniform(0, _LOG_DAYS, len(user))
        return pd.DataFrame({"user": user, "item": item, "day": day})

    def later(rows: pd.DataFrame, share: float, days: float) -> pd.DataFrame:
        rows = rows.sample(frac=share, random_state=random)
        return rows.assign(day=rows["day"] + days * random.uniform(0.05, 1, len(rows)))

    chosen = picks(4)
    partner = _draw(random, genre, genre, weight=1.0 * ~launched)
    sequels = later(chosen, 0.45, 2).assign(item=lambda rows: partner[rows["item"]])
    bought = [chosen, sequels, _regulars(random, picks(1.2))]
    if launched.any():
        bought.append(_trends(random, picks(5), np.flatnonzero(launched), taste, genre))
    purchases = pd.concat(bought, ignore_index=True)
    purchases = purchases.assign(event="purchase", quantity=random.geometric(0.7, len(purchases)))
    parts = [
        purchases,
        later(purchases, 0.02, 14).assign(quantity=-1),
        later(purchases, 0.3, -0.02).assign(event="cart", quantity=1),
        later(purchases, 0.6, -2).assign(event="view", quantity=1),
        picks(8).assign(event="view", quantity=1),
    ]
    log = pd.concat(parts).sort_values("day", kind="stable")
    log = log[log["day"].between(0, _LOG_DAYS)].reset_index(drop=True)
    log["time"] = _START + (log["day"] * _DAY).astype(np.int64)
    return log[["user", "item", "time", "event", "quantity"]]


def _regulars(random: np.random.Generator, picks: pd.DataFrame) -> pd.DataFrame:
    """Repeats each pick through the whole log, every three to five weeks."""
    period = random.uniform(21, 35, (len(picks), 1))
    turns = np.arange(_LOG_DAYS // 21 + 1) + random.random((len(picks), 1))
    days = period * turns + random.normal(0, 1.5, turns.shape)
    return picks.loc[picks.index.repeat(turns.shape[1])].assign(day=days.ravel())


def _trends(
    random: np.random.Generator,
    picks: pd.DataFrame,
    launched: np.ndarray,
    taste: np.ndarray,
    genre: np.ndarray,
) -> pd.DataFrame:
    """Moves each pick to a launched item, more often of the user's group, and to its first days."""
    launch = random.permutation(np.linspace(0, _LOG_DAYS - 3, len(launched)))
    buzz = random.lognormal(0, 0.6, len(launched))
    one, other = random.choice(len(launched), (2, len(picks)), p=buzz / buzz.sum())
    hit = np.where(genre[launched[one]] == taste[picks["user"]], one, other)
    return picks.assign(item=launched[hit], day=launch[hit] + random.gamma(2, 2.5, len(picks)))


def _friendships(random: np.random.Generator, taste: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    users = len(taste)
    one = np.repeat(np.arange(users), random.poisson(3, users))
    other = _draw(random, _mostly(random, taste[one], 0.9), taste, weight=np.ones(users))
    one, other = one[one != other], other[one != other]
    return np.divmod(np.unique(np.concatenate([one * users + other, other * users + one])), users)


def _attributes(random: np.random.Generator, taste: np.ndarray) -> dict[str, np.ndarray]:
    age = np.rint(random.normal(24 + 6 * taste, 4)).clip(18)
    region = _words(_REGIONS)[_mostly(random, taste, 0.7)]
    return {"age": _with_gaps(random, age), "region": _with_gaps(random, region)}


def _content(random: np.random.Generator, genre: np.ndarray) -> dict[str, np.ndarray]:
    def any_of(words: list[str]) -> np.ndarray:
        return random.choice(_words(words), len(genre))

    goods = _words(list(_GOODS.values()))
    first = random.integers(goods.shape[1], size=len(genre))
    second = (first + random.integers(1, goods.shape[1], size=len(genre))) % goods.shape[1]
    title = any_of(_STYLES) + " " + goods[genre, first] + " and " + goods[genre, second] + " set"
    tags = _words(_TAGS)[_mostly(random, genre, 0.8)] + "|" + any_of(_OFFERS)
    price = np.round(random.lognormal(2.5 + 0.2 * genre, 0.4), 2)
    return {
        "title": title,
        "category": _words(list(_GOODS))[_mostly(random, genre, 0.85)],
        "tags": _with_gaps(random, tags),
        "price": _with_gaps(random, price),
    }


def _words(words: list[Any]) -> np.ndarray:
    return np.array(words, dtype=object)


def _with_gaps(random: np.random.Generator, values: np.ndarray) -> np.ndarray:
    return np.where(random.random(len(values)) < 0.03, np.nan, values)
