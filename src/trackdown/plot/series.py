"""Beliefs and decoded states over time."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from trackdown.core.arrays import Array
from trackdown.core.errors import InputError
from trackdown.hmm import Decoding, Posterior
from trackdown.plot.style import RAMP, canvas, colours, literal, side_legend

_MOST_BANDS = 8


def beliefs(posterior: Posterior, *, times: ArrayLike | None = None, ax: Axes | None = None) -> Axes:
    """Each state's probability over time: as stacked bands, or as a heat map beyond eight states."""
    ax, (steps, count) = canvas(ax), posterior.beliefs.shape
    x = _times(times, steps)
    if count <= _MOST_BANDS:
        ax.stackplot(
            x, posterior.beliefs.T, labels=list(map(literal, posterior.states)), colors=colours(count), step="mid"
        )
        ax.set(ylim=(0, 1), ylabel="Probability")
        side_legend(ax, "State")
    else:
        mesh = ax.pcolormesh(x, np.arange(count), posterior.beliefs.T, cmap=RAMP, vmin=0, rasterized=True)
        ax.figure.colorbar(mesh, ax=ax, label="Probability")
        ax.set(ylabel="State")
    ax.margins(x=0)
    ax.set(xlabel="Step" if times is None else "")
    return ax


def decoded(
    observations: ArrayLike, decoding: Decoding, *, times: ArrayLike | None = None, ax: Axes | None = None
) -> Axes:
    """The observations, on a ground that is coloured by the decoded state."""
    ax = canvas(ax)
    values = np.asarray(observations)
    path = decoding.path
    if values.dtype.names or values.ndim == 0:
        raise InputError("give the observations of one sensor, such as observations['heat']")
    if len(values) != len(path):
        raise InputError(f"there are {len(values)} observations, but the path has {len(path)} steps")
    x, visited = _times(times, len(path)), np.unique(path)
    # Each step's ground reaches halfway to its neighbours.
    edges = np.concatenate([x[:1], np.repeat(x[:-1] + np.diff(x) / 2, 2), x[-1:]])
    palette = colours(len(decoding.states))
    for state in visited:
        ax.fill_between(
            edges, 0, 1, where=np.repeat(path == state, 2).tolist(), color=palette[state], alpha=0.45, linewidth=0,
            transform=ax.get_xaxis_transform(), label=literal(decoding.states[state]),
        )  # fmt: skip
    ax.plot(x, values, ".-", color="black", linewidth=0.8, markersize=3)
    if len(visited) <= 2 * _MOST_BANDS:
        side_legend(ax, "State")
    ax.margins(x=0)
    ax.set(xlabel="Step" if times is None else "", ylabel="Observation")
    return ax


def _times(times: ArrayLike | None, steps: int) -> Array:
    x = np.arange(steps) if times is None else np.asarray(times)
    if x.shape != (steps,):
        raise InputError(f"times must have shape ({steps},), not {x.shape}")
    return x
