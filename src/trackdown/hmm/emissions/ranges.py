"""Where a law's parameters and observations may lie, and the links from parameters to unbounded working values."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Bools, Floats

_LONGEST_TURN = 6.3  # A whole turn, rounded up as a file may have it.


class Range(NamedTuple):
    """The values of a parameter, from `low` to `high`.

    `link` takes a value to its working value, and `inverse` back, never quite to an end of the range.
    `slope` takes a value, and is the derivative of `inverse` there.
    """

    name: str
    low: float
    high: float
    link: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]


class Support(NamedTuple):
    """Which numbers are `outside` a set, and the `complaint` about them. NaN is never outside."""

    outside: Callable[[Floats], Bools]
    complaint: str


def wrapped(angles: Floats) -> Floats:
    """The same directions, above -pi and up to pi."""
    return np.where(np.abs(angles) < np.pi, angles, np.pi - (np.pi - angles) % (2 * np.pi))


def _log(values: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(values)


def _exp(working: Floats) -> Floats:
    return np.exp(np.clip(working, -300, 300))


def _logit(values: Floats) -> Floats:
    return _log(values) - _log(1 - values)


def _expit(working: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-np.clip(working, -300, 35))))


REAL = Range("real", -np.inf, np.inf, np.asarray, np.asarray, np.ones_like)
POSITIVE = Range("positive", 0.0, np.inf, _log, _exp, np.asarray)
PROBABILITY = Range("probability", 0.0, 1.0, _logit, _expit, lambda values: values * (1 - values))
ANGLE = Range("angle", -np.pi, np.pi, np.asarray, wrapped, np.ones_like)
RANGES = {each.name: each for each in (REAL, POSITIVE, PROBABILITY, ANGLE)}

SUPPORTS = {
    "real": Support(np.isinf, "must be finite"),
    "positive": Support(lambda values: values <= 0, "must be positive"),
    "probability": Support(lambda values: (values < 0) | (values > 1), "must be from 0 to 1"),
    "count": Support(lambda values: (values < 0) | (np.floor(values) < values), "is not a count"),
    "angle": Support(
        lambda values: np.abs(values) > _LONGEST_TURN,
        "is more than a whole turn; angles are in radians, from -2 pi to 2 pi, so multiply degrees by pi / 180",
    ),
}
