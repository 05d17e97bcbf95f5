"""Timing and reporting, shared by the suites."""

import os
import subprocess
import sys
import time
from pathlib import Path

DATA = Path(os.environ.get("TRACKDOWN_DATA", Path(__file__).parents[2] / "shared/data"))


def best_times(*functions, seconds=0.6, slow=5, clock=time.perf_counter):
    """For each function its result, and its shortest call after one that warms up.

    They take turns, three times, so that a slow spell of the machine falls on all of them. One that takes over
    `slow` seconds is timed once.
    """
    results, times = [function() for function in functions], [[] for _ in functions]
    for turn in 1, 2, 3:
        for function, own in zip(functions, times, strict=True):
            while (sum(own) < seconds * turn / 3 or (len(own) < turn and min(own) < slow)) and len(own) < 1000 * turn:
                began = clock()
                function()
                own.append(clock() - began)
    return list(zip(results, map(min, times), strict=True))


def best_time(function, *, seconds=0.6):
    """`best_times`, for one function."""
    return best_times(function, seconds=seconds)[0]


def process(*arguments, **environment):
    """Run Python with `arguments`. Returns its output, its seconds and its peak memory in MB."""
    # A small parent does the measuring, because a child starts out with its parent's peak.
    parent = (
        "import resource, subprocess, sys, time; began = time.perf_counter();"
        "subprocess.run([sys.executable, *sys.argv[1:]], check=True);"
        "print(); print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    line = [sys.executable, "-c", parent, *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True, env=os.environ | environment, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr)
    output, _, figures = done.stdout.rstrip().rpartition("\n")
    seconds, kilobytes = map(float, figures.split())
    return output, seconds, kilobytes / 1024


def command(*arguments, **environment):
    """`process`, for the command line."""
    return process("-m", "trackdown", *arguments, **environment)


def header(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def duration(seconds):
    for unit, size in ("s", 1), ("ms", 1e-3), ("µs", 1e-6):
        if seconds >= 0.9995 * size or unit == "µs":
            return f"{seconds / size:.3g} {unit}" if seconds < 1000 else f"{seconds:.0f} s"
    return None


def against(ratio, target):
    return f"{ratio:.1f}x" + ("" if ratio >= target else f" (misses {target:g}x)")
