"""How an epoch is cut into steps, and whether they fit in memory."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from tfgraphrec.data import Rows
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.subgraphs import FRIENDS, PASSES
from tfgraphrec.memory import check_memory
from tfgraphrec.parts.assembly import Assembly
from tfgraphrec.recipes.settings import Settings
from tfgraphrec.recipes.shared import MOST_WHOLE_ROWS
from tfgraphrec.training.blend import MOST_LISTS

_MOST_SAMPLED_BATCH = 65_536
# A stock Retrieval task scores every row of a batch against every other.
_MOST_IN_BATCH = 4096
# A default batch shrinks until the parts' own needs are below this.
_MOST_EXTRA_BYTES = 2**30
# The bytes that a training step holds at its peak, at the default widths.
_PER_EDGE, _PER_NODE, _PER_TARGET = 600, 4000, 1000
# The blend's histories and item edges, and the copies of the log that they are counted from.
_PER_COUNTED_ROW = 200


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


@dataclasses.dataclass(frozen=True)
class Planner:
    """`batch_size` and `sampled` are the caller's, or None. `in_batch` is for a stock TFRS task."""

    assembly: Assembly
    settings: Settings
    replicas: int
    batch_size: int | None = None
    sampled: bool | None = None
    in_batch: bool = False

    def schedule(self, graph: ModelGraph, rows: Rows) -> Schedule:
        settings, count, replicas, sampled = self.settings, len(rows), self.replicas, self.sampled
        if sampled is None:
            sampled = len(graph.data) > MOST_WHOLE_ROWS and settings.recipe != "paper"
        size = self.batch_size or min(settings.batch_size or count, count)
        if self.batch_size is None:
            size = min(size, math.ceil(count / 32), _MOST_SAMPLED_BATCH) if sampled else size
            size = min(size, _MOST_IN_BATCH) if self.in_batch else size
            while size > 1 and self._extra_bytes(graph, rows, size) > _MOST_EXTRA_BYTES:
                size //= 2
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
        edges = (
            min(rows * (1 + FRIENDS * graph.social) / schedule.parts, rows)
            if schedule.parts
            else rows
        )
        size = math.ceil(rows / schedule.batches)
        step = _PER_EDGE * edges + _PER_NODE * min(nodes, edges) + _PER_TARGET * size
        step += self._extra_bytes(graph, data.rows, size) + 20 * size**2 * self.in_batch
        exact_pass = 100 * rows + _PER_NODE * nodes / 3
        lists = min(len(data.user_ids), MOST_LISTS) * self.assembly.learns_blend
        candidates = min(sum(part.proposes for part in self.assembly.sources), len(data.item_ids))
        examples = 8 * lists * candidates * len(self.assembly.signal_names)
        weights = sum(weight.shape.num_elements() for weight in self.assembly.weights.values())
        per_row = 60 + _PER_COUNTED_ROW * self.assembly.learns_blend
        return int(per_row * rows + 4 * 4 * weights + max(step, exact_pass + examples))

    def check_memory(self, graph: ModelGraph, name: str) -> None:
        needed = self.bytes_needed(graph)
        remedy = "Use a lower batch_size, narrower widths, fewer rows or a larger machine."
        if dataclasses.replace(self, batch_size=None, sampled=True).bytes_needed(graph) < needed:
            remedy = "Pass fit(sampled=True) and no batch_size: its steps read part of the graph."
        check_memory(needed, f"Training {name} on {len(graph.data):,} rows", remedy)

    def _extra_bytes(self, graph: ModelGraph, rows: Rows, size: int) -> int:
        batch = rows.take(slice(None, None, max(len(rows) // size, 1)))
        return sum(part.step_bytes(graph, batch) for part in self.assembly.graph_parts)
