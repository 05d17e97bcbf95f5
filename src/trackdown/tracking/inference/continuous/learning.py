"""Learn a target's calibration from its ranges and fixes.

The noise and the motion are those under which the readings are likeliest. A unit, a scale, biases or a faulty sensor
are believed only if they make the residuals much smaller: seen from afar they look like another position, and a
likelihood would use them to make the track smoother.
"""

from typing import NamedTuple

import numpy as np

from trackdown import kalman
from trackdown.core.arrays import Floats
from trackdown.tracking.inference.continuous.model import Calibration, Series
from trackdown.tracking.inference.residuals import lasting_variance, spread_of
from trackdown.tracking.reading.readings import members
from trackdown.tracking.times.clock import SECOND

GATE = 4.5
UNITS = {"metres": 1.0, "feet": 1 / 0.3048, "inches": 1 / 0.0254, "centimetres": 100.0, "millimetres": 1000.0}
# The share by which a scale can be off, short of being another unit.
FAR_OFF = 0.2
DISTRUST = 30.0
# How far, as a logarithm, each number is expected to be from its first guess.
_PRIOR = 1.5
_LEAST_RANGES = 8
_STRETCH = 0.1
# In metres. A sensor that is off by less is left to the radius.
_LEAST_FAULT = 0.25
# A target has moved enough to tell a scale or biases when its places are spread by this share of its ranges. Even then,
# this share of the biases may be wrong.
_SEEN_ROUND, _HIDDEN_BIASES = 0.1, 0.25
# By how many times the residuals must shrink for each explanation to be believed.
_FOR_A_UNIT, _FOR_A_SCALE, _FOR_BIASES, _FOR_A_FAULT = 3.0, 1.25, 2.0, 3.0
_FOR_BOTH = 1.1
# Even a target that has been still so far may set off.
_LEAST_ACCELERATION = 0.5
# In metres: the least constant error of a sensor whose errors wander, as those of real radios do.
_CONSTANT = 0.03
# Ranges check each other only if three of them come within so long.
_TOGETHER = 3.0 * SECOND
_LAG = 2.0 * SECOND


class _Track(NamedTuple):
    """A calibration, the smoothed position at each step under it, and the residuals of the ranges."""

    calibration: Calibration
    points: Floats
    residuals: Floats
    size: float


def learn(old: Calibration, first: Calibration, series: Series, sample: Series, *, is_changed: bool) -> Calibration:
    """From a `series`, and a `sample` of it that is short enough to search on. With `is_changed`, search widely."""
    calibration = _likeliest(
        old, first, sample, (4, 4, 2) if is_changed or len(series.values) > 3 * old.seen else (1.6,)
    )
    # A short series must not undo what a long one showed.
    is_short = len(series.values) < old.seen / 4
    if _can_be_checked(series) and not (is_short and not old.hidden):
        corrected = _corrected(calibration, first, series, sample)
        if (
            abs(corrected.scale / calibration.scale - 1) > 0.005
            or (corrected.trust != calibration.trust).any()
            or corrected.biases.any() != calibration.biases.any()
        ):
            corrected = _likeliest(corrected, first, sample, (4, 2))
        calibration = corrected
    calibration = _likeliest(calibration, first, sample, (1.3,))
    track = _track(calibration, series)
    # From afar, constant errors look like a turn of the whole track, and leave no residual.
    slow = _CONSTANT * (calibration.wander > 2 * first.wander)
    return calibration._replace(
        lasting=max(_lasting(track, series), calibration.hidden, slow, is_short * old.lasting),
        speed=_speed(track, series),
        seen=max(old.seen, len(series.values)),
    )


def _can_be_checked(series: Series) -> bool:
    """Whether there are more ranges than the track has freedoms."""
    times, channels = series.times[series.is_range], series.channel_of[series.is_range]
    if len(times) < _LEAST_RANGES or len(np.unique(channels)) < 3:
        return False
    return bool(np.quantile(times[2:] - times[:-2], 0.3) <= _TOGETHER)


