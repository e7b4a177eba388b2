"""What is in a version folder, and what is not."""

import re

import numpy as np
import pytest
import tensorflow as tf

from tests.cases import EXPORTED_K
from tests.serving.clients import meta_graph
from tests.serving.queries import card_of, card_requests
from tests.serving.server_rules import outputs_of, rest


def nodes_of(folder):
    graph = meta_graph(folder).graph_def
    return [*graph.node, *(node for part in graph.library.function for node in part.node_def)]


def test_the_graph_holds_no_ids_words_or_tables(case):
    graph = (case.export / "saved_model.pb").read_bytes()
    variables = b"".join(path.read_bytes() for path in (case.export / "variables").iterdir())
    for word in (b"u123", b"sku-", b"camping"):
        assert word in variables
        assert word not in graph
    assert b"harbour" not in graph
    assert b"ukulele" not in graph

    constants = [node.attr["value"].tensor for node in nodes_of(case.export) if node.op == "Const"]
    # Strings are left out because the names of the variables are such a constant.
    sizes = [x.ByteSize() for x in constants if x.dtype != tf.string.as_datatype_enum]
    assert max(sizes) < len(case.data.item_ids), "That is room for a byte about every item."


def test_the_graph_needs_no_python_or_xla_and_draws_no_random_numbers(case):
    # That all ops are stock ones is shown by the C++ loader, which has no others.
    nodes = nodes_of(case.export)
    assert not {node.op for node in nodes if re.search("PyFunc|Xla|Random|Scann", node.op)}
    assert not any(n.attr["_XlaMustCompile"].b for n in nodes if "_XlaMustCompile" in n.attr)
    assert not any(node.device and "CPU" not in node.device.upper() for node in nodes)


def test_neither_export_nor_save_holds_optimizer_state(case):
    state = [variable.numpy() for variable in case.model.optimizer.variables()]
    telling = [values.tobytes() for values in state if len(np.unique(values)) > 8]
    assert telling
    for path in [*case.export.rglob("*.data-*"), case.saved / "model.npz"]:
        contents = path.read_bytes()
        assert not any(values in contents for values in telling), path


def test_the_card_describes_the_model_and_its_requests_work(case, served):
    card = card_of(case.export)
    assert card.startswith(f"# {case.name}\n")
    for part in ("## Data", "## Held-out metrics", "each user's history", f'"k": {EXPORTED_K}'):
        assert part in card
    requests = card_requests(case.export)
    assert set(requests) == set(served.signatures)
    for signature, text in requests.items():
        outputs = outputs_of(rest(served, text), served.signatures[signature])
        assert {len(values) for values in outputs.values()} == {1}


def test_the_warm_up_file_has_a_working_request_for_each_signature(case, served):
    logs = pytest.importorskip("tensorflow_serving.apis.prediction_log_pb2")
    path = case.export / "assets.extra" / "tf_serving_warmup_requests"
    records = tf.data.TFRecordDataset(str(path)).as_numpy_iterator()
    requests = [logs.PredictionLog.FromString(record).predict_log.request for record in records]
    assert sorted(x.model_spec.signature_name for x in requests) == list(served.signatures)
    for request in requests:
        signature = request.model_spec.signature_name
        assert {name: x.dtype for name, x in request.inputs.items()} == {
            name: x.dtype for name, x in served.signatures[signature].inputs.items()
        }
        answer = served(signature, **{n: tf.make_ndarray(x) for n, x in request.inputs.items()})
        assert {len(values) for values in answer.values()} == {1}
