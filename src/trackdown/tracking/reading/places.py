"""Where a row is: its position, in metres or in degrees, and its floor."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from trackdown.core.arrays import Bools, Floats, Ints
from trackdown.core.errors import InputError
from trackdown.core.tables.headers import folded
from trackdown.core.tables.table import Table
from trackdown.tracking.reading.columns import as_typed
from trackdown.tracking.reading.units import DEGREES, metres
from trackdown.tracking.sites.projection import Projection

POSITIONS = ("x", "y"), ("true_longitude", "true_latitude"), ("longitude", "latitude")
_NO_POSITION = -9999, -999, 9999
# No latitude is this large, even in degrees and minutes run together, as NMEA has them.
_ONLY_METRES = 10_000
# In metres. No site is this large.
_FAR = 20_000


def position_columns(table: Table) -> tuple[str, str] | None:
    """The columns of the true position, if there are any."""
    return next((pair for pair in POSITIONS if pair[0] in table and pair[1] in table), None)


def positions(table: Table, projection: Projection | None) -> Floats:
    """Each row's x and y in metres, or NaN."""
    columns = position_columns(table)
    if columns is None:
        return np.full((len(table), 2), np.nan)
    if columns != ("x", "y"):
        return project(table, columns, projection)
    points = np.column_stack([metres(table, "x"), metres(table, "y")])
    return _without_placeholders(points, _NO_POSITION)


def projection_for(table: Table) -> Projection | None:
    """One that is centred on the table's positions, if they are in degrees."""
    columns = position_columns(table)
    if columns is None or columns == ("x", "y"):
        return None
    points = _as_written(table, columns)
    if np.isnan(points).all() or _are_metres(points).any():
        return None
    _check_degrees(table, columns, points)
    return Projection.around((points[:, 0] + 180) % 360 - 180, points[:, 1])


def project(
    table: Table, columns: Sequence[str], projection: Projection | None, not_heard: float | None = None
) -> Floats:
    """A column of longitudes and one of latitudes as x and y in metres, or NaN."""
    points = _as_written(table, columns)
    points[(points == not_heard).all(axis=1)] = np.nan
    is_known = ~np.isnan(points[:, 0])
    first, second = (as_typed(table, column) for column in columns)
    if projection is None:
        if (is_known & ~_are_metres(points)).any():
            _check_degrees(table, columns, points)
            raise InputError(
                f"{first} and {second} are in degrees, and the site is not; fit it from latitudes and longitudes "
                f"(for GPS, give the sensor any lat and lon nearby), or give `ignore={first}`"
            )
        # Surveys are published with a map's metres under these names. Whole numbers may be millionths of a degree.
        if not table.partial and is_known.any() and not (points[is_known] % 1).any():
            raise InputError(f"its positions are {_remedy_for_degrees(table, columns)}")
        return points
    _check_degrees(table, columns, points)
    projected = np.column_stack(projection.to_metres(*points.T))
    distances = np.hypot(*projected.T)
    if (distances > _FAR).any():
        is_swapped = (distances > _FAR) & (np.hypot(*projection.to_metres(*points.T[::-1])) < distances / 10)
        table.refuse(is_swapped, columns[1], f"is near the site only as a longitude; swap {first} and {second}")
    return projected


def _as_written(table: Table, columns: Sequence[str]) -> Floats:
    points = np.column_stack([table.numbers(column, DEGREES, gaps=True) for column in columns])
    for column, values in zip(columns, points.T, strict=True):
        table.refuse(np.isnan(values) & ~np.isnan(points).all(axis=1), column, "is missing from a position")
    # A receiver without a fix writes 0, 0.
    return _without_placeholders(points, (0, *_NO_POSITION))


def _without_placeholders(points: Floats, placeholders: Sequence[int]) -> Floats:
    if len(alike := np.flatnonzero(points[:, 0] == points[:, 1])):
        points[alike[np.isin(points[alike, 0], placeholders)]] = np.nan
    return points


def _are_metres(points: Floats) -> Bools:
    return np.asarray(np.abs(points[:, 1]) > _ONLY_METRES)


def _check_degrees(table: Table, columns: Sequence[str], points: Floats) -> None:
    longitudes, latitudes = np.abs(points.T)
    is_wrong = (latitudes > 90) | (longitudes > 360)
    if is_wrong.any():
        could_be_swapped = is_wrong & (latitudes <= 180) & (longitudes <= 90)
        table.refuse(could_be_swapped, columns[1], "is no latitude; see whether it is swapped with the longitude")
        table.refuse(is_wrong, columns[int(latitudes[is_wrong][0] > 90)], f"is {_remedy_for_degrees(table, columns)}")


def _remedy_for_degrees(table: Table, columns: Sequence[str]) -> str:
    x, y = (as_typed(table, column) for column in columns)
    return f"not in decimal degrees; convert them, or give `columns={{'x': {x}, 'y': {y}}}` if they are metres"


def floor_key(name: str) -> str:
    """What is left of a floor's name however it is typed: 1, 1.0 and 01 are one floor."""
    name = folded(str(name).strip()).replace("\N{MINUS SIGN}", "-")
    return str(int(whole[1])) if (whole := re.fullmatch(r"([+-]?\d{1,9})([.,]0*)?", name)) else name


def floors_in(table: Table) -> tuple[str, ...]:
    """The `distinct_floors` of the column "floor"."""
    return distinct_floors(table.names("floor", gaps=True)[1] if "floor" in table else [])


def distinct_floors(names: Iterable[str]) -> tuple[str, ...]:
    """Each floor once, numbers in their order and then words; or none, unless there are several."""
    spellings = {floor_key(name): name for name in sorted(map(str, names), reverse=True)}
    if len(spellings) < 2:
        return ()
    numbers = sorted((key for key in spellings if re.fullmatch(r"-?\d{1,9}", key)), key=int)
    return *numbers, *(spellings[key] for key in sorted(spellings.keys() - set(numbers)))


def floor_numbers(table: Table, floors: Sequence[str]) -> Ints:
    """Each row's place among several `floors`, or -1 if it does not say."""
    if len(floors) < 2 or "floor" not in table:
        return np.full(len(table), -1)
    known = {floor_key(name): number for number, name in enumerate(floors)}
    numbers = table.look_up("floor", lambda name: known.get(floor_key(name), -2), blank=-1)
    table.refuse(numbers == -2, "floor", f"is not one of the site's floors, which are {', '.join(map(str, floors))}")
    return numbers
