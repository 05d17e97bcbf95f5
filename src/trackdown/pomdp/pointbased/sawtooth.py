"""HSVI's upper bound: the sawtooth through the beliefs that have been backed up (Hauskrecht 2000).

The value function is convex. So it lies below the plane C through the *corners*, the beliefs that are certain of their
state; and a *point* p whose value is known to be a `gain` below that plane lowers the beliefs around it too:

    upper(b) = C . b - max over points p of gain(p) * min over states s of b(s) / p(s)

The minimum is the largest share of p that fits into b.
"""

import numpy as np

from trackdown.core.arrays import Floats
from trackdown.core.jit import kernel, part
from trackdown.pomdp.pointbased.belief_graph import load, step_of
from trackdown.pomdp.pointbased.store import (
    CORNERS_SERIAL,
    NODES,
    POINTS,
    SERIAL,
    WORK,
    Problem,
    Scratch,
    Store,
    steps_or_whole_search,
)

_index = np.uint64


@part
def sawtooth(problem: Problem, store: Store, scratch: Scratch, layer: int, size: int, seen: int, upper: float) -> float:
    """Improve on `upper` for the belief in hand, by the points from the serial `seen` on."""
    points, belief = store.upper.points, scratch.by_slot
    for k in range(size):
        belief[scratch.slots[k]] = scratch.weights[k]
    plane = _corner_plane(problem, store, scratch, layer, size)
    drop = max(plane - upper, 0.0)

    at, work = store.upper.last_points[layer], 4 * size
    while at >= 0:
        point = points[_index(at)]
        if point["serial"] < seen:
            break
        at = point["previous"]
        work += 3
        # Its three heaviest states rule out nearly every point, without a look at the rest.
        by_top = belief[_index(point["top"])] * point["by_top"]
        by_second = belief[_index(point["second"])] * point["by_second"]
        by_third = belief[_index(point["third"])] * point["by_third"]
        if min(min(by_top, by_second), by_third) > drop:
            share = _share_that_fits(store, belief, point["node"], drop / point["gain"])
            drop = max(drop, share * point["gain"])
            work += 60

    for k in range(size):
        belief[scratch.slots[k]] = 0.0
    store.counts[WORK] += work
    return min(upper, plane - drop)


@part
def _corner_plane(problem: Problem, store: Store, scratch: Scratch, layer: int, size: int) -> float:
    step, plane = step_of(problem, layer), 0.0
    for k in range(size):
        plane += scratch.weights[k] * store.upper.corners[step, scratch.states[k]]
    return plane


@part
def _share_that_fits(store: Store, belief: Floats, node: int, too_small: float) -> float:
    """The least ratio of `belief` to the node's belief, or the first one that is `too_small` to matter."""
    graph, share = store.graph, np.inf
    own = graph.nodes[node]
    for k in range(_index(own["first"]), _index(own["first"] + own["size"])):
        if belief[graph.slots[k]] < share * graph.weights[k]:
            share = belief[graph.slots[k]] / graph.weights[k]
            if share <= too_small:
                break
    return share


@part
def has_new_points(store: Store, layer: int, seen: int) -> bool:
    """Whether a layer's sawtooth has changed since the serial `seen`."""
    newest = store.upper.last_points[layer]
    new_corners = store.counts[CORNERS_SERIAL] >= seen
    return bool(new_corners | (newest >= 0 and store.upper.points[newest]["serial"] >= seen))


