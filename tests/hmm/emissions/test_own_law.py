"""A user's family, with only its log-density and its parameters' ranges; and the guard against collapse."""

import sys

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

from trackdown import HMM, InputError
from trackdown.hmm import (
    Gamma,
    Gaussian,
    GaussianMixture,
    Law,
    LogNormal,
    Sensors,
    StudentT,
    VonMises,
    fit,
    learn,
    pseudo_residuals,
)

STICKY = [[0.9, 0.1], [0.2, 0.8]]


class Laplace(Law):
    ranges = {"mean": "real", "scale": "positive"}

    def log_density(self, y, mean, scale):
        return -abs(y - mean) / scale - np.log(2 * scale)


class Weibull(Law):
    ranges = {"shape": "positive", "scale": "positive"}

    def log_density(self, y, shape, scale):
        return np.log(shape / scale) + (shape - 1) * np.log(y / scale) - (y / scale) ** shape


class Geometric(Law):
    ranges = {"success": "probability"}

    def log_density(self, y, success):
        return np.log(success) + y * np.log1p(-success)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
@pytest.mark.parametrize(
    ("family", "peer", "fixed"), [(Laplace, stats.laplace, {}), (Weibull, stats.weibull_min, {"floc": 0})]
)
def test_it_has_scipys_estimates_in_any_unit(family, peer, fixed, unit):
    y = 3 * np.random.default_rng(0).weibull(2, 301)
    expected = peer.logpdf(y, *peer.fit(y, **fixed)).sum() - len(y) * np.log(unit)
    found = learn(y * unit, n_states=1, emission=family, restarts=1)
    assert found.log_likelihood == pytest.approx(expected, abs=1e-3)


def test_rare_counts_are_not_taken_for_a_collapse():
    y = np.append(np.zeros(2000), np.arange(10))
    found = learn(y, n_states=1, emission=Geometric, restarts=1).model.emission
    assert found.success.item() == pytest.approx(1 / (1 + y.mean()))


def test_it_is_learned_saved_and_loaded(tmp_path):
    rng = np.random.default_rng(0)
    states = np.repeat([0, 1, 0, 1], 100)
    y = {"level": rng.laplace(8.0 * states, 1 + states), "wait": rng.weibull(2, 400) * (1 + states)}
    model = learn(y, n_states=2, emission={"level": Laplace, "wait": Weibull}, restarts=2).model
    np.testing.assert_allclose(np.sort(model.emission.parts["level"].mean), [0, 8], atol=0.3)
    model.save(tmp_path / "own.npz")
    loaded = HMM.load(tmp_path / "own.npz")
    assert type(loaded.emission.parts["wait"]) is Weibull
    assert loaded.log_likelihood(y) == model.log_likelihood(y)


def test_a_file_names_a_class_but_imports_nothing(tmp_path, monkeypatch):
    (tmp_path / "elsewhere.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    family = type("Unknown", (Laplace,), {"__module__": "elsewhere"})
    HMM([0.5, 0.5], STICKY, family([0, 1], 1)).save(tmp_path / "own.npz")
    family.ranges = {"mean": "real", "scale": "probability"}
    with pytest.raises(InputError, match="with the ranges"):
        HMM.load(tmp_path / "own.npz")
    family.__name__ = "Renamed"
    with pytest.raises(InputError, match="'Unknown', which was in 'elsewhere'; define or import"):
        HMM.load(tmp_path / "own.npz")
    assert "elsewhere" not in sys.modules


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: HMM([1], [[1]], Laplace([0], 1)).sample(3), "`draw`"),
        (lambda: Laplace([0], 1).expected(np.ones((1, 1))), "`moments`"),
        (lambda: pseudo_residuals(HMM([1], [[1]], Sensors(level=Laplace([0], 1))), {"level": [0]}), "`cdf`"),
        (lambda: learn([1, 2, -1], n_states=1, emission=Weibull), "step 2: the observation -1"),
        (lambda: type("Odd", (Law,), {"ranges": {"mean": "whole"}}), "one of real, positive"),
        (lambda: type("Odd", (Law,), {"ranges": {"sample": "real"}}), "rename it"),
        (lambda: type("Odd", (Law,), {"ranges": {"mean": "real"}})([0]), "log_density"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize(
    "start",
    [
        Gamma([2, 2], [1, 0.01]),
        LogNormal(np.log([2, 2]), [0.5, 0.01]),
        StudentT([2, 2], [1, 0.01], [5, 5]),
        VonMises([2, 2], [2, 1e4]),
        Laplace([2, 2], [1, 0.01]),
        Weibull([3, 200], [2, 2]),
        GaussianMixture(np.full((2, 2), 0.5), [[1, 3], [1.5, 2]], [[1, 1], [1, 1e-4]]),
    ],
    ids=repr,
)
def test_no_state_shrinks_onto_a_repeated_value(start):
    rng = np.random.default_rng(0)
    y = np.where(rng.random(300) < 0.2, 2, rng.gamma(12, 1 / 6, 300))
    result = fit(HMM([0.5, 0.5], np.full((2, 2), 0.5), start), y, tolerance=1e-6)
    # A normal law with a twentieth of the data's variance has a peak of 3.4.
    assert np.exp(result.model.emission.log_likelihoods([2.0])).max() < 8


@pytest.mark.parametrize("family", [Gamma, LogNormal, StudentT, VonMises, Laplace, GaussianMixture])
def test_exact_levels_are_learned(family):
    y = np.repeat([1.0, 3, 1, 3], 10)
    path = learn(y, n_states=2, emission=family, restarts=2).model.viterbi(y).path
    assert abs(np.corrcoef(path, y)[0, 1]) == pytest.approx(1)


@pytest.mark.parametrize(("family", "n_states"), [(Gamma, 4), (LogNormal, 4), (StudentT, 2), (GaussianMixture, 2)])
def test_old_faithful(shared_data, family, n_states):
    """53 durations were recorded as exactly 4. Two Gaussian states reach a log-likelihood of -239.8."""
    durations = pd.read_csv(shared_data("series/geyser.csv"))["duration"]
    result = learn(durations, n_states=n_states, emission=family)
    assert result.log_likelihood > -239
    assert np.exp(result.model.emission.log_likelihoods([2.0, 4.0])).max() < 5


@pytest.mark.parametrize("method", ["em", "direct"])
def test_a_subclass_of_a_built_in_law_is_fitted_by_its_own_density(method):
    class Truncated(Gamma):
        def log_density(self, y, mean, sd):
            return super().log_density(y, mean, sd) - np.log(special.gammaincc((mean / sd) ** 2, 2 * mean / sd**2))

    def loss(logs):
        law = stats.gamma(np.exp(logs[0]), scale=np.exp(logs[1]))
        return -(law.logpdf(y) - law.logsf(2)).sum()

    y = np.random.default_rng(0).gamma(4, 0.5, 1000)
    y = y[y > 2]
    found = fit(HMM([1], [[1]], Truncated([3], [1])), y, method=method)
    assert found.log_likelihood == pytest.approx(-optimize.minimize(loss, [1, 0], method="Nelder-Mead").fun, abs=1e-3)


def test_a_regression_does_not_put_a_normal_law_in_the_place_of_a_subclass():
    class Heavy(Gaussian):
        def log_likelihoods(self, observations):
            return -abs(observations - self.means) - np.log(2)

    with pytest.raises(InputError, match="mean_covariates"):
        fit(HMM([1], [[1]], Heavy([0], [1])), {"y": [0, 3, 1, 5], "x": [1, 2, 3, 4]}, mean_covariates="x")
