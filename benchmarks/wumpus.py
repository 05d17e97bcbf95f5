"""The Wumpus agent: its rates, and its times from empty caches on."""

import json
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

from benchmarks.measure import command, duration, header, row
from trackdown import wumpus

REQUIRED = ["0.708415", "0.440", "0.621", "0.479", "0.606", "0.721489", "0.462"]
RUNS = 1_000_000


def run(options):
    with TemporaryDirectory() as folder, patch.dict(os.environ, TRACKDOWN_CACHE=folder):
        _, cold, cold_peak = command("wumpus", "evaluate", NUMBA_CACHE_DIR=f"{folder}/kernels")
        header("Environment", "Required", "Expected rate", "Upper bound", "Runs a second", "Slowest decision")
        for (name, environment), required in zip(wumpus.ENVIRONMENTS.items(), REQUIRED, strict=True):
            cave = environment.cave
            wumpus.evaluate(cave, runs=2000)
            began = time.perf_counter()
            result = wumpus.evaluate(cave, runs=RUNS, rng=1)
            speed = RUNS / (time.perf_counter() - began)
            rate, bound = result.expected_rate, result.upper_bound
            row(
                name,
                required,
                f"{rate.mean:.4f} ± {rate.margin:.4f}",
                f"{bound.value:.6f}, exact" if bound.exact else f"{bound.value:.4f}",
                f"{round(speed, -3):,.0f}",
                duration(_slowest_decision(cave)),
            )
        path = Path(folder, "percept.json")
        path.write_text(json.dumps(_percepts(cave, 1)[0]))
        header("Command", "Time", "Peak memory")
        row("`wumpus evaluate`, nothing compiled or cached", duration(cold), f"{cold_peak:.0f} MB")
        for label, arguments in {
            "`wumpus evaluate ss22-normal --runs 20000`": ["wumpus", "evaluate", "ss22-normal", "--runs", 20_000],
            "the same with 200,000 runs": ["wumpus", "evaluate", "ss22-normal", "--runs", 200_000],
            "`wumpus decide`, ss22-normal": ["wumpus", "decide", path],
            "`--help`": ["--help"],
        }.items():
            seconds, peak = min(command(*arguments)[1:] for _ in range(3))
            row(label, duration(seconds), f"{peak:.0f} MB")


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
