"""Sampled steps: what a sample holds, what a step touches, and what is refused."""

import gc
import weakref

import numpy as np
import psutil
import pytest
import tensorflow as tf
import tensorflow_gnn as tfgnn
import tf_keras

import tfgraphrec as gr
from tests.cases import shop
from tfgraphrec.graph.schema import (
    FOLLOWS,
    INDEX,
    ITEM,
    RATED,
    SAMPLING_WEIGHT,
    SIDES,
    USER,
    VISIBLE,
)
from tfgraphrec.layers.propagation import degrees, propagate, scaled_up
from tfgraphrec.training import schedule as training
from tfgraphrec.training.optimizers import LazyAdam


def epochs_of(model, count):
    rows = model.data.edges
    schedule = model._planner(None, True, True).schedule(model.graph, rows)
    batches = model.trainer.steps.batches(model.graph, rows, schedule, 0)
    return list(batches(tf.distribute.InputContext()).take(count * schedule.steps))


@pytest.fixture(scope="module")
def social():
    model = gr.GraphRec(shop().data(), thinning=0.0)
    return model, epochs_of(model, 1)


def test_an_epoch_predicts_each_row_once_from_a_graph_that_hides_it(social):
    model, batches = social
    found, links = [], set(map(tuple, model.data.links))
    for batch in batches:
        graph = model.trainer.steps.step_of(batch).graph
        users, items = (graph.node_sets[side][INDEX].numpy() for side in SIDES)
        rated, follows = graph.edge_sets[RATED], graph.edge_sets[FOLLOWS].adjacency
        targets = list(zip(users[batch["user"]], items[batch["item"]], strict=True))
        hidden = (x[rated[VISIBLE] == 0] for x in (rated.adjacency.source, rated.adjacency.target))
        assert sorted(targets) == sorted(zip(users[next(hidden)], items[next(hidden)], strict=True))
        assert set() < set(zip(users[follows.source], users[follows.target], strict=True)) <= links
        found += targets
    assert sorted(found) == sorted(zip(model.data.rows.user, model.data.rows.item, strict=True))


def test_a_sample_has_its_nodes_whole_degrees(social):
    model, batches = social
    for side, tag in ((USER, tfgnn.SOURCE), (ITEM, tfgnn.TARGET)):
        graph, whole = batches[0]["graph"], degrees(model.graph.tensor, RATED, tag)
        expected = tf.gather(whole, graph.node_sets[side][INDEX])
        np.testing.assert_allclose(degrees(graph, RATED, tag), expected)


def test_sums_over_a_sample_estimate_those_over_the_graph():
    model = gr.LightGCN(shop().data(), dislike_below=None)
    states = np.random.default_rng(0).random((len(model.data.user_ids), 1), np.float32)
    exact = propagate(model.graph.tensor, RATED, tfgnn.TARGET, states).numpy()[:, 0]
    total, visits, sizes = np.zeros_like(exact), np.zeros_like(exact), []
    for graph in (batch["graph"] for batch in epochs_of(model, 2)):
        users, items = (graph.node_sets[side][INDEX].numpy() for side in SIDES)
        sums = propagate(graph, RATED, tfgnn.TARGET, states[users])
        total[items] += scaled_up(graph, RATED, tfgnn.TARGET, sums).numpy()[:, 0]
        visits[items] += 1
        sizes.append([np.sum(graph.node_sets[side][SAMPLING_WEIGHT]) for side in SIDES])
    assert np.median(np.abs(total / visits / exact - 1)) < 0.03
    np.testing.assert_allclose(np.mean(sizes, 0), [len(states), len(exact)], rtol=0.05)


def test_a_sampled_step_moves_only_its_own_rows(monkeypatch):
    monkeypatch.setattr(training, "MOST_WHOLE_ROWS", 100)  # So that fit chooses to sample.
    model, tables = gr.LightGCN(shop().data(), width=8, depth=1, blend=False), []

    def note(batch, logs):
        tables.append(model.parameters["network/user_table/table"].numpy())

    model.fit(epochs=1, callbacks=[tf_keras.callbacks.LambdaCallback(on_batch_end=note)], verbose=0)
    moved = np.diff(tables, axis=0).any(2).mean(1)
    assert 0.05 < moved.min() < moved.max() < 0.15


def test_an_interrupt_keeps_the_steps_that_the_average_had_yet_to_take_in():
    def interrupt(batch, logs):
        raise KeyboardInterrupt

    model = gr.LightGCN(shop().data(), width=8, depth=1, blend=False)
    before = model.parameters["network/user_table/table"].numpy()
    with pytest.raises(KeyboardInterrupt):
        callbacks = [tf_keras.callbacks.LambdaCallback(on_batch_end=interrupt)]
        model.fit(epochs=1, sampled=True, callbacks=callbacks, verbose=0)
    assert (model.parameters["network/user_table/table"].numpy() != before).any()


def test_held_out_rows_are_caught_up_on_in_less_than_an_epoch():
    model = gr.LightGCN(shop().data(), width=8, depth=1, horizon="any", use_neighbours=False)
    steps = model.fit(epochs=1, sampled=True, verbose=0).params["steps"]
    assert model.optimizer.iterations.numpy() == steps + steps // 4


def test_the_moments_of_large_tables_are_freed_and_training_can_go_on(monkeypatch):
    monkeypatch.setattr("tfgraphrec.training.trainer.MOST_KEPT_MOMENTS", 0)
    model, steps = gr.LightGCN(shop().data(), width=8, depth=1, blend=False), []
    watch = tf_keras.callbacks.LambdaCallback(
        on_train_end=lambda logs: steps.append(weakref.ref(model.train_function))
    )
    first = model.fit(epochs=1, sampled=True, callbacks=[watch], verbose=0).history["loss"]
    gc.collect()
    assert steps[0]() is None
    assert not model.optimizer.variables()
    assert model.fit(epochs=3, sampled=True, verbose=0).history["loss"][-1] < first[0]


def test_lazy_adam_is_adam_on_the_rows_that_it_is_given():
    weights = [tf.Variable(np.ones((3, 2), np.float32)) for _ in range(2)]
    lazy, plain = LazyAdam(0.1), tf_keras.optimizers.legacy.Adam(0.1)
    for values in np.random.default_rng(0).normal(size=(3, 3, 2)).astype(np.float32):
        gradient = tf.IndexedSlices(values, tf.constant([2, 0, 2]), [3, 2])
        lazy.apply_gradients([(gradient, weights[0])])
        plain.apply_gradients([(tf.convert_to_tensor(gradient), weights[1])])
    np.testing.assert_allclose(*(x.numpy() for x in weights), atol=1e-5)


def test_a_job_too_large_for_memory_is_refused_with_an_estimate_and_a_remedy(monkeypatch):
    model = gr.LightGCN(shop().data(), blend=False)
    before, memory = model.fingerprint(), psutil.virtual_memory()
    for free, sampled, remedy in [
        (model.memory_needed(sampled=True), None, "sampled=True"),
        (10_000, True, "narrower widths"),
    ]:
        monkeypatch.setattr(psutil, "virtual_memory", lambda x=free: memory._replace(available=x))
        with pytest.raises(gr.DataError, match=f"needs about .* GB.*{remedy}"):
            model.fit(sampled=sampled)
    assert model.fingerprint() == before
    with pytest.raises(gr.DataError, match="needs about"):
        gr.LightGCN(shop().data())
