"""Every event is kept, with its order, kind and weight."""

import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from tfgraphrec.data import Data, Rows
from tfgraphrec.errors import DataError

LOG = pd.DataFrame(
    [
        ["ann", "milk", 40, "buy", 2],
        ["ann", "tea", 10, "view", None],
        ["bob", "tea", 20, "buy", 1],
        ["ann", "milk", 20, "buy", 1],
        ["bob", "egg", 50, "buy", -1],
        ["bob", "egg", None, "View", 1],
    ],
    columns=["user", "item", "at", "action", "count"],
)
OPTIONS = {"time": "at", "event": "action", "goal": "buy", "weight": "count"}


def events(data):
    return data.events.to_numpy().tolist()


def random_log(seed, size=60):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.integers(0, 5, (size, 4)), columns=["user", "item", "at", "count"])
    return frame.assign(action=random.choice(["buy", "view"], size), stars=frame["at"] % 2 + 1)


@pytest.fixture
def data():
    return Data(LOG, **OPTIONS)


def test_the_log_has_every_event_and_the_rows_only_goals(data):
    assert events(data) == [
        ["bob", "egg", 0, "View", 1],
        ["ann", "tea", 10, "View", 1],
        ["bob", "tea", 20, "buy", 1],
        ["ann", "milk", 20, "buy", 1],
        ["ann", "milk", 40, "buy", 2],
        ["bob", "egg", 50, "buy", -1],
    ]
    assert data.interactions.to_numpy().tolist() == [events(data)[4], events(data)[2]]
    assert (data.kinds, data.goal_kinds.tolist()) == (("View", "buy"), [False, True])
    assert data.is_positive(data.log).tolist() == [False, False, True, True, True, False]
    assert data.summary()["events"] == {
        "count": 6,
        "repeats": 1,
        "returns": 1,
        "kinds": {"View": 2, "buy": 4},
        "goal": ["buy"],
    }
    assert "buy: 4 (goal)" in str(data)


def test_defaults_take_no_memory_and_a_sorted_log_is_not_copied(small_shop):
    rows = small_shop.log.take([3, 1]).followed_by(small_shop.log)
    assert rows.kind.strides == rows.weight.strides == (0,)
    assert small_shop.with_rows(small_shop.log).log is small_shop.log
    assert small_shop.with_rows(Rows([0, 1], [0, 0], [1, 1], [9, 5])).log.user.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"goal": "like"}, "'like', but the kinds are 'View', 'buy'"),
        ({"goal": []}, "is empty"),
        ({"event": None}, "needs their column"),
        ({"weight": None, "goal": None, "rating": "count"}, "not a rating.*goal="),
    ],
)
def test_wrong_options(options, message):
    with pytest.raises(DataError, match=message):
        Data(LOG, **OPTIONS | options)


def test_the_number_of_kinds_has_a_limit():
    with pytest.raises(DataError, match="more than 100 kinds"):
        Data(pd.DataFrame({"user": 1, "item": 1, "action": range(101)}), event="action")


@pytest.mark.parametrize("role", ["rating", "label"])
def test_other_kinds_need_no_rating(role):
    frame = LOG.assign(score=[1, None, 0, 1, None, None])
    data = Data(frame, **OPTIONS, **{role: "score"})
    assert not np.isnan(data.rows.value).any()
    assert len(data.merged(frame).events) == 6


@pytest.mark.parametrize(
    "times",
    [
        ["2024-01-01 12:00:00.900", "2024-01-01 12:00:00.100"],
        ["01.01.2024 12:00:00.900", "01.01.2024 12:00:00.100"],
        pd.to_datetime(["2024-01-01 12:00:00.900", "2024-01-01 12:00:00.100"]),
        [1704110400900, 1704110400100],
        [1704110400.9, 1704110400.1],
    ],
)
def test_parts_of_a_second_decide_the_order(times, write):
    frame = pd.DataFrame({"user": 1, "item": 1, "rating": [5, 1], "time": times})
    options = {"rating": "rating", "time": "time"}
    for source in (frame, write(frame.to_csv(index=False))):
        data = Data(source, **options)
        assert data.interactions.to_numpy().tolist() == [[1, 1, 5, 1704110400]]
        assert data.log.value.tolist() == [1, 5]
    saved = Data.from_arrays(*data.with_rows(data.log.take([1])).to_arrays())
    assert saved.merged(frame[1:]).rows.value.tolist() == [5]


@pytest.mark.parametrize(("given", "read"), [(30000, 30000), (45292, 1704067200)])
def test_a_number_is_the_same_time_in_a_frame_and_a_file(given, read, write):
    frame = pd.DataFrame({"user": [1], "item": 1, "time": given})
    for source in (frame, write(frame.to_csv(index=False))):
        assert Data(source, time="time").log.time.tolist() == [read]


