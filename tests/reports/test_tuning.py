import sys
import typing

import numpy as np
import pytest

import tfgraphrec as gr
from tests.cases import MODELS, case_of, shop
from tfgraphrec.recipes.settings import checked, search_ranges
from tfgraphrec.reports import tuning

pytestmark = pytest.mark.xdist_group("tuning")
QUICK = {"blend": False, "max_epochs": 4, "verbose": 0}


def test_the_recipe_comes_first_and_the_best_trial_is_returned_with_all_rows(monkeypatch):
    data, judged = shop().data(), []
    measure = tuning._measure

    def spy(model, held_out, *rest):
        judged.append((model.data.log.time[-1], held_out.rows.time.min()))
        return measure(model, held_out, *rest)

    monkeypatch.setattr(tuning, "_measure", spy)
    model, trials = gr.tune(gr.LightGCN, data, trials=3, depth=1, **QUICK)
    recipe, best = gr.LightGCN(data).settings, trials.loc[trials["ndcg@10"].idxmax()]

    assert len(trials) == 3 and trials["ndcg@10"].nunique() == 3
    assert trials.loc[0, "learning_rate"] == recipe.learning_rate
    assert (model.settings.width, model.settings.temperature) == (best.width, best.temperature)
    assert "depth" not in trials and model.settings.depth == 1
    assert all(trained_until < judged_from for trained_until, judged_from in judged)
    assert len(model.data.log) == len(data.log) and model.trainer.record.trained_on(data.log).all()
    assert model.card.report() is None


@pytest.mark.slow
def test_when_time_is_up_the_first_trial_still_ends():
    model, trials = gr.tune(gr.GCMC, shop().data(), 1e-6, retrieval_width=0, **QUICK)
    assert trials["state"].tolist() == ["complete"]
    assert np.isfinite(trials.loc[0, "rmse"]) and model.is_trained


@pytest.mark.slow
def test_a_trial_that_trails_is_pruned(monkeypatch):
    monkeypatch.setattr("optuna.Trial.should_prune", lambda trial: trial.number == 1)
    model, trials = gr.tune(gr.LightGCN, shop().data(), trials=2, **QUICK)
    assert trials["state"].tolist() == ["complete", "pruned"]
    assert model.settings.temperature == trials.loc[0, "temperature"]


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_every_space_holds_the_recipe_and_only_valid_settings(name, recipe):
    kind = getattr(gr, name)
    settings = kind.spec.settings(kind.Settings, case_of(name).data, {"recipe": recipe}, name)
    ranges = search_ranges(settings, kind.spec.space)

    assert ranges and kind.spec.space.keys() <= typing.get_type_hints(kind.Settings).keys()
    for setting, (low, high) in ranges.items():
        assert 0 < low <= getattr(settings, setting) <= high
        for bound in (low, high):
            checked(kind.Settings, {setting: bound}, name)


def test_misuse_is_named(monkeypatch):
    data = shop().data()
    with pytest.raises(TypeError, match="model that learns"):
        gr.tune(gr.Popular, data)
    with pytest.raises(ValueError, match="minutes"):
        gr.tune(gr.LightGCN, data, 0)
    with pytest.raises(TypeError, match="Did you mean 'width'"):
        gr.tune(gr.LightGCN, data, widht=3)
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(ImportError, match="pip install optuna"):
        gr.tune(gr.LightGCN, data)
