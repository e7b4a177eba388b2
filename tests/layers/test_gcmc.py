import itertools

import numpy as np
import pytest
import tensorflow as tf

from tests.layers.graphs import LEVELS, Toy, close, relu, shake, states
from tfgraphrec import layers
from tfgraphrec.layers.ratings import level_shares


def convolved(toy, accumulation, normalization, ordinal):
    degree = [toy.adjacency.sum(1), toy.adjacency.sum(0)]
    products = [x.reshape(len(x), len(LEVELS), -1) for x in (toy.people, toy.things)]
    if ordinal:
        products = [x.cumsum(1) for x in products]
    messages = [np.zeros_like(x) for x in products]
    for *ends, level in zip(toy.person, toy.thing, toy.level, strict=True):
        for to, of in ((0, 1), (1, 0)):
            mine, theirs = degree[to][ends[to]], degree[of][ends[of]]
            scale = mine if normalization == "left" else np.sqrt(mine * theirs)
            messages[to][ends[to], level] += products[of][ends[of], level] / scale
    return [relu(m.reshape(len(m), -1) if accumulation == "stack" else m.sum(1)) for m in messages]


@pytest.mark.parametrize(
    ("accumulation", "normalization", "ordinal"),
    list(itertools.product(["stack", "sum"], ["left", "symmetric"], [False, True])),
)
def test_rating_conv_follows_its_equation(accumulation, normalization, ordinal):
    toy, options = (
        Toy(),
        {"accumulation": accumulation, "normalization": normalization, "ordinal": ordinal},
    )
    layer = layers.RatingConv(levels=LEVELS, edge_set_name="likes", **options)
    for training in (False, True):
        actual = states(layer(toy.graph(), training=training))
        for pair in zip(actual, convolved(toy, **options), strict=True):
            close(*pair)


def test_rating_conv_transforms_dense_states_when_given_units():
    toy, layer = Toy(width=5), layers.RatingConv(levels=LEVELS, units=2, edge_set_name="likes")
    actual = states(layer(toy.graph()))
    toy.people, toy.things = (
        x @ w for x, w in zip((toy.people, toy.things), layer.get_weights(), strict=True)
    )
    for pair in zip(actual, convolved(toy, "stack", "left", False), strict=True):
        close(*pair)


def test_node_dropout_drops_all_of_a_senders_messages_and_keeps_the_normalisation():
    toy = Toy(width=21)
    toy.things = np.tile(np.eye(7, dtype=np.float32), 3)  # Column j shows what item j sent.
    layer = layers.RatingConv(
        levels=LEVELS, accumulation="sum", node_dropout=0.5, edge_set_name="likes"
    )
    whole = states(layer(toy.graph()))[0]
    dropped = states(layer(toy.graph(), training=True))[0]
    survivors = dropped.any(0)
    assert 0 < survivors.sum() < whole.any(0).sum()
    close(dropped, 2 * whole * survivors)


def test_bilinear_decoder_follows_its_equation():
    toy, layer = Toy(), layers.BilinearDecoder(level_count=4, bases=2)
    actual = layer(tf.constant(toy.people), tf.constant(toy.things), toy.person, toy.thing)
    q = np.einsum("sr,sab->rab", layer.mixture, np.array(layer.bases))
    close(actual, np.einsum("ea,rab,eb->re", toy.people[toy.person], q, toy.things[toy.thing]))


@pytest.mark.parametrize("mean", [False, True])
def test_side_channel_follows_its_equation(mean):
    toy = Toy()
    values, features = toy.normal(16), toy.adjacency.copy()
    features[toy.person, toy.thing] = values
    if mean:
        features /= np.maximum(np.abs(features).sum(1, keepdims=True), 1e-9)
    layer = layers.SideChannel(layers.AttributeSum("likes", "things", 7, 3, mean=mean))
    expected = relu(features @ layer.features.values.table.numpy()) + layer.bias.numpy()
    close(layer(toy.graph(value=values)), expected)


def test_level_shares_are_one_hot_on_a_level_and_keep_the_mean_between():
    shares = level_shares(tf.constant([1.0, 2.0, 2.5, 4.0]), [1, 2, 4]).numpy().T
    close(shares, [[1, 0, 0], [0, 1, 0], [0, 0.75, 0.25], [0, 0, 1]])
    close(level_shares(tf.constant([3.0]), [3]), [[1]])


def test_ridge_biases_solve_the_normal_equations():
    toy = Toy()
    design = np.hstack([np.eye(5)[toy.person], np.eye(7)[toy.thing]])
    penalty = np.diag([2.0] * 5 + [1.0] * 7)
    expected = np.linalg.solve(design.T @ design + penalty, design.T @ (toy.rating - 2))
    layer = layers.RidgeBiases(mean=2, penalties=(2, 1), passes=30, edge_set_name="likes")
    close(np.concatenate(layer(toy.graph()))[:, 0], expected)


def test_rating_profile_counts_only_visible_ratings():
    toy = Toy()
    visible = (np.arange(16) % 3 > 0).astype(np.float32)
    layer = layers.RatingProfile(levels=LEVELS, mean=2, edge_set_name="likes")
    bias, features = layer(toy.graph(weight=visible))[0]
    counts = np.zeros((5, 3))
    np.add.at(counts, (toy.person, toy.level), visible)
    n = counts.sum(1, keepdims=True)
    close(features, np.hstack([counts / (n + 3), 3 / (n + 3), np.log1p(n) / 4, 4 * bias / 2]))


def test_dropout_keeps_the_mean_and_acts_only_in_training():
    layer, ones = layers.Dropout(0.7), tf.ones([333, 101])
    dropped = layer(ones, training=True).numpy()
    assert (dropped == 0).mean() == pytest.approx(0.7, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.03)
    assert (dropped != layer(ones, training=True).numpy()).any()
    close(layer(ones), ones)


def test_a_bad_option_is_refused_when_the_layer_is_made():
    with pytest.raises(ValueError, match="'stack', 'sum'"):
        layers.RatingConv(levels=LEVELS, accumulation="mean")


@pytest.mark.parametrize(
    "make",
    [
        lambda: layers.RatingConv(levels=LEVELS, units=2, ordinal=True, edge_set_name="likes"),
        lambda: layers.LightConv(depth=2, edge_set_name="likes"),
        lambda: layers.FusedConv(units=6, edge_set_name="likes"),
        lambda: layers.RetrievalHead(edge_set_name="likes"),
    ],
)
def test_a_layer_is_rebuilt_from_its_config(make):
    graph, layer = Toy().graph(), make()
    twin = type(layer).from_config(layer.get_config())
    layer(graph), twin(graph)
    shake(layer)
    twin.set_weights(layer.get_weights())
    close(states(twin(graph))[0], states(layer(graph))[0])
