"""The `tfgraphrec` command, and how it ends."""

import importlib
import io
import os
import sys
from collections.abc import Sequence

from tfgraphrec.cli.arguments import build_parser
from tfgraphrec.cli.console import Status, complain
from tfgraphrec.errors import DataError

__all__ = ["build_parser", "main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command, and returns its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # Its code page may lack the letters of an id.
        sys.stdout.reconfigure(errors="backslashreplace")
    options = build_parser().parse_args(argv)
    try:
        # Only now, so that help and usage errors wait for neither pandas nor TensorFlow.
        command = importlib.import_module(f"{__name__}.commands.{options.command}")
        return int(command.run(options))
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
