"""How an epoch is cut into steps, and whether they fit in memory."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from tfgraphrec._keras import pools_memory
from tfgraphrec.data import Rows
from tfgraphrec.graph.item_edges import MOST_EDGES
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.subgraphs import FRIENDS, PASSES
from tfgraphrec.memory import check_memory
from tfgraphrec.parts.assembly import Assembly
from tfgraphrec.recipes.settings import Settings
from tfgraphrec.recipes.shared import MOST_WHOLE_ROWS
from tfgraphrec.training.blend import MOST_LISTS

# With more weights, the default optimizer starts afresh in each stage of `fit`.
MOST_KEPT_MOMENTS = 2**27
# A sampled step pays for each item that it reaches, so few large ones learn most in a given time.
_SAMPLED_STEPS, _MOST_SAMPLED_BYTES = 32, 7 * 2**29
# A stock Retrieval task scores every row of a batch against every other.
_MOST_IN_BATCH = 4096
# A default batch shrinks until the parts' own needs are below this.
_MOST_EXTRA_BYTES = 2**30
# The bytes that a training step holds at its peak, at the default widths.
_PER_EDGE, _PER_NODE, _PER_TARGET = 600, 4000, 1000


class Schedule(NamedTuple):
    """An epoch of `steps` steps, each of which gives a batch to every replica.

    Attributes:
        parts: Into how many parts sampled steps divide the users; 0 for whole-graph steps.
    """

    steps: int
    replicas: int
    parts: int

    @property
    def batches(self) -> int:
        return self.steps * self.replicas

    @property
    def steps_per_pass(self) -> int:
        """In how many steps every user comes up."""
        return self.steps // PASSES if self.parts else 1

    def steps_for(self, epochs: float) -> int:
        """The steps of an epoch. Under one, sampled training takes just the passes it needs."""
        share = math.ceil(min(epochs or 1, 1) * PASSES)
        return share * self.steps_per_pass if self.parts else self.steps


@dataclasses.dataclass(frozen=True)
class Planner:
    """
    Attributes:
        batch_size, sampled: The caller's, or None.
        in_batch: Whether a stock TFRS task scores a batch against itself.
        validates: Whether lists are made after each epoch.
    """

    assembly: Assembly
    settings: Settings
    replicas: int
    batch_size: int | None = None
    sampled: bool | None = None
    in_batch: bool = False
    validates: bool = True

    def schedule(self, graph: ModelGraph, rows: Rows) -> Schedule:
        settings, count, replicas, sampled = self.settings, len(rows), self.replicas, self.sampled
        if sampled is None:
            sampled = len(graph.data) > MOST_WHOLE_ROWS and settings.recipe != "paper"
        size = self.batch_size or min(settings.batch_size or count, count)
        if self.batch_size is None:
            size = min(size, math.ceil(count / _SAMPLED_STEPS)) if sampled else size
            size = min(size, _MOST_IN_BATCH) if self.in_batch else size
            while size > 1 and self._extra_bytes(graph, rows, size) > _MOST_EXTRA_BYTES:
                size //= 2
            size = _affordable(graph, rows, size) if sampled else size
        if not sampled:
            steps = max(math.ceil(count / size), 4 if settings.hide_targets else 1)
            return Schedule(max(min(steps, count // replicas), 1), replicas, 0)
        most = int(np.count_nonzero(np.bincount(rows.user))) // replicas
        steps = max(min(math.ceil(count / (PASSES * size)), most), 1)
        return Schedule(PASSES * steps, replicas, steps * replicas)

    def bytes_needed(self, graph: ModelGraph) -> int:
        """An estimate of what `fit` adds to the process. docs/scaling.md explains its terms."""
        data, schedule = graph.data, self.schedule(graph, graph.data.rows)
        rows, nodes = len(data), len(data.user_ids) + len(data.item_ids)
        size, parts = math.ceil(rows / schedule.batches), schedule.parts
        step = _step_bytes(graph, np.bincount(data.rows.item), size, parts)
        step += self._extra_bytes(graph, data.rows, size) + 20 * size**2 * self.in_batch
        weights = sum(weight.shape.num_elements() for weight in self.assembly.weights.values())
        blends = self.assembly.learns_blend
        lists = min(len(data.user_ids), MOST_LISTS) * blends
        candidates = min(sum(part.proposes for part in self.assembly.sources), len(data.item_ids))
        item_edges = min(5 * rows, MOST_EDGES) * blends

        training = 12 * weights + 8 * rows + step
        answering = (4 + 17 * blends) * rows + 12 * item_edges + 1000 * nodes
        answering += 8 * lists * candidates * len(self.assembly.signal_names)
        counting = 35 * rows + 50 * item_edges
        if self.validates:
            tensors = training + answering + 4 * weights
        else:
            tensors = max(training, answering + 8 * weights * (weights <= MOST_KEPT_MOMENTS))
        return int(40 * rows + (tensors + counting if pools_memory() else max(tensors, counting)))

    def check_memory(self, graph: ModelGraph, name: str) -> None:
        needed = self.bytes_needed(graph)
        remedy = "Use a lower batch_size, narrower widths, fewer rows or a larger machine."
        if dataclasses.replace(self, batch_size=None, sampled=True).bytes_needed(graph) < needed:
            remedy = "Pass fit(sampled=True) and no batch_size: its steps read part of the graph."
        elif pools_memory() and len(graph.data) > MOST_WHOLE_ROWS:
            remedy += " With TF_CPU_ALLOCATOR_USE_BFC=false it needs less: see docs/scaling.md."
        check_memory(needed, f"Training {name} on {len(graph.data):,} rows", remedy)

    def _extra_bytes(self, graph: ModelGraph, rows: Rows, size: int) -> int:
        batch = rows.take(slice(None, None, max(len(rows) // size, 1)))
        return sum(part.step_bytes(graph, batch) for part in self.assembly.graph_parts)


def _affordable(graph: ModelGraph, rows: Rows, size: int) -> int:
    """At most `size` targets for a sampled step."""
    picks = np.bincount(rows.item)
    for smaller in np.geomspace(size, 1, 64).round().astype(int).tolist():
        if _step_bytes(graph, picks, smaller, len(rows) / smaller / PASSES) <= _MOST_SAMPLED_BYTES:
            return smaller
    return size  # A few rows of a large graph, whose users a step reads alone.


def _step_bytes(graph: ModelGraph, picks: np.ndarray, targets: int, parts: float) -> float:
    """For a step on one of so many `parts` of the users; 0 is the whole graph. `picks` is [I]."""
    data = graph.data
    share = min((1 + FRIENDS * graph.social) / parts, 1) if parts else 1
    nodes = share * len(data.user_ids) + (1 - (1 - share) ** picks).sum()
    return _PER_EDGE * share * len(data) + _PER_NODE * nodes + _PER_TARGET * targets
