"""The benchmark of what comes next: its metric, its cuts, and that nobody sees the future."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.future_rivals import tuned_rivals
from benchmarks.future_tasks import DAY, Cut, Task

FUTURES = ["next", "window", "daily"]


def events(*pairs):
    return pd.DataFrame(pairs, columns=["user", "item"])


def random_log(rows=3000):
    random = np.random.default_rng(0)
    columns = {"user": random.integers(100, size=rows), "item": random.integers(300, size=rows)}
    return pd.DataFrame(columns | {"time": np.sort(random.integers(30 * DAY, size=rows))})


@pytest.mark.parametrize(
    ("repeats", "expected"),
    [
        (False, [0.5 / (1 + 1 / np.log2(3))]),
        (True, [(1 + 0.5) / (1 + 1 / np.log2(3) + 0.5), 0]),
    ],
)
def test_ndcg_by_hand(repeats, expected):
    # User 1 only repeats, user 2 has no past, and item 9 is new.
    future = events((0, 5), (0, 6), (0, 6), (0, 9), (1, 6), (2, 6))
    cut = Cut(events((0, 5), (1, 6)), future, repeats)
    lists = events((0, 5), (0, 7), (0, 6), (0, 9), (2, 6)).assign(rank=[1, 2, 3, 11, 1])
    np.testing.assert_allclose(cut.ndcg(lists), expected)


def test_a_viewed_item_can_still_be_liked():
    past = events((0, 5), (0, 6)).assign(event=["view", "like"])
    future = events((0, 5), (0, 6), (0, 7)).assign(event=["like", "like", "view"])
    assert Cut(past, future, goal="like").wanted.to_numpy().tolist() == [[0, 5]]


@pytest.mark.parametrize("future", FUTURES)
def test_each_users_past_comes_before_their_future(future):
    task = Task(random_log(), future, days=3)
    for cut in task.cuts() + task.earlier().cuts():
        last_known = cut.past.reset_index().groupby("user")["index"].max()
        assert len(cut.future)
        assert not (cut.future.index <= cut.future["user"].map(last_known)).any()


@pytest.mark.parametrize("future", FUTURES)
def test_tuning_does_not_see_the_test_rows(future):
    task = Task(random_log(), future, repeats=True, days=2)
    changed = task.log.copy()
    changed.loc[changed.index.difference(task.cuts()[0].past.index), "item"] = 0
    before, after = tuned_rivals(task), tuned_rivals(replace(task, log=changed))
    for name in before.keys() - {"Popular"}:
        np.testing.assert_equal(after[name].keywords, before[name].keywords)
