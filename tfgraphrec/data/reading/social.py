"""The table of who follows whom."""

import re

import numpy as np

from tfgraphrec.data.ids import Ids
from tfgraphrec.data.reading.id_columns import IdColumn, read_ids
from tfgraphrec.files.layout import Wanted, by_names, by_position
from tfgraphrec.files.opening import open_table
from tfgraphrec.files.options import ReadOptions
from tfgraphrec.files.table import Column, Table, TableLike, as_text, fold, listing

_TITLES = ("social", "links", "follows", "followers", "friends", "friendships", "trust")
_FOLLOWER = "follower|source|src|from|trust[eo]r"
_FOLLOWED = "followed|followee|following|follows|target|dst|to|friend|trustee"
_ROW_NUMBER = re.compile(r"(row|link|edge|follow|friendship)?(id|no|number|index|key)|row|#|pk")
_REMEDY = "Name the columns of follower and followed with follower= and followed=."


def read_social(
    source: TableLike, known: Ids, options: ReadOptions
) -> tuple[Table, list[IdColumn]]:
    """Returns a table of links, and the followers and those followed in its complete rows."""
    names = [key for key in (options.follower, options.followed) if isinstance(key, str)]
    locate = by_names(names) if names else by_position(lambda x: known.positions([x])[0] >= 0)

    def fits(table: Table) -> bool:
        return all(map(table.find, names)) if names else _by_name(table) is not None

    table = open_table(source, Wanted("social", locate, fits, _TITLES), options)
    chosen = _by_option(table)
    keys = chosen or _by_name(table) or _by_place(table, known)
    columns = [table.require(key, _REMEDY) for key in keys]
    for column in [] if chosen else columns:
        if _ROW_NUMBER.fullmatch(fold(column.name)) and _counts_rows(column):
            raise column.error(f"it counts the rows, so it may not be users. {_REMEDY}")
    if columns[0].place == columns[1].place:
        raise table.error(f"follower and followed are the same column. {_REMEDY}")
    ends = [read_ids(column, "user", known) for column in columns]
    kept = (ends[0].codes >= 0) & (ends[1].codes >= 0)
    table.count("missing_ids", ~kept)
    return table, [end.where(kept) for end in ends]


def _places(table: Table) -> list[int]:
    # An index that pandas saved comes first, and has no name.
    return list(range(table.names[:1] in ([""], ["Unnamed: 0"]), len(table.names)))


def _counts_rows(column: Column) -> bool:
    first = [as_text(cell) for cell in column.cells.iloc[:100]]
    return len(first) > 3 and any(first == [str(n + x) for n in range(len(first))] for x in (0, 1))


def _by_option(table: Table) -> list[str | int] | None:
    keys = [table.options.follower, table.options.followed]
    given = [key for key in keys if key is not None]
    if len(given) != 1:
        return given or None
    place = table.require(given[0], _REMEDY).place
    others = [other for other in _places(table) if other != place]
    if len(others) != 1:
        raise table.error(f"its columns are {listing(table.names)}. {_REMEDY}")
    return [others[0] if key is None else key for key in keys]


def _by_name(table: Table) -> list[int] | None:
    def called(words: str) -> list[int]:
        pattern = f"(user)?({words})(user)?(id|name)?"
        return [at for at, name in enumerate(table.names) if re.fullmatch(pattern, fold(name))]

    follower, followed = called(_FOLLOWER), called(_FOLLOWED)
    # Beside "follower" or "friend", "user" is the other end, and so is the only other column.
    others = [at for at in _places(table) if at not in follower + followed]
    other = others if len(others) == 1 else called("user")
    ends = [follower or other, followed or other]
    return ends[0] + ends[1] if ends[0] != ends[1] and list(map(len, ends)) == [1, 1] else None


def _by_place(table: Table, known: Ids) -> list[int]:
    """Returns the first two columns, unless a header leaves room for doubt."""
    places = _places(table)
    if len(places) < 2:
        raise table.error("it needs two columns, follower and followed.")
    if table.headed and len(places) > 2 and len(table):
        columns = [Column(table, place) for place in places[:2]]
        strangers = any(np.all(known.positions(x.distinct().texts) < 0) for x in columns)
        if strangers or _counts_rows(columns[0]) or _ROW_NUMBER.fullmatch(fold(columns[0].name)):
            raise table.error(
                f"the first two of {listing(table.names)} may not be users. {_REMEDY}"
            )
    return places[:2]
