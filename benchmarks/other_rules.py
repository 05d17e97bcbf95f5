"""How well the learning agent plays where the rules are not the published ones, and how seldom it errs where they are.

Run ``python -m benchmarks.other_rules [named | random COUNT | published MATCHES]``.
"""

import logging
import sys
import time

import numpy as np

from trackdown import wumpus
from trackdown.wumpus import ENVIRONMENTS, Cave
from trackdown.wumpus.learning.fit import changes

RUNS, SETTLED = 1000, 500
BOTH = Cave(sensors=("microphones", "gps"))
NAMED = {
    "Stay 0.8": BOTH.but(motion={"stay": 0.8}),
    "Straight 0.4, turns 0.2": BOTH.but(motion={"straight": 0.4, "left": 0.2, "right": 0.2}),
    "Three inner walls": BOTH.but(walls=[(3, 2), (4, 2), (4, 3)]),
    "10 x 6": BOTH.but(width=10, height=6),
    "10 x 6, microphones only": Cave(width=10, height=6),
}


def random_cave(rng):
    """Any of the course's sensors, with another size, walls or motion, or several of those."""
    cave = rng.choice(list(ENVIRONMENTS.values())).cave
    changed = rng.permutation(3) < rng.integers(1, 4)
    if changed[0]:
        cave = cave.but(width=int(rng.integers(8, 14)), height=int(rng.integers(5, 9)))
    if changed[1]:
        cells = rng.choice(cave.grid.n_cells, rng.integers(1, 9), replace=False)
        cave = cave.but(walls=[cave.grid.point(cell) for cell in cells])
    if changed[2]:
        straight, left, right, _ = np.floor(rng.dirichlet([4, 1.5, 1.5, 2]) * 100) / 100
        cave = cave.but(motion={"stay": rng.integers(10, 90) / 100, "straight": straight, "left": left, "right": right})
    return cave


def match(cave, rng):
    """Play on the server's JSON. Returns the agent, the runs, each run's waits and portal, and the longest pause."""
    agent, runs = wumpus.LearningAgent(), wumpus.simulate(cave, RUNS, rng=rng)
    waits, portals, pause = [], [], 0.0
    for readings in runs.readings:
        for chance in range(cave.chances):
            began = time.perf_counter()
            decision = agent.decide(wumpus.Percept.of_run(cave, readings, chance).to_json())
            pause = max(pause, time.perf_counter() - began)
            if decision.opens_portal:
                break
        waits.append(chance)
        portals.append(decision.square)
    return agent, runs, waits, portals, pause


def shortfall(name, cave, rng):
    """Print how far below the optimum the agent is from run 500 on, by the exact loss of each of its decisions."""
    agent, runs, waits, portals, pause = match(cave, rng)
    solution = wumpus.solve(cave)
    beliefs = wumpus.stopping_problem(cave).beliefs(np.concatenate(runs.readings))
    judged = wumpus.judge(cave, solution.policy, beliefs, waits, portals)
    loss = (judged.square_losses + judged.moment_losses.sum(axis=0))[SETTLED:].mean()
    errors = "; ".join(changes(cave, agent.learned)) if agent.learned else "nothing learned"
    print(f"| {name} | {solution.upper:.3f} | {loss:.4f} | {pause:.1f} s | {errors or 'none'} |", flush=True)


def main(kind="named", count="20", seed="0"):
    logging.disable(logging.WARNING)
    rng = np.random.default_rng(int(seed))
    if kind == "published":
        caves = [each.cave for each in ENVIRONMENTS.values()]
        switched = sum(match(caves[k % len(caves)], rng)[0].switches > 0 for k in range(int(count)))
        print(f"It left the published rules in {switched} of {count} matches.")
        return
    print("| The server's rules | Optimum | Shortfall | Longest pause | What it got wrong |\n" + "| --- " * 5 + "|")
    if kind == "named":
        for name, cave in NAMED.items():
            shortfall(name, cave, rng)
        return
    for cave in [random_cave(rng) for _ in range(int(count))]:
        published = Cave(edition=cave.edition)
        shortfall("; ".join([" and ".join(cave.sensors), *changes(published, cave)]), cave, rng)


if __name__ == "__main__":
    main(*sys.argv[1:])
