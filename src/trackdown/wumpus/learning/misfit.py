"""Whether runs look like those of a cave at all, by a parametric bootstrap.

The best cave is not always a good one. If the sensors follow other rules, walls that are not there can explain the
readings better than none, and an agent that believes in them does worse.
"""

import numpy as np

from trackdown.core.arrays import Floats
from trackdown.wumpus import readings
from trackdown.wumpus.learning.likelihood import Hypothesis, Likelihood

# In standard errors. It is far out, since there are dozens of statistics, and small faults of the cave do no harm.
_TOO_FAR = 5.5
_SIMULATED_RUNS = 2000
_MOST_GARBLED = 0.02


def fits(likelihood: Likelihood, hypothesis: Hypothesis) -> bool:
    """Whether nearly all the runs are possible, and their statistics are those of simulated ones."""
    impossible = likelihood.impossible(hypothesis)
    if impossible.sum() > max(1, _MOST_GARBLED * len(impossible)) or impossible.all():
        return False
    real = likelihood.openings[~impossible]
    steps = real.shape[1]
    drawn = hypothesis.hmm().sample(np.full(_SIMULATED_RUNS, steps), rng=0).observations
    # What was not read in a real run is not read in its stand-ins either.
    unread = np.isnan(real)[np.arange(_SIMULATED_RUNS) % len(real)]
    simulated = np.where(unread, np.nan, drawn.reshape(unread.shape))

    seen, expected = _statistics(real, hypothesis), _statistics(simulated, hypothesis)
    # As if one more run were at the extreme, so that something rare may happen once or twice.
    extreme = np.ptp(np.vstack([seen, expected]), axis=0) / len(seen)
    error = np.hypot(expected.std(axis=0) * np.sqrt(1 / len(seen) + 1 / len(expected)), extreme)
    return bool((np.abs(seen.mean(axis=0) - expected.mean(axis=0)) <= _TOO_FAR * error + 1e-9).all())


def _statistics(runs: Floats, hypothesis: Hypothesis) -> Floats:
    """For each run: its likelihood, how often each report comes, and how fast the readings change."""
    reports = runs[:, :, readings.MICROPHONES]
    counts = [(reports == report).sum(axis=2) for report in range(3)]
    columns = [
        Likelihood(list(runs), hypothesis.cave).by_run(hypothesis)[:, None],
        np.nansum(runs[:, :, readings.NOISE, None], axis=1),
    ]
    columns += [(reports == report).sum(axis=1) for report in range(3)]
    columns += [np.sum(count == many, axis=1)[:, None] for count in counts for many in range(reports.shape[2] + 1)]
    for lag in 1, 2, 4:
        changes = np.nansum(np.abs(runs[:, lag:] - runs[:, :-lag]), axis=1)
        kinds = readings.TRACKER, readings.GPS, readings.MICROPHONES
        columns += [changes[:, kind].sum(axis=1, keepdims=True) for kind in kinds]
    return np.hstack(columns)
