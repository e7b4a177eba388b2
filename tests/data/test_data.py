import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from tfgraphrec.data import Data, preview
from tfgraphrec.errors import DataError

FRAME = pd.DataFrame(
    [["bob", 7, 2, 30], ["ann", 7, 5, 20], ["bob", 7, 4, 10], ["ann", 3, 1, 5], ["ann", 3, 5, 5]],
    columns=["who", "sku", "stars", "at"],
)
NAMES = {"user": "who", "item": "sku"}


def table(data):
    return data.interactions.to_numpy().tolist()


def test_repeated_ratings_keep_the_latest_and_then_the_last():
    data = Data(FRAME, **NAMES, rating="stars", time="at")
    assert list(data.interactions) == ["who", "sku", "stars", "at"]
    assert table(data) == [["bob", 7, 2, 30], ["ann", 7, 5, 20], ["ann", 3, 5, 5]]
    assert table(Data(FRAME, **NAMES, rating="stars")) == [
        ["ann", 7, 5],
        ["bob", 7, 4],
        ["ann", 3, 5],
    ]


def test_implicit_events_count_once():
    data = Data(FRAME, **NAMES)
    assert (data.feedback, len(data), data.levels.tolist()) == ("implicit", 3, [1])
    assert data.is_positive(data.rows).all()


def test_labelled_rows_all_stay_and_only_ones_are_edges():
    data = Data(FRAME.assign(clicked=[1, 0, 1, 0, 1]), **NAMES, label="clicked")
    assert data.is_positive(data.rows).tolist() == [True, False, True, False, True]
    assert (data.edges.user.tolist(), data.edges.item.tolist()) == ([0, 1], [0, 1])


def test_edges_are_sorted_by_user_value_and_item(small_shop):
    edges, rows = small_shop.edges, small_shop.rows
    found = list(zip(edges.user, edges.value, edges.item, strict=True))
    assert found == sorted(zip(rows.user, rows.value, rows.item, strict=True))


def test_a_rating_at_the_threshold_is_positive():
    frame = pd.DataFrame({"user": 1, "item": [1, 2, 3], "r": [3.2, 3.3, 3.4]})
    data = Data(frame, rating="r", positive=3.3)
    assert data.is_positive(data.rows).tolist() == [False, True, True]


@pytest.mark.parametrize("scale", [[4], np.arange(1, 11) / 2, range(11), range(101)])
def test_levels_are_the_distinct_ratings(scale):
    frame = pd.DataFrame({"user": 1, "item": range(len(scale)), "r": scale})
    assert Data(frame, rating="r").levels.tolist() == list(scale)


def test_levels_of_continuous_ratings_are_quantiles():
    frame = pd.DataFrame({"user": 1, "item": range(151), "r": np.arange(151) - 10})
    assert Data(frame, rating="r").levels.tolist() == list(range(-10, 141, 10))


def test_data_cannot_change():
    frame = FRAME.copy()
    data = Data(frame, **NAMES, time="at")
    frame.loc[:, "at"] = 0
    assert data.rows.time.tolist() == [30, 20, 5]
    with pytest.raises(AttributeError):
        data.rows = None
    for array in (data.rows.user, data.levels, data.links, data.user_ids.values):
        assert not array.flags.writeable


def test_rows_do_not_share_memory_with_the_frame():
    frame = pd.DataFrame({"user": [1, 2], "item": 1, "at": [5, 6]})
    assert not np.shares_memory(Data(frame, time="at").rows.time, frame["at"].to_numpy())


def test_ids_may_be_the_index_and_labels_may_be_integers():
    assert len(Data(FRAME.set_index(["who", "sku"]), **NAMES)) == 3
    numbered = FRAME.set_axis([4, 0, 9, 1], axis=1)
    assert table(Data(numbered, user=4, item=0, rating=9))[0] == ["ann", 7, 5]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rating": "stars", "label": "at"}, "not both"),
        ({"positive": 4}, "needs rating="),
        ({"rating": "stars", "positive": 6}, "above the highest rating, 5"),
        ({"rating": "sku"}, "both item= and rating="),
        ({"rating": -1}, "position from 0"),
        ({"social": pd.DataFrame({"a": ["x"], "b": ["y"]})}, "none of its ids"),
        ({"social": pd.DataFrame({"a": ["ann"]})}, "follower and followed"),
    ],
)
def test_wrong_options(options, message):
    with pytest.raises(DataError, match=message):
        Data(FRAME, **NAMES, **options)


def test_summary():
    users = pd.DataFrame({"who": ["ann", "cat"], "<b>age</b>": [30, 40]})
    data = Data(FRAME, **NAMES, rating="stars", time="at", users=users)
    summary = json.loads(json.dumps(data.summary(), allow_nan=False))
    assert [summary[key] for key in ("rows", "users", "users_with_rows", "mean")] == [3, 3, 2, 4]
    assert summary["user_features"] == {"<b>age</b>": {"kind": "number", "missing": 1}}
    assert str(data).startswith("Data: 3 ratings, 3 users, 2 items")
    assert "&lt;b&gt;age" in data._repr_html_()
    assert "0 ratings" in str(data.with_rows(data.rows.take(slice(0))))


def test_reading_does_not_import_tensorflow():
    code = "import sys, tfgraphrec.data.datasets; sys.exit('tensorflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_the_preview_has_records_and_the_summary_none():
    frame = FRAME.assign(who=FRAME["who"] + "\x1b[2J", note="x")
    data = Data(frame, **NAMES, time="at")
    facts = json.loads(json.dumps(data.preview(2), allow_nan=False))
    assert facts["first_rows"][0] == {"who": "bob\x1b[2J", "sku": 7, "at": "1970-01-01T00:00:30"}
    assert facts["busiest_items"][0] == {"id": 7, "events": 3, "share": 0.6}
    assert facts["unused_columns"] == {"stars": "rating", "note": None}
    text = preview.as_text(facts)
    assert "stars (looks like rating=)" in text
    assert "\x1b" not in text
    assert "bob" not in str(data) + str(data.summary())
