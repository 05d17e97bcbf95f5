import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from oracles.paths import random_rows
from scipy import optimize, sparse, stats

from trackdown import HMM, ConvergenceWarning, InputError
from trackdown.hmm import (
    Categorical,
    Emission,
    FullGaussian,
    Gaussian,
    LogLikelihoods,
    Poisson,
    Sensors,
    em_step,
    fit,
    learn,
)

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
    return runpy.run_path(str(Path(__file__).parents[3] / "examples/earthquakes.py"))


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


@pytest.mark.parametrize("kind", ["diag", "spherical", "full", "tied"])
def test_an_hmmlearn_model_that_was_set_by_hand(kind):
    peer = pytest.importorskip("hmmlearn.hmm").GaussianHMM(2, kind)
    with pytest.raises(InputError, match="not fitted"):
        HMM.from_hmmlearn(peer)
    peer.startprob_, peer.transmat_, peer.means_ = np.array([0.3, 0.7]), np.array(STICKY), np.array([[0, 1], [3, -2]])
    covariances, count = {
        "diag": ([[1, 2], [3, 4]], 4),
        "spherical": ([1, 2], 2),
        "full": (COVARIANCES, 6),
        "tied": (COVARIANCES[0], 3),
    }[kind]
    peer.covars_ = np.array(covariances)
    ours, y = HMM.from_hmmlearn(peer), np.random.default_rng(0).normal(size=(20, 2))
    assert ours.log_likelihood(y) == pytest.approx(peer.score(y))
    assert sum(ours.emission.free_parameters().values()) == 4 + count


def test_codes_are_symbols_and_not_indices():
    y = np.repeat([200, 404, 200, 500, 404, np.nan, 500], 5)
    result = learn(y, n_states=2, emission=Categorical, restarts=2)
    assert (result.n_parameters, list(result.model.emission.symbols)) == (7, [200, 404, 500])
    assert result.bic == pytest.approx(7 * np.log(30) - 2 * result.model.log_likelihood(y))
    assert learn([[1, 1, 0, 0, 0], [0, 1, 1]], n_states=1, emission=Categorical).log_likelihood == 8 * np.log(0.5)


@pytest.mark.parametrize(
    ("family", "spread"),
    [(Gaussian, 1), (Gaussian, [[1], [2]]), (Gaussian, [[1, 2]]), (FullGaussian, [[1, 0], [0, 1]])],
)
def test_a_shared_variance_stays_shared(family, spread, tmp_path):
    means, rng = np.array([[0, 0], [90, 90]]), np.random.default_rng(0)
    parts = [rng.normal(size=(30, 2)) * [1, 2], rng.normal(size=(70, 2)) * [3, 4]]
    y = np.vstack([part + mean for part, mean in zip(parts, means, strict=True)])
    HMM([0.5, 0.5], STICKY, family(means, spread)).save(tmp_path / "model")
    result = fit(HMM.load(tmp_path / "model"), y)
    pooled = 0.3 * np.cov(parts[0].T, ddof=0) + 0.7 * np.cov(parts[1].T, ddof=0)
    if family is FullGaussian:
        np.testing.assert_allclose(result.model.emission.covariances, [pooled] * 2)
    else:
        by_state = [[part.var(axis=0).mean()] for part in parts]
        expected = {(): pooled.trace() / 2, (2, 1): by_state, (1, 2): pooled.diagonal()}[np.shape(spread)]
        np.testing.assert_allclose(result.model.emission.variances, np.broadcast_to(expected, (2, 2)))
    assert result.n_parameters == 3 + 4 + (3 if family is FullGaussian else np.size(spread))


def test_what_cannot_be_fitted_must_be_frozen():
    class Laplace(Emission):
        n_states = 2

        def log_likelihoods(self, observations):
            return np.nan_to_num(stats.laplace([0, 3]).logpdf(observations[:, None]))

    class Tempered(Gaussian):
        def log_likelihoods(self, observations):
            return super().log_likelihoods(observations) / 2

    y = np.repeat([0.1, -0.2, 3.1, np.nan, 2.7, 0], 3)
    for emission, seen, name in [
        (Laplace(), y, "emission"),
        (Tempered([0, 3], 1), y, "emission"),
        (Sensors(own=Laplace(), heat=Gaussian([0, 3], 1)), {"own": y, "heat": y}, "own"),
    ]:
        with pytest.raises(InputError, match="cannot be fitted"):
            fit(HMM([0.5, 0.5], STICKY, emission), seen)
        assert fit(HMM([0.5, 0.5], STICKY, emission), seen, frozen=name).n_observations == 15


