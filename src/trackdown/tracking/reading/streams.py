"""Read a log that is still being written. What comes of it never depends on how it was cut into chunks.

Rows go through the stages of a file, each of which here sees only the past:

1. `StreamClock` reads their times.
2. `CellReader` and `Placeholders` turn their cells into readings.
3. `ClockWatch` looks for a sensor whose own clock is off.
4. `Arrivals` holds back a time that jumps ahead, until others bear it out.
5. `Windows` makes the checks that need many rows.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from trackdown.core.arrays import Array
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.core.tables.reader import TableSource
from trackdown.core.tables.streams import arriving
from trackdown.core.tables.table import RowError, Table
from trackdown.tracking.checks.arrivals import Arrivals, Verdict
from trackdown.tracking.checks.offsets import ClockWatch
from trackdown.tracking.checks.windows import FIRST_WINDOW, Windows
from trackdown.tracking.reading.cells import CellReader
from trackdown.tracking.reading.columns import LogFormat, log_schema, tidied
from trackdown.tracking.reading.logs import Log
from trackdown.tracking.reading.placeholders import Placeholders
from trackdown.tracking.reading.readings import Entries
from trackdown.tracking.reading.site_index import SiteIndex
from trackdown.tracking.reading.skips import Skips
from trackdown.tracking.reading.stream_clock import StreamClock
from trackdown.tracking.sites.site import Site


class LogStream:
    """Iterates over the readings that have arrived, in their order of arrival. A bad row is reported and skipped.

    The number of a target that has been silent for over an hour may go to another, so tell targets by their names.
    """

    def __init__(self, source: TableSource, site: Site, form: LogFormat) -> None:
        self._source = source
        self._index = SiteIndex.of(site)
        self._form = form
        self._skips = Skips()
        self._times = StreamClock(form, self._skips)
        self._cells = CellReader(self._index, form, endless=True)
        self._placeholders = Placeholders(self._index, form.not_heard)
        self._watch = ClockWatch(site.sensors)
        self._arrivals = Arrivals(self._skips)
        self._windows = Windows(site, self._index, form)
        self._previous_time: int | None = None

    def __iter__(self) -> Iterator[Log]:
        for table in arriving(self._source, log_schema(self._form, "time"), self._skips.report):
            table = self._index.arrange(tidied(table, self._form), self._form)
            self._skips.unit = table.unit
            while table.rows[-1] >= self._windows.end:
                inside, table = table.split_at(self._windows.end)
                yield from self._read(self._times.take(inside))
                yield from self._close_window(last=False)
            yield from self._read(self._times.take(table))
        yield from self._close_window(last=True)
        self._skips.sum_up()

    def _read(self, timed: Iterable[tuple[Table, Array]]) -> Iterator[Log]:
        for table, times in timed:
            table, entries = self._good_rows(table, times)
            if not len(table):
                continue
            clock = self._times.clock
            if clock.period and len(entries):
                entries = replace(entries, times=clock.unwrap(entries.times, self._previous_time))
                self._previous_time = int(entries.times[-1])
            entries = entries.without(self._placeholders.among(table, entries, past_only=True))
            self._windows.add_rows(table)
            entries, fault = self._watch.admit(entries, table.unit)
            yield from self._pass_on(self._arrivals.admit(entries, clock))
            if fault:
                raise fault

    def _good_rows(self, table: Table, times: Array) -> tuple[Table, Entries]:
        """The rows whose cells can be read, and their readings."""
        while len(table):
            try:
                return table, self._cells.entries(table, times)
            except RowError as error:
                times = times[~np.isin(table.rows, error.rows)]
                table = self._skips.remove(table, error)
        return table, Entries.none()

    def _pass_on(self, verdict: Verdict) -> Iterator[Log]:
        """What came before a fault is let through, as it would have been had the rows come one by one."""
        checked = self._windows.admit(verdict.trusted, self._times.clock)
        if len(checked.trusted):
            yield Log(checked.trusted.readings(), self._times.clock, self._cells.targets.names)
        if fault := checked.fault or verdict.fault:
            raise fault

    def _forget_the_gone(self) -> Iterator[Log]:
        yield from self._pass_on(self._arrivals.finish(self._arrivals.gone()))
        for number, name in enumerate(self._cells.targets.names):
            if number not in self._arrivals:
                self._cells.targets.forget(name)

    def _close_window(self, *, last: bool) -> Iterator[Log]:
        yield from self._read(self._times.stop_waiting())
        if last:
            self._watch.check(self._skips.unit)
            yield from self._pass_on(self._arrivals.finish())
        else:
            yield from self._forget_the_gone()
        if not self._windows.any_checked:
            self._cells.check_known()
        self._windows.close(self._times.clock)
        skips = self._skips
        if not self._windows.any_checked and not self._arrivals.holds_any and (last or skips.count >= FIRST_WINDOW / 2):
            bad = f", and {counted(skips.count, f'bad {skips.unit}')}" if skips.count else ""
            raise InputError(f"held no readings{bad}")
