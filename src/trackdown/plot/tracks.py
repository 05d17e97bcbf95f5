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
from trackdown.core.errors import InputError
from trackdown.core.running.progress import Progress, silent
from trackdown.plot.style import WALL, canvas, colours, literal, side_legend

if TYPE_CHECKING:
    from pandas import DataFrame

    from trackdown.tracking import Site

_MOST_FRAMES = 150


def track_on_plan(site: "Site", track: "DataFrame", *, ax: Axes | None = None) -> Axes:
    """Each target's positions with some of their 90% circles, and the true ones if the log had them."""
    track = _checked(track)
    ax = _plan(site, track, canvas(ax, *_size(site)))
    for name, rows, colour in _targets(track):
        explains = "target" not in track
        for index, row in enumerate(rows.iloc[:: 1 + len(rows) // 25].itertuples()):
            label = "90% radius" if explains and not index else None
            ax.add_patch(Circle((row.x, row.y), row.radius, color=colour, alpha=0.13, linewidth=0, label=label))
        known = len(rows) - int(rows["forecast"].sum() if "forecast" in rows else 0)
        ax.plot(rows["x"].iloc[:known], rows["y"].iloc[:known], color=colour, label=name)
        ax.plot(rows["x"].iloc[0], rows["y"].iloc[0], "o", color=colour, label="Start" if explains else None)
        if known < len(rows):
            ahead = rows.iloc[known - 1 :]
            ax.plot(ahead["x"], ahead["y"], ":", color=colour, label="Forecast" if explains else None)
    side_legend(ax)
    return ax


def track_frames(site: "Site", track: "DataFrame", *, progress: Progress = silent) -> Iterator[Array]:
    """Up to 150 pictures of the track as it unfolds, for `save_gif`."""
    track = _checked(track)
    track = track.assign(moment=_moments(track))
    figure = Figure(_size(site), dpi=80, layout="compressed")
    surface = FigureCanvasAgg(figure)
    ax = _plan(site, track, figure.subplots())
    drawn = []
    for name, rows, colour in _targets(track):
        hidden = "_" * ("target" in track)
        circles = {"": Circle((0, 0), 0, color=colour, alpha=0.35, label=f"{hidden}90% radius")}
        if "forecast_x" in track:
            circles["forecast_"] = Circle((0, 0), 0, color=colour, fill=False, linestyle=":", label=f"{hidden}Forecast")
        drawn.append((rows, ax.plot([], [], color=colour, label=name)[0], circles))
        for circle in circles.values():
            ax.add_patch(circle)
    side_legend(ax)
    times = track.drop_duplicates("moment").sort_values("moment")
    times = times.iloc[np.unique(np.linspace(0, len(times) - 1, _MOST_FRAMES).astype(int))]
    title = ax.set_title(" ", loc="left")
    moving = [title, *(artist for _, line, circles in drawn for artist in (*circles.values(), line))]
    surface.draw()
    # Only what moves is drawn again, since the plan is most of the work.
    ground = surface.copy_from_bbox(figure.bbox)
    for number, (time, moment) in enumerate(zip(times["time"], times["moment"], strict=True)):
        progress("Drawing", number, len(times))
        for rows, line, circles in drawn:
            if len(past := rows[rows["moment"] <= moment]):
                line.set_data(past["x"], past["y"])
                for kind, circle in circles.items():
                    x, y, radius = (past[kind + column].iloc[-1] for column in ("x", "y", "radius"))
                    circle.set(center=(x, y), radius=radius)
        title.set_text(f"Time {round(time, 3) if isinstance(time, float) else time}")
        surface.restore_region(ground)
        for artist in moving:
            ax.draw_artist(artist)
        yield np.array(surface.buffer_rgba())[..., :3]


def _checked(track: "DataFrame") -> "DataFrame":
    if not hasattr(track, "iloc") or not {"time", "x", "y", "radius"} <= set(track) or not len(track):
        raise InputError("a track is a data frame with rows of time, x, y and radius, such as `tracking.track` returns")
    return track


def _moments(track: "DataFrame") -> Any:
    """Times that can be compared. Times of day are text, and may run on past midnight."""
    if track["time"].dtype.kind != "O" or not track["time"].astype(str).str.match(r"\d\d:\d\d:").all():
        return track["time"]
    import pandas as pd

    seconds = pd.to_timedelta(track["time"]).dt.total_seconds().to_numpy()
    return np.unwrap(seconds, period=86_400)


def _size(site: "Site") -> tuple[float, float]:
    return 8, float(np.clip(6 * site.plan.grid.height / site.plan.grid.width + 0.9, 2.5, 8))


def _plan(site: "Site", track: "DataFrame", ax: Axes) -> Axes:
    left, right, top, bottom = site.plan.extent
    ax.imshow(
        site.plan.grid.is_open, cmap=ListedColormap([WALL, "white"]), vmin=0, vmax=1, extent=(left, right, bottom, top)
    )
    placed = np.reshape([(sensor.x, sensor.y) for sensor in site.sensors if sensor.kind != "fix"], (-1, 2))
    ax.plot(*placed.T, "^", color="#444444", label="Sensor" if len(placed) else None)
    for index, truth in enumerate(getattr(track.attrs.get("score"), "true_paths", ())):
        ax.plot(*truth.T, "--", color="black", linewidth=1, label=None if index else "Truth")
    ax.set(xlim=(left, right), ylim=(bottom, top), xlabel="x (m)", ylabel="y (m)")
    return ax


def _targets(track: "DataFrame") -> list[tuple[str, Any, str]]:
    groups = list(track.groupby("target")) if "target" in track else [("Track", track)]
    return [(literal(name), rows, colour) for (name, rows), colour in zip(groups, colours(len(groups)), strict=True)]
