"""Models that are trained once on the sample shop and shared by all tests. Do not change them."""

from pathlib import Path

import pytest
import tensorflow as tf

from tests.cases import MODELS, case_of

# Most graphs here run a few times, and optimising them would take two fifths of the suite's time.
# The C++ loader and every test that starts a process still run optimised graphs.
tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in MODELS])
def case(request):
    """Each of the five models in turn. One worker gets all the tests of a model."""
    return case_of(request.param)


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).parent.parent
