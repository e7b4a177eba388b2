import contextlib
import io
import json
from typing import NamedTuple

import pytest

from tests.cases import shop
from tfgraphrec.cli import main

LOG = ["--time", "time", "--event", "event", "--goal", "purchase", "--weight", "quantity"]


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def _run(*arguments):
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", newline=""), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
    out.seek(0)
    return Run(status, out.read(), err.getvalue())


@pytest.fixture(scope="session")
def cli():
    """Runs a command in this process, which has already paid for importing TensorFlow."""
    return _run


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """A folder with the sample shop's tables."""
    folder = tmp_path_factory.mktemp("shop")
    for name, table in vars(shop()).items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return folder
