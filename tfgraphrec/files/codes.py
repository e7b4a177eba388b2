"""Numbering the distinct values of a long column, which is most of the work of reading one."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

WORD_BYTES = 8

# UTF-8 has no use for this byte, so texts that are padded with it stay different.
_FILLER = b"\xff"


def encode(values: Any) -> tuple[np.ndarray, Any]:
    """Returns codes, with -1 for gaps, and the distinct values that they index, in any order."""
    if _are_small_integers(values):
        values = np.asarray(values)
        present = np.zeros(int(values.max()) + 1, dtype=bool)
        present[values] = True
        return (np.cumsum(present, dtype=np.int32) - 1)[values], np.flatnonzero(present)
    if isinstance(getattr(values, "array", None), pd.arrays.ArrowStringArray):
        texts = as_arrow(values)
        if len(texts) and not texts.null_count:
            return encode_texts(texts)
    return pd.factorize(values)


def encode_texts(texts: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """Returns codes and the distinct texts, in order of appearance. None may be null."""
    packed = _are_varied_and_short(texts)
    keys = pa.chunked_array([as_words(c, _FILLER) for c in texts.chunks]) if packed else texts
    coded = keys.dictionary_encode().combine_chunks()
    distinct = coded.dictionary
    if packed:
        padded = distinct.view(pa.binary(WORD_BYTES)).cast(pa.large_binary())
        distinct = pc.ascii_rtrim(padded.view(pa.large_string()), _FILLER)
    return coded.indices.to_numpy(), distinct


def as_words(texts: pa.Array, filler: bytes) -> np.ndarray:
    """Returns the bytes of each text, filled up to `WORD_BYTES`, as one uint64."""
    padded = pc.ascii_rpad(texts, WORD_BYTES, filler)
    return np.frombuffer(padded.buffers()[2] or b"", np.uint64, len(texts))


def as_arrow(cells: pd.Series | pd.Index) -> pa.ChunkedArray:
    """Returns the Arrow array that holds a column, without a copy."""
    return pa.table({"cells": cells.array})[0]


def _are_small_integers(values: Any) -> bool:
    """Tells whether a table with a place for every value would be smaller than a hash table."""
    plain = isinstance(values.dtype, np.dtype) and values.dtype.kind == "i" and values.ndim == 1
    return bool(plain and len(values) and values.min() >= 0 and values.max() < 2 * len(values))


def _are_varied_and_short(texts: pa.ChunkedArray) -> bool:
    """Tells whether to hash words, which is far quicker once the texts outgrow the cache."""
    varied = len(texts[:10_000].unique()) > 100
    return varied and pc.max(pc.binary_length(texts)).as_py() <= WORD_BYTES
