"""Nothing of the wrong size or from another model reaches a kernel. CI runs this with Numba's bounds checks too."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

from trackdown import MDP, InputError
from trackdown import mdp as m


def model(n=3, width=2, **options):
    return MDP([np.roll(np.eye(n), k, axis=1) for k in range(width)], np.arange(n), 0.5, **options)


TAKE_POLICIES = [
    m.evaluate,
    m.simulate,
    m.solve_exact,
    m.symbolic_values,
    lambda mdp, policy: m.bellman(mdp, 0, policy),
    lambda mdp, policy: m.bellman_q(mdp, np.zeros((3, 2)), policy),
]
TAKE_VALUES = [
    m.action_values,
    m.state_values,
    m.bellman,
    m.bellman_q,
    m.greedy,
    lambda mdp, values: m.epsilon_greedy(mdp, values, 0.1),
    lambda mdp, values: next(m.sweeps(mdp, values)),
    lambda mdp, values: m.value_iteration(mdp, initial=values),
    lambda mdp, values: m.solve_finite(mdp, 2, final_values=values),
    lambda mdp, values: m.simulate(mdp, "uniform", start=values),
    lambda mdp, values: m.q_learning(mdp, 1, start=values),
]
MISFITS = [[], [0, 1], [0, 1, 0, 0], np.full((2, 2), 0.5), np.full((3, 4), 0.25), np.ones((3, 2, 2)), {7: 1}, "ab"]


@pytest.mark.parametrize("call", TAKE_POLICIES + TAKE_VALUES)
def test_wrong_sizes_and_foreign_results(call):
    foreign = [
        m.solve(model(2)),
        m.solve(model(4)),
        m.solve(model(states=list("xyz"))),
        m.q_learning(model(5), 1, rng=0),
    ]
    for misfit in *MISFITS, *foreign, [np.nan] * 3:
        with pytest.raises(InputError):
            call(model(states=list("abc")), misfit)


@pytest.mark.parametrize("call", TAKE_POLICIES)
def test_actions_that_do_not_exist(call):
    for policy in [0, 2, 0], [0, -1, 0], [0, 2**40, 0], [0, 0.5, 0], m.solve(model(3, 3)), lambda _: 2:
        with pytest.raises(InputError):
            call(model(), policy)


@pytest.mark.parametrize("call", [call for call in TAKE_POLICIES if call is not m.simulate])
def test_only_simulation_can_follow_a_plan_that_changes_with_the_step(call):
    with pytest.raises(InputError, match="changes with the step"):
        call(model(), m.solve_finite(model(), 2))


@pytest.mark.parametrize("call", [m.solve, m.solve_average, m.solve_exact, m.discount_regimes, m.never_ending])
def test_what_is_no_model(call):
    with pytest.raises(InputError, match="takes an MDP"):
        call(np.eye(2))


@pytest.mark.parametrize(("part", "index", "value"), [("indices", 0, 9), ("indices", 0, -1), ("indptr", 1, 9)])
def test_a_damaged_sparse_matrix(part, index, value):
    damaged = sparse.eye_array(3, format="csr")
    getattr(damaged, part)[index] = value
    for transitions, rewards in ([damaged], np.zeros(3)), ([np.eye(3)], [damaged]):
        with pytest.raises(InputError):
            MDP(transitions, rewards)


@pytest.mark.parametrize(
    "options",
    [{"terminal": [3]}, {"terminal": [True] * 4}, {"available": np.ones((3, 3))}, {"start": 3}, {"states": ["a"]}],
)
def test_options_of_another_size(options):
    with pytest.raises(InputError):
        model(**options)


@pytest.mark.parametrize("successor", [1, -1, 0.5, 1e30])
def test_an_environment_that_leaves_its_states(successor):
    with pytest.raises(InputError, match="not among"):
        m.from_gymnasium(SimpleNamespace(P={0: {0: [(1.0, successor, 0.0, False)]}}))


@pytest.mark.parametrize("part", ["firsts", "chosen", "terminal_values"])
def test_contents_that_do_not_fit(part):
    contents = model()._contents()
    with pytest.raises(InputError, match="do not fit"):
        MDP._from_contents(**contents | {part: contents[part][:-1]})


@pytest.mark.parametrize("part", ["visited", "taken", "bounds", "last_states"])
def test_episodes_that_do_not_fit(part):
    episodes = m.Episodes.from_lists([["a", "go", 1, "b", "go", 2, "end"]])
    for wrong in getattr(episodes, part) + 5, getattr(episodes, part) - 5, getattr(episodes, part)[:-1]:
        with pytest.raises(InputError, match="do not fit"):
            replace(episodes, **{part: wrong})


def test_steps_beyond_the_horizon_and_models_that_change_size():
    plan = m.solve_finite(model(), 2)
    for read in lambda: plan(0, 2), lambda: plan.value(0, 3), lambda: plan.values_at(-4), lambda: plan(3):
        with pytest.raises(InputError):
            read()
    with pytest.raises(InputError, match="differ in their states"):
        m.regimes(lambda size: model(round(size)), 2, 4)


@pytest.mark.parametrize("copy", [True, False])
def test_rows_that_lead_outside_the_model(copy):
    rows = sparse.csr_array(np.eye(3))
    rows.indices[1] = 7
    with pytest.raises(InputError, match="malformed"):
        m.from_rows(rows, np.zeros(3), row_states=range(3), copy=copy)


def test_elimination_stays_within_its_room():
    """Random links multiply, until the method gives up."""
    rng = np.random.default_rng(0)
    for n in 5, 60, 900:
        transitions = rng.multinomial(5, np.full(n, 1 / n), (2, n)) / 5
        assert m.reach_cost(MDP(transitions, -np.ones(n)), {0}).converged
