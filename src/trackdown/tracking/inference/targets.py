"""Many targets at once: when each one's rows are complete, and when it has gone."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from trackdown.core.arrays import Array, Ints
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.core.running.progress import Progress, silent
from trackdown.core.running.threads import spans
from trackdown.tracking.inference.followers import follower_for
from trackdown.tracking.inference.history import History
from trackdown.tracking.inference.method import Learned
from trackdown.tracking.inference.positions import Columns, joined
from trackdown.tracking.inference.row_times import RowTimes
from trackdown.tracking.reading.readings import Readings, members
from trackdown.tracking.sites.site import Site
from trackdown.tracking.times.clock import MINUTE, SECOND, tick_count

MAX_FORECAST = 86_400
# Ticks, each of which costs as much as one of the log, in every row.
MAX_LIVE_FORECAST = 2000
_FORGET_SECONDS, _FORGET_STEPS = 600.0, 200
_ROWS_AT_ONCE = 1000
_NO_READINGS = np.empty(0, np.intp)
_log = logging.getLogger(__name__)


class Rows(NamedTuple):
    """Some of one target's rows, and for each the place of the reading that showed it to be complete."""

    name: str | None
    times: Array
    columns: Columns
    completed_by: Ints


def check_forecast(site: Site, forecast: float, *, live: bool) -> None:
    """Refuse what is no site, and a forecast that would take too long."""
    if not isinstance(site, Site):
        raise InputError(f"the site must be a Site, from `fit` or `Site.load`, not {type(site).__name__}")
    if not 0 <= forecast <= MAX_FORECAST:
        raise InputError(f"the forecast must be from 0 to {MAX_FORECAST:,} seconds, not {forecast}")
    if live and site._needs_cells and not site._room_model:
        most = MAX_LIVE_FORECAST * site._timing.tick / SECOND
        if forecast > most:
            raise InputError(f"live, this site's forecast can be at most {most:g} seconds")


def tell(name: str | None, doubts: Sequence[str]) -> None:
    """Warn that a target's log does not fit the site."""
    for doubt in doubts:
        _log.warning("%s%s", "" if name is None else f"Target {name!r}: ", doubt)


