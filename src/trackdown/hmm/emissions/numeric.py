"""What the families of numbers share: reading observations, and first guesses."""

from typing import Any

import numpy as np

from trackdown.core import checks
from trackdown.core.arrays import Bools, Floats
from trackdown.core.errors import InputError


def by_state(values: Any, name: str) -> Floats:
    """A finite parameter with a number, or a row of numbers, for each state."""
    array = checks.finite(values, name)
    if array.ndim not in (1, 2) or array.size == 0:
        raise InputError(f"{name} must have shape (states,) or (states, dimensions), not {array.shape}")
    return array


def rows_of(observations: Any, width: int | None) -> Floats:
    """Observations as (steps, width), with NaN for None and for masked entries. An array is not copied."""
    if isinstance(observations, np.ma.MaskedArray):
        observations = np.ma.filled(observations.astype(np.float64), np.nan)
    elif isinstance(observations, list | tuple):
        shape = next((np.shape(row) for row in observations if row is not None), (width or 1,))
        observations = [np.full(shape, np.nan) if row is None else row for row in observations]
    rows = checks.numbers(observations, "observations", copy=None)
    rows = rows[:, None] if rows.ndim == 1 else rows
    if rows.ndim != 2 or (rows.size and width not in (None, rows.shape[1])):
        raise InputError(f"observations must have shape (steps, {width or 'dimensions'}), not {rows.shape}")
    if rows.size and np.inf in (np.fmax.reduce(rows, axis=None), -np.fmin.reduce(rows, axis=None)):
        refuse(rows, np.isinf(rows), "must be finite")
    return rows


def refuse(rows: Floats, faulty: Bools, complaint: str, *, first_step: int = 0) -> None:
    """Name the first `faulty` observation, if there is one."""
    if faulty.any():
        step, column = np.argwhere(faulty)[0]
        raise InputError(f"step {first_step + step}: the observation {rows[step, column]:g} {complaint}")


def centres(rows: Floats, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """k-means centres of a sample of the rows, and the variance of each column."""
    from scipy.cluster.vq import vq

    if np.isnan(rows).all(axis=0).any():
        raise InputError("a column of the observations is missing at every step")
    mean, variance = np.nanmean(rows, axis=0), np.nanvar(rows, axis=0)
    variance = np.where(variance > 0, variance, 1.0)
    points = np.nan_to_num((rows[rng.permutation(len(rows))[:5000]] - mean) / np.sqrt(variance))
    chosen = points[:1]
    while len(chosen) < count:
        gaps = vq(points, chosen)[1] ** 2 + 1e-12
        chosen = np.vstack([chosen, points[rng.choice(len(points), p=gaps / gaps.sum())]])
    # Few rounds, and a little noise, so that restarts differ and no two states start as twins.
    for _ in range(2):
        members = vq(points, chosen)[0] == np.arange(count)[:, None]
        chosen = (members @ points + chosen) / (members.sum(axis=1, keepdims=True) + 1)
    chosen = chosen[np.argsort(chosen[:, 0])] + 0.02 * rng.standard_normal(chosen.shape)
    return mean + chosen * np.sqrt(variance), variance
