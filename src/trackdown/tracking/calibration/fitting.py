"""Build a site from a plan, a table of sensors and a survey; and fit its motion to a log."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from trackdown.core.errors import InputError
from trackdown.core.reading import checks
from trackdown.core.running.progress import Progress, silent
from trackdown.core.tables.reader import TableSource
from trackdown.tracking.calibration import placement, surveyed
from trackdown.tracking.calibration.sensor_tables import SensorTable, read_sensors
from trackdown.tracking.inference.smoothing import smooth
from trackdown.tracking.plans.plan import Plan
from trackdown.tracking.reading import logs
from trackdown.tracking.reading.columns import LogFormat
from trackdown.tracking.reading.surveys import Survey, survey_of
from trackdown.tracking.rooms.model import RoomModel
from trackdown.tracking.sites import open_space
from trackdown.tracking.sites.motion import MAX_STEP, Motion
from trackdown.tracking.sites.projection import Projection
from trackdown.tracking.sites.site import Site
from trackdown.tracking.times.clock import SECOND

_log = logging.getLogger(__name__)
# A tag's strength at one metre, in dB, where nothing states it. Each tag's own is learned from there.
_USUAL_POWER = -55.0
_STEPS_TRIED = 2000
# A target's full speed over its usual one.
_HEADROOM = 1.2


def fit(
    plan: Plan | None = None,
    sensors: TableSource | None = None,
    survey: TableSource | None = None,
    *,
    cell: float | None = None,
    height: float | None = None,
    motion: Motion | None = None,
    form: LogFormat | None = None,
) -> Site:
    """Build a site from whichever of a plan, a table of sensors and a survey there are. One of the tables is enough.

    A signal's law is a log-distance fit plus a Gaussian process for what walls do. Its noise, and how far its maps can
    be trusted, are fitted to parts of the survey that were held out.

    Parameters
    ----------
    plan : Plan, optional
        Where a target can be. Without it, anywhere near the survey or the sensors.
    sensors : table or list of Sensor, optional
        A table, in any form that `track` takes, with the columns `sensor`, `x` and `y`. A column `kind`, and columns
        for a law's numbers, state the laws that no survey gives. Without it, the sensors are the survey's signals.
    survey : table, optional
        Readings, as in a log, with the true `x` and `y` of each, its `room`, or both. They need no times.
    cell : float, optional
        The side of a cell where there is no plan, in metres. By default it suits the site's size.
    height : float, optional
        Of the target, on the scale of the sensors' `z`. Without it, `z` is ignored.
    motion : Motion, optional
        By default, a stroll.
    form : LogFormat, optional
        What cannot be recognised from the tables themselves.

    Returns
    -------
    Site
        Its `to_frame` shows the laws, and how well each sensor's survey is explained.

    References
    ----------
    Ferris, Hähnel and Fox (2006), "Gaussian processes for signal strength-based location estimation".
    """
    if not isinstance(plan, Plan | None):
        raise InputError(f"the plan must be a Plan, such as `Plan.load` gives, not {type(plan).__name__}")
    if sensors is None and survey is None:
        raise InputError("a site needs a table of sensors, a survey, or both")
    cell = None if cell is None else checks.positive(cell, "`cell`")
    if plan and cell not in (None, plan.cell):
        raise InputError(f"the plan has cells of {plan.cell:g} m; give another size where you load it")
    stated, taken = _read(plan, sensors, survey, height, form or LogFormat())
    projection = taken.projection if taken else stated.projection
    if plan and projection and not plan.projection:
        raise InputError("the tables are in degrees and the plan is in metres; give both in the same frame")

    if taken is None:
        site = _from_positions(plan, stated, cell)
    else:
        with logs.naming(survey):
            site = _from_survey(plan, taken, cell)
    return replace(site, motion=motion or Motion(), projection=projection)


def _read(
    plan: Plan | None, sensors: TableSource | None, survey: TableSource | None, height: float | None, form: LogFormat
) -> tuple[SensorTable, Survey | None]:
    """Each of the three takes its floors and its projection from those before it."""
    # A plan of one floor has a name for it, so that tables of several are refused.
    floors: Sequence[str] = (plan.floors or ("",)) if plan else ()
    projection: Projection | None = plan.projection if plan else None
    table = None if survey is None else logs.open_table(survey, form)
    stated = SensorTable([], tuple(floors), projection)
    if sensors is not None:
        usual = "range" if table and "range" in table and "signal" not in table else "signal"
        stated = read_sensors(
            sensors, usual, height, form, floors=floors, projection=projection, surveyed=table is not None
        )
        placement.check_sensors(plan, stated.sensors)
    if table is None:
        return stated, None
    return stated, survey_of(
        table, survey, stated.sensors or None, form, floors=stated.floors, projection=stated.projection
    )


def _from_positions(plan: Plan | None, stated: SensorTable, cell: float | None) -> Site:
    known = [each.power for each in stated.sensors if each.kind == "signal" and each.power is not None]
    power = float(np.mean(known)) if known else _USUAL_POWER
    sensors = tuple(
        replace(each, power=power) if each.kind == "signal" and each.power is None else each for each in stated.sensors
    )
    for name in (each.name for each in sensors if each.kind == "fix" and each.noise is None):
        _log.warning("Sensor %r states no noise, so at most 1 m is assumed; for a phone's GPS, state about 4", name)
    floors = stated.floors if len(stated.floors) > 1 else ()
    return Site(plan, sensors, _space=None if plan else open_space.round_sensors(sensors, floors, cell))


def _from_survey(plan: Plan | None, survey: Survey, cell: float | None) -> Site:
    if np.isnan(survey.readings.truth).any():
        if plan:
            raise InputError("has rooms but no x and y, and so cannot be placed on a plan; leave the plan out")
        return Site(None, survey.sensors, _room_model=RoomModel.fit(survey))
    floors = survey.floor_names if len(survey.floor_names) > 1 else ()
    if plan and placement.fits(plan, survey):
        area = plan
    else:
        area = open_space.round_survey(survey.readings.truth, survey.floor_of, floors, plan.cell if plan else cell)
        plan = None
    if survey.rooms and not area.rooms:
        area = _with_rooms(area, survey)
    site = surveyed.fitted(area, survey)
    return site if plan else replace(site, plan=None, _space=area)


def _with_rooms(area: Plan, survey: Survey) -> Plan:
    """Each cell is in the room of the nearest point of the survey on its floor."""
    room_of = np.full(area.n_cells, -1)
    for floor in np.unique(survey.floor_of[survey.room_of >= 0]):
        labelled, cells = np.flatnonzero((survey.floor_of == floor) & (survey.room_of >= 0)), area.floor_of == floor
        points, firsts = np.unique(survey.readings.truth[labelled], axis=0, return_index=True)
        room_of[cells] = survey.room_of[labelled[firsts]][KDTree(points).query(area.centres[cells])[1]]
    return replace(area, rooms=survey.rooms, room_of=room_of)


def fit_motion(site: Site, log: TableSource, *, form: LogFormat | None = None, progress: Progress = silent) -> Site:
    """Set the first guess at the speed, and the step, from the first 2,000 steps of each target in a log.

    Each target's own speed is learned in any case. A good guess helps short logs, and gives quick targets more rows.

    Parameters
    ----------
    site, log, form, progress
        As for `track`.

    Returns
    -------
    Site
        With a full speed a little above the usual one in the log, and a step that suits its rate.
    """
    if site._room_model:
        raise InputError("a site of rooms alone has no speed")
    targets = [readings for _, readings in logs.read_log(log, site, form or LogFormat()).by_target()]
    beginnings = [each[each.times <= each.times[0] + _STEPS_TRIED * site.step * SECOND] for each in targets]
    speeds = [speed for each in beginnings if (speed := smooth(site, each, None, 0, progress)[2].speed)]
    speed = round(max(_HEADROOM * float(np.median(speeds)), 0.1), 3) if speeds else site.motion.speed
    usual = replace(site, motion=replace(site.motion, speed=speed, step=None)).step
    gaps = np.concatenate([np.diff(np.unique(each.times)) for each in targets]) / SECOND
    steps = max(1, round(float(np.median(gaps)) / usual)) if len(gaps) else 1
    return site.moving(speed=speed, step=min(round(usual * steps, 6), MAX_STEP))
