"""Everywhere that a user waits: beside the peers, and step by step at two sizes. Keep it idle."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import pandas as pd

import tfgraphrec as gr  # isort: skip

import tensorflow as tf

from benchmarks.common import Row, apart, chosen, main, median_seconds, peak_mb, seconds
from benchmarks.generated import MODELS, generated, tables_for
from benchmarks.races import RACES

SIZES = {"20k": 20_000, "200k": 200_000}


def tables(size: str) -> dict[str, pd.DataFrame]:
    return generated(SIZES[size], SIZES[size] // 20, SIZES[size] // 40)


def written(frames: dict[str, Any], folder: str) -> dict[str, Any]:
    """`frames` with each table replaced by the path of a CSV file."""
    paths = {
        name: Path(folder, f"{name}.csv") for name, x in frames.items() if not isinstance(x, str)
    }
    for name, path in paths.items():
        frames[name].to_csv(path, index=False)
    return frames | paths


def in_python(name: str, size: str) -> Row:
    """Milliseconds. A verb's first call traces it, so it is timed apart from the later ones."""
    times: Row = {}

    def once(step: str, work: Any, *arguments: Any, **named: Any) -> Any:
        start, result = time.perf_counter(), work(*arguments, **named)
        times[step] = time.perf_counter() - start
        return result

    with tempfile.TemporaryDirectory() as folder:
        data = once("read", gr.Data, **written(tables_for(name, tables(size)), folder))
        train, test = data.split(fractions=(0.9, 0.1))
        model = once("build graph and model", getattr(gr, name), train)
        once("first epoch", model.fit, epochs=1, verbose=0)
        once("later epoch", model.fit, epochs=1, verbose=0)
        once("first predict", model.predict, test)
        times["predict a tenth"] = median_seconds(model.predict, test)
        once("first recommend", model.recommend, 0)
        times["recommend 1"] = median_seconds(model.recommend, 0)
        times["recommend 256"] = median_seconds(model.recommend, range(256))
        once("evaluate", model.evaluate, test)
        served = tf.saved_model.load(str(once("export", model.export, Path(folder, "serving"))))
        once("save", model.save, folder)
        once("load", gr.load, folder)
        once("update", model.update, test)
    for signature, function in sorted(served.signatures.items()):
        for batch in (1, 256):
            inputs = request(function.structured_input_signature[1], batch)
            times[f"`{signature}` {batch}"] = median_seconds(function, **inputs)
    return {step: 1000 * x for step, x in times.items()} | {"peak MB": peak_mb()}


def request(specs: dict[str, tf.TensorSpec], batch: int) -> dict[str, tf.Tensor]:
    """Known ids, lists of 20, and no tag."""
    constants = {"count": 20, "tag": "", "rating": 4.0, "time": 1_650_000_000}
    constants |= {"events_count": 20, "event_ratings": 4.0, "event_times": 0, "exclude_seen": True}
    constants |= {"exclude_count": 20, "candidates_count": -1, "rules_count": 0, "similar_to": ""}
    inputs = {}
    for name, spec in specs.items():
        shape = [batch, 20][: spec.shape.rank]
        if name.endswith("_id") or name in ("exclude", "events"):
            inputs[name] = tf.as_string(tf.random.uniform(shape, 0, 500, tf.int32, seed=0))
        else:
            inputs[name] = tf.constant(constants.get(name, "group 1"), spec.dtype, shape)
    return inputs


def steps(options: argparse.Namespace) -> None:
    """Each cell has the milliseconds at the small size, then at the large one."""
    columns = {}
    for name in chosen(options, MODELS):
        runs = pd.DataFrame([apart(in_python, name, size) for size in SIZES])
        columns[name] = runs.map(lambda x: f"{x:.1f}" if x < 10 else f"{x:,.0f}").apply(" / ".join)
    print(
        pd.DataFrame(columns)
        .reindex(max(columns.values(), key=len).index)
        .fillna("")
        .to_csv(sep="|")
    )


def command_line(options: argparse.Namespace) -> None:
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            rows = written(tables(size), folder)["interactions"]
            data = [rows, "--rating", "rating", "--time", "time"]
            for command in (
                ["inspect", *data],
                ["train", *data, "--out", folder, "--epochs", "1"],
                ["recommend", folder],
            ):
                program = [sys.executable, "-m", "tfgraphrec", *command]
                taken = seconds(subprocess.run, program, check=True, capture_output=True)
                print(f"{command[0]} on {size} rows: {taken:.1f} s", flush=True)


def races(options: argparse.Namespace) -> None:
    print("| Work | Ours | Beside | Their time over ours |")
    for name in chosen(options, list(RACES)):
        RACES[name]()


if __name__ == "__main__":
    main(__doc__, {"races": races, "steps": steps, "command-line": command_line})
