import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from tfgraphrec.data import Data, Ids
from tfgraphrec.errors import DataError


def test_one_id_in_three_types():
    ids = Ids([42, 7, "42", 42.0])
    assert ids.values.tolist() == [7, 42]
    assert ids.keys.tolist() == ["7", "42"]
    found = ids.positions([42, 42.0, "42", "dd42", "042", None, 1.5, ""])
    assert found.dtype == np.int32
    assert found.tolist() == [1, 1, 1, -1, -1, -1, -1, -1]


@pytest.mark.parametrize(
    "given", [[10, 9, -3, 100], ["100", "9", "10", "-3"], [9.0, 1e2, -3, Decimal(10)]]
)
def test_order_depends_on_neither_rows_nor_types(given):
    assert Ids(given).keys.tolist() == ["-3", "9", "10", "100"]


@pytest.mark.parametrize("dtype", ["int8", "uint64", "float32", "Int64", "category", "string"])
def test_every_column_type(dtype):
    assert Ids([1, 2, 3]).positions(pd.Series([3, 1, 9]).astype(dtype)).tolist() == [2, 0, -1]


def test_single_ids_sets_bytes_and_uuids():
    token = uuid.UUID(int=5)
    ids = Ids({"ann", token})
    assert ids.positions("ann").tolist() == [1]
    assert ids.positions([b"ann", str(token)]).tolist() == [1, 0]
    assert ids.positions([]).tolist() == []


def test_extending_keeps_positions_and_types():
    assert Ids([5, 9]).extended(["9", "7", "1"]).values.tolist() == [5, 9, 1, 7]
    assert Ids([5, 9]).extended(["x", 9]).values.tolist() == [5, 9, "x"]
    assert Ids(["b"]).extended([3, "a"]).values.tolist() == ["b", "3", "a"]


@pytest.mark.parametrize("bad", [None, np.nan, "", 1.5, True, 2.0**60])
def test_extending_refuses_what_is_no_id(bad):
    with pytest.raises(DataError, match="position 1"):
        Ids([1]).extended([2, bad])


def test_ids_beyond_int64_keep_their_digits():
    big = np.array([2**64 - 1, 2**64 - 2], dtype=np.uint64)
    assert Ids(big).values.tolist() == [2**64 - 2, 2**64 - 1]


def test_a_row_without_an_id_is_skipped_and_counted():
    frame = pd.DataFrame({"user": [1, 2, None, 3], "item": list("abcd")})
    data = Data(frame)
    assert (data.user_ids.values.tolist(), data.item_ids.values.tolist()) == (
        [1, 2, 3],
        list("abd"),
    )
    assert "rows without an id skipped: 1" in str(data)
    assert len(data.merged(frame).log) == 3
    with pytest.raises(DataError, match="column 'user', row 2: the id is missing"):
        data.locate(frame, targets=False)
    with pytest.raises(DataError, match="every row lacks an id"):
        Data(frame.assign(user=None))


@pytest.mark.parametrize("mark", ["", "NA", "null", "NaN", "None", "\\N", "-", "#N/A", "Guest"])
@pytest.mark.parametrize("form", ["{}", "{}.0"])
def test_a_marker_among_numeric_ids_is_missing(write, mark, form):
    users = [form.format(101), 102, mark, mark, mark, form.format(103), 101]
    frame = pd.DataFrame({"user": users, "item": range(7)})
    data = Data(write(frame.to_csv(index=False)))
    assert data.interactions["user"].tolist() == [101, 102, 103, 101]
    assert data.summary()["read"]["interactions"]["missing_ids"] == 3
    assert len(Data(frame)) == len(data.merged(frame[2:5])) == 4


@pytest.mark.parametrize(("mark", "real"), [("NA", ["ann", "bob"]), (0, [501, 502]), (-1, [0, 1])])
def test_a_marker_that_dwarfs_real_users_needs_a_word(mark, real):
    frame = pd.DataFrame({"user": [*real, *[mark] * 30], "item": range(32)})
    with pytest.raises(DataError, match=rf"30 rows.*missing=\['{mark}'\].*missing=\[\]"):
        Data(frame)
    assert len(Data(frame, missing=[]).user_ids) == len(Data(frame[:3]).user_ids) == 3
    data = Data.from_arrays(*Data(frame, missing=mark).to_arrays())
    assert data.merged(frame).interactions.to_numpy().tolist() == [[real[0], 0], [real[1], 1]]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["007", "7"], ["007", "7"]),
        (["NA", "null", "1e5", "nan"], ["NA", "null", "1e5", "nan"]),
        (
            ["1234567890123456789", "1234567890123456788"],
            [1234567890123456789, 1234567890123456788],
        ),
        (["9999999999999999999", "1"], ["9999999999999999999", "1"]),
        (["42.0", "7.0"], [42, 7]),
        (["1.009E+03", "1.010E+03"], [1009, 1010]),
        (["1.1", "1.10", "1.0"], ["1.1", "1.10", "1.0"]),
        (["0x10", "+5", "-0"], ["0x10", "+5", "-0"]),
    ],
)
def test_ids_in_a_file(write, cells, expected):
    path = write("user,item\n" + "".join(f"{cell},a\n" for cell in cells))
    assert Data(path).interactions["user"].tolist() == expected


@pytest.mark.parametrize(
    ("cell", "cause"), [("1.23E+18", "rounded"), ('"1,009"', "thousands"), ("１２", "full-width")]
)
def test_ids_that_a_spreadsheet_damaged(write, cell, cause):
    with pytest.raises(DataError, match=f"row 3.*{cause}"):
        Data(write(f"user,item\n1012,a\n{cell},a\n"))


def test_ids_match_across_tables_of_other_types(write):
    items = pd.DataFrame({"item": [42.0, 7.0], "price": [1.0, 2.0]})
    data = Data(write("user,item\na,42\na,x\n"), items=items)
    assert data.item_ids.values.tolist() == ["7", "42", "x"]
    np.testing.assert_equal(data.item_features["price"].values, [2, 1, np.nan])
