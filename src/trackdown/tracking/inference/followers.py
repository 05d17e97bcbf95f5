"""Follow one target from the past alone, row by row. Nothing depends on how the rows are cut into calls.

A follower learns its calibration from a window of recent readings, at first often and later seldom. While the window
still holds the whole log, it then filters that again, so that a bad first guess leaves no trace. When the readings stop
fitting, the window begins anew.
"""

from copy import copy
from math import ceil
from typing import Any, Protocol

import numpy as np

from trackdown.core.arrays import Array
from trackdown.tracking.inference.method import Learned, Method, Spots, Stretch
from trackdown.tracking.inference.positions import Columns, Finisher, habit, joined, methods_of, overdue, room_columns
from trackdown.tracking.inference.reckoning import Route
from trackdown.tracking.reading.readings import Readings
from trackdown.tracking.rooms.inference import RoomFilter
from trackdown.tracking.sites.site import Site
from trackdown.tracking.times.clock import SECOND

# The window, as a share of what a method can take at once.
_WINDOW = 0.4
# How often a follower asks whether the readings still fit; and how many of them it learns from if they do not.
_CHECK, _AFTER_A_CHANGE = 2 * SECOND, 40


class Follower(Protocol):
    """Turns readings into rows."""

    def advance(self, since: int, ends: Array, readings: Readings) -> Columns:
        """The rows that end at `ends`, given the readings and moves from `since` up to then, in order."""

    def catch_up(self, since: int, ends: Array, readings: Readings) -> None:
        """As `advance`, over rows that have been written already."""

    def copy(self) -> "Follower":
        """One that goes on by itself, except that the two continue the same written path."""

    def learned(self) -> Learned:
        """So far."""

    def content(self) -> dict[str, Any]:
        """What an archive keeps."""

    def restore(self, content: dict[str, Any]) -> None:
        """Go on from where a follower on the same site gave this content."""


def follower_for(site: Site, forecast: float) -> Follower:
    """For a target that has not been heard yet."""
    return _RoomFollower(site, forecast) if site._room_model else _PositionFollower(site, forecast)


class _RoomFollower:
    def __init__(self, site: Site, forecast: float) -> None:
        assert site._room_model
        self._site, self._forecast = site, forecast
        self._filter = RoomFilter(site._room_model, site.step)
        self.content, self.restore = self._filter.content, self._filter.restore

    def advance(self, since: int, ends: Array, readings: Readings) -> Columns:
        readings = readings.without(readings.sensors < 0)
        if not self._forecast:
            return room_columns(self._site, self._filter.advance(readings, ends))
        parts = []
        for row, own in enumerate(_by_row(readings, ends)):
            now = room_columns(self._site, self._filter.advance(own, ends[row : row + 1]))
            parts.append(now | room_columns(self._site, self._filter.forecast(self._forecast)[None], "forecast_"))
        return joined(parts)

    def catch_up(self, since: int, ends: Array, readings: Readings) -> None:
        self._filter.advance(readings.without(readings.sensors < 0), ends)

    def copy(self) -> Follower:
        other = _RoomFollower(self._site, self._forecast)
        other.restore(self.content())
        return other

    def learned(self) -> Learned:
        return Learned(offset=self._filter.offset)


class _PositionFollower:
    def __init__(self, site: Site, forecast: float) -> None:
        self._learners = [_Learner(method, site.step) for method in methods_of(site).used]
        self._finisher = Finisher(site)
        self._ahead = round(forecast * SECOND)
        self._route = Route.none()
        self._heard = np.empty(0, np.int64)

    def advance(self, since: int, ends: Array, readings: Readings) -> Columns:
        # A forecast needs the belief at each row.
        cuts = list(range(1, len(ends))) if self._ahead else self._first_move(ends, readings)
        return joined([self._columns(*piece) for piece in _pieces(since, ends, readings, cuts)])

    def catch_up(self, since: int, ends: Array, readings: Readings) -> None:
        for piece in _pieces(since, ends, readings, self._first_move(ends, readings)):
            self._filter(*piece)

    def copy(self) -> Follower:
        other = copy(self)
        other._learners = [learner.copy() for learner in self._learners]
        return other

    def _first_move(self, ends: Array, readings: Readings) -> list[int]:
        """The first move changes the model, so its row must begin a piece."""
        if len(self._route) or not (is_move := readings.sensors < 0).any():
            return []
        row = int(np.searchsorted(ends, readings.times[is_move.argmax()]))
        return [row] if row else []

    def _columns(self, since: int, ends: Array, readings: Readings) -> Columns:
        found, heard = self._filter(since, ends, readings)
        columns = self._finisher.columns(found, overdue(heard, ends, live=True))
        if self._ahead:
            future = Stretch(int(ends[0]), ends + self._ahead, readings[:0], self._route)
            columns |= self._finisher.forecast_columns([learner.forecast(future) for learner in self._learners])
        return columns

    def _filter(self, since: int, ends: Array, readings: Readings) -> tuple[list[Spots], Array]:
        """What each method found, and the recent times at which the target was heard."""
        is_move = readings.sensors < 0
        is_new_model = bool(is_move.any()) and not len(self._route)
        if is_move.any():
            self._route, readings = self._route.then(readings[is_move]), readings[~is_move]
        stretch = Stretch(since, ends, readings, self._route)
        found = [learner.advance(stretch, is_new_model=is_new_model) for learner in self._learners]
        heard = np.union1d(self._heard, readings.times)
        self._heard = habit(heard)
        if len(self._route):
            starts = [learner.since for learner in self._learners if learner.since is not None]
            self._route = self._route.since(min(starts))
        return found, heard

    def learned(self) -> Learned:
        return self._finisher.learned([learner.calibration for learner in self._learners])

    def content(self) -> dict[str, Any]:
        return {
            "learners": [each.content() for each in self._learners],
            "route": vars(self._route),
            "heard": self._heard,
            "cell": self._finisher.walker and self._finisher.walker.cell,
            "rows_off_the_plan": self._finisher.rows_off_the_plan,
        }

    def restore(self, content: dict[str, Any]) -> None:
        for learner, own in zip(self._learners, content["learners"], strict=True):
            learner.restore(own)
        self._route, self._heard = Route(**content["route"]), content["heard"]
        self._finisher.rows_off_the_plan = content["rows_off_the_plan"]
        if self._finisher.walker:
            self._finisher.walker.cell = content["cell"]


