"""Which models suit some data, which of them to train, and which baselines it must beat."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tfgraphrec.cli.console import as_options
from tfgraphrec.data import Data
from tfgraphrec.errors import DataError
from tfgraphrec.recipes.needs import MODELS, PURPOSES, READS, lacks

if TYPE_CHECKING:
    from tfgraphrec.models import Recommender


class Choice(NamedTuple):
    model: str
    reason: str


def unmet(model: str, data: Data, settings: Mapping[str, Any] | None = None) -> str:
    """What `model` needs and `data` lacks, in the command line's words, or ""."""
    needs = [need for need in lacks(model, data) if (settings or {}).get(need.setting, True)]
    listed = " and ".join(f"{need.what} ({as_options(need.option)})" for need in needs)
    return listed and f"needs {listed}"


def suitable(data: Data) -> list[str]:
    return [model for model in MODELS if not lacks(model, data)]


def choose(
    data: Data, wanted: str | None = None, settings: Mapping[str, Any] | None = None
) -> Choice:
    """The `wanted` model if it suits `data`, or else the one that makes the most of it."""
    fitting = suitable(data)
    if wanted is not None:
        if lack := unmet(wanted, data, settings):
            raise DataError(f"{wanted} {lack}. As it is, the data suits {', '.join(fitting)}.")
        model, reason = wanted, "you asked for it"
    elif "GraphRec" in fitting:
        model, reason = "GraphRec", "the data has ratings and a follow graph"
    elif "GCMC" in fitting:
        model, reason = "GCMC", "the data has ratings and no follow graph"
    elif "GMCF" in fitting and data.feedback == "label":
        model, reason = "GMCF", "the data has labels and attributes"
    elif "TransGRec" in fitting:
        model, reason = "TransGRec", "the data has item content, and no --rating is given"
    elif "GMCF" in fitting:
        model, reason = "GMCF", "the data has user attributes, and no --rating is given"
    else:
        model, reason = "LightGCN", "neither --rating nor item content is given"
    return Choice(model, f"{reason}. It {PURPOSES[model]}.{_unread(model, data)}")


def baselines_for(models: Sequence[str], data: Data, repeats: bool = False) -> list[str]:
    """The baselines that do the same job as one of `models`."""
    scorers = {"rating": {"GCMC", "GraphRec"}, "label": {"GMCF"}}.get(data.feedback, set())
    timed = not lacks("Trending", data)
    rivals = {
        "Biases": not scorers.isdisjoint(models),
        "ContentProfile": "TransGRec" in models,
        "Popular": True,
        "Trending": timed,
        "ItemKNN": timed,
        "BuyAgain": repeats,
    }
    return [name for name, needed in rivals.items() if needed and name not in models]


def build(name: str, data: Data, settings: Mapping[str, Any]) -> "Recommender":
    """The model of that name. TensorFlow must have been started."""
    from tfgraphrec import models

    try:
        return getattr(models, name)(data, **settings)
    except (TypeError, ValueError) as error:
        raise DataError(str(error)) from error


def _unread(model: str, data: Data) -> str:
    """A sentence on the tables that were given in vain."""
    tables = {
        "users": ("user features", len(data.user_features)),
        "items": ("item features", len(data.item_features)),
        "social": ("follow graph", len(data.links)),
    }
    unread = [name for table, (name, size) in tables.items() if size and table not in READS[model]]
    return f" It does not read the {' or the '.join(unread)}." if unread else ""
