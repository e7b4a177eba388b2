"""The tables that describe users and items."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from tfgraphrec.data.columns import Columns, Side
from tfgraphrec.data.features import Feature, Kind
from tfgraphrec.data.ids import Ids
from tfgraphrec.data.reading.id_columns import read_ids, refuse_totals
from tfgraphrec.files.feature_kinds import infer_kind, is_list
from tfgraphrec.files.layout import Wanted, by_names
from tfgraphrec.files.numbers import GAP, finite_float32, read_numbers
from tfgraphrec.files.opening import open_table
from tfgraphrec.files.options import ReadOptions
from tfgraphrec.files.table import Column, Table, TableLike, as_text, fold, listing, quote

_LISTED = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,'"][^,]*)""")
_TITLES = {"user": ("users", "customers"), "item": ("items", "products", "catalogue", "catalog")}
# The share of a column's cells that may be unreadable, if the caller chose its kind.
_RARE = 0.1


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
            given = kinds.get(name) or chosen.get(fold(name))
            kind = given or infer_kind(column)
            if kind == "ignore":
                ignored.append(name)
            elif name in features:
                raise self.table.error(f"two columns are named {name!r}. Rename one.")
            else:
                width, tolerance = (widths or {}).get(fold(name)), _RARE if given else 1
                features[name] = read_feature(column, cast(Kind, kind), width, tolerance)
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
    source: TableLike,
    side: Side,
    columns: Columns,
    known: Ids,
    options: ReadOptions,
    *,
    numbered: bool,
) -> Attributes:
    """Opens a users or items table and reads its ids.

    Args:
        source: The table.
        side: Whom it describes.
        columns: The columns of the interactions.
        known: The ids of the interactions.
        options: Among them, the name of this table's id column.
        numbered: Whether the interactions gave their id column no name to look for.
    """
    name, key = columns.names[side], getattr(options, f"{side}s_id")
    header = key if isinstance(key, str) else name

    def fits(table: Table) -> bool:
        both = table.find(columns.user) and table.find(columns.item)
        return table.find(header) is not None and not both

    table = open_table(source, Wanted(f"{side}s", by_names([header]), fits, _TITLES[side]), options)
    if key is None:
        key = 0 if (numbered or not table.headed) and table.find(name) is None else name
    # A later table may go by the name in the interactions, as the frames that we give out do.
    column = table.find(key) or table.find(name)
    column = column or table.require(key, f"Name the column of {side} ids with {side}s_id=.")
    listed = read_ids(column, side, known)
    refuse_totals(column, listed, known)

    kept = listed.codes >= 0
    table.count("missing_ids", ~kept)
    if pd.Index(listed.codes[kept]).has_duplicates:
        copies = table.frame.map(as_text).duplicated().to_numpy() & kept
        table.count("repeats_merged", copies)
        kept &= ~copies
    table.notes["rows_read"] = len(table)
    table = table if kept.all() else replace(table, frame=table.frame[kept])
    column = Column(table, column.place)
    ids, positions = listed.where(kept).numbered()

    def repeated(cell: Any) -> str:
        earlier = table.row(int(np.argmax(positions == positions[np.argmax(repeats)])))
        return f"the id {quote(cell)} is also in {earlier}. Keep one row for each {side}."

    repeats = pd.Index(positions).duplicated()
    column.refuse(repeats, repeated)
    return Attributes(table, column, Ids.in_order(ids.values[positions]))


def read_feature(
    column: Column, kind: Kind, width: int | None = None, tolerance: float = _RARE
) -> Feature:
    """Reads a column as a feature.

    Args:
        column: The cells.
        kind: What they mean.
        width: The length that vectors must have; by default the commonest.
        tolerance: The share of cells that may be unreadable. They are counted, and missing.
    """
    if kind == "number":
        option = f"features={{{column.name!r}: 'category'}}"
        remedy = f"Correct it, or give the column another kind, as in {option}."
        return Feature(kind, read_numbers(column, remedy, tolerance))
    if kind == "vector":
        return Feature(kind, _read_vectors(column, width, tolerance))
    if kind == "tags":
        # Where bars join the tags, a comma is a part of one.
        bars = any(isinstance(cell, str) and "|" in cell for cell in column.cells)
        texts = [_join_tags(cell, r"\|" if bars else "[,;，、]") for cell in column.cells]
    else:
        distinct = column.distinct()
        texts = distinct.texts.to_numpy(dtype=object)[distinct.codes].tolist()
    return Feature(kind, np.array([_tidy(text) for text in texts], dtype=object))


def _tidy(text: str) -> str:
    """Evens out what depends on the system that saved a text: accents, spaces and line ends."""
    text = unicodedata.normalize("NFC", text).replace("\u00a0", " ")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _join_tags(cell: Any, marks: str) -> str:
    if isinstance(cell, set | frozenset):
        tags = sorted(map(as_text, cell))
    elif is_list(cell):
        tags = [as_text(tag) for tag in cell]
    elif (text := as_text(cell)).startswith("[") and text.endswith("]") and "|" not in text:
        # This is how pandas and JSON spell a list in a file.
        tags = ["".join(groups) for groups in _LISTED.findall(text[1:-1])]
    else:
        tags = re.split(marks, text)
    return "|".join(tag.strip().replace("|", "/") for tag in tags if tag.strip())


def _as_vector(cell: Any) -> np.ndarray | None:
    if not is_list(cell):
        text = as_text(cell)
        cell = [] if re.fullmatch(GAP, text, re.I) else re.findall(r"[^\s,;|()\[\]]+", text)
    try:
        return finite_float32(np.asarray(cell, dtype=np.float64).ravel())
    except (TypeError, ValueError):
        return None


def _read_vectors(column: Column, width: int | None, tolerance: float) -> np.ndarray:
    vectors = [_as_vector(cell) for cell in column.cells]
    lengths = np.array([-1 if vector is None else len(vector) for vector in vectors], dtype=int)
    width = width or int(np.bincount(lengths[lengths > 0], minlength=1).argmax())

    def problem(cell: Any) -> str:
        if (vector := _as_vector(cell)) is None:
            return f"{quote(cell)} is not a vector. Write it as [0.1, 0.2]."
        return f"the vector has {len(vector)} numbers, not {width}. Use one length."

    column.tolerate((lengths != 0) & (lengths != width), problem, tolerance)
    if not width:
        raise column.error("it has no vectors. Fill it in, or give it the kind 'ignore'.")
    values = np.full((len(vectors), width), np.nan, dtype=np.float32)
    for row in np.flatnonzero(lengths == width):
        values[row] = vectors[row]
    values[np.isnan(values).any(axis=1)] = np.nan
    return values
