"""How well lists predict what people do next: NDCG@10 over the whole catalogue.

    table    LightGCN beside the hand-built rivals, on six tasks
    ours     our column alone
    rivals   their columns alone
    models   TransGRec with item text, and GCMC with ratings, beside LightGCN
    parts    our column without each part of the blend in turn, on the task's first cut
    kinds    what kinds of events add to the prediction of likes
    nightly  four weeks of nightly updates, beside a fresh fit each week

TFGRAPHREC_DATA names the folder of the data sets.
"""

import argparse
import ast
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from benchmarks.future_ours import Entrant, replay
from benchmarks.future_rivals import measure, tuned_rivals
from benchmarks.future_tasks import TASKS, K, Task, deskdrop, online_retail

# A line's label, and its figures by name.
Lines = Iterator[tuple[str, dict[str, float]]]


def table(task: Task, entrant: Entrant) -> Lines:
    yield from ours(task, entrant)
    yield from rivals(task, entrant)


def ours(task: Task, entrant: Entrant) -> Lines:
    yield entrant.model, replay(task, entrant)


def rivals(task: Task, _: Entrant) -> Lines:
    for name, ndcg in measure(task.cuts(), tuned_rivals(task)).items():
        yield name, {"NDCG@10": ndcg}


def models(task: Task, entrant: Entrant) -> Lines:
    yield from ours(task, entrant)
    if "description" in task.log:
        yield from ours(task, replace(entrant, model="TransGRec", describe=True))
    if "rating" in task.log:
        yield from ours(task, replace(entrant, model="GCMC", roles={"rating": "rating"}))


def parts(task: Task, entrant: Entrant) -> Lines:
    cut = task.cuts()[0]
    model = entrant.build(task, cut.past)
    model.fit(verbose=0)
    future = cut.future[cut.future["user"].isin(cut.users)]
    figures = model.contributions(future, k=K, exclude_seen=not cut.repeats)
    for label, ndcg in figures[f"ndcg@{K}"].items():
        yield label, {"NDCG@10": ndcg}


def kinds(task: Task, entrant: Entrant) -> Lines:
    task = replace(task, goal="LIKE")
    entrants = {
        "all events, with kinds": replace(entrant, roles={"event": "event", "goal": task.goal}),
        "likes alone": replace(entrant, only_event=task.goal),
        "all events, no kinds": replace(entrant, exclude_by_request=True),
    }
    for label, each in entrants.items():
        yield label, replay(task, each)


def nightly(task: Task, entrant: Entrant) -> Lines:
    yield "fine-tuned each night", replay(task, entrant, fine_tune=True)
    yield "fitted anew each week", replay(task, entrant, refit_days=7)


LAST_FOUR_WEEKS = {
    "retail-new": lambda: Task(online_retail(), "daily", days=28),
    "deskdrop": lambda: Task(deskdrop(), "daily", days=28),
}
PARTS: dict[str, tuple[Callable[[Task, Entrant], Lines], Mapping[str, Callable[[], Task]]]] = {
    "table": (table, TASKS),
    "ours": (ours, TASKS),
    "rivals": (rivals, TASKS),
    "models": (models, {name: TASKS[name] for name in ("retail-new", "ml-1m")}),
    "parts": (parts, TASKS),
    "kinds": (kinds, {"deskdrop": TASKS["deskdrop"]}),
    "nightly": (nightly, LAST_FOUR_WEEKS),
}


def setting(text: str) -> tuple[str, Any]:
    """NAME=VALUE, where a value that is no Python literal is text."""
    name, value = text.split("=", 1)
    try:
        return name, ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return name, value


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--only", nargs="+", metavar="TASK", help=f"of: {', '.join(TASKS)}")
    parser.add_argument("--model", default="LightGCN", help="the model in place of LightGCN")
    parser.add_argument(
        "--set",
        nargs="+",
        action="extend",
        type=setting,
        default=[],
        metavar="NAME=VALUE",
        help="the model's settings",
    )
    parser.add_argument(
        "--validation", action="store_true", help="drop the test rows, and cut the past again"
    )
    options = parser.parse_args()
    part, tasks = PARTS[options.part]
    if not set(options.only or ()) <= set(tasks):
        parser.error(f"the tasks of {options.part} are: {', '.join(tasks)}")

    entrant = Entrant(options.model, dict(options.set))
    for name in options.only or tasks:
        task = tasks[name]()
        for label, figures in part(task.earlier() if options.validation else task, entrant):
            cells = (f"{x} {y:.{1 if 'seconds' in x else 4}f}" for x, y in figures.items())
            print(f"{name:12}{label:24}{', '.join(cells)}", flush=True)


if __name__ == "__main__":
    main()
