"""`compile(task=...)` with TFRS's own tasks."""

import numpy as np
import pytest
import tensorflow_recommenders as tfrs
import tf_keras

import tfgraphrec as gr
from tests.cases import case_of


@pytest.mark.parametrize("name", ["LightGCN", "GCMC"])
def test_a_stock_retrieval_task_trains_the_embeddings_and_reports_its_metrics(name):
    case = case_of(name)
    model = case.kind(case.train, blend=False)
    top = tf_keras.metrics.TopKCategoricalAccuracy(50, "top")
    model.compile(task=tfrs.tasks.Retrieval(batch_metrics=[top], remove_accidental_hits=True))
    history = model.fit(epochs=8, verbose=0).history
    assert history["top"][-1] > history["top"][0]
    assert (
        model.evaluate(case.test)["ndcg@10"]
        > 1.4 * gr.Popular(case.train).evaluate(case.test)["ndcg@10"]
    )


@pytest.mark.parametrize(
    ("name", "loss"),
    [
        ("GCMC", tf_keras.losses.MeanAbsoluteError()),
        ("GraphRec", tf_keras.losses.MeanAbsoluteError()),
        ("GMCF", tf_keras.losses.BinaryCrossentropy(from_logits=True)),
    ],
)
def test_a_stock_ranking_task_is_what_the_decoder_minimises(name, loss):
    case = case_of(name)
    model = case.kind.paper(case.train, width=8, learning_rate=0.01)
    model.compile(
        task=tfrs.tasks.Ranking(loss, metrics=[tf_keras.metrics.MeanAbsoluteError("mae")])
    )
    history = model.fit(epochs=4, batch_size=2000, verbose=0).history
    np.testing.assert_allclose(
        history["objective"], history["loss" if name == "GMCF" else "mae"], 1e-3
    )
    assert history["objective"][-1] < history["objective"][0]


def test_a_task_that_does_not_suit_is_refused():
    train = case_of("GCMC").train
    with pytest.raises(TypeError, match=r"takes a tfrs\.tasks\.Retrieval"):
        gr.LightGCN(train).compile(task=tfrs.tasks.Ranking())
    with pytest.raises(TypeError, match=r"takes a tfrs\.tasks\.Ranking"):
        gr.GCMC.paper(train).compile(task=tfrs.tasks.Retrieval())
