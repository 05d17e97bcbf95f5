"""Colours that colour-blind readers can tell apart, for terminals, pictures and pages alike."""

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Array

# Okabe and Ito's.
DISTINCT = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#999999"]
# From dark blue to yellow: brightness alone carries the order.
_RAMP = np.array([(16, 24, 48), (49, 84, 140), (125, 140, 130), (200, 184, 102), (254, 232, 56)])


def heat(shades: ArrayLike) -> Array:
    """Red, green and blue, along a new last axis, for shades from 0 to 1."""
    levels = np.linspace(0, 1, len(_RAMP))
    return np.stack([np.interp(np.asarray(shades), levels, channel) for channel in _RAMP.T], axis=-1).astype(np.uint8)
