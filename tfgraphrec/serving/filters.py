"""Rules about the items' features, written as text so that one input holds any number of them.

    category=tea        any of the values given for a category or tags column
    price>=2, price<=5  bounds on a number
    max_per:brand=2     at most so many items with one value of a category

All columns must agree. A rule that fits no column lets no item through.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import tensorflow as tf

from tfgraphrec.data import Data
from tfgraphrec.errors import DataError
from tfgraphrec.graph.ragged import Ragged, pair_keys, where
from tfgraphrec.graph.vocabulary import lookup, split_values, string_table
from tfgraphrec.layers.tracing import Slots
from tfgraphrec.options import check_count

_NUMBER = r"-?\d{1,40}(\.\d{1,60})?(e[-+]?\d{1,2})?"


def filterable(data: Data) -> dict[str, str]:
    """The kind of each item feature that rules can be about."""
    kinds = {name: feature.kind for name, feature in data.item_features.items()}
    return {name: x for name, x in kinds.items() if x in ("category", "tags", "number")}


def as_rules(data: Data, tag: Any, conditions: Any, max_per: Any) -> tuple[str, ...]:
    """Python's `tag=`, `where=` and `max_per=` as text."""
    kinds, rules = filterable(data), []
    known = f"The items' columns that rules can use are {kinds}."
    if tag is not None and not (isinstance(tag, str) and not tag):
        prefixes = tuple(f"{name}=" for name, kind in kinds.items() if kind != "number")
        if not isinstance(tag, str) or not tag.startswith(prefixes):
            raise DataError(
                f'tag must be one "column=value"; got {tag!r}. where= takes more. {known}'
            )
        rules.append(tag)
    for option, given in (("where", conditions), ("max_per", max_per)):
        if not isinstance(given, Mapping | None) or set(given or ()) - set(kinds):
            raise DataError(f"{option} takes a dict by item column; got {given!r}. {known}")
    for name, wanted in (conditions or {}).items():
        if rules and rules[0] == tag and tag.startswith(f"{name}="):
            raise DataError(f"tag= and where= are both about {name!r}. Give it in where= alone.")
        rules += _bounds(name, wanted) if kinds[name] == "number" else _values(name, wanted)
    for name, most in (max_per or {}).items():
        if kinds[name] != "category":
            raise DataError(f"max_per needs a category, and {name!r} has the kind {kinds[name]!r}.")
        rules.append(f"max_per:{name}={min(check_count('max_per', most), 10**6)}")
    return tuple(rules)


def _values(name: str, wanted: Any) -> list[str]:
    values = list(wanted) if pd.api.types.is_list_like(wanted) else [wanted]
    if isinstance(wanted, tuple | Mapping) or not all(
        isinstance(x, str | int | np.integer) for x in values
    ):
        raise DataError(
            f"{name!r} is no number, so where= takes a value or a list; got {wanted!r}."
        )
    return [f"{name}={value}" for value in values or [""]]


def _bounds(name: str, wanted: Any) -> list[str]:
    bounds = wanted if isinstance(wanted, tuple) else (wanted, wanted)
    numeric = all(x is None or (pd.api.types.is_number(x) and x == x) for x in bounds)
    if len(bounds) != 2 or not numeric or wanted is None:
        raise DataError(
            f"{name!r} is a number, so where= takes one, or (low, high); got {wanted!r}."
        )
    sides = zip((">=", "<="), bounds, strict=True)
    return [
        f"{name}{sign}{np.clip(float(x), -3e38, 3e38):.9e}" for sign, x in sides if x is not None
    ]


class Columns(NamedTuple):
    """
    Attributes:
        tagged: For each "column=value", its `item`s.
        column: For each of those, which column it is of.
        numbers: [1 + R, I], after a row of NaN for unknown columns.
        categories: [M, I], the number of each item's value, or -1.
    """

    tagged: Ragged
    column: tf.Tensor
    numbers: tf.Tensor
    categories: tf.Tensor


