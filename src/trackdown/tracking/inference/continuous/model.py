"""One target as a state-space model.

The state is the position, the velocity, and a slot for the present error of each sensor that was heard lately. With
moves it also has the complex number that turns and scales them into the site's frame, which keeps the model linear.
"""

from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Array, Bools, Floats, Ints
from trackdown.core.jit import kernel
from trackdown.kalman import Dynamics, Measurements, Mixture
from trackdown.tracking.inference.method import Stretch
from trackdown.tracking.sites.site import Site
from trackdown.tracking.times.clock import SECOND

MOST_SLOTS = 12
# The seconds for which a velocity lasts, with and without a heading; and for which a sensor's error does.
_HEADED, _UNHEADED, _WANDER_SECONDS = 20.0, 1.0, 0.7
# How far steps may be turned and scaled; and the speed at which moves err even at rest.
_COMPASS, _CREEP = 0.3, 0.1
# How fast the scale of moves drifts, beside their heading.
_RESCALING = 0.1


class Calibration(NamedTuple):
    """What is learned about one target.

    A range is ``scale * distance + bias``, and would have the scale `unit` if it were exact. A sensor's noise is its
    stated one times its entry in `trust` and the factor `range_noise` or `fix_noise`; `wander` is the size of its slow
    error beside that. `lasting` is the deviation of the ranges' errors that the filter cannot see, in metres, and
    `hidden` the least that it can be, as the scale and the biases may only seem right.

    `acceleration` and `swerve` are the deviations of the velocity's and the heading's change in a second; `slip` and
    `drift` are those of a move's error and of its heading's, in a metre. `speed` is the usual one, and `seen` the most
    readings that were learned from at once.
    """

    unit: float
    scale: float
    biases: Floats
    trust: Floats
    range_noise: float
    fix_noise: float
    wander: float
    acceleration: float
    swerve: float
    slip: float
    drift: float
    lasting: float
    hidden: float
    speed: float
    seen: int


class Belief(NamedTuple):
    """The engine's mixture and alarm; for each slot, its channel and when that was last heard; and the misfit."""

    means: Floats
    covariances: Floats
    weights: Floats
    alarm: tuple[float, float]
    channels: Ints
    heard: Array
    misfit: float


class Channels:
    """The single numbers that a site's sharp sensors read: a range, or the x or the y of a fix.

    Attributes
    ----------
    sensors, spreads, is_stated, biases
        Of each channel.
    axes
        0 or 1 for a fix, and -1 for a range.
    anchors : (channels, 3)
        From the `centre`, which keeps far coordinates from costing digits. NaN for a fix.
    """

    def __init__(self, site: Site) -> None:
        pairs = [
            (number, axis)
            for number, sensor in enumerate(site.sensors)
            for axis in {"range": [-1], "fix": [0, 1]}.get(sensor.kind, [])
        ]
        self.sensors, self.axes = np.array(pairs, np.intp).T
        own = [site.sensors[number] for number in self.sensors]
        self.spreads, self.biases = np.array([(each.spread, each.bias * (each.kind == "range")) for each in own]).T
        self.is_stated = np.array([each.noise is not None for each in own])
        self.anchors = np.array([(each.x, each.y, each.above) for each in own], np.float64)
        self.anchors[self.axes >= 0] = np.nan
        self.centre = self.anchors[self.axes < 0, :2].mean(axis=0) if (self.axes < 0).any() else np.zeros(2)
        self.anchors[:, :2] -= self.centre
        self.n_slots = min(len(pairs), MOST_SLOTS)
        self.counts = np.bincount(self.sensors, minlength=len(site.sensors))
        self.motion = site.motion


