"""Puts GC-MC's encoder into a TF-GNN model of your own, with your own node and edge set names.

    python examples/own_tfgnn_model.py FOLDER

Readers review books, and the model tells from the reviews which readers are in the book club. It
is saved in FOLDER as a SavedModel that takes a serialized graph.
"""

import sys

import tfgraphrec as gr  # First, because it makes tf.keras the Keras 2 that TF-GNN needs.

# isort: split
import numpy as np
import tensorflow as tf
import tensorflow_gnn as tfgnn

READERS, BOOKS = 40, 10
IN_CLUB = np.arange(READERS) % 2


def library() -> tfgnn.GraphTensor:
    """Club members like the odd books and others the even ones, so only the ratings tell."""
    reader, book = np.nonzero(np.random.default_rng(0).random((READERS, BOOKS)) < 0.6)
    rating = np.where(IN_CLUB[reader] == book % 2, 5, 1).astype(np.float32)
    states = {"reader": tf.ones([READERS, 1]), "book": tf.eye(BOOKS)}
    reviews = tfgnn.EdgeSet.from_fields(
        sizes=[len(rating)],
        features={"rating": rating},
        adjacency=tfgnn.Adjacency.from_indices(
            ("reader", tf.cast(reader, tf.int32)), ("book", tf.cast(book, tf.int32))
        ),
    )
    return tfgnn.GraphTensor.from_pieces(
        node_sets={
            name: tfgnn.NodeSet.from_fields(sizes=[len(x)], features={tfgnn.HIDDEN_STATE: x})
            for name, x in states.items()
        },
        edge_sets={"reviews": reviews},
    )


def club_model(spec: tfgnn.GraphTensorSpec) -> tf.keras.Model:
    graph = tf.keras.Input(type_spec=spec)
    encoded = gr.layers.RatingConv(levels=[1, 5], units=8, edge_set_name="reviews")(graph)
    readers = tfgnn.keras.layers.Readout(node_set_name="reader")(encoded)
    return tf.keras.Model(graph, tf.keras.layers.Dense(1, "sigmoid")(readers))


def main(folder: str) -> None:
    graph = library()
    spec = graph.spec.relax(num_nodes=True, num_edges=True)
    model = club_model(spec)
    model.compile(tf.keras.optimizers.Adam(0.05), "binary_crossentropy")
    model.fit(tf.data.Dataset.from_tensors((graph, IN_CLUB)).repeat(30), verbose=0)

    @tf.function(input_signature=[tf.TensorSpec([], tf.string, "graph")])
    def serve(example: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"in_club": model(tfgnn.parse_single_example(spec, example))[:, 0]}

    module = tf.Module()
    module.weights = model.weights
    tf.saved_model.save(module, folder, signatures=serve)


if __name__ == "__main__":
    main(*sys.argv[1:])
