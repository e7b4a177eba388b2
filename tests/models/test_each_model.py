"""Planted patterns that only the model in question can find, and its awkward inputs."""

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import tfgraphrec as gr
from tests.cases import case_of, shop
from tfgraphrec.training.schedule import Schedule

RANKER_ONLY = {"retrieval_width": 0, "blend": False}


def checkerboard(seed=0, users=60, items=40, share=0.5):
    """Rows of which the user "likes" those whose item has the user's parity."""
    user, item = np.nonzero(np.random.default_rng(seed).random((users, items)) < share)
    return pd.DataFrame({"user": user, "item": item, "likes": (user + item) % 2 == 0})


SCALES = {
    "half stars": lambda likes, noise: np.where(likes, 4.5, 1) + np.round(noise * 2) / 2 - 0.5,
    "0 to 10": lambda likes, noise: np.where(likes, 8, 0) + np.round(noise * 2),
    "1 to 100": lambda likes, noise: np.where(likes, 70, 1) + np.round(noise * 30),
    "continuous": lambda likes, noise: np.where(likes, 0.5, -0.7) + noise / 5,
    "one level": lambda likes, noise: 0 * noise + 4,
}


@pytest.mark.parametrize("scale", SCALES)
def test_gcmc_finds_a_checkerboard_on_any_rating_scale(scale):
    rows = checkerboard()
    rows["rating"] = SCALES[scale](rows["likes"], np.random.default_rng(0).random(len(rows)))
    train, test = gr.Data(rows, rating="rating").split(fractions=(0.8, 0.2))
    model = gr.GCMC(train, **RANKER_ONLY)
    model.fit(epochs=25, verbose=0)
    assert gr.metrics.rmse(test.rows.value, model.predict(test)) <= 0.45 * rows["rating"].std()


def test_gcmc_side_channel_serves_users_with_no_ratings_despite_wild_numbers():
    rows = checkerboard(users=100).assign(rating=lambda x: 1 + 4 * x["likes"])
    users = pd.DataFrame(
        {"user": range(100), "income": [1e12, -3e-9] * 50, "age": [np.nan, np.inf, 3, 3] * 25}
    )
    train, test = gr.Data(rows, rating="rating", users=users).split("user", (0.8, 0.2))
    model = gr.GCMC.paper(train, hidden_width=20, width=8, dropout=0.3)
    model.fit(epochs=150, verbose=0)
    assert gr.metrics.rmse(test.rows.value, model.predict(test)) < 1.2


def test_graphrec_reads_a_users_taste_from_their_friends():
    rows = checkerboard(users=120).assign(rating=lambda x: 1 + 4 * x["likes"])
    follower = np.repeat(np.arange(120), 4)
    followed = (follower + 2 * np.random.default_rng(0).integers(60, size=480)) % 120
    links = pd.DataFrame({"from": [*follower, 5, 5, 5], "to": [*followed, 5, 500, 500]})
    train, test = gr.Data(rows, rating="rating", social=links).split("user", (0.8, 0.2))
    model = gr.GraphRec(train, thinning=0.3, **RANKER_ONLY)
    model.fit(epochs=25, verbose=0)
    assert gr.metrics.rmse(test.rows.value, model.predict(test)) < 1  # Without friends, 2.
    sums = model.attention(train.interactions["user"].iloc[0]).groupby("kind")["weight"].sum()
    assert sums.to_dict() == pytest.approx({"friend": 1, "item": 1})


@pytest.mark.parametrize(
    "ablation", ["social", "opinions", "item_attention", "social_attention", "user_attention"]
)
def test_each_graphrec_ablation_removes_weights(ablation):
    data = case_of("GraphRec").train
    whole, ablated = gr.GraphRec.paper(data), gr.GraphRec.paper(data, **{ablation: False})
    assert ablated.count_params() < whole.count_params()


@pytest.mark.parametrize("feedback", ["label", "implicit"])
def test_gmcf_matches_attributes_for_users_that_it_has_never_seen(feedback):
    rows = checkerboard(users=100, share=0.7)
    tables = {
        "users": pd.DataFrame(
            {"user": range(100), "side": ["even", "odd"] * 50, "age": [np.nan, 1e9, 20, 30] * 25}
        ),
        "items": pd.DataFrame(
            {"item": range(40), "tags": ["even|x", "odd", "even", "odd|x|y"] * 10}
        ),
    }
    if feedback == "label":
        data = gr.Data(rows.assign(label=rows["likes"].astype(int)), label="label", **tables)
    else:
        data = gr.Data(rows[rows["likes"]], **tables)
    train, test = data.split("user", (0.8, 0.2))
    model = gr.GMCF(train, width=8, **RANKER_ONLY)
    model.fit(epochs=15, verbose=0)
    unseen = rows[rows["user"].isin(test.interactions["user"])]
    assert gr.metrics.auc(unseen["likes"], model.predict(unseen)) > 0.97
    assert model.evaluate(test)["auc"] > 0.8
    assert model.attribute_affinities("side", "tags").shape == (2, 4)


@pytest.mark.parametrize("transfer", ["euclidean", "both"])
def test_transgrec_lists_new_items_among_the_old_on_one_scale(transfer):
    warm, cold = shop().data(rating=None, time=None).split("item", (0.8, 0.2))
    train, held = warm.split(fractions=(0.8, 0.2))
    model = gr.TransGRec(train, transfer=transfer, blend=transfer == "euclidean")
    history = model.fit(verbose=0).history
    assert {"retrieval_loss", "transfer_loss", "val_new_ndcg@20"} <= set(history)
    assert ("discriminator_loss" in history) == (transfer == "both")
    new = cold.interactions["item"].unique()
    recall = model.evaluate(cold, candidates=new, k=5)["recall@5"]
    assert recall > 2 * 5 / len(new)
    listed = model.recommend(held.interactions["user"].unique(), 20)["item"].isin(new).mean()
    assert 0.05 < listed < 0.6  # They are a fifth of the catalogue.


