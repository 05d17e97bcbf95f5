"""Time to reach both bounds that SARSOP has after 10 s of search, or a gap of 1e-3 if it gets there sooner."""

import os
import re
import runpy
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.measure import against, duration, header, row
from trackdown import pomdp

ROOT = Path(__file__).parents[1]
TARGETS = {
    "Hallway.pomdp": 5,
    "Hallway2.pomdp": 10,
    "TagAvoid.pomdp": 10,
    "tiger-grid.pomdp": 10,
    "4x3.95.POMDP": 2,
    "web-ad.pomdp": 2,
    "RockSample": 2,
}


def sarsop(binary, path, folder):
    """Its last line of progress, as seconds of search and both bounds; and the seconds that it took to load."""
    command = [binary, str(path), "--timeout", "10", "--precision", "1e-3", "--output", f"{folder}/out.policy"]
    output = subprocess.run(command, capture_output=True, text=True, check=True, cwd=folder).stdout
    last = re.findall(r"^ ([\d.]+) +\d+ +\d+ +(\S+) +(\S+) ", output, re.MULTILINE)[-1]
    return *map(float, last), float(re.search(r"loading time : ([\d.]+)", output)[1])


def race(name, path, binary, folder):
    theirs, lower, upper, loading = sarsop(binary, path, folder)
    began, model = time.perf_counter(), pomdp.read(path)
    loaded, closed = time.perf_counter(), upper - lower < 1.01e-3
    ours = pomdp.solve(model, seconds=20, stop_when=lambda low, high: not closed and low >= lower and high <= upper)
    seconds = time.perf_counter() - loaded
    if name == "RockSample":
        theirs, seconds = theirs + loading, seconds + loaded - began
    lead = "not reached" if ours.stopped_by == "time" else against(theirs / seconds, TARGETS[name])
    row(name, f"{lower:.4g} to {upper:.4g}", duration(theirs), duration(seconds), lead)


def run(options):
    if not options.sarsop:
        print("Skipped: give --sarsop.")
        return
    data = Path(os.environ.get("TRACKDOWN_DATA", ROOT.parent / "shared/data")).resolve() / "pomdp"
    pomdp.solve(pomdp.read(data / "tiger.95.POMDP"))
    header("Model", "SARSOP's bounds", "SARSOP", "trackdown", "Lead")
    with tempfile.TemporaryDirectory() as folder:
        for name in (name for name in TARGETS if options.only in name):
            path = data / name
            if name == "RockSample":
                path = Path(folder) / "rocks.pomdp"
                pomdp.write(runpy.run_path(str(ROOT / "examples/rocksample.py"))["rocksample"](), path)
            race(name, path, Path(options.sarsop).resolve(), folder)
