"""Raw feature values to weighted attribute tokens, in TensorFlow so that exports take raw input."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

from tfgraphrec.data import Feature
from tfgraphrec.graph.ragged import Ragged

_NUMBER_BINS = 8
# The most frequent are kept. Rarer ones are too rare to learn, and each costs an embedding.
_MOST_TOKENS = {"category": 200_000, "tags": 200_000, "text": 30_000}


def string_table(keys: Sequence[str] | np.ndarray) -> tf.lookup.experimental.MutableHashTable:
    """Maps each key to its position and all else to -1.

    A static table would put its keys in `saved_model.pb`, and a file-backed one mis-maps keys
    that contain a line break.
    """
    table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    table.insert(tf.constant(keys, tf.string), tf.range(len(keys), dtype=tf.int64))
    return table


def lookup(table: tf.lookup.experimental.MutableHashTable, keys: tf.Tensor) -> tf.Tensor:
    """The int32 positions of `keys` in a `string_table`, with the shape that tracing loses."""
    return tf.ensure_shape(tf.cast(table.lookup(keys), tf.int32), keys.shape)


def split_values(kind: str, values: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The words, tags or categories in `values` [N], and the row that each came from."""
    if kind == "category":
        rows, pieces = tf.range(tf.size(values)), values
    else:
        if kind == "text":
            values = tf.strings.lower(values, encoding="utf-8")
            # These scripts put no space between words, so each character stands for one.
            values = tf.strings.regex_replace(
                values, r"(\p{Han}|\p{Hiragana}|\p{Katakana}|\p{Thai})", r"|\1|"
            )
            values = tf.strings.regex_replace(values, r"[^\pL\pN\pM_]+", "|")
        split = tf.raw_ops.StringSplitV2(input=values, sep="|")
        rows, pieces = tf.cast(split.indices[:, 0], tf.int32), split.values
    pieces = tf.strings.strip(pieces)
    present = tf.where(pieces != "")[:, 0]
    return tf.gather(rows, present), tf.gather(pieces, present)


@dataclasses.dataclass(frozen=True)
class Field:
    """What one feature's values mean.

    Attributes:
        labels: The name of each token: a word, a tag, a range of numbers or a vector's axis.
        numbers: Text: each word's inverse document frequency. Binned numbers: the bins' inner
            bounds. Plain numbers: the largest magnitude.
    """

    name: str
    kind: str
    labels: list[str]
    numbers: list[float]

    @classmethod
    def learn(cls, name: str, feature: Feature, plain: bool) -> "Field":
        kind, values = feature.kind, feature.values
        if kind == "vector":
            return cls(name, kind, [str(axis) for axis in range(values.shape[1])], [])
        if kind == "number":
            known = values[np.isfinite(values)]
            if plain or not len(known):
                return cls(name, kind, ["any"], [float(np.abs(known).max(initial=0)) or 1.0])
            cuts = np.quantile(known, np.arange(_NUMBER_BINS) / _NUMBER_BINS, method="lower")
            distinct = np.unique(known)
            bounds = (distinct if len(distinct) <= _NUMBER_BINS else np.unique(cuts)).tolist()
            # The shortest text that tells each float32 from its neighbours.
            texts = [str(np.float32(bound)).removesuffix(".0") for bound in bounds]
            ranges = [f"{low} to <{high}" for low, high in itertools.pairwise(texts)]
            return cls(name, kind, [*ranges, f"{texts[-1]}+"], bounds[1:])
        rows, pieces = split_values(kind, tf.constant(values, tf.string))
        uses = pd.DataFrame({"row": rows.numpy(), "piece": pieces.numpy()}).drop_duplicates()
        counts = uses["piece"].value_counts().sort_index().nlargest(_MOST_TOKENS[kind])
        rarity = np.log((1 + len(values)) / (1 + counts)) + 1 if kind == "text" else []
        return cls(name, kind, [piece.decode() for piece in counts.index], list(rarity))

    def extended(self, other: "Field", forget: bool) -> "Field":
        """Adds the words, tags or categories that only `other` has; old tokens keep their sense."""
        if self.kind not in _MOST_TOKENS:
            return self
        if forget:  # A rare value, such as a surname, is part of someone's record.
            kept = pd.Index(self.labels, dtype=object).isin(other.labels)
            labels = list(itertools.compress(self.labels, kept))
            numbers = list(itertools.compress(self.numbers, kept))
            return Field(self.name, self.kind, labels, numbers)
        new = np.flatnonzero(~pd.Index(other.labels, dtype=object).isin(self.labels))
        numbers = [other.numbers[token] for token in new] if other.numbers else []
        labels = [other.labels[token] for token in new]
        return Field(self.name, self.kind, self.labels + labels, self.numbers + numbers)


