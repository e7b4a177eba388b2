"""Seeded random input against plain-Python references, and damaged files against crashes."""

import contextlib
import csv
import io
import random

import pandas as pd
import pytest

from tfgraphrec.data import Data
from tfgraphrec.errors import DataError

SEEDS = range(40)
IDS = [
    "007",
    "NA",
    "1e5",
    "a b",
    "a,b",
    "a;b",
    "a|b",
    'a"b',
    "it's",
    "é",
    "東京",
    "x\ny",
    "a:b",
    "12",
]
NOISE = [*'",;|\t\n\r \\-.:/e09é\0', "::", "NaN", "1e999", "[", "```"]


def latest(rows):
    kept = {}
    for user, item, rating, time in sorted(rows, key=lambda row: row[3]):
        kept[user, item] = [user, item, rating, time]
    return sorted(kept.values())


def random_rows(rng, count):
    return [
        [rng.choice(IDS), rng.choice(IDS), rng.randint(1, 10) / 2, rng.randint(1, 4)]
        for _ in range(count)
    ]


def table(data):
    return sorted(data.interactions.astype({"user": str, "item": str}).to_numpy().tolist())


@pytest.mark.parametrize("seed", SEEDS)
def test_what_a_csv_writer_writes_is_read_back(write, seed):
    rng = random.Random(seed)
    rows, text = random_rows(rng, rng.randint(1, 80)), io.StringIO()
    writer = csv.writer(
        text,
        delimiter=rng.choice(",;\t| "),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
        lineterminator=rng.choice(["\n", "\r\n"]),
    )
    writer.writerows([["user", "item", "rating", "time"], *rows])
    path = write(text.getvalue(), encoding=rng.choice(["utf-8", "utf-8-sig", "utf-16"]))
    assert table(Data(path, rating="rating", time="time", missing=[])) == latest(rows)


@pytest.mark.parametrize("seed", SEEDS[:10])
def test_merging_is_reading_both_tables_as_one(seed):
    rng = random.Random(seed)
    old = [["a", "a", 0.5, 1], ["b", "b", 5, 1], *random_rows(rng, 60)]
    new = random_rows(rng, 60)
    first, second = (
        pd.DataFrame(r, columns=["user", "item", "rating", "time"]) for r in (old, new)
    )
    assert table(Data(first, rating="rating", time="time").merged(second)) == latest(old + new)


@pytest.mark.parametrize("seed", SEEDS)
def test_damaged_files_are_read_or_refused(write, seed):
    rng = random.Random(seed)
    texts = {
        "events": 'user,item,rating,time\n1,7,4.5,31/01/2024\n2,"8",3,2024-02-01 10:00\n2,7,1,\n',
        "items": 'item,title,price,tags,look\n7,"Up, up",1.5,a|b,"[0.5, 1]"\n8,Go,2,c,"[1.5, 2]"\n',
        "social": "a,b\n1,2\n2,3\n",
    }
    name = rng.choice(list(texts))
    for _ in range(rng.randint(1, 5)):
        text, at = texts[name], rng.randrange(len(texts[name]) + 1)
        texts[name] = text[:at] + rng.choice(NOISE) + text[at + rng.choice([0, 0, 1, 3, 99]) :]
    events, items, social = (write(text, f"{name}.csv") for name, text in texts.items())
    with contextlib.suppress(DataError):
        str(Data(events, rating="rating", time="time", items=items, social=social))
