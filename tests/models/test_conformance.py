"""What every model must do. `tests/serving` holds its export to the same answers."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import tfgraphrec as gr
from tests.cases import shop
from tfgraphrec.graph.schema import RATED, WEIGHT


def some_users(case, count=12):
    return case.data.user_ids.values[:count]


def items_of(lists, user):
    return lists.loc[lists["user"] == user, "item"].tolist()


def pairs(users, items):
    return pd.DataFrame({"user": users, "item": items})


def test_it_finds_the_planted_tastes(case):
    ours, popular = case.model.evaluate(case.test), gr.Popular(case.train).evaluate(case.test)
    assert ours["ndcg@10"] > 1.4 * popular["ndcg@10"]
    if "rmse" in ours:
        assert ours["rmse"] < 0.8 * gr.Biases(case.train).evaluate(case.test)["rmse"]
    if "auc" in ours:
        assert ours["auc"] > 0.82


def test_a_score_depends_on_its_pair_alone(case):
    rows = case.test.interactions.head(100)
    scores = case.model.predict(rows)
    assert np.isfinite(scores).all()
    assert scores.std() > 0
    np.testing.assert_allclose(case.model.predict(rows), scores, atol=1e-5)
    np.testing.assert_allclose(
        case.model.predict(rows[::-1], batch_size=7), scores[::-1], atol=1e-5
    )
    np.testing.assert_allclose(case.model.predict(rows[5:6]), scores[5:6], atol=1e-5)
    flipped = rows.assign(rating=6 - rows["rating"])
    np.testing.assert_allclose(case.model.predict(flipped), scores, atol=1e-5)
    assert case.model.predict(rows[:0]).shape == (0,)


def test_data_frames_and_datasets_measure_alike_at_any_batch_size(case):
    frame = case.test.interactions
    dataset = tf.data.Dataset.from_tensor_slices({n: frame[n].to_numpy().tolist() for n in frame})
    expected = pytest.approx(case.model.evaluate(case.test), abs=1e-5)
    assert case.model.evaluate(frame, batch_size=333) == expected
    assert case.model.evaluate(dataset) == expected
    assert case.model.evaluate(dataset.batch(100)) == expected


def test_lists_are_ordered_unseen_and_start_alike_for_any_k(case):
    users = some_users(case)
    short, whole = case.model.recommend(users, 10), case.model.recommend(users, 5000)
    assert list(short) == ["user", "item", "score", "rank", "source"]
    pd.testing.assert_frame_equal(short, whole[whole["rank"] <= 10].reset_index(drop=True))
    for user, rows in whole.groupby("user"):
        seen = items_of(case.train.interactions, user)
        assert sorted([*rows["item"], *seen]) == sorted(case.data.item_ids.values)
        assert rows["score"].is_monotonic_decreasing
        assert rows["rank"].tolist() == list(range(1, len(rows) + 1))
    assert items_of(case.model.recommend(users[3], 10), users[3]) == items_of(short, users[3])
    assert case.model.recommend([]).empty


def test_no_call_traces_again_for_another_size_or_k(case, monkeypatch):
    def ask(count):
        rows, users = case.test.interactions.head(count), some_users(case, count)
        case.model.recommend(users, count, exclude=rows["item"])
        case.model.similar_items(rows["item"], count)
        case.model.predict(rows, batch_size=count)

    ask(2)
    monkeypatch.setattr(tf.Graph, "__init__", lambda _: pytest.fail("A function was traced."))
    ask(1)
    ask(37)


def test_filters(case):
    model, user, items = case.model, some_users(case)[0], shop().items
    seen = set(items_of(case.train.interactions, user))

    def listed(**options):
        return set(model.recommend(user, 5000, **options)["item"])

    few = items["item"][:30].tolist()
    assert listed(exclude_seen=False) == set(items["item"])
    assert listed(candidates=[*few, "no such"], exclude=few[:5]) == set(few[5:]) - seen
    category = items["category"].dropna().iloc[0]
    assert (
        listed(tag=f"category={category}")
        == set(items["item"][items["category"] == category]) - seen
    )
    assert listed(tag="category=no such") == listed(candidates=[]) == set()


def test_unknown_ids_get_a_marked_fallback(case):
    lists = case.model.recommend([some_users(case)[0], "nobody"], 5)
    assert lists["source"].tolist() == ["model"] * 5 + ["popular"] * 5
    assert (
        items_of(lists, "nobody") == gr.Popular(case.train).recommend("nobody", 5)["item"].tolist()
    )
    scores = case.model.predict(
        pairs(["nobody", "no one", "nobody"], ["nothing", "none", lists["item"][0]])
    )
    assert scores[0] == pytest.approx(scores[1]) != scores[2]
    assert case.model.similar_items("nothing").empty


def test_similar_items_are_the_nearest_by_cosine_and_share_a_category(case):
    category = shop().items.set_index("item")["category"]
    asked = case.train.interactions["item"].value_counts().index[:30]
    similar = case.model.similar_items(asked, 3)
    assert (similar["item"] != similar["similar"]).all()
    assert similar["score"].between(-1, 1.0001).all()
    assert (
        category[similar["item"]].to_numpy() == category[similar["similar"]].to_numpy()
    ).mean() > 0.5


def test_embeddings_give_the_retrieval_scores(case):
    users, items = case.model.embeddings("user"), case.model.embeddings("item")
    user = some_users(case)[0]
    lists = case.model.recommend(user, 5000).set_index("item")["score"]
    # A ranking model's decoder adds its say to the first hundred.
    np.testing.assert_allclose(lists[100:], (items @ users.loc[user])[lists.index[100:]], atol=1e-4)


def test_visitors_are_served_from_history(case):
    users = some_users(case, 40)
    rows = case.train.interactions.query("user in @users")
    history = rows.assign(user="new " + rows["user"])
    if not case.model.traits.serves_history:
        with pytest.raises(gr.DataError, match="attributes="):
            case.model.recommend(history=history)
        return
    served, known = case.model.recommend(history=history), case.model.recommend(users)
    assert set(served["source"]) == {"history"}
    assert served.merge(history, on=["user", "item"]).empty
    shared = served.merge(known.assign(user="new " + known["user"]), on=["user", "item"])
    assert len(shared) > 0.6 * len(known)

    one = history[history["user"] == history["user"].iloc[0]]
    noisy = pd.concat(
        [one, one[:2], one[:1].assign(item="nothing"), one[:1].assign(user="x", item="?")]
    )
    again = case.model.recommend(history=noisy)
    assert items_of(again, one["user"].iloc[0]) == items_of(served, one["user"].iloc[0])
    assert set(again["source"][again["user"] == "x"]) == {"popular"}


def test_visitors_are_served_from_attributes(case):
    visitors = shop().users.dropna().head(60)
    if "user" not in case.model.traits.described:
        with pytest.raises(gr.DataError, match="reads no user features"):
            case.model.recommend(attributes=visitors)
        return
    lists = case.model.recommend(attributes=visitors)
    assert set(lists["source"]) == {"attributes"}
    liked = shop().ratings.query("rating >= 4")
    popular = gr.Popular(case.train).recommend(visitors["user"], exclude_seen=False)
    assert len(lists.merge(liked, on=["user", "item"])) > len(
        popular.merge(liked, on=["user", "item"])
    )


def test_new_items_are_scored_from_their_features(case):
    if "item" not in case.model.traits.described:
        with pytest.raises(gr.DataError, match="reads no item features"):
            case.model.predict(case.test, items=shop().items)
        return
    rows = case.test.interactions
    twins = shop().items.assign(item="twin " + shop().items["item"])
    scores = case.model.predict(rows.assign(item="twin " + rows["item"]), items=twins)
    assert np.corrcoef(scores, case.model.predict(rows))[0, 1] > 0.6


def score_without(case, user, item, kind, name):
    """The pair's score from the same weights, on tables that lack one row or value."""
    rows, users, social = case.train.interactions, shop().users, shop().social
    if kind == "item":
        rows = rows[(rows["user"] != user) | (rows["item"] != name)]
    elif kind == "friend":
        social = social[(social.iloc[:, 0] != user) | (social.iloc[:, 1] != name)]
    else:
        users = users.assign(region=users["region"].mask(users["user"] == user))
    positive = case.data.columns.positive
    data = gr.Data(
        rows, rating="rating", positive=positive, users=users, items=shop().items, social=social
    )
    settings = dataclasses.asdict(case.model.settings)
    twin = case.kind(data, vocabularies=case.model.view.vocabularies, **settings)
    for path, weight in twin.parameters.items():
        weight.assign(case.model.parameters[path])
    pair = data.user_ids.positions([user]), data.item_ids.positions([item])
    return float(twin.decode(*twin.encode(twin.view.graph), *pair)[0])


