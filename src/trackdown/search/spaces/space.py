"""What graphs and maps have in common. Kernels number the nodes, and users name them."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.reading import checks, inputs
from trackdown.search._layout.edges import Edges, connected_regions, fill_step_costs, region_of
from trackdown.search._layout.memory import MemoryPool
from trackdown.search._layout.task import MANHATTAN, TABLE, Task
from trackdown.search.spaces.heuristics import NAMED, Heuristic, Learned
from trackdown.search.spaces.scale import CostScale

NodeName: TypeAlias = Any
"""A node as results give it: a point `(x, y)` of a map, or whatever names it in a graph."""
Ties: TypeAlias = str | Iterable[Hashable]
"""`"lowest"` or `"highest"` node first; or the preferred nodes, or on a map the preferred directions."""

# Low enough that no sum of costs, times a weight, can overflow.
MAX_COST = 1e280


class Space(ABC):
    """Nodes joined by edges that cost 0 or more: a `Map` or a `Graph`. Build one once, and ask it many queries.

    Building labels the connected regions. That is how an agent that knows the space says "no path" at once.
    """

    _labels: Labels
    # Whether some edge has none that leads back.
    _one_way = False
    # How many changes a map has had, and whether one of them may have cut a region in two.
    _version = 0
    _may_be_cut = False

    def __init__(self, edges: Edges, costs: Floats, *, symmetric_steps: bool = False) -> None:
        self._edges, self._symmetric_steps = edges, symmetric_steps
        self._regions: Array = connected_regions(edges)
        self._pool = MemoryPool(len(edges.first_rows))
        self._scale = CostScale(costs, len(edges.first_rows))

    @property
    def labels(self) -> Labels:
        """The nodes, in the order that arrays of values have."""
        return self._labels

    @property
    @abstractmethod
    def _nodes(self) -> Ints:
        """The number of each of `labels`."""

    @abstractmethod
    def _node(self, name: Hashable, role: str) -> int:
        """A node's number; an error that calls it `role` if there is none."""

    @abstractmethod
    def _name(self, node: int) -> Hashable:
        """A node as the user calls it."""

    @abstractmethod
    def _names(self, nodes: Array) -> list[Hashable]:
        """The same for many nodes."""

    @abstractmethod
    def _columns(self, nodes: Array) -> dict[Hashable, Any]:
        """The same as the columns of a table."""

    @abstractmethod
    def _ordered_edges(self, ties: Ties, goal: int | None) -> Edges:
        """The edges that an agent may take to a goal, or else all; with each node's in order of preference."""

    @abstractmethod
    def _named_heuristic(self, name: str | None, goal: int) -> tuple[int, Floats]:
        """The kind of a heuristic in `NAMED`, or of the default one, and its table if it needs one."""

    @abstractmethod
    def _by_node(self, values: Any) -> Any:
        """Values that may be laid out as the space is, as one for each node."""

    def _connects(self, start: int, goal: int) -> bool:
        """False if there is no path. True means that there is one, unless the space `_may_be_cut`."""
        regions = self._regions
        if regions.item(start) == regions.item(goal):
            return True
        return bool(self._version) and region_of(regions, start) == region_of(regions, goal)

    def _cell_costs(self, nodes: Array) -> Floats | None:
        """What a map's cells cost now, if they have costs."""
        return self._edges.cell_costs.take(nodes) if self._edges.has_costs else None

    def _step_costs(self, nodes: Array, cell_costs: Floats | None) -> Floats:
        """The cost of the step to each node of a path, which had these `_cell_costs` when it was walked."""
        costs = np.zeros(len(nodes))
        fill_step_costs(self._edges, nodes, costs)
        return costs

    def _task(self, goal: Hashable, heuristic: Heuristic) -> Task:
        """What A* is asked; the other agents add their own settings."""
        target = self._node(goal, "the goal")
        if heuristic is None:
            kind, table = self._named_heuristic(None, target)
        elif not isinstance(heuristic, str):
            kind, table = TABLE, self._heuristic_table(heuristic, target)
        elif heuristic.lower() in NAMED:
            kind, table = self._named_heuristic(heuristic.lower(), target)
        else:
            raise InputError(f"unknown heuristic {heuristic!r}; choose from {', '.join(NAMED)}")
        if kind == TABLE:
            return Task(target, kind, table, self._scale.rounding_beside(float(table.max())), prunes=False)
        # Leaving out symmetric steps is proven only where the search is optimal.
        prunes = self._symmetric_steps and kind != MANHATTAN
        return Task(target, kind, table, self._scale.rounding, prunes)

    def _heuristic_table(self, given: Heuristic, goal: int) -> Floats:
        """A user's own heuristic, checked, by the nodes' numbers."""
        if isinstance(given, Learned) and given._made_for:
            self._check_learned(*given._made_for, goal)
        nodes, values = self._tabulated(given, goal)
        values = checks.numbers(values, "the heuristic", copy=None)
        if values.shape != (len(nodes),):
            raise InputError(f"the heuristic must give a number for each of {len(nodes)} nodes, not {values.shape}")
        table = np.zeros(len(self._edges.first_rows))
        table[nodes] = values
        if not (table.min() >= 0 and table.max() <= MAX_COST):
            raise InputError(f"the heuristic must be at most {MAX_COST}, and not negative")
        if table[goal] != 0:
            raise InputError(f"the heuristic must be 0 at the goal, not {table[goal]:g}")
        return table

    def _tabulated(self, given: Any, goal: int) -> tuple[Ints, Any]:
        """The nodes that a user's heuristic has values for, and those values."""
        if callable(given):
            target = self._name(goal)
            return self._nodes, [given(name, target) for name in self.labels]
        if isinstance(given, Mapping):
            nodes = [self._node(name, "the heuristic's node") for name in given]
            return np.array(nodes, np.intp), list(given.values())
        return self._nodes, inputs.vector(self._by_node(given), self.labels, "the heuristic", fill=0.0)

    def _check_learned(self, space: "Space", version: int, its_goal: int, goal: int) -> None:
        if version != space._version:
            when = "before its map changed"
        elif not self._same_as(space):
            when = f"on another {type(space).__name__.lower()}"
        elif its_goal != goal:
            when = "for another goal"
        else:
            return
        raise InputError(
            f"the heuristic was learned {when}, and may overestimate here; "
            "learn it again, or pass np.asarray(heuristic) if you know that it fits"
        )

    def _same_as(self, other: "Space") -> bool:
        if other is self:
            return True
        ours, theirs = self._edges, other._edges
        pairs: list[tuple[Any, Any]] = [(ours.first_rows, theirs.first_rows), *zip(ours.rows, theirs.rows, strict=True)]
        pairs.append((ours.cell_costs, theirs.cell_costs))
        return all(np.array_equal(*pair) for pair in pairs) and list(self.labels) == list(other.labels)


def check_space(space: Space) -> Space:
    """Return `space` if it is one."""
    if not hasattr(space, "_regions"):  # Much quicker than isinstance with an abstract class.
        raise InputError(
            f"a search needs a Map or a Graph, not a {type(space).__name__}; pass it to one of those first"
        )
    return space
