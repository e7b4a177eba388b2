"""Saves of every format open whole, and say what they said in the release that wrote them."""

import json

import numpy as np
import pytest

import tfgraphrec as gr
from tests.storage.answers import PAIRS, QUESTIONS
from tests.storage.make_format_fixture import FIXTURES
from tfgraphrec.storage.archive import FORMAT

SAVES = sorted(x.parent.relative_to(FIXTURES).as_posix() for x in FIXTURES.glob("*/*/model.npz"))


def assert_close(found, expected, about):
    np.testing.assert_allclose(found, expected, 1e-4, 2e-5, err_msg=about)


def assert_same_lists(found, expected, about):
    """Items may swap places only where their scores tie."""
    assert found.keys() == expected.keys(), about
    for owner, entries in expected.items():
        scores = [score for _, score in entries]
        assert_close([score for _, score in found[owner]], scores, about)
        assert_close([dict(entries).get(x, scores[-1]) for x, _ in found[owner]], scores, about)


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_every_format_has_saves(number):
    assert f"{number}/GCMC" in SAVES, "Run: python -m tests.storage.make_format_fixture"


@pytest.mark.parametrize("save", SAVES)
def test_a_save_gives_the_answers_that_it_gave(save):
    model, folder = gr.load(FIXTURES / save), FIXTURES / save
    assert model.name == folder.name.partition("-")[0]
    for name, expected in json.loads((folder / "answers.json").read_text()).items():
        compare = assert_same_lists if isinstance(expected, dict) else assert_close
        compare(QUESTIONS[name](model), expected, name)
    if (folder / "expected.json").exists():
        expected = json.loads((folder / "expected.json").read_text())
        summary = json.loads(json.dumps(model.data.summary()))
        assert {name: summary[name] for name in expected["data"]} == expected["data"]
        assert_close(model.predict(PAIRS), expected["scores"], "scores")
        assert_close(model.embeddings("item").iloc[0], expected["embedding"], "embedding")
