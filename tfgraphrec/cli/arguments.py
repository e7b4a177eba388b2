"""The commands and their options. Nothing here imports pandas or TensorFlow."""

import argparse
import contextlib
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tfgraphrec._version import __version__

# Those of `recipes.needs`, which imports pandas.
MODELS = ("GCMC", "GraphRec", "GMCF", "TransGRec", "LightGCN")
BASELINES = ("Biases", "BuyAgain", "ContentProfile", "ItemKNN", "Popular", "Trending")
_NAMES = {name.lower(): name for name in (*MODELS, *BASELINES)}
_REPEATS = "lists keep the items that a user has already, and these count as hits"
_Switch = argparse.BooleanOptionalAction
_WORDS = {"true": True, "false": False, "none": None}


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
        description="Graph recommenders on TensorFlow, from a log to a served model.",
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

    train = command("train", "train a model, measure it beside baselines, and publish it")
    _add_data(train)
    train.add_argument(
        "--out", metavar="DIR", type=_path, required=True, help="gets model/ and serving/VERSION/"
    )
    train.add_argument(
        "--tune", metavar="MINUTES", type=_minutes, help="search settings this long; needs Optuna"
    )
    _add_training(train)
    _add_scaling(train)

    compare = command("compare", "train several models, and measure them side by side")
    _add_data(compare)
    _add_training(compare, several=True)

    backtest = command("backtest", "replay the end of a log: recommend, measure, update")
    _add_data(backtest)
    _add_training(backtest, epochs=False)
    add = backtest.add_argument
    add("--step", metavar="SPAN", default="1D", help="the time between updates (default: 1D)")
    add("--steps", metavar="N", type=_count(1), default=14, help="to replay (default: 14)")

    evaluate = command("evaluate", "measure a trained model and baselines on newer interactions")
    recommend = command("recommend", "write lists for some or all users, as CSV or Parquet")
    update = command("update", "take in new rows, fine-tune, check and publish")
    remove = command("remove", "forget users or retire items, and publish")
    export = command("export", "publish a saved model as the next version")
    rollback = command("rollback", "make an earlier version live again, with its trainable model")
    prune = command("prune", "delete old versions")
    for trained in (evaluate, recommend, update, remove, export, rollback, prune):
        trained.add_argument("folder", metavar="DIR", type=_path, help="what `train --out` wrote")

    evaluate.add_argument("file", metavar="FILE", help="rows with the columns it was trained on")

    add = recommend.add_argument
    add("ids", metavar="USER", nargs="*", default=[], help="default: all users")
    add("--out", metavar="FILE", type=_path, help=".csv or .parquet (default: standard output)")
    rule = functools.partial(add, action="append", default=[])
    rule("--tag", metavar="COL=VALUE", help="only items of this category or tag")
    rule("--range", metavar="COL=LOW:HIGH", type=_range, help="only items with such a number")
    rule("--max-per", metavar="COL=N", type=_limit, help="at most N items of one category")
    add("--include-seen", action=_Switch, help="also a user's own items (default: as served)")

    update.add_argument("file", metavar="FILE", nargs="?", help="new rows, or the whole log")
    _add_tables(update.add_argument)

    add = remove.add_argument
    add("--user", metavar="ID", nargs="+", action="extend", default=[], help="users to forget")
    add("--item", metavar="ID", nargs="+", action="extend", default=[], help="items to retire")

    export.add_argument(
        "--from", dest="source", metavar="SAVED", type=_path, help="default: DIR/model"
    )
    rollback.add_argument("--to", metavar="VERSION", type=_count(1), help="default: the one before")
    prune.add_argument("--keep", metavar="N", type=_count(1), required=True, help="the newest N")

    for listing in (backtest, evaluate, recommend):
        listing.add_argument(
            "-k",
            "--k",
            metavar="N",
            type=_count(1),
            default=10,
            help="a list's length (default: 10)",
        )
    for trained in (evaluate, export):
        trained.add_argument("--repeats", action=_Switch, help=f"{_REPEATS} (default: as trained)")
    for checked in (train, update, export, rollback):
        checked.add_argument("--force", action="store_true", help="publish whatever the checks say")
    for name, reporting in commands.choices.items():
        if name not in ("demo", "recommend"):
            reporting.add_argument("--json", action="store_true", help="print one JSON object")
    return parser


