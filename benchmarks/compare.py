"""Time every Python job here and in another checkout, taking turns: ``python benchmarks/compare.py OTHER [TEXT]``.

Each checkout runs its own jobs in a process of its own. A ratio above 1 means that this checkout is slower.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

TURNS = 4
SECONDS_A_TURN = 0.05


def serve():
    """List the jobs. Then answer each line, a job's name and size, with its least CPU time in one turn."""
    from benchmarks.scaling import CALLS

    answers, sys.stdout = sys.stdout, sys.stderr
    print(*(f"{name}\t{usual}" for name, (usual, _) in CALLS.items()), sep="\t\t", file=answers, flush=True)
    prepared = None
    for line in sys.stdin:
        if line != prepared:
            name, size = line.split("\t")
            job, prepared = CALLS[name][1](int(size)), line
        times = []
        while sum(times) < SECONDS_A_TURN:
            began = time.process_time()
            job()
            times.append(time.process_time() - began)
        print(min(times), file=answers, flush=True)


def start(checkout, folder):
    paths = os.pathsep.join([str(checkout / "src"), str(checkout)])
    settings = {"PYTHONPATH": paths, "TRACKDOWN_CACHE": folder, "NUMBA_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    line, pipe = [sys.executable, "-P", __file__], subprocess.PIPE
    return subprocess.Popen(line, cwd=folder, env=os.environ | settings, stdin=pipe, stdout=pipe, text=True)


def jobs_of(server):
    return dict(job.split("\t") for job in server.stdout.readline().strip().split("\t\t"))


def turn(server, name, size):
    print(name, size, sep="\t", file=server.stdin, flush=True)
    return float(server.stdout.readline())


def compare(other, only=""):
    with (
        TemporaryDirectory() as first,
        TemporaryDirectory() as second,
        start(Path(__file__).resolve().parents[1], first) as here,
        start(Path(other).resolve(), second) as there,
    ):
        ours, theirs = jobs_of(here), jobs_of(there)
        print("| Job | Size | Here, ms | There, ms | Ratio |\n|---|---|---|---|---|")
        for name in (name for name in ours if name in theirs and only in name):
            for size in int(ours[name]) // 10, int(ours[name]):
                times = [[turn(server, name, size) for server in (here, there)] for _ in range(TURNS)]
                new, old = (1000 * min(own) for own in zip(*times, strict=True))
                print(f"| {name} | {size} | {new:.4g} | {old:.4g} | {new / old:.2f} |", flush=True)


if __name__ == "__main__":
    compare(*sys.argv[1:]) if sys.argv[1:] else serve()
