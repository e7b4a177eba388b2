"""Requests about the sample shop, and what it means for two answers to be the same."""

import json
import re

import numpy as np

USERS = ["u007", "u123", "u042"]
ITEMS = ["sku-011", "sku-150", "sku-077"]
LISTS = [
    ["sku-003", "sku-101", "sku-058", "sku-199"],
    ["sku-120", "", "", ""],
    ["sku-064", "sku-009", "", ""],
]
_ORDER = np.array([[9, 7, 0, 8], [0] * 4, [5, 5, 0, 0]])
_RULES = [["price<=30", ""], ["max_per:category=3", ""], ["category=music", "category=art"]]
_VALUES = {
    "user_id": USERS,
    "item_id": ITEMS,
    "count": [4, 1, 2],
    "rating": [[5.0, 1.0, 4.0, 4.0], [5.0, 0.0, 0.0, 0.0], [4.0, 2.0, 0.0, 0.0]],
    "time": [1_700_000_000, 0, 1_690_000_000],
    "tag": ["", "category=music", "tags=gift"],
    "exclude_seen": [True, False, True],
    "events_count": [2, 1, 0],
    "exclude_count": [0, 1, 2],
    "candidates_count": [-1, -1, -1],
    "rules_count": [1, 1, 2],
    "similar_to": ["", "", "sku-011"],
    "user_age": [23.0, 61.0, 40.0],
    "user_region": ["highlands", "plains", "harbour"],
    "item_title": ["Sturdy tent and stove set", "Deluxe guitar", "Light rake and hose set"],
    "item_category": ["camping", "music", "garden"],
    "item_tags": ["outdoor|sale", "audio", "green|new"],
    "item_price": [12.5, 30.0, 55.0],
}


def ordinary(client, signature):
    """A request of three unlike rows."""
    times = (1_740_000_000 * np.sign(_ORDER) + _ORDER).tolist()
    lists = {"rating": _VALUES["rating"], "time": times, "rules": _RULES}
    lists |= {"event_ratings": lists["rating"], "event_times": times}
    return {
        name: lists.get(name, LISTS) if len(info.tensor_shape.dim) == 2 else _VALUES[name]
        for name, info in sorted(client.signatures[signature].inputs.items())
    }


def card_of(folder):
    return (folder / "assets.extra" / "model_card.md").read_text(encoding="utf-8")


def card_requests(folder):
    texts = re.findall(r'^    (\{"signature_name".*)$', card_of(folder), re.MULTILINE)
    return {json.loads(text)["signature_name"]: text for text in texts}


def rows_of(columns, rows):
    return {name: np.array(values, object)[rows] for name, values in columns.items()}


def unlike_requests(inputs):
    """Parts of `inputs` with lists no wider than they need, so that a batcher has to pad them."""
    parts = [rows_of(inputs, rows) for rows in ([1], [0], [2, 1])]

    def width(part, name):
        counts = part.get("count", part.get(f"{name}_count", part.get("events_count")))
        return max(*counts, 1)

    return [
        {name: x[:, : width(part, name)] if x.ndim == 2 else x for name, x in part.items()}
        for part in parts
    ]


def assert_same(answer, expected, about=""):
    """`answer` has the outputs in `expected`. Items may swap places only if their scores tie."""
    assert expected
    for name, values in expected.items():
        message = f"{about}: {name}"
        if name == "source":
            assert list(answer[name]) == list(values), message
        elif name == "item_id":
            _assert_same_items(answer[name], values, expected["score"], message)
        else:
            found, wanted = np.array(answer[name], float), np.array(values, float)
            assert found.shape == wanted.shape, message
            np.testing.assert_allclose(found, wanted, 1e-4, 1e-4, equal_nan=False, err_msg=message)


def _assert_same_items(lists, expected_lists, expected_scores, message):
    for items, expected, scores in zip(lists, expected_lists, expected_scores, strict=True):
        score_of = dict(zip(expected, scores, strict=True))
        # An item from beyond the end of the list can only tie with the last one.
        found = [score_of.get(item, scores[-1]) for item in items]
        np.testing.assert_allclose(found, list(scores), 1e-4, 1e-4, err_msg=message)
        assert len(set(items)) == len(set(expected)), message
