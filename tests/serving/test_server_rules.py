"""Every signature under TF Serving's REST and batching rules, and the server that we advise."""

import re

import pytest
import tensorflow as tf

from tests.cases import EXPORTED_K
from tests.serving.queries import assert_same, ordinary, unlike_requests
from tests.serving.server_rules import batched, columnar_form, outputs_of, rest, row_form


def test_tensors_are_dense_with_the_batch_axis_first(case, in_tensorflow):
    for definition in in_tensorflow(case.export).signatures.values():
        assert definition.method_name == "tensorflow/serving/predict"
        assert not definition.defaults, "REST ignores defaults."
        for name, info in [*definition.inputs.items(), *definition.outputs.items()]:
            assert info.WhichOneof("encoding") == "name"
            assert tf.as_dtype(info.dtype) in (tf.string, tf.float32, tf.int32, tf.int64, tf.bool)
            assert info.tensor_shape.dim[0].size == -1, name
        for name, info in definition.outputs.items():
            assert not name.endswith("_bytes"), "REST would answer in base64."
            # Otherwise the width of an answer could depend on who shares the batch.
            assert tf.TensorShape(info.tensor_shape)[1:].is_fully_defined(), name


@pytest.mark.parametrize("form", [row_form, columnar_form])
def test_rest_gives_the_same_answers_in_strict_json(served, form):
    for signature, definition in served.signatures.items():
        inputs = ordinary(served, signature)
        reply = rest(served, form(signature, inputs))
        assert_same(outputs_of(reply, definition), served(signature, **inputs), signature)


def test_the_shortest_request_is_a_list_of_users(served):
    (answer,) = rest(served, '{"instances": ["u007"]}')["predictions"]
    assert len(answer["item_id"]) == len(answer["score"]) == EXPORTED_K
    assert answer["source"] == "model"


def test_sharing_a_batch_changes_no_answer(served):
    for signature in served.signatures:
        requests = unlike_requests(ordinary(served, signature))
        answers = batched(served, signature, requests, batch_size=8)
        for request, answer in zip(requests, answers, strict=True):
            assert_same(answer, served(signature, **request), signature)


def test_the_batchers_padding_excludes_nothing(served):
    best = served("serving_default", user_id=["u007"])["item_id"][0, 0]
    common = {"user_id": ["u007"] * 2, "tag": [""] * 2}
    # The second row of the narrow request is padded with the first row's item.
    narrow = common | {"exclude": [[best], [""]], "count": [1, 0]}
    wide = common | {"exclude": [["a", "b", "c"]] * 2, "count": [3, 3]}
    answer, _ = batched(served, "recommend_filtered", [narrow, wide], batch_size=4)
    assert best not in answer["item_id"][0]
    assert answer["item_id"][1, 0] == best


def test_the_batcher_splits_a_large_request_and_can_queue_it(repository):
    """The server's message for this file is in no Python package, so it is read as text."""
    text = (repository / "savedmodels" / "batching.config").read_text()
    values = dict(re.findall(r"^(\w+) \{ value: (\w+) \}$", text, re.MULTILINE))
    batch, request = int(values["max_execution_batch_size"]), int(values["max_batch_size"])
    assert values["enable_large_batch_splitting"] == "true"
    assert batch < request <= batch * int(values["max_enqueued_batches"])


def test_every_mention_of_the_image_has_the_same_tag(repository):
    places = [
        "savedmodels/*.yaml",
        "savedmodels/*.md",
        ".github/bin/*",
        "colab/*.ipynb",
        "docs/*.md",
    ]
    text = " ".join(path.read_text("utf-8") for x in places for path in repository.glob(x))
    (tag,) = set(re.findall(r"tensorflow/serving(?!/):?(?:\$\{TF_SERVING_TAG:-)?([\w.]*)", text))
    assert re.fullmatch(r"\d+\.\d+\.\d+", tag)
