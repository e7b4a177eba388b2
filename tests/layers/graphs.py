"""Small random graphs under set names that are not the library's own."""

import numpy as np
import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgraphrec.graph.schema import DISTINCT

LEVELS = [1.0, 2.0, 3.0]


class Toy:
    """People who like things. The edges are unsorted, and the last node of each side has none."""

    def __init__(self, seed=0, width=6, people=5, things=7, edges=16):
        self.random = random = np.random.default_rng(seed)
        pairs = random.choice((people - 1) * (things - 1), edges, replace=False)
        self.person, self.thing = (x.astype(np.int32) for x in divmod(pairs, things - 1))
        self.level = random.integers(len(LEVELS), size=edges)
        self.rating = np.float32(LEVELS)[self.level]
        self.people, self.things = self.normal(people, width), self.normal(things, width)
        self.adjacency = np.zeros((people, things))
        self.adjacency[self.person, self.thing] = 1

    def normal(self, *shape):
        return self.random.normal(size=shape).astype(np.float32)

    def graph(self, distinct=False, **edge_features):
        features = {"rating": self.rating} | edge_features
        return tfgnn.GraphTensor.from_pieces(
            context=tfgnn.Context.from_fields(
                features={DISTINCT: tf.constant([True])} if distinct else {}
            ),
            node_sets={
                name: tfgnn.NodeSet.from_fields(
                    sizes=[len(states)], features={tfgnn.HIDDEN_STATE: tf.constant(states)}
                )
                for name, states in (("people", self.people), ("things", self.things))
            },
            edge_sets={
                "likes": tfgnn.EdgeSet.from_fields(
                    sizes=[len(self.person)],
                    features={name: tf.convert_to_tensor(x) for name, x in features.items()},
                    adjacency=tfgnn.Adjacency.from_indices(
                        ("people", self.person), ("things", self.thing)
                    ),
                )
            },
        )


def states(graph):
    return [graph.node_sets[name][tfgnn.HIDDEN_STATE].numpy() for name in ("people", "things")]


def shake(layer, seed=0):
    """Gives every weight a random value, so that a forgotten bias shows."""
    random = np.random.default_rng(seed)
    layer.set_weights([random.normal(0, 0.4, weight.shape) for weight in layer.get_weights()])


def relu(x):
    return np.maximum(x, 0)


def affine(layer, x):
    """A Dense layer without its activation."""
    return x @ layer.kernel.numpy() + (layer.bias.numpy() if layer.use_bias else 0)


def mlp(layer, x):
    for hidden in layer.hidden:
        x = relu(affine(hidden, x))
    return affine(layer.last, x)


def close(actual, expected, tolerance=2e-5):
    np.testing.assert_allclose(actual, expected, atol=tolerance, rtol=10 * tolerance)
