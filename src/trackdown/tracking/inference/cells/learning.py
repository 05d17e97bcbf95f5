"""Learn a target's calibration from the residuals along its smoothed track, as in expectation-maximisation."""

from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.running.threads import spans
from trackdown.tracking.inference.cells.gaits import PACES
from trackdown.tracking.inference.cells.likelihoods import Laws
from trackdown.tracking.inference.residuals import lasting_variance
from trackdown.tracking.reading.readings import Readings
from trackdown.tracking.sites.kinds import TAILS

# How far a tag's power is expected to be from the survey's, and from one that was only stated or guessed, in dB.
_SURVEYED_OFFSET, _STATED_OFFSET = 5.0, 30.0
_SMALL_OFFSET = 2.0
# For so many seconds a track says less about the offset than its readings do without it.
YOUNG = 60.0
# The mean size of an error, in deviations.
_MEAN_SIZE = 0.92
_BLOCK, _MOST_BLOCKS = 24, 40
# A first guess counts for as much as so many readings, or so many ticks.
_PRIOR_READINGS, _PRIOR_TICKS = 60, 5
# A surveyed sensor's own bias counts once it is above so many times the noise, and takes so many seconds to believe.
_CLEAR_BIAS, _BIAS_SECONDS = 0.4, 60.0
# Errors last for longer than the filter remembers them, which it makes up for by taking their share as larger.
LASTING_FACTOR = 1.6
_SHARED_FACTOR, _LEAST_SHARED = 1.1, 0.01
# The track has taken up part of a wrong offset, so the step that the residuals suggest is too short.
_OVERSHOOT, _SETTLED_DECIBELS = 1.3, 0.25
_SLOWEST, _FASTEST = 0.7, 8.0
# A misfit at which the target is nowhere that the site knows.
_ASTRAY = 2.5


class Calibration(NamedTuple):
    """What is learned about one target.

    `offset` and each sensor's entry in `biases` are taken off its readings, and its noise is multiplied by its entry in
    `noise`. `speed` is the full speed, `pace` the mean share of that in motion, and `seconds` how much has been seen.
    `astray` is the share of the ticks whose readings fit no place.
    """

    offset: float
    biases: Floats
    noise: Floats
    lasting: float
    shared: float
    speed: float
    pace: float
    seconds: float
    astray: float


class Fit(NamedTuple):
    """What one pass over some ticks found.

    Each reading has its tick, and its deviation at that tick's likeliest knot. Each tick has its misfit and, unless
    the target reports its moves, the probability of each of the `paces`.
    """

    readings: Readings
    ticks: Ints
    deviations: Floats
    paces: Floats | None
    misfits: Floats


