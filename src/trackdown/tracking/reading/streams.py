"""Read a log that is still being written. What comes of it never depends on how it was cut into chunks."""

import logging
from collections.abc import Generator, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from trackdown.core.errors import InputError
from trackdown.core.tables.reader import TableSource
from trackdown.core.tables.streams import arriving
from trackdown.core.tables.table import RowError, Table
from trackdown.tracking.checks import groups, order
from trackdown.tracking.checks.arrivals import Arrivals
from trackdown.tracking.checks.pace import check_pace
from trackdown.tracking.inference.likelihoods import Laws
from trackdown.tracking.reading.cells import Targets, read_entries, sensors_columns, unused_columns
from trackdown.tracking.reading.columns import LogFormat, log_schema, sensors_first, without_ignored
from trackdown.tracking.reading.logs import Log, check_readings, full_rows
from trackdown.tracking.reading.placeholders import Placeholders
from trackdown.tracking.reading.readings import Entries
from trackdown.tracking.times.clock import HOUR, Clock
from trackdown.tracking.times.dates import UndecidedError

_log = logging.getLogger(__name__)
# The checks that need many rows are made on the first so many, and then on windows of so many.
_FIRST_WINDOW, _WINDOW = 1000, 10_000
# Some need fewer, and are made at this reading too, so that little is written of a log that will be refused.
_EARLY = 100
_NUMBERS = "signal", "range", "value", "fix_x", "fix_y", "x", "y"


