"""Graph recommenders on TensorFlow, from a table of interactions to a SavedModel."""

import importlib
from typing import TYPE_CHECKING, Any

from tfgraphrec._keras import prepare_tensorflow
from tfgraphrec._version import __version__
from tfgraphrec.errors import DataError

prepare_tensorflow()

if TYPE_CHECKING:
    from tfgraphrec import layers, metrics
    from tfgraphrec.data import Data, datasets
    from tfgraphrec.models import (
        GCMC,
        GMCF,
        Biases,
        BuyAgain,
        ContentProfile,
        GraphRec,
        ItemKNN,
        LightGCN,
        Popular,
        TransGRec,
        Trending,
        load,
    )
    from tfgraphrec.reports import backtest, compare, plots, tune

__all__ = [
    "GCMC",
    "GMCF",
    "Biases",
    "BuyAgain",
    "ContentProfile",
    "Data",
    "DataError",
    "GraphRec",
    "ItemKNN",
    "LightGCN",
    "Popular",
    "TransGRec",
    "Trending",
    "__version__",
    "backtest",
    "compare",
    "datasets",
    "layers",
    "load",
    "metrics",
    "plots",
    "tune",
]

# Names load on first use, so that `--help` and reading data do not wait for TensorFlow.
_MODULES = {"datasets": "data.datasets", "plots": "reports.plots"} | {
    name: name for name in ("layers", "metrics")
}
_HOMES = {"Data": "data", "backtest": "reports", "compare": "reports", "tune": "reports"}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"{__name__}.{_MODULES[name]}")
    if name in __all__:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES.get(name, 'models')}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