@part(inline=False)
def add_point(problem: Problem, store: Store, scratch: Scratch, node: int, serial: int) -> None:
    """Make a node's upper bound a point of the sawtooth, in place of its older one."""
    own, upper = store.graph.nodes[node], store.upper
    if own["point"] >= 0:
        _drop_point(store, node)
    size = load(problem, store, scratch, node)
    gain = _corner_plane(problem, store, scratch, own["layer"], size) - own["upper"]
    if not gain > 0:
        return

    top, second, third = _three_heaviest(scratch.weights, size)
    own["point"] = store.counts[POINTS]
    point = upper.points[own["point"]]
    point["previous"] = upper.last_points[own["layer"]]
    point["next"] = -1
    if point["previous"] >= 0:
        upper.points[point["previous"]]["next"] = own["point"]
    point["serial"] = serial
    point["node"] = node
    point["gain"] = gain
    point["top"] = scratch.slots[top]
    point["second"] = scratch.slots[second]
    point["third"] = scratch.slots[third]
    point["by_top"] = gain / scratch.weights[top]
    point["by_second"] = gain / max(scratch.weights[second], 1e-200)
    point["by_third"] = gain / max(scratch.weights[third], 1e-200)
    upper.last_points[own["layer"]] = own["point"]
    store.counts[POINTS] += 1


@part
def _drop_point(store: Store, node: int) -> None:
    """Take a node's point off its layer's list. Its place in the pool stays used until the next pruning."""
    own, points = store.graph.nodes[node], store.upper.points
    older, newer = points[own["point"]]["previous"], points[own["point"]]["next"]
    if older >= 0:
        points[older]["next"] = newer
    if newer >= 0:
        points[newer]["previous"] = older
    else:
        store.upper.last_points[own["layer"]] = older
    own["point"] = -1


@part
def _three_heaviest(weights: Floats, size: int) -> tuple[int, int, int]:
    """Places repeat where there are fewer than three."""
    top = second = third = 0
    for k in range(size):
        if weights[k] > weights[top]:
            top, second, third = k, top, second
        elif second == top or weights[k] > weights[second]:
            second, third = k, second
        elif third in (top, second) or weights[k] > weights[third]:
            third = k
    return top, second, third


def _pruning_work(problem: Problem, store: Store, *_: object) -> float:
    return steps_or_whole_search(problem, store.counts[POINTS] * min(store.counts[POINTS], store.counts[NODES]))


@kernel(work=_pruning_work, fixed_types=True)
def prune_points(problem: Problem, store: Store, scratch: Scratch) -> None:
    """Drop the points that the others make needless."""
    for at in range(store.counts[POINTS]):
        point = store.upper.points[at]
        own = store.graph.nodes[point["node"]]
        if own["point"] != at:
            continue
        by_top = point["by_top"]
        point["by_top"] = 0.0
        size = load(problem, store, scratch, point["node"])
        without_it = sawtooth(problem, store, scratch, own["layer"], size, 0, own["upper"] + own["noise"])
        if without_it > own["upper"]:
            point["by_top"] = by_top
        else:
            _drop_point(store, point["node"])
    _relist_points(problem, store, scratch, as_new=False)


@kernel(work=lambda problem, store, *_: 20 * store.counts[POINTS], fixed_types=True)
def lower_corners(problem: Problem, store: Store, scratch: Scratch, corners: Floats) -> None:
    """Take new corners, in a search without a horizon. The gains change in the same call: either alone is no bound."""
    for state in range(len(corners)):
        store.upper.corners[0, state] = corners[state]
    store.counts[CORNERS_SERIAL] = store.counts[SERIAL]
    _relist_points(problem, store, scratch, as_new=True)


@part(inline=False)
def _relist_points(problem: Problem, store: Store, scratch: Scratch, as_new: bool) -> None:
    """Close the gaps that dropped points leave in the pool, and measure each gain again."""
    upper, counts = store.upper, store.counts
    listed = counts[POINTS]
    counts[POINTS] = 0
    for layer in range(len(upper.last_points)):
        upper.last_points[layer] = -1
    for at in range(listed):
        node = int(np.int64(upper.points[at]["node"]))
        serial = counts[SERIAL] if as_new else upper.points[at]["serial"]
        if store.graph.nodes[node]["point"] == at:
            store.graph.nodes[node]["point"] = -1
            add_point(problem, store, scratch, node, serial)
    counts[SERIAL] += 1
