"""The long-run reward for each step, for any number of recurrent classes.

The gain g and the bias h satisfy g = max P g, and g + h = max (r + P h) over the actions that attain the first.

Every policy settles in an end component, and all states of one component have the same best gain. So the gain is
found within each component first. Where to settle is then a problem of total reward. Last, the bias is improved by
the actions that keep the gain. No step has to tell a rare way to a better gain from rounding.

Source: Puterman, "Markov Decision Processes" (1994), chapters 8 and 9.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from trackdown.core.arrays import Bools, Floats, Ints, frozen
from trackdown.core.numerics import linear
from trackdown.core.running.interrupts import stoppable
from trackdown.mdp.model import structure
from trackdown.mdp.model.pairs import Pairs
from trackdown.mdp.model.process import MDP, checked
from trackdown.mdp.solvers import howard, total
from trackdown.mdp.solvers.howard import Evaluation
from trackdown.mdp.solvers.solution import Solution, policy_frame
from trackdown.mdp.solvers.tolerance import Tolerance
from trackdown.mdp.solvers.topological import solver as topological

if TYPE_CHECKING:
    from pandas import DataFrame

# Along a corridor Howard's step changes one action at a time, and a sweep does that without solving a system.
# Later iterations are plain again, since only those are sure to end.
_LOOKS_AHEAD, _MOST_SWEEPS = range(6, 300), 256
# Values in twice the precision still differ by this share where they should be equal, as rounding adds up on the way.
_RESIDUE = 1e-26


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
    _scores: Floats

    def to_frame(self) -> "DataFrame":
        """A row for each state, with its `gain`, `bias`, `recurrent_class` and `action`."""
        return policy_frame(self.mdp, self.policy, gain=self.values, bias=self.bias, recurrent_class=self.classes)

    @cached_property
    def q(self) -> Floats:
        """Reward plus bias; infinitely bad for an action that gives up gain."""
        return frozen(self.mdp._by_action(self._scores, np.nan))

    @cached_property
    def _size(self) -> float:
        return float(np.abs(self.values).max() + np.abs(self.bias).max())


class _Chain(NamedTuple):
    """A policy with its recurrent classes, their stationary distributions, and the likeliest state of each."""

    choice: Ints
    classes: Ints
    shares: Floats
    anchors: Ints

    @classmethod
    def of(cls, pairs: Pairs, choice: Ints) -> "_Chain":
        moves = pairs.matrix[choice]
        classes = linear.recurrent_classes(moves)
        found = stoppable(lambda: linear.class_distributions(moves, classes), brief=pairs.quick_to_factorise)
        return cls(choice, classes, *found)

    def means(self, values: Floats) -> Floats:
        """The long-run mean in each class, of one value a state."""
        recurrent = self.classes >= 0
        return np.bincount(self.classes[recurrent], self.shares[recurrent] * values[recurrent]).astype(np.float64)

    def bias(self, surplus: Pairs) -> Evaluation:
        """The total of rewards from which the gain has been taken. Its long-run mean is 0 in each class."""
        return howard.evaluate(surplus, 1.0, self.choice, self.anchors, lambda relative: -self.means(relative))


# From a policy, and what each pair has to commend it, to the policy that was evaluated and its bias.
_Assess = Callable[[Ints, Floats], tuple[_Chain, Evaluation]]


def solve_average(mdp: MDP, *, tolerance: float | None = None, max_iterations: int = 1000) -> AverageSolution:
    """Maximise the long-run mean reward, with any number of recurrent classes.

    Parameters
    ----------
    mdp
        Its discount plays no part, and a process that has ended earns 0.
    tolerance, max_iterations
        As for `solve`. The default tolerance yields to the size of the rewards that the policy keeps collecting.

    Returns
    -------
    AverageSolution
        No gain is further than its `error_bound` from the optimum, or from what its policy earns.

    References
    ----------
    Puterman, "Markov Decision Processes" (1994), chapter 9.
    """
    precision = Tolerance.of(tolerance, max_iterations)
    pairs, n = checked(mdp)._pairs.never_ending(), mdp.n_states
    groups, inside = structure.end_components(pairs, np.ones(len(pairs.rewards), np.bool_))
    with np.errstate(all="ignore"):
        # The best gain within each end component.
        staying, rests, errors, first = _solve_components(pairs, groups, inside, precision.aim, max_iterations)

        # Where to settle: a total reward, in which stopping in a component pays its gain.
        merged, origins = total.merge(pairs.paying(np.zeros(len(inside))), groups, inside, rests)
        best = total.optimise(merged, precision.aim, max_iterations, str)
        gains, exits = best.evaluation.values[groups], origins[best.choice]
        choice = np.where(exits[groups] < 0, staying, total.unmerge(pairs, groups, inside, exits))
        # The error of a component that is left counts only as far as it could make staying there better.
        leads = np.where(exits < 0, 0, np.maximum(best.evaluation.values - rests - best.bound, 0))
        bound = float((errors - leads / 2).max(initial=0)) + best.bound

        # The best bias, among the pairs that keep the gain.
        keeps_gain = inside | structure.marked(pairs, choice)
        ties = best.evaluation.ties + _RESIDUE * np.abs(best.evaluation.values)[merged.owners]
        keeps_gain[origins[(origins >= 0) & (best.evaluation.advantages >= -ties)]] = True
        chain, bias, loss, last = _improve_bias(pairs, keeps_gain, gains, choice, bound, max_iterations)
        scores = np.where(keeps_gain, pairs.rewards + pairs.expect(bias), -np.inf)[: len(mdp._pair_actions)]
    done = max(first, best.iterations, last)
    # A gain of 0 still has the rounding of the rewards.
    converged = precision.is_met(bound + loss, pairs.rewards[chain.choice[chain.classes >= 0]], done == max_iterations)
    return AverageSolution(
        mdp,
        values=frozen(mdp._sign * gains[:n] + 0.0),
        policy=frozen(mdp._pair_actions[chain.choice[:n]]),
        error_bound=bound + loss,
        converged=converged,
        iterations=done,
        bias=frozen(mdp._sign * bias[:n] + 0.0),
        classes=frozen(chain.classes[:n]),
        _scores=mdp._sign * scores,
    )


def _solve_components(
    pairs: Pairs, groups: Ints, inside: Bools, tolerance: float, budget: int
) -> tuple[Ints, Floats, Floats, int]:
    """The best pairs that stay in each end component, each group's gain and its error, and the iterations."""
    # A state outside all components gets one pair that goes nowhere and pays nothing.
    ending, kept = pairs.ending_in(~structure.owning(pairs, inside), np.zeros(pairs.n_states), inside)
    closed = replace(ending, endings=None)

    assess = partial(_best_classes, closed, groups)
    chain, evaluation, done = _iterate(closed, closed.best(closed.rewards), budget, assess)
    gains = _by_group(chain, groups, closed.rewards)
    # Whatever the bias, no policy gains more than the largest advantage, and this one gains their mean.
    losses = 2 * _by_group(chain, groups, np.abs(evaluation.advantages) + evaluation.noise)
    most = evaluation.advantages + evaluation.noise
    above = _largest_by_group(most, groups[closed.owners])
    if above.max() > tolerance / 2:
        # Much of the noise may lie in states that no policy visits often. Paying it as a reward shows that.
        noisy = closed.paying(most)
        other, second, _ = _iterate(noisy, chain.choice, budget, partial(_best_classes, noisy, groups))
        extra = _by_group(other, groups, most)[groups[closed.owners]]
        above = np.fmin(above, _largest_by_group(extra + second.advantages + second.noise, groups[closed.owners]))
    level = _levelled(gains, losses)
    return kept[chain.choice], level, np.maximum(above, losses) + np.abs(level - gains), done


