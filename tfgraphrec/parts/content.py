"""Matching a user's summed content against an item's, token by token, with nothing learned."""

import tensorflow as tf

from tfgraphrec.graph.histories import Histories
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.schema import ITEM
from tfgraphrec.layers.propagation import EdgeMatrix
from tfgraphrec.parts.part import Candidates, Catalogue, HistoryPart, Scorer


class Content(HistoryPart):
    """signal = p_u · f_i, where f is an item's sparse content vector and p_u = Σ_{j ∈ N(u)} f_j.

    With `cosine`, p_u has unit length. It recalls the rare words that a learned state is too
    narrow to keep. p is as wide as the vocabulary, so it is made only for the users asked about.
    """

    reason = "similar content"

    def __init__(self, cosine: bool, proposes: int, weight: float = 0.0) -> None:
        super().__init__("content", ["match"], proposes, {"match": weight})
        self.cosine = cosine

    def count(self, graph: ModelGraph) -> int:
        return max(graph.vocabularies[ITEM].size, 1)

    def scorer(self, counts: tf.Tensor, histories: Histories, catalogue: Catalogue) -> Scorer:
        picks, content = histories.latest_of(histories.liked > 0), catalogue.attributes
        tokens = content.take(tf.gather(histories.item, picks))
        user = tf.gather(tf.gather(histories.user, picks), tokens.owners)
        cells = tf.stack([user, tokens.fields["token"]], 1)
        profiles = tf.scatter_nd(cells, tokens.fields["value"], [histories.count, counts])
        profiles = tf.math.l2_normalize(profiles, 1) if self.cosine else profiles

        def signals(candidates: Candidates) -> tf.Tensor:
            tokens = candidates.catalogue.attributes.take(candidates.row)
            cells = tf.stack([tf.gather(candidates.user, tokens.owners), tokens.fields["token"]], 1)
            products = tf.gather_nd(profiles, cells) * tokens.fields["value"]
            return tf.math.unsorted_segment_sum(products, tokens.owners, tf.size(candidates.row))[
                :, None
            ]

        def retrieve() -> tf.Tensor:
            fields, shape = content.fields, (tf.size(content.lengths), counts)
            items = EdgeMatrix(
                content.owners, fields["token"], fields["value"], shape, distinct=True
            )
            # A spare column, as the product needs one even when the batch is empty.
            return tf.transpose(items @ tf.transpose(tf.pad(profiles, [[0, 1], [0, 0]])))[:-1]

        return Scorer(signals, retrieve)
