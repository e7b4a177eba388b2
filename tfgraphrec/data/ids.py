"""The mapping between the caller's ids and positions in arrays."""

import uuid
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tfgraphrec.data.rows import read_only
from tfgraphrec.errors import DataError
from tfgraphrec.files.codes import WORD_BYTES, as_words, encode

# From here on, neighbouring integers share one float64.
_EXACT_FLOATS = 2**53


class Ids:
    """An immutable vocabulary of ids. The ids 42, 42.0 and "42" are one id.

    Args:
        ids: Strings or integers, in any order and with repeats. They are sorted, whole numbers
            first, so that positions do not depend on the order of rows.

    Attributes:
        values: The ids as given, by position: int64 if all are integers, otherwise objects.

    Example:
        >>> Ids([7, 3, 7]).positions(["7", 3.0, "x"]).tolist()
        [1, 0, -1]
    """

    values: np.ndarray

    def __init__(self, ids: Any = ()) -> None:
        self.values = read_only(sort_ids(_required(ids))[0])

    @classmethod
    def in_order(cls, values: np.ndarray) -> "Ids":
        """Returns the vocabulary in which the distinct ids `values` keep their positions."""
        ids = object.__new__(cls)
        ids.values = read_only(_narrowed(values))
        return ids

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return f"Ids({np.array2string(self.values, separator=', ', threshold=6)})"

    @cached_property
    def keys(self) -> np.ndarray:
        """The ids as an object array of strings, which is how an export knows them."""
        return _keys(self.values)

    def positions(self, ids: Any) -> np.ndarray:
        """Returns the int32 position of each id, or -1 where it is unknown or missing."""
        codes, distinct = factorize(ids)
        return np.append(self._find(distinct), -1).astype(np.int32)[codes]

    def extended(self, ids: Any) -> "Ids":
        """Returns this vocabulary followed by those of `ids` that it lacks, sorted."""
        distinct = _required(ids)
        unseen, _ = sort_ids(distinct[self._find(distinct) < 0])
        if not len(unseen):
            return self
        if not len(self):
            return Ids.in_order(unseen)
        # New ids take the type of the old ones where nothing is lost by it.
        if self.values.dtype == np.int64:
            unseen = integers_if_exact(unseen)
        elif pd.api.types.infer_dtype(self.values) == "string":
            unseen = _keys(unseen)
        return Ids.in_order(np.concatenate([self.values, unseen]))

    def _find(self, distinct: np.ndarray) -> np.ndarray:
        if self.values.dtype == distinct.dtype == np.int64:
            return self._by_value.get_indexer(pd.Index(distinct))
        return self._by_key.get_indexer(pd.Index(_keys(distinct), dtype=object))

    @cached_property
    def _by_value(self) -> pd.Index:
        return pd.Index(self.values)

    @cached_property
    def _by_key(self) -> pd.Index:
        return pd.Index(self.keys, dtype=object)


def factorize(ids: Any) -> tuple[np.ndarray, np.ndarray]:
    """Returns each id's code and the ints or strings coded; -1 codes what cannot be an id."""
    try:
        codes, found = encode(_as_array(ids))
    except (TypeError, ValueError, NotImplementedError):
        raise DataError("Ids must be strings or integers, one to a cell.") from None
    distinct = np.asarray(found)
    if distinct.dtype.kind == "i":
        return codes, distinct.astype(np.int64)
    if distinct.dtype.kind == "f":
        exact = 2 ** (np.finfo(distinct.dtype).nmant + 1)
        valid = (np.abs(distinct) < exact) & (distinct == np.floor(distinct))
        distinct = distinct[valid].astype(np.int64)
    else:
        if pd.api.types.infer_dtype(distinct) != "string":
            distinct = np.array([_as_id(value) for value in found], dtype=object)
        valid = distinct != ""
        distinct = _narrowed(distinct[valid].astype(object))
    if not valid.all():
        codes = np.append(np.where(valid, np.cumsum(valid) - 1, -1), -1)[codes]
    return codes, distinct


def why_not_an_id(value: Any) -> str:
    """Explains why `factorize` refused a value, with the remedy."""
    if pd.isna(value) or value in ("", b""):
        return "the id is missing. Fill it in or remove the row."
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return f"{value} is a float that has lost digits. Read the ids as text or as integers."
    return f"{value} is not an id. Ids are strings or integers."


