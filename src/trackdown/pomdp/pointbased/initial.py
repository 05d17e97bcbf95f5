"""The bounds that the search starts from. All are rewards, shaped (layers, states, actions).

Without a horizon there is one layer. With one there is a layer for each step, and a last one of zeros.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from scipy import sparse

from trackdown import mdp as mdps
from trackdown.core.arrays import CSR, Floats
from trackdown.core.errors import ConvergenceWarning, InputError
from trackdown.core.jit import kernel
from trackdown.pomdp.model import POMDP
from trackdown.pomdp.policy import Policy

MOST_SWEEPS = 2000
_INFORMING_WORK = 3e8
_LOOSE = 1e290


def _tolerance(mdp: mdps.MDP, rewards: Floats) -> float:
    """As tight as floats allow at the size of most `rewards`. With discount 1 the solver is exact without one."""
    if mdp.discount == 1:
        return _LOOSE
    sizes = np.abs(rewards[rewards != 0])
    size = min(float(sizes.max()), 1e3 * float(np.median(sizes))) if sizes.size else 0.0
    return 1e-300 + 100 * mdp._pairs.rounding(size / (1 - mdp.discount)) / (1 - mdp.discount)


@contextmanager
def _any_precision() -> Iterator[None]:
    """An error bound is taken into account here however large it is, so missing a tolerance is no news."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield


def fully_observed(model: POMDP) -> tuple[Floats, float]:
    """QMDP's values, (states, actions), as if the state were seen from the next step on; and their error bound."""
    mdp = model.mdp
    with _any_precision():
        solution = mdps.solve(mdp, tolerance=_tolerance(mdp, mdp._pairs.rewards.reshape(mdp.n_states, -1).max(axis=1)))
    return np.asarray(mdp._sign * solution.q), solution.error_bound


def qmdp(model: POMDP) -> Policy:
    """The quick baseline: act as if the state will be seen after this step. It never pays for information."""
    if not isinstance(model, POMDP):
        raise InputError(f"qmdp takes a POMDP, not a {type(model).__name__}")
    vectors, width = sparse.csr_array(fully_observed(model)[0].T), model.n_actions
    return Policy(model, vectors, np.zeros(model.n_states), np.arange(width), np.zeros(width, np.intp), None)


def gross_gain(model: POMDP, horizon: int | None) -> float:
    """The most that any policy can collect from the start, if nothing is ever taken away."""
    mdp = model.mdp
    gains = np.maximum(mdp._pairs.rewards.reshape(mdp.n_states, -1), 0)
    gaining = mdps.MDP(mdp.transitions, gains, mdp.discount)
    with _any_precision():
        if horizon is not None:
            return float(mdp.start @ mdps.solve_finite(gaining, horizon).values)
        solution = mdps.solve(gaining, tolerance=1e6 * _tolerance(gaining, gains))
    return float(mdp.start @ solution.values) + solution.error_bound


def upper_vectors(model: POMDP, horizon: int | None) -> Floats:
    """Hauskrecht's fast informed bound: as if each state were revealed one step late."""
    mdp = model.mdp
    moves = CSR.of(model.moves)
    emissions = CSR.of(model.emissions)
    rewards = mdp._pairs.rewards.reshape(mdp.n_states, -1)
    size = len(model.observations)
    affordable = int(_INFORMING_WORK / (model.moves.nnz * model.emissions.nnz / len(rewards)))
    if horizon is not None:
        layers = np.zeros((horizon + 1, *rewards.shape))
        for step in reversed(range(horizon)):
            if affordable:
                _inform(moves, emissions, size, rewards, mdp.discount, layers[step + 1], layers[step])
            else:
                layers[step] = mdp._sign * mdps.action_values(mdp, mdp._sign * layers[step + 1].max(axis=1))
        return layers
    # Coming from above, every sweep leaves a true bound, so any number of them will do.
    vectors, error = fully_observed(model)
    vectors += error
    enough = 1e-7 * min(np.ptp(vectors), 100 * np.median(np.abs(vectors.max(axis=1)))) + 1e-13 * error
    for _ in range(min(affordable, MOST_SWEEPS)):
        if _inform(moves, emissions, size, rewards, mdp.discount, vectors, vectors) <= enough:
            break
    return vectors[None]


def lower_vectors(model: POMDP, horizon: int | None) -> tuple[Floats, Floats]:
    """What repeating each action for ever earns; and the floor, which is no more than any plan earns."""
    mdp = model.mdp
    n, width = model.mdp.n_states, model.mdp.n_actions
    rewards = mdp._pairs.rewards.reshape(n, width)
    if horizon is not None:
        layers = np.zeros((horizon + 1, n, width))
        for action, transition in enumerate(mdp.transitions):
            for step in reversed(range(horizon)):
                layers[step, :, action] = rewards[:, action] + mdp.discount * (transition @ layers[step + 1, :, action])
        return layers, np.full(n, min(rewards.min(), 0) * horizon)
    with _any_precision():
        blind = [mdps.evaluate(mdp, np.full(n, a), tolerance=_tolerance(mdp, rewards[:, a])) for a in range(width)]
    vectors = np.column_stack([mdp._sign * each.values - each.error_bound for each in blind])
    if mdp.discount < 1:
        return vectors[None], np.minimum(vectors.min(axis=1), rewards.min() / (1 - mdp.discount))
    worst = mdps.solve(mdps.MDP(mdp.transitions, -rewards, 1.0), tolerance=_LOOSE)
    return vectors[None], np.minimum(vectors.min(axis=1), -worst.values - worst.error_bound)


@kernel(allocates=True)
def _inform(
    moves: CSR, emissions: CSR, n_observations: int, rewards: Floats, discount: float, later: Floats, vectors: Floats
) -> float:
    n, width = rewards.shape
    sums = np.zeros((n_observations, width))
    heard = np.empty(n_observations, np.intp)
    change = 0.0
    marked = np.zeros(n_observations, np.bool_)
    for state in range(n):
        for action in range(width):
            count = 0
            for move in range(moves[0][state * width + action], moves[0][state * width + action + 1]):
                to = int(moves[1][move])
                for entry in range(emissions[0][action * n + to], emissions[0][action * n + to + 1]):
                    seen, chance = emissions[1][entry], moves[2][move] * emissions[2][entry]
                    if not marked[seen]:
                        marked[seen], heard[count], count = True, seen, count + 1
                    for then in range(width):
                        sums[seen, then] += chance * later[to, then]
            value = rewards[state, action]
            for k in range(count):
                best, marked[heard[k]] = -np.inf, False
                for then in range(width):
                    best, sums[heard[k], then] = max(best, sums[heard[k], then]), 0.0
                value += discount * best
            change = max(change, abs(value - vectors[state, action]))
            vectors[state, action] = value
    return change
