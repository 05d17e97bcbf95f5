"""Logs and surveys: a row a reading, or a column a sensor."""

import io
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.errors import InputError
from trackdown.core.files import blaming
from trackdown.core.tables import MAX_LINE, Aliases, Header, Table
from trackdown.tracking.clock import Clock, check_pace, doubt_seconds, read_times
from trackdown.tracking.site import Sensor
from trackdown.tracking.units import metres, time_unit

_log = logging.getLogger(__name__)

SENSOR_NAMES = ["sensor", "sensor id", "sensor name", "receiver", "anchor", "gateway", "station", "reader"]
_TIMES_WITH_UNITS = [f"{name} {unit}" for name in ("time", "timestamp") for unit in ("s", "ms", "us", "ns")]
_COLUMNS: Aliases = {
    "time": ["time", "timestamp", "datetime", "t", "seconds", "epoch", *_TIMES_WITH_UNITS, "date"],
    "date": ["date", "day"],
    "sensor": SENSOR_NAMES,
    "target": ["target", "tag", "tag id", "target id", "beacon", "device", "animal", "robot"],
    "signal": ["rssi", "rssi dbm", "rss", "signal", "signal strength", "dbm"],
    "range": ["range", "distance", *(f"{name} {unit}" for name in ("range", "distance") for unit in ("m", "cm", "mm"))],
    "proximity": ["detected", "detection"],
    "value": ["value", "reading"],
    "fix_x": ["fix x", "gps x"],
    "fix_y": ["fix y", "gps y"],
    "x": ["true x", "x true", "x", "x m"],
    "y": ["true y", "y true", "y", "y m"],
    "z": ["z", "true z"],
}
_TEXT = "sensor", "target"
_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


@dataclass(frozen=True)
class LogFormat:
    """What to say when a log cannot be recognised by itself.

    Attributes
    ----------
    columns
        The log's own name for any of time, date, sensor, target, value, fix_x, fix_y, x and y.
    time_unit
        Of numbers: s, ms, us, ns, min, h or days. By default the header's, an epoch's by its size, or seconds.
    day_first
        How to read a date such as 01/02/2024.
    skip_unknown
        Leave out sensors that the site does not have, with a warning, in place of refusing them.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    time_unit: str | None = None
    day_first: bool | None = None
    skip_unknown: bool = False

    def aliases(self) -> Aliases:
        """The names to look for; the user's come first, so that they win."""
        if unknown := self.columns.keys() - _COLUMNS.keys():
            raise InputError(f"unknown column role {unknown.pop()!r}; choose from {', '.join(_COLUMNS)}")
        usual = {role: names for role, names in _COLUMNS.items() if role not in self.columns}
        return {role: [name] for role, name in self.columns.items()} | usual


@dataclass(frozen=True, eq=False)
class Readings:
    """One entry a reading, in order of time. A fix has its x in `values` and its y in `second_values`.

    Attributes
    ----------
    times
        In microseconds.
    truth : (n, 2)
        The true position, or NaN. Tracking never reads it.
    """

    times: Array
    sensors: Ints
    values: Floats
    second_values: Floats
    targets: Ints
    truth: Floats

    def __getitem__(self, which: Any) -> "Readings":
        return Readings(*(getattr(self, each.name)[which] for each in fields(self)))

    def __len__(self) -> int:
        return len(self.times)

    def split(self, groups: Ints, count: int) -> list["Readings"]:
        """The readings of each of `count` groups, given each reading's group."""
        order = np.argsort(groups, kind="stable")
        return [self[rows] for rows in np.split(order, np.searchsorted(groups[order], np.arange(1, count)))]


