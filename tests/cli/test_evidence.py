"""What it takes for `train` to replace a live version."""

import shutil

import pytest

import tfgraphrec as gr
from tests.cases import shop
from tests.cli.folders import live_files, served
from tfgraphrec.cli.checks.comparing import Finding
from tfgraphrec.cli.checks.evidence import against_baselines, against_live_data

pytestmark = pytest.mark.xdist_group("cli")


@pytest.fixture(scope="module")
def first(cli, files, tmp_path_factory):
    """A first version is published whatever its figures: there is nothing better to serve."""
    out = tmp_path_factory.mktemp("first")
    run = cli("train", files / "ratings.csv", *BIASES, "--out", out)
    assert (run.status, served(out)) == (0, [1])
    assert "Biases loses to Popular" in run.out
    return out


@pytest.fixture
def live(first, tmp_path):
    return shutil.copytree(first, tmp_path / "live")


# Sorting by mean rating is no match for Popular's lists.
BIASES = ["--rating", "rating", "--model", "biases"]


def test_a_loser_is_kept_beside_the_live_model_and_replaces_it_only_by_force(cli, files, live):
    before = live_files(live)
    run = cli("train", files / "ratings.csv", *BIASES, "--out", live, "--seed", 1, "--json")
    assert (run.status, run.json["baseline_wins"], live_files(live)) == (3, True, before)
    assert gr.load(live / "rejected").settings.seed == 1
    export = ["export", live, "--from", live / "rejected"]
    assert (cli(*export).status, live_files(live)) == (3, before)
    assert (cli(*export, "--force").status, served(live)) == (0, [1, 2])
    assert gr.load(live / "model").settings.seed == 1


@pytest.mark.parametrize(("rows", "reason"), [(10, "too few to judge by"), (2000, "no rows for")])
def test_a_cut_off_log_publishes_nothing(cli, live, tmp_path, rows, reason):
    before = live_files(live)
    shop().ratings.sort_values("user")[:rows].to_csv(tmp_path / "cut.csv", index=False)
    run = cli("train", tmp_path / "cut.csv", *BIASES, "--out", live)
    assert (run.status, live_files(live)) == (3, before)
    assert reason in run.out.partition("Published nothing")[2]


def test_force_publishes_a_cut_off_log(cli, live, tmp_path):
    shop().ratings[:10].to_csv(tmp_path / "cut.csv", index=False)
    assert cli("train", tmp_path / "cut.csv", *BIASES, "--out", live, "--force").status == 0
    assert (served(live), len(gr.load(live / "model").data)) == ([1, 2], 10)


def test_a_tie_publishes_nothing(cli, files, live, monkeypatch):
    before = live_files(live)
    monkeypatch.setattr("tfgraphrec.cli.checks.comparing.baselines_for", lambda *_: ["Biases"])
    monkeypatch.setattr(gr.Biases, "name", "Twin", raising=False)
    run = cli("train", files / "ratings.csv", *BIASES, "--out", live)
    assert (run.status, live_files(live)) == (3, before)
    assert "Twin ties with Biases on rmse" in run.out.partition("Published nothing")[2]


@pytest.mark.parametrize(
    ("outcomes", "objections"),
    [
        (["beats"], 0),
        (["beats", "ties with"], 0),
        (["beats", "loses to"], 1),
        (["ties with", "ties with"], 2),
        ([], 1),
    ],
)
def test_a_model_must_win_somewhere_and_lose_nowhere(outcomes, objections):
    findings = [Finding("GCMC", outcome, "Biases", "rmse", 1, 1) for outcome in outcomes]
    assert len(against_baselines(findings)) == objections


@pytest.mark.parametrize("side", ["user", "item"])
def test_a_log_of_the_same_size_may_still_lack_the_audience_or_the_catalogue(side):
    rows = shop().ratings
    renamed = gr.Data(rows.assign(**{side: "new-" + rows[side]}))
    (objection,) = against_live_data(gr.Data(rows), renamed)
    assert objection.endswith(f"{rows[side].nunique()} {side}s.")
    assert against_live_data(gr.Data(rows), gr.Data(rows.sample(frac=0.9, random_state=0))) == []
