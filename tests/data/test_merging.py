import numpy as np
import pandas as pd
import pytest

from tfgraphrec.data import Data
from tfgraphrec.errors import DataError


def frame(*rows, columns=("user", "item", "rating", "time")):
    return pd.DataFrame(list(rows), columns=list(columns))


def table(data):
    return data.interactions.to_numpy().tolist()


@pytest.fixture
def old():
    return Data(
        frame(["bob", 5, 1, 10], ["cat", 5, 5, 20], ["cat", 6, 3, 30]),
        rating="rating",
        time="time",
        items=pd.DataFrame({"item": [5, 6], "size": ["S", "M"], "price": [1.0, 2.0]}),
        social=pd.DataFrame([["bob", "cat"]]),
    )


@pytest.fixture
def new():
    return Data(
        frame(["ann", 1, 2], ["cat", 6, 4], columns="uir"),
        user="u",
        item="i",
        rating="r",
        items=pd.DataFrame({"i": [1, 6, 9], "size": [38, None, 40]}),
        social=pd.DataFrame([["ann", "cat"]]),
    )


def test_locate_keeps_order_and_repeats(old):
    asked = pd.DataFrame({"user": ["zoe", "bob", "zoe"], "item": ["6", "1", "6"]})
    rows, users, items = old.locate(asked, targets=False)
    assert (rows.user.tolist(), rows.item.tolist()) == ([2, 0, 2], [1, 2, 1])
    assert (users.values.tolist(), items.values.tolist()) == (["bob", "cat", "zoe"], [5, 6, 1])
    assert rows.time.tolist() == [0, 0, 0]
    with pytest.raises(DataError, match="no column 'rating'"):
        old.locate(asked, targets=True)


def test_locate_other_data_and_empty_tables(old, new, write):
    rows, users, _ = old.locate(new, targets=True)
    assert (users.values[rows.user].tolist(), rows.value.tolist()) == (["ann", "cat"], [2, 4])
    for empty in (frame(), write("user,item,rating,time\n")):
        assert len(old.locate(empty, targets=True)[0]) == 0


def test_locate_files_laid_out_like_the_first(write):
    data = Data(write("4 10 1\n2 11 2\n"), user=2, item=1, rating=0)
    for text in ("3 11 1\n", "item,rating,user\n11,3,1\n"):
        rows, _, _ = data.locate(write(text), targets=True)
        assert (rows.user.tolist(), rows.item.tolist(), rows.value.tolist()) == ([0], [1], [3])


def test_the_latest_rating_wins_and_new_ones_win_ties(old):
    more = frame(["bob", 5, 2, 9], ["cat", 5, 2.5, 20], ["ann", 5, 4, 1])
    merged = old.merged(more)
    assert table(merged) == [
        ["bob", 5, 1, 10],
        ["cat", 6, 3, 30],
        ["cat", 5, 2.5, 20],
        ["ann", 5, 4, 1],
    ]
    assert merged.user_ids.values.tolist() == ["bob", "cat", "ann"]
    assert merged.levels.tolist() == [1, 3, 5]
    assert table(merged.merged(more)) == table(merged)
    assert len(old) == 3


def test_merging_data_brings_features_and_links(old, new):
    merged = old.merged(new)
    assert table(merged)[2:] == [["ann", 1, 2, 0], ["cat", 6, 4, 0]]
    assert merged.item_ids.values.tolist() == [5, 6, 1, 9]
    assert merged.item_features["size"].values.tolist() == ["S", "M", "38", "40"]
    np.testing.assert_equal(merged.item_features["price"].values, [1, 2, np.nan, np.nan])
    assert merged.links.tolist() == [[0, 1], [2, 1]]
    np.testing.assert_equal(merged.merged(new).to_arrays()[1], merged.to_arrays()[1])


def test_replacing(old, new):
    swapped = old.merged(new, replace=True)
    assert swapped.columns == old.columns
    assert table(swapped) == [["ann", 1, 2, 0], ["cat", 6, 4, 0]]
    assert swapped.item_features["size"].values.tolist() == ["38", "M", "40"]
    assert swapped.user_ids.keys[swapped.links].tolist() == [["ann", "cat"]]
    assert swapped.levels.tolist() == [1, 3, 5]


def test_a_table_of_rows_replaces_rows_only(old):
    bare = old.merged(frame(["zoe", 7, 1, 1])).merged(frame(["cat", 6, 1, 1]), replace=True)
    assert table(bare) == [["cat", 6, 1, 1]]
    assert bare.user_ids.keys[bare.links].tolist() == [["bob", "cat"]]
    assert (len(bare.user_ids), bare.item_features["price"].values.tolist()) == (2, [1, 2])
    fewer = bare.merged(items=pd.DataFrame({"item": [8]}), replace=True)
    assert fewer.item_ids.values.tolist() == [6, 8]


def test_data_without_links_keeps_those_between_its_users(old):
    rows = frame(["cat", 6, 1, 1], ["bob", 6, 1, 1])
    assert len(old.merged(Data(rows, rating="rating"), replace=True).links) == 1
    assert len(old.merged(Data(rows[:1], rating="rating"), replace=True).user_ids) == 1


def test_tables_without_rows(old):
    merged = old.merged(
        users=pd.DataFrame({"user": ["ann"]}),
        items=pd.DataFrame({"item": [6, 7], "Size": [38, 40]}),
        social=pd.DataFrame([["zoe", "yan"]]),
    )
    assert table(merged) == table(old)
    assert merged.item_features["size"].values.tolist() == ["S", "38", "40"]
    assert merged.user_ids.keys[merged.links].tolist() == [["bob", "cat"], ["zoe", "yan"]]
    assert len(merged.user_ids) == 5
    with pytest.raises(DataError, match="'colour'"):
        old.merged(items=pd.DataFrame({"item": [5], "colour": ["red"]}))


def test_forgetting(old):
    rest = old.without(users="bob", items=["5", 99])
    assert (table(rest), len(rest.links)) == ([["cat", 6, 3, 30]], 0)
    assert rest.item_features["size"].values.tolist() == ["M"]
    meta, arrays = rest.to_arrays()
    assert b"bob" not in b"".join([str(meta).encode(), *(x.tobytes() for x in arrays.values())])


def test_labelled_rows_are_not_added_twice():
    columns = ("user", "item", "label")
    data = Data(frame([1, 1, 1], [1, 1, 1], columns=columns), label="label")
    more = frame([1, 1, 1], [1, 1, 0], [1, 1, 0], columns=columns)
    assert data.merged(more).rows.value.tolist() == [1, 1, 0, 0]
    assert data.merged(more).merged(more).rows.value.tolist() == [1, 1, 0, 0]


def test_what_needs_a_new_model(old):
    rows = frame(["ann", 5, 3, 1])
    coloured = pd.DataFrame({"item": [5], "colour": ["red"]})
    for other, message in [
        (frame(["ann", 5, 6, 1]), "'ann'.*rating of 6.*build a new model"),
        (Data(rows), "implicit feedback.*ratings"),
        (Data(rows, rating="rating", items=coloured), "'colour'"),
    ]:
        with pytest.raises(DataError, match=message):
            old.merged(other)
