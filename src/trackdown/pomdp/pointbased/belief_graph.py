"""The graph of beliefs that HSVI walks: the belief update on sparse beliefs, and a node for each belief.

Equal beliefs share a node. Bounds are always worked out for the true child and not read from its node, so a wrong
match could waste time but not spoil them.
"""

import numpy as np

from trackdown.core.jit import part
from trackdown.pomdp.pointbased.store import ENTRIES, LINKS, NODES, Problem, Scratch, Store

_index = np.uint64


@part
def n_blocks(problem: Problem) -> int:
    """Layer ``step * n_blocks + block`` is that block at that step."""
    return len(problem.blocks.firsts) - 1


@part
def step_of(problem: Problem, layer: int) -> int:
    """The step that a layer is for."""
    return layer // n_blocks(problem)


@part
def members_of(problem: Problem, layer: int) -> tuple[int, int]:
    """Where a layer's states begin in ``blocks.members``, and how many of them are within the window."""
    block = layer % n_blocks(problem)
    return problem.blocks.firsts[block], problem.window.sizes[block]


@part
def edges_of(problem: Problem, layer: int, action: int) -> tuple[int, int]:
    """The range of an action's edges: one for each observation that can follow it, so none if it is not available."""
    row = layer % n_blocks(problem) * problem.rewards.shape[1] + action
    return problem.blocks.edge_firsts[row], problem.blocks.edge_firsts[row + 1]


@part
def link_offset(problem: Problem, store: Store, node: int) -> int:
    """Adding this to an edge gives the node's link along it."""
    own = store.graph.nodes[node]
    first_edge, _ = edges_of(problem, own["layer"], 0)
    return int(own["first_link"] - first_edge)


@part
def next_layer(problem: Problem, layer: int, edge: int) -> int:
    """Where an edge leads."""
    step = step_of(problem, layer) + int(problem.has_horizon)
    return int(step * n_blocks(problem) + problem.blocks.targets[edge])


@part
def predict(problem: Problem, store: Store, scratch: Scratch, node: int, action: int, wipe: bool) -> None:
    """Move a node's belief through an action into `scratch.predicted`; or `wipe` just that from there again."""
    graph, transitions = store.graph, problem.transitions
    own = graph.nodes[node]
    first_member, _ = members_of(problem, own["layer"])
    for k in range(own["first"], own["first"] + own["size"]):
        state = problem.blocks.members[first_member + graph.slots[k]]
        row = _index(action * len(problem.rewards) + state)
        weight = graph.weights[k]
        entry, end = transitions.indptr[row], transitions.indptr[row + _index(1)]
        while entry < end:
            to = transitions.indices[entry]
            scratch.predicted[to] = 0.0 if wipe else scratch.predicted[to] + weight * transitions.data[entry]
            entry += _index(1)


@part
def condition(problem: Problem, scratch: Scratch, edge: int) -> tuple[int, float]:
    """Take in hand the predicted belief times the likelihoods of an edge's observation. Returns its size and sum."""
    blocks = problem.blocks
    size, probability = _index(0), 0.0
    for entry in range(_index(blocks.entry_firsts[edge]), _index(problem.window.entry_ends[edge])):
        weight = scratch.predicted[blocks.states[entry]] * blocks.likelihoods[entry]
        scratch.slots[size] = blocks.slots[entry]
        scratch.states[size] = blocks.states[entry]
        scratch.weights[size] = weight
        size += _index(weight > 0)  # The next entry overwrites an empty one, which is quicker than a branch.
        probability += weight
    return int(np.int64(size)), probability


@part
def load(problem: Problem, store: Store, scratch: Scratch, node: int) -> int:
    """Take a node's belief in hand. Returns its size."""
    own = store.graph.nodes[node]
    first_member, _ = members_of(problem, own["layer"])
    for k in range(own["size"]):
        scratch.slots[k] = store.graph.slots[own["first"] + k]
        scratch.weights[k] = store.graph.weights[own["first"] + k]
        scratch.states[k] = problem.blocks.members[first_member + scratch.slots[k]]
    return int(own["size"])


