"""Checks on the options that callers pass."""

import numbers
import os
import re
from collections.abc import Hashable
from pathlib import Path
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


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, Hashable) or value not in (True, False):
        raise ValueError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def local_folder(path: str | os.PathLike, verb: str) -> Path:
    # pathlib has already made one slash of the two.
    if re.match(r"[a-z][a-z0-9+]+:/", str(path), re.IGNORECASE):
        raise ValueError(
            f"{verb} needs a local folder; got {path}. Copy to or from the bucket yourself."
        )
    return Path(path).expanduser()
