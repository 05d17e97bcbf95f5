"""The streaming interface: readings in, positions out."""

from collections.abc import Sequence
from dataclasses import asdict
from math import isfinite
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.core.storage import archive
from trackdown.core.storage.files import PathLike
from trackdown.core.tables.reader import TableSource
from trackdown.tracking.inference.method import Learned
from trackdown.tracking.inference.positions import joined
from trackdown.tracking.inference.targets import Rows, Targets
from trackdown.tracking.reading.columns import LogFormat
from trackdown.tracking.reading.pushes import LogReader, Time
from trackdown.tracking.reading.readings import ODOMETRY, STEP, Readings
from trackdown.tracking.sites.site import Site, content_of, site_from
from trackdown.tracking.times.clock import Clock

_FORMAT = "tracker", 1


class Position(NamedTuple):
    """One row of a live track. The fields are the columns of `track`, and None where the site has no such column."""

    time: Any
    target: str | None = None
    x: float | None = None
    y: float | None = None
    radius: float | None = None
    path_x: float | None = None
    path_y: float | None = None
    longitude: float | None = None
    latitude: float | None = None
    floor: str | None = None
    floor_probability: float | None = None
    room: str | None = None
    room_probability: float | None = None
    forecast_x: float | None = None
    forecast_y: float | None = None
    forecast_radius: float | None = None
    forecast_room: str | None = None
    forecast_room_probability: float | None = None

    def __repr__(self) -> str:
        shown = (
            f"{name}={value:.6g}" if isinstance(value, float) and name != "time" else f"{name}={value!r}"
            for name, value in self._asdict().items()
            if value is not None
        )
        return f"Position({', '.join(shown)})"


