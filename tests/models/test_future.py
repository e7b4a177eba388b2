"""Predicting later events: planted patterns, what is held out, and that no future leaks in."""

import copy
import functools

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import tfgraphrec as gr
from tests.cases import shop
from tests.serving.clients import InTensorFlow
from tests.serving.in_python import InPython
from tests.serving.queries import assert_same
from tfgraphrec.recipes.horizon import check_horizon, horizon_for
from tfgraphrec.recipes.settings import Settings
from tfgraphrec.training.hold_out import hold_out

pytestmark = pytest.mark.xdist_group("future")
START, DAY = 1_700_000_000, 86_400


@functools.cache
def on_the_log():
    past, future = shop().log().split(by="time", fractions=(0.9, 0.1))
    model = gr.LightGCN(past, width=16)
    model.fit(verbose=0)
    return model, past, future


def walks(users=150, items=60):
    """Each user steps through the items in order, from anywhere."""
    first = np.random.default_rng(0).integers(items, size=(users, 1))
    item = (first + np.arange(8)) % items
    return pd.DataFrame({"user": np.repeat(np.arange(users), 8), "item": item.ravel()})


@pytest.mark.parametrize("exclude_seen", [True, False])
def test_one_model_beats_every_baseline_with_and_without_repeats(exclude_seen):
    model, past, future = on_the_log()
    baselines = [kind(past) for kind in (gr.Popular, gr.Trending, gr.ItemKNN, gr.BuyAgain)]
    table = gr.compare([model, *baselines], future, exclude_seen=exclude_seen)
    ndcg = table["ndcg@10"]
    assert ndcg["LightGCN"] > 1.05 * ndcg[1:].max()
    assert (table.attrs["repeats_left_out"] > 0) == exclude_seen
    assert (
        ndcg["Trending"] > ndcg["Popular"] if exclude_seen else ndcg["BuyAgain"] > ndcg["Trending"]
    )


def test_contributions_and_explanations_name_the_planted_parts():
    model, past, future = on_the_log()
    before = model.fingerprint()
    assert model.contributions(future)["ndcg@10"].idxmin() == "without trend"
    assert model.contributions(future, exclude_seen=False)["ndcg@10"].idxmin() == "without habits"
    assert model.fingerprint() == before
    bought = past.events.query("event == 'purchase'")
    reasons = model.explain(*bought.value_counts(["user", "item"]).idxmax()).query("kind == 'part'")
    assert reasons["name"].iloc[0] == "a regular, or looked at"


@pytest.mark.slow
def test_a_live_cart_counts_for_its_item_in_python_and_in_the_export(tmp_path):
    model, _, _ = on_the_log()
    item = model.recommend("u001", 60)["item"].iloc[-1]
    request = {
        "user_id": ["u001", ""],
        "events": [[item]] * 2,
        "event_kinds": [["cart"], ["view"]],
        "event_times": [[0]] * 2,
        "events_count": [1, 1],
        "exclude_seen": [True, True],
        "candidates": [[""], [item]],
        "candidates_count": [-1, 1],
        "similar_to": ["", ""],
    }
    for name in ("exclude", "rules"):
        request |= {name: [[""]] * 2, f"{name}_count": [0, 0]}
    answer = InTensorFlow(model.export(tmp_path, k=20))("recommend", **request)
    assert_same(answer, InPython(model, 20)("recommend", **request))
    assert item in answer["item_id"][0], "A cart is evidence, and does not count as seen."
    assert answer["item_id"][1, :2].tolist() == [item, ""]


def test_the_next_item_follows_from_the_order_of_a_history_even_without_times():
    past, last = gr.Data(walks()).split(by="last")
    model = gr.LightGCN(past, horizon="next", width=8)
    model.fit(epochs=5, verbose=0)
    assert model.evaluate(last, k=1)["recall@1"] > 0.9
    for items, expected in (([10, 40], 41), ([40, 10], 11)):
        history = pd.DataFrame({"user": "visitor", "item": items})
        assert model.recommend(history=history, k=1)["item"][0] == expected


def test_every_signal_follows_an_update_at_once():
    model, past, _ = on_the_log()
    model, now = copy.deepcopy(model), past.log.time[-1]
    buyers = past.user_ids.values[::3]
    rush = pd.DataFrame(
        {"user": buyers, "item": "launch", "time": now, "event": "purchase", "quantity": 1}
    )
    model.update(rush)
    lists = model.recommend(["nobody", *past.user_ids.values[1::3]], 5)
    assert lists["item"][0] == "launch"
    assert (lists["item"] == "launch").sum() > len(buyers) / 2


