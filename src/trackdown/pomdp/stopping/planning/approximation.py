"""What planning settles before its first backup: which observations it sums over, and what it may neglect."""

from dataclasses import dataclass

import numpy as np

from trackdown.core.arrays import Floats
from trackdown.pomdp.stopping.bounds.sampling import RunSampler
from trackdown.pomdp.stopping.planning.baseline import Baseline
from trackdown.pomdp.stopping.planning.channel import Channel
from trackdown.pomdp.stopping.problem import StoppingProblem

# Below so many states, skipping unlikely ones saves less and less time, and random beliefs cover more and more.
MANY_STATES = 128
COARSE = 0.2
# The share of the mean stake that a search may lose to its 16-bit coding.
_RESOLUTION = 4e-3


@dataclass(frozen=True, eq=False)
class Approximation:
    """The settings that all chances share.

    `coarseness`, from 0 to 1, scales every threshold below which a state or an observation is too unlikely to matter.
    `resolution` is the difference in reward below which two plans need not be told apart.
    """

    channel: Channel
    baseline: Baseline
    coarseness: float
    resolution: float

    @property
    def is_coarse(self) -> bool:
        """Whether beliefs that differ only in small probabilities can be taken as alike."""
        return self.coarseness >= COARSE

    @classmethod
    def choose(cls, problem: StoppingProblem, pilot: Floats, rng: np.random.Generator) -> "Approximation":
        """Settings that suit the (chances, runs, states) beliefs of a few `pilot` runs."""
        informed = problem._full_information
        ordinary = np.concatenate(pilot)
        # An action can matter for the sake of a rare state alone.
        by_stake = np.concatenate(RunSampler(problem, informed.gains).draw(pilot.shape[1], rng)[0])
        baseline = Baseline.plausible(problem, np.vstack([ordinary, by_stake]))
        coarseness = _coarseness(problem, baseline, ordinary)
        stake = np.vecdot(informed.marginals, baseline.values - informed.blind).max()
        stake = stake or np.vecdot(informed.marginals, informed.gains).max()
        return cls(Channel.build(problem, coarseness, rng), baseline, coarseness, _RESOLUTION * float(stake))


def _coarseness(problem: StoppingProblem, baseline: Baseline, beliefs: Floats) -> float:
    """How far unlikely states can be skipped: by what an ordinary decision loses, beside what one state can cost."""
    informed = problem._full_information
    regrets = beliefs @ baseline.values - problem._best_stops(beliefs)[1]
    regret = max(float(np.quantile(regrets, 0.75)), 0.0)
    safe = min(1.0, 16 * regret / informed.span) if informed.span else 1.0
    useful = min(1.0, float(informed.live.sum()) / MANY_STATES) ** 4
    return safe * useful
