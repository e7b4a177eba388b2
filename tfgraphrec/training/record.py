"""What a model has learned from, so that it is never measured on that."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from tfgraphrec.data import Data, Rows
from tfgraphrec.data.rows import among


def _no_pairs() -> np.ndarray:
    return np.zeros(0, np.int64)


@dataclasses.dataclass(frozen=True)
class Record:
    """
    Attributes:
        trained_pairs, trained_until: The sorted `Rows.pairs` that were trained on, and the time of
            the latest such event.
        tuned_pairs, tuned_until: The same for the caller's validation data.
        best_epochs, sequence_steps: How long the network and the sequence model needed.
    """

    trained_pairs: np.ndarray = dataclasses.field(default_factory=_no_pairs)
    trained_until: int = 0
    tuned_pairs: np.ndarray = dataclasses.field(default_factory=_no_pairs)
    tuned_until: int = 0
    best_epochs: int = 20
    sequence_steps: int = 0

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Record":
        fields: dict[str, Any] = {name: x if x.ndim else int(x) for name, x in arrays.items()}
        return cls(**fields)

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {name: np.asarray(x) for name, x in vars(self).items()}

    def trained_on(self, rows: Rows) -> np.ndarray:
        """A mask of the events that it has been trained on."""
        return among(rows.pairs(), self.trained_pairs) & (rows.time <= max(self.trained_until, 0))

    def tuned_on(self, rows: Rows) -> np.ndarray:
        return among(rows.pairs(), self.tuned_pairs) & (rows.time <= max(self.tuned_until, 0))

    def with_trained(self, rows: Rows) -> "Record":
        until = int(rows.time.max(initial=self.trained_until))
        pairs = _union(self.trained_pairs, rows.pairs())
        return dataclasses.replace(self, trained_pairs=pairs, trained_until=until)

    def with_tuned(self, rows: Rows, data: Data) -> "Record":
        # Positions past the ids of `data` mean nothing outside these rows.
        rows = rows.take((rows.user < len(data.user_ids)) & (rows.item < len(data.item_ids)))
        until = int(rows.time.max(initial=self.tuned_until))
        pairs = _union(self.tuned_pairs, rows.pairs())
        return dataclasses.replace(self, tuned_pairs=pairs, tuned_until=until)

    def moved(self, users: np.ndarray, items: np.ndarray) -> "Record":
        """With each old position replaced by its new one. Pairs of ids that have -1 are gone."""

        def move(pairs: np.ndarray) -> np.ndarray:
            user, item = users[pairs >> 32].astype(np.int64), items[pairs & 0xFFFFFFFF]
            return np.sort((user << 32 | item)[(user >= 0) & (item >= 0)])

        trained, tuned = move(self.trained_pairs), move(self.tuned_pairs)
        return dataclasses.replace(self, trained_pairs=trained, tuned_pairs=tuned)


def _union(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """`new` is sorted in place, as a long log has no room for more copies."""
    new.sort()
    fresh = ~among(new, old)
    fresh[1:] &= new[1:] != new[:-1]
    new = new[fresh]
    return np.insert(old, np.searchsorted(old, new), new) if len(old) else new
