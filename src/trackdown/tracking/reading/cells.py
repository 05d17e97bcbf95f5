"""From a table's cells to readings: a row a reading, or a column a sensor. No row depends on another."""

import logging
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Array, Bools, Floats, Ints
from trackdown.core.errors import InputError
from trackdown.core.tables.headers import folded
from trackdown.core.tables.table import Table
from trackdown.tracking.reading.columns import ABOUT_THE_ROW, ROLES, LogFormat
from trackdown.tracking.reading.readings import Entries
from trackdown.tracking.reading.units import length_unit, metres
from trackdown.tracking.sites.site import Sensor

_log = logging.getLogger(__name__)
_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
# What a sensor's column may say besides its name, as in "rssi_1" or "A3 (cm)".
_AROUND_A_NAME = r"^(rssi?|signal|range|dist|distance)[\s_\-.:]*|[\s_\-.:]+(rssi?|dbm|range)$|\s*[(\[].*[)\]]$"
_ROW_NUMBERS = r"(unnamed: \d+|index)?"
_NO_POSITION = -9999, -999, 9999


class _Cells(NamedTuple):
    places: Ints
    sensors: Ints
    values: Floats
    second_values: Floats
    written: Floats


class Targets:
    """Numbers the targets. Names that differ only in letter case are one, spelt as it came first."""

    def __init__(self) -> None:
        self.names: list[str | None] = []
        self._numbers: dict[str | None, int] = {}

    def of(self, table: Table, times: Array) -> Ints:
        """Each row's target."""
        if "target" not in table:
            return np.full(len(table), self._number(None))
        codes, names = table.names("target")
        earliest = np.full(len(names), np.iinfo(np.int64).max)
        np.minimum.at(earliest, codes, np.arange(len(table)) if table.partial else times)
        numbers = np.empty(len(names), np.intp)
        for code in np.argsort(earliest, kind="stable"):
            numbers[code] = self._number(names[code])
        return np.asarray(numbers[codes])

    def _number(self, name: str | None) -> int:
        number = self._numbers.setdefault(name and folded(name), len(self.names))
        if number == len(self.names):
            self.names.append(name)
        return number


def read_entries(table: Table, times: Array, sensors: Sequence[Sensor], form: LogFormat, targets: Targets) -> Entries:
    """The readings of a table whose rows have these times."""
    truth = np.column_stack([metres(table, axis) if axis in table else np.full(len(table), np.nan) for axis in "xy"])
    if len(same := np.flatnonzero(truth[:, 0] == truth[:, 1])):
        truth[same[np.isin(truth[same, 0], _NO_POSITION)]] = np.nan
    places, which, values, seconds, written = (_long if "sensor" in table else _wide)(table, sensors, form)
    owners = targets.of(table, times)[places]
    rows = table.rows[places]
    return Entries(times[places], which, values, seconds, owners, truth[places], rows, written)


def unused_columns(table: Table, sensors: Sequence[Sensor]) -> list[str]:
    """The columns that no reading comes from, and that say nothing we know about their row."""
    if "sensor" in table:
        return [name for name in table.frame.columns if name not in ROLES]
    used = {column for columns in sensors_columns(table, sensors).values() for column in columns}
    return [name for name in table.frame.columns if name not in used and name not in ABOUT_THE_ROW]


def _long(table: Table, sensors: Sequence[Sensor], form: LogFormat) -> _Cells:
    numbers = {folded(sensor.name): number for number, sensor in enumerate(sensors)}
    codes, names = table.names("sensor")
    which = np.array([numbers.get(folded(name), -1) for name in names], np.intp)[codes]
    if not form.skip_unknown:
        table.refuse(which < 0, "sensor", "is not a sensor of this site; --skip-unknown leaves such rows out")
    values, seconds, written = np.full((3, len(table)), np.nan)
    for kind in dict.fromkeys(sensor.kind for sensor in sensors):
        own = np.array([*(sensor.kind == kind for sensor in sensors), False])[which]
        if not own.any():
            continue
        part = table if own.all() else table[own]
        choices = ["fix_x"] if kind == "fix" else [kind, "value"]
        column = next((name for name in (choices[::-1] if "value" in form.columns else choices) if name in table), None)
        if kind == "proximity":
            # A row is a detection unless it says otherwise.
            values[own] = np.nan_to_num(_detections(part, column), nan=1.0) if column else 1.0
            seconds[own] = 0
        elif column is None or (kind == "fix" and "fix_y" not in table):
            wanted = "fix_x and fix_y" if kind == "fix" else " or ".join([ROLES[kind][0], "value"])
            remedy = f"--column {choices[-1]}=NAME names another"
            table.refuse(own, "sensor", f"gives {kind} readings, which need a column {wanted}; {remedy}")
        else:
            values[own], seconds[own], written[own] = _read(part, kind, [column, "fix_y"], units=True)
    _warn(table, which < 0, "have a sensor that the site does not")
    _warn(table, (which >= 0) & np.isnan(values), "have no reading")
    places = np.flatnonzero(~np.isnan(values))
    return _Cells(places, which[places], values[places], seconds[places], written[places])


