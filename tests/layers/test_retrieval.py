"""The layers and negative sampling of retrieval."""

import functools

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import tfgraphrec as gr
from tests.layers.graphs import Toy, close, mlp, shake, states
from tfgraphrec import layers
from tfgraphrec.graph.sampling import (
    NegativeSampler,
    partition_evenly,
    shared_negatives,
    training_batches,
)
from tfgraphrec.layers.top_k import top_k


def test_light_conv_gives_the_hand_worked_values():
    toy = Toy(people=2, things=3, edges=2)
    toy.person, toy.thing = np.int32([0, 0]), np.int32([0, 1])
    toy.people, toy.things = np.float32([[1]]), np.float32([[2], [4]])
    people, things = states(layers.LightConv(depth=2, edge_set_name="likes")(toy.graph()))
    close(np.vstack([people, things])[:, 0], [2.0809, 1.9024, 2.5690], 1e-4)


def test_light_conv_is_the_mean_of_the_powers_of_the_normalised_adjacency():
    toy = Toy()
    whole = np.block([[np.zeros((5, 5)), toy.adjacency], [toy.adjacency.T, np.zeros((7, 7))]])
    scale = np.maximum(whole.sum(1), 1) ** -0.5
    powers = [np.linalg.matrix_power(scale[:, None] * whole * scale, k) for k in range(4)]
    actual = np.vstack(states(layers.LightConv(depth=3, edge_set_name="likes")(toy.graph())))
    close(actual, np.mean(powers, 0) @ np.vstack([toy.people, toy.things]))


def mean_over(adjacency, values):
    return adjacency @ values / np.maximum(adjacency.sum(1, keepdims=True), 1)


def test_fused_conv_follows_its_equation():
    toy, layer = Toy(), layers.FusedConv(units=6, edge_set_name="likes")
    layer(toy.graph())
    shake(layer)
    sums = (
        toy.people + mean_over(toy.adjacency, toy.things),
        toy.things + mean_over(toy.adjacency.T, toy.people),
    )
    for actual, total, weight in zip(
        states(layer(toy.graph())), sums, layer.get_weights(), strict=True
    ):
        close(actual, np.maximum(total @ weight, 0.2 * total @ weight))


def test_retrieval_head_follows_its_equation():
    toy, layer = Toy(), layers.RetrievalHead(edge_set_name="likes")
    layer.gains.assign([0.3, 0.7, 2.0])
    history = (
        toy.adjacency @ toy.things / np.sqrt(np.maximum(toy.adjacency.sum(1, keepdims=True), 1))
    )
    query, key = states(layer(toy.graph()))
    close(query, np.c_[toy.people + history, np.ones(5)])
    close(
        key,
        np.c_[
            toy.things + 0.7 * mean_over(toy.adjacency.T, history),
            2 * np.log1p(toy.adjacency.sum(0)),
        ],
    )


def test_transfer_network_and_discriminator_follow_their_equations():
    toy = Toy()
    real, content = tf.constant(toy.normal(8, 6)), tf.constant(toy.normal(8, 6))
    transfer, critic = (
        layers.TransferNetwork(units=6, hidden_units=4),
        layers.Discriminator(hidden_units=4),
    )
    critic(transfer(content))
    shake(transfer), shake(critic)
    transferred = content.numpy() + mlp(transfer.mlp, content.numpy())
    close(transfer(content), transferred)
    on_real, on_transferred = (
        1 / (1 + np.exp(-mlp(critic.mlp, x))) for x in (real.numpy(), transferred)
    )
    close(
        critic.loss(real, transfer(content)), -np.mean(np.log(on_real) + np.log(1 - on_transferred))
    )
    close(critic.fooling_loss(transfer(content)), -np.mean(np.log(on_transferred)))


@pytest.mark.parametrize("seed", range(5))
def test_every_negative_and_no_positive_or_untrained_item_is_drawn_equally_often(seed):
    picked = np.random.default_rng(seed).random((6, 9)) < 0.5
    picked[0], picked[1], picked[:, 4] = True, False, False
    sampler = NegativeSampler(*np.nonzero(picked), 6, picked.sum(0))
    draws = (np.arange(840) + 0.5) / 840  # 840 is a multiple of every number up to 8.
    for user in range(6):
        items, weight = sampler.for_each(tf.fill([840], user), draws)
        allowed = ~picked[user] & picked.any(0)
        counts = np.bincount(items, weight, minlength=9)
        assert counts.tolist() == (allowed * 840 // max(allowed.sum(), 1)).tolist()


def test_shared_negatives_mark_all_positives_and_do_not_punish_popular_items():
    random = np.random.default_rng(0)
    picked = random.random((50, 40)) < np.linspace(0.9, 0.05, 40)
    rows = pd.DataFrame(np.argwhere(picked), columns=["user", "item"])
    graph = gr.Popular(gr.Data(rows)).graph.tensor
    users, weight = np.int32([7, 3, 20]), np.zeros(40)
    draw = tf.function(lambda: shared_negatives(graph, users, 15, seed=1), autograph=False)
    for _ in range(400):
        items, chance, known = (x.numpy() for x in draw())
        assert sorted(known.tolist()) == np.argwhere(picked[users][:, items]).tolist()
        weight[items] += 1 / chance / 400
    # Once corrected, popular and rare items alike count once.
    assert [weight[:10].mean(), weight[-10:].mean()] == pytest.approx([1, 1], abs=0.1)


def test_an_epoch_has_every_row_once_in_sorted_batches_and_the_next_one_differs():
    partition, alone = functools.partial(partition_evenly, 10, 3), tf.distribute.InputContext()
    batches = training_batches({"user": tf.range(10)}, partition, 3, [], (0, 0), alone).take(6)
    batches = [batch["user"].numpy().tolist() for batch in batches]
    assert all(batch == sorted(batch) for batch in batches)
    assert (
        sorted(np.concatenate(batches[:3]))
        == sorted(np.concatenate(batches[3:]))
        == list(range(10))
    )
    assert batches[:3] != batches[3:]


@pytest.mark.parametrize(("width", "k"), [(5, 9), (100, 10), (3001, 1), (3001, 7), (4096, 20)])
def test_top_k_is_a_stable_sort_also_with_ties_and_struck_out_items(width, k):
    scores = np.random.default_rng(width).integers(0, 200, (6, width)).astype(np.float32)
    scores[0], scores[1, 3:] = 1, -np.inf
    values, columns = top_k(tf.constant(scores), k)
    expected = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    assert columns.numpy().tolist() == expected.tolist()
    assert values.numpy().tolist() == np.take_along_axis(scores, expected, 1).tolist()
