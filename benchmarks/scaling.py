"""Each feature at a small size, a usual one and ten times that, in a process of its own, with peak memory."""

import re
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.jobs import applications, commands, engines, planning, series, served
from benchmarks.measure import best_time, command, duration, header, process, row

CALLS = engines.JOBS | series.JOBS | planning.JOBS | applications.JOBS


def call(name, size):
    """Its time leaves out the inputs and the imports."""
    seconds, _, megabytes = process("-m", "benchmarks.scaling", name, size)
    return float(seconds), megabytes


def whole_command(name, size):
    """Its time counts everything. The first of two runs fills the caches.

    Each has a folder of its own, since a command such as `arena add-class` has less to do the second time.
    """

    def once():
        with TemporaryDirectory() as folder, chdir(folder):
            return command(*commands.JOBS[name][1](size))[1:]

    return min(once(), once())


def request(name, size):
    """The memory is the server's."""
    with TemporaryDirectory() as folder, chdir(folder), served.JOBS[name][1](size) as (server, send):
        seconds = best_time(send, seconds=0.3)[1]
        return seconds, int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1]) / 1024


def run(options):
    for title, jobs, measure in (
        ("Python", CALLS, call),
        ("Command", commands.JOBS, whole_command),
        ("HTTP", served.JOBS, request),
    ):
        if chosen := [name for name in jobs if options.only in name]:
            header(f"{title}, and what grows", "Usual size", "A tenth", "Usual", "Ten times", "Growth", "Peak memory")
        for name in chosen:
            usual = jobs[name][0]
            times, peaks = zip(*(measure(name, size) for size in (usual // 10, usual, usual * 10)), strict=True)
            row(name, f"{usual:,}", *map(duration, times), f"{times[2] / times[1]:.0f}x", f"{peaks[2]:.0f} MB")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, chdir(scratch):
        print(best_time(CALLS[sys.argv[1]][1](int(sys.argv[2])), seconds=0.2)[1])
