"""The Wumpus's cave, with a belief about its square."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from trackdown.core.display.palette import DISTINCT
from trackdown.core.errors import InputError
from trackdown.grid import Point
from trackdown.plot.grids import grid_canvas, ink_on, paint
from trackdown.plot.style import WALL
from trackdown.wumpus import Percept, believed_squares, readings
from trackdown.wumpus.environments import CaveLike, cave_of
from trackdown.wumpus.percepts import PerceptLike

_MOST_NUMBERS = 16
_MARK: dict[str, Any] = {"markeredgecolor": "black", "linestyle": "", "clip_on": False}


def cave_belief(
    percept: PerceptLike,
    cave: CaveLike | None = None,
    *,
    ahead: bool = True,
    wumpus: Point | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The probability of each square after a percept, with the microphones, the last fix and the best portal.

    Parameters
    ----------
    percept
        A `Percept`, or one as a server writes it.
    cave
        For the latter: the rules, where they are not the edition's.
    ahead
        Show the Wumpus's next square, which is what a portal needs. Otherwise, the one that it is on.
    wumpus
        Its true square, to mark.
    """
    if not isinstance(percept, Percept):
        percept = Percept.from_json(percept, None if cave is None else cave_of(cave))
    elif cave is not None:
        raise InputError("a Percept has its cave already; pass its JSON to read it for another")
    grid = percept.cave.grid
    percent = 100 * believed_squares(percept)[ahead][grid.is_open]
    ax = grid_canvas(grid, ax)
    image = paint(grid, percent, f"{'Next' if ahead else 'Present'} square (%)", ax)
    image.set_clim(0, percent.max())
    ax.set(xlabel="x", ylabel="y", autoscale_on=False)
    if max(grid.width, grid.height) <= _MOST_NUMBERS:
        ax.vlines(np.arange(1, grid.width) - 0.5, -0.5, grid.height - 0.5, color="white", linewidth=0.4, alpha=0.4)
        ax.hlines(np.arange(1, grid.height) - 0.5, -0.5, grid.width - 0.5, color="white", linewidth=0.4, alpha=0.4)
        for (x, y), number in zip(grid.points[percent >= 0.5], percent[percent >= 0.5], strict=True):
            ax.text(x, y, f"{number:.0f}", ha="center", va="center", fontsize=9, color=ink_on(image, number))

    # Each kind of mark has a corner of its own, so that none hides another, or a number.
    size = float(np.clip(90 / max(grid.width, grid.height), 4, 8))
    if percept.cave.microphones:
        x, y = np.transpose(percept.cave.microphones)
        ax.plot(x - 0.3, y - 0.3, "^", color="white", markersize=size, label="Microphone", **_MARK)
    for name, columns in ("GPS", readings.GPS), ("Tracker", readings.TRACKER):
        x, y = percept.readings[-1, columns]
        if not np.isnan(x):
            # A fix is drawn no further out than the cave's edge, so one that is far out needs its numbers.
            is_near = -1 <= x <= grid.width and -1 <= y <= grid.height
            label = f"{name} fix" if is_near else f"{name} fix: {x:.0f},{y:.0f}"
            x, y = np.clip([x + 0.3, y - 0.3], -0.62, [grid.width - 0.38, grid.height - 0.38])
            ax.plot(x, y, "X" if name == "GPS" else "P", color=DISTINCT[1], markersize=size, label=label, **_MARK)
    if percept.cave.walls:
        ax.plot([], [], "s", color=WALL, markersize=size, label="Wall", **_MARK)
    if wumpus is not None:
        x, y = grid.point(grid.cell(wumpus))
        ax.plot(x + 0.3, y + 0.3, "o", color=DISTINCT[6], markersize=size, label="Wumpus", **_MARK)
    if ahead:
        x, y = grid.point(int(percent.argmax()))
        label = f"Best portal: {x},{y}"
        ax.add_patch(
            Rectangle((x - 0.5, y - 0.5), 1, 1, fill=False, color="red", linewidth=2, label=label, clip_on=False)
        )
    if ax.get_legend_handles_labels()[0]:
        ax.legend(
            loc="lower center", bbox_to_anchor=(0.5, 1.02), ncols=4, frameon=False, columnspacing=1, handletextpad=0.4
        )
    return ax
