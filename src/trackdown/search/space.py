"""What graphs and maps have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core import checks
from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.errors import InputError
from trackdown.core.jit import kernel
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


class Space(ABC):
    """Nodes joined by undirected edges of positive cost. Build one once, and ask it many queries.

    Building labels the connected regions. That is how every agent says "no path" before its first move.
    """

    def __init__(self, edges: Edges, *, symmetric_steps: bool = False) -> None:
        self.edges, self._symmetric_steps = edges, symmetric_steps
        self.regions: Array = _regions(edges)
        self.spare: list[Memory] = []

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
    def ordered(self, ties: Ties) -> Edges:
        """The edges, with each node's in order of preference."""

    @abstractmethod
    def _named_heuristic(self, name: str | None, goal: int) -> tuple[int, Floats]: ...

    def connects(self, one: int, other: int) -> bool:
        """Whether there is a path between two of the engine's nodes."""
        connected: bool = self.regions.item(one) == self.regions.item(other)
        return connected

    def task(self, goal: Any, heuristic: Heuristic) -> Task:
        """What A* is asked; the other agents add their own settings."""
        target = self.node(goal, "the goal")
        code, table = self._heuristic(heuristic, target)
        # Leaving out symmetric steps is proven only where the search is optimal.
        prunes = self._symmetric_steps and code not in (_engine.MANHATTAN, _engine.TABLE)
        return Task(target, code, table, 1, 1.0, 0, False, prunes)

    def _heuristic(self, given: Heuristic, goal: int) -> tuple[int, Floats]:
        """The engine's code for a heuristic, with a table of it where the engine cannot work it out."""
        if given is None or isinstance(given, str):
            if given is not None and given.lower() not in HEURISTICS:
                raise InputError(f"unknown heuristic {given!r}; choose from {', '.join(HEURISTICS)}")
            return self._named_heuristic(given and given.lower(), goal)
        table, values = np.zeros(len(self.edges.kinds)), given
        if isinstance(given, Mapping):
            nodes = [self.node(name, "the heuristic's node") for name in given]
            table[nodes] = checks.numbers(list(given.values()), "heuristic")
        else:
            if callable(given):
                target = self.names(np.array([goal]))[0]
                values = [given(name, target) for name in self.names(self.nodes)]
            table[self.nodes] = checks.likelihoods(self._flat(values), len(self.nodes), "the heuristic")
        if checks.likelihoods(table, len(table), "the heuristic")[goal] != 0:
            raise InputError(f"the heuristic must be 0 at the goal, not {table[goal]:g}")
        return _engine.TABLE, table

    def _flat(self, values: Any) -> Any:
        return values

    def borrow(self) -> Memory:
        """Fresh working memory. After the first time this costs nothing in proportion to the space."""
        try:
            return self.spare.pop()
        except IndexError:
            n = len(self.edges.kinds) + 1
        touched, parents, depths, places, heap, closed, plan, trail = np.empty((8, n), np.int32)
        return Memory(
            np.zeros(_engine.COUNTS, np.intp), np.zeros(1), np.full(n, -1.0), touched, np.zeros(n, np.bool_),
            np.zeros(n, np.int64), np.empty(n), parents, depths, np.empty(n, np.uint8), places, np.empty(n), heap,
            closed, plan, trail,
        )  # fmt: skip

    def give_back(self, memory: Memory) -> None:
        """Return what `borrow` lent."""
        _engine.forget(memory)
        self.spare.append(memory)


@kernel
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
