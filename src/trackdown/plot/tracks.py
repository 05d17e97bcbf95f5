"""A track on its floor plan."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from trackdown.core.arrays import Array
from trackdown.plot.style import WALL, canvas, colours, literal, side_legend

if TYPE_CHECKING:
    from trackdown.tracking import Site

_MOST_FRAMES = 150


def track_on_plan(site: "Site", track: Any, *, ax: Axes | None = None) -> Axes:
    """Each target's positions with some of their 90% circles, and the true ones if the log had them."""
    ax = _plan(site, canvas(ax, *_size(site)))
    for index, truth in enumerate(getattr(track.attrs.get("score"), "true_paths", ())):
        ax.plot(*truth.T, "--", color="black", linewidth=1, label=None if index else "Truth")
    for name, rows, colour in _targets(track):
        for index, row in enumerate(rows.iloc[:: 1 + len(rows) // 25].itertuples()):
            label = None if index or "target" in track else "90% radius"
            ax.add_patch(Circle((row.x, row.y), row.radius, color=colour, alpha=0.13, linewidth=0, label=label))
        ax.plot(rows["x"], rows["y"], color=colour, marker="o", markevery=[0], label=name)
    side_legend(ax)
    return ax


def track_frames(site: "Site", track: Any) -> Iterator[Array]:
    """Up to 150 pictures of the track as it unfolds, for `save_gif`."""
    figure = Figure(_size(site), dpi=80, layout="constrained")
    surface, ax, drawn = FigureCanvasAgg(figure), _plan(site, figure.subplots()), []
    for name, rows, colour in _targets(track):
        drawn.append((rows, ax.plot([], [], color=colour, label=name)[0], Circle((0, 0), 0, color=colour, alpha=0.35)))
        ax.add_patch(drawn[-1][2])
    side_legend(ax)
    times = track["time"].drop_duplicates().sort_values()
    for time in times.iloc[np.unique(np.linspace(0, len(times) - 1, _MOST_FRAMES).astype(int))]:
        for rows, line, circle in drawn:
            if len(past := rows[rows["time"] <= time]):
                line.set_data(past["x"], past["y"])
                circle.set(center=tuple(past[["x", "y"]].iloc[-1]), radius=past["radius"].iloc[-1])
        ax.set_title(f"Time {time}", loc="left")
        surface.draw()
        figure.set_layout_engine("none")
        yield np.array(surface.buffer_rgba())[..., :3]


def _size(site: "Site") -> tuple[float, float]:
    return 8, float(np.clip(6 * site.plan.grid.height / site.plan.grid.width + 0.9, 2.5, 8))


def _plan(site: "Site", ax: Axes) -> Axes:
    left, right, top, bottom = site.plan.extent
    ax.imshow(
        site.plan.grid.is_open, cmap=ListedColormap([WALL, "white"]), vmin=0, vmax=1, extent=(left, right, bottom, top)
    )
    placed = np.reshape([(sensor.x, sensor.y) for sensor in site.sensors if sensor.kind != "fix"], (-1, 2))
    ax.plot(*placed.T, "^", color="#444444", label="Sensor" if len(placed) else None)
    ax.set(xlim=(left, right), ylim=(bottom, top), xlabel="x (m)", ylabel="y (m)")
    return ax


def _targets(track: Any) -> list[tuple[str, Any, str]]:
    groups = list(track.groupby("target")) if "target" in track else [("Track", track)]
    return [(literal(name), rows, colour) for (name, rows), colour in zip(groups, colours(len(groups)), strict=True)]
