"""The open list: a binary heap of nodes, whose keys can be lowered in place."""

from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Array, Floats
from trackdown.core.jit import part
from trackdown.search._layout.edges import Node

# As a node's place: it has been taken off the heap.
REMOVED = -1

_unsigned = np.uint64


class Heap(NamedTuple):
    """`nodes` and `keys` are by place, with the least key first. `places` is by node. The caller keeps the size."""

    nodes: Array
    keys: Floats
    places: Array


@part
def _put(heap: Heap, place: int, node: Node, key: float) -> None:
    heap.nodes[_unsigned(place)] = node
    heap.keys[_unsigned(place)] = key
    heap.places[node] = place


@part
def sift_up(heap: Heap, place: int, node: Node, key: float) -> None:
    """Lower the key of the node at `place`, or add a node if that is the place after the last."""
    while place > 0:
        above = (place - 1) >> 1
        if not key < heap.keys[_unsigned(above)]:
            break
        _put(heap, place, heap.nodes[_unsigned(above)], heap.keys[_unsigned(above)])
        place = above
    _put(heap, place, node, key)


@part
def remove_least(heap: Heap, size: int) -> None:
    """The hole sinks to a leaf, which takes no branch on the keys, and the last entry rises from there."""
    least = heap.nodes[0]
    hole, last = 0, size - 1
    while 2 * hole + 2 < last:
        child = 2 * hole + 1
        child += int(heap.keys[_unsigned(child + 1)] < heap.keys[_unsigned(child)])
        _put(heap, hole, heap.nodes[_unsigned(child)], heap.keys[_unsigned(child)])
        hole = child
    # An only child rises too, unless the last entry comes before it.
    child = 2 * hole + 1
    if child < last and not heap.keys[_unsigned(last)] < heap.keys[_unsigned(child)]:
        _put(heap, hole, heap.nodes[_unsigned(child)], heap.keys[_unsigned(child)])
        hole = child
    if last:
        sift_up(heap, hole, heap.nodes[_unsigned(last)], heap.keys[_unsigned(last)])
    heap.places[least] = REMOVED
