"""Two real worker processes on loopback."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time

import numpy as np
import pytest

import tfgraphrec as gr
from tests.cases import shop
from tests.distributed import worker


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextlib.contextmanager
def cluster(repository, *arguments):
    addresses = [f"127.0.0.1:{free_port()}" for _ in range(2)]

    def start(index):
        config = {"cluster": {"worker": addresses}, "task": {"type": "worker", "index": index}}
        return subprocess.Popen(
            [sys.executable, "-m", *map(str, arguments)],
            env=os.environ | {"TF_CONFIG": json.dumps(config), "no_proxy": "127.0.0.1"},
            cwd=repository,
            stdout=subprocess.PIPE,
            text=True,
        )

    processes = [start(index) for index in range(2)]
    try:
        yield processes
    finally:
        for process in processes:
            process.kill()
            process.communicate()


def reports(processes):
    outputs = [process.communicate(timeout=300)[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0]
    return [json.loads(output) for output in outputs]


@pytest.mark.slow
def test_two_workers_share_the_rows_agree_and_match_one(repository, tmp_path):
    with cluster(repository, "tests.distributed.worker", tmp_path) as processes:
        train, valid, test = worker.parts()
        alone = worker.small(train)
        alone.fit(validation_data=valid, epochs=worker.EPOCHS, verbose=0)
        chief, other = reports(processes)
    assert chief["fingerprint"] == other["fingerprint"]
    assert np.add(chief["visits"], other["visits"]).tolist() == [1] * len(train)
    assert sum(chief["visits"]) == pytest.approx(len(train) / 2, rel=0.01)
    assert chief["ndcg"] == pytest.approx(alone.evaluate(test)["ndcg@10"], rel=0.07)
    assert (chief["exported"], other["exported"]) == (True, False)
    assert [version.name for version in (tmp_path / "serving").iterdir()] == ["1"]


@pytest.mark.slow
def test_the_command_line_resumes_after_a_worker_is_killed(repository, tmp_path):
    shop().ratings.to_csv(tmp_path / "rows.csv", index=False)
    out, backup, epochs = tmp_path / "out", tmp_path / "backup", 5
    command = ["tfgraphrec", "train", tmp_path / "rows.csv", "--out", out, "--backup", backup]
    command += ["--epochs", epochs, "--sampled", "--set", "blend=False", "--json"]
    with cluster(repository, *command) as processes:
        while not any(backup.rglob("ckpt-2.index")):
            assert processes[1].poll() is None
            time.sleep(0.01)
        processes[1].kill()
    assert not (out / "serving").exists()

    with cluster(repository, *command) as processes:
        chief, other = reports(processes)
    assert (chief["export"], other["export"]) == (str(out / "serving" / "1"), None)
    assert not chief["baseline_wins"]
    # The held-out rows, a shade over a tenth, add two epochs of fine-tuning.
    assert 2 < gr.load(out / "model").trainer.epochs_run < epochs + 2
