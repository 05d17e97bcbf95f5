"""The filter and the smoother against the joint Gaussian, and against a fine grid where there are distances."""

import numpy as np
import pytest
from scipy import linalg, special, stats

from trackdown import InputError, kalman
from trackdown.core.jit import compiling
from trackdown.kalman import Dynamics, Measurements, Mixture


def covariance(rng, *shape):
    root = rng.normal(size=(*shape, shape[-1]))
    return root @ root.swapaxes(-1, -2)


def linear(seed, steps=7, m=3, k=2, count=11):
    rng = np.random.default_rng(seed)
    start = Mixture(rng.normal(size=m + k), covariance(rng, m + k))
    transition = rng.normal(size=(steps, m, m)) * (rng.random((steps, m, m)) < 0.7)
    decay, renewal = rng.random((2, steps, k))
    dynamics = Dynamics(steps, transition, covariance(rng, steps, m), decay=decay, renewal=renewal)
    when = np.sort(rng.integers(steps, size=count))
    seen = Measurements(when, rng.normal(size=count), rng.random(count) + 0.1, rng.normal(size=(count, m + k)))
    return start, dynamics, seen


def joint(start, dynamics, seen, up_to):
    """Each step's moments given the measurements up to a step, and their log-density, by conditioning all at once."""
    steps, n = len(dynamics.decay), start.means.shape[1]
    noises = [linalg.block_diag(q, np.diag(r)) for q, r in zip(dynamics.noise, dynamics.renewal, strict=True)]
    sources = np.eye(n * (steps + 1)).reshape(steps + 1, n, -1)
    states = [sources[0]]
    for t in range(steps):
        states.append(
            linalg.block_diag(dynamics.transition[t], np.diag(dynamics.decay[t])) @ states[-1] + sources[t + 1]
        )
    states = np.concatenate(states[1:])
    mean, spread = states[:, :n] @ start.means[0], states @ linalg.block_diag(start.covariances[0], *noises) @ states.T
    used = seen.steps <= up_to
    rows = (np.eye(steps)[seen.steps][:, :, None] * seen.coefficients[:, None]).reshape(len(used), -1)[used]
    total = rows @ spread @ rows.T + np.diag(seen.variances[used])
    gain = spread @ rows.T @ np.linalg.inv(total)
    density = stats.multivariate_normal(rows @ mean, total).logpdf(seen.values[used]) if used.any() else 0
    mean, spread = mean + gain @ (seen.values[used] - rows @ mean), spread - gain @ rows @ spread
    return mean.reshape(steps, n), np.einsum("titj->tij", spread.reshape(steps, n, steps, n)), density


@pytest.mark.parametrize("mode", ["always", "never"])
@pytest.mark.parametrize(("seed", "m", "k"), [(0, 3, 2), (1, 1, 0), (2, 4, 0), (3, 1, 3)])
def test_linear_models_are_exact(mode, seed, m, k):
    model = linear(seed, m=m, k=k)
    with compiling(mode):
        filtered, smoothed, density = kalman.filter(*model), kalman.smooth(*model), kalman.log_likelihood(*model)
    for t in range(7):
        means, covariances, expected = joint(*model, up_to=t)
        np.testing.assert_allclose(filtered.means[t], means[t], atol=1e-7)
        np.testing.assert_allclose(filtered.covariances[t], covariances[t], atol=1e-7)
    np.testing.assert_allclose(smoothed.means, means, atol=1e-7)
    np.testing.assert_allclose(smoothed.covariances, covariances, atol=1e-7)
    assert [density, filtered.log_likelihood, smoothed.log_likelihood] == pytest.approx([expected] * 3)


def test_a_constant_that_is_known_does_not_trouble_the_smoother():
    start = Mixture([0, 2], np.diag([1.0, 0]))
    model = start, Dynamics(3, [[1, 1], [0, 1]], np.diag([0.5, 0])), Measurements([0, 2], [1, 9], 1, [1, 0])
    np.testing.assert_allclose(kalman.smooth(*model).means, joint(*model, up_to=2)[0], atol=1e-9)


