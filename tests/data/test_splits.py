import numpy as np
import pandas as pd
import pytest

from tfgraphrec.data import Data
from tfgraphrec.errors import DataError

WAYS = ["random", "time", "user", "item"]


def pairs(data):
    return sorted(data.rows.pairs().tolist())


@pytest.mark.parametrize("by", WAYS)
def test_parts_hold_each_pair_once_and_share_the_rest(small_shop, by):
    parts = small_shop.split(by, (0.4, 0.3, 0.2, 0.1))
    assert sorted(pair for part in parts for pair in pairs(part)) == pairs(small_shop)
    for name in ("user_ids", "item_ids", "levels", "links", "item_features"):
        assert all(getattr(part, name) is getattr(small_shop, name) for part in parts)


@pytest.mark.parametrize("by", ["random", "user", "item"])
def test_parts_depend_on_the_seed_and_not_on_row_order(small_shop, by):
    frame = small_shop.interactions.assign(time=lambda frame: frame["time"] // 10**7)
    one, other = (Data(rows, time="time") for rows in (frame, frame[::-1]))
    assert pairs(one.split(by)[2]) == pairs(other.split(by)[2])
    assert pairs(one.split(by)[2]) != pairs(one.split(by, seed=1)[2])


@pytest.mark.parametrize(("by", "counts"), [("user", [30, 10]), ("item", [36, 12])])
def test_cold_splits_hold_out_whole_nodes(small_shop, by, counts):
    train, test = (set(getattr(p.rows, by)) for p in small_shop.split(by, (0.75, 0.25)))
    assert not train & test
    assert [len(train), len(test)] == counts


def test_time_goes_forward_from_the_unknown():
    frame = pd.DataFrame({"user": 1, "item": range(5), "time": [30, -5, 0, 40, 20]})
    parts = Data(frame, time="time").split("time", (0.2, 0.4, 0.4))
    assert [part.rows.time.tolist() for part in parts] == [[0], [-5, 20], [30, 40]]


def test_a_random_split_keeps_a_labelled_pair_together():
    frame = pd.DataFrame({"user": 1, "item": np.arange(60) % 20, "label": np.arange(60) // 30})
    train, test = Data(frame, label="label").split(fractions=(0.5, 0.5))
    assert (len(train), len(test)) == (30, 30)
    assert not set(pairs(train)) & set(pairs(test))


def test_no_part_is_empty():
    data = Data(pd.DataFrame({"user": 1, "item": range(3)}))
    assert [len(part) for part in data.split()] == [1, 1, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "date"}, "not a split"),
        ({"by": "time"}, "time="),
        ({"by": "user"}, "too few"),
        ({"fractions": (80, 20)}, "add up to 1"),
        ({"fractions": (1.0, 0.0)}, "positive"),
        ({"fractions": 0.2}, "add up to 1"),
        ({"seed": -1}, "seed"),
    ],
)
def test_wrong_splits(options, message):
    with pytest.raises(DataError, match=message):
        Data(pd.DataFrame({"user": 1, "item": range(9)})).split(**options)