class Series:
    """A stretch as steps and measurements. It holds all that does not depend on the calibration.

    There is a step at each row and at each reading. With no `belief` it begins at the first reading, and rows before
    that have no step.
    """

    def __init__(self, channels: Channels, stretch: Stretch, belief: Belief | None, *, live: bool) -> None:
        readings = stretch.readings
        counts = channels.counts[readings.sensors]
        which = np.repeat(np.arange(len(readings)), counts)
        second = np.arange(len(which)) - (np.cumsum(counts) - counts)[which]
        self.channels, self.belief, self.route = channels, belief, stretch.route
        self.alarm = belief.alarm if belief else (0.0, 0.0)
        self.channel_of = np.searchsorted(channels.sensors, readings.sensors[which]) + second
        self.times = readings.times[which]
        self.axes = channels.axes[self.channel_of]
        self.is_range: Bools = self.axes < 0
        written = np.where(second, readings.second_values[which], readings.values[which]).clip(-1e12, 1e12)
        self.values = written - np.where(self.is_range, channels.biases[self.channel_of], channels.centre[self.axes])

        since = stretch.since if belief else self.times[0] if len(self.times) else np.iinfo(np.int64).max
        self.ends = stretch.ends if belief else stretch.ends[stretch.ends >= since]
        self.step_times = np.union1d(self.times, self.ends)
        self.steps = np.searchsorted(self.step_times, self.times)
        self.rows = np.searchsorted(self.step_times, self.ends)
        edges = np.append(since, self.step_times)
        self.seconds = np.maximum(np.diff(edges), 0) / SECOND
        self.moves, self.is_coming = stretch.route.between(edges, live=live)
        self._metres = np.hypot(*self.moves.T) + _CREEP * self.seconds

        # Each slot's channel and time at every step, and where a slot passes to another channel.
        slots = channels.n_slots
        self.slot_channels, self.slot_times = np.empty((2, len(edges), slots), np.int64)
        self.slot_channels[0], self.slot_times[0] = (
            (belief.channels, belief.heard) if belief else (-1, np.iinfo(np.int64).min // 2)
        )
        self.slot_of = np.empty(len(which), np.intp)
        _fill_slots(self.steps, self.channel_of, self.times, self.slot_channels, self.slot_times, self.slot_of)
        self.is_renewed = self.slot_channels[1:] != self.slot_channels[:-1]
        self.n_moving = 6 if len(stretch.route) else 4

    def noise(self, calibration: Calibration) -> Floats:
        """The deviation of each channel's fresh error."""
        channels = self.channels
        factors = np.where(channels.axes < 0, calibration.range_noise, calibration.fix_noise)
        return np.asarray(channels.spreads * factors * calibration.trust[channels.sensors])

    def corrected(self, calibration: Calibration) -> Floats:
        """The values, with ranges as distances."""
        biases = calibration.biases[self.channels.sensors[self.channel_of]]
        return np.asarray(np.where(self.is_range, (self.values - biases) / calibration.scale, self.values))

    def model(
        self, calibration: Calibration, *, stretch: float = 0.0, offset: float = 0.0, bias: float | None = None
    ) -> tuple[Mixture, Dynamics, Measurements]:
        """With `stretch` or `offset`, the state ends in the error of the scale and in one that all ranges have, of
        those deviations. With `bias`, the slots hold constant errors of that deviation, and slow errors count as fresh.
        """
        noise, count, moving = self.noise(calibration), len(self.values), self.n_moving
        slots, values = self.channels.n_slots, self.corrected(calibration)
        extra = 2 * bool(stretch or offset)
        decay = np.ones((len(self.seconds), slots + extra))
        if bias is None:
            decay[:, :slots] = np.exp(-self.seconds / _WANDER_SECONDS)[:, None]
            sizes = calibration.wander * noise
        else:
            sizes, noise = np.where(self.channels.axes < 0, bias, 0), noise * np.hypot(1, 2 * calibration.wander)
        decay[:, :slots][self.is_renewed] = 0
        renewal = 1 - decay**2
        renewal[:, :slots] *= sizes[self.slot_channels[1:]] ** 2

        coefficients = np.zeros((count, moving + slots + extra))
        coefficients[np.arange(count), moving + self.slot_of] = 1
        coefficients[~self.is_range, self.axes[~self.is_range]] = 1
        coefficients[:, -1] += bool(extra) * self.is_range
        anchors = self.channels.anchors[self.channel_of]
        place = moving + slots if extra else None
        seen = Measurements(
            self.steps, values, noise[self.channel_of] ** 2, coefficients, anchors=anchors, stretch=place
        )
        if moving > 4:
            turning = calibration.drift**2 * self._metres
        else:
            turning = calibration.swerve**2 * np.minimum(self.seconds, 1)
        dynamics = Dynamics(
            len(decay), *self._motion(calibration), decay=decay, renewal=renewal, turning=turning, turned=moving - 2
        )
        if self.belief:
            return Mixture(self.belief.means, self.belief.covariances, self.belief.weights), dynamics, seen
        mean, deviations = np.zeros((2, coefficients.shape[1]))
        mean[:2] = anchors[0, :2] if self.is_range[0] else values[:2]
        deviations[:2] = 100 * noise[self.channel_of[0]] + 3 * abs(values[0]) * self.is_range[0]
        # Fixes are of vehicles as often as not.
        deviations[2:4] = (2 if self.is_range[0] else 10) * max(self.channels.motion.speed, calibration.acceleration)
        if moving > 4:
            mean[4], deviations[4:6] = (0, 0.7) if self.route.is_odometry else (1, _COMPASS)
        deviations[moving + slots :] = (stretch, offset)[:extra]
        return Mixture(mean, np.diag(deviations**2)), dynamics, seen

    def _motion(self, calibration: Calibration) -> tuple[Floats, Floats]:
        """F and Q. The velocity is an Ornstein-Uhlenbeck process; while moves are coming in, they take its place."""
        lasts = _HEADED if self.channels.motion.heading else _UNHEADED
        x = self.seconds / lasts
        lost, variance = -np.expm1(-x), calibration.acceleration**2 * lasts / 2
        # The exact formula loses all its digits in a short step.
        wandered = np.where(x < 0.01, x**3 * (2 / 3 - x / 2), 2 * (x - lost) - lost**2)
        is_free = ~self.is_coming
        transition, noise = np.zeros((2, len(x), self.n_moving, self.n_moving))
        for place, velocity in (0, 2), (1, 3):
            transition[:, place, place], transition[:, velocity, velocity] = 1, 1 - lost
            transition[:, place, velocity] = is_free * lasts * lost
            noise[:, place, place] = is_free * variance * lasts**2 * wandered
            noise[:, place, velocity] = noise[:, velocity, place] = is_free * variance * lasts * lost**2
            noise[:, velocity, velocity] = variance * lost * (2 - lost)
        if self.n_moving > 4:
            (dx, dy), metres = self.moves.T, self._metres
            transition[:, 0, 4], transition[:, 0, 5], transition[:, 1, 4], transition[:, 1, 5] = dx, -dy, dy, dx
            for place, frame in (0, 4), (1, 5):
                transition[:, frame, frame] = 1
                noise[:, place, place] += calibration.slip**2 * metres
                noise[:, frame, frame] = (_RESCALING * calibration.drift) ** 2 * metres
        return transition, noise


@kernel(work=lambda _, __, ___, channels, *____: 4 * channels.size)
def _fill_slots(steps: Ints, channel_of: Ints, times: Array, channels: Array, heard: Array, slot_of: Ints) -> None:
    """Give each measurement its channel's slot, or else the one that has been silent for longest."""
    k = 0
    for step in range(1, len(channels)):
        for slot in range(channels.shape[1]):
            channels[step, slot], heard[step, slot] = channels[step - 1, slot], heard[step - 1, slot]
        while k < len(steps) and steps[k] == step - 1:
            chosen = 0
            for slot in range(channels.shape[1]):
                if channels[step, slot] == channel_of[k]:
                    chosen = slot
                    break
                if heard[step, slot] < heard[step, chosen]:
                    chosen = slot
            slot_of[k], channels[step, chosen], heard[step, chosen] = chosen, channel_of[k], times[k]
            k += 1
