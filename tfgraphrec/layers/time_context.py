"""What a user's other ratings of the same minute, day or season say about this one."""

from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_gnn as tfgnn
import tf_keras as keras

from tfgraphrec.graph.ragged import Ragged
from tfgraphrec.layers.basics import MLP, serializable
from tfgraphrec.layers.propagation import edge_weights

# In seconds: the same second, a minute, ten minutes, three hours, three days and two months.
WINDOWS = np.array([0, 60, 600, 3 * 3600, 3 * 86400, 60 * 86400])
# Times are kept within five centuries of 1970, so that one number holds a user and a time.
_HORIZON = 2**34


@serializable
class TimeContext(keras.layers.Layer):
    """A correction to a rating, from the user's residuals e around its time t.

        n_w = |{i : |t_i − t| ≤ w}|,     m_w = Σ_{i : |t_i − t| ≤ w} e_i / (n_w + 3)
        out = MLP([m; ln(1 + n) / 3]) · [m; 1] / 5

    Takes the users' `timelines`, and each pair's user and int64 time, [B] each. Returns [B]. The
    time 0 is unknown: it gives 0, as does a time with no rating in any window, and a rating that
    has it is in no window.
    """

    def __init__(self, *, edge_set_name: str = "rated", seed: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._edge_set_name = edge_set_name
        self.mlp = MLP([16, len(WINDOWS) + 1], seed=seed, name="mlp")

    def timelines(self, graph: tfgnn.GraphTensor, residuals: tf.Tensor) -> Ragged:
        """Each source's `residuals` [E], oldest first.

        Edges must be sorted by source and have the features "time" and "turn". An edge's turn is
        its place among those of its source, by time.
        """
        edges = graph.edge_sets[self._edge_set_name]
        source = edges.adjacency.source
        lists = Ragged.group(source, graph.node_sets[edges.adjacency.source_name].total_size)
        order = tf.math.invert_permutation(tf.gather(lists.splits, source) + edges["turn"])
        weight = edge_weights(graph, self._edge_set_name) * tf.cast(edges["time"] != 0, tf.float32)
        fields = {"time": edges["time"], "residual": weight * residuals, "weight": weight}
        return Ragged(lists.splits, {name: tf.gather(x, order) for name, x in fields.items()})

    def call(self, timelines: Ragged, user: tf.Tensor, time: tf.Tensor) -> tf.Tensor:
        keys = _keys(timelines.owners, timelines.fields["time"])
        bounds = _keys(user, time)[:, None] + np.stack([-WINDOWS, WINDOWS + 1])[:, None]
        ends = tf.reshape(tf.searchsorted(keys, tf.reshape(bounds, [-1])), [2, -1, len(WINDOWS)])

        def within(values: tf.Tensor) -> tf.Tensor:
            # In float32, a long running sum would drown a short window's.
            running = tf.gather(tf.pad(tf.cumsum(tf.cast(values, tf.float64)), [[1, 0]]), ends)
            return tf.cast(running[1] - running[0], tf.float32)

        counts = within(timelines.fields["weight"])
        means = within(timelines.fields["residual"]) / (counts + 3)
        shares = self.mlp(tf.concat([means, tf.math.log1p(counts) / 3], 1))
        terms = shares * tf.pad(means, [[0, 0], [0, 1]], constant_values=1)
        return tf.where((time != 0) & (counts[:, -1] > 0.5), tf.reduce_sum(terms, 1) / 5, 0.0)


def _keys(user: tf.Tensor, time: tf.Tensor) -> tf.Tensor:
    return tf.cast(user, tf.int64) * (4 * _HORIZON) + tf.clip_by_value(time, -_HORIZON, _HORIZON)
