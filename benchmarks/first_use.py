"""Each example and command with nothing compiled or cached: how long it takes, and the longest that it says nothing."""

import os
import re
import subprocess
import sys
import time
from contextlib import chdir
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.jobs import commands
from benchmarks.measure import duration, header, process, row

COURSE_EXAMPLES = (
    "coins_and_fairy",
    "four_fields",
    "grid_world",
    "lrta",
    "monte_carlo",
    "policy_improvement",
    "up_or_down",
)


def _lines_at(arguments, folder):
    """The times of the start, of each line printed, and of the end."""
    caches = {"NUMBA_CACHE_DIR": f"{folder}/kernels", "TRACKDOWN_CACHE": f"{folder}/policies"}
    caches["TRACKDOWN_COMPILE"] = "auto"
    line, times = [sys.executable, "-u", "-m", "trackdown", *map(str, arguments)], [time.perf_counter()]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=os.environ | caches) as process:
        times += (time.perf_counter() for _ in process.stdout)
    if process.returncode:
        raise RuntimeError(f"{line} failed")
    return [*times, time.perf_counter()]


def _examples():
    root = Path(__file__).parents[1]
    programs = {
        "The README's example": [
            "-c",
            re.findall(r"```python\n(.*?)```", (root / "README.md").read_text(), re.DOTALL)[0],
        ],
        "`trackdown solve examples/tiger.pomdp`": ["-m", "trackdown", "solve", root / "examples/tiger.pomdp"],
    } | {f"`examples/{name}.py`": [root / f"examples/{name}.py"] for name in COURSE_EXAMPLES}
    header("Program", "First use")
    for name, arguments in programs.items():
        with TemporaryDirectory() as folder, chdir(folder):
            row(name, duration(process(*arguments, NUMBA_CACHE_DIR=folder, TRACKDOWN_COMPILE="auto")[1]))


def _afresh(job, size, caches):
    """In an empty folder, since a command such as `arena backup` cannot be repeated."""
    with TemporaryDirectory() as folder, chdir(folder):
        return _lines_at(job(size), caches)


def run(options):
    if options.only in "examples":
        _examples()
    header("Command", "First use", "Longest silence", "Kernels compiled", "Second use")
    for name, (usual, job) in commands.JOBS.items():
        if options.only in name:
            with TemporaryDirectory() as folder:
                first, second = (_afresh(job, usual // 10, folder) for _ in range(2))
                kernels = len(list(Path(folder).rglob("*.nbc")))
            silence = max(later - earlier for earlier, later in pairwise(first))
            row(name, duration(first[-1] - first[0]), duration(silence), kernels, duration(second[-1] - second[0]))
