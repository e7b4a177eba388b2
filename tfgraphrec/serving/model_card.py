"""The page that tells whoever finds an export what it is and how to call it."""

import json
import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf


def rest_request(signature: str, inputs: Mapping[str, tf.Tensor]) -> dict[str, Any]:
    """The body of a REST predict call, in columnar form."""
    columns = {
        name: (tf.nest.map_structure(bytes.decode, x.numpy().tolist()))
        if x.dtype == tf.string
        else np.nan_to_num(x.numpy()).tolist()
        for name, x in inputs.items()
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
        'B is the batch size. Short lists are padded with the id "". To call a signature, POST '
        "its request to `/v1/models/<name>:predict`.",
    ]
    for name, function in functions.items():
        parts += [
            f"### {name}",
            f"Inputs: {_tensors(function.structured_input_signature[1])}",
            f"Outputs: {_tensors(function.structured_outputs)}",
            _code(rest_request(name, requests[name])),
        ]
    return "\n\n".join(parts) + "\n"


def _code(content: Any, indent: int | None = None) -> str:
    return textwrap.indent(json.dumps(content, indent=indent, ensure_ascii=False), "    ")


def _tensors(tensors: Mapping[str, Any]) -> str:
    def shape(tensor: Any) -> str:
        return ", ".join(["B", *(str(size or "N") for size in tensor.shape.as_list()[1:])])

    return ", ".join(f"`{name}` {x.dtype.name} [{shape(x)}]" for name, x in tensors.items())
