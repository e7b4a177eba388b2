"""A client of a released export works unchanged against a new one.

formats/requests holds each released signature's tensors, as type and rank, with the requests of
its model card and of savedmodels/requests. REST demands every input and refuses any other, so a
signature can never gain one; and a client would not expect another output.
"""

import json

import tensorflow as tf

from tests.serving.clients import InTensorFlow
from tests.serving.server_rules import outputs_of, rest
from tests.storage.make_format_fixture import FIXTURES


def types_and_ranks(tensors):
    return {
        name: [tf.as_dtype(x.dtype).name, len(x.tensor_shape.dim)] for name, x in tensors.items()
    }


def test_a_new_export_takes_exactly_the_released_inputs_and_answers_the_released_requests(case):
    served = InTensorFlow(case.export)
    released = json.loads((FIXTURES / "requests" / f"{case.name}.json").read_text())
    assert released.keys() <= served.signatures.keys()
    for name, pinned in released.items():
        definition = served.signatures[name]
        assert types_and_ranks(definition.inputs) == pinned["inputs"], name
        assert types_and_ranks(definition.outputs) == pinned["outputs"], name
        for request in pinned["requests"]:
            outputs = outputs_of(rest(served, json.dumps(request)), definition)
            if "item_id" in outputs:
                assert outputs["item_id"][0][0].startswith("sku-"), name
            if "source" in outputs and "instances" in request:
                assert outputs["source"][0] not in ("popular", "prior"), name
