"""The bounds that the search starts from. All are rewards, shaped (layers, states, actions).

Without a horizon there is one layer. With one there is a layer for each step, and a last one of zeros.
"""

import numpy as np
from scipy import sparse

from trackdown import mdp as mdps
from trackdown.core.arrays import Floats, Rows, kernel_rows
from trackdown.core.jit import kernel
from trackdown.pomdp.model import POMDP
from trackdown.pomdp.policy import Policy

_INFORMING_WORK = 3e8
_LOOSE = 1e300


def _tolerance(mdp: mdps.MDP) -> float:
    """As tight as floats are sure to allow. With discount 1 the solver is exact, and takes no notice of it."""
    patience = 1 / (1 - mdp.discount) if mdp.discount < 1 else _LOOSE**0.25
    return 1e-300 + 100 * mdp.pairs.rounding(float(np.abs(mdp.pairs.rewards).max()) * patience) * patience


def fully_observed(model: POMDP) -> Floats:
    """QMDP's values, (states, actions): what each action would be worth if the state were seen from then on."""
    mdp = model.mdp
    solution = mdps.solve(mdp, tolerance=_tolerance(mdp))
    return np.asarray(mdp.sign * solution.q + solution.error_bound)


def qmdp(model: POMDP) -> Policy:
    """The quick baseline: act as if the state will be seen after this step. It never pays for information."""
    q, width = fully_observed(model), model.mdp.n_actions
    floor = q.min(axis=1)
    return Policy(model, sparse.csr_array(q.T - floor), floor, np.arange(width), np.zeros(width, np.intp), None)


def upper_vectors(model: POMDP, horizon: int | None) -> Floats:
    """Hauskrecht's fast informed bound: as if each state were revealed one step late."""
    mdp = model.mdp
    moves = kernel_rows(model.moves)
    emissions = kernel_rows(model.emissions)
    rewards = mdp.pairs.rewards.reshape(mdp.n_states, -1)
    size = len(model.observations)
    affordable = int(_INFORMING_WORK / (model.moves.nnz * model.emissions.nnz / len(rewards)))
    if horizon is not None:
        layers = np.zeros((horizon + 1, *rewards.shape))
        for step in reversed(range(horizon)):
            if affordable:
                _inform(moves, emissions, size, rewards, mdp.discount, layers[step + 1], layers[step])
            else:
                layers[step] = mdp.sign * mdps.action_values(mdp, mdp.sign * layers[step + 1].max(axis=1))
        return layers
    # Coming from above, every sweep leaves a true bound, so any number of them will do.
    vectors = fully_observed(model)
    for _ in range(min(affordable, 2000)):
        if _inform(moves, emissions, size, rewards, mdp.discount, vectors, vectors) < 1e-7 * (np.ptp(vectors) + 1e-9):
            break
    return vectors[None]


def lower_vectors(model: POMDP, horizon: int | None) -> tuple[Floats, Floats]:
    """What repeating each action for ever earns; and the floor, which is no more than any plan earns."""
    mdp = model.mdp
    n, width = model.mdp.n_states, model.mdp.n_actions
    rewards = mdp.pairs.rewards.reshape(n, width)
    if horizon is not None:
        layers = np.zeros((horizon + 1, n, width))
        for action, transition in enumerate(mdp.transitions):
            for step in reversed(range(horizon)):
                layers[step, :, action] = rewards[:, action] + mdp.discount * (transition @ layers[step + 1, :, action])
        return layers, np.full(n, min(rewards.min(), 0) * horizon)
    blind = [mdps.evaluate(mdp, np.full(n, action), tolerance=_tolerance(mdp)) for action in range(width)]
    vectors = np.column_stack([mdp.sign * each.values - each.error_bound for each in blind])
    if mdp.discount < 1:
        return vectors[None], np.minimum(vectors.min(axis=1), rewards.min() / (1 - mdp.discount))
    worst = mdps.solve(mdps.MDP(mdp.transitions, -rewards, 1.0), tolerance=_LOOSE)
    return vectors[None], np.minimum(vectors.min(axis=1), -worst.values - worst.error_bound)


@kernel
def _inform(
    moves: Rows, emissions: Rows, n_observations: int, rewards: Floats, discount: float, later: Floats, vectors: Floats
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