class LogStream:
    """Iterates over the readings that have arrived, in their order of arrival. A bad row is reported and skipped."""

    def __init__(self, source: TableSource, laws: Laws, form: LogFormat) -> None:
        self._source = source
        self._laws = laws
        self._sensors = laws.site.sensors
        self._form = form
        self._targets = Targets()
        self._placeholders = Placeholders(self._sensors, form.not_heard)
        step, ticks = laws.site.motion.timing(laws.site.plan)
        self._arrivals = Arrivals(step * 1e6 / ticks, self._skip_time)
        self._clock = Clock("number")
        self._previous_time: int | None = None
        # While the clock is not settled, rows wait for two in succession that agree on it.
        self._is_settled = False
        self._waiting: list[Table] = []
        self._proposal: Clock | None = None
        self._has_doubted = False
        self._tables: list[Table] = []
        self._entries: list[Entries] = []
        self._admitted = 0
        self._window_end = _FIRST_WINDOW
        self._is_checked = False
        self._unit = "line"
        self._skipped = 0
        self._last_skipped = -1

    def __iter__(self) -> Iterator[Log]:
        form = self._form
        for table in arriving(self._source, log_schema(form, "time"), self._skip):
            table = sensors_first(without_ignored(table, form), self._sensors, form)
            self._unit = table.unit
            while (inside := table.frame.index.searchsorted(self._window_end)) < len(table):
                yield from self._take(table[:inside])
                yield from self._close_window()
                table = table[inside:]
            yield from self._take(table)
        yield from self._close_window(last=True)
        if self._skipped > 1:
            _log.warning("In all, %d bad %ss were skipped", self._skipped, self._unit)

    def _take(self, table: Table | None) -> Iterator[Log]:
        while table:
            waited = 0 if self._is_settled else self._settle(table)
            if not self._is_settled:
                self._waiting.append(table)
                return
            if self._waiting:
                table, self._waiting = _joined([*self._waiting, table]), []
            table = yield from self._read(table, decided_until=waited)

    def _settle(self, table: Table) -> int:
        """Look for the clock. Returns the row that settled it."""
        for place in range(len(table)):
            try:
                clock = Clock.of(table[place : place + 1], self._form)
            except InputError as error:
                is_doubt = isinstance(error, UndecidedError) or not isinstance(error, RowError)
                if is_doubt and not self._has_doubted:
                    self._has_doubted = True
                    _log.warning("No rows can be written yet: %s", error)
                continue
            if clock == self._proposal:
                self._clock, self._is_settled, self._proposal = clock, True, None
                return int(table.frame.index[place])
            self._proposal = clock
        return 0

    def _read(self, table: Table, *, decided_until: float) -> Generator[Log, None, Table | None]:
        """Read the rows, up to one that puts the clock in doubt again. Returns that one and those after it."""
        rest = None
        while len(table):
            try:
                times = self._clock.read(table)
                entries = read_entries(table, times, self._sensors, self._form, self._targets)
                break
            except RowError as error:
                rows = error.rows
                if isinstance(error, UndecidedError) and rows[-1] > decided_until:
                    cut = table.frame.index.get_loc(rows[rows > decided_until][0])
                    table, rest, self._is_settled = table[:cut], table[cut:], False
                    continue
                for row in rows:
                    self._skip(table.describe(row, error.column, error.complaint))
                table = table[~table.frame.index.isin(rows)]
        else:
            return rest
        if self._clock.period and len(entries):
            entries = replace(entries, times=self._clock.unwrap(entries.times, self._previous_time))
            self._previous_time = int(entries.times[-1])
        unheard = self._placeholders.among(entries, full_rows(table, entries, self._sensors), past_only=True)
        self._tables.append(table)
        yield from self._admit(entries[~unheard] if unheard.any() else entries)
        return rest

    def _admit(self, entries: Entries | None) -> Iterator[Log]:
        admitted = self._arrivals.admit(entries, self._clock)
        until_early, self._admitted = _EARLY - self._admitted, self._admitted + len(admitted)
        if 0 < until_early <= len(admitted):
            try:
                self._check_early(Entries.join([*self._entries, admitted[:until_early]]))
            except InputError:
                # Had they come one by one, those before would have been let through.
                yield Log(admitted[: until_early - 1].readings(), self._clock, self._targets.names)
                raise
        if len(admitted):
            self._entries.append(admitted)
            yield Log(admitted.readings(), self._clock, self._targets.names)
        if fault := self._arrivals.fault:
            raise InputError("{} {}, time: {}".format(self._unit, *fault.args))

    def _close_window(self, *, last: bool = False) -> Iterator[Log]:
        if self._waiting:
            # Waiting has not helped, so these rows are read as a file of them would be, or refused.
            table, self._waiting = _joined(self._waiting), []
            self._clock, self._is_settled = Clock.of(table, self._form), True
            yield from self._read(table, decided_until=np.inf)
        if last and self._arrivals.holds_any:
            yield from self._admit(None)
        if self._entries and self._tables:
            self._check(replace(_joined(self._tables), partial=False), Entries.join(self._entries))
        elif not self._is_checked and not self._arrivals.holds_any and (last or self._skipped >= _FIRST_WINDOW / 2):
            raise InputError("held no readings" + f", and {self._skipped:,} bad {self._unit}s" * bool(self._skipped))
        self._tables, self._entries = [], []
        self._window_end += _WINDOW

    def _check_early(self, entries: Entries) -> None:
        self._check_groups(entries)
        self._laws.check(entries)
        # A short burst says little about the pace.
        if self._form.time_unit is None and np.ptp(entries.times) > HOUR:
            check_pace(entries, self._clock, self._laws)

    def _check_groups(self, entries: Entries) -> None:
        if not any("target" in table or unused_columns(table, self._sensors) for table in self._tables):
            return
        # Entries that were held back may be from the window before.
        if len(entries := entries[entries.rows >= self._tables[0].frame.index[0]]):
            table = _joined(self._tables)
            table = table[: table.frame.index.searchsorted(entries.rows.max(), "right")]
            groups.check_log(table, entries, self._sensors, self._form)

    def _check(self, table: Table, entries: Entries) -> None:
        """What a whole file is checked for."""
        self._check_groups(entries)
        if self._is_checked:  # Later on, a target may have left the plan for a while.
            return
        self._is_checked = True
        numbers = [*_NUMBERS, *(["time"] if self._clock.style == "number" else [])]
        if "sensor" not in table:
            numbers += [name for names in sensors_columns(table, self._sensors).values() for name in names]
        for name in numbers:
            if name in table and table.frame[name].dtype.kind == "O":
                table.try_numbers(name)  # Marks for thousands show only among other numbers.
        if not self._clock.period and "date" in table:
            order.check_wraps(table, self._clock, self._clock.read(table))
        steps = np.diff(entries.times)[np.diff(entries.targets) == 0]
        if np.count_nonzero(steps < 0) > 3 * np.count_nonzero(steps > 0) + order.MOST_STRAYS:
            raise InputError("its newest rows come first; turn it round, or read it as a file")
        check_readings(entries, self._clock, self._laws, self._form)

    def _skip_time(self, row: int, complaint: str) -> None:
        if row != self._last_skipped:
            self._last_skipped = row
            self._skip(f"{self._unit} {row}, time: {complaint}")

    def _skip(self, message: str) -> None:
        self._skipped += 1
        _log.warning("Skipped %s", message)


def _joined(tables: list[Table]) -> Table:
    if len(tables) == 1:
        return tables[0]
    written = {name: text for table in tables for name, text in table.written.items()}
    return replace(tables[0], frame=pd.concat([table.frame for table in tables]), written=written)