@dataclass(frozen=True, eq=False)
class Log:
    """Readings, with the clock that they came in, and the targets' names if there was a column for them."""

    readings: Readings
    clock: Clock
    target_names: list[str] | None

    def by_target(self) -> list[tuple[str | None, Readings]]:
        """Each target's readings, in order of name."""
        if not (names := self.target_names):
            return [(None, self.readings)]
        parts = dict(zip(names, self.readings.split(self.readings.targets, len(names)), strict=True))
        return [(name, parts[name]) for name in sorted(names) if len(parts[name])]


def open_table(data: Any, form: LogFormat, required: Sequence[str]) -> Table:
    """A path or a data frame as a table, with the columns that we know renamed."""
    return Table.of(data, form.aliases(), list(dict.fromkeys([*required, *form.columns])), text=_TEXT)


def naming(data: Any) -> Any:
    """A context in which errors name the file, if `data` is one."""
    return blaming(data) if isinstance(data, str | Path) else nullcontext()


def read_log(data: Any, sensors: Sequence[Sensor], form: LogFormat) -> Log:
    """Read a log from a path or a data frame."""
    table = open_table(data, form, ["time"])
    with naming(data):
        if not len(table) or not len((log := from_table(table, sensors, form)).readings):
            raise InputError("holds no readings")
        if form.time_unit is None:
            sources = log.readings.targets * len(sensors) + log.readings.sensors
            kinds, counts = np.unique(sources, return_counts=True)
            unit_known = log.clock.unit != "s" or time_unit(table) is not None
            check_pace(log.readings.times[sources == kinds[counts.argmax()]], unit_known=unit_known)
            if not unit_known:
                doubt_seconds(log.readings.times)
    return log


def stream_log(stream: io.BufferedIOBase, sensors: Sequence[Sensor], form: LogFormat) -> Iterator[Log]:
    """Whatever whole lines have arrived on a stream, as soon as they have."""
    with blaming("standard input"):
        try:
            lines = (line.decode("utf-8-sig") for line in iter(lambda: stream.readline(MAX_LINE), b""))
            header = Header.find(lines, form.aliases(), list(dict.fromkeys(["time", *form.columns])))
            line = header.line + 1
            while chunk := stream.read1(2**16):
                chunk += b"" if chunk.endswith(b"\n") else stream.readline(MAX_LINE)
                if chunk.strip() and len(
                    table := Table.parse(io.StringIO(chunk.decode()), header, first_line=line, text=_TEXT)
                ):
                    yield from_table(table, sensors, form)
                line += chunk.count(b"\n")
        except UnicodeDecodeError:
            raise InputError("is not UTF-8 text") from None


def from_table(table: Table, sensors: Sequence[Sensor], form: LogFormat) -> Log:
    """The readings of a table. Without a column of times, as in a survey, they are all 0."""
    times, clock = (
        read_times(table, form.time_unit, form.day_first)
        if "time" in table
        else (np.zeros(len(table), np.int64), Clock("s"))
    )
    rows, which, values, seconds = (_long if "sensor" in table else _wide)(table, sensors, form)
    targets, names = (
        table.names("target", any_case=True) if "target" in table else (np.zeros(len(table), np.intp), None)
    )
    truth = np.column_stack([metres(table, axis) if axis in table else np.full(len(table), np.nan) for axis in "xy"])
    # Sorted by content too, so that the order of the rows cannot change a track.
    order = np.lexsort((seconds, values, which, times[rows]))
    rows = rows[order]
    return Log(
        Readings(times[rows], which[order], values[order], seconds[order], targets[rows], truth[rows]), clock, names
    )


