import inspect

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_recommenders as tfrs
import tf_keras as keras

from tests.layers.graphs import Toy, close
from tests.layers.test_propagation import same
from tfgraphrec import layers
from tfgraphrec.graph.sampling import SharedNegatives

TASKS = [layers.PairwiseRetrieval, layers.SharedSoftmaxRetrieval]
ITEMS, CHANCE = np.int32([0, 2, 3, 6]), np.float32([0.5, 1, 0.2, 0.9])


def softmax_rows(toy):
    known = np.argwhere(toy.adjacency[:, ITEMS])
    negatives = SharedNegatives(*map(tf.constant, (ITEMS, CHANCE, known)))
    return layers.SoftmaxRows(toy.person, toy.thing, negatives)


@pytest.mark.parametrize("size", [1, 4])
def test_bpr_of_equal_scores_is_ln_2_whatever_the_batch_size(size):
    first, vectors = tf.zeros([size], tf.int32), tf.ones([2, 3])
    rows = layers.PairwiseRows(first, first, first + 1)
    close(layers.PairwiseRetrieval()(vectors, vectors, rows=rows), np.log(2))
    close(layers.PairwiseRetrieval()(tf.ones([size, 3]), tf.ones([6, 3])), np.log(2))


def test_shared_softmax_follows_its_equation_in_value_and_gradient():
    toy, task = Toy(), layers.SharedSoftmaxRetrieval(temperature=2.0)
    allowed = np.float32(1 - toy.adjacency[:, ITEMS])

    def plain(queries, keys):
        terms = tf.exp(queries @ tf.transpose(keys) / 2)
        others = tf.reduce_sum(tf.gather(terms, ITEMS, axis=1) * allowed / CHANCE, 1)
        own = tf.gather_nd(terms, np.c_[toy.person, toy.thing])
        return -tf.reduce_mean(tf.math.log(own / (own + tf.gather(others, toy.person))))

    same(lambda q, k: task(q, k, rows=softmax_rows(toy)), plain, toy.people, toy.things)


@pytest.mark.parametrize("seed", range(3))
def test_both_forms_of_the_softmax_give_one_loss_and_gradient(seed):
    toy, task = Toy(seed), layers.SharedSoftmaxRetrieval(temperature=0.7)
    weight = np.abs(toy.normal(16))

    def stock_form(queries, keys):
        return task(
            tf.gather(queries, toy.person),
            tf.gather(keys, np.r_[toy.thing, ITEMS]),
            sample_weight=weight,
            candidate_sampling_probability=np.r_[np.ones(16, np.float32), CHANCE],
            score_mask=np.c_[np.eye(16), 1 - toy.adjacency[toy.person][:, ITEMS]] > 0,
        )

    rows = softmax_rows(toy)
    same(lambda q, k: task(q, k, weight, rows=rows), stock_form, toy.people, toy.things)


@pytest.mark.parametrize("seed", range(3))
def test_both_forms_of_bpr_give_one_loss_and_gradient(seed):
    toy, task = Toy(seed), layers.PairwiseRetrieval(temperature=0.7)
    weight, negative = np.abs(toy.normal(16)), toy.random.integers(7, size=16, dtype=np.int32)

    def stock_form(queries, keys):
        candidates = tf.gather(keys, np.r_[toy.thing, negative])
        mask = np.c_[np.eye(16), np.eye(16)] > 0
        return task(tf.gather(queries, toy.person), candidates, weight[:, None], score_mask=mask)

    rows = layers.PairwiseRows(toy.person, toy.thing, negative)
    same(lambda q, k: task(q, k, weight, rows=rows), stock_form, toy.people, toy.things)


def test_without_rows_the_softmax_is_the_stock_loss_over_the_total_weight():
    toy = Toy()
    options = {"temperature": 0.5, "num_hard_negatives": 3, "remove_accidental_hits": True}
    inputs = tf.constant(toy.people), tf.constant(toy.things)
    extras = {
        "sample_weight": np.abs(toy.normal(5)),
        "candidate_sampling_probability": np.linspace(0.1, 1, 7, dtype=np.float32),
        "candidate_ids": tf.constant([0, 1, 2, 0, 3, 1, 4]),
    }
    close(
        layers.SharedSoftmaxRetrieval(**options)(*inputs, **extras),
        tfrs.tasks.Retrieval(**options)(*inputs, **extras) / extras["sample_weight"].sum(),
    )


@pytest.mark.parametrize("kind", TASKS)
def test_the_signature_is_the_stock_one_and_then_rows(kind):
    ours, stock = (
        [(x.name, x.default) for x in inspect.signature(task.call).parameters.values()]
        for task in (kind, tfrs.tasks.Retrieval)
    )
    assert ours == [*stock, ("rows", None)]


@pytest.mark.parametrize("kind", TASKS)
def test_a_task_trains_a_plain_tfrs_model_and_reports_its_metrics(kind):
    class TwoTowers(tfrs.Model):
        def __init__(self):
            super().__init__()
            self.users, self.items = (
                keras.layers.Embedding(8, 8, keras.initializers.RandomNormal(seed=n))
                for n in (1, 2)
            )
            catalogue = tf.data.Dataset.range(8).batch(8).map(self.items)
            self.task = kind(metrics=tfrs.metrics.FactorizedTopK(catalogue, ks=[2]))

        def compute_loss(self, features, training=False):
            return self.task(self.users(features["user"]), self.items(features["item"]))

    model = TwoTowers()
    model.compile(keras.optimizers.legacy.Adam(0.1))
    rows = tf.data.Dataset.from_tensors({"user": np.arange(8), "item": np.arange(8)[::-1]})
    history = model.fit(rows, epochs=15, verbose=0).history
    recall = history["factorized_top_k/top_2_categorical_accuracy"]
    assert recall[0] < 0.7 and recall[-1] == 1
    assert history["loss"][-1] < history["loss"][0] / 5


def test_with_rows_the_metrics_are_those_of_the_stock_form():
    toy, results = Toy(), []
    catalogue = tf.data.Dataset.from_tensors((np.arange(7, dtype=np.int32), toy.things))
    for inputs, extras in [
        ((toy.people, toy.things), {"rows": softmax_rows(toy), "candidate_ids": tf.range(7)}),
        ((toy.people[toy.person], toy.things[toy.thing]), {"candidate_ids": toy.thing}),
    ]:
        recall, mean = tfrs.metrics.FactorizedTopK(catalogue, ks=[3]), keras.metrics.Mean()
        task = layers.SharedSoftmaxRetrieval(metrics=recall, loss_metrics=[mean])
        close(task(*map(tf.constant, inputs), **extras), mean.result())
        results.append(float(recall.result()[0]))
    assert 0 < results[0] == results[1] < 1


def test_rows_refuse_what_they_would_ignore():
    toy = Toy()
    inputs, rows = (tf.constant(toy.people), tf.constant(toy.things)), softmax_rows(toy)
    with pytest.raises(ValueError, match="score_mask"):
        layers.SharedSoftmaxRetrieval()(*inputs, score_mask=tf.ones([5, 7], tf.bool), rows=rows)
    with pytest.raises(ValueError, match="num_hard_negatives"):
        layers.SharedSoftmaxRetrieval(num_hard_negatives=2)(*inputs, rows=rows)
    with pytest.raises(TypeError, match="takes rows=PairwiseRows"):
        layers.PairwiseRetrieval()(*inputs, rows=rows)
