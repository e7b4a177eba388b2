"""`fit` and `evaluate`, which all models share, on the cheapest of them."""

from concurrent.futures import ThreadPoolExecutor

import keras as keras_3
import numpy as np
import pandas as pd
import pytest
import tf_keras

import tfgraphrec as gr
from tests.cases import shop


@pytest.fixture(scope="module")
def parts():
    return shop().data(rating=None).split()


def small(data, **settings):
    return gr.LightGCN(data, **{"width": 8, "depth": 1, "blend": False} | settings)


class Watch(tf_keras.callbacks.Callback):
    """Notes each epoch's graph and weights, and can press Ctrl-C."""

    def __init__(self, interrupt_at=None):
        super().__init__()
        self.rows, self.fingerprints, self.interrupt_at = [], [], interrupt_at

    def on_epoch_end(self, epoch, logs=None):
        self.rows.append(len(self.model.data))
        self.fingerprints.append(self.model.fingerprint())

    def on_train_batch_end(self, batch, logs=None):
        if len(self.rows) == self.interrupt_at:
            raise KeyboardInterrupt


def test_fit_holds_out_the_latest_rows_stops_on_them_and_then_trains_on_all(parts, capsys):
    train = parts[0]
    model, watch = small(train, patience=2, learning_rate=0.1), Watch()
    history = model.fit(train, callbacks=[watch]).history
    assert set(watch.rows) == {len(train)}, "The model's own data never changes."
    assert len(history["loss"]) < model.settings.max_epochs
    assert model.trainer.record.best_epochs == np.argmax(history["val_ndcg@20"]) + 1
    assert model.trainer.record.trained_on(train.log).all()
    printed = capsys.readouterr()
    assert not printed.out
    assert "\r" not in printed.err and "left" not in printed.err
    assert 2 <= printed.err.count("\n") <= 4


def test_with_validation_data_the_best_epoch_is_kept(parts):
    model, watch = small(parts[0], patience=2, learning_rate=0.1), Watch()
    history = model.fit(validation_data=parts[1], callbacks=[watch], verbose=0).history
    assert model.fingerprint() == watch.fingerprints[np.argmax(history["val_ndcg@20"])]


def test_an_interrupt_keeps_the_best_weights_and_returns_the_rows(parts):
    model, watch = small(parts[0]), Watch(interrupt_at=2)
    with pytest.raises(KeyboardInterrupt):
        model.fit(callbacks=[watch], verbose=0)
    assert len(model.data) == len(parts[0])
    assert model.fingerprint() in watch.fingerprints


def test_given_epochs_all_run_and_keras_callbacks_see_the_validation(parts, tmp_path):
    train, valid, _ = parts
    model, watch = small(train, patience=1, learning_rate=0.5), Watch()
    checkpoint = tf_keras.callbacks.ModelCheckpoint(str(tmp_path / "best"), save_best_only=True)
    history = model.fit(
        train, validation_data=valid, epochs=7, callbacks=[watch, checkpoint], verbose=0
    )
    assert watch.rows == [len(train)] * 7
    best = np.argmin(history.history["val_loss"])
    assert gr.load(tmp_path / "best").fingerprint() == watch.fingerprints[best]


def test_zero_epochs_leave_the_model_as_it_is(parts):
    model = small(parts[0])
    before = model.fingerprint()
    assert not model.fit(epochs=0).history
    assert model.fingerprint() == before
    assert not model.is_trained


def test_answers_follow_the_weights_whoever_assigns_them(parts):
    model, rows = small(parts[0]), parts[2].interactions
    with pytest.warns(UserWarning, match="untrained"):
        first = model.predict(rows)
    weights = model.get_weights()
    model.fit(epochs=1, verbose=0)
    assert not np.allclose(model.predict(rows), first)
    model.set_weights(weights)
    with pytest.warns(UserWarning, match="untrained"):
        np.testing.assert_array_equal(model.predict(rows), first)


def test_a_compiled_optimizer_survives_an_update(parts):
    model = small(parts[0])
    model.compile(tf_keras.optimizers.Adam(0.05))
    model.fit(epochs=1, verbose=0)
    model.update(pd.DataFrame({"user": ["u001"], "item": ["new"], "time": [1_700_000_000]}))
    model.fit(epochs=1, verbose=0)
    assert model.optimizer.learning_rate.numpy() == pytest.approx(0.05)
    assert model.parameters["network/item_table/table"].numpy()[-1].any()


def test_replace_swaps_the_graph_and_weights_follow_ids(parts):
    model = small(parts[0])
    model.fit(epochs=1, verbose=0)
    before = pd.DataFrame(
        model.parameters["network/item_table/table"].numpy(), model.data.item_ids.values
    )
    rows = parts[0].interactions.query("item > 'sku-100'")
    model.update(gr.Data(rows, time="time"), replace=True)
    np.testing.assert_array_equal(
        model.parameters["network/item_table/table"], before.loc[model.data.item_ids.values]
    )
    assert set(model.recommend(rows["user"].iloc[0], 999, exclude_seen=False)["item"]) == set(
        rows["item"]
    )


