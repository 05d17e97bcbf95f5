"""Weighted graphs with named nodes."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from trackdown.core import checks
from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.search import _engine
from trackdown.search._engine import Edges
from trackdown.search.space import NO_TABLE, Space, Ties

Positions = Mapping[Any, Sequence[float]] | ArrayLike | None


class Graph(Space):
    """An undirected graph. The default heuristic is zero; the others need `positions`.

    Parameters
    ----------
    edges
        ``(node, node, cost)``, or ``(node, node)`` for cost 1. Of parallel edges the cheapest counts.
        Or a mapping: ``{(node, node): cost}``, ``{node: {neighbour: cost}}`` or ``{node: [neighbours]}``.
    nodes
        The nodes in order, which is the order for ties. By default they count in order of appearance.

    Examples
    --------
    >>> Graph([("a", "b", 2), ("b", "c")])
    Graph(3 nodes, 2 edges)
    """

    def __init__(self, edges: Iterable[Any], *, nodes: Iterable[Hashable] = (), positions: Positions = None) -> None:
        numbers = {name: number for number, name in enumerate(dict.fromkeys(nodes))}
        ends, costs = [], []
        for edge in _listed(edges) if isinstance(edges, Mapping) else edges:
            if len(edge) not in (2, 3):
                raise InputError(f"an edge must be (node, node) or (node, node, cost), not {edge!r}")
            ends.append(numbers.setdefault(edge[0], len(numbers)))
            ends.append(numbers.setdefault(edge[1], len(numbers)))
            costs.append(edge[2] if len(edge) == 3 else 1)
        one, other = np.array(ends, dtype=np.intp).reshape(-1, 2).T
        self._build(Labels("node", len(numbers), numbers), one, other, checks.numbers(costs, "costs"), positions)

    @classmethod
    def from_sparse(
        cls, matrix: Any, *, nodes: Iterable[Hashable] | None = None, positions: Positions = None
    ) -> "Graph":
        """From a SciPy matrix of costs, which is symmetric or holds each edge once."""
        entries = sparse.csr_array(matrix, dtype=np.float64).tocoo()
        if entries.shape[0] != entries.shape[1]:
            raise InputError(f"the matrix must be square, not {entries.shape}")
        self = cls.__new__(cls)
        self._build(Labels("node", entries.shape[0], nodes), entries.row, entries.col, entries.data, positions)
        back = entries.tocsr()[entries.col, entries.row] if entries.nnz else entries.data
        for k in np.flatnonzero((back != 0) & ~np.isclose(back, entries.data, rtol=1e-9, atol=0))[:1]:
            raise InputError(
                f"{self._edge(entries.row[k], entries.col[k])} costs {entries.data[k]:g}, and {back[k]:g} back"
            )
        return self

    @classmethod
    def from_networkx(cls, graph: Any, *, weight: str = "weight", positions: Positions = None) -> "Graph":
        """From an undirected NetworkX graph. An edge without `weight` costs 1."""
        if graph.is_directed():
            raise InputError("real-time agents must be able to walk back; pass graph.to_undirected()")
        return cls(graph.edges(data=weight, default=1), nodes=graph.nodes, positions=positions)

    def _build(self, labels: Labels, one: Array, other: Array, costs: Floats, positions: Positions) -> None:
        self.labels, n = labels, len(labels)
        for k in np.flatnonzero(~((costs > 0) & (costs < np.inf)))[:1]:
            raise InputError(f"{self._edge(one[k], other[k])} costs {costs[k]:g}; costs must be positive and finite")
        if isinstance(positions, Mapping):
            positions = [positions.get(name, ()) for name in labels]
        self._positions = None if positions is None else checks.finite(positions, "positions")
        if self._positions is not None and (self._positions.ndim != 2 or len(self._positions) != n):
            raise InputError(f"positions must give coordinates for each of the {n} nodes")
        origins = np.append(one, other)
        targets = np.append(other, one)
        costs = np.tile(costs, 2)
        order = np.lexsort((costs, targets, origins))
        order = order[origins[order] != targets[order]]
        order = order[(np.diff(origins[order], prepend=-1) != 0) | (np.diff(targets[order], prepend=-1) != 0)]
        kinds = np.arange(n, dtype=np.int32)
        starts = np.searchsorted(origins[order], np.arange(n + 1))
        offsets = (targets - origins)[order].astype(np.int32)
        super().__init__(
            Edges(kinds, kinds, starts.astype(np.int32), offsets, costs[order], np.zeros(len(order), np.uint8), 1, 0)
        )

    def _edge(self, one: int, other: int) -> str:
        return f"the edge from {self.labels[one]!r} to {self.labels[other]!r}"

    @property
    def nodes(self) -> Ints:
        return np.arange(len(self.labels))

    def node(self, name: Any, role: str) -> int:
        try:
            return self.labels.index(name)
        except InputError as error:
            raise InputError(f"{role}: {error}") from None

    def names(self, nodes: Array) -> list[Any]:
        return [self.labels[node] for node in nodes.tolist()]

    def ordered(self, ties: Ties) -> Edges:
        if ties == "lowest":
            return self.edges
        ranks = self.nodes[::-1] if ties == "highest" else self.nodes
        if ties != "highest":
            if isinstance(ties, str):
                raise InputError(f"ties must be 'lowest', 'highest' or a list of nodes, not {ties!r}")
            preferred = [self.node(name, "ties") for name in ties]
            ranks[preferred] = np.arange(-len(preferred), 0)
        origins = np.repeat(self.nodes, np.diff(self.edges.starts))
        order = np.lexsort((ranks[origins + self.edges.offsets], origins))
        return self.edges._replace(offsets=self.edges.offsets[order], costs=self.edges.costs[order])

    def _named_heuristic(self, name: str | None, goal: int) -> tuple[int, Floats]:
        if name in (None, "zero"):
            return _engine.ZERO, NO_TABLE
        if self._positions is None:
            raise InputError(f"the heuristic {name!r} needs the graph's positions")
        gaps = np.abs(self._positions - self._positions[goal])
        if name == "octile":
            return _engine.TABLE, gaps.max(axis=1) + (np.sqrt(2) - 1) * (gaps.sum(axis=1) - gaps.max(axis=1))
        return _engine.TABLE, np.linalg.norm(gaps, 1 if name == "manhattan" else 2, axis=1)

    def __repr__(self) -> str:
        return f"Graph({len(self.labels)} nodes, {len(self.edges.costs) // 2} edges)"


def _listed(edges: Mapping[Any, Any]) -> Iterator[Sequence[Any]]:
    for key, value in edges.items():
        if isinstance(value, Mapping):
            yield from ((key, *neighbour) for neighbour in value.items())
        elif isinstance(value, list | tuple | set):
            # A pair in such a list could be a node, or a node with its cost.
            if any(isinstance(each, tuple) and each not in edges for each in value):
                raise InputError(f"give the costs from {key!r} as {{neighbour: cost}}")
            yield from ((key, neighbour) for neighbour in value)
        elif isinstance(key, tuple) and len(key) == 2:
            yield (*key, value)
        else:
            raise InputError(f"{key!r} must be two nodes with a cost, or one node with its neighbours")
