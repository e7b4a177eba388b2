"""The data or the trained model that a command's options name."""

import hashlib
import inspect
import json
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tfgraphrec.cli.startup import start_tensorflow
from tfgraphrec.data import Data, Rows
from tfgraphrec.data.locating import from_table
from tfgraphrec.errors import DataError
from tfgraphrec.storage.model_folder import ModelFolder, Record, current_save

if TYPE_CHECKING:
    from tfgraphrec.models import Recommender


def read_data(options: Namespace) -> Data:
    """Each argument of `Data` is the option of the same name."""
    names = inspect.signature(Data).parameters.keys() - {"interactions", "features"}
    given = {name: getattr(options, name) for name in names}
    return Data(options.file, features=dict(options.feature), **given)


def read_events(known: Data, file: str | Path) -> Data:
    """A further file's events, read as `known` was. Its ids follow those of `known`."""
    rows, users, items, kinds = from_table(known, file, targets=True)
    bare = {"user_features": {}, "item_features": {}, "links": known.links[:0], "notes": {}}
    return known._replace(recorded=rows, user_ids=users, item_ids=items, kinds=kinds, **bare)


def unseen(known: Data, data: Data) -> np.ndarray:
    """A mask over `data.log` of the events that a model of `known` has not been shown."""
    from tfgraphrec.evaluation.overlap import in_graph

    rows = known.locate(data, targets=True)[0]
    # `in_graph` goes by goal events alone, and takes a few equal ones for repeats.
    new = ~pd.Index(_event_keys(rows)).isin(_event_keys(known.log))
    new[new] = ~in_graph(known, rows.take(new))
    return new


def _event_keys(rows: Rows) -> np.ndarray:
    columns = {"pair": rows.pairs(), "time": rows.time, "kind": rows.kind}
    return pd.util.hash_pandas_object(pd.DataFrame(columns), index=False).to_numpy()


def digest(data: Data) -> str:
    """Equal for equal contents, whichever files they came from."""
    meta, arrays = data.to_arrays()
    whole = hashlib.sha256(json.dumps(meta["columns"], sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        whole.update(f"{name}{array.shape}".encode())
        whole.update(np.ascontiguousarray(array).data)
    return whole.hexdigest()


def load_model(path: Path) -> tuple["Recommender", Record]:
    """The live model of a folder that `train` wrote, or the one that `model.save` put there."""
    if not path.is_dir():
        raise DataError(f"{path} is not a folder. Name the one that `train --out` wrote.")
    folder = ModelFolder(path)
    saved = folder.live_model() if folder.live_model().is_dir() else current_save(path)
    if not folder.live_model().is_dir() and folder.rejected.is_dir():
        raise DataError(
            f"{path} has no published model. `tfgraphrec export {path} --from {folder.rejected}` "
            "publishes the one that was left unpublished."
        )
    start_tensorflow()
    from tfgraphrec.models import load

    return load(saved), Record.read(saved)
