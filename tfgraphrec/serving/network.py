"""What a model must offer in order to be served."""

import contextlib
import dataclasses
from collections.abc import Callable
from typing import Any, Literal, Protocol

import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.schema import States
from tfgraphrec.layers.propagation import forward_only
from tfgraphrec.serving.fallback import Fallback


@dataclasses.dataclass(frozen=True)
class Traits:
    """How a model differs from others in what it reads and answers.

    Attributes:
        predicts: What a pair's score is. A rating or probability also has its say on the short
            list; an affinity is what the list is sorted by already.
        personal: False for a baseline that gives every user the fallback.
        social: Whether it reads the follow graph.
        described: The sides whose features it can read.
        serves_history: Whether it can encode a visitor from their interactions.
        encodes_on_request: Whether some of its user states are too large to store.
    """

    predicts: Literal["rating", "probability", "affinity"]
    personal: bool = True
    social: bool = False
    described: tuple[str, ...] = ("user", "item")
    serves_history: bool = True
    encodes_on_request: bool = False


class Network(Protocol):
    """See `Recommender`, which documents and implements these."""

    view: ModelGraph

    @property
    def traits(self) -> Traits: ...
    @property
    def scores_blank_items(self) -> bool: ...
    def fallback(self) -> Fallback: ...
    def encode(self, graph: tfgnn.GraphTensor, training: bool = False) -> tuple[States, States]: ...
    def encode_visitors(self, graph: tfgnn.GraphTensor) -> States: ...
    def encode_on_request(self, graph: tfgnn.GraphTensor, users: tf.Tensor) -> States: ...
    def decode(
        self, users: States, items: States, user: tf.Tensor, item: tf.Tensor
    ) -> tf.Tensor: ...
    def decode_at(
        self, users: States, items: States, user: tf.Tensor, item: tf.Tensor, time: tf.Tensor
    ) -> tf.Tensor: ...
    def affinities(self, users: States, items: States) -> tf.Tensor: ...
    def likeness(self, items: States) -> tf.Tensor: ...


def traced(function: Callable[..., Any], *specs: Any, gradients: bool = False, **named: Any) -> Any:
    """`function` as one graph for all inputs that fit the specs.

    AutoGraph is off: nothing here needs it, and it takes seconds to run.
    """

    @tf.autograph.experimental.do_not_convert
    def plain(*inputs: Any, **named_inputs: Any) -> Any:
        with contextlib.nullcontext() if gradients else forward_only():
            return function(*inputs, **named_inputs)

    return tf.function(plain, autograph=False).get_concrete_function(*specs, **named)
