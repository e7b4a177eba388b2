"""What each model is for, needs and reads. `inspect` and the models themselves ask this table."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from tfgraphrec.data import Data
from tfgraphrec.errors import DataError


class Need(NamedTuple):
    """Something that data must have.

    Attributes:
        option: The argument of `Data` that brings it.
        setting: A setting that does without it when it is False.
    """

    what: str
    option: str
    is_met: Callable[[Data], bool]
    remedy: str
    setting: str = ""


def _has_negatives(data: Data) -> bool:
    return not data.is_positive(data.rows).all()


_RATINGS = Need(
    "ratings",
    "rating=",
    lambda data: data.feedback == "rating",
    "Name their column with rating=, or use GMCF for labels and LightGCN or TransGRec for clicks.",
)
_SCORES = Need(
    "ratings or labels", "rating= or label=", lambda x: x.feedback != "implicit", "Use Popular."
)
_LINKS = Need(
    "a follow graph",
    "social=",
    lambda data: len(data.links) > 0,
    "Pass gr.Data a table social=, or use GCMC. GraphRec(data, social=False) does without.",
    "social",
)
_CONTENT = Need(
    "item content",
    "items=",
    lambda data: bool(data.item_features),
    "Pass gr.Data a table items= with text, tags or vectors, or use LightGCN.",
)
_ATTRIBUTES = Need(
    "attributes",
    "users= or items=",
    lambda data: bool(data.user_features or data.item_features),
    "Pass gr.Data a table users= or items=, or use LightGCN. GMCF(data, use_features=False) has "
    "only ids.",
    "use_features",
)
_THRESHOLD = Need(
    "a threshold with some ratings below it",
    "positive=",
    lambda data: data.feedback != "rating" or _has_negatives(data),
    "Say which ratings count as yes, as in gr.Data(..., positive=4), or use GCMC to predict them.",
)
_ZEROS = Need(
    "some labels of 0",
    "label=",
    lambda data: data.feedback != "label" or _has_negatives(data),
    "Leave out label=, and it samples its own negatives.",
)
_TIMES = Need(
    "times",
    "time=",
    lambda data: bool(data.log.time.any()),
    "Name their column with time=, or use Popular.",
)
_TABLE: dict[str, tuple[str, list[Need], set[str]]] = {
    "GCMC": ("predicts ratings, with any user and item features", [_RATINGS], {"users", "items"}),
    "GraphRec": (
        "predicts ratings from a user's items and friends",
        [_RATINGS, _LINKS],
        {"users", "items", "social"},
    ),
    "GMCF": (
        "predicts clicks from user and item attributes",
        [_ATTRIBUTES, _THRESHOLD, _ZEROS],
        {"users", "items"},
    ),
    "TransGRec": (
        "ranks old and brand-new items by interactions and content",
        [_CONTENT],
        {"items"},
    ),
    "LightGCN": ("ranks items by interactions alone", [], set()),
    "Biases": ("adds a user's and an item's bias to the mean", [_SCORES], set()),
    "BuyAgain": ("lists a user's own regulars", [], set()),
    "ContentProfile": ("ranks items by their likeness to a user's own", [_CONTENT], {"items"}),
    "ItemKNN": ("lists the items most often picked with a user's own", [], set()),
    "Popular": ("lists the most popular items", [], set()),
    "Trending": ("lists the recent best sellers", [_TIMES], set()),
}
MODELS, BASELINES = tuple(_TABLE)[:5], tuple(_TABLE)[5:]
PURPOSES = {name: row[0] for name, row in _TABLE.items()}
READS = {name: row[2] for name, row in _TABLE.items()}


def lacks(model: str, data: Data) -> list[Need]:
    """What `model` needs and `data` does not have."""
    return [need for need in _TABLE[model][1] if not need.is_met(data)]


def check_needs(model: str, data: Data, settings: Mapping[str, Any]) -> None:
    """Raises a `DataError` that says what is missing and which model fits."""
    if not data.is_positive(data.edges).any():
        raise DataError(f"{model} needs at least one positive row, and this data has none.")
    for need in lacks(model, data):
        if settings.get(need.setting, True):
            raise DataError(f"{model} needs {need.what}, and this data has none. {need.remedy}")
