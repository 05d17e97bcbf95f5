"""The ranges of the Wumpus's noise by maximum likelihood.

It is a compass search (Kolda, Lewis and Torczon 2003), since the likelihood has kinks and, where the noise is read,
jumps. The ends have two significant digits, so that the ranges can be counted and given a prior.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from math import ceil, floor, log, log10

import numpy as np

from trackdown.core.errors import InputError
from trackdown.wumpus import readings
from trackdown.wumpus.behaviour import MAX_NOISE, Noise
from trackdown.wumpus.cave import Cave
from trackdown.wumpus.learning.likelihood import Hypothesis, Likelihood

_FAINTEST = 0.01
_DECADES = round(log10(MAX_NOISE / _FAINTEST))
# How far an end is moved, as a share of its range's width.
_STRIDES = 0.6, 0.2, 0.06, 0.02
_PROBE = 0.1
# These only save work: what they pass over is far from paying for its description.
_LEAST_PROBE_GAIN = 2.0
_LEAST_GAIN = 0.3


def hears_noise(cave: Cave) -> bool:
    """Whether the noise has any bearing on the readings."""
    return not {"microphones", "noise"}.isdisjoint(cave.sensors)


def ends_of(noise: Noise) -> tuple[float, ...]:
    """The low and the high end after a stay, and then those after a move."""
    return *noise.stay, *noise.move


def log_prior_of_end(end: float, assumed: float) -> float:
    """Half is on the assumed value, a quarter on the numbers with one digit, and a quarter on those with two."""
    if end == assumed:
        return -log(2)
    each_decade = 9 if _rounded(end, 1) == end else 90
    return -log(4 * (each_decade * _DECADES + 2))


def spanning(likelihood: Likelihood, start: Hypothesis) -> Iterator[Hypothesis]:
    """Where the noise is read, ranges that hold it. Under those that miss much, all runs are impossible alike."""
    heard = likelihood.readings[:, readings.NOISE]
    if len(heard := heard[~np.isnan(heard)]):
        low, high = np.quantile(heard, [0.001, 0.999], method="nearest").tolist()
        yield from _with_ends(start, (_rounded(low, 2, floor), _rounded(high, 2, ceil)) * 2)


def may_differ(likelihood: Likelihood, start: Hypothesis) -> bool:
    """Whether a small change of one end explains the runs clearly better."""
    return any(likelihood(rival) > likelihood(start) + _LEAST_PROBE_GAIN for rival in _moved(start, _PROBE))


def fit_noise(likelihood: Likelihood, start: Hypothesis, budget: float) -> Hypothesis:
    """Climb from `start`'s ranges to a local maximum, or until the likelihood has done `budget` work."""
    best = start
    for stride in _STRIDES:
        while likelihood.work <= budget:
            rival = max(_moved(best, stride), key=likelihood, default=best)
            if likelihood(rival) < likelihood(best) + _LEAST_GAIN:
                break
            best = rival
    return best


def rounder(start: Hypothesis, assumed: Noise) -> Iterator[Hypothesis]:
    """The same ranges, but with one end as assumed, or with one digit."""
    ends = ends_of(start.cave.noise)
    for index, usual in enumerate(ends_of(assumed)):
        for end in usual, _rounded(ends[index], 1, floor), _rounded(ends[index], 1, ceil):
            yield from _with_ends(start, (*ends[:index], end, *ends[index + 1 :]))


def _moved(start: Hypothesis, stride: float) -> Iterator[Hypothesis]:
    ends = ends_of(start.cave.noise)
    for index, end in enumerate(ends):
        step = stride * np.ptp(ends[:2] if index < 2 else ends[2:]).item()
        for moved in _rounded(end - step, 2, floor), _rounded(end + step, 2, ceil):
            yield from _with_ends(start, (*ends[:index], moved, *ends[index + 1 :]))


def _with_ends(start: Hypothesis, ends: tuple[float, ...]) -> Iterator[Hypothesis]:
    """Nothing, if the ends make no ranges."""
    with suppress(InputError):
        yield start.but(noise={"stay": ends[:2], "move": ends[2:]})


def _rounded(value: float, digits: int, direction: Callable[[float], int] = round) -> float:
    """A number with so many significant digits, or 0 for one that is too faint."""
    if value < _FAINTEST:
        return 0.0
    exponent = floor(log10(value)) - digits + 1
    return float(f"{direction(round(value / 10**exponent, 9))}e{exponent}")
