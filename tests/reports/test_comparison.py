import numpy as np
import pandas as pd
import pytest

import tfgraphrec as gr
from tfgraphrec.reports.uncertainty import Outcomes


def ratings(rows):
    return pd.DataFrame([row.split() for row in rows], columns=["user", "item", "rating"])


# Popular's order is a, b, c, d.
TRAIN = ratings(
    ["u a 3", "v a 3", "w a 3", "x a 3", "v b 3", "w b 3", "x b 3", "w c 3", "x c 3", "x d 3"]
)
TEST = ratings(["u c 3", "v c 3"])


@pytest.fixture(scope="module")
def popular():
    return gr.Popular(gr.Data(TRAIN, rating="rating"))


def test_hand_worked_lists(popular):
    # u is shown [b, c] and v [c, d].
    expected = {
        "recall@2": 1.0,
        "precision@2": 0.5,
        "ndcg@2": (1 / np.log2(3) + 1) / 2,
        "map@2": (1 / 2 + 1) / 2,
        "coverage@2": 3 / 4,
    }
    table = gr.compare([popular], TEST, k=2)
    assert list(table) == list(expected)
    assert table.loc["Popular"].to_dict() == pytest.approx(expected)
    assert gr.compare(popular, TEST, k=2, candidates=["c", "d"]).loc["Popular", "ndcg@2"] == 1


def test_a_metric_that_a_model_lacks_is_blank(popular):
    table = gr.compare([popular, gr.Biases(popular.data)], TEST)
    assert list(table)[:2] == ["rmse", "mae"]
    assert table["rmse"].isna().tolist() == [True, False]


def test_rows_have_distinct_names(popular):
    assert gr.compare([popular, popular], TEST).index.tolist() == ["Popular", "Popular (2)"]
    assert gr.compare({"mine": popular}, TEST).index.tolist() == ["mine"]


@pytest.mark.parametrize("measure", [gr.compare, Outcomes])
def test_one_test_pair_in_the_graph_is_refused(popular, measure):
    with pytest.raises(gr.DataError, match=r"1 of these 3 rows.*test data for Popular"):
        measure(popular, pd.concat([TEST, TRAIN[:1]]))


def test_what_is_no_model_is_refused():
    with pytest.raises(ValueError, match="no models"):
        gr.compare([], TEST)
    with pytest.raises(TypeError, match=r"gr\.Popular\(train\)"):
        gr.compare([gr.Popular], TEST)
