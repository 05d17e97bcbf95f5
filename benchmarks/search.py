"""A* beside w9-pathfinding, and what a budget buys the real-time agents."""

import time
from functools import partial

import numpy as np
from w9_pathfinding import envs, pf

from benchmarks.measure import DATA, against, best_time, best_times, duration, header, row
from trackdown.grid import read_scenarios
from trackdown.search import LRTA, LSS, TBA, DStarLite, Map, astar, run_scenarios

AGENTS = {
    "LRTA*": LRTA,
    "LRTA*, weight 8": partial(LRTA, weight=8),
    **{f"LSS-LRTA*, budget {budget}": partial(LSS, budget=budget) for budget in (10, 100, 1000)},
    "the same at 100, without depression avoidance": partial(LSS, avoid_depressions=False),
    "the same at 100, without it, weight 8": partial(LSS, weight=8, avoid_depressions=False),
    "the same at 100, unknown map, sight 10": partial(LSS, sight=10),
    **{f"TBA*, budget {budget}": partial(TBA, budget=budget) for budget in (10, 100, 1000)},
    "D* Lite, unknown map, sight 10": partial(DStarLite, sight=10),
}


def run(options):
    big = Map(np.ones((1024, 1024)))
    print(
        f"\nA query of five moves on a 1024 x 1024 map: {duration(best_time(lambda: astar(big, (9, 9), (14, 12)))[1])}"
    )
    if not (DATA / "movingai").exists():
        print("\nSkipped the rest: set TRACKDOWN_DATA to a folder that holds movingai/.")
        return
    maps = {}
    header("Map", "Optimal lengths matched", "A*, a query", "w9-pathfinding", "Lead")
    for path in sorted((DATA / "movingai").glob("*.map")):
        space = Map.load(path)
        maps[path.stem] = space, read_scenarios(next(path.parent.glob(f"{path.stem}*.scen")), space.grid)
        _compare(path.stem, *maps[path.stem])
    header("Agent", "den520d", "Berlin_0_256", "Slowest move")
    for name, agent in AGENTS.items():
        reports = [run_scenarios(*maps[each], agent) for each in ("den520d", "Berlin_0_256")]
        row(
            name,
            *(f"{each.suboptimality.mean:.2f}" for each in reports),
            duration(max(each.slowest_move for each in reports)),
        )
    space, scenarios = maps["den520d"]
    began = time.perf_counter()
    moves = sum(LRTA(space, each.start, each.goal).run().moves for each in scenarios)
    print(f"\nLRTA* on den520d, one thread: {moves / (time.perf_counter() - began) / 1e6:.0f} million moves a second")


def _compare(name, space, scenarios):
    matched = sum(abs(astar(space, each.start, each.goal).cost - each.length) <= 0.01 for each in scenarios)
    grid = envs.Grid(
        np.where(space.grid.is_open, 1, -1).tolist(),
        diagonal_movement=envs.DiagonalMovement.only_when_no_obstacle,
        diagonal_movement_cost_multiplier=2**0.5,
    )
    finder, some = pf.AStar(grid), scenarios[:: -(-len(scenarios) // 200)]
    (paths, ours), (others, theirs) = best_times(
        lambda: [astar(space, each.start, each.goal).path for each in some],
        lambda: [finder.find_path(each.start, each.goal) for each in some],
    )
    if not np.allclose(*([grid.calculate_cost(path) for path in each] for each in (paths, others))):
        raise AssertionError(f"{name}: the costs differ")
    row(
        name,
        f"{matched} of {len(scenarios)}",
        duration(ours / len(some)),
        duration(theirs / len(some)),
        against(theirs / ours, 3),
    )
