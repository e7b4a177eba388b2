"""Every export in the real TF Serving, with its warm-up and the zoo's batching configuration."""

import contextlib
import json
import shutil
import socket
import subprocess
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
import tensorflow as tf

from tests.serving.clients import Client
from tests.serving.queries import assert_same, ordinary, rows_of, unlike_requests
from tests.serving.server_rules import columnar_form, outputs_of, row_form

SERVER = shutil.which("tensorflow_model_server")
pytestmark = pytest.mark.skipif(not SERVER, reason="tensorflow_model_server is not on the PATH.")


class OverGrpc(Client):
    def __init__(self, folder, channel):
        from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

        super().__init__(folder)
        self._request = predict_pb2.PredictRequest
        self._service = prediction_service_pb2_grpc.PredictionServiceStub(channel)

    def run(self, signature, arrays):
        request = self._request(
            model_spec={"name": "shop", "signature_name": signature},
            inputs={name: tf.make_tensor_proto(values) for name, values in arrays.items()},
        )
        reply = self._service.Predict(request, timeout=60)
        return {name: tf.make_ndarray(values) for name, values in reply.outputs.items()}


def fetch(url, text=None):
    # Without proxies, which the environment might otherwise put before the loopback address.
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(url, text and text.encode(), timeout=60) as reply:
        return json.load(reply, parse_constant=pytest.fail)


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


def wait_until_available(process, url):
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if fetch(url)["model_version_status"][0]["state"] == "AVAILABLE":
                return
        time.sleep(0.2)
    pytest.fail("The server did not load the export.")


@pytest.fixture
def server(case, repository):
    """The model's REST address and a gRPC client."""
    import grpc

    grpc_port, rest_port = free_ports(2)
    flags = {
        "port": grpc_port,
        "rest_api_port": rest_port,
        "model_name": "shop",
        "model_base_path": case.export.parent,
        "enable_batching": "true",
        "batching_parameters_file": repository / "savedmodels" / "batching.config",
    }
    url = f"http://127.0.0.1:{rest_port}/v1/models/shop"
    with subprocess.Popen([SERVER, *(f"--{name}={x}" for name, x in flags.items())]) as process:
        try:
            wait_until_available(process, url)
            direct = [("grpc.enable_http_proxy", 0)]
            with grpc.insecure_channel(f"127.0.0.1:{grpc_port}", direct) as channel:
                yield url, OverGrpc(case.export, channel)
        finally:
            process.terminate()


def test_rest_and_grpc_answer_as_tensorflow_does(case, server, in_tensorflow):
    (url, over_grpc), local = server, in_tensorflow(case.export)
    for signature, definition in local.signatures.items():
        inputs = ordinary(local, signature)
        for form in (row_form, columnar_form):
            reply = fetch(f"{url}:predict", form(signature, inputs))
            assert_same(outputs_of(reply, definition), local(signature, **inputs), signature)

        # More rows than a batch holds, so that the batcher splits them.
        large = rows_of(inputs, [0, 1, 2] * 100)
        assert_same(over_grpc(signature, **large), local(signature, **large), signature)

        # Sent at once, so that the batcher merges and pads them.
        requests = unlike_requests(inputs) * 8
        with ThreadPoolExecutor(len(requests)) as pool:
            answers = [pool.submit(over_grpc, signature, **request) for request in requests]
        for request, answer in zip(requests, answers, strict=True):
            assert_same(answer.result(), local(signature, **request), signature)
