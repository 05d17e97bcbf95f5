"""First guesses for fitting, from a little k-means that outliers do not blind."""

import numpy as np

from trackdown.core.arrays import Floats, Ints
from trackdown.core.errors import InputError

_SAMPLE = 5000
_LARGEST = 1e100  # Squares of larger readings, over a small variance, would overflow.
_OUTLYING = 30  # In units of the bulk's spread.


def centres(rows: Floats, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """k-means centres of a sample of the rows, and for each column a variance that suits a state around one."""
    from scipy.spatial.distance import cdist

    points, middle, unit = _standardised(rows, rng)
    # A state for each outlier may leave too few for the bulk, so some starts pay them no heed.
    if np.abs(points).max() > _OUTLYING and rng.random() < 0.5:
        points = points.clip(-3, 3)
    chosen = points[:1]
    while len(chosen) < count:
        gaps = cdist(chosen, points, "sqeuclidean").min(axis=0) + 1e-30
        chosen = np.vstack([chosen, points[rng.choice(len(points), p=gaps / gaps.sum())]])
    # Few rounds, and a little noise, so that restarts differ and no two states start as twins.
    for _ in range(2):
        nearest = cdist(chosen, points, "sqeuclidean").argmin(axis=0)
        members = nearest == np.arange(count)[:, None]
        chosen = (members @ points + chosen) / (members.sum(axis=1, keepdims=True) + 1)
    # Broad states move freely, but ones far broader than the clusters could not tell them apart.
    overall, within = points.var(axis=0), np.mean((points - chosen[nearest]) ** 2, axis=0)
    variance = np.where(within > 1e-25 * overall, np.minimum(overall / count, 4 * count * within), overall / count)
    variance = np.where(variance > 0, variance, 1.0)
    chosen = chosen[np.argsort(chosen[:, 0])] + 0.03 * np.sqrt(variance) * rng.standard_normal(chosen.shape)
    return middle + chosen * unit, variance * unit**2


def memberships(rows: Floats, count: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """A sample of the rows, which have no NaN, and how much each belongs to each of `count` overlapping clusters."""
    means, variance = centres(rows, count, rng)
    picked = rng.permutation(len(rows))[:_SAMPLE]
    logs = -0.5 * ((rows[picked, None] - means) ** 2 / variance).sum(axis=2)
    # Every cluster gets a little of every row, so that none starts on a single value.
    weights = np.exp(logs - logs.max(axis=1, keepdims=True)) + 10 ** rng.uniform(-4, -1, count)
    return picked, weights / weights.sum(axis=1, keepdims=True)


def grouped(logs: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Clusters in `count` groups of one size, a row for each, from their log-densities at each step.

    A group gathers the clusters that follow each other in time more often than chance would have it.
    """
    size = logs.shape[1]
    nearest = logs.argmax(axis=1)[np.ptp(logs, axis=1) > 0]
    pairs = np.bincount(nearest[:-1] * size + nearest[1:], minlength=size**2).reshape(size, size) + 0.5
    pairs = pairs + pairs.T
    affinity = pairs / np.outer(pairs.sum(axis=0), pairs.sum(axis=0))
    left, groups = rng.permutation(size).tolist(), []
    for _ in range(count):
        group = [left.pop()]
        while len(group) < size // count:
            group.append(left.pop(affinity[group][:, left].sum(axis=0).argmax()))
        groups.append(sorted(group))
    return np.array(sorted(groups))


def _standardised(rows: Floats, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """A shuffled sample with the extremes in it, about its median and in units of its bulk's spread, and those two."""
    missing = np.isnan(rows)
    if missing.any():
        if missing.all(axis=0).any():
            raise InputError("a column of the observations is missing at every step")
        rows = rows[~missing.all(axis=1)]
    if (largest := np.nanmax(np.abs(rows))) > _LARGEST:
        raise InputError(
            f"an observation of size {largest:g} is too large to fit (the limit is {_LARGEST:g}); "
            "mark a placeholder as missing"
        )
    picked = rng.permutation(len(rows))[:_SAMPLE]
    if len(picked) < len(rows):
        extremes = np.setdiff1d([np.nanargmin(rows, axis=0), np.nanargmax(rows, axis=0)], picked)
        picked = np.concatenate([picked, extremes])
    sample = rows.take(picked, axis=0)
    middle, unit = np.transpose([_middle_and_spread(column) for column in sample.T])
    points = (sample - middle) / unit
    points[np.isnan(points)] = 0
    return points, middle, unit


def _middle_and_spread(column: Floats) -> tuple[float, float]:
    known = np.sort(column[~np.isnan(column)])
    places = np.array([0.1, 0.5, 0.9]) * (len(known) - 1)
    low, middle, high = np.interp(places, np.arange(len(known)), known)
    return middle, (high - low) / 2.5 or float(known.std()) or 1.0
