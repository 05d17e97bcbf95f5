"""Judge a stream's times as they arrive. A jump ahead cannot be taken back, so it waits until others bear it out.

Each target has a lane, which compares a new time with the latest that it has trusted:

- A time near that one passes.
- A time far ahead is held. It passes once others follow it, and is skipped if they return. The further the jump, the
  longer they must follow it, since more rows would be written for it.
- A time behind passes, unless it is over a minute late. Many in a row whose own sensors were further on mean that the
  clock went back, which ends the stream.

Readings are judged one by one, so the outcome does not depend on how the stream was cut into chunks.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby, repeat
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from trackdown.core.errors import InputError
from trackdown.tracking.checks.order import FAR, JUMP, MOST_STRAYS, RESTART, STRAY, is_slip
from trackdown.tracking.reading.readings import Entries
from trackdown.tracking.reading.skips import Skips
from trackdown.tracking.times import hhmmss, summer_time
from trackdown.tracking.times.clock import HOUR, MINUTE, SECOND, Clock

# So many different times in a row that go back mean that the clock did.
_MOST_BEHIND = 20
# A jump of over a minute must be followed for this share of its length, or for so long.
_PROBATION_SHARE, _LONGEST_PROBATION = 0.01, 20 * SECOND
_TOO_LATE = "came over a minute after its step was written"


class Verdict(NamedTuple):
    """Readings that can be tracked, and why the stream cannot go on after them, if it cannot."""

    trusted: Entries
    fault: InputError | None = None


class _Arrival(NamedTuple):
    """The reading at a `place` of a `batch`."""

    batch: Entries
    place: int
    time: int
    sensor: int
    row: int


class _Jump(NamedTuple):
    """The `row` at which a lane's time went from `before` to `after`."""

    before: int
    after: int
    row: int


@dataclass
class _Stream:
    """What all lanes share. `passed` has the arrivals that are trusted, and not yet handed on."""

    skips: Skips
    clock: Clock = field(default_factory=lambda: Clock("number"))
    passed: list[_Arrival] = field(default_factory=list)

    def fault(self, row: int, complaint: str) -> InputError:
        return InputError(f"{self.skips.unit} {row}, time: {complaint}")


class Arrivals:
    """Lets readings through once their times can be trusted."""

    def __init__(self, skips: Skips) -> None:
        self._stream = _Stream(skips)
        self._lanes: dict[int, _Lane] = {}
        self._heard: set[int] = set()

    def __contains__(self, target: int) -> bool:
        return target in self._lanes

    @property
    def holds_any(self) -> bool:
        """Whether some readings are still waiting."""
        return any(lane.held for lane in self._lanes.values())

    def admit(self, entries: Entries, clock: Clock) -> Verdict:
        """Those of these entries, and of earlier ones, that can now be trusted."""
        self._stream.clock = clock
        self._heard.update(np.unique(entries.targets).tolist())
        fields = range(len(entries)), entries.times.tolist(), entries.sensors.tolist(), entries.rows.tolist()
        try:
            for target, arrival in zip(entries.targets.tolist(), map(_Arrival, repeat(entries), *fields), strict=True):
                if target not in self._lanes:
                    self._lanes[target] = _Lane(self._stream)
                self._lanes[target].judge(arrival)
        except InputError as fault:
            return Verdict(self._hand_on(), fault)
        return Verdict(self._hand_on())

    def gone(self) -> list[int]:
        """The targets that have not been heard since the last call, nor within an hour of those that have."""
        heard, self._heard = self._heard, set()
        if not heard:
            return []
        now = np.median([self._lanes[target].last_heard for target in heard])
        silent = sorted(self._lanes.keys() - heard)
        return [target for target in silent if abs(now - self._lanes[target].last_heard) > HOUR]

    def finish(self, targets: Sequence[int] | None = None) -> Verdict:
        """Drop the lanes of some targets, or of all, and return what can be trusted though nothing more will come."""
        try:
            for target in sorted(self._lanes) if targets is None else targets:
                self._lanes.pop(target).finish()
        except InputError as fault:
            return Verdict(self._hand_on(), fault)
        return Verdict(self._hand_on())

    def _hand_on(self) -> Entries:
        passed, self._stream.passed = self._stream.passed, []
        runs = groupby(passed, attrgetter("batch"))
        parts = [batch[np.array([each.place for each in run])] for batch, run in runs]
        return Entries.join(parts) if parts else Entries.none()


