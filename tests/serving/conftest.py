import contextlib
import functools
import os
import shutil
import sys

import pytest

import tfgraphrec as gr
from tests.cases import shop
from tests.serving.clients import InLoader, InTensorFlow, compile_loader


@pytest.fixture(scope="session")
def in_tensorflow():
    """Opens a version folder with `tf.saved_model.load`, once."""
    return functools.cache(InTensorFlow)


@pytest.fixture(scope="session")
def loader_program(pytestconfig, tmp_path_factory):
    if not (sys.platform == "linux" and shutil.which("g++")) and os.environ.get("CI") != "true":
        pytest.skip("The C++ loader needs Linux and g++.")
    cache = getattr(pytestconfig, "cache", None)
    return compile_loader(cache.mkdir("loader") if cache else tmp_path_factory.mktemp("loader"))


@pytest.fixture(scope="session")
def in_loader(loader_program):
    """Opens a version folder with the C++ loader, once."""
    with contextlib.ExitStack() as stack:
        yield functools.cache(
            lambda folder: stack.enter_context(contextlib.closing(InLoader(folder, loader_program)))
        )


@pytest.fixture(params=["in_tensorflow", "in_loader"])
def opened(request):
    """Each of the two runtimes in turn. They optimise and check a graph differently."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def served(case, opened):
    """Each model's export in each runtime."""
    return opened(case.export)


@pytest.fixture(scope="session")
def popular():
    """The cheapest model to save and export."""
    return gr.Popular(shop().data())
