"""What every model must do. `tests/serving` holds its export to the same answers."""

import copy
import dataclasses

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import tfgraphrec as gr
from tests.cases import shop
from tfgraphrec.graph.schema import RATED, VISIBLE
from tfgraphrec.parts.part import Pairs
from tfgraphrec.recipes.needs import READS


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


def test_events_of_known_ids_are_taken_in_with_no_new_trace(case, monkeypatch):
    model, users = gr.load(case.saved), case.data.user_ids.values[:40]
    before = model.recommend(users)
    with monkeypatch.context() as patch:
        patch.setattr(tf.Graph, "__init__", lambda _: pytest.fail("A function was traced."))
        model.update(case.test)
        after = model.recommend(users)

    assert not after.equals(before)
    pd.testing.assert_frame_equal(after, copy.deepcopy(model).recommend(users))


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


def test_rules_apply_before_a_list_is_cut(case):
    model, users, items = case.model, some_users(case, 3), shop().items.set_index("item")
    where = {"category": ["music", "art", "garden"], "price": (8, 60)}
    fits = items["category"].isin(where["category"]) & items["price"].between(8, 60)
    lists = model.recommend(users, 5000, where=where, exclude_seen=False)
    assert [set(items_of(lists, user)) for user in users] == [set(items.index[fits])] * 3
    assert len(model.recommend(users, 10, where=where)) == 30
    varied = model.recommend(users, 16, max_per={"category": 2})
    assert set(varied.groupby(["user", items["category"][varied["item"]].to_numpy()]).size()) == {2}
    assert items_of(varied, users[0])[:2] == items_of(model.recommend(users, 2), users[0])
    similar = model.similar_items("sku-011", 5000, where=where)["similar"]
    assert 5 < len(similar) == fits[similar].sum()


def test_live_events_join_a_known_users_own(case):
    user = some_users(case)[0]
    first = items_of(case.model.recommend(user, 10), user)
    live = pd.DataFrame({"user": [user, "new"], "item": first[0], "rating": 5})
    lists = case.model.recommend([user, "new", "nobody"], 10, history=live)
    assert lists["source"][::10].tolist() == ["model", "history", "popular"]
    assert first[0] not in items_of(lists, user) + items_of(lists, "new")
    assert len(set(first) & set(items_of(lists, user))) >= 4
    assert items_of(lists, "new") == items_of(case.model.recommend(history=live), "new")


def test_an_items_audience_has_not_seen_it_and_goes_on_to_pick_it(case):
    wanted = case.test.interactions[case.test.is_positive(case.test.rows)]
    items = wanted["item"].value_counts().index[:20]
    audience = case.model.recommend_users([*items, "nothing"], 15)
    assert list(audience) == ["item", "user", "score", "rank"]
    assert audience["item"].tolist() == items.repeat(15).tolist()
    assert audience.merge(case.train.interactions, on=["user", "item"]).empty
    by_chance = wanted["item"].isin(items).sum() * 15 / len(case.data.user_ids)
    assert len(audience.merge(wanted, on=["user", "item"])) > 2 * by_chance


def test_unknown_ids_get_a_marked_fallback(case):
    lists = case.model.recommend([some_users(case)[0], "nobody"], 5)
    assert lists["source"].tolist() == ["model"] * 5 + ["popular"] * 5
    assert (
        items_of(lists, "nobody") == gr.Trending(case.train).recommend("nobody", 5)["item"].tolist()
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


def test_past_its_candidates_a_list_follows_the_embeddings(case):
    users, items = case.model.embeddings("user"), case.model.embeddings("item")
    user = some_users(case)[0]
    last = case.model.recommend(user, 5000, exclude_seen=False).set_index("item")["score"][-5:]
    products = (items @ users.loc[user])[last.index]
    np.testing.assert_allclose(np.diff(last), np.diff(products), atol=1e-4)


def test_an_affinity_is_what_lists_are_sorted_by(case):
    lists = case.model.recommend(some_users(case), 10)
    agree = np.allclose(case.model.predict(lists), lists["score"], atol=1e-4)
    assert agree == (case.model.predicts == "affinity")


def test_visitors_are_served_from_history(case):
    users = some_users(case, 40)
    rows = case.train.interactions.query("user in @users")
    history = rows.assign(user="new " + rows["user"])
    served, known = case.model.recommend(history=history), case.model.recommend(users)
    assert set(served["source"]) == {"history"}
    assert served.merge(history, on=["user", "item"]).empty
    shared = served.merge(known.assign(user="new " + known["user"]), on=["user", "item"])
    assert len(shared) > 0.6 * len(known)

    one = history[history["user"] == history["user"].iloc[0]]
    noisy = pd.concat([one, one[:1].assign(item="nothing"), one[:1].assign(user="x", item="?")])
    again = case.model.recommend(history=noisy)
    assert items_of(again, one["user"].iloc[0]) == items_of(served, one["user"].iloc[0])
    assert set(again["source"][again["user"] == "x"]) == {"popular"}


def test_visitors_are_served_from_attributes(case):
    visitors = shop().users.dropna().head(60)
    if "users" not in READS[case.name]:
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
    if "items" not in READS[case.name]:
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
    twin = case.kind(data, vocabularies=case.model.graph.vocabularies, **settings)
    for path, weight in twin.parameters.items():
        weight.assign(case.model.parameters[path])
    pair = data.user_ids.positions([user]), data.item_ids.positions([item])
    network = twin.assembly.network
    return float(network.score(*network.encode(twin.graph.tensor), Pairs(*pair))[0])


def test_an_explanation_is_what_removing_that_item_friend_or_attribute_does(case):
    described = case.test.interactions.merge(shop().users.dropna(), on="user")
    user, item = described.query("rating == 3").iloc[0][["user", "item"]]
    drivers = case.model.explain(user, item, k=200)
    assert drivers["effect"].abs().is_monotonic_decreasing
    removable = drivers[
        drivers["kind"].isin(["item", "friend"]) | drivers["name"].str.startswith("region=")
    ]
    strongest = removable.drop_duplicates("kind")
    assert len(strongest) == 1 + len(READS[case.name] - {"items"})
    score = case.model.predict(pairs([user], [item]))[0]
    for kind, name, effect in strongest.itertuples(index=False):
        assert effect != 0
        if case.model.predicts != "affinity":  # test_each_model has those, without the blend.
            without = score_without(case, user, item, kind, name)
            assert score - without == pytest.approx(effect, abs=2e-5)
    assert "part" in set(case.model.explain(user, case.model.recommend(user, 1)["item"][0])["kind"])


def test_the_targets_own_rating_cannot_reach_the_encoder_in_training(case):
    model, edge, steps = case.model, np.int32([5]), case.model.trainer.steps
    graph = steps.step_of(dict.fromkeys(["edge", "user", "item", "value", "positive"], edge)).graph
    rated, network = graph.edge_sets[RATED], model.assembly.network
    if not model.settings.hide_targets:
        assert VISIBLE not in rated.features
        return
    pair = Pairs(
        *(tf.gather(end, edge) for end in (rated.adjacency.source, rated.adjacency.target))
    )
    scores = []
    for rating in (1.0, 5.0):
        ratings = tf.tensor_scatter_nd_update(rated["rating"], [edge], [rating])
        changed = graph.replace_features(edge_sets={RATED: {**rated.features, "rating": ratings}})
        scores.append(float(network.score(*network.encode(changed), pair)[0]))
    assert rated[VISIBLE][5] == 0 < 0.8 < np.mean(rated[VISIBLE])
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
    model.fit(news, verbose=0)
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
