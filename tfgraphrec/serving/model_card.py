"""The page that tells whoever finds an export what it is and how to call it."""

import json
import math
from collections.abc import Mapping
from typing import Any

import tensorflow as tf


def rest_request(signature: str, inputs: Mapping[str, tf.Tensor]) -> dict[str, Any]:
    """The body of a REST predict call, in columnar form."""
    columns = {
        name: tf.nest.map_structure(_json_value, x.numpy().tolist()) for name, x in inputs.items()
    }
    return {"signature_name": signature, "inputs": columns}


def model_card(
    title: str,
    facts: Mapping[str, Any],
    functions: Mapping[str, Any],
    requests: Mapping[str, Mapping[str, tf.Tensor]],
) -> str:
    """Markdown with a section per entry of `facts`, and one per signature.

    Whatever came from the user's tables is JSON inside a code block, where it stays text.
    """
    parts = [
        f"# {title}",
        "A recommender exported by tfgraphrec. It needs only TensorFlow or TF Serving. It holds "
        "user ids and each user's history: guard it as you would the data.",
    ]
    for heading, content in facts.items():
        parts += [f"## {heading}", _code(content, indent=2) if content else "None recorded."]
    parts += [
        "## Signatures",
        'B is the batch size. Short lists are padded with the id "". `count` says how many entries '
        'of a row are real, and `tag` is "column=value", or "" for any item. In `recommend`, a '
        '`candidates_count` of -1 allows all items, and a rule is "column=value", "column<=5", '
        '"column>=5" or "max_per:column=2". To call a signature, '
        "POST its request to `/v1/models/<name>:predict`.",
    ]
    for name, function in functions.items():
        parts += [
            f"### {name}",
            f"Inputs: {_tensors(function.structured_input_signature[1])}",
            f"Outputs: {_tensors(function.structured_outputs)}",
            _code(rest_request(name, requests[name])),
        ]
    return "\n\n".join(parts) + "\n"


def _json_value(value: bytes | float) -> str | float:
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, float):
        # The server would read NaN, but a strict JSON tool on the way to it would not.
        return float(f"{value:.7g}") if math.isfinite(value) else 0.0
    return value


def _code(content: Any, indent: int | None = None) -> str:
    # Not textwrap.indent, which also indents after a Unicode line separator inside an id.
    return "    " + json.dumps(content, indent=indent, ensure_ascii=False).replace("\n", "\n    ")


def _tensors(tensors: Mapping[str, Any]) -> str:
    def shape(tensor: Any) -> str:
        return ", ".join(["B", *(str(size or "N") for size in tensor.shape.as_list()[1:])])

    return ", ".join(f"`{name}` {x.dtype.name} [{shape(x)}]" for name, x in tensors.items())
