"""The time to a given quality, beside a peer that reads the same data. Keep the machine idle.

Each side gets the least training that reaches the quality on the test rows. For us that is the
first of a ladder of `fit(epochs=)`, each in a new process, and so with building and tracing.
"""

import argparse
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import pandas as pd

import tfgraphrec as gr
from benchmarks.common import Row, apart, chosen, main, peak_mb, peer, show
from benchmarks.future_ours import Entrant
from benchmarks.future_tasks import TASKS
from benchmarks.records import GRAPH, partitioned, published, undated

# The length of the LightGCN paper's schedule, and the recall that it reports.
PAPER_EPOCHS, PAPER_RECALL = 1000, 0.183
SASREC_MINUTES = 40


def ml_1m() -> tuple[gr.Data, ...]:
    return tuple(map(undated, partitioned("ml-1m", 0.9)[::2]))


def gowalla() -> tuple[gr.Data, ...]:
    return published("gowalla")[::2]


def trained(build: Callable[[], Any], epochs: int) -> tuple[Any, Row]:
    start, model = time.perf_counter(), build()
    model.fit(epochs=epochs, verbose=0)
    return model, {"epochs": epochs, "seconds": time.perf_counter() - start, "peak_mb": peak_mb()}


def attempt(parts: Callable, name: str, settings: Row, metric: str, epochs: int) -> Row:
    train, test = parts()
    model, cost = trained(partial(getattr(gr, name), train, horizon="any", **settings), epochs)
    return cost | {metric: model.evaluate(test, k=20)[metric]}


def next_item_attempt(name: str, epochs: int) -> Row:
    task, entrant = TASKS[name](), Entrant()
    cut = task.cuts()[0]
    model, cost = trained(partial(entrant.build, task, cut.past), epochs)
    return cost | {"ndcg@10": cut.ndcg(entrant.lists(model, cut)).mean()}


def climb(ours: partial, ladder: Iterable[int], reached: Callable[[Row], bool]) -> None:
    for epochs in ladder:
        show("ours", result := apart(ours, epochs))
        if reached(result):
            return
    print("No length of the ladder reached it.")


def ratings(options: argparse.Namespace) -> None:
    """myfm makes no lists, so ours has no parts for them."""
    train, test = ml_1m()
    theirs = peer("myfm_ratings", GRAPH, train=train, test=test)
    goal = theirs["rmse"]
    first = min(seconds for seconds, error in theirs["curve"] if error <= goal)
    show("myfm", {"seconds": first, "rmse": goal, "peak_mb": theirs["peak_mb"]})
    ours = partial(attempt, ml_1m, "GCMC", {"blend": False, "retrieval_width": 0}, "rmse")
    climb(ours, (2, 3, 4, 6, 8, 12, 16, 24), lambda x: x["rmse"] <= goal)


def lists(options: argparse.Namespace) -> None:
    train, _ = gowalla()
    epoch = peer("pyg_lightgcn", train=train)["seconds"] * len(train) / 8192
    show("PyG, extrapolated", {"epoch": epoch, "seconds": epoch * PAPER_EPOCHS})
    ours = partial(attempt, gowalla, "LightGCN", {}, "recall@20")
    climb(ours, (1, 2, 4, 6, 8, 12, 16, 24), lambda x: x["recall@20"] >= PAPER_RECALL)


def next_item(options: argparse.Namespace) -> None:
    for name in chosen(options, ["ml-1m", "beauty"]):
        cut = TASKS[name]().cuts()[0]
        log = gr.Data(pd.concat([cut.past, cut.wanted])[["user", "item"]])
        train, test = (
            log.with_rows(log.locate(x, targets=False)[0]) for x in (cut.past, cut.wanted)
        )
        theirs = peer("rectools_sasrec", {"minutes": SASREC_MINUTES}, train=train, test=test)
        print("Its seconds and NDCG@10:", *(f"{x:.0f} {y:.4f};" for x, y in theirs["curve"]))
        first, goal = max(theirs["curve"], key=lambda point: point[1])
        show(f"SASRec {name}", {"seconds": first, "ndcg@10": goal, "peak_mb": theirs["peak_mb"]})
        ours = partial(next_item_attempt, name)
        climb(ours, (1, 2, 4, 8, 16), lambda x, goal=goal: x["ndcg@10"] >= goal)


if __name__ == "__main__":
    main(__doc__, {"ratings": ratings, "lists": lists, "next-item": next_item})
