"""A generated shop with planted tastes, for the demo, the tests and the notebooks.

Each user and item belongs to one of a few taste groups, which lie on a ring. Users mostly pick
items of their own group or the next ones, rate them higher the nearer they are, and befriend their
own group. Attributes and item text give the group away, but not perfectly.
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
_START, _YEAR = 1_704_067_200, 365 * 86_400


@dataclass(frozen=True)
class Shop:
    """The four tables of a shop.

    Attributes:
        ratings: user, item, rating (1 to 5) and time (epoch seconds).
        users: user, age and region.
        items: item, title, category, tags and price.
        social: follower and followed.
    """

    ratings: pd.DataFrame
    users: pd.DataFrame
    items: pd.DataFrame
    social: pd.DataFrame

    def data(self, **options: Any) -> Data:
        """Returns the tables as a `Data`. `options` replace its arguments, as in `rating=None`."""
        tables = {"users": self.users, "items": self.items, "social": self.social}
        return Data(self.ratings, **{"rating": "rating", "time": "time", **tables, **options})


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
    return Shop(
        ratings=ratings.take(np.argsort(time, kind="stable")).reset_index(drop=True),
        users=pd.DataFrame({"user": user_ids, **_attributes(random, taste)}),
        items=pd.DataFrame({"item": item_ids, **_content(random, genre)}),
        social=pd.DataFrame({"follower": user_ids[follower], "followed": user_ids[followed]}),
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