def _wide(table: Table, sensors: Sequence[Sensor], form: LogFormat) -> _Cells:
    parts = []
    for number, columns in sensors_columns(table, sensors).items():
        sensor = sensors[number]
        # A sensor may be called "door_in", which is not in inches.
        units = sensor.kind == "fix" or folded(table.written[columns[0]].strip()) != folded(sensor.name)
        values, seconds, written = _read(table, sensor.kind, columns, units=units)
        places = np.flatnonzero(~np.isnan(values))
        parts.append(_Cells(places, np.full(len(places), number), values[places], seconds[places], written[places]))
    if not parts:
        raise InputError(
            "no column is called 'sensor', and none is named after a sensor; --column sensor=NAME names it"
        )
    for name in unused_columns(table, sensors):
        is_first = name == table.frame.columns[0] and not table.written[name].strip()
        if is_first or re.fullmatch(_ROW_NUMBERS, name.lower()):
            continue
        filled = ~table.blank(name)
        if not form.skip_unknown:
            table.refuse(filled, name, "is under no sensor of this site; --skip-unknown leaves such columns out")
        _warn(table, filled, f"have a cell under {name!r}, which is no sensor")
    joined = [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]
    order = np.argsort(joined[0], kind="stable")
    return _Cells(*(array[order] for array in joined))


def sensors_columns(table: Table, sensors: Sequence[Sensor]) -> dict[int, list[str]]:
    """For each sensor that the table has, its column; or its two, for a fix."""
    exact: dict[str, list[str]] = {}
    loose: dict[str, list[str]] = {}
    names = {folded(sensor.name) for sensor in sensors}
    for column in table.frame.columns:
        if column not in ABOUT_THE_ROW:
            name = folded(table.written[column].strip())
            exact.setdefault(name, []).append(column)
            if name not in names:
                loose.setdefault(re.sub(_AROUND_A_NAME, "", name), []).append(column)
    found = {}
    for number, sensor in enumerate(sensors):
        wanted = [folded(sensor.name) + end for end in (("_x", "_y") if sensor.kind == "fix" else ("",))]
        matches = [exact.get(name) or loose.get(name, []) for name in wanted]
        if twice := [columns for columns in matches if len(columns) > 1]:
            first, second = (table.written[column] for column in twice[0][:2])
            raise InputError(f"the columns {first!r} and {second!r} are of one sensor; rename or remove one")
        if all(matches):
            found[number] = [columns[0] for columns in matches]
        elif any(matches):
            raise InputError(f"the fixes of {sensor.name!r} need both columns, {' and '.join(wanted)}")
    return found


def _read(table: Table, kind: str, columns: Sequence[str], *, units: bool) -> tuple[Floats, Floats, Floats]:
    """Values, second values, and the values as written."""
    written = _detections(table, columns[0]) if kind == "proximity" else table.numbers(columns[0], gaps=True)
    values = written * length_unit(table, columns[0]) if units and kind in ("range", "fix") else written
    if kind != "fix":
        return values, np.zeros(len(table)), written
    y = metres(table, columns[1])
    table.refuse(np.isnan(values) != np.isnan(y), columns[0], "is half a position")
    return values, y, written


def _detections(table: Table, column: str) -> Floats:
    values, wrong = table.try_numbers(column)
    if wrong.any():
        codes, words = table.names(column, gaps=True)
        values = np.where(wrong, np.array([_WORDS.get(word.lower(), np.nan) for word in words])[codes], values)
    table.refuse(~np.isin(values, (0, 1)) & (wrong | ~np.isnan(values)), column, "is not 1 (detected) or 0 (not)")
    return values


def _warn(table: Table, left_out: Bools, reason: str) -> None:
    if left_out.any():
        first = table.rows[left_out.argmax()]
        _log.warning("Left out: %d rows %s; the first is %s %s", left_out.sum(), reason, table.unit, first)
