"""A track on its floor plan or in open space, or as a timeline of rooms."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle

from trackdown.core.arrays import Array
from trackdown.core.errors import InputError
from trackdown.core.running.progress import Progress, silent
from trackdown.plot.floors import draw_plan, draw_sensors, sensor_places
from trackdown.plot.style import canvas, colours, literal, side_legend

if TYPE_CHECKING:
    from pandas import DataFrame

    from trackdown.tracking import Site

_MOST_FRAMES = 150
_MOST_NAMES = 20
_DAY = 86_400


def track_on_plan(site: "Site", track: "DataFrame", *, ax: Axes | None = None, floor: str | None = None) -> Axes:
    """Each target's positions with some of their 90% circles, and the true ones if the log had them.

    Each floor gets a panel, unless `floor` names one. A track that has rooms and no positions is drawn as a timeline.
    """
    if _has(track, "time", "room", "room_probability") and not _has(track, "x"):
        return _timeline(track, ax)
    view = _View.of(site, track, floor)
    if ax is None:
        from matplotlib import pyplot

        panels = view.panels(pyplot.figure(figsize=view.size, layout="compressed"))
    elif len(view.floors) > 1:
        raise InputError(f"one axes can show one floor; say which of {view.floors} with floor=")
    else:
        panels = [ax]
    explains = "target" not in track
    for panel, level in zip(panels, view.floors, strict=True):
        _draw_ground(panel, site, track, view, level)
        for name, rows, colour in _targets(track):
            _draw_target(panel, _on_floor(rows, level), name, colour, explains=explains)
    view.legend(panels)
    return panels[0]


def _draw_target(ax: Axes, rows: "DataFrame", name: str, colour: str, *, explains: bool) -> None:
    placed: Any = rows.dropna(subset="x")
    for row in placed.iloc[:: 1 + len(rows) // 25].itertuples():
        label = "90% radius" if explains else None
        ax.add_patch(Circle((row.x, row.y), row.radius, color=colour, alpha=0.13, linewidth=0, label=label))
    known = len(rows) - int(rows["forecast"].sum() if "forecast" in rows else 0)
    ax.plot(rows["x"].iloc[:known], rows["y"].iloc[:known], color=colour, label=name)
    ax.plot(rows["x"].iloc[0], rows["y"].iloc[0], "o", color=colour, label="Start" if explains else None)
    if known < len(rows):
        ahead = rows.iloc[known - 1 :]
        ax.plot(ahead["x"], ahead["y"], ":", color=colour, label="Forecast" if explains else None)


class _Moving(NamedTuple):
    """What an animation redraws for one target on one floor. The circles go by the prefix of their columns."""

    rows: "DataFrame"
    line: Line2D
    circles: dict[str, Circle]

    @classmethod
    def on(cls, ax: Axes, rows: "DataFrame", name: str, colour: str) -> "_Moving":
        hidden = "_" * ("target" in rows)
        circles = {"": Circle((0, 0), 0, color=colour, alpha=0.35, label=f"{hidden}90% radius")}
        if "forecast_x" in rows:
            circles["forecast_"] = Circle((0, 0), 0, color=colour, fill=False, linestyle=":", label=f"{hidden}Forecast")
        line = ax.plot([], [], color=colour, label=name)[0]
        for circle in circles.values():
            ax.add_patch(circle)
        return cls(rows, line, circles)

    def advance(self, moment: Any) -> None:
        if len(past := self.rows[self.rows["moment"] <= moment]):
            self.line.set_data(past["x"], past["y"])
            for kind, circle in self.circles.items():
                x, y, radius = (past[kind + column].iloc[-1] for column in ("x", "y", "radius"))
                circle.set(center=(x, y), radius=radius, visible=bool(np.isfinite(x)))


def track_frames(site: "Site", track: "DataFrame", *, progress: Progress = silent) -> Iterator[Array]:
    """Up to 150 pictures of the track as it unfolds, for `save_gif`."""
    view = _View.of(site, track, None)
    track = track.assign(moment=_moments(track))
    figure = Figure(view.size, dpi=80, layout="compressed")
    surface = FigureCanvasAgg(figure)
    panels, drawn = view.panels(figure), []
    for ax, level in zip(panels, view.floors, strict=True):
        _draw_ground(ax, site, track, view, level)
        drawn += [_Moving.on(ax, _on_floor(rows, level), name, colour) for name, rows, colour in _targets(track)]
    view.legend(panels)
    times = track.drop_duplicates("moment").sort_values("moment")
    times = times.iloc[np.unique(np.linspace(0, len(times) - 1, _MOST_FRAMES).astype(int))]
    title = panels[0].set_title(" ", loc="left")
    moving = [title, *(artist for each in drawn for artist in (*each.circles.values(), each.line))]
    surface.draw()
    # Only what moves is drawn again, since the plan is most of the work.
    ground = surface.copy_from_bbox(figure.bbox)
    for number, (time, moment) in enumerate(zip(times["time"], times["moment"], strict=True)):
        progress("Drawing", number, len(times))
        for each in drawn:
            each.advance(moment)
        title.set_text(f"Time {round(time, 3) if isinstance(time, float) else time}")
        surface.restore_region(ground)
        for artist in moving:
            figure.draw_artist(artist)
        yield np.array(surface.buffer_rgba())[..., :3]


class _View(NamedTuple):
    """What is shown: the least and greatest x and y, and the floors, of which a site with only one has None."""

    extent: tuple[float, float, float, float]
    floors: tuple[str | None, ...]

    @classmethod
    def of(cls, site: "Site", track: "DataFrame", floor: str | None) -> "_View":
        if not _has(track, "time", "x", "y", "radius"):
            raise InputError("this needs a track with rows of time, x, y and radius, such as `tracking.track` returns")
        floors = site.plan.floors if site.plan else tuple(sorted(set(map(str, track.get("floor", ())))))
        if floor is not None and str(floor) not in floors:
            raise InputError(f"there is no floor {floor!r}; the floors are {floors}")
        if len(floors) > 1 and "floor" not in track:
            raise InputError("the site has several floors, and the track has no column floor")
        shown = (None,) if len(floors) < 2 else floors if floor is None else (str(floor),)
        if site.plan:
            return cls(site.plan.extent, shown)
        points = np.concatenate([track[["x", "y"]].dropna().to_numpy(), sensor_places(site), *_true_paths(track)])
        low, high = (points.min(axis=0), points.max(axis=0)) if len(points) else np.zeros((2, 2))
        margin = max(0.08 * (high - low).max(), 1)
        return cls((low[0] - margin, high[0] + margin, low[1] - margin, high[1] + margin), shown)

    @property
    def _shape(self) -> float:
        left, right, low, high = self.extent
        return (high - low) / (right - left)

    @property
    def _layout(self) -> tuple[int, int]:
        """The rows and columns of panels that come nearest to the shape of a screen."""
        count = len(self.floors)
        columns = int(np.clip(np.rint(np.sqrt(1.6 * count * self._shape)), 1, count))
        return -(-count // columns), columns

    @property
    def size(self) -> tuple[float, float]:
        rows, columns = self._layout
        width = 6 if columns == 1 else 10
        return width + 2, float(np.clip(rows * (width / columns * self._shape + 0.9), 2.5, 8 if rows == 1 else 14))

    def panels(self, figure: Figure) -> list[Axes]:
        return [figure.add_subplot(*self._layout, index + 1) for index in range(len(self.floors))]

    def legend(self, panels: list[Axes]) -> None:
        """One for all panels, beside the first row."""
        entries = {name: handle for ax in panels for handle, name in zip(*ax.get_legend_handles_labels(), strict=True)}
        side_legend(panels[min(self._layout[1], len(panels)) - 1], entries=entries)


def _draw_ground(ax: Axes, site: "Site", track: "DataFrame", view: _View, floor: str | None) -> None:
    if site.plan:
        draw_plan(ax, site.plan, 0 if floor is None else site.plan.floors.index(floor))
    draw_sensors(ax, sensor_places(site, floor))
    if floor is None:
        for truth in _true_paths(track):
            ax.plot(*truth.T, "--", color="black", linewidth=1, label="Truth")
    else:
        ax.set_title(f"Floor {literal(floor)}", loc="right")
    left, right, low, high = view.extent
    ylim = (high, low) if site.plan and not site.plan.y_up else (low, high)
    ax.set(xlim=(left, right), ylim=ylim, xlabel="x (m)", ylabel="y (m)", aspect="equal")


def _timeline(track: "DataFrame", ax: Axes | None) -> Axes:
    """A lane for each room, in which each target's bar is as thick as the room is probable."""
    from matplotlib.dates import ConciseDateFormatter
    from matplotlib.ticker import FuncFormatter

    track = track.assign(moment=_moments(track), room=track["room"].fillna("").astype(str))
    rooms = sorted(set(track["room"]) - {""}, key=lambda room: (room == "away", room))
    ax = canvas(ax, 9, float(np.clip(1 + 0.45 * len(rooms), 2.5, 12)))
    targets = _targets(track)
    for index, (name, rows, colour) in enumerate(targets):
        for lane, room in enumerate(rooms):
            middle = lane + 0.9 * ((index + 0.5) / len(targets) - 0.5)
            half = 0.42 / len(targets) * np.where(rows["room"] == room, rows["room_probability"], 0)
            ax.fill_between(rows["moment"], middle - half, middle + half, step="mid", color=colour, lw=0, label=name)
    ax.set_yticks(range(len(rooms)), [literal(room) for room in rooms])
    ax.set_yticks(np.arange(len(rooms)) + 0.5, minor=True)
    ax.tick_params(axis="y", which="both", length=0)
    ax.grid(axis="y", which="minor", color="#e0e0e0")
    ax.set(ylim=(len(rooms) - 0.5, -0.5), xlabel="Time", xmargin=0)
    ax.set_title("A thinner bar is less probable", loc="left", size="small")
    if track["time"].dtype.kind == "M":
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator(), track["time"].dt.tz))
    elif _are_times_of_day(track):
        clock = FuncFormatter(
            lambda seconds, _: f"{seconds // 3600 % 24:02.0f}:{seconds // 60 % 60:02.0f}:{seconds % 60:02.0f}"
        )
        ax.xaxis.set_major_formatter(clock)
    if "target" in track:
        handles, names = ax.get_legend_handles_labels()
        side_legend(ax, entries=dict(zip(names, handles, strict=True)))
    return ax