def test_moving_a_future_event_changes_no_setting_signal_or_weight():
    def trained(events):
        data = gr.Data(events, time="time", event="event", goal="purchase", weight="quantity")
        past, _ = data.split(by="time", at=cut)
        model = gr.LightGCN(past, width=4, sequence_width=4)
        model.fit(epochs=1, verbose=0)
        return model

    events = shop().events
    cut, moved = int(events["time"].quantile(0.5)), events.copy()
    later = events.index[events["time"] >= cut]
    moved.loc[later, "time"] += 400 * DAY
    moved.loc[later, "item"] = events["item"][later].to_numpy()[::-1]
    model, twin = trained(events), trained(moved)
    assert model.settings == twin.settings
    for name, weight in model.parameters.items():
        np.testing.assert_array_equal(weight, twin.parameters[name], err_msg=name)
    facts = (x.runner().pipeline.cache.read().facts for x in (model, twin))
    np.testing.assert_equal(*([x.numpy() for x in tf.nest.flatten(one)] for one in facts))


@pytest.mark.parametrize("horizon", ["next", "3D", "200D", "any"])
@pytest.mark.parametrize("seed", range(3))
def test_no_cut_knows_what_it_predicts(horizon, seed):
    random = np.random.default_rng(seed)
    log = pd.DataFrame(
        {name: random.integers(n, size=3000) for name, n in (("user", 90), ("item", 400))}
    )
    log = log.assign(time=START + np.arange(3000) * 2000, event=random.choice(["a", "b"], 3000))
    data = gr.Data(log, time="time", event="event", goal="a")
    held = hold_out(data, Settings(horizon=horizon, seed=seed), np.ones(3000, bool), scores=False)
    assert sorted([*held.past.time, *held.events.time]) == log["time"].tolist()
    assert len(held.events) < 0.35 * len(log)
    for before, wanted in held.cuts:
        known = held.past.followed_by(before)
        latest = np.zeros(90, np.int64)
        np.maximum.at(latest, known.user, known.time)
        if horizon == "any":
            assert not set(known.pairs()) & set(wanted.pairs())
        else:
            assert (
                wanted.time > (latest[wanted.user] if horizon == "next" else latest.max())
            ).all()


def test_a_horizon_is_a_span_or_a_word_and_needs_times_for_a_span():
    assert [check_horizon(x) for x in ("Next", "7d", pd.Timedelta(hours=1))] == [
        "next",
        "7d",
        "3600s",
    ]
    for unclear in (7, "7", "1M", "soon", "-1D", ["1D"]):
        with pytest.raises(ValueError, match="a span such as"):
            check_horizon(unclear)
    timed = gr.Data(walks().assign(time=START + np.arange(1200) * 10), time="time")
    assert (horizon_for(timed), horizon_for(gr.Data(walks()))) == ("1191s", "any")
    with pytest.raises(gr.DataError, match="needs times"):
        gr.Popular(gr.Data(walks()), horizon="1D")


def test_the_baselines_on_a_hand_worked_log():
    rows = [("a", "old", 0), ("b", "old", 0), ("c", "old", 0), ("a", "milk", 1), ("a", "milk", 9)]
    rows += [("b", "jam", 1), ("d", "new", 9), ("e", "new", 10)]
    log = pd.DataFrame(rows, columns=["user", "item", "time"])
    data = gr.Data(log.assign(time=START + DAY * log["time"]), time="time")

    def listed(model, user, **options):
        return model.recommend(user, 3, **options)["item"].tolist()

    assert listed(gr.Popular(data), "z")[0] == "old"
    trending = gr.Trending(data, half_life=DAY).recommend("z", 2)
    assert trending["item"].tolist() == ["new", "milk"]
    assert trending["score"].tolist() == pytest.approx([1, 0.5 / 1.5], abs=1e-4)
    assert listed(gr.BuyAgain(data, half_life=DAY), "a", exclude_seen=False) == [
        "milk",
        "old",
        "new",
    ]
    assert listed(gr.ItemKNN(data, half_life=DAY), "c") == ["milk", "jam", "new"]


def test_a_backtest_replays_each_step_from_all_before_it():
    data = shop().log()
    table = gr.backtest(gr.Popular, data, step="7D", steps=2)
    assert table[["step", "model"]].to_numpy().tolist() == [
        [step, name] for step in (1, 2) for name in ("Popular", "Trending", "ItemKNN")
    ]
    past, future = data.split(by="time", at=table["start"].iloc[-1])
    assert table["ndcg@10"][3] == pytest.approx(gr.Popular(past).evaluate(future)["ndcg@10"])