class Targets:
    """Takes readings and moves in their order of arrival. The rows do not depend on how they are cut into calls.

    A target has gone when the clock, which is the latest time of any reading, has run on for `forget` seconds since it
    was heard. Targets' own clocks need not agree.

    Attributes
    ----------
    present
        By name.
    gone
        What was learned about each target that has gone since the caller last emptied it.
    """

    def __init__(self, site: Site, forecast: float, forget: float | None) -> None:
        check_forecast(site, forecast, live=True)
        if forget is not None and not forget >= site.step:
            raise InputError(f"forget must be at least the step, {site.step:g} seconds, not {forget}")
        self.site, self.forecast = site, forecast
        self.forget = max(_FORGET_SECONDS, _FORGET_STEPS * site.step) if forget is None else forget
        self._patience = int(min(self.forget * SECOND, 2**60))
        self.present: dict[str | None, Target] = {}
        self.gone: dict[str | None, Learned] = {}
        self.clock = -(2**62)
        self._none_gone_until = self.clock

    def take(self, readings: Readings, names: Sequence[str | None], progress: Progress = silent) -> list[Rows]:
        """The rows that these readings show to be complete."""
        clocks = np.maximum.accumulate(np.maximum(readings.times, self.clock))
        found, done = [], 0
        while done < len(readings):
            found += self._forget(int(clocks[done]), done)
            stop = int(np.searchsorted(clocks, self._none_gone_until, "right"))
            for own in self._by_target(readings.targets, done, stop):
                found += self._take_own(
                    names[readings.targets[own[0]]],
                    readings if len(own) == len(readings) else readings[own],
                    own,
                    clocks,
                    progress,
                )
            done, self.clock = stop, int(clocks[stop - 1])
        return found

    def advance(self, time: int) -> list[Rows]:
        """The rows that end by this time, for which no more readings are waited for."""
        found = self._forget(max(time, self.clock), 0)
        self.clock = max(time, self.clock)
        for target in self.present.values():
            found += target.close(min(time, target.latest + self._patience))
        return found

    def finish(self) -> list[Rows]:
        """Every target's last row."""
        return [rows for name in sorted(self.present, key=lambda name: name or "") for rows in self._drop(name, 0)]

    def _by_target(self, targets: Ints, start: int, stop: int) -> Iterator[Ints]:
        if stop - start == 1:
            return iter([np.array([start])])
        numbers, codes = np.unique(targets[start:stop], return_inverse=True)
        return (start + own for own in members(codes, len(numbers)))

    def _take_own(
        self, name: str | None, readings: Readings, places: Ints, clocks: Array, progress: Progress
    ) -> list[Rows]:
        """After a long silence of its own, a target begins anew."""
        target, found = self.present.get(name), []
        latest = np.maximum.accumulate(np.append(target.latest if target else readings.times[0], readings.times))
        returns = np.flatnonzero(readings.times - latest[:-1] > self._patience).tolist()
        for start, stop in zip([0, *returns], [*returns, len(readings)], strict=True):
            part, own = (readings[start:stop], places[start:stop]) if returns else (readings, places)
            if name not in self.present:
                # Moves say nothing until a reading has said where they start.
                unplaced = np.logical_and.accumulate(part.sensors < 0)
                if len(part := part.without(unplaced)):
                    self.present[name], own = Target(self.site, self.forecast, name, int(part.times[0])), own[~unplaced]
            if len(part):
                self.present[name].clock_when_heard = int(clocks[own[-1]])
                found += [
                    rows._replace(completed_by=own[rows.completed_by])
                    for rows in self.present[name].take(part, progress)
                ]
            if stop < len(readings) and name in self.present:
                found += self._drop(name, int(places[stop]))
        return found

    def _forget(self, clock: int, place: int) -> list[Rows]:
        if clock <= self._none_gone_until:
            return []
        silent_ones = [name for name, each in self.present.items() if clock - each.clock_when_heard > self._patience]
        found = [rows for name in sorted(silent_ones, key=lambda name: name or "") for rows in self._drop(name, place)]
        self._none_gone_until = (
            min([clock, *(each.clock_when_heard for each in self.present.values())]) + self._patience
        )
        return found

    def _drop(self, name: str | None, place: int) -> list[Rows]:
        target = self.present.pop(name)
        found = target.finish()
        self.gone[name] = target.history.learned()
        return [rows._replace(completed_by=np.full(len(rows.times), place)) for rows in found]

    def content(self) -> dict[str, Any]:
        """What an archive keeps."""
        return {"clock": self.clock, "present": [each.content() for each in self.present.values()]}

    def restore(self, content: dict[str, Any]) -> None:
        """Go on from where targets on the same site gave this content."""
        self.clock = content["clock"]
        self.present = {each["name"]: Target.restored(self.site, self.forecast, each) for each in content["present"]}