def test_an_explanation_is_what_removing_that_item_friend_or_attribute_does(case):
    described = case.test.interactions.merge(shop().users.dropna(), on="user")
    user, item = described.query("rating == 3").iloc[0][["user", "item"]]
    drivers = case.model.explain(user, item, k=200)
    assert drivers["effect"].abs().is_monotonic_decreasing
    removable = drivers[
        drivers["kind"].isin(["item", "friend"]) | drivers["name"].str.startswith("region=")
    ]
    strongest = removable.drop_duplicates("kind")
    assert len(strongest) == 1 + case.model.traits.social + ("user" in case.model.traits.described)
    score = case.model.predict(pairs([user], [item]))[0]
    for kind, name, effect in strongest.itertuples(index=False):
        assert effect != 0
        assert score - score_without(case, user, item, kind, name) == pytest.approx(
            effect, abs=2e-5
        )


def test_the_targets_own_rating_cannot_reach_the_encoder_in_training(case):
    model = case.model
    edge = np.int32([5])
    graph = model.training_graph({"edge": edge}, training=False)
    rated = graph.edge_sets[RATED]
    if not model.settings.hide_targets:
        assert rated[WEIGHT].numpy().all()
        return
    user, item = (tf.gather(end, edge) for end in (rated.adjacency.source, rated.adjacency.target))
    scores = []
    for rating in (1.0, 5.0):
        ratings = tf.tensor_scatter_nd_update(rated["rating"], [edge], [rating])
        changed = graph.replace_features(edge_sets={RATED: {**rated.features, "rating": ratings}})
        scores.append(float(model.decode(*model.encode(changed), user, item)[0]))
    assert rated[WEIGHT].numpy().nonzero()[0].tolist() == [
        n for n in range(len(case.train)) if n != 5
    ]
    assert scores[0] == pytest.approx(scores[1], abs=1e-5)


