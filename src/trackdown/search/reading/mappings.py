"""Edges in a mapping: ``{(node, node): cost}``, ``{node: {neighbour: cost}}`` or ``{node: [neighbours]}``."""

from collections.abc import Hashable, Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from trackdown.core.errors import InputError
from trackdown.search.reading import headers
from trackdown.search.reading.edge_list import Weight, is_collection

_MOST_COLUMNS = 30


def mapping_edges(items: list[tuple[Any, Any]], weight: Weight) -> tuple[list[Any], list[Hashable]]:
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
        elif isinstance(key, tuple) and len(key) in (2, 3) and key not in nodes:  # A third is a multigraph's key.
            edges.append((*key[:2], value))
        else:
            raise InputError(f"{key!r} must be two nodes with a cost, or one node with its neighbours")
    return edges, list(nodes)


def _are_columns(items: list[tuple[Any, Any]], keys: Mapping[Any, None]) -> bool:
    """Nodes can be called "source" and "target" too, but then an edge leads to one of the keys."""
    columns = [value for _, value in items if is_collection(value) and isinstance(value, list | tuple | np.ndarray)]
    if len(columns) < len(items) or len(set(map(len, columns))) > 1 or not len(columns[0]):
        return False
    if len(keys) > _MOST_COLUMNS or any(_is_among(cell, keys) for column in columns for cell in column):
        return False
    return headers.named_ends(list(keys)) is not None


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