def test_a_mixture_is_weighed_by_bayes_rule():
    start = Mixture([[-3], [4]], [[1]], weights=[1, 3])
    posterior = kalman.smooth(start, Dynamics(2, [[1]], [[0]]), Measurements([1], [0], 3, [1]))
    weights = np.array([1, 3]) * stats.norm([-3, 4], 2).pdf(0)
    np.testing.assert_allclose(posterior.weights, np.tile(weights / weights.sum(), 2))
    assert posterior.log_likelihood == pytest.approx(np.log(weights.sum() / 4))


def ranged(anchors, values, noise, **options):
    """A still target, anywhere within about 30 m, and a step for each distance."""
    count = len(values)
    seen = Measurements(np.arange(count), values, noise**2, [0, 0], anchors=anchors)
    model = Mixture([1, 2], 900 * np.eye(2)), Dynamics(count, np.eye(2), np.zeros((2, 2))), seen
    return kalman.filter(*model, **options), kalman.smooth(*model, **options)


@pytest.mark.parametrize("mode", ["always", "never"])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_ring_then_two_points_then_one(mode, count):
    anchors = np.array([[0, 0, 1], [8, 0, 0], [3, 7, 2.0]])[:count].repeat(2, axis=0)
    values = np.linalg.norm(anchors - [6, -5, 0], axis=1)
    with compiling(mode):
        filtered, smoothed = ranged(anchors, values, 0.3)
    points = np.mgrid[-12:12:0.05, -12:12:0.05].reshape(2, -1).T
    weights = stats.multivariate_normal([1, 2], 900).pdf(points)
    for anchor, value in zip(anchors, values, strict=True):
        weights *= stats.norm.pdf(np.hypot(np.linalg.norm(points - anchor[:2], axis=1), anchor[2]), value, 0.3)
    mean, spread = np.average(points, 0, weights), np.cov(points.T, aweights=weights, bias=True)
    for posterior, t in (filtered, -1), (smoothed, 0):
        np.testing.assert_allclose(posterior.means[t], mean, atol=0.05 + 0.1 * np.sqrt(spread.trace()))
        np.testing.assert_allclose(posterior.covariances[t], spread, atol=0.3 * spread.trace())
    assert filtered.log_likelihood == pytest.approx(np.log(weights.sum() * 0.05**2), abs=0.5)


@pytest.mark.parametrize("mode", ["always", "never"])
def test_a_gate_ignores_an_outlier_and_finds_a_target_that_was_carried_off(mode):
    anchors = np.tile([[0, 0, 0], [8, 0, 0], [3, 7, 0.0]], (25, 1))
    values = np.linalg.norm(anchors - np.where(np.arange(75)[:, None] < 30, [2, 2, 0], [-9, 4, 0]), axis=1)
    values[20] += 50
    with compiling(mode):
        for posterior in ranged(anchors, values, 0.1, gate=3):
            np.testing.assert_allclose(posterior.means[[21, -1]], [[2, 2], [-9, 4]], atol=0.3)


def test_a_stretch_is_learned():
    anchors = np.tile([[0, 0, 0], [20, 0, 0], [0, 20, 0], [20, 20, 0.0]], (20, 1))
    seen = Measurements(
        np.arange(80), 1.07 * np.linalg.norm(anchors - [6, 9, 0], axis=1), 0.01, [0, 0, 0], anchors=anchors, stretch=2
    )
    posterior = kalman.filter(
        Mixture([0, 0, 0], np.diag([900, 900, 0.01])), Dynamics(80, np.eye(3), np.zeros((3, 3))), seen
    )
    np.testing.assert_allclose(posterior.means[-1], [6, 9, 0.07], atol=0.02)


@pytest.mark.parametrize("mode", ["always", "never"])
def test_a_random_turn_spreads_a_vector_sideways(mode):
    turning = Dynamics(1, np.eye(3), np.zeros((3, 3)), turning=0.01, turned=1)
    with compiling(mode):
        found = kalman.filter(Mixture([5, 3, 4], np.zeros((3, 3))), turning, Measurements([], [], 1, [0, 0, 0]))
    turned = (3 + 4j) * np.exp(0.1j * stats.norm.ppf(np.linspace(0, 1, 9999)[1:-1]))
    np.testing.assert_allclose(found.covariances[0, 1:, 1:], np.cov(turned.real, turned.imag), atol=3e-3)


