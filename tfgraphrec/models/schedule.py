"""How an epoch is cut into steps, and whether they fit in memory."""

import math
from typing import NamedTuple

import numpy as np

from tfgraphrec.data import Data
from tfgraphrec.graph.subgraphs import FRIENDS, PASSES
from tfgraphrec.models.settings import Settings

# With more rows than this, `fit` samples unless it is told otherwise.
MOST_WHOLE_ROWS = 5_000_000
_MOST_SAMPLED_BATCH = 65_536
# The bytes that a training step holds at its peak, at the default widths.
_PER_EDGE, _PER_NODE, _PER_TARGET = 600, 4000, 1000


class Schedule(NamedTuple):
    """An epoch of `steps` steps, each of which gives a batch to every replica.

    Attributes:
        parts: Into how many parts sampled steps deal the users; 0 for whole-graph steps.
    """

    steps: int
    replicas: int
    parts: int

    @classmethod
    def of(
        cls, settings: Settings, users: np.ndarray, size: int | None, sampled: bool, replicas: int
    ) -> "Schedule":
        """For rows of these `users`. `size` is the caller's batch size, if they gave one."""
        rows = len(users)
        if not sampled:
            steps = math.ceil(rows / (size or settings.batch_size or rows))
            steps = max(steps, 4 if settings.hide_targets else 1)
            return cls(max(min(steps, rows // replicas), 1), replicas, 0)
        size = size or min(settings.batch_size or rows, math.ceil(rows / 32), _MOST_SAMPLED_BATCH)
        most = int(np.count_nonzero(np.bincount(users))) // replicas
        steps = max(min(math.ceil(rows / (PASSES * size)), most), 1)
        return cls(PASSES * steps, replicas, steps * replicas)

    @property
    def batches(self) -> int:
        return self.steps * self.replicas


def bytes_needed(data: Data, weights: int, schedule: Schedule, social: bool) -> int:
    """An estimate of what `fit` adds to the process. docs/scaling.md explains its terms."""
    rows, nodes = len(data), len(data.user_ids) + len(data.item_ids)
    edges = rows * (1 + FRIENDS * social) / schedule.parts if schedule.parts else rows
    edges = min(edges, rows)
    step = _PER_EDGE * edges + _PER_NODE * min(nodes, edges) + _PER_TARGET * rows / schedule.batches
    exact_pass = 100 * rows + _PER_NODE * nodes / 3
    return int(60 * rows + 4 * 4 * weights + max(step, exact_pass))
