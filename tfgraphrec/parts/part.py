"""The two kinds of part, and what they are given."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import tensorflow as tf
import tensorflow_gnn as tfgnn
import tf_keras as keras

from tfgraphrec.data import Rows
from tfgraphrec.graph.histories import Histories
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.ragged import Ragged, as_matrix, sum_by_pair, where
from tfgraphrec.layers.propagation import pair_dots

if TYPE_CHECKING:
    from tfgraphrec.parts.step import Step

Seeds = Iterator[int]


class States(NamedTuple):
    """One row per node: its `embedding` [N, D], and any nest of tensors that a part adds."""

    embedding: tf.Tensor
    detail: Any = ()


class Encoded(NamedTuple):
    users: States
    items: States


class Pairs(NamedTuple):
    """Rows [P] of the users' and the items' states, and times, of which 0 is unknown.

    `distinct` promises that no pair repeats, which saves gradients from merging them. `without`
    names one of a part's `components`, which their scores then lack.
    """

    user: tf.Tensor
    item: tf.Tensor
    time: tf.Tensor | None = None
    distinct: bool = False
    without: str = ""


class Catalogue(NamedTuple):
    """What any part may read about I items.

    Attributes:
        attributes: Their content, as `Vocabulary.encode` gives it.
        embedding: [I, D], of the part that retrieves.
        degree: [I], their number of edges.
        order: [I], what the list for an unknown user is sorted by.
        untrained: [I], 1 for an item that has had edges only since the last `fit`, else 0.
    """

    attributes: Ragged
    embedding: tf.Tensor
    degree: tf.Tensor
    order: tf.Tensor
    untrained: tf.Tensor


class Candidates(NamedTuple):
    """P pairs to give signals for.

    Attributes:
        user: Which of the request's B users.
        item: The item's position, or -1 for one that the model has never been shown.
        row: The item's row in `catalogue`, which for such items describes just them.
        grid, cell: For lists, the rows as [B, C] with padding, and each pair's place in that.
        sparse: Whether the catalogue is too large for a table of all users and items.
    """

    user: tf.Tensor
    item: tf.Tensor
    row: tf.Tensor
    catalogue: Catalogue
    grid: tf.Tensor | None = None
    cell: tf.Tensor | None = None
    sparse: bool = False

    def dots(self, queries: Sequence[tf.Tensor], keys: tf.Tensor) -> tf.Tensor:
        """[P, S]: the product of each of S `queries` [B, D] with the `keys` of these rows."""
        if self.grid is None:
            return tf.stack([pair_dots(x, keys, self.user, self.row) for x in queries], 1)
        products = tf.matmul(tf.gather(keys, self.grid), tf.stack(queries, 2))
        return tf.gather(tf.reshape(products, [-1, len(queries)]), self.cell)

    def sums(
        self, user: tf.Tensor, item: tf.Tensor, values: Callable[[tf.Tensor], tf.Tensor]
    ) -> tf.Tensor:
        """[P, F]: for each pair, the sum of `values` of the records with its user and item."""
        if self.grid is None or self.sparse:
            return sum_by_pair(user, item, values, self.user, self.item)
        # A list's pairs are distinct, and its sources have paid for a table of this size already.
        size, count = tf.size(self.catalogue.order), tf.size(self.user)
        places = as_matrix(self.user, self.item, tf.range(count) + 1, tf.shape(self.grid)[0], size)
        place = tf.gather(tf.reshape(places, [-1]), user * size + item)
        kept = where(place > 0)
        return tf.math.unsorted_segment_sum(values(kept), tf.gather(place, kept) - 1, count)


class Products(NamedTuple):
    """Scores `queries` [B, D] · `keys` [I, D]. The keys depend on no request, so can be indexed."""

    queries: tf.Tensor
    keys: tf.Tensor


class Cells(NamedTuple):
    """Scores that are the sums of these records by user and item, and else 0. `user` is sorted."""

    user: tf.Tensor
    item: tf.Tensor
    value: tf.Tensor


class Common(NamedTuple):
    """Scores [I] that are the same for every user."""

    values: tf.Tensor


# A source's scores for B users and all I items. A plain tensor is all of them, [B, I].
Scores: TypeAlias = Products | Cells | Common | tf.Tensor


class Scorer(NamedTuple):
    """A part, ready for the B users of one request.

    Attributes:
        signals: From candidates to [P, F], in the order of the part's `signal_names`.
        retrieve: For a source, gives the scores whose highest are its candidates.
    """

    signals: Callable[[Candidates], tf.Tensor]
    retrieve: Callable[[], Scores] = NotImplemented


class Part(keras.layers.Layer):
    """Gives the blend signals about candidates, and may propose some.

    Its name, and those of the layers inside it, name the saved weights.

    Args:
        signal_names: One for each column of its signals.
        proposes: How many candidates; 0 if it is no source.
        initial: By signal, the weight that it has until the blend is learned; by default 0.
    """

    # What `explain` calls this part's share in a score; "" if that explains nothing.
    reason = ""

    def __init__(
        self,
        name: str,
        signal_names: Sequence[str],
        proposes: int = 0,
        initial: Mapping[str, float] | None = None,
    ) -> None:
        super().__init__(name=name)
        self.signal_names, self.proposes = tuple(signal_names), proposes
        self.initial = tuple((initial or {}).get(signal, 0.0) for signal in signal_names)


class HistoryPart(Part):
    """A part that reads a request's events, and what it has counted in the graph."""

    def count(self, graph: ModelGraph) -> Any:
        """A nest of arrays that depends on no weight. It is counted again after each `update`."""
        return ()

    def scorer(self, counts: Any, histories: Histories, catalogue: Catalogue) -> Scorer:
        raise NotImplementedError


