"""Keep Gaussian states off single points, where the likelihood grows without end."""

import numpy as np

from trackdown.core.arrays import Floats

_SAMPLE = 1024
_FEW_VALUES = 8
_ROUNDING = 1 / 12  # The variance that rounding to whole steps adds.


def least_variances(rows: Floats) -> Floats:
    """For each column, the variance of rounding to the smallest step between its values, which no state can resolve.

    Unlike a share of the column's variance, this is the same with and without outliers.
    """
    steps, counts = _smallest_steps(rows[:: max(len(rows) // _SAMPLE, 1)])
    if len(rows) >= 2 * _SAMPLE and (few := counts < _FEW_VALUES).any():
        steps[few], counts[few] = _smallest_steps(rows[:, few])
    # A few values are levels, and say nothing of rounding.
    return np.where(counts == 0, 1e-9, steps**2 * np.where(counts < _FEW_VALUES, 1e-4, _ROUNDING))


def _smallest_steps(rows: Floats) -> tuple[Floats, Floats]:
    ordered = np.sort(rows.T, axis=1)
    steps = ordered[:, 1:] - ordered[:, :-1]
    distinct = steps > 1e-14 * np.abs(ordered[:, 1:])
    return steps.min(axis=1, where=distinct, initial=np.inf), distinct.sum(axis=1)


def is_spike(state: int, means: Floats, variances: Floats) -> bool:
    """Whether, along some axis, `state` covers one value in the midst of a broader state.

    Both arrays are (states, axes), in units of `least_variances`. A point far from all other states is no spike:
    it is an outlier, or an exact level.
    """
    narrow = variances[state] <= 1 / _ROUNDING
    around = (variances > 25 * variances[state]) & ((means - means[state]) ** 2 < 9 * variances)
    return bool((narrow & around).any())
