"""The table of a site's sensors."""

import logging
from collections.abc import Iterator
from typing import Any

import numpy as np

from trackdown.core.errors import InputError
from trackdown.core.reading import checks
from trackdown.core.tables.headers import Schema, folded
from trackdown.core.tables.reader import TableSource, read_table
from trackdown.tracking.checks.groups import check_places
from trackdown.tracking.reading import logs
from trackdown.tracking.reading.columns import SENSOR_NAMES, LogFormat, without_ignored
from trackdown.tracking.reading.units import metres
from trackdown.tracking.sites.site import MAX_SENSORS, Sensor

_log = logging.getLogger(__name__)
_LAWS = "power", "exponent", "bias", "reach", "noise"
_COLUMNS = {
    "sensor": [*SENSOR_NAMES, "name", "id"],
    "kind": ["kind", "type"],
    **{name: [name, f"{name} m", f"{name} db", f"{name} dbm"] for name in ("x", "y", *_LAWS)},
    "z": ["z", "z m", "height"],
}
_KINDS = {"rssi": "signal", "distance": "range", "position": "fix", "gps": "fix", "detection": "proximity"}
_SUMMARIES = {"total", "totals", "grand total", "subtotal", "sum", "average", "mean"}


def read_sensors(data: TableSource, usual_kind: str, height: float | None, form: LogFormat) -> list[Sensor]:
    """The sensors of a table, or of a collection of them."""
    if isinstance(data, list | tuple | set | Iterator) and not hasattr(data, "readline"):
        data = list(data)
        if stated := [each for each in data if isinstance(each, Sensor)]:
            if len(stated) < len(data):
                raise InputError("the sensors must all be a Sensor, or all be rows of a table")
            return stated
    table = without_ignored(read_table(data, Schema(_COLUMNS, ["sensor", "x", "y"], text=["sensor", "kind"])), form)
    with logs.naming(data):
        if len(table) > MAX_SENSORS:
            raise InputError(f"lists {len(table):,} sensors, and the limit is {MAX_SENSORS:,}")
        if not len(table):
            raise InputError("lists no sensors")
        if ignored := [name for name in table.frame.columns if name not in _COLUMNS and not table.blank(name).all()]:
            check_places(table, ignored)
            _log.warning("The sensors' columns %s are not used; a law's are %s", ", ".join(ignored), ", ".join(_LAWS))
        codes, names = table.names("sensor")
        plain = [folded(names[code]).strip(" :") for code in codes]
        _, firsts, which = np.unique(plain, return_index=True, return_inverse=True)
        table.refuse(firsts[which] != np.arange(len(table)), "sensor", "is listed twice")
        summaries = np.array([name in _SUMMARIES for name in plain])
        table.refuse(summaries, "sensor", "looks like a spreadsheet's summary; delete the row, or rename the sensor")
        kinds: Any = np.full(len(table), usual_kind, object)
        if "kind" in table:
            which, words = table.names("kind", gaps=True)
            kinds = np.array([*(_KINDS.get(word.lower(), word.lower()) for word in words), usual_kind])[which]
            table.refuse(~np.isin(kinds, list(_KINDS.values())), "kind", "is not signal, range, fix or proximity")
        columns = {name: metres(table, name) for name in ("x", "y", "bias", "reach", "noise") if name in table}
        columns |= {name: table.numbers(name, gaps=True) for name in ("power", "exponent") if name in table}
        for axis in "xy":
            table.refuse(np.isnan(columns[axis]) & (kinds != "fix"), axis, "is not a number")
        if height is not None and "z" in table:
            columns["above"] = metres(table, "z") - checks.finite(height, "the height")
        given: list[Any] = [
            {name: float(cells[row]) for name, cells in columns.items() if cells[row] == cells[row]}
            for row in range(len(table))
        ]
        return [
            Sensor(names[code], kind=kind, **numbers) for code, kind, numbers in zip(codes, kinds, given, strict=True)
        ]