def _has(track: "DataFrame", *columns: str) -> bool:
    return hasattr(track, "iloc") and set(columns) <= set(track) and len(track) > 0


def _true_paths(track: "DataFrame") -> tuple[Array, ...]:
    return tuple(getattr(track.attrs.get("score"), "true_paths", ()))


def _on_floor(rows: "DataFrame", floor: str | None) -> "DataFrame":
    """Rows on other floors lose their positions, which breaks the line there."""
    if floor is None:
        return rows
    here = rows["floor"].astype(str) == floor
    return rows.assign(**{name: rows[name].where(here) for name in ("x", "forecast_x") if name in rows})


def _are_times_of_day(track: "DataFrame") -> bool:
    return track["time"].dtype.kind == "O" and bool(track["time"].astype(str).str.match(r"\d\d:\d\d:").all())


def _moments(track: "DataFrame") -> Any:
    """Times that can be compared. Times of day are text, and may run on past midnight."""
    if not _are_times_of_day(track):
        return track["time"]
    import pandas as pd

    seconds = pd.to_timedelta(track["time"]).dt.total_seconds().to_numpy()
    targets = track.groupby("target", sort=False).indices.values() if "target" in track else [np.arange(len(track))]
    own = [np.unwrap(seconds[rows], period=_DAY) for rows in targets]
    # Nothing says on which day a target began, so it gets the one that puts it nearest to the target before.
    middles = np.array([(times[0] + times[-1]) / 2 for times in own])
    moments = np.full(len(track), np.nan)
    for rows, times, shift in zip(targets, own, np.unwrap(middles, period=_DAY) - middles, strict=True):
        moments[rows] = times + _DAY * round(shift / _DAY)
    return moments


def _targets(track: "DataFrame") -> list[tuple[str, Any, str]]:
    """Each target's label, rows and colour. A legend of very many would hide the picture."""
    groups = list(track.groupby("target")) if "target" in track else [("Track", track)]
    hidden = "_" * (len(groups) > _MOST_NAMES)
    return [
        (hidden + literal(name), rows, colour)
        for (name, rows), colour in zip(groups, colours(len(groups)), strict=True)
    ]
