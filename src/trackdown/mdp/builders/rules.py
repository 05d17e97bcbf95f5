"""Models from readable rules, from grids, and from Gymnasium."""

import logging
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from math import fsum
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.reading import checks, inputs
from trackdown.grid import DIRECTIONS, Grid, Point
from trackdown.mdp.model.outcomes import Outcomes
from trackdown.mdp.model.pairs import EPSILON
from trackdown.mdp.model.process import MDP, checked

# {state: chance}, or a list of (state, chance) or (state, reward, chance).
Law = Mapping[Any, Any] | Iterable[Sequence[Any]]

# Gymnasium's wrappers that only watch. A time limit is no part of the model: it truncates, and does not terminate.
_WATCHERS = {
    "HumanRendering", "OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics", "RecordVideo",
    "RenderCollection", "TimeLimit",
}  # fmt: skip
# Memory goes by outcomes, of which each action has at least one.
_OUTCOMES_A_STATE = 5
_OUTCOMES_BETWEEN_NOTICES = 2_000_000
_log = logging.getLogger(__name__)


def from_rules(
    start: Any,
    actions: Iterable[Hashable] | Callable[[Any], Iterable[Hashable]],
    step: Callable[[Any, Any], Law],
    *,
    discount: float = 0.99,
    reward: Callable[[Any, Any], float] | None = None,
    state_reward: Callable[[Any], float] | None = None,
    terminal: Callable[[Any], bool] | Iterable[Hashable] | None = None,
    states: Iterable[Hashable] = (),
    costs: bool = False,
    max_states: int = 2_000_000,
) -> MDP:
    """Explore outward from `start`, which is a state or a mapping from states to chances.

    Rewards of all three kinds add up. A state without actions is terminal, and is worth its `state_reward`.

    Parameters
    ----------
    actions
        The same for all states, or a function of the state.
    step : (state, action) -> {next state: chance}, or a list of (next state, reward, chance)
    reward : (state, action) -> float
    terminal
        The states where the process ends, or a function that tells them.
    states
        States to include, in this order, even if `start` does not lead to them.
    max_states
        Rules that lead to more states are refused. In a large model, so are five times as many pairs of a state and
        an action, and ten times as many outcomes.

    Examples
    --------
    >>> from_rules(0, ["roll"], lambda n, _: [(n + 1, 1, 0.5), (n, 0, 0.5)], terminal=lambda n: n == 3)
    MDP(4 states, 1 actions, discount=0.99)
    """
    states = list(states)
    start = dict(start.items()) if hasattr(start, "items") else start
    if not isinstance(start, Mapping | Hashable):
        raise InputError(f"start must be a state, or a mapping from states to chances, not {start!r}")
    is_terminal = terminal if callable(terminal) else _terminal_states(terminal, states).__contains__
    fixed = None if callable(actions) else _distinct(actions, "the list of actions")
    found = list(dict.fromkeys([*states, *(start if isinstance(start, Mapping) else [start])]))
    numbers = {state: number for number, state in enumerate(found)}
    action_numbers = {action: number for number, action in enumerate(fixed or ())}
    firsts, chosen, starts, own_rewards = [0], [], [0], []
    listed: list[tuple[Any, int, Any]] = []
    most_states = min(max_states, max(_OUTCOMES_A_STATE * max_states // len(fixed or [None]), 100_000))
    next_look = _OUTCOMES_BETWEEN_NOTICES
    for state in found:
        own_rewards.append(state_reward(state) if state_reward else 0.0)
        options = [] if is_terminal(state) else _distinct(actions(state), state) if callable(actions) else fixed
        for action in sorted(options or (), key=lambda each: action_numbers.setdefault(each, len(action_numbers))):
            own, extra = own_rewards[-1], reward(state, action) if reward else 0.0
            for successor, bonus, chance in _triples(step(state, action), state, action):
                if chance != 0:
                    if (number := numbers.setdefault(successor, len(found))) == len(found):
                        found.append(successor)
                    paid = _sum(own, extra, bonus) if own and extra and bonus else own + extra + bonus
                    listed.append((chance, number, paid))
            chosen.append(action_numbers[action])
            starts.append(len(listed))
        if not options:
            chosen.append(-1)
            starts.append(len(listed))
        firsts.append(len(chosen))
        if len(found) > most_states or len(listed) > next_look:
            _check_growth(len(found), most_states, len(listed), max_states)
            next_look += _OUTCOMES_BETWEEN_NOTICES
    chances, successors, rewards = checks.numbers(listed, "chances and rewards").reshape(-1, 3).T.copy()
    return MDP._assemble(
        Labels("state", len(found), found),
        Labels("action", len(action_numbers), action_numbers),
        np.array(firsts),
        np.array(chosen),
        Outcomes(np.array(starts), chances, successors.astype(np.intp), rewards, np.zeros(len(listed), np.bool_)),
        checks.numbers(own_rewards, "state rewards"),
        discount=discount,
        costs=costs,
        start=start if isinstance(start, Mapping) else {start: 1},
    )


def _check_growth(states: int, most_states: int, outcomes: int, max_states: int) -> None:
    remedy = "raise max_states if they do end, and there is memory for them"
    if states > most_states:
        raise InputError(f"the rules lead to more than {most_states:,} states; {remedy}")
    if outcomes > 2 * _OUTCOMES_A_STATE * max_states:
        raise InputError(f"the rules lead to more than {2 * _OUTCOMES_A_STATE * max_states:,} outcomes; {remedy}")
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
        rows = [tuple(row) for row in (law.items() if hasattr(law, "items") else law)]
        triples = [row if len(row) != 2 else (row[0], 0, row[1]) for row in rows]
        hash(tuple(row[0] for row in rows))
        return [(successor, float(bonus), float(chance)) for successor, bonus, chance in triples]
    except (TypeError, ValueError, IndexError):
        pass
    raise InputError(
        f"state {state!r}, action {action!r}: give {{next state: chance}} or a list of "
        f"(next state, reward, chance), with states that can be hashed, not {law!r}"
    )


def from_outcomes(
    table: Mapping[tuple[Any, Any], Law] | Iterable[tuple[Any, Any, Law]],
    *,
    discount: float = 0.99,
    costs: bool = False,
    start: Any = None,
) -> MDP:
    """From a table of p(s', r | s, a): ``{(state, action): [(next state, reward, chance), ...]}``.

    A list of (state, action, outcomes) does too. States with no entry are terminal.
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


def from_grid(
    grid: Grid | str,
    *,
    terminal: Mapping[Point, float] | None = None,
    reward: float | ArrayLike = -0.04,
    slip: float = 0.2,
    discount: float = 0.99,
    start: Any = None,
) -> MDP:
    """A walk north, east, south or west. States are the points ``(x, y)``, and walking into a wall stays put.

    Parameters
    ----------
    terminal
        The value of each point where the walk ends.
    reward
        For each step, by the cell that it starts from: one number, or a (height, width) array.
    slip
        The chance of going sideways instead, half to each side.
    """
    grid, slip = Grid.of(grid), checks.fraction(slip, "slip")
    if terminal is not None and not hasattr(terminal, "items"):
        raise InputError("terminal must give each point its value, as in {(3, 0): 1}")
    n, given = grid.n_cells, inputs.array(reward, [Labels("row", grid.height), Labels("column", grid.width)], "reward")
    if given.shape not in ((), grid.is_open.shape):
        raise InputError(f"reward must be one number or have shape {grid.is_open.shape}, not {given.shape}")
    rewards = np.broadcast_to(given, grid.is_open.shape)[grid.is_open]
    ends = np.zeros(n, np.bool_)
    for point, value in () if terminal is None else terminal.items():
        cell = grid.cell(point, "the terminal point")
        rewards[cell], ends[cell] = value, True
    targets = np.where(grid.neighbours < 0, np.arange(n)[:, None], grid.neighbours).astype(np.int32)
    chances = np.tile([1 - slip, slip / 2, slip / 2], n)
    starts = np.arange(0, 3 * n + 1, 3, dtype=np.int32)
    transitions = [
        sparse.csr_array((chances, targets[:, [way, way - 1, (way + 1) % 4]].ravel(), starts), (n, n))
        for way in range(4)
    ]
    return MDP(transitions, rewards, discount, terminal=ends, start=start, states=grid.labels, actions=DIRECTIONS)


def from_gymnasium(env: Any, *, discount: float = 0.99) -> MDP:
    """From a toy-text environment's table ``P``. A transition that says `terminated` ends the process.

    A wrapper that may change rewards, observations, actions or endings is refused, since ``P`` knows nothing of it.
    """
    inner = env
    while inner is not getattr(inner, "unwrapped", inner):
        kind = type(inner)
        if kind.__name__ not in _WATCHERS or kind.__module__.partition(".")[0] not in ("gymnasium", "gym"):
            raise InputError(
                f"the wrapper {kind.__name__} may change the environment in ways that its table P does not show; "
                "pass `env.unwrapped` for the bare model, or describe the wrapped one with from_rules"
            )
        inner = inner.env
    if not hasattr(inner, "P"):
        raise InputError(f"{type(inner).__name__} has no table of transitions (P), so it cannot become an MDP")
    if getattr(inner, "fickle_passenger", False):
        raise InputError("the table P does not show a fickle passenger; make the taxi without one")
    try:
        table, n, width = inner.P, len(inner.P), max(len(inner.P[state]) for state in range(len(inner.P)))
        laws = [table[state][action] for state in range(n) for action in range(width)]
        chances, successors, rewards, ends = checks.finite([each for law in laws for each in law], "P").T.copy()
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(
            "P must give a list of (probability, next state, reward, terminated) for each state and action, "
            f"numbered from 0 ({error})"
        ) from None
    successors = np.where(successors % 1 == 0, successors.clip(-1, n), -1)
    outcomes = Outcomes(np.cumsum([0, *map(len, laws)]), chances, successors.astype(np.intp), rewards, ends > 0)
    return MDP._assemble(
        Labels("state", n),
        Labels("action", width),
        np.arange(n + 1) * width,
        np.tile(np.arange(width), n),
        outcomes,
        np.zeros(n),
        discount=discount,
        costs=False,
        start=getattr(inner, "initial_state_distrib", None),
    )


def never_ending(mdp: MDP) -> MDP:
    """A model with the same values and no terminal states, for tools that know none.

    If `mdp` can end, it gains a last state, "end", that pays nothing for ever. In a terminal state every action
    pays that state's value, and leads there.
    """
    if not checked(mdp)._pairs.can_end:
        return mdp
    pairs = mdp._pairs.never_ending()
    last = len(mdp._pair_actions)
    rows = np.vstack([mdp._by_action(np.arange(last), -1), np.full(mdp.n_actions, last)])
    rows[:-1][mdp.terminal] = mdp._pairs.firsts[:-1][mdp.terminal, None]
    endless = MDP(
        [pairs.matrix[own] for own in rows.T],
        mdp._sign * pairs.rewards[rows],
        mdp.discount,
        available=rows >= 0,
        costs=mdp.costs,
        start=np.append(mdp.start, 0),
        states=mdp.states.and_one_more("end"),
        actions=mdp.actions,
    )
    doubts = None if pairs.doubts is None else pairs.doubts[rows[rows >= 0]]
    endless._pairs = replace(endless._pairs, doubts=doubts, merged=pairs.merged)
    return endless
