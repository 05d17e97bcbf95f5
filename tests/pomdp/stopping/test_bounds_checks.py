"""No input makes a stopping kernel read outside an array. `make test-bounds` has Numba check that."""

import numpy as np
import pytest

from trackdown import HMM, InputError, pomdp
from trackdown.hmm import Gaussian

NO_BELIEFS = [[1.0], [0.2, 0.3, 0.5], [], [np.nan, 1], [np.inf, 0], [0, 0], [-1, 2], [[[0.5, 0.5]] * 2], "left", None]


@pytest.fixture(scope="module", params=["listed", "sampled"])
def stopping(request):
    sensor = [[0.8, 0.2], [0.3, 0.7]] if request.param == "listed" else Gaussian([0, 1], 1)
    model = HMM([0.5, 0.5], [[0.95, 0.05], [0, 1]], sensor)
    return pomdp.solve_stopping(pomdp.StoppingProblem(model, [[10, -2], [-20, 4]], chances=3), effort=0.01).policy


def calls(policy):
    return policy.decide, policy.waiting


@pytest.mark.parametrize("belief", NO_BELIEFS, ids=str)
def test_stopping_refuses_what_is_no_belief(stopping, belief):
    for call in (*calls(stopping), lambda beliefs, _: stopping.problem.best_stops(beliefs)):
        with pytest.raises(InputError):
            call(np.array([belief]), 2)
    with pytest.raises(InputError):
        stopping(belief, 2)
    with pytest.raises(InputError):
        stopping.run(np.array([[belief]]))


@pytest.mark.parametrize("left", [-1, 0, 4, 10**9, 1.5, None])
def test_stopping_refuses_chances_that_it_does_not_have(stopping, left):
    for call in calls(stopping):
        with pytest.raises(InputError):
            call(np.array([[0.5, 0.5]]), left)


def test_stopping_takes_extreme_beliefs_and_none_at_all(stopping):
    beliefs = np.array([[1, 0], [0, 1], [5e-324, 1], [1, 1e-300]])
    assert stopping.decide(beliefs, 3).actions.tolist() == [0, 1, 1, 0]
    assert stopping.waiting(beliefs, 2) == pytest.approx([8.5, 4, 4, 8.5], abs=0.1)
    assert stopping.decide(np.empty((0, 2)), 3).now.shape == (0,)
