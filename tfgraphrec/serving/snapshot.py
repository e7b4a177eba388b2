"""Everything that answering a request reads, computed once and kept in variables."""

import enum
import functools
from typing import NamedTuple

import numpy as np
import pandas as pd
import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.ragged import Ragged
from tfgraphrec.graph.schema import FOLLOWS, ITEM, RATED, USER, States
from tfgraphrec.graph.vocabulary import split_values, string_table
from tfgraphrec.layers import propagation
from tfgraphrec.layers.propagation import degrees
from tfgraphrec.serving.network import Network, traced


class Source(enum.IntEnum):
    """What an answer rests on. The last two are fallbacks, the same for everyone."""

    MODEL = 0
    HISTORY = 1
    ATTRIBUTES = 2
    POPULAR = 3
    PRIOR = 4


SOURCE_NAMES = np.array([source.name.lower() for source in Source], dtype=object)


class Tables(NamedTuple):
    """Per node, the encoder's states and the facts that follow from the data alone."""

    users: States
    items: States
    user_facts: States
    item_facts: States
    tagged: Ragged


class Snapshot:
    """The `Tables` of one model on one graph. `refresh` follows a change of weights.

    They are variables because captured tensors would be written into `saved_model.pb`, which is
    limited to 2 GB.
    """

    def __init__(self, network: Network) -> None:
        view = network.view
        self.fallback = network.fallback()
        self.tags, tagged = _index_tags(view)
        self._encode = functools.partial(network.encode, view.graph)
        # A traced function starts all that it can at once. Untraced, a large graph goes through
        # layer by layer.
        if len(view.data.edges) <= propagation.EDGES_PER_PASS:
            self._encode = traced(lambda: network.encode(view.graph))
        sources = _sources(network)
        user_facts = {
            "seen": view.seen(),
            "source": sources[USER],
            "prior": self.fallback.user_bias,
        }
        item_facts = {
            "attributes": view.nodes[ITEM].attributes,
            f"{RATED}_degree": degrees(view.graph, RATED, tfgnn.TARGET),
            "source": sources[ITEM],
            "prior": self.fallback.item_bias,
            "order": self.fallback.item_order,
        }
        self._variables = tf.nest.map_structure(
            lambda value: tf.Variable(value, trainable=False),
            Tables(*self._states(), user_facts, item_facts, tagged),
        )

    def refresh(self) -> None:
        tf.nest.map_structure(lambda old, new: old.assign(new), self._variables[:2], self._states())

    def read(self) -> Tables:
        # Gathering from a variable itself would make every later whole read of it a copy.
        return tf.nest.map_structure(tf.convert_to_tensor, self._variables)

    def _states(self) -> tuple[States, States]:
        with propagation.forward_only():
            states = self._encode()
        for values in tf.nest.flatten(states):
            if values.dtype.is_floating and not np.isfinite(tf.reduce_sum(values)):
                raise FloatingPointError(
                    "The model's weights give NaN or infinite states: training diverged. "
                    "Build it again with a lower learning_rate."
                )
        return states


def _sources(network: Network) -> dict[str, np.ndarray]:
    """Per node, the best evidence that the model has on it."""
    view = network.view
    graph, rows = view.graph, view.data.rows
    known = {
        USER: degrees(graph, RATED, tfgnn.SOURCE) + degrees(graph, FOLLOWS, tfgnn.SOURCE),
        ITEM: degrees(graph, RATED, tfgnn.TARGET),
    }
    sources = {}
    for side, positions in ((USER, rows.user), (ITEM, rows.item)):
        has_rows = known[side].numpy()[:, 0] > 0
        if network.traits.predicts == "probability":
            has_rows[positions] = True  # Label-0 rows are no edges, but train an id's embedding.
        described = view.nodes[side].attributes.lengths.numpy() > 0
        blank = Source.MODEL if side == ITEM and network.scores_blank_items else Source.PRIOR
        source = np.select([has_rows, described], [Source.MODEL, Source.ATTRIBUTES], blank)
        sources[side] = source.astype(np.int32)
    return sources


def _index_tags(view: ModelGraph) -> tuple[tf.lookup.experimental.MutableHashTable, Ragged]:
    """Numbers every "column=value" of the items' categories and tags, and lists its items."""
    tags, items = [tf.zeros([0], tf.string)], [tf.zeros([0], tf.int32)]
    for name, feature in view.data.item_features.items():
        if feature.kind in ("category", "tags"):
            rows, values = split_values(feature.kind, tf.constant(feature.values, tf.string))
            tags.append(f"{name}=" + values)
            items.append(rows)
    numbers, distinct = pd.factorize(tf.concat(tags, 0).numpy())
    order = np.argsort(numbers, kind="stable")
    item = tf.gather(tf.concat(items, 0), order)
    # List 0 stays empty, for unknown tags.
    return string_table(distinct), Ragged.group(numbers[order] + 1, len(distinct) + 1, item=item)
