"""Data as JSON and plain arrays, which load without pickle.

This is part of the saved format. Numbers are stored under their name. Strings are stored as
`<name>.utf8`, their bytes end to end, and `<name>.offsets`, the N + 1 boundaries between them.
Features go by number, since a column's name need not be a valid file name.

Format 2 has every event as `events.<name>`, in the order of its table, and leaves out arrays that
have their default. Format 1 had only the latest row of each pair, as `rows.<name>`.
"""

import copy
import itertools
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from tfgraphrec.data.columns import Columns, Side
from tfgraphrec.data.contents import Contents
from tfgraphrec.data.features import Feature
from tfgraphrec.data.ids import Ids
from tfgraphrec.data.rows import DEFAULTS, Rows
from tfgraphrec.errors import DataError
from tfgraphrec.files.options import ReadOptions

FORMAT = 2

_SIDES: tuple[Side, Side] = ("user", "item")


def pack(data: Contents) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Returns a description fit for JSON, and arrays of numbers by name."""
    meta: dict[str, Any] = {
        "format": FORMAT,
        "columns": asdict(data.columns),
        "kinds": list(data.kinds),
        "places": dict(data.places),
        "options": {k: v for k, v in asdict(data.options).items() if v is not None},
        "notes": copy.deepcopy(data.notes),
    }
    arrays = {
        f"events.{name}": np.ascontiguousarray(array)
        for name, array in data.recorded.arrays().items()
        if name not in DEFAULTS or (array != DEFAULTS[name]).any()
    }
    arrays |= {"levels": data.levels, "links": data.links}
    for side in _SIDES:
        ids = data.ids(side).values
        arrays |= _packed(f"{side}_ids", ids)
        if ids.dtype == object:
            arrays[f"{side}_ids.is_integer"] = np.array([isinstance(x, int) for x in ids], bool)
        features = data.features(side)
        meta[f"{side}_features"] = [{"name": n, "kind": f.kind} for n, f in features.items()]
        for number, feature in enumerate(features.values()):
            arrays |= _packed(f"{side}_features.{number}", feature.values)
    return meta, arrays


def unpack(meta: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Contents:
    """Undoes `pack`."""
    if meta.get("format") not in (1, FORMAT):
        raise DataError(
            f"The saved data has format {meta.get('format')!r}, and this version reads formats "
            f"up to {FORMAT}. Upgrade tfgraphrec."
        )
    try:
        sides: dict[str, Any] = {}
        for side in _SIDES:
            ids = _unpacked(f"{side}_ids", arrays)
            if ids.dtype == object:
                integers = arrays[f"{side}_ids.is_integer"]
                ids[integers] = np.array([int(key) for key in ids[integers]], dtype=object)
            sides[f"{side}_ids"] = Ids.in_order(ids)
            sides[f"{side}_features"] = {
                entry["name"]: Feature(
                    entry["kind"], _unpacked(f"{side}_features.{number}", arrays)
                )
                for number, entry in enumerate(meta[f"{side}_features"])
            }
        prefix, kinds = ("rows.", [""]) if meta["format"] == 1 else ("events.", meta["kinds"])
        events = {x.removeprefix(prefix): arrays[x] for x in arrays if x.startswith(prefix)}
        goal = meta["columns"].get("goal")
        return Contents(
            columns=Columns(**meta["columns"] | {"goal": goal and tuple(goal)}),
            places=dict(meta["places"]),
            recorded=Rows(**events),
            kinds=tuple(kinds),
            levels=arrays["levels"],
            links=arrays["links"],
            notes=copy.deepcopy(meta["notes"]),
            options=ReadOptions(**meta.get("options", {})),
            **sides,
        )
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise DataError(f"The saved data is damaged ({error!r}). Save the model again.") from error


def _packed(name: str, values: np.ndarray) -> dict[str, np.ndarray]:
    if values.dtype != object:
        return {name: values}
    texts = [str(value).encode() for value in values]
    return {
        f"{name}.utf8": np.frombuffer(b"".join(texts), dtype=np.uint8),
        f"{name}.offsets": np.cumsum([0, *map(len, texts)], dtype=np.int64),
    }


def _unpacked(name: str, arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    if name in arrays:
        return arrays[name]
    content = arrays[f"{name}.utf8"].tobytes()
    bounds = itertools.pairwise(arrays[f"{name}.offsets"].tolist())
    return np.array([content[start:end].decode() for start, end in bounds], dtype=object)