class _Lane:
    """One target's clock. `held` has the arrivals that wait to be borne out."""

    def __init__(self, stream: _Stream) -> None:
        self.held: list[_Arrival] = []
        self._stream = stream
        self._first = 0
        self._latest: int | None = None
        self._gap = 0
        self._count = 0
        self._last_jump: _Jump | None = None
        self._latest_by_sensor: dict[int, int] = {}
        self._rows_behind: dict[int, int] = {}

    def judge(self, arrival: _Arrival) -> None:
        latest = self._latest
        if latest is None:
            self._hold_at_start(arrival)
        elif not self.held and 0 <= arrival.time - latest <= JUMP:
            self._pass(arrival)
        elif arrival.time < latest - self._tolerance:
            self._judge_behind(arrival, latest)
        elif self.held and arrival.time - latest < self.held[0].time - arrival.time:
            # It is nearer to where the clock was than to where it jumped.
            self._skip_held()
            self.judge(arrival)
        elif self.held or arrival.time > latest + self._tolerance:
            self._hold_ahead(arrival, latest)
        else:
            self._check_gap(arrival)
            self._pass(arrival)

    def finish(self) -> None:
        """Nothing can bear out what is still held, so it is trusted unless it is very far ahead."""
        while self.held:
            latest = self._latest
            is_far = latest is not None and self.held[0].time - latest > max(FAR, 5 * self._gap, latest - self._first)
            if is_far and is_slip(self._different_held, self._count):
                self._skip_held()
            else:
                self._trust_first_held()

    @property
    def last_heard(self) -> int:
        return self.held[-1].time if self.held else self._latest or 0

    @property
    def _tolerance(self) -> int:
        return max(JUMP, 3 * self._gap)

    @property
    def _different_held(self) -> int:
        return len({each.time for each in self.held})

    def _hold_at_start(self, arrival: _Arrival) -> None:
        """The first time has nothing before it, so the next one judges it; or the next two, if it is far off."""
        self.held.append(arrival)
        if arrival.time == self.held[0].time:
            return
        first, second, *third = dict.fromkeys(each.time for each in self.held)
        if abs(second - first) <= JUMP:
            self._trust_first_held()
        elif third:
            earlier, later = sorted([second, *third])
            usual = 3 * (later - earlier)
            if first - later > max(JUMP, usual) or earlier - first > max(FAR, usual):
                others = [each for each in self.held if each.time != first]
                self.held = [each for each in self.held if each.time == first]
                self._skip_held()
                for other in others:
                    self.judge(other)
            else:
                self._trust_first_held()

    def _hold_ahead(self, arrival: _Arrival, latest: int) -> None:
        self.held.append(arrival)
        jumped_to = self.held[0].time
        jump, followed_for = jumped_to - latest, abs(arrival.time - jumped_to)
        if jump <= MINUTE:
            is_borne_out = followed_for > 0
        else:
            probation = min(_PROBATION_SHARE * jump, _LONGEST_PROBATION)
            is_borne_out = followed_for >= probation and self._different_held > MOST_STRAYS
        if is_borne_out:
            self._trust_first_held()

    def _judge_behind(self, arrival: _Arrival, latest: int) -> None:
        stream = self._stream
        self._check_digits(arrival)
        # A gateway that sends late is behind the others, but not behind itself.
        goes_back = arrival.time < self._latest_by_sensor.get(arrival.sensor, arrival.time) - self._tolerance
        if goes_back:
            self._rows_behind.setdefault(arrival.time, arrival.row)
            if len(self._rows_behind) >= _MOST_BEHIND:
                raise self._why_behind(arrival)
        if arrival.time < latest - MINUTE:
            stream.skips.bad_time(arrival.row, STRAY if goes_back else _TOO_LATE)
        else:
            stream.passed.append(arrival)

    def _why_behind(self, arrival: _Arrival) -> InputError:
        stream, jump, row = self._stream, self._last_jump, min(self._rows_behind.values())
        if summer_time.may_repeat(stream.clock, arrival.time):
            return stream.fault(row, summer_time.BACK)
        if jump and jump.before <= arrival.time < jump.after:
            seconds = (jump.after - jump.before) / SECOND
            complaint = f"jumps {seconds:,.0f} s ahead, and {stream.skips.unit} {row} goes back; correct those between"
            return stream.fault(jump.row, complaint)
        return stream.fault(row, RESTART)

    def _trust_first_held(self) -> None:
        """Pass the first that is held, and judge the others by it."""
        (first, *others), self.held = self.held, []
        self._check_gap(first)
        self._pass(first)
        for other in others:
            self.judge(other)

    def _skip_held(self) -> None:
        for arrival in self.held:
            self._stream.skips.bad_time(arrival.row, STRAY)
        self.held = []

    def _check_gap(self, arrival: _Arrival) -> None:
        stream = self._stream
        if self._latest is None:
            return
        self._check_digits(arrival)
        if arrival.time - self._latest > self._tolerance:
            self._last_jump = _Jump(self._latest, arrival.time, arrival.row)
        if summer_time.skips_an_hour(stream.clock, self._latest, arrival.time, self._gap):
            raise stream.fault(arrival.row, summer_time.FORWARD)

    def _check_digits(self, arrival: _Arrival) -> None:
        if self._latest is not None and hhmmss.is_leap(self._stream.clock, self._first, self._latest, arrival.time):
            raise self._stream.fault(arrival.row, hhmmss.COMPLAINT)

    def _pass(self, arrival: _Arrival) -> None:
        self._stream.passed.append(arrival)
        self._latest_by_sensor[arrival.sensor] = arrival.time
        if self._latest is None:
            self._first = self._latest = arrival.time
        elif arrival.time > self._latest:
            self._gap, self._latest = arrival.time - self._latest, arrival.time
            self._count += 1
            self._rows_behind.clear()
