"""Saves of every format open whole, and say what they said in the release that wrote them."""

import dataclasses
import json

import numpy as np
import pytest

import tfgraphrec as gr
from tests.storage.answers import PAIRS, QUESTIONS
from tests.storage.make_format_fixture import FIXTURES
from tfgraphrec.storage.archive import FORMAT, read

SAVES = sorted(x.parent.relative_to(FIXTURES).as_posix() for x in FIXTURES.glob("*/*/model.npz"))
SHARPENED = "2/LightGCN-votes"


def answers_of(save):
    return json.loads((FIXTURES / save / "answers.json").read_text())


def assert_close(found, expected, about):
    np.testing.assert_allclose(found, expected, 1e-4, 2e-5, err_msg=about)


def assert_same_lists(found, expected, about):
    """Items may swap places only where their scores tie."""
    assert found.keys() == expected.keys(), about
    for owner, entries in expected.items():
        scores = [score for _, score in entries]
        assert_close([score for _, score in found[owner]], scores, about)
        assert_close([dict(entries).get(x, scores[-1]) for x, _ in found[owner]], scores, about)


def without_rare_items(data, *lists):
    """Since format 3, items that few have picked rank lower among similar items. No other moves."""
    picks = data.edges.item[data.is_positive(data.edges)]
    counts = np.bincount(picks, minlength=len(data.item_ids))
    common = set(data.item_ids.values[counts >= counts.mean() / 4])
    found, expected = ({x: [y for y in it[x] if y[0] in common] for x in it} for it in lists)
    return {x: entries[: len(expected[x])] for x, entries in found.items()}, expected


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_every_format_has_saves(number):
    assert f"{number}/GCMC" in SAVES, "Run: python -m tests.storage.make_format_fixture"


@pytest.mark.parametrize("save", [x for x in SAVES if x != SHARPENED])
def test_a_save_gives_the_answers_that_it_gave(save):
    model, folder = gr.load(FIXTURES / save), FIXTURES / save
    assert model.name == folder.name.partition("-")[0]
    # A setting that a migration leaves out would follow today's recipe, and not the weights.
    assert read(folder).description["settings"] == dataclasses.asdict(model.settings)
    for name, expected in answers_of(save).items():
        compare = assert_same_lists if isinstance(expected, dict) else assert_close
        found = QUESTIONS[name](model)
        if name == "similar_items" and int(folder.parent.name) < 3:
            found, expected = without_rare_items(model.data, found, expected)
        compare(found, expected, name)
    if (folder / "expected.json").exists():
        expected = json.loads((folder / "expected.json").read_text())
        summary = json.loads(json.dumps(model.data.summary()))
        assert {name: summary[name] for name in expected["data"]} == expected["data"]
        assert_close(model.predict(PAIRS), expected["scores"], "scores")
        assert_close(model.embeddings("item").iloc[0], expected["embedding"], "embedding")


def test_a_sharpened_save_gives_nearly_its_lists():
    """Sharpening scaled each user's scores a little differently, which a blend cannot."""
    model, answers = gr.load(FIXTURES / SHARPENED), answers_of(SHARPENED)
    assert_close(QUESTIONS["item_embeddings"](model), answers["item_embeddings"], "items")
    np.testing.assert_allclose(QUESTIONS["scores"](model), answers["scores"], 0.03)
    for name in ("lists", "lists_with_seen", "history_lists"):
        for user, entries in QUESTIONS[name](model).items():
            assert len(dict(entries).keys() - dict(answers[name][user]).keys()) <= 1, name


def test_a_time_far_from_all_of_a_users_ratings_scores_as_no_time():
    scores = gr.load(FIXTURES / "2/GCMC").predict(PAIRS.assign(time=2_000_000_000))
    assert_close(scores, answers_of("2/GCMC")["scores"], "scores")


def test_an_old_save_counts_as_trained_on_all_its_rows_and_claims_no_held_out_figures():
    saved = read(FIXTURES / "1/LightGCN")
    assert saved.progress["trained_pairs"].tolist() == sorted(saved.data.rows.pairs())
    assert saved.progress["trained_until"] == saved.data.rows.time.max()
    assert saved.description["report"] is None and "metrics" in saved.description


@pytest.mark.parametrize("save", ["1/GraphRec", "2/GraphRec-lost-links", SHARPENED])
def test_an_old_save_trains_on_and_is_saved_in_the_present_format(save, tmp_path):
    model = gr.load(FIXTURES / save)
    model.fit(epochs=1, verbose=0)
    model.save(tmp_path)
    scores = model.predict(PAIRS)
    assert not np.allclose(scores, answers_of(save)["scores"])
    assert_close(gr.load(tmp_path).predict(PAIRS), scores, "scores")
