"""Turn the ways that users write policies and values into arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from trackdown.core import checks
from trackdown.core.arrays import Floats
from trackdown.core.errors import InputError
from trackdown.mdp.model import MDP


def pair_weights(mdp: MDP, policy: Any) -> Floats:
    """The chance that a policy takes each pair.

    A policy is "uniform"; a solution; an action for each state, by index or name; a (states, actions) array of chances;
    or a mapping or function from a state to an action or to a mapping of actions to chances.
    """
    pairs, acting = mdp.pairs, mdp.pair_actions >= 0
    policy = getattr(policy, "policy", policy)
    if isinstance(policy, str) and policy == "uniform":
        return np.asarray(1 / np.diff(pairs.firsts)[pairs.owners])
    if isinstance(policy, list | tuple) and len(policy) == mdp.n_states and any(isinstance(a, str) for a in policy):
        policy = dict(zip(mdp.states, policy, strict=True))
    if isinstance(policy, Mapping) or callable(policy):
        table = _table_by_name(mdp, policy)
    elif np.shape(policy) == (mdp.n_states,) and np.asarray(policy).dtype.kind in "iu":
        weights = (np.asarray(policy)[pairs.owners] == mdp.pair_actions) | ~acting
        if weights.sum() < mdp.n_states:
            state = int(np.add.reduceat(weights, pairs.firsts[:-1]).argmin())
            raise InputError(f"the policy's action {policy[state]} is not available in {mdp.states.describe(state)}")
        return np.asarray(weights, dtype=np.float64)
    elif np.shape(policy) == (mdp.n_states, mdp.n_actions):
        table = checks.numbers(policy, "the policy")
        table[mdp.terminal] = 0
    else:
        raise InputError(
            f"a policy must be 'uniform', a mapping, a function, {mdp.n_states} action indices, "
            f"or chances of shape {(mdp.n_states, mdp.n_actions)}"
        )
    checks.normalise_rows(table, lambda state: f"the policy in {mdp.states.describe(state)}", empty=mdp.terminal)
    if table[~mdp.available].any():
        raise InputError(
            f"the policy takes {mdp.describe(*np.argwhere((table > 0) & ~mdp.available)[0])}, which is not available"
        )
    return np.where(acting, table[pairs.owners, mdp.pair_actions], 1.0)


def _table_by_name(mdp: MDP, policy: Any) -> Floats:
    table = np.zeros((mdp.n_states, mdp.n_actions))
    counts = np.diff(mdp.pairs.firsts)
    for state in policy if isinstance(policy, Mapping) else ():
        mdp.states.index(state)
    for index in np.flatnonzero(~mdp.terminal):
        state = mdp.states[index]
        if isinstance(policy, Mapping) and state not in policy:
            if counts[index] > 1:
                raise InputError(f"the policy has no action for {mdp.states.describe(int(index))}")
            table[index] = mdp.available[index]
            continue
        choice = policy[state] if isinstance(policy, Mapping) else policy(state)
        for action, chance in choice.items() if isinstance(choice, Mapping) else [(choice, 1)]:
            table[index, mdp.actions.index(action)] = chance
    return table


def value_array(mdp: MDP, values: Any) -> Floats:
    """A value for each state, from one number, an array, a mapping or a solution."""
    if isinstance(values, Mapping):
        named, values = values, np.zeros(mdp.n_states)
        values[[mdp.states.index(state) for state in named]] = list(named.values())
    array = checks.finite(getattr(values, "values", values), "values")
    if array.shape not in ((), (mdp.n_states,)):
        raise InputError(f"values must be one number or have shape ({mdp.n_states},), not {array.shape}")
    return np.broadcast_to(array, mdp.n_states).copy()
