"""Models from readable rules over named states, found by breadth-first search from the start."""

import logging
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from enum import Enum
from itertools import compress
from math import fsum
from numbers import Real
from typing import Any

import numpy as np

from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.reading import checks, inputs
from trackdown.mdp.model.outcomes import Outcomes
from trackdown.mdp.model.pairs import EPSILON
from trackdown.mdp.model.process import MDP, Action, State

# {state: probability}, or a list of (state, probability) or (state, reward, probability).
Law = Mapping[State, float] | Iterable[Sequence[State | float]]

# Memory goes by outcomes, of which each action has at least one.
_OUTCOMES_A_STATE = 5
_OUTCOMES_BETWEEN_NOTICES = 2_000_000
_log = logging.getLogger(__name__)


class _Marker(Enum):
    END = "end"

    def __repr__(self) -> str:
        return self.name


END = _Marker.END
"""In place of a next state in `from_rules`: the episode ends with this step."""


def from_rules(
    start: State | Mapping[State, float],
    actions: Iterable[Action] | Callable[[State], Iterable[Action]],
    step: Callable[[State, Action], Law],
    *,
    discount: float = 0.99,
    reward: Callable[[State, Action], float] | None = None,
    state_reward: Callable[[State], float] | None = None,
    terminal: Callable[[State], bool] | Iterable[Hashable] | None = None,
    states: Iterable[Hashable] = (),
    costs: bool = False,
    max_states: int = 2_000_000,
) -> MDP:
    """Build a model from functions over named states, by exploring outward from the start.

    Rewards of all three kinds add up. A state without actions is terminal, and is worth its `state_reward`.

    Parameters
    ----------
    start
        A state, or a mapping from states to probabilities. A state is anything that can be hashed.
    actions
        The same for all states, or a function of the state.
    step
        From a state and an action to `{next state: probability}`, or to a list of `(next state, reward, probability)`.
        `END` in place of a next state ends the episode.
    discount, costs
        As for `MDP`.
    reward
        From a state and an action to a number.
    state_reward
        From a state to a number.
    terminal
        The states where the process ends, or a function that tells them.
    states
        States to include, in this order, even if `start` does not lead to them.
    max_states
        Rules that lead to more states are refused. In a large model, so are five times as many pairs of a state and
        an action, and ten times as many outcomes.

    Returns
    -------
    MDP
        With states and actions in the order in which they were found.

    Examples
    --------
    >>> from_rules(0, ["roll"], lambda n, _: [(n + 1, 1, 0.5), (n, 0, 0.5)], terminal=lambda n: n == 3)
    MDP(4 states, 1 action, discount=0.99)
    """
    states = list(states)
    start = dict(start.items()) if hasattr(start, "items") else start
    if not isinstance(start, Mapping | Hashable):
        raise InputError(f"start must be a state, or a mapping from states to probabilities, not {start!r}")
    is_terminal = terminal if callable(terminal) else _terminal_states(terminal, states).__contains__
    fixed = None if callable(actions) else _distinct(actions, "the list of actions")
    found = list(dict.fromkeys([*states, *(start if isinstance(start, Mapping) else [start])]))
    if END in found:
        raise InputError("END is no state: only `step` can give it, in place of a next state")
    numbers = {state: number for number, state in enumerate(found)} | {END: -1}
    action_numbers = {action: number for number, action in enumerate(fixed or ())}
    # Where each state's pairs begin, each pair's action, and where its outcomes begin.
    firsts, chosen, starts = [0], [], [0]
    own_rewards = []
    probabilities: list[float] = []
    successors: list[int] = []
    rewards: list[float] = []
    most_states = min(max_states, max(_OUTCOMES_A_STATE * max_states // len(fixed or [None]), 100_000))
    next_look = _OUTCOMES_BETWEEN_NOTICES
    for state in found:  # It grows as we go.
        own = state_reward(state) if state_reward else 0.0
        own_rewards.append(own)
        options = None
        if not is_terminal(state):
            options = _distinct(actions(state), state) if callable(actions) else fixed
        for action in sorted(options or (), key=lambda each: action_numbers.setdefault(each, len(action_numbers))):
            extra = reward(state, action) if reward else 0.0
            for successor, bonus, probability in _triples(step(state, action), state, action):
                if probability != 0:
                    if (number := numbers.setdefault(successor, len(found))) == len(found):
                        found.append(successor)
                    probabilities.append(probability)
                    successors.append(number)
                    rewards.append(_sum(own, extra, bonus) if own and extra and bonus else own + extra + bonus)
            chosen.append(action_numbers[action])
            starts.append(len(successors))
        if not options:
            chosen.append(-1)
            starts.append(len(successors))
        firsts.append(len(chosen))
        if len(found) > most_states or len(successors) > next_look:
            _check_growth(len(found), most_states, len(chosen), len(successors), max_states)
            next_look += _OUTCOMES_BETWEEN_NOTICES
    weights, paid = checks.numbers([probabilities, rewards], "probabilities and rewards")
    targets = np.array(successors, np.intp)
    ends = targets < 0
    if ends.any():  # An outcome that ends the episode stays in its own state.
        targets[ends] = np.searchsorted(np.array(starts)[firsts], np.flatnonzero(ends), "right") - 1
    return MDP._assemble(
        Labels("state", len(found), found),
        Labels("action", len(action_numbers), action_numbers),
        np.array(firsts),
        np.array(chosen),
        Outcomes(np.array(starts), weights, targets, paid, ends),
        checks.numbers(own_rewards, "state rewards"),
        discount=discount,
        costs=costs,
        start=start if isinstance(start, Mapping) else {start: 1},
    )


def _check_growth(states: int, most_states: int, pairs: int, outcomes: int, max_states: int) -> None:
    remedy = "raise max_states if they do end, and there is memory for them"
    if states > most_states:
        cause = ", which is the limit with so many actions" if most_states < max_states else ""
        raise InputError(f"the rules lead to more than {most_states:,} states{cause}; {remedy}")
    if pairs > (most_pairs := _OUTCOMES_A_STATE * max_states):
        raise InputError(f"the rules lead to more than {most_pairs:,} states times actions; {remedy}")
    if outcomes > 2 * most_pairs:
        raise InputError(f"the rules lead to more than {2 * most_pairs:,} outcomes; {remedy}")
    # Python shows warnings without being asked to, and nothing below them.
    _log.warning("Still exploring the rules: %s states so far", f"{states:,}")


def _terminal_states(terminal: Any, states: list[Hashable]) -> set[Hashable]:
    """The states that are named, or flagged by label or by their place in `states`."""
    if terminal is None or isinstance(terminal, str) or not isinstance(terminal, Iterable):
        return set() if terminal is None else {terminal}
    if names := inputs.names_on(terminal):
        given: Any = terminal
        flags = inputs.flags(inputs.vector(given, Labels("state", len(names), names), "terminal"), "terminal")
        return set(compress(names, flags))
    listed = list(terminal)
    binary = all(isinstance(each, Real | np.bool_) and each in (0, 1) for each in listed)
    if binary and (len(set(listed)) < len(listed) or any(isinstance(each, bool | np.bool_) for each in listed)):
        if not states:
            raise InputError("terminal is a mask, so `states` must give its order; or pass a function of the state")
        return set(compress(states, inputs.subset(listed, Labels("state", len(states), states), "terminal")))
    # A tuple may be one state, or several.
    return {*listed, terminal} if isinstance(terminal, tuple) else set(listed)


def _sum(*parts: float) -> float:
    """Add rewards with one rounding. Those that cancel, but for their own rounding, give 0."""
    size = sum(map(abs, parts))
    if not size < np.inf:
        return sum(parts)
    return 0.0 if abs(total := fsum(parts)) <= EPSILON * size else total


def _distinct(actions: Iterable[Hashable], owner: Any) -> list[Hashable]:
    listed = list(actions)
    if len(set(listed)) < len(listed):
        raise InputError(f"state {owner!r}, action {next(a for a in listed if listed.count(a) > 1)!r} is given twice")
    return listed


def _triples(law: Law, state: Any, action: Any) -> list[Sequence[Any]]:
    try:
        if isinstance(law, dict):
            return [(successor, 0.0, float(probability)) for successor, probability in law.items()]
        rows = [tuple(row) for row in (law.items() if hasattr(law, "items") else law)]
        triples = [row if len(row) != 2 else (row[0], 0, row[1]) for row in rows]
        hash(tuple(row[0] for row in rows))
        return [(successor, float(bonus), float(probability)) for successor, bonus, probability in triples]
    except (TypeError, ValueError, IndexError):
        pass
    raise InputError(
        f"state {state!r}, action {action!r}: give {{next state: probability}} or a list of "
        f"(next state, reward, probability), with states that can be hashed, not {law!r}"
    )


def from_outcomes(
    table: Mapping[tuple[State, Action], Law] | Iterable[tuple[State, Action, Law]],
    *,
    discount: float = 0.99,
    costs: bool = False,
    start: State | Mapping[State, float] | None = None,
) -> MDP:
    """Build a model from a table of p(s', r | s, a).

    Parameters
    ----------
    table
        `{(state, action): [(next state, reward, probability), ...]}`, or a list of `(state, action, outcomes)`.
        States with no entry are terminal.
    discount, costs
        As for `MDP`.
    start
        A state, or a mapping from states to probabilities. By default any state that has an entry.

    Returns
    -------
    MDP

    Examples
    --------
    >>> from_outcomes({("in", "stay"): [("in", 4, 2 / 3), ("out", 4, 1 / 3)], ("in", "quit"): [("out", 10, 1)]})
    MDP(2 states, 2 actions, discount=0.99)
    """
    given: Any = table
    if hasattr(given, "items"):
        given = [(*pair, law) if isinstance(pair, tuple) else (pair, law) for pair, law in given.items()]
    rows = list(given)
    if not all(isinstance(row, tuple | list) and len(row) == 3 for row in rows):
        raise InputError("give the outcomes as {(state, action): outcomes}, or as a list of (state, action, outcomes)")
    if not rows:
        raise InputError("the table of outcomes is empty")
    options: dict[Any, list[Any]] = {}
    for state, action, _ in rows:
        options.setdefault(state, []).append(action)
    laws = {(state, action): law for state, action, law in rows}
    if start is not None and not hasattr(start, "items"):
        Labels("state", len(options), options).index(start)
    return from_rules(
        dict.fromkeys(options, 1 / len(options)) if start is None else start,
        lambda state: options.get(state, ()),
        lambda *pair: laws[pair],
        discount=discount,
        states=options,
        costs=costs,
    )
