"""The fast informed bound, FIB (Hauskrecht 2000): the upper bound that HSVI starts from.

It is the value to an agent that learns each state one step late, which is at least the true value and at most QMDP's:

    Q(s, a) = R(s, a) + discount * sum over o of max over a' of sum over s' of T(s' | s, a) O(o | a, s') Q(s', a')

A belief b is then worth at most the best, over the actions, of b . Q(a). An action that a state lacks gets the Q of
its first one, which changes no maximum.
"""

from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import CSR, Floats, kernel_array
from trackdown.core.jit import kernel, part
from trackdown.core.jit.loops import first_largest
from trackdown.pomdp.model import POMDP
from trackdown.pomdp.pointbased.belief_graph import step_of
from trackdown.pomdp.pointbased.mdp_bounds import fully_observed, stand_ins
from trackdown.pomdp.pointbased.store import Problem, Scratch

MOST_SWEEPS = 2000
_MOST_WORK = 3e8
# Sweeps come by the hundred, so a model that is not small should not wait for the first few to be run uncompiled.
_USUAL_SWEEPS = 100


class _Tables(NamedTuple):
    transitions: CSR
    emissions: CSR
    n_observations: int
    rewards: Floats
    discount: float


def fast_informed_bound(model: POMDP, horizon: int | None) -> Floats:
    """Q as rewards, (steps, states, actions). There is one step; or with a horizon each step, and a last of zeros."""
    transitions, rewards = model._transitions, kernel_array(model._rewards)
    tables = _Tables(CSR.of(transitions), CSR.of(model._emissions), len(model.observations), rewards, model.discount)
    affordable_sweeps = int(_MOST_WORK / _sweep_work(tables))
    if horizon is not None:
        q = np.zeros((horizon + 1, *rewards.shape))
        for step in reversed(range(horizon)):
            if affordable_sweeps:
                _sweep(tables, q[step + 1], q[step])
            else:  # QMDP's backup is looser, and far cheaper.
                later = np.asarray(transitions @ q[step + 1].max(axis=1))
                q[step] = rewards + model.discount * later.reshape(rewards.shape)
                q[step] = np.take_along_axis(q[step], stand_ins(model.mdp.available), axis=1)
        return q

    # Coming from above, every sweep leaves a true bound, so any number of them will do.
    qmdp, error = fully_observed(model)
    endless = kernel_array(qmdp + error)
    enough = 1e-7 * min(np.ptp(endless), 100 * np.median(np.abs(endless.max(axis=1)))) + 1e-13 * error
    for _ in range(min(affordable_sweeps, MOST_SWEEPS)):
        if _sweep(tables, endless, endless) <= enough:
            break
    return endless[None]


@part
def fast_informed_value(problem: Problem, scratch: Scratch, layer: int, size: int) -> float:
    """The bound on the belief in hand."""
    q, values = problem.fast_informed[step_of(problem, layer)], scratch.by_action
    for action in range(len(values)):
        values[action] = 0.0
    for k in range(size):
        state, weight = scratch.states[k], scratch.weights[k]
        for action in range(len(values)):
            values[action] += weight * q[state, action]
    return float(values[first_largest(values, len(values))])


def _sweep_work(tables: _Tables) -> float:
    return len(tables.transitions.data) * len(tables.emissions.data) / len(tables.rewards)


@kernel(work=lambda tables, *_: _USUAL_SWEEPS * _sweep_work(tables), allocates=True, fixed_types=True)
def _sweep(tables: _Tables, later_q: Floats, q: Floats) -> float:
    """Set `q` by the recurrence from `later_q`, which may be the same array. Returns the largest change."""
    transitions, emissions = tables.transitions, tables.emissions
    n_states, n_actions = tables.rewards.shape
    sums = np.zeros((tables.n_observations, n_actions))
    # The observations that can follow the state and action in hand, as a list and as a mask.
    possible = np.empty(tables.n_observations, np.intp)
    is_possible = np.zeros(tables.n_observations, np.bool_)
    change = 0.0
    for state in range(n_states):
        first_action = -1
        for action in range(n_actions):
            row, n_possible = state * n_actions + action, 0
            if transitions.indptr[row] == transitions.indptr[row + 1]:
                continue
            if first_action < 0:
                first_action = action
            for move in range(transitions.indptr[row], transitions.indptr[row + 1]):
                next_state = int(transitions.indices[move])
                arrival = action * n_states + next_state
                for entry in range(emissions.indptr[arrival], emissions.indptr[arrival + 1]):
                    observation = emissions.indices[entry]
                    if not is_possible[observation]:
                        is_possible[observation] = True
                        possible[n_possible] = observation
                        n_possible += 1
                    probability = transitions.data[move] * emissions.data[entry]
                    for next_action in range(n_actions):
                        sums[observation, next_action] += probability * later_q[next_state, next_action]

            value = tables.rewards[state, action]
            for k in range(n_possible):
                best = -np.inf
                for next_action in range(n_actions):
                    best = max(best, sums[possible[k], next_action])
                    sums[possible[k], next_action] = 0.0
                is_possible[possible[k]] = False
                value += tables.discount * best
            change = max(change, abs(value - q[state, action]))
            q[state, action] = value
        for action in range(n_actions):
            if transitions.indptr[state * n_actions + action] == transitions.indptr[state * n_actions + action + 1]:
                q[state, action] = q[state, first_action]
    return change
