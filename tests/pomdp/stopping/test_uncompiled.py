"""The stopping kernels give the same results as plain Python."""

import numpy as np
import pytest
from scipy import sparse

from trackdown import HMM
from trackdown.core import jit
from trackdown.pomdp import StoppingProblem, solve_stopping
from trackdown.pomdp.stopping.planning.alpha_policy import Stage
from trackdown.pomdp.stopping.planning.approximation import Approximation
from trackdown.pomdp.stopping.planning.baseline import Baseline
from trackdown.pomdp.stopping.planning.channel import Channel
from trackdown.pomdp.stopping.planning.value_function import ValueFunction


def in_both_modes(results):
    with jit.compiling("always"):
        compiled = results()
    with jit.compiling("never"):
        for plain, expected in zip(results(), compiled, strict=True):
            np.testing.assert_allclose(plain, expected, rtol=1e-5, atol=1e-6)


def test_a_whole_solution(monkeypatch):
    monkeypatch.setattr("trackdown.pomdp.stopping.planning.exact._MAX_ENTRIES", 0)
    model = HMM([0.5, 0.5], [[0.95, 0.05], [0, 1]], [[0.8, 0.2], [0.3, 0.7]])

    def results():
        solution = solve_stopping(StoppingProblem(model, [[10, -2], [-20, 4]], chances=3), effort=1e-4)
        return solution.upper, solution.lower, solution.policy.waiting([[0.7, 0.3], [0.5, 0.5], [0, 1]], 3)

    in_both_modes(results)


@pytest.mark.parametrize(("coarseness", "resolution"), [(1.0, np.inf), (0.0, 0.0)])
def test_searches_and_backups(coarseness, resolution):
    rng = np.random.default_rng(0)
    emission = rng.dirichlet(np.full(5, 0.2), 7)
    problem = StoppingProblem(HMM(np.full(7, 1 / 7), np.eye(7), emission), rng.normal(size=(7, 3)), chances=3)
    channel, baseline = Channel.of(sparse.csr_array(emission.T), exact=True), Baseline(problem, np.zeros(7), 1.0)
    approximation = Approximation(channel, baseline, coarseness, resolution)
    beliefs = np.vstack([rng.dirichlet(np.full(7, 0.2), 20), np.eye(7)])
    vectors = np.vstack([rng.normal(size=(20, 7)), [1e4, *[-1e12] * 6]]).astype(np.float32)
    stage = Stage(vectors, sparse.csr_array(np.ones(vectors.shape)), offset=0.01)

    def results():
        for values in ValueFunction(problem, approximation, None), stage.value_function(problem, approximation):
            yield values.values(beliefs)
            yield values.look_ahead(beliefs)[0]
            yield values.unbiased_look_ahead(beliefs, np.ones(len(beliefs)), np.random.default_rng(0))
            yield np.vecdot(values.back_up(beliefs), beliefs)
        yield values.waiting(beliefs)[0]

    in_both_modes(lambda: list(results()))
