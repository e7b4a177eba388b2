"""The layers that the default recipes add to the papers', against NumPy."""

import numpy as np
import tensorflow as tf
import tensorflow_gnn as tfgnn

from tests.layers.graphs import Toy, close, mlp, shake
from tfgraphrec import layers
from tfgraphrec.layers import propagation
from tfgraphrec.layers.dislikes import aversions
from tfgraphrec.layers.factors import Posterior, product_variances
from tfgraphrec.layers.gradients import forward_only
from tfgraphrec.layers.ratings import BiasPrior, tilted
from tfgraphrec.layers.spectrum import spectral_start
from tfgraphrec.layers.time_context import WINDOWS


def unit(x):
    return x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-9)


def test_ridge_biases_shrink_to_their_priors():
    toy = Toy()
    design, means = np.hstack([np.eye(5)[toy.person], np.eye(7)[toy.thing]]), toy.normal(12, 1)
    penalty = np.diag([6.0] * 5 + [0.5] * 7)
    expected = np.linalg.solve(
        design.T @ design + penalty, design.T @ (toy.rating - 2) + penalty @ means[:, 0]
    )
    layer = layers.RidgeBiases(mean=2, penalties=(2, 1), passes=30, edge_set_name="likes")
    priors = BiasPrior(means[:5], 3.0), BiasPrior(means[5:], 0.5)
    close(np.concatenate(layer(toy.graph(), priors))[:, 0], expected)


def test_the_spectrum_is_that_of_the_damped_adjacency_and_places_new_targets():
    toy = Toy(people=9, things=8, edges=30)
    source, target = toy.adjacency.sum(1)[:, None] + 5, toy.adjacency.sum(0) + 5
    left, sigma, right = np.linalg.svd(toy.adjacency / np.sqrt(source * target))
    left, sigma, right = left[:, 1:4], sigma[1:4], right[1:4].T
    layer = layers.Spectrum("things", 8, 3, edge_set_name="likes")
    layer.solve(toy.graph())
    people, things = (x.numpy() for x in layer(toy.graph()))
    # Products are compared, as a direction's sign is arbitrary.
    close(people @ things.T, unit(left * sigma**2) @ unit(right * sigma).T, 1e-4)
    people, things = (x.numpy() for x in layer.factors(toy.graph()))
    close(people @ things.T, 30 * (left * sigma) @ right.T / np.sqrt(source * target), 1e-4)

    solved = layer.basis.table.numpy()
    layer.basis.clear(np.arange(8) == 2)
    layer.solve(toy.graph())
    close(np.delete(layer.basis.table, 2, 0), np.delete(solved, 2, 0))
    assert (layer.basis.table[2].numpy() * solved[2]).sum() > 0


def test_the_spectral_start_spans_the_leading_directions():
    toy = Toy(people=9, things=8, edges=30)
    source, target = toy.adjacency.sum(1)[:, None] + 5, toy.adjacency.sum(0) + 5
    damped, vectors = toy.adjacency / np.sqrt(source * target), toy.normal(8, 3)
    people, things = spectral_start(toy.graph(), "likes", tf.constant(vectors))
    for _ in range(6):
        left, _, right = np.linalg.svd(damped.T @ damped @ vectors, full_matrices=False)
        vectors = left @ right
    close(things, unit(vectors), 1e-3)
    close(people, unit(damped @ vectors), 1e-3)


def test_spectral_evidence_reads_each_band_and_the_degrees():
    toy, layer = Toy(), layers.SpectralEvidence()
    users, items = np.abs(toy.normal(2, 5, 5))
    layer(users, items)
    shake(layer)
    lifts = np.cumsum(users[:, 1:] * items[:, 1:], 1)[:, [1, 3, 3]]
    inputs = np.c_[np.arcsinh(lifts), np.log1p(users[:, 0]) - 3, np.log1p(items[:, 0]) - 3]
    close(layer(users, items), mlp(layer.mlp, inputs)[:, 0])


def test_a_node_prior_adds_place_degree_and_attributes():
    toy = Toy()
    layer = layers.NodePrior("likes", "things", 7, 4, spectral_width=6)
    degree = np.abs(toy.normal(5, 1))
    place = np.hstack([toy.people, (np.log1p(degree) - 3) / 4])
    expected = place @ layer.kernel.numpy() + toy.adjacency @ layer.attributes.values.table.numpy()
    close(layer(toy.graph(value=np.ones(16, np.float32)), toy.people, degree), expected)


def test_an_uncertain_table_gives_the_divergence_from_its_prior():
    graph, layer = Toy().graph(), layers.UncertainTable("people", 5, 3)
    shake(layer)
    posterior = layer(graph)
    variance = np.repeat(posterior.variance, [1, 3], 1)
    prior = np.repeat(0.15**2 * np.exp(3 * layer.prior), [1, 3])
    terms = (posterior.mean.numpy() ** 2 + variance) / prior + np.log(prior / variance) - 1
    close(layer.divergence(graph, posterior), terms.sum() / 2)


def test_product_variances_are_those_of_samples():
    toy = Toy()
    posteriors = [Posterior(toy.normal(n, 4), np.abs(toy.normal(n, 2))) for n in (5, 7)]
    users, items = (
        x.mean + np.repeat(x.variance, [1, 3], 1) ** 0.5 * toy.normal(40_000, *x.mean.shape)
        for x in posteriors
    )
    users, items = users[:, toy.person], items[:, toy.thing]
    samples = users[..., 0] + items[..., 0] + (users * items)[..., 1:].sum(2)
    found = product_variances(*posteriors, toy.person, toy.thing)
    np.testing.assert_allclose(found, samples.var(0), rtol=0.05)


