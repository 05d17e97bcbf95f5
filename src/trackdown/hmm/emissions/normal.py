"""What the two Gaussian families share in fitting."""

from abc import abstractmethod
from copy import copy
from typing import Self

import numpy as np

from trackdown.core.arrays import Array, Floats
from trackdown.hmm.emissions import collapse, numeric


class Normal(numeric.Numeric):
    """A family with a floor under its variances, as `collapse` describes."""

    means: Floats
    _limits: collapse.Limits | None = None
    _fitted_spread = False

    def floored(self, observations: Array) -> Self:
        floored = copy(self)
        floored._limits, floored._fitted_spread = collapse.limits(self._rows(observations)), False
        return floored

    def widened(self) -> Self:
        if self._limits is None or not self._fitted_spread:
            return self
        floor = self._floor_at(self.means.reshape(self.n_states, -1))
        raised = np.minimum(self._widening(floor) * floor, self._limits.highest)
        if (raised < 2 * floor).all():
            return self
        widened = copy(self)
        widened._limits = self._limits._replace(floor=np.where(raised < 2 * floor, floor, raised))
        return widened

    @abstractmethod
    def _widening(self, floor: Floats) -> Floats:
        """`collapse.widening` for each state and column."""

    def _floor_at(self, means: Floats) -> Floats:
        """No mean is known more closely than its last digits."""
        return np.maximum(1e-300 if self._limits is None else self._limits.floor, (1e-15 * means) ** 2)

    def _succeeded_by(self, fitted: Self, *, spread: bool) -> Self:
        fitted._states, fitted._limits, fitted._fitted_spread = self._states, self._limits, spread
        return fitted
