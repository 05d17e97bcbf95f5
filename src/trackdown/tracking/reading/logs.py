"""Read a whole log, or a survey: its times, its cells, less the placeholders; and then check it."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import numpy as np

from trackdown.core.errors import InputError
from trackdown.core.storage.files import blaming
from trackdown.core.tables.reader import TableSource, read_table
from trackdown.core.tables.table import Table
from trackdown.tracking.checks import groups, offsets, order
from trackdown.tracking.checks.misfit import check_readings
from trackdown.tracking.inference.likelihoods import Laws
from trackdown.tracking.reading.cells import CellReader
from trackdown.tracking.reading.columns import LogFormat, log_schema, sensors_first, without_ignored
from trackdown.tracking.reading.placeholders import Placeholders
from trackdown.tracking.reading.readings import Entries, Readings
from trackdown.tracking.reading.units import length_unit
from trackdown.tracking.sites.sensor import Sensor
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


def open_table(data: TableSource, form: LogFormat, *required: str) -> Table:
    """A table that has the `required` roles, with the columns that we know renamed."""
    return without_ignored(read_table(data, log_schema(form, *required)), form)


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
        clock, cells = Clock.of(table, form), CellReader(sensors, form)
        times = clock.unwrap(clock.read(table))
        order.check_days(table, clock, times)
        entries = _heard(table, cells.entries(table, times), sensors, form, live=live)
        groups.check_log(table, entries, sensors, form)
        offsets.check_clocks(entries, sensors, table.unit)
        readings = order.sound_times(table, entries, clock, live=live).readings()
        check_readings(readings, clock, laws, form)
    return Log(readings[readings.order()], clock, cells.target_names)


def read_survey(table: Table, sensors: Sequence[Sensor], form: LogFormat) -> Readings:
    """Readings with their true positions. Who took them, and when, plays no part."""
    table = sensors_first(table, sensors, form).without(["time", "date", "target"])
    for axis in "xy":
        if axis not in table:
            raise InputError(f"{axis!r} is a sensor too; call the position's column 'true {axis}'")
        table.numbers(axis, length_unit(table, axis))  # Refuses blanks, which a log may have.
    entries = CellReader(sensors, form).entries(table, np.zeros(len(table), np.int64))
    entries = _heard(table, entries.without(np.isnan(entries.truth[:, 0])), sensors, form, live=False)
    groups.check_survey(table, entries, sensors)
    return entries.readings()[entries.order()]


def _heard(table: Table, entries: Entries, sensors: Sequence[Sensor], form: LogFormat, *, live: bool) -> Entries:
    by_time = np.argsort(entries.times, kind="stable") if live else slice(None)
    unheard = np.empty(len(entries), np.bool_)
    unheard[by_time] = Placeholders(sensors, form.not_heard).among(table, entries[by_time], past_only=live)
    if unheard.all():
        raise InputError("holds no readings")
    return entries.without(unheard)
