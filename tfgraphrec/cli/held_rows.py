"""The rows that `update` was given and has not published, in one Parquet file for each night."""

import hashlib
from pathlib import Path

import pandas as pd

from tfgraphrec.data import Data
from tfgraphrec.storage.model_folder import ModelFolder
from tfgraphrec.storage.publishing import replace_file


def held(place: Path) -> list[Path]:
    """The files in `waiting/` or `quarantine/`, oldest first."""
    return sorted(place.glob("*.parquet"), key=lambda path: path.stat().st_mtime_ns)


def path_for(events: Data, place: Path) -> Path:
    """The same events get the same name, so that a repeated run adds no file."""
    hashes = pd.util.hash_pandas_object(_table(events), index=False)
    return place / f"{hashlib.sha256(hashes.to_numpy().data).hexdigest()[:12]}.parquet"


def hold(folder: ModelFolder, events: Data, path: Path) -> None:
    folder.protect(path.parent)
    replace_file(path, lambda draft: _table(events).to_parquet(draft, index=False))


def _table(events: Data) -> pd.DataFrame:
    table, columns = events.events, events.columns
    # Parquet has no column of mixed types, and 7 and "7" are one id.
    table = table.astype({x: str for x in (columns.user, columns.item) if table[x].dtype == object})
    if columns.time is not None:
        # As numbers they would be read in the unit of the user's own files.
        seconds = table[columns.time]
        table[columns.time] = seconds.astype("datetime64[s]").where(seconds != 0)
    return table
