"""Requests to a large catalogue: the exact export beside the approximate one. Keep it idle."""

import argparse
import os
import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import tfgraphrec as gr  # isort: skip

import tensorflow as tf

from benchmarks.common import chosen, main, median_seconds, peer, seconds, show
from benchmarks.generated import generated


def book_crossing() -> gr.Data:
    path = Path(os.environ["TFGRAPHREC_DATA"], "book-crossing/BX-Book-Ratings.csv.gz")
    return gr.Data(path, user="User-ID", item="ISBN")


def million() -> gr.Data:
    tables = generated(4_000_000, 100_000, 1_000_000)
    return gr.Data(tables["interactions"][["user", "item"]], items=tables["items"][["item"]])


SETS = {"book-crossing": book_crossing, "million": million}


def served(model: Any, index: str, users: np.ndarray) -> tuple[dict[str, float], np.ndarray]:
    """Times, and the top 10 of the `users`."""
    with tempfile.TemporaryDirectory() as folder:
        figures = {"export s": seconds(model.export, folder, k=10, index=index)}
        export = tf.saved_model.load(f"{folder}/1")
        card = Path(folder, "1/assets.extra/model_card.md").read_text()
    answer = export.signatures["serving_default"]
    one = [median_seconds(answer, user_id=tf.constant([x])) for x in users[:16]]
    figures["ms for 1"] = 1000 * np.median(one)
    figures["ms for 256"] = 1000 * median_seconds(answer, user_id=tf.constant(users))
    if probed := re.search(r"probed.*: ([\d.]+)", card):
        figures["probed"] = float(probed[1])
    return figures, answer(user_id=tf.constant(users))["item_id"].numpy()


def requests(options: argparse.Namespace, blend: bool) -> None:
    for name in chosen(options, list(SETS)):
        data = SETS[name]()
        model = gr.LightGCN(data, width=64, blend=blend)
        model.fit(epochs=options.steps or 3, verbose=0)
        # Not the users that `export` measures its recall on.
        users = pd.Series(data.edges.user).drop_duplicates().sample(256, random_state=1).to_numpy()
        ids = data.user_ids.keys[users]
        (exact, wanted), (figures, found) = (
            served(model, x, ids) for x in ("exact", "approximate")
        )
        kept = (wanted[:, :, None] == found[:, None]).any(2).mean()
        show(f"{name}, exact", exact)
        show(f"{name}, approximate", figures | {"kept": kept})
        if not (blend or options.ours):
            keys, queries = (model.embeddings(side).to_numpy() for side in ("item", "user"))
            settings = {"keys": keys, "queries": queries[users], "recall": kept}
            times = peer("faiss_ivf", settings, train=data)
            show(f"{name}, Faiss", {f"ms for {x}": 1000 * times[x] for x in ("1", "256")})


if __name__ == "__main__":
    main(
        __doc__,
        {"embeddings": lambda x: requests(x, False), "blend": lambda x: requests(x, True)},
    )
