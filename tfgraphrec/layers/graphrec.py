"""The layers of GraphRec (Fan et al. 2019, arXiv 1902.07243).

They follow the paper's equations, not the different network in the authors' code. A dense layer
on a concatenation is computed as a sum of products, each once per node in place of once per edge.
"""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf
import tensorflow_gnn as tfgnn
import tf_keras as keras

from tfgraphrec.layers.basics import MLP, dense, seeds, serializable
from tfgraphrec.layers.propagation import (
    EdgeMatrix,
    edge_weights,
    has_distinct_edges,
    pair_sums,
    per_edge,
)
from tfgraphrec.layers.ratings import nearest_level


@serializable
class AttentionPool(keras.layers.Layer):
    """Pools the messages y_k that a node receives, weighed by attention from its context c.

        h = ReLU(W Σ_k α_k y_k + b),     α = softmax_k(w_2ᵀ ReLU(W_1 [y_k; c] + b_1))

    Called with an edge set and a receiver, it is a TF-GNN convolution over the hidden states, and
    gives [receivers, units]. A node with no visible edge gets zeros.

    Args:
        attention_units: The width of W_1. With 0, α is a plain mean.
    """

    def __init__(
        self,
        *,
        units: int,
        attention_units: int,
        receiver_tag: tfgnn.IncidentNodeTag = tfgnn.SOURCE,
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._receiver_tag, self._attends = receiver_tag, attention_units > 0
        seed_of = seeds(seed)
        self.output_layer = dense(units, next(seed_of), "relu", name="output_layer")
        if self._attends:
            self.from_message = dense(
                attention_units, next(seed_of), use_bias=False, name="from_message"
            )
            self.from_context = dense(attention_units, next(seed_of), name="from_context")
            self.to_logit = dense(1, next(seed_of), use_bias=False, name="to_logit")

    def call(
        self,
        graph: tfgnn.GraphTensor,
        *,
        edge_set_name: str,
        messages: tf.Tensor | None = None,
        message_of_edge: tf.Tensor | None = None,
        shared_messages: bool = True,
    ) -> tf.Tensor:
        """Pools over an edge set.

        Args:
            messages: [M, D]; by default the senders' hidden states.
            message_of_edge: [E], the row of `messages` that each edge carries; by default that of
                its sender.
            shared_messages: Whether `message_of_edge` may give two senders the same row.
        """
        ends, tag = graph.edge_sets[edge_set_name].adjacency, self._receiver_tag
        receivers = graph.node_sets[ends.node_set_name(tag)]
        sender_tag = tfgnn.reverse_tag(tag)
        if messages is None:
            messages = graph.node_sets[ends.node_set_name(sender_tag)][tfgnn.HIDDEN_STATE]
        if message_of_edge is None:
            message_of_edge, shared_messages = ends[sender_tag], False
        receiver, message = (tf.cast(x, tf.int32) for x in (ends[tag], message_of_edge))
        count, weights = receivers.total_size, edge_weights(graph, edge_set_name)
        if self._attends:
            context = self.from_context(receivers[tfgnn.HIDDEN_STATE])
            sent = self.from_message(messages)

            def attend(*ends: tf.Tensor) -> tf.Tensor:
                return self.to_logit(tf.nn.relu(pair_sums(context, sent, *ends)))[:, 0]

            logits = tf.where(weights > 0, per_edge(attend, receiver, message), -1e9)
            peak = tf.math.unsorted_segment_max(tf.stop_gradient(logits), receiver, count)
            weights *= tf.exp(logits - tf.gather(peak, receiver))
        size, distinct = tf.shape(messages)[0], has_distinct_edges(graph) and not shared_messages
        # Edges usually come sorted by source, and a matrix is built fastest from sorted rows.
        if tag == tfgnn.SOURCE:
            matrix = EdgeMatrix(receiver, message, weights, (count, size), distinct=distinct)
        else:
            matrix = EdgeMatrix(message, receiver, weights, (size, count), distinct=distinct).T
        total = tf.math.unsorted_segment_sum(weights, receiver, count)[:, None]
        pooled = (matrix @ messages) * tf.math.reciprocal_no_nan(total)
        return self.output_layer(pooled) * tf.cast(total > 0, tf.float32)

    def attention(self, context: tf.Tensor, messages: tf.Tensor) -> tf.Tensor:
        """α [K] that one node with `context` [D] gives to `messages` [K, D]."""
        if not self._attends:
            return tf.nn.softmax(tf.zeros(tf.shape(messages)[:1]))
        hidden = tf.nn.relu(self.from_context(context[None]) + self.from_message(messages))
        return tf.nn.softmax(self.to_logit(hidden)[:, 0])


@serializable
class OpinionMessages(keras.layers.Layer):
    """The message of a neighbour a over an edge rated r: x = MLP([q_a; e_r]).

    Takes the neighbours' states [N, D], and each edge's neighbour and rating [E]. A message
    depends only on (a, r), so each distinct one is made once. Returns the messages [M, units]
    and, per edge, which of them it carries [E].

    Args:
        levels: The ratings that have an opinion embedding e_r. One level means no opinions.
    """

    def __init__(
        self, *, units: int, levels: Sequence[float], seed: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self._levels = tuple(levels)
        seed_of = seeds(seed)
        initializer = keras.initializers.RandomNormal(stddev=0.1, seed=next(seed_of))
        self.opinions = self.add_weight("opinions", [len(levels), units], initializer=initializer)
        self.from_neighbour = dense(units, next(seed_of), use_bias=False, name="from_neighbour")
        self.from_opinion = dense(units, next(seed_of), name="from_opinion")
        self.output_layer = dense(units, next(seed_of), name="output_layer")

    def call(
        self, states: tf.Tensor, neighbour: tf.Tensor, rating: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        count = len(self._levels)
        kinds = tf.cast(neighbour, tf.int32) * count + nearest_level(rating, self._levels)
        # Ascending, unlike tf.unique's, so that sorted edges stay sorted.
        size = tf.shape(states)[0] * count
        occurs = tf.math.unsorted_segment_sum(tf.ones_like(kinds), kinds, size) > 0
        distinct = tf.cast(tf.where(occurs)[:, 0], tf.int32)
        message_of_edge = tf.gather(tf.cumsum(tf.cast(occurs, tf.int32), exclusive=True), kinds)
        hidden = pair_sums(
            self.from_neighbour(states),
            self.from_opinion(self.opinions),
            distinct // count,
            distinct % count,
        )
        return self.output_layer(tf.nn.relu(hidden)), message_of_edge


@serializable
class OpinionConv(keras.layers.Layer):
    """GraphRec's item aggregation (receiver SOURCE) or user aggregation (receiver TARGET).

        h_i = AttentionPool({OpinionMessages(q_a, r_ia) : a ∈ N(i)}, context p_i)

    A TF-GNN convolution over hidden states [N, D] and the edge feature "rating", which gives
    [receivers, units].
    """

    def __init__(
        self,
        *,
        units: int,
        attention_units: int,
        levels: Sequence[float],
        receiver_tag: tfgnn.IncidentNodeTag = tfgnn.SOURCE,
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._sender_tag = tfgnn.reverse_tag(receiver_tag)
        seed_of = seeds(seed)
        self.messages = OpinionMessages(
            units=units, levels=levels, seed=next(seed_of), name="messages"
        )
        self.pool = AttentionPool(
            units=units,
            attention_units=attention_units,
            receiver_tag=receiver_tag,
            seed=next(seed_of),
            name="pool",
        )

    def call(self, graph: tfgnn.GraphTensor, *, edge_set_name: str) -> tf.Tensor:
        edges = graph.edge_sets[edge_set_name]
        senders = graph.node_sets[edges.adjacency.node_set_name(self._sender_tag)]
        messages, message_of_edge = self.messages(
            senders[tfgnn.HIDDEN_STATE], edges.adjacency[self._sender_tag], edges["rating"]
        )
        return self.pool(
            graph,
            edge_set_name=edge_set_name,
            messages=messages,
            message_of_edge=message_of_edge,
            shared_messages=False,
        )


@serializable
class PairMLP(keras.layers.Layer):
    """r̂ = wᵀ MLP([h_i; z_j]), from user states [B, D] and item states [B, D'] to [B]."""

    def __init__(
        self, *, widths: Sequence[int], dropout: float = 0.0, seed: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.mlp = MLP([*widths, 1], dropout=dropout, seed=seed, name="mlp")

    def call(self, users: tf.Tensor, items: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.mlp(tf.concat([users, items], 1), training=training)[:, 0]
