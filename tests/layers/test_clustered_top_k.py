import numpy as np
import pytest
import tensorflow as tf
import tensorflow_recommenders as tfrs

import tfgraphrec as gr


@pytest.fixture(scope="module")
def vectors():
    """Candidates and queries around the same 40 directions."""
    random = np.random.default_rng(0)
    centres = random.normal(size=(40, 12))
    points = centres[random.integers(40, size=5064)] + random.normal(0, 0.3, (5064, 12))
    return np.split(points.astype(np.float32), [5000])


def exact(candidates, queries, k):
    return np.argsort(-queries @ candidates.T, 1)[:, :k]


def test_probing_everything_gives_the_largest_products(vectors):
    candidates, queries = vectors
    scores, found = gr.layers.ClusteredTopK(probed_share=1).index(candidates)(queries, 7)

    np.testing.assert_array_equal(found, exact(candidates, queries, 7))
    np.testing.assert_allclose(scores, -np.sort(-queries @ candidates.T)[:, :7], 1e-5)


def test_a_few_probes_find_most_and_no_row_depends_on_another(vectors):
    candidates, queries = vectors
    index = gr.layers.ClusteredTopK(probed_share=0.05).index(candidates)
    found, wanted = index(queries)[1].numpy(), exact(candidates, queries, 10)

    assert np.mean([np.isin(x, y).mean() for x, y in zip(wanted, found, strict=True)]) > 0.9
    np.testing.assert_array_equal(index(queries[5:6])[1], found[5:6])
    assert index(queries[:0])[1].shape == (0, 10)


@pytest.mark.parametrize("count", [1, 64])
def test_blocked_pairs_give_their_places_to_the_next_best(vectors, count):
    candidates, queries = vectors[0], vectors[1][:count]
    index = gr.layers.ClusteredTopK(probed_share=0.2).index(candidates)
    best = index(queries, 8)[1].numpy()
    worst = exact(candidates, -queries, 1)
    blocked = [(n, x) for n, row in enumerate(np.c_[best[:, ::2], worst]) for x in row]

    found = index(queries, 4, tf.constant(blocked, tf.int32))[1]
    np.testing.assert_array_equal(found, best[:, 1::2])


def test_typical_queries_keep_a_column_that_they_ignore_from_shaping_the_clusters(vectors):
    candidates, queries = (np.pad(x, [(0, 0), (0, 4)]) for x in vectors)
    candidates[:, -4:] = np.random.default_rng(0).normal(0, 30, (len(candidates), 4))

    def kept(**sample):
        found = gr.layers.ClusteredTopK().index(candidates, **sample)(queries[:32])[1]
        return (
            exact(candidates, queries[:32], 10)[..., None] == found.numpy()[:, None]
        ).mean() * 10

    assert kept(queries=queries[32:]) > 0.9 > 0.5 > kept()


def test_padding_never_passes_for_a_candidate():
    candidates = -np.arange(1, 6, dtype=np.float32)[:, None]
    scores, found = gr.layers.ClusteredTopK(probed_share=1).index(candidates)(
        np.ones((1, 1), np.float32), 7
    )

    assert scores[0].numpy().tolist() == [-1, -2, -3, -4, -5, -np.inf, -np.inf]
    assert found[0, :5].numpy().tolist() == [0, 1, 2, 3, 4]


def test_it_works_wherever_tfrs_takes_an_index(vectors, tmp_path):
    candidates, queries = vectors
    names = np.array([f"item {n}" for n in range(len(candidates))])
    index = gr.layers.ClusteredTopK(lambda x: -x, k=3, probed_share=1)
    index.index_from_dataset(tf.data.Dataset.from_tensor_slices((names, candidates)).batch(999))
    best = names[exact(candidates, -queries, 4)]

    left = index.query_with_exclusions(tf.constant(queries), tf.constant(best[:, :1]))[1]
    np.testing.assert_array_equal(left.numpy().astype(str), best[:, 1:])
    metric = tfrs.metrics.FactorizedTopK(index, ks=[1])
    metric.update_state(queries, queries, tf.constant(best[:, 0]))
    assert metric.result() == [1]
    index(queries)
    tf.saved_model.save(index, str(tmp_path))
    reloaded = tf.saved_model.load(str(tmp_path))(queries)[1]
    np.testing.assert_array_equal(reloaded.numpy().astype(str), best[:, :3])


def test_misuse_is_named():
    index = gr.layers.ClusteredTopK()
    with pytest.raises(ValueError, match="Call index"):
        index(tf.ones([1, 2]))
    with pytest.raises(ValueError, match="finite"):
        index.index(np.array([[1.0, np.nan]]))
    with pytest.raises(ValueError, match="2 candidates and 1 identifiers"):
        index.index(np.eye(2), ["a"])
    with pytest.raises(ValueError, match="share"):
        index.probe(0)
