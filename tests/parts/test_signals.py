"""Each part that counts, against a plain NumPy version of its equation."""

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import tfgraphrec as gr
from tests.layers.graphs import close
from tfgraphrec.data import Rows
from tfgraphrec.graph import item_edges
from tfgraphrec.graph.ragged import sum_by_pair
from tfgraphrec.layers.blend import Blend
from tfgraphrec.layers.next_item import OrderedQuery

USERS, ITEMS, DAY = 12, 15, 86_400


@pytest.fixture(scope="module")
def log():
    random = np.random.default_rng(0)
    rows = {
        "user": np.resize(np.arange(USERS), 150),
        "item": np.append(np.arange(ITEMS), random.integers(ITEMS, size=150 - ITEMS)),
        "time": 1_700_000_000 + np.sort(random.integers(64 * DAY, size=150)),
        "event": random.choice(["buy", "view"], 150),
    }
    return pd.DataFrame(rows)


@pytest.fixture(scope="module")
def model(log):
    items = pd.DataFrame({"item": range(ITEMS), "tags": ["a|b", "b", "c"] * 5})
    data = gr.Data(log, time="time", event="event", goal="buy", items=items)
    return gr.TransGRec(
        data, width=4, horizon="1D", time_span=64 * DAY, sequence_width=4, similar_users=USERS
    )


@pytest.fixture(scope="module")
def signals(model):
    """By name, [users, items]."""
    with pytest.warns(UserWarning, match="untrained"):
        pipeline = model.runner().pipeline
    user, item = (tf.constant(x.ravel(), tf.int32) for x in np.indices((USERS, ITEMS)))
    found = pipeline.signals(pipeline.known(tf.range(USERS)), user, item).numpy()
    return dict(zip(model.assembly.signal_names, found.T.reshape(-1, USERS, ITEMS), strict=True))


def matrix(rows, values=1.0):
    sums = np.zeros((USERS, ITEMS))
    np.add.at(sums, (rows["user"], rows["item"]), values)
    return sums


def steps_back(log):
    return log.groupby("user").cumcount(ascending=False)


def closeness(picked):
    scaled = picked / np.sqrt(np.maximum(np.outer(picked.sum(1), picked.sum(0)), 1))
    return scaled.T @ scaled * (1 - np.eye(picked.shape[1]))


def followed(starts, edges):
    scale = np.sqrt(starts**2 @ edges.max(1) ** 2)[:, None]
    return np.log1p(100 * starts @ edges / scale)


def test_picked_with(log, signals):
    picked = np.sign(matrix(log))
    few = np.minimum(matrix(log, 0.5 ** (steps_back(log) / 2)), 1)
    close(signals["picked_with/closeness_all"], followed(picked, closeness(picked)), 1e-4)
    close(signals["picked_with/closeness_few"], followed(few, closeness(picked)), 1e-4)
    votes = picked @ np.sqrt(closeness(picked)) / np.sqrt(picked.sum(1, keepdims=True))
    close(signals["picked_with/vote"], votes, 1e-4)


def test_similar_users(log, signals):
    picked = np.sign(matrix(log))
    likeness = picked @ (picked / np.sqrt(np.outer(picked.sum(1), picked.sum(0)))).T
    shares = np.minimum(likeness, np.sort(likeness)[:, -2:-1]) ** 2
    votes = shares @ picked / shares.sum(1, keepdims=True)
    close(signals["similar_users/vote"], np.log1p(100 * votes), 1e-4)


def test_picked_after(log, signals):
    after = np.zeros((ITEMS, ITEMS))
    for _, items in log.groupby("user")["item"]:
        for gap in range(1, 5):
            np.add.at(after, (items[:-gap], items[gap:]), 2.0 ** (1 - gap))
    counts = np.bincount(log["item"]) + 3
    last = np.minimum(matrix(log, 0.5 ** (steps_back(log) / 0.3)), 1)
    for name, table in (("after", after), ("before", after.T)):
        edges = table * np.outer(counts**-0.5, counts**-0.25) * (1 - np.eye(ITEMS))
        close(signals[f"picked_after/{name}_last"], followed(last, edges), 1e-3)