def test_locating_kinds_and_weights(data):
    rows, _, _ = data.locate(LOG[["user", "item"]], targets=False)
    assert (set(rows.kind), set(rows.weight), set(rows.time)) == ({1}, {1}, {0})
    other = LOG.assign(action=["BUY.", "add", "ｖｉｅｗ"] * 2)
    assert data.locate(other, targets=False)[0].kind.tolist() == [1, -1, 0] * 2
    rows, _, _ = data.locate(Data(other, **OPTIONS), targets=True)
    assert rows.kind.tolist() == [0, -1, 0, 1, 1, -1]
    assert data.is_goal(rows).tolist() == [False, False, False, True, True, False]
    with pytest.raises(DataError, match="no column 'action'"):
        data.locate(LOG[["user", "item"]], targets=True)


def test_views_and_returns_do_not_become_purchases_in_plain_data(data):
    assert len(Data(LOG[:1]).locate(data, targets=True)[0]) == 3


def test_an_early_purchase_stays_in_the_past():
    frame = pd.DataFrame({"user": 1, "item": ["milk", "tea", "egg", "milk"], "time": range(1, 5)})
    past, future = Data(frame, time="time").split(by="time", fractions=(0.67, 0.33))
    assert past.interactions["item"].tolist() == ["milk", "tea", "egg"]
    assert future.interactions["item"].tolist() == ["milk"]


@pytest.mark.parametrize("seed", range(5))
def test_events_of_one_time_stay_together(seed):
    data = Data(random_log(seed), **OPTIONS)
    parts = data.split("time", (0.9, 0.05, 0.05))
    assert [event for part in parts for event in events(part)] == events(data)
    assert [set(part.log.time) for part in parts] == [{0, 1, 2}, {3}, {4}]


@pytest.mark.parametrize("at", [20, "1970-01-01 00:00:20", pd.Timestamp(20, unit="s", tz="CET")])
def test_a_cut_at_dates(data, at):
    assert [len(part.log) for part in data.split("time", at=at)] == [2, 4]
    assert [len(part.log) for part in data.split("time", at=[at, 45])] == [2, 3, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at": 20}, "by='time'"),
        ({"by": "time", "at": [40, 20]}, "oldest to newest"),
        ({"by": "time", "at": "2024-01-01"}, "part 2 of 2 empty.*run from 1970"),
        ({"by": "time", "at": "soon"}, "not a time"),
        ({"by": "last", "fractions": (0.5, 0.5)}, "no fractions"),
    ],
)
def test_wrong_cuts(data, options, message):
    with pytest.raises(DataError, match=message):
        data.split(**options)


def test_each_users_last_positive_is_held_out():
    lone = pd.DataFrame([["cat", "tea", 60, "buy", 1]], columns=LOG.columns)
    past, last = Data(pd.concat([LOG, lone]), **OPTIONS).split("last")
    assert last.events[["user", "at"]].to_numpy().tolist() == [["bob", 20], ["ann", 40]]
    assert past.log.time.tolist() == [0, 10, 20, 60]
    assert Data(LOG).split("last")[1].events["item"].tolist() == ["milk", "egg"]


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("options", [OPTIONS, {}, {"rating": "stars", "time": "at"}])
def test_merging_overlapping_logs_gives_the_whole_log(seed, options):
    data = Data(random_log(seed), **options)
    for by in ("random", "last", "user", *(["time"] if options else [])):
        part = data.split(by)[0]
        assert events(part.merged(data)) == events(data)
        assert events(data.merged(part)) == events(data)
    assert events(data.merged(data.events)) == events(data)


@pytest.mark.parametrize("seed", range(10))
def test_merging_is_the_union_of_multisets(seed):
    one, other = (Data(random_log(seed + x, 300), **OPTIONS) for x in (0, 100))
    first, second, both = (Counter(map(tuple, events(x))) for x in (one, other, one.merged(other)))
    assert both == first | second


def test_a_rating_can_be_changed_back_without_times():
    frame = pd.DataFrame({"user": 1, "item": [1, 2], "rating": [5, 1]})
    data = Data(frame, rating="rating").merged(frame[:1].assign(rating=3)).merged(frame[:1])
    assert data.interactions.to_numpy().tolist() == [[1, 2, 1], [1, 1, 5]]


def test_new_kinds_follow_the_old(data):
    merged = data.merged(LOG.assign(action="Add"))
    assert (merged.kinds, len(merged), len(merged.log)) == (("View", "buy", "Add"), 2, 12)


def test_events_are_saved(data):
    meta, arrays = data.to_arrays()
    again = Data.from_arrays(json.loads(json.dumps(meta)), arrays)
    assert (events(again), again.columns, again.kinds) == (events(data), data.columns, data.kinds)
    assert again.interactions.equals(data.interactions)
