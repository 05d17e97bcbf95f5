"""An upper bound on what any stopping policy can earn, by martingale duality, and how far a given policy is below it.

For any martingale M that starts at 0, and the reward g of stopping,

    optimum <= E[max over chances j of (g(b[j]) - M[j])]

(Rogers 2002; Haugh and Kogan 2004). Here M adds up the surprises V(b[j + 1]) - E[V(b[j + 1]) | b[j]] in a policy's own
values V. With the true values, the two sides are equal. With a cost for waiting, g is net of the waits so far.

A policy that stops at the chance t earns E[g(b[t]) - M[t]], so M is a control variate for it. Run by run, that is the
same number as the maximum unless the policy has erred, so their difference is measured with hardly any noise.
"""

from math import hypot
from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Floats, Ints, Seed
from trackdown.core.errors import InputError
from trackdown.core.numerics.estimates import Estimate
from trackdown.core.numerics.seeding import generator, in_batches
from trackdown.core.reading import checks
from trackdown.core.running.progress import Progress, silent
from trackdown.pomdp.stopping.bounds.confidence import Z99, Bound, margin
from trackdown.pomdp.stopping.bounds.first_values import first_values
from trackdown.pomdp.stopping.bounds.sampling import RunSampler
from trackdown.pomdp.stopping.policy import StoppingPolicy

# Sampled means get enough draws to lie this many standard errors from turning the prophet's choice.
_SAFE_DISTANCE = 2.5


class _Prophecy(NamedTuple):
    """Over some runs: the prophet's excess over the first value, its lead over the policy, and the most of either."""

    excess: Estimate
    gap: Estimate
    largest: float


def _fines(policy: StoppingPolicy, beliefs: Floats, stopping: Floats, rng: np.random.Generator) -> Floats:
    """The first value, the martingale M and the waits' costs, (chances, runs), for (chances, runs, states) beliefs."""
    chances = len(beliefs)
    values = np.array([policy._values(beliefs[chance], chances - chance) for chance in range(chances)])
    means = np.zeros(values.shape)
    for chance, draws in enumerate(_wanted_draws(policy, beliefs, stopping, values) if chances > 1 else ()):
        means[chance + 1] = policy._mean_next_values(beliefs[chance], chances - chance, draws, rng)
    fines: Floats = np.cumsum(values - means, axis=0)
    return fines


def _wanted_draws(policy: StoppingPolicy, beliefs: Floats, stopping: Floats, values: Floats) -> Floats:
    """How many draws each mean deserves. Its noise only loosens the bound where the prophet's choice is close.

    This may look at the whole run, since each mean is unbiased for any number of draws.
    """
    chances = len(beliefs)
    waiting = np.array([policy._quick_waiting(beliefs[chance], chances - chance) for chance in range(chances - 1)])
    # What each chance would pay the prophet, if the policy's values of waiting were exact.
    paid = stopping - values
    paid[1:] += np.cumsum(np.clip(waiting - values[:-1], -np.ptp(values), 0), axis=0)
    best_earlier = np.maximum.accumulate(paid)[:-1]
    best_later = np.maximum.accumulate(paid[::-1])[::-1][1:]
    distance = np.maximum(np.abs(best_earlier - best_later), 1e-300)

    # A value cannot fall below that of the action which is best with nothing observed.
    above_blind = values - np.vecdot(beliefs, policy.problem._full_information.blind[:, None])
    noise = np.minimum(np.diff(values, axis=0).std(), above_blind[:-1])
    with np.errstate(over="ignore"):
        draws: Floats = np.square(_SAFE_DISTANCE * noise / distance)
    return draws


def shortfalls(
    policy: StoppingPolicy, beliefs: Floats, taken: Ints, rewards: Floats, rng: np.random.Generator
) -> Floats:
    """How far the prophet is ahead of an agent that took the chances `taken` for `rewards`, in each run."""
    return _prophet(policy, beliefs, taken, rewards, rng)[1]


