"""Read a whole log, or a survey."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import numpy as np

from trackdown.core.arrays import Bools
from trackdown.core.errors import InputError
from trackdown.core.storage.files import blaming
from trackdown.core.tables.reader import TableSource, read_table
from trackdown.core.tables.table import Table
from trackdown.tracking.checks import groups, order
from trackdown.tracking.checks.misfit import check_ranges
from trackdown.tracking.checks.pace import check_pace
from trackdown.tracking.inference.likelihoods import Laws
from trackdown.tracking.reading.cells import Targets, read_entries, sensors_columns
from trackdown.tracking.reading.columns import LogFormat, log_schema, sensors_first, without_ignored
from trackdown.tracking.reading.placeholders import Placeholders
from trackdown.tracking.reading.readings import Entries, Readings
from trackdown.tracking.sites.site import Sensor
from trackdown.tracking.times.clock import Clock


@dataclass(frozen=True, eq=False)
class Log:
    """Readings, with the clock that they came in and their targets' names. Without a column for it, a name is None."""

    readings: Readings
    clock: Clock
    target_names: list[str | None]

    def by_target(self) -> list[tuple[str | None, Readings]]:
        """Each target's readings, in order of name."""
        if len(self.target_names) == 1:
            return [(self.target_names[0], self.readings)]
        parts = zip(self.target_names, self.readings.split(self.readings.targets, len(self.target_names)), strict=True)
        return sorted(((name, part) for name, part in parts if len(part)), key=lambda each: each[0] or "")


def open_table(data: TableSource, form: LogFormat, *roles: str) -> Table:
    """A table that has these roles, with the columns that we know renamed."""
    return without_ignored(read_table(data, log_schema(form, *roles)), form)


def naming(data: object) -> AbstractContextManager[None]:
    """A context in which errors name the file, if `data` is one."""
    return blaming(os.fspath(data)) if isinstance(data, str | os.PathLike) else nullcontext()


def read_log(data: TableSource, laws: Laws, form: LogFormat, *, live: bool = False) -> Log:
    """The readings in order of time. With `live`, what a number means is judged from the past alone."""
    sensors = laws.site.sensors
    table = sensors_first(open_table(data, form, "time"), sensors, form)
    with naming(data):
        if not len(table):
            raise InputError("holds no readings")
        clock, targets = Clock.of(table, form), Targets()
        times = clock.unwrap(clock.read(table))
        order.check_wraps(table, clock, times)
        entries = _heard(table, read_entries(table, times, sensors, form, targets), sensors, form, live=live)
        groups.check_log(table, entries, sensors, form)
        readings = order.sound_times(table, entries, clock, live=live).readings()
        check_readings(readings, clock, laws, form)
    return Log(readings[readings.order()], clock, targets.names)


def read_survey(table: Table, sensors: Sequence[Sensor], form: LogFormat) -> Readings:
    """Readings with their true positions. Who took them, and when, plays no part."""
    table = sensors_first(table, sensors, form).without(["time", "date", "target"])
    for axis in "xy":
        if axis not in table:
            raise InputError(f"{axis!r} is a sensor too; call the position's column 'true {axis}'")
        table.numbers(axis)
    entries = read_entries(table, np.zeros(len(table), np.int64), sensors, form, Targets())
    if (unplaced := np.isnan(entries.truth[:, 0])).any():
        entries = entries[~unplaced]
    entries = _heard(table, entries, sensors, form, live=False)
    groups.check_survey(table, entries, sensors)
    return entries.readings()[entries.order()]


def check_readings(readings: Readings, clock: Clock, laws: Laws, form: LogFormat) -> None:
    """Refuse times or values that are in another unit."""
    if form.time_unit is None:
        check_pace(readings, clock, laws)
    laws.check(readings)
    check_ranges(readings, laws)


def full_rows(table: Table, entries: Entries, sensors: Sequence[Sensor]) -> Bools:
    """Which entries come from a row with a reading from every sensor."""
    if "sensor" in table or not len(entries):
        return np.zeros(len(entries), np.bool_)
    _, codes, counts = np.unique(entries.rows, return_inverse=True, return_counts=True)
    return np.asarray(counts[codes] == len(sensors_columns(table, sensors)))


def _heard(table: Table, entries: Entries, sensors: Sequence[Sensor], form: LogFormat, *, live: bool) -> Entries:
    by_time = np.argsort(entries.times, kind="stable") if live else slice(None)
    unheard = np.empty(len(entries), np.bool_)
    full = full_rows(table, entries, sensors)
    unheard[by_time] = Placeholders(sensors, form.not_heard).among(entries[by_time], full[by_time], past_only=live)
    if unheard.all():
        raise InputError("holds no readings")
    return entries[~unheard] if unheard.any() else entries
