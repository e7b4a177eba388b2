"""Models beside their baselines on held-out rows, and whether a difference is more than noise."""

import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from tfgraphrec.cli.choosing import baselines_for, build
from tfgraphrec.cli.console import Results, note
from tfgraphrec.data import Data, Rows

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

    def __init__(
        self, models: Mapping[str, "Recommender"], test: Data, k: int = 10, repeats: bool = False
    ) -> None:
        from tfgraphrec.reports import compare
        from tfgraphrec.reports.uncertainty import Outcomes

        first = next(iter(models.values()))
        self._rows, self._repeats = measurable(first.data, test, repeats), repeats
        note(f"Measuring on {len(self._rows):,} held-out rows ...")
        kinds = [type(model).__name__ for model in models.values()]
        self.baselines = baselines_for(kinds, first.data, repeats)
        settings = {"horizon": first.settings.horizon}
        everyone = {**models, **{x: build(x, first.data, settings) for x in self.baselines}}
        self.table = compare(everyone, test, k, exclude_seen=not repeats)
        self._outcomes = functools.cache(
            lambda name: Outcomes(everyone[name], test, k, exclude_seen=not repeats)
        )
        self.too_few = too_few(self._rows)

    def findings(self, ours: Sequence[str], rivals: Sequence[str]) -> list[Finding]:
        """The best of `ours` against the best of `rivals`, on scores and on lists."""
        found = []
        for metric in () if self.too_few else self.table.filter(regex="^(rmse|auc|ndcg@)"):
            sign = -1 if metric == "rmse" else 1
            sides = [sign * self.table.loc[list(side), metric].dropna() for side in (ours, rivals)]
            if any(side.empty for side in sides):
                continue
            model, rival = (str(side.idxmax()) for side in sides)
            gain = self._outcomes(model).difference(self._outcomes(rival), metric)
            low, high = sorted([sign * gain.low, sign * gain.high])
            score, bar = self.table.loc[[model, rival], metric]
            if low > 0:
                found.append(Finding(model, "beats", rival, metric, score, bar))
            elif high < 0:
                found.append(Finding(model, "loses to", rival, metric, score, bar))
            else:
                found.append(Finding(model, "ties with", rival, metric, score, bar))
        return found

    def report(
        self, ours: Sequence[str], split: str, results: Results, also: Sequence[str] = ()
    ) -> list[Finding]:
        """Prints the table, and returns how `ours` fare against `also` and the baselines."""
        users = len(np.unique(self._rows.user))
        repeats = "repeats count as hits" if self._repeats else "without repeats"
        results.add(
            f"On {len(self._rows):,} held-out rows of {users:,} users ({split}; {repeats}):\n"
            + as_text(self.table),
            held_out_rows=len(self._rows),
            split=split,
            repeats=self._repeats,
            baselines=self.baselines,
            metrics=as_facts(self.table),
        )
        of_baselines = self.findings(ours, self.baselines)
        findings = self.findings(ours, also) + of_baselines
        sentences = [*map(str, findings)] or [self.too_few or "There is no baseline to beat."]
        wins = bool(losses(of_baselines))
        results.add("\n".join(sentences), verdict=sentences, baseline_wins=wins)
        return findings


def measurable(train: Data, test: Data, repeats: bool) -> Rows:
    """The rows of `test` that figures rest on, as positions in the ids of `train`."""
    rows = train.locate(test.with_rows(test.rows), targets=True)[0]
    if repeats or train.feedback == "label":
        return rows
    return rows.take(~pd.Index(rows.pairs()).isin(train.rows.pairs()))


def too_few(rows: Rows) -> str:
    users = len(np.unique(rows.user))
    if len(rows) >= LEAST_ROWS and users >= LEAST_USERS:
        return ""
    return (
        f"{len(rows):,} test rows of {users:,} users are too few to judge by: that takes "
        f"{LEAST_ROWS} rows of {LEAST_USERS} users."
    )


def losses(findings: Sequence[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.outcome == "loses to"]


def as_facts(table: pd.DataFrame) -> dict[Any, dict[Any, float]]:
    return {name: row.dropna().to_dict() for name, row in table.iterrows()}


def as_text(table: pd.DataFrame) -> str:
    if table.columns.empty:
        return "No held-out row is a positive, so there is nothing to measure."
    return table.rename_axis(None).to_string(float_format="{:.4f}".format, na_rep="-")
