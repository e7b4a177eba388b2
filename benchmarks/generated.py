"""Large tables for measuring cost. Popularity and activity are skewed, as in real data."""

from typing import Any

import numpy as np
import pandas as pd

MODELS = ["LightGCN", "GCMC", "GraphRec", "GMCF", "TransGRec"]
GROUPS = 50


def generated(rows: int, users: int, items: int) -> dict[str, pd.DataFrame]:
    """Exactly `rows` distinct ratings, with attributes and five links a user.

    An id's remainder by `GROUPS` is its group. Users pick their own group's items half of the
    time, and rate them higher.
    """
    random, drawn = np.random.default_rng(0), int(1.1 * rows)
    user = (users * random.random(drawn, np.float32) ** 1.5).astype(np.int64)
    item = (items * random.random(drawn, np.float32) ** 2.5).astype(np.int64)
    item += (user - item) % GROUPS * random.integers(2, size=drawn, dtype=np.int8)
    pairs = pd.unique(user % users * items + item % items)[:rows]
    user, item = (x.astype(np.int32) for x in np.divmod(pairs, items))
    liking = 3 + (user % GROUPS == item % GROUPS) + random.standard_normal(len(user), np.float32)
    ratings = {
        "user": user,
        "item": item,
        "rating": liking.round().clip(1, 5),
        "time": random.integers(1_600_000_000, 1_700_000_000, len(user)),
    }
    groups = np.array([f"group {n}" for n in range(GROUPS)])
    return {
        "interactions": pd.DataFrame(ratings),
        "users": pd.DataFrame({"user": range(users), "region": np.resize(groups, users)}),
        "items": pd.DataFrame({"item": range(items), "category": np.resize(groups, items)}),
        "social": pd.DataFrame(random.integers(users, size=(5 * users, 2)), columns=["a", "b"]),
    }


def tables_for(model: str, tables: dict[str, pd.DataFrame]) -> dict[str, Any]:
    """The arguments of `gr.Data` with all that `model` can read."""
    unread = {
        "GraphRec": (),
        "TransGRec": ("social", "users"),
        "LightGCN": ("social", "users", "items"),
    }
    read = {name: x for name, x in tables.items() if name not in unread.get(model, ("social",))}
    return read | ({"rating": "rating", "time": "time"} if model in ("GCMC", "GraphRec") else {})
