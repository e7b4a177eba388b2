"""The default recipes beside the paper recipes, the baselines, myfm and the published records."""

import argparse
import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import tfgraphrec as gr
from benchmarks import graphrec
from benchmarks.common import Row, chosen, fit, main, peer
from benchmarks.gcmc import MONTI
from tfgraphrec.layers.time_context import WINDOWS

# Training, validation and test rows. Without validation rows, a model sets its own aside.
Parts = tuple[gr.Data, gr.Data | None, gr.Data]


def published(name: str, dates: bool = True) -> Parts:
    data = gr.datasets.load(name)
    train, test = (part if dates else undated(part) for part in (data.train, data.test))
    return train, None, test


def undated(data: gr.Data) -> gr.Data:
    return data.with_rows(data.rows.replace(time=0))


def partitioned(name: str, share: float, by: str = "random") -> Parts:
    train, test = gr.datasets.load(name).data.split(by, (share, 1 - share))
    return train, None, test


def clicks(name: str) -> Parts:
    train, valid, test = gr.datasets.load(name).data.split(fractions=(0.6, 0.2, 0.2))
    return train, valid.split(fractions=(0.125, 0.875))[0], test  # Enough to stop on.


@dataclasses.dataclass(frozen=True)
class Task:
    """A row of the table.

    Attributes:
        paper: Settings for the paper recipe, or None to leave it out.
        myfm: Settings for `peers.myfm_ratings`, or None to leave it out.
        large: One seed is run, whatever is asked.
        among_new: Only the test items are ranked.
    """

    parts: Callable[[], Parts]
    model: str
    metric: str = "rmse"
    record: str = ""
    baseline: str = "Biases"
    paper: Row | None = dataclasses.field(default_factory=dict)
    myfm: Row | None = None
    large: bool = False
    among_new: bool = False


GRAPH, DATES = {"neighbours": True}, {"neighbours": True, "dates": True, "windows": WINDOWS}
# The published schedules of these take hours on a CPU, and LightGCN's takes days.
GCMC_CUT, GMCF_CUT = {"max_epochs": 300}, {"max_epochs": 2}
RECORDS = {
    "ml-100k": Task(partial(published, "ml-100k", False), "GCMC", record="0.890", myfm=GRAPH),
    "ml-100k+dates": Task(
        partial(published, "ml-100k"), "GCMC", record="0.8808", paper=None, myfm=DATES
    ),
    "ml-1m+dates": Task(
        partial(partitioned, "ml-1m", 0.9),
        "GCMC",
        record="0.814",
        paper=GCMC_CUT,
        myfm=DATES,
        large=True,
    ),
    **{
        name: Task(partial(published, name), "GCMC", record=record, paper=MONTI, myfm=GRAPH)
        for name, record in (("flixster", "0.872"), ("douban", "0.721"), ("yahoo_music", "18.7"))
    },
    "ciao": Task(
        partial(graphrec.split, "ciao"), "GraphRec", "rmse", "0.9635", paper=None, myfm=GRAPH
    ),
    "epinions": Task(
        partial(graphrec.split, "epinions"),
        "GraphRec",
        "rmse",
        "1.0413",
        paper=None,
        myfm=GRAPH,
        large=True,
    ),
    "gmcf-ml-1m": Task(partial(clicks, "gmcf-ml-1m"), "GMCF", "auc", "0.9127", paper=GMCF_CUT),
    "gmcf-book-crossing": Task(
        partial(clicks, "gmcf-book-crossing"),
        "GMCF",
        "auc",
        "0.8228",
        paper={"max_epochs": 1},
        large=True,
    ),
    "citeulike-t": Task(
        partial(partitioned, "citeulike-t", 0.8, "item"),
        "TransGRec",
        "recall@20",
        baseline="ContentProfile",
        among_new=True,
    ),
    "gowalla": Task(
        partial(published, "gowalla"), "LightGCN", "recall@20", "0.192", "Popular", None, large=True
    ),
}
# No setting was chosen on these.
UNTUNED = {
    "ml-latest-small": Task(
        partial(partitioned, "ml-latest-small", 0.9), "GCMC", paper=None, myfm=DATES
    ),
    "filmtrust": Task(partial(graphrec.split, "filmtrust"), "GraphRec", paper=None, myfm=GRAPH),
    "hetrec2011-lastfm-2k": Task(
        partial(partitioned, "hetrec2011-lastfm-2k", 0.8),
        "LightGCN",
        "recall@20",
        "",
        "Popular",
        None,
    ),
}


