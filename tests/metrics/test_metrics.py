import itertools

import numpy as np
import pytest

from tfgraphrec import metrics


def only(lists, relevant, k):
    return metrics.list_metrics([lists], [0] * len(relevant), relevant, k).iloc[0]


def test_rating_errors():
    assert metrics.rmse([1, 2, 5], [2, 1, 1]) == pytest.approx(6**0.5)
    assert metrics.mae([1, 2, 5], [2, 1, 1]) == 2


def test_repeated_test_rows_count_once():
    found = only([0, 1, 2], [0, 0], 3)
    assert (found["precision"], found["recall"]) == pytest.approx((1 / 3, 1))


def test_precision_of_a_short_list_divides_by_k():
    for lists in ([7], [7, -1, -1, -1, -1]):
        found = only(lists, [0, 7], 5)
        assert (found["precision"], found["recall"]) == pytest.approx((0.2, 0.5))


def test_ndcg_and_map_are_relative_to_the_best_list_of_k():
    assert only([0, 1, 2], [0, 1, 2], 2)[["ndcg", "map"]].tolist() == pytest.approx([1, 1])
    assert only([9, 0], [0, 1, 2], 2)[["ndcg", "map"]].tolist() == pytest.approx(
        [0.3869, 0.25], abs=1e-4
    )


@pytest.mark.parametrize("seed", range(5))
def test_list_metrics_match_a_loop(seed):
    random = np.random.default_rng(seed)
    lists = np.array([random.permutation(12)[:5] for _ in range(8)])
    owners, relevant = random.integers(8, size=20), random.integers(12, size=20)
    table = metrics.list_metrics(lists, owners, relevant, 5)
    for user, row in table.iterrows():
        wanted = set(relevant[owners == user])
        if not wanted:
            assert row.isna().all()
            continue
        ranks = [rank for rank, item in enumerate(lists[user], 1) if item in wanted]
        best = range(1, min(len(wanted), 5) + 1)
        assert row.tolist() == pytest.approx(
            [
                len(ranks) / len(wanted),
                len(ranks) / 5,
                sum(1 / np.log2(r + 1) for r in ranks) / sum(1 / np.log2(r + 1) for r in best),
                sum(n / r for n, r in enumerate(ranks, 1)) / len(best),
            ]
        )


def test_coverage_ignores_padding():
    assert metrics.coverage([[1, 2], [2, -1]], 8) == 0.25


@pytest.mark.parametrize("seed", range(5))
def test_auc_is_the_share_of_pairs_in_order(seed):
    random = np.random.default_rng(seed)
    labels, scores = np.arange(30) % 3 == 0, random.integers(5, size=30)
    pairs = itertools.product(scores[labels], scores[~labels])
    assert metrics.auc(labels, scores) == pytest.approx(
        np.mean([(a > b) + (a == b) / 2 for a, b in pairs])
    )


def test_click_metrics_at_their_edges():
    assert np.isnan(metrics.auc([1, 1], [0.2, 0.3]))
    assert metrics.log_loss([1, 0], [0.5, 0.75]) == pytest.approx(np.log(8) / 2)
    assert np.isfinite(metrics.log_loss([1], [0]))


def test_row_ndcg_averages_ties_and_skips_users_with_nothing_to_rank():
    users, labels, scores = [0, 0, 1, 1, 2, 3, 3], [1, 0, 1, 0, 1, 0, 0], [1, 2, 5, 5, 9, 1, 2]
    second = 1 / np.log2(3)
    assert metrics.row_ndcg(users, labels, scores) == pytest.approx((second + (1 + second) / 2) / 2)


def test_normalized_summary_duration():
    assert metrics.normalized_summary_duration([1, 1, 0, 0, 0]) == 0
    assert metrics.normalized_summary_duration([0, 0, 1, 0, 1]) == 0.5