class GraphPart(Part):
    """A part that encodes the nodes of a graph, and is trained by `fit`'s own steps.

    Attributes:
        stops_on: The validation metric whose best epoch its weights are kept from.
        loss_names: The terms of its loss that it reports for the history.
        bias_columns: How many last columns of an item's embedding only say how popular it is.
        needs_negatives: Whether each row of a step must come with an item that was not picked.
        components: The names of the terms of a rating or probability, the network's first.
    """

    stops_on = "ndcg@20"
    loss_names: tuple[str, ...] = ()
    bias_columns = 0
    needs_negatives = False
    components: tuple[str, ...] = ()

    def encode(self, graph: tfgnn.GraphTensor, training: bool = False) -> Encoded:
        """The states of the nodes of the whole graph, of a sample, or of a request's newcomers."""
        raise NotImplementedError

    def loss(self, step: "Step") -> tf.Tensor:
        raise NotImplementedError

    def encode_visitors(self, graph: tfgnn.GraphTensor, items: States) -> States:
        """The states of new users, from a graph of just them and their `items`.

        An encoder that looks only one edge away has no need of those items' states.
        """
        return self.encode(graph).users

    def score(self, users: States, items: States, pairs: Pairs) -> tf.Tensor:
        """[P]: a rating, a probability or an affinity."""
        return pair_dots(users.embedding, items.embedding, pairs.user, pairs.item)

    def scorer(self, users: States, items: States) -> Scorer:
        return Scorer(
            lambda candidates: candidates.dots([users.embedding], items.embedding),
            lambda: Products(users.embedding, items.embedding),
        )

    def step_bytes(self, graph: ModelGraph, rows: Rows) -> int:
        """The memory that a step on these rows takes beyond what all models' steps do."""
        return 0

    def initialise(self, graph: tfgnn.GraphTensor) -> None:
        """May replace the random weights by better ones, before the first training."""

    def solve(self, graph: tfgnn.GraphTensor, trained: bool) -> None:
        """Sets the weights that have a closed form, before training and again when `trained`."""

    def calibrated(self, graph: tfgnn.GraphTensor, rows: Rows) -> list[tuple[tf.Variable, Any]]:
        """New values for the weights that are learned from `rows` which training has not seen."""
        return []


def prediction_scorer(part: GraphPart, users: States, items: States, bounds: tuple) -> Scorer:
    """A rating or probability between `bounds` as one signal from 0 to 1."""

    def signals(candidates: Candidates) -> tf.Tensor:
        scores = part.score(users, items, Pairs(candidates.user, candidates.row))
        return ((scores - bounds[0]) / (bounds[1] - bounds[0] or 1))[:, None]

    return Scorer(signals)