class _Learner:
    """One method's belief and calibration. Its window begins after the time `since`."""

    def __init__(self, method: Method[Any, Any], step: float) -> None:
        self._method, self._step = method, step * SECOND
        self._most_rows = ceil(_WINDOW * method.most_rows)
        self._rows_a_check = ceil(_CHECK / self._step)
        self._belief: Any = None
        self.calibration = method.first_guess()
        self.since: int | None = None
        self._window: list[Readings] = []
        self._is_whole = True
        self._rows, self._next_lesson = 0, 1

    def advance(self, stretch: Stretch, *, is_new_model: bool) -> Spots:
        parts, is_surprised = [], self._method.is_surprised
        if self.since is None:
            self.since = stretch.since
        while len(stretch.ends):
            count, is_changed = min(self._next_lesson - 1 - self._rows, len(stretch.ends)), False
            if is_surprised:
                since_check = self._rows % self._rows_a_check
                count = min(count, self._rows_a_check - since_check)
                is_changed = not since_check and self._belief is not None and is_surprised(self._belief)
            is_lesson = is_new_model or is_changed or self._rows + 1 == self._next_lesson
            now, stretch = _cut(stretch, 1 if is_lesson else count)
            self._rows += len(now.ends)
            if len(now.readings) or not self._window:
                self._window.append(now.readings)
            if is_lesson:
                parts.append(self._learn(now, is_new_model=is_new_model, is_changed=is_changed))
                is_new_model = False
            else:
                self._belief, spots = self._method.filter(self._belief, self.calibration, now)
                parts.append(spots)
        return Spots.join(parts)

    def _learn(self, now: Stretch, *, is_new_model: bool, is_changed: bool) -> Spots:
        """Learn with this one row in the window, and then give the row."""
        assert self.since is not None
        method, readings = self._method, Readings.join(self._window)
        most = _AFTER_A_CHANGE if is_changed else ceil(_WINDOW * method.most_readings)
        start = int(now.ends[0] - self._most_rows * self._step)
        if len(readings) > most:
            start = max(start, min(int(readings.times[-most]), now.since))
        if start > self.since:
            self.since, self._is_whole, readings = start, False, readings[readings.times > start]
        self._window = [readings]
        window = Stretch(self.since, now.ends, readings, now.route.until(int(now.ends[0])))
        self.calibration = method.learn(self.calibration, window, is_changed=is_changed)
        self._next_lesson = self._rows + ceil((method.growth - 1) * (now.ends[0] - self.since) / self._step)
        belief, stretch = (None, window) if self._is_whole or is_new_model else (self._belief, now)
        self._belief, spots = method.filter(belief, self.calibration, stretch)
        return spots

    def copy(self) -> "_Learner":
        other = copy(self)
        other._window = list(self._window)
        return other

    def forecast(self, future: Stretch) -> Spots:
        return self._method.filter(self._belief, self.calibration, future)[1]

    def content(self) -> dict[str, Any]:
        return {
            "belief": self._belief and self._belief._asdict(),
            "calibration": self.calibration._asdict(),
            "window": [vars(Readings.join(self._window))] if self._window else [],
            "numbers": (self.since, self._is_whole, self._rows, self._next_lesson),
        }

    def restore(self, content: dict[str, Any]) -> None:
        self._belief = content["belief"] and self._method.belief_type(**content["belief"])
        self.calibration = self._method.calibration_type(**content["calibration"])
        self._window = [Readings(**each) for each in content["window"]]
        self.since, self._is_whole, self._rows, self._next_lesson = content["numbers"]


def _cut(stretch: Stretch, count: int) -> tuple[Stretch, Stretch]:
    """The first `count` rows, and the rest."""
    since, ends, readings, route = stretch
    if count == len(ends):
        return stretch, Stretch(int(ends[-1]), ends[:0], readings, route)
    middle = int(ends[count - 1])
    before, after = readings.cut(middle)
    return Stretch(since, ends[:count], before, route), Stretch(middle, ends[count:], after, route)


def _pieces(since: int, ends: Array, readings: Readings, cuts: list[int]) -> list[tuple[int, Array, Readings]]:
    """The rows, cut before each of `cuts`. Each piece has the time before it, its ends and its readings."""
    if not cuts:
        return [(since, ends, readings)]
    pieces = np.split(ends, cuts)
    lasts = np.array([piece[-1] for piece in pieces])
    return list(zip([since, *lasts[:-1].tolist()], pieces, _by_row(readings, lasts), strict=True))


def _by_row(readings: Readings, ends: Array) -> list[Readings]:
    bounds = np.searchsorted(readings.times, ends, "right")
    return [readings[start:stop] for start, stop in zip(np.append(0, bounds), bounds, strict=False)]
