"""The tables that describe users and items."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd

from tfgraphrec.data.columns import Side
from tfgraphrec.data.features import Feature, Kind
from tfgraphrec.data.ids import Ids
from tfgraphrec.data.reading.files import open_table
from tfgraphrec.data.reading.id_columns import read_ids, refuse_totals
from tfgraphrec.data.reading.kinds import infer_kind, is_list
from tfgraphrec.data.reading.layout import by_names
from tfgraphrec.data.reading.numbers import GAP, finite_float32, read_numbers
from tfgraphrec.data.reading.table import Column, Source, Table, as_text, fold, listing, quote

_LISTED = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,'"][^,]*)""")


@dataclass(frozen=True)
class Attributes:
    """A table with one row for each of `ids`, in their order."""

    table: Table
    id_column: Column
    ids: Ids

    def inferred(
        self, kinds: Mapping[str, str], widths: Mapping[str, int] | None = None
    ) -> tuple[dict[str, Feature], list[str]]:
        """Returns the features, of the given kinds or inferred ones, and the ignored columns."""
        chosen = {fold(name): kind for name, kind in kinds.items()}
        features, ignored = {}, []
        for place, name in enumerate(self.table.names):
            if place == self.id_column.place:
                continue
            column = Column(self.table, place)
            kind = kinds.get(name) or chosen.get(fold(name)) or infer_kind(column)
            if kind == "ignore":
                ignored.append(name)
            elif name in features:
                raise self.table.error(f"two columns are named {name!r}. Rename one.")
            else:
                features[name] = read_feature(
                    column, cast(Kind, kind), (widths or {}).get(fold(name))
                )
        return features, ignored

    def like(self, schema: Mapping[str, Feature]) -> dict[str, Feature]:
        """Returns features with the names and kinds of `schema`; absent ones are all missing."""
        columns = {name: self.table.find(name) for name in schema}
        if schema and not any(columns.values()):
            raise self.table.error(
                f"it has none of the feature columns {listing(schema)}. "
                f"Its columns are {listing(self.table.names)}. Add or rename at least one."
            )
        return {
            name: schema[name].blank(len(self.ids))
            if column is None
            else read_feature(column, schema[name].kind, schema[name].values.shape[-1])
            for name, column in columns.items()
        }


def open_attributes(
    source: Source, side: Side, id_name: str, known: Ids, *, numbered: bool, encoding: str | None
) -> Attributes:
    """Opens a users or items table and reads its ids.

    Args:
        source: The table.
        side: Whom it describes.
        id_name: The name of the id column in the interactions.
        known: The ids of the interactions.
        numbered: Whether the interactions gave that column no name to look for.
        encoding: The encoding of a text file, if the caller knows it.
    """
    table = open_table(source, f"{side}s", by_names([id_name]), encoding)
    first = (numbered or not table.headed) and table.find(id_name) is None
    column = table.require(
        0 if first else id_name, f"Give the {side} ids the name that they have in the interactions."
    )
    listed = read_ids(column, known)
    refuse_totals(column, listed, known)
    ids, positions = listed.numbered()

    def repeated(cell: Any) -> str:
        earlier = table.frame.index[np.argmax(positions == positions[np.argmax(repeats)])]
        return f"the id {quote(cell)} is also in row {earlier}. Keep one row for each {side}."

    repeats = pd.Index(positions).duplicated()
    column.refuse(repeats, repeated)
    return Attributes(table, column, Ids.in_order(ids.values[positions]))


def read_feature(column: Column, kind: Kind, width: int | None = None) -> Feature:
    """Reads a column as a feature. `width` is the length that vectors must have."""
    if kind == "number":
        option = f"features={{{column.name!r}: 'category'}}"
        remedy = f"Correct it, or give the column another kind, as in {option}."
        return Feature(kind, read_numbers(column, remedy))
    if kind == "vector":
        return Feature(kind, _read_vectors(column, width))
    if kind == "tags":
        texts = [_join_tags(cell) for cell in column.cells]
    else:
        distinct = column.distinct()
        texts = distinct.texts.to_numpy(dtype=object)[distinct.codes].tolist()
    return Feature(kind, np.array([_tidy(text) for text in texts], dtype=object))


def _tidy(text: str) -> str:
    """Evens out what depends on the system that saved a text: accents, spaces and line ends."""
    text = unicodedata.normalize("NFC", text).replace("\u00a0", " ")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _join_tags(cell: Any) -> str:
    if isinstance(cell, set | frozenset):
        tags = sorted(map(as_text, cell))
    elif is_list(cell):
        tags = [as_text(tag) for tag in cell]
    elif (text := as_text(cell)).startswith("[") and text.endswith("]") and "|" not in text:
        # This is how pandas and JSON spell a list in a file.
        tags = ["".join(groups) for groups in _LISTED.findall(text[1:-1])]
    else:
        tags = text.split("|")
    return "|".join(tag.strip().replace("|", "/") for tag in tags if tag.strip())


def _read_vectors(column: Column, width: int | None) -> np.ndarray:
    vectors = {}
    for row, cell in enumerate(column.cells):
        if not is_list(cell):
            text = as_text(cell)
            cell = [] if re.fullmatch(GAP, text, re.I) else re.findall(r"[^\s,;|()\[\]]+", text)
        try:
            vector = np.asarray(cell, dtype=np.float64).ravel()
        except (TypeError, ValueError):
            problem = f"{quote(column.cells.iloc[row])} is not a vector. Write it as [0.1, 0.2]."
            raise column.error(problem, row) from None
        if len(vector):
            width = width or len(vector)
            if len(vector) != width:
                problem = f"the vector has {len(vector)} numbers, not {width}. Use one length."
                raise column.error(problem, row)
            vectors[row] = finite_float32(vector)
    if width is None:
        raise column.error("it has no vectors. Fill it in, or give it the kind 'ignore'.")
    values = np.full((len(column.table), width), np.nan, dtype=np.float32)
    for row, vector in vectors.items():
        if not np.isnan(vector).any():
            values[row] = vector
    return values
