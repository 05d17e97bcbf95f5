"""The one reader for graphs: whatever holds the edges becomes an `EdgeList`."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Set
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Array, Floats
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.reading import checks, inputs

# The attribute or column that holds the cost; a function of both ends and the attributes; or None for cost 1.
Weight: TypeAlias = str | Callable[..., float | None] | None
# What holds the edges, which tells what an edge that is given in both directions means.
Form: TypeAlias = Literal["list", "mapping", "matrix", "directed", "undirected"]

_END_COLUMNS = [
    ("source", "target"), ("from", "to"), ("u", "v"), ("start", "end"), ("origin", "destination"), ("src", "dst"),
]  # fmt: skip
_COST_COLUMNS = ("weight", "cost", "length", "distance")
_TABLES = dict, Mapping  # The first is much quicker to test for.


@dataclass(frozen=True, eq=False)
class EdgeList:
    """Edges as they were given, between numbered nodes."""

    labels: Labels
    origins: Array
    targets: Array
    costs: Floats
    form: Form

    def describe(self, edge: int) -> str:
        """An edge as messages call it."""
        return f"the edge from {self.labels[self.origins[edge]]!r} to {self.labels[self.targets[edge]]!r}"


def read_edges(given: Any, nodes: Iterable[Hashable] | None, weight: Weight) -> EdgeList:
    """Read any of the forms that `Graph` lists."""
    if _is_matrix(given):
        if weight != "weight":
            raise InputError("a matrix holds its costs itself; leave out weight")
        return read_matrix(given, nodes)
    form: Form = "list"
    others: Iterable[Hashable] = ()
    first = [] if nodes is None else list(nodes)
    if type(given) is list:
        edges = given
    elif hasattr(given, "is_directed") and hasattr(given, "adjacency"):
        first += given.nodes
        edges, form = _from_networkx(given, weight)
        weight = "weight" if callable(weight) else weight
    elif type(given).__module__ == "networkx.classes.reportviews" and "Edge" in type(given).__name__:
        edges, form = _from_view(given)
    elif hasattr(given, "columns"):
        edges, weight = _from_frame(given, weight)
    elif isinstance(given, Mapping) or hasattr(given, "reindex"):
        edges, others = _from_mapping(list(given.items()), weight)
        # NetworkX's adjacency lists each direction that can be taken.
        form = "directed" if type(given).__module__ == "networkx.classes.coreviews" else "mapping"
    elif is_collection(given):
        edges = given.tolist() if isinstance(given, np.ndarray) else list(given)
    else:
        raise InputError(f"edges must be a list, a mapping, a table or a NetworkX graph, not {given!r:.60}")
    return _numbered(edges, first, others, weight, form)


def read_matrix(given: Any, nodes: Iterable[Hashable] | None) -> EdgeList:
    """A square table of costs. As in SciPy, a dense one has 0, inf or NaN where there is no edge."""
    if hasattr(given, "columns"):
        nodes, given = _by_label(given, nodes)
    if not sparse.issparse(given):
        given = checks.numbers(given.filled(0) if np.ma.isMaskedArray(given) else given, "the matrix")
        given[np.isnan(given) | (given == np.inf)] = 0
    if given.ndim != 2 or given.shape[0] != given.shape[1]:
        raise InputError(f"the matrix must be square, not {given.shape}")
    entries = sparse.coo_array(checks.well_formed(given), dtype=np.float64, copy=True)
    entries.sum_duplicates()
    labels = Labels("node", entries.shape[0], nodes)
    return EdgeList(labels, entries.row.astype(np.intp), entries.col.astype(np.intp), entries.data, "matrix")


def is_collection(given: Any) -> bool:
    """Whether this holds several things, which a text does not."""
    return isinstance(given, Iterable) and not isinstance(given, str | bytes) and getattr(given, "ndim", 1) > 0


def _is_matrix(given: Any) -> bool:
    """A table with two or three columns lists edges, unless its labels or its diagonal rule that out."""
    shape: tuple[int, ...] = getattr(given, "shape", ())
    if not shape or sparse.issparse(given):
        return bool(shape)
    if len(shape) != 2 or shape[0] != shape[1]:
        return False
    if hasattr(given, "columns") and list(given.columns) != list(range(shape[0])):
        return set(map(str, given.columns)) == set(map(str, given.index))
    return shape[0] not in (2, 3) or (shape[0] == 3 and all(cost == 0 for cost in np.asarray(given).diagonal()))


def _by_label(frame: Any, nodes: Iterable[Hashable] | None) -> tuple[Labels, Any]:
    names = inputs.agreed_names("node", nodes, inputs.names_on(frame), inputs.names_on(frame, 1))
    names = None if names is None else list(names)
    labels = Labels("node", len(frame if names is None else names), names)
    return labels, inputs.arranged(frame.astype(object).where(frame.notna(), 0), [labels, labels], "the matrix", fill=0)


def _from_networkx(graph: Any, weight: Weight) -> tuple[list[Any], Form]:
    if not callable(weight):
        # Through an iterator, since a view would count its edges first.
        return list(iter(graph.edges(data=True))), "directed" if graph.is_directed() else "undirected"
    # As in NetworkX, a function sees each direction apart, and all of a multigraph's parallel edges at once.
    edges = [(one, to, weight(one, to, data)) for one, near in graph.adjacency() for to, data in near.items()]
    return [edge for edge in edges if edge[2] is not None], "directed"


def _from_view(view: Any) -> tuple[list[Any], Form]:
    """A view of edges can leave out their attributes, or put a multigraph's keys in their place. Ask for them."""
    form: Form = "directed" if type(view).__name__.startswith(("Out", "In")) else "undirected"
    if not type(view).__name__.endswith("DataView"):
        return list(view(data=True)), form
    state = view.__getstate__()
    return list(state["viewer"](state["nbunch"], data=state["data"] or True, default=state["default"])), form


