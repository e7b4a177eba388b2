import matplotlib
import numpy as np
import pandas as pd
import pytest

import tfgraphrec as gr
from tests.cases import case_of, shop
from tfgraphrec.reports.plots.canvas import label

# As mathtext, this would fail to draw.
PRICES = r"$\frac$ to $5"


def texts(labels):
    return [text.get_text() for text in labels]


def drawn(figure):
    assert figure._repr_png_().startswith(b"\x89PNG")
    return figure.axes


@pytest.fixture(scope="module")
def baselines():
    train, test = shop().data().split(fractions=(0.8, 0.2))
    return {PRICES: gr.Biases(train), "_popular": gr.Popular(train)}, test


def test_training_puts_sparse_validation_at_its_epochs_and_marks_the_best():
    logs = {"loss": [4, 3, 2, 1], "rmse": [2, 1, 1, 1], "val_loss": [9, 9], "val_rmse": [1.5, 1.7]}
    loss, rmse = drawn(gr.plots.training(logs))
    assert [line.get_ydata().tolist() for line in loss.lines] == [logs["loss"]]
    assert rmse.lines[1].get_xydata().tolist() == [[2, 1.5], [4, 1.7]]
    assert rmse.lines[1].get_markevery() == [0]


def test_a_baseline_has_no_training_curve(baselines):
    with pytest.raises(ValueError, match="no epochs"):
        gr.plots.training(baselines[0]["_popular"].fit())


def test_comparison_draws_the_figures_of_compare(baselines):
    before = matplotlib.rcParams["text.parse_math"]
    rmse, ndcg = drawn(gr.plots.comparison(*baselines))
    table = gr.compare(*baselines)
    assert texts(rmse.get_yticklabels()) == [PRICES, " _popular"]
    assert texts(rmse.texts) == [f"{table['rmse'].iloc[0]:.3f}"]
    assert texts(ndcg.texts) == [f"{value:.3f}" for value in table["ndcg@10"]]
    assert matplotlib.rcParams["text.parse_math"] == before
    with pytest.raises(ValueError, match="'rmse', 'mae'"):
        gr.plots.comparison(*baselines, metrics=["auc"])


def test_by_activity_measures_each_group_on_its_own_users(baselines):
    models, test = baselines
    figure = gr.plots.by_activity(models, test, metrics=["rmse"])
    (panel,) = drawn(figure)
    low, high = map(int, texts(panel.get_xticklabels())[-1].split("–"))
    model, rows = models[PRICES], test.interactions
    activity = rows["user"].map(model.data.interactions["user"].value_counts())
    expected = model.evaluate(rows[activity.between(low, high)])["rmse"]
    assert panel.lines[0].get_ydata()[-1] == pytest.approx(expected, rel=1e-4)
    assert texts(figure.legends[0].texts) == [PRICES]


@pytest.mark.xdist_group("GMCF")
def test_the_heat_map_shows_the_affinities_and_keeps_the_strongest():
    model = case_of("GMCF").model
    table = model.attribute_affinities("region", "category")
    panel = drawn(gr.plots.attribute_affinities(model, "region", "category"))[0]
    np.testing.assert_allclose(panel.images[0].get_array(), table)
    assert texts(panel.get_yticklabels()) == list(table.index)
    assert texts(panel.get_xticklabels()) == list(table.columns)
    cells = drawn(gr.plots.attribute_affinities(model, most=3))[0].images[0].get_array()
    assert cells.shape == (3, 3)
    assert np.abs(cells).max() == model.attribute_affinities().abs().max(axis=None)


@pytest.mark.xdist_group("GraphRec")
def test_attention_shows_the_heaviest_items_by_title_and_the_friends():
    model, user = case_of("GraphRec").model, shop().social["follower"].mode()[0]
    weights = dict(list(model.attention(user).groupby("kind")))
    items, friends = drawn(gr.plots.attention(model, user, title="title", most=4))
    titles = shop().items.set_index("item")["title"][weights["item"]["name"][:4]]
    assert texts(items.get_yticklabels()) == list(map(label, titles))
    assert [bar.get_width() for bar in friends.patches] == list(weights["friend"]["weight"][:4])
    with pytest.raises(gr.DataError, match="'title', 'category', 'tags'"):
        gr.plots.attention(model, user, title="price")


@pytest.mark.xdist_group("TransGRec")
def test_new_items_are_stars_among_the_old():
    model = gr.load(case_of("TransGRec").saved)
    items = pd.concat([shop().items, shop().items[:5].assign(item=list("abcde"))])
    model.update(shop().data(items=items).with_rows(model.data.rows.take(slice(0, 0))))
    old_count = model.data.interactions["item"].nunique()
    old, new = drawn(gr.plots.new_items(model, color_by="category"))[0].collections
    assert len(old.get_offsets()) == old_count
    assert len(new.get_offsets()) == len(items) - old_count


def test_a_picture_of_one_model_refuses_another(baselines):
    with pytest.raises(TypeError, match="of a GMCF; got Popular"):
        gr.plots.attribute_affinities(baselines[0]["_popular"])
