"""What was read, as a dict, as text and as HTML."""

import copy
import html
from typing import Any

import numpy as np

from tfgraphrec.data.columns import Side
from tfgraphrec.data.contents import Contents

_COUNTS = {
    "parts": "parts joined",
    "empty_files": "files without rows",
    "missing_ids": "rows without an id skipped",
    "outside_scale": "rows outside the scale skipped",
    "title_rows": "title rows skipped",
    "empty_rows": "empty rows skipped",
    "repeated_headers": "repeated headers skipped",
    "repeats_merged": "repeats merged",
    "self_links": "self-links skipped",
    "unlisted": "ids not listed",
}


def summarise(data: Contents) -> dict[str, Any]:
    """Returns the facts about some data, in types that JSON has."""
    rows, events = data.rows, data.recorded
    summary: dict[str, Any] = {
        "feedback": data.feedback,
        "columns": data.columns.names,
        "rows": len(rows),
        "users": len(data.user_ids),
        "items": len(data.item_ids),
        "users_with_rows": int(np.count_nonzero(np.bincount(rows.user))),
        "items_with_rows": int(np.count_nonzero(np.bincount(rows.item))),
        "links": len(data.links),
        "levels": [float(str(level)) for level in data.levels],
        "mean": float(rows.value.mean(dtype=np.float64)) if len(rows) else None,
        "positive": data.columns.positive,
        "time": time_span(data),
        "user_features": _features(data, "user"),
        "item_features": _features(data, "item"),
        "read": copy.deepcopy(data.notes),
    }
    if data.columns.event or data.columns.weight or len(events) > len(rows):
        summary["events"] = _events(data)
    return summary


def time_span(data: Contents) -> dict[str, Any] | None:
    """Returns the first and last time, and how many events have none."""
    times = data.recorded.time[data.recorded.time != 0]
    if not len(times):
        return None
    first, last = (str(np.datetime64(int(t), "s")) for t in (times.min(), times.max()))
    return {"first": first, "last": last, "unknown": len(data.recorded) - len(times)}


def as_text(summary: dict[str, Any]) -> str:
    """Returns a summary as a few lines for a terminal."""
    lines = [f"  {label:<15}{printable(text)}" for label, text in _lines(summary)]
    return "\n".join([_title(summary), *lines])


def as_html(summary: dict[str, Any]) -> str:
    """Returns a summary as a table for a notebook."""
    left = 'style="text-align:left"'
    rows = "".join(
        f"<tr><th {left}>{label}</th><td {left}>{html.escape(text)}</td></tr>"
        for label, text in _lines(summary)
    )
    return f"<div><strong>{_title(summary)}</strong><table>{rows}</table></div>"


def _events(data: Contents) -> dict[str, Any]:
    events = data.recorded
    facts: dict[str, Any] = {
        "count": len(events),
        "repeats": int(data.is_goal(events).sum()) - len(data.rows),
        "returns": int((events.weight <= 0).sum()),
    }
    if data.columns.event:
        counts = np.bincount(events.kind[events.kind >= 0], minlength=len(data.kinds))
        facts["kinds"] = dict(zip(data.kinds, counts.tolist(), strict=True))
        facts["goal"] = list(data.columns.goal or data.kinds)
    return facts


def _features(data: Contents, side: Side) -> dict[str, dict[str, Any]]:
    features: dict[str, dict[str, Any]] = {
        name: {"kind": feature.kind, "missing": int(feature.missing.sum())}
        for name, feature in data.features(side).items()
    }
    ignored = data.notes.get(f"{side}s", {}).get("ignored", [])
    return features | {name: {"kind": "ignore"} for name in ignored if name not in features}


def _title(summary: dict[str, Any]) -> str:
    noun = {"rating": "ratings", "label": "labelled rows", "implicit": "interactions"}
    return (
        f"Data: {summary['rows']:,} {noun[summary['feedback']]}, "
        f"{summary['users']:,} users, {summary['items']:,} items"
    )


def _lines(summary: dict[str, Any]) -> list[tuple[str, str]]:
    lines = [
        ("columns", ", ".join(f"{role}={name!r}" for role, name in summary["columns"].items()))
    ]
    levels, mean = summary["levels"], summary["mean"]
    if summary["feedback"] == "rating":
        text = f"{levels[0]:g} to {levels[-1]:g}, levels: {len(levels)}"
        text += "" if mean is None else f", mean: {mean:.2f}"
        text += "" if summary["positive"] is None else f", positive from {summary['positive']:g}"
        lines.append(("ratings", text))
    elif summary["feedback"] == "label" and mean is not None:
        lines.append(("labels", f"{mean:.1%} positive"))
    if events := summary.get("events"):
        counts = {"repeats": events["repeats"], "returns (weight 0 or less)": events["returns"]}
        parts = [f"{events['count']:,}", *(f"{name}: {n:,}" for name, n in counts.items() if n)]
        lines.append(("events", ", ".join(parts)))
        if kinds := events.get("kinds"):
            goal = dict.fromkeys(events["goal"], " (goal)")
            parts = [f"{kind or 'blank'}: {n:,}{goal.get(kind, '')}" for kind, n in kinds.items()]
            lines.append(("kinds", ", ".join(parts)))
    if time := summary["time"]:
        unknown = f", unknown: {time['unknown']:,}" if time["unknown"] else ""
        lines.append(("time", f"{time['first'][:10]} to {time['last'][:10]}{unknown}"))
    idle = {side: summary[side] - summary[f"{side}_with_rows"] for side in ("users", "items")}
    if any(idle.values()):
        lines.append(("without rows", ", ".join(f"{k}: {n:,}" for k, n in idle.items() if n)))
    for side in ("user", "item"):
        if features := summary[f"{side}_features"]:
            text = ", ".join(_feature(name, facts) for name, facts in features.items())
            lines.append((f"{side} features", text))
    if summary["links"]:
        lines.append(("social links", f"{summary['links']:,}"))
    for table, notes in summary["read"].items():
        # The line on events has counted the repeats of interactions.
        counted = {"repeats_merged": 0} if events and table == "interactions" else {}
        if remarks := _remarks(notes | counted):
            lines.append((table, ", ".join([f"rows read: {notes['rows_read']:,}", *remarks])))
    return lines


def _feature(name: str, facts: dict[str, Any]) -> str:
    missing = f", {facts['missing']:,} missing" if facts.get("missing") else ""
    return f"{name} ({'ignored' if facts['kind'] == 'ignore' else facts['kind']}{missing})"


def _remarks(notes: dict[str, Any]) -> list[str]:
    remarks = [f"{label}: {notes[key]:,}" for key, label in _COUNTS.items() if notes.get(key)]
    if notes.get("header") is False:
        remarks.append("no header")
    if notes.get("encoding", "utf-8") not in ("ascii", "utf-8", "utf-8-sig"):
        remarks.append(f"encoding: {notes['encoding']}")
    for key, label in (("sheet", "sheet"), ("other_sheets", "sheets not read")):
        if key in notes:
            remarks.append(f"{label}: {notes[key]}")
    for name, count in notes.get("unreadable", {}).items():
        remarks.append(f"unreadable cells in {name}: {count:,}")
    return remarks


def printable(text: str) -> str:
    """Keeps a line break or an escape code in a column's name away from the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
