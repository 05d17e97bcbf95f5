"""The planner's search: the hunter's best path through a cloud of ghosts that moves, and that the path thins.

Everything lives on a flat window of the maze with a border of walls, so that moving the cloud is five
shifted products, which vectorise. `shifts` are the moves as offsets in it.
"""

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.jit import kernel, part
from trackdown.core.jit.loops import dot, first_largest

_index = np.uint64


@part(inline=False)
def _spread(cloud: Array, law: Array, width: int, moved: Array) -> None:
    stride, one = _index(width), _index(1)
    north, east, south, west, stay = law[0], law[1], law[2], law[3], law[4]
    for k in range(len(cloud) - 2 * width):
        at = _index(k) + stride
        moved[at] = (
            cloud[at + stride] * north[at + stride] + cloud[at - one] * east[at - one]
            + cloud[at - stride] * south[at - stride] + cloud[at + one] * west[at + one] + cloud[at] * stay[at]
        )  # fmt: skip


@kernel(allocates=True)
def best_first_move(
    cloud: Array, start: int, shifts: Ints, slots: Ints, laws: Array, pulls: Array, outside: Array,
    discount: float, depth: int, breadth: int,
) -> int:  # fmt: skip
    """Beam search for the most discounted captures, plus the pull of what is left where the path ends.

    The hunter can stand where `slots` is not -1. Each slot has its `pulls` on the window's cells, the pull
    of all that is `outside`, and its ghosts' law in `laws`, unless one law serves all.
    """
    clouds = np.zeros((breadth, len(cloud)), np.float32)
    later = np.zeros((breadth, len(cloud)), np.float32)
    places = np.full(breadth, start)
    firsts = np.full(breadth, -1)
    gains = np.zeros(breadth)
    scores, earned = np.empty(len(pulls)), np.empty(len(pulls))
    parents, moves = np.empty(len(pulls), np.intp), np.empty(len(pulls), np.intp)
    for k in range(len(cloud)):
        clouds[0, k] = cloud[k]
    alive, worth = 1, 1.0
    for _ in range(depth):
        # Of the paths that end on one cell only the best goes on, which keeps the beam varied.
        scores[:] = -np.inf
        for node in range(alive):
            here = clouds[node]
            for move in range(5):
                to = places[node] + shifts[move]
                slot = slots[to]
                if slot < 0:
                    continue
                caught, taken = float(here[to]), float(here[to] * pulls[slot, to])
                for way in range(4):
                    inflow = here[to - shifts[way]] * laws[slot % len(laws), way, to - shifts[way]]
                    caught, taken = caught + inflow, taken + inflow * pulls[slot, to - shifts[way]]
                gain = gains[node] + worth * caught
                score = gain + worth * (dot(here, pulls[slot]) - taken + outside[slot])
                if score > scores[slot]:
                    scores[slot], earned[slot], parents[slot], moves[slot] = score, gain, node, move
        old_places, old_firsts, alive = places.copy(), firsts.copy(), 0
        while alive < breadth:
            slot = first_largest(scores, len(scores))
            if scores[slot] == -np.inf:
                break
            node, scores[slot] = parents[slot], -np.inf
            to = old_places[node] + shifts[moves[slot]]
            places[alive], gains[alive] = to, earned[slot]
            firsts[alive] = moves[slot] if old_firsts[node] < 0 else old_firsts[node]
            kept, clouds[node, to] = clouds[node, to], 0
            _spread(clouds[node], laws[slot % len(laws)], shifts[2], later[alive])
            clouds[node, to], later[alive, to] = kept, 0
            alive += 1
        clouds, later, worth = later, clouds, worth * discount
    return int(firsts[0])


@kernel(allocates=True)
def shortest_tours(between: Floats) -> Floats:
    """The length of the shortest walk through all points from each one, by Held and Karp's recursion."""
    n = len(between)
    best = np.full((1 << n, n), np.inf)
    for group in range(1, 1 << n):
        for first in range(n):
            rest = group ^ (1 << first)
            if rest == 0:
                best[group, first] = 0
            for second in range(n if rest < group else 0):
                best[group, first] = min(best[group, first], between[first, second] + best[rest, second])
    lengths: Floats = best[-1]
    return lengths
