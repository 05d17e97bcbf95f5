"""The Gaussian sum filter (Alspach and Sorenson 1972): a weighted bank of extended Kalman filters.

A distance is nearly linear across a Gaussian that is narrow, seen from its anchor. A wider one is split into arcs round
the anchor first. Components that the measurements rule out are dropped, and those that come to agree are merged.
Without anchors nothing is split, dropped or merged, so the result is exact.
"""

from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Floats, Ints
from trackdown.core.jit import kernel, part
from trackdown.kalman.gaussians import Steps, condition, mix_into, predict

_ARCS_OF_A_RING, _ARCS_OF_A_PART = 16, 5
# A component is split if the circle bends away across it by more than so many deviations of the noise.
_MOST_BEND = 2.0
_NEGLIGIBLE = np.log(1e-7)
# Components are merged if the square of the Mahalanobis distance between their positions is below this.
_ALIKE = 0.5
# They stay apart if any other number of the state differs by more than so many deviations.
_UNLIKE = 3.0
# The target counts as lost when this share of about the last six measurements of it lay beyond the gate.
_LOST, _MEMORY = 0.45, 1 / 6
# In variances of the noise. Beyond this, the next measurement would leave no digits.
_LONGEST_LEAP = 1e13
# Likewise for the belief that a linear measurement meets. At this width its result still has three digits.
WIDEST_BELIEF = 5e12


class Observed(NamedTuple):
    """The arrays of `Measurements`. Those of step t are ``bounds[t]:bounds[t + 1]``; `stretch` is 0 for none."""

    bounds: Ints
    values: Floats
    variances: Floats
    coefficients: Floats
    anchors: Floats
    stretch: int
    gate: float
    is_linear: bool


class Components(NamedTuple):
    """Gaussians with the logarithms of their weights. Each has the place, in the step before, of its `origin`."""

    logs: Floats
    means: Floats
    covariances: Floats
    origins: Ints


class History(NamedTuple):
    """The `components` of each step t, at ``bounds[t]:bounds[t + 1]``, before merging.

    Each has the place that it was `merged` into. A step's `leap` is variance that was added to a lost position.
    """

    bounds: Ints
    components: Components
    merged: Ints
    leaps: Floats


@kernel(
    work=lambda steps, seen, bank, *_: (len(steps.decay) + len(seen.values)) * 4 * bank.covariances[0].size,
    allocates=True,
)
def forward(
    steps: Steps, seen: Observed, bank: Components, count: int, alarm: Floats, history: History, errors: Floats
) -> tuple[float, int]:
    """Take the first `count` components of the `bank` through all steps; returns the log-likelihood and their count.

    The `history` is kept if it has room. `alarm` holds the recent share of outliers, and the leap that is due.
    If the belief is too wide for the measurement k, the count is -1 - k.
    """
    n = bank.means.shape[1]
    work, slopes, merged = np.empty((n + 1, n)), np.empty(n), np.empty(len(bank.logs), np.intp)
    total, has_leapt = 0.0, False
    for t in range(len(steps.decay)):
        for c in range(count):
            predict(steps, t, bank.means[c], bank.covariances[c], work[:n])
            bank.origins[c] = c
            if alarm[1]:
                bank.covariances[c, 0, 0] += alarm[1]
                bank.covariances[c, 1, 1] += alarm[1]
        has_leapt = has_leapt or alarm[1] > 0
        history.leaps[t], alarm[1] = alarm[1], 0.0
        for k in range(seen.bounds[t], seen.bounds[t + 1]):
            if seen.is_linear and not has_leapt and _is_too_wide(seen, k, bank, count):
                return total, -1 - k
            count, errors[k], miss = _measure(seen, k, bank, count, slopes, work[n])
            count, log_density = _prune(bank, count, -np.inf if seen.is_linear else _NEGLIGIBLE)
            total += log_density
            if n > 1 and not np.isnan(miss):
                alarm[0] += _MEMORY * ((abs(errors[k]) > seen.gate) - alarm[0])
                if alarm[0] > _LOST and abs(errors[k]) > seen.gate:
                    alarm[0], alarm[1] = 0.0, min(miss**2, _LONGEST_LEAP * seen.variances[k])
        if len(history.merged):
            first = history.bounds[t]
            history.bounds[t + 1] = first + count
            for c in range(count):
                _copy(bank, c, history.components, first + c)
            count = _merge(bank, count, history.merged[first:], seen.is_linear)
        else:
            count = _merge(bank, count, merged, seen.is_linear)
    return total, count


