"""The mean return on RockSample for a CPU time a step, beside DESPOT and pomdp-py's POMCP.

Much of a return's variance is the luck of which rocks are good. So a share of the start's value to a rover that sees
them, less its known mean, is taken off every planner's returns. That control variate leaves the means unbiased.
"""

import json
import re
import runpy
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.measure import duration, header, row
from trackdown import Estimate, pomdp

ROOT = Path(__file__).parents[1]
EXAMPLE = runpy.run_path(str(ROOT / "examples/rocksample_online.py"))
RUNS, MOST_STEPS, SEED = 100, 90, 2024
SHARE_OF_LUCK = 0.7
DESPOT_SECONDS, POMCP_SECONDS = 0.02, 0.2


class Field:
    """One size of RockSample."""

    def __init__(self, size):
        self.size, self.rocks = size, EXAMPLE["ROCKS"][size]
        self.model, self.heuristics = EXAMPLE["rocksample"](size)
        self.first_state = size // 2 * size << len(self.rocks)

    def mean(self, runs):
        """From each run's (good rocks as bits, return)."""
        goods, returns = map(np.array, zip(*runs, strict=True))
        luck = self.heuristics["heuristic"](self.first_state + np.arange(1 << len(self.rocks)))
        return Estimate.of(returns - SHARE_OF_LUCK * (luck[goods] - luck.mean()))


def ours(field, runs, seed, **options):
    """Each run's good rocks and return, and the CPU seconds of a step, with the belief's update."""
    planner = pomdp.OnlinePlanner(field.model, clock=time.process_time, rng=seed, **options)
    results, steps, began = [], 0, time.process_time()
    for run in range(runs):
        world = np.random.default_rng([seed, run])
        state = first = field.model.start(world)
        controller, earned = planner.controller(), 0
        for step in range(MOST_STEPS):
            state, observation, reward, has_ended = field.model.step(state, controller.action, world)
            earned += field.model.discount**step * reward
            if has_ended:
                break
            controller.observe(observation)
        results.append((first - field.first_state, earned))
        steps += step + 1
    return results, (time.process_time() - began) / steps


def despot(field, binary, runs, *arguments):
    """As `ours`. Its default bounds are those of the example: going east, and the MDP's values."""
    squares = dict.fromkeys(field.rocks, "-") | {(0, field.size // 2): "R"}
    rows = ["".join(squares.get((x, y), ".") for x in range(field.size)) for y in reversed(range(field.size))]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "map").write_text("\n".join([f"mapSize = {field.size} {field.size}", *rows, ""]))
        command = [Path(binary).resolve(), "-m", "map", "--runs", runs, "-r", SEED, *arguments]
        output = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True, cwd=folder).stdout
    # It numbers the rocks by rows, from the top.
    order = sorted(range(len(field.rocks)), key=lambda rock: (-field.rocks[rock][1], field.rocks[rock][0]))
    starts = re.findall(r"Initial state:(.*?)Round", output, re.DOTALL)
    goods = [sum(1 << order[int(rock)] for rock in re.findall(r"(\d+?)\$", start)) for start in starts]
    returns = map(float, re.findall(r"Total discounted reward = (\S+)", output))
    seconds = float(re.search(r"Real / CPU = \S+ / (\S+)s", output)[1])
    return list(zip(goods, returns, strict=True)), seconds / output.count("- Action = ")


def pomcp(field, python, runs, seconds):
    """As `ours`, with the RockSample that pomdp-py ships."""
    task = json.dumps([field.size, field.rocks, runs, MOST_STEPS, seconds, SEED])
    command = [python, str(ROOT / "benchmarks/jobs/pomdp_py_rocksample.py"), task]
    return json.loads(subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[-1])


def report(field, name, runs, seconds):
    mean = field.mean(runs)
    cells = duration(seconds), len(runs), f"{mean.mean:.2f}", f"{mean.standard_error:.2f}"
    row(f"{field.size} x {field.size}", name, *cells)


def run(options):
    header("RockSample", "Planner", "CPU time a step", "Runs", "Mean return", "Standard error")
    for field in (Field(size) for size in (11, 15) if options.only in str(size)):
        seconds = DESPOT_SECONDS
        if options.despot:
            for scenarios in 500, 100:
                # It overruns its limit, so ours is a share of the time that it took.
                results, seconds = despot(field, options.despot, RUNS, "-t", DESPOT_SECONDS, "-n", scenarios)
                report(field, f"DESPOT, {scenarios} scenarios", results, seconds)
        for share in 0.45, 0.1:
            results = ours(field, 2 * RUNS, SEED, seconds=share * seconds, **field.heuristics)
            report(field, "trackdown", *results)
        seconds = POMCP_SECONDS
        if options.pomdp_py_python:
            # Its limit is on the wall clock, so on a busy machine it gets less.
            results, seconds = pomcp(field, options.pomdp_py_python, RUNS // 5, POMCP_SECONDS)
            report(field, "pomdp-py", results, seconds)
        report(field, "trackdown, no heuristics", *ours(field, RUNS, SEED, seconds=0.9 * seconds / 20))
