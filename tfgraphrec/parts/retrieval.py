"""Learning embeddings whose product retrieves, and the head that gives a ranking model some."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf
import tensorflow_gnn as tfgnn
import tensorflow_recommenders as tfrs

from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.ragged import where
from tfgraphrec.graph.sampling import item_counts, shared_negatives
from tfgraphrec.graph.schema import (
    FOLLOWS,
    ITEM,
    RATED,
    SIDES,
    USER,
    masked,
    states_of,
    with_states,
)
from tfgraphrec.layers.basics import NodeTable
from tfgraphrec.layers.dislikes import aversions
from tfgraphrec.layers.retrieval_head import RetrievalHead
from tfgraphrec.layers.tasks import (
    PairwiseRetrieval,
    PairwiseRows,
    SharedSoftmaxRetrieval,
    SoftmaxRows,
)
from tfgraphrec.parts.part import Encoded, GraphPart, Seeds, States
from tfgraphrec.parts.step import Step, per_row
from tfgraphrec.parts.tables import attribute_sum, node_table
from tfgraphrec.recipes.shared import RankingSettings, RetrievalSettings

# How many candidates the first source proposes, whatever the length of the list.
SHORT_LIST = 100


class Retriever(GraphPart):
    """A part whose embeddings are the first source of candidates, and the first signal."""

    reason = "taste"

    def __init__(self, name: str, settings: RetrievalSettings) -> None:
        super().__init__(name, ["affinity"], SHORT_LIST, {"affinity": 1.0})
        self.settings: Any = settings
        self.needs_negatives = settings.loss == "bpr"
        softmax = SharedSoftmaxRetrieval(temperature=settings.temperature)
        self.task = PairwiseRetrieval() if self.needs_negatives else softmax

    def scaled(self, states: tf.Tensor) -> tf.Tensor:
        """Under the softmax, scores are cosines: no item can buy its way into lists by length."""
        return states if self.needs_negatives else tf.math.l2_normalize(states, 1, 1e-8)

    def queries(
        self, graph: tfgnn.GraphTensor, users: tf.Tensor, keys: tf.Tensor, training: bool = False
    ) -> States:
        """The `users`' embeddings, turned away from the `keys` of what they dislike."""
        if training or self.settings.dislike_below is None:
            return States(users)
        taste = tf.sequence_mask(keys.shape[1] - self.bias_columns, keys.shape[1], tf.float32)
        return States(users - aversions(graph, RATED, keys) * taste)

    def retrieval_loss(self, step: Step, penalised: Sequence[NodeTable] = ()) -> tf.Tensor:
        """The task's loss, plus `l2` on the rows of the `penalised` tables that the step uses."""
        (users, items), (user, item, *_), settings = step.encoded(self), step.pairs, self.settings
        queries, keys = users.embedding, items.embedding
        if isinstance(step.task, tfrs.tasks.Retrieval):
            loss = self._in_batch_loss(step, queries, keys)
        elif self.needs_negatives:
            triples = PairwiseRows(user, item, step.negative)
            loss = self.task(queries, keys, sample_weight=step.has_negative, rows=triples)
        else:
            distinct, query = tf.unique(user)
            negatives = shared_negatives(step.unmasked, distinct, settings.negatives, settings.seed)
            rows = SoftmaxRows(query, item, negatives, step.pairs.distinct)
            loss = self.task(
                tf.gather(queries, distinct), keys, sample_weight=step.positive, rows=rows
            )
        used = {USER: [user], ITEM: [item, step.negative][: 1 + self.needs_negatives]}
        for table in penalised if settings.l2 else ():
            halved_squares = tf.reduce_sum(tf.square(table(step.unmasked)), 1) / 2
            for nodes in used[table.node_set_name]:
                loss += settings.l2 * tf.reduce_mean(tf.gather(halved_squares, nodes))
        return loss

    def report_pairwise_loss(self, step: Step) -> None:
        """Reports as "loss" what `evaluate` calls so, on a sample of the step's rows."""
        (users, items), stride = step.encoded(self), tf.size(step.value) // 2048 + 1
        user, item = step.pairs.user[::stride], step.pairs.item[::stride]
        pool = where(item_counts(step.unmasked) > 0)
        draws = tf.random.uniform(
            tf.shape(user), 0, tf.size(pool), tf.int32, self.settings.seed + 1
        )
        other = tf.gather(items.embedding, tf.gather(pool, draws))
        margins = tf.gather(users.embedding, user) * (other - tf.gather(items.embedding, item))
        step.report("loss", tf.reduce_mean(tf.nn.softplus(tf.reduce_sum(margins, 1))))

    def _in_batch_loss(self, step: Step, queries: tf.Tensor, keys: tf.Tensor) -> tf.Tensor:
        """The caller's task, as TFRS calls one: a row's negatives are the other rows' items."""
        user, item = (tf.gather(x, where(step.positive > 0)) for x in step.pairs[:2])
        if step.task._temperature is None and not self.needs_negatives:
            queries /= self.settings.temperature  # Cosines alone are too flat for a softmax.
        counts = item_counts(step.unmasked)
        # TFRS's Retrieval takes the len() of a tensor, which only AutoGraph can trace.
        loss = tf.autograph.to_graph(_call)(
            step.task,
            tf.gather(queries, user),
            tf.gather(keys, item),
            candidate_sampling_probability=tf.gather(counts, item) / tf.reduce_sum(counts),
            candidate_ids=item,
        )
        return per_row(step.task, loss, item)


def _call(task: tfrs.tasks.Retrieval, *inputs: tf.Tensor, **named: tf.Tensor) -> tf.Tensor:
    return task(*inputs, **named)


class HeadRetriever(Retriever):
    """`RetrievalHead` with its own tables, for a decoder that is too slow to sort a catalogue.

    It shares no weight with the decoder, so neither task costs the other any accuracy.
    """

    loss_names = ("retrieval_loss",)
    bias_columns = 1

    def __init__(self, graph: ModelGraph, settings: RankingSettings, seeds: Seeds) -> None:
        task = RetrievalSettings(
            negatives=settings.negatives,
            temperature=1,
            seed=settings.seed,
            dislike_below=settings.dislike_below,
        )
        super().__init__("retriever", task)
        width = settings.retrieval_width
        small = {"stddev": 0.03, "l2": settings.retrieval_prior / len(graph.data)}
        self.items = node_table(graph, ITEM, width, next(seeds), **small)
        self.attributes = [attribute_sum(graph, s, width, next(seeds), **small) for s in SIDES]
        social = FOLLOWS if graph.social else None
        self.head = RetrievalHead(social_edge_set_name=social, name="head")

    def encode(self, graph: tfgnn.GraphTensor, training: bool = False) -> Encoded:
        user, item = (attributes(graph) for attributes in self.attributes)
        liked = with_states(graph, {USER: user, ITEM: item + self.items(graph)})
        if self.settings.dislike_below is not None:
            liked = masked(liked, {RATED: graph.edge_sets[RATED]["positive"]})
        users, keys = states_of(self.head(liked), USER, ITEM)
        return Encoded(self.queries(graph, users, keys, training), States(keys))

    def loss(self, step: Step) -> tf.Tensor:
        loss = self.retrieval_loss(step)
        step.report("retrieval_loss", loss)
        return loss


def retrieval_heads(
    graph: ModelGraph, settings: RankingSettings, seeds: Seeds
) -> list[HeadRetriever]:
    """The recipe's head, if it has one."""
    return [HeadRetriever(graph, settings, seeds)] if settings.retrieval_width else []
