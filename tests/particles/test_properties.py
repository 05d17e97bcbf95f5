"""Particle filters agree with exact ones at rare states, at faint weights and under varying chains."""

import numpy as np
import pandas as pd
import pytest
from containers import generators
from hypothesis import given
from scipy import sparse, stats

from trackdown import HMM
from trackdown.hmm import Gaussian, Poisson, Sensors
from trackdown.particles import BootstrapFilter, JointFilter, ParticleFilter, from_belief


@pytest.mark.parametrize("joint", [False, True])
def test_a_rare_start_is_estimated_without_bias(joint):
    model, ratios = HMM([0.9996, 0.0004], np.eye(2), [[0.999, 0.001], [0.1, 0.9]]), []
    for seed in range(500):
        cloud = JointFilter(model, 1, rng=seed) if joint else ParticleFilter(model, rng=seed)
        for _ in range(3):
            cloud.update([1] if joint else 1)
        ratios.append(np.exp(cloud.log_likelihood) / (0.9996 * 0.001**3 + 0.0004 * 0.9**3))
    assert np.mean(ratios) == pytest.approx(1, abs=0.2)


def still(places, **options):
    return BootstrapFilter(
        lambda *_: places, lambda x, _: x, lambda x, y: stats.norm(x).logpdf(y), len(places), **options
    )


def test_a_faint_particle_comes_back():
    cloud = still(np.array([0.0, 0, 40] * 10))
    for y in 0, 40, 40:
        cloud.update(y)
    assert (cloud.mean, cloud.log_likelihood) == pytest.approx((40, -800 + np.log(1 / 3) - 1.5 * np.log(2 * np.pi)))


@given(generators)
def test_still_particles_that_are_never_resampled_are_an_exact_filter(rng):
    places = rng.normal(0, 30, 4)
    model = HMM(np.full(4, 0.25), np.eye(4), Gaussian(places, 1))
    exact, own = model.online(), still(places, threshold=0)
    single, joint = ParticleFilter(model, 4, threshold=0, rng=0), JointFilter(model, 1, 4, threshold=0, rng=0)
    for y in rng.choice(places, 8):
        belief = exact.update(y)
        own.update(y)
        for found, cloud in (own.weights, own), (single.update(y), single), (joint.update([y])[0], joint):
            np.testing.assert_allclose(found, belief, atol=1e-9)
            assert cloud.log_likelihood == pytest.approx(exact.log_likelihood)
        assert (own.mean, own.effective_size) == pytest.approx((belief @ places, 1 / (belief @ belief)))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_each_step_has_its_own_matrix(form):
    model = HMM([1, 0, 0], [form(np.roll(np.eye(3), by, axis=1)) for by in (0, 1, 1, 2)], np.ones((3, 1)))
    single, joint = ParticleFilter(model, 5, rng=0), JointFilter(model, 2, 5, rng=0)
    assert [single.update(0).argmax() for _ in range(3)] == [0, 0, 1]
    assert single.forecast(2).argmax(axis=1).tolist() == [2, 1]
    assert [joint.update([0, 0])[1].argmax() for _ in range(5)] == [0, 0, 1, 2, 1]


def test_targets_and_beliefs_are_read_by_label():
    model = HMM([0.5, 0.5], np.eye(2), Sensors(heat=Gaussian([0, 50], 1), knocks=Poisson([1, 1])))
    frame = pd.DataFrame({"knocks": [1, 1], "heat": [50, 0]}, index=[1, 0])
    for seen in frame, frame.to_dict("index"), [(0, 1), (50, 1)]:
        assert JointFilter(model, 2, rng=0).update(seen).argmax(axis=1).tolist() == [0, 1]
    assert from_belief(pd.Series({1: 0.75, 0: 0.25}), 4).tolist() == [0, 1, 1, 1]


def test_a_pinned_targets_reading_does_not_count():
    cloud = JointFilter(HMM([1, 0], np.eye(2), Gaussian([0, 5], 1)), 2, 10, rng=0)
    cloud.pin(1, 1)
    cloud.update([1.0, 99.0])
    assert cloud.log_likelihood == pytest.approx(stats.norm.logpdf(1))


@pytest.mark.parametrize(
    ("method", "copies"), [("systematic", {2}), ("stratified", {1, 2, 3}), ("multinomial", {0, 1, 2, 3, 4})]
)
def test_each_resampling_method_has_its_own_spread(method, copies):
    found = set()
    for seed in range(150):
        cloud = ParticleFilter(HMM(np.full(4, 0.25), np.eye(4), np.eye(4)), 4, resampling=method, rng=seed)
        cloud.weigh([1, 4, 2, 1])
        cloud.resample()
        found.add(np.count_nonzero(cloud.particles == 1))
    assert found == copies