def measured(task: Task, model: Any, parts: Parts) -> Row:
    _, valid, test = parts
    cost = fit(model, validation_data=valid if model.settings.patience else None)
    candidates = test.interactions["item"].unique() if task.among_new else None
    return cost | model.evaluate(test, k=20, candidates=candidates)


def cell(runs: list[Row], metric: str) -> str:
    """The mean of the metric, with its standard deviation, and the mean time of a fit."""
    table = pd.DataFrame(runs)
    spread = f" ± {table[metric].std():.4f}" if len(runs) > 1 else ""
    return f"{table[metric].mean():.4f}{spread}, {table['cpu_seconds'].mean():.0f} s"


def table(options: argparse.Namespace, tasks: dict[str, Task]) -> None:
    print("| Data | Metric | Ours | Paper recipe | Published | Baseline | myfm | NDCG@20 | GB |")
    for name in chosen(options, list(tasks)):
        task = tasks[name]
        train, _, test = parts = task.parts()
        kind, metric = getattr(gr, task.model), task.metric
        seeds = range(1 if task.large else options.seeds)
        ours = [measured(task, kind(train, seed=seed, horizon="any"), parts) for seed in seeds]
        paper = rival = ""
        if task.paper is not None and not (options.ours or options.no_paper):
            paper = cell([measured(task, kind.paper(train, **task.paper), parts)], metric)
        if task.myfm is not None and not options.ours:
            result = peer("myfm_ratings", task.myfm, train=train, test=test)
            rival = cell([result | {"cpu_seconds": result["seconds"]}], metric)
        baseline = measured(task, getattr(gr, task.baseline)(train), parts)[metric]
        popular = measured(task, gr.Popular(train), parts)
        lists = f"{pd.DataFrame(ours)['ndcg@20'].mean():.3f} against {popular['ndcg@20']:.3f}"
        cells = (f"{name}, `{task.model}`", metric, cell(ours, metric), paper, task.record)
        rest = (f"{baseline:.4f}", rival, lists, f"{ours[0]['peak_mb'] / 1024:.1f}")
        print("|", " | ".join(cells + rest), "|", flush=True)


def by_time(options: argparse.Namespace) -> None:
    """Tests on the newest rows overall, most of whose users are new, and on each user's newest."""
    data = gr.datasets.load("ml-100k").data
    rows = data.rows.take(np.lexsort((data.rows.time, data.rows.user)))
    newest = pd.Series(rows.user).groupby(rows.user).cumcount(ascending=False).to_numpy() < 10
    splits = {
        "newest fifth": data.split("time", (0.8, 0.2)),
        "each user's newest ten": [data.with_rows(rows.take(x)) for x in (~newest, newest)],
    }
    for label, (train, test) in splits.items():
        model = gr.GCMC(train)
        fit(model)
        errors = (gr.metrics.rmse(test.rows.value, model.predict(x)) for x in (test, undated(test)))
        print("{}: RMSE {:.4f} with times, {:.4f} without".format(label, *errors), flush=True)


if __name__ == "__main__":
    main(
        __doc__,
        {
            "table": partial(table, tasks=RECORDS),
            "untuned": partial(table, tasks=UNTUNED),
            "by-time": by_time,
        },
    )
