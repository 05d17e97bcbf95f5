"""Build a site from a plan, a table of sensors and a survey; and fit its motion to a log."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import optimize
from scipy.spatial import KDTree

from trackdown.core.arrays import Floats
from trackdown.core.errors import InputError
from trackdown.core.running.progress import Progress, silent
from trackdown.core.tables.reader import TableSource
from trackdown.hmm import HMM
from trackdown.tracking.calibration.sensor_tables import read_sensors
from trackdown.tracking.calibration.signal_maps import Surveyed, fit_signals, gather
from trackdown.tracking.inference.likelihoods import Laws
from trackdown.tracking.inference.smoothing import tick_model
from trackdown.tracking.reading import logs
from trackdown.tracking.reading.columns import LogFormat
from trackdown.tracking.reading.readings import Readings
from trackdown.tracking.sites.motion import MAX_STEP, Motion
from trackdown.tracking.sites.plan import Plan
from trackdown.tracking.sites.site import Sensor, Site
from trackdown.tracking.times.clock import tick_count

_log = logging.getLogger(__name__)
_LEAST_POINTS = 3
# Between the points of a survey its map is a guess, and errs by about this share of their spacing.
_BLUR = 0.21
_MAD = 1.4826


def fit(
    plan: Plan,
    sensors: TableSource,
    survey: TableSource | None = None,
    *,
    height: float | None = None,
    motion: Motion | None = None,
    form: LogFormat | None = None,
) -> Site:
    """A site. Its `report` says how well each sensor's survey is explained.

    Parameters
    ----------
    sensors
        A table, in any form that `track` takes, with the columns `sensor`, `x`, `y`; or a list of `Sensor`.
        A column `kind`, and columns for a law's numbers, state the laws that no survey gives.
    survey
        Readings, as in a log, with the true `x` and `y` of each. They need no times.
    height
        Of the target, on the scale of the sensors' `z`. Without it, `z` is ignored.
    """
    if not isinstance(plan, Plan):
        raise InputError(f"the plan must be a Plan, such as `Plan.load` gives, not {type(plan).__name__}")
    form = form or LogFormat()
    table = None if survey is None else logs.open_table(survey, form, "x", "y")
    usual = "range" if table and "range" in table and "signal" not in table else "signal"
    stated = read_sensors(sensors, usual, height, form)
    _check_places(plan, stated)
    if table is None:
        return Site(plan, tuple(stated), motion or Motion())
    with logs.naming(survey):
        readings = logs.read_survey(table, stated, form)
        left, right, top, bottom = plan.extent
        x, y = readings.truth.T
        if (outside := np.mean((x < left) | (x > right) | (y < top) | (y > bottom))) > 0.25:
            raise InputError(
                f"{outside:.0%} of its readings lie outside the plan, which covers x from {left:g} to {right:g} and "
                f"y from {top:g} to {bottom:g}; check the cell size and the origin"
            )
    return _from_survey(plan, stated, readings, motion or Motion())


def _check_places(plan: Plan, sensors: Sequence[Sensor]) -> None:
    left, right, top, bottom = plan.extent
    reach = 2 * max(right - left, bottom - top)
    for each in sensors:
        if each.kind != "fix" and max(left - each.x, each.x - right, top - each.y, each.y - bottom) > reach:
            _log.warning("Sensor %r lies far outside the plan; check its unit, the cell size and the origin", each.name)


def _from_survey(plan: Plan, stated: Sequence[Sensor], readings: Readings, motion: Motion) -> Site:
    own = {
        sensor.name: part for sensor, part in zip(stated, readings.split(readings.sensors, len(stated)), strict=True)
    }
    points = {name: len(np.unique(gather(each.truth, plan.cell / 2))) for name, each in own.items()}
    enough = [sensor for sensor in stated if points[sensor.name] >= _LEAST_POINTS]
    surveys = [Surveyed.of(sensor, own[sensor.name], plan.cell) for sensor in enough if sensor.kind == "signal"]
    results = fit_signals(plan, surveys) if surveys else []
    if not enough and any(sensor.kind == "signal" and sensor.power is None for sensor in stated):
        raise InputError(
            f"the survey must have {_LEAST_POINTS} points for a sensor that lie half a cell of {plan.cell:g} m apart; "
            "check the cell size, or survey more"
        )
    signals = [sensor for sensor, _, _ in results]
    results += [_FITTERS[sensor.kind](sensor, own[sensor.name]) for sensor in enough if sensor.kind != "signal"]
    fitted = {result[0].name: result for result in results}

    sensors, report = [], []
    for sensor in stated:
        line: dict[str, Any] = {
            "sensor": sensor.name,
            "kind": sensor.kind,
            "points": points[sensor.name],
            "readings": len(own[sensor.name]),
        }
        line |= {"law": "stated", "error": None, "explained": None}
        if sensor.name in fitted:
            sensor, seen, predicted = fitted[sensor.name]
            squared = float(np.mean((seen - predicted) ** 2))
            variance = float(np.mean(np.var(seen, axis=0)))
            line |= {"law": "fitted", "error": squared**0.5, "explained": 1 - squared / variance if variance else None}
        elif sensor.kind == "signal" and sensor.power is None and signals:
            _log.warning(
                "Sensor %r has under %d survey points, and gets the others' mean law", sensor.name, _LEAST_POINTS
            )
            power = float(np.mean([each.power or 0 for each in signals]))
            like = signals[0]
            sensor = replace(sensor, power=power, exponent=like.exponent, noise=1.5 * like.spread, lasting=0.8)
            line["law"] = "borrowed"
        sensors.append(sensor)
        report.append(line)
    spacings = [np.median(KDTree(each.points).query(each.points, [2])[0]) for each in surveys if len(each.points) > 1]
    # Where sharper sensors are there too, they and not the signal maps decide the position.
    blur = (
        _BLUR * float(np.median(spacings))
        if spacings and all(each.kind in ("signal", "proximity") for each in stated)
        else 0.0
    )
    return Site(plan, tuple(sensors), motion, blur, tuple(report))


def _fit_range(sensor: Sensor, readings: Readings) -> tuple[Sensor, Floats, Floats]:
    distances = sensor.distances(readings.truth)
    bias = float(np.median(readings.values - distances))
    noise = max(_MAD * float(np.median(np.abs(readings.values - distances - bias))), 1e-3)
    tame = np.abs(readings.values - distances - bias) <= 15 * noise
    return replace(sensor, bias=bias, noise=noise), readings.values[tame], distances[tame] + bias


def _fit_fix(sensor: Sensor, readings: Readings) -> tuple[Sensor, Floats, Floats]:
    fixes = np.column_stack([readings.values, readings.second_values])
    noise = max(_MAD * float(np.median(np.abs(fixes - readings.truth))), 1e-3)
    tame = np.abs(fixes - readings.truth).max(axis=1) <= 15 * noise
    return replace(sensor, noise=noise), fixes[tame], readings.truth[tame]


def _fit_proximity(sensor: Sensor, readings: Readings) -> tuple[Sensor, Floats, Floats]:
    distances = sensor.distances(readings.truth)
    seen = readings.values

    def probabilities(logs: Floats) -> Floats:
        return np.asarray(0.5 + 0.49 * np.tanh((np.exp(logs[0]) - distances) / np.exp(logs[1]) / 2))

    def cost(logs: Floats) -> float:
        return float(-np.log(np.abs(1 - seen - probabilities(logs))).sum())

    # With detections alone there is no edge to fit, only how far out they reach.
    reach = max(float(np.quantile(distances[seen > 0], 0.9) if seen.any() else distances.min() / 2), 0.01)
    best = np.log([reach, 0.15 * reach])
    if 0 < seen.mean() < 1:
        bounds = [(best[0] - 2, best[0] + 2), (best[1] - 2, best[1] + 3)]
        best = optimize.minimize(cost, best, bounds=bounds).x
    return replace(sensor, reach=float(np.exp(best[0])), noise=float(np.exp(best[1]))), seen, probabilities(best)


_FITTERS = {"range": _fit_range, "fix": _fit_fix, "proximity": _fit_proximity}


def fit_motion(site: Site, log: TableSource, *, form: LogFormat | None = None, progress: Progress = silent) -> Site:
    """The site with the speed under which a log's readings are likeliest, and a step that suits their rate.

    It tries a quarter to four times the present speed, on the first 2,000 steps of each target. True positions
    play no part.
    """
    laws = Laws(site)
    targets = [readings for _, readings in logs.read_log(log, laws, form or LogFormat()).by_target()]
    for each in targets:
        tick_count(each.times[-1] - each.times[0], site.motion.timing(site.plan)[0] * 1e6)
    speeds = site.motion.speed * 2 ** np.arange(-2, 2.1, 0.5)
    span = 2000e6 * site.motion.timing(site.plan)[0]
    tick = site.plan.cell / speeds[-1]

    def likelihood(speed: float) -> float:
        progress("Trying speeds", int(np.searchsorted(speeds, speed)), len(speeds))
        # One tick for all, since likelihoods of differently pooled readings cannot be compared.
        trial = site.moving(speed=speed, step=tick)
        return sum(
            HMM.log_likelihood(*tick_model(trial, laws, each[each.times <= each.times[0] + span])) for each in targets
        )

    speed = round(float(max(speeds, key=likelihood)), 3)
    crossing = Motion(speed).timing(site.plan)[0]
    gaps = np.concatenate([np.diff(np.unique(each.times)) for each in targets]) / 1e6
    step = round(crossing * max(1, round(float(np.median(gaps)) / crossing) if len(gaps) else 1), 6)
    return site.moving(speed=speed, step=min(step, MAX_STEP))
