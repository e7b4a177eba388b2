"""`Data.graph`: the data as it was read, for a user's own TF-GNN model."""

import numpy as np
import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgraphrec.data.contents import Contents
from tfgraphrec.data.rows import Rows


def data_graph(data: Contents, edges: Rows) -> tfgnn.GraphTensor:
    """Ids and raw features are on the nodes, and rating and time on the `edges`."""
    node_sets = {}
    for side in ("user", "item"):
        ids, features = data.ids(side), data.features(side)
        # TF-GNN reserves names that start with "#" for such things as ids.
        raw = {name: feature.values for name, feature in features.items()} | {"#id": ids.keys}
        node_sets[side] = tfgnn.NodeSet.from_fields(
            sizes=[len(ids)], features={name: tf.constant(raw[name]) for name in raw}
        )
    edge_sets = {
        "rated": _from_users(edges.user, "item", edges.item, rating=edges.value, time=edges.time),
        "follows": _from_users(data.links[:, 0], "user", data.links[:, 1]),
    }
    return tfgnn.GraphTensor.from_pieces(node_sets=node_sets, edge_sets=edge_sets)


def _from_users(
    source: np.ndarray, side: str, target: np.ndarray, **features: np.ndarray
) -> tfgnn.EdgeSet:
    ends = tfgnn.Adjacency.from_indices(("user", source), (side, target), validate=False)
    return tfgnn.EdgeSet.from_fields(sizes=[len(source)], features=features, adjacency=ends)
