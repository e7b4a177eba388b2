"""Checks on the options that callers pass."""

import numbers
from typing import Any, get_args


def check_choice(name: str, value: str, choices: Any) -> str:
    """`value`, if it is one of the `Literal` type `choices`."""
    if value not in get_args(choices):
        allowed = ", ".join(map(repr, get_args(choices)))
        raise ValueError(f"{name} must be one of {allowed}; got {value!r}.")
    return value


def check_count(name: str, value: Any, least: int = 1) -> int:
    """`value` as an int, if it is a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}; got {value!r}.")
    return int(value)
