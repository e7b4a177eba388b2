import numpy as np
import pytest
import tensorflow as tf
from scipy.special import expit

from tests.layers.graphs import Toy, affine, close, mlp, relu, shake
from tfgraphrec import layers
from tfgraphrec.graph.ragged import Ragged
from tfgraphrec.layers import gmcf


def lists(graphs):
    nodes = np.concatenate(graphs)
    splits = np.cumsum([0] + [len(graph) for graph in graphs], dtype=np.int32)
    return Ragged(
        tf.constant(splits), {"u": tf.constant(nodes), "present": tf.ones([len(nodes), 1])}
    )


def interaction(layer, receiver, sender):
    first = np.vstack([layer.from_receiver.kernel, layer.from_sender.kernel])
    hidden = relu(np.concatenate([receiver, sender]) @ first + layer.from_receiver.bias.numpy())
    for deeper in layer.hidden:
        hidden = relu(affine(deeper, hidden))
    return affine(layer.output_layer, hidden) + layer.output_bias.numpy()


def fuse(layer, fusion, u, z, s):
    if fusion == "sum":
        return u + z + s
    if fusion == "mlp":
        first, second = layer.fusion_layers
        return affine(second, relu(affine(first, np.concatenate([u, z, s]))))
    state = np.zeros_like(u)
    for x in (u, z, s):
        xs, hs = (
            [affine(g, x) for g in layer.input_gates],
            [affine(g, state) for g in layer.state_gates],
        )
        reset, keep = expit(xs[0] + hs[0]), expit(xs[1] + hs[1])
        state = keep * state + (1 - keep) * np.tanh(xs[2] + reset * hs[2])
    return state


def readout(layer, own, other, inner, cross, fusion):
    total = 0
    for i, u in enumerate(own):
        z = s = np.zeros_like(u)
        for v in np.delete(own, i, 0):
            z = z + (u * v if inner == "product" else interaction(layer.inner_mlp, u, v))
        for v in other if cross != "none" else []:
            network = getattr(layer, "cross_mlp" if cross == "mlp" else "inner_mlp", None)
            s = s + (u * v if cross == "product" else interaction(network, u, v))
        total = total + fuse(layer, fusion, u, z, s)
    return total


@pytest.mark.parametrize(
    ("inner", "cross", "fusion", "hidden_layers"),
    [
        ("mlp", "product", "gru", 1),
        ("mlp", "product", "sum", 2),
        ("mlp", "none", "mlp", 1),
        ("product", "product", "gru", 1),
        ("product", "mlp", "gru", 1),
        ("mlp", "shared_mlp", "gru", 1),
    ],
)
def test_graph_matching_follows_its_equations(inner, cross, fusion, hidden_layers, monkeypatch):
    monkeypatch.setattr(gmcf, "_VALUES_PER_PASS", 100)  # Several passes outside training.
    toy = Toy()
    users, items = ([toy.normal(n, 4) for n in sizes] for sizes in ([1, 3, 2], [5, 1]))
    user, item = np.int32([2, 0, 1, 1]), np.int32([0, 1, 0, 1])
    variant = {"inner": inner, "cross": cross, "fusion": fusion}
    layer = layers.GraphMatching(units=4, hidden_units=5, hidden_layers=hidden_layers, **variant)

    def logits(training):
        sides = [layer.prepare(lists(graphs), training) for graphs in (users, items)]
        return layer(*sides, user, item, training=training)

    logits(False)
    shake(layer)
    expected = [
        readout(layer, users[u], items[i], **variant)
        @ readout(layer, items[i], users[u], **variant)
        for u, i in zip(user, item, strict=True)
    ]
    close(logits(False), expected, 1e-4)
    close(logits(True), expected, 1e-4)


def test_attribute_nodes_are_the_id_then_value_times_embedding_with_slots_summed():
    toy = Toy(people=3, things=5, edges=4)
    toy.person, toy.thing = np.int32([0, 0, 0, 2]), np.int32([1, 2, 3, 3])
    graph = toy.graph(
        value=np.float32([2, 1, 0.5, 1]),
        slot=np.int32([1, 2, 2, 2]),
        weight=np.float32([1, 1, 1, 0]),
    )
    nodes = layers.AttributeNodes()(graph, edge_set_name="likes")
    ids, values = toy.people, toy.things
    assert nodes.splits.numpy().tolist() == [0, 3, 4, 6]
    close(
        nodes.fields["u"],
        [ids[0], 2 * values[1], values[2] + values[3] / 2, ids[1], ids[2], 0 * ids[2]],
    )
    close(nodes.fields["present"][:, 0], [1, 1, 1, 1, 1, 0])


def test_evidence_follows_its_equation():
    toy, layer = Toy(), layers.Evidence()
    inputs = tf.constant(toy.people), tf.constant(toy.things), toy.person, toy.thing
    layer(*inputs)
    shake(layer)
    queries, keys = toy.people[toy.person], toy.things[toy.thing]
    close(layer(*inputs), layer.gain * (queries * keys).sum(1) + mlp(layer.offset, queries)[:, 0])


def test_the_memory_estimate_grows_by_the_square_of_the_attributes_in_the_batch():
    layer, rows = layers.GraphMatching(units=16, hidden_units=16), np.arange(500)

    def needed(columns, item=rows):
        return layer.bytes_needed(np.zeros(500), np.full(5000, columns), rows, item)

    assert needed(100) == pytest.approx(1.3e9, rel=0.1)  # The peak that such a step reached.
    assert needed(200) / needed(100) == pytest.approx(4, rel=0.1)
    assert needed(100, rows // 100) < needed(100) / 10
