"""The nightly routine. ItemKNN is the live model, for speed: it is personal and needs no fit."""

import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import tfgraphrec as gr
from tests.cases import shop
from tests.cli.conftest import LOG
from tests.cli.folders import kills, live_files, served
from tfgraphrec.cli.checks.shuffling import signs_of_shuffling
from tfgraphrec.storage.model_folder import ModelFolder

pytestmark = pytest.mark.xdist_group("nightly")

EVENTS = shop().events
PAST, NEW = EVENTS[:-1500], EVENTS[-1500:]


def events_in(saved):
    return len(gr.load(saved).data.events)


def permuted(table, column):
    return table.assign(**{column: np.random.default_rng(0).permutation(table[column].to_numpy())})


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nights")
    tables = {"past": PAST, "good": NEW, "whole": EVENTS[::-1], "shuffled": permuted(NEW, "item")}
    tables |= {"cut": NEW[:12], "rest": NEW[12:], "even": NEW[::2], "odd": NEW[1::2]}
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def first(cli, nights):
    options = [*LOG, "--model", "itemknn", "--repeats", "--out", nights / "first"]
    assert cli("train", nights / "past.csv", *options).status == 0
    return nights / "first"


@pytest.fixture
def live(first, tmp_path):
    return shutil.copytree(first, tmp_path / "live")


def test_a_good_night_is_published_once_wherever_it_is_killed(cli, live, nights, tmp_path):
    with kills(live, tmp_path / "kills") as copies:
        run = cli("update", live, nights / "good.csv", "--json")
    facts, after = run.json, live_files(live)
    assert (run.status, served(live), events_in(live / "model")) == (0, [1, 2], len(EVENTS))
    assert list(facts["metrics"]) == ["Candidate", "Live", "Popular", "Trending", "BuyAgain"]
    assert (facts["new_rows"], facts["repeats"], facts["waiting"]) == (len(NEW), True, [])
    for file in ("good.csv", "whole.csv"):
        assert (cli("update", live, nights / file).status, live_files(live)) == (0, after)

    states = {}
    for left in map(ModelFolder, copies):
        version, saved = str(left.live_version), "model.npz"
        pair = [x / saved for x in (left.live_model(), live / "history" / version)]
        assert pair[0].read_bytes() == pair[1].read_bytes()
        states.setdefault(version, left.root)
    # The first kills after the rows were read, and after the version appeared.
    for left in states.values():
        assert cli("update", left, nights / "cut.csv", "--json").json["waiting"] == []
        assert (served(left), events_in(left / "model")) == ([1, 2], len(EVENTS))
    assert len(states) == 2

    assert cli("rollback", live).status == 0
    assert (served(live), events_in(live / "model")) == ([1, 2, 3], len(PAST))


@pytest.mark.slow
def test_the_rows_of_a_truncated_file_wait_for_the_next_night(cli, live, nights):
    before = live_files(live)
    for _ in range(2):
        run = cli("update", live, nights / "cut.csv", "--json")
        assert (run.status, live_files(live), len(run.json["waiting"])) == (3, before, 1)
        assert "too few" in run.json["reasons"][0]
    assert cli("update", live, nights / "rest.csv", "--json").json["waiting"] == []
    pd.testing.assert_frame_equal(gr.load(live / "model").data.events, shop().log().events)


@pytest.mark.slow
def test_a_shuffled_file_stays_out_and_is_named_every_night(cli, live, nights):
    before = live_files(live)
    run = cli("update", live, nights / "shuffled.csv", "--json")
    assert (run.status, live_files(live)) == (3, before)
    assert "look shuffled" in run.json["reasons"][0]
    (kept,) = run.json["quarantine"]
    assert len(pd.read_parquet(kept)) == len(NEW)
    assert kept in cli("update", live, nights / "good.csv").out
    assert events_in(live / "model") == len(EVENTS)
    assert cli("update", live, kept, "--force", "--json").json["quarantine"] == []
    assert events_in(live / "model") > len(EVENTS) + 0.9 * len(NEW)


