"""Refuse a table in which a column that we do not use tells targets, floors or units apart."""

import re
import shlex
from collections.abc import Sequence

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.errors import InputError
from trackdown.core.tables.headers import folded, plain_name
from trackdown.core.tables.table import Table
from trackdown.tracking.reading.cells import unused_columns
from trackdown.tracking.reading.columns import LogFormat
from trackdown.tracking.reading.readings import Entries
from trackdown.tracking.reading.units import is_other_length, metres
from trackdown.tracking.sites.site import Sensor

_PLACE = r"(floor|storey|story|deck|etage|building|site|map)(id|no|nr|num|number|name|level|index)?"
_LEVEL = r"level(id|no|nr|number)?"
_THING = r"tag|target|device|dev|beacon|badge|asset|user|person|subject|participant|animal|robot|vehicle|phone|object"
_LABEL = r"id|name|mac|macaddress|addr|address|uuid|uid|serial|serialnumber|imei|epc|eui|minor|no|number"
_IDENTITY = rf"({_THING})({_LABEL})?|{_LABEL}|who"
# Readings differ by these, and are meant to be pooled over them.
_POOLED = r".*(channel|chan|freq|frequency|band|antenna|orientation|direction|heading|los|snr|quality)|ch"
_STOREY_METRES = 2.5


def check_places(table: Table, columns: Sequence[str]) -> None:
    """Refuse rows from several floors or buildings, and units that differ from row to row."""
    for column in columns:
        name = plain_name(table.written[column])
        if name in ("unit", "units"):
            codes, words = table.names(column, gaps=True)
            is_other = np.array([*map(is_other_length, words), False])[codes]
            table.refuse(is_other, column, "is not metres; put the unit in the header, as in 'range (cm)'")
        elif re.fullmatch(_PLACE, name) or (re.fullmatch(_LEVEL, name) and _are_storeys(table, column)):
            codes = _groups(table, column)
            remedy = f"a site has one plan, so make a site for each, or give --ignore {_name(table, column)}"
            table.refuse(codes > 0, column, f"is another place than in the rows above; {remedy}")


def check_log(table: Table, entries: Entries, sensors: Sequence[Sensor], form: LogFormat) -> None:
    """Refuse a log whose rows would be merged into one track, or split into several, by mistake."""
    _check_targets(table, entries, sensors, form)
    columns = unused_columns(table, sensors)
    check_places(table, columns)
    for column in columns:
        sources = entries.targets * len(sensors) + entries.sensors
        if (groups := _splitting(table, column, entries, sources)) is None:
            continue
        is_named_so = "target" not in table and re.fullmatch(_IDENTITY, plain_name(table.written[column]))
        if (is_named_so and _last(groups, entries.times)) or _disagree(entries, groups, sources, entries.times, 0.6):
            name = _name(table, column)
            raise InputError(
                f"the column {name} seems to tell several targets apart; give --column target={name} "
                f"to track each, or --ignore {name} if they are one"
            )


def check_survey(table: Table, entries: Entries, sensors: Sequence[Sensor]) -> None:
    """Refuse a survey of several places that share their x and y."""
    columns = unused_columns(table, sensors)
    check_places(table, columns)
    if "z" in table and table.frame["z"].dtype.kind in "iufO":
        heights = metres(table, "z")
        higher = heights > np.min(heights, initial=np.inf, where=~np.isnan(heights)) + _STOREY_METRES
        table.refuse(higher, "z", "is a floor above other rows; make a site for each, or give --ignore z")
        columns.append("z")
    for column in columns:
        groups = _splitting(table, column, entries, entries.sensors)
        if groups is None or re.fullmatch(_IDENTITY, plain_name(table.written[column])):
            continue
        spots = np.column_stack([entries.sensors, np.rint(entries.truth * 10)])
        if _disagree(entries, groups, np.unique(spots, axis=0, return_inverse=True)[1], entries.times, 0.7):
            name = _name(table, column)
            raise InputError(
                f"readings at the same points differ by the column {name}, as those of two floors would; "
                f"make a site for each, or give --ignore {name} to pool them"
            )