def _largest_by_group(numbers: Floats, groups: Ints) -> Floats:
    largest = np.full(groups.max() + 1, np.nan)
    np.fmax.at(largest, groups, numbers)
    return largest


def _by_group(chain: _Chain, groups: Ints, rewards: Floats) -> Floats:
    """The long-run mean of one reward a pair: the largest among each group's classes."""
    means = chain.means(rewards[chain.choice])
    return np.asarray(means[_first_of_each(groups[chain.anchors], -means)])


def _levelled(gains: Floats, errors: Floats) -> Floats:
    """Make gains equal that only rounding tells apart, so that the bias decides between them."""
    order = np.argsort(gains)
    apart = np.diff(gains[order]) > errors[order][1:] + errors[order][:-1]
    runs = np.empty(len(gains), np.intp)
    runs[order] = np.concatenate([[0], np.cumsum(apart)])
    return np.asarray(gains[_first_of_each(runs, errors)][runs])


def _first_of_each(labels: Ints, ranks: Floats) -> Ints:
    """For each label, the place of its lowest rank."""
    order = np.lexsort((ranks, labels))
    return np.asarray(order[np.unique(labels[order], return_index=True)[1]])


def _best_classes(pairs: Pairs, groups: Ints, choice: Ints, merits: Floats) -> tuple[_Chain, Evaluation]:
    """Lead all states of each group to the classes that tie for its best, and evaluate that policy."""
    chain = _Chain.of(pairs, choice)
    lags = _by_group(chain, groups, merits)[groups[chain.anchors]] - chain.means(merits[choice])
    best = lags <= pairs.rounding(chain.means(np.abs(pairs.rewards[choice])))
    if not best.all():
        goals = np.zeros(len(choice), np.bool_)
        goals[chain.anchors[best]] = True
        everything = np.ones(len(merits), np.bool_)
        lost = structure.distances(pairs, structure.marked(pairs, choice), goals) < 0
        ways = structure.homing(pairs, everything, structure.distances(pairs, everything, goals))
        chain = _Chain.of(pairs, np.where(lost, ways, choice))
    surplus = _less(pairs, _by_group(chain, groups, pairs.rewards)[groups])
    return chain, chain.bias(surplus)


