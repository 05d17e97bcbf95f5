"""Refuse a table in which a column that we do not use tells targets, floors or units apart.

A column gives itself away by its name, or by the readings: they differ more between its labels than within one.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.errors import InputError
from trackdown.core.tables.headers import plain_name
from trackdown.core.tables.table import Table
from trackdown.tracking.reading.columns import LogFormat, as_typed, holds_storeys, identity, is_wide, names_rooms
from trackdown.tracking.reading.places import floor_key
from trackdown.tracking.reading.readings import Entries
from trackdown.tracking.reading.site_index import SiteIndex
from trackdown.tracking.reading.units import is_other_length, metres
from trackdown.tracking.sites.sensor import Sensor
from trackdown.tracking.times.clock import SECOND

_PLACE = r"(floor|storey|story|deck|etage|building|site|map)(id|no|nr|num|number|name|level|index)?"
_THING = r"tag|target|device|dev|beacon|badge|asset|user|person|subject|participant|animal|robot|vehicle|phone|object"
_LABEL = r"id|name|mac|macaddress|addr|address|uuid|uid|serial|serialnumber|imei|epc|eui|minor|no|number"
_IDENTITY = rf"({_THING})({_LABEL})?|{_LABEL}|who"
# Readings differ by these, and are meant to be pooled over them.
_POOLED = r".*(channel|chan|freq|frequency|band|antenna|orientation|direction|heading|los|snr|quality)|ch"
_STOREY_METRES = 2.5
# How often a change of reading between two labels must be larger than one within a label. By luck it is half the time.
_TARGETS_DIFFER, _FLOORS_DIFFER = 0.6, 0.7


def spare_columns(table: Table, index: SiteIndex, form: LogFormat) -> list[str]:
    """Those that nothing is known to account for."""
    columns = index.unused_columns(table)
    if "floor" in table and len(index.floors) < 2:
        columns.append("floor")
    if "room" in table and not names_rooms(table, form):
        columns.append("room")
    return columns


def check_places(table: Table, columns: Sequence[str]) -> None:
    """Refuse rows from several floors or buildings, and units that differ from row to row."""
    for column in columns:
        if _is_called(table, column, "units?"):
            is_other = table.look_up(column, is_other_length, blank=False)
            table.refuse(is_other, column, "is not metres; put the unit in the header, as in 'range (cm)'")
        elif column == "floor" or _is_called(table, column, _PLACE) or holds_storeys(table, column):
            remedy = f"make a site for each, or give `ignore={as_typed(table, column)}`"
            table.refuse(
                _labels(table, column, floor_key) > 1, column, f"is another place than in the rows above; {remedy}"
            )


def check_log(table: Table, entries: Entries, index: SiteIndex, form: LogFormat) -> None:
    """Refuse a log whose rows would be merged into one track, or split into several, by mistake."""
    if "target" in table and "target" not in form.columns and not is_wide(table):
        _check_targets_are_no_sensors(table, entries, index.sensors)
    columns = spare_columns(table, index, form)
    check_places(table, columns)
    sources = entries.targets * len(index.sensors) + entries.sensors
    for column in columns:
        if (labels := _telling_labels(table, column, entries, sources)) is None:
            continue
        by_name = "target" not in table and _is_called(table, column, _IDENTITY) and _are_lasting(labels, entries.times)
        if by_name or _readings_differ(entries, labels, sources, _TARGETS_DIFFER):
            name = as_typed(table, column)
            raise InputError(
                f"the column {name} seems to tell several targets apart; give `columns={{'target': {name}}}` "
                f"to track each, or `ignore={name}` if they are one"
            )


def check_survey(table: Table, entries: Entries, index: SiteIndex, form: LogFormat) -> None:
    """Refuse a survey of several places that share their x and y."""
    columns = spare_columns(table, index, form)
    check_places(table, columns)
    if np.isnan(entries.truth).all():
        return  # Within a room, readings may differ by anything.
    if "z" in table and len(index.floors) < 2 and table.frame["z"].dtype.kind in "iufO":
        heights = metres(table, "z")
        higher = heights > np.min(heights, initial=np.inf, where=~np.isnan(heights)) + _STOREY_METRES
        table.refuse(higher, "z", "is a floor above other rows; make a site for each, or give `ignore='z'`")
        columns.append("z")
    for column in columns:
        labels = _telling_labels(table, column, entries, entries.sensors)
        if labels is None or _is_called(table, column, _IDENTITY):
            continue
        sensors_and_points = np.column_stack([entries.sensors, entries.true_floors, np.rint(entries.truth * 10)])
        sources = np.unique(sensors_and_points, axis=0, return_inverse=True)[1]
        if _readings_differ(entries, labels, sources, _FLOORS_DIFFER):
            name = as_typed(table, column)
            raise InputError(
                f"readings at the same points differ by the column {name}, as those of two floors would; "
                f"make a site for each, or give `ignore={name}` to pool them"
            )


def _check_targets_are_no_sensors(table: Table, entries: Entries, sensors: Sequence[Sensor]) -> None:
    """A column `device` may as well be the receiver's."""
    if not _is_called(table, "target", "(device|beacon).*"):
        return
    targets, heard_by = np.unique(np.column_stack([entries.targets, entries.sensors]), axis=0).T
    is_one_to_one = 1 < len(targets) == len(set(targets)) == len(set(heard_by))
    if is_one_to_one and all(sensors[k].kind != "fix" for k in heard_by):
        name = as_typed(table, "target")
        raise InputError(
            f"the column {name} has one value for each sensor; give `ignore={name}` if it names the sensors, "
            f"or `columns={{'target': {name}}}` if it names targets"
        )


