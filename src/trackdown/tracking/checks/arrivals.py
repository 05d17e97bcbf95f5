"""Judge a stream's times as they arrive. A jump ahead cannot be taken back, so it waits until others bear it out."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from trackdown.tracking.checks.order import FAR, JUMP, MOST_STRAYS, RESTART, STRAY
from trackdown.tracking.reading.readings import Entries
from trackdown.tracking.times import summer_time
from trackdown.tracking.times.clock import MAX_TICKS, MINUTE, Clock

# So many different times in a row that go back mean that the clock did.
_MOST_BEHIND = 20
_TOO_LATE = "came over a minute after its step was written"


class _Arrival(NamedTuple):
    number: int
    time: int
    sensor: int
    row: int


@dataclass
class _Lane:
    """What is known of one target's clock."""

    first: int = 0
    latest: int | None = None
    gap: int = 0
    by_sensor: dict[int, int] = field(default_factory=dict)
    held: list[_Arrival] = field(default_factory=list)
    behind: dict[int, int] = field(default_factory=dict)


class ClockFault(Exception):
    """The stream cannot go on from a row. Its arguments are that row and the complaint."""


class Arrivals:
    """Lets entries through in an order that does not depend on how the stream was cut.

    Parameters
    ----------
    tick
        In microseconds.
    skip
        Is told each row that is left out, and why.

    Attributes
    ----------
    fault
        Once it is set, nothing more is let through.
    """

    def __init__(self, tick: float, skip: Callable[[int, str], None]) -> None:
        self.fault: ClockFault | None = None
        self._longest_gap = MAX_TICKS * tick
        self._skip = skip
        self._lanes: dict[int, _Lane] = {}
        self._waiting: set[int] = set()
        self._held: list[Entries] = []
        self._held_numbers = np.empty(0, np.intp)
        self._count = 0
        self._passed: list[int] = []

    @property
    def holds_any(self) -> bool:
        """Whether some entries are still waiting."""
        return bool(self._held)

    def admit(self, entries: Entries | None, clock: Clock) -> Entries:
        """Those of these entries, and of earlier ones, that can now be trusted. None ends the stream."""
        last = entries is None
        entries = self._held[0][:0] if entries is None else entries
        pool = Entries.join([*self._held, entries])
        fresh = np.arange(self._count, self._count + len(entries))
        numbers = np.concatenate([self._held_numbers, fresh])
        self._count += len(entries)
        self._passed = []
        fields = fresh, entries.times, entries.sensors, entries.rows
        arrivals = map(_Arrival._make, zip(*(each.tolist() for each in fields), strict=True))
        try:
            for target, arrival in zip(entries.targets.tolist(), arrivals, strict=True):
                lane = self._lanes.get(target) or self._lanes.setdefault(target, _Lane())
                if lane.held or lane.latest is None or not 0 <= arrival.time - lane.latest <= JUMP:
                    self._waiting.add(target)
                    self._judge(lane, deque([arrival]), clock)
                else:
                    self._pass(lane, arrival)
            for target in sorted(self._waiting) if last else ():
                self._release(self._lanes[target], clock)
        except ClockFault as fault:
            self.fault = fault
        self._waiting = {target for target in self._waiting if self._lanes[target].held}
        held = [arrival.number for target in self._waiting for arrival in self._lanes[target].held]
        self._held_numbers = np.array(sorted(held), np.intp)
        self._held = [pool[np.searchsorted(numbers, self._held_numbers)]] if held else []
        return pool[np.searchsorted(numbers, self._passed)]

    def _judge(self, lane: _Lane, queue: deque[_Arrival], clock: Clock) -> None:
        while queue:
            arrival = queue.popleft()
            tolerance = max(JUMP, 3 * lane.gap)
            if lane.latest is None:
                lane.held.append(arrival)
                if arrival.time != lane.held[0].time:
                    queue.extendleft(reversed(self._open(lane, clock)))
            elif arrival.time < lane.latest - tolerance:
                self._behind(lane, arrival, tolerance, clock)
            elif lane.held and 2 * arrival.time < lane.latest + lane.held[0].time:
                self._drop(lane.held)
                lane.held = []
                queue.appendleft(arrival)
            elif lane.held or arrival.time > lane.latest + tolerance:
                lane.held.append(arrival)
                needed = 1 if lane.held[0].time - lane.latest <= MINUTE else MOST_STRAYS
                if arrival.time != lane.held[0].time and len({each.time for each in lane.held}) > needed:
                    queue.extendleft(reversed(self._trust(lane, clock)))
            else:
                self._check_gap(lane, arrival, clock)
                self._pass(lane, arrival)

    def _open(self, lane: _Lane, clock: Clock) -> list[_Arrival]:
        """The first time has nothing before it, so the next two judge it. Returns what is still to be judged."""
        first, second, *third = dict.fromkeys(each.time for each in lane.held)
        if abs(second - first) <= JUMP:
            return self._trust(lane, clock)
        if not third:
            return []
        apart = 3 * abs(third[0] - second)
        if first - max(second, *third) > max(JUMP, apart) or min(second, *third) - first > max(FAR, apart):
            held, lane.held = lane.held, []
            self._drop([each for each in held if each.time == first])
            return [each for each in held if each.time != first]
        return self._trust(lane, clock)

    def _trust(self, lane: _Lane, clock: Clock) -> list[_Arrival]:
        """Pass the first that is held. Returns the others, which are still to be judged."""
        (first, *others), lane.held = lane.held, []
        self._check_gap(lane, first, clock)
        self._pass(lane, first)
        return others

    def _release(self, lane: _Lane, clock: Clock) -> None:
        while lane.held:
            far = max(FAR, 5 * lane.gap, (lane.latest or 0) - lane.first)
            if lane.latest is not None and lane.held[0].time - lane.latest > far:
                self._drop(lane.held)
                lane.held = []
            else:
                self._judge(lane, deque(self._trust(lane, clock)), clock)

    def _behind(self, lane: _Lane, arrival: _Arrival, tolerance: int, clock: Clock) -> None:
        # A gateway that sends late is behind the others, but not behind itself.
        if arrival.time < lane.by_sensor.get(arrival.sensor, arrival.time) - tolerance:
            lane.behind.setdefault(arrival.time, arrival.row)
            if len(lane.behind) >= _MOST_BEHIND:
                complaint = summer_time.BACK if summer_time.may_repeat(clock, arrival.time) else RESTART
                raise ClockFault(min(lane.behind.values()), complaint)
            self._skip(arrival.row, STRAY)
        elif arrival.time < (lane.latest or 0) - MINUTE:
            self._skip(arrival.row, _TOO_LATE)
        else:
            self._passed.append(arrival.number)

    def _check_gap(self, lane: _Lane, arrival: _Arrival, clock: Clock) -> None:
        if lane.latest is None:
            return
        if summer_time.skips_an_hour(clock, lane.latest, arrival.time, lane.gap):
            raise ClockFault(arrival.row, summer_time.FORWARD)
        if arrival.time - lane.latest > self._longest_gap:
            raise ClockFault(arrival.row, f"is more than {MAX_TICKS:,} steps after the row before; check the clock")

    def _pass(self, lane: _Lane, arrival: _Arrival) -> None:
        self._passed.append(arrival.number)
        lane.by_sensor[arrival.sensor] = arrival.time
        if lane.latest is None:
            lane.first = lane.latest = arrival.time
        elif arrival.time > lane.latest:
            lane.gap, lane.latest = arrival.time - lane.latest, arrival.time
            lane.behind.clear()

    def _drop(self, arrivals: list[_Arrival]) -> None:
        for arrival in arrivals:
            self._skip(arrival.row, STRAY)
