"""Which models suit some data, which of them to train, and which baselines it must beat."""

from collections.abc import Sequence
from typing import NamedTuple

from tfgraphrec.cli.commands import MODELS
from tfgraphrec.data import Data
from tfgraphrec.errors import DataError

PURPOSES = {
    "GCMC": "predicts ratings, with any user and item features",
    "GraphRec": "predicts ratings from a user's items and friends",
    "GMCF": "predicts clicks from user and item attributes",
    "TransGRec": "ranks old and brand-new items by interactions and content",
    "LightGCN": "ranks items by interactions alone",
    "Biases": "adds a user's and an item's bias to the mean",
    "ContentProfile": "ranks items by their likeness to a user's own",
    "Popular": "lists the most popular items",
}


class Choice(NamedTuple):
    model: str
    reason: str


def obstacle(model: str, data: Data) -> str | None:
    """What `model` needs and `data` lacks, if anything."""
    rated, implicit = data.feedback == "rating", data.feedback == "implicit"
    ratings = {"ratings (--rating)": rated}
    content = {"item content (--items)": bool(data.item_features)}
    needs = {
        "GCMC": ratings,
        "GraphRec": ratings | {"a follow graph (--social)": len(data.links) > 0},
        "GMCF": {
            "attributes (--users or --items)": bool(data.user_features or data.item_features),
            "a threshold with some ratings below it (--positive)": not rated or _has_both(data),
            "some labels of 0": rated or implicit or _has_both(data),
        },
        "TransGRec": content,
        "ContentProfile": content,
        "Biases": {"ratings or labels (--rating or --label)": not implicit},
    }
    missing = [need for need, met in needs.get(model, {}).items() if not met]
    return f"needs {' and '.join(missing)}" if missing else None


def suitable(data: Data) -> list[str]:
    return [model for model in MODELS if obstacle(model, data) is None]


def choose(data: Data, wanted: str | None = None) -> Choice:
    """The `wanted` model if it suits `data`, or else the one that makes the most of it."""
    fitting = suitable(data)
    if wanted is not None:
        if lack := obstacle(wanted, data):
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


def baselines_for(models: Sequence[str], data: Data) -> list[str]:
    """The baselines that do the same job as one of `models`."""
    scorers = {"rating": {"GCMC", "GraphRec"}, "label": {"GMCF"}}.get(data.feedback, set())
    rivals = {
        "Biases": not scorers.isdisjoint(models),
        "ContentProfile": "TransGRec" in models,
        "Popular": True,
    }
    return [name for name, needed in rivals.items() if needed and name not in models]


def _has_both(data: Data) -> bool:
    return not data.is_positive(data.rows).all()


def _unread(model: str, data: Data) -> str:
    """A sentence on the tables that were given in vain."""
    describers = ("GCMC", "GraphRec", "GMCF")
    tables = {
        "user features": (len(data.user_features), describers),
        "item features": (len(data.item_features), (*describers, "TransGRec", "ContentProfile")),
        "follow graph": (len(data.links), ("GraphRec",)),
    }
    unread = [name for name, (size, readers) in tables.items() if size and model not in readers]
    return f" It does not read the {' or the '.join(unread)}." if unread else ""
