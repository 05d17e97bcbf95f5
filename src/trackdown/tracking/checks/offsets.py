"""Find a sensor whose own clock is ahead of the others' or behind them.

Rows are mostly written as they arrive, so a reading's time should lie between those of the rows round it. The busiest
sensor serves as the reference. A sensor is offset if its times lie outside the reference's by a steady amount; one that
sends in batches, or rows that were shuffled, lie outside by amounts that vary.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Array, Ints
from trackdown.core.errors import InputError
from trackdown.core.running.threads import spans
from trackdown.tracking.checks.arrivals import Verdict
from trackdown.tracking.reading.readings import Entries
from trackdown.tracking.sites.sensor import Sensor
from trackdown.tracking.times.clock import MINUTE, SECOND

# So many successive readings are compared, since a clock may go wrong part of the way through.
_BLOCK = 500
_LIVE_EVERY = 100
_LEAST_READINGS = 5
# Receivers differ by this much in how long their readings take to arrive.
_MOST_AHEAD, _MOST_BEHIND = 2 * SECOND, 5 * SECOND
# How far the quartiles of a steady offset may be apart, as a share of it.
_UNSTEADY = 0.25


class _Offset(NamedTuple):
    """The microseconds by which a sensor's times are ahead of most others', and the first row that shows it."""

    sensor: int
    ahead: float
    row: int

    def error(self, sensors: Sequence[Sensor], unit: str, other_remedy: str = "") -> InputError:
        """The refusal, for a table whose rows are called a `unit`."""
        way = "ahead of" if self.ahead > 0 else "behind"
        return InputError(
            f"{unit} {self.row}, time: the clock of {sensors[self.sensor].name!r} is about "
            f"{abs(self.ahead) / SECOND:,.0f} s {way} the rows round it; correct its times{other_remedy}"
        )


def check_clocks(entries: Entries, sensors: Sequence[Sensor], unit: str) -> None:
    """Refuse a whole log in which one sensor's clock is off."""
    for span in spans(len(entries), _BLOCK):
        for offset in _offsets(entries[span], _MOST_BEHIND):
            # A gateway that sends late is behind the rows round it too, but it does not begin before the others.
            own = entries.sensors == offset.sensor
            if offset.ahead > 0 or entries.times[own].min() - entries.times[~own].min() < offset.ahead / 2:
                raise offset.error(sensors, unit, ", or sort the rows by time if they merely arrived out of order")


class ClockWatch:
    """Looks at a stream's latest readings, at every hundredth one."""

    def __init__(self, sensors: Sequence[Sensor]) -> None:
        self._sensors = sensors
        self._latest = [Entries.none()]
        self._until_check = _LIVE_EVERY

    def admit(self, entries: Entries, unit: str) -> Verdict:
        """All of the entries, or those up to the one at which a clock is seen to be off."""
        start = 0
        for stop in range(self._until_check, len(entries) + 1, _LIVE_EVERY):
            self._latest.append(entries[start:stop])
            start = stop
            try:
                self.check(unit)
            except InputError as fault:
                return Verdict(entries[:stop], fault)
        self._latest.append(entries[start:])
        self._until_check = (self._until_check - len(entries) - 1) % _LIVE_EVERY + 1
        return Verdict(entries)

    def check(self, unit: str) -> None:
        """A sensor that is under a minute behind may only be sending late, so its times are believed."""
        latest = Entries.join(self._latest)[-_BLOCK:]
        self._latest = [latest]
        for offset in _offsets(latest, MINUTE):
            raise offset.error(self._sensors, unit)


def _offsets(entries: Entries, most_behind: float) -> Iterator[_Offset]:
    """The sensors that are steadily ahead, or are steadily more than `most_behind` microseconds behind."""
    steps = np.diff(entries.times)
    if not len(steps) or min(steps.max(), -steps.min()) <= _MOST_AHEAD:
        return
    reference = int(np.bincount(entries.sensors).argmax())
    places, outside = _outside_reference(entries.times, entries.sensors == reference)
    sensors = entries.sensors[places]
    steady = {reference: 0.0}
    for sensor in np.flatnonzero(np.bincount(sensors) >= _LEAST_READINGS).tolist():
        lower, median, upper = np.quantile(outside[sensors == sensor], [0.25, 0.5, 0.75])
        steady[sensor] = median if upper - lower <= _UNSTEADY * abs(median) else 0.0
    # The reference may be the one that is off. Of two, it is likelier that one is late than that the other is early.
    usual = sorted(steady.values())[len(steady) // 2]
    for sensor, offset in steady.items():
        if not -most_behind <= offset - usual <= _MOST_AHEAD:
            yield _Offset(sensor, offset - usual, entries.rows[entries.sensors == sensor][0])


def _outside_reference(times: Array, is_reference: Array) -> tuple[Ints, Array]:
    """The places of the readings between two of the reference's, and how far each one's time is outside those two."""
    own = times[is_reference]
    steps = np.diff(own)
    in_order = max(np.count_nonzero(steps >= 0), np.count_nonzero(steps <= 0)) >= 0.95 * len(steps)
    following = np.cumsum(is_reference)
    places = np.flatnonzero(~is_reference & (following > 0) & (following < len(own)) & in_order)
    earlier, later = np.sort([own[following[places] - 1], own[following[places]]], axis=0)
    return places, times[places] - times[places].clip(earlier, later)
