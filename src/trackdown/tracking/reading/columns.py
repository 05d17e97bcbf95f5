"""What the columns of logs and surveys are called, and what a user can say about them."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real

from trackdown.core.errors import InputError
from trackdown.core.tables.headers import Aliases, Schema, folded, plain_name
from trackdown.core.tables.table import Table
from trackdown.tracking.reading.units import MICROSECONDS, TIME_STEMS
from trackdown.tracking.sites.sensor import Sensor

_RECEIVERS = "sensor", "receiver", "anchor", "gateway", "station", "reader"
SENSOR_NAMES = ["sensor", "sensor id", "sensor name", *_RECEIVERS[1:], *(f"{name} id" for name in _RECEIVERS[1:])]
_TAGS = "beacon", "device", "animal", "robot"
_TIME_ENDINGS = *MICROSECONDS, "sec", "secs", "seconds", "msec", "millis", "milliseconds", "micros", "nanos", "minutes"


def with_length_units(*names: str) -> list[str]:
    """The names, and then each of them before a unit, as in "range_cm"."""
    return [*names, *(f"{name} {unit}" for name in names for unit in ("m", "cm", "mm", "ft"))]


def _with_time_units(*names: str) -> list[str]:
    return [*names, *(f"{name} {unit}" for name in names for unit in _TIME_ENDINGS)]


ROLES: Aliases = {
    "time": [
        *("time", "timestamp", "datetime", "t", "seconds", "epoch"),
        *_with_time_units("time", "timestamp", "t"),
        *("date", "ts", "minutes", "millis", "milliseconds"),
        *_with_time_units(*TIME_STEMS),
        *("hhmmss", "time hhmmss"),
    ],
    "date": ["date", "day"],
    "sensor": SENSOR_NAMES,
    "target": ["target", "tag", "tag id", "target id", *_TAGS, "tag name", "target name", *(f"{n} id" for n in _TAGS)],
    "signal": ["rssi", "rssi dbm", "rss", "signal", "signal strength", "dbm"],
    "range": with_length_units("range", "distance"),
    "proximity": ["detected", "detection"],
    "value": ["value", "reading"],
    "fix_x": ["fix x", "gps x"],
    "fix_y": ["fix y", "gps y"],
    "x": ["true x", "x true", *with_length_units("x")],
    "y": ["true y", "y true", *with_length_units("y")],
    "z": ["z", "true z"],
}
# The roles that a table with a column a sensor has too.
ABOUT_THE_ROW = "time", "date", "target", "x", "y", "z"


@dataclass(frozen=True)
class LogFormat:
    """What to say when a log cannot be recognised by itself.

    Parameters
    ----------
    columns : mapping
        The log's own name for any of time, date, sensor, target, value, fix_x, fix_y, x and y.
    time_unit : {"s", "ms", "us", "ns", "min", "h", "days"}, optional
        Of numbers. By default the header's, an epoch's by its size, or seconds.
    day_first : bool, optional
        How to read a date such as 01/02/2024. By default it is refused, unless other dates settle it.
    skip_unknown : bool
        Leave out sensors that the site does not have, with a warning, in place of refusing them.
    ignore : str or collection of str
        Columns that do not matter, though they may look as if they told targets or floors apart.
    not_heard : float, optional
        The number that the logger writes for no reading, or NaN if it has none. By default the usual ones are
        recognised, such as -200 dBm or a range of -1.

    Examples
    --------
    >>> form = LogFormat({"time": "stamp", "target": "mac"}, time_unit="ms", ignore="floor")
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    time_unit: str | None = None
    day_first: bool | None = None
    skip_unknown: bool = False
    ignore: Collection[str] = ()
    not_heard: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "ignore", (self.ignore,) if isinstance(self.ignore, str) else tuple(self.ignore))
        if unknown := self.columns.keys() - ROLES.keys():
            raise InputError(f"unknown column role {unknown.pop()!r}; choose from {', '.join(ROLES)}")
        if not isinstance(self.not_heard, Real | None):
            raise InputError(f"not_heard must be a number, not {self.not_heard!r}")
        if self.time_unit is not None and self.time_unit not in MICROSECONDS:
            raise InputError(f"the time's unit must be one of {', '.join(MICROSECONDS)}, not {self.time_unit!r}")


def identity(label: str) -> str:
    """What tells a label from others. Letter case does, except in a hexadecimal address, such as a MAC or a UUID."""
    return label.lower() if re.fullmatch(r"(?:[0-9A-Fa-f][:-]?){12,}", label) else label


def log_schema(form: LogFormat, *required: str) -> Schema:
    """The columns to look for. Those that the user has named are required too, and come first, so that they win."""
    named = {role: [name] for role, name in form.columns.items()}
    usual = {role: names for role, names in ROLES.items() if role not in named}
    if ignored := set(map(plain_name, form.ignore)):
        usual = {role: [name for name in names if plain_name(name) not in ignored] for role, names in usual.items()}
    return Schema(named | usual, list(dict.fromkeys([*required, *named])), text=("sensor", "target"))


def without_ignored(table: Table, form: LogFormat) -> Table:
    """The table less the columns that the user says do not matter."""
    ignored = set(map(plain_name, form.ignore))
    return table.without(name for name, written in table.written.items() if ignored and plain_name(written) in ignored)


def sensors_first(table: Table, sensors: Sequence[Sensor], form: LogFormat) -> Table:
    """With a column a sensor, one that is called "Z" or "beacon" holds that sensor's readings."""
    if "sensor" in table:
        return table
    names = {folded(sensor.name) for sensor in sensors}
    roles = [role for role in ABOUT_THE_ROW[1:] if role in table and role not in form.columns]
    taken = {role: f"sensor {table.written[role]}" for role in roles if folded(table.written[role].strip()) in names}
    if not taken:
        return table
    written = {taken.get(name, name): text for name, text in table.written.items()}
    return replace(table, frame=table.frame.rename(columns=taken), written=written)
