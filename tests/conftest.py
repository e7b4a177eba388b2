"""Models that are trained once on the sample shop and shared by all tests. Do not change them."""

import gc
import re
from pathlib import Path

import pytest
import tensorflow as tf

from tests.cases import MODELS, case_of

# Most graphs here run a few times, and optimising them would take two fifths of the suite's time.
# The C++ loader and every test that starts a process still run optimised graphs.
tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
# Threads round sums differently from run to run. On one, a seed gives the same weights bit for bit.
tf.config.threading.set_intra_op_parallelism_threads(1)
tf.config.threading.set_inter_op_parallelism_threads(1)
# Traced graphs are millions of objects, which every full collection walks.
gc.set_threshold(20_000)

# By test, the ids of the cases that every run has. The others repeat those, and are marked slow.
QUICK_CASES = {
    "test_a_pages_python_runs_in_an_empty_folder": "README|data",
    "test_gcmc_finds_a_checkerboard_on_any_rating_scale": "half stars",
    "test_a_save_gives_the_answers_that_it_gave": r"^2/[A-Za-z]+$|^1/(GCMC|LightGCN)$",
    "test_a_model_opens_after_each_call_in_a_random_order": "TransGRec",
    "test_a_baseline_opens_after_each_of_many_random_calls": "Trending",
    "test_a_deep_copy_answers_alike_and_lives_apart": "Popular",
    "test_an_old_save_trains_on_and_is_saved_in_the_present_format": "lost-links",
    "test_gmcf_matches_attributes_for_users_that_it_has_never_seen": "label",
    "test_a_loaded_model_takes_in_newcomers_and_trains_on": "GCMC|LightGCN",
    "test_events_of_known_ids_are_taken_in_with_no_new_trace": "GCMC",
    "test_the_paper_recipe_learns_and_the_same_seed_gives_the_same_model": "GCMC|LightGCN",
    "test_the_reloaded_model_answers_as_the_model_does": "LightGCN",
    "test_the_example_requests_get_answers": "LightGCN-in_tensorflow",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        case = item.callspec.id if hasattr(item, "callspec") else ""
        # The C++ loader optimises every signature, which takes as long as all of a model's tests.
        usual = "LightGCN" if "in_loader" in case else ""
        if item.path.parent.name == "serving" or item.path.stem == "test_released_requests":
            usual = usual or "^(?!.*(GraphRec|TransGRec|GMCF))"  # One of ratings, one of picks.
        if not re.search(QUICK_CASES.get(item.originalname, usual), case):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in MODELS])
def case(request):
    """Each of the five models in turn. One worker gets all the tests of a model."""
    return case_of(request.param)


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).parent.parent
