"""The layers of GMCF (Su, Zhang, Erfani and Gan 2021, arXiv 2105.04067).

They follow the paper's equations, not the authors' code, which takes means, multiplies before
its inner MLP and starts its GRU at random. Each user and each item is a complete graph of its
attributes, held as one list of nodes, so no edge of those graphs is ever stored.
"""

from typing import Any, Literal

import numpy as np
import tensorflow as tf
import tensorflow_gnn as tfgnn
import tf_keras as keras

from tfgraphrec.graph.ragged import Ragged
from tfgraphrec.graph.schema import States
from tfgraphrec.layers.basics import MLP, dense, seeds, serializable
from tfgraphrec.layers.propagation import (
    EdgeMatrix,
    edge_weights,
    has_distinct_edges,
    pair_dots,
    pair_sums,
)
from tfgraphrec.options import check_choice

Inner = Literal["mlp", "product"]
Cross = Literal["product", "mlp", "shared_mlp", "none"]
Fusion = Literal["gru", "sum", "mlp"]

# Outside training, the pairs of a whole catalogue go through the MLP this many values at a time.
_VALUES_PER_PASS = 2**24
# What a training step keeps for its backward pass, in 4-byte words and in states, as measured.
_INDICES_PER_PAIR, _STATES_PER_NODE = 30, 14


@serializable
class AttributeNodes(keras.layers.Layer):
    """The nodes u = value · embedding of each user's, or each item's, attribute graph.

    A TF-GNN convolution from a node set to its attributes, which both have hidden states [N, D].
    It returns a `Ragged` with a list per node: first the node's own state, for its id, and then
    its attributes. The fields are "u" [M, D], and "present" [M, 1], which is 0 for a hidden one.
    Edges must be sorted by source and have the feature "value". Neighbouring edges with the same
    feature "slot", such as the words of a text, add up to one node.
    """

    def call(self, graph: tfgnn.GraphTensor, *, edge_set_name: str) -> Ragged:
        edges = graph.edge_sets[edge_set_name]
        owner, token = (
            tf.cast(x, tf.int32) for x in (edges.adjacency.source, edges.adjacency.target)
        )
        ids, values = (
            graph.node_sets[name][tfgnn.HIDDEN_STATE]
            for name in (edges.adjacency.source_name, edges.adjacency.target_name)
        )
        slot, count = edges.features.get("slot", token), tf.shape(ids)[0]
        starts = (owner != _shifted(owner)) | (slot != _shifted(slot))
        # Each earlier owner's id takes a place too, and so does this owner's.
        node = tf.cumsum(tf.cast(starts, tf.int32)) + owner
        splits = Ragged.group(tf.boolean_mask(owner, starts), count).splits + tf.range(count + 1)
        weights, size = edge_weights(graph, edge_set_name), splits[-1]
        shape, distinct = (size, tf.shape(values)[0]), has_distinct_edges(graph)
        matrix = EdgeMatrix(node, token, edges["value"] * weights, shape, distinct=distinct)
        present = tf.math.unsorted_segment_max(
            tf.concat([weights, tf.ones([count])], 0), tf.concat([node, splits[:-1]], 0), size
        )
        u = matrix @ values + tf.math.unsorted_segment_sum(ids, splits[:-1], size)
        return Ragged(splits, {"u": u, "present": present[:, None]})


