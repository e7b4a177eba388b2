"""Ratings, labels and times in their many spellings."""

import datetime

import numpy as np
import pandas as pd
import pytest

from tfgraphrec.data import Data
from tfgraphrec.errors import DataError

DAY = 1_706_659_200  # 2024-01-31
NOON = DAY + 12 * 3600


@pytest.fixture
def read(write):
    def rows(role, cells, separator=",", **options):
        lines = [["user", "item", "x"], *([f"u{n}", "a", f'"{c}"'] for n, c in enumerate(cells))]
        return Data(write("\n".join(map(separator.join, lines))), **{role: "x"}, **options).rows

    return rows


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["4", "+3.5", ".5", "1e1", "−2"], [4, 3.5, 0.5, 10, -2]),
        (["4,5", "1,250", "1.000,5"], [4.5, 1.25, 1000.5]),
        (["1,250", "1,000.5"], [1250, 1000.5]),
        (["1\u00a0250,5", "1'000"], [1250.5, 1000]),
        (["４", "$5", "80%"], [4, 5, 80]),
        (["4 stars", "2.5 stars"], [4, 2.5]),
        (["1.250", "3"], [1.25, 3]),
        (["(1.5)", "2-", "($1)"], [-1.5, -2, -1]),
    ],
)
def test_numbers(read, cells, expected):
    assert read("rating", cells, scale=(-2, 2000)).value.tolist() == expected


@pytest.mark.parametrize(
    ("cells", "separator", "message"),
    [
        (["3", "1,250"], ",", "row 3.*thousands"),
        (["3", "1.250"], ";", "row 3.*thousands"),
        (["3.5", "2.5", "4,5"], ",", "row 4.*another decimal mark"),
        (["3", "4/5"], ",", "row 3.*not a number"),
        (["3", "NaN", "inf", "1e99"], ",", r"row 3.*not a rating.*3 rows"),
    ],
)
def test_doubtful_numbers(read, cells, separator, message):
    with pytest.raises(DataError, match=message):
        read("rating", cells, separator)


def test_labels(read):
    assert read("label", ["1", "0", "TRUE", "no", "1.0"]).value.tolist() == [1, 0, 1, 0, 1]
    with pytest.raises(DataError, match="row 3: '2' is not a label"):
        read("label", ["1", "2"])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([NOON, NOON * 10**3, NOON * 10**6, NOON * 10**9], [NOON] * 4),
        ([f"{NOON}.75", "", "n/a"], [NOON, 0, 0]),
        (["2024-01-31", "2024-01-31 12:00:00"], [DAY, NOON]),
        (["2024-01-31T13:00:00+01:00", "2024-01-31T12:00:00Z"], [NOON, NOON]),
        (["2024-01-31 12:00:00 UTC", "", "2024/01/31"], [NOON, 0, DAY]),
        (["31/01/2024", "01/02/2024 12:00"], [DAY, NOON + 86_400]),
        (["1/31/24 12:00 PM", "2/1/24 12:00 AM"], [NOON, DAY + 86_400]),
        (["01.02.2024"], [DAY + 86_400]),
        (["Jan 31, 2024", "31 January 2024", "31-Jan-24"], [DAY] * 3),
        (["2024年1月31日"], [DAY]),
        (["20240131", "20240201"], [DAY, DAY + 86_400]),
        (["45322", "45322.5"], [DAY, NOON]),
        (["1", "2", "3"], [1, 2, 3]),
        (["2024", "", "1971"], [DAY - 30 * 86_400, 0, 365 * 86_400]),
        (["202401", "202402"], [DAY - 30 * 86_400, DAY + 86_400]),
        (["2024-02", "Feb 2024"], [DAY + 86_400] * 2),
        (["202401311200"], [NOON]),
        (["1969-12-31"], [-86_400]),
    ],
)
def test_times(read, cells, expected):
    assert read("time", cells).time.tolist() == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "03/04/2024"], "row 2.*day or the month first"),
        (["31/01/2024", "30/01/2024", "01/31/2024"], "row 4.*another order"),
        (["2024-01-31", "2024-13-01"], "row 3.*not a time"),
        (["2024-01-31", "2024-02-30"], "row 3.*not a time"),
        (["2024-01-31", "yesterday"], "row 3.*not a time"),
        (["10:30"], "row 2.*not a time"),
    ],
)
def test_doubtful_times(read, cells, message):
    with pytest.raises(DataError, match=message):
        read("time", cells)


