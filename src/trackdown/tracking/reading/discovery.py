"""Find the sensors of a survey that comes without a table of them. They all read signals."""

import re
from dataclasses import replace
from math import nan

from trackdown.core.errors import InputError
from trackdown.core.tables.headers import folded, plain_name
from trackdown.core.tables.table import Table
from trackdown.tracking.reading.columns import ABOUT_THE_ROW, as_typed, is_wide
from trackdown.tracking.reading.placeholders import is_unlikely_signal
from trackdown.tracking.reading.units import DECIBELS
from trackdown.tracking.sites.sensor import Sensor

# In dBm. Weaker signals are not counted, since loggers fill blanks with such numbers.
_WEAKEST, _STRONGEST_USUAL = -100, -15
# Other things that a phone logs, whose numbers may be those of a signal.
_OTHER_MEASUREMENTS = (
    r"(acc|accel|gyr|gyro|mag|magn|grav|ori|rot|pos)[xyz]?|(acceler|gyrosc|magnet|orientation|rotation).*"
    r"|heading|azimuth|bearing|yaw|pitch|roll|angle|temp|temperature|alt|altitude|elevation|depth"
    r"|(tx|measured|ref)(power|rssi)?|noise(floor|level)?|(mean|avg|average|max|min|median|best)(rssi?|signal)"
)
_SAYS_SIGNAL = r"rssi?|dbm"


def discover(table: Table) -> list[Sensor]:
    """A sensor of unknown position for each that the table has, in order of name."""
    if is_wide(table):
        names = [table.written[column].strip() for column in _signal_columns(table)]
    elif "signal" in table or "value" in table:
        names = table.names("sensor")[1]
    else:
        raise InputError(
            "no column is called 'rssi'; `columns={'signal': 'NAME'}` names it. "
            "Other kinds of reading need a table of sensors"
        )
    spellings = {folded(name): name for name in sorted(names, reverse=True)}
    return [Sensor(name, nan, nan) for name in sorted(spellings.values())]


def signals_under(table: Table, column: str) -> int:
    """How many signals a column of a wide table has, if it looks like a sensor's; or else 0."""
    name = plain_name(table.written[column])
    if not name or re.fullmatch(_OTHER_MEASUREMENTS, name) or table.frame[column].dtype.kind in "mMb":
        return 0
    values = replace(table, partial=True).try_numbers(column, DECIBELS)[0]
    values = values[values > _WEAKEST]
    values = values[~is_unlikely_signal(values)]
    is_usual = values <= _STRONGEST_USUAL
    return len(values) if is_usual.sum() > 0.75 * len(values) else 0


def _signal_columns(table: Table) -> list[str]:
    columns = [name for name in table.frame.columns if name not in ABOUT_THE_ROW and signals_under(table, name)]
    if not columns or columns in (["signal"], ["value"]):
        raise InputError(
            "no column is called 'sensor', and none is a sensor's with signals in dBm, such as -70; "
            "`columns={'sensor': 'NAME'}` names it"
        )
    others = [name for name in columns if not re.search(_SAYS_SIGNAL, table.written[name], re.IGNORECASE)]
    if 0 < len(others) < len(columns) / 2:
        name = as_typed(table, others[0])
        raise InputError(
            f"the column {name} could be a sensor's, but is not named like the others; "
            f"rename it if it is, or give `ignore={name}`"
        )
    return columns
