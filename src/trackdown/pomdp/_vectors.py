"""The heart of a vector backup, which both solvers share."""

import numpy as np

from trackdown.core.arrays import Array, Floats
from trackdown.core.jit import part


@part
def add_plan(
    states: Array, slots: Array, chances: Floats, vector: Array, sign: float, shift: float, earnings: Floats
) -> None:
    """Credit the next states with the plan that follows one observation.

    Each of `states` emits the observation with its chance, and the plan then earns ``vector[slot] + shift``.
    """
    for k in range(len(states)):
        earnings[np.uint64(states[k])] += sign * chances[k] * (vector[np.uint64(slots[k])] + shift)