def _check_targets(table: Table, entries: Entries, sensors: Sequence[Sensor], form: LogFormat) -> None:
    """A column `device` may as well be the receiver's."""
    if "target" not in table or "target" in form.columns or "sensor" not in table:
        return
    name = _name(table, "target")
    if not re.match("device|beacon", plain_name(table.written["target"])):
        return
    targets, which = np.unique(np.column_stack([entries.targets, entries.sensors]), axis=0).T
    if 1 < len(targets) == len(set(targets)) == len(set(which)) and all(sensors[k].kind != "fix" for k in which):
        raise InputError(
            f"the column {name} has one value for each sensor; give --ignore {name} if it names the sensors, "
            f"or --column target={name} if it names targets"
        )


def _name(table: Table, column: str) -> str:
    """As it would be typed in a shell."""
    return shlex.quote(table.written[column].strip() or column)


def _are_storeys(table: Table, column: str) -> bool:
    """A level may be that of a signal, a battery or a message too."""
    words = table.names(column, gaps=True)[1]
    return len(words) <= 12 and all(re.fullmatch(r"-?\d|[LFB]\d|\dF|G|ground|first", word, re.I) for word in words)


def _groups(table: Table, column: str) -> Ints:
    codes, words = table.names(column, gaps=True)
    numbers: dict[str, int] = {}
    return np.asarray(np.array([*(numbers.setdefault(folded(word), len(numbers)) for word in words), -1])[codes])


def _splitting(table: Table, column: str, entries: Entries, sources: Ints) -> Ints | None:
    """Each entry's group, if the column holds labels that do not follow from the source or from the reading."""
    cells = table.frame[column]
    if re.fullmatch(_POOLED, plain_name(table.written[column])) or cells.dtype.kind in "mM":
        return None
    if cells.dtype.kind in "iuf" and ((cells < 0) | (cells % 1 > 0)).any():
        return None
    if 2 * cells.nunique() > len(entries):
        return None
    groups = _groups(table, column)[np.searchsorted(table.rows, entries.rows)] + 1
    if len(np.unique(sources * (groups.max() + 1) + groups)) == len(np.unique(sources)):
        return None
    return np.asarray(groups)


def _last(groups: Ints, times: Array) -> bool:
    """Whether labels outlast a moment, as those of a scan or a packet do not."""
    order = np.lexsort((times, groups))
    lives = np.bincount(groups[order][1:], np.diff(times[order]) * (np.diff(groups[order]) == 0))
    return bool(np.median(lives[np.unique(groups)]) > min(2e6, np.ptp(times) / 4))


def _disagree(entries: Entries, groups: Ints, sources: Ints, times: Array, least: float) -> bool:
    """Whether a source's next reading differs more if it is of another group, by the Mann-Whitney test.

    `least` is how often a change between groups must be the larger for that to matter.
    """
    bands = 1 + np.count_nonzero(np.diff(groups[np.argsort(entries.values)]))
    if bands == len(np.unique(groups)) < len(np.unique(entries.values)):
        return False  # The label is worked out from the reading, as "weak" and "strong" are.

    def changes(order: Ints, *, same_group: bool) -> tuple[Floats, Array]:
        pairs = (np.diff(sources[order]) == 0) & ((np.diff(groups[order]) == 0) == same_group)
        sizes = np.hypot(np.diff(entries.values[order]), np.diff(entries.second_values[order]))
        return sizes[pairs], np.diff(times[order])[pairs]

    within, waits = changes(np.lexsort((times, groups, sources)), same_group=True)
    between, pauses = changes(np.lexsort((times, sources)), same_group=False)
    if not len(within) or not len(between := between[pauses <= 3 * np.median(waits)]):
        return False
    within.sort()
    larger = np.mean(np.searchsorted(within, between, "left") + np.searchsorted(within, between, "right")) / 2
    error = np.sqrt((1 / len(within) + 1 / len(between)) / 12)
    return bool(larger / len(within) > max(least, 0.5 + 4 * error))
