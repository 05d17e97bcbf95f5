"""Speed and quality targets, measured. Run ``python -m benchmarks --help``."""