class Filters(tf.Module):
    """Applies such rules. Each list has its own, in the field `rule` of a `Ragged`."""

    def __init__(self, data: Data) -> None:
        super().__init__()
        kinds, size = filterable(data), len(data.item_ids)
        values = {name: data.item_features[name].values for name in kinds}
        named = {x: [name for name in kinds if kinds[name] == x] for x in ("number", "category")}
        tags = [np.array([], object)]
        items = [np.zeros(0, np.int32)]
        columns = [np.zeros(0, np.int32)]
        for number, name in enumerate(kinds):
            if kinds[name] != "number":
                rows, pieces = split_values(kinds[name], tf.constant(values[name], tf.string))
                tags.append((f"{name}=" + pieces).numpy())
                items.append(rows.numpy())
                columns.append(np.full(len(rows), number, np.int32))
        tag, distinct = pd.factorize(np.concatenate(tags))
        order = np.argsort(tag, kind="stable")
        self.tags, self.columns = string_table(distinct), string_table(list(kinds))
        self.numbers, self.categories = map(string_table, named.values())
        codes = [
            np.where(values[x] == "", -1, pd.factorize(values[x])[0]) for x in named["category"]
        ]
        self._slots = Slots()
        self._slots.write(
            Columns(
                # The first list stays empty, for unknown values.
                Ragged.group(tag[order] + 1, len(distinct) + 1, item=np.concatenate(items)[order]),
                np.append(
                    np.int32(-1), np.concatenate(columns)[np.unique(tag, return_index=True)[1]]
                ),
                np.array(
                    [np.full(size, np.nan), *(values[x] for x in named["number"])], np.float32
                ),
                np.array(codes, np.int32).reshape(-1, size),
            )
        )

    def allowed(self, rules: Ragged) -> tf.Tensor:
        """[B, I]: which items each list's rules let through."""
        columns, text, owner = self._slots.read(), rules.fields["rule"], rules.owners
        tag, count = lookup(self.tags, text) + 1, tf.size(rules.lengths)
        is_bound = tf.strings.regex_full_match(text, f"(?s).*[<>]={_NUMBER}") & (tag == 0)
        at = where(~is_bound & (self._limits(text)[0] < 0))
        tag, size = tf.gather(tag, at), tf.shape(columns.numbers)[1]
        named = lookup(self.columns, tf.strings.regex_replace(tf.gather(text, at), "(?s)=.*", ""))
        column = tf.where(tag > 0, tf.gather(columns.column, tag), named)
        groups, group = tf.unique(pair_keys(tf.gather(owner, at), column + 1))
        tagged = columns.tagged.take(tag)
        cells = tf.stack([tf.gather(group, tagged.owners), tagged.fields["item"]], 1)
        lacks = tf.scatter_nd(cells, tf.ones_like(cells[:, 0]), [tf.size(groups), size]) == 0

        bounds = tf.boolean_mask(text, is_bound)
        name = tf.strings.regex_replace(bounds, f"[<>]={_NUMBER}$", "")
        bound = tf.strings.to_number(tf.strings.regex_replace(bounds, "(?s)^.*=", ""))[:, None]
        values = tf.gather(columns.numbers, lookup(self.numbers, name) + 1)
        upper = tf.strings.regex_full_match(bounds, f"(?s).*<={_NUMBER}")[:, None]
        outside = ~tf.where(upper, values <= bound, values >= bound)
        owners = tf.concat(
            [tf.cast(groups // 2**32, tf.int32), tf.boolean_mask(owner, is_bound)], 0
        )
        faults = tf.cast(tf.concat([lacks, outside], 0), tf.int32)
        return tf.math.unsorted_segment_sum(faults, owners, count) == 0

    def limits(self, rules: Ragged) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """For each limit that the rules set: its list, the items' values [L, I], and the limit."""
        column, most = self._limits(rules.fields["rule"])
        at = where(column >= 0)
        values = tf.gather(self._slots.read().categories, tf.gather(column, at))
        return tf.gather(rules.owners, at), values, tf.gather(most, at)

    def _limits(self, text: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        text = tf.where(
            tf.strings.regex_full_match(text, r"(?s)max_per:.*=[1-9]\d{0,8}"), text, "=0"
        )
        column = lookup(self.categories, tf.strings.regex_replace(text, r"^max_per:|=\d+$", ""))
        most = tf.strings.to_number(tf.strings.regex_replace(text, "(?s)^.*=", ""), tf.int32)
        return tf.where(most > 0, column, -1), most
