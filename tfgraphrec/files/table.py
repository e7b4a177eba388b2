"""A table that knows where its cells came from, so that a message can point at one."""

import difflib
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from tfgraphrec.errors import DataError
from tfgraphrec.files.codes import as_arrow, encode_texts
from tfgraphrec.files.options import ReadOptions

# A path, a pandas DataFrame, or what has Arrow's stream interface, such as a Polars DataFrame.
TableLike = Any
# A joined table's index has the number of a row's part above these bits, and its row below.
PART_BITS = 32


def fold(name: Any) -> str:
    """Returns what is left of a column name without case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_\-\ufeff\u200b]+", "", unicodedata.normalize("NFKC", str(name))).casefold()


def quote(value: Any) -> str:
    """Returns a cell as a message shows it."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(values: Iterable[Any], most: int = 12) -> str:
    """Returns the first few values, quoted."""
    values = list(values)
    return ", ".join(map(quote, values[:most])) + (", ..." if len(values) > most else "")


@dataclass(frozen=True)
class Table:
    """Named columns of cells.

    Attributes:
        name: The file's path, or the table's role.
        frame: The cells. Its index holds the row numbers or labels that messages give.
        textual: Whether each cell is text from a file, so that its type is ours to work out.
        headed: Whether the columns have names. If not, they are called "0", "1" and so on.
        notes: How the file was read and what was skipped, for the summary.
        parts: The files or sheets that it was joined from, if there were several.
        options: How to read cells that are ambiguous.
    """

    name: str
    frame: pd.DataFrame
    textual: bool = False
    headed: bool = True
    notes: dict[str, Any] = field(default_factory=dict)
    parts: tuple[str, ...] = ()
    options: ReadOptions = field(default_factory=ReadOptions)

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def names(self) -> list[str]:
        """The names of the columns."""
        return [str(name) for name in self.frame.columns]

    def find(self, key: str | int) -> "Column | None":
        """Returns the column at a position or with a name, however that is cased or spaced."""
        names = self.names
        if isinstance(key, int):
            # In a DataFrame whose labels are integers, the caller means the label.
            if key in (labels := list(self.frame.columns)):
                return Column(self, labels.index(key))
            return Column(self, key) if key < len(names) else None
        places = [place for place, name in enumerate(names) if name == key]
        places = places or [place for place, name in enumerate(names) if fold(name) == fold(key)]
        if len(places) > 1:
            raise self.error(f"{len(places)} columns are named {key!r}. Rename all but one.")
        return Column(self, places[0]) if places else None

    def require(self, key: str | int, remedy: str) -> "Column":
        """Returns a column, or raises an error that lists those there are."""
        column = self.find(key)
        if column is not None:
            return column
        if isinstance(key, int):
            found = f"It has {len(self.names)}, counted from 0."
        elif self.headed:
            close = difflib.get_close_matches(key, self.names, n=1)
            found = f"Its columns are {listing(self.names)}."
            found += f" Did you mean {quote(close[0])}?" if close else ""
        else:
            found = "It has no header, so its columns go by position, counted from 0."
        raise self.error(f"there is no column {key!r}. {found} {remedy}")

    def row(self, position: int) -> str:
        """Returns a row as a message names it."""
        label = self.frame.index[position]
        if not self.parts:
            return f"row {label}"
        part, row = divmod(label, 2**PART_BITS)
        return f"row {row} of {quote(self.parts[part])}"

    def count(self, note: str, rows: np.ndarray) -> None:
        """Adds the rows in a mask, if there are any, to a count in the notes."""
        if rows.any():
            self.notes[note] = self.notes.get(note, 0) + int(rows.sum())

    def error(self, problem: str) -> DataError:
        """Returns an error about the whole table."""
        return DataError(f"{self.name}: {problem}")


@dataclass(frozen=True)
class Column:
    """One column of a table."""

    table: Table
    place: int

    @property
    def name(self) -> str:
        """The name in the table's header."""
        return str(self.table.frame.columns[self.place])

    @property
    def cells(self) -> pd.Series:
        """The values, by row."""
        return self.table.frame.iloc[:, self.place]

    def distinct(self) -> "Distinct":
        """Returns the column as text, with each spelling once, which is far less to parse."""
        if self.table.textual and len(self.table):
            codes, spellings = encode_texts(as_arrow(self.cells))
            return Distinct(self, codes, pd.Series(pd.arrays.ArrowStringArray(spellings)))
        try:
            codes, found = pd.factorize(self.cells, use_na_sentinel=False)
        except (TypeError, NotImplementedError):
            raise self.error("the cells hold lists, where single values belong.") from None
        texts = pd.Series([as_text(value) for value in found], dtype="string[pyarrow]")
        return Distinct(self, codes, texts)

    def error(self, problem: str, row: int | None = None) -> DataError:
        """Returns an error about the column, or about its cell at position `row`."""
        where = "" if row is None else f", {self.table.row(row)}"
        return DataError(f"{self.table.name}, column {quote(self.name)}{where}: {problem}")

    def refuse(self, bad: np.ndarray, problem: str | Callable[[Any], str]) -> None:
        """Raises an error about the first cell in the mask `bad`, if there is one.

        Args:
            bad: A mask over the rows.
            problem: The rest of a sentence that starts with the cell, or a function from the
                cell to a whole sentence.
        """
        if not bad.any():
            return
        row, count = int(np.argmax(bad)), int(bad.sum())
        cell = self.cells.iloc[row]
        text = problem(cell) if callable(problem) else f"{quote(cell)} {problem}"
        raise self.error(text + (f" ({count:,} rows are like this.)" if count > 1 else ""), row)

    def tolerate(self, bad: np.ndarray, problem: str | Callable[[Any], str], share: float) -> None:
        """Counts the cells in the mask `bad` as unreadable, or refuses more than a `share`."""
        if bad.sum() > share * len(bad):
            self.refuse(bad, problem)
        if bad.any():
            counts = self.table.notes.setdefault("unreadable", {})
            counts[self.name] = counts.get(self.name, 0) + int(bad.sum())


@dataclass(frozen=True)
class Distinct:
    """The different spellings in a column: `texts[codes]` is the column, with "" for a gap."""

    column: Column
    codes: np.ndarray
    texts: pd.Series

    def matches(self, pattern: str) -> np.ndarray:
        """Returns a mask of the spellings that `pattern` describes from end to end."""
        return self.texts.str.fullmatch(f"(?:{pattern})", case=False).to_numpy(dtype=bool)

    def refuse(self, bad: np.ndarray, problem: str, tolerance: float = 0) -> None:
        """Refuses the rows with a spelling in the mask `bad`, past a share of `tolerance`."""
        if bad.any():
            self.column.tolerate(bad[self.codes] & (self.codes >= 0), problem, tolerance)


def as_text(value: Any) -> str:
    """Spells a cell as a file would, so that 3.0 is "3" and a gap is ""."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating) and abs(float(value)) < 2**53 and value == int(value):
        return str(int(value))
    return str(value)
