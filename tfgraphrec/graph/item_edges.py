"""Edge sets between items. Each item keeps its strongest edges, so memory follows the rows."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import scipy.sparse as sp
import tensorflow_gnn as tfgnn

from tfgraphrec.data.rows import Rows, in_passes, last_of_each, latest_per_pair, order_by
from tfgraphrec.graph.schema import ITEM
from tfgraphrec.recipes.trend import faded_counts

_VOTERS, MOST_EDGES = 20, 30_000_000
# Counting what is picked together takes Σ |N(u)|² steps, so long histories give their latest part.
_MOST_PICKS, _MOST_STEPS, _STEPS_PER_PASS = 1000, 2e8, 2**21
_MOST_ORDERED_EVENTS, _WINDOW = 2_000_000, 20


def picked_with(events: Rows, item_count: int, half_life: float = 0.0) -> tfgnn.EdgeSet:
    """Edges with the features "closeness", C = ÂᵀÂ for Â = D^-½ A D^-½, and "vote".

    A holds the distinct pairs of `events`. A vote is √C on an item's 20 strongest edges, else 0.
    With a `half_life`, the picks of an edge's target fade: it leads to what the users who have its
    source are picking now.
    """
    picks = latest_per_pair(events)
    per_user, per_item = np.bincount(picks.user), np.bincount(picks.item)
    most, budget = _MOST_PICKS, max(_MOST_STEPS, 20 * len(picks))
    while (np.minimum(per_user, most) ** 2).sum() > budget:
        most = most * 3 // 4
    picks = picks.take(order_by(picks.user)[last_of_each(per_user, most)])

    def matrix(rows: Rows, weights: np.ndarray) -> sp.csr_array:
        splits = np.searchsorted(rows.user, np.arange(len(per_user) + 1, dtype=np.int32))
        cells = weights.astype(np.float32, copy=False), rows.item.copy(), splits.astype(np.int32)
        table = sp.csr_array(cells, (len(per_user), item_count))
        table.sort_indices()
        return table

    work = np.cumsum(np.bincount(picks.item, np.minimum(per_user, most * 1.0)[picks.user]))
    by_user = matrix(picks, normalised(picks, per_user, per_item))
    by_item = by_user.T.tocsr()
    if half_life:
        now = picks.time.max()
        lately = faded_counts(picks, len(per_item), now, half_life) + 1.0
        picks = picks.take(picks.time > now + half_life * np.log2(0.01))
        fading = np.exp2((picks.time - now) / half_life)
        by_user = matrix(picks, fading * per_user[picks.user] ** -0.5 * lately[picks.item] ** -0.3)
    del picks

    cuts = [0, *np.flatnonzero(np.diff(work // _STEPS_PER_PASS)) + 1, item_count]
    kept = _edges_per_item(len(events), item_count)

    def strongest(start: int, stop: int) -> tuple[np.ndarray, ...]:
        return _strongest(by_item[start:stop] @ by_user, start, kept)

    with ThreadPoolExecutor(2) as pool:  # The product and the sort let go of the interpreter.
        found = zip(*pool.map(strongest, cuts, cuts[1:]), strict=True)
    source, target, closeness, rank = map(np.concatenate, found)
    return _edge_set(
        source, target, closeness=closeness, vote=np.sqrt(closeness) * (rank < _VOTERS)
    )


def normalised(picks: Rows, per_user: np.ndarray, per_item: np.ndarray) -> np.ndarray:
    """1 / √(|N(u)| |N(i)|) for each pick, given those degrees."""

    def weights(part: slice) -> np.ndarray:
        return (per_user[picks.user[part]] * per_item[picks.item[part]]) ** -0.5

    return in_passes(weights, len(picks), np.float32)


def picked_after(events: Rows, item_count: int) -> tfgnn.EdgeSet:
    """Edges with the features "after", "before" and "near", from `events`, oldest first.

    Each time that a user picks j g steps after i, after_ij and before_ji gain 2^(1 − g) if g ≤ 4,
    near_ij gains 2^((1 − g) / 8) if g ≤ 20, and near_ji half of that. All are then divided by a
    power of both items' counts, or best sellers would be everyone's neighbours.
    """
    events = events.take(slice(-_MOST_ORDERED_EVENTS, None))
    order = order_by(events.user)
    user, item = events.user[order], events.item[order]

    def pairs_within(steps: int, half_life: float) -> sp.csr_array:
        starts = [np.flatnonzero(user[:-gap] == user[gap:]) for gap in range(1, steps + 1)]
        gaps = np.repeat(np.arange(steps, dtype=np.int8), [len(x) for x in starts])
        first = np.concatenate(starts)
        weights = np.exp2(-gaps.astype(np.float32) / half_life)
        return sp.csr_array((weights, (item[first], item[first + gaps + 1])), (item_count,) * 2)

    counts = np.bincount(item, minlength=item_count).astype(np.float32) + 3
    close, wide = pairs_within(4, 1), pairs_within(_WINDOW, 8)
    tables = {"after": (close, 0.25), "before": (close.T, 0.25), "near": (wide + wide.T / 2, 0.4)}
    scaled = {
        name: (sp.diags(counts**-0.5) @ table @ sp.diags(counts**-power)).tocsr()
        for name, (table, power) in tables.items()
    }
    strength = scaled["near"] + 2 * scaled["after"]
    source, target, *_ = _strongest(strength, 0, _edges_per_item(len(events), item_count))
    features = {}
    for name, table in scaled.items():
        table.sort_indices()  # Or each look-up would scan its row.
        features[name] = np.asarray(table[source, target]).ravel() if len(source) else source
    return _edge_set(source, target, **features)


def _edges_per_item(event_count: int, item_count: int) -> int:
    return int(np.clip(min(5 * event_count, MOST_EDGES) / item_count, _VOTERS, 200))


def _strongest(table: sp.csr_array, first_row: int, most: int) -> tuple[np.ndarray, ...]:
    """The source, target, value and rank of each row's `most` largest cells off the diagonal."""
    lengths = np.diff(table.indptr)
    row = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    values = np.where(table.indices == row + first_row, 0, table.data).astype(np.float32)
    # The bits of floats that are not negative sort as the floats do. Sorting values is far faster
    # than finding their order, so each row's lowest value that can stay is found first.
    bits, lowest = values.view(np.int32), np.ones(len(lengths), np.int32)
    ranked = row.astype(np.int64) << 32 | bits
    ranked.sort()
    lowest[lengths > most] = ranked[table.indptr[1:][lengths > most] - most].astype(np.int32)
    cells = np.flatnonzero(bits >= np.repeat(np.maximum(lowest, 1), lengths))
    cells = cells[order_by(row[cells], -bits[cells])]
    rank = np.arange(len(cells)) - np.searchsorted(row[cells], row[cells])
    cells, rank = cells[rank < most], rank[rank < most]
    return row[cells] + first_row, table.indices[cells], values[cells], rank.astype(np.uint8)


def _edge_set(source: np.ndarray, target: np.ndarray, **features: np.ndarray) -> tfgnn.EdgeSet:
    ends = ((ITEM, x.astype(np.int32, copy=False)) for x in (source, target))
    return tfgnn.EdgeSet.from_fields(
        sizes=[len(source)],
        features={name: x.astype(np.float32, copy=False) for name, x in features.items()},
        adjacency=tfgnn.Adjacency.from_indices(*ends, validate=False),
    )