def test_trend_counts_each_buyer_once_at_their_latest_purchase(log, signals):
    bought = log[log["event"] == "buy"].drop_duplicates(["user", "item"], keep="last")
    faded = matrix(bought, 0.5 ** ((log["time"].max() - bought["time"]) / (16 * DAY))).sum(0)
    close(signals["trend/picks_5"][3], np.log1p(10 * faded), 1e-4)
    close(signals["trend/popularity"][0], np.log1p(np.sign(matrix(log)).sum(0)))
    age = (log["time"].max() - log.groupby("item")["time"].min()) / (64 * DAY)
    close(signals["trend/newness"][0], -np.log(age + 0.001), 1e-4)


def test_habits_tell_kinds_apart(log, signals, model):
    bought, age = log["event"] == "buy", log["time"].max() - log["time"]
    regular = matrix(log, bought * 0.5 ** (age / (16 * DAY)))
    close(signals["habits/regular"], np.log1p(100 * regular), 1e-4)
    close(signals["habits/seen"], np.sign(matrix(log, bought)))
    views = signals[f"habits/kind_{model.data.kinds.index('view')}"]
    close(views, np.log1p(100 * matrix(log, ~bought)), 1e-4)


def test_content_and_near_embeddings(log, signals, model):
    def unit(x):
        return x / np.linalg.norm(x, axis=1, keepdims=True)

    picked, content = np.sign(matrix(log)), unit(np.tile([[1, 1, 0], [0, 1, 0], [0, 0, 1]], (5, 1)))
    close(signals["content/match"], unit(picked @ content) @ content.T, 1e-4)
    with pytest.warns(UserWarning, match="untrained"):
        keys = model.embeddings("item").to_numpy()
    degree = np.maximum(picked.sum(0), 1)
    close(signals["near_embeddings/all"], unit(picked / np.sqrt(degree) @ keys) @ keys.T, 1e-4)


@pytest.mark.parametrize("per_pass", [50, 10**6])
def test_each_item_keeps_its_strongest_edges(monkeypatch, per_pass):
    monkeypatch.setattr(item_edges, "_STEPS_PER_PASS", per_pass)
    picked = np.random.default_rng(0).random((20, 60)) < np.linspace(0.4, 0, 60)
    user, item = np.nonzero(picked)
    edges = item_edges.picked_with(Rows(user, item, 1, 0), 60)
    found = np.zeros((60, 60))
    found[edges.adjacency.source, edges.adjacency.target] = edges["closeness"]
    assert np.count_nonzero(found, 1).max() == 20
    close(np.sort(found)[:, -20:], np.sort(closeness(picked))[:, -20:])


@pytest.mark.parametrize("seed", range(5))
def test_sums_by_pair_are_those_of_a_dense_table(seed):
    random = np.random.default_rng(seed)
    records, wanted = (random.integers(30, size=(2, n), dtype=np.int32) for n in (500, seed * 40))
    values, table = random.random((500, 2), np.float32), np.zeros((30, 30, 2))
    np.add.at(table, tuple(records), values)
    sums = sum_by_pair(
        *map(tf.constant, records), lambda x: tf.gather(values, x), *map(tf.constant, wanted)
    )
    close(sums, table[tuple(wanted)])


def test_the_blend_is_its_equation():
    random, blend = np.random.default_rng(0), Blend([1.0, 0.0, 2.0], hidden_units=4)
    signals = random.normal(size=(2, 5, 3)).astype(np.float32)
    close(blend(signals), signals @ [1, 0, 2])
    for weight in blend.weights:
        weight.assign(random.normal(size=weight.shape))
    z = (signals - blend.centre.numpy()) * blend.scale.numpy()
    hidden = np.maximum(z @ blend.kernel.numpy() + blend.bias.numpy(), 0)
    close(blend(signals), z @ blend.linear.numpy() + hidden @ blend.readout.numpy(), 1e-4)


def test_the_ordered_query_is_its_equation():
    random, layer = np.random.default_rng(0), OrderedQuery(width=3, window=5)
    items, weights = random.normal(size=(3, 5, 3)), random.random((3, 5)) * [[1], [1], [0]]
    recency = 0.5 ** (np.arange(5) / np.array([[0.3], [1.5], [5], [30]]))
    means = np.einsum("bt,ht,btd->bhd", weights[:2], recency, items[:2])
    means /= np.linalg.norm(means, axis=2, keepdims=True)
    expected = means.sum(1) + layer.mlp(np.float32(means.reshape(2, -1)))
    close(layer(np.float32(items), np.float32(weights)), np.pad(expected, [(0, 1), (0, 0)]), 1e-4)