class Vocabulary(tf.Module):
    """The attribute tokens of one side, and the function from raw values to them.

    By default each feature has unit length, so none drowns the others: a number falls into a
    quantile bin, text is weighted by TF-IDF, and tags and vectors are normalised. With `plain`,
    as in the papers, a tag or word counts 1, a number is divided by the largest one seen, and a
    vector stays as it is. A missing or unknown value gives no token.
    """

    def __init__(self, fields: Sequence[Field], plain: bool) -> None:
        super().__init__()
        self.fields = tuple(fields)
        self.plain = plain
        self.size = sum(len(field.labels) for field in fields)
        self._tables = [string_table(field.labels) for field in fields]
        self._numbers = [
            tf.Variable(np.array(field.numbers, np.float32), trainable=False) for field in fields
        ]

    @classmethod
    def learn(cls, features: Mapping[str, Feature], plain: bool) -> "Vocabulary":
        return cls([Field.learn(name, features[name], plain) for name in features], plain)

    def extended(self, features: Mapping[str, Feature], forget: bool = False) -> "Vocabulary":
        fields = [
            field.extended(Field.learn(field.name, features[field.name], self.plain), forget)
            for field in self.fields
        ]
        return Vocabulary(fields, self.plain)

    @property
    def tokens(self) -> pd.MultiIndex:
        """The feature and value of each token."""
        pairs = [(field.name, label) for field in self.fields for label in field.labels]
        return pd.MultiIndex.from_tuples(pairs, names=["feature", "value"])

    def raw(self, features: Mapping[str, Feature]) -> list[np.ndarray]:
        """The values of `features` in the order that `encode` takes."""
        return [features[field.name].values for field in self.fields]

    def specs(self) -> list[tf.TensorSpec]:
        """The shapes and types that `encode` takes."""
        return [
            tf.TensorSpec(
                [None, len(field.labels)] if field.kind == "vector" else [None],
                tf.float32 if field.kind in ("number", "vector") else tf.string,
            )
            for field in self.fields
        ]

    def encode(self, values: Sequence[Any], count: tf.Tensor) -> Ragged:
        """The attributes of `count` nodes, from one tensor of raw values per field.

        Each has a `token`, a `value`, and a `slot` that is the same for the tokens that only
        make sense together: the words of a text, or the axes of a vector.
        """
        if not values:
            return self.blank(count)
        parts = []
        offset = 0
        for number, (field, raw) in enumerate(zip(self.fields, values, strict=True)):
            rows, tokens, weights = self._encode_field(number, raw, count)
            whole = field.kind in ("text", "vector")
            slots = offset + (tf.zeros_like(tokens) if whole else tokens)
            parts.append((rows, offset + tokens, weights, slots))
            offset += len(field.labels)
        rows, token, value, slot = (tf.concat(part, 0) for part in zip(*parts, strict=True))
        if len(parts) > 1:
            order = tf.argsort(rows, stable=True)
            rows, token, value, slot = (tf.gather(x, order) for x in (rows, token, value, slot))
        return Ragged.group(rows, count, token=token, value=value, slot=slot)

    def blank(self, count: tf.Tensor) -> Ragged:
        """The attributes of `count` nodes about which nothing is known."""
        none = tf.zeros([0], tf.int32)
        return Ragged.group(none, count, token=none, value=tf.zeros([0]), slot=none)

    def _encode_field(self, number: int, raw: Any, count: tf.Tensor) -> tuple[tf.Tensor, ...]:
        field, numbers = self.fields[number], tf.convert_to_tensor(self._numbers[number])
        if field.kind == "number":
            rows = tf.cast(tf.where(tf.math.is_finite(raw))[:, 0], tf.int32)
            known = tf.gather(raw, rows)
            if field.labels == ["any"]:
                return rows, tf.zeros_like(rows), tf.clip_by_value(known / numbers, -1, 1)
            bins = tf.reduce_sum(tf.cast(known[:, None] >= numbers, tf.int32), 1)
            return rows, bins, tf.ones_like(known)
        if field.kind == "vector":
            cells = tf.cast(tf.where(tf.math.is_finite(raw) & (raw != 0)), tf.int32)
            rows, tokens = cells[:, 0], cells[:, 1]
            # The clip keeps squares and products inside float32.
            weights = tf.clip_by_value(tf.gather_nd(raw, cells), -1e6, 1e6)
        else:
            rows, pieces = split_values(field.kind, tf.convert_to_tensor(raw, tf.string))
            tokens = tf.cast(lookup(self._tables[number], pieces), tf.int64)
            size = max(len(field.labels), 1)
            keys = tf.boolean_mask(tf.cast(rows, tf.int64) * size + tokens, tokens >= 0)
            keys, _, repeats = tf.unique_with_counts(keys)
            rows, tokens = tf.cast(keys // size, tf.int32), tf.cast(keys % size, tf.int32)
            weights = tf.ones_like(tokens, tf.float32)
            if field.kind == "text" and not self.plain:
                weights = tf.sqrt(tf.cast(repeats, tf.float32)) * tf.gather(numbers, tokens)
        if not self.plain:
            length = tf.sqrt(tf.math.unsorted_segment_sum(weights**2, rows, count))
            weights = tf.math.divide_no_nan(weights, tf.gather(length, rows))
        return rows, tokens, weights
