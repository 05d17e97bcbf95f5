"""The layout of a search tree. A node is a set of scenarios, an edge is an action, and a branch is an observation.

Nodes with the same scenarios in the same states at the same depth are stored once, so it is really a directed acyclic
graph. Every value in it is a sum over scenarios, discounted to the root.
"""

from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints


def _record(**names_by_type: str) -> np.dtype[np.void]:
    return np.dtype([(name, kind) for kind, names in names_by_type.items() for name in names.split()], align=True)


# `default` is what the best default policy earns, and `policy` says which that is. A leaf has no edges.
# The edges of a node are made from so many `copies` of each of its particles.
NODE = _record(f8="lower upper default", u8="key", i4="policy depth first_particle particles copies first_edge edges")
EDGE = _record(f8="lower upper reward", i4="action first_branch branches")
# The key is the observation's. All but that and the child are only used while the branch is made.
BRANCH = _record(u8="key child_key", i4="child particles place")
USED = _record(i4="nodes edges branches particles")

_TRANSPOSITIONS = 2**16


class Tree(NamedTuple):
    """Node 0 is the root. The arrays are longer than the parts that are `used`."""

    nodes: Array
    edges: Array
    branches: Array
    # Each particle's packed state, and the scenario that it belongs to.
    words: Array
    scenarios: Array
    used: Array
    # The latest node, and the latest branch, whose key falls on each slot.
    node_slots: Array
    branch_slots: Array
    # What a reward at each depth is worth. The last depth is never expanded.
    discounts: Floats
    # A node with fewer particles is expanded with copies of them.
    fewest: int


def planted(words: Array, discounts: Floats, fewest: int, room: tuple[int, ...]) -> Tree:
    """A tree of only a root with these particles. `room` is what an earlier tree `used`."""
    count = len(words)
    nodes, edges, branches, particles = (2 * each for each in room)
    tree = Tree(
        nodes=np.empty(nodes + 1, NODE),
        edges=np.empty(edges, EDGE),
        branches=np.empty(branches, BRANCH),
        words=np.empty((particles + count, words.shape[1]), np.uint64),
        scenarios=np.empty(particles + count, np.int32),
        used=np.array([(1, 0, 0, count)], USED),
        node_slots=np.zeros(_TRANSPOSITIONS, np.int32),
        branch_slots=np.full(4 << count.bit_length(), -1, np.int32),
        discounts=discounts,
        fewest=fewest,
    )
    tree.nodes[0] = 0
    tree.nodes["particles"][0], tree.nodes["copies"][0] = count, 1
    tree.words[:count], tree.scenarios[:count] = words, np.arange(count)
    return tree


def with_room(tree: Tree, more: int) -> Tree:
    """The same tree, with room for `more` particles, each of which may need a node, an edge and a branch."""
    nodes, edges, branches, particles = tree.used.item()
    uses = {"nodes": nodes, "edges": edges, "branches": branches, "words": particles, "scenarios": particles}
    for name, used in uses.items():
        old = getattr(tree, name)
        if used + more > len(old):
            new = np.empty((2 * (used + more), *old.shape[1:]), old.dtype)
            # As bytes, since NumPy copies records field by field.
            new[:used].view(np.uint8)[:] = old[:used].view(np.uint8)
            tree = tree._replace(**{name: new})  # type: ignore[arg-type]
    return tree


def bytes_used(tree: Tree) -> int:
    """The memory that the tree fills."""
    nodes, edges, branches, particles = tree.used.item()
    records = nodes * NODE.itemsize + edges * EDGE.itemsize + branches * BRANCH.itemsize
    return int(records + particles * (8 * tree.words.shape[1] + 4))


def root_edges(tree: Tree) -> Array:
    """The root's edges, which are the first to be made."""
    return tree.edges[: tree.nodes[0]["edges"]]


class Trials(NamedTuple):
    """The trials under way. Each has the nodes of its path, and a length that is 0 if it is free to start."""

    paths: Array
    lengths: Ints
    # The leaves at which they wait.
    leaves: Ints
