"""Keep Gaussian states off single points, where the likelihood grows without end.

No state is narrower than the rounding of the data. A *spike* is a state that has shrunk that far, onto one value in
the midst of a broader state; it gets a floor in proportion to that state's variance. A point far from all other
states is no spike: it is an outlier, or an exact level.
"""

from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Floats

_SAMPLE = 1024
_FEW_VALUES = 8
_ROUNDING = 1 / 12  # The variance that rounding to whole steps adds.
_SHARE = 1 / 20  # Of the variance of the state around it, that a spike is given.


class Limits(NamedTuple):
    """The `floor` of the variances, by column or by state and column, and the `highest` that a spike may raise it."""

    floor: Floats
    highest: Floats


def limits(rows: Floats) -> Limits:
    """From the smallest step between each column's values, and the range of their bulk. Outliers change neither."""
    steps, counts, ranges = _survey(rows[:: max(len(rows) // _SAMPLE, 1)])
    if len(rows) >= 2 * _SAMPLE and (few := counts < _FEW_VALUES).any():
        steps[few], counts[few], ranges[few] = _survey(rows[:, few])
    # A few values are levels, and say nothing of rounding.
    floor = np.where(counts == 0, 1e-9, steps**2 * np.where(counts < _FEW_VALUES, 1e-4, _ROUNDING))
    return Limits(floor, np.fmax((ranges * _SHARE) ** 2, floor))


def _survey(rows: Floats) -> tuple[Floats, Floats, Floats]:
    ordered = np.sort(rows.T, axis=1)
    steps = ordered[:, 1:] - ordered[:, :-1]
    distinct = steps > 1e-14 * np.abs(ordered[:, 1:])
    last, columns = (steps >= 0).sum(axis=1), np.arange(len(ordered))
    ranges = ordered[columns, last - last // 10] - ordered[columns, last // 10]
    return steps.min(axis=1, where=distinct, initial=np.inf), distinct.sum(axis=1), ranges


def widening(state: int, means: Floats, variances: Floats) -> Floats:
    """For each axis, by what factor the floor of `state` must rise: 1 unless it is a spike along that axis.

    Both arrays are (states, axes), in units of that floor.
    """
    around = (_SHARE * variances > 2 * variances[state]) & ((means - means[state]) ** 2 < 9 * variances)
    is_spike = (variances[state] < 2) & around.any(axis=0)
    return np.where(is_spike, _SHARE * variances.min(axis=0, where=around, initial=np.inf), 1.0)