def _from_frame(frame: Any, weight: Weight) -> tuple[list[Any], Weight]:
    """Each row's ends and cost, and what is left to do with `weight`."""
    columns = {str(column).strip().lower(): column for column in frame.columns}
    cost = [weight] if weight in list(frame.columns) else [columns[name] for name in _COST_COLUMNS if name in columns]
    rest = [column for column in frame.columns if column not in cost]
    if named := [[columns[name] for name in pair] for pair in _END_COLUMNS if columns.keys() >= set(pair)]:
        ends = named[0]
    else:
        ends = rest[:2] if len(rest) == 2 or rest == [0, 1, 2] else []
    if not ends or not frame.columns.is_unique:
        raise InputError(f"name the columns with the edges' ends 'source' and 'target'; they are {list(frame.columns)}")
    for row in frame.index[frame[ends].isna().any(axis=1)][:1]:
        raise InputError(f"the edge in row {row!r} lacks an end")
    cost = cost or [column for column in rest if column not in ends]
    if weight == "weight" and len(cost) <= 1:
        return list(zip(*(frame[column].tolist() for column in ends + cost), strict=True)), weight
    return list(zip(*(frame[column].tolist() for column in ends), frame.to_dict("records"), strict=True)), weight


def _from_mapping(items: list[tuple[Any, Any]], weight: Weight) -> tuple[list[Any], list[Hashable]]:
    """The edges, and the keys that are nodes, which may have no edge."""
    if all(isinstance(key, tuple) and len(key) in (2, 3) and isinstance(value, Mapping) for key, value in items) and (
        any(weight in value for _, value in items) or not any(value for _, value in items)
    ):
        return [(*key[:2], attributes) for key, attributes in items], []
    edges: list[Any] = []
    nodes = dict.fromkeys(key for key, value in items if is_collection(value))
    if _are_columns(items, nodes):
        raise InputError("this mapping looks like the columns of a table of edges; pass it as a data frame, or zip it")
    for key, value in items:
        if isinstance(value, Mapping) or hasattr(value, "reindex"):
            for to, cost in value.items():
                if type(cost) in (int, float):
                    edges.append((key, to, cost))
                else:
                    edges += [(key, to, each) for each in _parallel(cost)]
        elif is_collection(value):
            near = value.tolist() if isinstance(value, np.ndarray) else value
            edges += [(key, *_neighbour(key, each, nodes)) for each in near]
        elif isinstance(key, tuple) and len(key) == 2 and key not in nodes:
            edges.append((*key, value))
        else:
            raise InputError(f"{key!r} must be two nodes with a cost, or one node with its neighbours")
    return edges, list(nodes)


