"""What the columns of logs and surveys are called, and what a user can say about them."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from numbers import Real

from trackdown.core.errors import InputError
from trackdown.core.tables.headers import Aliases, Schema, plain_name
from trackdown.core.tables.table import Table
from trackdown.tracking.reading.units import MICROSECONDS, TIME_STEMS

_RECEIVERS = "sensor", "receiver", "anchor", "gateway", "station", "reader"
SENSOR_NAMES = ["sensor", "sensor id", "sensor name", *_RECEIVERS[1:], *(f"{name} id" for name in _RECEIVERS[1:])]
# These name a sensor unless the table has a column for each one. Then they may be the target's.
ADDRESSES = ["bssid", "ap", "access point", "wap", "ap id", "ap mac", "mac", "mac address", "mac addr"]
_FLOORS = "floor", "storey", "story", "deck", "etage"
FLOOR_NAMES = [f"{name} {end}" for name in _FLOORS for end in ("", "id", "no", "nr", "num", "number", "name", "level")]
LONGITUDES, LATITUDES = (
    [f"{name} {unit}" for name in names for unit in ("", "deg")]
    for names in (("longitude", "lon", "lng", "long"), ("latitude", "lat"))
)
_LEVELS = "level", "levelid", "levelno", "levelnr", "levelnumber"
_ROOMS = "true room", "room", "room name", "room id", "room label", "true zone", "zone"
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
    "sensor": [*SENSOR_NAMES, *ADDRESSES],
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
    "longitude": LONGITUDES,
    "latitude": LATITUDES,
    "true_longitude": [f"true {name}" for name in LONGITUDES],
    "true_latitude": [f"true {name}" for name in LATITUDES],
    "fix_longitude": [f"{source} {name}" for source in ("fix", "gps", "gnss") for name in LONGITUDES],
    "fix_latitude": [f"{source} {name}" for source in ("fix", "gps", "gnss") for name in LATITUDES],
    "room": [*_ROOMS, "true location", "location", "place", "area", "label"],
    "floor": ["true floor", *FLOOR_NAMES],
}
# The roles that a table with a column a sensor has too.
ABOUT_THE_ROW: tuple[str, ...] = "time", "date", "target", "x", "y", "z", "room", "floor"
ABOUT_THE_ROW += "longitude", "latitude", "true_longitude", "true_latitude"


@dataclass(frozen=True)
class LogFormat:
    """What to say when a log cannot be recognised by itself.

    Parameters
    ----------
    columns : mapping
        The log's own name for any of time, date, sensor, target, value, fix_x, fix_y, x, y, longitude,
        latitude, room and floor.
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
            raise InputError(f"unknown role {unknown.pop()!r} in `columns`; choose from {', '.join(ROLES)}")
        if not isinstance(self.not_heard, Real | None):
            raise InputError(f"`not_heard` must be a number, not {self.not_heard!r}")
        if self.time_unit is not None and self.time_unit not in MICROSECONDS:
            raise InputError(f"`time_unit` must be one of {', '.join(MICROSECONDS)}, not {self.time_unit!r}")


def identity(label: str) -> str:
    """What tells a label from others. Letter case does, except in a hexadecimal address, such as a MAC or a UUID."""
    return label.lower() if re.fullmatch(r"(?:[0-9A-Fa-f][:-]?){12,}", label) else label


class _LogSchema(Schema):
    def no_column(self, name: str, detail: str) -> InputError:
        return super().no_column(name, f"{detail}. `columns={{{name!r}: 'NAME'}}` names the column")


def log_schema(form: LogFormat, *required: str) -> Schema:
    """The columns to look for. Those that the user has named are required too, and come first, so that they win."""
    named = {role: [name] for role, name in form.columns.items()}
    usual = {role: names for role, names in ROLES.items() if role not in named}
    if ignored := set(map(plain_name, form.ignore)):
        usual = {role: [name for name in names if plain_name(name) not in ignored] for role, names in usual.items()}
    return _LogSchema(named | usual, list(dict.fromkeys([*required, *named])), text=("sensor", "target", "room"))


def without_ignored(table: Table, form: LogFormat) -> Table:
    """The table less the columns that the user says do not matter."""
    ignored = set(map(plain_name, form.ignore))
    return table.without(name for name, written in table.written.items() if ignored and plain_name(written) in ignored)


def tidied(table: Table, form: LogFormat) -> Table:
    """A log or a survey less what is ignored, with the roles that a column's name alone does not settle."""
    table = without_ignored(table, form)
    if not is_wide(table) and not any(role in table for role in ("signal", "range", "value")):
        name = table.written["sensor"]
        if "sensor" not in form.columns and plain_name(name) in map(plain_name, ADDRESSES):
            table = table.renamed({"sensor": name.strip()})
    return table


def with_storeys(table: Table) -> Table:
    """The table with a column of levels as its "floor", unless it has one."""
    levels = [] if "floor" in table else [column for column in table.frame.columns if holds_storeys(table, column)]
    return table.renamed(dict.fromkeys(levels[:1], "floor"))


def holds_storeys(table: Table, column: str) -> bool:
    """A level may be that of a signal, a battery or a message too."""
    if plain_name(table.written[column]) not in _LEVELS:
        return False
    words = table.names(column, gaps=True)[1]
    return len(words) <= 12 and all(re.fullmatch(r"-?\d|[LFB]\d|\dF|G|ground|first", word, re.I) for word in words)


def is_wide(table: Table) -> bool:
    """Whether each sensor has a column of its own. A long table has a row a reading."""
    return "sensor" not in table


def names_rooms(table: Table, form: LogFormat) -> bool:
    """Whether the column "room" is surely that. A location or a label may be a point's, or a target's."""
    return "room" in table and ("room" in form.columns or plain_name(table.written["room"]) in map(plain_name, _ROOMS))


def as_typed(table: Table, column: str) -> str:
    """A column's name as the user would give it in Python."""
    return repr(table.written[column].strip() or column)
