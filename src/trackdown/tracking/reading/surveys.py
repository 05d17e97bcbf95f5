"""Read a survey: readings at known points, or in known rooms."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from trackdown.core.arrays import Array, Ints
from trackdown.core.errors import InputError
from trackdown.core.tables.headers import plain_name
from trackdown.core.tables.table import Table
from trackdown.tracking.checks import groups
from trackdown.tracking.checks.pace import check_digits
from trackdown.tracking.reading import places
from trackdown.tracking.reading.cells import CellReader
from trackdown.tracking.reading.columns import LogFormat, is_wide, names_rooms, with_storeys
from trackdown.tracking.reading.discovery import discover
from trackdown.tracking.reading.logs import heard, naming
from trackdown.tracking.reading.readings import Entries, Readings
from trackdown.tracking.reading.site_index import SiteIndex
from trackdown.tracking.sites.projection import Projection
from trackdown.tracking.sites.sensor import Sensor
from trackdown.tracking.times.clock import EPOCH, Clock

_WALKS = r"(walk|path|trace|trajectory|run|session|recording|user|person|participant|subject|phone)(id|no|name)?"


@dataclass(frozen=True, eq=False)
class Survey:
    """Readings with their true places, in order of scan. Nothing depends on the order of the table's rows.

    Attributes
    ----------
    readings
        `truth` is NaN if there are only rooms. `times` are 0 unless it `has_times`. `targets` numbers walks or people.
    scans : (n,)
        Numbers the groups of readings that were taken together, in order of target and time.
    rooms, floor_names
        Either may be empty.
    room_of : (n,)
        Each reading's place in `rooms`, or -1.
    floor_of : (n,)
        Each reading's place in `floor_names`, or 0 if there are none.
    """

    sensors: tuple[Sensor, ...]
    readings: Readings
    has_times: bool
    scans: Ints
    rooms: tuple[str, ...]
    room_of: Ints
    floor_names: tuple[str, ...]
    floor_of: Ints
    projection: Projection | None


def survey_of(
    table: Table,
    source: object,
    sensors: Sequence[Sensor] | None,
    form: LogFormat,
    *,
    floors: Sequence[str] = (),
    projection: Projection | None = None,
) -> Survey:
    """From a table that `open_table` has read. Without `sensors`, `floors` or a `projection`, its own are taken."""
    with naming(source):
        if not len(table):
            raise InputError("holds no readings")
        table = with_storeys(table)
        known = discover(table) if sensors is None else sensors
        table = SiteIndex(known).arrange(table, form)
        # Sensors that were placed in metres leave no room for a frame of the survey's own.
        if projection is None and all(each.kind == "fix" or np.isnan(each.x) for each in known):
            projection = places.projection_for(table)
        index = SiteIndex(known, floors or places.floors_in(table), projection)
        _check_places(table, index)
        times = _times(table, form)

        untimed = table.without(["time", "date", "target"])
        cells = CellReader(index, form)
        entries = cells.entries(untimed, np.zeros(len(table), np.int64))
        cells.check_known()
        rooms = cells.room_names
        if places.position_columns(table):
            entries = entries.without(np.isnan(entries.truth[:, 0]))
            rooms = rooms if names_rooms(table, form) else []
        entries = heard(untimed, entries, index, form, live=False)
        groups.check_survey(untimed, entries, index, form)

    row_of = np.searchsorted(table.rows, entries.rows)
    entries = replace(
        entries,
        times=entries.times if times is None else times[row_of],
        targets=_walks(table, row_of, entries.sensors),
        true_rooms=_ranks(rooms)[entries.true_rooms] if rooms else np.full(len(entries), -1),
    )
    if sensors is None:
        numbers, renumbered = np.unique(entries.sensors, return_inverse=True)
        known, entries = [known[number] for number in numbers], replace(entries, sensors=renumbered)
    scans = _scans(entries, by_row=is_wide(table))
    order = entries.order(scans)
    readings = entries.readings()[order]
    return Survey(
        sensors=tuple(known),
        readings=readings,
        has_times=times is not None,
        scans=scans[order],
        rooms=tuple(sorted(rooms)),
        room_of=readings.true_rooms,
        floor_names=index.floors,
        floor_of=np.maximum(readings.true_floors, 0),
        projection=index.projection,
    )


def _check_places(table: Table, index: SiteIndex) -> None:
    """Every row must say where it was taken. A log may have blanks there."""
    for axis in "xy":
        if axis not in table and axis in index.numbers and not places.position_columns(table) and "room" not in table:
            raise InputError(f"{axis!r} is a sensor too; call the position's column 'true {axis}'")
    needed = [*(places.position_columns(table) or ["room"])]
    if needed[0] not in table or ("x" in table) != ("y" in table):
        missing = "y" if "x" in table else "x"
        raise InputError(
            f"no column is called {missing!r}; a survey needs x and y, a latitude and a longitude, or a room. "
            "`columns={'x': 'NAME'}` or `columns={'room': 'NAME'}` names one"
        )
    if len(index.floors) > 1:
        if "floor" not in table:
            raise InputError(
                "no column is called 'floor', and the site has several; `columns={'floor': 'NAME'}` names it"
            )
        needed.append("floor")
    for column in needed:
        table.refuse(table.blank(column), column, "is blank")
    if needed[0] != "room":
        for column in needed[:2]:
            values, is_word = replace(table, partial=True).try_numbers(column)
            table.refuse(np.isnan(values) & ~is_word, column, "is not a number")


def _times(table: Table, form: LogFormat) -> Array | None:
    """A survey is of use without times, so those that cannot be read, or seem not to be seconds, are none."""
    if "time" not in table:
        return None
    try:
        clock = Clock.of(table, form)
        times = clock.unwrap(clock.read(table))
        if clock.guessed and len(distinct := np.unique(times)) > 1 and distinct[-1] < EPOCH:
            check_digits(distinct, np.median(np.diff(distinct)))
    except InputError:
        return None
    return times if np.ptp(times) else None


def _ranks(names: Sequence[str]) -> Ints:
    """Each name's place in their order; and -1, for a blank's -1 to pick."""
    return np.append(np.argsort(sorted(range(len(names)), key=names.__getitem__)), -1).astype(np.intp)


def _walks(table: Table, row_of: Ints, sensors: Ints) -> Ints:
    """Each reading's walk, by all the columns that tell walks, people or their devices apart."""
    walks = np.zeros(len(row_of), np.intp)
    names = {column: plain_name(table.written[column]) for column in table.frame.columns}
    for column in sorted(names, key=names.__getitem__):
        if column == "target" or re.fullmatch(_WALKS, names[column]):
            codes, words = table.names(column, gaps=True)
            labels = _ranks(words)[codes][row_of] + 1
            # A column such as "device" may name the receiver.
            of_sensor = np.zeros(sensors.max() + 1, np.intp)
            of_sensor[sensors] = labels
            if (of_sensor[sensors] != labels).any():
                walks = np.unique(walks * (len(words) + 1) + labels, return_inverse=True)[1]
    return walks


def _scans(entries: Entries, *, by_row: bool) -> Ints:
    """Number the scans by who took them, when and where; and rows that share all that, by their readings."""
    keys = [entries.targets, entries.times, entries.true_floors, entries.true_rooms, *np.nan_to_num(entries.truth).T]
    if by_row:
        row_of = np.unique(entries.rows, return_inverse=True)[1]
        checksums = np.bincount(row_of, np.sin(entries.sensors + 1.0) * (entries.values + 0.5 * entries.second_values))
        keys += [checksums[row_of], row_of]
    order = np.lexsort(keys[::-1])
    is_new = np.any([np.diff(key[order]) != 0 for key in keys], axis=0)
    scans = np.zeros(len(entries), np.intp)
    scans[order[1:]] = np.cumsum(is_new)
    return scans
