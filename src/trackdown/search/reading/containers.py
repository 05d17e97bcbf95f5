"""Tell what holds the edges, and send it to its reader."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from trackdown.core.errors import InputError
from trackdown.search.reading import headers
from trackdown.search.reading.edge_list import EdgeList, Form, Weight, check_kinds, is_collection, numbered, reordered
from trackdown.search.reading.mappings import mapping_edges
from trackdown.search.reading.matrices import is_matrix, read_matrix
from trackdown.search.reading.streets import is_street_graph, is_street_table, street_weight
from trackdown.search.reading.tables import frame_columns, record_columns, table_edges


def read_edges(given: Any, nodes: Iterable[Hashable] | None, weight: Weight) -> EdgeList:
    """Read any of the forms that `Graph` lists."""
    given = list(given) if isinstance(given, Iterator) else given
    if is_matrix(given):
        if weight != "weight":
            raise InputError("a matrix holds its costs itself; leave out weight")
        return read_matrix(given, nodes)
    form: Form = "list"
    others: Iterable[Hashable] = ()
    first = [] if nodes is None else list(nodes)
    if type(given) is list:
        edges, weight = _from_list(given, weight)
    elif hasattr(given, "is_directed") and hasattr(given, "adjacency"):
        weight = street_weight(given, weight) if is_street_graph(given) else weight
        edges, form = _from_networkx(given, weight)
        read = numbered(edges, [*first, *given.nodes], others, "weight" if callable(weight) else weight, form)
        has_two_orders = not first and reordered(list(given.nodes)) is not None
        return replace(read, has_two_orders=True) if has_two_orders else read
    elif type(given).__module__ == "networkx.classes.reportviews" and "Edge" in type(given).__name__:
        edges, form = _from_view(given)
    elif hasattr(given, "columns"):
        edges, weight = table_edges(frame_columns(given), weight)
        form = "directed" if is_street_table(given) else form
    elif isinstance(given, Mapping) or hasattr(given, "reindex"):
        edges, others = mapping_edges(list(_source_first(given).items()), weight)
        # NetworkX's adjacency lists each direction that can be taken.
        form = "directed" if type(given).__module__ == "networkx.classes.coreviews" else "mapping"
    elif isinstance(given, np.ndarray) and given.dtype.names:
        edges, weight = table_edges({name: given[name].tolist() for name in given.dtype.names}, weight)
    elif is_collection(given):
        edges, weight = _from_list(given.tolist() if isinstance(given, np.ndarray) else list(given), weight)
    else:
        raise InputError(f"edges must be a list, a mapping, a table or a NetworkX graph, not {given!r:.60}")
    return numbered(edges, first, others, weight, form)


def _from_list(edges: list[Any], weight: Weight) -> tuple[list[Any], Weight]:
    """Edges whose fields have names are the rows of a table."""
    kinds = set(map(type, edges))
    named = {kind for kind in kinds - {tuple, list} if hasattr(kind, "keys") or hasattr(kind, "_asdict")}
    if not named:
        check_kinds(kinds)
        return edges, weight
    if named != kinds:
        raise InputError("some edges name their fields, and others do not; give them all in one form")
    return table_edges(record_columns(edges), weight)


def _source_first(given: Any) -> Any:
    """A series can have its edges' ends as two named levels of its index."""
    names = list(given.index.names) if hasattr(given, "reindex") else []
    return given.swaplevel(0, 1) if names and headers.named_ends(names) == tuple(names[1::-1]) else given


def _from_networkx(graph: Any, weight: Weight) -> tuple[list[Any], Form]:
    if not callable(weight):
        form: Form = "directed" if graph.is_directed() else "undirected"
        if weight == "weight" and not graph.is_multigraph():
            with suppress(KeyError):
                return _plainly_weighted(graph), form
        # Through an iterator, since a view would count its edges first.
        return list(iter(graph.edges(data=True))), form
    # As in NetworkX, a function sees each direction apart, and all of a multigraph's parallel edges at once.
    edges = [(one, to, weight(one, to, data)) for one, near in graph.adjacency() for to, data in near.items()]
    return [edge for edge in edges if edge[2] is not None], "directed"


def _plainly_weighted(graph: Any) -> list[Any]:
    """The usual case, in one quick pass. A KeyError if an edge has attributes but no weight."""
    edges, done, is_undirected = [], set(), not graph.is_directed()
    for one, near in graph.adjacency():
        for to, data in near.items():
            if to not in done:
                edges.append((one, to, data["weight"] if data else 1))
        if is_undirected:
            done.add(one)
    return edges


def _from_view(view: Any) -> tuple[list[Any], Form]:
    """A view of edges can leave out their attributes, or put a multigraph's keys in their place. Ask for them."""
    form: Form = "directed" if type(view).__name__.startswith(("Out", "In")) else "undirected"
    if not type(view).__name__.endswith("DataView"):
        return list(view(data=True)), form
    state = view.__getstate__()
    return list(state["viewer"](state["nbunch"], data=state["data"] or True, default=state["default"])), form
