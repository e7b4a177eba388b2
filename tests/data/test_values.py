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
    def rows(role, cells, separator=","):
        lines = [["user", "item", "x"], *([f"u{n}", "a", f'"{c}"'] for n, c in enumerate(cells))]
        return Data(write("\n".join(map(separator.join, lines))), **{role: "x"}).rows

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
    ],
)
def test_numbers(read, cells, expected):
    assert read("rating", cells).value.tolist() == expected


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
