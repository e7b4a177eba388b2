"""Writes, checks and publishes a SavedModel."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.schema import ITEM, SIDES, USER
from tfgraphrec.serving.caller import Caller, ListRequest
from tfgraphrec.serving.model_card import model_card
from tfgraphrec.serving.network import Network
from tfgraphrec.serving.signatures import Signatures, Tensors
from tfgraphrec.serving.warmup import write_warmup
from tfgraphrec.storage.publishing import publish_version


def export(
    network: Network,
    caller: Caller,
    base: Path,
    request: ListRequest,
    title: str,
    facts: Mapping[str, Any],
) -> Path:
    """Publishes the next version under `base`. `title` and `facts` go into its model card."""
    view = network.view
    signatures = Signatures(
        network,
        caller.answers,
        k=request.k,
        allowed=request.allowed,
        exclude_seen=request.exclude_seen,
    )
    requests = _example_requests(view, signatures)
    inputs = {
        name: field.name
        for side in SIDES
        for name, field in zip(
            signatures.features[side], view.vocabularies[side].fields, strict=True
        )
    }
    card = model_card(title, {**facts, "Feature inputs": inputs}, signatures.functions, requests)

    def write(folder: Path) -> None:
        extra = folder / "assets.extra"
        extra.mkdir()
        try:
            _save(signatures, folder)
            write_warmup(extra, requests)
        except tf.errors.OpError as error:
            # TensorFlow has its own exceptions for a full disk, which no caller expects.
            raise OSError(f"Nothing was published under {base}: {error.message}") from error
        (extra / "model_card.md").write_text(card, encoding="utf-8")
        _check(folder, view, caller, request, requests)

    return publish_version(base, write)


def _save(signatures: Signatures, folder: Path) -> None:
    # In a notebook TensorFlow would announce the draft's path, which is gone a moment later.
    def worth_showing(record: logging.LogRecord) -> bool:
        return record.levelno > logging.INFO or folder.name not in record.getMessage()

    tf.get_logger().addFilter(worth_showing)
    try:
        tf.saved_model.save(signatures.module, str(folder), signatures=signatures.functions)
    finally:
        tf.get_logger().removeFilter(worth_showing)


def _example_requests(view: ModelGraph, signatures: Signatures) -> dict[str, Tensors]:
    """A one-row request for each signature, about the first interaction's user and item."""
    data = view.data
    node = {USER: data.edges.user[:1], ITEM: data.edges.item[:1]}
    values: dict[str, Any] = {"count": [1], "tag": [""], "rating": data.edges.value[:1]}
    values["time"] = data.edges.time[:1]
    for side in SIDES:
        values[f"{side}_id"] = data.ids(side).keys[node[side]]
        raw = view.vocabularies[side].raw(data.features(side))
        values |= {
            name: x[node[side]] for name, x in zip(signatures.features[side], raw, strict=True)
        }
    values["exclude"] = values["item_id"]
    return {
        signature: {
            name: tf.reshape(tf.constant(values[name], spec.dtype), [1, -1][: spec.shape.rank])
            for name, spec in function.structured_input_signature[1].items()
        }
        for signature, function in signatures.functions.items()
    }


def _check(
    folder: Path,
    view: ModelGraph,
    caller: Caller,
    request: ListRequest,
    requests: dict[str, Tensors],
) -> None:
    """Loads what was written, and raises unless it answers as the Python model does."""
    served = tf.saved_model.load(str(folder))
    # One failing warm-up request would keep a server from loading this version.
    answers = [served.signatures[name](**inputs) for name, inputs in requests.items()]
    sound = all(np.isfinite(x).all() for x in tf.nest.flatten(answers) if x.dtype.is_floating)

    data = view.data
    user, item = (np.linspace(0, len(data.ids(side)) - 1, 16, dtype=np.int32) for side in SIDES)
    user_id, item_id = tf.constant(data.user_ids.keys[user]), tf.constant(data.item_ids.keys[item])
    time = np.full(len(user), data.edges.time[0])
    at = {"time": tf.constant(time)} if view.timed else {}
    scores = served.signatures["score"](user_id=user_id, item_id=item_id, **at)["score"]
    lists = served.signatures["serving_default"](user_id=user_id)
    expected = caller.recommend(user, request)
    width = expected.item.shape[1]
    # Items with near-equal scores may swap places when the arithmetic is fused differently.
    listed = data.item_ids.positions(lists["item_id"].numpy()[:, :width].ravel())
    if not (
        sound
        and np.allclose(scores, caller.score(user, item, time), rtol=1e-3, atol=1e-4)
        and np.allclose(lists["score"][:, :width], expected.score, rtol=1e-3, atol=1e-4)
        and np.mean(listed == expected.item.ravel()) > 0.9
    ):
        raise RuntimeError("The export does not answer as the model does, so it was not published.")
