"""Tell when direct maximum likelihood has shrunk a state onto one value, where the likelihood grows without end.

EM keeps a floor under each variance: that of rounding to the smallest step between the readings (see
`emissions.collapse`). A free climb has no floor, but afterwards no density may be higher than a Gaussian's at that
floor. One in the midst of a far broader state may not even come near that.
"""

import numpy as np

from trackdown.core.arrays import Array, Floats
from trackdown.hmm.emissions import collapse
from trackdown.hmm.emissions.base import Emission, Family, blocks_of
from trackdown.hmm.emissions.law import Law
from trackdown.hmm.emissions.normal import Normal
from trackdown.hmm.learning.problem import Problem
from trackdown.hmm.regression.parts import Name, key_of, parts_of, share_of
from trackdown.hmm.regression.regression import Regression, law_of

# Differences of log-densities. For Gaussians: a sigma of one step, 40 times the variance, and three sigmas.
_NEARLY, _FAR_BROADER, _AMID = np.log(12) / 2, np.log(40) / 2, 4.5


def has_spike(emission: Emission, problem: Problem) -> bool:
    """Whether any part that is being fitted has such a state."""
    parts = narrowing_parts(emission, problem).items()
    if any(_is_flattened(part, share_of(problem.prepared, name)) for name, part in parts):
        return True
    return any(excess.max() > 0 or _is_amid(excess) for excess in _excesses(emission, problem))


def has_spike_amid(emission: Emission, problem: Problem) -> bool:
    """Whether one lies in the midst of a far broader state. An outlier's own state does not, nor an exact level."""
    return any(map(_is_amid, _excesses(emission, problem)))


def narrowing_parts(emission: Emission, problem: Problem) -> dict[Name, Family]:
    """The parts whose widths are being fitted."""
    return {
        name: part
        for name, part in parts_of(emission).items()
        if isinstance(part, Family) and any(key_of(name, key) in problem.free for key in spreads(part))
    }


def spreads(part: Family) -> list[str]:
    """The parameters that could narrow a density of continuous numbers."""
    law = law_of(part)
    if isinstance(law, Law):
        return [] if law.support == "count" else [name for name in law.ranges if name != law.mean_parameter]
    return [name for name in blocks_of(part) if name in ("variances", "covariances")]


def _is_flattened(part: Family, rows: Array) -> bool:
    """Whether a Gaussian is below its floor in one direction, which its width in others may hide from its density."""
    if not isinstance(part, Normal) or rows.shape[1] == 1:
        return False
    floor = np.tile(collapse.limits(rows).floor, (part.n_states, 1))
    return bool((part._narrowest(floor) < 1).any())


def _excesses(emission: Emission, problem: Problem) -> list[Floats]:
    parts = narrowing_parts(emission, problem).items()
    return [_excess(part, share_of(problem.prepared, name)) for name, part in parts]


def _excess(part: Family, steps: Array) -> Floats:
    """How far each state's log-density at each step is above the highest that the floor allows."""
    law, rows = (part.law, steps[:, 0, :1]) if isinstance(part, Regression) else (part, steps)
    logs = part.log_likelihoods(steps)
    if isinstance(law, Law) and law.support == "positive":
        # Such a density may rightly have a pole at 0, which that of the logarithms has not.
        rows = np.log(np.where(rows > 0, rows, np.nan))
        logs = logs + rows
    known = ~np.isnan(rows)
    highest = known @ (-0.5 * np.log(2 * np.pi * collapse.limits(rows).floor))
    return np.asarray((logs - highest[:, None])[known.any(axis=1)])


def _is_amid(excess: Floats) -> bool:
    peaks = excess.max(axis=0)
    is_around = (peaks < peaks.max() - _FAR_BROADER) & (excess[excess[:, peaks.argmax()].argmax()] > peaks - _AMID)
    return bool(peaks.max() > -_NEARLY and is_around.any())
