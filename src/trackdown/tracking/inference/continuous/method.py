"""Track in continuous space: the Kalman filter with the site's ranges and fixes, under a learned calibration."""

from collections.abc import Iterator

import numpy as np

from trackdown import kalman
from trackdown.core.arrays import Floats
from trackdown.tracking.inference.continuous import learning
from trackdown.tracking.inference.continuous.model import Belief, Calibration, Channels, Series
from trackdown.tracking.inference.continuous.summary import Summariser, misfits_of, nowhere
from trackdown.tracking.inference.method import Learned, Spots, Stretch
from trackdown.tracking.sites.site import Site

_SAMPLE, _LEAST_TO_LEARN = 1500, 6
# Errors that last are worth a word if they are so many metres above half the stated noise.
_SUSPECT = 0.3
_LONGEST_STEP = 0.1
# The misfit at which the calibration is learned anew.
_SURPRISING = 7.0


class InSpace:
    """The `Method` for ranges and fixes. It leaves out readings of other kinds."""

    belief_type, calibration_type = Belief, Calibration
    most_rows, most_readings, growth = 10_000, 12_000, 1.6

    def __init__(self, site: Site) -> None:
        self._sensors, self._step = site.sensors, min(site.step, _LONGEST_STEP)
        self._channels = Channels(site)
        self._summariser = Summariser(self._channels, site.plan)

    def first_guess(self) -> Calibration:
        count = len(self._sensors)
        return Calibration(
            unit=1.0,
            scale=1.0,
            biases=np.zeros(count),
            trust=np.ones(count),
            range_noise=1.0,
            fix_noise=1.0,
            wander=0.3,
            acceleration=0.7 * self._channels.motion.speed,
            swerve=0.2,
            slip=0.05,
            drift=0.01,
            lasting=0.0,
            hidden=0.0,
            speed=0.0,
            seen=0,
        )

    def learn(self, calibration: Calibration, stretch: Stretch, *, is_changed: bool = False) -> Calibration:
        readings = stretch.readings.without(self._channels.counts[stretch.readings.sensors] == 0)
        if len(readings) < _LEAST_TO_LEARN:
            return calibration
        whole = stretch._replace(readings=readings, ends=stretch.ends[:0])
        series = sample = Series(self._channels, whole, None, live=False)
        if len(readings) > _SAMPLE:
            # Runs from all through it, since a target may be still at first. Moves cannot be summed over the gaps.
            count = 1 if len(stretch.route) else 3
            length = _SAMPLE // count
            runs = np.linspace(len(readings) - length, 0, count).astype(np.intp)[::-1, None] + np.arange(length)
            sample = Series(self._channels, whole._replace(readings=readings[runs.ravel()]), None, live=False)
        return learning.learn(calibration, self.first_guess(), series, sample, is_changed=is_changed)

    def is_surprised(self, belief: Belief) -> bool:
        return belief.misfit > _SURPRISING

    def filter(self, belief: Belief | None, calibration: Calibration, stretch: Stretch) -> tuple[Belief | None, Spots]:
        series = Series(self._channels, stretch, belief, live=True)
        if not len(series.ends):
            return belief, nowhere(len(stretch.ends))
        posterior, misfits, after = _filtered(series, calibration)
        spots = self._summariser.spots(posterior, series, misfits, calibration, len(stretch.ends), live=True)
        # A live row stands for its whole step, in which the target goes on.
        return after, spots._replace(radii=np.hypot(spots.radii, calibration.speed * self._step))

    def smooth(
        self, belief: Belief | None, calibration: Calibration, stretch: Stretch
    ) -> tuple[Belief | None, Calibration, Spots]:
        calibration = self.learn(calibration, stretch)
        series = Series(self._channels, stretch, belief, live=False)
        if not len(series.ends):
            return belief, calibration, nowhere(len(stretch.ends))
        posterior = kalman.smooth(*series.model(calibration), gate=learning.GATE, alarm=series.alarm)
        misfits = misfits_of(posterior, series, is_centred=True)
        spots = self._summariser.spots(posterior, series, misfits, calibration, len(stretch.ends), live=False)
        # The next piece goes on from the last row, and not from the readings that were looked ahead to.
        own = stretch._replace(readings=stretch.readings[stretch.readings.times <= stretch.ends[-1]])
        *_, after = _filtered(Series(self._channels, own, belief, live=False), calibration)
        return after, calibration, spots

    def report(self, calibration: Calibration) -> Learned:
        channels, names = self._channels, [each.name for each in self._sensors]
        fresh = {
            "range": (channels.axes < 0, calibration.range_noise),
            "fix": (channels.axes >= 0, calibration.fix_noise),
        }
        noise = {
            kind: factor * float(np.median(channels.spreads[own])) for kind, (own, factor) in fresh.items() if own.any()
        }
        slow = calibration.wander**2 + (calibration.lasting / noise.get("range", np.inf)) ** 2
        clear = np.flatnonzero(np.abs(calibration.biases) > noise.get("range", np.inf) / 2)
        return Learned(
            speed=calibration.speed or None,
            scale=calibration.scale if "range" in noise else None,
            biases={names[k]: calibration.biases.item(k) for k in clear},
            noise={kind: size * (1 + slow) ** 0.5 for kind, size in noise.items()},
            lasting=slow / (1 + slow),
            doubts=tuple(self._doubts(calibration)),
        )

    def _doubts(self, calibration: Calibration) -> Iterator[str]:
        unit = calibration.unit
        if abs(calibration.scale / unit - 1) > learning.FAR_OFF:
            yield "The ranges fit only at a very different scale; check their unit, and that of the sensors' places"
        if unit != 1:
            name = next(name for name, size in learning.UNITS.items() if size == unit)
            yield f"The ranges fit only as {name}, and were read so; put that unit in the header, in brackets"
        for sensor in np.flatnonzero(calibration.trust > 1):
            yield f"Sensor {self._sensors[sensor].name!r} disagrees with the others and was left out; check its place"
        largest = max(
            calibration.lasting * (calibration.lasting > calibration.hidden),
            np.abs(calibration.biases).max() / unit / 2,
        )
        if largest > _SUSPECT + np.median(self._channels.spreads) / 2:
            yield "The ranges disagree with each other; check the sensors' places, their unit and the target's height"


def _filtered(series: Series, calibration: Calibration) -> tuple[kalman.Posterior, Floats, Belief]:
    """The posterior, its misfits, and the belief to go on from."""
    posterior = kalman.filter(*series.model(calibration), gate=learning.GATE, alarm=series.alarm)
    misfits, last = misfits_of(posterior, series, is_centred=False), posterior.last
    slots = series.slot_channels[-1].copy(), series.slot_times[-1].copy()
    after = Belief(last.means, last.covariances, last.weights, posterior.alarm, *slots, misfits.item(-1))
    return posterior, misfits, after
