"""The Wumpus's motion by maximum likelihood.

It is the method of scoring as by Berndt, Hall, Hall and Hausman (1974): the outer product of the runs' gradients stands
for the information matrix, so that each step needs first derivatives only. They are finite differences.
"""

from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Floats
from trackdown.wumpus.behaviour import Motion
from trackdown.wumpus.learning.likelihood import Hypothesis, Likelihood

PARAMETERS = tuple(Motion.model_fields)

# Each probability stays this far above 0, where its derivative would be infinite.
_LEAST = 1e-3
_DIFFERENCE = 1e-5
# That of a uniform prior. It keeps the matrix regular, and the interval wide, where the runs say nothing.
_PRIOR_INFORMATION = 12.0
_MOST_STEPS = 30
# A Wumpus that turns back at all is explained better by this little than by none.
_HINT_OF_TURNING = 0.02


class MotionFit(NamedTuple):
    """Estimates in the order of `PARAMETERS`, with their standard errors. The last is left out if it is 0."""

    values: Floats
    standard_errors: Floats


def as_motion(values: Floats) -> Motion:
    """The motion with these `PARAMETERS`."""
    return Motion(**dict(zip(PARAMETERS, values.tolist(), strict=False)))


def values_of(motion: Motion) -> Floats:
    """The `PARAMETERS` of a motion, without the last if it never turns back."""
    return np.array([value for name, value in motion if value or name != "back"])


def turning_back(start: Hypothesis) -> Hypothesis:
    """`start`, with a little turning back if it has none."""
    if start.cave.motion.back:
        return start
    values = values_of(start.cave.motion)
    values[1:] *= 1 - _HINT_OF_TURNING * (start.cave.motion.moving_on > 1 - _HINT_OF_TURNING)
    return start.but(motion=as_motion(np.append(values, _HINT_OF_TURNING)))


def fit_motion(likelihood: Likelihood, start: Hypothesis, *, least_gain: float) -> MotionFit:
    """Climb from `start`'s motion, until a step promises less than `least_gain` in log-likelihood.

    Turning back is fitted only if `start` has it, since its estimate would otherwise lie on the edge of its range.
    """

    def by_run(values: Floats) -> Floats:
        return likelihood.by_run(start.but(motion=as_motion(values)))

    values = _inside(values_of(start.cave.motion))
    units = np.eye(len(values))
    logs = by_run(values)
    for _ in range(_MOST_STEPS):
        scores = np.array([by_run(values + _DIFFERENCE * unit) - logs for unit in units]) / _DIFFERENCE
        gradient = scores.sum(axis=1)
        # Far from the maximum the scores' mean is large, and would pass for information.
        scores -= scores.mean(axis=1, keepdims=True)
        information = scores @ scores.T + _PRIOR_INFORMATION * units
        step = _best_step(values, gradient, information)
        if gradient @ step - step @ information @ step / 2 < least_gain:
            values = values + step
            break
        while (next_logs := by_run(values + step)).sum() < logs.sum() and np.abs(step).max() > _DIFFERENCE:
            step /= 2
        values, logs = values + step, next_logs
    return MotionFit(values, np.sqrt(np.diag(np.linalg.inv(information))))


def rounded(values: Floats, divisions: int) -> Motion:
    """The nearest motion whose probabilities are multiples of 1 / `divisions`."""
    counts = (values * divisions).round()
    while counts[1:].sum() > divisions:
        counts[1 + np.argmax(counts[1:] - values[1:] * divisions)] -= 1
    return as_motion(counts / divisions)


def _inside(values: Floats) -> Floats:
    inside = values.clip(_LEAST, 1 - _LEAST)
    inside[1 + inside[1:].argmax()] -= max(inside[1:].sum() - (1 - _LEAST), 0)
    return inside


def _best_step(values: Floats, gradient: Floats, information: Floats) -> Floats:
    """The maximum of the quadratic model, among the steps that leave every probability inside its range."""
    step = np.linalg.solve(information, gradient).astype(np.float64)
    if np.array_equal(_inside(values + step), values + step):
        return step
    from scipy.optimize import Bounds, LinearConstraint, minimize

    def loss(step: Floats) -> float:
        return float((step @ information @ step / 2 - gradient @ step) / np.trace(information))

    best = minimize(
        loss,
        np.zeros(len(values)),
        method="SLSQP",
        bounds=Bounds(_LEAST - values, 1 - _LEAST - values),
        constraints=LinearConstraint([np.arange(len(values)) > 0], ub=1 - _LEAST - values[1:].sum()),
        tol=1e-12,
    )
    return _inside(values + best.x) - values
