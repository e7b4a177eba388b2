"""Python, the reloaded model, the SavedModel and the C++ loader give the same answers."""

import functools

import pytest

import tfgraphrec as gr
from tests.cases import EXPORTED_K
from tests.serving.in_python import InPython
from tests.serving.queries import assert_same, ordinary

COMMON = {
    "serving_default",
    "score",
    "recommend",
    "recommend_from_history",
    "recommend_filtered",
    "similar_items",
    "embed_users",
    "embed_items",
}
FURTHER = {
    "GCMC": {"recommend_from_attributes", "score_new_items"},
    "GraphRec": {"recommend_from_attributes", "score_new_items"},
    "GMCF": {"recommend_from_attributes", "score_new_items"},
    "TransGRec": {"score_new_items"},
    "LightGCN": set(),
}


@pytest.fixture
def agrees(case, in_tensorflow):
    """Checks a way of answering against the trained model, for every signature."""

    def check(client):
        export = in_tensorflow(case.export)
        assert set(export.signatures) == COMMON | FURTHER[case.name]
        for signature, (inputs, expected) in _python_answers(case, export).items():
            assert_same(client(signature, **inputs), expected, signature)

    return check


@functools.cache
def _python_answers(case, export):
    python = InPython(case.model, EXPORTED_K)
    requests = {signature: ordinary(export, signature) for signature in export.signatures}
    return {name: (inputs, python(name, **inputs)) for name, inputs in requests.items()}


def test_the_export_answers_as_the_model_does(served, agrees):
    agrees(served)


def test_the_reloaded_model_answers_as_the_model_does(case, agrees):
    agrees(InPython(gr.load(case.saved), EXPORTED_K))


@pytest.mark.parametrize("items", [["b", "a", "c"], ["a", "z", "c"], ["a", "b", "b"]])
def test_a_wrong_item_counts_as_disagreement(items):
    scores = [[3.0, 2.0, 1.0]]
    with pytest.raises(AssertionError):
        assert_same(
            {"item_id": [items], "score": scores}, {"item_id": [["a", "b", "c"]], "score": scores}
        )
