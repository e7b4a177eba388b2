import os
import signal
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

import tfgraphrec as gr
from tests.cases import shop
from tfgraphrec.commands.choosing import Choice

pytestmark = pytest.mark.xdist_group("cli")


@pytest.fixture(scope="module")
def trained(cli, files, tmp_path_factory):
    out = tmp_path_factory.mktemp("trained")
    return out, cli("train", files / "ratings.csv", "--out", out, "--epochs", 10, "--json")


def test_train_reports_the_model_beside_its_baseline(trained):
    out, run = trained
    facts = run.json
    assert (run.status, facts["model"], facts["baseline_wins"]) == (0, "LightGCN", False)
    assert facts["metrics"]["LightGCN"]["ndcg@10"] > facts["metrics"]["Popular"]["ndcg@10"]
    assert facts["held_out_rows"] == pytest.approx(len(shop().ratings) / 10, abs=1)
    assert facts["export"] == str(out / "serving" / "1")
    assert "left" in run.err


def test_the_export_has_all_rows_and_the_held_out_metrics(trained):
    out, run = trained
    model, pairs = gr.load(out / "model"), shop().ratings[:50]
    assert len(model.data) == len(shop().ratings)
    served = tf.saved_model.load(run.json["export"])
    ids = {f"{side}_id": tf.constant(pairs[side].tolist()) for side in ("user", "item")}
    scores = served.signatures["score"](**ids)["score"]
    np.testing.assert_allclose(scores, model.predict(pairs), rtol=1e-4, atol=1e-5)
    card = (out / "serving/1/assets.extra/model_card.md").read_text()
    assert f"{run.json['metrics']['LightGCN']['ndcg@10']:.8f}"[:5] in card


def test_evaluate_leaves_out_and_counts_the_rows_that_the_model_has_seen(cli, trained, tmp_path):
    out, old = trained[0], shop().ratings
    (tmp_path / "log.csv").write_text(old.to_csv(index=False) + "newcomer,sku-001,5,0\n")
    facts = cli("evaluate", out, tmp_path / "log.csv", "-k", 5, "--json").json
    assert (facts["rows_left_out"], facts["held_out_rows"]) == (len(old), 1)
    assert facts["metrics"]["LightGCN"]["recall@5"] == facts["metrics"]["Popular"]["recall@5"]


def test_evaluate_refuses_the_training_file(cli, trained, files):
    run = cli("evaluate", trained[0] / "model", files / "ratings.csv")
    assert (run.status, run.out) == (2, "")
    assert "no user-item pair that is new" in run.err


def test_a_loser_replaces_a_served_version_only_by_force(cli, files, tmp_path):
    # Sorting by mean rating is no match for Popular's lists.
    train = ["train", files / "ratings.csv", "--rating", "rating", "--model", "biases"]
    train += ["--out", tmp_path]

    def versions():
        return sorted(path.name for path in (tmp_path / "serving").iterdir())

    first = cli(*train)
    assert (first.status, versions()) == (0, ["1"])
    assert "A baseline wins: Popular beats Biases" in first.out
    second = cli(*train, "--seed", 1)
    assert (second.status, versions()) == (3, ["1"])
    assert gr.load(tmp_path / "model").settings.seed == 1
    assert (cli(*train, "--force").status, versions()) == (0, ["1", "2"])


@pytest.mark.skipif(os.name != "posix", reason="It sends SIGINT.")
def test_a_real_process_starts_quietly_and_keeps_its_model_on_ctrl_c(files, tmp_path):
    command = [sys.executable, "-m", "tfgraphrec", "train", files / "ratings.csv"]
    with subprocess.Popen(
        [*command, "--out", tmp_path, "--epochs", "20000"],
        env={name: x for name, x in os.environ.items() if not name.startswith("TF_")},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A test run in the background inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        lines = []
        for line in process.stderr:
            lines.append(line)
            if "epoch" in line:
                break
        process.send_signal(signal.SIGINT)
        lines += process.stderr
        out = process.stdout.read()
    assert process.returncode == 130
    assert [x for x in lines if x.strip() and not x.startswith(("LightGCN", "Interrupted"))] == []
    assert "Published nothing" in out
    assert not (tmp_path / "serving").exists()
    model = gr.load(tmp_path / "model")
    assert len(model.data) == len(shop().ratings)
    assert model.fingerprint() != gr.LightGCN(model.data).fingerprint()


def test_ctrl_c_before_the_first_step_saves_nothing(cli, files, tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(gr.LightGCN, "fit", interrupt)
    assert cli("train", files / "ratings.csv", "--out", tmp_path).status == 130
    assert list(tmp_path.iterdir()) == []


def test_compare_puts_the_chosen_models_and_their_baselines_in_one_table(cli, files):
    options = ["--items", files / "items.csv", "--model", "contentprofile", "--model", "Biases"]
    run = cli("compare", files / "ratings.csv", "--rating", "rating", *options, "--json")
    metrics = run.json["metrics"]
    assert (run.status, list(metrics)) == (0, ["ContentProfile", "Biases", "Popular"])
    assert ["rmse" in row for row in metrics.values()] == [False, True, False]


def test_the_demo_goes_from_data_to_a_reloaded_export(cli, tmp_path, monkeypatch):
    """With a baseline for speed. CI also runs the whole demo, from the built wheel."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tfgraphrec.commands.train.choose", lambda *_: Choice("Biases", ""))
    run = cli("demo")
    assert run.status == 0
    assert all(f"\n{name} " in run.out for name in ("Biases", "Popular"))
    assert run.out.partition("reloaded")[2].count("sku-") == 5
    assert list(tmp_path.iterdir()) == []