def _likeliest(start: Calibration, first: Calibration, series: Series, factors: tuple[float, ...]) -> Calibration:
    """A search along one number at a time, by each of the factors in turn."""
    matters = {
        "range_noise": series.is_range.any(),
        "fix_noise": not series.is_range.all(),
        "wander": True,
        **dict.fromkeys(["slip", "drift"], series.is_coming.any()),
        **dict.fromkeys(["acceleration", "swerve"], (~series.is_coming).mean() > 0.05),
    }
    names = [name for name in matters if matters[name]]

    def score(calibration: Calibration) -> float:
        if calibration.acceleration < _LEAST_ACCELERATION * series.channels.motion.speed:
            return -np.inf
        surprise = sum(np.log(getattr(calibration, name) / getattr(first, name)) ** 2 for name in names)
        return kalman.log_likelihood(*series.model(calibration), gate=GATE) - float(surprise) / _PRIOR**2 / 2

    best, best_score = start, score(start)
    for factor in factors:
        for name in names:
            for change in 1 / factor, factor:
                trial = best._replace(**{name: getattr(best, name) * change})
                if (trial_score := score(trial)) > best_score:
                    best, best_score = trial, trial_score
                    break
    return best


def _track(
    calibration: Calibration, series: Series, *, stretch: float = 0.0, offset: float = 0.0, bias: float | None = None
) -> _Track:
    """Smooth; and with `stretch`, `offset` or `bias`, take what the smoother finds for them into the calibration."""
    posterior = kalman.smooth(*series.model(calibration, stretch=stretch, offset=offset, bias=bias), gate=GATE)
    # The heaviest component, since the mean of a place and its mirror image is at neither.
    step_of = np.repeat(np.arange(len(series.seconds)), np.diff(posterior.bounds))
    means = posterior.component_means[np.lexsort((-posterior.weights, step_of))[posterior.bounds[:-1]]]
    own, states = series.is_range, means[series.steps]
    sensors = series.channels.sensors[series.channel_of]
    biases, scale = calibration.biases, calibration.scale
    if bias:
        found = states[np.arange(len(own)), series.n_moving + series.slot_of]
        counts = np.bincount(sensors[own], None, len(biases))
        biases = biases + scale * np.bincount(sensors[own], found[own], len(biases)) / np.maximum(counts, 1)
    if stretch or offset:
        biases = biases + scale * states[-1, -1] * (series.channels.counts == 1)
        scale *= float(np.clip(1 + states[-1, -2], 0.1, 10))
    calibration = calibration._replace(biases=biases, scale=scale)
    anchors = series.channels.anchors[series.channel_of[own]]
    distances = np.sqrt(np.square(states[own, :2] - anchors[:, :2]).sum(axis=1) + anchors[:, 2] ** 2)
    residuals = series.corrected(calibration)[own] - distances
    # In the log's own unit, so that shrinking everything explains nothing.
    return _Track(
        calibration,
        means[:, :2],
        residuals,
        calibration.scale * spread_of(residuals[calibration.trust[sensors[own]] == 1]),
    )


def _corrected(old: Calibration, first: Calibration, series: Series, sample: Series) -> Calibration:
    """Try each explanation of the residuals, from the simplest."""
    plain = old._replace(scale=old.unit, biases=first.biases, trust=first.trust, hidden=0.0)
    best = _track(plain, series, bias=0.0)
    typical = float(np.median(np.abs(series.values[series.is_range])))
    if best.size > min(0.01 * typical, float(np.median(series.channels.spreads)) * plain.scale):
        loose = first._replace(acceleration=max(first.acceleration, old.acceleration))
        if (unit := _unit(loose, sample)) != plain.unit:
            plain = _likeliest(loose._replace(scale=unit, unit=unit), first, sample, (4, 4))
            best = _track(plain, series, bias=0.0)

    # From one place, a scale and any of many sets of biases explain the same ranges.
    moved = min(float(np.linalg.norm(best.points.std(axis=0))) * plain.scale / (_SEEN_ROUND * typical), 1.0)
    unscaled, best = best, _scaled(best, series, moved)
    if moved == 1 and (lasting := _lasting(best, series)) > 0.5 * best.size / best.calibration.scale:
        biased = _track(best.calibration, series, bias=1.5 * lasting)
        best = biased if _FOR_BIASES * biased.size < best.size else best
    if faulty := _without_a_sensor(best, plain, series, moved):
        unscaled = _track(faulty, series, bias=0.0)
        best = _scaled(unscaled, series, moved)
    if best is unscaled:
        return best.calibration
    hidden = max(1 - moved, _HIDDEN_BIASES * bool(np.ptp(best.calibration.biases))) * _lasting(unscaled, series)
    return best.calibration._replace(hidden=hidden)


