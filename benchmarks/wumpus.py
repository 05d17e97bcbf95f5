"""The Wumpus agent: its rates, and its times from empty caches on."""

import json
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

from benchmarks.measure import command, duration, header, row
from trackdown import Estimate, wumpus
from trackdown.wumpus import Cave

RUNS = 1_000_000


def nine_microphones(side):
    return [
        (x, y)
        for x in (side // 6, side // 2, side - 1 - side // 6)
        for y in (side // 6, side // 2, side - 1 - side // 6)
    ]


LARGE_CAVES = {
    "12 x 8, the course's microphones": Cave(width=12, height=8),
    "14 x 14, nine microphones": Cave(width=14, height=14, microphones=nine_microphones(14)),
    "20 x 20, nine microphones": Cave(width=20, height=20, microphones=nine_microphones(20)),
    "20 x 20, nine microphones and GPS": Cave(
        width=20, height=20, microphones=nine_microphones(20), sensors=("microphones", "gps")
    ),
    "20 x 20, nine microphones and noise": Cave(
        width=20, height=20, microphones=nine_microphones(20), sensors=("microphones", "noise")
    ),
    "30 x 30, nine microphones": Cave(width=30, height=30, microphones=nine_microphones(30)),
    "30 x 30, the course's microphones": Cave(width=30, height=30),
    "30 x 30, GPS": Cave(width=30, height=30, sensors=("gps",)),
}


def run(options):
    with TemporaryDirectory() as folder, patch.dict(os.environ, TRACKDOWN_CACHE=f"{folder}/policies"):
        if options.only in "course":
            _course(folder)
        if options.only in "large":
            _large()


def _course(folder):
    _, cold, cold_peak = command("wumpus", "evaluate", NUMBA_CACHE_DIR=f"{folder}/kernels", TRACKDOWN_COMPILE="auto")
    cached = sum(path.stat().st_size for path in Path(folder, "policies").iterdir())
    header("Environment", "Expected rate", "Captured", "Upper bound", "Gap", "Runs a second", "Slowest decision")
    for name, environment in wumpus.ENVIRONMENTS.items():
        cave = environment.cave
        wumpus.evaluate(cave, runs=2000)
        began = time.perf_counter()
        result = wumpus.evaluate(cave, runs=RUNS, rng=1)
        speed = RUNS / (time.perf_counter() - began)
        rate, bound = result.expected_rate, result.upper_bound
        row(
            name,
            f"{rate.mean:.6f}" if bound.exact else f"{rate.mean:.4f} ± {rate.margin:.4f}",
            f"{result.capture_rate.mean:.4f} ± {result.capture_rate.margin:.4f}",
            "the same" if bound.exact else f"{bound.value:.4f}",
            "0" if bound.exact else f"{bound.gap:.5f}",
            f"{round(speed, -3):,.0f}",
            duration(_slowest_decision(cave)),
        )
    path = Path(folder, "percept.json")
    path.write_text(json.dumps(_percepts(cave, 1)[0]))
    header("Command", "Time", "Peak memory")
    label = f"`wumpus evaluate`, nothing compiled or cached; it leaves {cached / 1e6:.0f} MB of policies"
    row(label, duration(cold), f"{cold_peak:.0f} MB")
    for label, arguments in {
        "`wumpus evaluate` again": ["wumpus", "evaluate"],
        "`wumpus decide`, ss22-normal": ["wumpus", "decide", path],
        "`--help`": ["--help"],
    }.items():
        seconds, peak = min(command(*arguments)[1:] for _ in range(3))
        row(label, duration(seconds), f"{peak:.0f} MB")


def _large():
    header("Cave", "Expected rate", "Over the best threshold", "Upper bound", "Gap", "Solving")
    for name, cave in LARGE_CAVES.items():
        began = time.perf_counter()
        solution = wumpus.solve(cave)
        seconds = time.perf_counter() - began
        threshold, problem, lead = wumpus.policy_for(cave, "threshold"), wumpus.stopping_problem(cave), Estimate()
        for seed in range(20_000 // problem.batch_size):
            beliefs = problem.sample_beliefs(problem.batch_size, [1, seed])
            lead += Estimate.of(solution.policy.run(beliefs)[2] - threshold.run(beliefs)[2])
        rate = wumpus.evaluate(cave, runs=100).expected_rate
        cells = (f"{each.mean:.4f} ± {each.margin:.4f}" for each in (rate, lead))
        row(name, *cells, f"{solution.upper:.4f}", f"{solution.gap:.4f}", duration(seconds))


def _percepts(cave, count):
    runs = wumpus.simulate(cave, count, rng=2).readings
    return [wumpus.Percept.of_run(cave, each, chance).to_json() for each in runs for chance in range(cave.chances)]


def _slowest_decision(cave):
    """Over a thousand percepts, parsing included; the best of three tries each, to leave out other processes."""
    agent, percepts = wumpus.Agent(), _percepts(cave, 200)
    times = np.empty((3, len(percepts)))
    for attempt, index in np.ndindex(times.shape):
        began = time.perf_counter()
        agent(percepts[index])
        times[attempt, index] = time.perf_counter() - began
    return times.min(axis=0).max()
