"""Our models on a task, run as in production: fit, list, and take in each day's rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

import tfgraphrec as gr
from benchmarks.common import seconds
from benchmarks.future_tasks import Cut, K, Task

HORIZONS = {"next": "next", "daily": "1D", "window": None}


@dataclass(frozen=True)
class Entrant:
    """A model, and what it is told.

    Attributes:
        settings: The model's arguments. `horizon` follows from the task unless it is here.
        roles: Arguments of `gr.Data`, beside the user, item and time.
        describe: Whether items have the log's `description` as their text.
        only_event: The one kind of event that the model is given.
        exclude_by_request: Whether each request names the items to leave out. A model that knows
            no kinds would otherwise leave out all that the user has touched.
    """

    model: str = "LightGCN"
    settings: Mapping[str, Any] = field(default_factory=dict)
    roles: Mapping[str, Any] = field(default_factory=dict)
    describe: bool = False
    only_event: str | None = None
    exclude_by_request: bool = False

    def rows(self, log: pd.DataFrame) -> pd.DataFrame:
        return log if self.only_event is None else log[log["event"] == self.only_event]

    def build(self, task: Task, past: pd.DataFrame) -> Any:
        roles = dict(self.roles)
        if self.describe:
            roles["items"] = past.groupby("item", as_index=False)["description"].last()
            roles["features"] = {"description": "text"}
        data = gr.Data(self.rows(past), user="user", item="item", time="time", **roles)
        settings = {"horizon": HORIZONS[task.future], **self.settings}
        if settings["horizon"] is None:
            del settings["horizon"]
        return getattr(gr, self.model)(data, **settings)

    def lists(self, model: Any, cut: Cut) -> pd.DataFrame:
        if not self.exclude_by_request:
            return model.recommend(cut.users, K, exclude_seen=not cut.repeats)
        had = cut.had[cut.had["user"].isin(cut.users)].groupby("user")["item"].agg(list)
        return model.recommend(cut.users, K, exclude_seen=False, exclude=had.to_dict())


def replay(
    task: Task, entrant: Entrant, *, fine_tune: bool = False, refit_days: int | None = None
) -> dict[str, float]:
    """The mean NDCG@10 over the users of all cuts, and the mean wall time of a fit and a night.

    Args:
        fine_tune: Whether a night has `fit(new)` after `update(new)`.
        refit_days: How often a fresh model takes over; by default never.
    """

    def take_in(new: pd.DataFrame) -> None:
        model.update(new)
        if fine_tune:
            model.fit(new, verbose=0)

    cuts = task.cuts()
    values: list[float] = []
    fits, nights = [], []
    for day, cut in enumerate(cuts):
        if day % (refit_days or len(cuts)) == 0:
            model = entrant.build(task, cut.past)
            fits.append(seconds(model.fit, verbose=0))
        elif len(new := entrant.rows(cuts[day - 1].future)):
            nights.append(seconds(take_in, new))
        if len(cut.users):
            values.extend(cut.ndcg(entrant.lists(model, cut)))
    figures = {"NDCG@10": values, "fit seconds": fits, "night seconds": nights}
    return {name: float(np.mean(x)) for name, x in figures.items() if x}
