"""Bounds from simulated runs: above every stopping policy by martingale duality, and below the one in hand."""

from dataclasses import dataclass
from math import hypot, inf

import numpy as np

from trackdown.core.arrays import Seed
from trackdown.core.errors import InputError
from trackdown.core.numerics.estimates import Estimate
from trackdown.core.numerics.seeding import generator, in_batches
from trackdown.core.reading import checks
from trackdown.core.running.progress import Progress, silent
from trackdown.pomdp.stopping.policy import StoppingPolicy
from trackdown.pomdp.stopping.sampling import RunSampler

_Z99 = 2.3263478740408408


@dataclass(frozen=True)
class Bound:
    """`mean` estimates, without bias, a number that is at least the optimum. If `exact`, it is the optimum.

    `allowance` covers what is too rare for the runs to have met. `ceiling` is the value of seeing the state.
    """

    mean: float
    standard_error: float = 0.0
    exact: bool = False
    allowance: float = 0.0
    ceiling: float = inf

    @property
    def value(self) -> float:
        """No policy earns more than this, with 99% confidence."""
        return min(self.mean + _Z99 * self.standard_error + self.allowance, self.ceiling)

    def __repr__(self) -> str:
        return f"Bound({self.value:.6g}, {'exact' if self.exact else '99% confidence'})"


def margin(sample: Estimate, largest: float) -> float:
    """How far the true mean can be above the sample's, with 99% confidence, if no value is above `largest`.

    Standard errors alone fail where most of the mean is in a few values. The worst case is a Poisson count of
    values at `largest`, and the two constants fit its exact limits from above, for every count.
    """
    one_more = max(largest - sample.mean, 0) / sample.count
    return 2.5 * one_more + hypot(_Z99 * sample.standard_error, 2.2 * one_more)


def upper_bound(
    policy: StoppingPolicy, *, runs: int = 2000, plain_runs: int = 50_000, rng: Seed = None, progress: Progress = silent
) -> Bound:
    """Bound the optimum of ``policy.problem``. It holds for any `policy`, and is tight for a good one.

    A prophet who sees each run's future picks the best chance, but pays a fine: the sum of the surprises
    in the policy's value so far. Surprises have mean zero, so the fine costs an honest agent nothing, and
    the prophet's mean is above every policy's (Rogers 2002; Haugh and Kogan 2004).

    Parameters
    ----------
    runs
        Runs of the prophet, each of which looks ahead at every chance.
    plain_runs
        Cheap runs that measure the policy's value at the first chance, which is most of the variance.
    """
    if not isinstance(policy, StoppingPolicy):
        raise InputError(f"upper_bound needs a StoppingPolicy, such as a solution's `policy`, not {policy!r}")
    problem, rng = policy.problem, generator(rng)
    checks.whole_number(runs, "runs", least=2)
    checks.whole_number(plain_runs, "plain_runs", least=2)
    informed = problem.informed
    stakes = informed.gains + policy.overshoot
    openings, whole_runs = RunSampler(problem, stakes[:1]), RunSampler(problem, stakes)
    peak = float(whole_runs.peaks.max())
    greatest_lead = peak / 4

    def first_values(count: int, rng: np.random.Generator) -> Estimate:
        (beliefs,), weights = openings.draw(count, rng)
        return Estimate.of(weights * (policy.values(beliefs, problem.chances) - beliefs @ informed.values[0]))

    def prophets_excess(count: int, rng: np.random.Generator) -> Estimate:
        beliefs, weights = whole_runs.draw(count, rng)
        fine, best = np.zeros(count), np.full(count, -inf)
        for chance, left in enumerate(range(problem.chances, 0, -1)):
            lead = -fine
            fine += policy.values(beliefs[chance], left)
            best = np.maximum(best, problem.best_stops(beliefs[chance])[1] - fine)
            if left == 1:
                break
            expected = policy.mean_next_values(beliefs[chance], left, rng)
            if policy.sums_exactly:
                lead = expected - fine
            # A prophet far ahead is paid off with the value of seeing the state. That limits what one run can hold.
            paid_off = lead > greatest_lead
            best[paid_off] = np.maximum(best, beliefs[chance] @ informed.waiting[chance] - fine)[paid_off]
            fine = np.where(paid_off, inf, fine - expected)
        return Estimate.of(weights * best)

    first = excess = Estimate()
    for part in in_batches(first_values, plain_runs, problem.batch_size, rng):
        first += part
        progress("Bounding", runs * first.count // plain_runs, 2 * runs)
    for part in in_batches(prophets_excess, runs, min(100, problem.batch_size), rng):
        excess += part
        progress("Bounding", runs + excess.count, 2 * runs)

    # A sampled mean must not decide on its own pay-off, so that comes one chance later.
    largest_excess = whole_runs.reach(greatest_lead + peak * (1 if policy.sums_exactly else 2))
    whole_margin = hypot(margin(first, 2 * policy.overshoot), margin(excess, largest_excess)) + informed.rounding
    error = hypot(first.standard_error, excess.standard_error)
    return Bound(
        informed.ceiling + first.mean + excess.mean,
        error,
        allowance=whole_margin - _Z99 * error,
        ceiling=informed.ceiling + informed.rounding,
    )


def earnings(policy: StoppingPolicy, runs: int, rng: Seed) -> tuple[float, float]:
    """An unbiased estimate of what `policy` earns, and what it earns at least with 99% confidence.

    A policy earns the value of seeing the state, less the regret of each of its decisions.
    """
    problem, informed = policy.problem, policy.problem.informed
    waiting_regrets = informed.values[:-1] - informed.waiting[:-1]
    sampler = RunSampler(problem, informed.gains + np.vstack([waiting_regrets, np.zeros(problem.hmm.n_states)]))

    def regrets(count: int, rng: np.random.Generator) -> Estimate:
        beliefs, weights = sampler.draw(count, rng)
        taken, _, rewards = policy.run(beliefs)
        regret = np.vecdot(beliefs[taken, np.arange(count)], informed.values[taken]) - rewards
        for chance, losses in enumerate(waiting_regrets):
            regret += (chance < taken) * (beliefs[chance] @ losses)
        return Estimate.of(weights * regret)

    regret = sum(in_batches(regrets, runs, problem.batch_size, rng), Estimate())
    earned = informed.ceiling - regret.mean
    return earned, earned - margin(regret, sampler.reach()) - informed.rounding
