"""Inferring what kind of feature a column is."""

import re
from typing import Any

import numpy as np
import pandas as pd

from tfgraphrec.files.numbers import GAP, is_number
from tfgraphrec.files.table import Column, Distinct, fold

KINDS = ("number", "category", "tags", "text", "vector", "ignore")

_TEXT_NAME = re.compile(r".*(title|description|summary|synopsis|abstract)|name|text|bio|plot")
_TAGS_NAME = re.compile(r".*(tags|genres|keywords|categories|interests)")
_LIST_NAME = re.compile(r".*(tag|genre|keyword|interest|topic|label)s?")
_CODE_NAME = re.compile(
    r"(?i:(^|.*[ _-])(id|(bar|post(al)?)?code|isbn[ _-]?\d*|ean|upc|gtin|sku|phone)|zip.*)"
    r"|.*[a-z](Id|ID|Code)"
)
_URL = r"(https?://|ftp://|www\.)\S*.*|\S+@\S+\.\w+|\S+\.(jpe?g|png|gif|webp)"
_DATE = r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[a-z]{3,9})[-/. ]\d\d(\d\d)?)([ T].*)?"
# In fewer rows than this, values that never repeat say nothing about a column.
_FEW_ROWS = 20


def is_list(cell: Any) -> bool:
    """Tells whether a cell holds several values."""
    return isinstance(cell, list | tuple | set | frozenset | np.ndarray)


def infer_kind(column: Column) -> str:
    """Returns one of `KINDS`, from the column's values and, where they leave a doubt, its name."""
    cells = column.cells
    # An index that pandas saved has no name, or this one.
    if re.fullmatch(r"|Unnamed: \d+", column.name) or cells.dtype.kind in "Mm":
        return "ignore"
    if not column.table.textual and cells.dtype.kind == "O":
        if any(isinstance(cell, dict) for cell in cells):
            return "ignore"
        if lists := [cell for cell in cells if is_list(cell)]:
            return "vector" if _are_vectors(lists) else "tags"
    if cells.dtype.kind in "iuf" and not _CODE_NAME.fullmatch(column.name):
        numeric = not isinstance(cells.dtype, pd.CategoricalDtype)
        return "ignore" if cells.isna().all() else "number" if numeric else "category"
    return _kind_of_text(column)


def _are_vectors(lists: list[Any]) -> bool:
    """Lists of numbers are vectors, unless they are short lists of integers such as tag ids."""
    lists = [cell for cell in lists if len(cell)]
    if not lists or not all(isinstance(x, int | float | np.number) for x in lists[0]):
        return False
    if any(isinstance(x, float | np.floating) for cell in lists[:100] for x in cell):
        return True
    return len({len(cell) for cell in lists}) == 1 and len(set(lists[0])) < len(lists[0])


def _are_lists(distinct: Distinct) -> bool:
    """Tells "Action, Comedy" from "Portland, OR" and from prose: a tag turns up in any place."""
    lists = [re.split(r"\s*[,;]\s*", text) for text in distinct.texts[:10_000]]
    first, later = {tags[0] for tags in lists}, [tag for tags in lists for tag in tags[1:]]
    return sum(tag in first for tag in later) > 0.4 * len(later) > 0


def _kind_of_text(column: Column) -> str:
    distinct = column.distinct()
    given = ~distinct.matches(GAP)
    rows = np.bincount(distinct.codes, minlength=len(given)) * given
    if not rows.any():
        return "ignore"

    def share(mask: np.ndarray) -> float:
        return float(rows[mask].sum() / rows.sum())

    name = fold(column.name)
    unique = rows.sum() >= _FEW_ROWS and given.sum() > 0.9 * rows.sum()
    if share(distinct.matches(_URL)) > 0.5 or share(distinct.matches(_DATE)) > 0.9:
        return "ignore"
    if _TEXT_NAME.fullmatch(name):
        return "text"
    if share(distinct.matches(r"\[[-+\d.e,\s]*\.[-+\d.e,\s]*\]")) > 0.5:
        return "vector"
    if (
        isinstance(column.cells.dtype, pd.CategoricalDtype)
        and not distinct.matches(r".*\|.*").any()
    ):
        return "category"
    if _CODE_NAME.fullmatch(column.name) or share(distinct.matches(r"0\d+")) > 0.02:
        return "ignore" if unique else "category"
    # Long digits with a check letter, as in 043965548X.
    if distinct.matches(r"\d{7,}[a-z]").any() and share(distinct.matches(r"\d{7,}[a-z]?")) > 0.9:
        return "ignore" if unique else "category"
    # A stray word among numbers is a slip, not a reason to make categories of them.
    if share(is_number(distinct)) >= 0.9:
        return "number"
    if _TAGS_NAME.fullmatch(name) or share(distinct.matches(r".*\|.*|\[.*\]")) > 0.05:
        return "tags"
    if share(distinct.matches(".*[,;].*")) > 0.05 and (
        _LIST_NAME.fullmatch(name) or _are_lists(distinct)
    ):
        return "tags"
    # Chinese and Japanese put no spaces between words.
    words = distinct.matches("(?s:.*\\s.*|.*[\u3040-\u9fff].*)")
    long = distinct.matches(r"(?s:(\S+\s+){5}.*)")
    if share(long) > 0.5 or (share(words) > 0.5 and given.sum() > max(0.5 * rows.sum(), _FEW_ROWS)):
        return "text"
    return "ignore" if unique else "category"