class Target:
    """One target's rows. Each ends a step after the one before, and is complete once a later reading has come."""

    def __init__(self, site: Site, forecast: float, name: str | None, first_time: int) -> None:
        self.latest = self.clock_when_heard = first_time
        self._name, self._times = name, RowTimes(first_time, site.step * SECOND)
        self.history = History(follower_for(site, forecast), self._times, ceil(MINUTE / self._times.step) + 1)
        self._waiting: list[Readings] = []
        self._told: set[str] = set()
        self._next_check = 16
        self._move_kind: int | None = None

    def keep_to(self, move_kind: int) -> None:
        """Refuse steps after odometry, or the reverse, since the belief holds the errors of one kind."""
        if self._move_kind not in (None, move_kind):
            raise InputError("a target's moves must be of one kind: all dx and dy, or all forward and turn")
        self._move_kind = move_kind

    def take(self, readings: Readings, progress: Progress) -> list[Rows]:
        """A reading that is late counts for its own time, but only in rows that have not been written yet."""
        written, times = self.history.written, self._times
        if len(readings) == 1 and times.edge(written) < readings.times[0] <= times.edge(written + 1):
            self._waiting.append(readings)
            self.latest = max(self.latest, int(readings.times[0]))
            return []
        self.latest = max(self.latest, int(readings.times.max()))
        due = times.rows_of(readings.times)
        rows = np.maximum.accumulate(np.maximum(due, written))
        is_lost = readings.times < np.maximum(times.edges(rows) - MINUTE, times.first - times.step)
        if lost := int(is_lost.sum()):
            _log.warning("Skipped %s from over a minute ago, or from before the track began", counted(lost, "reading"))
        is_late, is_timely = (due < rows) & ~is_lost, (due == rows) & ~is_lost
        readings = replace(readings, times=np.maximum(readings.times, times.first))

        # A late reading is handed over when the rows before its arrival have been written, and no sooner.
        found, cuts = [], np.searchsorted(rows, rows[is_late]).tolist()
        for start, stop in pairwise(sorted({0, *cuts, len(rows)})):
            part = readings[start:stop]
            if (late := is_late[start:stop]).any():
                found += self._write(int(rows[start]), progress, rows)
                self.history.add_late(part[late], int(due[start:stop][late].min()))
            if (timely := is_timely[start:stop]).any():
                self._waiting.append(part.without(~timely))
        return found + self._write(int(rows[-1]), progress, rows)

    def close(self, time: int) -> list[Rows]:
        """The rows that end by this time."""
        return self._write(int(self._times.rows_of(np.array([time + 1]))[0]), silent)

    def finish(self) -> list[Rows]:
        """The row of the last readings."""
        found = self._write(self.history.written + bool(self._waiting), silent)
        self._tell()
        return found

    def _write(self, count: int, progress: Progress, open_rows: Ints = _NO_READINGS) -> list[Rows]:
        """Bring the rows that have been written up to a `count`. `open_rows` has the row open at each new reading."""
        written, step = self.history.written, self._times.step
        if count <= written:
            return []
        tick_count((count - written) * step, step)  # Refuses an absurd span.
        numbers = np.arange(written, count)
        ends = self._times.edges(numbers + 1)
        readings = Readings.join(self._waiting or [Readings.none()])
        readings, parts = readings[readings.order()], []
        for span in spans(len(ends), _ROWS_AT_ONCE):
            progress("Following", span.start, len(ends))
            own, readings = readings.cut(ends[span.stop - 1])
            parts.append(self.history.advance(written + span.stop, own))
        self._waiting = [readings] if len(readings) else []
        if count >= self._next_check:
            self._next_check = count + min(count, ceil(MINUTE / step))
            self._tell()
        return [Rows(self._name, ends, joined(parts), np.searchsorted(open_rows, numbers, "right"))]

    def _tell(self) -> None:
        doubts = [each for each in self.history.learned().doubts if each not in self._told]
        self._told.update(doubts)
        tell(self._name, doubts)

    def content(self) -> dict[str, Any]:
        """What an archive keeps."""
        return {
            "name": self._name,
            "numbers": (self._times.first, self.latest, self.clock_when_heard),
            "waiting": [vars(Readings.join(self._waiting))] if self._waiting else [],
            "history": self.history.content(),
            "move_kind": self._move_kind,
        }

    @classmethod
    def restored(cls, site: Site, forecast: float, content: dict[str, Any]) -> "Target":
        """The target that gave this content."""
        target = cls(site, forecast, content["name"], content["numbers"][0])
        _, target.latest, target.clock_when_heard = content["numbers"]
        target._waiting = [Readings(**each) for each in content["waiting"]]
        target._move_kind = content["move_kind"]
        target.history.restore(content["history"])
        return target
