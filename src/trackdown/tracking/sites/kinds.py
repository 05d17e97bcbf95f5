"""The kinds of sensor. Each says what it reads at a point, how its errors are spread, and how a survey is fitted."""

from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np
from scipy import optimize

from trackdown.core.arrays import Array, Floats
from trackdown.core.errors import InputError

if TYPE_CHECKING:
    from trackdown.tracking.sites.sensor import Sensor

# The degrees of freedom of Student's t, which errors follow.
TAILS = 6.0
# A Gaussian's standard deviation over its median absolute deviation.
MAD = 1.4826
_DECIBELS_A_FLOOR = 15.0
_FALSE_ALARMS, _MISSES = 0.002, 0.05
_kinds: dict[str, "Kind"] = {}


class Scales(NamedTuple):
    """What turns an error above the law, or below it, into deviations."""

    above: Array
    below: Array


class Kind:
    """A kind of sensor. To add one, derive a class that has a `name` and says what it `expects`.

    Sensors and tables then give that name as their `kind`, and a log has the readings in a column of that name, or in
    `value`. The class must have been defined before a site that uses it is loaded.

    Attributes
    ----------
    name : str
    unit : str
        Of its readings, for reports.
    noise : float
        The scale of the error of a sensor that states none.
    flat_beyond : float
        A reading that is off by more than so many times the noise says nothing.

    Examples
    --------
    >>> class Bearing(Kind):
    ...     name, unit, noise = "bearing", "degrees", 5.0
    ...
    ...     def expects(self, sensor, points):
    ...         return np.degrees(np.arctan2(points[:, 1] - sensor.y, points[:, 0] - sensor.x))
    ...
    ...     def errors(self, values, expected):
    ...         return (values - expected + 180) % 360 - 180
    """

    name: ClassVar[str]
    unit: ClassVar[str] = ""
    noise: ClassVar[float] = 1.0
    flat_beyond: ClassVar[float] = 15.0
    # The fields of a sensor that its law uses; the one without which it has no law; and whether its noise is a length.
    _numbers: ClassVar[tuple[str, ...]] = ("bias",)
    _needs: ClassVar[str | None] = None
    _noise_is_length: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        name = vars(cls).get("name")
        if not isinstance(name, str) or not name or name != name.strip().lower():
            raise InputError(f"{cls.__name__} needs a `name` of its own, in lower case")
        if name in _kinds and type(_kinds[name]).__module__ == __name__:
            raise InputError(f"the kind {name!r} is built in; choose another name")
        _kinds[name] = cls()

    @staticmethod
    def names() -> tuple[str, ...]:
        """Those of all kinds that have been defined."""
        return tuple(_kinds)

    @staticmethod
    def named(name: str) -> "Kind":
        """The kind of that name."""
        if not isinstance(name, str) or name not in _kinds:
            raise InputError(f"its kind must be one of {', '.join(_kinds)}, or a subclass of Kind, not {name!r}")
        return _kinds[name]

    def expects(self, sensor: "Sensor", points: Floats) -> Array:
        """What a sensor reads when there is no error. Its `bias` is added to that.

        Parameters
        ----------
        sensor : Sensor
        points : (n, 2) array
            Where the target is, in metres.

        Returns
        -------
        (n,) array
        """
        raise InputError(f"the kind {self.name!r} must define `expects(self, sensor, points)`")

    def errors(self, values: Array, expected: Array) -> Array:
        """How far readings are off. Override it for readings that wrap round, such as angles.

        Parameters
        ----------
        values, expected : array
            They broadcast.

        Returns
        -------
        array
        """
        return np.asarray(values - expected)

    def fit(self, sensor: "Sensor", values: Array, points: Floats) -> "Sensor":
        """Fit a sensor to a survey. By default its bias and noise are, by medians, which wild readings do not move.

        Parameters
        ----------
        sensor : Sensor
        values : (n,) array
        points : (n, 2) array
            Where each was read.

        Returns
        -------
        Sensor
        """
        errors = self.errors(values, self.expects(sensor, points))
        bias = float(np.median(errors))
        return replace(sensor, bias=bias, noise=_noise_of(errors - bias))

    def _usual_noise(self, sensor: "Sensor") -> float:
        return self.noise

    def _from_other_floors(self, expected: Array, floors_apart: Array) -> Array:
        return expected

    def _log_likelihoods(self, values: Array, expected: Array, scales: Scales) -> Array:
        """Student's t, up to a constant. The steps work in place, since this is most of a dense log's time."""
        errors = self.errors(values, expected).astype(np.float32, copy=False)
        scaled: Array = np.maximum(errors * scales.above, errors * -scales.below)
        np.minimum(scaled, self.flat_beyond, out=scaled)
        np.square(scaled, out=scaled)
        scaled += TAILS
        np.log(scaled, out=scaled)
        scaled *= -(TAILS + 1 + np.iscomplexobj(values)) / 2
        return scaled


