"""One training step, as a part's loss sees it."""

import dataclasses
from collections.abc import Callable
from typing import Any

import tensorflow as tf
import tensorflow_gnn as tfgnn
import tensorflow_recommenders as tfrs

from tfgraphrec.parts.part import Encoded, GraphPart, Pairs


@dataclasses.dataclass(frozen=True, eq=False)
class Step:
    """B rows to predict, and the graph to predict them from.

    Attributes:
        graph: What the encoder may read: the targets are hidden if the recipe says so.
        unmasked: The same with nothing hidden.
        value: [B], the ratings, or else 1 and 0.
        positive: [B], 1 for the rows that retrieval learns from.
        negative, has_negative: [B], for a part that `needs_negatives`: an item that the row's user
            has not picked, and 0 where there is none.
        row_count: Of all the data, by which a prior is divided.
        task: The caller's own TFRS task, if they compiled one.
        report: Adds a mean over these rows to the history, under a name.
    """

    graph: tfgnn.GraphTensor
    unmasked: tfgnn.GraphTensor
    pairs: Pairs
    value: tf.Tensor
    positive: tf.Tensor
    negative: tf.Tensor
    has_negative: tf.Tensor
    row_count: tf.Tensor
    task: Any
    report: Callable[[str, tf.Tensor], None]
    _encoded: dict[str, Encoded] = dataclasses.field(default_factory=dict)

    def encoded(self, part: GraphPart) -> Encoded:
        """The states of `part`, computed once however many losses read them."""
        if part.name not in self._encoded:
            self._encoded[part.name] = part.encode(self.graph, training=True)
        return self._encoded[part.name]

    def ranking_loss(
        self,
        own: tf.Tensor,
        labels: tf.Tensor,
        predictions: tf.Tensor,
        logits: tf.Tensor | None = None,
    ) -> tf.Tensor:
        """The loss of the caller's Ranking task on these [B] values, or else a part's `own`."""
        if not isinstance(self.task, tfrs.tasks.Ranking):
            return own
        if logits is not None and getattr(self.task._loss, "_fn_kwargs", {}).get("from_logits"):
            predictions = logits
        return per_row(self.task, self.task(labels[:, None], predictions[:, None]), labels)


def per_row(task: Any, loss: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """A task's `loss` as a mean, which is what the penalties beside it are scaled for."""
    summed = getattr(task._loss, "reduction", None) == "sum"
    return loss / tf.cast(tf.size(rows), tf.float32) if summed else tf.reduce_mean(loss)


def ranking_task(loss: Callable[[tf.Tensor, tf.Tensor], tf.Tensor]) -> tfrs.tasks.Ranking:
    """The task of the mean `loss`. Keras's own default reduction fails under `tf.distribute`."""
    return tfrs.tasks.Ranking(
        loss=lambda y_true, y_pred, sample_weight=None: tf.reduce_mean(loss(y_true, y_pred))
    )