class Tracker:
    """Follows any number of targets as their readings arrive, and learns each one's calibration from its past.

    A target has a row every `Site.step` seconds from its first reading. A row is complete when a later reading of that
    target comes, or when `advance` passes its time. Each method that takes something in returns the rows that this
    completed, which do not depend on how the readings are cut into calls. A reading that comes late counts for its own
    time in later rows, unless it is over a minute late. Use a tracker from one thread at a time.

    Parameters
    ----------
    site : Site
    forecast : float
        Seconds to look ahead in each row.
    forget : float, optional
        A target that has not been heard for so many seconds has gone: it gets no more rows, and begins anew if it
        returns. By default 10 minutes, or 200 steps if that is longer.
    form : LogFormat, optional
        What cannot be recognised from the readings themselves.

    Examples
    --------
    >>> from trackdown.tracking import Sensor
    >>> tracker = Tracker(Site(None, [Sensor("gps", kind="fix")]))
    >>> tracker.add(0, "gps", (3, 4), target="cart")
    []
    >>> [(row.time, round(row.x), round(row.y)) for row in tracker.advance(2)]
    [(1.0, 3, 4), (2.0, 3, 4)]
    """

    def __init__(
        self, site: Site, *, forecast: float = 0.0, forget: float | None = None, form: LogFormat | None = None
    ) -> None:
        self._targets = Targets(site, forecast, forget)
        self._form = form or LogFormat()
        self._reader = LogReader(site, self._form)
        self._positions: dict[str | None, Position] = {}

    @property
    def site(self) -> Site:
        """Where it tracks."""
        return self._targets.site

    @property
    def targets(self) -> tuple[str | None, ...]:
        """The names of those that are being followed. Readings that name no target are of the target None."""
        return tuple(self._targets.present)

    @property
    def positions(self) -> dict[str | None, Position]:
        """The latest row of each target that has one and has not gone."""
        return dict(self._positions)

    def add(
        self, time: Time, sensor: str, value: float | Sequence[float] = 1.0, *, target: str | None = None
    ) -> list[Position]:
        """Take one reading.

        Parameters
        ----------
        time : float, str or datetime
            Written as in a log, and alike in all calls.
        sensor : str
        value : float or (x, y)
            In dB or metres. For proximity, 1 is a detection and 0 is none.
        target : str, optional

        Returns
        -------
        list of Position
        """
        return self._take(self._reader.push_one(time, sensor, value, target))

    def add_many(self, readings: TableSource) -> list[Position]:
        """Take a batch of readings, in their order of arrival. If one is bad, the whole batch is refused.

        Parameters
        ----------
        readings : table
            In any form that `track` takes, or one record.

        Returns
        -------
        list of Position
        """
        return self._take(self._reader.push(readings).readings)

    def move(
        self,
        time: Time,
        *,
        dx: float | None = None,
        dy: float | None = None,
        forward: float | None = None,
        turn: float = 0.0,
        target: str | None = None,
    ) -> list[Position]:
        """Take how far a target has gone since its last move, by its own count.

        Parameters
        ----------
        time, target
            As for `add`.
        dx, dy : float
            A step, in metres along the site's axes.
        forward, turn : float
            Or odometry: metres ahead, and radians turned from x towards y. A target keeps to one of the two kinds.

        Returns
        -------
        list of Position
        """
        if (forward is None) == (dx is None and dy is None) or (forward is None and turn):
            raise InputError("a move is either dx and dy, or forward and turn")
        kind, values = (STEP, [dx, dy]) if forward is None else (ODOMETRY, [forward, turn])
        if not all(isinstance(each, Real) and isfinite(each) for each in values):
            raise InputError(f"a move must be two numbers, not {values[0]!r} and {values[1]!r}")
        moment, number = self._reader.time(time), self._reader.target_number(target)
        if present := self._targets.present.get(self._reader.target_names[number]):
            present.keep_to(kind)
        return self._take(Readings.one(moment, kind, values, number))

    def advance(self, time: Time) -> list[Position]:
        """Let time pass without readings. One that comes too late for its row still informs the later rows.

        Parameters
        ----------
        time
            As for `add`.

        Returns
        -------
        list of Position
            Every target's rows up to that time.
        """
        return self._rows(self._targets.advance(self._reader.time(time)))

    def finish(self) -> list[Position]:
        """Complete the row of each target's last readings, and forget all targets.

        Returns
        -------
        list of Position
        """
        return self._rows(self._targets.finish())

    def learned(self, target: str | None = None) -> Learned:
        """What a target's readings have taught so far.

        Parameters
        ----------
        target : str, optional
            One of `targets`.

        Returns
        -------
        Learned
        """
        if target not in self._targets.present:
            raise InputError(f"no target {target!r} is being followed; `targets` lists those that are")
        return self._targets.present[target].history.learned()

    def save(self, path: PathLike) -> None:
        """Write the site and every target's state to one versioned file, without pickle.

        Parameters
        ----------
        path : str or Path
            It is replaced only once the new file is whole.
        """
        form = asdict(self._form) | {"columns": dict(self._form.columns)}
        options = {"forecast": self._targets.forecast, "forget": self._targets.forget}
        state = {"targets": self._targets.content(), "reader": self._reader.content()}
        archive.save(path, *_FORMAT, {"site": content_of(self.site), "form": form, "options": options, **state})

    @classmethod
    def load(cls, path: PathLike) -> "Tracker":
        """Read what `save` wrote. It gives the rows that the saved tracker would have gone on to give.

        Parameters
        ----------
        path : str or Path

        Returns
        -------
        Tracker
            Its `positions` fill as new rows come.
        """

        def build(site: Any, form: Any, options: Any, targets: Any, reader: Any) -> Tracker:
            tracker = cls(site_from(**site), form=LogFormat(**form), **options)
            tracker._reader = LogReader.from_content(tracker.site, tracker._form, reader)
            tracker._targets.restore(targets)
            return tracker

        return archive.load(path, *_FORMAT, build)

    def _take(self, readings: Readings) -> list[Position]:
        return self._rows(self._targets.take(readings, self._reader.target_names))

    def _rows(self, found: list[Rows]) -> list[Position]:
        rows = []
        if found and self._reader.clock:
            columns = in_order(found, self._reader.clock)
            absent = [None] * len(columns["time"])
            rows = list(
                map(Position, *(columns[name].tolist() if name in columns else absent for name in Position._fields))
            )
            self._positions.update((row.target, row) for row in rows)
        for name in self._targets.gone.keys() - self._targets.present.keys() if self._targets.gone else ():
            self._positions.pop(name, None)
            self._reader.forget(name)
        self._targets.gone.clear()
        return rows

    def __repr__(self) -> str:
        return f"Tracker({counted(len(self.targets), 'target')} on {self.site!r})"


def in_order(found: list[Rows], clock: Clock) -> dict[str, Any]:
    """The rows of several targets, in the order in which their readings, had they come singly, would give them."""
    order = np.argsort(np.concatenate([each.completed_by for each in found]), kind="stable")
    times = np.concatenate([each.times for each in found])
    names = np.repeat(np.array([each.name for each in found], object), [len(each.times) for each in found])
    named = {} if all(each.name is None for each in found) else {"target": names[order]}
    columns = {name: column[order] for name, column in joined([each.columns for each in found]).items()}
    return {"time": clock.write(times[order]), **named, **columns}
