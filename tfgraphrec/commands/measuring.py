"""Held-out rows, the table of metrics on them, and what that table says."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

import tfgraphrec as gr
from tfgraphrec.commands import BASELINES
from tfgraphrec.commands.choosing import baselines_for
from tfgraphrec.commands.console import Results, note
from tfgraphrec.data import Data
from tfgraphrec.errors import DataError

if TYPE_CHECKING:
    from tfgraphrec.models import Recommender

_TEST_SHARE = 0.1
# More would sharpen the figures little, and each user costs a pass over the catalogue.
_MOST_TEST_ROWS = 20_000


def hold_out(data: Data, seed: int) -> tuple[Data, Data]:
    """Rows to train on, and a random tenth to test on."""
    if len(data.edges) < 2:
        raise DataError("Training needs at least two user-item pairs: one of them is held out.")
    share = min(_TEST_SHARE, _MOST_TEST_ROWS / len(data))
    train, test = data.split(fractions=(1 - share, share), seed=seed)
    return train, test


def measure(models: Sequence["Recommender"], test: Any, results: Results, k: int = 10) -> bool:
    """Reports `models` beside their baselines. Returns whether one of those wins on a metric."""
    data, names = models[0].data, [model.name for model in models]
    note(f"Measuring on {len(test):,} held-out rows ...")
    kinds = [type(model).__name__ for model in models]
    baselines = [getattr(gr, name)(data) for name in baselines_for(kinds, data)]
    table = gr.compare([*models, *baselines], test, k)
    results.add(
        f"On {len(test):,} held-out rows:\n{_as_text(table)}",
        held_out_rows=len(test),
        metrics={name: row.dropna().to_dict() for name, row in table.iterrows()},
    )
    sentences, baseline_wins = verdict(table, names)
    results.add("\n".join(sentences), verdict=sentences, baseline_wins=baseline_wins)
    return baseline_wins


def verdict(table: pd.DataFrame, ours: Sequence[str]) -> tuple[list[str], bool]:
    """Sets the best of `ours` against the best other row, on scores and on lists.

    An export answers with both, so to lose on either is to lose. A tie is no loss.
    """
    sentences, baseline_wins = [], False
    for metric in table.filter(regex="^(rmse|auc|ndcg@)"):
        ranked = table[metric].dropna().sort_values(ascending=metric == "rmse", kind="stable")
        models, rivals = ranked[ranked.index.isin(ours)], ranked[~ranked.index.isin(ours)]
        if models.empty or rivals.empty:
            continue
        (model, score), (rival, bar) = next(iter(models.items())), next(iter(rivals.items()))
        if score == bar:
            sentences.append(f"{model} ties with {rival} on {metric}: {score:.4f}.")
        elif ranked.index[0] == model:
            sentences.append(f"{model} beats {rival} on {metric}: {score:.4f} against {bar:.4f}.")
        else:
            baseline_wins = True
            sentences.append(
                f"A baseline wins: {rival} beats {model} on {metric}, "
                f"{bar:.4f} against {score:.4f}."
            )
    if not sentences and not set(ours) <= set(BASELINES):
        sentences.append("The held-out rows are too few to tell a model from a baseline.")
    return sentences or ["There is no simpler baseline to beat."], baseline_wins


def _as_text(table: pd.DataFrame) -> str:
    if table.columns.empty:
        return "No held-out row is a positive, so there is nothing to measure."
    return table.rename_axis(None).to_string(float_format="{:.4f}".format, na_rep="-")
