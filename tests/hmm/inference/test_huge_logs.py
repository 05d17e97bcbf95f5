"""Viterbi's path is the likeliest however large the log-likelihoods are. The oracle adds them as fractions."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from oracles.paths import log, marginals
from scipy import sparse

from trackdown import HMM
from trackdown.hmm import Emission, Gaussian, LogLikelihoods, Sensors, viterbi_in_pieces

STICKY = np.array([[0.9, 0.1], [0.2, 0.8]])


def exact_score(start, matrices, logs, path):
    terms = [log(start)[path[0]], *logs[np.arange(len(path)), path]]
    terms += [log(matrices[t])[path[t], path[t + 1]] for t in range(len(path) - 1)]
    return sum(map(Fraction, terms)) if np.isfinite(terms).all() else None


def huge_case(seed):
    """Chains with many zeros, so that every path must often pay, and not all at the same step."""
    rng = np.random.default_rng(seed)
    start = rng.dirichlet([1] * 3)
    matrices = rng.random((5, 3, 3)) * (rng.random((5, 3, 3)) < 0.3) + np.eye(3)
    matrices = matrices if seed % 2 else matrices[[0] * 5]
    matrices /= matrices.sum(axis=2, keepdims=True)
    sizes = rng.choice([1e10, 1e12, 1e17, 1e30, 1e300], 2)
    signs = [[0, -1], [0, 1], [0, -1, 1]][seed % 3]
    logs = rng.normal(size=(5, 3)) + rng.choice(signs, (5, 3)) * rng.choice(sizes, (5, 1))
    return start, matrices, logs


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("way", ["whole", "windows", "unrolled", "pieces", "batch"])
def test_no_path_is_likelier(form, way, monkeypatch):
    if way == "windows":
        monkeypatch.setattr("trackdown.hmm.chains.layout.Layout.window", 2)
    if way == "unrolled":
        monkeypatch.setattr("trackdown.hmm.inference.unrolling._LEAST_STEPS", 0)
    for seed in range(60):
        start, matrices, logs = huge_case(seed)
        model = HMM(start, [form(each) for each in matrices[:4]] if seed % 2 else form(matrices[0]), LogLikelihoods(3))
        scores = (exact_score(start, matrices, logs, path) for path in possible_paths(matrices))
        best = max(score for score in scores if score is not None)
        if way == "pieces":
            path = viterbi_in_pieces(model, logs, megabytes=1e-9)
        else:
            decoding = model.viterbi([np.zeros((5, 3)), logs] if way == "batch" else logs)
            path = decoding.path[-5:]
            assert decoding.log_probabilities[-1] == pytest.approx(float(best), abs=1e-15 * abs(logs).max()), seed
        assert best - exact_score(start, matrices, logs, path) < 1e-7, seed


def possible_paths(matrices):
    paths = np.array(list(product(range(3), repeat=5)))
    return paths[matrices[np.arange(4), paths[:, :-1], paths[:, 1:]].all(axis=1)]


def test_two_states_that_pay_at_different_steps():
    model, logs = HMM([0.5, 0.5], np.eye(2), LogLikelihoods(2)), np.zeros((40, 2))
    logs[3, 0] = logs[30, 1] = -1e30
    for better in 0, 1:
        logs[10] = np.eye(2)[better]
        assert model.viterbi(logs).path.tolist() == [better] * 40
        assert viterbi_in_pieces(model, logs, megabytes=1e-9).tolist() == [better] * 40


@pytest.mark.parametrize("steps", [300, 20_000, 140_000])
@pytest.mark.parametrize("offset", [2.0**34, -(2.0**34), 2.0**45, -(2.0**45), 2.0**19])
def test_a_common_offset_changes_nothing(steps, offset):
    class Shifted(Emission):
        n_states = 2

        def log_likelihoods(self, observations):
            return observations + offset

    logs = np.random.default_rng(0).integers(-200, 200, (steps, 2)) / 64
    expected = HMM([0.5, 0.5], STICKY, LogLikelihoods(2)).viterbi(logs)
    found = HMM([0.5, 0.5], STICKY, Shifted()).viterbi(logs)
    np.testing.assert_array_equal(found.path, expected.path)
    assert found.log_probability == pytest.approx(expected.log_probability + steps * offset, rel=1e-11)


@pytest.mark.parametrize("offset", [1e20, -1e20])
def test_one_sensors_offset_does_not_drown_another(offset):
    heat, y = Gaussian([0, 3], 1), np.array([0.0, 3, 3, 0.5])
    model = HMM([0.5, 0.5], STICKY, Sensors(own=LogLikelihoods(2), heat=heat))
    seen = {"own": np.full((4, 2), offset), "heat": y}
    assert model.viterbi(seen).path.tolist() == [0, 1, 1, 0]
    expected = marginals([0.5, 0.5], [STICKY] * 3, heat.log_likelihoods(y))
    np.testing.assert_allclose(model.smooth(seen).beliefs, expected)
    assert model.log_likelihood(seen) == pytest.approx(4 * offset)
