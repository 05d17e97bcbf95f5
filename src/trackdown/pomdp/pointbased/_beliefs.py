"""Kernels that move beliefs along the blocks' edges, and find their nodes."""

import numpy as np

from trackdown.core.jit import part
from trackdown.pomdp.pointbased.blocks import Blocks
from trackdown.pomdp.pointbased.store import ENTRIES, LINKS, NODES, Problem, Scratch, Store

_index = np.uint64


@part
def n_blocks(blocks: Blocks) -> int:
    """Shelf ``layer * n_blocks + block`` is that block at that layer."""
    return len(blocks.firsts) - 1


@part
def members_of(blocks: Blocks, shelf: int) -> tuple[int, int]:
    """Where a shelf's states begin in ``blocks.members``, and how many there are."""
    block = shelf % n_blocks(blocks)
    return blocks.firsts[block], blocks.firsts[block + 1] - blocks.firsts[block]


@part
def edges_of(blocks: Blocks, problem: Problem, shelf: int, action: int) -> tuple[int, int, int]:
    """An action's first and last edge, and the first edge of the whole block."""
    row = shelf % n_blocks(blocks) * problem.rewards.shape[1]
    return blocks.edge_firsts[row + action], blocks.edge_firsts[row + action + 1], blocks.edge_firsts[row]


@part
def next_shelf(blocks: Blocks, problem: Problem, shelf: int, edge: int) -> int:
    """Where an edge leads."""
    return int((shelf // n_blocks(blocks) + problem.stride) * n_blocks(blocks) + blocks.targets[edge])


@part
def predict(
    blocks: Blocks, problem: Problem, store: Store, scratch: Scratch, node: int, action: int, clear: bool
) -> None:
    """Move a node's belief into `predicted`, or wipe it from there again."""
    (starts, columns, chances), own = problem.moves, store.nodes[node]
    first = blocks.firsts[own["shelf"] % n_blocks(blocks)]
    for k in range(own["first"], own["first"] + own["size"]):
        row = _index(blocks.members[first + store.slots[k]] * problem.rewards.shape[1] + action)
        weight = store.weights[k]
        entry, end = starts[row], starts[row + _index(1)]
        while entry < end:
            to = columns[entry]
            scratch.predicted[to] = 0.0 if clear else scratch.predicted[to] + weight * chances[entry]
            entry += _index(1)


@part
def list_child(blocks: Blocks, scratch: Scratch, edge: int) -> tuple[int, float]:
    """List the unscaled belief along an edge. Returns its size and its chance."""
    size, chance = _index(0), 0.0
    for entry in range(_index(blocks.entry_firsts[edge]), _index(blocks.entry_firsts[edge + 1])):
        weight = scratch.predicted[blocks.states[entry]] * blocks.chances[entry]
        scratch.slots[size] = blocks.slots[entry]
        scratch.states[size] = blocks.states[entry]
        scratch.weights[size] = weight
        size, chance = size + _index(weight > 0), chance + weight
    return int(np.int64(size)), chance


@part
def pad(scratch: Scratch, size: int) -> None:
    """Add empty entries, so that a belief can be read four at a time."""
    for k in range(size, size + 3):
        scratch.slots[k], scratch.weights[k] = 0, 0.0


@part
def load(blocks: Blocks, store: Store, scratch: Scratch, node: int) -> int:
    """List a node's belief in `scratch`. Returns its size."""
    own = store.nodes[node]
    first = blocks.firsts[own["shelf"] % n_blocks(blocks)]
    for k in range(own["size"]):
        scratch.slots[k] = store.slots[own["first"] + k]
        scratch.weights[k] = store.weights[own["first"] + k]
        scratch.states[k] = blocks.members[first + scratch.slots[k]]
    pad(scratch, own["size"])
    return int(own["size"])


@part(inline=False)
def find_node(
    blocks: Blocks, problem: Problem, store: Store, scratch: Scratch, shelf: int, size: int, chance: float
) -> int:
    """The node of the belief in `scratch`, which is made if it is new."""
    key, counts, width = _index(shelf + 1), store.counts, problem.rewards.shape[1]
    for k in range(size):
        scratch.weights[k] /= chance
        # Rounded to 36 bits, relative to its own size: the sawtooth goes by ratios.
        rounded = (np.float64(scratch.weights[k]).view(np.uint64) + _index(1 << 15)) >> _index(16)
        key = (key ^ rounded ^ (_index(scratch.slots[k]) << _index(46))) * _index(0x9E3779B97F4A7C15)
        key ^= key >> _index(29)
    place, mark = key & _index(len(store.table) - 1), np.int64(key >> _index(1))
    node = int(store.table[place]) - 1
    if node >= 0 and store.nodes[node]["key"] == mark and store.nodes[node]["shelf"] == shelf:
        return node
    node = counts[NODES]
    own = store.nodes[counts[NODES]]
    layer = shelf // n_blocks(blocks)
    own["shelf"] = shelf
    own["first"] = counts[ENTRIES]
    own["size"] = size
    own["link"] = counts[LINKS]
    own["key"] = mark
    own["best"] = -1
    own["seen"] = 0
    own["point"] = -1
    own["lower"] = -np.inf
    own["upper"] = np.inf
    own["noise"] = 0.0
    for action in range(width):
        store.q[node, 0, action] = store.q[node, 1, action] = 0.0
    for k in range(size):
        store.slots[own["first"] + k] = scratch.slots[k]
        store.weights[own["first"] + k] = scratch.weights[k]
        own["noise"] += scratch.weights[k] * problem.noise[scratch.states[k]]
        for action in range(width):
            store.q[node, 0, action] += scratch.weights[k] * problem.rewards[scratch.states[k], action]
            store.q[node, 1, action] += scratch.weights[k] * problem.informed[layer, scratch.states[k], action]
    _, end, base = edges_of(blocks, problem, shelf, width - 1)
    for k in range(counts[LINKS], counts[LINKS] + end - base):
        link = store.links[k]
        link["chance"], link["upper"], link["lower"] = 0.0, np.inf, -np.inf
        link["best"] = -1
        link["vectors_seen"] = 0
        link["points_seen"] = 0
        link["child"] = -1
    counts[NODES], counts[ENTRIES], counts[LINKS] = node + 1, counts[ENTRIES] + size, counts[LINKS] + end - base
    store.table[place] = node + 1
    return int(node)
