"""Street graphs as OSMnx makes them: NetworkX multigraphs with a `crs`, or the table of their edges."""

from collections.abc import Hashable
from typing import Any

from trackdown.core.errors import InputError
from trackdown.search.reading.edge_list import Weight, no_such_cost


def is_street_graph(given: Any) -> bool:
    """Whether it has a coordinate system, and edges with a `length` and no `weight`."""
    if not (hasattr(given, "is_multigraph") and given.is_multigraph() and "crs" in given.graph):
        return False
    first = next(iter(given.edges(data=True)), None)
    return first is not None and "length" in first[2] and "weight" not in first[2]


def street_weight(graph: Any, weight: Weight) -> Weight:
    """The length by default, as in OSMnx. No street may lack its cost: NetworkX's 1 would make it a short cut."""
    if not isinstance(weight, str):
        return weight
    name = "length" if weight == "weight" else weight
    lacking = [(one, to) for one, to, data in graph.edges(data=True) if name not in data]
    if len(lacking) == graph.number_of_edges():
        choices = next(iter(graph.edges(data=True)))[2].keys() & {"length", "travel_time"}
        raise no_such_cost(name, choices)
    for one, to in lacking[:1]:
        raise InputError(f"the street from {one!r} to {to!r} has no {name!r}, though others have")
    return name


def street_positions(graph: Any) -> dict[Hashable, tuple[float, float]] | None:
    """In degrees, or in the units of a projection. None unless every node has them."""
    try:
        return {node: (data["x"], data["y"]) for node, data in graph.nodes(data=True)}
    except KeyError:
        return None


def is_street_table(frame: Any) -> bool:
    """Whether it has a row for each direction of a street. That of an undirected graph has a column "from"."""
    levels = list(getattr(getattr(frame, "index", None), "names", ()))
    return {"u", "v", "key", "osmid", "oneway"} <= {*levels, *frame.columns} and "from" not in frame.columns