def _less(pairs: Pairs, gains: Floats) -> Pairs:
    return pairs.paying(pairs.rewards - gains[pairs.owners], pairs.reward_noise)


def _improve_bias(
    pairs: Pairs, usable: Bools, gains: Floats, choice: Ints, bound: float, budget: int
) -> tuple[_Chain, Floats, float, int]:
    """The improved policy, its bias, the most gain that it gives up, and the iterations."""
    kept = np.flatnonzero(usable)
    some = pairs.only(kept)
    surplus = _less(some, gains)

    def assess(choice: Ints, _: Floats) -> tuple[_Chain, Evaluation]:
        chain = _Chain.of(some, choice)
        return chain, chain.bias(surplus)

    start = np.searchsorted(kept, choice)
    first = _by_components(surplus, *assess(start, some.rewards), budget) if len(start) > total.QUICK_STATES else start
    chain, evaluation, done = _iterate(surplus, first, budget, assess)
    loss = 0.0
    if (chain.choice != start).any():
        # An action may have passed for keeping the gain although it loses a little, very many times.
        levels = chain.means(some.rewards[chain.choice])
        earned = howard.evaluate(
            some.paying(np.zeros(len(kept))), 1.0, chain.choice, chain.anchors, lambda _: levels
        ).values
        loss = float((gains - earned).max(initial=0))
        if loss > 2 * bound:
            (chain, evaluation), loss = assess(start, some.rewards), 0.0
    return chain._replace(choice=kept[chain.choice]), evaluation.values, loss, done


def _by_components(surplus: Pairs, chain: _Chain, evaluation: Evaluation, budget: int) -> Ints:
    """The best way to the chain's recurrent states. That is a total reward, which needs no linear system."""
    recurrent = chain.classes >= 0
    known = topological.Known(recurrent, evaluation.values[recurrent])
    found = topological.solve(surplus, topological.components(surplus, known), 1.0, budget, known, -np.inf)
    return chain.choice if found is None else np.where(recurrent, chain.choice, found.choice)


def _iterate(pairs: Pairs, choice: Ints, budget: int, assess: _Assess) -> tuple[_Chain, Evaluation, int]:
    merits = pairs.rewards
    progress = howard.Progress(0.0)
    for done in range(1, budget + 1):
        chain, evaluation = assess(choice, merits)
        merits = evaluation.advantages - evaluation.ties
        merits[chain.choice] = 0
        choice = howard.improve(pairs, chain.choice, evaluation)
        if progress.ends(chain.choice, evaluation.values, choice):
            break
        if done in _LOOKS_AHEAD:
            choice = _look_ahead(pairs.paying(merits), choice, min(2 ** (done - _LOOKS_AHEAD.start + 1), _MOST_SWEEPS))
    return chain, evaluation, done


def _look_ahead(pairs: Pairs, choice: Ints, sweeps: int) -> Ints:
    values = np.zeros(pairs.n_states)
    for _ in range(sweeps):
        values = pairs.backup(1.0, values)[0]
    scores = pairs.rewards + pairs.expect(values)
    best = pairs.best(scores)
    return np.where(scores[best] > scores[choice] + sweeps * pairs.rounding(scores[best]), best, choice)
