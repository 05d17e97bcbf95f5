"""From a table's cells to readings. No row depends on another, so a stream can be read in any pieces."""

import logging
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Array, Bools, Floats, Ints
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.core.tables.headers import folded
from trackdown.core.tables.numerals import NUMBER_START
from trackdown.core.tables.table import Table
from trackdown.tracking.reading import placeholders, places
from trackdown.tracking.reading.columns import ROLES, LogFormat, is_wide
from trackdown.tracking.reading.discovery import signals_under
from trackdown.tracking.reading.readings import Entries
from trackdown.tracking.reading.site_index import SiteIndex
from trackdown.tracking.reading.targets import TargetNumbers
from trackdown.tracking.reading.units import DECIBELS, METRE, METRES, length_unit, metres
from trackdown.tracking.reading.unknown import Newcomers

_log = logging.getLogger(__name__)
_DETECTIONS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_ROW_NUMBERS = r"(unnamed: \d+|index)?"
_FIXES = ["fix_x", "fix_y"], ["fix_longitude", "fix_latitude"]
_UNKNOWN = -1


class _Cells(NamedTuple):
    """Cells of readings, each with its row's place in the table. The other fields are as in `Entries`."""

    row_of: Ints
    sensors: Ints
    values: Floats
    second_values: Floats
    written: Floats


_NO_CELLS = _Cells(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0), np.empty(0), np.empty(0))