def test_time_context_reads_visible_dated_residuals_in_each_window():
    toy, layer = Toy(), layers.TimeContext(edge_set_name="likes")
    toy.person = np.sort(toy.person)
    time = -(10**8) + toy.random.choice([0, 60, 61, 5000, 10**6, 10**8], 16)
    visible, residuals = np.float32(np.arange(16) % 5 > 0), toy.normal(16)
    turn = np.argsort(np.lexsort((time, toy.person))) - np.searchsorted(toy.person, toy.person)
    graph = toy.graph(time=time, turn=np.int32(turn), weight=visible)
    timelines = layer.timelines(graph, residuals)
    layer(timelines, toy.person, time)
    shake(layer)

    counted = (toy.person[:, None] == toy.person) * visible * (time != 0)
    inside = counted[..., None] * (np.abs(time[:, None] - time)[..., None] <= WINDOWS)
    counts = inside.sum(1)
    means = np.einsum("bew,e->bw", inside, residuals) / (counts + 3)
    shares = mlp(layer.mlp, np.c_[means, np.log1p(counts) / 3])
    expected = (shares * np.c_[means, np.ones(16)]).sum(1) / 5 * (time != 0)
    close(layer(timelines, toy.person, time), expected)


def test_a_large_graph_is_scored_in_chunks_with_the_same_result(monkeypatch):
    monkeypatch.setattr(propagation, "EDGES_PER_PASS", 2)
    toy = Toy()
    with forward_only():
        dots = layers.pair_dots(toy.people, toy.things, *map(tf.constant, (toy.person, toy.thing)))
        sums = layers.propagate(toy.graph(), "likes", tfgnn.TARGET, toy.people)
    close(sums, toy.adjacency.T @ toy.people)
    close(dots, (toy.people[toy.person] * toy.things[toy.thing]).sum(1))


def test_borrowed_states_are_those_of_the_lenders_with_the_same_tokens():
    toy, layer = Toy(), layers.BorrowedStates("likes", "things", 7, 6)
    values, lends = toy.normal(16), np.array([True, True, False, True, True])
    features = np.zeros((5, 7))
    features[toy.person, toy.thing] = values
    graph = toy.graph(value=values)
    layer.solve(graph, toy.people, lends)
    counts = toy.adjacency[lends].sum(0)[:, None]
    tokens = features[lends].T @ toy.people[lends] / np.sqrt(counts + 1)
    close(layer(graph), unit(features @ tokens))


def test_neighbour_residuals_are_a_kernel_mean_of_a_users_residuals():
    toy = Toy(people=9, things=8, edges=30)
    things, residuals, visible = unit(toy.things), toy.normal(30), np.float32(np.arange(30) > 3)
    graph = toy.graph(visible=visible)
    layer = layers.NeighbourResiduals(width=32, edge_set_name="likes")
    assert not layer(things).numpy().any()
    layer.solve(graph, things)
    person, thing = (x.ravel() for x in np.indices((9, 7), np.int32))

    kernel = np.maximum(things[thing] @ things[toy.thing].T, 0) ** 4
    kernel *= (person[:, None] == toy.person) * visible
    features = layer(things)
    shifts = layer.shifts(layer.sums(graph, features, residuals), features, person, thing)
    close(shifts, kernel @ residuals / (kernel.sum(1) + 2), 1e-4)


def test_the_mix_learns_whom_to_trust_for_whom():
    random = np.random.default_rng(0)
    shifts = random.normal(size=(4000, 3)).astype(np.float32) * np.float32([1, 1, 0])
    degrees = random.integers(200, size=(4000, 2)).astype(np.float32)
    user = np.log1p(degrees[:, 0]) - 3
    wanted = shifts[:, 0] * (0.2 + 0.1 * user) + shifts[:, 1]
    mix = layers.Mix([0.0, 0.5, 1.0])
    close(mix(shifts, degrees), shifts[:, 1] / 2)

    mix.gains.assign(mix.fitted(shifts, degrees, wanted))
    close(mix(shifts, degrees), wanted, 0.01)
    assert not mix.gains[2].numpy().any()


def test_tilting_gives_each_distribution_its_mean_by_one_factor_a_level():
    logs = np.log(np.random.default_rng(0).dirichlet(np.ones(4), 5))
    levels, means = [10, 20, 30, 40], np.array([10, 12.5, 25, 39, 40])
    chances = tilted(logs, levels, means)

    close(chances @ levels, means, 1e-4)
    close(chances.sum(1), 1)
    close(np.diff(np.log(chances[1:4]) - logs[1:4], 2), 0)


def test_an_aversion_is_the_mean_disliked_key_by_the_dislikes_share():
    toy = Toy()
    positive, visible = np.float32(toy.level == 2), np.float32(np.arange(len(toy.level)) % 5 > 0)
    found = aversions(toy.graph(positive=positive, visible=visible), "likes", toy.things)

    expected = np.zeros_like(toy.people)
    for person in range(len(toy.people)):
        own = (toy.person == person) & (visible > 0)
        if len(disliked := toy.thing[own & (positive == 0)]):
            expected[person] = (len(disliked) / (own.sum() + 1)) ** 4 * toy.things[disliked].mean(0)
    assert expected.any()
    close(found, expected)
