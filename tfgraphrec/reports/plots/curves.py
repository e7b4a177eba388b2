"""How training went."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tfgraphrec.reports.plots.canvas import color, metric_title, panels, styled


@styled()
def training(history: Any) -> Figure:
    """The loss and the main metrics by epoch, from the `History` that `fit` returns.

    A dot marks the best validation epoch of each metric.
    """
    logs = getattr(history, "history", history)
    if not logs.get("loss"):
        raise ValueError("This history has no epochs. Pass what a trained model's fit returned.")
    names = dict.fromkeys(name.removeprefix("val_") for name in logs)
    main = [name for name in names if name.startswith(("rmse", "auc", "ndcg", "new_ndcg"))]
    figure, axes = panels(1 + len(main), 3.6, 3.0)
    epochs = len(logs["loss"])
    for panel, name in zip(axes, ["loss", *main], strict=True):
        if name in logs:
            dots = "." if epochs == 1 else ""
            panel.plot(
                range(1, epochs + 1), logs[name], color=color(0), marker=dots, label="training"
            )
        # "val_loss" measures something else than the training loss, so they share no panel.
        if name != "loss" and (values := logs.get(f"val_{name}")):
            every = epochs // len(values)
            best = values.index(min(values) if name == "rmse" else max(values))
            panel.plot(
                [every * (n + 1) for n in range(len(values))],
                values,
                color=color(1),
                marker="o",
                markevery=[best],
                label="validation",
            )
        panel.set(title=metric_title(name), xlabel="epoch")
        panel.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        panel.grid(axis="y")
        panel.legend()
    return figure
