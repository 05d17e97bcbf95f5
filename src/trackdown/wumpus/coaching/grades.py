"""What a mean score is worth in points."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from trackdown.core.numerics.estimates import Estimate
from trackdown.wumpus.environments import Environment
from trackdown.wumpus.grading.ratings import Outcomes, reach_probabilities

_QUANTILES = 200


@dataclass(frozen=True)
class Step:
    """A step of a points table, and the probability that the next 1,000 runs reach its `rating`."""

    rating: float
    points: float
    probability: float


def steps_of(environment: Environment, outcomes: Outcomes, score: Estimate) -> tuple[Step, ...]:
    """Every step of an environment's table. The probabilities allow for luck, and for the error of `score`."""
    ratings = [rating for rating, _ in environment.grades]
    spread = min(score.standard_error, 0.5)
    deviates = np.array([NormalDist().inv_cdf((k + 0.5) / _QUANTILES) for k in range(_QUANTILES)])
    reached = [reach_probabilities(outcomes.with_mean(mean), ratings) for mean in score.mean + spread * deviates]
    means = np.mean(reached, axis=0).tolist()
    return tuple(Step(*step, probability) for step, probability in zip(environment.grades, means, strict=True))
