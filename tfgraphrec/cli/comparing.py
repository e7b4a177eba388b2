"""Models beside their baselines on held-out rows, and whether a difference is more than noise."""

import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
import pandas as pd

from tfgraphrec.cli.choosing import baselines_for
from tfgraphrec.cli.console import Results, note
from tfgraphrec.data import Data

if TYPE_CHECKING:
    from tfgraphrec.models import Recommender

# Below these, a bootstrap over users is itself too noisy to go by.
LEAST_ROWS, LEAST_USERS = 50, 20


class Finding(NamedTuple):
    """How a model fares against a rival. Within the 95% interval of their difference, they tie."""

    model: str
    outcome: Literal["beats", "ties with", "loses to"]
    rival: str
    metric: str
    score: float
    bar: float

    def __str__(self) -> str:
        noise = ", which is within the noise" if self.outcome == "ties with" else ""
        return (
            f"{self.model} {self.outcome} {self.rival} on {self.metric}: "
            f"{self.score:.4f} against {self.bar:.4f}{noise}."
        )


class Comparison:
    """Measures `models`, by their names, and the baselines that go with them.

    Attributes:
        baselines: The names of those, which are built on the first model's data.
        too_few: Why the rows cannot tell one model from another, or "" if they can.
    """

    def __init__(self, models: Mapping[str, "Recommender"], test: Data, k: int = 10) -> None:
        from tfgraphrec import models as kinds
        from tfgraphrec.reports import compare
        from tfgraphrec.reports.uncertainty import Outcomes

        data = next(iter(models.values())).data
        self._rows, self._users = len(test), len(np.unique(test.rows.user))
        note(f"Measuring on {self._rows:,} held-out rows ...")
        self.baselines = baselines_for([type(model).__name__ for model in models.values()], data)
        everyone = {**models, **{name: getattr(kinds, name)(data) for name in self.baselines}}
        self.table = compare(everyone, test, k)
        self._outcomes = functools.cache(lambda name: Outcomes(everyone[name], test, k))
        self.too_few = too_few(self._rows, self._users)

    def findings(self, ours: Sequence[str], rivals: Sequence[str]) -> list[Finding]:
        """The best of `ours` against the best of `rivals`, on scores and on lists."""
        found = []
        for metric in () if self.too_few else self.table.filter(regex="^(rmse|auc|ndcg@)"):
            sign = -1 if metric == "rmse" else 1
            sides = [sign * self.table.loc[list(side), metric].dropna() for side in (ours, rivals)]
            if any(side.empty for side in sides):
                continue
            model, rival = (str(side.idxmax()) for side in sides)
            one, other = (self._outcomes(name).estimate(metric) for name in (model, rival))
            low, high = sorted([sign * (one.low - other.high), sign * (one.high - other.low)])
            score, bar = self.table.loc[[model, rival], metric]
            if low > 0:
                found.append(Finding(model, "beats", rival, metric, score, bar))
            elif high < 0:
                found.append(Finding(model, "loses to", rival, metric, score, bar))
            else:
                found.append(Finding(model, "ties with", rival, metric, score, bar))
        return found

    def report(self, ours: Sequence[str], split: str, results: Results) -> list[Finding]:
        """Prints the table, and how `ours` fare against the baselines, which it returns."""
        results.add(
            f"On {self._rows:,} held-out rows of {self._users:,} users ({split}):\n"
            + as_text(self.table),
            held_out_rows=self._rows,
            split=split,
            baselines=self.baselines,
            metrics={name: row.dropna().to_dict() for name, row in self.table.iterrows()},
        )
        findings = self.findings(ours, self.baselines)
        sentences = [*map(str, findings)] or [self.too_few or "There is no baseline to beat."]
        results.add("\n".join(sentences), verdict=sentences, baseline_wins=bool(losses(findings)))
        return findings


def too_few(rows: int, users: int) -> str:
    if rows >= LEAST_ROWS and users >= LEAST_USERS:
        return ""
    return (
        f"{rows:,} test rows of {users:,} users are too few to judge by: that takes "
        f"{LEAST_ROWS} rows of {LEAST_USERS} users."
    )


def losses(findings: Sequence[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.outcome == "loses to"]


def as_text(table: pd.DataFrame) -> str:
    if table.columns.empty:
        return "No held-out row is a positive, so there is nothing to measure."
    return table.rename_axis(None).to_string(float_format="{:.4f}".format, na_rep="-")
