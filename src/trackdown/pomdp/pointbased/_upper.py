"""Kernels of the upper bound: the informed vectors, and the sawtooth through the points."""

import numpy as np

from trackdown.core.arrays import Floats
from trackdown.core.jit import kernel, part
from trackdown.pomdp.pointbased._beliefs import load, n_blocks
from trackdown.pomdp.pointbased.blocks import Blocks
from trackdown.pomdp.pointbased.store import CORNERS_SERIAL, POINTS, SERIAL, WORK, Problem, Scratch, Store

_index = np.uint64


@part
def informed_bound(problem: Problem, scratch: Scratch, layer: int, size: int) -> float:
    """The first bound on the belief in `scratch`."""
    best = -np.inf
    for action in range(problem.rewards.shape[1]):
        total = 0.0
        for k in range(size):
            total += scratch.weights[k] * problem.informed[layer, scratch.states[k], action]
        best = max(best, total)
    return best


@part
def sawtooth(store: Store, scratch: Scratch, layer: int, shelf: int, size: int, seen: int, upper: float) -> float:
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


@part(inline=False)
def add_point(blocks: Blocks, store: Store, scratch: Scratch, node: int, serial: int) -> None:
    """Make a node's upper bound a point of the sawtooth, in place of its older one."""
    own, size, plane = store.nodes[node], load(blocks, store, scratch, node), 0.0
    top = second = third = 0
    for k in range(size):
        plane += scratch.weights[k] * store.corners[own["shelf"] // n_blocks(blocks), scratch.states[k]]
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
        point["previous"] = store.last_points[own["shelf"]]
        point["serial"] = serial
        point["node"] = node
        point["gain"] = gain
        point["top"] = scratch.slots[top]
        point["second"] = scratch.slots[second]
        point["third"] = scratch.slots[third]
        point["by_top"] = gain / scratch.weights[top]
        point["by_second"] = gain / max(scratch.weights[second], 1e-200)
        point["by_third"] = gain / max(scratch.weights[third], 1e-200)
        store.last_points[own["shelf"]] = own["point"]
        store.counts[POINTS] = own["point"] + 1


@kernel
def prune_points(blocks: Blocks, problem: Problem, store: Store, scratch: Scratch, corners: Floats) -> None:
    """Drop the points that others make needless; or, given new `corners`, lower those and make all points look new.

    Corners and the points' gains over them change in one call, since either alone is no bound.
    """
    renumber = len(corners) > 0
    for state in range(len(corners)):
        store.corners[0, state] = corners[state]
    if renumber:
        store.counts[CORNERS_SERIAL] = store.counts[SERIAL]
    count = store.counts[POINTS]
    for at in range(count):
        point = store.points[at]
        own = store.nodes[point["node"]]
        if own["point"] == at and not renumber:
            by_top = point["by_top"]
            point["by_top"] = 0.0
            size = load(blocks, store, scratch, point["node"])
            layer = own["shelf"] // n_blocks(blocks)
            if sawtooth(store, scratch, layer, own["shelf"], size, 0, own["upper"] + own["noise"]) > own["upper"]:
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
            add_point(blocks, store, scratch, node, store.counts[SERIAL] if renumber else serial)
    store.counts[SERIAL] += 1
