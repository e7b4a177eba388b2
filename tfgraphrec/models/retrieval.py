"""The base of the models that score by a dot product."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Literal

import tensorflow as tf

from tfgraphrec.data import Data
from tfgraphrec.graph.sampling import Batch
from tfgraphrec.graph.schema import ITEM, USER
from tfgraphrec.layers.basics import NodeTable
from tfgraphrec.layers.tasks import (
    PairwiseRetrieval,
    PairwiseRows,
    SharedSoftmaxRetrieval,
    SoftmaxRows,
)
from tfgraphrec.models.base import Recommender
from tfgraphrec.models.settings import Amount, Count, Settings


@dataclasses.dataclass(frozen=True, kw_only=True)
class RetrievalSettings(Settings):
    """
    Attributes:
        loss: A softmax of cosines over shared negatives, or BPR with one negative a row.
        negatives: How many the softmax draws.
        temperature: What the softmax divides scores by.
        l2: The penalty on the free embeddings of each row's user and items.
    """

    loss: Literal["softmax", "bpr"] = "softmax"
    negatives: Count = 1024
    temperature: Amount = 0.1
    l2: Amount = 0.0


def temperature_for(data: Data) -> float:
    """A larger catalogue needs a sharper softmax. Fitted on validation data of 2k and 41k items."""
    return round(min(max(0.95 * len(data.item_ids) ** -0.19, 0.1), 0.25), 2)


class RetrievalModel(Recommender):
    """A subclass writes `build_encoder`, `encode`, and a `compute_loss` on `retrieval_loss`."""

    @property
    def draws_negatives(self) -> bool:
        return self.settings.loss == "bpr"

    def build_encoder(self, seed_of: Iterator[int]) -> None:
        raise NotImplementedError

    def build_layers(self, seed_of: Iterator[int]) -> None:
        self.build_encoder(seed_of)
        if self.settings.loss == "bpr":
            self.task = PairwiseRetrieval()
        else:
            self.task = SharedSoftmaxRetrieval(temperature=self.settings.temperature)

    def scaled(self, states: tf.Tensor) -> tf.Tensor:
        """Under the softmax, scores are cosines: no item can buy its way into lists by length."""
        return tf.math.l2_normalize(states, 1, 1e-8) if self.settings.loss == "softmax" else states

    def retrieval_loss(
        self, queries: tf.Tensor, keys: tf.Tensor, batch: Batch, free: Mapping[str, NodeTable]
    ) -> tf.Tensor:
        """The task's loss on all users' and items' vectors, plus the penalty on `free` tables."""
        settings, user, item = self.settings, batch["user"], batch["item"]
        used = {USER: [user], ITEM: [item]}
        if settings.loss == "bpr":
            used[ITEM].append(batch["negative"])
            loss = self.task(
                queries,
                keys,
                batch["has_negative"],
                rows=PairwiseRows(user, item, batch["negative"]),
            )
        else:
            users, query = tf.unique(user)
            negatives = self.shared_negatives(batch, users)
            queries = tf.gather(queries, users)
            loss = self.task(
                queries, keys, batch["positive"], rows=SoftmaxRows(query, item, negatives)
            )
        for side, table in free.items() if settings.l2 else ():
            halved_squares = tf.reduce_sum(tf.square(table(self.batch_graph(batch))), 1) / 2
            for rows in used[side]:
                loss += settings.l2 * tf.reduce_mean(tf.gather(halved_squares, rows))
        return loss