@pytest.mark.parametrize(
    "times",
    [
        pd.to_datetime(["2024-01-31", None]),
        pd.to_datetime(["2024-01-31 09:00", None]).tz_localize("Asia/Tokyo"),
        [datetime.date(2024, 1, 31), None],
        [DAY * 1000, np.nan],
        pd.array([DAY * 10**9, None], dtype="Int64"),
    ],
)
def test_times_in_a_frame(times):
    frame = pd.DataFrame({"user": [1, 2], "item": 1, "at": times})
    assert Data(frame, time="at").rows.time.tolist() == [DAY, 0]


@pytest.mark.parametrize(
    ("cells", "form", "expected"),
    [
        (["01/02/2024", ""], "%d/%m/%Y", [DAY + 86_400, 0]),
        (["240131"], "%y%m%d", [DAY]),
        (["2019"], "s", [2019]),
        (["5000"], "ms", [5]),
        (["25570"], "days", [86_400]),
    ],
)
def test_a_named_format_of_times(read, cells, form, expected):
    assert read("time", cells, time_format=form).time.tolist() == expected


@pytest.mark.parametrize(
    ("first", "form", "later", "expected"),
    [
        ("31/01/2024", None, "01/02/2024", DAY + 86_400),
        ("01/31/2024", None, "02/01/2024", DAY + 86_400),
        (7, None, 2019, 2019),
        (5000, "ms", 7000, 7),
    ],
)
def test_later_tables_have_the_times_of_the_first(first, form, later, expected):
    frame = pd.DataFrame({"user": [1], "item": 1, "time": first})
    data = Data.from_arrays(*Data(frame, time="time", time_format=form).to_arrays())
    assert data.merged(data.events).merged(frame.assign(time=later)).log.time[1:] == [expected]


@pytest.mark.parametrize(("mark", "expected"), [(",", 1.25), (".", 1250)])
def test_a_named_decimal_mark(read, mark, expected):
    assert read("weight", ["3", "1,250"], decimal=mark).weight.tolist() == [3, expected]


@pytest.mark.parametrize(
    ("name", "cells", "message"),
    [
        ("Quantity", [1, 2, 3], "'Quantity'.*weight="),
        ("n", [-1200, 3186, 100, 400, 30, *range(1, 13)], "'n'.*-1200 to 3186.*weight="),
        ("stars", [1, 2, 5, 4, 999], r"'stars', row 4: '999'.*scale=\(1, 5\)"),
        ("stars", [1, 2, 5, 4, 3] * 50 + [-99], r"'stars', row 250.*scale=\(1, 5\)"),
    ],
)
def test_numbers_that_are_unlike_ratings(name, cells, message):
    frame = pd.DataFrame({"user": 1, "item": range(len(cells)), name: cells})
    with pytest.raises(DataError, match=message):
        Data(frame, rating=name)
    assert len(Data(frame, rating=name, scale=(-2000, 4000))) == len(cells)


def test_rows_outside_a_given_scale_are_skipped_and_counted():
    frame = pd.DataFrame({"user": 1, "item": range(4), "r": [1, 999, None, 5]})
    data = Data(frame, rating="r", scale=(1, 5))
    assert (data.levels.tolist(), len(data.item_ids), len(data.merged(frame))) == ([1, 5], 2, 2)
    assert "outside the scale skipped: 2" in str(data)


def test_labels_that_no_option_names_or_that_are_all_0():
    frame = pd.DataFrame({"user": 1, "item": range(3), "Label": [1, 0, 0]})
    with pytest.raises(DataError, match=r"2 rows of 0.*label='Label'"):
        Data(frame)
    assert len(Data(frame, features={"label": "ignore"})) == 3
    assert len(Data(frame.assign(Label=["EMI", "Sony", "0"]))) == 3
    with pytest.raises(DataError, match="no label is 1"):
        Data(frame[1:], label="label")


@pytest.mark.parametrize(
    "options",
    [
        *({"time_format": x} for x in ("hours", "%Q", "%Y-%m")),
        *({"scale": x} for x in (5, (5, 1), (1, 5))),
        {"decimal": ";"},
        {"separator": "ab"},
        {"items_id": 1.5},
    ],
)
def test_wrong_options_are_named(options):
    with pytest.raises(DataError, match=f"{next(iter(options))}="):
        Data(pd.DataFrame({"user": [1], "item": 1, "at": 5}), time="at", **options)


@pytest.mark.parametrize("unit", [10**3, 10**6, 10**9])
def test_no_part_of_a_second_is_lost(unit):
    random = np.random.default_rng(0)
    times = random.choice([-1, 1], 200) * random.integers(DAY * unit, 2 * DAY * unit, 200)
    for given in (times, np.abs(times)):
        rows = Data(pd.DataFrame({"user": 1, "item": range(200), "at": given}), time="at").rows
        np.testing.assert_array_equal(rows.time * unit + rows.nanos // (10**9 // unit), given)
