"""The long-run reward for each step, by Howard's policy iteration for any number of recurrent classes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trackdown.core import checks, linear
from trackdown.core.arrays import Floats, Ints
from trackdown.mdp import structure
from trackdown.mdp.model import MDP
from trackdown.mdp.pairs import Pairs
from trackdown.mdp.solvers import Solution, within

# Gains, and biases, that differ by less than this share of their size are taken to be equal.
_TIE = 1e-11
# Along a corridor Howard's step changes one action at a time, and a sweep does that without solving a system.
# Later iterations are plain again, since only those are sure to end.
_LOOKS_AHEAD, _MOST_SWEEPS = range(6, 300), 256


@dataclass(frozen=True, eq=False, repr=False)
class AverageSolution(Solution):
    """`values` holds the gain: the long-run reward for each step, from each state.

    Attributes
    ----------
    bias : (states,)
        How much more than the gain is collected in all, starting from each state.
    classes : (states,)
        The policy's recurrent classes, numbered from 0; -1 for a transient state.
    """

    bias: Floats
    classes: Ints

    @cached_property
    def q(self) -> Floats:
        """Reward plus bias; infinitely bad for an action that gives up gain."""
        sign = self.mdp.sign
        return self.mdp.by_action(sign * _scores(self.mdp.pairs, sign * self.values, sign * self.bias), np.nan)


def solve_average(mdp: MDP, *, tolerance: float = 1e-6, max_iterations: int = 1000) -> AverageSolution:
    """Maximise the long-run mean reward. The model's discount plays no part, and an ended process earns 0."""
    checks.positive(tolerance, "tolerance")
    checks.whole_number(max_iterations, "max_iterations")
    pairs, n = mdp.pairs.never_ending(), mdp.n_states
    choice = pairs.best(pairs.rewards)
    for done in range(1, max_iterations + 1):
        gain, bias, classes = _evaluate(pairs, choice)
        scores = _scores(pairs, gain, bias)
        best = pairs.best(scores)
        losing = scores[choice] == -np.inf
        # The bias may improve only once the gain cannot, or the method could cycle.
        switch = losing if losing.any() else scores[best] > scores[choice] + _TIE * np.abs(scores[choice]).max()
        if not switch.any() or done == max_iterations:
            break
        choice = np.where(switch, best, choice)
        if losing.any():
            # Howard's step would spread a better gain by one state an iteration.
            level = gain[pairs.matrix[best[losing]].indices].max()
            reaches, ways = structure.sure_ways(pairs, gain >= level - _TIE * np.abs(gain).max())
            choice = np.where(reaches, ways, choice)
        elif done in _LOOKS_AHEAD:
            sweeps = min(2 ** (done - _LOOKS_AHEAD.start + 1), _MOST_SWEEPS)
            choice = _look_ahead(pairs.paying(np.where(scores > -np.inf, pairs.rewards, -np.inf)), bias, choice, sweeps)
    residuals = np.abs(np.stack([scores[best], scores[choice]]) - gain - bias)
    bound = float(residuals.max() + pairs.rounding(np.abs(bias).max()) + _TIE * np.abs(gain).max())
    converged = within(bound, tolerance, done == max_iterations)
    policy = mdp.pair_actions[choice[:n]]
    return AverageSolution(mdp, mdp.sign * gain[:n], policy, bound, converged, done, mdp.sign * bias[:n], classes[:n])


def _look_ahead(pairs: Pairs, values: Floats, choice: Ints, sweeps: int) -> Ints:
    for _ in range(sweeps):
        values = pairs.backup(1.0, values)[0]
    scores = pairs.rewards + pairs.expect(values)
    best = pairs.best(scores)
    return np.where(scores[best] > scores[choice] + _TIE * np.abs(values).max(), best, choice)


def _scores(pairs: Pairs, gain: Floats, bias: Floats) -> Floats:
    """Reward plus bias for the pairs that lead to the best gain, and -inf for the others."""
    ahead = pairs.expect(gain)
    keeps_gain = ahead >= ahead[pairs.best(ahead)][pairs.owners] - _TIE * np.abs(gain).max()
    return np.where(keeps_gain, pairs.rewards + pairs.expect(bias), -np.inf)


def _evaluate(pairs: Pairs, choice: Ints) -> tuple[Floats, Floats, Ints]:
    chain, rewards = pairs.matrix[choice], pairs.rewards[choice]
    classes = linear.recurrent_classes(chain)
    shares, anchors = linear.class_distributions(chain, classes)
    recurrent = np.flatnonzero(classes >= 0)
    transient = np.flatnonzero(classes < 0)

    def class_means(values: Floats) -> Floats:
        return np.bincount(classes[recurrent], (shares * values)[recurrent])[classes[recurrent]].astype(np.float64)

    gain, bias = np.zeros((2, len(choice)))
    gain[recurrent] = class_means(rewards)
    inner = np.setdiff1d(recurrent, anchors)
    bias[inner] = linear.solve(linear.outflow(chain, inner), (rewards - gain)[inner])
    bias[recurrent] -= class_means(bias)
    passing = linear.outflow(chain, transient)
    gain[transient] = linear.solve(passing, (chain @ gain)[transient]) if len(anchors) > 1 else gain[anchors[0]]
    bias[transient] = linear.solve(passing, (rewards - gain + chain @ bias)[transient])
    return gain, bias, classes
