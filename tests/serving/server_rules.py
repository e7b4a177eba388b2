"""What TF Serving does to a request on its way to the model, and to the answer on its way back.

The rules are those of tensorflow_serving/util/json_tensor.cc and batching/batching_session.cc.
"""

import json

import numpy as np
import tensorflow as tf

_JSON_TYPES = {tf.string: str, tf.int32: int, tf.int64: int, tf.float32: int | float, tf.bool: bool}


def rest(client, text):
    """The parsed reply to the REST request `text`, in row or columnar form."""
    body = json.loads(text)
    signature = body.get("signature_name", "serving_default")
    declared = client.signatures[signature].inputs
    columns = body.get("inputs") or _stacked(body["instances"], declared)
    assert set(columns) == set(declared), "REST demands every input."
    for name, values in columns.items():
        kind = _JSON_TYPES[tf.as_dtype(declared[name].dtype)]
        assert all(isinstance(value, kind) for value in np.array(values, object).flat), name

    outputs = {name: values.tolist() for name, values in client(signature, **columns).items()}
    if "inputs" in body:
        reply = {"outputs": _unnamed_if_single(outputs)}
    else:
        rows = zip(*outputs.values(), strict=True)
        named = (dict(zip(outputs, row, strict=True)) for row in rows)
        reply = {"predictions": [_unnamed_if_single(row) for row in named]}
    return json.loads(json.dumps(reply, allow_nan=False))


def row_form(signature, columns):
    rows = zip(*columns.values(), strict=True)
    instances = [dict(zip(columns, row, strict=True)) for row in rows]
    return json.dumps({"signature_name": signature, "instances": instances})


def columnar_form(signature, columns):
    return json.dumps({"signature_name": signature, "inputs": columns})


def outputs_of(reply, definition):
    """A reply of either form as columns, with the name that a single output loses."""
    if "predictions" in reply:
        return _stacked(reply["predictions"], definition.outputs)
    outputs = reply["outputs"]
    return outputs if isinstance(outputs, dict) else dict.fromkeys(definition.outputs, outputs)


def batched(client, signature, requests, batch_size):
    """Each request's answer, when the batcher has merged them into one of `batch_size` rows."""
    merged = {}
    for name in requests[0]:
        parts = [np.array(request[name], object) for request in requests]
        shape = np.max([part.shape for part in parts], axis=0)
        parts = [_padded(part, shape) for part in parts]
        # A batch is filled up to an allowed size with copies of one of its rows.
        parts += [parts[-1][:1]] * (batch_size - sum(map(len, parts)))
        merged[name] = np.concatenate(parts)
    outputs = client(signature, **merged)
    assert all(len(values) == batch_size for values in outputs.values())
    ends = np.cumsum([len(request[name]) for request in requests])
    pieces = {name: np.split(values, ends) for name, values in outputs.items()}
    return [{name: pieces[name][place] for name in pieces} for place in range(len(requests))]


def _padded(part, shape):
    """The batcher pads with the tensor's first element, be it a real id of another row."""
    padded = np.full((len(part), *shape[1:]), part.flat[0], object)
    padded[tuple(map(slice, part.shape))] = part
    return padded


def _stacked(rows, names):
    if isinstance(rows[0], dict):
        return {name: [row[name] for row in rows] for name in rows[0]}
    (name,) = names
    return {name: rows}


def _unnamed_if_single(outputs):
    return next(iter(outputs.values())) if len(outputs) == 1 else outputs
