"""Writes, checks and publishes a SavedModel."""

import contextlib
import logging
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context

from tfgraphrec._version import __version__
from tfgraphrec.errors import DataError
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.schema import ITEM, SIDES, USER
from tfgraphrec.memory import free_garbage
from tfgraphrec.serving.filters import filterable
from tfgraphrec.serving.indexing import IndexKind, indexed
from tfgraphrec.serving.model_card import model_card
from tfgraphrec.serving.runner import ListRequest, Runner
from tfgraphrec.serving.signatures import Signatures, Tensors
from tfgraphrec.serving.warmup import write_warmup
from tfgraphrec.storage.publishing import publish_version

_MOST_K = 100_000


def export(
    runner: Runner,
    base: Path,
    request: ListRequest,
    title: str,
    facts: Mapping[str, Any],
    index: IndexKind | None = None,
) -> Path:
    """Publishes the next version under `base`. `title` and `facts` go into its model card."""
    graph, allowed = runner.pipeline.graph, request.allowed
    if request.k > _MOST_K:
        raise ValueError(f"k can be at most {_MOST_K:,}: every list is padded to it.")
    if allowed is not None and not allowed.any():
        raise DataError("None of the candidates is an item that the model knows.")
    graph.release()  # The states are computed, and the check will load a second copy of them.
    free_garbage(len(graph.data))
    runner, search = indexed(runner, request, index)
    options = {
        "k": request.k,
        "exclude_seen": request.exclude_seen,
        "candidates": "all" if allowed is None else int(allowed.sum()),
        **search,
        "tfgraphrec": __version__,
        "tensorflow": tf.__version__,
    }
    summary = {name: x for name, x in graph.data.summary().items() if name != "read"}
    facts = {
        "Data": summary,
        **facts,
        "Export": options,
        "Columns that rules can use": filterable(graph.data),
    }
    pipeline = runner.pipeline  # One with indexes is frozen already.
    signatures = Signatures(pipeline if pipeline.search.indexes else pipeline.frozen({}), request)
    requests = _example_requests(graph, signatures)
    inputs = {
        name: field.name
        for side in SIDES
        for name, field in zip(
            signatures.features[side], graph.vocabularies[side].fields, strict=True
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
        _check(folder, graph, runner, request, requests)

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


@contextlib.contextmanager
def _unoptimised() -> Iterator[None]:
    """Calls graphs as they are, in this thread. For one call, optimising takes far the longer."""
    eager = context.context()
    usual, config = eager.function_call_options, eager.config
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    eager.function_call_options = context.FunctionCallOptions(config_proto=config)
    try:
        yield
    finally:
        eager.function_call_options = usual


def _example_requests(graph: ModelGraph, signatures: Signatures) -> dict[str, Tensors]:
    """A one-row request for each signature. It names the most popular item, and no real user."""
    data = graph.data
    item = data.item_ids.keys[np.bincount(data.edges.item).argmax()]
    values: dict[str, Any] = {"user_id": "a-user-id", "item_id": item, "exclude": item}
    values |= {"count": 1, "tag": "", "rating": data.levels[-1], "time": 0}
    values |= {
        "events": item,
        "events_count": 1,
        "event_ratings": data.levels[-1],
        "event_times": 0,
    }
    values |= {"event_kinds": data.kinds[np.argmax(data.goal_kinds)], "exclude_seen": True}
    values |= {"candidates": "", "candidates_count": -1, "rules": "", "rules_count": 0}
    values |= {"exclude_count": 0, "similar_to": ""}
    for name, spec in (signatures.features[USER] | signatures.features[ITEM]).items():
        values[name] = "a value" if spec.dtype == tf.string else np.zeros(spec.shape[1:])
    return {
        signature: {
            name: tf.reshape(tf.constant(values[name], spec.dtype), [1, -1][: spec.shape.rank])
            for name, spec in function.structured_input_signature[1].items()
        }
        for signature, function in signatures.functions.items()
    }


def _check(
    folder: Path,
    graph: ModelGraph,
    runner: Runner,
    request: ListRequest,
    requests: dict[str, Tensors],
) -> None:
    """Loads what was written, and raises unless it answers as the Python model does."""
    with _unoptimised():
        served = tf.saved_model.load(str(folder))

    def answer(name: str, inputs: Tensors) -> Tensors:
        with _unoptimised():
            return served.signatures[name](**inputs)

    # One failing warm-up request would keep a server from loading this version. A first call
    # spends its time outside Python, so several can run at once.
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(answer, requests, requests.values()))
    sound = all(np.isfinite(x).all() for x in tf.nest.flatten(answers) if x.dtype.is_floating)

    data = graph.data
    user, item = (np.linspace(0, len(data.ids(side)) - 1, 16, dtype=np.int32) for side in SIDES)
    user_id, item_id = tf.constant(data.user_ids.keys[user]), tf.constant(data.item_ids.keys[item])
    time = np.full(len(user), data.edges.time[0])
    at = {"time": tf.constant(time)} if graph.timed else {}
    scores = answer("score", {"user_id": user_id, "item_id": item_id, **at})["score"]
    lists = answer("serving_default", {"user_id": user_id})
    expected = runner.recommend(user, request)
    width = expected.item.shape[1]
    # Items with near-equal scores may swap places when the arithmetic is fused differently.
    listed = data.item_ids.positions(lists["item_id"].numpy()[:, :width].ravel())
    if not (
        sound
        and np.allclose(scores, runner.score(user, item, time), rtol=1e-3, atol=1e-4)
        and np.allclose(lists["score"][:, :width], expected.score, rtol=1e-3, atol=1e-4)
        and np.mean(listed == expected.item.ravel()) > 0.9
    ):
        raise RuntimeError("The export does not answer as the model does, so it was not published.")
