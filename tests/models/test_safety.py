"""Nothing lost, nothing leaked, and no silent wrong answer, through Python."""

import copy
import json
import multiprocessing
import os
import re

import numpy as np
import pandas as pd
import pytest
import tf_keras

import tfgraphrec as gr
from tests.cases import shop
from tests.serving.queries import card_of
from tfgraphrec import memory


@pytest.fixture(scope="module")
def parts():
    return shop().data(rating=None, time=None).split(fractions=(0.85, 0.05, 0.1))


@pytest.fixture(scope="module")
def popular(parts):
    return gr.Popular(parts[0])


def small(data, **settings):
    return gr.LightGCN(data, **{"width": 16, "depth": 1, "blend": False} | settings)


def figures_on_card(model, folder):
    text = re.search(
        r"## Held-out metrics\n\n(.*?)\n\n##", card_of(model.export(folder)), re.DOTALL
    )[1]
    return None if text == "None recorded." else json.loads(text)


def test_a_table_that_replaces_the_rows_leaves_the_links(tmp_path):
    data = shop().data()
    model = gr.GraphRec(data)
    model.update(data.interactions.tail(3000), replace=True)
    model.save(tmp_path)
    loaded = gr.load(tmp_path)
    assert (len(loaded.data), len(loaded.data.links)) == (3000, len(data.links))
    assert not loaded.is_trained


def test_a_backup_does_not_get_in_the_way_of_the_later_stages(parts, tmp_path):
    model = small(parts[0], max_epochs=2)
    model.fit(callbacks=[tf_keras.callbacks.BackupAndRestore(str(tmp_path))], verbose=0)
    assert model.trainer.record.trained_on(parts[0].log).all()


def test_a_checkpoint_during_fit_has_all_the_data(parts, tmp_path):
    train, checkpoint = parts[0], tf_keras.callbacks.ModelCheckpoint(str(tmp_path))
    small(train, max_epochs=2).fit(callbacks=[checkpoint], verbose=0)
    loaded = gr.load(tmp_path)
    assert len(loaded.data) == len(train)
    lists = loaded.recommend(train.user_ids.values, 50)
    assert lists.merge(train.interactions, on=["user", "item"]).empty


