"""D* Lite's replan after one changed cell, beside a fresh A* from the same place.

A replan is the change and the agent's next `step`, both called from Python. Each is checked against A*'s cost.
"""

import copy
import time
from math import inf, isclose

import numpy as np

from benchmarks.measure import DATA, against, best_time, duration, header, row
from trackdown.search import DStarLite, Map, astar

SIDE, TRIPS, CHANGES_A_TRIP, TARGET = 512, 20, 10, 10


def run(options):
    print()
    for side in 64, 2048:
        space = Map(np.ones((side, side)))
        _, seconds = best_time(lambda space=space: (space.close((9, 9)), space.open((9, 9))), seconds=0.1)
        print(f"One change to a map of {side} x {side}: {duration(seconds / 2)}.")
    rng = np.random.default_rng(0)
    tables = {
        f"{SIDE} x {SIDE}, a fifth blocked": np.where(rng.random((SIDE, SIDE)) > 0.2, 1, inf),
        f"{SIDE} x {SIDE}, costs from 1 to 9": rng.integers(1, 10, (SIDE, SIDE)).astype(float),
    }
    for name in "den520d", "Berlin_0_256", "16room_000", "maze512-8-0":
        if (path := DATA / "movingai" / f"{name}.map").exists():
            tables[name] = np.where(Map.load(path).grid.is_open, 1, inf)
    if len(tables) == 2:
        print("\nSkipped the Moving AI maps: set TRACKDOWN_DATA to a folder that holds movingai/.")
    header("Map", "The cell is", "Replan", "Fresh A*", "Median lead", "Lead in total time")
    for name, costs in tables.items():
        if options.only not in name:
            continue
        space = Map(costs < inf) if np.isin(costs, (1, inf)).all() else Map.from_costs(costs)
        problems = _problems(space, rng := np.random.default_rng(1))
        for place, choose in ("anywhere", _anywhere), ("on the path", _on_the_path):
            _trip(space, costs, *problems[0], choose, rng)  # Warms up.
            ours, fresh = np.array([pair for each in problems for pair in _trip(space, costs, *each, choose, rng)]).T
            medians = duration(np.median(ours)), duration(np.median(fresh))
            row(name, place, *medians, against(np.median(fresh / ours), TARGET), f"{fresh.sum() / ours.sum():.1f}x")


def _problems(space, rng):
    """Random pairs of cells that are connected, and far enough apart for all the changes."""
    problems = []
    while len(problems) < TRIPS:
        start, goal = (space.grid.point(cell) for cell in rng.integers(space.grid.n_cells, size=2))
        if astar(space, start, goal).moves > 3 * CHANGES_A_TRIP:
            problems.append((start, goal))
    return problems


def _anywhere(space, costs, agent, rng):
    """A random cell closes if it is open, and opens if it is closed. On a map with costs, it gets another one."""
    y, x = map(int, rng.integers(costs.shape))
    if space._costs is not None:
        return (x, y), float((costs[y, x] + rng.integers(8)) % 9 + 1)
    return (x, y), 1.0 if costs[y, x] == inf else inf


def _on_the_path(space, costs, agent, rng):
    """A random cell closes that the agent was going to enter."""
    path = copy.copy(agent).run().path
    ahead = path[len(path) - path[::-1].index(agent.position) : -1]
    return ahead[rng.integers(len(ahead))], inf


def _trip(space, costs, start, goal, choose, rng):
    """The seconds of each replan, and of A* in its place. The changes are undone afterwards."""
    agent, times, changed = DStarLite(space, start, goal), [], []
    agent.step()
    for _ in range(CHANGES_A_TRIP):
        (cell, cost), here = choose(space, costs, agent, rng), agent.position
        changed.append(cell)
        began = time.perf_counter()
        space.set_cost(cell, cost)
        agent.step()
        replanned = time.perf_counter()
        if agent.done:  # The change has cut the way.
            break
        best = astar(space, here, goal)
        times.append((replanned - began, time.perf_counter() - replanned))
        through = astar(space, here, agent.position).cost + astar(space, agent.position, goal).cost
        if not isclose(through, best.cost):
            raise AssertionError(f"the step from {here} costs {through}, not {best.cost}")
    for x, y in changed:
        space.set_cost((x, y), costs[y, x])
    return times
