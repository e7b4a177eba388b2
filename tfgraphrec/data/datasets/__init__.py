"""Public data sets, ready for a model."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tfgraphrec.data.data import Data
from tfgraphrec.data.datasets import readers as r
from tfgraphrec.data.sample import sample_shop

READERS = {
    "ml-100k": r.movielens_100k,
    "ml-1m": r.movielens_1m,
    "ml-latest-small": r.movielens_latest,
    "flixster": r.monti,
    "douban": r.monti,
    "yahoo_music": r.monti,
    "ciao": r.trust_network,
    "epinions": r.trust_network,
    "filmtrust": r.filmtrust,
    "hetrec2011-lastfm-2k": r.lastfm,
    "book-crossing": r.book_crossing,
    "gmcf-ml-1m": r.gmcf,
    "gmcf-book-crossing": r.gmcf,
    "citeulike-t": r.citeulike_t,
    "citeulike-a": r.citeulike_a,
    "gowalla": r.gowalla,
}


@dataclass(frozen=True)
class Dataset:
    """All rows of a data set and, if it has a published split, its two parts."""

    data: Data
    train: Data | None = None
    test: Data | None = None


def load(name: str, *, features: Mapping[str, str] | None = None) -> Dataset:
    """Loads a public data set, or the generated "sample"."""
    if name == "sample":
        return Dataset(sample_shop().data(features=features))
    tables = READERS[name](Path(os.environ["TFGRAPHREC_DATA"]) / name)
    rows = tables.interactions
    described = {
        column for table in (tables.users, tables.items) if table is not None for column in table
    }
    kinds = {column: kind for column, kind in tables.kinds.items() if column in described}
    data = Data(
        rows,
        rating="rating" if "rating" in rows else None,
        label="label" if "label" in rows else None,
        time="time" if "time" in rows else None,
        users=tables.users,
        items=tables.items,
        social=tables.social,
        features={**kinds, **(features or {})},
    )
    if tables.held_out is None:
        return Dataset(data)
    parts = (rows[~tables.held_out], rows[tables.held_out])
    return Dataset(data, *(data.with_rows(data.locate(part, targets=True)[0]) for part in parts))