def exact_shortfalls(policy: StoppingPolicy, beliefs: Floats, taken: Ints, rewards: Floats) -> Floats:
    """`shortfalls` where the policy's values of waiting are exact. They are then the sums of the decisions' regrets."""
    regrets = np.zeros(len(taken))
    for chance, each in enumerate(beliefs):
        _, now, waiting = policy._weigh(each, len(beliefs) - chance)
        chosen = np.where(chance < taken, waiting, rewards)
        regrets += np.where(chance <= taken, np.maximum(now, waiting) - chosen, 0)
    return regrets


def _prophet(
    policy: StoppingPolicy, beliefs: Floats, taken: Ints, rewards: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    stopping = np.array([policy.problem._best_stops(each)[1] for each in beliefs])
    fines = _fines(policy, beliefs, stopping, rng)
    best = (stopping - fines).max(axis=0)
    return best, best - (rewards - fines[taken, np.arange(len(taken))])


def upper_bound(
    policy: StoppingPolicy, *, runs: int = 2000, plain_runs: int = 50_000, rng: Seed = None, progress: Progress = silent
) -> Bound:
    """Bound the optimum of ``policy.problem``. It holds for any `policy`, and is tight for a good one.

    A prophet who sees each run's future picks the best chance, but pays a fine: the sum of the surprises
    in the policy's value so far. Surprises have mean zero, so the fine costs an honest agent nothing, and
    the prophet's mean is above every policy's.

    Parameters
    ----------
    policy
        The policy whose values make the fine.
    runs
        Runs of the prophet, each of which looks ahead at every chance.
    plain_runs
        Cheap runs that measure the policy's value at the first chance, which is most of the variance.
    rng
        A seed or a generator.
    progress
        Is told how far the runs have come.

    Returns
    -------
    Bound
        No policy earns more than its ``value``, and `policy` loses at most its ``gap``, each with 99% confidence.

    References
    ----------
    Rogers (2002). Monte Carlo valuation of American options.

    Haugh and Kogan (2004). Pricing American options: a duality approach.
    """
    if not isinstance(policy, StoppingPolicy):
        raise InputError(f"upper_bound needs a StoppingPolicy, such as a solution's `policy`, not {policy!r}")
    problem, rng = policy.problem, generator(rng)
    checks.whole_number(runs, "runs", least=2)
    checks.whole_number(plain_runs, "plain_runs", least=2)
    informed = problem._full_information
    first, first_margin = first_values(policy, plain_runs, rng, progress)
    sampler = RunSampler(problem, informed.gains + informed.waiting_regrets + policy._overshoot)

    def prophesy(count: int, rng: np.random.Generator) -> _Prophecy:
        beliefs, weights = sampler.draw(count, rng)
        taken, _, rewards = policy.run(beliefs)
        excess, gaps = _prophet(policy, beliefs, taken, rewards, rng)
        return _Prophecy(Estimate.of(weights * excess), Estimate.of(weights * gaps), max(excess.max(), gaps.max()))

    excess = gap = Estimate()
    largest = 0.0
    for part in in_batches(prophesy, runs, min(max(100, runs // 64), problem.batch_size), rng):
        excess, gap, largest = excess + part.excess, gap + part.gap, max(largest, part.largest)
        progress("Bounding", runs + excess.count, 2 * runs)

    # A run that strays further than any of these can be stopped there: no policy then gains more than its stake.
    unmet = sampler.reach(largest + float(sampler.peaks.max()))
    rounding = informed.rounding(informed.values)
    error = hypot(first.standard_error, excess.standard_error)
    return Bound(
        informed.ceiling + first.mean + excess.mean,
        error,
        allowance=hypot(first_margin, margin(excess, unmet)) + rounding - Z99 * error,
        ceiling=informed.ceiling + rounding,
        mean_gap=gap.mean,
        gap=gap.mean + margin(gap, unmet) + rounding,
    )
