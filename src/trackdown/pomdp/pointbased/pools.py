"""The memory of a search: how it starts out, and how it grows between the calls of its kernels."""

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.pomdp.pointbased import store as layout
from trackdown.pomdp.pointbased.alpha_vectors import keep_alpha_vectors
from trackdown.pomdp.pointbased.mdp_bounds import stand_ins
from trackdown.pomdp.pointbased.store import PAGE, BeliefGraph, LowerBound, Problem, Scratch, Store, UpperBound
from trackdown.pomdp.rows import row_entries

# Each pool's counter, the part of the store that holds it, and its arrays there.
_POOLS = (
    (layout.NODES, "graph", ("nodes", "rewards", "upper_q")),
    (layout.ENTRIES, "graph", ("slots", "weights")),
    (layout.LINKS, "graph", ("links",)),
    (layout.ALPHA_VECTORS, "lower", ("alpha_vectors",)),
    (layout.VALUES, "lower", ("values",)),
    (layout.SUCCESSORS, "lower", ("successors",)),
    (layout.PAGES, "lower", ("pages", "page_members")),
    (layout.CELLS, "lower", ("cells",)),
    (layout.POINTS, "upper", ("points",)),
)
_HASH_TABLE_SIZE = 2**18
_POLICY_BYTES_A_VALUE = 20  # Its own 12, and what is used in putting it together.


