"""From shapes in metres to a plan. Each floor is drawn in fine pixels, which are then downsampled like a picture's."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely
from numpy.typing import ArrayLike
from shapely.geometry.base import BaseGeometry

from trackdown.core.arrays import Bools, Floats
from trackdown.core.errors import InputError
from trackdown.core.reading import checks
from trackdown.core.reading.pictures import MAX_PIXELS
from trackdown.tracking.plans.downsampling import default_cell, downsample
from trackdown.tracking.plans.floors import joined, stacked
from trackdown.tracking.plans.plan import Plan, check_size
from trackdown.tracking.plans.rooms import cells_in, check_reachable, with_rooms
from trackdown.tracking.plans.shapes import SPACES, Shape
from trackdown.tracking.plans.walls import Floor, floor_of

_PIXEL = 0.05  # In metres, or less.
_LEAST_PIXELS_A_CELL = 5


def plan_of(shapes: list[Shape], cell: float | None, levels: Sequence[str] = (), stairs: ArrayLike = ()) -> Plan:
    """The plan that some shapes describe. Without `levels`, its floors are those that they name, from the lowest."""
    spaces = [shape for shape in shapes if shape.kind in SPACES and shape.geometry.area]
    if not spaces:
        raise InputError("has no polygon to walk in; draw the floor's outline, or its rooms")
    levels = levels or _levels(spaces if any(shape.levels for shape in spaces) else shapes)
    floors = {level: floor_of([shape for shape in shapes if shape.is_on(level)]) for level in levels or [""]}
    area = sum(floor.ground.area for floor in floors.values())
    cell = default_cell(area) if cell is None else checks.positive(cell, "`cell`")
    check_size(area / cell / cell)
    plans = {level: _floor_plan(floor, cell) for level, floor in floors.items()}
    plan = stacked(plans) if levels else plans[""]
    flights = [cells_in(plan, shape) for shape in shapes if shape.kind == "stairs"]
    plan = joined(plan, stairs, flights)
    if any(shape.name for shape in shapes):
        plan = _with_doorways(with_rooms(plan, shapes), list(floors.values()))
        check_reachable(plan)
    return replace(plan, y_up=True)


def _levels(shapes: list[Shape]) -> list[str]:
    """In order of their numbers, if all are numbers, and otherwise as they come. Stairs may lead off the drawing."""
    settled = [shape for shape in shapes if shape.kind != "stairs"]
    levels = list(dict.fromkeys(level for shape in settled for level in shape.levels))
    return sorted(levels, key=float) if all(re.fullmatch(r"-?\d+(\.\d+)?", each) for each in levels) else levels


def _floor_plan(floor: Floor, cell: float) -> Plan:
    """The cells' borders lie on multiples of their size, so that all floors have the same ones."""
    if not floor.ground.area:
        raise InputError("obstacles cover a whole floor")
    low, high = np.reshape(floor.ground.bounds, (2, 2)) / cell
    first = np.floor(low + 0.1)
    squares = np.maximum(np.ceil(high - 0.1) - first, 1)
    # An odd number of pixels, so that one is at the cell's centre.
    most = int(np.sqrt(MAX_PIXELS / squares.prod()))
    if most < _LEAST_PIXELS_A_CELL:
        width, height = squares * cell
        raise InputError(
            f"is {width:,.0f} by {height:,.0f} m, too large for cells of {cell:g} m "
            f"(the limit is {MAX_PIXELS // _LEAST_PIXELS_A_CELL**2:,} cells); check its unit"
        )
    fine = min(max(int(cell / _PIXEL), _LEAST_PIXELS_A_CELL) | 1, (most - 1) | 1)

    def in_pixels(geometry: BaseGeometry) -> BaseGeometry:
        return shapely.transform(geometry, lambda points: (points / cell - first) * fine)

    width, height = (squares * fine).astype(int)
    outline = in_pixels(floor.ground.boundary)
    is_open = _inside(outline, height, width)
    # Walls thinner than a pixel, which may hold no pixel's centre, must block too.
    walls = shapely.clip_by_rect(in_pixels(floor.walls), 0, 0, width, height)
    for lines in outline, walls:
        column, row = np.floor(shapely.get_coordinates(shapely.segmentize(lines, 0.7))).astype(np.intp).T
        on_picture = (row >= 0) & (row < height) & (column >= 0) & (column < width)
        is_open[row[on_picture], column[on_picture]] = False
    return downsample(is_open, cell / fine, cell, tuple(first * cell))


def _inside(rings: BaseGeometry, height: int, width: int) -> Bools:
    """The pixels with an odd number of edges to their left. Shapely's test of each pixel takes many times longer."""
    points, ring = shapely.get_coordinates(shapely.get_parts(rings), return_index=True)
    starts, ends = points[:-1][np.diff(ring) == 0], points[1:][np.diff(ring) == 0]
    low, high = np.sort(np.ceil(np.array([starts[:, 1], ends[:, 1]]) - 0.5).clip(0, height).astype(np.intp), axis=0)
    edge = np.repeat(np.arange(len(low)), high - low)
    row = low[edge] + np.arange(len(edge)) - np.searchsorted(edge, edge)
    along: Floats = (ends - starts)[edge]
    x = starts[edge, 0] + (row + 0.5 - starts[edge, 1]) * along[:, 0] / along[:, 1]
    crossings = np.zeros((height, width + 1), bool)
    np.logical_xor.at(crossings, (row, np.ceil(x - 0.5).clip(0, width).astype(np.intp)), True)
    return np.logical_xor.accumulate(crossings[:, :-1], axis=1)


def _with_doorways(plan: Plan, floors: list[Floor]) -> Plan:
    """A cell in a doorway, or in the gap between two rooms, takes the room of a cell beside it."""
    room_of = plan.room_of.copy()
    for index, floor in enumerate(floors):
        nameless = np.flatnonzero((plan.floor_of == index) & (plan.room_of < 0))
        between = nameless[~shapely.intersects_xy(floor.spaces, plan.centres[nameless])]
        beside = plan.neighbours[between]
        room_of[between] = np.where(beside >= 0, plan.room_of[beside], -1).max(axis=1)
    return replace(plan, room_of=room_of)
