"""What a capture rate is worth in the course."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from trackdown.core.numerics.estimates import Estimate
from trackdown.wumpus.environments import RATED_RUNS, Environment

_QUANTILES = 200


@dataclass(frozen=True)
class Step:
    """A step of the course's table, and the probability that the next 1,000 runs reach its `rating`."""

    rating: float
    points: float
    probability: float


def steps_of(environment: Environment, rate: Estimate) -> tuple[Step, ...]:
    """Every step of an environment's table. The probabilities allow for luck, and for the error of `rate`."""
    from scipy.special import bdtrc

    spread = min(rate.standard_error, 0.5)
    deviates = np.array([NormalDist().inv_cdf((k + 0.5) / _QUANTILES) for k in range(_QUANTILES)])
    rates = (rate.mean + spread * deviates).clip(0, 1)
    return tuple(
        Step(rating, points, float(bdtrc(round(rating * RATED_RUNS) - 1, RATED_RUNS, rates).mean()))
        for rating, points in environment.grades
    )
