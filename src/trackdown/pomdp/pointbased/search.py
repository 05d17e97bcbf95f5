"""The state of one search: its memory, its housekeeping, and the policy that it has found."""

import numpy as np
from scipy import sparse

from trackdown.core.arrays import CSR, Array, Floats, Ints
from trackdown.pomdp.model import POMDP
from trackdown.pomdp.pointbased import _lower, _trials, _upper, initial
from trackdown.pomdp.pointbased import store as layout
from trackdown.pomdp.pointbased.allowance import Allowance
from trackdown.pomdp.pointbased.blocks import find_blocks
from trackdown.pomdp.pointbased.store import PAGE, Problem, Scratch, Store
from trackdown.pomdp.policy import Policy
from trackdown.pomdp.rows import row_entries

# The arrays of each pool, in the order of the kernels' counters.
_POOLS = (
    ("nodes", "q"), ("slots", "weights"), ("links",), ("vectors",), ("values",), ("successors",),
    ("pages", "page_members"), ("cells",), ("points",),
)  # fmt: skip
_CORNER_STATES = 2000
_SAME_CORNERS = np.empty(0)


class Search:
    """Both bounds are true after every call, and an interruption between or within them spoils nothing."""

    def __init__(self, model: POMDP, horizon: int | None, gap: float, megabytes: float) -> None:
        mdp, self.model, self.horizon = model.mdp, model, horizon
        self._allowance = Allowance(model, horizon, megabytes)
        self.blocks = blocks = find_blocks(model, self._allowance.check)
        blind, self._floor = initial.lower_vectors(model, horizon)
        informed = initial.upper_vectors(model, horizon)
        rewards = mdp._pairs.rewards.reshape(mdp.n_states, -1)
        sizes = np.abs(informed.max(axis=2)).max(axis=0) + np.abs(rewards.max(axis=1))
        noise = layout.ROUNDING * np.maximum(sizes, 1e-280)
        self.problem = Problem(mdp.discount, int(horizon is not None), noise, rewards, CSR.of(model.moves), informed)
        self._steps = min(horizon or np.inf, 1 / (1 - mdp.discount) if mdp.discount < 1 else np.inf)
        self._gross_gain = max(float(rewards.max()), 1e-280) * self._steps
        # A gain in some rare or unreachable state must not set the precision of all others.
        if layout.ROUNDING * self._steps * self._gross_gain > 1e-3 * gap:
            self._gross_gain = initial.gross_gain(model, horizon)
        widest = int(np.diff(blocks.firsts).max())
        edges = int(np.diff(blocks.edge_firsts[:: mdp.n_actions]).max())
        self._needs = np.array([1, widest, edges, 1, widest, edges, 1, PAGE * widest, 2])
        self._depths = 8
        self._most_depths = horizon or layout.MAX_DEPTH
        self._scratch = Scratch(
            np.zeros(mdp.n_states), np.zeros(widest), np.zeros(mdp.n_states), np.zeros(widest + 4, np.uint32),
            np.zeros(widest + 4, np.uint32), np.zeros(widest + 4), np.zeros(PAGE), np.zeros(self._most_depths, np.intp),
        )  # fmt: skip
        self.store = self._first_store(blind)
        self._tidy_at = 64
        states = blocks.members[: blocks.firsts[1]]
        self._node_at(0, np.flatnonzero(mdp.start[states]), mdp.start[mdp.start > 0])
        # This changes nothing yet, but has the kernel compiled before the user's time limit starts to run.
        _upper.prune_points(blocks, self.problem, self.store, self._scratch, _SAME_CORNERS)

    def _first_store(self, blind: Floats) -> Store:
        """One vector for each shelf and action: that action, again and again."""
        blocks = self.blocks
        layers, _, width = blind.shape
        count = len(self.blocks.firsts) - 1
        vectors = np.zeros(layers * count * width, layout.VECTOR)
        vectors["shelf"], vectors["action"] = np.divmod(np.arange(len(vectors)), width)
        layer, block = np.divmod(vectors["shelf"], count)
        owners, members = row_entries(blocks.firsts, block)
        values = blind[layer[owners], blocks.members[members], vectors["action"][owners]]
        vectors["first"] = np.searchsorted(owners, np.arange(len(vectors)))
        owners, edges = row_entries(blocks.edge_firsts, block * width + vectors["action"])
        vectors["successor"] = np.searchsorted(owners, np.arange(len(vectors)))
        successors = ((layer[owners] + self.problem.stride) * count + blocks.targets[edges]) * width + vectors[
            "action"
        ][owners]
        counts = np.zeros(layout.COUNTS, np.intp)
        pages = -(-width // PAGE) * layers
        counts[[layout.VECTORS, layout.VALUES, layout.SUCCESSORS]] = len(vectors), len(values), len(successors)
        store = Store(
            counts, np.empty(0, layout.NODE), np.empty((0, 2, width)), np.empty(0, np.uint32), np.empty(0),
            np.empty(0, layout.LINK), vectors, values, successors.astype(np.int32),
            np.empty(pages * count, layout.PAGE_HEAD), np.empty((pages * count, PAGE), np.int32),
            np.empty(pages * PAGE * len(blocks.members)), np.empty(0, layout.POINT), np.full(layers * count, -1),
            np.full(layers * count, -1), self.problem.informed.max(axis=2), np.zeros(2**18, np.int32),
        )  # fmt: skip
        _lower.shelve_all(blocks, store, np.arange(len(vectors)))
        self._first_vectors = len(vectors)
        return store

    @property
    def rounding(self) -> float:
        """How far rounding can have moved the start's bounds.

        Each backup errs by a share of all that its plan gains and loses, and the errors add up over the steps that
        still count. What it loses is what it gains less its value, so actions that no good plan takes play no part.
        """
        turnover = 2 * self._gross_gain - float(self.store.nodes[0]["lower"])
        backups = self.horizon or self.store.counts[layout.CHANGES] + initial.MOST_SWEEPS
        return layout.ROUNDING * float(min(self._steps, backups)) * abs(turnover)

    @property
    def bounds(self) -> tuple[float, float]:
        """On the start's optimal reward."""
        root, rounding = self.store.nodes[0], self.rounding
        return float(root["lower"] - rounding), float(max(root["upper"], root["lower"]) + rounding)

    @property
    def megabytes(self) -> float:
        """In use, with room for the largest pool to be copied as it grows."""
        sizes = [
            used * sum(getattr(self.store, name).strides[0] for name in names)
            for used, names in zip(self.store.counts, _POOLS, strict=False)
        ]
        return float(self._allowance.tables + sum(sizes) + max(sizes)) / 1e6

    def _make_room(self, backups: int) -> Ints:
        """Grow the pools to take so many more backups. Returns how far each may fill before that no longer holds."""
        grown = {}
        wanted = self.store.counts[: layout.POOLS] + 2 * backups * self._needs
        for size, names in zip(wanted, _POOLS, strict=True):
            for name in names if len(getattr(self.store, names[0])) < size else ():
                old = getattr(self.store, name)
                grown[name] = np.empty((2 * size, *old.shape[1:]), old.dtype)
                used = self.store.counts[_POOLS.index(names)]
                grown[name][:used] = old[:used]
        self.store = self.store._replace(**grown)
        return np.asarray([len(getattr(self.store, names[0])) for names in _POOLS] - backups * self._needs, np.intp)

    def _node_at(self, shelf: int, slots: Array, weights: Array) -> int:
        self._make_room(2)
        scratch, size = self._scratch, len(slots)
        scratch.slots[:size], scratch.weights[:size] = slots, weights
        scratch.states[:size] = self.blocks.members[self.blocks.firsts[shelf] + slots]
        return _trials.back_up(self.blocks, self.problem, self.store, scratch, shelf, size)

    def advance(self, gap: float, work: int) -> bool:
        """Search for about `work` machine cycles. Returns False if nothing can be improved any more."""
        counts = self.store.counts
        limits = self._make_room(self._depths + 1)
        before = counts[layout.CHANGES]
        depths = min(self._depths, self._most_depths)
        deepest = _trials.run_trials(self.blocks, self.problem, self.store, self._scratch, gap, work, limits, depths)
        if counts[layout.VECTORS] - self._first_vectors + counts[layout.SERIAL] > self._tidy_at:
            self._tidy()
        if deepest == depths < self._most_depths:
            self._depths = min(self._depths * 3 // 2, self._most_depths)
            return True
        return bool(counts[layout.CHANGES] > before)

    def _in_use(self) -> Ints:
        """The vectors that are some node's best, and those of the start, so that no shelf is empty."""
        return np.union1d(
            self.store.nodes["best"][: self.store.counts[layout.NODES]].clip(0), np.arange(self._first_vectors)
        )

    def _tidy(self) -> None:
        """Vectors that leave the shelves stay in the store, because plans that are kept depend on them."""
        blocks, counts = self.blocks, self.store.counts
        self._tidy_at = 1.3 * (counts[layout.VECTORS] - self._first_vectors + counts[layout.SERIAL]) + 64
        _upper.prune_points(blocks, self.problem, self.store, self._scratch, _SAME_CORNERS)
        if self.horizon is None and len(blocks.members) <= min(_CORNER_STATES, counts[layout.SERIAL] / 16):
            corners = self.store.corners.copy()
            for place, block in enumerate(
                np.repeat(np.arange(len(blocks.firsts) - 1), np.diff(blocks.firsts)).tolist()
            ):
                node = self._node_at(block, np.array([place - blocks.firsts[block]]), np.ones(1))
                corners[0, blocks.members[place]] = min(
                    corners[0, blocks.members[place]], self.store.nodes[node]["upper"]
                )
            _upper.prune_points(blocks, self.problem, self.store, self._scratch, corners[0])
        _lower.shelve_all(blocks, self.store, self._in_use())

    def policy(self) -> Policy:
        """The start's plan, each node's best, and all that those depend on."""
        blocks = self.blocks
        store = self.store
        mdp = self.model.mdp
        total = self.store.counts[layout.VECTORS]
        root = store.nodes[0]["best"]
        bests = np.unique(store.nodes["best"][: store.counts[layout.NODES]])
        order = np.empty(total, np.intp)
        stand_ins = np.full(total, -1)
        roots = np.append(root, bests[(bests >= 0) & (bests != root)])
        order[: len(roots)] = roots
        order = order[: _lower.needed_vectors(blocks, self.problem, store, order, len(roots), stand_ins)]
        numbers = np.zeros(total, np.int32)
        plans = store.vectors[order]
        numbers[order] = np.arange(1, len(order) + 1)
        steps, block = np.divmod(plans["shelf"], len(blocks.firsts) - 1)

        owners, members = row_entries(blocks.firsts, block)
        states = blocks.members[members].astype(np.int32)
        values = store.values[plans["first"][owners] + members - blocks.firsts[block][owners]]
        vectors = sparse.csr_array(
            (values, states, np.searchsorted(owners, np.arange(len(plans) + 1))), (len(plans), mdp.n_states)
        )
        rows = block * mdp.n_actions + plans["action"]
        owners, edges = row_entries(blocks.edge_firsts, rows)
        owners, edges = (each[steps[owners] + 1 != self.horizon] for each in (owners, edges))
        later = store.successors[plans["successor"][owners] + edges - blocks.edge_firsts[rows][owners]]
        links = numbers[stand_ins[later]], (owners, blocks.observations[edges])
        successors = sparse.csr_array(links, (len(plans), len(self.model.observations)))
        return Policy(self.model, vectors, self._floor, plans["action"].copy(), steps, successors, self.horizon)
