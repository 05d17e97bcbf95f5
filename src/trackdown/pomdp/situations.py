"""Check that an agent can always tell which actions it has, where states differ in theirs.

The *support* of a belief is the set of states that it holds. It follows from the start, the actions and the
observations alone, so the supports form a deterministic automaton: the subset construction. The agent can tell if the
states of each support offer the same actions. A terminal state fits with any other, since no choice matters there.

There can be exponentially many supports. So they are covered by *situations*: sets of states with the same actions,
such that an action and an observation lead from each into just one. The solver's policy graphs keep within these.
"""

import heapq
from collections import defaultdict
from itertools import count, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Array, Bools, Floats, Ints
from trackdown.core.errors import InputError
from trackdown.pomdp.rows import by_group, row_entries, steps_from

if TYPE_CHECKING:
    from trackdown.pomdp.model import POMDP

# A support is charged for its states and their moves, and some hundreds besides. In all it takes a few seconds.
_MOST_WORK, _WORK_A_SUPPORT = 100_000_000, 500


class Situations(NamedTuple):
    """The last is that of an episode which has ended.

    Attributes
    ----------
    members
        The states of each, without the terminal ones: those can be in any.
    offers : (situations, actions)
    steps, targets
        Each step ``(situation * actions + action) * observations + observation``, rising, and where it leads.
        The step ``-1 - k`` leads into opening k.
    """

    members: list[Ints]
    offers: Bools
    steps: Ints
    targets: Ints

    def after(self, steps: Ints) -> Ints:
        """Where some steps lead. One that is not listed reaches only terminal states."""
        targets = np.full(len(steps), len(self.offers) - 1)
        places = np.searchsorted(self.steps, steps)
        listed = places < len(self.steps)
        listed[listed] = self.steps[places[listed]] == steps[listed]
        targets[listed] = self.targets[places[listed]]
        return targets


class Arrivals(NamedTuple):
    """Each state that can be arrived in, with each observation that it can emit, in the order of their `steps`."""

    steps: Ints
    states: Ints
    likelihoods: Floats

    def by_step(self) -> tuple[Ints, list[Ints]]:
        """The distinct steps, and the states after each."""
        firsts = np.flatnonzero(np.diff(self.steps, prepend=-1))
        return self.steps[firsts], [self.states[i:j] for i, j in pairwise([*firsts.tolist(), len(self.steps)])]


def arrivals(model: "POMDP", states: Array, actions: Array, groups: Array | int = 0) -> Arrivals:
    """Follow pairs of a state and an action. A step is ``(group * actions + action) * observations + observation``."""
    transitions, emissions = model._transitions, model._emissions
    n_states, n_actions = model.n_states, model.n_actions
    owners, moves = row_entries(transitions.indptr, states * n_actions + actions)
    choices = (groups * n_actions + actions)[owners]
    choices, reached = np.divmod(_distinct(choices * n_states + transitions.indices[moves]), n_states)

    owners, entries = row_entries(emissions.indptr, choices % n_actions * n_states + reached)
    steps = choices[owners] * len(model.observations) + emissions.indices[entries]
    order = np.argsort(steps, kind="stable")
    return Arrivals(steps[order], reached[owners[order]], emissions.data[entries[order]])


def _distinct(numbers: Array) -> Array:
    """As `np.unique`, whose hashing takes many times as long on numbers that are nearly in order."""
    numbers = np.sort(numbers)
    return numbers[np.diff(numbers, prepend=-1) > 0]


def find_situations(model: "POMDP") -> Situations:
    """Refuse a model in which two states can look alike and differ in their actions."""
    if not model._restricted:
        nothing = np.empty(0, np.intp)
        return Situations([np.flatnonzero(~model.terminal)], np.ones((1, model.n_actions), np.bool_), nothing, nothing)
    menus = np.unique(np.packbits(model.mdp.available, axis=1), axis=0, return_inverse=True)[1].ravel()
    openings = {-1 - k: states[~model.terminal[states]] for k, states in enumerate(model.openings._members)}
    start = {step: states for step, states in reversed(openings.items()) if len(states)}
    for states in start.values():
        _check_alike(model, menus, states, "at the start")
    members, steps, targets = _by_menus(model, menus, start) or _by_supports(model, menus, start)
    offers = np.ones((len(members) + 1, model.n_actions), np.bool_)
    offers[:-1] = model.mdp.available[[each[0] for each in members]]
    return Situations([*members, np.empty(0, np.intp)], offers, steps, targets)


