"""Several floors in one plan, and the stairs between them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import csgraph

from trackdown.core.arrays import Floats, Ints
from trackdown.core.errors import InputError
from trackdown.grid import Grid
from trackdown.tracking.plans.plan import Plan, check_size

_MAX_SQUARES = 20_000_000


def stacked(floors: Mapping[str, Plan]) -> Plan:
    """One plan of these floors, with no stairs yet."""
    plans = _checked(floors)
    cell, origin = plans[0].cell, np.min([plan.origin for plan in plans], axis=0)
    offsets = np.array([(plan.origin - origin) / cell for plan in plans])
    if np.abs(offsets - np.rint(offsets)).max() > 1e-3:
        raise InputError("the floors' cells do not line up; their origins must be a whole number of cells apart")
    offsets = np.rint(offsets).astype(np.intp)
    width, height = np.max(offsets + [(plan.grid.width, plan.grid.height) for plan in plans], axis=0).tolist()
    if len(plans) * width * height > _MAX_SQUARES:
        raise InputError(
            f"the floors span {width * cell:,.0f} by {height * cell:,.0f} m; check that they share a frame"
        )

    is_open = np.zeros((len(plans), height, width), bool)
    rooms = tuple(dict.fromkeys(room for plan in plans for room in plan.rooms))
    thin_walls, room_of, first_cell = [], [], 0
    for layer, plan, (column, row) in zip(is_open, plans, offsets, strict=True):
        layer[row : row + plan.grid.height, column : column + plan.grid.width] = plan.grid.is_open
        thin_walls.append(plan.thin_walls + first_cell)
        room_of.append(np.array([*map(rooms.index, plan.rooms), -1])[plan.room_of])
        first_cell += plan.n_cells
    return Plan(
        Grid(is_open.reshape(-1, width)),
        cell,
        tuple(origin),
        thin_walls=np.concatenate(thin_walls),
        floors=tuple(floors),
        rooms=rooms,
        room_of=np.concatenate(room_of),
        y_up=any(plan.y_up for plan in plans),
        projection=next((plan.projection for plan in plans if plan.projection), None),
    )


def _checked(floors: Mapping[str, Plan]) -> list[Plan]:
    plans = list(floors.values()) if isinstance(floors, Mapping) else []
    if not plans or not all(isinstance(plan, Plan) and plan.n_floors == 1 for plan in plans):
        raise InputError("floors must be a mapping from names to plans of one floor each")
    if len({plan.cell for plan in plans}) > 1:
        raise InputError("all floors must have cells of one size")
    if len({plan.projection for plan in plans} - {None}) > 1:
        raise InputError("the floors have frames of their own; load them together, with Plan.load({name: path})")
    check_size(sum(plan.n_cells for plan in plans))
    return plans


def joined(plan: Plan, points: ArrayLike, flights: Iterable[Ints] = ()) -> Plan:
    """The plan with stairs at some points, and in some sets of cells. Each such cell leads to the next above it."""
    at_points = [_cells_under(plan, point) for point in checked_points(points)]
    cells = np.unique(np.concatenate([np.empty(0, np.intp), *at_points, *flights]))
    cells = cells[np.lexsort(plan.centres[cells].T)]  # It is stable, so each stack stays in order of floors.
    pairs = np.column_stack([cells[:-1], cells[1:]])
    plan = replace(plan, stairs=pairs[(np.diff(plan.centres[cells], axis=0) == 0).all(axis=1)])

    ends = tuple(plan.floor_of[plan.stairs.T])
    count, group = csgraph.connected_components(sparse.csr_array((np.ones(len(ends[0])), ends), (plan.n_floors,) * 2))
    if count > 1:
        raise InputError(
            f"no stairs lead from floor {plan.floors[0]!r} to floor {plan.floors[np.argmax(group != group[0])]!r}; "
            'give a point where both are open as `stairs`, or draw one on both with "kind": "stairs"'
        )
    return plan


def checked_points(given: ArrayLike) -> Floats:
    """The places of stairs, (k, 2)."""
    try:
        points = np.array(given, np.float64, ndmin=2)
    except (TypeError, ValueError):
        points = np.empty((1, 1))
    if points.size and points.shape[1:] != (2,):
        raise InputError(f"stairs must be points (x, y), not {given!r:.60}")
    return points.reshape(-1, 2)


def _cells_under(plan: Plan, point: Floats) -> Ints:
    cells = plan.cells_at([point] * plan.n_floors, np.arange(plan.n_floors))
    if np.count_nonzero(cells >= 0) < 2:
        where = "there is only one floor" if plan.n_floors == 1 else "fewer than two floors are open there"
        raise InputError(f"the stairs at ({point[0]:g}, {point[1]:g}) join nothing, since {where}")
    return cells[cells >= 0]
