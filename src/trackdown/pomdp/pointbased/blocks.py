"""Sets of states that beliefs stay within.

Where part of the state is observed, such as a robot's own square, each belief covers only a few states.
Alpha vectors that are kept for just those are hundreds of times shorter. Nobody has to declare the sets: they
are found by following the start's states through every action and observation. Each lies within one of the model's
`Situations`, so its states have the same actions.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.pomdp.model import POMDP
from trackdown.pomdp.situations import arrivals, distances_from_start

_SMALL = 64
_MOST_VISITS = 40


class Blocks(NamedTuple):
    """Block k has the states ``members[firsts[k]:firsts[k + 1]]``; a state's place there is its *slot*.

    Under action a it has the *edges* from ``edge_firsts[k * actions + a]`` on, one for each observation that
    can follow. An edge leads to a block, and its entries list who can emit its observation, with what likelihood.
    Block k holds opening k. Members and entries are in the order of their states' `distances` from the start.
    """

    firsts: Ints
    members: Array
    edge_firsts: Ints
    targets: Ints
    observations: Ints
    entry_firsts: Ints
    states: Array
    slots: Array
    likelihoods: Floats
    distances: Floats


class _Edges(NamedTuple):
    """Each edge's action, observation, target and number of entries; then each entry's state and likelihood."""

    actions: Ints
    observations: Ints
    targets: Ints
    sizes: Ints
    states: Array
    likelihoods: Floats


class _Finder:
    """The blocks so far, as `sets` of states. Those that have grown are `waiting` for their edges to be listed."""

    def __init__(self, model: POMDP) -> None:
        self.sets: list[set[int]] = []
        self.waiting: deque[int] = deque()
        self.size = 0
        self._model = model
        self._situations: list[int] = []
        self._first_blocks: dict[int, int] = {}
        self._holders: dict[int, list[int]] = defaultdict(list)
        self._homes: dict[tuple[int, bytes], int] = {}
        self._room = 30 * model.n_states + 10_000

    def home(self, states: Array, situation: int) -> int:
        """A block that holds these states and not many more; made or grown if need be."""
        key = situation, states.tobytes()
        if key in self._homes:
            return self._homes[key]
        listed = states.tolist()
        wanted = set(listed)
        near = [k for k in {*self._holders[listed[0]], *self._holders[listed[-1]]} if self._situations[k] == situation]
        largest = max(2 * len(wanted), len(wanted) + _SMALL)
        options = [(len(wanted - self.sets[k]), len(self.sets[k]), k) for k in near if len(self.sets[k]) <= largest]
        missing, _, block = min(options, default=(len(wanted), 0, 0))
        if 2 * missing > len(wanted):
            # Blocks can overlap, and so multiply without end. Out of room, the situation's first takes the rest.
            first = self._first_blocks.setdefault(situation, len(self.sets))
            block = len(self.sets) if self.size < self._room else first
        if block == len(self.sets):
            self.sets.append(set())
            self._situations.append(situation)
        self.grow(block, wanted)
        self._homes[key] = block
        return block

    def grow(self, block: int, wanted: set[int]) -> None:
        """Add states to a block."""
        new = wanted - self.sets[block]
        self.sets[block] |= new
        self.size += len(new)
        for state in new:
            self._holders[state].append(block)
        if new and block not in self.waiting:
            self.waiting.append(block)

    def fill(self, block: int) -> None:
        """Give a block all the states that it could ever hold."""
        own = self._model._situations.members[self._situations[block]]
        self.grow(block, {*own.tolist(), *np.flatnonzero(self._model.terminal).tolist()})

    def edges(self, block: int) -> _Edges:
        """Follow a block's states through every action and observation."""
        model, situation = self._model, self._situations[block]
        states, offered = np.array(sorted(self.sets[block])), np.flatnonzero(model._situations.offers[situation])
        found = arrivals(model, np.tile(states, len(offered)), np.repeat(offered, len(states)), situation)
        steps, supports = found.by_step()
        targets = np.array(list(map(self.home, supports, model._situations.after(steps).tolist())))
        choices, observations = np.divmod(steps, len(model.observations))
        sizes = np.array(list(map(len, supports)))
        reached = found.states.astype(np.uint32)
        return _Edges(choices % model.n_actions, observations, targets, sizes, reached, found.likelihoods)


def find_blocks(model: POMDP, check_size: Callable[[int, int], None]) -> Blocks:
    """The blocks that the start can lead to. `check_size` hears of their members and entries as those grow."""
    check_size(int(np.count_nonzero(model.start)), 0)
    finder = _Finder(model)
    situations = model._situations.after(-1 - np.arange(len(model.openings)))
    for states, situation in zip(model.openings._members, situations.tolist(), strict=True):
        finder.home(states, situation)
    found: dict[int, _Edges] = {}
    visits: Counter[int] = Counter()
    entries = 0
    while finder.waiting:
        block = finder.waiting.popleft()
        visits[block] += 1
        # A block that creeps along a corridor, a few states a visit, would take quadratic time.
        if visits[block] == _MOST_VISITS:
            finder.fill(block)
        check_size(finder.size, entries)
        if block in found:
            entries -= len(found[block].states)
        found[block] = finder.edges(block)
        entries += len(found[block].states)
    check_size(finder.size, entries)
    return _laid_out(model, finder.sets, [found.pop(block) for block in range(len(found))])


def _laid_out(model: POMDP, sets: list[set[int]], by_block: list[_Edges]) -> Blocks:
    """Empties `by_block` as it goes, to save memory."""
    distances = distances_from_start(model)
    by_rank = np.argsort(distances, kind="stable").astype(np.uint32)
    ranks = np.argsort(by_rank)
    member_ranks = [np.sort(ranks[list(each)]) for each in sets]
    edge_rows = np.concatenate([block * model.n_actions + each.actions for block, each in enumerate(by_block)])
    entry_firsts = np.append(0, np.cumsum(np.concatenate([each.sizes for each in by_block]))).astype(np.intp)
    blocks = Blocks(
        firsts=np.cumsum([0, *map(len, sets)], dtype=np.intp),
        members=by_rank[np.concatenate(member_ranks)],
        edge_firsts=np.searchsorted(edge_rows, np.arange(len(sets) * model.n_actions + 1)),
        targets=np.concatenate([each.targets for each in by_block], dtype=np.intp),
        observations=np.concatenate([each.observations for each in by_block], dtype=np.intp),
        entry_firsts=entry_firsts,
        states=np.empty(entry_firsts[-1], np.uint32),
        slots=np.empty(entry_firsts[-1], np.uint32),
        likelihoods=np.empty(entry_firsts[-1]),
        distances=distances,
    )

    n = model.n_states
    member_keys = np.concatenate([block * n + each for block, each in enumerate(member_ranks)])
    end = entry_firsts[-1]
    while by_block:
        edges = by_block.pop()
        own, end = slice(end - len(edges.states), end), end - len(edges.states)
        order = np.argsort(np.repeat(np.arange(len(edges.sizes)) * n, edges.sizes) + ranks[edges.states], kind="stable")
        homes = np.repeat(edges.targets, edges.sizes)
        blocks.states[own] = edges.states[order]
        blocks.slots[own] = np.searchsorted(member_keys, homes * n + ranks[blocks.states[own]]) - blocks.firsts[homes]
        blocks.likelihoods[own] = edges.likelihoods[order]
    return blocks
