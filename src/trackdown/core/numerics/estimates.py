"""Means of random samples, with their uncertainty."""

from dataclasses import dataclass
from math import inf, nan, sqrt

import numpy as np
from numpy.typing import ArrayLike

_Z95 = 1.959963984540054
# With 95% confidence, what none of n samples has shown has a probability below 3 / n.
_RULE_OF_THREE = 3


@dataclass(frozen=True)
class Estimate:
    """The mean of `count` samples. Adding two pools them, so long experiments need no lists.

    Attributes
    ----------
    count, mean
        The number of samples, and their mean.
    squared_deviations
        The sum of the samples' squared distances from `mean`.
    binary
        Whether the samples are the outcomes of trials, so that the mean is a proportion.
    unmet
        The least and the most that a sample can be, where some sort of sample is known to be missing so far.
        The interval then allows for it.

    Examples
    --------
    >>> Estimate.of([1, 2]) + Estimate.of([3, 6])
    3 ± 3.4 (95%, n=4)
    """

    count: int = 0
    mean: float = nan
    squared_deviations: float = 0.0
    binary: bool = True
    unmet: tuple[float, float] | None = None

    @classmethod
    def of(cls, samples: ArrayLike) -> "Estimate":
        """Summarise samples. Booleans are taken as trials, and get Wilson's interval."""
        values = np.asarray(samples)
        if values.size == 0:
            return cls()
        mean = float(values.mean())
        return cls(values.size, mean, float(np.square(values - mean).sum()), values.dtype == np.bool_)

    def __add__(self, other: "Estimate") -> "Estimate":
        if not (self.count and other.count):
            return self if self.count else other
        count = self.count + other.count
        shift = other.mean - self.mean
        between = shift**2 * self.count * other.count / count
        limits = (*(self.unmet or ()), *(other.unmet or ()))
        return Estimate(
            count,
            self.mean + shift * other.count / count,
            self.squared_deviations + other.squared_deviations + between,
            self.binary and other.binary,
            (min(limits), max(limits)) if limits else None,
        )

    @property
    def standard_error(self) -> float:
        """The standard deviation of the mean; infinite below two samples."""
        return sqrt(self.squared_deviations / (self.count - 1) / self.count) if self.count > 1 else inf

    @property
    def interval(self) -> tuple[float, float]:
        """A 95% confidence interval for the true mean: Wilson's for trials, and else Student's."""
        if self.binary and self.count:
            shrinkage = _Z95**2 / self.count
            centre = (self.mean + shrinkage / 2) / (1 + shrinkage)
            half = sqrt(shrinkage * max(self.mean * (1 - self.mean), 0) + shrinkage**2 / 4) / (1 + shrinkage)
            return max(centre - half, 0.0), min(centre + half, 1.0)
        from scipy.special import stdtrit

        half = float(stdtrit(max(self.count - 1, 1), 0.975)) * self.standard_error
        least, most = self.unmet or (self.mean, self.mean)
        share = _RULE_OF_THREE / max(self.count, _RULE_OF_THREE)
        return self.mean - half - share * max(self.mean - least, 0), self.mean + half + share * max(most - self.mean, 0)

    @property
    def margin(self) -> float:
        """Half the width of `interval`; or its longer side, if `unmet` samples make it lopsided."""
        low, high = self.interval
        return max(high - self.mean, self.mean - low) if self.unmet else (high - low) / 2

    def __repr__(self) -> str:
        return f"{self.mean:.6g} ± {self.margin:.2g} (95%, n={self.count})"