def _is_called(table: Table, column: str, pattern: str) -> bool:
    return bool(re.fullmatch(pattern, plain_name(table.written[column])))


def _labels(table: Table, column: str, key: Callable[[str], str]) -> Ints:
    """Each row's label, numbered from 1 in order of appearance; 0 for a blank."""
    numbers: dict[str, int] = {}
    return table.look_up(column, lambda word: numbers.setdefault(key(word), len(numbers) + 1), blank=0)


def _telling_labels(table: Table, column: str, entries: Entries, sources: Ints) -> Ints | None:
    """Each entry's label, unless the column holds measurements, counts the rows, or follows from the source."""
    cells = table.frame[column]
    if _is_called(table, column, _POOLED) or cells.dtype.kind in "mM":
        return None
    if 2 * cells.nunique() > len(entries):
        return None
    numbers, is_word = replace(table, partial=True).try_numbers(column)
    if not is_word.any() and ((numbers < 0) | (numbers % 1 > 0)).any():
        return None
    labels = _labels(table, column, identity)
    if labels.min() == labels.max():
        return None
    labels = labels[np.searchsorted(table.rows, entries.rows)]
    pairs = sources * (labels.max() + 1) + labels
    return labels if len(np.unique(pairs)) > len(np.unique(sources)) else None


def _are_lasting(labels: Ints, times: Array) -> bool:
    """Whether labels outlast a moment, as those of a scan or a packet do not."""
    order = np.lexsort((times, labels))
    labels, times = labels[order], times[order]
    lives = np.bincount(labels[1:], np.diff(times) * (np.diff(labels) == 0))
    return bool(np.median(lives[np.unique(labels)]) > min(2 * SECOND, np.ptp(times) / 4))


def _readings_differ(entries: Entries, labels: Ints, sources: Ints, least_share: float) -> bool:
    """Whether a source's next reading differs more if it has another label, by the Mann-Whitney test."""
    bands = 1 + np.count_nonzero(np.diff(labels[np.argsort(entries.values)]))
    if bands == len(np.unique(labels)) < len(np.unique(entries.values)):
        return False  # The label is worked out from the reading, as "weak" and "strong" are.

    def changes(order: Ints, *, same_label: bool) -> tuple[Floats, Array]:
        """Between a source's successive readings: the change in the reading, and in the time."""
        pairs = (np.diff(sources[order]) == 0) & ((np.diff(labels[order]) == 0) == same_label)
        sizes = np.hypot(np.diff(entries.values[order]), np.diff(entries.second_values[order]))
        return sizes[pairs], np.diff(entries.times[order])[pairs]

    within, waits_within = changes(np.lexsort((entries.times, labels, sources)), same_label=True)
    between, waits_between = changes(np.lexsort((entries.times, sources)), same_label=False)
    if not len(within):
        return False
    # Over a longer wait the target has moved, and any readings would differ.
    between = between[waits_between <= 3 * np.median(waits_within)]
    if not len(between):
        return False
    within.sort()
    ranks = (np.searchsorted(within, between, "left") + np.searchsorted(within, between, "right")) / 2
    standard_error = np.sqrt((1 / len(within) + 1 / len(between)) / 12)
    return bool(ranks.mean() / len(within) > max(least_share, 0.5 + 4 * standard_error))
