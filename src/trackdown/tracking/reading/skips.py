"""A stream goes on past a bad row. This reports such rows, and counts them."""

import logging

import numpy as np

from trackdown.core.tables.table import RowError, Table

_log = logging.getLogger(__name__)


class Skips:
    """The `count` of rows that were left out. Messages call a row a `unit`."""

    def __init__(self) -> None:
        self.count = 0
        self.unit = "line"
        self._last_bad_time = -1

    def report(self, message: str) -> None:
        """Say that one row was skipped."""
        self.count += 1
        _log.warning("Skipped %s", message)

    def bad_time(self, row: int, complaint: str) -> None:
        """Report a row for its time: once, though it may hold several readings."""
        if row != self._last_bad_time:
            self._last_bad_time = row
            self.report(f"{self.unit} {row}, time: {complaint}")

    def remove(self, table: Table, error: RowError) -> Table:
        """Report the rows that an error is about, and return the others."""
        for row in error.rows:
            self.report(table.describe(row, error.column, error.complaint))
        return table[~np.isin(table.rows, error.rows)]

    def sum_up(self) -> None:
        """Say how many there were."""
        if self.count > 1:
            _log.warning("In all, %d bad %ss were skipped", self.count, self.unit)
