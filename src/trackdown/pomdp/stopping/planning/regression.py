"""The value of waiting as a regression on features of the belief (Longstaff and Schwartz 2001).

Alpha vectors have to cover the beliefs state by state, which in a model of thousands of states takes too many. A few
features, such as how sharp the belief is, say the same thing everywhere. Backwards from the last chance,

    W[j] = the least squares fit of max(g, W[j + 1]) at the next chance, to a quadratic in the features at this one

over simulated runs, less the cost of waiting. Fitting values, and not what the runs went on to earn, is as by
Tsitsiklis and Van Roy (2001).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Floats, Sparse
from trackdown.core.numerics.seeding import in_batches
from trackdown.core.reading import inputs
from trackdown.core.running.progress import Progress
from trackdown.pomdp.stopping.planning.channel import listed_observations
from trackdown.pomdp.stopping.planning.features import N_FEATURES, Features
from trackdown.pomdp.stopping.policy import StoppingPolicy
from trackdown.pomdp.stopping.problem import StoppingProblem

_PAIRS = np.triu_indices(N_FEATURES + 1)
N_TERMS = len(_PAIRS[0])
_RIDGE = 1.0
# Nearer to 0, a root would magnify rounding.
_LEAST_SHARE = 1e-4


class Ranges(NamedTuple):
    """The least and the greatest value that each feature had in the runs. Beyond those, a quadratic means nothing."""

    lows: Floats
    highs: Floats

    @classmethod
    def of(cls, samples: Floats, resolutions: Floats) -> "Ranges":
        """A feature that varies only by rounding gets an endless range, and so plays no part.

        The bound needs one belief to have one value, however it was computed.
        """
        lows, highs = samples.min(axis=0), samples.max(axis=0)
        return cls(lows, np.where(highs - lows > resolutions, highs, np.inf))

    def terms(self, features: Floats) -> Floats:
        """All products of up to two features. Their roots fit better, since most beliefs lie near the least."""
        shares = (features - self.lows) / (self.highs - self.lows)
        factors = np.column_stack([np.ones(len(features)), 4 * np.sqrt(shares.clip(_LEAST_SHARE, 1)) - 2])
        products: Floats = factors[:, _PAIRS[0]] * factors[:, _PAIRS[1]]
        return products


@dataclass(frozen=True, eq=False)
class Fit:
    """``coefficients[0]`` is for the last chance but one. Values are measured from the least reward of stopping."""

    ranges: Ranges
    coefficients: Floats

    def waiting(self, features: Floats, chances_left: int) -> Floats:
        """The value of waiting for each row of features."""
        terms = self.ranges.terms(features)
        values: Floats = self.ranges.lows[0] + np.vecdot(terms, self.coefficients[chances_left - 2])
        return values


class RegressionPolicy(StoppingPolicy):
    """Stops when the best action pays at least the fitted value of waiting."""

    def __init__(self, problem: StoppingProblem, features: Features, fit: Fit) -> None:
        super().__init__(problem)
        self._features, self._fit = features, fit

    def waiting(self, beliefs: inputs.TableLike, chances_left: int) -> Floats:
        chances_left = self.problem._read_chances(chances_left, "chances_left", least=2)
        return self._now_and_waiting(self.problem._read_beliefs(beliefs), chances_left)[1]

    def __repr__(self) -> str:
        return f"StoppingPolicy(a regression on {N_FEATURES} features)"

    def _now_and_waiting(self, beliefs: Floats, chances_left: int) -> tuple[Floats, Floats]:
        features = self._features(beliefs)
        if chances_left == 1:
            return features[:, 0], np.full(len(beliefs), -np.inf)
        ceilings = np.vecdot(beliefs, self.problem._full_information.waiting[-chances_left])
        return features[:, 0], np.minimum(self._fit.waiting(features, chances_left), ceilings)

    def _values(self, beliefs: Floats, chances_left: int) -> Floats:
        values: Floats = np.maximum(*self._now_and_waiting(beliefs, chances_left))
        return values

    @cached_property
    def _observations(self) -> Sparse | None:
        return listed_observations(self.problem)


def fit_regression(
    problem: StoppingProblem, runs: int, rng: np.random.Generator, progress: Progress
) -> RegressionPolicy:
    """Fit the value of waiting at every chance to so many runs."""

    def promise_sums(count: int, rng: np.random.Generator) -> Floats:
        beliefs = np.concatenate(problem.sample_beliefs(count, rng))
        return np.array([np.einsum("b,bs->s", problem._best_stops(beliefs)[1], beliefs), beliefs.sum(axis=0)])

    rewards, weights = sum(in_batches(promise_sums, max(runs // 10, 1), problem.batch_size, rng), np.zeros((2, 1)))
    promise = np.divide(rewards, weights, out=np.full(len(weights), rewards.sum() / weights.sum()), where=weights > 0)
    features = Features(problem, promise)

    def features_of_runs(count: int, rng: np.random.Generator) -> Floats:
        return np.array([features(beliefs) for beliefs in problem.sample_beliefs(count, rng)])

    batches = []
    for batch in in_batches(features_of_runs, runs, problem.batch_size, rng):
        batches.append(batch)
        progress("Planning", min(len(batches) * problem.batch_size, runs), runs)
    by_chance = np.concatenate(batches, axis=1)

    ranges = Ranges.of(np.concatenate(by_chance), features.resolutions)
    stopping = by_chance[:, :, 0] - ranges.lows[0]
    values, coefficients = stopping[-1], []
    for chance in reversed(range(problem.chances - 1)):
        terms, targets = ranges.terms(by_chance[chance]), values - problem.waiting_cost
        coefficients.append(np.linalg.solve(terms.T @ terms + _RIDGE * np.eye(N_TERMS), terms.T @ targets))
        values = np.maximum(stopping[chance], terms @ coefficients[-1])
    return RegressionPolicy(problem, features, Fit(ranges, np.array(coefficients)))
