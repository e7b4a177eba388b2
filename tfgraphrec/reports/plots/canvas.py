"""The look that all plots share."""

import io
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay distinct under colour blindness.
COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#332288", "#999933")
GREY = "#999999"

_STYLE: Any = {
    # "$5 to $10" is a price range, and "$\frac$" a title, not a formula.
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
    "axes.axisbelow": True,
    "grid.color": "#e5e5e5",
    "legend.frameon": False,
}
_LONGEST_LABEL = 36


class Picture(Figure):
    """A figure that pyplot does not hold on to, and that a notebook shows exactly once."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def styled() -> Any:
    """A decorator that draws in our style and leaves the caller's settings alone."""
    return matplotlib.rc_context(_STYLE)


def panels(count: int, width: float, height: float, **options: Any) -> tuple[Figure, list[Axes]]:
    """A row of `count` panels, each `width` by `height` inches."""
    figure = Picture(figsize=(count * width, height), layout="constrained")
    return figure, list(figure.subplots(1, count, squeeze=False, **options)[0])


def color(number: int) -> str:
    return COLORS[number % len(COLORS)]


def label(value: Any) -> str:
    """An id, a title or a name, on one short line."""
    text = "".join(c if c.isprintable() else " " for c in str(value))
    # A legend leaves out a label that starts with an underscore.
    text = f" {text}" if text.startswith("_") else text
    return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…"


def metric_title(metric: str) -> str:
    lower = metric.endswith(("loss", "rmse", "mae"))
    return f"{metric} ({'lower' if lower else 'higher'} is better)"
