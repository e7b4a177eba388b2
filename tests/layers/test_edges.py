"""How every layer reads edges: their mask, and what reaches the CSR kernels."""

import gc
import weakref

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
import tensorflow_gnn as tfgnn

import tfgraphrec as gr
from tests.layers.graphs import LEVELS, Toy, close
from tfgraphrec import layers
from tfgraphrec.layers import propagation
from tfgraphrec.layers.gradients import forward_only

LIKES = {"edge_set_name": "likes"}
OPINIONS = {"units": 3, "attention_units": 2, "levels": LEVELS}
# Per layer: how it is made, and what its call takes beside the graph.
READERS = {
    "RatingConv": ({"levels": LEVELS, **LIKES}, {"training": True}),
    "LightConv": (LIKES, {}),
    "FusedConv": (LIKES, {}),
    "RetrievalHead": (LIKES, {}),
    "RatingProfile": ({"levels": LEVELS, "mean": 2.0, **LIKES}, {}),
    "AttributeSum": ({"node_set_name": "things", "size": 7, "width": 3, "mean": True, **LIKES}, {}),
    "AttributeNodes": ({}, LIKES),
    "AttentionPool": ({"units": 3, "attention_units": 2}, LIKES),
    "OpinionConv": (OPINIONS | {"receiver_tag": tfgnn.TARGET}, LIKES),
}


@pytest.fixture
def matrices(monkeypatch):
    """The cells of each matrix that reaches the CSR conversion, in traced functions too."""
    convert, found = tf.raw_ops.SparseTensorToCSRSparseMatrix, []

    def spy(indices, **others):
        noted = tf.numpy_function(lambda x: found.append(x.copy()) or x, [indices], tf.int64)
        return convert(indices=tf.ensure_shape(noted, [None, 2]), **others)

    monkeypatch.setattr(tf.raw_ops, "SparseTensorToCSRSparseMatrix", spy)
    return found


def assert_fit_for_cusparse(matrices):
    assert matrices
    for cells in matrices:
        assert 0 < len(cells) == len(np.unique(cells, axis=0))
        assert (np.diff(cells[:, 0]) >= 0).all()


def sorted_toy(repeats=1, edges=16):
    toy = Toy(edges=edges)
    order = np.repeat(np.lexsort([toy.thing, toy.person]), repeats)
    toy.person, toy.thing, toy.rating = toy.person[order], toy.thing[order], toy.rating[order]
    return toy


def outputs(name, toy, **features):
    """A new layer's outputs, after a backward pass through them."""
    settings, arguments = READERS[name]
    layer = getattr(layers, name)(**settings)
    graph = toy.graph(value=toy.rating, **features)
    with tf.GradientTape() as tape:
        inputs = [nodes[tfgnn.HIDDEN_STATE] for nodes in graph.node_sets.values()]
        tape.watch(inputs)
        result = layer(graph, **arguments)
        if isinstance(result, tfgnn.GraphTensor):
            result = [nodes[tfgnn.HIDDEN_STATE] for nodes in result.node_sets.values()]
        result = [x for x in tf.nest.flatten(result) if x.dtype == tf.float32]
    tape.gradient(result, [*inputs, *layer.trainable_weights])
    return result


@pytest.mark.parametrize("name", READERS)
def test_an_edge_counts_by_its_weight_times_its_mask(name):
    toy = sorted_toy()
    weight, visible = 1 + np.abs(toy.normal(16)), np.float32(toy.normal(16) > 0)
    for features, product in [
        ({"weight": weight, "visible": visible}, weight * visible),
        ({"visible": visible > 0}, visible),
    ]:
        given, expected = outputs(name, toy, **features), outputs(name, toy, weight=product)
        for pair in zip(given, expected, strict=True):
            close(*pair)
    assert not np.allclose(given[0], outputs(name, toy)[0])


@pytest.mark.parametrize("name", READERS)
def test_repeated_edges_and_no_edges_never_reach_a_kernel_as_such(name, matrices):
    outputs(name, sorted_toy(repeats=3))
    outputs(name, sorted_toy(edges=0))
    outputs(name, sorted_toy(), distinct=True, visible=np.zeros(16, np.float32))
    assert_fit_for_cusparse(matrices)


@pytest.mark.parametrize("name", READERS)
def test_distinct_edges_are_not_searched_for_repeats(name, matrices, monkeypatch):
    monkeypatch.delattr(tf, "unique")
    outputs(name, sorted_toy(), distinct=True)
    assert_fit_for_cusparse(matrices)


def test_senders_that_share_a_message_are_merged_though_the_edges_are_distinct(matrices):
    toy, layer = Toy(), layers.AttentionPool(units=3, attention_units=2)
    graph, messages = toy.graph(distinct=True), tf.constant(toy.things)
    layer(graph, messages=messages, message_of_edge=toy.thing % 2, **LIKES)
    assert_fit_for_cusparse(matrices)


def test_a_large_graph_is_merged_chunk_by_chunk(matrices, monkeypatch):
    monkeypatch.setattr(propagation, "EDGES_PER_PASS", 2)
    toy = sorted_toy(repeats=3)
    with forward_only():
        total = layers.propagate(toy.graph(), "likes", tfgnn.SOURCE, toy.things)
    close(total, 3 * toy.adjacency @ toy.things)
    assert len(matrices) == 6
    assert_fit_for_cusparse(matrices)


@pytest.mark.slow
def test_gmcf_trains_on_many_more_rows_than_there_are_pairs(matrices):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.integers([100, 8, 2], size=(20_000, 3)))
    banners = pd.DataFrame({"item": range(8), "colour": list("aabbccdd")})
    data = gr.Data(rows.set_axis(["user", "item", "label"], axis=1), label="label", items=banners)
    gr.GMCF(data).fit(epochs=1, verbose=0)
    assert_fit_for_cusparse(matrices)


def test_a_traced_gradient_is_freed_with_its_function():
    def trace():
        left = tf.Variable(tf.ones([3, 2]))

        def step():
            with tf.GradientTape() as tape:
                total = layers.pair_dots(left, left, tf.range(3), tf.range(3))
            return tape.gradient(total, left)

        function = tf.function(step, autograph=False).get_concrete_function()
        close(function(), np.full((3, 2), 2))
        return weakref.ref(function.graph)

    graph = trace()
    gc.collect()
    assert graph() is None
