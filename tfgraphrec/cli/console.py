"""Results on standard output; progress and complaints on standard error."""

import enum
import json
import re
import sys
from typing import Any

# The library's messages name Python's arguments. Here they are options.
_ARGUMENT = (
    r"(?<![^\s(])(users?|items?|rating|label|time|event|goal|weight|positive|social|encoding|sheet"
    r"|users_id|items_id|follower|followed|time_format|scale|missing|separator|decimal|horizon"
    r"|steps?)=(?:[(\[]([^()\[\]]*)[)\]]|(?=([\w'\"-]))|)"
)


class Status(enum.IntEnum):
    """Exit statuses. The last two are what a shell reports for SIGINT and SIGPIPE."""

    DONE = 0
    BAD_INPUT = 2
    NOT_PUBLISHED = 3
    INTERRUPTED = 130
    READER_LEFT = 141


class Results:
    """Prints each result as it comes or, for `--json`, all of them as one object at the end."""

    def __init__(self, as_json: bool = False) -> None:
        self._as_json = as_json
        self._facts: dict[str, Any] = {}

    def add(self, text: str, **facts: Any) -> None:
        """Takes one result in both forms: a paragraph, and entries of the object."""
        if text and not self._as_json:
            print(text, end="\n\n", flush=True)
        self._facts |= facts

    def close(self) -> None:
        if self._as_json:
            print(json.dumps(self._facts, indent=2, allow_nan=False), flush=True)


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def complain(error: Exception) -> None:
    message = str(error)
    if isinstance(error, OSError) and error.filename is not None:
        message = f"{error.filename}: {error.strerror}."
    note(f"tfgraphrec: error: {as_options(message)}")


def as_options(message: str) -> str:
    """Turns `scale=(1, 5)` into `--scale 1 5`, and so on."""

    def option(match: re.Match[str]) -> str:
        name, values, value_follows = match.groups()
        flag = "--" + name.replace("_", "-")
        return f"{flag} {values.replace(', ', ' ')}" if values else flag + " " * bool(value_follows)

    message = re.sub(r" \(--[\w-]+ on the command line\)", "", message)
    message = re.sub(_ARGUMENT, option, message)
    message = re.sub(r"features=\{'([^']*)': '(\w+)'\}", r"--feature \1=\2", message)
    return re.sub(r"(?<!\S)features=", "--feature", message)