def first_offset(laws: Laws, readings: Readings, *, is_surveyed: bool) -> float:
    """The offset before there is any track. Each block of readings is placed by their differences alone."""
    signals = readings.without(~laws.is_signal[readings.sensors] | laws.absurd(readings, _STATED_OFFSET))
    if not len(signals):
        return 0.0
    blocks = list(spans(len(signals), _BLOCK))
    prior = (_SURVEYED_OFFSET if is_surveyed and len(blocks) < 4 else _STATED_OFFSET) ** 2
    offsets = []
    for block in blocks[:: 1 + len(blocks) // _MOST_BLOCKS]:
        sensors = signals.sensors[block]
        errors = signals.values[block, None] - laws.expected(laws.kind_of[sensors[0]], sensors)
        # Fading puts the mean of the readings below the law, which is their mode.
        errors += (_MEAN_SIZE * laws.spreads * (laws.skews - 1 / laws.skews))[sensors, None]
        means, count = errors.mean(axis=0), len(np.unique(sensors))
        noise = float(np.mean(laws.spreads[sensors])) ** 2
        logs = -count * errors.var(axis=0) / noise / 2 - means**2 / (prior + noise / count) / 2
        offsets.append(np.average(means, weights=np.exp(logs - logs.max())))
    doubt = float(np.mean(laws.spreads[signals.sensors])) ** 2 / len(offsets)
    return float(np.median(offsets)) * prior / (prior + doubt)


def improved(
    old: Calibration, first: Calibration, fit: Fit, laws: Laws, lag: float, *, is_surveyed: bool
) -> Calibration:
    """The calibration that suits a fit. What the fit says little about stays near the `first` guess."""
    flat_beyond = np.array([each.flat_beyond for each in laws.kinds])[laws.kind_of] * old.noise
    used = np.abs(fit.deviations) < flat_beyond[fit.readings.sensors]
    sensors, times, deviations = fit.readings.sensors[used], fit.readings.times[used], fit.deviations[used]
    seconds = float(np.ptp(fit.readings.times)) / 1e6 if len(fit.readings) else 0.0
    new = old._replace(seconds=max(old.seconds, seconds, 1e-6), astray=float(np.mean(fit.misfits > _ASTRAY)))
    new = new._replace(pace=0.0) if fit.paces is None else _with_speed(new, first.speed, fit.paces.sum(axis=0))
    if not len(sensors):
        return new
    scaled = deviations / old.noise[sensors]
    robust = (TAILS + 1) / (TAILS + scaled**2)
    new = _with_biases(new, laws, sensors, deviations, robust, seconds, is_surveyed=is_surveyed)

    tamed = scaled * np.sqrt(robust)
    covariance, _ = lasting_variance(times, sensors, tamed, lag)
    found = np.clip(LASTING_FACTOR * covariance / max(float(np.mean(tamed**2)), 1e-9), 0.02, 1.5)
    lasting = first.lasting + (found - first.lasting) * seconds / (seconds + 40 * lag / 1e6)
    return new._replace(
        noise=_noise(laws, sensors, deviations**2 * robust),
        lasting=float(lasting),
        shared=_shared(first.shared, fit.ticks[used], sensors, tamed - tamed.mean()),
    )


def _with_biases(
    old: Calibration,
    laws: Laws,
    sensors: Ints,
    deviations: Floats,
    robust: Floats,
    seconds: float,
    *,
    is_surveyed: bool,
) -> Calibration:
    """The offset is what all signals have in common. A sensor's own bias is only what stands out from that."""
    count = len(laws.spreads)
    sharpness = laws.skews[sensors] ** np.sign(deviations)
    weights = np.bincount(sensors, robust * sharpness**2, count) * laws.is_signal
    if not weights.any():
        return old
    heard = weights > 0
    means = old.biases.copy()
    scores = np.bincount(sensors, robust * sharpness * deviations, count) * laws.spreads
    means[heard] += scores[heard] / weights[heard]
    # Readings of one sensor share their error, so a busy one counts for little more than a quiet one.
    trust = weights / (weights + 10)
    common = float(np.average(means - old.biases, weights=trust))
    own = means - common
    clear = np.sign(own) * np.maximum(np.abs(own) - is_surveyed * _CLEAR_BIAS * laws.spreads, 0)
    biases = np.where(
        heard, clear * trust * seconds / (seconds + _BIAS_SECONDS / (1 + (own / laws.spreads) ** 4)), old.biases
    )
    # A short log is explained as well by another place, so it moves the offset less.
    offset = old.offset + _OVERSHOOT * common * seconds / (seconds + YOUNG / 2)
    if is_surveyed:
        # Most tags are like the survey's, and at first a map's errors look like a small offset.
        offset *= offset**2 / (offset**2 + _SMALL_OFFSET**2 * 10 / (10 + seconds))
    return old._replace(offset=float(offset), biases=biases)


def _noise(laws: Laws, sensors: Ints, squares: Floats) -> Floats:
    """A factor for each kind; and one of its own for a sensor that fits far worse than the others of its kind."""
    counts, sums = np.bincount(sensors, None, len(laws.spreads)), np.bincount(sensors, squares, len(laws.spreads))
    usual = (
        (np.bincount(laws.kind_of, sums) + _PRIOR_READINGS) / (np.bincount(laws.kind_of, counts) + _PRIOR_READINGS)
    )[laws.kind_of]
    own = (sums + usual * _PRIOR_READINGS) / (counts + _PRIOR_READINGS)
    return np.asarray(np.sqrt(np.where(own > 2 * usual, own, usual)).clip(0.5, 1e6))


def _shared(first: float, ticks: Ints, sensors: Ints, errors: Floats) -> float:
    """The correlation between the errors of different sensors in one tick."""
    _, firsts = np.unique(ticks * (sensors.max() + 1) + sensors, return_index=True)
    counts, sums, squares = (np.bincount(ticks[firsts], errors[firsts] ** power) for power in range(3))
    if not (together := counts > 1).any():
        return first
    products = (sums**2 - squares)[together] / (counts * (counts - 1))[together]
    found = _SHARED_FACTOR * np.average(products, weights=counts[together]) / max(float(np.mean(errors**2)), 1e-9)
    # A few ticks say little, unless each has many sensors.
    weight = (
        counts[together].sum()
        / (counts[together].sum() + 3 * _PRIOR_READINGS)
        * together.sum()
        / (together.sum() + _PRIOR_TICKS)
    )
    return float(np.clip(first + (found - first) * weight, _LEAST_SHARED, 1))


def _with_speed(old: Calibration, first: float, paces: Array) -> Calibration:
    """Raise the full speed if the target is mostly at it, and lower it if it mostly strolls."""
    _, strolling, hurrying = (paces + _PRIOR_TICKS).tolist()
    share = hurrying / (strolling + hurrying)
    speed = np.clip(old.speed * (hurrying / strolling) ** 0.3, _SLOWEST * first, _FASTEST * first)
    return old._replace(speed=float(speed), pace=float((PACES[1] + (1 - PACES[1]) * share) * old.speed / speed))


def has_settled(old: Calibration, new: Calibration) -> bool:
    """Whether the track would hardly change."""
    ratios = (
        new.speed / old.speed,
        float(np.mean(new.noise / old.noise)),
        (new.lasting + 0.3) / (old.lasting + 0.3),
        (new.shared + 0.03) / (old.shared + 0.03),
    )
    moved = max(abs(new.offset - old.offset), float(np.abs(new.biases - old.biases).max()) / 3)
    return moved < _SETTLED_DECIBELS and np.abs(np.log(ratios)).max() < 0.2
