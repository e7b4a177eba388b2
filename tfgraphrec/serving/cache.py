"""Everything that answering a request reads, computed once and kept in variables."""

import enum
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgraphrec.graph.histories import stored_events
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.ragged import Ragged
from tfgraphrec.graph.schema import FOLLOWS, ITEM, RATED, USER, Edges, with_edges
from tfgraphrec.layers import propagation
from tfgraphrec.layers.gradients import forward_only
from tfgraphrec.layers.propagation import degrees
from tfgraphrec.layers.tracing import Slots, any_length, traced
from tfgraphrec.memory import free_garbage
from tfgraphrec.parts.assembly import Assembly
from tfgraphrec.parts.part import Catalogue, Encoded
from tfgraphrec.parts.prior import Prior
from tfgraphrec.parts.tables import item_tables


class Basis(enum.IntEnum):
    """What an answer rests on. The last two are fallbacks, the same for everyone."""

    MODEL = 0
    HISTORY = 1
    ATTRIBUTES = 2
    POPULAR = 3
    PRIOR = 4


BASIS_NAMES = np.array([basis.name.lower() for basis in Basis], dtype=object)


class Facts(NamedTuple):
    """What follows from the data alone.

    Attributes:
        events: Each user's history, as `stored_events` gives it.
        informative: [I], whether picking the item says anything about a visitor.
        counts: What each history part has counted.
    """

    events: Ragged
    user_basis: tf.Tensor
    item_basis: tf.Tensor
    informative: tf.Tensor
    attributes: Ragged
    degree: tf.Tensor
    prior: Prior
    now: tf.Tensor
    mean_rating: tf.Tensor
    counts: tuple[Any, ...]


class Cached(NamedTuple):
    """The facts, and the states of each graph part."""

    facts: Facts
    states: tuple[Encoded, ...]
    catalogue: Catalogue


class Cache:
    """What is `Cached` of one model, on any graph that has the nodes of the first."""

    def __init__(self, assembly: Assembly, blank_items: Basis) -> None:
        self._assembly, self._blank_items = assembly, blank_items
        self._facts, self._states = Slots(), Slots()
        self._graph: ModelGraph | None = None
        self._fingerprint: bytes | None = None
        self._encode: Any = None

    def load(self, graph: ModelGraph, fingerprint: bytes) -> None:
        """Brings the cache in line with `graph` and the weights that have this `fingerprint`."""
        if (graph, fingerprint) == (self._graph, self._fingerprint):
            return
        if graph is not self._graph:
            self.clear()  # An interrupt must not leave half of it, and two may not fit in memory.
            free_garbage(len(graph.data))
            self._facts.write(self._facts_of(graph))
            self._graph = graph
        self._fingerprint = None
        self._states.clear()
        free_garbage(len(graph.data))
        self._states.write((self._states_of(graph), self._untrained_items()))
        self._fingerprint = fingerprint
        free_garbage(len(graph.data))

    def clear(self) -> None:
        """Frees the memory until the next `load`."""
        self._graph = self._fingerprint = None
        self._facts.clear()
        self._states.clear()

    def read(self) -> Cached:
        facts, (states, untrained) = self._facts.read(), self._states.read()
        embedding = item_embeddings(self._assembly, states, facts)
        catalogue = Catalogue(
            facts.attributes, embedding, facts.degree, facts.prior.order, untrained
        )
        return Cached(facts, states, catalogue)

    def frozen(self) -> "Cache":
        """What is cached now, for an export: it can be read, and not loaded again."""
        frozen = Cache(self._assembly, self._blank_items)
        frozen._facts, frozen._states = self._facts.frozen(), self._states.frozen()
        return frozen

    def knows_users(self, users: np.ndarray) -> np.ndarray:
        return self._facts.read().user_basis.numpy()[users] != Basis.PRIOR

    def _untrained_items(self) -> tf.Tensor:
        """[I]: 1 for an item with edges whose row is still zero in the retriever's table."""
        degree = self._facts.read().degree
        parts = [self._assembly.retriever] if self._assembly.retriever else []
        for table in item_tables(parts)[:1]:
            return tf.cast(tf.reduce_all(table.table[:, :4] == 0, 1) & (degree > 0), tf.float32)
        return tf.zeros_like(degree)

    def _states_of(self, graph: ModelGraph) -> tuple[Encoded, ...]:
        def encode(tensor: tfgnn.GraphTensor) -> tuple[Encoded, ...]:
            return tuple(part.encode(tensor) for part in self._assembly.graph_parts)

        nodes = graph.without_edges

        def encode_edges(edges: Edges) -> tuple[Encoded, ...]:
            return encode(with_edges(nodes, edges))

        # A traced function starts all that it can at once. Untraced, a large graph goes through
        # layer by layer.
        if len(graph.edge_rows) > propagation.EDGES_PER_PASS or not self._assembly.graph_parts:
            with forward_only():
                states = encode(graph.tensor)
        else:
            self._encode = self._encode or traced(encode_edges, any_length(graph.edges))
            states = self._encode(graph.edges)
        for values in tf.nest.flatten(states):
            if values.dtype.is_floating and not np.isfinite(tf.reduce_sum(values)):
                raise FloatingPointError(
                    "The model's weights give NaN or infinite states: training diverged. "
                    "Build it again with a lower learning_rate."
                )
        return states

    def _facts_of(self, graph: ModelGraph) -> Facts:
        data, tensor, assembly = graph.data, graph.tensor, self._assembly
        degree = degrees(tensor, RATED, tfgnn.TARGET)[:, 0]
        links = degrees(tensor, RATED, tfgnn.SOURCE) + degrees(tensor, FOLLOWS, tfgnn.SOURCE)
        known = {USER: links.numpy()[:, 0] > 0, ITEM: degree.numpy() > 0}
        # Rows with a label of 0 are no edges, but train an id's embedding. Views are none either.
        others = [data.rows] if assembly.predicts == "probability" else []
        for rows in [*others, graph.evidence] if assembly.history_parts else others:
            known[USER][rows.user] = known[ITEM][rows.item] = True
        described = {side: x.attributes.lengths.numpy() > 0 for side, x in graph.nodes.items()}
        user_basis, item_basis = (
            np.select([known[side], described[side]], [Basis.MODEL, Basis.ATTRIBUTES], blank)
            for side, blank in ((USER, Basis.PRIOR), (ITEM, self._blank_items))
        )
        return Facts(
            events=stored_events(data, data.log, len(data.user_ids)),
            user_basis=user_basis.astype(np.int32),
            item_basis=item_basis.astype(np.int32),
            informative=known[ITEM] | described[ITEM],
            attributes=graph.nodes[ITEM].attributes,
            degree=degree,
            prior=assembly.prior(graph),
            now=np.int64(graph.now),
            mean_rating=np.float32(data.rows.value.mean(dtype=np.float64)),
            counts=tuple(part.count(graph) for part in assembly.history_parts),
        )


def item_embeddings(assembly: Assembly, states: tuple[Encoded, ...], facts: Facts) -> tf.Tensor:
    """Those of the part that retrieves. A baseline's have no columns."""
    if assembly.retriever is None:
        return facts.degree[:, None][:, :0]
    return states[assembly.graph_parts.index(assembly.retriever)].items.embedding
