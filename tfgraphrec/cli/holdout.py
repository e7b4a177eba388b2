"""The rows that `train` and `compare` test on."""

from typing import NamedTuple

from tfgraphrec.data import Data
from tfgraphrec.errors import DataError

_TEST_SHARE = 0.1
# More would sharpen the figures little, and each user costs a pass over the catalogue.
_MOST_TEST_ROWS = 20_000


class Split(NamedTuple):
    train: Data
    test: Data
    description: str


def hold_out(data: Data, seed: int) -> Split:
    """Rows to train on, and a random tenth to test on."""
    if len(data.edges) < 2:
        raise DataError("Training needs at least two user-item pairs: one of them is held out.")
    share = min(_TEST_SHARE, _MOST_TEST_ROWS / len(data))
    train, test = data.split(fractions=(1 - share, share), seed=seed)
    return Split(train, test, f"random pairs, seed {seed}")