class CellReader:
    """Reads the tables of one log, and numbers its targets.

    Attributes
    ----------
    room_names
        Of the true rooms. Letter case plays no part. An `endless` log is not scored, and keeps none.
    """

    def __init__(self, index: SiteIndex, form: LogFormat, *, warns: bool = True, endless: bool = False) -> None:
        self.targets = TargetNumbers()
        self.room_names: list[str] = []
        self._room_numbers: dict[str, int] = {}
        self._index = index
        self._form = form
        self._warns = warns
        self._endless = endless
        self._newcomers = Newcomers(warns=warns)
        self._fillers: set[float] = set()

    def entries(self, table: Table, times: Array) -> Entries:
        """The readings of a table whose rows have these times, in the order of its rows."""
        truth, floors = places.positions(table, self._index.projection), places.floor_numbers(table, self._index.floors)
        cells, unknown = self._wide(table) if is_wide(table) else self._long(table)
        targets = self.targets.of_rows(table, times)
        filled = np.flatnonzero(~np.isnan(cells.values))
        order = filled[np.lexsort((cells.sensors[filled], cells.row_of[filled]))]
        row_of = cells.row_of[order]
        self._newcomers.add(len(order), sum(unknown.values()), next(iter(unknown), ""))
        return Entries(
            times=times[row_of],
            sensors=cells.sensors[order],
            values=cells.values[order],
            second_values=cells.second_values[order],
            targets=targets[row_of],
            truth=truth[row_of],
            true_rooms=self._rooms(table)[row_of],
            true_floors=floors[row_of],
            rows=table.rows[row_of],
            written=cells.written[order],
        )

    def check_known(self) -> None:
        """Refuse a log if most of its readings so far were of sensors that the site does not have."""
        if not self._form.skip_unknown:
            self._newcomers.check()

    def _long(self, table: Table) -> tuple[_Cells, dict[str, int]]:
        """The cells; and if the site expects unknown sensors, how many readings each of those has."""
        codes, names = table.names("sensor")
        numbers = np.array([self._index.numbers.get(folded(name), _UNKNOWN) for name in names], np.intp)
        sensors = numbers[codes]
        unknown = sensors == _UNKNOWN
        if not self._index.expects_unknown and not self._form.skip_unknown:
            table.refuse(unknown, "sensor", "is not a sensor of this site; `skip_unknown=True` leaves such rows out")
        values, second_values, written = np.full((3, len(table)), np.nan)
        for kind, is_of_kind in self._index.kinds.items():
            own = is_of_kind[sensors] & ~unknown
            if own.any():
                values[own], second_values[own], written[own] = self._of_kind(table if own.all() else table[own], kind)
        self._warn(table, ~unknown & np.isnan(values), "with no reading")
        cells = _Cells(np.arange(len(table)), sensors, values, second_values, written)
        if not self._index.expects_unknown:
            self._warn(table, unknown, "with a sensor that the site does not have")
            return cells, {}
        counts = np.bincount(codes)
        return cells, {names[code]: int(counts[code]) for code in np.flatnonzero(numbers == _UNKNOWN)}

    def _of_kind(self, table: Table, kind: str) -> tuple[Floats, Floats, Floats]:
        """Read the rows of a long table whose sensors are all of one kind."""
        if kind == "fix":
            columns = next((pair for pair in _FIXES if pair[0] in table and pair[1] in table), [])
            wanted, role = "fix_x and fix_y, or fix_lon and fix_lat", "fix_x"
        else:
            choices = ["value", kind] if "value" in self._form.columns else [kind, "value"]
            columns = [name for name in choices if name in table][:1]
            wanted, role = f"{ROLES.get(kind, [kind])[0]} or value", "value"
        if kind == "proximity":
            # A row is a detection unless it says otherwise.
            values = np.nan_to_num(_detections(table, columns[0]), nan=1.0) if columns else np.ones(len(table))
            return values, np.zeros(len(table)), values
        if not columns:
            complaint = (
                f"gives {kind} readings, which need a column {wanted}; `columns={{{role!r}: 'NAME'}}` names another"
            )
            table.refuse(np.ones(len(table), np.bool_), "sensor", complaint)
        if columns == _FIXES[1]:
            return self._in_degrees(table, columns)
        return _read(table, kind, columns, units=True)

    def _in_degrees(self, table: Table, columns: Sequence[str]) -> tuple[Floats, Floats, Floats]:
        x, y = places.project(table, columns, self._index.projection, self._form.not_heard).T
        return x, y, np.full(len(table), np.nan)

    def _wide(self, table: Table) -> tuple[_Cells, dict[str, int]]:
        """As `_long`."""
        of_sensor, text = self._index.columns(table), table.text_columns
        is_signal = self._index.kinds.get("signal", np.zeros(len(self._index.sensors), np.bool_))
        # There may be thousands of these, so they are read together.
        plain = {number: first for number, (first, *_) in of_sensor.items() if is_signal[number] and first not in text}
        parts = [self._signals(table.many_numbers([*plain.values()]), [*plain])] if plain else []
        for number, columns in of_sensor.items():
            if number not in plain:
                parts.append(self._under(table, columns, number))
        unused = self._index.unused_columns(table)
        unknown = {}
        if self._index.expects_unknown:
            unknown = {table.written[name]: count for name in unused if (count := signals_under(table, name))}
        elif parts:
            for name in unused:
                self._check_unused(table, name)
        if not parts and not unknown:
            raise InputError(
                "no column is called 'sensor', and none is named after a sensor; `columns={'sensor': 'NAME'}` names it"
            )
        return _Cells(*map(np.concatenate, zip(_NO_CELLS, *parts, strict=True))), unknown

    def _under(self, table: Table, columns: Sequence[str], number: int) -> _Cells:
        """Read one sensor's columns of a wide table."""
        sensor = self._index.sensors[number]
        if sensor.kind == "signal":
            return self._signals(table.numbers(columns[0], DECIBELS, gaps=True)[:, None], [number])
        if sensor.kind == "fix":
            in_metres = [bool(re.search(r"_[xy]\b", table.written[column], re.IGNORECASE)) for column in columns]
            if any(in_metres) != all(in_metres):
                raise InputError(f"the fixes of {sensor.name!r} must be x and y, or a longitude and a latitude")
            numbers = _read(table, "fix", columns, units=True) if all(in_metres) else self._in_degrees(table, columns)
        else:
            # A sensor may be called "door_in", which is not in inches.
            units = folded(table.written[columns[0]].strip()) != folded(sensor.name)
            numbers = _read(table, sensor.kind, columns, units=units)
        row_of = np.flatnonzero(~np.isnan(numbers[0]))
        return _Cells(row_of, np.full(len(row_of), number), *(each[row_of] for each in numbers))

    def _signals(self, signals: Floats, sensors: list[int]) -> _Cells:
        """The cells of a (rows, sensors) array."""
        is_blank = np.isnan(signals)
        if self._index.expects_unknown:
            is_blank |= self._are_fillers(signals)
        row_of, column_of = np.nonzero(~is_blank)
        values = signals[row_of, column_of]
        return _Cells(row_of, np.array(sensors)[column_of], values, np.zeros(len(values)), values)

    def _are_fillers(self, signals: Floats) -> Bools:
        """Among hundreds of access points nearly every cell is a placeholder, so the plain ones go at once."""
        if self._form.not_heard is not None:
            return np.asarray(signals == self._form.not_heard)
        found = np.zeros(signals.shape, np.bool_)
        for number in placeholders.ABOVE_ANY_SIGNAL:
            if (is_it := signals == number).any():
                found |= is_it
                if self._warns and number not in self._fillers:
                    self._fillers.add(number)
                    placeholders.report(number)
        return found

    def _check_unused(self, table: Table, name: str) -> None:
        is_index = name == table.frame.columns[0] and not table.written[name].strip()
        if is_index or re.fullmatch(_ROW_NUMBERS, name.lower()):
            return
        is_text = table.frame[name].dtype.kind == "O"
        filled = table.look_up(name, _could_be_reading, blank=False) if is_text else ~table.blank(name)
        if not self._form.skip_unknown:
            table.refuse(filled, name, "is under no sensor of this site; `skip_unknown=True` leaves such columns out")
        self._warn(table, filled, f"with a cell under {name!r}, which is no sensor")

    def _rooms(self, table: Table) -> Ints:
        if "room" not in table or self._endless:
            return np.full(len(table), -1)
        codes, names = table.names("room", gaps=True)
        # In order of name, so that of two spellings the same one is kept however the rows are ordered.
        for name in sorted(names):
            if self._room_numbers.setdefault(folded(name), len(self.room_names)) == len(self.room_names):
                self.room_names.append(name)
        return np.array([*(self._room_numbers[folded(name)] for name in names), -1], np.intp)[codes]

    def _warn(self, table: Table, left_out: Bools, reason: str) -> None:
        if self._warns and left_out.any():
            rows, first = counted(int(left_out.sum()), "row"), table.rows[left_out.argmax()]
            _log.warning("Left out: %s %s; the first is %s %s", rows, reason, table.unit, first)


