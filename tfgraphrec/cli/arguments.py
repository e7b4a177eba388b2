"""The commands and their options. Nothing here imports pandas or TensorFlow."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tfgraphrec._version import __version__
from tfgraphrec.cli.commands import BASELINES, MODELS

_NAMES = {name.lower(): name for name in (*MODELS, *BASELINES)}


class _Command(argparse.ArgumentParser):
    """Takes options anywhere among the other arguments, as in `recommend DIR -k 2 ann bob`."""

    _parsing = False

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        parsed = super().parse_known_args(args, namespace)
        # The intermixed parser may call this method again, and loses a "--" that comes first.
        if self._parsing or not parsed[1]:
            return parsed
        self._parsing = True
        try:
            return self.parse_known_intermixed_args(args, namespace)
        finally:
            self._parsing = False


class _Once(argparse.Action):
    """Refuses a second value, which argparse would put in the place of the first."""

    def __call__(self, parser: Any, namespace: Any, value: Any, option: Any = None) -> None:
        if getattr(namespace, self.dest) is not None:
            raise argparse.ArgumentError(self, "can be given only once")
        setattr(namespace, self.dest, value)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tfgraphrec",
        description="Graph recommenders on TensorFlow, from a ratings file to a served model.",
        epilog="Start with `tfgraphrec demo`. `tfgraphrec COMMAND --help` lists the options.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(
        dest="command", metavar="COMMAND", required=True, parser_class=_Command
    )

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
    recommend.add_argument(
        "--tag", metavar="COL=VALUE", action=_Once, help="only items of this category or tag"
    )
    recommend.add_argument("--include-seen", action="store_true", help="also a user's own items")

    compare = command("compare", "train several models, and measure them side by side")
    _add_data(compare)
    _add_training(compare, "append", "all that suit the data; repeat it to choose")

    export = command("export", "publish a saved model as the next version")
    _add_folder(export)
    export.add_argument(
        "--from", dest="source", metavar="SAVED", type=_path, help="default: DIR/model"
    )

    rollback = command("rollback", "make an earlier version live again, with its trainable model")
    _add_folder(rollback)
    rollback.add_argument(
        "--to", metavar="VERSION", type=_count(1), help="default: the one before the live one"
    )

    prune = command("prune", "delete old versions")
    _add_folder(prune)
    prune.add_argument(
        "--keep", metavar="N", type=_count(1), required=True, help="how many of the newest stay"
    )

    for checked in (train, export):
        checked.add_argument("--force", action="store_true", help="publish whatever checks say")
    for reporting in (inspect, train, evaluate, compare, export, rollback, prune):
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
    add("--event", metavar="COL", help="kinds of action, such as view and purchase")
    add("--goal", metavar="KIND", action="append", help="a kind to predict (default: all)")
    add("--weight", metavar="COL", help="quantities or durations; at or below 0 is no positive")
    add("--positive", metavar="RATING", type=float, help="the lowest rating that counts as liked")
    add("--users", metavar="FILE", action=_Once, help="user ids and their attributes")
    add("--items", metavar="FILE", action=_Once, help="item ids and their content")
    add(
        "--social",
        metavar="FILE",
        action=_Once,
        help="follower and followed, in the first two columns",
    )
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


def _add_folder(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=_path, help="what `train --out` wrote")


def _add_trained(parser: argparse.ArgumentParser) -> None:
    _add_folder(parser)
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
