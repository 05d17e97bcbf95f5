"""One search by HSVI: its first bounds, the housekeeping between its trials, and the policy that it has found."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from trackdown.core.arrays import CSR, Array, Ints, Sparse, kernel_array
from trackdown.pomdp.model import POMDP
from trackdown.pomdp.pointbased import hsvi
from trackdown.pomdp.pointbased.allowance import Allowance
from trackdown.pomdp.pointbased.alpha_vectors import close_policy_graph
from trackdown.pomdp.pointbased.blocks import find_blocks
from trackdown.pomdp.pointbased.fast_informed_bound import MOST_SWEEPS, fast_informed_bound
from trackdown.pomdp.pointbased.mdp_bounds import blind_policies, gross_gain
from trackdown.pomdp.pointbased.pools import Pools
from trackdown.pomdp.pointbased.roots import Roots
from trackdown.pomdp.pointbased.sawtooth import lower_corners, prune_points
from trackdown.pomdp.pointbased.store import (
    ALPHA_VECTORS,
    CHANGES,
    FOLLOWS_POLICY,
    MAX_DEPTH,
    NODES,
    PENDING,
    ROUNDING,
    SERIAL,
    WORK,
    Problem,
    Store,
)
from trackdown.pomdp.pointbased.window import FEW_MEMBERS, window_for
from trackdown.pomdp.policies.policy import Policy, PolicyGraph
from trackdown.pomdp.rows import row_entries

_FIRST_DEPTH = 8
# Both bounds are pruned when their additions have grown by this factor, and by this many.
_PRUNING_GROWTH, _PRUNING_STEP = 1.3, 64


@dataclass
class _Slice:
    """A run of trials from one root, between two rounds of housekeeping."""

    root: int
    changes_before: int
    deepest: int = 0


class Search:
    """Both bounds are true after every call, and an interruption between or within them spoils nothing."""

    def __init__(self, model: POMDP, horizon: int | None, gap: float, megabytes: float) -> None:
        self._model, self._horizon = model, horizon
        self._allowance = Allowance(model, horizon, megabytes)
        blocks = find_blocks(model, self._allowance.check)
        blind, floor = blind_policies(model, horizon)
        fast_informed = fast_informed_bound(model, horizon)
        sizes = np.abs(fast_informed.max(axis=2)).max(axis=0) + np.abs(model._rewards.max(axis=1))
        self._most_depth = int(horizon or MAX_DEPTH)
        self._depth = min(_FIRST_DEPTH, self._most_depth)
        self._problem = Problem(
            blocks=blocks,
            window=window_for(blocks, self._depth),
            transitions=_by_action(model),
            rewards=kernel_array(model._rewards),
            discount=np.float64(model.discount),  # Unlike Python's, this float can be divided by when it is 0.
            has_horizon=horizon is not None,
            fast_informed=kernel_array(fast_informed),
            floor=kernel_array(floor),
            noise=ROUNDING * np.maximum(sizes, 1e-280),
        )

        self._steps_that_count = min(horizon or np.inf, 1 / (1 - model.discount) if model.discount < 1 else np.inf)
        self._gross_gain = max(float(model._rewards.max()), 1e-280) * self._steps_that_count
        # A gain in some rare or unreachable state must not set the precision of all others.
        if ROUNDING * self._steps_that_count * self._gross_gain > 1e-3 * gap:
            self._gross_gain = gross_gain(model, horizon)

        self._pools = Pools(self._problem, blind, self._most_depth)
        self._n_blind = int(self._store.counts[ALPHA_VECTORS])
        self._prune_at = _PRUNING_STEP
        self._roots = Roots(list(map(self._open, range(len(model.openings)))), model.openings.probabilities)

    def _open(self, opening: int) -> int:
        """Back up an opening's belief. Returns its node."""
        blocks, model = self._problem.blocks, self._model
        members = blocks.members[blocks.firsts[opening] : blocks.firsts[opening + 1]]
        slots = np.flatnonzero(np.isin(members, model.openings._members[opening]))
        return self._back_up(opening, slots, model.start[members[slots]] / model.openings.probabilities[opening])

    @property
    def _store(self) -> Store:
        return self._pools.store

    @property
    def rounding(self) -> float:
        """How far rounding can have moved the start's bounds.

        Each backup errs by a share of all that its policy gains and loses, and the errors add up over the steps that
        still count. What it loses is what it gains less its value, so actions that no good policy takes play no part.
        """
        turnover = 2 * self._gross_gain - self._roots.bounds(self._store.graph.nodes)[0]
        backups = self._horizon or self._store.counts[CHANGES] + MOST_SWEEPS
        return ROUNDING * float(min(self._steps_that_count, backups)) * abs(turnover)

    @property
    def bounds(self) -> tuple[float, float]:
        """On the start's optimal reward."""
        (lower, upper), rounding = self._roots.bounds(self._store.graph.nodes), self.rounding
        return lower - rounding, upper + rounding

    @property
    def megabytes(self) -> float:
        """All that is held besides the model."""
        return (self._allowance.tables + self._allowance.freed + self._pools.bytes) / 1e6

    @property
    def is_too_shallow(self) -> bool:
        """Whether the trials can go no deeper, while the bounds are much further apart than rounding explains."""
        lower, upper = self.bounds
        return self._horizon is None and self._depth == MAX_DEPTH and upper - lower > 1000 * self.rounding

    def advance(self, gap: float, work: int) -> bool:
        """Search for about `work` machine cycles. Returns False if nothing can be improved any more."""
        counts = self._store.counts
        if not counts[PENDING]:
            counts[WORK] = counts[FOLLOWS_POLICY] = 0
            self._slice = _Slice(self._roots.most_excess(self._store.graph.nodes, gap), int(counts[CHANGES]))
        root, pools = self._slice.root, self._pools.make_room(self._depth + 1)
        limits = hsvi.Limits(float(gap), int(work), self._depth, root, pools)
        self._slice.deepest = max(
            self._slice.deepest, hsvi.run_trials(self._problem, self._store, self._pools.scratch, limits)
        )
        if counts[PENDING]:
            return True
        if self._additions > self._prune_at:
            self._prune()
        if self._slice.deepest == self._depth < self._most_depth:
            self._deepen()
            return True
        return bool(counts[CHANGES] > self._slice.changes_before) or self._roots.give_up(root)

    def _deepen(self) -> None:
        depth = min(self._depth * 3 // 2, self._most_depth)
        wider = self._problem._replace(window=window_for(self._problem.blocks, depth))
        if (wider.window.sizes > self._problem.window.sizes).any():
            self._pools.rebuild_pages(wider, self._in_use())
        self._problem, self._depth = wider, depth

    @property
    def _additions(self) -> int:
        """How many alpha vectors and sawtooth points the search has made."""
        return int(self._store.counts[ALPHA_VECTORS] - self._n_blind + self._store.counts[SERIAL])

    def _back_up(self, block: int, slots: Array, weights: Array) -> int:
        """Back up a belief at step 0. Returns its node."""
        self._pools.make_room(2)
        blocks, scratch, size = self._problem.blocks, self._pools.scratch, len(slots)
        scratch.slots[:size] = slots
        scratch.weights[:size] = weights
        scratch.states[:size] = blocks.members[blocks.firsts[block] + slots]
        return hsvi.back_up_belief(self._problem, self._store, scratch, block, size)

    def _prune(self) -> None:
        """Alpha vectors that go out of use stay in the store, because those that are kept may lead to them."""
        self._prune_at = int(_PRUNING_GROWTH * self._additions) + _PRUNING_STEP
        prune_points(self._problem, self._store, self._pools.scratch)
        n_corners = len(self._problem.blocks.members)
        if self._horizon is None and n_corners <= min(FEW_MEMBERS, self._store.counts[SERIAL] / 16):
            self._back_up_corners()
        self._pools.rebuild_pages(self._problem, self._in_use())

    def _in_use(self) -> Ints:
        """The blind policies stay, so that no layer is without an alpha vector."""
        return np.union1d(self._best_of_nodes(), np.arange(self._n_blind))

    def _back_up_corners(self) -> None:
        """Trials seldom reach a belief that is certain of its state, yet the whole sawtooth rests on those."""
        blocks = self._problem.blocks
        corners = self._store.upper.corners[0].copy()
        for block, states in enumerate(np.split(blocks.members, blocks.firsts[1:-1])):
            for slot, state in enumerate(states.tolist()):
                node = self._back_up(block, np.array([slot]), np.ones(1))
                corners[state] = min(corners[state], self._store.graph.nodes[node]["upper"])
        lower_corners(self._problem, self._store, self._pools.scratch, corners)

    def _best_of_nodes(self) -> Ints:
        """The alpha vectors that are some node's best, in rising order."""
        bests = np.unique(self._store.graph.nodes["best"][: self._store.counts[NODES]])
        return np.asarray(bests[bests >= 0], np.intp)

    def first_actions(self) -> list[int]:
        """Those of the openings' alpha vectors."""
        store = self._store
        return list(store.lower.alpha_vectors["action"][store.graph.nodes["best"][self._roots.numbers]])

    def policy(self) -> Policy:
        """The openings' alpha vectors, each node's best, and all that those lead to."""
        store = self._store
        of_start, bests = store.graph.nodes["best"][self._roots.numbers], self._best_of_nodes()
        roots = np.append(of_start, np.setdiff1d(bests, of_start))
        order = np.empty(store.counts[ALPHA_VECTORS], np.intp)
        order[: len(roots)] = roots
        stand_ins = np.full(len(order), -1, np.intp)
        order = order[: close_policy_graph(self._problem, store, order, len(roots), stand_ins)]

        numbers = np.zeros(len(stand_ins), np.int32)
        numbers[order] = np.arange(1, len(order) + 1)
        alpha_vectors = store.lower.alpha_vectors[order]
        steps, homes = np.divmod(alpha_vectors["layer"], len(self._problem.blocks.firsts) - 1)
        graph = PolicyGraph(
            vectors=self._values(alpha_vectors, homes),
            floor=self._problem.floor,
            actions=alpha_vectors["action"].copy(),
            steps=steps,
            successors=self._successors(alpha_vectors, homes, steps, numbers[stand_ins]),
        )
        return Policy(self._model, graph, self._horizon)

    def _values(self, alpha_vectors: Array, homes: Ints) -> Sparse:
        """(alpha vectors, states), with entries for the states that each was made for."""
        blocks, pool = self._problem.blocks, self._store.lower.values
        # Where states differ in their actions, the entries also say where an alpha vector may be followed at all.
        sizes = np.diff(blocks.firsts)[homes] if self._model._restricted else alpha_vectors["size"]
        indptr = np.append(0, np.cumsum(sizes))
        indptr = indptr.astype(np.int32 if indptr[-1] < 2**31 else np.int64)
        states, values = np.empty(indptr[-1], np.int32), np.empty(indptr[-1])
        places = indptr[:-1], indptr[1:], blocks.firsts[homes], alpha_vectors["first"], alpha_vectors["size"]
        for begin, end, first_member, first, known in np.column_stack(places).tolist():
            states[begin:end] = blocks.members[first_member : first_member + end - begin]
            values[begin : begin + known] = pool[first : first + known]
            if begin + known < end:
                values[begin + known : end] = self._problem.floor[states[begin + known : end]]
        vectors = sparse.csr_array((values, states, indptr), (len(homes), self._model.n_states))
        vectors.sort_indices()
        return vectors

    def _successors(self, alpha_vectors: Array, homes: Ints, steps: Ints, renumbered: Array) -> Sparse:
        """(alpha vectors, observations). Nothing follows a horizon's last step."""
        blocks = self._problem.blocks
        rows = homes * self._model.n_actions + alpha_vectors["action"]
        owners, edges = row_entries(blocks.edge_firsts, rows)
        goes_on = steps[owners] + 1 != self._horizon
        owners, edges = owners[goes_on], edges[goes_on]
        places = alpha_vectors["first_successor"][owners] + edges - blocks.edge_firsts[rows][owners]
        successors = renumbered[self._store.lower.successors[places]]
        shape = len(homes), len(self._model.observations)
        return sparse.csr_array((successors, (owners, blocks.observations[edges])), shape)


def _by_action(model: POMDP) -> CSR:
    rows = np.arange(model.n_states * model.n_actions, dtype=np.int32).reshape(model.n_states, -1)
    return CSR.of(model._transitions[rows.T.ravel()])