def _are_columns(items: list[tuple[Any, Any]], keys: Mapping[Any, None]) -> bool:
    """Nodes can be called "source" and "target" too, but then an edge leads to one of the keys."""
    if not any(keys.keys() >= set(pair) for pair in _END_COLUMNS):
        return False
    columns = [value for _, value in items if is_collection(value) and isinstance(value, list | tuple | np.ndarray)]
    if len(columns) < len(items) or len(set(map(len, columns))) > 1 or not len(columns[0]):
        return False
    return not any(_is_among(cell, keys) for column in columns for cell in column)


def _parallel(cost: Any) -> Iterable[Any]:
    """A multigraph's adjacency has the attributes of each parallel edge under a key."""
    nested = isinstance(cost, Mapping) and cost and all(isinstance(each, Mapping) for each in cost.values())
    return cost.values() if nested else [cost]


def _neighbour(origin: Any, given: Any, nodes: Mapping[Any, None]) -> tuple[Any, ...]:
    """An item of a list of neighbours. A pair could be a node, or a node with its cost."""
    if not isinstance(given, tuple | list) or (isinstance(given, tuple) and _is_among(given, nodes)):
        return (given,)
    priced = len(given) == 2 and not isinstance(given[0], Real) and isinstance(given[1], Real)
    if priced and (isinstance(given[0], tuple) or not isinstance(origin, tuple)):
        return tuple(given)
    raise InputError(f"{given!r} could be a node or have a cost; give the costs from {origin!r} as {{neighbour: cost}}")


def _is_among(name: Any, nodes: Mapping[Any, None]) -> bool:
    try:
        return name in nodes
    except TypeError:
        return False


def _numbered(edges: list[Any], first: list[Any], others: Iterable[Hashable], weight: Weight, form: Form) -> EdgeList:
    for kind in set(map(type, edges)) - {tuple, list}:
        if issubclass(kind, str | bytes | Mapping | Set) or not hasattr(kind, "__len__") or hasattr(kind, "reindex"):
            raise InputError(f"an edge must be (node, node) or (node, node, cost), not a {kind.__name__}")
    ends, costs = [], []
    try:
        numbers = {name: number for number, name in enumerate(dict.fromkeys(first))}
        for edge in edges:
            if (size := len(edge)) != 3 and size != 2:
                raise InputError(f"an edge must be (node, node) or (node, node, cost), not {edge!r}")
            ends.append(numbers.setdefault(edge[0], len(numbers)))
            ends.append(numbers.setdefault(edge[1], len(numbers)))
            costs.append(edge[2] if size == 3 else 1)
    except TypeError as error:
        raise InputError(f"a node must be a name, a number or a tuple ({error})") from None
    for name in others:
        numbers.setdefault(name, len(numbers))
    origins, targets = np.array(ends, dtype=np.intp).reshape(-1, 2).T
    if weight != "weight" or any(issubclass(kind, Mapping) for kind in set(map(type, costs)) - {int, float}):
        costs = _weighed(edges, costs, weight)
    if callable(weight):  # As in NetworkX, None hides an edge.
        kept = [k for k, cost in enumerate(costs) if cost is not None]
        origins, targets, costs = origins[kept], targets[kept], [costs[k] for k in kept]
    values = checks.numbers(costs, "the edges' costs")
    if values.ndim != 1:
        raise InputError(f"an edge's cost must be one number, not {costs[0]!r}")
    return EdgeList(Labels("node", len(numbers), numbers), origins, targets, values, form)


def _weighed(edges: list[Any], costs: list[Any], weight: Weight) -> list[Any]:
    """The costs, of edges that have attributes in their place."""
    if weight is None:
        return [1] * len(costs)
    if callable(weight):
        attributes = [cost if isinstance(cost, Mapping) else {"weight": cost} for cost in costs]
        return [weight(edge[0], edge[1], each) for edge, each in zip(edges, attributes, strict=True)]
    tables = [cost for cost in costs if isinstance(cost, _TABLES)]
    if costs and not any(weight in table for table in tables):
        numeric = sorted({str(key) for table in tables for key, value in table.items() if isinstance(value, Real)})
        if numeric or weight != "weight":
            choices = f"one of {numeric}, or " if numeric else ""
            raise InputError(f"no edge has {weight!r}; set weight to {choices}None for costs of 1")
    return [cost.get(weight, 1) if isinstance(cost, _TABLES) else cost for cost in costs]
