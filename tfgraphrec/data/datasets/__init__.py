"""Public data sets, ready for a model.

Most of them are for research only. Their terms and citations are in docs/data.md.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from scipy.io.matlab import MatReadError

from tfgraphrec.data.data import Data
from tfgraphrec.data.datasets.catalogue import CATALOGUE
from tfgraphrec.data.datasets.fetching import find_folder
from tfgraphrec.data.datasets.readers import Tables
from tfgraphrec.data.sample import Shop, sample_shop
from tfgraphrec.errors import DataError

__all__ = ["NAMES", "Dataset", "load"]

_GENERATED = {"sample": Shop.data, "shop-log": Shop.log}
NAMES = (*_GENERATED, *CATALOGUE)


@dataclass(frozen=True)
class Dataset:
    """A data set, with columns named user, item, rating or label, and time.

    Attributes:
        data: All of its rows.
        train: The training part of its published split, or None if it has none.
        test: The test part. Both parts have the ids, features and levels of `data`.
    """

    data: Data
    train: Data | None = None
    test: Data | None = None


def load(name: str, *, features: Mapping[str, str] | None = None) -> Dataset:
    """Loads a data set from `$TFGRAPHREC_DATA/<name>` or, if that is absent, downloads it once.

    Args:
        name: One of `NAMES`. "sample" and "shop-log" are generated, and need no network.
        features: Kinds to use in place of the usual ones, such as `{"title": "ignore"}`.

    Example:
        >>> len(load("sample").data.user_ids)
        600
    """
    if name not in NAMES:
        raise DataError(f"There is no data set {name!r}. Choose from {', '.join(NAMES)}.")
    if name in _GENERATED:
        return Dataset(_GENERATED[name](sample_shop(), features=features))
    entry = CATALOGUE[name]
    folder = find_folder(name, entry)
    try:
        tables = entry.read(folder)
    except (OSError, EOFError, ValueError, LookupError, AttributeError, MatReadError) as error:
        raise DataError(
            f"The files in {folder} are not those of {name} ({error!r}). "
            f"Get them again from {entry.home}."
        ) from error
    return _assemble(tables, features or {})


def _assemble(tables: Tables, features: Mapping[str, str]) -> Dataset:
    rows = tables.interactions
    data = Data(
        rows,
        rating="rating" if "rating" in rows else None,
        label="label" if "label" in rows else None,
        time="time" if "time" in rows else None,
        users=tables.users,
        items=tables.items,
        social=tables.social,
        features={**tables.kinds, **features},
    )
    if tables.held_out is None:
        return Dataset(data)
    parts = (rows[~tables.held_out], rows[tables.held_out])
    return Dataset(data, *(data.with_rows(data.locate(part, targets=True)[0]) for part in parts))
