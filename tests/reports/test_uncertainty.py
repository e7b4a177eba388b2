import numpy as np
import pandas as pd
import pytest

import tfgraphrec as gr
from tfgraphrec.reports.uncertainty import Outcomes


def test_estimates_are_the_figures_of_compare_inside_their_intervals(case):
    row = gr.compare([case.model], case.test).iloc[0].drop("coverage@10")
    outcomes = Outcomes(case.model, case.test)
    assert list(outcomes.metrics) == list(row.index)
    for metric, expected in row.items():
        value, low, high = outcomes.estimate(metric)
        assert value == pytest.approx(expected, rel=1e-3)
        assert low < value < high


def test_whole_users_are_resampled():
    """100 users miss by 0 or by 2 on all of their 25 rows: the evidence is 100, not 2,500."""
    train = pd.DataFrame({"user": [-1, -2], "item": [-1, -2], "rating": 3})
    user, item = np.divmod(np.arange(2500), 25)
    test = pd.DataFrame({"user": user, "item": item, "rating": 3 + 2 * (user % 2)})
    outcomes = Outcomes(gr.Biases(gr.Data(train, rating="rating")), test)
    value, low, high = outcomes.estimate("mae")
    assert value == pytest.approx(1)
    assert (high - low) / 2 == pytest.approx(1.96 / np.sqrt(100), rel=0.2)
    assert outcomes.activity.tolist() == [0] * 100
    odd = (
        np.array(sorted(range(100), key=str)) % 2 == 1
    )  # Users are in the order of their ids' text.
    assert outcomes.estimate("mae", among=odd) == pytest.approx((2, 2, 2))
    assert np.isnan(outcomes.estimate("mae", among=np.zeros(100, bool))).all()
