"""Every family's working vector, and its exact gradient against finite differences."""

import numpy as np
import pytest
from scipy import sparse

from trackdown.core.labels import Labels
from trackdown.hmm import (
    Binomial,
    Categorical,
    FullGaussian,
    Gamma,
    Gaussian,
    GaussianMixture,
    Law,
    LogNormal,
    Multinomial,
    NegativeBinomial,
    Poisson,
    Sensors,
    StudentT,
    VonMises,
)
from trackdown.hmm.emissions.working import Working

COVARIANCE = np.array([[2.0, 0.6], [0.6, 1.0]])
MEANS = [[0.0, 1.0], [2.0, -1.0]]
TABLE = np.array([[0.2, 0.0, 0.8], [0.5, 0.3, 0.2]])
WEIGHTS, CENTRES = [[0.3, 0.7], [0.6, 0.4]], np.array([MEANS, np.add(MEANS, 1)])


class Gumbel(Law):
    ranges = {"mode": "real", "scale": "positive"}

    def log_density(self, y, mode, scale):
        return (mode - y) / scale - np.exp((mode - y) / scale) - np.log(scale)

    def draw(self, rng, mode, scale):
        return rng.gumbel(mode, scale)


FAMILIES = {
    "a user's": Gumbel([0, 2], [1, 2]),
    "log-normal": LogNormal([0, 1], [1, 0.5], zero_mass=[0.1, 0.2]),
    "student": StudentT([0, 2], [1, 2], 3),
    "negative binomial": NegativeBinomial([2, 9], [0.7, 2]),
    "binomial": Binomial([0.2, 0.6], 7),
    "multinomial": Multinomial(TABLE, trials=6),
    "full mixture": GaussianMixture(WEIGHTS, CENTRES, np.multiply.outer([[1, 2], [3, 1]], COVARIANCE)),
    "tied mixture": GaussianMixture(WEIGHTS, CENTRES, [COVARIANCE, 2 * COVARIANCE], covariance="tied"),
    "diagonal mixture": GaussianMixture(WEIGHTS, CENTRES, 1 + CENTRES**2, covariance="diagonal"),
    "spherical mixture": GaussianMixture(WEIGHTS, CENTRES, [[1, 2], [3, 1]]),
    "mixture of numbers": GaussianMixture(WEIGHTS, MEANS, [[1, 2], [3, 1]]),
    "gaussian": Gaussian([0, 2], [1, 3]),
    "shared variance": Gaussian([0, 2], 2),
    "diagonal": Gaussian(MEANS, [[1, 2], [3, 4]]),
    "spherical": Gaussian(MEANS, [[1], [3]]),
    "tied diagonal": Gaussian(MEANS, [[1, 3]]),
    "full": FullGaussian(MEANS, [COVARIANCE, 3 * COVARIANCE]),
    "tied": FullGaussian(MEANS, COVARIANCE),
    "poisson": Poisson([[2, 0], [5, 1]]),
    "categorical": Categorical(TABLE),
    "sparse": Categorical(sparse.csr_array(TABLE)),
    "gamma": Gamma([1, 4], [2, 1]),
    "gamma with zeros": Gamma([1, 4], 2, zero_mass=[0.2, 0]),
    "von mises": VonMises([3, 0], [0.5, 4]),
    "sensors": Sensors(step=Gamma([1, 4], [2, 1], zero_mass=0.1), angle=VonMises(0, [0.5, 4])),
}


def weighted_sample(family):
    """Prepared observations with gaps, and posteriors that are 0 wherever a state cannot emit them."""
    rng = np.random.default_rng(0)
    drawn = family.sample(rng.integers(2, size=60), rng)
    if drawn.dtype.names is None:
        drawn = np.where(rng.random(drawn.shape) < 0.1, np.nan, drawn)
    observations = family.prepare(drawn)
    return observations, rng.dirichlet([1, 1], 60) * np.isfinite(family.log_likelihoods(observations))


def merit(family, observations, posteriors):
    return (np.where(posteriors > 0, family.log_likelihoods(observations), 0) * posteriors).sum()


@pytest.mark.parametrize("name", FAMILIES)
def test_the_gradient_matches_finite_differences(name):
    working = Working(FAMILIES[name])
    observations, posteriors = weighted_sample(FAMILIES[name])
    assert working.complete
    assert len(working.vector) == sum(FAMILIES[name].free_parameters().values())
    vector = working.vector + np.random.default_rng(1).normal(0, 0.03, len(working.vector))
    family = working.family(vector)
    same = working.family(working.vector)
    np.testing.assert_allclose(same.log_likelihoods(observations), FAMILIES[name].log_likelihoods(observations))
    differences = [
        merit(working.family(vector + step), observations, posteriors)
        - merit(working.family(vector - step), observations, posteriors)
        for step in 1e-5 * np.eye(len(vector))
    ]
    gradient = working.gradient(family, family.statistics(observations, posteriors))
    np.testing.assert_allclose(gradient, np.divide(differences, 2e-5), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("name", FAMILIES)
def test_m_steps_climb_to_where_the_gradient_vanishes(name):
    family, working = FAMILIES[name], Working(FAMILIES[name])
    observations, posteriors = weighted_sample(family)
    merits = []
    for _ in range(20):
        merits.append(merit(family, observations, posteriors))
        halves = [family.statistics(observations[half], posteriors[half]) for half in (slice(25), slice(25, None))]
        family = family.updated(halves[0] + halves[1], set(), 0.0)
    assert np.diff(merits).min() > -1e-9
    if not isinstance(family, GaussianMixture):  # Its components are hidden too, so it takes hundreds of steps.
        assert np.abs(working.gradient(family, family.statistics(observations, posteriors))).max() < 1e-3


def test_natural_parameters_are_named_and_shared_ones_come_once():
    family = FAMILIES["sensors"]
    naturals = Working(family, {"step.sd"}).naturals(family, Labels("state", 2, ["rest", "walk"]))
    assert [(each.name, each.value, each.range.name) for each in naturals] == [
        ("step.mean[rest]", 1, "positive"),
        ("step.mean[walk]", 4, "positive"),
        ("step.zero_mass", 0.1, "probability"),
        ("angle.mean", 0, "angle"),
        ("angle.concentration[rest]", 0.5, "positive"),
        ("angle.concentration[walk]", 4, "positive"),
    ]


def test_a_subclass_does_not_inherit_a_gradient_that_may_not_be_its_own():
    class Tempered(Gaussian):
        def log_likelihoods(self, observations):
            return super().log_likelihoods(observations) / 2

    sensors = Sensors(heat=Tempered([0, 1], 1), knocks=Poisson([1, 2]))
    assert not Working(sensors).complete
    assert Working(sensors, {"heat.means", "heat.variances"}).complete
