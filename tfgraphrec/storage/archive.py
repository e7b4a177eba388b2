"""The saved model: one NumPy archive of weights, data and settings, with no pickle in it.

`<path>/model.npz` holds the JSON entry "description", an entry "weights/<attribute path>" per
weight, and the entries "data/..." of `Data.to_arrays`. A zip's checksums reveal any damage.
"""

import dataclasses
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import tensorflow as tf

from tfgraphrec._version import __version__
from tfgraphrec.data import Data
from tfgraphrec.data.columns import Side
from tfgraphrec.errors import DataError
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.vocabulary import Field, Vocabulary
from tfgraphrec.storage.publishing import replace_file

FORMAT = 2
ARCHIVE = "model.npz"


@dataclasses.dataclass(frozen=True)
class Saved:
    """The contents of an archive. `description` has the model's class, settings and metrics."""

    description: dict[str, Any]
    data: Data
    vocabularies: dict[Side, Vocabulary]
    weights: dict[str, np.ndarray]


def named_weights(root: Any) -> dict[str, tf.Variable]:
    """The trainable weights under `root`, by the attributes that lead to them."""
    wanted = {weight.ref() for weight in root.trainable_variables}
    found, queue, visited = {}, [("", root)], set()
    for path, node in queue:
        if isinstance(node, tf.Variable):
            if node.ref() in wanted:
                found[path] = node
            continue
        for name, child in sorted(tf.train.TrackableView.children(node).items()):
            if id(child) not in visited and not name.startswith("_"):
                visited.add(id(child))
                queue.append((f"{path}/{name}".lstrip("/"), child))
    return found


def write(
    folder: Path,
    description: Mapping[str, Any],
    view: ModelGraph,
    weights: Mapping[str, tf.Variable],
) -> None:
    data, arrays = view.data.to_arrays()
    fields = {
        side: [dataclasses.asdict(field) for field in vocabulary.fields]
        for side, vocabulary in view.vocabularies.items()
    }
    whole = {
        "format": FORMAT,
        "written_by": __version__,
        **description,
        "data": data,
        "fields": fields,
    }
    entries: dict[str, Any] = {"description": np.frombuffer(json.dumps(whole).encode(), np.uint8)}
    entries |= {f"data/{name}": array for name, array in arrays.items()}
    entries |= {f"weights/{name}": weight.numpy() for name, weight in weights.items()}
    replace_file(folder / ARCHIVE, lambda path: np.savez(path, **entries))


def read(folder: Path) -> Saved:
    path = folder / ARCHIVE
    if not path.is_file():
        exported = any(folder.glob("saved_model.pb")) or any(folder.glob("*/saved_model.pb"))
        hint = " That is an export: open it with tf.saved_model.load." if exported else ""
        raise FileNotFoundError(f"{folder} is not a folder written by model.save().{hint}")
    # Opened first, so that a file we may not read is not called damaged.
    with path.open("rb") as file:
        try:
            return _unpack(file, folder)
        except (DataError, MemoryError):
            raise
        except Exception as error:  # A changed byte can raise almost any kind of error.
            raise DataError(f"{path} is damaged ({error!r}). Restore it from a backup.") from error


def _unpack(file: BinaryIO, folder: Path) -> Saved:
    # NumPy trusts an entry's header before the checksum is reached, and may never reach it.
    with zipfile.ZipFile(file) as entries:
        if (name := entries.testzip()) is not None:
            raise zipfile.BadZipFile(f"{name} fails its checksum")
    file.seek(0)
    with np.load(file, allow_pickle=False) as archive:
        description = json.loads(archive["description"].tobytes())
        if description["format"] > FORMAT:
            raise DataError(
                f"{folder} has format {description['format']}, from tfgraphrec "
                f"{description['written_by']}; this version reads up to {FORMAT}. Upgrade it."
            )
        data, weights = (
            {name.removeprefix(part): archive[name] for name in archive if name.startswith(part)}
            for part in ("data/", "weights/")
        )
    plain = description["settings"]["plain_features"]
    vocabularies = {
        side: Vocabulary([Field(**field) for field in fields], plain)
        for side, fields in description["fields"].items()
    }
    return Saved(description, Data.from_arrays(description["data"], data), vocabularies, weights)