def _noise_of(errors: Array) -> float:
    return max(MAD * float(np.median(np.abs(errors))), 1e-3)


class Signal(Kind):
    """A signal's strength: ``power - 10 * exponent * log10(d)``, plus the shadows that a survey finds."""

    name, unit, noise, flat_beyond = "signal", "dB", 6.0, 6.0
    _numbers, _needs = ("power", "exponent"), "power"

    def expects(self, sensor: "Sensor", points: Floats) -> Array:
        if np.isnan(sensor.x):
            return np.full(len(points), sensor.power or 0.0)
        # The law does not hold within a metre, so the sensor counts as at least that far above.
        distances = sensor.distances(points, above=max(abs(sensor.above), 1.0))
        return np.asarray((sensor.power or 0) - 10 * sensor.exponent * np.log10(distances))

    def _from_other_floors(self, expected: Array, floors_apart: Array) -> Array:
        return np.asarray(expected - _DECIBELS_A_FLOOR * floors_apart)


class Range(Kind):
    """The distance."""

    name, unit, noise = "range", "m", 0.5
    _noise_is_length = True

    def expects(self, sensor: "Sensor", points: Floats) -> Array:
        return sensor.distances(points)

    def _from_other_floors(self, expected: Array, floors_apart: Array) -> Array:
        """A range through a floor is far too long, by an amount that cannot be told, and so fits nothing."""
        return np.where(floors_apart > 0, -1e9, expected)


class Fix(Kind):
    """The position itself, as the number x + iy."""

    name, unit, noise = "fix", "m", 1.0
    _numbers, _noise_is_length = (), True

    def expects(self, sensor: "Sensor", points: Floats) -> Array:
        return np.asarray(points[:, 0] + 1j * points[:, 1])

    def errors(self, values: Array, expected: Array) -> Array:
        return np.asarray(np.abs(values - expected))

    def fit(self, sensor: "Sensor", values: Array, points: Floats) -> "Sensor":
        errors = values - self.expects(sensor, points)
        return replace(sensor, noise=_noise_of(np.append(errors.real, errors.imag)))


class Proximity(Kind):
    """A detection, whose probability falls through one half at `reach`, over about `noise` metres."""

    name, flat_beyond = "proximity", np.inf
    _numbers, _needs, _noise_is_length = ("reach",), "reach", True

    def expects(self, sensor: "Sensor", points: Floats) -> Array:
        return np.asarray(0.5 + 0.5 * np.tanh(((sensor.reach or 0) - sensor.distances(points)) / sensor.spread / 2))

    def fit(self, sensor: "Sensor", values: Array, points: Floats) -> "Sensor":
        """Logistic regression on the distance, over the logarithms of the reach and of the edge's width."""
        distances = sensor.distances(points)

        def with_logs(logs: Floats) -> "Sensor":
            reach, width = np.exp(logs).tolist()
            return replace(sensor, reach=reach, noise=width)

        def cost(logs: Floats) -> float:
            detected = 0.01 + 0.98 * self.expects(with_logs(logs), points)
            return float(-np.log(np.where(values > 0, detected, 1 - detected)).sum())

        reach = max(float(np.quantile(distances[values > 0], 0.9) if values.any() else distances.min() / 2), 0.01)
        best = np.log([reach, 0.15 * reach])
        # With detections alone there is no edge to fit, only how far out they reach.
        if 0 < values.mean() < 1:
            best = optimize.minimize(cost, best, bounds=[(best[0] - 2, best[0] + 2), (best[1] - 2, best[1] + 3)]).x
        return with_logs(best)

    def _usual_noise(self, sensor: "Sensor") -> float:
        return 0.15 * (sensor.reach or 1)

    def _from_other_floors(self, expected: Array, floors_apart: Array) -> Array:
        return np.where(floors_apart > 0, 0, expected)

    def _log_likelihoods(self, values: Array, expected: Array, scales: Scales) -> Array:
        detected = _FALSE_ALARMS + (1 - _FALSE_ALARMS - _MISSES) * expected
        return np.asarray(np.log(np.where(values > 0, detected, 1 - detected)))
