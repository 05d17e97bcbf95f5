"""Weighted graphs with named nodes."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from trackdown.core.arrays import CSR, Array, Bools, Floats, Ints, MatrixLike, Sparse
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.core.reading import checks, inputs
from trackdown.core.reading.inputs import TableLike
from trackdown.search._layout.edges import Edges
from trackdown.search._layout.slices import longest_slice
from trackdown.search._layout.task import TABLE, ZERO
from trackdown.search.reading.containers import read_edges
from trackdown.search.reading.edge_list import EdgeList, Weight, is_collection
from trackdown.search.reading.matrices import read_matrix
from trackdown.search.reading.positions import read_positions
from trackdown.search.reading.streets import is_street_graph, street_positions
from trackdown.search.spaces.arcs import cheapest, checked, is_directed
from trackdown.search.spaces.heuristics import NO_TABLE, Learned, distances
from trackdown.search.spaces.space import MAX_COST, Space, Ties

EdgesLike: TypeAlias = Iterable[object] | MatrixLike
Positions: TypeAlias = Mapping[Hashable, Sequence[float]] | TableLike | None


class Graph(Space):
    """Nodes joined by edges that cost 0 or more. The default heuristic is zero; the others need `positions`.

    Parameters
    ----------
    edges : iterable, mapping, table or NetworkX graph
        `(node, node, cost)`, or `(node, node)` for cost 1. Of parallel edges the cheapest counts.
        Or a mapping: `{(node, node): cost}`, `{node: {neighbour: cost}}` or `{node: [neighbours]}`.
        Or a data frame or records with a row for each edge, a matrix of costs, a NetworkX graph or its edges.
        A cost of `inf` means that there is no edge.
    nodes : iterable, optional
        The nodes in order, which is the order for ties and arrays. By default a NetworkX graph keeps its own,
        nodes that are numbers increase, and others count in order of appearance.
    directed : bool, optional
        Whether an edge leads only from its first node to its second. By default a NetworkX graph says so itself.
        Other edges lead both ways, but a mapping or a matrix that gives all of them both ways keeps both costs.
    weight : str, callable or None, default "weight"
        Where edges have attributes or columns: the one with the cost, or a function of both nodes and the
        attributes, as in NetworkX. None makes every cost 1. In a street graph of OSMnx the default is "length".
    positions : mapping or table of shape (nodes, dimensions), optional
        Each node's coordinates, from which the named heuristics measure their distances. Those are scaled down if an
        edge costs less than its length. A data frame with other columns has them as `x`, `y` and perhaps `z`.

    Examples
    --------
    >>> Graph([("a", "b", 2), ("b", "c")])
    Graph(3 nodes, 2 edges)
    """

    def __init__(
        self,
        edges: EdgesLike,
        *,
        nodes: Iterable[Hashable] | None = None,
        directed: bool | None = None,
        weight: Weight = "weight",
        positions: Positions = None,
    ) -> None:
        if positions is None and is_street_graph(edges):
            positions = street_positions(edges)
        self._build(read_edges(edges, nodes, weight), directed, positions)

    @classmethod
    def from_sparse(
        cls,
        matrix: MatrixLike,
        *,
        nodes: Iterable[Hashable] | None = None,
        directed: bool | None = None,
        positions: Positions = None,
    ) -> "Graph":
        """A graph from a square matrix of costs.

        Parameters
        ----------
        matrix : sparse or dense matrix of shape (nodes, nodes)
            A dense one has either 0, or `inf` or NaN, where there is no edge. As in SciPy, a 0 that a sparse or masked
            one holds is an edge of cost 0. Unless it is `directed`, it has every edge both ways, or each once. A data
            frame is read by its labels, and may lack some rows or columns.
        nodes, directed, positions
            As for `Graph`.

        Returns
        -------
        Graph
        """
        self = cls.__new__(cls)
        self._build(read_matrix(matrix, nodes), directed, positions)
        return self

    @classmethod
    def from_networkx(
        cls, graph: Iterable[Hashable], *, weight: Weight = "weight", positions: Positions = None
    ) -> "Graph":
        """A graph from one of NetworkX.

        Parameters
        ----------
        graph : networkx.Graph
            Of any class. An edge without `weight` costs 1.
        weight, positions
            As for `Graph`.

        Returns
        -------
        Graph
        """
        return cls(graph, weight=weight, positions=positions)

    def _build(self, given: EdgeList, directed: bool | None, positions: Positions) -> None:
        self._labels, n = given.labels, len(given.labels)
        if not n:
            raise InputError("a graph needs at least one node")
        self._has_two_orders = given.has_two_orders
        given = checked(given)
        self._positions = None if positions is None else self._coordinates(positions)
        # One number for each edge, from its two ends; and one for the edge that would lead back.
        pairs, backs = given.origins * n + given.targets, given.targets * n + given.origins
        costs = given.costs
        self._directed = is_directed(given, pairs, backs) if directed is None else checks.boolean(directed, "directed")
        if not self._directed or given.form == "undirected":
            pairs, costs = np.concatenate([pairs, backs]), np.concatenate([costs, costs])
        pairs, costs = cheapest(pairs, costs)
        if len(costs) and costs.item(costs.argmax()) == np.inf:  # Until here, such an edge told of a closed direction.
            pairs, costs = pairs[costs < np.inf], costs[costs < np.inf]
        origins, targets = np.divmod(pairs, n)
        self._one_way = self._directed and not np.array_equal(pairs, np.sort(targets * n + origins))
        degrees = np.bincount(origins + 1, minlength=n + 1)
        rows = CSR(degrees.cumsum(dtype=np.uint64), targets.astype(np.uint32), costs)
        own_rows, degree = np.arange(n, dtype=np.int32), int(degrees.max())
        edges = Edges(
            rows,
            first_rows=own_rows,
            unseen_rows=own_rows,
            directions=np.zeros(len(pairs), np.uint8),
            is_map=False,
            shift=0,
            least_cost=1.0,
            degree=degree,
            longest_slice=longest_slice(degree),
        )
        # For each named heuristic: the least cost of a unit of its distance, up to 1. So it never overestimates.
        self._rates: dict[str, float] = {}
        self._last_goal: tuple[int, Bools] | None = None
        super().__init__(edges, costs)

    def _coordinates(self, positions: Any) -> Floats:
        if not hasattr(positions, "reindex"):
            self._check_order(positions, "positions")
        table = read_positions(positions, self._labels)
        if np.abs(table).max() > MAX_COST:
            raise InputError(f"a coordinate in positions can be at most {MAX_COST}")
        return table

    def _by_node(self, values: Any) -> Any:
        self._check_order(values, "the heuristic")
        return values

    def _check_order(self, values: Any, name: str) -> None:
        if self._has_two_orders and not isinstance(values, Learned) and inputs.names_on(values) is None:
            raise InputError(
                f"{name} could be in the order of the nodes' numbers, or in NetworkX's: {self._labels}; "
                "give a mapping from the nodes, or build the graph with nodes= in the order that you mean"
            )

    @property
    def directed(self) -> bool:
        """Whether each edge keeps its own direction and cost."""
        return self._directed

    @property
    def _nodes(self) -> Ints:
        return np.arange(len(self._labels))

    def _node(self, name: Hashable, role: str) -> int:
        try:
            return self._labels.index(name)
        except InputError as error:
            raise InputError(f"{role}: {error}") from None

    def _name(self, node: int) -> Hashable:
        name: Hashable = self._labels[node]
        return name

    def _names(self, nodes: Array) -> list[Hashable]:
        return [self._labels[node] for node in nodes.tolist()]

    def _columns(self, nodes: Array) -> dict[Hashable, Any]:
        return {"node": self._names(nodes)}

    def _connects(self, start: int, goal: int) -> bool:
        return bool(self._leads_to(goal)[start]) if self._one_way else super()._connects(start, goal)

    def _leads_to(self, goal: int) -> Bools:
        """Which nodes have a path to the goal."""
        if (last := self._last_goal) is None or last[0] != goal:
            from scipy.sparse.csgraph import breadth_first_order

            leads = np.zeros(len(self._labels), np.bool_)
            leads[breadth_first_order(self._reversed, goal, return_predecessors=False)] = True
            self._last_goal = last = goal, leads
        return last[1]

    @cached_property
    def _reversed(self) -> Sparse:
        """The edges, each turned round."""
        rows = self._edges.rows
        return sparse.csr_array((rows.data, (rows.indices, _origins(rows))), (len(self._labels),) * 2)

    @cached_property
    def _arriving_edges(self) -> CSR:
        """`_reversed`, as kernels take it."""
        return CSR.of(self._reversed)

    def _ordered_edges(self, ties: Ties, goal: int | None) -> Edges:
        edges, rows = self._edges, self._edges.rows
        if self._one_way and goal is not None:
            # An agent that moves before it knows the way must not enter a place that it cannot leave for the goal.
            safe = self._leads_to(goal)[rows.indices]
            indptr = np.append(0, safe.cumsum())[rows.indptr].astype(np.uint64)
            rows = CSR(indptr, rows.indices[safe], rows.data[safe])
            edges = edges._replace(rows=rows)
        if isinstance(ties, str) and ties == "lowest":
            return edges
        ranks = self._nodes
        if is_collection(ties):
            preferred = list(dict.fromkeys(self._node(name, "ties") for name in ties))
            ranks[preferred] = np.arange(-len(preferred), 0)
        elif ties == "highest":
            ranks = ranks[::-1]
        else:
            raise InputError(f"ties must be 'lowest', 'highest' or a list of nodes, not {ties!r}")
        order = np.lexsort((ranks[rows.indices], _origins(rows)))
        return edges._replace(rows=CSR(rows.indptr, rows.indices[order], rows.data[order]))

    def _named_heuristic(self, name: str | None, goal: int) -> tuple[int, Floats]:
        if name is None or name == "zero":
            return ZERO, NO_TABLE
        if self._positions is None:
            raise InputError(f"the heuristic {name!r} needs the graph's positions")
        if name not in self._rates:
            rows = self._edges.rows
            lengths = distances(self._positions[_origins(rows)] - self._positions[rows.indices], name)
            is_short_cut = rows.data < lengths
            self._rates[name] = float((rows.data[is_short_cut] / lengths[is_short_cut]).min(initial=1))
        return TABLE, self._rates[name] * distances(self._positions - self._positions[goal], name)

    def __repr__(self) -> str:
        arcs = len(self._edges.rows.data)
        edges = counted(arcs, "directed edge") if self._directed else counted(arcs // 2, "edge")
        return f"Graph({counted(len(self._labels), 'node')}, {edges})"


def _origins(rows: CSR) -> Ints:
    """The node that each edge leaves."""
    return np.repeat(np.arange(len(rows.indptr) - 1), np.diff(rows.indptr).astype(np.intp))
