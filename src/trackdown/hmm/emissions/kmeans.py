"""First guesses for fitting, from a little k-means that outliers do not blind."""

import numpy as np

from trackdown.core.arrays import Floats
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
        gaps = cdist(points, chosen, "sqeuclidean").min(axis=1) + 1e-30
        chosen = np.vstack([chosen, points[rng.choice(len(points), p=gaps / gaps.sum())]])
    # Few rounds, and a little noise, so that restarts differ and no two states start as twins.
    for _ in range(2):
        nearest = cdist(points, chosen, "sqeuclidean").argmin(axis=1)
        members = nearest == np.arange(count)[:, None]
        chosen = (members @ points + chosen) / (members.sum(axis=1, keepdims=True) + 1)
    # Broad states move freely, but ones far broader than the clusters could not tell them apart.
    overall, within = points.var(axis=0), np.mean((points - chosen[nearest]) ** 2, axis=0)
    variance = np.where(within > 1e-25 * overall, np.minimum(overall / count, 4 * count * within), overall / count)
    variance = np.where(variance > 0, variance, 1.0)
    chosen = chosen[np.argsort(chosen[:, 0])] + 0.03 * np.sqrt(variance) * rng.standard_normal(chosen.shape)
    return middle + chosen * unit, variance * unit**2


def _standardised(rows: Floats, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """A shuffled sample with the extremes in it, about its median and in units of its bulk's spread, and those two."""
    known = ~np.isnan(rows)
    if not known.any(axis=0).all():
        raise InputError("a column of the observations is missing at every step")
    if (largest := np.nanmax(np.abs(rows))) > _LARGEST:
        raise InputError(f"an observation of size {largest:g} is too large to fit; mark a placeholder as missing")
    rows = rows[known.any(axis=1)]
    picked = rng.permutation(len(rows))[:_SAMPLE]
    extremes = np.setdiff1d([np.nanargmin(rows, axis=0), np.nanargmax(rows, axis=0)], picked)
    sample = rows[np.concatenate([picked, extremes])]
    low, middle, high = np.nanquantile(sample, [0.1, 0.5, 0.9], axis=0)
    unit = np.where(high > low, (high - low) / 2.5, np.nanstd(sample, axis=0))
    unit = np.where(unit > 0, unit, 1.0)
    return np.nan_to_num((sample - middle) / unit), middle, unit
