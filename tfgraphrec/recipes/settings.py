"""The settings that all models share, and the checks on any model's settings."""

import dataclasses
import difflib
import inspect
import math
import numbers
import typing
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

from tfgraphrec.options import check_choice, check_count, check_flag
from tfgraphrec.recipes.horizon import check_horizon

Count = Annotated[int, 1]
Whole = Annotated[int, 0]
Share = Annotated[float, (0, 1)]
Amount = Annotated[float, (0, math.inf)]
Number = Annotated[float, (-math.inf, math.inf)]
Horizon = Annotated[str, check_horizon]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """What all models can be told. Each adds its own fields, and fits some to the data's shape.

    Attributes:
        recipe: Where the settings that the caller leaves out come from.
        seed: The same seed and data give the same model.
        horizon: What lists are for: "next", each user's next event; a span such as "1D"; or "any",
            rows of any time, as in a random split. By default it is the span of the last tenth of
            the events, or "any" if they have no times.
        blend: Rank the candidates of several sources by a learned blend of all parts' signals.
            Without it, lists come from the learned embeddings alone.
        use_neighbours: Blend in the items picked with a user's own, and after them.
        similar_users: Blend in the picks of so many users with like histories; 0 for none.
        use_habits: Blend in what a user has done with the candidate before.
        sequence_width: Of the model that predicts later events from earlier ones; 0 for none.
        time_span: The seconds that half-lives are shares of; 0 for no half-lives. By default it
            is the span of the events, and `update` must not move it, as weights depend on it.
        half_life: In seconds, of the trend that unknown users get; 0 counts all time alike. By
            default it is the one that predicted the latest events best.
        kind_count: How many kinds of event have signals of their own.
        dislike_below: Lists neither build on an item that was rated lower, nor aim for one; None
            counts every rating as a pick. By default it is the data's `positive`, or else,
            unless the horizon is "next", the middle of the scale but at most the median rating.
        optimizer, learning_rate: Of the paper's network and all that is trained with it.
        batch_size: Rows a step; None for all. A step that hides its targets takes at most a
            quarter of the rows.
        max_epochs: The length of a `fit` without `epochs`, unless it stops early.
        patience: Stop after this many epochs without a gain on validation data; None never stops.
        least_steps: Do not stop before this many. A product of two small embeddings starts on a
            plateau, which must not be taken for the end.
        averaging: The decay of the moving average of the weights that is served; 0 for none.
        held_out_items: The share of items that validation on random rows holds out whole.
        hide_targets: Remove a step's target edges from the graph that the encoder reads.
        thinning: The share of nodes that each step makes look like newcomers.
        use_features: Read the data's user and item features.
        plain_features: Take feature values at face value, as the papers do, in place of bins,
            TF-IDF and unit lengths.
    """

    recipe: Literal["default", "paper"] = "default"
    seed: Whole = 0
    horizon: Horizon = "any"
    blend: bool = True
    use_neighbours: bool = True
    similar_users: Whole = 0
    use_habits: bool = False
    sequence_width: Whole = 0
    time_span: Whole = 0
    half_life: Whole = 0
    kind_count: Whole = 0
    dislike_below: Number | None = None
    optimizer: Literal["adam", "rmsprop"] = "adam"
    learning_rate: Amount = 0.01
    batch_size: Count | None = None
    max_epochs: Count = 200
    patience: Count | None = 8
    least_steps: Whole = 200
    averaging: Share = 0.98
    held_out_items: Share = 0.0
    hide_targets: bool = True
    thinning: Share = 0.05
    use_features: bool = True
    plain_features: bool = False

    def __init_subclass__(cls) -> None:
        """Makes `help` explain the inherited settings too."""
        docs = (inspect.cleandoc(x.__doc__ or "") for x in (cls, cls.__mro__[1]))
        own, inherited = (doc.partition("Attributes:")[2] for doc in docs)
        cls.__doc__ = f"Attributes:{own}{inherited}"


# What a published recipe does without, unless its paper says otherwise.
AS_PUBLISHED = {
    "blend": False,
    "dislike_below": None,
    "patience": None,
    "least_steps": 0,
    "averaging": 0.0,
    "hide_targets": False,
    "thinning": 0.0,
    "plain_features": True,
}

SettingsT = TypeVar("SettingsT", bound=Settings)


def checked(kind: type[SettingsT], values: Mapping[str, Any], owner: str) -> SettingsT:
    """Builds settings in plain Python types, or says which one is misspelt or out of range."""
    hints = typing.get_type_hints(kind, include_extras=True)
    for name in values.keys() - hints.keys():
        close = difflib.get_close_matches(name, hints, 1)
        advice = f"Did you mean {close[0]!r}?" if close else f"It has {', '.join(hints)}."
        raise TypeError(f"{owner} has no setting {name!r}. {advice}")
    return kind(**{name: _plain(name, value, hints[name]) for name, value in values.items()})


def search_ranges(settings: Settings, factors: Mapping[str, float]) -> dict[str, tuple[Any, Any]]:
    """From each setting over its factor to the setting times it. One that is 0 stays off."""
    hints, ranges = typing.get_type_hints(type(settings), include_extras=True), {}
    for name, factor in factors.items():
        if value := getattr(settings, name):
            low, high = value / factor, value * factor
            if isinstance(value, int):
                low, high = math.ceil(low), math.floor(high)
            ranges[name] = low, min(high, (1 + value) / 2) if hints[name] == Share else high
    return ranges


def _plain(name: str, value: Any, hint: Any) -> Any:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Union:
        return None if value is None else _plain(name, value, arguments[0])
    if origin is Literal:
        return check_choice(name, value, hint)
    if hint is bool:
        return check_flag(name, value)
    number, bound = arguments
    if number is str:
        return bound(value)
    if number is int:
        return check_count(name, value, bound)
    low, high = bound
    if not isinstance(value, numbers.Real) or not low <= float(value) < high:
        raise ValueError(f"{name} must be a number from {low} to below {high}; got {value!r}.")
    return float(value)
