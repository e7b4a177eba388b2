"""Giving an export approximate indexes, and probing enough of them to keep its lists."""

from typing import Any, Literal

import numpy as np

from tfgraphrec.layers.clustered_top_k import ClusteredTopK
from tfgraphrec.serving.runner import ListRequest, Runner

IndexKind = Literal["exact", "approximate"]
# Below this many items, searching is a small part of a request's time.
_LEAST_ITEMS = 200_000
_RECALL, _K, _USERS = 0.95, 10, 512
_SHARES = np.geomspace(0.005, 1, 16)
# Past this share of the blocks, one product with all items is about as fast.
_MOST_WORTHWHILE_SHARE = 0.2


def indexed(
    exact: Runner, request: ListRequest, kind: IndexKind | None
) -> tuple[Runner, dict[str, Any]]:
    """The runner to export, and what its card says of the search. None is for whichever pays."""
    pipeline, plain = exact.pipeline, (exact, {"index": "exact"})
    size = len(pipeline.graph.data.item_ids)
    # With few items allowed, every request would be narrow and so exact.
    narrow = request.allowed is not None and request.allowed.mean() < 0.5
    if kind == "exact" or narrow or (kind is None and size < _LEAST_ITEMS):
        return plain
    users = np.random.default_rng(0).permutation(np.unique(pipeline.graph.evidence.user))
    users, others = users[:_USERS].astype(np.int32), users[-_USERS:].astype(np.int32)
    indexes = {
        name: ClusteredTopK().index(x.keys, queries=x.queries)
        for name, x in pipeline.products(others).items()
    }
    if not indexes:
        return plain
    runner, request = Runner(pipeline.frozen(indexes)), request._replace(k=_K)
    wanted = exact.recommend(users, request).item
    for share in _SHARES:
        for index in indexes.values():
            index.probe(share)
        recall, error = _recall(runner.recommend(users, request).item, wanted)
        if recall - error >= _RECALL:
            break
    if kind is None and share > _MOST_WORTHWHILE_SHARE:
        return plain
    return runner, {
        "index": "approximate",
        "share of the index probed": round(float(share), 3),
        f"share of the exact top {_K} kept, for {len(users)} users": round(recall, 3),
    }


def _recall(found: np.ndarray, wanted: np.ndarray) -> tuple[float, float]:
    """The mean share of the `wanted` items [B, k] that are `found`, and its standard error."""
    kept = ((wanted[:, :, None] == found[:, None]).any(2) | (wanted < 0)).mean(1)
    return float(kept.mean()), float(kept.std() / np.sqrt(len(kept)))
