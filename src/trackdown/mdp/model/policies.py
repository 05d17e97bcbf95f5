"""Turn the ways that users write policies and values into arrays."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import is_dataclass
from numbers import Real
from typing import Any, Protocol, TypeAlias

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.reading import checks, inputs
from trackdown.core.reading.inputs import TableLike, VectorLike
from trackdown.core.reading.results import by_position, is_result, line_up, places
from trackdown.mdp.model import arrays
from trackdown.mdp.model.process import MDP, State, checked


class Result(Protocol):
    """What a solver or a learner returns."""

    @property
    def values(self) -> object:
        """By state, or by state and action."""


PolicyLike: TypeAlias = Result | TableLike | Iterable[Hashable] | Callable[[State], object]
ValuesLike: TypeAlias = Result | VectorLike
ActionValuesLike: TypeAlias = Result | TableLike

_NOTHING = object()


def pair_weights(mdp: MDP, policy: Any) -> Floats:
    """The probability that a policy takes each pair.

    A policy is "uniform"; a solution; an action for each state, by index or name; a (states, actions) table of
    probabilities; or a mapping or function from a state to an action or to a mapping of actions to probabilities.
    """
    pairs, acting = checked(mdp)._pairs, mdp._pair_actions >= 0
    if isinstance(policy, str) and policy == "uniform":
        return np.asarray(1 / np.diff(pairs.firsts)[pairs.owners])
    read = _read(mdp, policy)
    if read.shape == (mdp.n_states,):
        weights = (read[pairs.owners] == mdp._pair_actions) | ~acting
        if weights.sum() < mdp.n_states:
            state = int(np.add.reduceat(weights, pairs.firsts[:-1]).argmin())
            raise InputError(f"the policy's action {read[state]} is not available in {mdp.states.describe(state)}")
        return np.asarray(weights, dtype=np.float64)
    if read.shape != (mdp.n_states, mdp.n_actions):
        raise _no_policy(mdp)
    read[mdp.terminal] = 0
    checks.normalise_rows(read, lambda state: f"the policy in {mdp.states.describe(state)}", empty=mdp.terminal)
    if read[~mdp.available].any():
        raise InputError(
            f"the policy takes {mdp._describe(*np.argwhere((read > 0) & ~mdp.available)[0])}, which is not available"
        )
    arrays.rescale(read)
    weights = np.ones(len(acting))
    weights[acting] = read[pairs.owners[acting], mdp._pair_actions[acting]]
    return weights


def _no_policy(mdp: MDP) -> InputError:
    return InputError(
        f"a policy must be 'uniform', a solution, a mapping, a function, {mdp.n_states} actions, "
        f"or probabilities of shape {(mdp.n_states, mdp.n_actions)}"
    )


def _read(mdp: MDP, policy: Any) -> Any:
    """An action's index for each state, or a new table of probabilities."""
    if is_dataclass(policy) and hasattr(policy, "horizon"):
        raise InputError("a plan for a finite horizon changes with the step; pass its `policy_at(step)`")
    if is_result(policy) and hasattr(policy, "policy"):
        return _transferred(mdp, policy)
    if is_dataclass(policy) and hasattr(policy, "low"):
        return _read(mdp, policy.policy)  # type: ignore[union-attr]
    if callable(policy):
        states = zip(mdp.states, mdp.terminal, strict=True)
        return _table(mdp, [None if ended else policy(state) for state, ended in states])
    if hasattr(policy, "columns") and policy.shape[1] == 1 < mdp.n_actions and policy.columns[0] not in mdp.actions:
        policy = policy.iloc[:, 0]
    if getattr(policy, "ndim", 0) == 2:
        return inputs.array(policy, [mdp.states, mdp.actions], "the policy", fill=0.0)
    entries = inputs.arranged(policy, [mdp.states], "the policy", fill=_NOTHING)
    if not isinstance(entries, list | tuple | range | np.ndarray) or getattr(entries, "ndim", 1) != 1:
        raise _no_policy(mdp)
    if len(entries) != mdp.n_states:
        raise _no_policy(mdp)
    if isinstance(policy, Mapping):
        return _table(mdp, entries)
    numeric = isinstance(entries, np.ndarray) and entries.dtype.kind in "iu"
    if not numeric and not all(isinstance(entry, int | np.integer) for entry in entries):
        return _table(mdp, entries)
    if inputs.names_on(policy) and _are_numbers(mdp.actions) and list(mdp.actions) != list(range(mdp.n_actions)):
        raise InputError(
            "the policy's numbers may be actions or their indices; pass its `to_dict()` for actions, "
            "or an array in the order of the states for indices"
        )
    return np.asarray(entries)


