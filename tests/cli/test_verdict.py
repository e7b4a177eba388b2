import numpy as np
import pandas as pd
import pytest

from tfgraphrec.commands.measuring import verdict


def table(**columns):
    return pd.DataFrame(columns, ["GCMC", "Biases", "Popular"]).rename(columns={"ndcg": "ndcg@10"})


@pytest.mark.parametrize(
    ("metrics", "wins", "sentence"),
    [
        (
            table(rmse=[0.8, 0.9, np.nan]),
            False,
            "GCMC beats Biases on rmse: 0.8000 against 0.9000.",
        ),
        (table(auc=[0.8, 0.9, np.nan]), True, "Biases beats GCMC on auc, 0.9000 against 0.8000."),
        (table(rmse=[0.8, 0.9, np.nan], ndcg=[0.2, 0.1, 0.3]), True, "Popular beats GCMC on ndcg"),
        (table(rmse=[1.0, 0.9, np.nan], ndcg=[0.4, 0.1, 0.3]), True, "Biases beats GCMC on rmse"),
        (table(ndcg=[0.0, 0.0, 0.0]), False, "GCMC ties with"),
        (table(auc=[np.nan] * 3), False, "too few"),
    ],
)
def test_a_baseline_wins_if_it_is_better_on_scores_or_on_lists(metrics, wins, sentence):
    sentences, baseline_wins = verdict(metrics, ["GCMC"])
    assert baseline_wins == wins
    assert sentence in " ".join(sentences)
