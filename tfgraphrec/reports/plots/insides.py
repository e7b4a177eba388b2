"""What a model has learned: one picture for GMCF, one for GraphRec and one for TransGRec."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from tfgraphrec.data import Data
from tfgraphrec.errors import DataError
from tfgraphrec.models import GMCF, GraphRec, Recommender
from tfgraphrec.options import check_count
from tfgraphrec.reports.plots.canvas import COLORS, GREY, color, label, panels, styled

_MOST_POINTS = 3000


@styled()
def attribute_affinities(
    model: GMCF, user_feature: str | None = None, item_feature: str | None = None, most: int = 20
) -> Figure:
    """A heat map of which user attributes GMCF matches with which item attributes.

    Args:
        user_feature, item_feature: Show the values of just this feature.
        most: The most rows and columns. Those with the strongest matches stay.
    """
    _require(model, GMCF)
    table = model.attribute_affinities(user_feature, item_feature)
    if table.empty:
        raise DataError("The heat map needs a GMCF that reads both user and item features.")
    strength = table.abs().to_numpy()
    rows, columns = (
        np.sort(np.argsort(-strength.max(axis))[: check_count("most", most)]) for axis in (1, 0)
    )
    table, reach = table.iloc[rows, columns], strength.max()
    figure, (panel,) = panels(1, 3.6 + 0.32 * len(columns), 2.2 + 0.28 * len(rows))
    cells = panel.imshow(table, cmap="RdBu_r", vmin=-reach, vmax=reach, aspect="auto")
    panel.set_yticks(range(len(rows)), map(_attribute, table.index))
    slanted: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    panel.set_xticks(range(len(columns)), map(_attribute, table.columns), **slanted)
    panel.set_ylabel(f"user {label(user_feature or 'attribute')}")
    panel.set_xlabel(f"item {label(item_feature or 'attribute')}")
    panel.set_title("Who goes with what")
    figure.colorbar(cells, label="product of the two embeddings")
    return figure


@styled()
def attention(model: GraphRec, user: Any, title: str | None = None, most: int = 12) -> Figure:
    """The items and the friends that GraphRec attends to most, for one user.

    Args:
        title: An item feature to show in place of the items' ids.
        most: The most bars in a panel.
    """
    _require(model, GraphRec)
    table, data = model.attention(user), model.data
    if table.empty:
        raise DataError(f"User {user!r} has no items and no friends to attend to.")
    kinds = table.groupby("kind", sort=False)
    bars = min(kinds.size().max(), check_count("most", most))
    figure, axes = panels(len(kinds), 5.2, 1.6 + 0.27 * bars)
    for number, (panel, (kind, weights)) in enumerate(zip(axes, kinds, strict=True)):
        top = weights.nlargest(most, "weight")
        names = top["name"].to_numpy()
        if kind == "item" and title is not None:
            titles = _item_feature(data, title)[data.item_ids.positions(names)]
            names = np.where(titles == "", names, titles)
        panel.barh(range(len(top)), top["weight"], color=color(number))
        even = panel.axvline(1 / len(weights), color="black", linestyle=":", linewidth=1)
        panel.set_yticks(range(len(top)), map(label, names))
        panel.set(title=f"{kind}s ({len(top)} of {len(weights)})", xlabel="attention")
        panel.set_ylim(bars - 0.5, -0.5)
    figure.legend([even], ["equal attention to all"], loc="outside lower right")
    figure.suptitle(f"What shapes user {label(user)}")
    return figure


@styled()
def new_items(model: Recommender, color_by: str | None = None) -> Figure:
    """Where TransGRec puts the items that have no interactions, among those that have.

    The plane is that of the two principal components of the old items' embeddings.

    Args:
        color_by: An item feature whose most frequent values get a colour each.
    """
    data, vectors = model.data, model.embeddings("item").to_numpy()
    old = np.isin(np.arange(len(vectors)), data.edges.item)
    if old.all():
        raise DataError(
            'Every item has interactions. Train on a part of data.split(by="item"), or list new '
            "items in the items table."
        )
    vectors = vectors - vectors[old].mean(0)
    _, directions = np.linalg.eigh(vectors[old].T @ vectors[old])
    x, y = (vectors @ directions[:, [-1, -2]]).T

    colors, legend = np.where(old, GREY, color(0)), {}
    if color_by is not None:
        values = pd.Series(_item_feature(data, color_by))
        frequent = values[values != ""].value_counts().index[: len(COLORS)]
        shades = dict(zip(sorted(frequent), COLORS, strict=False))
        colors = values.map(shades).fillna(GREY).to_numpy()
        legend = {label(value): _key("s", shade) for value, shade in shades.items()}

    figure, (panel,) = panels(1, 7.6, 5.0)
    random, keys = np.random.default_rng(0), []
    looks: dict[str, dict[str, Any]] = {
        "old": {"marker": "o", "s": 16, "alpha": 0.45, "linewidths": 0},
        "new": {"marker": "*", "s": 110, "edgecolors": "black", "linewidths": 0.5},
    }
    for (age, look), mask in zip(looks.items(), (old, ~old), strict=True):
        some = random.permutation(np.flatnonzero(mask))[:_MOST_POINTS]
        panel.scatter(x[some], y[some], c=list(colors[some]), **look)
        keys.append((_key(look["marker"], "black"), f"{mask.sum():,} {age} items"))
    keys += [(key, name) for name, key in legend.items()]
    figure.legend(*zip(*keys, strict=True), loc="outside right center")
    panel.set(title="New items, placed by their content alone", xticks=[], yticks=[])
    panel.set(xlabel="first principal component", ylabel="second principal component")
    return figure


def _require(model: Any, kind: type) -> None:
    if not isinstance(model, kind):
        raise TypeError(f"This picture is of a {kind.__name__}; got {type(model).__name__}.")


def _attribute(name: str | tuple[str, str]) -> str:
    return label(name if isinstance(name, str) else ": ".join(name))


def _item_feature(data: Data, name: str) -> np.ndarray:
    worded = {key: x.values for key, x in data.item_features.items() if x.values.dtype == object}
    if name not in worded:
        raise DataError(f"The item features with words are {list(worded)}; got {name!r}.")
    return worded[name]


def _key(marker: str, shade: str) -> Line2D:
    return Line2D([], [], marker=marker, color=shade, linestyle="")
