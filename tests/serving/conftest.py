import functools
import os
import shutil
import sys

import pytest

import tfgraphrec as gr
from tests.cases import shop
from tests.serving.clients import InLoader, InTensorFlow, compile_loader

# An open export can take a gigabyte.
_MOST_OPEN = 3


@pytest.fixture(scope="session")
def in_tensorflow():
    """Opens a version folder with `tf.saved_model.load`, and keeps the latest few."""
    return functools.lru_cache(_MOST_OPEN)(InTensorFlow)


@pytest.fixture(scope="session")
def loader_program(pytestconfig, tmp_path_factory):
    if not (sys.platform == "linux" and shutil.which("g++")) and os.environ.get("CI") != "true":
        pytest.skip("The C++ loader needs Linux and g++.")
    cache = getattr(pytestconfig, "cache", None)
    return compile_loader(cache.mkdir("loader") if cache else tmp_path_factory.mktemp("loader"))


@pytest.fixture(scope="session")
def in_loader(loader_program):
    """Opens a version folder with the C++ loader, and keeps the latest few open."""
    loaders = {}

    def opened(folder):
        loaders[folder] = loaders.pop(folder, None) or InLoader(folder, loader_program)
        if len(loaders) > _MOST_OPEN:
            loaders.pop(next(iter(loaders))).close()
        return loaders[folder]

    yield opened
    for loader in loaders.values():
        loader.close()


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
