"""Kernels of the heuristic search: trials down the belief graph, with both bounds backed up along the way."""

import numpy as np

from trackdown.core.arrays import Ints
from trackdown.core.jit import kernel, part
from trackdown.core.jit.loops import first_largest
from trackdown.pomdp.pointbased._beliefs import (
    edges_of,
    find_node,
    list_child,
    load,
    n_blocks,
    next_shelf,
    pad,
    predict,
)
from trackdown.pomdp.pointbased._lower import add_vector, best_vector
from trackdown.pomdp.pointbased._upper import add_point, informed_bound, sawtooth
from trackdown.pomdp.pointbased.blocks import Blocks
from trackdown.pomdp.pointbased.store import (
    CHANGES,
    CORNERS_SERIAL,
    POOLS,
    ROUNDING,
    SERIAL,
    VECTORS,
    WORK,
    Problem,
    Scratch,
    Store,
)

# A trial goes on while a belief's gap, discounted, is above this share of the start's.
_FOCUS = 0.5


@part(inline=False)
def _revise(
    blocks: Blocks, problem: Problem, store: Store, scratch: Scratch, node: int, action: int, above: bool
) -> float:
    """Bring one bound on an action's children up to date, and return that bound on the action."""
    own, total, predicted = store.nodes[node], 0.0, False
    first, end, base = edges_of(blocks, problem, own["shelf"], action)
    for edge in range(first, end):
        link = store.links[own["link"] + edge - base]
        shelf = next_shelf(blocks, problem, own["shelf"], edge)
        page = store.last_pages[shelf]
        point = store.last_points[shelf]
        layer = shelf // n_blocks(blocks)
        if above:
            news = link["points_seen"] <= store.counts[CORNERS_SERIAL]
            news |= point >= 0 and store.points[point]["serial"] >= link["points_seen"]
        else:
            news = store.page_members[page, store.pages[page]["size"] - 1] >= link["vectors_seen"]
        if news and (link["chance"] > 0 or link["upper"] == np.inf):
            if not predicted:
                predict(blocks, problem, store, scratch, node, action, False)
            predicted = True
            size, link["chance"] = list_child(blocks, scratch, edge)
            pad(scratch, size)
            if not size:
                link["upper"] = link["lower"] = 0.0
            elif above:
                upper = informed_bound(problem, scratch, layer, size) if link["upper"] == np.inf else link["upper"]
                link["upper"] = sawtooth(store, scratch, layer, shelf, size, link["points_seen"], upper)
                link["points_seen"] = store.counts[SERIAL]
            else:
                link["best"], link["lower"] = best_vector(
                    store, scratch, shelf, size, link["vectors_seen"], link["best"], link["lower"]
                )
                link["vectors_seen"] = store.counts[VECTORS]
        total += link["upper"] if above else link["lower"]
    if predicted:
        predict(blocks, problem, store, scratch, node, action, True)
    store.counts[WORK] += 20 * (end - first) + 20 * own["size"]
    return float(store.q[node, 0, action] + problem.discount * total)


@part(inline=False)
def _back_up(blocks: Blocks, problem: Problem, store: Store, scratch: Scratch, node: int, thorough: bool) -> int:
    """Tighten a node's upper bound, and if `thorough` its lower one too. Returns the most promising action."""
    own, q, revised = store.nodes[node], store.q[node, 1], -1
    # Old bounds are still bounds, so only an action that comes out on top needs revising.
    while True:
        favourite = first_largest(q, len(q))
        if favourite == revised:
            break
        q[favourite] = min(q[favourite], _revise(blocks, problem, store, scratch, node, favourite, True))
        revised = favourite
    if q[favourite] < own["upper"] - own["noise"]:
        own["upper"] = q[favourite]
        add_point(blocks, store, scratch, node, store.counts[SERIAL])
        store.counts[SERIAL], store.counts[CHANGES] = store.counts[SERIAL] + 1, store.counts[CHANGES] + 1
    lower = _revise(blocks, problem, store, scratch, node, favourite, False)
    chosen = favourite
    if thorough:
        size = load(blocks, store, scratch, node)
        own["best"], own["lower"] = best_vector(
            store, scratch, own["shelf"], size, own["seen"], own["best"], own["lower"]
        )
        for action in range(len(q)):
            if action != favourite and q[action] > max(lower, own["lower"]):
                value = _revise(blocks, problem, store, scratch, node, action, False)
                lower, chosen = max(lower, value), action if value > lower else chosen
        if lower > own["lower"] + own["noise"] + ROUNDING * abs(lower):
            add_vector(blocks, problem, store, scratch, node, chosen)
            own["lower"] = lower
        own["seen"] = store.counts[VECTORS]
    return favourite


@kernel
def back_up(blocks: Blocks, problem: Problem, store: Store, scratch: Scratch, shelf: int, size: int) -> int:
    """Tighten both bounds at the belief in `scratch`, and return its node."""
    node = find_node(blocks, problem, store, scratch, shelf, size, 1.0)
    _back_up(blocks, problem, store, scratch, node, True)
    return node


@kernel
def run_trials(
    blocks: Blocks, problem: Problem, store: Store, scratch: Scratch, gap: float, work: int, limits: Ints, depths: int
) -> int:
    """Trials from node 0 until `gap` is reached, `work` is done, or a pool passes its limit. Returns the deepest."""
    root, deepest, horizon = store.nodes[0], 0, len(problem.informed) - 1
    store.counts[WORK] = 0
    while store.counts[WORK] < work and root["upper"] - root["lower"] > gap:
        for pool in range(POOLS):
            if store.counts[pool] > limits[pool]:
                return deepest
        node = 0
        depth = 0
        allowed = max(0.9 * gap, _FOCUS * (root["upper"] - root["lower"]))
        while True:
            scratch.path[depth], depth, allowed = node, depth + 1, allowed / problem.discount
            action = _back_up(blocks, problem, store, scratch, node, False)
            own = store.nodes[node]
            first, end, base = edges_of(blocks, problem, own["shelf"], action)
            chosen, most = -1, 0.0
            for edge in range(first, end):
                link = store.links[own["link"] + edge - base]
                excess = link["upper"] - link["lower"] - link["chance"] * allowed
                chosen, most = edge if excess > most else chosen, max(most, excess)
            if chosen < 0 or depth in (depths, horizon):
                break
            link = store.links[own["link"] + chosen - base]
            if link["child"] < 0:
                predict(blocks, problem, store, scratch, node, action, False)
                size, chance = list_child(blocks, scratch, chosen)
                predict(blocks, problem, store, scratch, node, action, True)
                link["child"] = find_node(
                    blocks, problem, store, scratch, next_shelf(blocks, problem, own["shelf"], chosen), size, chance
                )
            node = link["child"]
        deepest = max(deepest, depth)
        for step in range(depth - 1, -1, -1):
            _back_up(blocks, problem, store, scratch, scratch.path[step], True)
    return deepest