def _by_menus(model: "POMDP", menus: Ints, start: dict[int, Ints]) -> tuple[list[Ints], Ints, Ints] | None:
    """One situation for each *menu*, or set of actions; if a menu, an action and an observation tell the next."""
    if not start:
        return [], np.empty(0, np.intp), np.empty(0, np.intp)
    met = np.flatnonzero((distances_from_start(model) < np.inf) & ~model.terminal)
    groups = np.full(model.n_states, -1)
    groups[met] = np.unique(menus[met], return_inverse=True)[1]
    owners, actions = np.nonzero(model.mdp.available[met])
    steps, states, _ = arrivals(model, met[owners], actions, groups[met[owners]])
    going_on = ~model.terminal[states]
    steps = np.append(list(start), steps[going_on])
    targets = groups[np.append([each[0] for each in start.values()], states[going_on])]
    is_first = np.append(True, np.diff(steps) > 0)
    if np.diff(targets)[~is_first[1:]].any():
        return None
    return by_group(met, groups[met]), steps[is_first], targets[is_first]


def distances_from_start(model: "POMDP") -> Floats:
    """The fewest steps to each state; inf where there is no way."""
    moves = model._transitions
    rows = moves.data, moves.indices, moves.indptr[:: model.n_actions]
    return steps_from(sparse.csr_array(rows, (model.n_states,) * 2, copy=True), model.start > 0)


def _by_supports(model: "POMDP", menus: Ints, start: dict[int, Ints]) -> tuple[list[Ints], Ints, Ints]:
    """One situation for each support that lies within no earlier one. The largest go first, to cover the most."""
    members: list[Ints] = []
    sets: list[set[int]] = []
    holders: dict[int, list[int]] = defaultdict(list)
    targets: dict[int, int] = {}
    serial, work = count(), 0
    n_moves = np.diff(model._transitions.indptr[:: model.n_actions])
    waiting = sorted((-len(states), next(serial), step, states) for step, states in start.items())
    while waiting:
        _, _, step, support = heapq.heappop(waiting)
        held = set(support.tolist())
        candidates = min((holders[state] for state in held), key=len)
        targets[step] = next((k for k in candidates if held <= sets[k]), len(sets))
        work += 5 * (len(held) + len(candidates))
        if work > _MOST_WORK:
            raise InputError(
                "the states differ in their actions, and too many histories would have to be followed to be sure that "
                f"the agent can tell which it has (the limit is {_MOST_WORK // _WORK_A_SUPPORT:,} sets of possible "
                "states, and fewer if they are large); let each observation show that"
            )
        if targets[step] < len(sets):
            continue

        for state in held:
            holders[state].append(len(sets))
        for next_step, states in _next_supports(model, menus, support, len(sets)):
            heapq.heappush(waiting, (-len(states), next(serial), next_step, states))
            work += _WORK_A_SUPPORT + 5 * len(states)
        work += int(n_moves[support].sum()) // 4
        members.append(support)
        sets.append(held)
    steps = sorted(targets)
    return members, np.array(steps, np.intp), np.array([targets[step] for step in steps], np.intp)


def _next_supports(model: "POMDP", menus: Ints, support: Ints, situation: int) -> list[tuple[int, Ints]]:
    """Each step from a support after which the episode can go on, with the checked support that it leads to."""
    owners, actions = np.nonzero(model.mdp.available[support])
    steps, supports = arrivals(model, support[owners], actions, situation).by_step()
    found = []
    for step, states in zip(steps.tolist(), supports, strict=True):
        going_on = states[~model.terminal[states]]
        choice, observation = divmod(step, len(model.observations))
        when = (
            f"after {model.actions.describe(choice % model.n_actions)} and {model.observations.describe(observation)}"
        )
        _check_alike(model, menus, going_on, when)
        if len(going_on):
            found.append((step, going_on))
    return found


def _check_alike(model: "POMDP", menus: Ints, support: Ints, when: str) -> None:
    others = support[menus[support] != menus[support[:1]]]
    if not len(others):
        return
    available = model.mdp.available
    action = int((available[support[0]] != available[others[0]]).argmax())
    has, lacks = (support[0], others[0]) if available[support[0], action] else (others[0], support[0])
    raise InputError(
        f"{model.states.describe(has)} and {model.states.describe(lacks)} can look alike {when}, but only the first "
        f"has {model.actions.describe(action)}; let the agent tell them apart, or give both that action"
    )
