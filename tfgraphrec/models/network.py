"""What every model is made of: a view of its data, an encoder and a decoder."""

import dataclasses
import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np
import tensorflow as tf
import tensorflow_gnn as tfgnn
import tensorflow_recommenders as tfrs

from tfgraphrec.data import Data
from tfgraphrec.data.columns import Side
from tfgraphrec.errors import DataError
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.schema import ATTRIBUTE, HAS, SIDES, States, attribute_graph
from tfgraphrec.graph.vocabulary import Vocabulary
from tfgraphrec.layers.basics import AttributeSum, NodeTable, seeds
from tfgraphrec.layers.propagation import pair_dots
from tfgraphrec.memory import check_memory
from tfgraphrec.models.evaluation import as_targets
from tfgraphrec.models.settings import Settings, checked
from tfgraphrec.serving import fallback
from tfgraphrec.serving.caller import Caller
from tfgraphrec.serving.network import Traits, traced
from tfgraphrec.storage.archive import named_weights


@dataclasses.dataclass
class Derived:
    """What was computed from a model's present graph. A new graph starts with a new one.

    Keras does not look inside, so none of this enters `get_weights` or a checkpoint.
    """

    caller: Caller | None = None
    caller_fingerprint: bytes = b""
    explainer: Any = None
    biases: fallback.Fallback | None = None


