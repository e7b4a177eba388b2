import numpy as np
import pytest
import tensorflow as tf
import tensorflow_gnn as tfgnn

from tests.layers.graphs import Toy, close
from tfgraphrec.layers.propagation import EdgeMatrix, pair_dots, pair_sums, propagate


def value_and_gradients(function, *inputs):
    inputs = [tf.constant(x) for x in inputs]
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        value = function(*inputs)
        loss = tf.reduce_sum(tf.sin(value))
    return [value, *map(tf.convert_to_tensor, tape.gradient(loss, inputs))]


def same(ours, theirs, *inputs):
    for pair in zip(*(value_and_gradients(f, *inputs) for f in (ours, theirs)), strict=True):
        close(*pair)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("receiver", [tfgnn.SOURCE, tfgnn.TARGET])
def test_value_and_gradients_are_those_of_broadcast_and_pool(seed, receiver):
    toy = Toy(seed)
    if seed % 2:
        toy.person = np.sort(toy.person)  # Sorted rows skip the sort, and some cells now repeat.
    graph, sender = toy.graph(), tfgnn.reverse_tag(receiver)

    def ours(states, weights):
        return propagate(graph, "likes", receiver, states, weights)

    def theirs(states, weights):
        sent = tfgnn.broadcast(graph, sender, edge_set_name="likes", feature_value=states)
        return tfgnn.pool(
            graph,
            receiver,
            edge_set_name="likes",
            reduce_type="sum",
            feature_value=sent * weights[:, None],
        )

    senders = toy.things if receiver == tfgnn.SOURCE else toy.people
    same(tf.function(ours, autograph=False) if seed < 2 else ours, theirs, senders, toy.normal(16))


@pytest.mark.parametrize("size", [4, 300], ids=["dense product", "gathers"])
def test_pair_dots_and_sums_are_those_of_two_gathers(size):
    toy = Toy()
    rows, columns = toy.random.integers(size, size=(2, 20), dtype=np.int32)
    inputs = toy.normal(size, 3), toy.normal(size, 3)
    same(
        lambda left, right: pair_dots(left, right, rows, columns),
        lambda left, right: tf.reduce_sum(tf.gather(left, rows) * tf.gather(right, columns), 1),
        *inputs,
    )
    same(
        lambda left, right: pair_sums(left, right, rows, columns),
        lambda left, right: tf.gather(left, rows) + tf.gather(right, columns),
        *inputs,
    )


@pytest.mark.parametrize("shape", [(3, 2), (0, 2), (3, 0), (0, 0)])
def test_a_matrix_with_no_edges_or_no_nodes_gives_zeros(shape):
    none = tf.zeros([0], tf.int32)
    matrix = EdgeMatrix(none, none, tf.zeros([0]), shape)
    close(matrix @ tf.ones([shape[1], 4]), np.zeros([shape[0], 4]))
    close(matrix.T @ tf.ones([shape[0], 4]), np.zeros([shape[1], 4]))


def test_gradients_flow_through_repeated_products_in_a_traced_step():
    toy = Toy()
    graph = toy.graph()

    @tf.function(autograph=False)
    def step(states):
        with tf.GradientTape() as tape:
            tape.watch(states)
            matrix = EdgeMatrix.of(graph, "likes")
            loss = tf.reduce_sum(matrix.T @ (matrix @ states))
        return tape.gradient(loss, states)

    close(step(tf.constant(toy.things))[:, 0], (toy.adjacency.T @ toy.adjacency).sum(0))
