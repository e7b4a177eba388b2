"""The dot-product head that retrieves a ranking model's candidates."""

from typing import Any

import tensorflow as tf
import tensorflow_gnn as tfgnn
import tf_keras as keras

from tfgraphrec.graph.schema import states_of, with_states
from tfgraphrec.layers.basics import serializable
from tfgraphrec.layers.propagation import (
    EdgeMatrix,
    degrees,
    inverse_degrees,
    neighbour_means,
    scaled_up,
)


@serializable
class RetrievalHead(keras.layers.Layer):
    """Queries and keys whose product says which items a user is likely to pick.

        h_u = Σ_{i ∈ N(u)} x_i / √|N(u)|
        query_u = [x_u + h_u + a · mean_{o followed by u} h_o;  1]
        key_i   = [x_i + b · mean_{u ∈ N(i)} h_u;  c · ln(1 + |N(i)|)]

    a, b and c are learned. With small x this is the ranking by popularity, which training only
    has to correct. Takes a GraphTensor with hidden states x [N, D] at both ends of the edge set,
    and returns it with queries and keys [N, D + 1] in their place.
    """

    def __init__(
        self,
        *,
        edge_set_name: str = "rated",
        social_edge_set_name: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._edge_set_name, self._social = edge_set_name, social_edge_set_name
        initializer = keras.initializers.Constant([0.5, 0.5, 1.0])
        self.gains = self.add_weight("gains", [3], initializer=initializer)

    def call(self, graph: tfgnn.GraphTensor) -> tfgnn.GraphTensor:
        name = self._edge_set_name
        ends = graph.edge_sets[name].adjacency
        users, items = states_of(graph, ends.source_name, ends.target_name)
        friend_gain, rater_gain, popularity_gain = tf.unstack(self.gains)
        picked = EdgeMatrix.of(graph, name)
        per_user, per_item = inverse_degrees(graph, name, 1.0)
        per_item = scaled_up(graph, name, tfgnn.TARGET, per_item)

        history = (picked @ items) * tf.sqrt(per_user)
        query = users + history
        if self._social:
            query += friend_gain * neighbour_means(graph, self._social, history)
        key = items + (picked.T @ history) * (rater_gain * per_item)
        popularity = popularity_gain * tf.math.log1p(degrees(graph, name, tfgnn.TARGET))
        return with_states(
            graph,
            {
                ends.source_name: tf.pad(query, [[0, 0], [0, 1]], constant_values=1),
                ends.target_name: tf.concat([key, popularity], 1),
            },
        )