@serializable
class PairwiseMLP(keras.layers.Layer):
    """out_i = Σ_j MLP([u_i; u_j]), for node i of list n and every node j of list n of `others`.

    Takes two `Ragged` of `AttributeNodes`, or one for the pairs j ≠ i within each list, and gives
    [M, D]. The first layer is applied per node and the last after the sum, so with one hidden
    layer a pair costs no product.
    """

    def __init__(
        self, *, units: int, hidden_units: int, hidden_layers: int = 1, seed: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        seed_of = seeds(seed)
        self._activation = tf.nn.relu if hidden_layers else tf.identity
        self.from_receiver = dense(hidden_units, next(seed_of), name="from_receiver")
        self.from_sender = dense(hidden_units, next(seed_of), use_bias=False, name="from_sender")
        self.hidden = [
            dense(hidden_units, next(seed_of), "relu", name=f"hidden_{n}")
            for n in range(hidden_layers - 1)
        ]
        self.output_layer = dense(units, next(seed_of), use_bias=False, name="output_layer")
        self.output_bias = self.add_weight("output_bias", [units], initializer="zeros")

    def build(self, _: Any) -> None:
        for layer in self.hidden:  # Weights cannot be made inside the loop of `call`.
            layer.build([None, layer.units])

    def call(
        self, nodes: Ragged, others: Ragged | None = None, training: bool = False
    ) -> tf.Tensor:
        senders = nodes if others is None else others
        received, sent = (
            self.from_receiver(nodes.fields["u"]),
            self.from_sender(senders.fields["u"]),
        )
        present, owners = senders.fields["present"][:, 0], nodes.owners
        numbered = Ragged(senders.splits, {"node": tf.range(tf.size(present))})

        def pooled(start: tf.Tensor, stop: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            pairs = numbered.take(owners[start:stop])
            receiver, sender = pairs.owners, pairs.fields["node"]
            if others is None:
                apart = tf.where(receiver + start != sender)[:, 0]
                receiver, sender = tf.gather(receiver, apart), tf.gather(sender, apart)
            hidden = self._activation(pair_sums(received[start:stop], sent, receiver, sender))
            for layer in self.hidden:
                hidden = layer(hidden)
            weights, count = tf.gather(present, sender), tf.size(pairs.lengths)
            pair = tf.range(tf.size(sender))
            total = (
                EdgeMatrix(receiver, pair, weights, (count, tf.size(pair)), distinct=True) @ hidden
            )
            return total, tf.math.unsorted_segment_sum(weights, receiver, count)

        if training:
            total, counts = pooled(0, tf.size(owners))
        else:
            longest = tf.reduce_max(tf.pad(senders.lengths, [[1, 0]], constant_values=1))
            step = tf.maximum(_VALUES_PER_PASS // (longest * sent.shape[1]), 1)
            total, counts = _in_passes(pooled, tf.size(owners), step, sent.shape[1])
        return self.output_layer(total) + counts[:, None] * self.output_bias


@serializable
class GraphMatching(keras.layers.Layer):
    """Scores a user's attribute graph against an item's.

        z_i = Σ_{j ≠ i in the same graph} MLP([u_i; u_j])         inner interactions
        s_i = Σ_{j in the other graph} u_i ⊙ u_j                  cross interactions
        u'_i = GRU(u_i, z_i, s_i), its last state                 fusion
        logit = (Σ_{user's} u'_i) · (Σ_{item's} u'_i)             matching

    Both sides share all weights. `prepare` does the part that depends on one side only, once per
    distinct user or item. The call takes two prepared sides and the user and the item of each
    pair, [B] each, and gives the logits [B].

    Args:
        inner, cross, fusion: The paper's variants of the three steps. A cross "mlp" has its own
            weights, and a "shared_mlp" those of the inner step.
    """

    def __init__(
        self,
        *,
        units: int,
        hidden_units: int,
        hidden_layers: int = 1,
        inner: Inner = "mlp",
        cross: Cross = "product",
        fusion: Fusion = "gru",
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._inner = check_choice("inner", inner, Inner)
        self._cross = check_choice("cross", cross, Cross)
        self._fusion = check_choice("fusion", fusion, Fusion)
        self._units, self._hidden_units, self._hidden_layers = units, hidden_units, hidden_layers
        seed_of = seeds(seed)
        sizes = {"units": units, "hidden_units": hidden_units, "hidden_layers": hidden_layers}
        if inner == "mlp" or cross == "shared_mlp":
            self.inner_mlp = PairwiseMLP(**sizes, seed=next(seed_of), name="inner_mlp")
        if cross == "mlp":
            self.cross_mlp = PairwiseMLP(**sizes, seed=next(seed_of), name="cross_mlp")
        if fusion == "gru":
            # One layer per gate, as slicing a joint product would copy it.
            self.input_gates = [
                dense(units, next(seed_of), name=f"input_gates_{n}") for n in range(3)
            ]
            self.state_gates = [
                dense(units, next(seed_of), name=f"state_gates_{n}") for n in range(3)
            ]
        if fusion == "mlp":
            self.fusion_layers = [
                dense(hidden_units, next(seed_of), "relu", name="fusion_layers_0"),
                dense(units, next(seed_of), name="fusion_layers_1"),
            ]

    def prepare(self, nodes: Ragged, training: bool = False) -> States:
        """`AttributeNodes` with their inner interactions fused in, and each graph's Σ u."""
        u, present = nodes.fields["u"], nodes.fields["present"]
        total = _sum_lists(nodes, u, tf.ones_like(present))
        if self._inner == "mlp":
            z = self.inner_mlp(nodes, training=training)
        else:
            z = u * (tf.gather(total, nodes.owners) - u)
        if self._fusion == "gru":
            fused = self._gru_step(z, self._gru_step(u, tf.zeros([1, u.shape[1]])))
        else:
            fused = u + z if self._fusion == "sum" else tf.concat([u, z], 1)
        return {"nodes": Ragged(nodes.splits, nodes.fields | {"fused": fused}), "total": total}

    def call(
        self, users: States, items: States, user: tf.Tensor, item: tf.Tensor, training: bool = False
    ) -> tf.Tensor:
        sides = [users["nodes"].take(user), items["nodes"].take(item)]
        totals = [tf.gather(users["total"], user), tf.gather(items["total"], item)]
        readouts = []
        for nodes, others, other_total in zip(sides, sides[::-1], totals[::-1], strict=True):
            u, fused = nodes.fields["u"], nodes.fields["fused"]
            if self._cross == "product":
                s = u * tf.gather(other_total, nodes.owners)
            elif self._cross == "none":
                s = tf.zeros_like(u)
            else:
                mlp = self.cross_mlp if self._cross == "mlp" else self.inner_mlp
                s = mlp(nodes, others, training=training)
            if self._fusion == "gru":
                fused = self._gru_step(s, fused)
            elif self._fusion == "sum":
                fused += s
            else:
                fused = self.fusion_layers[1](self.fusion_layers[0](tf.concat([fused, s], 1)))
            readouts.append(_sum_lists(nodes, fused, nodes.fields["present"]))
        return tf.reduce_sum(readouts[0] * readouts[1], 1)

    def bytes_needed(
        self, user_counts: np.ndarray, item_counts: np.ndarray, user: np.ndarray, item: np.ndarray
    ) -> int:
        """An estimate of the peak memory of a training step on the pairs (`user[n]`, `item[n]`).

        The counts are each user's and each item's attributes, of which a slot is one. An MLP
        over pairs of attributes takes memory by their square, and a smaller batch lowers that.
        """
        sides = [(user_counts + 1.0, user), (item_counts + 1.0, item)]  # An id is a node too.
        prepared = np.concatenate([counts[np.unique(rows)] for counts, rows in sides])
        users, items = (counts[rows] for counts, rows in sides)
        pairs = prepared @ (prepared - 1) if self._inner == "mlp" else 0
        if self._cross in ("mlp", "shared_mlp"):
            pairs += 2 * users @ items
        per_pair = _INDICES_PER_PAIR + self._hidden_units * (1 + max(self._hidden_layers, 1))
        per_node = _STATES_PER_NODE * self._units + 2 * self._hidden_units
        return int(4 * (pairs * per_pair + (prepared.sum() + users.sum() + items.sum()) * per_node))

    def _gru_step(self, inputs: tf.Tensor, state: tf.Tensor) -> tf.Tensor:
        x_reset, x_keep, x_new = (gate(inputs) for gate in self.input_gates)
        h_reset, h_keep, h_new = (gate(state) for gate in self.state_gates)
        new = tf.tanh(x_new + tf.sigmoid(x_reset + h_reset) * h_new)
        return new + tf.sigmoid(x_keep + h_keep) * (state - new)


@serializable
class Evidence(keras.layers.Layer):
    """A retrieval logit as a term of a click logit: a · q_u·k_i + MLP(q_u).

    A softmax leaves each user's offset open, and the MLP learns it. Takes queries [U, D], keys
    [I, D], and the user and the item of each pair, [B] each. Returns [B].
    """

    def __init__(self, *, seed: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.gain = self.add_weight("gain", [], initializer=keras.initializers.Constant(0.5))
        self.offset = MLP([32, 1], seed=seed, name="offset")

    def call(
        self, queries: tf.Tensor, keys: tf.Tensor, user: tf.Tensor, item: tf.Tensor
    ) -> tf.Tensor:
        offsets = tf.gather(self.offset(queries)[:, 0], user)
        return self.gain * pair_dots(queries, keys, user, item) + offsets


def _shifted(values: tf.Tensor) -> tf.Tensor:
    return tf.pad(values, [[1, 0]], constant_values=-1)[:-1]


def _sum_lists(nodes: Ragged, values: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    count = nodes.splits[-1]
    shape = (tf.size(nodes.lengths), count)
    return EdgeMatrix(nodes.owners, tf.range(count), weights[:, 0], shape, distinct=True) @ values


def _in_passes(pooled: Any, count: tf.Tensor, step: tf.Tensor, width: int) -> list[tf.Tensor]:
    """`pooled(0, count)`, computed `step` rows at a time."""
    passes = tf.maximum((count + step - 1) // step, 1)
    parts = [
        tf.TensorArray(tf.float32, passes, infer_shape=False, element_shape=shape)
        for shape in ([None, width], [None])
    ]

    def one_pass(n: tf.Tensor, parts: list) -> tuple[tf.Tensor, list]:
        results = pooled(n * step, (n + 1) * step)
        return n + 1, [part.write(n, x) for part, x in zip(parts, results, strict=True)]

    _, parts = tf.while_loop(lambda n, _: n < passes, one_pass, (0, parts), parallel_iterations=1)
    return [part.concat() for part in parts]
