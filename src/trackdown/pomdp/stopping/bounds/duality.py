"""An upper bound on what any stopping policy can earn, by martingale duality.

For any martingale M that starts at 0, and the reward g of stopping,

    optimum <= E[max over chances j of (g(b[j]) - M[j])]

(Rogers 2002; Haugh and Kogan 2004). Here M adds up the surprises V(b[j + 1]) - E[V(b[j + 1]) | b[j]] in a policy's own
values V. With the true values, the two sides are equal.
"""

from math import hypot, inf

import numpy as np

from trackdown.core.arrays import Seed
from trackdown.core.errors import InputError
from trackdown.core.numerics.estimates import Estimate
from trackdown.core.numerics.seeding import generator, in_batches
from trackdown.core.reading import checks
from trackdown.core.running.progress import Progress, silent
from trackdown.pomdp.stopping.bounds.confidence import Z99, Bound, margin
from trackdown.pomdp.stopping.bounds.sampling import RunSampler
from trackdown.pomdp.stopping.policy import StoppingPolicy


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
        No policy earns more than its ``value``, with 99% confidence.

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
    stakes = informed.gains + policy._overshoot
    openings, whole_runs = RunSampler(problem, stakes[:1]), RunSampler(problem, stakes)
    peak = float(whole_runs.peaks.max())
    greatest_lead = peak / 4

    def first_values(count: int, rng: np.random.Generator) -> Estimate:
        (beliefs,), weights = openings.draw(count, rng)
        return Estimate.of(weights * (policy._values(beliefs, problem.chances) - beliefs @ informed.values[0]))

    def prophets_excess(count: int, rng: np.random.Generator) -> Estimate:
        beliefs, weights = whole_runs.draw(count, rng)
        fine, best = np.zeros(count), np.full(count, -inf)
        for chance, left in enumerate(range(problem.chances, 0, -1)):
            lead = -fine
            fine += policy._values(beliefs[chance], left)
            best = np.maximum(best, problem._best_stops(beliefs[chance])[1] - fine)
            if left == 1:
                break
            expected = policy._mean_next_values(beliefs[chance], left, rng)
            if policy._sums_exactly:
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
    for part in in_batches(prophets_excess, runs, min(max(100, runs // 64), problem.batch_size), rng):
        excess += part
        progress("Bounding", runs + excess.count, 2 * runs)

    # A sampled mean must not decide on its own pay-off, so that comes one chance later.
    largest_excess = whole_runs.reach(greatest_lead + peak * (1 if policy._sums_exactly else 2))
    rounding = informed.rounding(informed.values)
    whole_margin = hypot(margin(first, 2 * policy._overshoot), margin(excess, largest_excess)) + rounding
    error = hypot(first.standard_error, excess.standard_error)
    return Bound(
        informed.ceiling + first.mean + excess.mean,
        error,
        allowance=whole_margin - Z99 * error,
        ceiling=informed.ceiling + rounding,
    )
