"""Run benchmark suites. Each prints Markdown tables, which docs/performance.md sums up."""

import argparse
from importlib import import_module

SUITES = [
    "wumpus",
    "hmm",
    "hmm_families",
    "hmm_fitting",
    "particles",
    "mdp",
    "storm",
    "ghosts",
    "search",
    "paths",
    "replanning",
    "arena",
    "tracking",
    "pomdp",
    "pomdp_online",
    "pomdp_loading",
    "scaling",
    "first_use",
]

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}; all by default")
parser.add_argument("--only", default="", help="run only the workloads whose name holds this text")
parser.add_argument("--particles-python", metavar="PATH", help="a Python that has the package `particles`")
parser.add_argument("--other-server", metavar="CONFIG", help="an agent's config for a server of your own, to compare")
parser.add_argument("--despot", metavar="PATH", help="DESPOT's rock_sample program, for the suite pomdp_online")
parser.add_argument("--pomdp-py-python", metavar="PATH", help="a Python that has the package `pomdp-py`")
parser.add_argument("--sarsop", metavar="PATH", help="SARSOP's pomdpsol, for the suites on POMDPs")
parser.add_argument("--pomdpx", metavar="FOLDER", help="SARSOP's examples/POMDPX, for the suite pomdp_loading")
parser.add_argument(
    "--prism-benchmarks", metavar="PATH", help="a copy of the PRISM benchmark suite, for the suite storm"
)
options = parser.parse_args()
if unknown := set(options.suites) - set(SUITES):
    parser.error(f"unknown suite {unknown.pop()!r}")
for suite in options.suites or SUITES:
    print(f"\n## {suite}")
    import_module(f"benchmarks.{suite}").run(options)
