"""What graphs and maps have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.errors import InputError
from trackdown.core.jit import kernel
from trackdown.core.labels import Labels
from trackdown.core.reading import checks, inputs
from trackdown.search import _engine
from trackdown.search._engine import Edges, Memory, Task

# A name; a function of a node and the goal; a mapping from nodes; or a value for each node.
Heuristic: TypeAlias = str | Callable[[Any, Any], float] | Mapping[Any, float] | ArrayLike | None
Ties: TypeAlias = str | Iterable[Any]

HEURISTICS = {
    "zero": _engine.ZERO,
    "manhattan": _engine.MANHATTAN,
    "euclidean": _engine.EUCLIDEAN,
    "octile": _engine.OCTILE,
}
NO_TABLE = np.empty(0)
# Low enough that no sum of costs, times a weight, can overflow.
MAX_COST = 1e280

_MOST_NOISE = 1e-11
_EDGES_A_SLICE = 2**22


def slice_for(degree: int) -> int:
    """How many expansions a kernel may make before it returns to Python, if a node has up to `degree` edges."""
    return max(_EDGES_A_SLICE // max(degree, 1), 1)


class Learned(np.ndarray[Any, np.dtype[np.float64]]):
    """An agent's heuristic. It remembers its space and goal, since it would mislead a search for another."""

    made_for: "tuple[Space, int] | None" = None

    def __array_finalize__(self, source: Any) -> None:
        self.made_for = getattr(source, "made_for", None)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array.view(np.ndarray)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


