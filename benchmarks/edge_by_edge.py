"""Training speed of GraphRec and GMCF beside the same equations written edge by edge.

The rivals subclass the networks and replace only their layers' arithmetic with `tfgnn.broadcast`
and `tfgnn.pool`. They share the weights, so the benchmark first checks that both losses agree.
"""

import argparse
import time
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

import tfgraphrec as gr  # isort: skip

import tensorflow_gnn as tfgnn

from benchmarks.common import main, show
from benchmarks.graphrec import split
from tfgraphrec.graph.ragged import Ragged
from tfgraphrec.graph.schema import FOLLOWS, HAS, RATED, SIDES, attribute_graph, with_states
from tfgraphrec.layers.propagation import edge_weights
from tfgraphrec.layers.ratings import nearest_level
from tfgraphrec.models.gmcf import GMCFMatcher
from tfgraphrec.models.graphrec import GraphRecAggregator
from tfgraphrec.parts.part import Encoded, States
from tfgraphrec.parts.ratings import RatingPredictor
from tfgraphrec.parts.step import Step


def joined(first: Any, second: Any, left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    """One dense layer on [left; right], from the two halves that the library keeps apart."""
    bias = first.bias if first.use_bias else second.bias
    return tf.concat([left, right], 1) @ tf.concat([first.kernel, second.kernel], 0) + bias


def attend(pool: Any, graph: tfgnn.GraphTensor, edges: str, tag: int, sent: tf.Tensor) -> tf.Tensor:
    context = tfgnn.broadcast(graph, tag, edge_set_name=edges, feature_name=tfgnn.HIDDEN_STATE)
    visible = edge_weights(graph, edges)[:, None]
    logits = pool.to_logit(tf.nn.relu(joined(pool.from_message, pool.from_context, sent, context)))
    logits = tf.where(visible > 0, logits, -1e9)
    alpha = tfgnn.softmax(graph, tag, edge_set_name=edges, feature_value=logits) * visible
    pooled, total = (
        tfgnn.pool_edges_to_node(graph, edges, tag, feature_value=x) for x in (alpha * sent, alpha)
    )
    return pool.output_layer(pooled) * tf.cast(total > 0, tf.float32)


class EdgewiseAggregator(GraphRecAggregator):
    def encode(self, graph: tfgnn.GraphTensor, profiles: Any, training: bool) -> Encoded:
        if not training:
            return super().encode(graph, profiles, training)
        graph, _ = self.embed(graph)
        level = nearest_level(
            graph.edge_sets[RATED]["rating"], self.item_aggregation.messages._levels
        )
        states = []
        for layer, tag in (
            (self.item_aggregation, tfgnn.SOURCE),
            (self.user_aggregation, tfgnn.TARGET),
        ):
            mlp = layer.messages
            sender = tfgnn.broadcast(
                graph, tfgnn.reverse_tag(tag), edge_set_name=RATED, feature_name=tfgnn.HIDDEN_STATE
            )
            hidden = joined(
                mlp.from_neighbour, mlp.from_opinion, sender, tf.gather(mlp.opinions, level)
            )
            states.append(
                attend(layer.pool, graph, RATED, tag, mlp.output_layer(tf.nn.relu(hidden)))
            )
        friends = tfgnn.broadcast(
            graph, tfgnn.TARGET, edge_set_name=FOLLOWS, feature_value=states[0]
        )
        social = attend(self.social_aggregation, graph, FOLLOWS, tfgnn.SOURCE, friends)
        user = self.user_mlp(tf.concat([states[0], social], 1), training=training)
        return Encoded(States(user), States(states[1]))


class EdgewiseGraphRec(gr.GraphRec):
    spec = replace(gr.GraphRec.spec, parts=lambda *x: [RatingPredictor(EdgewiseAggregator(*x), *x)])


class EdgewiseMatcher(GMCFMatcher):
    def loss(self, step: Step) -> tf.Tensor:
        graph = attribute_graph(step.unmasked, step.pairs.user, step.pairs.item)
        graph = with_states(graph, {table.node_set_name: table(graph) for table in self.tables})
        sides = [self.attribute_nodes(graph, edge_set_name=HAS[side]) for side in SIDES]
        layer, mlp, readouts = self.matching, self.matching.inner_mlp, []
        for own, other in (sides, sides[::-1]):
            u = own.fields["u"]
            receiver, sender, pool = complete_graphs(own, own)
            hidden = tf.nn.relu(joined(mlp.from_receiver, mlp.from_sender, receiver, sender))
            z = pool(mlp.output_layer(hidden) + mlp.output_bias)
            receiver, sender, pool = complete_graphs(own, other)
            state = tf.zeros_like(u)
            for step in (u, z, pool(receiver * sender)):
                state = layer._gru_step(step, state)
            readouts.append(tf.math.segment_sum(state, own.owners))
        return self.task(step.value, tf.reduce_sum(readouts[0] * readouts[1], 1))


class EdgewiseGMCF(gr.GMCF):
    spec = replace(gr.GMCF.spec, parts=lambda *x: [EdgewiseMatcher(x[0], x[1], [], x[2])])


def complete_graphs(own: Ragged, other: Ragged) -> tuple[tf.Tensor, tf.Tensor, Any]:
    """Per example, edges to each node of `own` from each other node of `other`.

    Returns the two ends' states on the edges, and the function that pools them.
    """
    pairs = Ragged(other.splits, {"node": tf.range(other.splits[-1])}).take(own.owners)
    ends = pairs.owners, pairs.fields["node"]
    if own is other:
        ends = tuple(tf.boolean_mask(end, ends[0] != ends[1]) for end in ends)
    graph = tfgnn.GraphTensor.from_pieces(
        node_sets={
            name: tfgnn.NodeSet.from_fields(
                sizes=nodes.splits[-1:], features={"u": nodes.fields["u"]}
            )
            for name, nodes in (("own", own), ("other", other))
        },
        edge_sets={
            "pair": tfgnn.EdgeSet.from_fields(
                sizes=tf.shape(ends[0]),
                adjacency=tfgnn.Adjacency.from_indices(("own", ends[0]), ("other", ends[1])),
            )
        },
    )
    receiver, sender = (
        tfgnn.broadcast(graph, tag, edge_set_name="pair", feature_name="u")
        for tag in (tfgnn.SOURCE, tfgnn.TARGET)
    )
    return (
        receiver,
        sender,
        lambda x: tfgnn.pool_edges_to_node(graph, "pair", tfgnn.SOURCE, feature_value=x),
    )


def race(label: str, kinds: tuple[type, type], train: gr.Data, rows: int, **settings: Any) -> None:
    """Examples a second through `fit`, in the paper's sizes, on a sample of `rows` targets."""
    sample = train.with_rows(
        train.rows.take(np.random.default_rng(0).permutation(len(train))[:rows])
    )
    rates, losses = [], []
    for kind in kinds:
        model = kind.paper(train, **settings)
        losses.append(model.fit(sample, epochs=1, verbose=0).history["objective"][0])
        start = time.perf_counter()
        model.fit(sample, epochs=1, verbose=0)
        rates.append(len(sample) / (time.perf_counter() - start))
    np.testing.assert_allclose(*losses, rtol=0.01)
    show(label, {"ours": rates[0], "edge by edge": rates[1], "ratio": rates[0] / rates[1]})


def graphrec(options: argparse.Namespace) -> None:
    kinds = gr.GraphRec, EdgewiseGraphRec
    race("ciao, examples/s", kinds, split("ciao")[0], 4 * 32768, batch_size=32768)
    race("filmtrust, examples/s", kinds, split("filmtrust")[0], 24 * 1024, batch_size=1024)


def gmcf(options: argparse.Namespace) -> None:
    train = gr.datasets.load("gmcf-ml-1m").data
    race("gmcf-ml-1m, examples/s", (gr.GMCF, EdgewiseGMCF), train, 3 * 16384, batch_size=16384)


if __name__ == "__main__":
    main(__doc__, {"graphrec": graphrec, "gmcf": gmcf})
