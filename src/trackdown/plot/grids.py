"""Values and policies on a grid."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from trackdown.core.errors import InputError
from trackdown.core.reading import inputs
from trackdown.core.reading.results import by_position, places
from trackdown.grid import DIRECTIONS, Grid
from trackdown.mdp import FiniteSolution, Learned, Solution, ValuesLike
from trackdown.plot.style import RAMP, WALL, canvas

_MOST_NUMBERS = 12
_MOST_ARROWS = 40


def grid_values(grid: Grid, values: ValuesLike, *, label: str = "Value", ax: Axes | None = None) -> Axes:
    """One number for each open cell, as colours. A small grid shows the numbers too."""
    grid = Grid.of(grid)
    numbers = inputs.vector(by_position(values, grid.labels), grid.labels, "values")
    ax = grid_canvas(grid, ax)
    image = paint(grid, numbers, label, ax)
    if max(grid.width, grid.height) <= _MOST_NUMBERS:
        for (x, y), number in zip(grid.points, numbers, strict=True):
            ax.text(x, y, f"{number:.3g}", ha="center", va="center", fontsize=9, color=ink_on(image, number))
    return ax


def grid_policy(grid: Grid, solution: Solution | FiniteSolution | Learned, *, ax: Axes | None = None) -> Axes:
    """An arrow for each cell's action, over its value. A terminal cell shows its value; a large grid, some arrows."""
    if not isinstance(solution, Solution | FiniteSolution | Learned):
        raise InputError("arrows need a solver's or a learner's whole result; `evaluate` makes one of any policy")
    names = solution if isinstance(solution, Learned) else solution.mdp
    if list(names.actions) != list(DIRECTIONS):
        raise InputError(f"arrows need the actions {', '.join(DIRECTIONS)}, as `from_grid` makes them")
    grid = Grid.of(grid)
    cells = places(names.states, grid.labels)
    policy = (solution.policy_at(0) if isinstance(solution, FiniteSolution) else solution.policy)[cells]
    values = solution.values[cells]
    values = values[np.arange(len(policy)), policy] if values.ndim == 2 else values
    ax = grid_canvas(grid, ax)
    image = paint(grid, values, "Cost" if getattr(names, "costs", False) else "Value", ax)
    stride = -(-max(grid.width, grid.height) // _MOST_ARROWS)
    shown = (policy >= 0) & (grid.points % stride == stride // 2).all(axis=1)
    steps = 0.55 * stride * np.array(list(DIRECTIONS.values()))[policy[shown]]
    inks = [ink_on(image, value) for value in values[shown]]
    ax.quiver(
        *grid.points[shown].T,
        *steps.T,
        color=inks,
        pivot="middle",
        angles="xy",
        units="xy",
        scale=1,
        width=0.06 * stride,
    )
    for cell in np.flatnonzero(policy < 0)[:200]:
        value = values[cell]
        text = "n/a" if np.isnan(value) else f"{value:+.3g}"
        ax.text(*grid.point(cell), text, ha="center", va="center", weight="bold", color=ink_on(image, value))
    return ax


def grid_canvas(grid: Grid, ax: Axes | None) -> Axes:
    """The given axes, or new ones in the grid's proportions."""
    return canvas(ax, 6.5, float(np.clip(5 * grid.height / grid.width + 0.7, 2.2, 7)))


def paint(grid: Grid, values: ArrayLike, label: str, ax: Axes, *, ramp: str = RAMP) -> AxesImage:
    """Colour the open cells by their values, with a colour bar."""
    if np.shape(values) != (grid.n_cells,):
        raise InputError(f"the grid has {grid.n_cells} open cells, but the values have shape {np.shape(values)}")
    colours = colormaps[ramp].with_extremes(bad=WALL)
    image = ax.imshow(grid.spread(values, walls=np.nan), cmap=colours, interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label=label, shrink=0.8)
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return image


def ink_on(image: AxesImage, value: float) -> str:
    """The colour of text that can be read on a value's colour."""
    return "white" if value <= np.interp(0.55, (0, 1), image.get_clim()) else "black"
