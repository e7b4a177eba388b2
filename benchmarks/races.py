"""Our time beside a peer's for the same work, each side in a process of its own."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv

import tfgraphrec as gr  # isort: skip

import tensorflow as tf
import tf_keras as keras

from benchmarks.common import Row, apart, median_seconds, peak_mb, peer, seconds, seconds_per_epoch
from benchmarks.generated import generated
from benchmarks.records import undated

PLAIN = {"width": 64, "blend": False}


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


def our_epoch(name: str, model: str, epochs: int, settings: Row) -> Row:
    built = getattr(gr, model)(training_rows(name), **settings)
    return {"seconds": seconds_per_epoch(built, epochs), "peak_mb": peak_mb()}


def gcmc_epoch() -> None:
    for name, epochs, accumulation in (("ml-100k", 100, "stack"), ("ml-1m", 10, "sum")):
        ours = apart(our_epoch, name, "GCMC", epochs, {"recipe": "paper", "use_features": False})
        settings = {"epochs": epochs, "accumulation": accumulation}
        theirs = peer("cornac_gcmc", settings, train=training_rows(name))
        report(f"`GCMC.paper` epoch, {name}", ours, "Cornac", theirs)


def our_time_to(rmse: float) -> Row:
    """From building the model, so with tracing. Like the peers, it has no features or dates."""
    data = gr.datasets.load("ml-100k")
    train, test = undated(data.train), undated(data.test)

    def run() -> None:
        model = gr.GCMC(train, use_features=False, blend=False)

        def check(epoch: int, logs: Any) -> None:
            model.stop_training = gr.metrics.rmse(test.rows.value, model.predict(test)) <= rmse

        model.fit(
            epochs=100, callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=check)], verbose=0
        )
        assert model.stop_training

    return {"seconds": seconds(run), "peak_mb": peak_mb()}


def time_to_accuracy() -> None:
    data, ours = gr.datasets.load("ml-100k"), apart(our_time_to, 0.907)
    bare = gr.Data(data.train.interactions, rating="rating")
    train, valid = bare.split(fractions=(0.95, 0.05))
    work = "`GCMC` to RMSE 0.907, ml-100k"
    report(work, ours, "Cornac", peer("cornac_gcmc", train=train, valid=valid))
    report(work, ours, "myfm", peer("myfm_ratings", train=bare, test=valid))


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


def lightgcn_epoch() -> None:
    for name in ("gowalla", "ml-1m"):
        train = training_rows(name)
        step = peer("pyg_lightgcn", train=train)
        epoch = step | {"seconds": step["seconds"] * len(train) / 8192}
        report(f"`LightGCN` epoch, {name}", apart(our_epoch, name, "LightGCN", 2, {}), "PyG", epoch)
        report(f"`LightGCN` step at PyG's sizes, {name}", apart(our_step, name), "PyG", step)


def lists() -> None:
    data = gr.datasets.load("gowalla")
    train, users = data.train, data.train.user_ids.values
    for label, settings in (("64 wide", PLAIN), ("default", {})):
        model = gr.LightGCN(train, **settings)
        model.fit(epochs=5, verbose=0)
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
    ours = median_seconds(served.signatures["serving_default"], user_id=user_id)
    report(
        f"One request, 41k items, {label}",
        ours,
        "a product and `top_k`",
        median_seconds(bare, query),
    )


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
    for race in (gcmc_epoch, time_to_accuracy, lightgcn_epoch, lists, reading, starting)
}
