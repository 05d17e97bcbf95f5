"""One search: rounds in which the trials find leaves, and the model expands them."""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from trackdown.core.arrays import Array, Bools, Floats, Ints, kernel_array
from trackdown.pomdp.online.bounds import Bounds
from trackdown.pomdp.online.despot import advance, back_up_all
from trackdown.pomdp.online.expansion import Batch, Stepped, add_children, add_edges, set_bounds
from trackdown.pomdp.online.hope import Hope
from trackdown.pomdp.online.model import GenerativeModel
from trackdown.pomdp.online.packing import keys, pack, unpack
from trackdown.pomdp.online.rollouts import with_a_choice
from trackdown.pomdp.online.tree import Trials, bytes_used, planted, root_edges, with_room

Reason: TypeAlias = Literal["seconds", "simulations", "memory", "solved"]

_TRIALS_AT_ONCE = 64
# Enough to repay a call of the model, and few enough to stay in the processor's cache.
_ROWS_A_ROUND = 8192
# With discount 1, of two ways to one reward the search must take the shorter, or it could put it off for ever.
_HIGHEST_DISCOUNT = 1 - 1e-13
# Where moves are random, a node is expanded with at least so many particles, and this share of the scenarios.
_FEWEST_PARTICLES, _LEAST_SHARE = 32, 0.125
_SOLVED_GAP = 1e-9


class Budget(NamedTuple):
    """When a search must stop. The deadline is on the clock."""

    clock: Callable[[], float]
    deadline: float
    simulations: float
    bytes: float


class Task(NamedTuple):
    """What a search is for. `steps` are left to go, and the root may take only the actions `offered`."""

    model: GenerativeModel
    bounds: Bounds
    steps: int
    offered: Bools | bool
    rng: np.random.Generator


