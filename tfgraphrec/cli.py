"""The `tfgraphrec` command: its arguments, and how it ends. The work is in `commands`."""

import argparse
import importlib
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from tfgraphrec._version import __version__
from tfgraphrec.commands import BASELINES, MODELS, Status
from tfgraphrec.commands.console import complain
from tfgraphrec.errors import DataError

_NAMES = {name.lower(): name for name in (*MODELS, *BASELINES)}


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command, and returns its exit status."""
    options = build_parser().parse_args(argv)
    try:
        # Only now, so that help and usage errors wait for neither pandas nor TensorFlow.
        return int(importlib.import_module(f"tfgraphrec.commands.{options.command}").run(options))
    except BrokenPipeError:
        # A reader such as `head` has left. Python would fail again as it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return int(Status.READER_LEFT)
    except (DataError, OSError) as error:
        complain(error)
        return int(Status.BAD_INPUT)
    except KeyboardInterrupt:
        print("\nInterrupted.", file=sys.stderr)
        return int(Status.INTERRUPTED)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tfgraphrec",
        description="Graph recommenders on TensorFlow, from a ratings file to a served model.",
        epilog="Start with `tfgraphrec demo`. `tfgraphrec COMMAND --help` lists the options.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        sentence = f"{purpose[0].upper()}{purpose[1:]}."
        return commands.add_parser(name, help=purpose, description=sentence, allow_abbrev=False)

    command("demo", "train, measure, export and recommend on a generated shop")

    inspect = command("inspect", "show what is read from your files, and which models suit it")
    _add_data(inspect)

    train = command("train", "train a model, measure it beside baselines, and export it")
    _add_data(train)
    train.add_argument(
        "--out", metavar="DIR", type=_path, required=True, help="gets model/ and serving/VERSION/"
    )
    _add_training(train, "store", "one that suits the data")
    train.add_argument("--force", action="store_true", help="publish even if a baseline wins")
    _add_scaling(train)

    evaluate = command("evaluate", "measure a trained model and baselines on newer interactions")
    _add_trained(evaluate)
    evaluate.add_argument("file", metavar="FILE", help="rows with the columns it was trained on")

    recommend = command("recommend", "write lists for some or all users, as CSV or Parquet")
    _add_trained(recommend)
    recommend.add_argument("ids", metavar="USER", nargs="*", default=[], help="default: all users")
    recommend.add_argument(
        "--out", metavar="FILE", type=_path, help=".csv or .parquet (default: standard output)"
    )
    recommend.add_argument("--tag", metavar="COL=VALUE", help="only items of this category or tag")
    recommend.add_argument("--include-seen", action="store_true", help="also a user's own items")

    compare = command("compare", "train several models, and measure them side by side")
    _add_data(compare)
    _add_training(compare, "append", "all that suit the data; repeat it to choose")

    for reporting in (inspect, train, evaluate, compare):
        reporting.add_argument("--json", action="store_true", help="print one JSON object")
    return parser


def _add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="the interactions: text, Parquet or xlsx")
    add = parser.add_argument_group(
        "data", "COL is a column's name, or its position from 0 in a file without a header."
    ).add_argument
    add("--user", metavar="COL", default="user", help="user ids (default: user)")
    add("--item", metavar="COL", default="item", help="item ids (default: item)")
    add("--rating", metavar="COL", help="explicit scores; counts are not ratings")
    add("--label", metavar="COL", help="0 or 1; without this or --rating, all rows are positives")
    add("--time", metavar="COL", help="dates, times or epoch numbers")
    add("--positive", metavar="RATING", type=float, help="the lowest rating that counts as liked")
    add("--users", metavar="FILE", help="user ids and their attributes")
    add("--items", metavar="FILE", help="item ids and their content")
    add("--social", metavar="FILE", help="follower and followed, in the first two columns")
    add(
        "--feature",
        metavar="COL=KIND",
        type=_feature,
        action="append",
        default=[],
        help="number, category, tags, text, vector or ignore, in place of the inferred kind",
    )
    add("--encoding", metavar="NAME", help="of the text files, if it is not recognised")


def _add_training(parser: argparse.ArgumentParser, action: str, default: str) -> None:
    add = parser.add_argument_group("training").add_argument
    names = ", ".join(_NAMES)
    add("--model", metavar="NAME", type=_model, action=action, help=f"{names} (default: {default})")
    add("--epochs", metavar="N", type=_count(1), help="run exactly N (default: until no gain)")
    add("--seed", metavar="N", type=_count(0), default=0, help="of the split and the model")


def _add_scaling(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "scaling", "With a cluster in TF_CONFIG, run the same command on every worker."
    ).add_argument
    add(
        "--sampled",
        action=argparse.BooleanOptionalAction,
        help="a step reads a sample of the graph (default: above five million rows)",
    )
    add("--mirrored", action="store_true", help="train on all of this machine's GPUs")
    add("--backup", metavar="DIR", type=_path, help="back up each epoch here, and resume from it")


def _add_trained(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=_path, help="what `train --out` wrote")
    parser.add_argument(
        "-k", "--k", metavar="N", type=_count(1), default=10, help="items in a list (default: 10)"
    )


def _model(text: str) -> str:
    name = _NAMES.get(text.lower().replace("-", ""))
    if name is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not one of {', '.join(_NAMES)}")
    return name


def _count(least: int, most: int = 10**9) -> Callable[[str], int]:
    def count(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(
                f"{text!r} is no whole number from {least} to {most:,}"
            )
        return int(text)

    return count


def _feature(text: str) -> tuple[str, str]:
    column, _, kind = text.rpartition("=")
    if not column:
        raise argparse.ArgumentTypeError(f"{text!r} is not COL=KIND, as in title=text")
    return column, kind


def _path(text: str) -> Path:
    if not text or "://" in text:
        raise argparse.ArgumentTypeError(f"{text!r} is not a local path")
    return Path(text).expanduser()