def test_refitting_and_missing_rows_keep_the_criteria(earthquakes, tmp_path):
    y = list(earthquakes["COUNTS"])
    first = fit(earthquakes["fits"][2].model, y, tolerance=0, max_iterations=5000)
    assert 0 in first.model.start
    first.model.save(tmp_path / "model")
    for again in fit(HMM.load(tmp_path / "model"), y), fit(first.model, [[*y, *[None] * 5000], [None, None]]):
        assert (again.aic, again.bic) == pytest.approx((657.055 + 2 * 11, 657.055 + np.log(107) * 11), abs=1e-3)
    padded = learn(y + [None] * 5000, n_states=3, emission=Poisson)
    assert padded.bic == pytest.approx(earthquakes["fits"][2].bic)


@pytest.mark.parametrize("family", [Gaussian, FullGaussian])
@pytest.mark.parametrize("outliers", [[1e3], [1e9], [-1e15], [1e9] * 40, [1e9, -1e9]])
def test_outliers_take_one_state_and_leave_the_others(family, outliers):
    y = HMM([0.5, 0.5], STICKY, Gaussian([0, 5], 1)).sample(400, rng=0).observations
    y[np.arange(len(outliers)) * 9 + 5] = outliers
    model = learn(y, n_states=3, emission=family).model
    bulk = np.argsort(model.stationary())[1:]
    assert np.sort(model.emission.means.ravel()[bulk]) == pytest.approx([0, 5], abs=0.2)


@pytest.mark.parametrize("family", [Gaussian, FullGaussian])
def test_no_state_settles_on_a_heap_of_equal_values(family):
    y = HMM([0.5, 0.5], STICKY, Gaussian([0, 5], 1)).sample(300, rng=0).observations
    y[np.abs(y - 5) < 0.3] = 5
    states = learn(y, n_states=3, emission=family).model.emission
    assert states.expected(np.eye(3)).variance.min() > 1e-2
    spread = np.array([1, 1, 1e-3]).reshape((3, 1, 1)[: 2 + (family is FullGaussian)])
    model = HMM([1 / 3] * 3, np.full((3, 3), 1 / 3), family([[0], [5], [5]], spread))
    result = fit(model, y)
    assert result.model.emission.expected(np.eye(3)).variance.min() > 1e-2
    assert np.diff(result.history).min() > -1e-9
    kept = fit(model, y, frozen="variances" if family is Gaussian else "covariances").model.emission
    assert kept.expected(np.eye(3)).variance.min() == 1e-3


def test_an_exact_level_and_a_quiet_state_are_no_spikes():
    rng = np.random.default_rng(0)
    y = np.concatenate([np.zeros(50), rng.normal(50, 10, 200), rng.normal(50, 1e-5, 50)])
    fitted = fit(HMM([1, 0, 0], 0.1 + 0.7 * np.eye(3), Gaussian([0, 50, 50], [1, 100, 1e-2])), y).model.emission
    assert fitted.variances[0] < 1e-12
    assert fitted.variances[1:] == pytest.approx([y[50:250].var(), y[250:].var()], rel=1e-3)


@pytest.mark.parametrize("n_states", [4, 6])
def test_old_faithful(shared_data, n_states):
    durations = pd.read_csv(shared_data("series/geyser.csv"))["duration"]
    assert learn(durations, n_states=n_states, emission=Gaussian).model.emission.variances.min() > 1e-3


def test_a_far_state_does_not_blur_a_forecast():
    model = HMM([1, 0, 0], np.eye(3), Gaussian([0, 4, 1e12], 1))
    assert model.forecast_observations([0.5, 0.5, 0]).variance == pytest.approx([5])


def test_pseudocounts_reach_every_table_unless_it_is_frozen():
    model, y = HMM([0.3, 0.7], STICKY, np.eye(2)), [0, 0, 0, 1]
    fitted = fit(model, y, pseudocount=1).model
    np.testing.assert_allclose(fitted.start, [2 / 3, 1 / 3])
    np.testing.assert_allclose(fitted.transition, [[3 / 5, 2 / 5], [1 / 2, 1 / 2]])
    assert fit(model, y, frozen="start").model.start.tolist() == [0.3, 0.7]
    learned = learn(y, n_states=1, emission=Categorical, pseudocount=1).model
    np.testing.assert_allclose(learned.emission.probabilities, [[4 / 6, 2 / 6]])


@pytest.mark.parametrize("emission", [Gaussian([1], [1]), FullGaussian([[1]], [[[1]]])])
def test_the_spread_is_fitted_about_frozen_means(emission):
    mean, variance = fit(HMM([1], [[1]], emission), [2, 4], frozen="means").model.forecast_observations([1])
    assert (mean.item(), variance.item()) == pytest.approx((1, 5))


def test_old_faithful_has_a_fit_that_needs_no_widening(shared_data):
    durations = pd.read_csv(shared_data("series/geyser.csv"))["duration"]
    model = learn(durations, n_states=4, emission=Gaussian).model
    weights = model.smooth(durations).beliefs
    squares = (durations.to_numpy()[:, None] - model.emission.means) ** 2
    assert model.emission.variances == pytest.approx(np.average(squares, axis=0, weights=weights), rel=1e-3)
