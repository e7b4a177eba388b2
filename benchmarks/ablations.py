"""Each default recipe, trained again without its paper's network and without each other part."""

import argparse
from functools import partial
from typing import Any

import tfgraphrec as gr  # isort: skip

import tensorflow as tf

from benchmarks.common import Row, chosen, main
from benchmarks.records import RECORDS, UNTUNED, Task, measured, partitioned

TASKS = RECORDS | UNTUNED
TASKS["ml-100k-picks"] = Task(partial(partitioned, "ml-100k", 0.8), "LightGCN", "recall@20")
SETS = ["ml-100k", "flixster", "ciao", "filmtrust", "gmcf-ml-1m", "citeulike-t"]
SETS += ["gmcf-book-crossing", "hetrec2011-lastfm-2k", "ml-100k-picks"]
# A score does not depend on the parts that make lists, but for GMCF's retrieval head.
SCORES_ONLY: dict[str, Row] = {
    "rmse": {"blend": False, "retrieval_width": 0},
    "auc": {"blend": False},
}
OTHER_PARTS: dict[str, list[Row]] = {
    "rmse": [{"factor_width": 0}, {"neighbour_width": 0}, {"spectral_width": 0}],
    "auc": [{"retrieval_width": 0}, {"spectral_width": 0}],
    "recall@20": [{"use_neighbours": False}, {"blend": False}],
}


def without_network(model: Any) -> Any:
    """Holds the weights of the paper's layers at zero, so that they say nothing of any pair."""
    part = model.assembly.network
    network = getattr(part, "network", part)
    ours = [getattr(network, "offsets", None), *getattr(network, "terms", ())]
    if isinstance(model, gr.GMCF):
        ours += network.tables[:2]  # Its terms tell a new item by its row of zeros.
    for layer in network._flatten_layers(include_self=False, recursive=False):
        if not any(layer is x for x in ours):
            layer.trainable = False
            for weight in layer.weights:
                weight.assign(tf.zeros_like(weight))
    if not network.trainable_weights and network is part:
        part.add_weight("idle", [], initializer="zeros")  # Keras needs something to train.
    return model


def retrained(options: argparse.Namespace, others: bool) -> None:
    for name in chosen(options, SETS):
        task = TASKS[name]
        parts, kind = task.parts(), getattr(gr, task.model)
        build = partial(kind, parts[0], horizon="any", **SCORES_ONLY.get(task.metric, {}))
        models = {"all": build, "no network": lambda build=build: without_network(build())}
        if others:
            models = {str(x): partial(build, **x) for x in OTHER_PARTS[task.metric]}
        for label, model in models.items():
            figure = measured(task, model(), parts)[task.metric]
            print(f"{name:22}{task.model:10}{label:28}{task.metric} {figure:.4f}", flush=True)


if __name__ == "__main__":
    main(__doc__, {x: partial(retrained, others=x == "others") for x in ("network", "others")})
