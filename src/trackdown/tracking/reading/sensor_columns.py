"""Which columns hold readings. A long table has a row a reading; a wide one has a column for each sensor."""

import re
from collections import defaultdict
from collections.abc import Sequence

from trackdown.core.errors import InputError
from trackdown.core.tables.headers import folded
from trackdown.core.tables.table import Table
from trackdown.tracking.reading.columns import ABOUT_THE_ROW, ROLES
from trackdown.tracking.sites.sensor import Sensor

# What a sensor's column may say besides its name, as in "rssi_1" or "A3 (cm)".
_AROUND_A_NAME = r"^(rssi?|signal|range|dist|distance)[\s_\-.:]*|[\s_\-.:]+(rssi?|dbm|range)$|\s*[(\[].*[)\]]$"


def is_wide(table: Table) -> bool:
    """Whether each sensor has a column of its own."""
    return "sensor" not in table


def sensor_columns(table: Table, sensors: Sequence[Sensor]) -> dict[int, list[str]]:
    """For the number of each sensor that a wide table has, its column; or its two, for a fix."""
    names = {folded(sensor.name) for sensor in sensors}
    exact, loose = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    for column in table.frame.columns:
        if column not in ABOUT_THE_ROW:
            name = folded(table.written[column].strip())
            exact[name].append(column)
            if name not in names:
                loose[re.sub(_AROUND_A_NAME, "", name)].append(column)
    found = {}
    for number, sensor in enumerate(sensors):
        name = folded(sensor.name)
        wanted = [f"{name}_x", f"{name}_y"] if sensor.kind == "fix" else [name]
        matches = [exact[each] or loose[each] for each in wanted]
        for columns in matches:
            if len(columns) > 1:
                first, second = table.written[columns[0]], table.written[columns[1]]
                raise InputError(f"the columns {first!r} and {second!r} are of one sensor; rename or remove one")
        if all(matches):
            found[number] = [columns[0] for columns in matches]
        elif any(matches):
            raise InputError(f"the fixes of {sensor.name!r} need both columns, {' and '.join(wanted)}")
    return found


def unused_columns(table: Table, sensors: Sequence[Sensor]) -> list[str]:
    """The columns that no reading comes from, and that say nothing we know about their row."""
    used = set(ABOUT_THE_ROW).union(*sensor_columns(table, sensors).values()) if is_wide(table) else ROLES
    return [name for name in table.frame.columns if name not in used]