def _are_numbers(labels: Labels) -> bool:
    return any(isinstance(name, Real) for name in labels)


class ChoiceReader:
    """Reads what a policy gives for one state: an action, by name or by index, or the probabilities of several."""

    def __init__(self, mdp: MDP) -> None:
        self._mdp = mdp
        self._numbered = mdp.actions if _are_numbers(mdp.actions) else Labels("action", mdp.n_actions)

    def is_mixed(self, choice: object) -> bool:
        """Whether this gives probabilities."""
        return not isinstance(choice, str) and isinstance(choice, Iterable) and choice not in self._mdp.actions

    def index(self, action: object) -> int:
        """The index of one action."""
        return (self._numbered if isinstance(action, Real) else self._mdp.actions).index(action)

    def probabilities(self, state: int, choice: Any) -> Floats:
        """A mixed choice by position. Its sum is not checked."""
        return inputs.vector(choice, self._mdp.actions, self._name(state), fill=0.0)

    def draw(self, state: int, choice: object, rng: np.random.Generator) -> int:
        """The index of an action, drawn if the choice is mixed."""
        if not self.is_mixed(choice):
            return self.index(choice)
        totals = checks.distribution(self.probabilities(state, choice), self._name(state)).cumsum()
        return int(totals.searchsorted(rng.random() * totals[-1], "right"))

    def _name(self, state: int) -> str:
        return f"the policy in {self._mdp.states.describe(state)}"


def _table(mdp: MDP, choices: Iterable[Any]) -> Floats:
    """From an action, or the probabilities of several, for each state."""
    table = np.zeros((mdp.n_states, mdp.n_actions))
    reader = ChoiceReader(mdp)
    for state, (choice, ended) in enumerate(zip(choices, mdp.terminal, strict=True)):
        if ended:
            continue
        if choice is _NOTHING:
            if mdp.available[state].sum() > 1:
                raise InputError(f"the policy has no action for {mdp.states.describe(state)}")
            table[state] = mdp.available[state]
        elif reader.is_mixed(choice):
            table[state] = reader.probabilities(state, choice)
        else:
            table[state, reader.index(choice)] = 1
    return table


def _transferred(mdp: MDP, result: Any) -> Ints:
    """The policy of a solver or a learner, which may have worked on another model."""
    theirs = getattr(result, "mdp", result)
    actions = np.asarray(result.policy)[places(theirs.states, mdp.states)]
    if line_up(theirs.actions, mdp.actions):
        return np.asarray(actions)
    used = np.unique(actions[(actions >= 0) & ~mdp.terminal])
    ours = np.full(len(theirs.actions) + 1, -1)
    ours[used] = inputs.positions([theirs.actions[action] for action in used], mdp.actions, "the policy")
    return np.asarray(ours[actions])


def names_at(labels: Labels, indices: Array) -> Array:
    """The name at each of `indices`, and None for -1."""
    return np.asarray(np.fromiter([*labels, None], object)[indices])


def are_by_action(mdp: MDP, values: Any) -> bool:
    """Whether these are action values, and not state values."""
    given = values.values if is_result(values) else values
    return arrays.depth(given) == 2 and not (getattr(given, "shape", ())[1:] == (1,) and checked(mdp).n_actions > 1)


def value_array(mdp: MDP, values: Any) -> Floats:
    """A value for each state, from one number, a vector or a solution. What a mapping leaves out is 0."""
    values = by_position(values, checked(mdp).states)
    if not isinstance(values, Iterable) or getattr(values, "ndim", 1) == 0:
        return np.full(mdp.n_states, checks.finite(values, "values"))
    given: Any = values
    return checks.finite(
        inputs.vector(given, mdp.states, "values", fill=0.0 if isinstance(given, Mapping) else None), "values"
    )


def value_table(mdp: MDP, q: Any) -> Floats:
    """A value for each state and action; NaN for those that are left out."""
    axes = [checked(mdp).states, mdp.actions]
    table = inputs.array(by_position(q, *axes), axes, "action values", fill=np.nan)
    if table.shape != (mdp.n_states, mdp.n_actions):
        raise InputError(f"action values must have shape {(mdp.n_states, mdp.n_actions)}, not {table.shape}")
    return table