def test_the_discriminator_learns():
    model = gr.TransGRec.paper(
        shop().data(rating=None), transfer="adversarial", transfer_weight=0.0
    )
    losses = model.fit(epochs=4, verbose=0).history["discriminator_loss"]
    assert losses[-1] < 0.8 * losses[0]


def test_each_side_of_the_adversarial_loss_trains_its_own_network_alone():
    def gradients(transfer_weight):
        data = shop().data(rating=None)
        model = gr.TransGRec.paper(data, transfer="adversarial", transfer_weight=transfer_weight)
        steps, network, rows = model.trainer.steps, model.parts["network"], data.edges
        batches = steps.batches(model.graph, rows, Schedule(4, 1, 0), 0)(
            tf.distribute.InputContext()
        )
        with tf.GradientTape() as tape:
            loss = model.compute_loss(next(iter(batches)))
        return tape.gradient(
            loss, [x.mlp.last.kernel for x in (network.transfer, network.discriminator)]
        )

    (idle, judged), (fooling, judged_too) = gradients(0.0), gradients(5.0)
    assert np.abs(idle).max() == 0 < np.abs(fooling).max()
    np.testing.assert_allclose(judged, judged_too, atol=1e-5)


def test_lightgcn_learns_only_from_positives_and_never_lists_what_was_rated():
    rows = checkerboard().assign(rating=lambda x: 1 + 4 * x["likes"])
    model = gr.LightGCN(gr.Data(rows, rating="rating", positive=4), width=8, blend=False)
    model.fit(epochs=10, verbose=0)
    lists = model.recommend(range(60), 3)
    assert ((lists["user"] + lists["item"]) % 2 == 0).mean() > 0.97
    assert lists.merge(rows, on=["user", "item"]).empty


def test_content_profile_is_the_product_of_unit_vectors():
    random = np.random.default_rng(0)
    vectors, rows = random.normal(size=(40, 5)), checkerboard()
    items = pd.DataFrame({"item": range(40), "vector": list(vectors)})
    model = gr.ContentProfile(gr.Data(rows, items=items))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    expected = pd.crosstab(rows["user"], rows["item"]).to_numpy() @ vectors @ vectors.T
    lists = model.recommend(range(60), 5)
    for scores in (lists["score"], model.predict(lists)):
        np.testing.assert_allclose(scores, expected[lists["user"], lists["item"]], atol=1e-4)


@pytest.mark.parametrize("name", ["LightGCN", "TransGRec"])
def test_without_the_blend_the_embeddings_give_every_answer(name):
    rows = checkerboard()
    items = pd.DataFrame({"item": range(40), "tags": ["a|b", "c", "b|d", "e"] * 10})
    model = getattr(gr, name)(gr.Data(rows, items=items), width=8, blend=False)
    model.fit(epochs=1, verbose=0)
    expected = (model.embeddings("user") @ model.embeddings("item").T).to_numpy()
    lists = model.recommend(range(60), 40)
    for scores in (lists["score"], model.predict(lists)):
        np.testing.assert_allclose(scores, expected[lists["user"], lists["item"]], atol=1e-4)
    _, driver, effect = model.explain(3, 7).query("kind == 'item'").iloc[0]
    model.update(rows[(rows["user"] != 3) | (rows["item"] != driver)], replace=True)
    without = model.predict(pd.DataFrame({"user": [3], "item": [7]}))[0]
    assert expected[3, 7] - without == pytest.approx(effect, abs=1e-4)


def test_a_new_item_borrows_the_state_of_the_old_ones_with_its_word(tmp_path):
    rows = checkerboard()
    words = [f"word{n}" for n in range(40)] + ["word7", "unheard"]
    items = pd.DataFrame({"item": range(42), "text": words})
    data = gr.Data(rows, items=items, features={"text": "text"})
    model = gr.TransGRec(data, width=8, borrowed_share=0.999, blend=False)
    model.fit(epochs=1, verbose=0)
    model.save(tmp_path)
    states = gr.load(tmp_path).embeddings("item")
    np.testing.assert_allclose(states.loc[40], 0.8 * states.loc[7], atol=2e-3)
    pairs = pd.DataFrame({"user": 3, "item": [40, 99]})
    listed, unlisted = model.predict(pairs, items=pd.DataFrame({"item": [99], "text": "word7"}))
    assert unlisted == pytest.approx(listed, abs=1e-5)


def test_gcmc_finds_a_users_mood_in_their_session_and_does_without_when_no_time_is_given(tmp_path):
    rows, random = checkerboard(share=0.9), np.random.default_rng(0)
    day = random.integers(4, size=len(rows))
    mood = random.choice([-1, 1], (60, 4))[rows["user"], day]
    rows = rows.assign(rating=3 + mood, time=1_700_000_000 + day * 10**6 + rows["item"])
    train, test = gr.Data(rows, rating="rating", time="time").split(fractions=(0.8, 0.2))
    model, rows = gr.GCMC(train, factor_width=0, **RANKER_ONLY), test.interactions
    model.fit(epochs=10, verbose=0)
    timed, timeless = model.predict(rows), model.predict(rows[["user", "item"]])
    assert gr.metrics.rmse(rows["rating"], timed) < 0.35
    assert 0.7 < gr.metrics.rmse(rows["rating"], timeless) < 1
    for time in (0, 1_800_000_000):  # Unknown, and long after all that the model has.
        np.testing.assert_allclose(model.predict(rows.assign(time=time)), timeless, atol=1e-6)
