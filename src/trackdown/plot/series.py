"""Beliefs and decoded states over time."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from trackdown.core.arrays import Array
from trackdown.core.errors import InputError
from trackdown.hmm import Decoding, Posterior
from trackdown.plot.style import RAMP, canvas, colours, literal, side_legend

_MOST_BANDS = 8
_MOST_COLUMNS = 2000


def beliefs(posterior: Posterior, *, times: ArrayLike | None = None, ax: Axes | None = None) -> Axes:
    """Each state's probability over time: as stacked bands, or as a heat map beyond eight states."""
    ax = canvas(ax)
    steps, count = posterior.beliefs.shape
    x, firsts = _times(times, steps), _columns(steps)
    shares = np.add.reduceat(posterior.beliefs, firsts) / np.diff(firsts, append=steps)[:, None]
    edges = _edges(x, firsts)
    if count <= _MOST_BANDS:
        labels = list(map(literal, posterior.states))
        ax.stackplot(edges, np.vstack([shares, shares[-1]]).T, labels=labels, colors=colours(count), step="post")
        ax.set(ylim=(0, 1), ylabel="Probability")
        side_legend(ax, "State")
    else:
        mesh = ax.pcolormesh(edges, np.arange(count + 1) - 0.5, shares.T, cmap=RAMP, vmin=0, rasterized=True)
        ax.figure.colorbar(mesh, ax=ax, label="Probability")
        ax.set(ylabel="State")
    _label_time(ax, x, given=times is not None)
    return ax


def decoded(
    observations: ArrayLike, decoding: Decoding, *, times: ArrayLike | None = None, ax: Axes | None = None
) -> Axes:
    """The observations, on a ground that is coloured by the decoded state."""
    ax = canvas(ax)
    path = decoding.path
    values = decoding.aligned(observations)
    if values.dtype.names:
        raise InputError("give the observations of one sensor, such as observations['heat']")
    x, visited = _times(times, len(path)), np.unique(path)
    firsts = _columns(len(path))
    edges = np.repeat(_edges(x, firsts), 2)[1:-1]
    palette = colours(len(decoding.states))
    for state in visited:
        shown = np.repeat(path[firsts] == state, 2).tolist()
        ax.fill_between(
            edges, 0, 1, where=shown, color=palette[state], alpha=0.45, linewidth=0,
            transform=ax.get_xaxis_transform(), label=literal(decoding.states[state]),
        )  # fmt: skip
    if len(firsts) < len(path) and values.dtype.kind in "iuf":
        # A column's least and greatest value look the same as all of them.
        extremes = np.stack([pick.reduceat(values, firsts) for pick in (np.fmin, np.fmax)], axis=1)
        ax.plot(np.repeat(x[firsts], 2), extremes.reshape(-1, *values.shape[1:]), color="black", linewidth=0.4)
    else:
        if values.dtype == object and any(isinstance(value, str) for value in values):
            seen = np.array([value is not None for value in values])
            x_seen, values = x[seen], values[seen].astype(str)
        else:
            x_seen = x
        ax.plot(x_seen, values, ".-", color="black", linewidth=0.8, markersize=3)
    if len(visited) <= 2 * _MOST_BANDS:
        side_legend(ax, "State")
    _label_time(ax, x, given=times is not None)
    ax.set(ylabel="Observation")
    return ax


def _columns(steps: int) -> Array:
    """The first step of each column. A long series has more steps than a picture has pixels."""
    return np.arange(0, steps, -(-steps // _MOST_COLUMNS))


def _edges(x: Array, firsts: Array) -> Array:
    """Where each column begins, and the last one ends. A step reaches halfway to its neighbours."""
    halves = np.diff(x) / 2 if len(x) > 1 else np.array([np.timedelta64(1, "s") if x.dtype.kind == "M" else 0.5])
    return np.append((x - np.append(halves[0], halves)[: len(x)])[firsts], x[-1] + halves[-1])


def _times(times: ArrayLike | None, steps: int) -> Array:
    x = np.arange(steps) if times is None else np.asarray(times)
    if x.shape != (steps,):
        raise InputError(f"times must have shape ({steps},), not {x.shape}")
    return x.astype("datetime64[us]") if x.dtype.kind == "M" else x


def _label_time(ax: Axes, x: Array, *, given: bool) -> None:
    ax.margins(x=0)
    if x.dtype.kind == "M":
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    elif not given:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        ax.set(xlabel="Step")
