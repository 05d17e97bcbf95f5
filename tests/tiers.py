"""Run the same job as plain Python and as compiled code."""

from trackdown.core import jit


def both_ways(job):
    """What `job` returns uncompiled, and compiled."""
    results = []
    for mode in "never", "always":
        with jit.compiling(mode):
            results.append(job())
    return results
