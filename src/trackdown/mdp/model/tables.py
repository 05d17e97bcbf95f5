"""Read a model's tables from whatever holds them, into the order of its states and actions."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Bools, Floats, Sparse
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.reading import checks, inputs
from trackdown.core.reading.inputs import Labelled, SubsetLike, TableLike, VectorLike
from trackdown.mdp.model import arrays

TablesLike: TypeAlias = Iterable[TableLike] | Labelled
StartLike: TypeAlias = Hashable | VectorLike


class Tables(NamedTuple):
    """The user's numbers by position, with their shapes checked. Only `available` is sure to be a copy."""

    states: Labels
    actions: Labels
    transitions: Floats | list[Sparse]
    rewards: Any
    reward_axes: int
    available: Bools


def read(
    transitions: Any,
    rewards: Any,
    available: Any,
    states: Iterable[Hashable] | None,
    actions: Iterable[Hashable] | None,
) -> Tables:
    """The arguments of `MDP`."""
    transitions, rewards = (list(each) if isinstance(each, Iterator) else each for each in (transitions, rewards))
    reward_axes = arrays.depth(rewards)
    if arrays.depth(transitions) != 3:
        raise InputError("transitions must hold one states x states matrix for each action")
    labelled = not (_is_plain(transitions) and _is_plain(rewards))
    rows = inputs.names_on(transitions, 1) if labelled else None
    # The axis of the rewards that runs over states, and the one that runs over actions.
    by_state, by_action = (1, 0) if reward_axes == 3 else (0, 1)
    state_names = [rows, inputs.names_on(rewards, by_state)] if labelled else [None]
    action_names = [inputs.names_on(transitions), inputs.names_on(rewards, by_action)] if labelled else [None]
    states = inputs.agreed_names("state", states, *state_names)
    actions = inputs.agreed_names("action", actions, *action_names)
    first = next(iter(inputs.arranged(transitions, [None], "transitions") if labelled else transitions))
    states = Labels("state", len(rows) if rows and states is None else _count(states, first), states)
    actions = Labels("action", len(transitions), actions)
    if labelled:
        transitions = inputs.arranged(transitions, [actions, states, states], "transitions", fill=0.0)
        rewards, reward_axes = _arranged_rewards(rewards, reward_axes, states, actions)
    stack = arrays.as_stack(transitions, "transitions")
    n, width = stack[0].shape[0], len(stack)
    if n != len(states):
        raise InputError(f"there are {n} states, but {len(states)} names for them")

    if reward_axes == 3:
        rewards = arrays.as_stack(rewards, "rewards")
        shape = (len(rewards), *rewards[0].shape)
    else:
        rewards = checks.numbers(rewards, "rewards", copy=None)
        shape = rewards.shape
    if shape not in ((n,), (n, width), (width, n, n)):
        raise InputError(f"rewards must have shape {(n,)}, {(n, width)} or {(width, n, n)}, not {shape}")
    return Tables(states, actions, stack, rewards, len(shape), _available(available, states, actions))


def state_mask(some: SubsetLike, states: Labels, name: str) -> Bools:
    """Whether each state is among `some`."""
    if type(some) is np.ndarray and some.dtype == np.bool_ and some.shape == (len(states),):
        return some
    if type(some) is tuple and not some:
        return np.zeros(len(states), np.bool_)
    return inputs.subset(some, states, name)


def start_distribution(start: StartLike, states: Labels) -> Floats:
    """A distribution over states, from one state or from probabilities by position or by label."""
    listed = isinstance(start, Iterable) and not isinstance(start, str | frozenset)
    if isinstance(start, tuple):
        listed = not (start in states or isinstance(states[0], tuple))
    given: Any = start
    if listed and not isinstance(start, Mapping):
        return inputs.distribution(given, states, "start")
    # A start is often one state of millions.
    named = given if listed else {states[states.index(start)]: 1}
    probabilities = np.zeros(len(states))
    places = inputs.positions(list(named), states, "start")
    probabilities[places] = inputs.vector(list(named.values()), Labels("state", len(named)), "start")
    return checks.distribution(probabilities, "start")


def _is_plain(table: Any) -> bool:
    """Whether this is sure to hold no labels. Looking for them takes longer than building a small model."""
    if type(table) is list:
        return bool(table) and (type(table[0]) in (int, float) or all(map(_is_plain, table)))
    return table.dtype.kind in "fiub" and table.size > 0 if type(table) is np.ndarray else sparse.issparse(table)


def _arranged_rewards(rewards: Any, n_axes: int, states: Labels, actions: Labels) -> tuple[Any, int]:
    """The rewards by position, and their number of axes. What is left out is NaN, and is refused if it is needed."""
    if n_axes == 2 and len(actions) > 1 and hasattr(rewards, "columns") and rewards.shape[1] == 1:
        return inputs.vector(rewards, states, "rewards"), 1
    axes = [actions, states, states] if n_axes == 3 else [states, actions][:n_axes]
    return inputs.arranged(rewards, axes, "rewards", fill=np.nan), n_axes


def _count(names: Any, matrix: Any) -> int:
    if names is not None:
        return len(names)
    return int(matrix.shape[0]) if hasattr(matrix, "shape") else len(matrix)


def _available(given: Any, states: Labels, actions: Labels) -> Bools:
    shape = len(states), len(actions)
    if given is None:
        return np.ones(shape, np.bool_)
    if isinstance(given, Mapping):
        rows = inputs.arranged(given, [states], "available", fill=())
        return np.array([inputs.subset(row, actions, "available") for row in rows])
    allowed = inputs.flags(inputs.array(given, [states, actions], "available", fill=0.0), "available")
    if allowed.shape != shape:
        raise InputError(f"available must have shape {shape}, not {allowed.shape}")
    return allowed