@part
def _is_too_wide(seen: Observed, k: int, bank: Components, count: int) -> bool:
    for c in range(count):
        for i in range(bank.means.shape[1]):
            if seen.coefficients[k, i] ** 2 * bank.covariances[c, i, i] > WIDEST_BELIEF * seen.variances[k]:
                return True
    return False


@part
def _copy(source: Components, place: int, target: Components, to: int) -> None:
    target.logs[to], target.origins[to] = source.logs[place], source.origins[place]
    mix_into(target.means[to], target.covariances[to], 1.0, source.means[place], source.covariances[place])


@part(inline=False)
def _measure(
    seen: Observed, k: int, bank: Components, count: int, slopes: Floats, gain: Floats
) -> tuple[int, float, float]:
    """Condition each component on measurement k.

    Returns their new count, the error of the likeliest in deviations, and how far to look if it has lost the target.
    """
    best, best_z, best_miss = -np.inf, 0.0, 0.0
    for c in range(count):
        mean, covariance = bank.means[c], bank.covariances[c]
        error = seen.values[k]
        for i in range(len(mean)):
            slopes[i] = seen.coefficients[k, i]
            error -= slopes[i] * mean[i]
        if np.isnan(seen.anchors[k, 0]):
            log_density, z = condition(mean, covariance, slopes, error, seen.variances[k], seen.gate, gain)
            bank.logs[c] += log_density
            miss = 3 * error if len(mean) > 1 and (slopes[0] or slopes[1]) else np.nan
        else:
            dx, dy = mean[0] - seen.anchors[k, 0], mean[1] - seen.anchors[k, 1]
            miss = abs(error) + np.hypot(dx, dy)
            across, bend = _bend(covariance, dx, dy, seen.anchors[k, 2])
            is_ring = 2.5 * across > np.hypot(dx, dy)
            arcs = _ARCS_OF_A_RING if is_ring else _ARCS_OF_A_PART
            if bend > _MOST_BEND * np.sqrt(seen.variances[k]) and count + arcs - 1 <= len(bank.logs):
                radius = (
                    np.sqrt(max(error**2 - seen.anchors[k, 2] ** 2, seen.variances[k])) if is_ring else np.hypot(dx, dy)
                )
                spacing = 2 * np.pi / arcs if is_ring else 1.3 * across / radius
                z = _split(seen, k, bank, c, count, arcs, radius, spacing, slopes, gain)
                count += arcs - 1
            else:
                log_density, z = _measure_distance(seen, k, mean, covariance, dx, dy, slopes, gain)
                bank.logs[c] += log_density
        if bank.logs[c] > best:
            best, best_z, best_miss = bank.logs[c], z, miss
    return count, best_z, best_miss


@part
def _bend(covariance: Floats, dx: float, dy: float, above: float) -> tuple[float, float]:
    """The deviation across the line from the anchor, and how much that adds to the distance on average."""
    squared = dx**2 + dy**2
    variance = covariance[0, 0]
    if squared > 0:
        variance = (dy**2 * covariance[0, 0] - 2 * dx * dy * covariance[0, 1] + dx**2 * covariance[1, 1]) / squared
    variance = max(variance, 1e-300)
    return np.sqrt(variance), variance / (2 * np.sqrt(squared + above**2 + variance / 4))


@part(inline=False)
def _measure_distance(
    seen: Observed, k: int, mean: Floats, covariance: Floats, dx: float, dy: float, slopes: Floats, gain: Floats
) -> tuple[float, float]:
    """Linearise at (dx, dy) from the anchor. The bend counts as noise, as in a second-order filter."""
    x, y, above = seen.anchors[k, 0], seen.anchors[k, 1], seen.anchors[k, 2]
    distance = max(np.sqrt(dx**2 + dy**2 + above**2), 1e-12)
    bend = _bend(covariance, dx, dy, above)[1]
    along = distance + bend + (dx * (mean[0] - x - dx) + dy * (mean[1] - y - dy)) / distance
    scale = 1 + mean[seen.stretch] if seen.stretch else 1.0
    error = seen.values[k] - scale * along
    for i in range(len(mean)):
        slopes[i] = seen.coefficients[k, i]
        error -= slopes[i] * mean[i]
    slopes[0] += scale * dx / distance
    slopes[1] += scale * dy / distance
    if seen.stretch:
        slopes[seen.stretch] += distance
    return condition(mean, covariance, slopes, error, seen.variances[k] + 2 * bend**2, seen.gate, gain)


