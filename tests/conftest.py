"""Models that are trained once on the sample shop and shared by all tests. Do not change them."""

from pathlib import Path

import pytest

from tests.cases import MODELS, case_of


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in MODELS])
def case(request):
    """Each of the five models in turn. One worker gets all the tests of a model."""
    return case_of(request.param)


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).parent.parent
