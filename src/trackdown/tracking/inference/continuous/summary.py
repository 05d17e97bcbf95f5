"""From sums of Gaussians to positions, and radii that allow for what the filter cannot see."""

import numpy as np

from trackdown import kalman
from trackdown.core.arrays import Floats
from trackdown.tracking.inference.continuous import learning
from trackdown.tracking.inference.continuous.model import Calibration, Channels, Series
from trackdown.tracking.inference.method import Spots
from trackdown.tracking.inference.residuals import fading_sums
from trackdown.tracking.plans.plan import Plan
from trackdown.tracking.times.clock import SECOND

# An error that all ranges share hides in the position. It is taken to be so many times one sensor's own, but
# at most so many metres more.
_SHARED, _MOST_SHARED = 6.0, 0.25
# A sensor bears on the position for about so many seconds after it was heard.
_BEARS_ON = 10.0
# Components that are this much lighter than the heaviest are left out, so that they do not drag the position away.
_LIGHT = 0.03
# A fix that states no noise is taken to have no more than so many times its scatter.
_UNSTATED = 3.0
# The misfit is the mean square of about so many readings' errors, in deviations. It is near 1 if all is well.
_MISFIT_READINGS = 12
_USUAL_MISFIT = {True: 2.0, False: 1.4}  # Live it is of half as many.


