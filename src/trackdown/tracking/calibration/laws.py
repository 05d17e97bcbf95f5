"""Fit the laws of ranges, fixes and proximity, each sensor by itself. Medians keep wild readings out of them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import optimize

from trackdown.core.arrays import Floats
from trackdown.tracking.reading.readings import Readings
from trackdown.tracking.sites.sensor import Sensor

# A Gaussian's standard deviation over its median absolute deviation.
_MAD = 1.4826
# Readings that are so many times the noise off are left out of the report.
_WILD = 15


class Fitted(NamedTuple):
    """A sensor with its law, what its survey showed, and what the law says there."""

    sensor: Sensor
    seen: Floats
    predicted: Floats


def _noise(errors: Floats) -> float:
    return max(_MAD * float(np.median(np.abs(errors))), 1e-3)


def _fit_range(sensor: Sensor, readings: Readings) -> Fitted:
    distances = sensor.distances(readings.truth)
    bias = float(np.median(readings.values - distances))
    errors = readings.values - distances - bias
    noise = _noise(errors)
    tame = np.abs(errors) <= _WILD * noise
    return Fitted(replace(sensor, bias=bias, noise=noise), readings.values[tame], distances[tame] + bias)


def _fit_fix(sensor: Sensor, readings: Readings) -> Fitted:
    fixes = np.column_stack([readings.values, readings.second_values])
    errors = fixes - readings.truth
    noise = _noise(errors)
    tame = np.abs(errors).max(axis=1) <= _WILD * noise
    return Fitted(replace(sensor, noise=noise), fixes[tame], readings.truth[tame])


def _fit_proximity(sensor: Sensor, readings: Readings) -> Fitted:
    """Logistic regression on the distance, over the logarithms of the reach and of the edge's width."""
    distances, seen = sensor.distances(readings.truth), readings.values

    def probabilities(logs: Floats) -> Floats:
        reach, width = np.exp(logs)
        return np.asarray(0.5 + 0.49 * np.tanh((reach - distances) / width / 2))

    def cost(logs: Floats) -> float:
        detected = probabilities(logs)
        return float(-np.log(np.where(seen > 0, detected, 1 - detected)).sum())

    reach = max(float(np.quantile(distances[seen > 0], 0.9) if seen.any() else distances.min() / 2), 0.01)
    best = np.log([reach, 0.15 * reach])
    # With detections alone there is no edge to fit, only how far out they reach.
    if 0 < seen.mean() < 1:
        best = optimize.minimize(cost, best, bounds=[(best[0] - 2, best[0] + 2), (best[1] - 2, best[1] + 3)]).x
    reach, width = np.exp(best).tolist()
    return Fitted(replace(sensor, reach=reach, noise=width), seen, probabilities(best))


FITTERS = {"range": _fit_range, "fix": _fit_fix, "proximity": _fit_proximity}