def test_misuse_is_refused_with_the_remedy(parts):
    train, valid, _ = parts
    model = small(train)
    for call, error, remedy in [
        (lambda: model.fit(train, valid), TypeError, "validation_data=valid"),
        (lambda: model.fit(valid), gr.DataError, r"model\.update"),
        (
            lambda: model.fit(train, validation_data=train),
            gr.DataError,
            "already in the model's graph",
        ),
        (
            lambda: model.fit(callbacks=[keras_3.callbacks.EarlyStopping()]),
            TypeError,
            "tf_keras.callbacks.EarlyStopping",
        ),
        (lambda: model.compile(keras_3.optimizers.Adam()), TypeError, "tf_keras.optimizers.Adam"),
        (lambda: model.compile(loss="mse"), TypeError, "owns its loss"),
        (lambda: model.recommend(), TypeError, "users, history= or both"),
        (lambda: gr.Popular(train).recommend("u001", k=0), ValueError, "at least 1"),
        (lambda: gr.LightGCN(train, widht=3), TypeError, "Did you mean 'width'"),
        (lambda: gr.LightGCN(train, thinning=1), ValueError, "below 1"),
        (lambda: gr.LightGCN(train.interactions), TypeError, "gr.Data"),
    ]:
        with pytest.raises(error, match=remedy):
            call()


def test_a_model_given_data_that_it_cannot_use_names_one_that_fits():
    clicks, ratings = (gr.Data(shop().ratings, rating=column) for column in (None, "rating"))
    for kind, data, remedy in [
        (gr.GCMC, clicks, "LightGCN"),
        (gr.GraphRec, ratings, "social=.*GCMC"),
        (gr.GMCF, clicks, "attributes.*LightGCN"),
        (gr.GMCF, shop().data(), "positive=4"),
        (gr.TransGRec, clicks, "content.*LightGCN"),
        (gr.Biases, clicks, "Popular"),
    ]:
        with pytest.raises(gr.DataError, match=remedy):
            kind(data)


def test_the_loss_is_the_mean_over_rows_and_not_the_last_batchs():
    train = pd.DataFrame({"user": [1, 2], "item": [1, 2], "rating": [3, 3]})
    test = pd.DataFrame({"user": [7, 8, 9], "item": [1, 1, 1], "rating": [2, 4, 7]})
    model = gr.Biases(gr.Data(train, rating="rating"))
    model.compile(metrics=["mse"])
    for size in (1, 2, 3):
        logs = model.evaluate(test, batch_size=size)
        assert (logs["loss"], logs["rmse"] ** 2) == pytest.approx((6, 6))


def test_tied_scores_are_no_hits():
    train = pd.DataFrame({"user": range(100), "item": np.roll(range(100), 50)})
    model = small(gr.Data(train))
    model.set_weights([0 * weight for weight in model.get_weights()])
    assert model.evaluate(train.assign(item=range(100)), k=10)["recall@10"] <= 0.11


def test_an_integer_id_is_found_however_it_is_spelt():
    model = gr.ContentProfile(
        gr.Data(
            pd.DataFrame({"user": [42, 7, 7], "item": [1, 2, 3]}),
            items=pd.DataFrame({"item": [1, 2, 3], "tags": ["a|b", "c|d", "a|c"]}),
        )
    )
    lists = model.recommend([42, "42", 42.0, "dd42"], 1)
    assert lists["item"].tolist() == [3, 3, 3, 1]
    assert lists["source"].tolist() == ["model"] * 3 + ["popular"]
    assert lists["score"][0] == pytest.approx(0.5)
    assert model.recommend([42], 1)["user"].dtype == lists["item"].dtype == np.int64


def test_the_served_weights_are_the_moving_average_of_the_trained_ones(parts):
    class Steps(tf_keras.callbacks.Callback):
        def on_train_batch_begin(self, batch, logs=None):
            trained[:] = trained or [self.model.parameters["network/item_table/table"].numpy()]

        def on_train_batch_end(self, batch, logs=None):
            trained.append(self.model.parameters["network/item_table/table"].numpy())

    model, trained = small(parts[0], averaging=0.5), []
    model.fit(epochs=2, callbacks=[Steps()], verbose=0)
    average = trained[0]
    for step, weights in enumerate(trained[1:], 1):
        decay = min(0.5, (1 + step) / (10 + step))
        average = decay * average + (1 - decay) * weights
    np.testing.assert_allclose(model.parameters["network/item_table/table"], average, atol=1e-6)


def test_threads_that_ask_at_once_after_a_fit_all_get_the_new_lists(parts):
    model, users = small(parts[0]), parts[0].user_ids.values[:5]
    for _ in range(2):
        model.fit(epochs=1, verbose=0)
        with ThreadPoolExecutor(4) as pool:
            answers = list(pool.map(model.recommend, [users] * 8))
        assert all(answer.equals(model.recommend(users)) for answer in answers)
