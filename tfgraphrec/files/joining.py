"""One table from several: the files of a folder or an archive, or the sheets of a workbook."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from tfgraphrec.errors import DataError
from tfgraphrec.files.layout import Wanted
from tfgraphrec.files.table import PART_BITS, Table, fold, listing, quote


def join(name: str, parts: Mapping[str, Table], wanted: Wanted, remedy: str) -> Table:
    """Returns the rows of all `parts` in turn. One may lack columns that are not `wanted`."""
    parts = {title: part for title, part in parts.items() if len(part)} or parts
    title, widest = max(parts.items(), key=lambda entry: len(entry[1].names))
    if len(parts) == 1:
        return replace(widest, name=name)
    names = {fold(column): column for column in widest.frame.columns}
    frames, notes = [], dict[str, Any]()
    for number, (other, part) in enumerate(parts.items()):
        own = list(map(fold, part.names))
        fits = set(own) == set(names) or (set(own) < set(names) and wanted.fits(part))
        same = part.names == widest.names
        if not (same or (fits and len(set(own)) == len(own))) or part.textual != widest.textual:
            raise DataError(
                f"{quote(title)} ({listing(widest.names, 6)}) and {quote(other)} "
                f"({listing(part.names, 6)}) differ in columns or format. {remedy}"
            )
        frame = part.frame if same else part.frame.set_axis([names[x] for x in own], axis=1)
        frames.append(frame.set_axis(frame.index + (number << PART_BITS)))
        for key, note in part.notes.items():
            notes[key] = notes.get(key, 0) + note if type(note) is int else notes.get(key, note)
    if len({tuple(map(str, frame.dtypes)) for frame in frames}) > 1 and not widest.textual:
        # Beside gaps, plain integers would become floats and lose digits.
        frames = [x.astype(dict.fromkeys(x.select_dtypes("int64"), "Int64")) for x in frames]
    frame = pd.concat(frames)
    frame = frame.fillna("") if widest.textual else frame
    notes["parts"] = len(parts)
    return replace(widest, name=name, frame=frame, notes=notes, parts=tuple(parts))
