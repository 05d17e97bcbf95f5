"""An upper bound on what any stopping policy can earn, by martingale duality."""

from dataclasses import dataclass
from math import hypot

import numpy as np

from trackdown.core import checks
from trackdown.core.arrays import Seed
from trackdown.core.estimates import Estimate
from trackdown.core.progress import Progress, silent
from trackdown.core.seeding import generator, in_batches
from trackdown.pomdp.stopping.policy import StoppingPolicy

_Z99 = 2.3263478740408408


@dataclass(frozen=True)
class Bound:
    """`mean` estimates, without bias, a number that is at least the optimum. If `exact`, it is the optimum."""

    mean: float
    standard_error: float = 0.0
    exact: bool = False

    @property
    def value(self) -> float:
        """No policy earns more than this, with 99% confidence."""
        return self.mean + _Z99 * self.standard_error

    def __repr__(self) -> str:
        return f"Bound({self.value:.6g}, {'exact' if self.exact else '99% confidence'})"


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
    problem, rng = policy.problem, generator(rng)
    checks.whole_number(runs, "runs", least=2)
    checks.whole_number(plain_runs, "plain_runs", least=2)

    def first_values(count: int, rng: np.random.Generator) -> Estimate:
        return Estimate.of(policy.values(problem.sample_beliefs(count, rng, chances=1)[0], problem.chances))

    def prophets_excess(count: int, rng: np.random.Generator) -> Estimate:
        beliefs = problem.sample_beliefs(count, rng)
        fine, best = np.zeros(count), np.full(count, -np.inf)
        for chance, left in enumerate(range(problem.chances, 0, -1)):
            fine += policy.values(beliefs[chance], left)
            best = np.maximum(best, problem.best_stops(beliefs[chance])[1] - fine)
            if left > 1:
                fine -= policy.mean_next_values(beliefs[chance], left, rng)
        return Estimate.of(best)

    first = excess = Estimate()
    for part in in_batches(first_values, plain_runs, problem.batch_size, rng):
        first += part
        progress("Bounding", runs * first.count // plain_runs, 2 * runs)
    for part in in_batches(prophets_excess, runs, min(100, problem.batch_size), rng):
        excess += part
        progress("Bounding", runs + excess.count, 2 * runs)
    return Bound(first.mean + excess.mean, hypot(first.standard_error, excess.standard_error))
