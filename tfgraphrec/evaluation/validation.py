"""What the trainer asks of the pipeline: metrics for each epoch, and examples for the blend."""

import dataclasses
from collections.abc import Callable

import numpy as np
import pandas as pd

from tfgraphrec.data import Rows
from tfgraphrec.data.rows import among
from tfgraphrec.evaluation.held_out import HeldOut, known
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.parts.assembly import Assembly
from tfgraphrec.serving.pipeline import Ranked
from tfgraphrec.serving.runner import ListRequest, Runner
from tfgraphrec.training.blend import Examples

_K = 20
# Validation lists are made for as many users as this many scores allow.
_MOST_SCORES = 2e8


@dataclasses.dataclass(frozen=True)
class PipelineValidator:
    """`runner` gives the model's runner on a graph and the present weights."""

    assembly: Assembly
    runner: Callable[[ModelGraph], Runner]

    def metrics(
        self, graph: ModelGraph, scored: Rows, listed: Rows
    ) -> Callable[[], dict[str, float]]:
        """Lists are the first source's own, as the blend is learned afterwards."""
        pairs, lists = (HeldOut(graph, x, self.assembly.predicts) for x in (scored, listed))
        count, name = len(graph.data.item_ids), f"ndcg@{_K}"
        new = np.isin(np.arange(count), known(lists.rows.item, count))
        new[graph.edge_rows.item] = False
        watches_new = any(part.stops_on == f"mean_{name}" for part in self.assembly.graph_parts)

        def measure() -> dict[str, float]:
            runner = self.runner(graph)
            logs = pairs.pair_metrics(runner, _K)
            found = lists.list_metrics(
                runner.retrieve, ListRequest(_K), max(int(_MOST_SCORES / count), 500)
            )
            logs |= {key: x for key, x in found.items() if key.startswith(("recall", "ndcg"))}
            if watches_new and name in logs:
                among_new = lists.list_metrics(runner.retrieve, ListRequest(_K, new), 3000)
                logs |= {f"new_{name}": among_new[name]} if among_new else {}
                logs[f"mean_{name}"] = (logs[name] + among_new.get(name, logs[name])) / 2
            return logs

        return measure

    def examples(
        self, graph: ModelGraph, wanted: Rows, most: int, allowed: np.ndarray | None
    ) -> list[Examples]:
        """Lists without the users' own items and, if those are picked again, with them too."""
        runner = self.runner(graph)
        wanted = wanted.take(graph.data.is_goal(wanted) & graph.is_liked(wanted))
        picks, repeated = np.sort(wanted.pairs()), graph.has_seen(wanted)
        tasks = {True: wanted.user[~repeated]} | ({False: wanted.user} if repeated.any() else {})
        found = []
        for exclude_seen, users in tasks.items():
            users = np.sort(pd.unique(users))
            users = users[runner.pipeline.cache.knows_users(users)]
            users = np.random.default_rng(0).permutation(users)[: most // len(tasks)]

            def keep(part: slice, ranked: Ranked, users: np.ndarray = users) -> Examples:
                owner, item, signals = (x.numpy() for x in ranked[1:])
                picked = among(users[part][owner].astype(np.int64) << 32 | item, picks)
                useful = np.bincount(owner, picked) > 0
                return Examples(
                    signals[useful[owner]], picked[useful[owner]], np.bincount(owner)[useful]
                )

            found += runner.ranked(users, ListRequest(1, allowed, exclude_seen), keep)
        return found
