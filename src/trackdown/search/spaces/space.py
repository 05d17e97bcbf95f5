"""What graphs and maps have in common. Kernels number the nodes, and users name them."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.reading import checks, inputs
from trackdown.search._layout.edges import Edges, connected_regions
from trackdown.search._layout.memory import MemoryPool
from trackdown.search._layout.task import MANHATTAN, TABLE, Task
from trackdown.search.spaces.heuristics import NAMED, Heuristic, Learned

NodeName: TypeAlias = Any
"""A node as results give it: a point `(x, y)` of a map, or whatever names it in a graph."""
Ties: TypeAlias = str | Iterable[Hashable]
"""`"lowest"` or `"highest"` node first; or the preferred nodes, or on a map the preferred directions."""

# Low enough that no sum of costs, times a weight, can overflow.
MAX_COST = 1e280
_MOST_ROUNDING = 1e-11
# An edge is tiny if it costs less than this share of the dearest.
_TINY_SHARE = 1e-4


class Space(ABC):
    """Nodes joined by edges of positive cost: a `Map` or a `Graph`. Build one once, and ask it many queries.

    Building labels the connected regions. That is how every agent says "no path" before its first move.
    """

    _labels: Labels
    # Whether some edge has none that leads back.
    _one_way = False

    def __init__(self, edges: Edges, costs: Floats, *, symmetric_steps: bool = False) -> None:
        self._edges, self._symmetric_steps = edges, symmetric_steps
        self._regions: Array = connected_regions(edges)
        self._pool = MemoryPool(len(edges.first_rows))
        # Sums of the same costs in another order differ by rounding, and should tie. But what counts as a tie must
        # stay far below any real difference between the costs, even on the longest path.
        ordered = np.sort(costs) if len(costs) else np.ones(1)
        gaps = ordered[1:] - ordered[:-1]
        self._negligible = float(gaps[gaps > 0].min(initial=ordered[0])) / 1000
        self._longest_path = float(ordered[-1]) * len(edges.first_rows)
        self._rounding = min(_MOST_ROUNDING, self._negligible / self._longest_path)
        self._tiny_cost = _TINY_SHARE * ordered.item(-1)
        self._has_tiny_edges = ordered.item(0) < self._tiny_cost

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
    def _ordered_edges(self, ties: Ties, goal: int) -> Edges:
        """The edges that an agent may take to a goal, with each node's in order of preference."""

    @abstractmethod
    def _named_heuristic(self, name: str | None, goal: int) -> tuple[int, Floats]:
        """The kind of a heuristic in `NAMED`, or of the default one, and its table if it needs one."""

    def _connects(self, start: int, goal: int) -> bool:
        connected: bool = self._regions.item(start) == self._regions.item(goal)
        return connected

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
            rounding = min(self._rounding, self._negligible / (self._longest_path + float(table.max())))
            return Task(target, kind, table, rounding, prunes=False)
        # Leaving out symmetric steps is proven only where the search is optimal.
        prunes = self._symmetric_steps and kind != MANHATTAN
        return Task(target, kind, table, self._rounding, prunes)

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
            return self._nodes, [given(name, target) for name in self._labels]
        if isinstance(given, Mapping):
            nodes = [self._node(name, "the heuristic's node") for name in given]
            return np.array(nodes, np.intp), list(given.values())
        return self._nodes, inputs.vector(self._by_node(given), self._labels, "the heuristic", fill=0.0)

    def _by_node(self, values: Any) -> Any:
        """Values that may be laid out as the space is, as one for each node."""
        return values

    def _check_learned(self, space: "Space", its_goal: int, goal: int) -> None:
        if its_goal != goal or not self._same_as(space):
            other = "for another goal" if self._same_as(space) else f"on another {type(space).__name__.lower()}"
            raise InputError(
                f"the heuristic was learned {other}, and may overestimate here; "
                "learn it again, or pass np.asarray(heuristic) if you know that it fits"
            )

    def _same_as(self, other: "Space") -> bool:
        if other is self:
            return True
        ours, theirs = self._edges, other._edges
        pairs: list[tuple[Any, Any]] = [(ours.first_rows, theirs.first_rows), *zip(ours.rows, theirs.rows, strict=True)]
        return all(np.array_equal(*pair) for pair in pairs) and list(self._labels) == list(other._labels)


def check_space(space: Space) -> Space:
    """Return `space` if it is one."""
    if not hasattr(space, "_regions"):  # Much quicker than isinstance with an abstract class.
        raise InputError(
            f"a search needs a Map or a Graph, not a {type(space).__name__}; pass it to one of those first"
        )
    return space
