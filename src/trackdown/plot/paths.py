"""Search: a trip on its map, and the cost of one trial after another."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from trackdown.core.arrays import Array
from trackdown.core.display.palette import DISTINCT
from trackdown.core.errors import InputError
from trackdown.core.reading import checks
from trackdown.grid import Grid, Point, read_table
from trackdown.plot.grids import grid_canvas, paint
from trackdown.plot.style import WALL, canvas


def grid_path(
    grid: Grid,
    path: Sequence[Point],
    *,
    goal: Point | None = None,
    learned: ArrayLike | None = None,
    costs: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A path, over how much the heuristic of each open cell was raised; or else over a table of the cells' costs.

    Give the `goal` if the path may stop short of it.
    """
    grid = Grid.of(grid)
    ax = grid_canvas(grid, ax)
    points = _points(grid, path)
    if learned is not None and np.ndim(learned) == 2:
        learned = read_table(learned, "learned", grid.is_open.shape)[grid.is_open]
    if learned is not None and np.any(learned):
        paint(grid, np.where(np.isfinite(learned), learned, np.nan), "Heuristic raised by", ax, ramp="Blues")
    elif costs is not None:
        paint(grid, read_table(costs, "costs", grid.is_open.shape)[grid.is_open], "Cost", ax, ramp="Greens")
    else:
        ax.imshow(grid.is_open, cmap=ListedColormap([WALL, "white"]), vmin=0, vmax=1, interpolation="nearest")
    if len(points):
        # A learning agent can cross a cell thousands of times, and each step needs drawing only once.
        steps = np.unique(np.hstack([points[:-1], points[1:]]).reshape(-1, 2, 2), axis=0).astype(np.float64)
        line = np.concatenate([steps, np.full((len(steps), 1, 2), np.nan)], axis=1).reshape(-1, 2)
        ax.plot(*line.T, color=DISTINCT[5], linewidth=1.3 if len(steps) < 2000 else 0.3, label="Path")
        ax.plot(*points[0], "o", color="black", markerfacecolor="white", label="Start")
        end = points[-1] if goal is None else _points(grid, [goal])[0]
        ax.plot(*end, "*", color="black", markerfacecolor=DISTINCT[6], markersize=13, label="Goal")
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    return ax


def _points(grid: Grid, path: Any) -> Array:
    """A path as (steps, 2) numbers, all of them on open cells, which a path from another map is not."""
    labelled = {"x", "y"} <= set(getattr(path, "columns", ()))
    points = checks.finite(path[["x", "y"]] if labelled else path, "the path")
    if len(points) and points.shape[1:] != (2,):
        raise InputError(f"the path must be a list of points (x, y), but has shape {points.shape}")
    for x, y in points[grid.cells_at(*points.reshape(-1, 2).round().clip(-1, 2**30).astype(np.intp).T) < 0][:1]:
        raise InputError(f"the path's point ({x:g}, {y:g}) is not an open cell of this map")
    return points


def trial_costs(costs: Sequence[float], *, optimal: float | None = None, ax: Axes | None = None) -> Axes:
    """The cost of each trial, on a logarithmic scale."""
    if not len(costs):
        raise InputError("there are no trials to draw")
    ax = canvas(ax, 6.5, 3.5)
    ax.plot(
        np.arange(1, len(costs) + 1),
        costs,
        ".-" if len(costs) < 100 else "-",
        color=DISTINCT[0],
        linewidth=0.8,
        label="Trip",
    )
    if optimal:
        ax.axhline(optimal, color=DISTINCT[5], linestyle="--", label="Optimal")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="Trial", ylabel="Cost", yscale="log" if min(costs) > 0 else "linear")
    ax.yaxis.set_major_formatter("{x:,g}")
    ax.yaxis.set_minor_formatter("{x:,g}" if max(costs) < 10 * min(costs) else "")
    ax.legend(frameon=False)
    return ax
