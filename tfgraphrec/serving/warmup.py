"""The requests that TF Serving replays before it takes traffic.

The three wrapping messages are encoded here, because the package that defines them
(tensorflow-serving-api) would make pip replace the user's TensorFlow.
"""

from collections.abc import Mapping
from pathlib import Path

import tensorflow as tf


def write_warmup(folder: Path, requests: Mapping[str, Mapping[str, tf.Tensor]]) -> None:
    """Writes one `PredictionLog` per signature."""
    with tf.io.TFRecordWriter(str(folder / "tf_serving_warmup_requests")) as writer:
        for signature, inputs in requests.items():
            # PredictRequest.model_spec = 1, ModelSpec.signature_name = 3
            request = _field(1, _field(3, signature.encode()))
            for name, values in inputs.items():
                # PredictRequest.inputs = 2, a map with key = 1 and value = 2
                tensor = tf.make_tensor_proto(values).SerializeToString()
                request += _field(2, _field(1, name.encode()) + _field(2, tensor))
            # PredictionLog.predict_log = 6, PredictLog.request = 1
            writer.write(_field(6, _field(1, request)))


def _field(number: int, payload: bytes) -> bytes:
    """A length-delimited protobuf field."""
    header, length = [number << 3 | 2], len(payload)
    while length > 127:
        header.append(length & 127 | 128)
        length >>= 7
    return bytes([*header, length]) + payload
