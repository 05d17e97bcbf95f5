"""What the radius must allow for besides the belief: the size of a cell, errors that never average out, and misfit."""

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.tracking.inference.cells import learning
from trackdown.tracking.inference.cells.learning import Calibration
from trackdown.tracking.inference.cells.likelihoods import Laws
from trackdown.tracking.inference.method import SIGMAS
from trackdown.tracking.inference.residuals import fading_sums
from trackdown.tracking.sites.kinds import Kind
from trackdown.tracking.sites.sensor import law_at
from trackdown.tracking.sites.site import Site
from trackdown.tracking.times.clock import SECOND

# For a site whose survey did not show it, how much further off a still target is placed than one that moves.
_STILL = 2.5
# The misfit is the mean square of the errors, in deviations, over about so many seconds. It is near 1 if all is well.
_MISFIT_SECONDS, _USUAL_MISFIT, _PRIOR_READINGS = 3.0, 1.8, 10.0
_LARGEST_SQUARE = 9.0
# The share of the noise's variance that usually lasts, and the most that does where a site fits its log.
_USUAL_LASTING, _MOST_LASTING = 0.45, 0.85
_MOST_SHARED = 0.25
# Without a survey, the share of a lasting error that moving does not average out.
_UNSURVEYED = 0.45
# The share of the site's size that is added to the radius at twice the usual misfit.
_ASTRAY = 0.5
_MOST_POINTS, _MOST_SENSORS = 200, 200


def unsteadiness(calibration: Calibration) -> float:
    """Above 1, all signals rise and fall together by more than moving about the site would make them."""
    return calibration.shared / _MOST_SHARED


class Margins:
    """Widens the radii of one site's beliefs."""

    def __init__(self, site: Site, laws: Laws) -> None:
        self._square = max(site._area.cell, laws.knots.size / 2) / 12**0.5
        self._spreads, self._moving = laws.spreads, site.blur
        self._widest = float(np.hypot(*np.ptp(site._area.centres, axis=0))) + 3 * site._area.cell
        self._still = max(site._coverage.still_blur, site.blur) if site._coverage else _STILL * site.blur
        # The position and the offset take up three sensors' worth of the lasting errors, unseen.
        count = max(len(site.sensors), 5)
        self._dilution = 0.0 if site.blur else _dilution(site, laws) * (count / (count - 3)) ** 0.5

    def widened(self, radii: Floats, calibration: Calibration, resting: Array, misfits: Floats) -> Floats:
        """Given the probability that the target is at rest in each tick."""
        wrongness = self.wrongness(calibration)
        stillness = ((resting - 0.25) / 0.45).clip(0, 1)
        surveyed = (self._moving + (self._still - self._moving) * stillness) * max(
            wrongness * _MOST_LASTING / _USUAL_LASTING, 1
        )
        unsurveyed = self._dilution * (_UNSURVEYED + (1 - _UNSURVEYED) * stillness) * np.sqrt(wrongness * _MOST_LASTING)
        blur = SIGMAS * np.hypot(np.hypot(surveyed, unsurveyed), self._square)
        # What fits no place could be anywhere, so the margin for it grows with the site.
        excess = (
            np.maximum(
                misfits / _USUAL_MISFIT * max(wrongness, 1),
                max(wrongness * (self._moving > 0), unsteadiness(calibration)),
            )
            - 1
        )
        return np.asarray(np.hypot(np.hypot(radii, blur), _ASTRAY * self._widest * excess.clip(0, 1 / _ASTRAY)))

    def wrongness(self, calibration: Calibration) -> float:
        """Above 1, the errors that last are more than a site which fits its log would leave."""
        lasting = np.median(calibration.noise) ** 2 * min(calibration.lasting / learning.LASTING_FACTOR, 1)
        return float(lasting + np.mean((calibration.biases / self._spreads) ** 2)) / _MOST_LASTING


def misfits_of(squares: Floats, tick_of: Ints, count: int, tick: float, sums: Floats, *, is_centred: bool) -> Floats:
    """For each of `count` ticks, given the readings' squared deviations. The `sums` are brought up to date."""
    kept, is_known = float(np.exp(-tick / SECOND / _MISFIT_SECONDS)), ~np.isnan(squares)
    totals = []
    for k, terms in enumerate([np.minimum(squares[is_known], _LARGEST_SQUARE), None]):
        in_ticks = np.bincount(tick_of[is_known], terms, count).astype(np.float64)
        total = fading_sums(in_ticks, kept, sums[k])[1:]
        sums[k] = total[-1]
        totals.append(total + fading_sums(in_ticks[::-1], kept, 0.0)[:0:-1] if is_centred else total)
    squared, readings = totals
    return (squared + _PRIOR_READINGS) / (readings + _PRIOR_READINGS)


def _dilution(site: Site, laws: Laws) -> float:
    """How far a position moves, typically, if each sensor is off by its noise: the dilution of precision."""
    knots, sensors = laws.knots, site.sensors
    sample = slice(None, None, 1 + len(knots.points) // _MOST_POINTS)
    points, floors = knots.points[sample], knots.floors[sample]
    information = np.zeros((len(points), 2, 2))
    for sensor, spread in zip(sensors[:_MOST_SENSORS], laws.spreads, strict=False):
        if sensor.kind == "fix":
            information += np.eye(2) / spread**2
        elif sensor.kind != "proximity":
            here, *near = (
                law_at(sensor, points + step, floors, site._area.floors) for step in knots.size * np.eye(3, 2, -1)
            )
            slopes = (
                np.column_stack([Kind.named(sensor.kind).errors(each, here) for each in near]) / knots.size / spread
            )
            information += slopes[:, :, None] * slopes[:, None, :]
    strengths = np.linalg.eigvalsh(information)
    if not len(strengths := strengths[strengths[:, 1] > 0]):
        return 0.0
    # In a direction that no sensor sees, the belief is wide already.
    return float(np.median(np.sqrt(np.mean(1 / (strengths + 0.03 * strengths[:, 1:]), axis=1))))
