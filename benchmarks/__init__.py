"""Speed and quality targets, measured. Run ``python -m benchmarks --help``."""

import os

# Speed is that of compiled code. `first_use` measures what comes before.
os.environ.setdefault("TRACKDOWN_COMPILE", "always")

import sys
from pathlib import Path

# For the tests' helpers.
sys.path.append(str(Path(__file__).parents[1] / "tests"))
