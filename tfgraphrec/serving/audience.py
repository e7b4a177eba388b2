"""The users who are likeliest to want an item."""

import numpy as np
import scipy.special
import tensorflow as tf

from tfgraphrec.graph.schema import ITEM, USER
from tfgraphrec.serving.pipeline import PADDING_SCORE, Lists
from tfgraphrec.serving.runner import ListRequest, Runner

_LEAST_CANDIDATES, _RIVALS = 5000, 100


def audiences(runner: Runner, items: np.ndarray, k: int, exclude_seen: bool) -> Lists:
    """For each item, users by how far their score for it stands above their other top items.

    Scores are not on one scale for all users, so each is taken relative to that user's list, as
    the log of its share in a softmax. Embeddings choose the users who are worth that work.
    """
    pipeline = runner.pipeline
    everyone = np.arange(len(pipeline.graph.data.user_ids), dtype=np.int32)
    everyone, most = everyone[pipeline.cache.knows_users(everyone)], max(_LEAST_CANDIDATES, 5 * k)
    shape = len(items), min(k, len(everyone))
    found = Lists(
        np.full(shape, -1), np.full(shape, PADDING_SCORE, np.float32), np.zeros(len(items))
    )
    vectors = pipeline.embed(USER, everyone).numpy() if len(everyone) > most else None
    totals = np.full(everyone.max(initial=0) + 1, np.nan, np.float32)
    for row in np.flatnonzero(items >= 0):
        users = everyone
        if vectors is not None:
            affinities = (
                vectors @ pipeline.embed(ITEM, tf.constant(items[row : row + 1])).numpy()[0]
            )
            users = np.sort(everyone[np.argpartition(-affinities, most)[:most]])
        new = users[np.isnan(totals[users])]
        rivals = runner.recommend(new, ListRequest(_RIVALS, exclude_seen=exclude_seen)).score
        totals[new] = scipy.special.logsumexp(rivals, 1) if len(new) else 0
        alone = np.arange(len(pipeline.graph.data.item_ids)) == items[row]
        own = runner.recommend(users, ListRequest(1, alone, exclude_seen))
        users, scores = (x[own.item[:, 0] >= 0] for x in (users, own.score[:, 0] - totals[users]))
        best = np.argsort(-scores, kind="stable")[:k]
        found.item[row, : len(best)], found.score[row, : len(best)] = users[best], scores[best]
    return found
