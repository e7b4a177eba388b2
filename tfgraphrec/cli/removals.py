"""Keeps removed ids out of later updates, whose files may still have them."""

import dataclasses
import hashlib
from collections.abc import Iterable, Mapping

from tfgraphrec.data import Data
from tfgraphrec.storage.model_folder import Record


def with_removed(record: Record, ids: Mapping[str, Iterable[str]]) -> Record:
    """`record`, remembering these users and items too, though not by their ids."""
    digests = {_digest(side, key) for side, keys in ids.items() for key in keys}
    return dataclasses.replace(record, removed=sorted(digests.union(record.removed)))


def without_removed(data: Data, known: Data, record: Record) -> Data:
    """`data` without what was removed from a model, which now has the data `known`."""
    removed, gone = set(record.removed), {}
    for side in ("user", "item") if removed else ():
        new = data.ids(side).keys[known.ids(side).positions(data.ids(side)) < 0]
        gone[f"{side}s"] = [key for key in new if _digest(side, key) in removed]
    return data.without(**gone) if any(gone.values()) else data


def _digest(side: str, key: str) -> str:
    return hashlib.sha256(f"{side} {key}".encode()).hexdigest()[:32]
