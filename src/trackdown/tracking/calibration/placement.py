"""Check that the sensors and the survey lie on the plan."""

import logging
from collections.abc import Sequence

import numpy as np

from trackdown.core.arrays import Floats, Ints
from trackdown.core.errors import InputError
from trackdown.tracking.plans.plan import Plan
from trackdown.tracking.reading.surveys import Survey
from trackdown.tracking.sites.sensor import Sensor

_log = logging.getLogger(__name__)
_MOST_OUTSIDE = 0.25
# Surveyors do stray into shops and reach over desks. A plan is wrong if so many points are in its walls, or if so
# many are and turning it over frees most of them.
_MOST_IN_WALLS, _SUSPECT_IN_WALLS = 0.6, 0.04


def check_sensors(plan: Plan | None, sensors: Sequence[Sensor]) -> None:
    """Warn of those that are far outside."""
    if plan is None:
        return
    left, right, top, bottom = plan.extent
    reach = 2 * max(right - left, bottom - top)
    for each in sensors:
        if each.kind != "fix" and max(left - each.x, each.x - right, top - each.y, each.y - bottom) > reach:
            _log.warning("Sensor %r lies far outside the plan; check its unit, the cell size and the origin", each.name)


def fits(plan: Plan, survey: Survey) -> bool:
    """Whether the survey keeps out of the walls. If it does not, the plan is of no use, and a warning says why."""
    left, right, top, bottom = plan.extent
    x, y = survey.readings.truth.T
    if (outside := np.mean((x < left) | (x > right) | (y < top) | (y > bottom))) > _MOST_OUTSIDE:
        raise InputError(
            f"{outside:.0%} of its readings lie outside the plan, which covers x from {left:g} to {right:g} and "
            f"y from {top:g} to {bottom:g}; check the cell size and the origin"
        )
    places = np.unique(np.column_stack([x, y, survey.floor_of]), axis=0)
    points, floors = places[:, :2], places[:, 2].astype(np.intp)
    share = _in_walls(plan, points, floors)
    if share < _SUSPECT_IN_WALLS or share * len(points) < 3:
        return True
    middle = np.array([left + right, top + bottom]) / 2
    turns = {
        "upside down; try it with `y_up=True`, or without": (1, -1),
        "mirrored": (-1, 1),
        "turned half round": (-1, -1),
    }
    shares = {cause: _in_walls(plan, middle + (points - middle) * signs, floors) for cause, signs in turns.items()}
    cause = min(shares, key=shares.__getitem__)
    if shares[cause] > share / 3:
        if share < _MOST_IN_WALLS:
            return True
        cause = "shifted or of another scale; check the cell size and the origin"
    _log.warning(
        "%.0f%% of the survey lies in walls, so the site is fitted without them. The plan may be %s", 100 * share, cause
    )
    return False


def _in_walls(plan: Plan, points: Floats, floors: Ints) -> float:
    """The share of the points that are clearly inside."""
    return float(np.mean(np.hypot(*(plan.nearest_open(points, floors)[1] - points).T) > min(0.1, plan.cell / 4)))
