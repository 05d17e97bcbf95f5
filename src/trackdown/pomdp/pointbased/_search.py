"""Kernels of the heuristic search: trials down the belief graph, with both bounds backed up along the way.

A *shelf* is a block at a layer, and holds that block's vectors (the lower bound) and points (the upper one).
A node is a belief. For each edge it keeps the bounds on the child, times its chance, and how far through the
shelf it has looked, so that a later visit reads only what is new. Equal beliefs share a node. Bounds are always
read off the shelves for the true child, so a wrong match could waste time but not spoil them.
"""

from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints, Rows
from trackdown.core.jit import inlined, lean
from trackdown.core.loops import first_largest
from trackdown.pomdp._vectors import add_plan
from trackdown.pomdp.pointbased.blocks import Blocks

PAGE = 32
MAX_DEPTH = 1000
# A trial goes on while a belief's gap, discounted, is above this share of the start's.
_FOCUS = 0.5
# How much of each pool is in use; then other counters.
NODES, ENTRIES, LINKS, VECTORS, VALUES, SUCCESSORS, PAGES, CELLS, POINTS = range(9)
POOLS = 9
SERIAL, WORK, CHANGES, CORNERS_SERIAL = range(9, 13)
COUNTS = 13

NODE = np.dtype(
    [(name, "i8") for name in ("shelf", "first", "size", "link", "best", "seen", "point", "key")]
    + [("upper", "f8"), ("lower", "f8")]
)
LINK = np.dtype(
    [(name, "f8") for name in ("chance", "upper", "lower")]
    + [(name, "i4") for name in ("best", "vectors_seen", "points_seen", "child")]
)
VECTOR = np.dtype([(name, "i8") for name in ("shelf", "action", "first", "successor")])
PAGE_HEAD = np.dtype([(name, "i8") for name in ("first", "previous", "size")])
POINT = np.dtype(
    [(name, "i4") for name in ("previous", "serial", "node", "top", "second", "third")]
    + [(name, "f8") for name in ("gain", "by_top", "by_second", "by_third")]
)
_index = np.uint64


class Problem(NamedTuple):
    """`stride` is 1 with a horizon, where each step leads to the next layer, and 0 without."""

    discount: float
    stride: int
    noise: float
    rewards: Floats
    moves: Rows
    informed: Floats


class Store(NamedTuple):
    """All that the search has found. Pools grow between calls; `counts` says how much of each is used."""

    counts: Ints
    nodes: Array
    q: Floats
    slots: Array
    weights: Floats
    links: Array
    vectors: Array
    values: Floats
    successors: Array
    pages: Array
    page_members: Array
    cells: Floats
    points: Array
    last_pages: Ints
    last_points: Ints
    corners: Floats
    table: Array


class Scratch(NamedTuple):
    """`predicted`, `spread` and `earnings` are all zero between uses."""

    predicted: Floats
    spread: Floats
    earnings: Floats
    slots: Array
    states: Array
    weights: Floats
    scores: Floats
    path: Ints


@inlined
def _n_blocks(blocks: Blocks) -> int:
    return len(blocks.firsts) - 1


@inlined
def _edges(blocks: Blocks, problem: Problem, shelf: int, action: int) -> tuple[int, int, int]:
    """An action's first and last edge, and the first edge of the whole block."""
    row = shelf % _n_blocks(blocks) * problem.rewards.shape[1]
    return blocks.edge_firsts[row + action], blocks.edge_firsts[row + action + 1], blocks.edge_firsts[row]


