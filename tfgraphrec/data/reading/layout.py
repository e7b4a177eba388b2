"""Where a table starts in a sheet of cells, and whether its first row is a header."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tfgraphrec.data.reading.table import fold

# Titles and notes above a table are looked for in this many rows.
HEAD_ROWS = 60

_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")

Head = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Layout:
    """The row, counted from 0, at which a table starts, and whether that row names columns."""

    start: int
    headed: bool


Locator = Callable[[Head], Layout]


def by_names(names: Sequence[str]) -> Locator:
    """Returns a locator that takes the first row with all of `names` for the header."""
    wanted = {fold(name) for name in names}

    def locate(head: Head) -> Layout:
        top = _below_titles(head)
        for start in range(top, len(head)):
            if wanted <= {fold(cell) for cell in head[start]}:
                return Layout(start, headed=True)
        return Layout(top, headed=not _holds_data(head[top:]))

    return locate


def by_position(is_known: Callable[[str], bool] | None = None) -> Locator:
    """Returns a locator for a table whose header, if it has one, could say anything.

    Args:
        is_known: Tells whether a cell is an id from another table. With it, a first row of
            words that are not ids is a header. Without it, they must stand above numbers.
    """

    def locate(head: Head) -> Layout:
        top = _below_titles(head)
        rows = head[top:]
        if not rows or _holds_data(rows):
            return Layout(top, headed=False)
        if is_known is not None:
            return Layout(top, headed=not any(map(is_known, rows[0][:2])))
        named = any(fold(cell) in ("user", "userid", "item", "itemid") for cell in rows[0])
        return Layout(top, headed=named or _words_above_numbers(rows))

    return locate


def _filled(row: Sequence[str]) -> list[str]:
    return [cell for cell in row if cell]


def _below_titles(head: Head) -> int:
    """Returns the first row that is neither empty, a comment nor a lone cell of words."""
    for start, row in enumerate(head):
        cells = _filled(row)
        if cells and cells[0].startswith("# "):
            continue
        if len(cells) > 1 or (cells and _NUMBER.fullmatch(cells[0])):
            return start
    return next((start for start, row in enumerate(head) if any(row)), 0)


def _holds_data(rows: Head) -> bool:
    """Tells whether the first row has a number, or a value that its column repeats."""
    return bool(rows) and any(
        _NUMBER.fullmatch(cell) or any(cell in row[place : place + 1] for row in rows[1:])
        for place, cell in enumerate(rows[0])
        if cell
    )


def _words_above_numbers(rows: Head) -> bool:
    for place, name in enumerate(rows[0]):
        below = _filled([row[place] for row in rows[1:] if place < len(row)])
        if name and below and all(_NUMBER.fullmatch(cell) for cell in below):
            return True
    return False