def integers_if_exact(values: np.ndarray) -> np.ndarray:
    """Returns int64 ids if each is the plain spelling of one, and otherwise `values`."""
    if values.dtype == np.int64:
        return values
    numbers = parse_integers(pa.array(_keys(values), pa.large_string()))
    return values if numbers is None else numbers


def parse_integers(texts: pa.Array | pa.ChunkedArray) -> np.ndarray | None:
    """Returns int64 numbers if each text is the plain spelling of one."""
    try:
        # A cast that fails is slow, and most that would are found out by their first ids.
        texts[:100].cast(pa.int64())
        numbers = texts.cast(pa.int64())
    except pa.ArrowInvalid:
        return None
    # Arrow also reads 007, -0 and 0x7, all of which sort before "1".
    doubtful = pc.less(texts, pa.scalar("1", texts.type))
    plain = numbers.filter(doubtful).cast(texts.type).equals(texts.filter(doubtful))
    return numbers.to_numpy() if plain else None


def sort_ids(distinct: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sorts ids in one order, whether whole numbers come as integers or as text.

    Returns:
        The sorted ids, and the int32 position among them of each one given.
    """
    first = np.ones(len(distinct), dtype=bool)
    if distinct.dtype == np.int64:
        order = np.argsort(distinct)
    else:
        keys = pa.array(_keys(distinct), pa.large_string())
        order = _order(keys, np.array([isinstance(value, str) for value in distinct], dtype=bool))
        # 42 and "42" are now neighbours, and the integer stands for both.
        keys = keys.take(order)
        first[1:] = pc.not_equal(keys[1:], keys[:-1]).to_numpy(zero_copy_only=False)
    positions = np.empty(len(distinct), dtype=np.int32)
    positions[order] = np.cumsum(first) - 1
    return _narrowed(distinct[order[first]]), positions


def _as_array(ids: Any) -> Any:
    if isinstance(ids, Ids):
        return ids.values
    if isinstance(ids, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return ids
    if isinstance(ids, np.ndarray):
        return np.atleast_1d(ids)
    # NumPy's own choice of type would turn [1, "a"] into text and large integers into floats.
    return np.fromiter([ids] if pd.api.types.is_scalar(ids) else ids, dtype=object)


def _as_id(value: Any) -> int | str:
    """Returns the plain int or str that `value` stands for, or "" if it cannot be an id."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, str | uuid.UUID):
        return str(value)
    if isinstance(value, float | np.floating):
        return int(value) if abs(float(value)) < _EXACT_FLOATS and value == int(value) else ""
    if isinstance(value, Decimal):
        # Databases hand over their NUMERIC keys in this type.
        return int(value) if value.is_finite() and value == int(value) else ""
    return int(value) if pd.api.types.is_integer(value) else ""


def _required(ids: Any) -> np.ndarray:
    ids = _as_array(ids)
    codes, distinct = factorize(ids)
    if (codes < 0).any():
        at = int(np.argmin(codes))
        raise DataError(f"Ids, position {at}: {why_not_an_id(np.asarray(ids)[at])}")
    return distinct


def _keys(values: np.ndarray) -> np.ndarray:
    return np.fromiter(map(str, values.tolist()), dtype=object, count=len(values))


def _order(keys: pa.Array, is_text: np.ndarray) -> np.ndarray:
    whole = pc.match_substring_regex(keys, r"^-?[0-9]{1,18}$")
    # The first bytes, compared as a number, spare most of the slow comparisons of text.
    starts = pc.binary_slice(keys.view(pa.large_binary()), 0, WORD_BYTES).view(keys.type)
    by = {
        "number": pc.if_else(whole, keys, None).cast(pa.int64()),
        "start": as_words(starts, b"\0").view(">u8").astype(np.uint64),
        "key": keys,
        "text": is_text,
    }
    batch = pa.RecordBatch.from_pydict(by)
    return pc.sort_indices(batch, [(name, "ascending") for name in by]).to_numpy()


def _narrowed(values: np.ndarray) -> np.ndarray:
    """Returns int64 ids if `values` holds only integers that fit."""
    # Asking about the first id spares a walk through a million strings.
    if all(pd.api.types.infer_dtype(part) in ("integer", "empty") for part in (values[:1], values)):
        try:
            return values.astype(np.int64)
        except OverflowError:
            pass
    return values
