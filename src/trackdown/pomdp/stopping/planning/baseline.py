"""What alpha vectors are measured from, so that float32 can hold them.

An entry is (value - baseline) / unit, and its rounding is in proportion to that difference. Any baseline gives the same
values in exact arithmetic, but only one near what good policies earn keeps the digits that matter. So each state's
baseline is its best reward among the *plausible* actions, which are those that some simulated belief would take.
An action that nobody takes plays no part, whatever it pays.
"""

from functools import cached_property

import numpy as np

from trackdown.core.arrays import Array, Floats, kernel_array
from trackdown.pomdp.stopping.bounds.full_information import drift
from trackdown.pomdp.stopping.problem import StoppingProblem

# In units. Whatever is this far from the baseline is never weighed against anything.
_FARTHEST = 1e30


class Baseline:
    """A value for each state, its mean change by one wait, with the cost of that, and a unit."""

    def __init__(self, problem: StoppingProblem, values: Floats, unit: float) -> None:
        self._rewards = problem.rewards
        self.values, self.unit = kernel_array(values), float(unit)
        self.drift = drift(problem._full_information.transition, values) - problem.waiting_cost

    @classmethod
    def plausible(cls, problem: StoppingProblem, beliefs: Floats) -> "Baseline":
        """The baseline of the actions that are best in any of (n, states) `beliefs`, or with nothing observed."""
        informed = problem._full_information
        actions = np.unique(problem._best_stops(np.vstack([beliefs, informed.marginals]))[0])
        values = problem.rewards[:, actions].max(axis=1).toarray()
        sizes = np.maximum(values - informed.blind, np.abs(drift(informed.transition, values)))
        size = sizes[:, informed.live].max() or informed.gains[:, informed.live].max()
        # A power of two divides without rounding.
        return cls(problem, values, float(np.ldexp(1.0, np.frexp(size)[1])))

    @cached_property
    def stop_vectors(self) -> Array:
        """The alpha vector of stopping with each action, (actions, states)."""
        vectors = np.tile(self.in_units(-self.values), (self._rewards.shape[1], 1))
        paid = self._rewards.tocoo()
        vectors[paid.col, paid.row] = self.in_units(paid.data - self.values[paid.row])
        return vectors

    def in_units(self, differences: Floats) -> Array:
        """Differences from the baseline, as an alpha vector holds them."""
        with np.errstate(over="ignore"):
            return np.array(np.clip(differences / self.unit, -_FARTHEST, _FARTHEST), np.float32, order="C")
