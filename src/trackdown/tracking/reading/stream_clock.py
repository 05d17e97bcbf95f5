"""Find the clock of a stream, which a file shows all at once.

Rows wait until two in succession agree on how times are written. A later date that could be read in two ways, such as
01/04 after 31/03, makes them wait again.
"""

import logging
from collections.abc import Iterator
from math import inf

import numpy as np

from trackdown.core.arrays import Array
from trackdown.core.errors import InputError
from trackdown.core.tables.table import RowError, Table
from trackdown.tracking.reading.columns import LogFormat
from trackdown.tracking.reading.skips import Skips
from trackdown.tracking.times.clock import Clock
from trackdown.tracking.times.dates import UndecidedError

_log = logging.getLogger(__name__)


class StreamClock:
    """Gives rows their times. `clock` is the one that read the latest of them."""

    def __init__(self, form: LogFormat, skips: Skips) -> None:
        self.clock = Clock("number")
        self._form = form
        self._skips = skips
        self._is_settled = False
        self._proposal: Clock | None = None
        self._waiting: list[Table] = []
        self._has_warned = False

    def take(self, table: Table) -> Iterator[tuple[Table, Array]]:
        """The rows that can be read now that these have come, with their times."""
        while len(table):
            settled_at = 0 if self._is_settled else self._settle(table)
            if settled_at is None:
                self._waiting.append(table)
                return
            table, self._waiting = Table.join([*self._waiting, table]), []
            readable, times, in_doubt = self._read(table, settled_at)
            yield readable, times
            if in_doubt is None:
                return
            table, self._is_settled = in_doubt, False

    def stop_waiting(self) -> Iterator[tuple[Table, Array]]:
        """Waiting has not helped, so the rows are read as a file of them would be, or refused."""
        if self._waiting:
            table, self._waiting = Table.join(self._waiting), []
            self.clock, self._is_settled = Clock.of(table, self._form), True
            readable, times, _ = self._read(table, settled_at=inf)
            yield readable, times

    def _settle(self, table: Table) -> int | None:
        """The row that settles the clock, if one does."""
        for place, row in enumerate(table.rows.tolist()):
            try:
                clock = Clock.of(table[place : place + 1], self._form)
            except InputError as error:
                # A row that is merely bad is reported when it is read.
                is_doubt = isinstance(error, UndecidedError) or not isinstance(error, RowError)
                if is_doubt and not self._has_warned:
                    self._has_warned = True
                    _log.warning("No rows can be written yet: %s", error)
                continue
            if clock == self._proposal:
                self.clock, self._is_settled, self._proposal = clock, True, None
                return int(row)
            self._proposal = clock
        return None

    def _read(self, table: Table, settled_at: float) -> tuple[Table, Array, Table | None]:
        """The good rows and their times; and the rest, from a row after `settled_at` that puts the clock in doubt."""
        in_doubt = None
        while len(table):
            try:
                return table, self.clock.read(table), in_doubt
            except RowError as error:
                later = error.rows[error.rows > settled_at]
                if isinstance(error, UndecidedError) and len(later):
                    table, in_doubt = table.split_at(later[0])
                else:
                    table = self._skips.remove(table, error)
        return table, np.empty(0, np.int64), in_doubt