@inlined
def _next_shelf(blocks: Blocks, problem: Problem, shelf: int, edge: int) -> int:
    return int((shelf // _n_blocks(blocks) + problem.stride) * _n_blocks(blocks) + blocks.targets[edge])


@inlined
def _predict(
    blocks: Blocks, problem: Problem, store: Store, scratch: Scratch, node: int, action: int, clear: bool
) -> None:
    """Move a node's belief into `predicted`, or wipe it from there again."""
    (starts, columns, chances), own = problem.moves, store.nodes[node]
    first = blocks.firsts[own["shelf"] % _n_blocks(blocks)]
    for k in range(own["first"], own["first"] + own["size"]):
        row, weight = (
            _index(blocks.members[first + store.slots[k]] * problem.rewards.shape[1] + action),
            store.weights[k],
        )
        entry, end = starts[row], starts[row + _index(1)]
        while entry < end:
            to = columns[entry]
            scratch.predicted[to] = 0.0 if clear else scratch.predicted[to] + weight * chances[entry]
            entry += _index(1)


@inlined
def _child(blocks: Blocks, scratch: Scratch, edge: int) -> tuple[int, float]:
    """List the unscaled belief along an edge. Returns its size and its chance."""
    size, chance = _index(0), 0.0
    for entry in range(_index(blocks.entry_firsts[edge]), _index(blocks.entry_firsts[edge + 1])):
        weight = scratch.predicted[blocks.states[entry]] * blocks.chances[entry]
        scratch.slots[size], scratch.states[size], scratch.weights[size] = (
            blocks.slots[entry],
            blocks.states[entry],
            weight,
        )
        size, chance = size + _index(weight > 0), chance + weight
    return int(np.int64(size)), chance


@inlined
def _best_vector(
    store: Store, scratch: Scratch, shelf: int, size: int, seen: int, best: int, lower: float
) -> tuple[int, float]:
    """Improve on `best` among the vectors from number `seen` on. A page holds its vectors slot by slot."""
    page, scores, cells = store.last_pages[shelf], scratch.scores, store.cells
    while page >= 0 and store.page_members[page, store.pages[page]["size"] - 1] >= seen:
        base = _index(store.pages[page]["first"])
        for j in range(PAGE):
            scores[j] = 0.0
        for k in range(0, size, 4):
            p, q = base + scratch.slots[k] * _index(PAGE), base + scratch.slots[k + 1] * _index(PAGE)
            r, s = base + scratch.slots[k + 2] * _index(PAGE), base + scratch.slots[k + 3] * _index(PAGE)
            a, b, c, d = scratch.weights[k], scratch.weights[k + 1], scratch.weights[k + 2], scratch.weights[k + 3]
            for j in range(len(scores)):
                at = _index(j)
                scores[at] += a * cells[p + at] + b * cells[q + at] + c * cells[r + at] + d * cells[s + at]
        for j in range(store.pages[page]["size"]):
            if scores[j] > lower:
                best, lower = store.page_members[page, j], scores[j]
        store.counts[WORK] += 4 * size + 40
        page = store.pages[page]["previous"]
    return best, lower


@inlined
def _pad(scratch: Scratch, size: int) -> None:
    for k in range(size, size + 3):
        scratch.slots[k], scratch.weights[k] = 0, 0.0


@inlined
def _sawtooth(store: Store, scratch: Scratch, layer: int, shelf: int, size: int, seen: int, upper: float) -> float:
    """Improve on `upper` by the points from serial `seen` on.

    A point lowers the corners' plane by its gain, times the largest share of it that fits into the belief.
    Its three heaviest states are at hand, and rule out nearly all points without a look at the rest.
    """
    plane, spread = 0.0, scratch.spread
    for k in range(size):
        plane += scratch.weights[k] * store.corners[layer, scratch.states[k]]
        spread[scratch.slots[k]] = scratch.weights[k]
    drop, at, work = max(plane - upper, 0.0), store.last_points[shelf], 0
    while at >= 0 and store.points[_index(at)]["serial"] >= seen:
        point, work = store.points[_index(at)], work + 3
        at = point["previous"]
        reach = min(
            spread[_index(point["top"])] * point["by_top"], spread[_index(point["second"])] * point["by_second"]
        )
        if not min(reach, spread[_index(point["third"])] * point["by_third"]) > drop:
            continue
        node, share, needed = store.nodes[point["node"]], np.inf, drop / point["gain"]
        for k in range(_index(node["first"]), _index(node["first"] + node["size"])):
            if spread[store.slots[k]] < share * store.weights[k]:
                share = spread[store.slots[k]] / store.weights[k]
                if share <= needed:
                    break
        drop, work = max(drop, share * point["gain"]), work + 60
    for k in range(size):
        spread[scratch.slots[k]] = 0.0
    store.counts[WORK] += work + 4 * size
    return min(upper, plane - drop)


@inlined
def _informed(problem: Problem, scratch: Scratch, layer: int, size: int) -> float:
    best = -np.inf
    for action in range(problem.rewards.shape[1]):
        total = 0.0
        for k in range(size):
            total += scratch.weights[k] * problem.informed[layer, scratch.states[k], action]
        best = max(best, total)
    return best


@inlined
def _load(blocks: Blocks, store: Store, scratch: Scratch, node: int) -> int:
    own = store.nodes[node]
    first = blocks.firsts[own["shelf"] % _n_blocks(blocks)]
    for k in range(own["size"]):
        scratch.slots[k], scratch.weights[k] = store.slots[own["first"] + k], store.weights[own["first"] + k]
        scratch.states[k] = blocks.members[first + scratch.slots[k]]
    _pad(scratch, own["size"])
    return int(own["size"])


@lean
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
    node, own, layer = counts[NODES], store.nodes[counts[NODES]], shelf // _n_blocks(blocks)
    own["shelf"], own["first"], own["size"], own["link"], own["key"] = shelf, counts[ENTRIES], size, counts[LINKS], mark
    own["best"], own["seen"], own["point"], own["lower"], own["upper"] = -1, 0, -1, -np.inf, np.inf
    for action in range(width):
        store.q[node, 0, action] = store.q[node, 1, action] = 0.0
    for k in range(size):
        store.slots[own["first"] + k], store.weights[own["first"] + k] = scratch.slots[k], scratch.weights[k]
        for action in range(width):
            store.q[node, 0, action] += scratch.weights[k] * problem.rewards[scratch.states[k], action]
            store.q[node, 1, action] += scratch.weights[k] * problem.informed[layer, scratch.states[k], action]
    _, end, base = _edges(blocks, problem, shelf, width - 1)
    for k in range(counts[LINKS], counts[LINKS] + end - base):
        link = store.links[k]
        link["chance"], link["upper"], link["lower"] = 0.0, np.inf, -np.inf
        link["best"], link["vectors_seen"], link["points_seen"], link["child"] = -1, 0, 0, -1
    counts[NODES], counts[ENTRIES], counts[LINKS] = node + 1, counts[ENTRIES] + size, counts[LINKS] + end - base
    store.table[place] = node + 1
    return int(node)


@lean
def _revise(
    blocks: Blocks, problem: Problem, store: Store, scratch: Scratch, node: int, action: int, above: bool
) -> float:
    """Bring one bound on an action's children up to date, and return that bound on the action."""
    own, total, predicted = store.nodes[node], 0.0, False
    first, end, base = _edges(blocks, problem, own["shelf"], action)
    for edge in range(first, end):
        link, shelf = store.links[own["link"] + edge - base], _next_shelf(blocks, problem, own["shelf"], edge)
        page, point, layer = store.last_pages[shelf], store.last_points[shelf], shelf // _n_blocks(blocks)
        if above:
            news = link["points_seen"] <= store.counts[CORNERS_SERIAL]
            news |= point >= 0 and store.points[point]["serial"] >= link["points_seen"]
        else:
            news = store.page_members[page, store.pages[page]["size"] - 1] >= link["vectors_seen"]
        if news and (link["chance"] > 0 or link["upper"] == np.inf):
            if not predicted:
                _predict(blocks, problem, store, scratch, node, action, False)
            predicted = True
            size, link["chance"] = _child(blocks, scratch, edge)
            _pad(scratch, size)
            if not size:
                link["upper"] = link["lower"] = 0.0
            elif above:
                upper = _informed(problem, scratch, layer, size) if link["upper"] == np.inf else link["upper"]
                link["upper"] = _sawtooth(store, scratch, layer, shelf, size, link["points_seen"], upper)
                link["points_seen"] = store.counts[SERIAL]
            else:
                link["best"], link["lower"] = _best_vector(
                    store, scratch, shelf, size, link["vectors_seen"], link["best"], link["lower"]
                )
                link["vectors_seen"] = store.counts[VECTORS]
        total += link["upper"] if above else link["lower"]
    if predicted:
        _predict(blocks, problem, store, scratch, node, action, True)
    store.counts[WORK] += 20 * (end - first) + 20 * own["size"]
    return float(store.q[node, 0, action] + problem.discount * total)


@inlined
def _shelve(blocks: Blocks, store: Store, vector: int) -> None:
    shelf, counts = store.vectors[vector]["shelf"], store.counts
    size, page = (
        blocks.firsts[shelf % _n_blocks(blocks) + 1] - blocks.firsts[shelf % _n_blocks(blocks)],
        store.last_pages[shelf],
    )
    if page < 0 or store.pages[page]["size"] == PAGE:
        head = store.pages[counts[PAGES]]
        head["first"], head["previous"], head["size"] = counts[CELLS], page, 0
        for k in range(counts[CELLS], counts[CELLS] + size * PAGE):
            store.cells[k] = 0.0
        store.last_pages[shelf] = page = counts[PAGES]
        counts[PAGES], counts[CELLS] = page + 1, counts[CELLS] + size * PAGE
    head = store.pages[page]
    for slot in range(size):
        store.cells[head["first"] + slot * PAGE + head["size"]] = store.values[store.vectors[vector]["first"] + slot]
    store.page_members[page, head["size"]] = vector
    head["size"] += 1


@inlined
def _add_vector(blocks: Blocks, problem: Problem, store: Store, scratch: Scratch, node: int, action: int) -> None:
    """The plan that takes `action`, and then each child's best plan."""
    own, counts, (starts, columns, chances) = store.nodes[node], store.counts, problem.moves
    shelf, vector = own["shelf"], store.vectors[counts[VECTORS]]
    vector["shelf"], vector["action"], vector["first"], vector["successor"] = (
        shelf,
        action,
        counts[VALUES],
        counts[SUCCESSORS],
    )
    first, end, base = _edges(blocks, problem, shelf, action)
    for edge in range(first, end):
        plan = store.links[own["link"] + edge - base]["best"]
        if plan < 0:  # This belief cannot see the observation, so any plan will do.
            page = store.last_pages[_next_shelf(blocks, problem, shelf, edge)]
            plan = store.page_members[page, store.pages[page]["size"] - 1]
        store.successors[vector["successor"] + edge - first] = plan
        low, high, later = (
            blocks.entry_firsts[edge],
            blocks.entry_firsts[edge + 1],
            store.values[store.vectors[plan]["first"] :],
        )
        add_plan(
            blocks.states[low:high], blocks.slots[low:high], blocks.chances[low:high], later, 1.0, 0.0, scratch.earnings
        )
    members = blocks.members[blocks.firsts[shelf % _n_blocks(blocks)] : blocks.firsts[shelf % _n_blocks(blocks) + 1]]
    for slot in range(len(members)):
        row, total = members[slot] * problem.rewards.shape[1] + action, 0.0
        for entry in range(starts[row], starts[row + 1]):
            total += chances[entry] * scratch.earnings[columns[entry]]
        store.values[vector["first"] + slot] = problem.rewards[members[slot], action] + problem.discount * total
    for entry in range(blocks.entry_firsts[first], blocks.entry_firsts[end]):
        scratch.earnings[blocks.states[entry]] = 0.0
    _shelve(blocks, store, counts[VECTORS])
    own["best"], counts[VECTORS], counts[CHANGES] = counts[VECTORS], counts[VECTORS] + 1, counts[CHANGES] + 1
    counts[VALUES], counts[SUCCESSORS] = counts[VALUES] + len(members), counts[SUCCESSORS] + end - first


@lean
def _add_point(blocks: Blocks, store: Store, scratch: Scratch, node: int, serial: int) -> None:
    own, size, plane = store.nodes[node], _load(blocks, store, scratch, node), 0.0
    top = second = third = 0
    for k in range(size):
        plane += scratch.weights[k] * store.corners[own["shelf"] // _n_blocks(blocks), scratch.states[k]]
        if scratch.weights[k] > scratch.weights[top]:
            top, second, third = k, top, second
        elif second == top or scratch.weights[k] > scratch.weights[second]:
            second, third = k, second
        elif third in (top, second) or scratch.weights[k] > scratch.weights[third]:
            third = k
    if own["point"] >= 0:
        store.points[own["point"]]["by_top"] = 0.0
    own["point"], gain = -1, plane - own["upper"]
    if gain > 0:
        own["point"], point = store.counts[POINTS], store.points[store.counts[POINTS]]
        point["previous"], point["serial"], point["node"], point["gain"] = (
            store.last_points[own["shelf"]],
            serial,
            node,
            gain,
        )
        point["top"], point["second"], point["third"] = scratch.slots[top], scratch.slots[second], scratch.slots[third]
        point["by_top"], point["by_second"] = gain / scratch.weights[top], gain / max(scratch.weights[second], 1e-200)
        point["by_third"] = gain / max(scratch.weights[third], 1e-200)
        store.last_points[own["shelf"]], store.counts[POINTS] = own["point"], own["point"] + 1


@lean
def back_up(blocks: Blocks, problem: Problem, store: Store, scratch: Scratch, node: int, thorough: bool) -> int:
    """Tighten a node's upper bound, and if `thorough` its lower one too. Returns the most promising action."""
    own, q, revised = store.nodes[node], store.q[node, 1], -1
    # Old bounds are still bounds, so only an action that comes out on top needs revising.
    while True:
        favourite = first_largest(q, len(q))
        if favourite == revised:
            break
        q[favourite], revised = (
            min(q[favourite], _revise(blocks, problem, store, scratch, node, favourite, True)),
            favourite,
        )
    if q[favourite] < own["upper"] - problem.noise:
        own["upper"] = q[favourite]
        _add_point(blocks, store, scratch, node, store.counts[SERIAL])
        store.counts[SERIAL], store.counts[CHANGES] = store.counts[SERIAL] + 1, store.counts[CHANGES] + 1
    lower, chosen = _revise(blocks, problem, store, scratch, node, favourite, False), favourite
    if thorough:
        size = _load(blocks, store, scratch, node)
        own["best"], own["lower"] = _best_vector(
            store, scratch, own["shelf"], size, own["seen"], own["best"], own["lower"]
        )
        for action in range(len(q)):
            if action != favourite and q[action] > max(lower, own["lower"]):
                value = _revise(blocks, problem, store, scratch, node, action, False)
                lower, chosen = max(lower, value), action if value > lower else chosen
        if lower > own["lower"] + problem.noise:
            _add_vector(blocks, problem, store, scratch, node, chosen)
            own["lower"] = lower
        own["seen"] = store.counts[VECTORS]
    return favourite


@lean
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
        node, depth, allowed = 0, 0, max(0.9 * gap, _FOCUS * (root["upper"] - root["lower"]))
        while True:
            scratch.path[depth], depth, allowed = node, depth + 1, allowed / problem.discount
            action, own = back_up(blocks, problem, store, scratch, node, False), store.nodes[node]
            first, end, base = _edges(blocks, problem, own["shelf"], action)
            chosen, most = -1, 0.0
            for edge in range(first, end):
                link = store.links[own["link"] + edge - base]
                excess = link["upper"] - link["lower"] - link["chance"] * allowed
                chosen, most = edge if excess > most else chosen, max(most, excess)
            if chosen < 0 or depth in (depths, horizon):
                break
            link = store.links[own["link"] + chosen - base]
            if link["child"] < 0:
                _predict(blocks, problem, store, scratch, node, action, False)
                size, chance = _child(blocks, scratch, chosen)
                _predict(blocks, problem, store, scratch, node, action, True)
                link["child"] = find_node(
                    blocks, problem, store, scratch, _next_shelf(blocks, problem, own["shelf"], chosen), size, chance
                )
            node = link["child"]
        deepest = max(deepest, depth)
        for step in range(depth - 1, -1, -1):
            back_up(blocks, problem, store, scratch, scratch.path[step], True)
    return deepest


@lean
def shelve_all(blocks: Blocks, store: Store, kept: Ints) -> None:
    """Rebuild the pages from the vectors that are `kept`, in rising order."""
    store.counts[PAGES] = store.counts[CELLS] = 0
    for shelf in range(len(store.last_pages)):
        store.last_pages[shelf] = -1
    for vector in kept:
        _shelve(blocks, store, vector)


@lean
def prune_points(blocks: Blocks, problem: Problem, store: Store, scratch: Scratch, renumber: bool) -> None:
    """Drop the points that others make needless. After the corners have moved, `renumber` makes all look new."""
    count = store.counts[POINTS]
    for at in range(count):
        point = store.points[at]
        own = store.nodes[point["node"]]
        if own["point"] == at and not renumber:
            by_top, point["by_top"], size = point["by_top"], 0.0, _load(blocks, store, scratch, point["node"])
            layer = own["shelf"] // _n_blocks(blocks)
            if _sawtooth(store, scratch, layer, own["shelf"], size, 0, own["upper"] + problem.noise) > own["upper"]:
                point["by_top"] = by_top
            else:
                own["point"] = -1
    for shelf in range(len(store.last_points)):
        store.last_points[shelf] = -1
    store.counts[POINTS] = 0
    for at in range(count):
        node, serial = store.points[at]["node"], store.points[at]["serial"]
        if store.nodes[node]["point"] == at:
            store.nodes[node]["point"] = -1
            _add_point(blocks, store, scratch, node, store.counts[SERIAL] if renumber else serial)
    store.counts[SERIAL] += 1


@lean
def needed_vectors(blocks: Blocks, problem: Problem, store: Store, order: Ints, count: int, stand_ins: Ints) -> int:
    """Extend `order` by all that its first `count` vectors depend on, and return how many that makes.

    `stand_ins` starts as -1. It gets, for each vector met, itself or a shelved one that is nowhere worse.
    """
    head = 0
    for k in range(count):
        stand_ins[order[k]] = order[k]
    while head < count:
        vector, head = store.vectors[order[head]], head + 1
        first, end, _ = _edges(blocks, problem, vector["shelf"], vector["action"])
        last_layer = problem.stride and vector["shelf"] // _n_blocks(blocks) == len(problem.informed) - 2
        for k in range(vector["successor"], vector["successor"] + (0 if last_layer else end - first)):
            later = store.successors[k]
            if stand_ins[later] < 0:
                better = _dominating(blocks, store, later)
                if stand_ins[better] < 0:
                    order[count], stand_ins[better], count = better, better, count + 1
                stand_ins[later] = stand_ins[better]
    return count


@inlined
def _dominating(blocks: Blocks, store: Store, vector: int) -> int:
    shelf, first = store.vectors[vector]["shelf"], store.vectors[vector]["first"]
    size, page = (
        blocks.firsts[shelf % _n_blocks(blocks) + 1] - blocks.firsts[shelf % _n_blocks(blocks)],
        store.last_pages[shelf],
    )
    for _ in range(8):  # Old vectors are mostly beaten by new ones, and a full search would take the longest.
        for j in range(store.pages[page]["size"] - 1, -1, -1):
            slot, other = 0, store.vectors[store.page_members[page, j]]["first"]
            while slot < size and store.values[other + slot] >= store.values[first + slot]:
                slot += 1
            if slot == size:
                return int(store.page_members[page, j])
        page = store.pages[page]["previous"]
        if page < 0:
            break
    return vector


@lean
def move_corners(blocks: Blocks, problem: Problem, store: Store, scratch: Scratch, corners: Floats) -> None:
    """Lower the corners and the points' gains over them in one go, since either alone is no bound."""
    for state in range(corners.shape[1]):
        store.corners[0, state] = corners[0, state]
    store.counts[CORNERS_SERIAL] = store.counts[SERIAL]
    prune_points(blocks, problem, store, scratch, True)
