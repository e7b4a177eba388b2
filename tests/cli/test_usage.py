import os
import subprocess
import sys

import pytest

import tfgraphrec as gr
from tfgraphrec.cli.console import as_options


@pytest.mark.parametrize(
    ("arguments", "status", "absent"),
    [
        (["--help"], 0, "pandas"),
        (["train", "--help"], 0, "pandas"),
        (["train", "ratings.csv"], 2, "pandas"),
        (["inspect", "ratings.csv", "--items", "items.csv"], 0, "tensorflow"),
        (["train", "ratings.csv", "--user", "nobody", "--out", "unused"], 2, "tensorflow"),
        (["recommend", "nowhere"], 2, "tensorflow"),
    ],
)
def test_quick_answers_do_not_wait_for_heavy_imports(files, arguments, status, absent):
    command = [sys.executable, "-X", "importtime", "-m", "tfgraphrec", *arguments]
    done = subprocess.run(command, cwd=files, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == status
    assert "tfgraphrec.cli" in imported
    assert absent not in imported


def test_an_id_that_the_terminal_cannot_spell_is_escaped(tmp_path):
    (tmp_path / "log.csv").write_text("user,item\nZoë,tea\nann,jam\n", "utf-8")
    command = [sys.executable, "-m", "tfgraphrec", "inspect", tmp_path / "log.csv"]
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert rb"Zo\xeb" in subprocess.check_output(command, env=environment)


def test_version(cli):
    assert cli("--version") == (0, f"tfgraphrec {gr.__version__}\n", "")


@pytest.mark.parametrize(
    ("option", "value", "advice"),
    [
        ("--model", "svd", "gcmc, graphrec"),
        ("--epochs", "0", "whole number from 1"),
        ("--epochs", "²", "whole number from 1"),
        ("--seed", "-1", "whole number from 0"),
        ("--set", "width", "NAME=VALUE"),
        ("--feature", "title", "COL=KIND"),
        ("--out", "gs://bucket/model", "local path"),
    ],
)
def test_a_bad_option_says_what_it_takes(cli, option, value, advice):
    run = cli("train", "ratings.csv", "--out", "unused", option, value)
    assert (run.status, run.out) == (2, "")
    assert advice in run.err


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["absent.csv"], "no such file"),
        (["ratings.csv", "--user", "customer"], "no column 'customer'"),
        (["ratings.csv", "--label", "rating"], "use --rating"),
        (["ratings.csv", "--positive", "4"], "needs --rating"),
        (["ratings.csv", "--items", "items.csv", "--feature", "title=prose"], "--feature gives"),
        (["ratings.csv", "--encoding", "morse"], "no encoding 'morse'"),
        (["ratings.csv", "--horizon", "7D"], "Name their column with --time."),
        (["ratings.csv", "--time", "time", "--horizon", "7"], "horizon must be a span"),
        (["ratings.csv", "--repeats"], "--repeats needs a test on later events"),
        (["ratings.csv", "--set", "learning_rat=1"], "Did you mean 'learning_rate'?"),
        (["ratings.csv", "--set", "learning_rate=fast"], "learning_rate must be a number"),
        (["ratings.csv", "--model", "GC-MC"], "GCMC needs ratings (--rating)"),
    ],
)
def test_bad_input_is_one_line_in_the_command_lines_words(
    cli, files, tmp_path, monkeypatch, arguments, advice
):
    monkeypatch.chdir(files)
    run = cli("train", *arguments, "--out", tmp_path / "out")
    assert (run.status, run.out) == (2, "")
    (line,) = run.err.splitlines()
    assert line.startswith("tfgraphrec: error: ")
    assert advice in line
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("out", ["ratings.csv", "ratings.csv/below"])
def test_an_unusable_out_is_refused_before_training(cli, files, out):
    run = cli("train", files / "ratings.csv", "--out", files / out)
    assert (run.status, run.out) == (2, "")
    assert "Choose another --out" in run.err


@pytest.mark.parametrize(
    ("python", "shell"),
    [
        ("Name it with items_id=.", "Name it with --items-id."),
        ("Pass time_format='%d/%m/%Y'.", "Pass --time-format '%d/%m/%Y'."),
        ("Pass scale=(1, 5), or missing=[].", "Pass --scale 1 5, or --missing."),
        ("Pass features={'label': 'ignore'}.", "Pass --feature label=ignore."),
        ("The cell is 'time=3'.", "The cell is 'time=3'."),
    ],
)
def test_pythons_arguments_are_named_as_options(python, shell):
    assert as_options(python) == shell


def test_one_row_is_too_few(cli, tmp_path):
    (tmp_path / "one.csv").write_text("user,item\nann,tent\n")
    run = cli("train", tmp_path / "one.csv", "--out", tmp_path / "out")
    assert run.status == 2
    assert "at least two" in run.err