class Summariser:
    """Summarises the posteriors of one site."""

    def __init__(self, channels: Channels, plan: Plan | None) -> None:
        self._channels, self._plan = channels, plan

    def spots(
        self,
        posterior: kalman.Posterior,
        series: Series,
        misfits: Floats,
        calibration: Calibration,
        count: int,
        *,
        live: bool,
    ) -> Spots:
        """The `count` rows of a stretch, of which those before the first reading are `nowhere`."""
        spots = nowhere(count)
        points, covariances = self._moments(posterior, series)
        misfits = misfits[np.searchsorted(series.times, series.ends, "right")]
        unseen, rows = self._unseen(points, series, calibration), slice(count - len(points), count)
        radii = _radii(covariances * np.maximum(misfits / _USUAL_MISFIT[live], 1)[:, None, None] ** 1.5 + unseen)

        # One anchor leaves the target anywhere on its circle, though a few arcs of that may have come to look likelier.
        heard = series.slot_times[series.rows + 1]
        ages = (
            np.sort(series.ends[:, None] - np.pad(heard, ((0, 0), (0, 1)), constant_values=-(2**61)), axis=1) / SECOND
        )
        anchors = self._channels.anchors[series.slot_channels[series.rows + 1, heard.argmax(axis=1)], :2]
        strayed = max(calibration.speed, self._channels.motion.speed) * (ages[:, 1] - ages[:, 0] - _BEARS_ON / 2)
        around = np.minimum(strayed, np.nan_to_num(np.hypot(*(points - anchors).T)) * 2 + radii)
        spots.points[rows], spots.radii[rows] = points + self._channels.centre, np.maximum(radii, around)
        spots.margins[rows] = np.where(ages[:, 1] < _BEARS_ON, _radii(unseen + 1e-24 * np.eye(2)), np.nan)
        return spots

    def _moments(self, posterior: kalman.Posterior, series: Series) -> tuple[Floats, Floats]:
        """Of each row's position. Walls weigh the components, which tells a place from its mirror image."""
        counts = np.diff(posterior.bounds)[series.rows]
        firsts = np.cumsum(counts) - counts
        which = np.repeat(posterior.bounds[series.rows] - firsts, counts) + np.arange(counts.sum())
        means, covariances = posterior.component_means[which, :2], posterior.component_covariances[which, :2, :2]
        if len(which) == len(counts):
            return means, covariances
        weights = posterior.weights[which]
        if self._plan and self._plan.n_floors == 1:
            points = means + self._channels.centre
            squared = np.square(self._plan.nearest_open(points)[1] - points).sum(axis=1)
            weights = weights * (
                1e-4 + np.exp(-squared / (np.trace(covariances, axis1=1, axis2=2) + self._plan.cell**2))
            )
        weights = np.where(weights >= _LIGHT * np.repeat(np.maximum.reduceat(weights, firsts), counts), weights, 0)
        weights = weights / np.repeat(np.add.reduceat(weights, firsts), counts)
        points = np.add.reduceat(weights[:, None] * means, firsts)
        apart = means - np.repeat(points, counts, axis=0)
        return points, np.add.reduceat(
            weights[:, None, None] * (covariances + apart[:, :, None] * apart[:, None, :]), firsts
        )

    def _unseen(self, points: Floats, series: Series, calibration: Calibration) -> Floats:
        """The covariance that lasting errors add, by least squares on the sensors that were heard lately.

        Ranges show theirs by disagreeing. A fix cannot, so whatever of its stated noise is not scatter must last.
        """
        channels, which = self._channels, series.slot_channels[series.rows + 1]
        is_range, noise = channels.axes[which] < 0, series.noise(calibration)
        hidden = np.sqrt(np.maximum(channels.spreads**2 - noise**2 * (1 + calibration.wander**2) * 1.5, 0))
        hidden = np.where(channels.is_stated, hidden, np.minimum(hidden, _UNSTATED * noise))
        lasting = np.where(is_range, calibration.lasting, hidden[which])
        if not lasting.any():
            return np.zeros((len(points), 2, 2))
        ages = (series.ends[:, None] - series.slot_times[series.rows + 1]) / SECOND
        weights = np.exp((ages.min(axis=1, keepdims=True) - ages) / _BEARS_ON) / (noise[which] ** 2 + lasting**2)
        away = np.nan_to_num(points[:, None] - channels.anchors[which, :2])
        distances = np.sqrt(np.square(away).sum(axis=2) + np.nan_to_num(channels.anchors[which, 2]) ** 2 + 1e-12)
        slopes = np.where(is_range[..., None], away / distances[..., None], np.eye(2)[channels.axes[which]])
        information = np.einsum("rs,rsi,rsj->rij", weights, slopes, slopes)
        # In a direction that no sensor sees, the belief is wide already.
        information += 1e-4 * weights.sum(axis=1)[:, None, None] * np.eye(2)
        effects = np.einsum("rij,rsj,rs->rsi", np.linalg.inv(information), slopes, weights * lasting)
        together = min(_SHARED, 1 + _MOST_SHARED / max(calibration.lasting, 1e-9)) * (
            effects * is_range[..., None]
        ).sum(axis=1)
        return np.asarray(np.einsum("rsi,rsj->rij", effects, effects) + together[:, :, None] * together[:, None, :])


def nowhere(count: int) -> Spots:
    """Rows of which nothing is known."""
    points, radii = np.zeros((count, 2)), np.full(count, np.inf)
    return Spots(points, radii, np.zeros(count, np.intp), np.ones(count), np.full(count, np.nan))


def misfits_of(posterior: kalman.Posterior, series: Series, *, is_centred: bool) -> Floats:
    """Before the first measurement, and after each. A lone outlier cannot make it much more than usual."""
    share = 1 / _MISFIT_READINGS
    terms = share * np.minimum(posterior.errors**2, learning.GATE**2)
    past = fading_sums(terms, 1 - share, series.belief.misfit if series.belief else 1.0)
    return (past + fading_sums(terms[::-1], 1 - share, 1.0)[::-1]) / 2 if is_centred else past


def _radii(covariances: Floats) -> Floats:
    """The radius that holds 90% of each Gaussian. Its square is near a scaled chi-square (Satterthwaite 1946)."""
    total = np.trace(covariances, axis1=1, axis2=2)
    skew = 2 / 9 * np.square(covariances).sum(axis=(1, 2)) / total**2
    return np.asarray(np.sqrt(total * (1 - skew + 1.2816 * np.sqrt(skew)) ** 3))