@part
def child_of(problem: Problem, store: Store, scratch: Scratch, node: int, action: int, edge: int) -> int:
    """The node of the belief after an action and an edge's observation."""
    link = store.graph.links[link_offset(problem, store, node) + edge]
    if link["child"] < 0:
        predict(problem, store, scratch, node, action, wipe=False)
        size, probability = condition(problem, scratch, edge)
        predict(problem, store, scratch, node, action, wipe=True)
        for k in range(size):
            scratch.weights[k] /= probability
        layer = next_layer(problem, store.graph.nodes[node]["layer"], edge)
        link["child"] = find_node(problem, store, scratch, layer, size)
    return int(link["child"])


@part(inline=False)
def find_node(problem: Problem, store: Store, scratch: Scratch, layer: int, size: int) -> int:
    """The node of the belief in hand, which is made if it is new."""
    graph = store.graph
    hashed = _hash(scratch, layer, size)
    place = hashed & _index(len(graph.table) - 1)
    key = np.int64(hashed >> _index(1))
    node = int(graph.table[place]) - 1
    if node < 0 or graph.nodes[node]["key"] != key or graph.nodes[node]["layer"] != layer:
        node = _add_node(problem, store, scratch, layer, size)
        graph.nodes[node]["key"] = key
        graph.table[place] = node + 1
    return node


@part
def _hash(scratch: Scratch, layer: int, size: int) -> np.uint64:
    hashed = _index(layer + 1)
    for k in range(size):
        # Rounded to 36 bits, relative to its own size: the sawtooth goes by ratios.
        rounded = (np.float64(scratch.weights[k]).view(np.uint64) + _index(1 << 15)) >> _index(16)
        hashed = (hashed ^ rounded ^ (_index(scratch.slots[k]) << _index(46))) * _index(0x9E3779B97F4A7C15)
        hashed ^= hashed >> _index(29)
    return hashed


@part
def _add_node(problem: Problem, store: Store, scratch: Scratch, layer: int, size: int) -> int:
    graph, counts = store.graph, store.counts
    node, n_actions, step = counts[NODES], problem.rewards.shape[1], step_of(problem, layer)
    own = graph.nodes[node]
    own["layer"] = layer
    own["first"] = counts[ENTRIES]
    own["size"] = size
    own["first_link"] = counts[LINKS]
    own["best"] = -1
    own["alpha_vectors_seen"] = 0
    own["point"] = -1
    own["lower"] = -np.inf
    own["upper"] = np.inf
    own["noise"] = 0.0

    for action in range(n_actions):
        graph.rewards[node, action] = 0.0
        first_edge, end_edge = edges_of(problem, layer, action)
        graph.upper_q[node, action] = 0.0 if first_edge < end_edge else -np.inf
    for k in range(size):
        state, weight = scratch.states[k], scratch.weights[k]
        graph.slots[own["first"] + k] = scratch.slots[k]
        graph.weights[own["first"] + k] = weight
        own["noise"] += weight * problem.noise[state]
        for action in range(n_actions):
            graph.rewards[node, action] += weight * problem.rewards[state, action]
            graph.upper_q[node, action] += weight * problem.fast_informed[step, state, action]

    n_links = edges_of(problem, layer, n_actions - 1)[1] - edges_of(problem, layer, 0)[0]
    for k in range(counts[LINKS], counts[LINKS] + n_links):
        link = graph.links[k]
        link["probability"] = 0.0
        link["upper"] = np.inf
        link["lower"] = -np.inf
        link["best"] = -1
        link["alpha_vectors_seen"] = 0
        link["points_seen"] = 0
        link["child"] = -1

    counts[NODES] += 1
    counts[ENTRIES] += size
    counts[LINKS] += n_links
    return int(node)
