"""For each item, the few others that are most often picked with it."""

import itertools
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from tfgraphrec.data.rows import Rows, order_by

COMPANIONS = 20
# A user's say falls with their picks while their cost rises with the square, so hubs are left out.
_MOST_PICKS = 1000
_PAIRS_PER_PASS = 2**23


class Companions(NamedTuple):
    """Per item, `COMPANIONS` others [I, N] and their closeness [I, N], which is 0 for padding."""

    item: np.ndarray
    closeness: np.ndarray


def companions(picks: Rows, item_count: int) -> Companions:
    """The closest by √(ÂᵀÂ), where Â = D^-½ A D^-½ holds the distinct `picks`."""
    per_user, per_item = np.bincount(picks.user), np.bincount(picks.item)
    picks = picks.take(per_user[picks.user] <= _MOST_PICKS)
    weights = (per_user[picks.user] * per_item[picks.item]) ** -0.5
    shape = len(per_user), item_count
    by_user = sp.csr_array((weights, (picks.user, picks.item)), shape, np.float32)
    by_item = by_user.T.tocsr()

    work = np.cumsum(np.bincount(picks.item, per_user[picks.user], item_count))
    cuts = np.flatnonzero(np.diff(work // _PAIRS_PER_PASS)) + 1
    found = Companions(*(np.zeros((item_count, COMPANIONS), x) for x in (np.int32, np.float32)))
    for start, stop in itertools.pairwise([0, *cuts, item_count]):
        shared = by_item[start:stop] @ by_user
        row = np.repeat(np.arange(start, stop), np.diff(shared.indptr))
        closeness = np.where(shared.indices == row, np.float32(0), shared.data)
        # The bits of floats that are not negative sort as the floats do.
        order = order_by(row, -closeness.view(np.int32))
        rank = np.arange(len(row)) - shared.indptr[row - start]
        kept = rank < COMPANIONS
        cells, best = (row[kept], rank[kept]), order[kept]
        found.item[cells], found.closeness[cells] = shared.indices[best], np.sqrt(closeness[best])
    return found
