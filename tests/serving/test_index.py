"""Searching a large catalogue: sparse sources, and an export with an approximate index."""

import copy
import re

import numpy as np
import pandas as pd
import pytest

import tfgraphrec as gr
from tests.serving.in_python import InPython
from tests.serving.queries import assert_same, card_of, ordinary, rows_of, unlike_requests
from tests.serving.server_rules import batched
from tfgraphrec.data.sample import sample_shop
from tfgraphrec.serving import indexing, pipeline

pytestmark = pytest.mark.xdist_group("index")
K = 10


@pytest.fixture(scope="module")
def model():
    model = gr.LightGCN(sample_shop(users=400, items=1500).data(), width=16, sequence_width=8)
    model.fit(epochs=5, verbose=0)
    return model


@pytest.fixture(scope="module")
def export(model, tmp_path_factory):
    return model.export(tmp_path_factory.mktemp("indexed"), k=K, index="approximate")


def test_sparse_sources_give_the_same_lists(model, monkeypatch):
    monkeypatch.setattr(pipeline, "MOST_DENSE_ITEMS", 0)
    sparse, users = copy.deepcopy(model), [*model.data.user_ids.values[:40], "nobody"]
    for rules in (
        {},
        {"exclude_seen": False, "exclude": model.recommend(users, 2)["item"].unique()},
        {"where": {"price": (None, 60)}},
        {"where": {"category": "music"}, "k": 200},
        {"max_per": {"category": 1}},
    ):
        ours, theirs = (x.recommend(users, **rules) for x in (sparse, model))
        pd.testing.assert_series_equal(ours["user"], theirs["user"])
        # A source may break a tie for its last place otherwise.
        assert (ours["item"] == theirs["item"]).mean() > 0.97, rules
    assert sparse.runner().pipeline.search.sparse


def test_the_card_gives_the_share_of_the_exact_lists_that_is_kept(model, export, in_tensorflow):
    users = model.data.interactions["user"].unique().tolist()
    found = in_tensorflow(export)("serving_default", user_id=users)["item_id"]
    wanted = model.recommend(users, K)["item"].to_numpy().reshape(-1, K)
    kept = np.mean([len({*x} & {*y}) / K for x, y in zip(found, wanted, strict=True)])
    card = card_of(export)

    assert kept >= 0.95
    assert float(re.search(r"top 10 kept.*: ([\d.]+)", card)[1]) == pytest.approx(kept, abs=0.005)
    assert float(re.search(r"probed.*: ([\d.]+)", card)[1]) < 1


def test_narrow_rules_and_unknown_users_stay_exact(model, export, opened):
    client, python = opened(export), InPython(model, K)
    request = ordinary(client, "recommend_filtered") | {"user_id": ["nobody", "u123", "u042"]}
    assert_same(client("recommend_filtered", **request), python("recommend_filtered", **request))


def test_no_answer_depends_on_the_rest_of_its_batch(export, opened):
    client = opened(export)
    request = ordinary(client, "recommend") | {"rules_count": [0, 1, 2]}
    parts = unlike_requests(request)
    for part, answer in zip(parts, batched(client, "recommend", parts, 8), strict=True):
        assert_same(answer, client("recommend", **part))
    assert client("recommend", **rows_of(request, slice(0)))["item_id"].shape == (0, K)


@pytest.mark.slow
def test_the_default_follows_the_catalogue_and_what_the_index_saves(model, monkeypatch):
    def default():
        return indexing.indexed(model.runner(), indexing.ListRequest(K), None)[1]["index"]

    monkeypatch.setattr(indexing, "_MOST_WORTHWHILE_SHARE", 1)
    assert default() == "exact"
    monkeypatch.setattr(indexing, "_LEAST_ITEMS", 1000)
    assert default() == "approximate"
    monkeypatch.setattr(indexing, "_MOST_WORTHWHILE_SHARE", 0)
    assert default() == "exact"


def test_another_kind_of_index_is_an_error(model, tmp_path):
    with pytest.raises(ValueError, match="approximate"):
        model.export(tmp_path, index="scann")
