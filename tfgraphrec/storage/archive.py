"""The saved model: one NumPy archive of weights, data and settings, with no pickle in it.

`<path>/model.npz` holds the JSON entry "description", an entry "weights/<name>" per weight, the
entries "data/..." of `Data.to_arrays`, and those of "progress/...". A zip's checksums reveal any
damage. Whatever format an archive was written in, it is read as the present one.
"""

import dataclasses
import io
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from tfgraphrec._version import __version__
from tfgraphrec.data import Data
from tfgraphrec.data.columns import Side
from tfgraphrec.errors import DataError
from tfgraphrec.graph.vocabulary import Field, Vocabulary
from tfgraphrec.storage.migrations import migrated
from tfgraphrec.storage.publishing import replace_file
from tfgraphrec.storage.saved import Saved

FORMAT = 3
ARCHIVE = "model.npz"

Arrays = Mapping[str, np.ndarray]


def write(
    folder: Path,
    description: Mapping[str, Any],
    data: Data,
    vocabularies: Mapping[Side, Vocabulary],
    weights: Arrays,
    progress: Arrays,
) -> None:
    """Writes what `Saved` describes. An earlier archive in `folder` stays until this is whole."""
    entries = _entries(description, data, vocabularies, weights, progress)
    replace_file(folder / ARCHIVE, lambda path: np.savez(path, **entries))


def to_bytes(
    description: Mapping[str, Any],
    data: Data,
    vocabularies: Mapping[Side, Vocabulary],
    weights: Arrays,
    progress: Arrays,
) -> bytes:
    """The contents of the file that `write` would make."""
    file = io.BytesIO()
    np.savez(file, **_entries(description, data, vocabularies, weights, progress))
    return file.getvalue()


def read(folder: Path) -> Saved:
    path = folder / ARCHIVE
    if not path.is_file():
        exported = any(folder.glob("saved_model.pb")) or any(folder.glob("*/saved_model.pb"))
        hint = " That is an export: open it with tf.saved_model.load." if exported else ""
        raise FileNotFoundError(f"{folder} is not a folder written by model.save().{hint}")
    # Opened first, so that a file we may not read is not called damaged.
    with path.open("rb") as file:
        return _read(file, str(path))


def from_bytes(contents: bytes) -> Saved:
    return _read(io.BytesIO(contents), "The saved model")


def _entries(
    description: Mapping[str, Any],
    data: Data,
    vocabularies: Mapping[Side, Vocabulary],
    weights: Arrays,
    progress: Arrays,
) -> dict[str, Any]:
    meta, arrays = data.to_arrays()
    fields = {
        side: [dataclasses.asdict(field) for field in vocabulary.fields]
        for side, vocabulary in vocabularies.items()
    }
    whole = {**description, "format": FORMAT, "written_by": __version__}
    text = json.dumps(whole | {"data": meta, "fields": fields})
    groups = {"data": arrays, "weights": weights, "progress": progress}
    entries = {f"{group}/{name}": x for group in groups for name, x in groups[group].items()}
    return {"description": np.frombuffer(text.encode(), np.uint8), **entries}


def _read(file: BinaryIO, what: str) -> Saved:
    try:
        return migrated(_unpack(file, what))
    except (DataError, MemoryError):
        raise
    except Exception as error:  # A changed byte can raise almost any kind of error.
        raise DataError(f"{what} is damaged ({error!r}). Restore it from a backup.") from error


def _unpack(file: BinaryIO, what: str) -> Saved:
    # NumPy trusts an entry's header before the checksum is reached, and may never reach it.
    with zipfile.ZipFile(file) as entries:
        if (name := entries.testzip()) is not None:
            raise zipfile.BadZipFile(f"{name} fails its checksum")
    file.seek(0)
    with np.load(file, allow_pickle=False) as archive:
        description = json.loads(archive["description"].tobytes())
        if description["format"] > FORMAT:
            raise DataError(
                f"{what} has format {description['format']}, from tfgraphrec "
                f"{description['written_by']}; this version reads up to {FORMAT}. Upgrade it."
            )
        arrays, weights, progress = (
            {name.removeprefix(group): archive[name] for name in archive if name.startswith(group)}
            for group in ("data/", "weights/", "progress/")
        )
    plain = description["settings"]["plain_features"]
    vocabularies = {
        side: Vocabulary([Field(**field) for field in fields], plain)
        for side, fields in description.pop("fields").items()
    }
    data = Data.from_arrays(description.pop("data"), arrays)
    return Saved(description, data, vocabularies, weights, progress)
