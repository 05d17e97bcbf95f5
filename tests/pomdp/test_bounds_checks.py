"""No input makes a POMDP kernel read outside an array. `make test-bounds` has Numba check that."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from trackdown import POMDP, InputError, pomdp, wumpus

BAD_BELIEFS = [[1.0], [0.2, 0.3, 0.5], [], [np.nan, 1], [np.inf, 0], [0, 0], [-1, 2], [[[0.5, 0.5]] * 2], "left", None]
BAD_COUNTS = [-1, 0, 4, 10**9, 1.5, None]


@pytest.mark.filterwarnings("ignore:not converged.*memory")
@pytest.mark.parametrize("seed", range(6))
def test_the_search_stays_inside_its_pools(seed):
    rng = np.random.default_rng(seed)
    n, actions, observations = [(1, 1, 1), (2, 40, 1), (3, 2, 40), (70, 2, 3), (5, 3, 2), (6, 33, 2)][seed]
    moves = [np.eye(n)[rng.integers(n, size=n)] * 0.5 + np.eye(n) * 0.5 for _ in range(actions)]
    emissions = rng.dirichlet(np.full(observations, 0.05), (actions, n))
    model = POMDP(moves, emissions, rng.normal(size=(n, actions)), 0.9, start=0)
    for horizon in None, 1, 5:
        solution = pomdp.solve(model, horizon=horizon, gap=0.05, megabytes=5)
        assert solution.lower - 1e-9 <= solution.policy.value(model.start) <= solution.upper


@pytest.mark.parametrize("belief", BAD_BELIEFS, ids=str)
def test_a_pomdp_refuses_what_is_no_belief(belief):
    model = POMDP([np.eye(2)], [np.eye(2)], np.ones((2, 1)))
    policy = pomdp.solve(model).policy
    for call in policy, policy.value, lambda each: model.update(each, 0, 0):
        with pytest.raises(InputError):
            call(belief)


def test_a_pomdp_refuses_foreign_parts():
    model = POMDP([np.eye(2)], [np.eye(2)], np.ones((2, 1)))
    with pytest.raises(InputError, match="not those of its model"):
        replace(pomdp.solve(model).policy, model=POMDP([np.eye(3)], [np.eye(3)], np.ones((3, 1))))
    outside = sparse.csr_array(np.eye(2))
    outside.indices[1] = 10**6
    for emissions in [np.eye(3)], [np.eye(2)] * 2, [outside], 5:
        with pytest.raises(InputError):
            POMDP([np.eye(2)], emissions, np.ones((2, 1)))
    for action in -1, 1:
        with pytest.raises(InputError):
            model.hmm(action)


@pytest.mark.parametrize("shape", [(12, 3), (12, 5), (12, 40), (12,)])
def test_a_cave_refuses_readings_of_another_shape(shape):
    cave = wumpus.Cave(width=3, height=2, sensors=["microphones"], microphones=[(0, 0)], readings=10, chances=3)
    with pytest.raises(InputError):
        wumpus.stopping_problem(cave).beliefs(np.zeros(shape))
