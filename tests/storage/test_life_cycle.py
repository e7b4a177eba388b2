"""What `save` wrote, `load` opens, after any sequence of calls. So do pickle and deepcopy."""

import copy
import functools
import io
import pickle
import zlib

import numpy as np
import pandas as pd
import pytest

import tfgraphrec as gr
from tests.cases import MODELS
from tests.serving.clients import InTensorFlow
from tests.storage.make_format_fixture import BASELINES, untrained
from tfgraphrec.data.sample import sample_shop

CALLS = ["fit", "update", "replace", "remove", "load"]
EXPORTED = ["GraphRec", "LightGCN", "Popular"]  # Few, as exports are slow to trace.
K = 4


@functools.cache
def log():
    """Rows of a larger shop, so that some bring new users and items."""
    return sample_shop(users=30, items=26).data().interactions


def assert_same_contents(twin, model):
    assert (type(twin), twin.name, twin.settings) == (type(model), model.name, model.settings)
    np.testing.assert_equal(twin.data.to_arrays(), model.data.to_arrays())
    np.testing.assert_equal(
        *({name: x.numpy() for name, x in it.parameters.items()} for it in (twin, model))
    )


def askers(model):
    return [*model.data.user_ids.values[::5], "nobody"]


def assert_same_answers(twin, model):
    ours, theirs = (x.recommend(askers(model), K) for x in (twin, model))
    assert np.isfinite(ours["score"]).all() and len(ours) >= K
    pd.testing.assert_frame_equal(ours, theirs, atol=1e-5)
    np.testing.assert_allclose(twin.predict(log()[::9]), model.predict(log()[::9]), 1e-5, 1e-5)


def assert_export_agrees(model, base):
    served = InTensorFlow(model.export(base, k=K))("serving_default", user_id=askers(model))
    scores = served["score"][served["item_id"] != ""]
    np.testing.assert_allclose(scores, model.recommend(askers(model), K)["score"], 1e-4, 1e-4)


def live_through(name, calls, random, folder):
    model = untrained(name)
    for call in calls:
        print(call)  # pytest shows the sequence of a test that fails.
        if call == "fit":
            model.fit(epochs=1, verbose=0)
        elif call in ("update", "replace"):
            rows = log().sample(frac=random.uniform(0.3, 0.7), random_state=random)
            model.update(rows, replace=call == "replace")
        elif call == "remove":
            users, items = (random.choice(model.data.ids(x).values, 2) for x in ("user", "item"))
            model.remove(users=users, items=items)
        elif call == "export":
            assert_export_agrees(model, folder / "serving")
        model.save(folder)
        twin = gr.load(folder)
        assert_same_contents(twin, model)
        if call == "load":
            assert_same_answers(twin, model)
            model = twin


@pytest.mark.filterwarnings("ignore:.*untrained")
@pytest.mark.parametrize("name", MODELS)
def test_a_model_opens_after_each_call_in_a_random_order(name, tmp_path):
    """Each call comes once, as every one of them is traced anew."""
    random = np.random.default_rng(zlib.crc32(name.encode()))
    live_through(
        name, [*random.permutation(CALLS), *["export"] * (name in EXPORTED)], random, tmp_path
    )


@pytest.mark.parametrize("name", BASELINES)
def test_a_baseline_opens_after_each_of_many_random_calls(name, tmp_path):
    random = np.random.default_rng(zlib.crc32(name.encode()))
    calls = [*random.choice(CALLS, 10, p=[0.1, 0.3, 0.3, 0.2, 0.1]), "load"]
    live_through(name, calls + ["export"] * (name in EXPORTED), random, tmp_path)


def pickled(model):
    return pickle.loads(pickle.dumps(model))


def dumped_as_by_joblib(model):
    """joblib uses the pickler that is written in Python, and its models sit inside other things."""
    file = io.BytesIO()
    pickle._Pickler(file, protocol=4).dump({"steps": [model, model]})
    first, second = pickle._Unpickler(io.BytesIO(file.getvalue())).load()["steps"]
    assert first is second
    return first


@pytest.mark.parametrize("copied", [pickled, dumped_as_by_joblib, copy.deepcopy])
def test_a_copy_is_whole(case, copied):
    assert_same_contents(copied(case.model), case.model)


@pytest.mark.parametrize("name", ["LightGCN", "Popular"])
def test_a_deep_copy_answers_alike_and_lives_apart(name):
    model = untrained(name)
    model.fit(epochs=1, verbose=0)
    twin, witness = copy.deepcopy(model), pickled(model)
    assert_same_answers(twin, model)
    twin.update(log())
    twin.fit(epochs=1, verbose=0)
    assert len(twin.data) > len(model.data)
    assert_same_contents(witness, model)