def test_a_filter_goes_on_where_it_stopped():
    start, dynamics, seen = linear(5, k=0)
    belief = start
    for t in range(7):
        own = seen.steps == t
        now = Measurements(np.zeros(own.sum(), int), seen.values[own], seen.variances[own], seen.coefficients[own])
        belief = kalman.filter(belief, Dynamics(1, dynamics.transition[t], dynamics.noise[t]), now).last
    np.testing.assert_allclose(belief.means[0], kalman.filter(start, dynamics, seen).means[-1])


@pytest.mark.parametrize("spread", [np.zeros((2, 2)), np.diag([1.0, 0]), np.ones((2, 2))])
def test_components_far_apart_are_not_merged_where_their_covariance_is_singular(spread):
    means = np.array([[0, 0], [10, 10 * spread[0, 1]]])
    still, seen = Dynamics(2, np.eye(2), np.zeros((2, 2))), Measurements([1], [8], 1, [1, 0])
    expected = stats.norm.pdf(8, means[:, 0], np.sqrt(1 + spread[0, 0])).mean()
    assert kalman.log_likelihood(Mixture(means, spread), still, seen) == pytest.approx(np.log(expected), abs=1e-6)


@pytest.mark.parametrize("mode", ["always", "never"])
@pytest.mark.parametrize("seed", range(4))
def test_a_mixture_with_linear_measurements_is_exact(mode, seed):
    """The components share their position, and differ in the rest or only in their width."""
    start, dynamics, seen = linear(seed)
    mean, spread = start.means[0], start.covariances[0]
    means, spreads = [mean, mean + np.array([0, 0, 2, -2, 1]), mean], [spread, spread, 9 * spread]
    parts = [joint(Mixture(*part), dynamics, seen, up_to=6) for part in zip(means, spreads, strict=True)]
    own_means, own_covariances, densities = map(np.array, zip(*parts, strict=True))
    weights = special.softmax(densities)
    expected = np.tensordot(weights, own_means, 1)
    variances = np.tensordot(weights, np.einsum("ctii->cti", own_covariances) + (own_means - expected) ** 2, 1)
    with compiling(mode):
        smoothed = kalman.smooth(Mixture(means, spreads), dynamics, seen)
    np.testing.assert_allclose(smoothed.means, expected, atol=1e-6)
    np.testing.assert_allclose(np.einsum("tii->ti", smoothed.covariances), variances, atol=1e-6)
    assert smoothed.log_likelihood == pytest.approx(special.logsumexp(densities) - np.log(3))


def test_a_component_that_was_all_but_ruled_out_comes_back():
    start, still = Mixture([[0], [50]], [[0]]), Dynamics(3, [[1]], [[0]])
    smoothed = kalman.smooth(start, still, Measurements([0, 1, 2], [0, 50, 50], 1, [1]))
    np.testing.assert_allclose(smoothed.means, 50)
    np.testing.assert_allclose(smoothed.last.means, [[50]])


def test_with_anchors_components_at_one_place_keep_their_own_velocities():
    start = Mixture([[0, 0, 1, 0], [0, 0, -1, 0]], np.diag([25, 25, 0.01, 0.01]))
    dynamics = Dynamics(4, np.eye(4) + np.eye(4, k=2), np.zeros((4, 4)))
    along_x = Measurements([0, 3], [0, 2], 1, [1, 0, 0, 0])
    from_afar = Measurements([0, 3], [1e5, 1e5 + 2], 1, np.zeros(4), anchors=[[-1e5, 0, 0]] * 2)
    expected = kalman.smooth(start, dynamics, along_x).means
    np.testing.assert_allclose(kalman.smooth(start, dynamics, from_afar).means, expected, atol=1e-3)


def test_a_wide_start_gives_the_least_squares_line_or_is_refused():
    values = np.array([1, 2.1, 2.9, 4.2, 5])
    model = Dynamics(5, [[1, 1], [0, 1]], np.zeros((2, 2))), Measurements(np.arange(5), values, 1e-4, [1, 0])
    smoothed = kalman.smooth(Mixture([0, 0], 2e8 * np.eye(2)), *model)
    np.testing.assert_allclose(smoothed.means[0], np.polyfit(np.arange(5), values, 1)[::-1], atol=1e-3)
    with pytest.raises(InputError, match=r"at measurement 0 .* smaller covariance"):
        kalman.smooth(Mixture([0, 0], 1e10 * np.eye(2)), *model)