def _could_be_reading(cell: str) -> bool:
    """A remark beside the readings is none."""
    return cell.lower() in _DETECTIONS or bool(re.match(NUMBER_START, cell))


def _read(table: Table, kind: str, columns: Sequence[str], *, units: bool) -> tuple[Floats, Floats, Floats]:
    """Values, second values, and the values as written. With `units`, a length is in its header's unit."""
    if kind == "proximity":
        values = written = _detections(table, columns[0])
    elif kind == "signal":
        values = written = table.numbers(columns[0], DECIBELS, gaps=True)
    elif kind not in ("range", "fix"):
        values = written = table.numbers(columns[0], gaps=True)
    else:
        unit = length_unit(table, columns[0]) if units else METRE
        written = table.numbers(columns[0], unit, gaps=True)
        values = written * METRES[unit.name]
    if kind != "fix":
        return values, np.zeros(len(table)), written
    y = metres(table, columns[1])
    table.refuse(np.isnan(values) != np.isnan(y), columns[0], "is half a position")
    return values, y, written


def _detections(table: Table, column: str) -> Floats:
    values, is_word = table.try_numbers(column)
    is_blank = np.isnan(values) & ~is_word
    if is_word.any():
        meanings = table.look_up(column, lambda word: _DETECTIONS.get(word.lower(), np.nan), blank=np.nan)
        values = np.where(is_word, meanings, values)
    table.refuse(~is_blank & ~np.isin(values, (0, 1)), column, "is not 1 (detected) or 0 (not)")
    return values
