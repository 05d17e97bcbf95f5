"""Each command with nothing compiled or cached: how long it takes, and the longest that it says nothing."""

import os
import subprocess
import sys
import time
from contextlib import chdir
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.jobs import commands
from benchmarks.measure import duration, header, row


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


def run(options):
    header("Command", "First use", "Longest silence", "Kernels compiled", "Second use")
    for name, (usual, job) in commands.JOBS.items():
        if options.only in name:
            with TemporaryDirectory() as folder, chdir(folder):
                arguments = job(usual // 10)
                first, second = _lines_at(arguments, folder), _lines_at(arguments, folder)
                kernels = len(list(Path(folder).rglob("*.nbc")))
            silence = max(later - earlier for earlier, later in pairwise(first))
            row(name, duration(first[-1] - first[0]), duration(silence), kernels, duration(second[-1] - second[0]))
