"""The retriever that is trained to predict later events from earlier ones."""

import tensorflow as tf

from tfgraphrec.graph.histories import Histories
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.ragged import Ragged
from tfgraphrec.graph.schema import ITEM
from tfgraphrec.layers.next_item import OrderedQuery
from tfgraphrec.layers.tasks import SharedSoftmaxRetrieval
from tfgraphrec.parts.part import Candidates, Catalogue, HistoryPart, Products, Scorer, Seeds
from tfgraphrec.parts.tables import node_table
from tfgraphrec.recipes.settings import Settings

WINDOW = 32
_DROPOUT = 0.2


class Sequence(HistoryPart):
    """signal = `OrderedQuery`(the user's latest 32 events) · x_i. Each kind has a learned worth."""

    reason = "comes next"

    def __init__(self, graph: ModelGraph, settings: Settings, proposes: int, seeds: Seeds) -> None:
        super().__init__("sequence", ["logit"], proposes)
        width = settings.sequence_width
        self.items = node_table(graph, ITEM, width, next(seeds), stddev=0.02)
        self.query = OrderedQuery(
            width=width, window=WINDOW, dropout=_DROPOUT, seed=next(seeds), name="query"
        )
        # The last is for kinds that have no signals of their own.
        self.worth = self.add_weight("worth", [settings.kind_count + 1], initializer="zeros")
        self.task = SharedSoftmaxRetrieval()

    def queries(
        self, table: tf.Tensor, events: Ragged, start: tf.Tensor, stop: tf.Tensor, training: bool
    ) -> tf.Tensor:
        """[B, width], from the records of `events` from `start` [B] to before `stop` [B]."""
        places = stop[:, None] - tf.range(WINDOW)
        present = places > start[:, None]
        item, kind = (
            tf.gather(events.fields[name], tf.where(present, places, 0))
            for name in ("item", "kind")
        )
        other = self.worth.shape[0] - 1
        worth = tf.gather(tf.exp(self.worth), tf.where((kind < 0) | (kind > other), other, kind))
        return self.query(tf.gather(table, item), tf.where(present, worth, 0.0), training=training)

    def scorer(self, counts: tuple[()], histories: Histories, catalogue: Catalogue) -> Scorer:
        table = tf.convert_to_tensor(self.items.table)
        events = Ragged.group(
            histories.user, histories.count, item=histories.item, kind=histories.kind
        )
        events = padded(events.keep(histories.liked > 0))
        queries = self.queries(table, events, events.splits[:-1], events.splits[1:], False)

        def signals(candidates: Candidates) -> tf.Tensor:
            known = candidates._replace(row=tf.maximum(candidates.item, 0))
            return tf.where(candidates.item[:, None] < 0, 0.0, known.dots([queries], table))

        return Scorer(signals, lambda: Products(queries, table))


def padded(events: Ragged) -> Ragged:
    """`events` as `queries` takes them: with a spare first record, which padding reads."""
    return Ragged(events.splits, {name: tf.pad(x, [[1, 0]]) for name, x in events.fields.items()})
