import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
import tf_keras as keras

import tfgraphrec as gr
from tests.cases import shop
from tests.cli.folders import live_files
from tfgraphrec.cli.choosing import Choice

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
    assert "no row that is new" in run.err


@pytest.mark.skipif(os.name != "posix", reason="It sends SIGINT.")
@pytest.mark.slow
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
    assert not (tmp_path / "model").exists()
    model = gr.load(tmp_path / "rejected")
    assert len(model.data) == len(shop().ratings)
    assert model.fingerprint() != gr.LightGCN(model.data).fingerprint()


@pytest.mark.slow
def test_ctrl_c_leaves_the_live_model_and_a_backup_that_only_the_same_run_may_use(
    cli, trained, files, tmp_path, monkeypatch
):
    back_up = keras.callbacks.BackupAndRestore.on_epoch_end

    def back_up_and_interrupt(*arguments):
        back_up(*arguments)
        raise KeyboardInterrupt

    out = shutil.copytree(trained[0], tmp_path / "out")
    before, options = live_files(out), ["--out", out, "--epochs", 3, "--backup", tmp_path / "b"]
    monkeypatch.setattr(keras.callbacks.BackupAndRestore, "on_epoch_end", back_up_and_interrupt)
    assert cli("train", files / "ratings.csv", *options).status == 130
    assert live_files(out) == before
    assert len(gr.load(out / "rejected").data) == len(shop().ratings)

    shop().ratings[1:].to_csv(tmp_path / "other.csv", index=False)
    for arguments, difference in [
        ([files / "ratings.csv", "--seed", 1], "seed 0 in place of 1"),
        ([tmp_path / "other.csv"], "other data"),
    ]:
        run = cli("train", *arguments, *options)
        assert (run.status, live_files(out)) == (2, before)
        assert f"backup of a run with {difference}." in run.err

    monkeypatch.undo()
    run = cli("train", files / "ratings.csv", *options, "--force")
    assert (run.status, list((tmp_path / "b").iterdir())) == (0, [])


@pytest.mark.slow
def test_evaluate_gives_pythons_figures_for_a_timed_model(cli, tmp_path):
    past, future = shop().data(users=None, items=None, social=None).split(fractions=(0.9, 0.1))
    model = gr.GCMC(past)
    model.fit(epochs=5, verbose=0)
    model.save(tmp_path / "model")
    future.interactions.to_csv(tmp_path / "new.csv", index=False)
    printed = cli("evaluate", tmp_path, tmp_path / "new.csv", "--json").json["metrics"]["GCMC"]
    expected = model.evaluate(tmp_path / "new.csv")
    assert printed == pytest.approx({name: expected[name] for name in printed}, rel=1e-6)
    assert model.evaluate(future.interactions.drop(columns="time"))["rmse"] != expected["rmse"]


def test_ctrl_c_before_the_first_step_saves_nothing(cli, files, tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(gr.LightGCN, "fit", interrupt)
    assert cli("train", files / "ratings.csv", "--out", tmp_path).status == 130
    assert [path.name for path in tmp_path.iterdir()] == [".lock"]


def test_compare_puts_the_chosen_models_and_their_baselines_in_one_table(cli, files):
    options = ["--items", files / "items.csv", "--model", "contentprofile", "--model", "Biases"]
    run = cli("compare", files / "ratings.csv", "--rating", "rating", *options, "--json")
    metrics = run.json["metrics"]
    assert (run.status, list(metrics)) == (0, ["ContentProfile", "Biases", "Popular"])
    assert ["rmse" in row for row in metrics.values()] == [False, True, False]


@pytest.mark.slow
def test_the_demo_goes_from_data_to_a_reloaded_export(cli, tmp_path, monkeypatch):
    """With a baseline for speed. CI also runs the whole demo, from the built wheel."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tfgraphrec.cli.commands.train.choose", lambda *_: Choice("ItemKNN", ""))
    run = cli("demo")
    assert run.status == 0
    assert all(f"\n{name} " in run.out for name in ("ItemKNN", "Trending", "BuyAgain"))
    assert run.out.partition("reloaded")[2].count("sku-") == 5
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_tune_searches_without_the_test_rows_and_says_how_to_repeat_it(
    cli, files, tmp_path, monkeypatch
):
    given, tune = [], gr.tune
    monkeypatch.setattr(
        "tfgraphrec.reports.tune",
        lambda kind, data, *x, **y: given.append(data) or tune(kind, data, *x, trials=2, **y),
    )
    options = ["--epochs", 2, "--set", "blend=False", "--tune", 5, "--json"]
    run = cli("train", files / "ratings.csv", "--out", tmp_path, *options)

    assert (run.status, run.json["trials"]) == (0, 2)
    assert len(given[0]) + run.json["held_out_rows"] == len(shop().ratings)
    assert gr.load(tmp_path / "model").settings.temperature == run.json["tuned"]["temperature"]
    assert cli("train", files / "ratings.csv", "--out", tmp_path, "--tune", 0).status == 2