class GraphNetwork(tfrs.Model):
    """The part of `Recommender` that a new model fills in.

    A model names its `Settings` and `traits`, and writes `build_layers`, `encode` and
    `compute_loss`; a ranking model also `decode`.
    """

    Settings: ClassVar[type[Settings]] = Settings
    traits: Traits

    def __init__(
        self, data: Data, *, vocabularies: dict[Side, Vocabulary] | None = None, **settings: Any
    ) -> None:
        kind = type(self).__name__
        if not isinstance(data, Data):
            raise TypeError(f"{kind} is built from a gr.Data; got {type(data).__name__}.")
        if not data.is_positive(data.edges).any():
            raise DataError(f"{kind} needs at least one positive row, and this data has none.")
        paper = settings.get("recipe") == "paper"
        recipe = self.paper_settings(data) if paper else self.default_settings(data)
        super().__init__(name=f"{kind}.paper" if paper else kind)
        self.settings: Any = checked(self.Settings, recipe | settings, kind)
        self.check_data(data)
        self._show(
            ModelGraph(
                data,
                vocabularies or {side: self._vocabulary(data, side) for side in SIDES},
                social=self.traits.social,
                positives_only=self.traits.predicts == "affinity",
                timed=self.timed,
            )
        )
        self.build_layers(seeds(self.settings.seed))
        # Keras layers make their weights on the first call, and one pair is enough for that.
        first = tf.zeros([1], tf.int32)
        if self.layers:
            users, items = self.encode(attribute_graph(self.view.graph, first, first))
            self.decode(users, items, first, first)
            self.start_weights()
        self.built = True
        self._weight_names = WeightIndex(named_weights(self))
        self._initial_fingerprint = self.fingerprint()

    @classmethod
    def default_settings(cls, data: Data) -> dict[str, Any]:
        """The settings that follow from the shape of `data`, where `Settings` has no one answer."""
        return {}

    @classmethod
    def paper_settings(cls, data: Data) -> dict[str, Any]:
        """Where the published recipe differs from `Settings`."""
        raise TypeError(f"{cls.__name__} has no paper recipe.")

    def check_data(self, data: Data) -> None:
        """Raises a `DataError` that says what is missing and which model fits."""

    def build_layers(self, seed_of: Iterator[int]) -> None:
        """Creates the layers, as attributes whose names also name the saved weights."""

    def start_weights(self) -> None:
        """Adjusts the initial weights, once all layers have made theirs."""

    def encode(self, graph: tfgnn.GraphTensor, training: bool = False) -> tuple[States, States]:
        """The states of the users and of the items of `graph`, the whole one or a subgraph.

        The state "embedding" is what lists are retrieved by.
        """
        return {}, {}

    def encode_visitors(self, graph: tfgnn.GraphTensor) -> States:
        """The states of users who are new, from a graph of just them and their items.

        Those items carry their states from the whole graph as node features. An encoder that
        looks only one edge away has no need of them.
        """
        return self.encode(graph)[0]

    def encode_on_request(self, graph: tfgnn.GraphTensor, users: tf.Tensor) -> States:
        """Further states of just these `users` of `graph`, which are too large to store for all."""
        return {}

    def decode(self, users: States, items: States, user: tf.Tensor, item: tf.Tensor) -> tf.Tensor:
        """The score of each pair (`user[n]`, `item[n]`) of rows of the states."""
        return pair_dots(users["embedding"], items["embedding"], user, item)

    def decode_at(
        self, users: States, items: States, user: tf.Tensor, item: tf.Tensor, time: tf.Tensor
    ) -> tf.Tensor:
        """`decode` for a `timed` model, with each pair's time."""
        raise NotImplementedError

    def affinities(self, users: States, items: States) -> tf.Tensor:
        """[users, items]: what lists are retrieved by."""
        return tf.matmul(users["embedding"], items["embedding"], transpose_b=True)

    def likeness(self, items: States) -> tf.Tensor:
        """[items, D]: vectors whose cosine says how alike two items are."""
        return items["embedding"]

    def fallback(self) -> fallback.Fallback:
        """The answers for ids that the model knows nothing of."""
        data, predicts, derived = self.data, self.traits.predicts, self._derived
        if predicts == "affinity" or data.feedback == "implicit":
            return fallback.popularity(self.view)
        if derived.biases is None:
            rows = as_targets(data, data.rows, predicts)
            derived.biases = fallback.biases(self.view, rows, self.bounds)
        return derived.biases

    @property
    def data(self) -> Data:
        """The data in the model's graph."""
        return self.view.data

    @property
    def timed(self) -> bool:
        """Whether a score depends on its row's time."""
        return False

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and highest rating or probability that the model predicts."""
        if self.traits.predicts != "rating":
            return 0.0, 1.0
        return float(self.data.levels[0]), float(self.data.levels[-1])

    @property
    def scores_blank_items(self) -> bool:
        """Whether training has shown the decoder items with no edges and no attributes."""
        return self.settings.hide_targets and self.traits.predicts == "rating"

    @property
    def parameters(self) -> dict[str, tf.Variable]:
        """The learned weights, by the attributes that lead to them."""
        return self._weight_names.weights

    def node_table(self, side: Side, width: int, seed: int, **options: Any) -> NodeTable:
        size = len(self.data.ids(side))
        # Making a table holds it twice.
        check_memory(8 * size * width, f"A table of {size:,} by {width:,}", "Use narrower widths.")
        return NodeTable(side, size, width, seed=seed, **options)

    def attribute_sum(self, side: Side, width: int, seed: int, **options: Any) -> AttributeSum:
        size = self.view.vocabularies[side].size
        return AttributeSum(HAS[side], ATTRIBUTE[side], size, width, seed=seed, **options)

    def fingerprint(self) -> bytes:
        """Changes whenever a weight does, whoever assigned it."""
        return self._weight_names.hashes().numpy().tobytes() if self.parameters else b""

    def caller(self) -> Caller:
        """The functions that answer requests, on node states that match the present weights."""
        derived, fingerprint = self._derived, self.fingerprint()
        if fingerprint and fingerprint == self._initial_fingerprint:
            warnings.warn(f"This {self.name} is untrained: call fit first.", stacklevel=3)
        if derived.caller is None:
            derived.caller = Caller(self)
        elif fingerprint != derived.caller_fingerprint:
            derived.caller.answers.snapshot.refresh()
        derived.caller_fingerprint = fingerprint
        return derived.caller

    def _vocabulary(self, data: Data, side: Side) -> Vocabulary:
        read = self.settings.use_features and side in self.traits.described
        return Vocabulary.learn(data.features(side) if read else {}, self.settings.plain_features)

    def _show(self, view: ModelGraph) -> None:
        """Makes `view` the model's graph, and drops all that was traced on the old one."""
        self.view = view
        self._derived = Derived()
        self.train_function = self.test_function = self.predict_function = None

    def _tables(self) -> list[NodeTable]:
        return [layer for layer in self._flatten_layers() if isinstance(layer, NodeTable)]

    def _move_to(self, view: ModelGraph) -> bool:
        """Shows a view with other nodes; weights follow ids. Returns whether any were replaced."""
        old, new = self.view.labels(), view.labels()
        moved = [t for t in self._tables() if not old[t.node_set_name].equals(new[t.node_set_name])]
        for table in moved:
            name = table.node_set_name
            with self.distribute_strategy.scope():
                table.reindex(np.asarray(old[name].get_indexer(new[name])))
        self._weight_names = WeightIndex(named_weights(self))
        self._show(view)
        return bool(moved)


@dataclasses.dataclass(frozen=True)
class WeightIndex:
    """Hides a dict of weights from Keras, which would count each of them a second time."""

    weights: dict[str, tf.Variable]

    @functools.cached_property
    def hashes(self) -> Callable[[], tf.Tensor]:
        """Every answer starts with this, and as one graph it takes a tenth of the time."""
        weights = [weight for weight in self.weights.values() if weight.shape.num_elements()]
        return traced(
            lambda: tf.concat([tf.fingerprint(tf.reshape(x, [1, -1])) for x in weights], 0)
        )
