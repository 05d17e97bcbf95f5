"""Bounds that the MDP behind a POMDP gives. All are rewards, so costs are negated.

Above is QMDP (Littman, Cassandra and Kaelbling 1995), the value if the state were seen from the next step on.
Below are the blind policies (Hauskrecht 2000), each of which repeats one action whatever is observed.
Where that is not available, it takes the first that is.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from scipy import sparse

from trackdown import mdp as mdps
from trackdown.core.arrays import Bools, Floats, Ints
from trackdown.core.errors import ConvergenceWarning, InputError
from trackdown.pomdp.model import POMDP
from trackdown.pomdp.policies.policy import Policy, PolicyGraph

_LOOSE = 1e290


def qmdp(model: POMDP) -> Policy:
    """The quick baseline: act as if the state will be seen after this step. It never pays for information.

    Parameters
    ----------
    model
        Only its MDP is solved.

    Returns
    -------
    Policy
        One alpha vector for each action. Its `value` is what it hopes for, which no policy can exceed.

    References
    ----------
    Littman, Cassandra and Kaelbling (1995), "Learning policies for partially observable environments: scaling up".
    """
    if not isinstance(model, POMDP):
        raise InputError(f"qmdp takes a POMDP, not a {type(model).__name__}")
    q, _ = fully_observed(model)
    states, actions = np.nonzero(model.mdp.available)
    graph = PolicyGraph(
        vectors=sparse.csr_array((q[states, actions], (actions, states)), q.T.shape),
        floor=np.zeros(model.n_states),
        actions=np.arange(model.n_actions),
        steps=np.zeros(model.n_actions, np.intp),
        successors=None,
    )
    return Policy(model, graph)


def fully_observed(model: POMDP) -> tuple[Floats, float]:
    """QMDP's values, (states, actions), and their error bound. `stand_ins` fill in for missing actions."""
    mdp = model.mdp
    with _any_precision():
        solution = mdps.solve(mdp, tolerance=_tolerance(mdp, model._rewards.max(axis=1)))
    q = np.asarray(mdp._sign * solution.q)
    return np.take_along_axis(q, stand_ins(mdp.available), axis=1) if model._restricted else q, solution.error_bound


def stand_ins(available: Bools) -> Ints:
    """For each row of `available`: each action itself, or if that is missing the first that is not."""
    return np.where(available, np.arange(available.shape[1]), available.argmax(axis=1)[:, None])


def blind_policies(model: POMDP, horizon: int | None) -> tuple[Floats, Floats]:
    """What repeating each action earns, shaped as the fast informed bound; and a floor that every policy earns."""
    mdp, rewards = model.mdp, model._rewards
    n_states, n_actions = rewards.shape
    taken = stand_ins(mdp.available)
    if horizon is not None:
        blind = np.zeros((horizon + 1, n_states, n_actions))
        for action in range(n_actions):
            transition = model._transitions[np.arange(n_states) * n_actions + taken[:, action]]
            for step in reversed(range(horizon)):
                blind[step, :, action] = rewards[:, action] + mdp.discount * (transition @ blind[step + 1, :, action])
        return blind, np.full(n_states, min(rewards.min(), 0) * horizon)

    blind = np.empty((1, n_states, n_actions))
    with _any_precision():
        for action in range(n_actions):
            repeated = mdps.evaluate(mdp, taken[:, action], tolerance=_tolerance(mdp, rewards[:, action]))
            blind[0, :, action] = mdp._sign * repeated.values - repeated.error_bound
    if mdp.discount < 1:
        least = rewards.min() / (1 - mdp.discount)
    else:
        worst = mdps.solve(_paying(model, -rewards), tolerance=_LOOSE)
        least = -worst.values - worst.error_bound
    return blind, np.minimum(blind[0].min(axis=1), least)


def gross_gain(model: POMDP, horizon: int | None) -> float:
    """The most that any policy can collect from the start, if nothing is ever taken away."""
    gains = np.maximum(model._rewards, 0)
    gaining = _paying(model, gains)
    with _any_precision():
        if horizon is not None:
            return float(model.start @ mdps.solve_finite(gaining, horizon).values)
        solution = mdps.solve(gaining, tolerance=1e6 * _tolerance(gaining, gains))
    return float(model.start @ solution.values) + solution.error_bound


def most_paid_steps(model: POMDP, pairs: Bools) -> float:
    """With discount 1: the most steps with a reward or a cost that a policy can expect, from the states of `pairs`."""
    solution = mdps.solve(_paying(model, 1.0 * (model._rewards != 0)), tolerance=_LOOSE)
    return float(solution.values[pairs.any(axis=1)].max()) + solution.error_bound


def _paying(model: POMDP, rewards: Floats) -> mdps.MDP:
    """The model's process with other rewards."""
    return mdps.MDP(model.mdp.transitions, rewards, model.discount, available=model.mdp.available)


def _tolerance(mdp: mdps.MDP, rewards: Floats) -> float:
    """As tight as floats allow at the size of most `rewards`. With discount 1 the solver is exact without one."""
    if mdp.discount == 1:
        return _LOOSE
    sizes = np.abs(rewards[rewards != 0])
    size = 0.0
    if sizes.size:
        middle = (len(sizes) - 1) // 2
        median = np.partition(sizes, middle)[middle]
        size = float(min(sizes.max(), 1e3 * median))
    return 1e-300 + 100 * mdp._pairs.rounding(size / (1 - mdp.discount)) / (1 - mdp.discount)


@contextmanager
def _any_precision() -> Iterator[None]:
    """An error bound is taken into account here however large it is, so missing a tolerance is no news."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield
