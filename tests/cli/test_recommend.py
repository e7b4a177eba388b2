import csv
import io

import pandas as pd
import pyarrow.parquet as pq
import pytest

import tfgraphrec as gr
from tests.cases import case_of, shop

AWKWARD = ["=1+1", "+49", "-x", "@home", "'=1+1", "'tis", "007", 'a,"b"', "two\nlines", "年齢"]
IN_CSV = ["'=1+1", "'+49", "'-x", "'@home", "''=1+1", *AWKWARD[5:]]


def saved_popular(folder, rows, **columns):
    gr.Popular(gr.Data(pd.DataFrame(rows), **columns)).save(folder)
    return folder


@pytest.mark.xdist_group("LightGCN")
@pytest.mark.parametrize("name", ["lists.csv", "lists.parquet"])
def test_all_users_lists_are_the_models_whatever_the_parts(cli, tmp_path, monkeypatch, name):
    monkeypatch.setattr("tfgraphrec.cli.commands.recommend.ROWS_PER_PART", 210)
    case, out = case_of("LightGCN"), tmp_path / name
    assert cli("recommend", case.saved, "-k", 3, "--out", out)[:2] == (0, "")
    written = pd.read_csv(out) if name.endswith("csv") else pd.read_parquet(out)
    expected = case.model.recommend(shop().users["user"], k=3)
    pd.testing.assert_frame_equal(written, expected, check_dtype=False, atol=1e-5)
    if name.endswith("parquet"):
        assert pq.ParquetFile(out).num_row_groups == 5


def test_formulas_stay_text_in_csv_and_as_given_in_parquet(cli, tmp_path):
    folder = saved_popular(
        tmp_path / "m", {"=who": "ann", "score": AWKWARD}, user="=who", item="score"
    )
    header, *rows = csv.reader(io.StringIO(cli("recommend", folder, "=bob").out, newline=""))
    assert header == ["'=who", "score", "score", "rank", "source"]
    assert {row[0] for row in rows} == {"'=bob"}
    assert sorted(row[1] for row in rows) == sorted(IN_CSV)
    cli("recommend", folder, "--include-seen", "--out", tmp_path / "lists.parquet")
    items = pq.ParquetFile(tmp_path / "lists.parquet").read().column(1)
    assert sorted(items.to_pylist()) == sorted(AWKWARD)


def test_integer_ids_are_found_from_text_and_keep_every_digit(cli, tmp_path):
    folder = saved_popular(tmp_path, {"user": [1, 2], "item": [-5, 2**62 + 1]})
    lists = pd.read_csv(io.StringIO(cli("recommend", folder, 1, 2).out))
    assert lists[["user", "item"]].to_numpy().tolist() == [[1, 2**62 + 1], [2, -5]]


@pytest.mark.parametrize(
    ("arguments", "users"),
    [
        (["-k", 1, "a", "b"], ["a", "b"]),
        (["a", "-k", 1, "b"], ["a", "b"]),
        (["a", "b", "-k", 1], ["a", "b"]),
        (["-k", 1, "--", "a", "--b"], ["a", "'--b"]),
    ],
)
def test_users_may_stand_before_or_after_options(cli, tmp_path, arguments, users):
    folder = saved_popular(tmp_path, {"user": ["a", "b"], "item": [1, 2]})
    run = cli("recommend", folder, *arguments)
    assert pd.read_csv(io.StringIO(run.out))["user"].tolist() == users


def test_every_rule_counts(cli, tmp_path):
    items = pd.DataFrame({"item": range(12), "colour": [*"rgb"] * 4, "size": [*"sm"] * 6})
    items["price"] = items["item"] + 0.5
    kinds = {"colour": "category", "size": "category"}
    saved_popular(tmp_path, {"user": "ann", "item": range(12)}, items=items, features=kinds)

    def listed(*rules):
        return sorted(
            pd.read_csv(io.StringIO(cli("recommend", tmp_path, "bob", *rules).out))["item"]
        )

    both = ["--tag", "colour=r", "--tag", "colour=g"]
    assert listed(*both) == [0, 1, 3, 4, 6, 7, 9, 10]
    assert listed(*both, "--tag", "size=s", "--range", "price=:7") == [0, 4, 6]
    assert sorted(items["colour"][listed("--max-per", "colour=1")]) == [*"bgr"]
    twice = cli("recommend", tmp_path, "--range", "price=1:", "--range", "price=:5")
    assert (twice.status, twice.out) == (2, "")


def test_empty_lists_leave_a_header_and_a_note(cli, tmp_path):
    folder = saved_popular(tmp_path, {"user": ["ann"], "item": [1]})
    run = cli("recommend", folder)
    assert (run.status, len(run.out.splitlines())) == (0, 1)
    assert "no item left" in run.err
    assert cli("recommend", folder, "--tag", "colour=red")[:2] == (2, "")


def test_an_interrupt_leaves_the_old_file_whole(cli, tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    folder, out = saved_popular(tmp_path / "m", {"user": [1], "item": [1]}), tmp_path / "lists.csv"
    out.write_text("yesterday's")
    monkeypatch.setattr(gr.Popular, "recommend", interrupt)
    assert cli("recommend", folder, "--out", out).status == 130
    assert out.read_text() == "yesterday's"
    assert sorted(tmp_path.iterdir()) == [out, folder]


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ([], "model.save"),
        (["--out", "lists.xlsx"], ".csv or .parquet"),
        (["--range", "price=5"], "COL=LOW:HIGH"),
    ],
)
def test_refusals(cli, tmp_path, options, advice):
    run = cli("recommend", tmp_path, *options)
    assert (run.status, run.out) == (2, "")
    assert advice in run.err