class Pools:
    """Owns the `store`, which starts with the fast informed bound and the `blind` policies, and with no belief."""

    def __init__(self, problem: Problem, blind: Floats, most_depth: int) -> None:
        n_states, n_actions = problem.rewards.shape
        most_slots = int(np.diff(problem.blocks.firsts).max())
        most_edges = int(np.diff(problem.blocks.edge_firsts[::n_actions]).max())
        self.store = _first_store(problem, blind)
        self.scratch = Scratch(
            slots=np.zeros(most_slots + 4, np.uint32),
            states=np.zeros(most_slots + 4, np.uint32),
            weights=np.zeros(most_slots + 4),
            predicted=np.zeros(n_states),
            by_slot=np.zeros(most_slots),
            earnings=np.zeros(n_states),
            scores=np.zeros(PAGE),
            by_action=np.zeros(n_actions),
            path=np.zeros(most_depth, np.intp),
        )
        # The most that one step of a trial can take from each pool.
        self._needs = np.ones(layout.POOLS, np.intp)
        self._needs[[layout.LINKS, layout.SUCCESSORS]] = most_edges
        self._needs[layout.POINTS] = 2
        arrays = [self._arrays(holder, names) for _, holder, names in _POOLS]
        self._capacities = np.array([len(each[0]) for each in arrays], np.intp)
        self._item_bytes = np.array([sum(_row_bytes(array) for array in each) for each in arrays])
        self._fullest = np.zeros(layout.POOLS, np.intp)  # What pruning frees is not given back to the system.
        self.rebuild_pages(problem, np.arange(len(self.store.lower.alpha_vectors)))

    def rebuild_pages(self, problem: Problem, kept: Ints) -> None:
        """Put the alpha vectors that are `kept` on pages as long as the window, which may have widened."""
        sizes = problem.window.sizes
        self._fullest = np.maximum(self._fullest, self.store.counts[: layout.POOLS])
        self._needs[[layout.ENTRIES, layout.VALUES]] = sizes.max()
        self._needs[layout.CELLS] = PAGE * sizes.max()
        pages = -(-np.bincount(self.store.lower.alpha_vectors["layer"][kept]) // PAGE)
        cells = PAGE * int(pages.reshape(-1, len(sizes)).sum(axis=0) @ sizes)
        for pool, wanted in (layout.PAGES, int(pages.sum())), (layout.CELLS, cells):
            if wanted > self._capacities[pool]:
                self._grow(pool, 4 * wanted)
        keep_alpha_vectors(problem, self.store, kept)

    @property
    def bytes(self) -> int:
        """In use, with room for the largest pool to be copied as it grows, or for the policy to be taken out."""
        sizes = np.maximum(self.store.counts[: layout.POOLS], self._fullest) * self._item_bytes
        return int(sizes.sum() + max(sizes.max(), _POLICY_BYTES_A_VALUE * self.store.counts[layout.VALUES]))

    def make_room(self, steps: int) -> Ints:
        """Grow the pools to take so many more steps. Returns how far each may fill before that no longer holds."""
        wanted = self.store.counts[: layout.POOLS] + 2 * steps * self._needs
        for pool in np.flatnonzero(wanted > self._capacities).tolist():
            self._grow(pool, 2 * wanted[pool])
        return self._capacities - steps * self._needs

    def _grow(self, pool: int, capacity: int) -> None:
        counter, holder, names = _POOLS[pool]
        used = self.store.counts[counter]
        grown = {}
        for name, old in zip(names, self._arrays(holder, names), strict=True):
            grown[name] = np.empty((capacity, *old.shape[1:]), old.dtype)
            grown[name][:used] = old[:used]
        self.store = self.store._replace(**{holder: getattr(self.store, holder)._replace(**grown)})
        self._capacities[pool] = capacity

    def _arrays(self, holder: str, names: tuple[str, ...]) -> list[Array]:
        return [getattr(getattr(self.store, holder), name) for name in names]


def _row_bytes(array: Array) -> int:
    return int(array.itemsize * (array.shape[1] if array.ndim == 2 else 1))


def _first_store(problem: Problem, blind: Floats) -> Store:
    n_actions = problem.rewards.shape[1]
    graph = BeliefGraph(
        nodes=np.empty(0, layout.NODE),
        rewards=np.empty((0, n_actions)),
        upper_q=np.empty((0, n_actions)),
        slots=np.empty(0, np.uint32),
        weights=np.empty(0),
        links=np.empty(0, layout.LINK),
        table=np.zeros(_HASH_TABLE_SIZE, np.int32),
    )
    lower = _blind_lower_bound(problem, blind)
    upper = UpperBound(
        corners=np.ascontiguousarray(problem.fast_informed.max(axis=2)),
        points=np.empty(0, layout.POINT),
        last_points=np.full(len(lower.last_pages), -1, np.intp),
    )
    counts = np.zeros(layout.COUNTS, np.intp)
    counts[layout.ALPHA_VECTORS] = len(lower.alpha_vectors)
    counts[layout.VALUES] = len(lower.values)
    counts[layout.SUCCESSORS] = len(lower.successors)
    return Store(counts, graph, lower, upper)


def _blind_lower_bound(problem: Problem, blind: Floats) -> LowerBound:
    """Alpha vector ``layer * actions + action`` is that action's blind policy. None is on a page yet."""
    blocks = problem.blocks
    n_steps, _, n_actions = blind.shape
    n_blocks = len(blocks.firsts) - 1
    numbers = np.arange(n_steps * n_blocks * n_actions)
    layers, actions = np.divmod(numbers, n_actions)
    steps, homes = np.divmod(layers, n_blocks)
    alpha_vectors = np.zeros(len(numbers), layout.ALPHA_VECTOR)
    alpha_vectors["layer"] = layers
    taken = stand_ins(np.diff(blocks.edge_firsts).reshape(n_blocks, n_actions) > 0)[homes, actions]
    alpha_vectors["action"] = taken

    # Those of one step and action lie side by side, as the blocks' members do.
    values = np.take(blind.transpose(0, 2, 1), blocks.members, axis=2).ravel()
    alpha_vectors["first"] = (steps * n_actions + actions) * len(blocks.members) + blocks.firsts[homes]
    alpha_vectors["size"] = np.diff(blocks.firsts)[homes]

    owners, edges = row_entries(blocks.edge_firsts, homes * n_actions + taken)
    next_layers = (steps[owners] + problem.has_horizon) * n_blocks + blocks.targets[edges]
    successors = next_layers * n_actions + actions[owners]
    alpha_vectors["first_successor"] = np.searchsorted(owners, numbers)

    return LowerBound(
        alpha_vectors=alpha_vectors,
        values=values,
        successors=successors.astype(np.int32),
        pages=np.empty(0, layout.PAGE_HEAD),
        page_members=np.empty((0, PAGE), np.int32),
        cells=np.empty(0),
        last_pages=np.full(n_steps * n_blocks, -1, np.intp),
    )
