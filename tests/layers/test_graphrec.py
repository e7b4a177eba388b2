import numpy as np
import pytest
import scipy.special
import tensorflow as tf
import tensorflow_gnn as tfgnn

from tests.layers.graphs import LEVELS, Toy, affine, close, mlp, relu, shake
from tfgraphrec import layers


def attended(pool, context, messages):
    """One node's h, with the concatenation that the paper writes."""
    if not len(messages):
        return np.zeros(pool.output_layer.units)
    logits = np.zeros(len(messages))
    if hasattr(pool, "to_logit"):
        first = np.vstack([pool.from_message.kernel, pool.from_context.kernel])
        pairs = np.hstack([messages, np.tile(context, (len(messages), 1))])
        logits = affine(pool.to_logit, relu(pairs @ first + pool.from_context.bias.numpy()))[:, 0]
    return relu(affine(pool.output_layer, scipy.special.softmax(logits) @ messages))


def opinion(layer, neighbours, levels):
    first = np.vstack([layer.from_neighbour.kernel, layer.from_opinion.kernel])
    pairs = np.hstack([neighbours, layer.opinions.numpy()[levels]])
    return affine(layer.output_layer, relu(pairs @ first + layer.from_opinion.bias.numpy()))


@pytest.mark.parametrize("attention_units", [0, 3])
@pytest.mark.parametrize("receiver", [tfgnn.SOURCE, tfgnn.TARGET])
def test_opinion_conv_follows_its_equation_over_the_visible_edges(receiver, attention_units):
    toy = Toy()
    visible = np.arange(16) % 4 > 0
    graph = toy.graph(weight=visible.astype(np.float32))
    layer = layers.OpinionConv(
        units=4, attention_units=attention_units, levels=LEVELS, receiver_tag=receiver
    )
    layer(graph, edge_set_name="likes")
    shake(layer)
    sides = [(toy.people, toy.person), (toy.things, toy.thing)]
    (contexts, to), (senders, of) = sides if receiver == tfgnn.SOURCE else sides[::-1]
    messages = opinion(layer.messages, senders[of], toy.level)
    expected = [
        attended(layer.pool, c, messages[(to == n) & visible]) for n, c in enumerate(contexts)
    ]
    close(layer(graph, edge_set_name="likes"), expected)


def test_attention_pool_over_hidden_states_follows_its_equation():
    toy, layer = Toy(), layers.AttentionPool(units=4, attention_units=3)
    layer(toy.graph(), edge_set_name="likes")
    shake(layer)
    expected = [
        attended(layer, c, toy.things[toy.thing[toy.person == n]]) for n, c in enumerate(toy.people)
    ]
    close(layer(toy.graph(), edge_set_name="likes"), expected)


def test_attention_stays_exact_on_a_hub_with_huge_logits():
    toy = Toy(people=2, things=50_001, edges=50_000)
    toy.things *= 100
    layer = layers.AttentionPool(units=4, attention_units=3)
    actual = layer(toy.graph(), edge_set_name="likes")
    close(actual[0], attended(layer, toy.people[0], toy.things[toy.thing]), 1e-2)


def test_pair_mlp_follows_its_equation():
    toy, layer = Toy(), layers.PairMLP(widths=[5, 4], dropout=0.5)
    users, items = tf.constant(toy.people[toy.person]), tf.constant(toy.things[toy.thing])
    layer(users, items)
    shake(layer)
    close(layer(users, items), mlp(layer.mlp, np.hstack([users, items]))[:, 0])


def test_residual_taste_follows_its_equation():
    toy, follows = Toy(), np.float32(np.eye(5, k=1) + np.eye(5, k=-2))
    graph, (follower, followed) = toy.graph(), np.int32(np.nonzero(follows))
    knows = tfgnn.EdgeSet.from_fields(
        sizes=[len(follower)],
        adjacency=tfgnn.Adjacency.from_indices(("people", follower), ("people", followed)),
    )
    graph = tfgnn.GraphTensor.from_pieces(
        node_sets=graph.node_sets, edge_sets={**graph.edge_sets, "knows": knows}
    )
    residuals, matrix = toy.normal(16), toy.adjacency.copy()
    matrix[toy.person, toy.thing] = residuals
    layer = layers.ResidualTaste(edge_set_name="likes", social_edge_set_name="knows")
    count = toy.adjacency.sum(1, keepdims=True) + 10
    own = matrix @ toy.things / count
    friends = follows @ own / follows.sum(1, keepdims=True)
    close(layer(graph, residuals, toy.things), own + layer.trust.numpy() * 10 / count * friends)
