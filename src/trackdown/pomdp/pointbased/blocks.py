"""Sets of states that beliefs stay within.

Where part of the state is observed, such as a robot's own square, each belief covers only a few states.
Vectors that are kept for just those are hundreds of times shorter. Nobody has to declare the sets: they are
found by following the start's states through every action and observation.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.pomdp.model import POMDP
from trackdown.pomdp.rows import row_entries

_SMALL = 64
_MOST_VISITS = 40


class Blocks(NamedTuple):
    """Block k has the states ``members[firsts[k]:firsts[k + 1]]``; a state's place there is its *slot*.

    Under action a it has the *edges* from ``edge_firsts[k * actions + a]`` on, one for each observation that
    can follow. An edge leads to a block, and its entries list who can emit its observation, with what chance.
    Block 0 holds the start.
    """

    firsts: Ints
    members: Array
    edge_firsts: Ints
    targets: Ints
    observations: Ints
    entry_firsts: Ints
    states: Array
    slots: Array
    chances: Floats


class _Finder:
    def __init__(self, model: POMDP) -> None:
        self.model, self.sets = model, list[set[int]]()
        self.holders: dict[int, list[int]] = defaultdict(list)
        self.waiting = deque[int]()
        self.known = dict[bytes, int]()
        self.size = 0
        self.room = 30 * model.mdp.n_states + 10_000

    def home(self, states: Array) -> int:
        """A block that holds these states and not many more; made or grown if need be."""
        if (key := states.tobytes()) not in self.known:
            listed = states.tolist()
            wanted = set(listed)
            near = sorted({*self.holders[listed[0]], *self.holders[listed[-1]]})
            limit = max(2 * len(wanted), len(wanted) + _SMALL)
            # Blocks can overlap, and so multiply without end. Out of room, the start's takes what is left.
            options = [(len(wanted - self.sets[k]), len(self.sets[k]), k) for k in near if len(self.sets[k]) <= limit]
            missing, _, block = min(options, default=(len(wanted), 0, 0))
            if 2 * missing > len(wanted):
                block = len(self.sets) if self.size < self.room else 0
            self.grow(block, wanted)
            self.known[key] = block
        return self.known[key]

    def grow(self, block: int, wanted: set[int]) -> None:
        """Add states to a block, or start the next one."""
        self.sets += [set()] * (block == len(self.sets))
        if new := wanted - self.sets[block]:
            self.sets[block] = self.sets[block] | new
            self.size += len(new)
            for state in new:
                self.holders[state].append(block)
            self.waiting += [block] * (block not in self.waiting)

    def edges(self, block: int) -> tuple[Array, ...]:
        """Each edge's action, observation, target and size; then each entry's state and chance."""
        model = self.model
        n = self.model.mdp.n_states
        width = self.model.mdp.n_actions
        rows = (np.array(sorted(self.sets[block]))[:, None] * width + np.arange(width)).ravel()
        owners, entries = row_entries(model.moves.indptr, rows)
        reached = np.unique(rows[owners] % width * n + model.moves.indices[entries])
        owners, entries = row_entries(model.emissions.indptr, reached)
        keys = reached[owners] // n * len(model.observations) + model.emissions.indices[entries]
        order = np.argsort(keys, kind="stable")
        states = reached[owners][order] % n
        keys, firsts, sizes = np.unique(keys[order], return_index=True, return_counts=True)
        targets = np.array([self.home(states[first:end]) for first, end in pairwise([*firsts.tolist(), len(states)])])
        return *np.divmod(keys, len(model.observations)), targets, sizes, states, model.emissions.data[entries][order]


def find_blocks(model: POMDP, check_size: Callable[[int, int], None]) -> Blocks:
    """The blocks that the start can lead to. `check_size` hears of their members and entries as those grow."""
    check_size(int(np.count_nonzero(model.start)), 0)
    finder = _Finder(model)
    found: dict[int, tuple[Array, ...]] = {}
    entries = 0
    n = model.mdp.n_states
    width = model.mdp.n_actions
    finder.home(np.flatnonzero(model.mdp.start))
    visits = Counter[int]()
    while finder.waiting:
        visits[block := finder.waiting.popleft()] += 1
        # A block that creeps along a corridor, a few states a visit, would take quadratic time.
        if visits[block] == _MOST_VISITS:
            finder.grow(block, set(range(n)))
        check_size(finder.size, entries)
        entries -= len(found[block][-1]) if block in found else 0
        found[block] = finder.edges(block)
        entries += len(found[block][-1])
    check_size(finder.size, entries)
    parts = [found[block] for block in range(len(found))]
    actions, observations, targets, sizes, states, chances = map(np.concatenate, zip(*parts, strict=True))
    owners = np.repeat(np.arange(len(parts)), [len(part[0]) for part in parts])
    members = np.concatenate([sorted(each) for each in finder.sets])
    firsts = np.cumsum([0, *map(len, finder.sets)])
    homes = np.repeat(targets, sizes)
    slots = (
        np.searchsorted(np.repeat(np.arange(len(parts)), np.diff(firsts)) * n + members, homes * n + states)
        - firsts[homes]
    )
    edge_firsts = np.searchsorted(owners * width + actions, np.arange(len(parts) * width + 1))
    return Blocks(
        firsts, members.astype(np.uint32), edge_firsts, targets, observations, np.append(0, np.cumsum(sizes)),
        states.astype(np.uint32), slots.astype(np.uint32), chances,
    )  # fmt: skip