class Space(ABC):
    """Nodes joined by edges of positive cost. Build one once, and ask it many queries.

    Building labels the connected regions. That is how every agent says "no path" before its first move.
    """

    labels: Labels
    # Whether some edge has none that leads back.
    one_way = False

    def __init__(self, edges: Edges, costs: Floats, *, symmetric_steps: bool = False) -> None:
        self.edges, self._symmetric_steps = edges, symmetric_steps
        self.regions: Array = _regions(edges)
        self.spare: list[Memory] = []
        self._used: list[Memory] = []
        # Sums of the same costs in another order differ by rounding, and should tie. But what counts as a tie must
        # stay far below any real difference between the costs, even on the longest path.
        ordered = np.sort(costs) if len(costs) else np.ones(1)
        gaps = ordered[1:] - ordered[:-1]
        self._finest = float(gaps[gaps > 0].min(initial=ordered[0])) / 1000
        self._longest = float(ordered[-1]) * len(edges.kinds)
        self._noise = min(_MOST_NOISE, self._finest / self._longest)

    @property
    @abstractmethod
    def nodes(self) -> Ints:
        """The engine's number of every node, in the order that arrays of values have."""

    @abstractmethod
    def node(self, name: Any, role: str) -> int:
        """The engine's number for a node; an error that calls it `role` if there is none."""

    @abstractmethod
    def names(self, nodes: Array) -> list[Any]:
        """The nodes as the user calls them."""

    @abstractmethod
    def ordered(self, ties: Ties, goal: int) -> Edges:
        """The edges that an agent may take to a goal, with each node's in order of preference."""

    @abstractmethod
    def _named_heuristic(self, name: str | None, goal: int) -> tuple[int, Floats]: ...

    def connects(self, one: int, other: int) -> bool:
        """Whether there is a path between two of the engine's nodes."""
        connected: bool = self.regions.item(one) == self.regions.item(other)
        return connected

    def task(self, goal: Any, heuristic: Heuristic) -> Task:
        """What A* is asked; the other agents add their own settings."""
        target = self.node(goal, "the goal")
        code, table = self._named_heuristic(None, target) if heuristic is None else self._heuristic(heuristic, target)
        if code == _engine.TABLE:
            noise = min(self._noise, self._finest / (self._longest + float(table.max())))
            return Task(target, code, table, noise, 1, 1.0, 0, False, False)
        # Leaving out symmetric steps is proven only where the search is optimal.
        prunes = self._symmetric_steps and code != _engine.MANHATTAN
        return Task(target, code, table, self._noise, 1, 1.0, 0, False, prunes)

    def _heuristic(self, given: Heuristic, goal: int) -> tuple[int, Floats]:
        """The engine's code for a heuristic, with a table of it where the engine cannot work it out."""
        if isinstance(given, str):
            if given.lower() not in HEURISTICS:
                raise InputError(f"unknown heuristic {given!r}; choose from {', '.join(HEURISTICS)}")
            return self._named_heuristic(given.lower(), goal)
        if isinstance(given, Learned) and given.made_for:
            self._check_learned(*given.made_for, goal)
        nodes, values = self._tabulated(given, goal)
        values = checks.numbers(values, "the heuristic", copy=None)
        if values.shape != (len(nodes),):
            raise InputError(f"the heuristic must give a number for each of {len(nodes)} nodes, not {values.shape}")
        table = np.zeros(len(self.edges.kinds))
        table[nodes] = values
        if not (table.min() >= 0 and table.max() <= MAX_COST):
            raise InputError(f"the heuristic must be at most {MAX_COST}, and not negative")
        if table[goal] != 0:
            raise InputError(f"the heuristic must be 0 at the goal, not {table[goal]:g}")
        return _engine.TABLE, table

    def _tabulated(self, given: Any, goal: int) -> tuple[Ints, Any]:
        """The nodes that a user's heuristic has values for, and those values."""
        if callable(given):
            target = self.names(np.array([goal]))[0]
            return self.nodes, [given(name, target) for name in self.names(self.nodes)]
        if isinstance(given, Mapping):
            return np.array([self.node(name, "the heuristic's node") for name in given], np.intp), list(given.values())
        return self.nodes, inputs.vector(self._flat(given), self.labels, "the heuristic", fill=0.0)

    def _flat(self, values: Any) -> Any:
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
        pairs: Iterable[tuple[Any, Any]] = zip(self.edges, other.edges, strict=True)
        return all(np.array_equal(*pair) for pair in pairs) and list(self.labels) == list(other.labels)

    def borrow(self) -> Memory:
        """Fresh working memory. After the first time this costs nothing in proportion to the space."""
        try:
            return self.spare.pop()
        except IndexError:
            pass
        try:
            memory = self._used.pop()
        except IndexError:
            return self._allocate()
        _engine.forget(memory)
        return memory

    def _allocate(self) -> Memory:
        n = len(self.edges.kinds) + 1
        touched, parents, depths, places, heap, closed, plan, trail = np.empty((8, n), np.int32)
        return Memory(
            np.zeros(_engine.COUNTS, np.intp), np.zeros(1), np.full(n, -1.0), touched, np.zeros(n, np.bool_),
            np.zeros(n, np.int64), np.empty(n), parents, depths, np.empty(n, np.uint8), places, np.empty(n), heap,
            closed, plan, trail,
        )  # fmt: skip

    def give_back(self, memory: Memory) -> None:
        """Return what `borrow` lent. It is wiped on its next use, since no kernel can be called as Python ends."""
        if len(memory.h) != len(self.edges.kinds) + 1:
            raise InputError("this memory belongs to another space")
        self._used.append(memory)


@kernel(allocates=True)
def _regions(edges: Edges) -> Array:
    labels = np.full(len(edges.kinds), -1, np.int32)
    stack = np.empty(len(edges.kinds), np.int32)
    for seed in range(len(labels)):
        stack[0], size = seed, int(labels[seed] < 0)
        labels[seed] = seed if size else labels[seed]
        while size:
            size -= 1
            node = stack[size]
            row = edges.kinds[node] * edges.turns
            for edge in range(edges.starts[row], edges.starts[row + 1]):
                to = node + edges.offsets[edge]
                if labels[to] < 0:
                    labels[to], stack[size], size = seed, to, size + 1
    return labels
