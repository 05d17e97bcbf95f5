import runpy
from pathlib import Path

import numpy as np
import pytest
from oracles.paths import random_rows
from scipy import optimize, sparse, stats

from trackdown import HMM, ConvergenceWarning, InputError
from trackdown.hmm import Categorical, FullGaussian, Gaussian, LogLikelihoods, Poisson, Sensors, em_step, fit, learn

STICKY = [[0.9, 0.1], [0.2, 0.8]]
COVARIANCES = [[[1, 0.6], [0.6, 2]], [[2, -1], [-1, 1.5]]]
FAMILIES = {
    "categorical": Categorical([[0.8, 0.1, 0.1], [0.1, 0.2, 0.7]], symbols=["a", ("b", 1), 7]),
    "sparse": Categorical(sparse.csr_array([[0.8, 0.2, 0], [0, 0.3, 0.7]])),
    "gaussian": Gaussian([1e9, 1e9 + 3], [1, 2]),
    "diagonal": Gaussian([[0, 1], [3, -2]], [[1, 2], [2, 1]]),
    "full": FullGaussian([[0, 1], [3, -2]], COVARIANCES),
    "poisson": Poisson([2, 9]),
    "sensors": Sensors(heat=Gaussian([0, 3], 1), knocks=Poisson([1, 4]), door=Categorical(STICKY, symbols="oc")),
}


@pytest.fixture(scope="module")
def earthquakes():
    return runpy.run_path(str(Path(__file__).parents[2] / "examples/earthquakes.py"))


@pytest.mark.parametrize(
    ("first", "log_likelihood", "rates"),
    [([10, 30], -341.8787, [15.4208, 26.0182]), ([10, 20, 30], -328.5275, [13.1338, 19.7132, 29.7097])],
)
def test_earthquakes(earthquakes, first, log_likelihood, rates):
    n = len(first)
    model = HMM(np.full(n, 1 / n), 0.1 + (1 - 0.1 * n) * np.eye(n), Poisson(first))
    result = fit(model, earthquakes["COUNTS"], tolerance=1e-13)
    assert result.converged
    assert result.log_likelihood == pytest.approx(log_likelihood, abs=1e-4)
    assert result.model.emission.rates == pytest.approx(rates, abs=2e-4)
    assert result.aic == pytest.approx(2 * (n * n + n - 1) - 2 * log_likelihood, abs=1e-3)
    assert earthquakes["fits"][n - 1].log_likelihood == pytest.approx(log_likelihood, abs=1e-4)


def test_an_unvisited_state_keeps_its_rows():
    fitted = fit(HMM([1, 0], np.eye(2), [[0.9, 0.1], [0.2, 0.8]]), [0, 0, 1]).model
    np.testing.assert_allclose(fitted.emission.probabilities, [[2 / 3, 1 / 3], [0.2, 0.8]])
    np.testing.assert_allclose(fitted.transition, np.eye(2))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_pseudocounts_spare_zeros(form):
    fitted = fit(HMM([1], form([[1.0]]), form([[0.2, 0.3, 0.5, 0]])), [0, 0, 1], pseudocount=1).model
    np.testing.assert_allclose(fitted.forecast_observations([1]), [[1 / 2, 1 / 3, 1 / 6, 0]])


@pytest.mark.parametrize("name", FAMILIES)
def test_fitting_climbs_and_stays_near_the_truth(name):
    truth = HMM([0.5, 0.5], STICKY, FAMILIES[name])
    y = truth.sample([2500, 1500], rng=0).observations
    result = fit(truth, y, [2500, 1500], tolerance=1e-7)
    assert np.diff(result.history).min() > -1e-6
    assert result.log_likelihood == pytest.approx(result.model.log_likelihood(y, [2500, 1500]))
    np.testing.assert_allclose(result.model.transition, STICKY, atol=0.04)
    family = (
        {key: type(part) for key, part in truth.emission.parts.items()} if name == "sensors" else type(truth.emission)
    )
    learned = learn(y, [2500, 1500], n_states=2, emission=family, restarts=3, tolerance=1e-7)
    assert learned.log_likelihood > result.log_likelihood - 3


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("transition", [STICKY, sparse.csr_array(STICKY), [STICKY] * 9, [sparse.csr_array(STICKY)] * 9])
def test_saved_models_open_unchanged(name, transition, tmp_path):
    model = HMM([0.3, 0.7], transition, FAMILIES[name], states=[("room", 1), "hall"])
    model.save(tmp_path / "model")
    loaded, y = HMM.load(tmp_path / "model"), model.sample(10, rng=0).observations
    np.testing.assert_array_equal(loaded.smooth(y)["room", 1], model.smooth(y)["room", 1])
    online = loaded.online()
    np.testing.assert_allclose([online.update(each) for each in [*y[:4], None]][3], model.filter(y).beliefs[3])


def test_missing_dimensions_are_integrated_out():
    y = [[0.3, np.nan], None, [1.0, 2.0]]
    logs = FAMILIES["full"].log_likelihoods(FAMILIES["full"].prepare(y))[:, 1]
    whole = stats.multivariate_normal([3, -2], COVARIANCES[1]).logpdf(y[2])
    assert logs == pytest.approx([stats.norm(3, 2**0.5).logpdf(0.3), 0, whole])


