"""What a policy earns, by simulation with control variates.

Take any values f[j] of the states at each chance j, and a run with the beliefs b[j] that stops at the chance t for
the expected reward r. Beliefs are conditional expectations, so by optional stopping

    E[r] = E[b[0]] f[0] - E[loss],    loss = b[t] f[t] - r + sum over j < t of b[j] (f[j] - T f[j + 1])

With a cost for waiting, both the left side and each T f are net of it.

Two choices of f limit the loss from above, which a confidence limit needs:

- The ceiling, the value of seeing the state. The loss is then regret, which is at most the run's stake. It varies
  little where the observations say much.
- The floor, f[j] = min(blind[j], T f[j + 1]). The loss is then never positive. It varies little where some reward is
  out of every policy's reach.

A pilot sample chooses between them. It is then discarded, so the estimate stays unbiased.
"""

from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Floats, Ints
from trackdown.core.numerics.estimates import Estimate
from trackdown.core.numerics.seeding import in_batches
from trackdown.pomdp.stopping.bounds.confidence import margin
from trackdown.pomdp.stopping.bounds.full_information import FullInformation
from trackdown.pomdp.stopping.bounds.sampling import RunSampler
from trackdown.pomdp.stopping.policy import StoppingPolicy

# Budgets at effort 1. Work is counted in rough machine cycles.
_RUNS = 100_000
_WORK = 6e9
_PILOT_RUNS = 100
_LEAST_RUNS = 300


class Earnings(NamedTuple):
    """An unbiased estimate of what a policy earns, and what it earns at least with 99% confidence."""

    mean: float
    lower: float


class _Runs(NamedTuple):
    beliefs: Floats
    weights: Floats
    taken: Ints
    rewards: Floats


class _ControlVariate(NamedTuple):
    """The values f, the cost ``f[j] - T f[j + 1]`` of each wait, and the most that a weighted loss can be."""

    values: Floats
    waiting_costs: Floats
    largest_loss: float

    def losses(self, runs: _Runs) -> Estimate:
        last_beliefs = runs.beliefs[runs.taken, np.arange(len(runs.taken))]
        losses = np.vecdot(last_beliefs, self.values[runs.taken]) - runs.rewards
        for chance, costs in enumerate(self.waiting_costs):
            losses += (chance < runs.taken) * np.vecdot(runs.beliefs[chance], costs)
        return Estimate.of(runs.weights * losses)


def earnings(policy: StoppingPolicy, effort: float) -> Earnings:
    """Simulate `policy` for as many runs as `effort` pays for."""
    problem, informed = policy.problem, policy.problem._full_information
    sampler = RunSampler(problem, informed.gains + informed.waiting_regrets)

    def play(count: int, rng: np.random.Generator) -> _Runs:
        beliefs, weights = sampler.draw(count, rng)
        taken, _, rewards = policy.run(beliefs)
        return _Runs(beliefs, weights, taken, rewards)

    def uncertainty(control: _ControlVariate, losses: Estimate) -> float:
        return margin(losses, control.largest_loss) + informed.rounding(control.values)

    # A stream that no whole-number seed gives, so these are not the runs that the policy was planned on.
    rng = np.random.default_rng(np.random.SeedSequence(0, spawn_key=[1]))
    pilot = play(max(16, min(_PILOT_RUNS, problem.batch_size)), rng)
    ceiling = _ControlVariate(informed.values, informed.waiting_regrets[:-1], sampler.reach())
    candidates = ceiling, _floor(informed, problem.waiting_cost)
    control = min(candidates, key=lambda each: uncertainty(each, each.losses(pilot)))

    runs = _affordable_runs(policy, pilot, effort)
    batches = in_batches(lambda count, rng: control.losses(play(count, rng)), runs, problem.batch_size, rng)
    losses = sum(batches, Estimate())
    mean = float(informed.marginals[0] @ control.values[0]) - losses.mean
    return Earnings(mean, mean - uncertainty(control, losses))


def _floor(informed: FullInformation, waiting_cost: float) -> _ControlVariate:
    """Every policy earns this much, whenever it stops, because it takes no worse an action than the blind one."""
    values = informed.blind.copy()
    waiting = np.empty_like(values[:-1])
    for chance in reversed(range(len(waiting))):
        waiting[chance] = informed.transition @ values[chance + 1] - waiting_cost
        values[chance] = np.minimum(values[chance], waiting[chance])
    return _ControlVariate(values, values[:-1] - waiting, 0.0)


def _affordable_runs(policy: StoppingPolicy, pilot: _Runs, effort: float) -> int:
    """A close decision looks ahead, which can cost a thousand times as much as the rest of its run."""
    problem = policy.problem
    work = problem.steps * (500.0 + 20 * problem.hmm.n_states)
    for chance, beliefs in enumerate(pilot.beliefs[:-1]):
        work += policy._lookahead_work(beliefs[pilot.taken >= chance], problem.chances - chance) / len(beliefs)
    return max(_LEAST_RUNS, int(min(max(effort, 1) * _RUNS, effort * _WORK / work)))
