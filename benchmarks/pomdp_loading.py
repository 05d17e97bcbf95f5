"""Time and peak memory to load RockSample: from its description in Python, and from SARSOP's POMDPX files."""

import re
from pathlib import Path
from subprocess import PIPE, Popen
from tempfile import TemporaryDirectory

from benchmarks.measure import duration, header, process, row

EXAMPLE = Path(__file__).parents[1] / "examples/rocksample.py"
# For each size and count of rocks: seconds, and megabytes for the whole process.
TARGETS = {(7, 8): (0.3, 600), (11, 11): (3, 600)}
LOAD = """
import runpy, sys, time
from trackdown.pomdp import read

rocksample = runpy.run_path(sys.argv[1])["rocksample"]
began = time.process_time()
read(sys.argv[2]) if len(sys.argv) == 3 else rocksample(*map(int, sys.argv[2:]))
print(time.process_time() - began)
"""


def ours(target, *source):
    output, _, megabytes = process("-c", LOAD, EXAMPLE, *source)
    seconds, (most_seconds, most_megabytes) = float(output), target
    return (
        duration(seconds) + f" (misses {most_seconds:g} s)" * (seconds > most_seconds),
        f"{megabytes:.0f} MB" + f" (misses {most_megabytes} MB)" * (megabytes > most_megabytes),
    )


def sarsop(binary, path):
    """It reports its loading time before its first bounds, which are not waited for."""
    command = ["stdbuf", "--output=L", Path(binary).resolve(), path]
    with TemporaryDirectory() as folder, Popen(command, stdout=PIPE, text=True, cwd=folder) as running:
        found = next(filter(None, (re.search(r"loading time : ([\d.]+)", line) for line in running.stdout)))
        running.kill()
    return duration(float(found[1]))


def run(options):
    header("Model", "From", "trackdown", "Peak memory", "SARSOP")
    for (size, rocks), target in TARGETS.items():
        if options.only not in (name := f"RockSample {size} x {rocks}"):
            continue
        row(name, "Python", *ours(target, size, rocks), "")
        if options.pomdpx:
            path = Path(options.pomdpx).resolve() / f"RockSample_{size}_{rocks}.pomdpx"
            row(name, "POMDPX", *ours(target, path), sarsop(options.sarsop, path) if options.sarsop else "")
