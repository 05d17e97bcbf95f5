"""Refuse ranges that each fit some place of the plan, but together fit none, as those in feet do."""

import numpy as np

from trackdown.core.errors import InputError
from trackdown.tracking.inference.likelihoods import Laws
from trackdown.tracking.reading.readings import Readings
from trackdown.tracking.times.clock import SECOND

_ENOUGH_READINGS = 100
_BLOCKS, _BLOCK = 8, 8
# A range may be off by so many times its noise, and by this share of its length, and still fit.
_SCALES, _STRETCH = 4, 0.15


def check_ranges(readings: Readings, laws: Laws) -> None:
    """Look for a cell that fits, in a few blocks of successive readings from all through the log."""
    own = np.flatnonzero((laws.kinds == "range")[readings.sensors])
    if len(own) < _ENOUGH_READINGS:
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
    if misfits >= 0.75 * _BLOCKS:
        raise InputError(
            "its ranges agree on no place of the plan; check that the log is of this site, and give any unit but "
            "metres in the header, as in 'range (ft)'"
        )