def _long(table: Table, sensors: Sequence[Sensor], form: LogFormat) -> tuple[Ints, Ints, Floats, Floats]:
    numbers = {sensor.name.casefold(): number for number, sensor in enumerate(sensors)}
    codes, names = table.names("sensor")
    which = np.array([numbers.get(name.casefold(), -1) for name in names])[codes]
    if not form.skip_unknown:
        table.refuse(which < 0, "sensor", "is not a sensor of this site; --skip-unknown leaves such rows out")
    values = np.full(len(table), np.nan)
    seconds = np.zeros(len(table))
    for kind in dict.fromkeys(sensor.kind for sensor in sensors):
        own = np.isin(which, [number for number, sensor in enumerate(sensors) if sensor.kind == kind])
        if not own.any():
            continue
        part = table if own.all() else replace(table, frame=table.frame[own])
        choices = ["fix_x"] if kind == "fix" else [kind, "value"]
        column = next((name for name in (choices[::-1] if "value" in form.columns else choices) if name in table), None)
        if kind == "proximity":
            # A row is a detection unless it says otherwise.
            values[own] = np.nan_to_num(_detections(part, column), nan=1.0) if column else 1.0
        elif column is None or (kind == "fix" and "fix_y" not in table):
            wanted = "fix_x and fix_y" if kind == "fix" else " or ".join([_COLUMNS[kind][0], "value"])
            raise InputError(f"{kind} readings need a column {wanted}; --column {choices[-1]}=NAME names another")
        elif kind == "fix":
            values[own], seconds[own] = _fixes(part, "fix_x", "fix_y")
        else:
            values[own] = metres(part, column) if kind == "range" else part.numbers(column, gaps=True)
    _warn(table, which < 0, "have a sensor that the site does not")
    _warn(table, (which >= 0) & np.isnan(values), "have no reading")
    rows = np.flatnonzero(~np.isnan(values))
    return rows, which[rows], values[rows], seconds[rows]


def _wide(table: Table, sensors: Sequence[Sensor], form: LogFormat) -> tuple[Ints, Ints, Floats, Floats]:
    spare = {
        table.written[name].strip().casefold(): name
        for name in table.frame
        if name not in ("time", "date", "target", *"xyz")
    }
    parts = []
    for number, sensor in enumerate(sensors):
        columns = [
            spare.pop(sensor.name.casefold() + end, None) for end in (("_x", "_y") if sensor.kind == "fix" else ("",))
        ]
        if None not in columns:
            if sensor.kind == "fix":
                values, seconds = _fixes(table, *columns)
            else:
                values = (
                    _detections(table, columns[0])
                    if sensor.kind == "proximity"
                    else table.numbers(columns[0], gaps=True)
                )
                seconds = np.zeros(len(table))
            rows = np.flatnonzero(~np.isnan(values))
            parts.append((rows, np.full(len(rows), number), values[rows], seconds[rows]))
    if not parts:
        raise InputError(
            "no column is called 'sensor', and none is named after a sensor; --column sensor=NAME names it"
        )
    for name in spare.values():
        filled = table.frame[name].notna().to_numpy()
        if not form.skip_unknown:
            table.refuse(filled, name, "is under no sensor of this site; --skip-unknown leaves such columns out")
        _warn(table, filled, f"have a cell under {name!r}, which is no sensor")
    rows, which, values, seconds = map(np.concatenate, zip(*parts, strict=True))
    return rows, which, values, seconds


def _fixes(table: Table, *columns: Any) -> tuple[Floats, Floats]:
    x, y = (metres(table, column) for column in columns)
    table.refuse(np.isnan(x) != np.isnan(y), columns[0], "is half a position")
    return x, np.nan_to_num(y)


def _detections(table: Table, column: Any) -> Floats:
    values, wrong = table.try_numbers(column)
    if wrong.any():
        values = np.where(
            wrong, table.frame[column].astype(str).str.strip().str.lower().map(_WORDS).astype(float), values
        )
    table.refuse(~np.isin(values, (0, 1)) & (wrong | ~np.isnan(values)), column, "is not 1 (detected) or 0 (not)")
    return values


def _warn(table: Table, left_out: Array, reason: str) -> None:
    if left_out.any():
        first = table.frame.index[left_out.argmax()]
        _log.warning("Left out: %d rows %s; the first is %s %s", left_out.sum(), reason, table.unit, first)