@part(inline=False)
def _split(
    seen: Observed,
    k: int,
    bank: Components,
    c: int,
    count: int,
    arcs: int,
    radius: float,
    spacing: float,
    slopes: Floats,
    gain: Floats,
) -> float:
    """Put arcs of a circle round the anchor in the place of component c, and after the `count`; and measure each."""
    x, y = seen.anchors[k, 0], seen.anchors[k, 1]
    middle, length = np.arctan2(bank.means[c, 1] - y, bank.means[c, 0] - x), radius * spacing
    z = 0.0
    for arc in range(arcs - 1, -1, -1):
        place = count + arc - 1 if arc else c
        _copy(bank, c, bank, place)
        mean, covariance = bank.means[place], bank.covariances[place]
        angle = middle + spacing * (arc if arc <= arcs // 2 else arc - arcs)
        cos, sin = np.cos(angle), np.sin(angle)
        # Being on the arc is like a measurement of zero across its middle. Summed over arcs, those densities are flat.
        for i in range(len(mean)):
            slopes[i] = 0.0
        slopes[0], slopes[1] = -sin, cos
        across = cos * (mean[1] - y) - sin * (mean[0] - x)
        on_arc = condition(mean, covariance, slopes, -across, (0.5 * length) ** 2, np.inf, gain)[0]
        log_density, z = _measure_distance(seen, k, mean, covariance, radius * cos, radius * sin, slopes, gain)
        bank.logs[place] += np.log(length) + on_arc + log_density
    return z


@part(inline=False)
def _prune(bank: Components, count: int, negligible: float) -> tuple[int, float]:
    """Make the weights sum to 1, and drop those that are negligible. Returns the new count, and the log of the sum."""
    best, total = bank.logs[0], 0.0
    for c in range(count):
        best = max(best, bank.logs[c])
    kept = 0
    for c in range(count):
        if bank.logs[c] - best > negligible:
            total += np.exp(bank.logs[c] - best)
            if kept < c:
                _copy(bank, c, bank, kept)
            kept += 1
    log_total = best + np.log(total)
    for c in range(kept):
        bank.logs[c] -= log_total
    return kept, log_total


@part(inline=False)
def _merge(bank: Components, count: int, merged: Ints, is_linear: bool) -> int:
    """Merge each component into the first that is like it, unless the model `is_linear`. Returns the new count."""
    kept = 0
    for c in range(count):
        into = kept if is_linear else 0
        while into < kept and _apart(bank, into, c) > _ALIKE:
            into += 1
        merged[c] = into
        if into == kept:
            if kept < c:
                _copy(bank, c, bank, kept)
            kept += 1
        else:
            bank.logs[into] = np.logaddexp(bank.logs[into], bank.logs[c])
            share = np.exp(bank.logs[c] - bank.logs[into])
            mix_into(bank.means[into], bank.covariances[into], share, bank.means[c], bank.covariances[c])
    return kept


@part
def _apart(bank: Components, one: int, other: int) -> float:
    for i in range(2, bank.means.shape[1]):
        variance = bank.covariances[one, i, i] + bank.covariances[other, i, i]
        if (bank.means[one, i] - bank.means[other, i]) ** 2 > _UNLIKE**2 * variance + 1e-150:
            return np.inf
    dx, dy = bank.means[one, 0] - bank.means[other, 0], bank.means[one, 1] - bank.means[other, 1]
    # A little more variance, so that positions which are known along some line still have a distance.
    xx = (bank.covariances[one, 0, 0] + bank.covariances[other, 0, 0]) * (1 + 1e-9) + 1e-150
    xy = bank.covariances[one, 0, 1] + bank.covariances[other, 0, 1]
    yy = (bank.covariances[one, 1, 1] + bank.covariances[other, 1, 1]) * (1 + 1e-9) + 1e-150
    return float((dx**2 * yy - 2 * dx * dy * xy + dy**2 * xx) / max(xx * yy - xy**2, 1e-300))
