"""Results on standard output; progress and complaints on standard error."""

import enum
import json
import re
import sys
from typing import Any

# The library's messages name Python's arguments. Here they are options.
_AS_OPTIONS = {
    r" \(--\w+ on the command line\)": "",
    r"features=\{'([^']*)': '(\w+)'\}": r"--feature \1=\2",
    r"(?<!\S)features=": "--feature",
    r"(?<!\S)(users?|items?|rating|label|time|positive|social|encoding)=(?=[\w'-])": r"--\1 ",
    r"(?<!\S)(users?|items?|rating|label|time|positive|social|encoding)=": r"--\1",
}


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
    for pattern, option in _AS_OPTIONS.items():
        message = re.sub(pattern, option, message)
    note(f"tfgraphrec: error: {message}")
