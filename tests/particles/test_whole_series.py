"""Whole series, against exact answers: an HMM on a fine grid, the Kalman smoother, and forward-backward."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from trackdown import HMM, ImpossibleEvidenceError, InputError, kalman
from trackdown.hmm import LogLikelihoods
from trackdown.particles import BootstrapFilter, JointFilter, ParticleFilter

WEATHER = HMM(
    [0.6, 0.3, 0.1],
    [[0.8, 0.2, 0], [0, 0.7, 0.3], [0.4, 0, 0.6]],
    [[0.9, 0.1], [0.5, 0.5], [0.1, 0.9]],
    states=["rain", "cloud", "sun"],
    symbols=["wet", "dry"],
)
SEEN = ["wet", "dry", None, "dry", "dry", np.nan, "wet", "wet", "dry"]


def log_normal(x, mean, sd):
    return -0.5 * ((x - mean) / sd) ** 2 - np.log(sd * np.sqrt(2 * np.pi))


def walk(count=100, log_likelihoods=lambda x, y: log_normal(y, x, 1), **options):
    return BootstrapFilter(
        lambda n, rng: rng.normal(size=n),
        lambda x, rng: x + rng.normal(size=len(x)),
        log_likelihoods,
        count,
        **{"rng": 0} | options,
    )


def log_walk(before, after):
    return log_normal(after, before, 1)


@pytest.mark.parametrize("threshold", [0.2, 1])
def test_a_nonlinear_model_that_changes_with_time_matches_a_grid(threshold):
    def drift(x, step):
        return 0.6 * x + np.sin(x) + np.cos(1.2 * step)

    def log_likelihoods(x, y, step):
        return log_normal(y, 0.3 * (step % 3), np.exp(x / 2))

    def log_transition(before, after, step):
        return log_normal(after, drift(before, step), 0.7)

    y = np.array([0.3, -2.5, np.nan, 1.5, 0.1, 0.4, np.nan, -3, 0.7, 0.5, 0.2, 4])
    grid = np.linspace(-9, 9, 181)
    moves = [0.1 * np.exp(log_transition(grid[:, None], grid, step)) for step in range(1, len(y))]
    moves = [each / each.sum(axis=1, keepdims=True) for each in moves]
    exact = HMM(0.1 * np.exp(log_normal(grid, 0, 1)), moves, LogLikelihoods(len(grid)))
    logs = np.nan_to_num([log_likelihoods(grid, value, step) for step, value in enumerate(y)])
    cloud = BootstrapFilter(
        lambda n, rng: rng.normal(size=n),
        lambda x, rng, step: rng.normal(drift(x, step), 0.7),
        log_likelihoods,
        40_000,
        timed=True,
        threshold=threshold,
        rng=1,
    )
    smoothed = cloud.smooth(y, log_transition, paths=20_000)
    for found, posterior in (cloud.filter(y), exact.filter(logs)), (smoothed, exact.smooth(logs)):
        means = posterior.beliefs @ grid
        assert found.means == pytest.approx(means, abs=0.07)
        assert found.variances == pytest.approx(posterior.beliefs @ grid**2 - means**2, rel=0.08)
        assert found.log_likelihood == pytest.approx(posterior.log_likelihood, abs=0.06)
    # Whole paths are right too, and not just each step by itself.
    paths = grid[exact.sample_paths(logs, count=4000, rng=0)]
    assert np.diff(smoothed.paths).std(axis=0) == pytest.approx(np.diff(paths).std(axis=0), rel=0.07)


def test_a_vector_state_matches_the_kalman_smoother():
    matrix, sd, y = np.array([[1, 1], [0, 0.8]]), np.array([0.5, 0.6]), [np.nan, 0.5, 2, 2.5, None, 5, 4.5, 3]
    seen = [step for step, value in enumerate(y) if not pd.isna(value)]
    # The first step of `kalman` is one move after its start.
    parts = (
        kalman.Mixture([0, 0], np.eye(2)),
        kalman.Dynamics(len(y), matrix, np.diag(sd**2)),
        kalman.Measurements(seen, [y[step] for step in seen], variances=1, coefficients=[1, 0]),
    )

    def move(x, rng):
        return rng.normal(x @ matrix.T, sd)

    cloud = BootstrapFilter(
        lambda n, rng: move(rng.normal(size=(n, 2)), rng), move, lambda x, y: log_normal(y, x[:, 0], 1), 40_000, rng=0
    )
    smoothed = cloud.smooth(y, lambda a, b: log_normal(b, a @ matrix.T, sd).sum(axis=1), paths=20_000)
    for found, exact in (cloud.filter(y), kalman.filter(*parts)), (smoothed, kalman.smooth(*parts)):
        np.testing.assert_allclose(found.means, exact.means, atol=0.04)
        np.testing.assert_allclose(found.variances, np.diagonal(exact.covariances, axis1=1, axis2=2), rtol=0.07)
        assert found.log_likelihood == pytest.approx(kalman.log_likelihood(*parts), abs=0.05)
    assert smoothed.paths.shape == (20_000, 8, 2)
    assert list(smoothed.to_frame()) == ["mean[0]", "mean[1]", "variance[0]", "variance[1]", "effective_size"]


def test_paths_do_not_collapse_onto_one_ancestor_and_take_linear_time():
    evaluated = []

    def counting(before, after):
        evaluated.append(len(before))
        return log_walk(before, after)

    y = np.random.default_rng(0).normal(size=400).cumsum()
    paths = walk(200).smooth(y, counting, paths=100, proposals=2).paths
    assert len(np.unique(paths[:, 0])) > 40
    assert sum(evaluated) == 399 * 100 * 3


def test_functions_may_work_in_place():
    def move(x, rng):
        x += rng.normal(size=len(x))
        return x

    def log_transition(before, after):
        after -= before
        return log_normal(after, 0, 1)

    cloud = BootstrapFilter(lambda n, rng: rng.normal(size=n), move, lambda x, y: log_normal(y, x, 1), 100, rng=0)
    y = [0, 1, None, 2]
    np.testing.assert_allclose(cloud.smooth(y, log_transition).paths, walk().smooth(y, log_walk).paths)


@pytest.mark.parametrize("form", ["dense", "sparse", "varying"])
def test_a_model_matches_forward_backward(form):
    matrix = WEATHER.transition
    forms = {"dense": matrix, "sparse": sparse.csr_array(matrix), "varying": [matrix, matrix[::-1]] * 4}
    model = HMM(WEATHER.start, forms[form], WEATHER.emission, states=WEATHER.states)
    cloud = ParticleFilter(model, 30_000, rng=0)
    smoothed = cloud.smooth(SEEN, paths=30_000)
    for found, exact in (cloud.filter(SEEN), model.filter(SEEN)), (smoothed, model.smooth(SEEN)):
        np.testing.assert_allclose(found.beliefs, exact.beliefs, atol=0.02)
        assert found["sun"] == pytest.approx(exact["sun"], abs=0.02)
        assert found.log_likelihood == pytest.approx(exact.log_likelihood, abs=0.04)
    for step in range(len(SEEN) - 1):
        assert model.chain.matrix(step)[smoothed.paths[:, step], smoothed.paths[:, step + 1]].min() > 0


def test_smoothing_keeps_a_state_of_tiny_weight():
    cloud = ParticleFilter(HMM([0.5, 0.5], np.eye(2), LogLikelihoods(2)), 10, threshold=0, rng=0)
    assert cloud.smooth(np.array([[0, -2000], [0, 0], [-5000, 0]]), paths=5).paths.tolist() == [[1, 1, 1]] * 5


def test_several_targets():
    cloud = JointFilter(WEATHER, 3, 30_000, rng=0)
    cloud.pin(2, "sun")
    found = cloud.filter(pd.DataFrame({1: SEEN[::-1], 0: SEEN, 2: SEEN}))
    np.testing.assert_allclose(found.beliefs[:, 0], WEATHER.filter(SEEN).beliefs, atol=0.03)
    assert found.to_frame()[1, "sun"].tolist() == pytest.approx(WEATHER.filter(SEEN[::-1])["sun"], abs=0.03)
    assert found["sun"][:, 2] == pytest.approx(1)
    assert cloud.filter([None, ["wet"] * 3]).effective_sizes[0] == pytest.approx(30_000)


@pytest.mark.parametrize(
    "blank",
    [
        None,
        np.nan,
        np.float32("nan"),
        pd.NA,
        np.ma.masked,
        np.array(np.nan),
        [None, np.nan],
        {"a": np.nan},
        np.full((2, 2), np.nan),
        np.ma.masked_all(2),
        pd.Series([np.nan], index=["a"]),
    ],
    ids=repr,
)
def test_what_is_missing(blank):
    cloud = walk(log_likelihoods=None)
    cloud.update(blank)
    assert (cloud.log_likelihood, cloud.effective_size) == (0, 100)


@pytest.mark.parametrize("reading", [0, "", [], np.empty(0), [np.nan, 1], np.array([np.nan, 1]), {"a": None, "b": 0}])
def test_what_is_not_missing(reading):
    cloud = walk(log_likelihoods=lambda x, _: np.full(len(x), -2.0))
    cloud.update(reading)
    assert cloud.log_likelihood == pytest.approx(-2)


def test_every_container_gives_the_same_and_results_keep_the_index():
    values, days = [0.5, np.nan, 2.0], pd.date_range("2020-01-01", periods=3)
    expected = walk().filter(values).means
    for y in np.array(values), np.ma.masked_invalid(values), iter(values), pd.Series(values, dtype="Float64"):
        assert walk().filter(y).means.tolist() == expected.tolist()
    by_name = walk(log_likelihoods=lambda x, row: log_normal(row["y"], x, 1)).filter(pd.DataFrame({"y": values}, days))
    assert by_name.to_frame()["mean"].equals(pd.Series(expected, days))
    table = ParticleFilter(WEATHER, rng=0).smooth(pd.Series(SEEN[:3], days)).to_frame()
    assert list(table) == ["rain", "cloud", "sun", "effective_size"]
    assert table.index.equals(days)


def test_a_series_begins_at_the_start_and_can_be_continued():
    cloud = walk(20_000)
    cloud.update(50.0)
    before, found = cloud.mean, cloud.filter([1.0])
    assert (cloud.mean, cloud.step) == (before, 0)
    assert found.means == pytest.approx([0.5], abs=0.03)
    assert found.effective_sizes.tolist() == [found.final.effective_size]
    found.final.update(1.0)
    assert (found.final.step, found.final.mean) == (1, pytest.approx(0.8, abs=0.03))
    assert repr(found).startswith("ParticleMoments(1 step, 20,000 particles, log_likelihood=-1.5")


def test_refusals():
    stuck = ParticleFilter(HMM([0.5, 0.5], np.eye(2), [[1, 0, 0], [0, 1, 0]]), rng=0)
    assert "log_likelihood=-inf, recoveries=1" in repr(stuck.filter([0, 1]))
    with pytest.raises(ImpossibleEvidenceError, match="step 1"):
        stuck.filter([0, 2])
    for call, message in [
        (lambda: stuck.smooth([0, 1]), "step 1: none of the 1000 particles"),
        (lambda: stuck.filter([[0, 0], [1, 1, 1]]), "2 sequences"),
        (lambda: stuck.smooth([0], paths=0), "paths"),
        (lambda: walk().filter([]), "no observations"),
        (lambda: walk().filter(1.0), "a sequence"),
        (lambda: walk().smooth([0, 1], None), "must be a function"),
        (lambda: walk().smooth([0, 1], log_walk, proposals=0), "proposals"),
        (lambda: walk().smooth([0, 1], lambda a, b: 0.0), r"log_transition must return shape \(1000,\)"),
        (lambda: walk().smooth([0, 1], lambda a, b: a * np.nan), "step 1: log_transition returned nan"),
        (lambda: walk().smooth([0, 1], lambda a, b: np.where(a < b, 0, -np.inf)), "rules out a move"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
