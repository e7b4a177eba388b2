"""Sorting and numbering by packed keys, against the plain ways to do the same."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tfgraphrec.data import Data
from tfgraphrec.data.ids import Ids, parse_integers
from tfgraphrec.data.rows import last_of_each, order_by, places_in
from tfgraphrec.files.codes import encode_texts


@pytest.mark.parametrize("count", [0, 1, 256, 1000])
@pytest.mark.parametrize("widths", [(0,), (3, 3), (27, 27), (20, 30, 20), (63, 1, 63)])
def test_order_by_is_a_stable_sort_on_keys_of_any_width(count, widths, monkeypatch):
    monkeypatch.setattr("tfgraphrec.data.rows._ROWS_PER_PASS", 100)
    random = np.random.default_rng(0)
    keys = [random.choice(random.integers(-(2**bits), 2**bits, 6), count) for bits in widths]
    np.testing.assert_array_equal(order_by(*keys), np.lexsort(keys[::-1]))


@pytest.mark.parametrize("count", [0, 1, 30])
def test_places_are_found_in_any_number_of_passes(count, monkeypatch):
    monkeypatch.setattr("tfgraphrec.data.rows._SEARCHES_PER_PASS", 7)
    random = np.random.default_rng(0)
    ascending, values = np.sort(random.permutation(60)[:count]), random.integers(-2, 62, 100)
    np.testing.assert_array_equal(
        places_in(values, ascending), pd.Index(ascending).get_indexer(values)
    )


def test_the_last_records_of_each_list_are_marked():
    assert last_of_each(np.array([3, 0, 1, 2]), 2).tolist() == [0, 1, 1, 1, 1, 1]
    assert last_of_each(np.array([2, 2]), np.array([0, 1])).tolist() == [0, 0, 0, 1]


def test_edges_go_by_user_value_and_item():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(-9, 30, (500, 3)), columns=["user", "item", "rating"])
    data = Data(frame, rating="rating")
    rows = data.rows.take(np.lexsort((data.rows.item, data.rows.value, data.rows.user)))
    np.testing.assert_equal(data.edges.arrays(), rows.arrays())


@pytest.mark.parametrize("odd", ["", "u1\0", "u1 ", "ÿ", "東京", "12345678", "123456789"])
def test_texts_are_numbered_in_order_of_appearance(odd):
    texts = [f"u{number * 7 % 150}" for number in range(400)]
    chunks = [texts, [], [odd, "u1", odd]]
    codes, distinct = encode_texts(pa.chunked_array(chunks, pa.large_string())[1:])
    given = [*texts[1:], odd, "u1", odd]
    assert distinct.to_pylist() == list(dict.fromkeys(given))
    assert distinct.take(codes).to_pylist() == given


def test_ids_sort_by_all_of_their_text():
    names = ["b", "a\0", "a", "abcdefgé", "abcdefgh2", "abcdefgh10", "abcdefgh", "é", "Z"]
    assert Ids(names).values.tolist() == sorted(names)


@pytest.mark.parametrize("odd", ["007", "-0", "-07", "0x7", "+7", " 7", "7.0", ""])
def test_one_late_odd_spelling_keeps_ids_as_text(odd):
    plain = [str(number) for number in range(-100, 100)]
    assert parse_integers(pa.array(plain)).tolist() == list(range(-100, 100))
    assert parse_integers(pa.array([*plain, odd])) is None
