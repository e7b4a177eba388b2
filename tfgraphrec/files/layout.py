"""Where a table starts in a sheet of cells, and whether its first row is a header."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tfgraphrec.files.table import Table, fold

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


@dataclass(frozen=True)
class Wanted:
    """How to know a table among title rows, sheets and files.

    Attributes:
        role: What messages call a table that has no path, such as "interactions".
        locate: Finds the table's first row among the first rows of a text file or a sheet.
        fits: Tells whether a table's header shows it to be the one.
        titles: What its sheet may be called, as `fold` gives it.
    """

    role: str
    locate: Locator
    fits: Callable[[Table], bool]
    titles: tuple[str, ...] = ()


def by_names(names: Sequence[str]) -> Locator:
    """Returns a locator that takes the first row with all of `names` for the header."""
    wanted = {fold(name) for name in names}

    def locate(head: Head) -> Layout:
        starts = [start for start, row in enumerate(head) if wanted <= set(map(fold, row))]
        if starts:
            # A lone cell with the name of the id column is a title if a wider row has it too.
            return Layout(next((s for s in starts if _could_start(head[s])), starts[0]), True)
        top = _below_titles(head)
        return Layout(top, headed=not _holds_data(head[top:]))

    return locate


def by_position(is_known: Callable[[str], bool] | None = None) -> Locator:
    """Returns a locator for a table whose header, if it has one, could say anything.

    Args:
        is_known: Tells whether a cell is an id from another table. With it, a first row of
            words that are not ids is a header. Without it, they must stand above numbers.
    """

    def locate(head: Head) -> Layout:
        top = _below_titles(head, is_known)
        rows = head[top:]
        if not rows or _holds_data(rows):
            return Layout(top, headed=False)
        if is_known is not None:
            return Layout(top, headed=not any(map(is_known, rows[0][:2])))
        named = any(fold(cell) in ("user", "userid", "item", "itemid") for cell in rows[0])
        return Layout(top, headed=named or _words_above_numbers(rows) > 0)

    return locate


def _filled(row: Sequence[str]) -> list[str]:
    return [cell for cell in row if cell]


def _below_titles(head: Head, is_known: Callable[[str], bool] | None = None) -> int:
    """Returns the first row that is not empty, a comment, a lone cell of words or a preamble."""
    starts = [start for start, row in enumerate(head) if _could_start(row)]
    if not starts:
        return next((start for start, row in enumerate(head) if any(row)), 0)
    # Details of an export, such as "Exported,2024-01-31", stand above an empty row.
    gap = next((at for at in range(starts[0], len(head)) if not any(head[at])), len(head))
    below = next((start for start in starts if start > gap), None)
    above = head[starts[0] : gap]
    if below is None or any(_NUMBER.fullmatch(row[0]) for row in above):
        return starts[0]
    if is_known is not None:
        unlike = not any(is_known(cell) for row in above for cell in row[:2])
        return below if unlike and not any(map(is_known, head[below][:2])) else starts[0]
    narrower = all(len(_filled(row)) < len(_filled(head[below])) for row in above)
    numeric = _NUMBER.fullmatch(head[below][0]) or _words_above_numbers(head[below:])
    return below if narrower and numeric else starts[0]


def _could_start(row: Sequence[str]) -> bool:
    cells = _filled(row)
    if not cells:
        return False
    return not cells[0].startswith("# ") and (len(cells) > 1 or bool(_NUMBER.fullmatch(cells[0])))


def _holds_data(rows: Head) -> bool:
    """Tells whether the first row has a number, or a value that its column repeats."""
    if not rows or _words_above_numbers(rows) > 1:
        return False
    others = [row for row in rows[1:] if row != rows[0]]
    return any(
        _NUMBER.fullmatch(cell) or any(cell in row[place : place + 1] for row in others)
        for place, cell in enumerate(rows[0])
        if cell
    )


def _words_above_numbers(rows: Head) -> int:
    """Counts the columns that have a word in the first row and only numbers below it."""
    count = 0
    for place, name in enumerate(rows[0]):
        below = {row[place] for row in rows[1:] if place < len(row)} - {"", name}
        if name and below and not _NUMBER.fullmatch(name):
            count += all(_NUMBER.fullmatch(cell) for cell in below)
    return count
