"""The options of `export`, and data that is hard to put into a signature."""

import json

import numpy as np
import pandas as pd
import pytest

import tfgraphrec as gr
from tests.serving.clients import Refused
from tests.serving.queries import assert_same, card_of, card_requests
from tests.serving.server_rules import outputs_of, rest
from tfgraphrec.serving.pipeline import PADDING_SCORE
from tfgraphrec.serving.signatures import input_names

USERS = ["\u2028zoë", "a", "a\n", "a\r", "a\nb", "顧客", "007", "7"]
ITEMS = ['"q"', "x", "x\n", "x\r", "x\ty", "商品🙂", "[UNK]", "-1", "unpicked"]
K = 12


@pytest.fixture(scope="module")
def model():
    """User n has picked items n and n + 1."""
    pairs = [(user, ITEMS[(n + step) % 8]) for n, user in enumerate(USERS) for step in (0, 1)]
    items = {
        "item": ITEMS,
        "price ($)": [np.nan, *range(8)],
        "Price": list("ababababa"),
        "年齢": list("ccdd") * 2 + ["c"],
        "id": list("eeefffeee"),
        "look": list(np.random.default_rng(0).normal(size=(9, 3))),
    }
    kinds = dict.fromkeys(["Price", "年齢", "id"], "category") | {"price ($)": "number"}
    rows = pd.DataFrame(pairs, columns=["user", "item"])
    return gr.ContentProfile(gr.Data(rows, items=pd.DataFrame(items), features=kinds))


@pytest.fixture(scope="module")
def export(model, tmp_path_factory):
    return model.export(tmp_path_factory.mktemp("odd") / "配信 base", k=K)


@pytest.fixture(scope="module")
def restricted(model, tmp_path_factory):
    candidates = [*ITEMS[:3], "no such item"]
    return model.export(
        tmp_path_factory.mktemp("few"), k=4, candidates=candidates, exclude_seen=False
    )


def test_odd_ids_come_back_as_given_and_k_may_exceed_the_catalogue(model, export, opened):
    answer = opened(export)("serving_default", user_id=USERS)
    assert answer["item_id"].shape == (len(USERS), K)
    for n, user in enumerate(USERS):
        unseen = set(ITEMS) - {ITEMS[n], ITEMS[(n + 1) % 8]}
        assert set(answer["item_id"][n, :7]) == unseen
        assert list(answer["item_id"][n, 7:]) == [""] * 5
        assert list(answer["score"][n, 7:]) == [PADDING_SCORE] * 5
        expected = model.recommend([user], K)
        assert_same(
            {name: answer[name][n, :7][None] for name in ("item_id", "score")},
            {"item_id": [list(expected["item"])], "score": [list(expected["score"])]},
        )


def test_odd_column_names_get_inputs_that_the_card_lists(model, export, opened):
    served = opened(export)
    columns = {
        "item_price": ("price ($)", 3.0),
        "item_price_2": ("Price", "a"),
        "item_feature": ("年齢", "d"),
        "item_id_2": ("id", "f"),
        "item_look": ("look", [0.5, -1.0, 2.0]),
    }
    for name, (column, _) in columns.items():
        assert f'"{name}": {json.dumps(column, ensure_ascii=False)}' in card_of(export)
    inputs = {name: [value] for name, (_, value) in columns.items()}
    new = pd.DataFrame([{"item": "new", **dict(columns.values())}])
    expected = model.predict(pd.DataFrame({"user": ["a"], "item": ["new"]}), items=new)
    assert expected[0] != 0
    assert_same(served("score_new_items", user_id=["a"], **inputs), {"score": expected})

    odd = served(
        "score_new_items", user_id=["a"], **inputs | {"item_look": [[np.nan, np.inf, 3e38]]}
    )
    assert np.isfinite(odd["score"]).all()
    with pytest.raises(Refused):
        served("score_new_items", user_id=["a"], **inputs | {"item_look": [[1.0] * 4]})


def test_the_cards_requests_survive_odd_ids_and_missing_values(model, export, opened):
    served = opened(export)
    for signature, text in card_requests(export).items():
        assert "NaN" not in text
        assert set(json.loads(text)["inputs"].get("user_id", [])) <= {"a-user-id"}
        outputs = outputs_of(rest(served, text), served.signatures[signature])
        assert {len(values) for values in outputs.values()} == {1}


def test_candidates_and_exclude_seen_hold_for_every_list(restricted, opened):
    served, seen = opened(restricted), {"count": [1], "tag": [""]}
    answers = [
        served("serving_default", user_id=["a"]),
        served("serving_default", user_id=["nobody"]),
        served("recommend_filtered", user_id=["a"], exclude=[["-1"]], **seen),
        served("recommend_from_history", item_id=[["x"]], **seen),
    ]
    for answer in answers:
        assert sorted(answer["item_id"][0]) == sorted(["", *ITEMS[:3]])


@pytest.mark.slow
def test_candidates_hold_for_similar_items_and_attributes(tmp_path, in_tensorflow):
    users = pd.DataFrame({"user": USERS, "âge": range(8)})
    rows = pd.DataFrame({"user": USERS * 2, "item": ITEMS[:8] + ITEMS[1:], "label": [1, 0] * 8})
    model = gr.GMCF(gr.Data(rows, label="label", users=users), blend=False)
    model.fit(epochs=1, verbose=0)
    served = in_tensorflow(model.export(tmp_path, k=9, candidates=ITEMS[:3]))
    similar = set(served("similar_items", item_id=ITEMS[:1])["item_id"][0]) - {""}
    assert similar
    assert similar <= set(ITEMS[1:3])
    listed = served("recommend_from_attributes", user_age=[3.0])["item_id"][0]
    assert set(listed) == {"", *ITEMS[:3]}


@pytest.mark.parametrize(
    ("options", "message"),
    [({"k": 0}, "k"), ({"k": 10**9}, "at most"), ({"candidates": ["?"]}, "None of the candidates")],
)
def test_bad_options_publish_nothing(model, tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        model.export(tmp_path, **options)
    assert not any(tmp_path.iterdir())


def test_input_names_are_distinct_ascii():
    assert input_names("user", ["Âge", "age", "age 2", "年齢", "性別", "ID"]) == [
        "user_age",
        "user_age_2",
        "user_age_2_2",
        "user_feature",
        "user_feature_2",
        "user_id_2",
    ]
