"""What the benchmarks share: their command line, timing, tables and the peers' process."""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import tfgraphrec as gr
from benchmarks.peers import peak_mb
from tfgraphrec.graph.schema import SIDES
from tfgraphrec.graph.vocabulary import Vocabulary

Row = dict[str, Any]


def main(
    description: str | None, parts: Mapping[str, Callable[[argparse.Namespace], None]]
) -> None:
    """Runs the parts named on the command line, by default all."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of: {', '.join(parts)}")
    parser.add_argument("--seeds", type=int, default=1, help="how many runs to average")
    parser.add_argument("--only", nargs="+", help="run just these data sets, models or sizes")
    parser.add_argument("--steps", type=int, help="cut an epoch of large data short")
    parser.add_argument("--ours", action="store_true", help="run no peer and no paper recipe")
    parser.add_argument("--no-paper", action="store_true", help="run no paper recipe")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    for name in options.parts or parts:
        print(f"\n## {name}", flush=True)
        parts[name](options)


def chosen(options: argparse.Namespace, names: Sequence[str]) -> list[str]:
    """The `names` that `--only` asks for, or all if it asks for none of them."""
    return [name for name in names if name in (options.only or ())] or list(names)


def fit(model: Any, **options: Any) -> Row:
    """Trains a model on its data; returns the epochs, the time and the process's peak memory."""
    start, cpu = time.perf_counter(), time.process_time()
    history = model.fit(verbose=0, **options)
    return {
        "epochs": len(getattr(history, "epoch", [])),
        "seconds": round(time.perf_counter() - start),
        "cpu_seconds": round(time.process_time() - cpu),
        "peak_mb": peak_mb(),
    }


def apart(work: Callable[..., Any], *arguments: Any) -> Any:
    """Runs `work` in a new process, so that its peak memory and its first calls are its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def seconds(work: Callable[..., object], *arguments: Any, **named: Any) -> float:
    start = time.perf_counter()
    work(*arguments, **named)
    return time.perf_counter() - start


def pick(logs: Mapping[str, float], *names: str) -> Row:
    return {name: logs[name] for name in names if name in logs}


def show(label: str, *runs: Row) -> None:
    """Prints one line: the mean of each figure over the runs, with its standard deviation."""
    table = pd.DataFrame(runs)
    spread = len(runs) > 1
    cells = (
        f"{name} {column.mean():.{4 if abs(column.mean()) < 10 else 1}f}"
        + (f" ± {column.std():.4f}" if spread else "")
        if column.dtype.kind == "f"
        else f"{name} {column.mean():.0f}"
        for name, column in table.items()
    )
    print(f"{label:44} {', '.join(cells)}", flush=True)


def median_seconds(work: Callable[..., object], *arguments: Any, **named: Any) -> float:
    """After one call to warm up, the median of the calls that fit in 0.2 s, at least 3."""
    work(*arguments, **named)
    times: list[float] = []
    while len(times) < 3 or sum(times) < 0.2:
        times.append(seconds(work, *arguments, **named))
    return float(np.median(times))


def seconds_per_epoch(model: Any, epochs: int) -> float:
    """The mean time of an epoch through `model.fit`, once its step has been traced."""
    model.fit(epochs=1, verbose=0)
    return seconds(model.fit, epochs=epochs, verbose=0) / epochs


def peer(task: str, settings: Row | None = None, **parts: gr.Data) -> Row:
    """Runs a task of `peers.py` on these parts of one split, in the peers' own environment."""
    variable = "TFGRAPHREC_RECTOOLS" if task.startswith("rectools") else "TFGRAPHREC_PEERS"
    if not (python := os.environ.get(variable)):
        sys.exit(f"Set {variable} to the peers' Python, as docs/benchmarks.md describes.")
    data = next(iter(parts.values()))
    arrays = {"shape": np.array([len(data.user_ids), len(data.item_ids)]), "links": data.links}
    arrays |= settings or {}
    for side in SIDES:
        vocabulary = Vocabulary.learn(data.features(side), plain=False)
        tokens = vocabulary.encode(vocabulary.raw(data.features(side)), len(data.ids(side)))
        arrays[f"{side}_fields"] = np.array([len(x.labels) for x in vocabulary.fields], int)
        arrays |= {f"{side}_{n}": x for n, x in (tokens.fields | {"splits": tokens.splits}).items()}
    for name, part in parts.items():
        arrays |= {f"{name}_{column}": x for column, x in part.rows.arrays().items()}
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "split.npz"), **arrays)
        command = [python, str(Path(__file__).with_name("peers.py")), task, folder]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        return json.loads(Path(folder, "result.json").read_text())
