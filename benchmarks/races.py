"""Our time beside a peer's for the same work, each side in a process of its own."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

import tfgraphrec as gr  # isort: skip

import tensorflow as tf
import tf_keras as keras

from benchmarks.common import Row, apart, median_seconds, peak_mb, peer, seconds, seconds_per_epoch
from benchmarks.generated import generated

PLAIN = {"width": 64, "blend": False}
# The last commit whose models had no blend.
BEFORE = "92f1575"


def report(work: str, ours: Row | float, beside: str, theirs: Row | float) -> None:
    def cell(result: Row | float) -> tuple[float, str]:
        if isinstance(result, float):
            return result, f"{result:.3g} s"
        return result["seconds"], f"{result['seconds']:.3g} s, {result['peak_mb']} MB"

    (our_time, our_cell), (their_time, their_cell) = cell(ours), cell(theirs)
    print(
        f"| {work} | {our_cell} | {beside}: {their_cell} | {their_time / our_time:.2f} |",
        flush=True,
    )


def training_rows(name: str) -> gr.Data:
    data = gr.datasets.load(name)
    return data.train or data.data.split(fractions=(0.9, 0.1))[0]


def our_epoch(name: str, epochs: int) -> Row:
    model = gr.GCMC.paper(training_rows(name), use_features=False)
    return {"seconds": seconds_per_epoch(model, epochs), "peak_mb": peak_mb()}


def gcmc_epoch() -> None:
    for name, epochs, accumulation in (("ml-100k", 100, "stack"), ("ml-1m", 10, "sum")):
        ours = apart(our_epoch, name, epochs)
        settings = {"epochs": epochs, "accumulation": accumulation}
        theirs = peer("cornac_gcmc", settings, train=training_rows(name))
        report(f"`GCMC.paper` epoch, {name}", ours, "Cornac", theirs)


def our_step(name: str) -> Row:
    """PyG's recipe: the paper's, on batches of 8,192."""
    train = training_rows(name)
    model = gr.LightGCN.paper(train, batch_size=8192)
    some = train.with_rows(train.rows.take(slice(None, None, len(train) // (24 * 8192))))
    some = some.with_rows(some.rows.take(slice(24 * 8192)))
    ends: list[float] = []
    clock = keras.callbacks.LambdaCallback(
        on_batch_end=lambda batch, logs: ends.append(time.perf_counter())
    )
    model.fit(some, epochs=1, callbacks=[clock], verbose=0)
    return {"seconds": (ends[-1] - ends[0]) / (len(ends) - 1), "peak_mb": peak_mb()}


def lightgcn_step() -> None:
    for name in ("gowalla", "ml-1m"):
        step = peer("pyg_lightgcn", train=training_rows(name))
        report(f"`LightGCN` step at PyG's sizes, {name}", apart(our_step, name), "PyG", step)


def lists() -> None:
    data = gr.datasets.load("gowalla")
    train, users = data.train, data.train.user_ids.values
    for label, settings in (("64 wide", PLAIN), ("default", {})):
        model = gr.LightGCN(train, **settings)
        model.fit(epochs=2, verbose=0)
        width = model.settings.width
        theirs = peer("implicit_lists", {"width": width}, train=train)["seconds"]
        ours = median_seconds(model.recommend, users, 20)
        report(f"Top 20 for all Gowalla users, {label}", ours, f"`implicit`, {width} wide", theirs)
        evaluation = median_seconds(model.evaluate, data.test, k=20)
        report(f"`evaluate` on Gowalla, {label}", evaluation, "our `recommend`", ours)
        request(label, model)


def request(label: str, model: Any) -> None:
    with tempfile.TemporaryDirectory() as folder:
        served = tf.saved_model.load(str(model.export(folder)))
    users, items = (tf.constant(model.embeddings(side)) for side in ("user", "item"))
    query, user_id = users[:1], tf.constant(model.data.user_ids.keys[:1])
    bare = tf.function(
        lambda x: tf.math.top_k(tf.matmul(x, items, transpose_b=True), 100), autograph=False
    ).get_concrete_function(query)
    calls = partial(served.signatures["serving_default"], user_id=user_id), partial(bare, query)
    # They take turns, as calls this short feel every change in the machine's speed.
    ours, theirs = np.median([[median_seconds(x) for x in calls] for _ in range(15)], 0).tolist()
    report(f"One request, 41k items, {label}", ours, "a product and `top_k`", theirs)


def reading() -> None:
    rows = generated(10_000_000, 1_000_000, 200_000)["interactions"]
    named = {side: side[0] + rows[side].astype("string") for side in ("user", "item")}
    with tempfile.TemporaryDirectory() as folder:
        for label, table in (("integer", rows), ("text", rows.assign(**named))):
            path = Path(folder, "rows.csv")
            options = csv.WriteOptions(quoting_style="none")
            csv.write_csv(pa.Table.from_pandas(table), path, options)
            theirs = median_seconds(pd.read_csv, path)
            ours = median_seconds(gr.Data, path, rating="rating", time="time")
            report(f"`gr.Data` from 10M rows of CSV, {label} ids", ours, "`read_csv`", theirs)


def training() -> None:
    """`python -m` runs the package in its working directory."""
    here, clicks = Path(__file__).parents[1], "yoochoose-100k/yoochoose-clicks-100k_train_full.txt"
    with tempfile.TemporaryDirectory() as folder:
        old, ratings = Path(folder, "old"), Path(folder, "ratings.csv")
        subprocess.run(["git", "archive", BEFORE, "-o", f"{old}.zip"], cwd=here, check=True)
        shutil.unpack_archive(f"{old}.zip", old)
        generated(30_000, 1500, 750)["interactions"].head(20_000).to_csv(ratings, index=False)
        columns = ["--user", "SessionId", "--item", "ItemId"]
        jobs = {
            "yoochoose": [Path(os.environ["TFGRAPHREC_DATA"], clicks), *columns, "--time", "Time"],
            "20,000 ratings": [ratings, "--rating", "rating", "--time", "time", "--epochs", "1"],
        }

        def run(root: Path, *arguments: Any) -> float:
            command = [sys.executable, "-m", "tfgraphrec", "train", *arguments, "--out"]
            out = tempfile.mkdtemp(dir=folder)
            return seconds(
                subprocess.run, [*command, out], cwd=root, check=True, capture_output=True
            )

        for root in (here, old):
            subprocess.run(
                [sys.executable, "-m", "compileall", "-q", root / "tfgraphrec"], check=True
            )
        for label, arguments in jobs.items():
            report(f"`train`, {label}", run(here, *arguments), BEFORE, run(old, *arguments))


def starting() -> None:
    def run(program: str) -> float:
        command = [sys.executable, "-c", program]
        return min(
            seconds(subprocess.run, command, check=True, capture_output=True) for _ in range(2)
        )

    ours = run("import tfgraphrec as gr; gr.GCMC(gr.datasets.load('sample').data)")
    theirs = run("import tensorflow_gnn, tensorflow_recommenders")
    report("Importing, and building `GCMC`", ours, "importing TF-GNN and TFRS", theirs)


RACES: dict[str, Callable[[], None]] = {
    race.__name__.replace("_", "-"): race
    for race in (gcmc_epoch, lightgcn_step, lists, reading, training, starting)
}
