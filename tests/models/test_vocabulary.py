import numpy as np
import pytest

from tfgraphrec.data import Feature
from tfgraphrec.graph.vocabulary import Vocabulary


def feature(kind, values):
    return {
        "f": Feature(kind, np.array(values, np.float32 if kind in ("number", "vector") else object))
    }


def encoded(vocabulary, features):
    lists = vocabulary.encode(vocabulary.raw(features), len(features["f"].values))
    labels = vocabulary.tokens.get_level_values("value")[lists.fields["token"].numpy()]
    rows = [{} for _ in features["f"].values]
    for owner, label, value in zip(
        lists.owners.numpy(), labels, lists.fields["value"].numpy(), strict=True
    ):
        rows[owner][label] = round(float(value), 3)
    return rows


@pytest.mark.parametrize(
    ("kind", "values", "balanced", "plain"),
    [
        ("category", ["a|b", ""], [{"a|b": 1}, {}], [{"a|b": 1}, {}]),
        ("tags", ["a| b|a||", ""], [{"a": 0.707, "b": 0.707}, {}], [{"a": 1, "b": 1}, {}]),
        (
            "text",
            ["École, 東京!", "école"],
            [{"école": 0.449, "東": 0.632, "京": 0.632}, {"école": 1}],
            [{"école": 1, "東": 1, "京": 1}, {"école": 1}],
        ),
        (
            "number",
            [-10, 5, np.nan],
            [{"-10 to <5": 1}, {"5+": 1}, {}],
            [{"any": -1}, {"any": 0.5}, {}],
        ),
        ("number", [np.nan], [{}], [{}]),
        ("vector", [[3, 4], [np.nan, np.nan]], [{"0": 0.6, "1": 0.8}, {}], [{"0": 3, "1": 4}, {}]),
    ],
)
def test_each_kind_gives_its_tokens(kind, values, balanced, plain):
    features = feature(kind, values)
    assert encoded(Vocabulary.learn(features, plain=False), features) == balanced
    assert encoded(Vocabulary.learn(features, plain=True), features) == plain


def test_new_values_are_ignored_until_the_vocabulary_is_extended():
    vocabulary = Vocabulary.learn(feature("tags", ["b"]), plain=True)
    later = feature("tags", ["a|b"])
    assert encoded(vocabulary, later) == [{"b": 1}]
    assert encoded(vocabulary.extended(later), later) == [{"a": 1, "b": 1}]


def test_close_numbers_get_bins_with_distinct_names():
    tokens = Vocabulary.learn(feature("number", np.arange(8) + 10_000_000), plain=False).tokens
    assert len(tokens) == 8
    assert tokens.is_unique