def _scaled(track: _Track, series: Series, moved: float) -> _Track:
    """With the scale, the common offset or both that the ranges suggest, if that explains enough."""
    is_sure = moved == 1 and len(np.unique(series.channel_of[series.is_range])) > 3
    offset, best = 3 * track.size / track.calibration.scale, track
    for stretch, common in [(_STRETCH, 0.0), (0.0, offset)] + [(_STRETCH, offset)] * is_sure:
        trial = _track(track.calibration, series, stretch=stretch, offset=common, bias=0.0)
        if _FOR_BOTH * trial.size > track.size:
            continue
        # A second pass starts from the first one's result, where the linearised ranges are nearer the truth.
        trial = _track(trial.calibration, series, stretch=stretch, offset=common, bias=0.0)
        is_plausible = moved == 1 or abs(trial.calibration.scale / track.calibration.scale - 1) < _STRETCH
        is_needed = (_FOR_A_SCALE if is_sure else _FOR_A_UNIT) * trial.size < track.size
        if is_plausible and is_needed and (_FOR_BOTH if stretch and common else 1) * trial.size < best.size:
            best = trial
    return best


def _unit(loose: Calibration, series: Series) -> float:
    """How many of the ranges' unit make a metre."""
    trials = {unit: _track(loose._replace(scale=unit), series, stretch=_STRETCH, bias=0.0) for unit in UNITS.values()}
    sizes = {unit: each.size for unit, each in trials.items() if abs(each.calibration.scale / unit - 1) < FAR_OFF}
    in_metres = sizes.get(1.0) or _track(loose, series, bias=0.0).size
    return min((unit for unit in sizes if _FOR_A_UNIT * sizes[unit] < in_metres), key=sizes.__getitem__, default=1.0)


def _without_a_sensor(track: _Track, plain: Calibration, series: Series, moved: float) -> Calibration | None:
    """The `plain` calibration with one sensor distrusted, if that one and no other explains a track's residuals."""
    heard, codes = np.unique(series.channels.sensors[series.channel_of[series.is_range]], return_inverse=True)
    if len(heard) < 4:
        return None
    own = members(codes, len(heard))

    def misses(track: _Track) -> Floats:
        """How far off each sensor that is trusted mostly is."""
        sizes = [np.median(np.abs(track.residuals[rows])) * (len(rows) >= 2 * _LEAST_RANGES) for rows in own]
        return np.asarray(sizes * (track.calibration.trust[heard] == 1))

    if (before := misses(track)).max() < _LEAST_FAULT:
        return None
    trials = []
    for sensor in heard[np.argsort(-before)[:4]]:
        trust = np.where(np.arange(len(track.calibration.trust)) == sensor, DISTRUST, 1.0)
        trials.append(_scaled(_track(plain._replace(trust=trust), series, bias=0.0), series, moved))
    best, second, *_ = sorted(trials, key=lambda each: misses(each).max())
    after = misses(best).max()
    is_clear = _FOR_A_FAULT * after < before.max() and 2 * after < misses(second).max()
    return plain._replace(trust=best.calibration.trust) if is_clear else None


def _lasting(track: _Track, series: Series) -> float:
    """The deviation of the ranges' errors that last. The track and each correction take some up, unseen."""
    sensors = series.channels.sensors[series.channel_of[series.is_range]]
    trusted = track.calibration.trust[sensors] == 1
    limit = 3 * track.size / track.calibration.scale
    residuals = track.residuals[trusted].clip(-limit, limit)
    variance, doubt = lasting_variance(series.times[series.is_range][trusted], sensors[trusted], residuals, _LAG)
    calibration = track.calibration
    taken = 2 + (calibration.scale != calibration.unit) + bool(calibration.biases.any())
    count = len(np.unique(sensors[trusted]))
    return float(np.sqrt(max(variance - 2 * doubt, 0) * max(count, 3) / max(count - taken, 0.5 if count > 2 else 1)))


def _speed(track: _Track, series: Series) -> float:
    """The median speed in the seconds in which the target goes at over a third of its fastest."""
    times = (series.step_times - series.step_times[0]) / SECOND
    seconds = np.linspace(0, times[-1], int(min(times[-1], 2000)) + 2)
    way = np.hypot(*(np.diff(np.interp(seconds, times, axis)) for axis in track.points.T))
    return float(np.median(way[way >= np.quantile(way, 0.9) / 3]) / seconds[1]) if times[-1] > 1 else 0.0
