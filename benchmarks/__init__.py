"""Speed and quality targets, measured. Run ``python -m benchmarks --help``."""

import sys
from pathlib import Path

# For the tests' helpers.
sys.path.append(str(Path(__file__).parents[1] / "tests"))
