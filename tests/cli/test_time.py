"""With --time, figures are those of the period after the training rows."""

import numpy as np
import pytest

import tfgraphrec as gr
from tests.cases import shop
from tests.cli.conftest import LOG
from tfgraphrec.cli.checks.holdout import hold_out

pytestmark = pytest.mark.xdist_group("time")

WEEK = 7 * 24 * 3600


@pytest.mark.slow
def test_train_reports_the_last_week_and_publishes_what_learned_from_it(
    cli, files, tmp_path, monkeypatch
):
    fit, fitted = gr.LightGCN.fit, []

    def noting_fit(model, rows=None, **options):
        fitted.append((model.data if rows is None else rows).log.time)
        return fit(model, rows, **options)

    monkeypatch.setattr(gr.LightGCN, "fit", noting_fit)
    options = ["--horizon", "7D", "--epochs", 2, "--set", "learning-rate=0.02", "--out", tmp_path]
    run = cli("train", files / "events.csv", *LOG, *options, "--json")
    data, facts = shop().log(users=None, items=None), run.json
    past, future = data.split(by="time", at=int(data.log.time[-1]) - WEEK + 1)
    assert facts["baselines"] == ["Popular", "Trending", "ItemKNN"]
    assert facts["split"].startswith("the latest events")
    expected = gr.Trending(past, horizon="7D").evaluate(future)["ndcg@10"]
    assert facts["metrics"]["Trending"]["ndcg@10"] == pytest.approx(expected)
    assert [x.tolist() for x in fitted] == [past.log.time.tolist(), future.log.time.tolist()]

    model = gr.load(tmp_path / "model")
    assert len(model.data.events) == len(data.events)
    assert (model.settings.horizon, model.settings.learning_rate) == ("7D", 0.02)
    card = (tmp_path / "serving/1/assets.extra/model_card.md").read_text()
    assert f"{facts['metrics']['LightGCN']['ndcg@10']:.8f}"[:5] in card
    assert [user for user in data.user_ids.values if user in run.out + run.err] == []


def test_no_test_rating_is_asked_for_before_the_last_training_one():
    train, held_out, test, _ = hold_out(shop().data(), {"horizon": "next", "seed": 0})
    assert held_out.log.time.min() < train.log.time.max() < test.log.time.min()
    assert np.array_equal(held_out.log.pairs(), test.log.pairs())


def test_compare_counts_repeats_on_request(cli, files):
    options = ["--model", "itemknn", "--repeats", "--horizon", "next", "--json"]
    facts = cli("compare", files / "events.csv", *LOG, *options).json
    past, last = shop().log(users=None, items=None).split(by="last")
    expected = gr.BuyAgain(past, horizon="next").evaluate(last, exclude_seen=False)
    assert facts["metrics"]["BuyAgain"]["recall@10"] == pytest.approx(expected["recall@10"])
    assert (facts["split"], facts["held_out_rows"]) == ("each user's last event", len(last))


def test_backtest_gives_each_step_and_their_mean(cli, files):
    options = ["--model", "popular", "--step", "7D", "--steps", 2, "-k", 5, "--json"]
    facts = cli("backtest", files / "events.csv", *LOG, *options).json
    steps = [step["ndcg@5"] for step in facts["steps"] if step["model"] == "Trending"]
    assert len(steps) == 2
    assert facts["metrics"]["Trending"]["ndcg@5"] == pytest.approx(np.mean(steps))
