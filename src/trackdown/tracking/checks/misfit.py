"""Refuse readings that do not fit the site, as those in another unit or from another building do."""

import numpy as np

from trackdown.core.errors import InputError
from trackdown.tracking.checks.pace import check_pace
from trackdown.tracking.inference.likelihoods import Laws
from trackdown.tracking.reading.columns import LogFormat
from trackdown.tracking.reading.readings import Readings
from trackdown.tracking.times.clock import SECOND, Clock

_ENOUGH_READINGS, _ENOUGH_RANGES = 10, 100
# This share of the readings, or of the blocks, must misfit.
_MOST = 0.75
_BLOCKS, _BLOCK = 8, 8
# A range may be off by so many times its noise, and by this share of its length, and still fit.
_SCALES, _STRETCH = 4, 0.15


def check_readings(readings: Readings, clock: Clock, laws: Laws, form: LogFormat) -> None:
    """Refuse times or values that are in another unit."""
    if form.time_unit is None:
        check_pace(readings, clock, laws)
    check_values(readings, laws)
    _check_ranges(readings, laws)


def check_values(readings: Readings, laws: Laws) -> None:
    """Refuse a log in which most readings of one kind are absurd for every cell: its track would be a guess."""
    kinds, absurd = laws.kinds[readings.sensors], laws.absurd(readings)
    for kind in np.unique(kinds[absurd]):
        values = readings.values[absurd & (kinds == kind)]
        if len(values) >= max(_ENOUGH_READINGS, _MOST * np.count_nonzero(kinds == kind)):
            raise InputError(
                f"{len(values):,} {kind} readings, such as {values[0]:g}, fit no place; check their unit and sign"
            )


def _check_ranges(readings: Readings, laws: Laws) -> None:
    """Refuse ranges that each fit some place of the plan, but together fit none, as those in feet do.

    It looks for a cell that fits half of a block of successive readings, in a few blocks from all through the log.
    """
    own = np.flatnonzero((laws.kinds == "range")[readings.sensors])
    if len(own) < _ENOUGH_RANGES:
        return
    own = own[np.lexsort((readings.sensors[own], readings.times[own], readings.targets[own]))]
    site, misfits = laws.site, 0
    for start in np.linspace(0, len(own) - _BLOCK, _BLOCKS).astype(np.intp):
        block = readings[own[start : start + _BLOCK]]
        noise = np.array([site.sensors[sensor].spread for sensor in block.sensors])
        moved = site.plan.cell + 2 * site.motion.speed * np.ptp(block.times) / SECOND
        allowed = _SCALES * noise + _STRETCH * np.abs(block.values) + moved
        fitting = np.abs(laws.expected[block.sensors] - block.values[:, None]) <= allowed[:, None]
        misfits += fitting.sum(axis=0).max() < _BLOCK / 2
    if misfits >= _MOST * _BLOCKS:
        raise InputError(
            "its ranges agree on no place of the plan; check that the log is of this site, and give any unit but "
            "metres in the header, as in 'range (ft)'"
        )
