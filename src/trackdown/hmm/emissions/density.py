"""The law of one number, apart from any values of its parameters.

The public methods are what a family writes. Each has a private counterpart, which adds missing observations and the
mass at zero, and which is what the engine calls. All of them broadcast: `y` is usually (steps, 1), and a parameter
(states,) or (steps, states).
"""

from collections.abc import Callable, Mapping
from itertools import islice, product
from typing import ClassVar, TypeAlias

import numpy as np

from trackdown.core.arrays import Array, Floats
from trackdown.core.errors import InputError
from trackdown.hmm.emissions.ranges import PROBABILITY, RANGES, Range

Values: TypeAlias = dict[str, Floats]
ZERO_MASS = "zero_mass"
_STEP = 1e-5  # Of a central difference, in a working value.
_MOST_CANDIDATES = 256


class Density:
    """What a `Law` writes, and what follows from that alone."""

    ranges: ClassVar[Mapping[str, str]]
    support: ClassVar[str] = "real"
    mean_parameter: ClassVar[str | None] = None
    # Whether `estimate` returns the maximum itself, and not only a start from which to climb.
    _exact_estimate: ClassVar[bool] = False
    _has_zero_mass = False

    # These take the family's own parameters by name, so their signatures differ from one family to the next.
    log_density: Callable[..., Floats]
    gradient: Callable[..., Values]
    cdf: Callable[..., Floats]
    draw: Callable[..., Array]
    moments: Callable[..., tuple[Floats, Floats]]

    def estimate(self, y: Floats, weights: Floats) -> Values:
        """Parameters near the likeliest for weighted observations, from which fitting climbs.

        By default, the likeliest of a few values made from the mean and the standard deviation.

        Parameters
        ----------
        y : (steps, 1) array
            None is missing, or a zero that has a mass of its own.
        weights : (steps, states) array
            Each column sums to 1.

        Returns
        -------
        dict
            For each parameter, a (states,) array.
        """
        mean, variance = weighted_moments(y, weights)
        one, size, sd = np.ones_like(mean), np.abs(mean) + 1e-100, np.sqrt(variance) + 1e-100
        choices = {
            "real": [mean, 0 * one, np.log(size)],
            "positive": [sd, one, size, 1 / size, sd**2],
            "probability": [one / 2, one / 20],
            "angle": [np.angle(weighted_mean(np.exp(1j * y), weights))],
        }
        listed = product(*(choices[name] for name in self.ranges.values()))
        candidates = np.array(list(islice(listed, _MOST_CANDIDATES)))
        with np.errstate(all="ignore"):
            logs = (self.log_density(y, **dict(zip(self.ranges, each, strict=True))) for each in candidates)
            merits = np.nan_to_num([weighted_mean(each, weights) for each in logs], nan=-np.inf)
        return dict(zip(self.ranges, candidates[merits.argmax(axis=0), :, np.arange(len(mean))].T, strict=True))

    @property
    def _ranges(self) -> dict[str, Range]:
        own = {name: RANGES[kind] for name, kind in self.ranges.items()}
        return own | {ZERO_MASS: PROBABILITY} if self._has_zero_mass else own

    def _log_density(self, y: Floats, **parameters: Floats) -> Floats:
        """It is 0 where `y` is missing."""
        mass = parameters.pop(ZERO_MASS, None)
        with np.errstate(all="ignore"):
            logs = self.log_density(self._ordinary(y), **parameters)
            if mass is not None:
                logs = np.where(y == 0, np.log(mass), logs + np.log1p(-mass))
        return _blanked(logs, np.isnan(y))

    def _gradient(self, y: Floats, **parameters: Floats) -> Values:
        """The derivatives of `_log_density` in each parameter."""
        mass = parameters.pop(ZERO_MASS, None)
        missing = np.isnan(y)
        own = self.gradient(self._ordinary(y), **parameters)
        if mass is None:
            return {name: _blanked(slopes, missing) for name, slopes in own.items()}
        # A state that cannot emit an observation has no weight there, and 0 times infinity would be NaN.
        of_mass = np.where(y == 0, 1 / np.maximum(mass, 1e-300), -1 / np.maximum(1 - mass, 1e-300))
        gradient = {name: _blanked(slopes, missing | (y == 0)) for name, slopes in own.items()}
        return gradient | {ZERO_MASS: _blanked(of_mass, missing)}

    def _differences(self, y: Floats, **parameters: Floats) -> Values:
        """Central differences, which stand in for a `gradient`."""
        gradient, spread = {}, float(np.std(y)) or 1.0
        for name, value in parameters.items():
            step, is_real = np.asarray(_STEP), self._ranges[name].name == "real"
            if is_real:
                # It may be in the units of the observations, however small those are.
                step = np.maximum(_STEP * min(spread, 1.0), 1e-11 * np.abs(value))
            rise, run = self._difference(y, parameters, name, step)
            # Or however large, and then a short step is lost in rounding.
            while is_real and (is_lost := (abs(rise).max(axis=0) < _STEP / 10) & (step < _STEP * spread / 10)).any():
                step = np.where(is_lost, np.minimum(100 * step, _STEP * spread), step)
                rise, run = self._difference(y, parameters, name, step)
            with np.errstate(all="ignore"):
                gradient[name] = np.nan_to_num(rise / run, posinf=0, neginf=0)
        return gradient

    def _difference(self, y: Floats, parameters: Values, name: str, step: Floats) -> tuple[Floats, Floats]:
        """How the log-density and one parameter change, over a `step` to each side in its working value."""
        span, value = self._ranges[name], parameters[name]
        change = np.maximum(step * span.slope(value), 1e-300)
        below, above = np.maximum(value - change, span.low if span.name != "angle" else -np.inf), value + change
        with np.errstate(all="ignore"):
            low, high = (self.log_density(y, **(parameters | {name: each})) for each in (below, above))
            return high - low, above - below

    def _cdf(self, y: Floats, **parameters: Floats) -> tuple[Floats, Floats]:
        """The probabilities of less than `y`, and of at most `y`. They are NaN where it is missing."""
        self._require("cdf", "have no residuals")
        mass = parameters.pop(ZERO_MASS, None)
        values = self._ordinary(y)
        below = at_most = self.cdf(values, **parameters)
        if self.support == "count":
            below = np.where(values > 0, self.cdf(np.maximum(values - 1, 0), **parameters), 0.0)
        if mass is not None:
            at_most = mass + (1 - mass) * np.where(y == 0, 0.0, at_most)
            below = np.where(y == 0, 0.0, at_most)
        return np.where(np.isnan(y), np.nan, below), np.where(np.isnan(y), np.nan, at_most)

    def _draw(self, rng: np.random.Generator, **parameters: Floats) -> Array:
        """One observation for each entry of the parameters, which have one shape."""
        self._require("draw", "cannot be sampled")
        mass = parameters.pop(ZERO_MASS, None)
        drawn = np.asarray(self.draw(rng, **parameters))
        return drawn if mass is None else np.where(rng.random(drawn.shape) < mass, 0.0, drawn)

    def _moments(self, **parameters: Floats) -> tuple[Floats, Floats]:
        """The mean and the variance."""
        self._require("moments", "cannot be forecast")
        mass = parameters.pop(ZERO_MASS, None)
        mean, variance = self.moments(**parameters)
        return (mean, variance) if mass is None else ((1 - mass) * mean, (1 - mass) * (variance + mass * mean**2))

    def _ordinary(self, y: Floats) -> Floats:
        """`y`, with another of its values in the place of each that the public methods need not expect."""
        special = ~(y > 0) if self._has_zero_mass else np.isnan(y)
        if not special.any():
            return y
        return np.where(special, 1.0 if special.all() else y.flat[special.argmin()], y)

    def _require(self, method: str, lack: str) -> None:
        if not hasattr(self, method):
            raise InputError(f"{type(self).__name__} emissions {lack}; give the class a method `{method}`")


def weighted_mean(values: Array, weights: Floats) -> Array:
    """For each column of `weights`, which sums to 1. A value that has no weight may be infinite."""
    if values.shape[1] == 1:
        return np.asarray(values[:, 0] @ weights)
    return np.asarray(np.einsum("ts,ts->s", np.where(weights > 0, values, 0.0), weights))


def weighted_moments(y: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The mean and the variance of a column `y`, for each column of `weights`."""
    mean = weighted_mean(y, weights)
    return mean, weighted_mean((y - mean) ** 2, weights)


def _blanked(values: Floats, blank: Array) -> Floats:
    return np.where(blank, 0.0, values) if blank.any() else values
