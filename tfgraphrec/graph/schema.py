"""The GraphTensor that encoders read: its names, and how one is put together."""

from collections.abc import Mapping
from typing import Any, Final, NamedTuple

import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgraphrec.graph.ragged import Ragged, take

USER: Final = "user"
ITEM: Final = "item"
SIDES: Final = (USER, ITEM)
RATED = "rated"
FOLLOWS = "follows"
# Per side: the node set of attribute values, and the edge set that leads to it.
ATTRIBUTE = {side: f"{side}_attribute" for side in SIDES}
HAS = {side: f"{side}_has" for side in SIDES}
# An edge feature: how much the edge counts.
WEIGHT = "weight"
# An edge feature: 0 hides the edge from encoders and keeps all shapes. Without it, all are visible.
VISIBLE = "visible"
# A context feature that, by being there, says that no two edges of a set join the same two nodes.
DISTINCT = "distinct_edges"
# A node feature of a subgraph: the node's row in the embedding tables.
INDEX = "index"
# A node feature that, by being there, marks a node set of newcomers, who have no such row.
NEW = "new"
# A node feature of a sampled graph: 1 over the node's chance of being in it.
SAMPLING_WEIGHT = "sampling_weight"
# A node feature [N, 2] of a sampled graph: how many edges were left out, and their ratings' sum.
UNSAMPLED = f"{RATED}_unsampled"


# Named tensors or lists with one row per node.
States = dict[str, Any]


class Nodes(NamedTuple):
    """One side of a graph.

    Attributes:
        attributes: One list per node, as `Vocabulary.encode` gives them.
        attribute_count: The size of that vocabulary.
        features: Dense node features.
        attribute_features: Those of the attribute values' nodes.
    """

    attributes: Ragged
    attribute_count: int
    features: Mapping[str, tf.Tensor]
    attribute_features: Mapping[str, tf.Tensor] = {}


class Edges(NamedTuple):
    """The edges from users to items; `positive` and `weight` are floats from 0 to 1.

    Attributes:
        time, turn: For a model that uses time, each edge's, and its place by time among its
            user's. Other models have none, which saves a third of the memory.
    """

    user: tf.Tensor
    item: tf.Tensor
    rating: tf.Tensor
    positive: tf.Tensor
    weight: tf.Tensor
    time: tf.Tensor | tuple[()] = ()
    turn: tf.Tensor | tuple[()] = ()

    @classmethod
    def none(cls) -> "Edges":
        index, number = tf.zeros([0], tf.int32), tf.zeros([0])
        return cls(index, index, number, number, number, tf.zeros([0], tf.int64), index)

    def edge_set(self) -> tfgnn.EdgeSet:
        features = {name: x for name, x in self._asdict().items() if not isinstance(x, tuple)}
        return _edge_set((USER, features.pop("user")), (ITEM, features.pop("item")), features)


def encoder_graph(
    users: Nodes,
    items: Nodes,
    edges: Edges | None = None,
    links: tf.Tensor | None = None,
) -> tfgnn.GraphTensor:
    """The graph that encoders read, be it the whole data set or the few nodes of a request.

    Attribute values are nodes too, so one propagation op serves content and interactions alike.
    """
    if links is None:
        links = tf.zeros([0, 2], tf.int32)
    node_sets = {}
    edge_sets = {
        RATED: (edges or Edges.none()).edge_set(),
        FOLLOWS: _edge_set(
            (USER, links[:, 0]), (USER, links[:, 1]), {WEIGHT: tf.ones(tf.shape(links)[:1])}
        ),
    }
    for side, nodes in zip(SIDES, (users, items), strict=True):
        features = dict(nodes.attributes.fields)
        features[WEIGHT] = tf.ones_like(features["value"])
        node_sets[side] = _node_set(tf.size(nodes.attributes.splits) - 1, nodes.features)
        node_sets[ATTRIBUTE[side]] = _node_set(nodes.attribute_count, nodes.attribute_features)
        edge_sets[HAS[side]] = _edge_set(
            (side, nodes.attributes.owners), (ATTRIBUTE[side], features.pop("token")), features
        )
    context = tfgnn.Context.from_fields(features={DISTINCT: tf.constant([True])})
    return tfgnn.GraphTensor.from_pieces(context, node_sets, edge_sets)


def attribute_graph(graph: tfgnn.GraphTensor, users: Any, items: Any) -> tfgnn.GraphTensor:
    """Just these users and items of an `encoder_graph`, with attributes and no interactions."""
    sides = []
    for side, index in zip(SIDES, (users, items), strict=True):
        nodes = graph.node_sets[side]
        values = graph.node_sets[ATTRIBUTE[side]]
        has = graph.edge_sets[HAS[side]]
        lists = Ragged.group(
            has.adjacency.source, nodes.total_size, token=has.adjacency.target, **has.features
        )
        features = {INDEX: index} | take(dict(nodes.features), index)
        sides.append(Nodes(lists.take(index), values.total_size, features, values.features))
    return encoder_graph(sides[0], sides[1])


def with_edges(graph: tfgnn.GraphTensor, edges: Edges) -> tfgnn.GraphTensor:
    """An `encoder_graph` with other edges between its users and items."""
    edge_sets = {**graph.edge_sets, RATED: edges.edge_set()}
    return tfgnn.GraphTensor.from_pieces(graph.context, dict(graph.node_sets), edge_sets)


def masked(graph: tfgnn.GraphTensor, masks: Mapping[str, tf.Tensor]) -> tfgnn.GraphTensor:
    """`graph` with the edges of the named sets hidden where their mask is 0."""
    changed = {}
    for name, mask in masks.items():
        features = graph.edge_sets[name].features
        changed[name] = {**features, VISIBLE: mask * features.get(VISIBLE, 1.0)}
    return graph.replace_features(edge_sets=changed)


def with_states(graph: tfgnn.GraphTensor, states: Mapping[str, tf.Tensor]) -> tfgnn.GraphTensor:
    """`graph` with other hidden states on the named node sets."""
    return with_node_feature(graph, tfgnn.HIDDEN_STATE, states)


def with_node_feature(
    graph: tfgnn.GraphTensor, feature: str, values: Mapping[str, tf.Tensor]
) -> tfgnn.GraphTensor:
    return graph.replace_features(
        node_sets={
            name: {**graph.node_sets[name].features, feature: value}
            for name, value in values.items()
        }
    )


def states_of(graph: tfgnn.GraphTensor, *node_set_names: str) -> list[tf.Tensor]:
    return [graph.node_sets[name][tfgnn.HIDDEN_STATE] for name in node_set_names]


def _node_set(size: Any, features: Mapping[str, tf.Tensor]) -> tfgnn.NodeSet:
    return tfgnn.NodeSet.from_fields(sizes=tf.reshape(size, [1]), features=dict(features))


def _edge_set(source: tuple[str, Any], target: tuple[str, Any], features: States) -> tfgnn.EdgeSet:
    return tfgnn.EdgeSet.from_fields(
        sizes=tf.shape(source[1]),
        features=features,
        adjacency=tfgnn.Adjacency.from_indices(source, target, validate=False),
    )