def test_a_loaded_model_takes_in_newcomers_and_trains_on(case, tmp_path):
    model, probe = gr.load(case.saved), case.test.interactions.head(50)
    before = model.predict(probe)
    np.testing.assert_allclose(before, case.model.predict(probe), atol=1e-5)

    rows = case.train.interactions
    user, item = rows["user"].value_counts().index[0], rows["item"].value_counts().index[0]
    news = pd.concat(
        [
            rows[rows["user"] == user].assign(user="0 new"),
            rows[rows["item"] == item].assign(item="0 new"),
        ]
    )
    listed = shop().items.query("item == @item").assign(item="0 new", tags="unheard of")
    for _ in range(2):
        model.update(gr.Data(news, rating="rating", time="time", items=listed))
        assert len(model.data) == len(rows) + len(news)
    assert np.corrcoef(model.predict(probe), before)[0, 1] > 0.97
    twins = model.recommend([user, "0 new"], 20)
    assert set(twins["source"]) == {"model"}
    assert len(set(items_of(twins, user)) & set(items_of(twins, "0 new"))) >= 10

    tables = {name: w.numpy() for name, w in model.parameters.items() if name.endswith("table")}
    model.fit(epochs=1, verbose=0)
    for name, old in tables.items():
        if len(old) == len(model.data.item_ids):
            assert not old[-1].any()
            assert model.parameters[name].numpy()[-1].any(), f"{name} was left untrained"
    model.save(tmp_path)
    assert gr.load(tmp_path).fingerprint() == model.fingerprint()


def test_the_paper_recipe_learns_and_the_same_seed_gives_the_same_model(case):
    def trained(seed):
        model = case.kind.paper(case.train, seed=seed)
        return model, model.fit(epochs=3, batch_size=2000, verbose=0).history["loss"]

    (model, losses), (twin, _) = trained(1), trained(1)
    assert losses[-1] < losses[0]
    # Threads can change the order of a sum, and with it the last digits.
    for name, weight in model.parameters.items():
        assert np.abs(weight - twin.parameters[name]).sum() <= 1e-4 * weight.numpy().size, name
    assert (
        case.kind.paper(case.train, seed=2).fingerprint()
        != case.kind.paper(case.train, seed=1).fingerprint()
    )
    assert len(model.recommend(some_users(case, 2), 5)) == 10
