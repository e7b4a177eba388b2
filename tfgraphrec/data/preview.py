"""What a person needs to spot a misread. It quotes real records, which a summary never does."""

import json
from typing import Any

import numpy as np
import pandas as pd

from tfgraphrec.data.columns import Side
from tfgraphrec.data.contents import Contents
from tfgraphrec.data.summary import printable, time_span


def describe(data: Contents, first: pd.DataFrame, count: int) -> dict[str, Any]:
    """Returns the facts for `Data.preview`, in types that JSON has. `first` is its first rows."""
    if (name := data.columns.time) is not None:
        dates = [str(np.datetime64(time, "s")) if time else None for time in first[name]]
        first = first.assign(**{name: dates})
    return {
        "first_rows": json.loads(first.to_json(orient="records", double_precision=6)),
        "busiest_users": _busiest(data, "user", count),
        "busiest_items": _busiest(data, "item", count),
        "time": time_span(data),
        "unused_columns": dict(data.unused_columns),
    }


def as_text(preview: dict[str, Any]) -> str:
    """Returns a preview as lines for a terminal."""
    lines = []
    if rows := preview["first_rows"]:
        table = pd.DataFrame(rows, dtype=object).fillna("").map(lambda x: printable(str(x)))
        text = table.rename(columns=printable).to_string(index=False)
        lines += ["First rows, as read:", *(f"  {line}" for line in text.splitlines())]
        for side in ("users", "items"):
            ids = (
                f"{x['id']} ({x['events']:,}, {x['share']:.1%})" for x in preview[f"busiest_{side}"]
            )
            lines.append(f"Busiest {side}: {', '.join(ids)}")
    if time := preview["time"]:
        lines.append(f"Time: {time['first']} to {time['last']} UTC")
    if unused := preview["unused_columns"]:
        names = (f"{name} (looks like {x}=)" if x else name for name, x in unused.items())
        lines.append(f"Columns not used: {', '.join(names)}")
    return "\n".join(map(printable, lines))


def _busiest(data: Contents, side: Side, count: int) -> list[dict[str, Any]]:
    events = pd.Series(np.bincount(getattr(data.recorded, side)))
    top = events[events > 0].nlargest(count)
    return [
        {"id": id_, "events": n, "share": n / len(data.recorded)}
        for id_, n in zip(data.ids(side).values[top.index].tolist(), top.tolist(), strict=True)
    ]