def test_a_fit_with_missing_dimensions_is_the_maximum():
    rng = np.random.default_rng(0)
    y = rng.multivariate_normal([0, 1], COVARIANCES[0], 200)
    y[y[:, 0] > 0.5, 1] = np.nan

    def model(p):
        root = np.array([[p[2], 0], [p[3], p[4]]])
        return HMM([1], [[1]], FullGaussian([p[:2]], [root @ root.T]))

    best = optimize.minimize(lambda p: -model(p).log_likelihood(y), [0, 0, 1, 0, 1])
    assert fit(model([0, 0, 1, 0, 1]), y).log_likelihood == pytest.approx(-best.fun, abs=1e-5)


def test_sensors_take_rows_or_columns_with_gaps():
    model = HMM([0.5, 0.5], STICKY, FAMILIES["sensors"])
    by_hand = [stats.norm([0, 3]).logpdf(1.0) + np.log([0.1, 0.8]), stats.poisson([1, 4]).logpmf(2), [0, 0]]
    expected = HMM([0.5, 0.5], STICKY, LogLikelihoods(2)).log_likelihood(by_hand)
    for y in (
        [{"heat": 1.0, "door": "c"}, {"knocks": 2}, None],
        [(1.0, None, "c"), (np.nan, 2, None), (None, None, None)],
        {"heat": [1.0, None, None], "knocks": [None, 2, None], "door": ["c", None, None]},
    ):
        assert model.log_likelihood(y) == pytest.approx(expected)
    with pytest.raises(InputError, match="unknown sensor 'hot'"):
        model.filter([{"hot": 1}])
    with pytest.raises(InputError, match=r"sensor 'knocks': step 1: the observation 1\.5 is not a count"):
        model.filter({"knocks": [1, 1.5]})


def test_frozen_parameters_stay_and_do_not_count():
    model = HMM([0.5, 0.5], STICKY, FAMILIES["sensors"])
    result = fit(model, model.sample(300, rng=0).observations, frozen=["transition", "heat.variances", "door"])
    parts = result.model.emission.parts
    assert result.n_parameters == 1 + 2 + 2
    assert (parts["heat"].variances.tolist(), parts["door"].probabilities.tolist()) == ([1, 1], STICKY)
    assert result.model.transition.tolist() == STICKY
    assert parts["heat"].means[0] != 0
    with pytest.raises(InputError, match="cannot freeze 'mean'"):
        fit(model, [None], frozen="mean")


def test_running_out_of_iterations_is_loud(earthquakes):
    with pytest.warns(ConvergenceWarning):
        result = fit(HMM([0.5, 0.5], STICKY, Poisson([10, 30])), earthquakes["COUNTS"], max_iterations=2)
    assert (result.converged, result.iterations) == (False, 2)


@pytest.mark.parametrize("family", [Gaussian, FullGaussian])
@pytest.mark.parametrize("y", [[5.0] * 20, [0.0] * 10 + [1e-6] * 10])
def test_a_state_cannot_collapse_onto_a_point(family, y):
    assert np.isfinite(learn(y, n_states=2, emission=family, restarts=2).log_likelihood)


def test_forecasts_of_numbers():
    mean, variance = HMM([1, 0], STICKY, Poisson([2, 12])).forecast_observations([1, 0])
    assert (mean[0], variance[0]) == pytest.approx((3, 3 + 9))


@pytest.mark.parametrize("kind", ["categorical", "poisson", "diag", "spherical", "full", "tied"])
def test_agrees_with_hmmlearn(kind):
    hmm = pytest.importorskip("hmmlearn.hmm")
    rng, lengths, options = np.random.default_rng(0), [150, 1, 249], {"n_iter": 3, "random_state": 0}
    if kind == "categorical":
        peer, y = hmm.CategoricalHMM(9, **options), rng.integers(5, size=(400, 1))
    elif kind == "poisson":
        peer, y = hmm.PoissonHMM(3, **options), rng.poisson(4, (400, 2))
    else:
        peer, y = hmm.GaussianHMM(3, kind, covars_prior=0, **options), rng.normal(size=(400, 2))
    peer.fit(y, lengths)
    peer.startprob_ = random_rows(rng, peer.n_components)
    ours = HMM.from_hmmlearn(peer)
    assert ours.log_likelihood(y, lengths) == pytest.approx(peer.score(y, lengths), rel=1e-12)
    np.testing.assert_allclose(ours.smooth(y, lengths).beliefs, peer.predict_proba(y, lengths), atol=1e-10)
    np.testing.assert_array_equal(ours.viterbi(y, lengths).path, peer.predict(y, lengths))
    if kind not in ("spherical", "tied"):
        peer.set_params(init_params="", n_iter=1).fit(y, lengths)
        assert em_step(ours, y, lengths)[0].log_likelihood(y, lengths) == pytest.approx(
            peer.score(y, lengths), rel=1e-10
        )