class Search:
    """A tree over the scenarios that begin in `states`, and its growth. `room` is as for `planted`."""

    def __init__(self, task: Task, states: Array, room: tuple[int, ...]) -> None:
        model, bounds, steps, offered, rng = task
        self.model, self.bounds, self.steps, self._rng = model, bounds, steps, rng
        depth = min(steps, bounds.depth)
        self.discount = min(model.discount, _HIGHEST_DISCOUNT)
        discounts = self.discount ** np.arange(depth + 1.0)
        # A lone scenario would foresee every random move. Copies with their own luck do not.
        fewest = (
            min(max(_FEWEST_PARTICLES, int(_LEAST_SHARE * len(states))), len(states)) if bounds.moves_at_random else 1
        )
        self.tree = planted(pack(states), discounts, fewest, room)
        self._luck = int(rng.integers(2**63))
        paths = np.empty((_TRIALS_AT_ONCE, depth + 1), np.int32)
        self._trials = Trials(paths, np.zeros(_TRIALS_AT_ONCE, np.intp), np.empty(_TRIALS_AT_ONCE, np.intp))
        self.simulations = 0
        self._hope = self._hope_met = bounds.hope
        self._bound(0, 0)
        root = np.zeros(1, np.intp)
        self._expand(root, len(states), with_a_choice(self._legal(root) & offered))
        back_up_all(self.tree)
        if bounds.upper is None and self._is_solved():
            # The default policy earns the best reward that is known. Only hoping for more can find a better one.
            self._hope_for(self._hope.raised())

    @property
    def scenarios(self) -> int:
        """How many scenarios the root has."""
        return int(self.tree.nodes[0]["particles"])

    @property
    def best_action(self) -> int:
        """The action with the best lower bound; and of those, with the best upper bound."""
        edges, default = root_edges(self.tree), self.tree.nodes[0]["default"]
        if self.model.discount == 1 and default > 0 and edges["lower"].max() <= default * (1 + _SOLVED_GAP):
            # To wait, and then follow the default policy, looks as good at every step and earns nothing.
            action = self.bounds.default_action(unpack(self.tree.words[:1].copy(), self.model._example), self._rng)
            if action is not None and action in edges["action"][edges["lower"] >= default * (1 - _SOLVED_GAP)]:
                return action
        return int(edges["action"][np.lexsort((-edges["upper"], -edges["lower"]))[0]])

    def hopes(self) -> Floats:
        """The upper bound of each edge of the root, with the steps beyond the search's depth counted too."""
        n_nodes, n_edges, _, _ = self.tree.used.item()
        tree = self.tree._replace(nodes=self.tree.nodes[:n_nodes].copy(), edges=self.tree.edges[:n_edges].copy())
        nodes, bounds = tree.nodes, self.bounds
        is_last = nodes["depth"] == len(tree.discounts) - 1
        leaves = np.flatnonzero(is_last if bounds.upper else nodes["edges"] == 0)
        if len(leaves):
            depths, counts = nodes["depth"][leaves].astype(np.intp), nodes["particles"][leaves]
            steps = bounds.steps_in_all(self.steps - depths)
            if bounds.upper is None:
                sums = counts * bounds.hope.values(steps, self.model.discount)
            else:
                states, starts = self._states_of(leaves)
                left = (self.steps - depths).repeat(counts)
                sums = np.add.reduceat(bounds.upper(states, left), starts).max(axis=1) * (steps > 0)
            nodes["upper"][leaves] = np.maximum(nodes["lower"][leaves], tree.discounts[depths] * sums)
            back_up_all(tree)
        return np.asarray(root_edges(tree)["upper"] / self.scenarios)

    def run(self, budget: Budget) -> Reason:
        """Grow the tree until the budget is spent, or the bounds meet."""
        reason = self._grow(budget)
        back_up_all(self.tree)
        return reason

    def _grow(self, budget: Budget) -> Reason:
        most_particles = max(_ROWS_A_ROUND // int(self.tree.nodes[0]["edges"]), 1)
        before, swept = budget.clock(), 0
        while True:
            now = budget.clock()
            if now + (now - before) > budget.deadline:
                return "seconds"
            if bytes_used(self.tree) > budget.bytes:
                return "memory"
            before = now
            # Early trials learn much from each other, so few start together.
            may_start = int(min(1 + self.simulations // 8, budget.simulations - self.simulations))
            leaves, particles, started = advance(self.tree, self._trials, may_start, most_particles)
            self.simulations += started
            if leaves:
                waiting = self._trials.leaves[:leaves]
                self._expand(waiting, particles, self._legal(waiting))
            nodes = self.tree.used.item()[0]
            if not leaves or nodes > 2 * swept:
                back_up_all(self.tree)
                swept = nodes
                if self._is_solved():
                    return "solved"
            if not leaves and self.simulations >= budget.simulations:
                return "simulations"

    def _is_solved(self) -> bool:
        root = self.tree.nodes[0]
        return bool(root["upper"] - root["lower"] <= _SOLVED_GAP * abs(root["lower"]))

    def _expand(self, leaves: Ints, particles: int, legal: Bools) -> None:
        model = self.model
        most = particles * len(model.actions)
        tree = self.tree = with_room(self.tree, most)
        words, uniforms = np.empty((most, tree.words.shape[1]), np.uint64), np.empty((most, model._draws or 0))
        batch = Batch(words, np.empty(most, np.intp), uniforms, np.empty(most, np.int32))
        rows = add_edges(tree, leaves, legal, self._luck, batch)

        noise = self._rng if model._draws is None else uniforms[:rows]
        outcomes = model._step(unpack(words[:rows], model._example), batch.actions[:rows], noise)
        self.bounds.hear(outcomes)

        first_node, _, _, first_particle = tree.used.item()
        seen = keys(outcomes.observations)
        stepped = Stepped(pack(outcomes.states), seen, outcomes.rewards, outcomes.ended, batch.scenarios)
        add_children(tree, leaves, stepped, np.empty(rows, np.intp))
        self._bound(first_node, first_particle)

    def _legal(self, leaves: Ints) -> Bools:
        """(leaves, actions): what is legal for all of a leaf's particles."""
        if self.model._is_legal is None:
            return np.ones((len(leaves), len(self.model.actions)), np.bool_)
        states, starts = self._states_of(leaves)
        return with_a_choice(kernel_array(np.logical_and.reduceat(self.model._legal(states), starts), np.bool_))

    def _states_of(self, nodes: Ints) -> tuple[Array, Ints]:
        """The particles of some nodes, and where each node's begin."""
        firsts, counts = (self.tree.nodes[field][nodes] for field in ("first_particle", "particles"))
        starts = np.cumsum(counts) - counts
        particles = np.arange(counts.sum()) + (firsts - starts).repeat(counts)
        return unpack(self.tree.words[particles], self.model._example), starts

    def _bound(self, first_node: int, first_particle: int) -> None:
        """Give the newest nodes their first bounds."""
        tree, bounds = self.tree, self.bounds
        nodes, _, _, particles = tree.used.item()
        if nodes > first_node:
            new = tree.nodes[first_node:nodes]
            steps = (self.steps - new["depth"].astype(np.intp)).repeat(new["particles"])
            # A copy, since a user's function may change what it is given.
            states = unpack(tree.words[first_particle:particles].copy(), self.model._example)
            upper = self._hoped(steps)[:, None] if bounds.upper is None else bounds.upper(states, steps)
            set_bounds(tree, first_node, bounds.lower(states, steps, self._rng), upper)
        if bounds.hope[1:] != self._hope_met[1:]:
            self._hope_met = bounds.hope
            self._hope_for(bounds.hope)

    def _hoped(self, steps: Ints) -> Floats:
        return self._hope.values(self.bounds.within_reach(steps), self.model.discount)

    def _hope_for(self, hope: Hope) -> None:
        """Bound all leaves again, since the rewards can be better than was thought."""
        self._hope = hope
        nodes = self.tree.nodes[: self.tree.used.item()[0]]
        is_open = (nodes["edges"] == 0) & (nodes["depth"] < len(self.tree.discounts) - 1)
        hopes = self._hoped(self.steps - nodes["depth"]) * self.tree.discounts[nodes["depth"]]
        nodes["upper"][is_open] = np.maximum(hopes * nodes["particles"], nodes["lower"])[is_open]
        back_up_all(self.tree)
