"""One-sided 99% confidence limits for a mean, which hold even where the sample has missed a rare event."""

from dataclasses import dataclass
from math import hypot, inf

from trackdown.core.numerics.estimates import Estimate

Z99 = 2.3263478740408408


@dataclass(frozen=True)
class Bound:
    """An upper bound on what any stopping policy can earn. The bound itself is `value`.

    Attributes
    ----------
    mean
        An unbiased estimate of a number that is at least the optimum.
    standard_error
        That of `mean`.
    exact
        Whether `mean` is the optimum itself.
    allowance
        What is added for events that are too rare for the runs to have met.
    ceiling
        The value of seeing the state, which the bound never exceeds.
    mean_gap
        An unbiased estimate of how far the policy that the bound was made from earns less than `mean`.
    gap
        That policy earns at most this much less than the optimum, with 99% confidence.
    """

    mean: float
    standard_error: float = 0.0
    exact: bool = False
    allowance: float = 0.0
    ceiling: float = inf
    mean_gap: float = inf
    gap: float = inf

    @property
    def value(self) -> float:
        """No policy earns more than this, with 99% confidence."""
        return min(self.mean + Z99 * self.standard_error + self.allowance, self.ceiling)

    def __repr__(self) -> str:
        return f"Bound({self.value:.6g}, {'exact' if self.exact else '99% confidence'})"


def margin(sample: Estimate, largest: float) -> float:
    """How far the true mean can be above the sample's, with 99% confidence, if no value is above `largest`.

    Standard errors alone fail where most of the mean is in a few values. The worst case is a Poisson count of
    values at `largest`, and the two constants fit its exact limits from above, for every count.
    """
    one_more = max(largest - sample.mean, 0) / sample.count
    return 2.5 * one_more + hypot(Z99 * sample.standard_error, 2.2 * one_more)
