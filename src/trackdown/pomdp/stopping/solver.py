"""Solve a stopping problem: plan a policy, and bound the optimum."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Seed
from trackdown.core.errors import InputError
from trackdown.core.numerics.seeding import generator, in_batches
from trackdown.core.reading import checks
from trackdown.core.running.progress import Progress, silent
from trackdown.pomdp.stopping.bounds.confidence import Bound
from trackdown.pomdp.stopping.bounds.duality import upper_bound
from trackdown.pomdp.stopping.budget import Budget
from trackdown.pomdp.stopping.planning.alpha_policy import AlphaVectorPolicy, Stage
from trackdown.pomdp.stopping.planning.approximation import Approximation
from trackdown.pomdp.stopping.planning.exact import ExactValues, is_exact_everywhere, solve_exactly
from trackdown.pomdp.stopping.planning.induction import enough_points, plan_stages
from trackdown.pomdp.stopping.planning.regression import fit_regression
from trackdown.pomdp.stopping.planning.value_function import ValueFunction
from trackdown.pomdp.stopping.problem import StoppingProblem
from trackdown.pomdp.stopping.solution import StoppingSolution
from trackdown.pomdp.stopping.storage import PlannedPolicy

_LEAST_POINTS = 64
_LEAST_REGRESSION_RUNS = 1000
# Up to so many points, finding out whether fewer would do saves nothing.
_FEW_POINTS = 5000
# The gap is a mean plus a margin. Where the points do not suffice, more runs make up for the larger mean.
_MORE_RUNS = 1.6
# Where a look ahead takes milliseconds, deciding quickly is worth more than its small gain.
_SLOW_LOOKAHEAD = 3e6


class _Plan(NamedTuple):
    """A policy, and the prophet's runs that an effort of 1 pays for with it."""

    policy: PlannedPolicy
    prophet_runs: float


def solve_stopping(
    problem: StoppingProblem,
    *,
    effort: float = 1.0,
    tight_bound: bool = True,
    rng: Seed = 0,
    progress: Progress = silent,
) -> StoppingSolution:
    """Find a near-optimal stopping policy, and bound the optimum.

    At each chance, from the last but one back to the first, it backs up beliefs drawn from simulated
    runs. Observations are summed over exactly where they can be listed, and sampled where they cannot;
    the bound holds either way. Where the states are too many for that, it fits the value of waiting to features
    of the belief. Calls share no state, so several threads can each solve a problem.

    Parameters
    ----------
    problem
        The problem to solve.
    effort
        Scales time and memory. At 1, most problems take up to 20 s of CPU and 500 MB, and those with thousands of
        states over a minute. A few hundred runs are simulated at any effort.
    tight_bound
        Without it, the policy is the same and comes in half of the time or less, but the upper bound is only the
        value of seeing the state.
    rng
        The same seed gives the same solution at any thread count.
    progress
        Is told how far planning and bounding have come.

    Returns
    -------
    StoppingSolution
        Its bounds each hold with 99% confidence. Where all beliefs can be listed, the policy is optimal and both
        bounds are the optimum.

    References
    ----------
    Pineau, Gordon and Thrun (2003). Point-based value iteration: an anytime algorithm for POMDPs.
    """
    if not isinstance(problem, StoppingProblem):
        raise InputError(f"solve_stopping needs a StoppingProblem, not a {type(problem).__name__}")
    effort, rng = checks.positive(effort, "effort"), generator(rng)
    progress("Planning", 0, problem.chances)
    planner = _Planner(problem, effort, rng, progress)
    if exact := solve_exactly(problem, planner.approximation.channel):
        bound = Bound(float(exact.values[0]), exact=True, mean_gap=0.0, gap=0.0)
        return StoppingSolution(planner.exact_policy(exact), bound, effort)

    policy, prophet_runs = planner.best_plan()
    if tight_bound:
        runs, plain_runs = max(100, int(effort * prophet_runs)), max(200, int(effort * planner.budget.plain_runs))
        bound = upper_bound(policy, runs=runs, plain_runs=plain_runs, rng=rng, progress=progress)
    else:
        informed = problem._full_information
        bound = Bound(informed.ceiling, allowance=informed.rounding(informed.values))
    return StoppingSolution(policy, bound, effort)


class _Planner:
    """Makes one problem's policies, with an approximation and a budget that a few pilot runs suggest."""

    def __init__(self, problem: StoppingProblem, effort: float, rng: np.random.Generator, progress: Progress) -> None:
        self._problem, self._effort, self._rng, self._progress = problem, effort, rng, progress
        pilot = problem.sample_beliefs(max(16, min(128, problem.batch_size)), rng)
        self.approximation = Approximation.choose(problem, pilot, rng)
        work = ValueFunction(problem, self.approximation, None).look_ahead(pilot[0])[1] / len(pilot[0])
        self.budget = Budget(problem, self.approximation.is_coarse, work)

    def exact_policy(self, exact: ExactValues) -> AlphaVectorPolicy:
        """It needs alpha vectors only for beliefs that lead to too many others to list."""
        needs_none = is_exact_everywhere(self._problem, self.approximation.channel)
        return self._back_up(0 if needs_none else self.budget.points, exact)

    def best_plan(self) -> _Plan:
        """By alpha vectors or by regression, or by the better of the two."""
        if not self.budget.tries_regression:
            return self._by_alpha_vectors()
        rivals = [self._by_alpha_vectors()] if self.budget.tries_alpha_vectors else []
        runs = max(_LEAST_REGRESSION_RUNS, int(self._effort * self.budget.regression_runs))
        policy = fit_regression(self._problem, runs, self._rng, self._progress)
        regression = _Plan(policy, self.budget.prophet_runs(sums=False))
        return _better(self._problem, [*rivals, regression], runs // 4, self._rng) if rivals else regression

    def _by_alpha_vectors(self) -> _Plan:
        points, runs = self.budget.points, self.budget.prophet_runs(sums=self.approximation.channel.exact)
        if self.approximation.is_coarse and self._problem.chances > 2 and self._effort * points > _FEW_POINTS:
            wanted = enough_points(self._problem, self.approximation, self._rng)
            runs *= _MORE_RUNS if wanted > points else 1
            points = min(points, wanted)
        return _Plan(self._back_up(points), runs)

    def _back_up(self, points: float, exact: ExactValues | None = None) -> AlphaVectorPolicy:
        problem, count = self._problem, max(_LEAST_POINTS, int(self._effort * points))
        value_functions = {}
        stages: list[Stage] = []
        for stage, value_function in plan_stages(problem, self.approximation, count, self._rng):
            if self.budget.lookahead_work >= _SLOW_LOOKAHEAD:
                stage = replace(stage, margin=0.0)
            stages.append(replace(stage, listed=exact.tables[len(stages)]) if exact else stage)
            value_functions[len(stages) + 1] = value_function
            self._progress("Planning", len(stages), problem.chances - 1)
        return AlphaVectorPolicy(problem, self.approximation, stages, value_functions)


def _better(problem: StoppingProblem, plans: list[_Plan], runs: int, rng: np.random.Generator) -> _Plan:
    """The plan whose policy earns most on the same fresh runs."""

    def earned(count: int, rng: np.random.Generator) -> list[float]:
        beliefs = problem.sample_beliefs(count, rng)
        played = (plan.policy.run(beliefs) for plan in plans)
        return [rewards.sum() - problem.waiting_cost * taken.sum() for taken, _, rewards in played]

    return plans[int(np.sum(list(in_batches(earned, runs, problem.batch_size, rng)), axis=0).argmax())]