def test_a_row_from_the_future_keeps_its_file_out(cli, live, tmp_path):
    NEW.assign(time=[*NEW["time"][:-1], 4_000_000_000]).to_csv(tmp_path / "new.csv", index=False)
    facts = cli("update", live, tmp_path / "new.csv", "--json").json
    assert (served(live), len(facts["quarantine"])) == ([1], 1)
    assert facts["reasons"] == ["New rows dated in the future: 1."]


@pytest.mark.parametrize("column", [None, "rating"])
def test_shuffled_ratings_are_told_from_sound_ones(column):
    ratings = shop().ratings
    ratings = ratings.assign(rating=1 + pd.factorize(ratings["item"])[0] % 5)
    new = np.arange(len(ratings)) >= 0.9 * len(ratings)
    later = permuted(ratings[new], column) if column else ratings[new]
    data = gr.Data(pd.concat([ratings[~new], later]), rating="rating", time="time")
    assert ["their ratings" in x for x in signs_of_shuffling(data, new)] == [True] * bool(column)


def test_a_candidate_that_got_worse_is_rejected_and_its_rows_wait(cli, live, nights, monkeypatch):
    def forget(model, *_):
        kept = model.data.log
        model.update(model.data.with_rows(kept.take(slice(100))), replace=True)

    before = live_files(live)
    monkeypatch.setattr(gr.ItemKNN, "fit", forget)
    run = cli("update", live, nights / "good.csv", "--json")
    assert (run.status, live_files(live), len(run.json["waiting"])) == (3, before, 1)
    assert run.json["reasons"][0].startswith("Candidate loses to Live on ndcg@10")
    assert (live / "rejected").is_dir()


def test_ctrl_c_takes_the_file_back(cli, live, nights, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = live_files(live)
    monkeypatch.setattr(gr.ItemKNN, "fit", interrupt)
    assert (cli("update", live, nights / "good.csv").status, live_files(live)) == (130, before)
    assert list(live.glob("waiting/*")) == []


@pytest.mark.slow
def test_two_runs_at_once_lose_no_rows(live, nights):
    update = [sys.executable, "-m", "tfgraphrec", "update", live, "--force"]
    runs = [subprocess.Popen([*update, nights / name]) for name in ("even.csv", "odd.csv")]
    assert [run.wait() for run in runs] == [0, 0]
    assert (served(live), events_in(live / "model")) == ([1, 2, 3], len(EVENTS))


@pytest.mark.slow
def test_a_table_alone_is_published_once(cli, live, tmp_path):
    (tmp_path / "items.csv").write_text("item\nbrand-new\n")
    for _ in range(2):
        assert cli("update", live, "--items", tmp_path / "items.csv").status == 0
    assert served(live) == [1, 2]
    assert "brand-new" in gr.load(live / "model").data.item_ids.values


@pytest.mark.slow
def test_what_is_removed_stays_removed(cli, live, nights):
    user, item = NEW["user"].iloc[0], PAST["item"].mode()[0]
    assert cli("update", live, nights / "cut.csv").status == 3
    for _ in range(2):
        assert cli("remove", live, "--user", user, "--item", item).status == 0
    assert served(live) == [1, 2]
    assert user not in pd.read_parquet(live / "waiting")["user"].to_numpy()
    assert cli("rollback", live).status == 3

    run = cli("update", live, nights / "whole.csv", "--json")
    gone = ((EVENTS["user"] == user) | (EVENTS["item"] == item)).sum()
    assert (run.status, run.json["rows_of_removed"]) == (0, gone)
    assert events_in(live / "model") == len(EVENTS) - gone
    cli("prune", live, "--keep", 1)
    files = [path for path in live.rglob("*") if path.is_file()]
    assert [path for path in files if user.encode() in path.read_bytes()] == []


@pytest.mark.slow
def test_later_commands_remember_repeats(cli, live):
    user = PAST["user"].mode()[0]
    model = gr.load(live / "model")
    for options, exclude_seen in [([], False), (["--no-include-seen"], True)]:
        listed = [
            x.split(",")[1].strip('"')
            for x in cli("recommend", live, user, *options).out.splitlines()
        ]
        assert listed[1:] == model.recommend(user, exclude_seen=exclude_seen)["item"].tolist()
    assert cli("export", live).status == 0
    assert '"exclude_seen": false' in (live / "serving/2/assets.extra/model_card.md").read_text()
