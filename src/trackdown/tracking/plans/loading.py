"""Make a plan from files, whether they hold squares or shapes."""

import os
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Bools
from trackdown.core.errors import InputError
from trackdown.core.reading import checks
from trackdown.core.storage.files import PathLike, blaming
from trackdown.grid import Grid
from trackdown.tracking.plans import rooms
from trackdown.tracking.plans.coordinates import Coordinates, in_metres
from trackdown.tracking.plans.downsampling import default_cell, downsample
from trackdown.tracking.plans.drawings import Drawing, from_geojson, read_drawing
from trackdown.tracking.plans.floors import checked_points, joined, stacked
from trackdown.tracking.plans.pictures import read_squares
from trackdown.tracking.plans.plan import Plan, checked_origin
from trackdown.tracking.plans.polygons import plan_of
from trackdown.tracking.plans.shapes import Geometries, Kind, Shape, named_shapes, shapes_of


def load(
    given: PathLike | Mapping[str, PathLike],
    cell: float | None,
    *,
    origin: tuple[float, float],
    pixel: float | None,
    y_up: bool,
    coordinates: Coordinates | None,
    stairs: ArrayLike,
) -> Plan:
    """The plan of one file, or of a file for each floor."""
    if isinstance(given, Mapping):
        paths = {str(name): path for name, path in given.items()}
        if not paths or "" in paths or not all(isinstance(path, str | os.PathLike) for path in paths.values()):
            raise InputError("several floors must be a mapping from their names to their files")
    else:
        paths = {"": given}
    drawings = {name: drawing for name, path in paths.items() if (drawing := read_drawing(path))}
    with blaming(paths[""]) if "" in paths else nullcontext():
        if not drawings:
            if coordinates == "degrees":
                raise InputError("only polygons can be in degrees, and this plan is a picture or text")
            return _from_squares(paths, cell, checked_origin(origin), pixel, y_up, stairs)
        if len(drawings) < len(paths):
            raise InputError("some floors are polygons and some are not; load each, and use Plan.of_floors")
        if pixel is not None or any(checked_origin(origin)):
            raise InputError("polygons keep their own coordinates, so they take no pixel size and no origin")
        return _from_drawings(paths, drawings, cell, coordinates, stairs)


def _from_squares(
    paths: dict[str, PathLike],
    cell: float | None,
    origin: tuple[float, float],
    pixel: float | None,
    y_up: bool,
    stairs: ArrayLike,
) -> Plan:
    squares: dict[str, Bools] = {}
    for name, path in paths.items():
        with blaming(path):
            squares[name] = read_squares(path)[:: -1 if y_up else 1]
    if pixel is not None:
        pixel = checks.positive(pixel, "the pixel size")
        if cell is None:
            cell = default_cell(sum(map(np.count_nonzero, squares.values())) * pixel**2, least=pixel)
        if pixel > checks.positive(cell, "`cell`"):
            raise InputError("a pixel cannot be larger than a cell")
    elif cell is None:
        raise InputError("has no scale of its own; give the metres that one of its squares spans as `cell` or `pixel`")
    plans = {}
    for name, is_open in squares.items():
        with blaming(paths[name]):
            if pixel is None or pixel == cell:
                plans[name] = Plan(Grid(is_open), cell, origin)
            else:
                plans[name] = downsample(is_open, pixel, cell, (origin[0] - pixel / 2, origin[1] - pixel / 2))
    return replace(joined(plans.get("") or stacked(plans), stairs), y_up=y_up)


def _from_drawings(
    paths: dict[str, PathLike],
    drawings: dict[str, Drawing],
    cell: float | None,
    coordinates: Coordinates | None,
    stairs: ArrayLike,
) -> Plan:
    shapes: list[Shape] = []
    projection = None
    for name, drawing in drawings.items():
        with blaming(paths[name]):
            found, frame = in_metres(drawing, coordinates, projection)
            if shapes and frame != projection:
                raise InputError("some floors are in degrees and some in metres; save them all in one or the other")
            if name and len({level for shape in found if shape.kind != "stairs" for level in shape.levels}) > 1:
                raise InputError(f"has several floors of its own, so it cannot be the floor {name!r}; load it alone")
        shapes += [shape._replace(levels=(name,)) for shape in found] if name else found
        projection = frame
    if projection and np.size(stairs):
        stairs = np.column_stack(projection.to_metres(*checked_points(stairs).T))
    return replace(plan_of(shapes, cell, [name for name in paths if name], stairs), projection=projection)


def from_polygons(
    outline: Geometries | None,
    cell: float | None,
    named: Mapping[str, Geometries],
    others: dict[Kind, Geometries],
    coordinates: Coordinates,
) -> Plan:
    """The plan of geometries that are given in Python."""
    shapes = ([] if outline is None else shapes_of(outline, "floor")) + named_shapes(named)
    shapes += [shape for kind, given in others.items() for shape in shapes_of(given, kind)]
    with blaming("the drawing"):
        shapes, projection = in_metres(Drawing(shapes), coordinates, None)
        return replace(plan_of(shapes, cell), projection=projection)


def with_rooms(plan: Plan, given: PathLike | Mapping[str, Geometries], coordinates: Coordinates | None) -> Plan:
    """The plan with the rooms of a file, of GeoJSON that is already parsed, or of a mapping."""
    if isinstance(given, str | os.PathLike):
        with blaming(given):
            if not (drawing := read_drawing(given)):
                raise InputError("holds no polygons; rooms are GeoJSON, or a CSV of corners with room, x and y")
            return _with_drawn_rooms(plan, drawing, coordinates)
    if isinstance(given, Mapping) and isinstance(given.get("type"), str):
        return _with_drawn_rooms(plan, from_geojson(dict(given)), coordinates)
    return _with_drawn_rooms(plan, Drawing(named_shapes(given)), coordinates or "metres")


def _with_drawn_rooms(plan: Plan, drawing: Drawing, coordinates: Coordinates | None) -> Plan:
    shapes, projection = in_metres(drawing, coordinates, plan.projection)
    if projection != plan.projection and projection:
        raise InputError("the rooms are in degrees, and the plan has no place on the Earth; draw them in its metres")
    if plan.n_floors == 1:
        if len({level for shape in shapes if shape.kind == "room" for level in shape.levels}) > 1:
            raise InputError("the rooms are on several floors, and the plan has one")
        shapes = [shape._replace(levels=()) for shape in shapes]
    elif lost := [shape.name for shape in shapes if shape.kind == "room" and shape.name and not shape.levels]:
        raise InputError(
            f'the room {lost[0]!r} is on no floor; give it the property "level", or add each floor\'s rooms to its own '
            "plan before they are joined"
        )
    return rooms.with_rooms(plan, shapes)
