"""Draw runs so that a rare state turns up as often as its stake deserves: defensive importance sampling.

A stake is an amount for each chance and state, and a run's stake is the sum of its beliefs' mean stakes. Half of the
runs are drawn as they are, and half in proportion to their stake (Hesterberg 1995). No weight is then above 2, and no
weighted stake is above twice the mean stake, however rare the state that holds it.
"""

from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Floats, Ints, Sparse
from trackdown.pomdp.beliefs import condition
from trackdown.pomdp.stopping.problem import StoppingProblem

_LEAST_DRAWS, _MOST_DRAWS = 8, 128
_LISTED_DRAWS = 2


class RunSampler:
    """Draws runs up to the last chance that `stakes`, (chances, states), covers."""

    def __init__(self, problem: StoppingProblem, stakes: Floats) -> None:
        self._problem = problem
        marginals = problem._full_information.marginals[: len(stakes)]
        self._stakes = np.where(marginals > 0, stakes, 0.0)
        self._mean = float((marginals * self._stakes).sum())
        self.peaks: Floats = self._stakes.max(axis=1)
        # Plain runs are quicker, and as good where no stake stands out.
        self._tilted = 0 < 4 * self._mean < self.peaks.sum()

    def reach(self, unweighted: float = np.inf) -> float:
        """The most that a weighted figure can be, if it is at most its run's stake and at most `unweighted`."""
        if self._tilted:
            return 2 * min(self._mean, unweighted)
        return min(float(self.peaks.sum()), unweighted)

    def draw(self, runs: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """The beliefs, (chances, runs, states), and each run's weight. Weighted means are unbiased."""
        problem = self._problem
        if not self._tilted:
            return problem.sample_beliefs(runs, rng, chances=len(self._stakes)), np.ones(runs)

        transition = problem.hmm.chain.matrix()
        stakes = np.vstack([np.zeros((problem.readings - 1, problem.hmm.n_states)), self._stakes / self._mean])
        # The stake that is still to come from each state, and below the stake that each run has met so far.
        outlook = stakes.copy()
        for step in reversed(range(len(stakes) - 1)):
            outlook[step] += transition @ outlook[step + 1]

        beliefs = np.empty((len(stakes), runs, problem.hmm.n_states))
        predicted = np.tile(problem.hmm.start, (runs, 1))
        so_far = np.ones(runs)
        for step in range(len(stakes)):
            states = systematic_draws(predicted * (so_far[:, None] + outlook[step]), 1, rng)
            beliefs[step] = condition(predicted, problem._sample_evidence(states, rng).relative())
            so_far += np.vecdot(beliefs[step], stakes[step])
            predicted = beliefs[step] @ transition
        return beliefs[problem.readings - 1 :], 2 / so_far


def inner_draws(wanted: Floats) -> Ints:
    """How many observations stand in for all of them. Powers of two let beliefs share their batches."""
    return np.asarray(2 ** np.ceil(np.log2(wanted.clip(_LEAST_DRAWS, _MOST_DRAWS))), np.intp)


class Successors(NamedTuple):
    """Beliefs after one observation. The weights of those that follow one row of `parents` add up to about 1."""

    beliefs: Floats
    parents: Ints
    weights: Floats


def sampled_successors(
    problem: StoppingProblem, predicted: Floats, stakes: Floats, draws: int, rng: np.random.Generator
) -> Successors:
    """`draws` for each row of `predicted`. Half of the states behind them are drawn in proportion to their stake."""
    means = np.vecdot(predicted, stakes)[:, None]
    tilts = 1 + np.divide(stakes, means, out=np.ones_like(predicted), where=means > 1e-100 * stakes.max())
    states = systematic_draws(predicted * tilts, draws, rng)
    likelihoods = problem._sample_evidence(states, rng).relative().reshape(len(predicted), draws, -1)
    beliefs = condition(predicted[:, None], likelihoods)
    weights = 2 / draws / np.vecdot(beliefs, tilts[:, None]).ravel()
    return Successors(beliefs.reshape(len(states), -1), np.repeat(np.arange(len(predicted)), draws), weights)


def listed_successors(table: Sparse, predicted: Floats, draws: int, rng: np.random.Generator) -> Successors:
    """The same, from a (symbols, states) table. A symbol is drawn in proportion, and then stands for all its draws."""
    # A repeated symbol costs nothing, so more can be drawn.
    draws *= _LISTED_DRAWS
    symbols = systematic_draws((table @ predicted.T).T, draws, rng)
    pairs, counts = np.unique(
        np.repeat(np.arange(len(predicted)), draws) * table.shape[0] + symbols, return_counts=True
    )
    parents, symbols = np.divmod(pairs, table.shape[0])
    return Successors(condition(predicted[parents], table[symbols].toarray()), parents, counts / draws)


def systematic_draws(weights: Floats, draws: int, rng: np.random.Generator) -> Ints:
    """`draws` columns for each row, end to end, by systematic sampling in proportion to `weights`."""
    cumulative = np.cumsum(weights, axis=1)
    reached = np.floor(cumulative / cumulative[:, -1:] * draws + rng.random((len(weights), 1)))
    counts = np.diff(np.minimum(reached, draws), axis=1, prepend=0).astype(np.intp)
    return np.repeat(np.tile(np.arange(weights.shape[1]), len(weights)), counts.ravel())
