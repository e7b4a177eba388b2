"""The kinds of event, such as "view" and "purchase". Their case does not matter."""

import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from tfgraphrec.errors import DataError
from tfgraphrec.files.table import Column, as_text, listing

# Their positions are int8.
MAX_KINDS = 100


def read_kinds(column: Column, known: tuple[str, ...]) -> tuple[np.ndarray, tuple[str, ...]]:
    """Returns each row's position among the kinds, and those: `known`, and then new ones."""
    distinct = column.distinct()
    try:
        positions, kinds = extend_kinds(known, distinct.texts)
    except DataError as error:
        raise column.error(str(error)) from None
    return positions[distinct.codes], kinds


def extend_kinds(known: tuple[str, ...], names: Any) -> tuple[np.ndarray, tuple[str, ...]]:
    """Returns the position of each name among the kinds, and those: `known`, and then new ones."""
    kinds = {_key(kind): kind for kind in known}
    for name in pd.Series(names).sort_values():
        kinds.setdefault(_key(name), name)
        if len(kinds) > MAX_KINDS:
            raise DataError(
                f"There are more than {MAX_KINDS} kinds of event, which is the limit. "
                "event= takes a column of actions, such as 'view' and 'purchase'."
            )
    positions = [list(kinds).index(_key(name)) for name in names]
    return np.array(positions, dtype=np.int8), tuple(kinds.values())


def name_goal(goal: Any, has_kinds: bool) -> tuple[str, ...] | None:
    """Returns the option `goal` as names of kinds."""
    if goal is None:
        return None
    if not has_kinds:
        raise DataError("goal= picks among kinds of event, so it needs their column, event=.")
    names = tuple(map(as_text, goal if pd.api.types.is_list_like(goal) else [goal]))
    if not names:
        raise DataError("goal= is empty. Name a kind of event, or leave it out to predict all.")
    return names


def match_goal(goal: Sequence[str], kinds: tuple[str, ...], column: Column) -> tuple[str, ...]:
    """Returns the kinds to predict, as the table spells them."""
    spelt = {_key(kind): kind for kind in kinds}
    if unknown := [name for name in goal if _key(name) not in spelt]:
        raise column.error(
            f"goal= names {listing(unknown)}, but the kinds are {listing(kinds, MAX_KINDS)}."
        )
    return tuple(dict.fromkeys(spelt[_key(name)] for name in goal))


def _key(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")
