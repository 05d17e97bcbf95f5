"""From a map's nodes to their points `(x, y)`."""

from collections.abc import Hashable, Iterable
from functools import cache

# On a map this small, making a path's points takes a good share of the search's time.
_FEW_NODES = 4096


def points_of(nodes: list[int], shift: int, n_nodes: int) -> list[Hashable]:
    """The node ``x + (y << shift)`` is the point ``(x, y)``."""
    if n_nodes > _FEW_NODES:
        return _made(nodes, shift)
    points = _first_points(shift, n_nodes.bit_length())
    return [points[node] for node in nodes]


@cache
def _first_points(shift: int, bits: int) -> list[Hashable]:
    return _made(range(min(1 << bits, _FEW_NODES)), shift)


def _made(nodes: Iterable[int], shift: int) -> list[Hashable]:
    mask = (1 << shift) - 1
    return [(node & mask, node >> shift) for node in nodes]