def _add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="the interactions: a file, or a folder of them"
    )
    add = parser.add_argument_group(
        "data", "COL is a column's name, or its position from 0 in a file without a header."
    ).add_argument
    add("--user", metavar="COL", default="user", help="user ids (default: user)")
    add("--item", metavar="COL", default="item", help="item ids (default: item)")
    add("--time", metavar="COL", help="dates, times or epoch numbers")
    add("--event", metavar="COL", help="kinds of action, such as view and purchase")
    add("--goal", metavar="KIND", action="append", help="a kind to predict; repeat it for more")
    add("--weight", metavar="COL", help="quantities or durations; at or below 0 is no positive")
    add("--rating", metavar="COL", help="explicit scores; counts are not ratings")
    add("--label", metavar="COL", help="0 or 1; without this or --rating, all rows are positives")
    add("--positive", metavar="RATING", type=float, help="the lowest rating that counts as liked")
    _add_tables(add)

    add = parser.add_argument_group("reading", "For what a file leaves open.").add_argument
    add(
        "--feature",
        metavar="COL=KIND",
        type=_feature,
        action="append",
        default=[],
        help="number, category, tags, text, vector or ignore, in place of the inferred kind",
    )
    add("--users-id", metavar="COL", help="the id column of --users, if it has another name")
    add("--items-id", metavar="COL", help="the id column of --items, if it has another name")
    add("--follower", metavar="COL", help="the column of --social with those who follow")
    add("--followed", metavar="COL", help="the column of --social with those who are followed")
    add("--sheet", metavar="NAME", help="of a workbook; or name it in any path: shop.xlsx#items")
    add("--time-format", metavar="FORMAT", help="s, ms, us, ns, days, or such as %%d/%%m/%%Y")
    add("--scale", metavar=("LOW", "HIGH"), type=float, nargs=2, help="other ratings are skipped")
    add("--missing", metavar="ID", nargs="*", action="extend", help="ids that stand for nobody")
    add("--separator", metavar="TEXT", help="between the cells of FILE")
    add("--decimal", metavar="MARK", choices=[".", ","], help="a point or a comma")
    add("--encoding", metavar="NAME", help="of the text files")


def _add_tables(add: Callable[..., object]) -> None:
    add("--users", metavar="FILE", action=_Once, help="user ids and their attributes")
    add("--items", metavar="FILE", action=_Once, help="item ids and their content")
    add("--social", metavar="FILE", action=_Once, help="who follows whom")


def _add_training(
    parser: argparse.ArgumentParser, *, several: bool = False, epochs: bool = True
) -> None:
    add = parser.add_argument_group("training").add_argument
    default = (
        "all that suit the data; repeat it to choose" if several else "one that suits the data"
    )
    add(
        "--model",
        metavar="NAME",
        type=_model,
        action="append" if several else _Once,
        help=f"{', '.join(_NAMES)} (default: {default})",
    )
    add("--horizon", metavar="SPAN", help="what lists are for: a span such as 7D, next or any")
    add("--repeats", action="store_true", help=_REPEATS)
    add(
        "--set",
        metavar="NAME=VALUE",
        type=_setting,
        action="append",
        default=[],
        help="one of the model's settings; repeat it for more",
    )
    if epochs:
        add("--epochs", metavar="N", type=_count(1), help="run exactly N (default: until no gain)")
    add("--seed", metavar="N", type=_count(0), default=0, help="of the split and the model")


def _add_scaling(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "scaling", "With a cluster in TF_CONFIG, run the same command on every worker."
    ).add_argument
    add(
        "--sampled",
        action=_Switch,
        help="a step reads a sample of the graph (default: above five million rows)",
    )
    add("--mirrored", action="store_true", help="train on all of this machine's GPUs")
    add("--backup", metavar="DIR", type=_path, help="back up each epoch here, and resume from it")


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


def _minutes(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < float("inf"):
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is no number of minutes above 0")


def _feature(text: str) -> tuple[str, str]:
    column, _, kind = text.rpartition("=")
    if not column:
        raise argparse.ArgumentTypeError(f"{text!r} is not COL=KIND, as in title=text")
    return column, kind


def _range(text: str) -> tuple[str, tuple[float | None, float | None]]:
    column, _, bounds = text.rpartition("=")
    with contextlib.suppress(ValueError):
        low, high = (float(x) if x else None for x in bounds.split(":"))
        return column, (low, high)
    raise argparse.ArgumentTypeError(f"{text!r} is not COL=LOW:HIGH, as in price=5:20 or price=:20")


def _limit(text: str) -> tuple[str, int]:
    column, _, most = text.rpartition("=")
    return column, _count(1)(most)


def _setting(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    if not (name and value):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE, as in learning_rate=0.003")
    name = name.replace("-", "_")
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return name, number(value)
    return name, _WORDS.get(value.lower(), value)


def _path(text: str) -> Path:
    if not text or "://" in text:
        raise argparse.ArgumentTypeError(f"{text!r} is not a local path")
    return Path(text).expanduser()
