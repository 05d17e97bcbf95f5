"""Edges between numbered nodes, and how a plain list of them gets there."""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Set
from dataclasses import dataclass
from datetime import timedelta
from numbers import Number, Real
from typing import Any, Literal, TypeAlias

import numpy as np

from trackdown.core.arrays import Array, Floats
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.reading import checks

Weight: TypeAlias = str | Callable[..., float | None] | None
"""The attribute or column that holds the cost; a function of both ends and the attributes; or None for costs of 1."""
# What holds the edges, which tells what an edge that is given in both directions means.
Form: TypeAlias = Literal["list", "mapping", "matrix", "directed", "undirected"]

_MAPPINGS = dict, Mapping  # The first is much quicker to test for.
_BEGINS_WITH_NUMBER = re.compile(r"\W*\d")


@dataclass(frozen=True, eq=False)
class EdgeList:
    """Edges as they were given, between numbered nodes.

    `has_two_orders` is true where the nodes are numbers that their container keeps in another order than their own.
    """

    labels: Labels
    origins: Array
    targets: Array
    costs: Floats
    form: Form
    has_two_orders: bool = False

    def describe(self, edge: int) -> str:
        """An edge as messages call it."""
        return f"the edge from {self.labels[self.origins[edge]]!r} to {self.labels[self.targets[edge]]!r}"


def is_collection(given: Any) -> bool:
    """Whether this holds several things, which a text does not."""
    return isinstance(given, Iterable) and not isinstance(given, str | bytes) and getattr(given, "ndim", 1) > 0


def could_be_cost(value: Any) -> bool:
    """Whether this is an amount of any kind, such as 9, ``Decimal(9)``, "1,5" or "9 km"."""
    if isinstance(value, str):
        return _BEGINS_WITH_NUMBER.match(value) is not None
    return isinstance(value, Number | timedelta) and not isinstance(value, bool) and value == value


def reordered(names: list[Any]) -> list[Any] | None:
    """Nodes that are all numbers, in increasing order. None if they are not numbers, or are in order already."""
    if not names or type(names[0]) is str or not (type(names[0]) is int or isinstance(names[0], Real)):
        return None
    try:
        increasing = sorted(names)
    except TypeError:  # Some are no numbers.
        return None
    return None if increasing == names else increasing


def numbered(edges: list[Any], first: list[Any], others: Iterable[Hashable], weight: Weight, form: Form) -> EdgeList:
    """Number the nodes: the `first` ones, then those of the edges, then the `others`.

    Without `first`, nodes that are numbers come in increasing order, so that entry i of an array is for node i.
    """
    ends, costs = [], []
    try:
        numbers = {name: number for number, name in enumerate(dict.fromkeys(first))}
        for edge in edges:
            if (size := len(edge)) == 3:
                costs.append(edge[2])
            elif size == 2:
                costs.append(1)
            elif size == 4 and isinstance(edge[3], Mapping):  # A multigraph's key comes before the attributes.
                costs.append(edge[3])
            else:
                raise InputError(f"an edge must be (node, node) or (node, node, cost), not {edge!r}")
            ends.append(numbers.setdefault(edge[0], len(numbers)))
            ends.append(numbers.setdefault(edge[1], len(numbers)))
    except TypeError as error:
        raise InputError(f"a node must be a name, a number or a tuple ({error})") from None
    for name in others:
        numbers.setdefault(name, len(numbers))

    names, end_numbers = list(numbers), np.array(ends, dtype=np.intp)
    if not first and (increasing := reordered(names)):
        new_numbers = np.array([numbers[name] for name in increasing]).argsort()
        names, end_numbers = increasing, new_numbers[end_numbers]
    origins, targets = end_numbers.reshape(-1, 2).T

    if weight != "weight" or any(issubclass(kind, Mapping) for kind in set(map(type, costs)) - {int, float}):
        costs = _weighed(edges, costs, weight)
    if callable(weight):  # As in NetworkX, None hides an edge.
        kept = [k for k, cost in enumerate(costs) if cost is not None]
        origins, targets, costs = origins[kept], targets[kept], [costs[k] for k in kept]
    values = checks.numbers(costs, "the edges' costs")
    if values.ndim != 1:
        raise InputError(f"an edge's cost must be one number, not {costs[0]!r}")
    return EdgeList(Labels("node", len(names), names), origins, targets, values, form)


def check_kinds(kinds: set[type]) -> None:
    """Refuse types of edge whose items have no order."""
    for kind in kinds - {tuple, list}:
        if issubclass(kind, str | bytes | Mapping | Set) or not hasattr(kind, "__len__") or hasattr(kind, "reindex"):
            raise InputError(f"an edge must be (node, node) or (node, node, cost), not a {kind.__name__}")


def no_such_cost(weight: Weight, choices: Iterable[Hashable]) -> InputError:
    """For edges of which none has the attribute or column `weight`."""
    listed = sorted(map(str, choices))
    options = f"one of {listed}, or " if listed else ""
    return InputError(f"no edge has {weight!r}; set weight to {options}None for costs of 1")


def _weighed(edges: list[Any], costs: list[Any], weight: Weight) -> list[Any]:
    """The costs, of edges that have attributes in their place."""
    if weight is None:
        return [1] * len(costs)
    if callable(weight):
        attributes = [cost if isinstance(cost, Mapping) else {"weight": cost} for cost in costs]
        return [weight(edge[0], edge[1], each) for edge, each in zip(edges, attributes, strict=True)]
    tables = [cost for cost in costs if isinstance(cost, _MAPPINGS) and cost]
    if costs and not any(weight in table for table in tables):
        amounts = {key for table in tables for key, value in table.items() if could_be_cost(value)}
        if amounts or weight != "weight":
            raise no_such_cost(weight, amounts)
    return [cost.get(weight, 1) if isinstance(cost, _MAPPINGS) else cost for cost in costs]
