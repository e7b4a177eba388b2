"""No request gives NaN, a crash, a wrong item or another row's answer."""

import numpy as np
import pytest

import tfgraphrec as gr
from tests.cases import EXPORTED_K, shop
from tests.serving.clients import Refused
from tests.serving.queries import ITEMS, LISTS, USERS, assert_same, ordinary, rows_of
from tfgraphrec.serving.pipeline import PADDING_SCORE

STRANGERS = [
    "",
    "nobody",
    "U007",
    "u007 ",
    "u007\n",
    "sku-011\0",
    "顧客🙂",
    b"\xff\xfe",
    "|" * 5000,
]
NUMBERS = [np.nan, np.inf, -np.inf, 3e38, -3e38, 0.0, 1e-40]
COUNTS = [0, -1, 5, 2**31 - 1, -(2**31)]


def test_an_awkward_value_gets_a_sound_answer_and_leaves_other_rows_alone(served):
    for signature in served.signatures:
        inputs = ordinary(served, signature)
        neighbours = rows_of(served(signature, **inputs), [0, 2])
        for name, values in rows_of(inputs, slice(None)).items():
            awkward = {str: STRANGERS, float: NUMBERS, int: COUNTS, bool: [False]}
            awkward = awkward[type(values.flat[0])]
            request = rows_of(inputs, [0, *[1] * len(awkward), 2])
            for row, value in enumerate(awkward, 1):
                request[name][row] = value
            answer = served(signature, **request)
            assert_sound(answer)
            assert_same(rows_of(answer, [0, -1]), neighbours, f"{signature} with odd {name}")


def test_an_empty_batch_gets_an_empty_answer(served):
    for signature in served.signatures:
        inputs = ordinary(served, signature)
        empty, full = served(signature, **rows_of(inputs, [])), served(signature, **inputs)
        assert {name: x.shape for name, x in empty.items()} == {
            name: x[:0].shape for name, x in full.items()
        }


def test_inputs_of_unequal_length_are_refused(served):
    for signature in served.signatures:
        inputs = ordinary(served, signature)
        for name in inputs if len(inputs) > 1 else ():
            # One row is the dangerous length, as it would broadcast.
            with pytest.raises(Refused, match="one entry per row"):
                served(signature, **inputs | {name: inputs[name][:1]})


@pytest.mark.parametrize("user_id", ["u007", [USERS], [[user] for user in USERS]])
def test_inputs_of_the_wrong_rank_are_refused(served, user_id):
    with pytest.raises(Refused):
        served("serving_default", user_id=user_id)
    with pytest.raises(Refused):
        served("score", **ordinary(served, "score") | {"user_id": user_id})


def test_unknown_users_get_what_is_trending(case, served):
    answer = served("serving_default", user_id=STRANGERS)
    trending = gr.Trending(case.train).recommend("nobody", EXPORTED_K)
    assert set(answer["source"]) == {"popular"}
    assert answer["item_id"].tolist() == [trending["item"].tolist()] * len(STRANGERS)


def test_unknown_ids_get_the_prior_no_neighbours_and_zero_vectors(served):
    count = len(STRANGERS)
    time = {"time": [1_700_000_000] * count} if "time" in served.signatures["score"].inputs else {}
    for users, items in [(STRANGERS, ITEMS[:1] * count), (USERS[:1] * count, STRANGERS)]:
        answer = served("score", user_id=users, item_id=items, **time)
        assert set(answer["source"]) == {"prior"}
        assert np.ptp(answer["score"]) == 0
    assert (served("similar_items", item_id=STRANGERS)["item_id"] == "").all()
    assert not served("embed_users", user_id=STRANGERS)["embedding"].any()
    assert not served("embed_items", item_id=STRANGERS)["embedding"].any()


def test_lists_leave_out_seen_and_excluded_items_and_keep_to_the_tag(case, served):
    unfiltered = served("serving_default", user_id=USERS)["item_id"]
    exclude, tag = unfiltered[:, :3], ["", "category=music", "category=no such thing"]
    answer = served("recommend_filtered", user_id=USERS, exclude=exclude, count=[2] * 3, tag=tag)
    assert_sound(answer)
    rows, items = case.train.interactions, shop().items
    seen = [set(rows["item"][rows["user"] == user]) for user in USERS]
    assert not any(own & set(listed) for own, listed in zip(seen, unfiltered, strict=True))

    anything, music, nothing = (set(listed) - {""} for listed in answer["item_id"])
    assert exclude[0, 2] in anything
    assert not anything & (seen[0] | set(exclude[0, :2]))
    allowed = set(items["item"][items["category"] == "music"]) - seen[1] - set(exclude[1, :2])
    assert music <= allowed
    assert len(music) == min(len(allowed), EXPORTED_K)
    assert not nothing


class TestHistories:
    @pytest.fixture
    def ask(self, served):
        fields = {"rating", "time"} & set(served.signatures["recommend_from_history"].inputs)

        def ask(items, count):
            fives = {name: [[5 * (name == "rating")] * len(items)] for name in fields}
            inputs = {"item_id": [items], "count": [count], "tag": [""], **fives}
            return served("recommend_from_history", **inputs)

        return ask

    @pytest.mark.parametrize(
        ("items", "count"), [([], 0), ([], 3), ([""], 0), (ITEMS, 0), (ITEMS, -1), (["?", "!"], 2)]
    )
    def test_one_without_known_items_gets_the_popular_list(self, served, ask, items, count):
        assert_same(ask(items, count), served("serving_default", user_id=["nobody"]))

    def test_unknown_items_and_too_high_a_count_change_nothing(self, ask):
        expected = ask(ITEMS, 3)
        assert list(expected["source"]) == ["history"]
        assert not set(ITEMS) & set(expected["item_id"][0])
        for items, count in [(["?", *ITEMS], 4), (ITEMS, 99)]:
            assert_same(ask(items, count), expected)
        assert_same(ask(ITEMS + LISTS[0], 3), expected)
        assert ask(ITEMS[::-1], 3)["score"][0, 0] != expected["score"][0, 0], "Order counts."

    def test_the_whole_catalogue_leaves_nothing_to_list(self, ask):
        catalogue = list(shop().items["item"])
        assert (ask(catalogue, len(catalogue))["item_id"] == "").all()


def assert_sound(answer):
    """Numbers are finite, and a list is distinct real items by falling score, then padding."""
    assert all(np.isfinite(x).all() for x in answer.values() if x.dtype != object)
    for items, scores in zip(answer.get("item_id", ()), answer.get("score", ()), strict=False):
        length = np.count_nonzero(items != "")
        assert len(set(items[:length]) & set(shop().items["item"])) == length
        assert (np.diff(scores) <= 0).all()
        assert (scores[:length] > PADDING_SCORE).all()
        assert (scores[length:] == PADDING_SCORE).all()
