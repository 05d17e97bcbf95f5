from itertools import product

import numpy as np
import pytest
from oracles.paths import random_rows

from trackdown import HMM, ImpossibleEvidenceError, InputError
from trackdown.hmm import Gaussian
from trackdown.particles import BootstrapFilter, JointFilter, ParticleFilter, from_belief, resample, to_belief

METHODS = ["systematic", "stratified", "residual", "multinomial"]
RNG = np.random.default_rng(0)
MODEL = HMM(random_rows(RNG, 5), 0.6 * np.eye(5) + 0.4 * random_rows(RNG, 5, 5), RNG.dirichlet([1] * 3, 5))
READINGS = MODEL.sample(15, rng=RNG).observations


@pytest.mark.parametrize("method", METHODS)
def test_resampling_is_unbiased(method):
    rng = np.random.default_rng(0)
    copies = [np.bincount(resample([0.5, 0.3, 0.15, 0.05], method=method, rng=rng), minlength=4) for _ in range(6000)]
    assert np.mean(copies, axis=0) == pytest.approx([2, 1.2, 0.6, 0.2], abs=0.04)
    for _ in range(200):
        weights = random_rows(rng, 9, extreme=True)
        assert weights[resample(weights, method=method, rng=rng)].min() > 1e-15
    cloud = ParticleFilter(MODEL, 50, resampling=method, rng=0)
    cloud.update(0)
    cloud.resample()
    assert cloud.weights == pytest.approx(np.full(50, 0.02))


def test_particles_spread_evenly():
    for seed in range(100):
        belief = random_rows(np.random.default_rng(seed), 7, extreme=seed % 2)
        assert np.abs(to_belief(from_belief(belief, seed + 1), 7) - belief).max() * (seed + 1) < 1
    assert to_belief([0] * 95 + [1] * 3 + [2] * 2, 3).tolist() == [0.95, 0.03, 0.02]


@pytest.mark.parametrize("method", METHODS)
def test_the_squared_error_falls_as_one_over_the_count(method):
    exact = MODEL.filter(READINGS).beliefs

    def error(count):
        clouds = [ParticleFilter(MODEL, count, resampling=method, rng=seed) for seed in range(30)]
        return np.mean([np.square([cloud.update(y) for y in READINGS] - exact).sum() for cloud in clouds])

    assert 60 < error(100) / error(10_000) < 160


@pytest.mark.parametrize("threshold", [0, 0.5, 1])
def test_the_likelihood_estimate_is_unbiased(threshold):
    ratios = []
    for seed in range(300):
        cloud = ParticleFilter(MODEL, 200, threshold=threshold, rng=seed)
        for y in READINGS:
            cloud.update(y)
        ratios.append(np.exp(cloud.log_likelihood - MODEL.log_likelihood(READINGS)))
    assert np.mean(ratios) == pytest.approx(1, abs=4 * np.std(ratios) / 300**0.5)


def test_exact_and_particle_filters_can_be_swapped():
    def use(tracker):
        tracker.update(1)
        tracker.predict(np.roll(np.eye(5), 1, axis=1))
        tracker.weigh([7, 0, 1, 2, 3])
        tracker.update(None)
        return [*tracker.belief, *tracker.forecast(2)[1], tracker.log_likelihood, tracker.step]

    assert use(ParticleFilter(MODEL, 200_000, rng=0)) == pytest.approx(use(MODEL.online()), abs=0.01)


def test_recovery_when_all_weights_vanish():
    cloud = ParticleFilter(HMM([0.5, 0.25, 0.25], np.eye(3), [[1, 0, 0], [0, 1, 0], [0, 1, 0]]), 100, rng=0)
    cloud.update(0)
    assert cloud.update(1).tolist() == [0, 0.5, 0.5]
    assert (cloud.recoveries, cloud.log_likelihood) == (1, -np.inf)
    with pytest.raises(ImpossibleEvidenceError, match="step 2"):
        cloud.update(2)
    assert cloud.step == 1


def test_an_outlier_is_no_reason_to_recover():
    model = HMM([1, 0], np.eye(2), Gaussian([0, 100], 1))
    cloud = ParticleFilter(model, 10, rng=0)
    cloud.update(100)
    assert (cloud.recoveries, cloud.log_likelihood) == (0, pytest.approx(model.log_likelihood([100])))


def test_own_functions_match_the_kalman_filter():
    cloud = BootstrapFilter(
        lambda count, rng: rng.normal(size=count),
        lambda x, rng: 0.9 * x + rng.normal(size=len(x)),
        lambda x, y: -0.5 * (y - x) ** 2 - 0.5 * np.log(2 * np.pi),
        100_000,
        rng=0,
    )
    mean, variance, log_likelihood = 0.0, 1.0, 0.0
    for y in [0.3, 2.0, None, -1.0, 0.5]:
        cloud.update(y)
        if y is not None:
            log_likelihood -= 0.5 * ((y - mean) ** 2 / (variance + 1) + np.log(2 * np.pi * (variance + 1)))
            mean, variance = mean + variance / (variance + 1) * (y - mean), variance / (variance + 1)
        assert (cloud.mean, cloud.variance, cloud.log_likelihood) == pytest.approx(
            (mean, variance, log_likelihood), abs=0.03
        )
        mean, variance = 0.9 * mean, 0.81 * variance + 1


def test_own_functions_are_checked():
    with pytest.raises(InputError, match="log_likelihoods returned nan"):
        BootstrapFilter(lambda n, _: np.zeros(n), None, lambda x, _: x * np.nan).update(1)
    with pytest.raises(InputError, match="start must return 1000"):
        BootstrapFilter(lambda *_: [1], None, None)


def test_interacting_targets_match_the_exact_product_filter():
    def follow(particles, rng):
        leader = MODEL.chain.draw(particles[:, 0], 0, rng)
        return np.column_stack([leader, np.where(rng.random(len(leader)) < 0.7, particles[:, 0], particles[:, 1])])

    pairs, table = list(product(range(5), repeat=2)), MODEL.emission.probabilities
    transition = [[MODEL.transition[a, c] * (0.7 * (d == a) + 0.3 * (d == b)) for c, d in pairs] for a, b in pairs]
    exact = HMM(np.kron(MODEL.start, MODEL.start), transition, np.kron(table, table)).online()
    cloud = JointFilter(MODEL, 2, 50_000, move=follow, rng=0)
    for first, second in zip(READINGS, READINGS[::-1], strict=True):
        joint = exact.update(3 * first + second).reshape(5, 5)
        np.testing.assert_allclose(cloud.update([first, second]), [joint.sum(axis=1), joint.sum(axis=0)], atol=0.02)


def test_a_pinned_target_stays_through_moves_and_recoveries():
    cloud = JointFilter(HMM(np.full(4, 0.25), np.roll(np.eye(4), 1, axis=1), np.eye(4)), 40, 100, rng=0)
    cloud.pin(3, 2)
    for _ in range(2):
        assert cloud.update([1] * 40).argmax(axis=1).tolist() == [1, 1, 1, 2] + [1] * 36
    assert cloud.recoveries == 2


def test_residual_resampling_keeps_each_of_equal_weights():
    for count in range(1, 120):
        assert resample(np.full(count, 1 / count), method="residual", rng=0).tolist() == list(range(count))
