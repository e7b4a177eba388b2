"""Tasks that ask what people do next, and NDCG@10 on them. Nothing here uses tfgraphrec.

A log has a row for each event, oldest first, with the columns user, item and time (epoch seconds).
"""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

K = 10
DAY = 24 * 60 * 60
PAIR = ["user", "item"]


@dataclass(frozen=True)
class Cut:
    """A past, and the future to predict from it.

    Attributes:
        repeats: Whether an item that the user has already is listed and wanted.
        goal: The only kind in the column `event` that is wanted, and that counts as had.
    """

    past: pd.DataFrame
    future: pd.DataFrame
    repeats: bool = False
    goal: str | None = None

    @cached_property
    def had(self) -> pd.DataFrame:
        return self._goal_pairs(self.past)

    @cached_property
    def wanted(self) -> pd.DataFrame:
        """The pairs that are hits, of users who have a past. Items new to the past stay wanted."""
        pairs = self._goal_pairs(self.future)
        pairs = pairs[pairs["user"].isin(self.past["user"])]
        return pairs if self.repeats else pairs[~among(pairs, self.had)]

    @cached_property
    def users(self) -> np.ndarray:
        return np.unique(self.wanted["user"])

    def ndcg(self, lists: pd.DataFrame) -> np.ndarray:
        """NDCG@10 of each of `users`, for lists with the columns user, item and rank (from 1)."""
        discounts = 1 / np.log2(1 + np.arange(1, K + 1))
        lists = lists[lists["rank"] <= K].drop_duplicates(PAIR)
        hits = lists[among(lists, self.wanted)]
        owners = np.searchsorted(self.users, hits["user"])
        gains = np.bincount(owners, discounts[hits["rank"].to_numpy() - 1], len(self.users))
        _, counts = np.unique(self.wanted["user"], return_counts=True)
        return gains / np.cumsum(discounts)[np.minimum(counts, K) - 1]

    def thinned(self, most_users: int) -> "Cut":
        """The same past, with the future of evenly spaced users only."""
        kept = self.users[:: len(self.users) // most_users + 1]
        return replace(self, future=self.future[self.future["user"].isin(kept)])

    def _goal_pairs(self, rows: pd.DataFrame) -> pd.DataFrame:
        rows = rows if self.goal is None else rows[rows["event"] == self.goal]
        return rows[PAIR].drop_duplicates()


@dataclass(frozen=True)
class Task:
    """A log, and which part of its end is the future.

    Attributes:
        future: "next" is each user's last event, and "window" the last tenth of the events. With
            "daily", each of the last `days` days is predicted from all that came before it.
    """

    log: pd.DataFrame
    future: Literal["next", "window", "daily"]
    repeats: bool = False
    goal: str | None = None
    days: int = 42

    def cuts(self) -> list[Cut]:
        """Oldest first. Each past begins with the rows of the one before it."""
        log, time = self.log, self.log["time"]
        if self.future == "next":
            events = log.groupby("user")
            last = (events.cumcount(ascending=False) == 0) & (events.cumcount() > 0)
            masks = [(~last, last)]
        elif self.future == "window":
            before = time < time.iloc[len(log) * 9 // 10]
            masks = [(before, ~before)]
        else:
            age = time.iloc[-1] // DAY - time // DAY
            masks = [(age > day, age == day) for day in reversed(range(self.days))]
        return [Cut(log[past], log[future], self.repeats, self.goal) for past, future in masks]

    def earlier(self) -> "Task":
        """The same task on the first past alone, for choosing settings."""
        return replace(self, log=self.cuts()[0].past)


def among(pairs: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    """Whether each row's user and item are also a row of `others`."""
    return pd.MultiIndex.from_frame(pairs[PAIR]).isin(pd.MultiIndex.from_frame(others[PAIR]))


def online_retail() -> pd.DataFrame:
    """Purchases by known customers, without returns."""
    rows = pd.read_csv(_file("online-retail/transactions.csv.gz"), dtype=str)
    rows = rows[rows["CustomerID"].notna() & (rows["Quantity"].astype(int) > 0)]
    time = pd.to_datetime(rows["InvoiceDate"]).dt.as_unit("s")
    return _log(rows["CustomerID"], rows["StockCode"], time, description=rows["Description"])


def deskdrop(before: str | None = None) -> pd.DataFrame:
    rows = pd.read_csv(_file("deskdrop/users_interactions.csv.gz"))
    log = _log(rows["personId"], rows["contentId"], rows["timestamp"], event=rows["eventType"])
    return log[log["time"] < pd.Timestamp(before).timestamp()] if before else log


def yoochoose() -> pd.DataFrame:
    paths = sorted(_file("yoochoose-100k").glob("*.txt"))
    rows = pd.concat([pd.read_table(path) for path in paths], ignore_index=True)
    return _log(rows["SessionId"], rows["ItemId"], rows["Time"])


def beauty() -> pd.DataFrame:
    """The file has an order and no dates, so a user's events are put one day apart."""
    lines = pd.Series(_file("amazon-beauty/Beauty.txt").read_text().splitlines()).str.split()
    rows = pd.DataFrame({"user": lines.str[0], "item": lines.str[1:]}).explode("item")
    time = pd.Timestamp("2014-01-01").timestamp() + DAY * rows.groupby("user").cumcount()
    return _log(rows["user"], rows["item"], time)


def ml_1m() -> pd.DataFrame:
    # "::" is read as two separators around an empty column, which the fast parser can do.
    rows = pd.read_csv(_file("ml-1m/ratings.dat"), sep=":", header=None)
    return _log(rows[0], rows[2], rows[6], rating=rows[4])


TASKS: dict[str, Callable[[], Task]] = {
    "retail-new": lambda: Task(online_retail(), "window"),
    "retail-all": lambda: Task(online_retail(), "window", repeats=True),
    # The 42 days from 1 September 2016.
    "deskdrop": lambda: Task(deskdrop(before="2016-10-13"), "daily"),
    "yoochoose": lambda: Task(yoochoose(), "next"),
    "beauty": lambda: Task(beauty(), "next"),
    "ml-1m": lambda: Task(ml_1m(), "next"),
}


def _file(name: str) -> Path:
    path = Path(os.environ.get("TFGRAPHREC_DATA", "")).expanduser() / name
    if not path.exists():
        sys.exit(f"Set TFGRAPHREC_DATA to the folder that holds {name}.")
    return path


def _log(user: pd.Series, item: pd.Series, time: pd.Series, **others: pd.Series) -> pd.DataFrame:
    """Numbers the ids from 0. Events of one second keep the file's order."""
    codes, items = pd.factorize(item)
    # In the file's order, a low number would mean an old item, and ties would favour those.
    shuffled = np.random.default_rng(0).permutation(len(items))
    columns = {"user": pd.factorize(user)[0], "item": shuffled[codes], "time": time.astype("int64")}
    log = pd.DataFrame({name: np.asarray(x) for name, x in (columns | others).items()})
    return log.sort_values("time", kind="stable", ignore_index=True)