@pytest.mark.parametrize("path", ["gs://bucket/m", "s3://bucket/m", "hdfs://host/m"])
def test_a_bucket_is_no_local_folder(popular, path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for verb in (popular.save, popular.export, gr.load):
        for form in (str, type(tmp_path)):
            with pytest.raises(ValueError, match="local folder"):
                verb(form(path))
    assert not any(tmp_path.iterdir())


def test_an_untrained_model_is_not_exported_even_after_an_update(parts, tmp_path):
    model = small(parts[0])
    model.update(pd.DataFrame({"user": ["new"], "item": ["newer"]}))
    for each in (model, copy.deepcopy(model)):
        with pytest.raises(gr.DataError, match="untrained"):
            each.export(tmp_path)
    assert not any(tmp_path.iterdir())


def test_no_person_is_on_the_card_in_the_warm_up_file_or_left_after_remove(tmp_path):
    ids = [f"person-{n}" for n in range(8)]
    users = pd.DataFrame(
        {"user": ids, "name": [f"Surname{n} X" for n in range(8)], "pay": 71234.0 + np.arange(8)}
    )
    rows = pd.DataFrame({"user": ids * 2, "item": [*range(8), *range(1, 9)], "label": [1, 0] * 8})
    model = gr.GMCF(
        gr.Data(rows, label="label", users=users, features={"name": "category"}), blend=False
    )
    model.fit(epochs=1, verbose=0)
    model.remove(users="person-2")
    version = model.export(tmp_path / "serving")
    model.save(tmp_path / "model")
    extras = b"".join(path.read_bytes() for path in (version / "assets.extra").iterdir())
    assert not re.search(b"person-|Surname|7123|" + re.escape(np.float32(71234).tobytes()), extras)
    for folder in ("serving", "model"):
        contents = b"".join(x.read_bytes() for x in (tmp_path / folder).rglob("*") if x.is_file())
        assert b"person-4" in contents and b"Surname4" in contents
        assert b"person-2" not in contents and b"Surname2" not in contents


def test_exclusions_and_candidates_can_be_per_user(popular):
    first, second = popular.recommend("u001", 2)["item"]
    plain = popular.recommend("u002", 5)["item"].tolist()
    table = pd.DataFrame({"user": "u001", "item": [first, second]})
    for exclude in ({"u001": [first, second]}, table):
        lists = popular.recommend(["u001", "u002"], 5, exclude=exclude)
        assert not {first, second} & set(lists["item"][:5])
        assert lists["item"][5:].tolist() == plain
    own = popular.recommend(["u001", "u002"], candidates={"u001": [second, first], "u002": []})
    assert own[["user", "item"]].equals(table)


@pytest.mark.parametrize(
    "options",
    [
        {"tag": ["category=art", "category=music"]},
        {"tag": "art"},
        {"tag": "colour=red"},
        {"where": "category=art"},
        {"where": {"colour": "red"}},
        {"where": {"price": [1, 5]}},
        {"where": {"category": ("a", "z")}},
        {"max_per": {"price": 2}},
        {"max_per": {"category": 0}},
        {"exclude": [["sku-001", "sku-002"]]},
        {"exclude": {"sku-001": 1}},
        {"exclude": pd.DataFrame({"sku": ["sku-001"]})},
        {"candidates": np.ones(200, bool)},
        {"candidates": "sku-001,sku-002"},
        {"candidates": {"u002": ["sku-001"]}},
        {"exclude_seen": "no"},
        {"exclude_seen": ["sku-001"]},
        {"users": {"u001": ["sku-001"]}},
        {"history": pd.DataFrame({"user": ["someone else"], "item": ["sku-001"]})},
    ],
    ids=lambda options: next(iter(options)),
)
def test_an_argument_of_the_wrong_form_is_an_error(popular, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        popular.recommend(**{"users": "u001"} | options)


def test_the_card_has_only_held_out_figures_with_their_split_and_baselines(parts, tmp_path):
    train, valid, test = parts
    model = small(train)
    model.fit(validation_data=valid, epochs=3, verbose=0)
    mixed = pd.concat([test.interactions, train.interactions[: len(test) // 10]])
    model.evaluate(test, candidates=train.item_ids.values[:15])
    model.evaluate(mixed)
    model.evaluate(valid)
    assert model.card.report() is None
    forgetful = copy.deepcopy(model)
    forgetful.update(train.interactions[100:], replace=True)
    forgetful.evaluate(train.interactions[:100])
    assert forgetful.card.report() is None, "It was trained on them, though they left its graph."

    recall = model.evaluate(test)["recall@10"]
    model.evaluate(mixed)
    model.update(test)
    model.fit(test, verbose=0)
    figures = figures_on_card(copy.deepcopy(model), tmp_path)
    assert (figures["metrics"]["recall@10"], figures["held_out_rows"]) == (recall, len(test))
    assert (
        figures["baselines"]["Popular"]["recall@10"]
        == gr.Popular(train).evaluate(test)["recall@10"]
    )
    assert "not known to be later" in figures["split"]
    assert figures["since_then"] == ["updated with further data", "fine-tuned"]
    model.fit(epochs=1, verbose=0)
    assert model.card.report() is None


def test_a_second_fit_stops_on_rows_that_it_has_not_seen(parts):
    model = small(parts[0], patience=2, least_steps=0)
    model.fit(epochs=30, verbose=0)
    trained = model.fingerprint()

    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        model.fit(callbacks=[tf_keras.callbacks.LambdaCallback(on_epoch_end=interrupt)], verbose=0)
    assert model.fingerprint() == trained
    for _ in range(2):
        validated = max(model.fit(verbose=0).history["val_recall@20"])
        assert validated == pytest.approx(model.evaluate(parts[2], k=20)["recall@20"], rel=0.15)


def test_training_on_new_rows_does_not_forget_the_old(parts):
    train, new, test = parts
    model = small(train)
    model.fit(epochs=20, verbose=0)
    before = model.evaluate(test)["ndcg@10"]
    model.update(new)
    assert len(model.fit(new, verbose=0).epoch) <= 3
    model.fit(new, epochs=20, verbose=0)
    assert model.evaluate(test)["ndcg@10"] > 0.9 * before


def test_items_with_one_random_row_stay_out_of_similar_items(parts):
    train, random = parts[0], np.random.default_rng(0)
    model = small(train)
    model.fit(epochs=20, verbose=0)
    model.update(
        pd.DataFrame({"user": random.choice(train.user_ids.values, 100), "item": range(100)})
    )
    similar = model.similar_items(train.interactions["item"].value_counts().index[:100])["similar"]
    assert similar.astype(str).str.startswith("sku-").all()


def test_keras_callbacks_take_a_higher_list_metric_for_better(parts, tmp_path):
    train, valid, _ = parts
    watched = {"monitor": "val_ndcg@20"}
    stopping = tf_keras.callbacks.EarlyStopping(patience=2, restore_best_weights=True, **watched)
    checkpoint = tf_keras.callbacks.ModelCheckpoint(str(tmp_path), save_best_only=True, **watched)
    model = small(train, spectral_start=0)  # From noise, the first epoch is not the best.
    history = model.fit(
        validation_data=valid, epochs=8, callbacks=[stopping, checkpoint], verbose=0
    ).history
    assert np.argmax(history["val_ndcg@20"]) > 1
    for kept in (model, gr.load(tmp_path)):
        assert kept.evaluate(valid, k=20)["ndcg@20"] == pytest.approx(max(history["val_ndcg@20"]))
    # One quantity, on training rows and on held-out ones.
    assert history["loss"][-1] == pytest.approx(history["val_loss"][-1], rel=0.25)
    assert history["objective"][-1] > 3 * history["loss"][-1]


def test_gmcf_with_a_hundred_columns_takes_smaller_batches_or_is_refused_first(monkeypatch):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(
        random.integers([500, 5000, 2], size=(20_000, 3)), columns=["user", "item", "label"]
    )
    items = pd.DataFrame(random.random((5000, 100))).add_prefix("x").assign(item=range(5000))
    model = gr.GMCF(gr.Data(rows, label="label", items=items))
    assert 2**29 < model.memory_needed() < 2**31 < model.memory_needed(batch_size=2500)
    monkeypatch.setattr(memory, "available_memory", lambda: 2**31)
    with pytest.raises(gr.DataError, match="needs about"):
        model.fit(batch_size=2500)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="It forks.")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_gets_an_error_and_does_not_hang(popular):
    def child():
        try:
            popular.recommend("u001")
        except RuntimeError as error:
            os._exit(0 if "forked" in str(error) else 1)
        os._exit(1)

    popular.recommend("u001")
    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(30)
    process.kill()
    assert process.exitcode == 0
