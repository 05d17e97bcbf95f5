"""How close a solver must come, and how it says that it has not."""

import warnings
from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Floats
from trackdown.core.errors import ConvergenceWarning
from trackdown.core.reading import checks

_DEFAULT = 1e-6


class Tolerance(NamedTuple):
    """A solver works until its bound is within `aim`. One that the user has not `chosen` yields to rounding."""

    aim: float
    chosen: bool

    @classmethod
    def of(cls, tolerance: float | None, max_iterations: int) -> "Tolerance":
        """From a solver's arguments. Limits that no solver can work to are refused."""
        # The general checks take a tenth of the time of a small solve.
        if not (type(max_iterations) is int and max_iterations > 0):
            checks.whole_number(max_iterations, "max_iterations")
        if tolerance is None:
            return cls(_DEFAULT, False)
        if not (type(tolerance) is float and 0 < tolerance < np.inf):
            checks.positive(tolerance, "tolerance")
        return cls(float(tolerance), True)

    def allowed(self, values: Floats) -> float:
        """What is accepted where rounding keeps the bound above `aim`: by default, that share of the largest value."""
        if self.chosen:
            return self.aim
        return self.aim * float(np.abs(values[np.isfinite(values)]).max(initial=1))

    def is_met(self, bound: float, values: Floats, exhausted: bool, *, stacklevel: int = 3) -> bool:
        """Whether a bound will do. If not, warn, and say why. `exhausted` tells that the iterations ran out."""
        if bound <= self.aim or (not exhausted and bound <= self.allowed(values)):
            return True
        cause = "floating point, or a loop whose rewards cancel, allows no better"
        message = f"not converged: the error bound is {bound:.3g}, above the tolerance {self.aim:g}"
        warnings.warn(f"{message}; {'raise max_iterations' if exhausted else cause}", ConvergenceWarning, stacklevel)
        return False
