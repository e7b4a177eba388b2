"""What rated data adds: dislikes in lists, distributions, and the components of a score."""

import numpy as np
import pandas as pd
import pytest

import tfgraphrec as gr
from tests.cases import case_of, shop


@pytest.mark.parametrize(
    "name",
    [pytest.param(x, marks=pytest.mark.xdist_group(x)) for x in ("GCMC", "GraphRec", "LightGCN")],
)
def test_a_visitor_who_hates_six_items_gets_another_list_than_one_who_loves_them(name):
    category = shop().items.set_index("item")["category"]
    six = category.index[category == "music"][:6].tolist()
    history = pd.DataFrame(
        {"user": ["hates"] * 6 + ["loves"] * 6, "item": six * 2, "rating": [1] * 6 + [5] * 6}
    )
    lists = case_of(name).model.recommend(history=history).groupby("user")["item"].agg(list)

    assert len({*lists["hates"]} & {*lists["loves"]}) <= 4
    assert (category[lists["hates"]] == "music").sum() < (category[lists["loves"]] == "music").sum()


@pytest.mark.parametrize(
    ("ratings", "options", "threshold"),
    [
        ([1, 2, 4, 4, 5], {}, 3),
        ([4, 5, 5, 5, 5], {}, 3),
        ([1, 1, 1, 3, 5], {}, 1),
        ([1, 2, 4, 4, 5], {"positive": 5}, 5),
        ([1, 2, 4, 4, 5], {"rating": None}, None),
    ],
)
def test_what_counts_as_a_dislike_follows_from_the_scale(ratings, options, threshold):
    rows = pd.DataFrame({"user": range(5), "item": range(5), "stars": ratings})
    data = gr.Data(rows, **{"rating": "stars"} | options)
    assert gr.ItemKNN(data).settings.dislike_below == threshold
    assert gr.ItemKNN(data, horizon="next").settings.dislike_below == options.get("positive")


@pytest.mark.xdist_group("GCMC")
def test_the_distribution_has_the_predicted_mean_and_is_calibrated():
    case = case_of("GCMC")
    pairs = case.test.interactions.copy()
    pairs.loc[0, "user"] = "nobody"
    chances = case.model.rating_distribution(pairs)
    happened = pairs[["rating"]].to_numpy() == chances.columns.to_numpy()

    np.testing.assert_allclose(chances @ chances.columns, case.model.predict(pairs), atol=1e-3)
    np.testing.assert_allclose(chances.mean(), happened.mean(0), atol=0.05)
    usual = happened @ happened.mean(0)
    assert np.log(chances.to_numpy()[happened]).mean() > np.log(usual).mean() + 0.05
    assert case.model.rating_distribution(pairs[:0]).shape == (0, chances.shape[1])


@pytest.mark.parametrize(
    ("name", "metric", "components"),
    [
        pytest.param(*x, marks=pytest.mark.xdist_group(x[0]))
        for x in [
            ("GCMC", "rmse", ["network", "factors", "time", "neighbours"]),
            ("GMCF", "auc", ["network", "retrieval_term", "spectral_term"]),
        ]
    ],
)
def test_contributions_give_a_scores_metric_without_each_component(name, metric, components):
    case = case_of(name)
    table = case.model.contributions(case.test)
    measured = table[metric].dropna()

    assert measured.index.tolist() == ["all", *(f"without {x}" for x in components)]
    assert measured["all"] == pytest.approx(case.model.evaluate(case.test)[metric])
    assert measured.nunique() == len(measured)
    assert table.loc["without trend", "ndcg@10"] > 0
