"""Solve a stopping problem: share out the work, plan, and bound the optimum."""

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
from trackdown.pomdp.stopping.planning.alpha_policy import AlphaVectorPolicy, Stage
from trackdown.pomdp.stopping.planning.approximation import Approximation
from trackdown.pomdp.stopping.planning.exact import ExactValues, is_exact_everywhere, solve_exactly
from trackdown.pomdp.stopping.planning.induction import enough_points, plan_stages
from trackdown.pomdp.stopping.planning.regression import fit_regression
from trackdown.pomdp.stopping.planning.value_function import ValueFunction
from trackdown.pomdp.stopping.problem import StoppingProblem
from trackdown.pomdp.stopping.solution import StoppingSolution
from trackdown.pomdp.stopping.storage import PlannedPolicy

# Budgets at effort 1. Work is counted in rough machine cycles, and not timed, so that every machine builds the same
# policy. Some depend on whether the approximation is coarse: large models need more for a tight bound.
_POINTS = 20_000
_POINTS_A_STATE = 250
_ENTRIES = 18_000_000
_PLANNING_WORK = 1.8e10
_BOUNDING_WORK = 1.8e10
_PROPHET_RUNS = {False: 16_000, True: 30_000}
_MORE_RUNS = 1.6
_PLAIN_RUNS = 160_000
_PLAIN_ENTRIES = 1.5e9
_REGRESSION_RUNS = 40_000
_REGRESSION_ENTRIES = 1.2e9
_SAMPLED_BOUNDING_WORK = {False: 4e9, True: 8e10}

_LEAST_POINTS = 64
# Up to so many, finding out whether fewer would do saves nothing.
_FEW_POINTS = 5000
_LEAST_REGRESSION_RUNS = 1000
# Where a look ahead takes milliseconds, deciding quickly is worth more than its small gain.
_SLOW_LOOKAHEAD = 3e6
# With fewer points a state than the first of these, a regression may beat alpha vectors. Below the second, it does.
_ENOUGH_POINTS_A_STATE = 15
_TOO_FEW_POINTS_A_STATE = 2
_TYPICAL_DRAWS = 32


class _Plan(NamedTuple):
    """A policy, the optimum if that was found on the way, and the prophet's runs that an effort of 1 pays for."""

    policy: PlannedPolicy
    optimum: float | None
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
    rng = generator(rng)
    policy, optimum, prophet_runs = _plan(problem, effort, rng, progress)
    if optimum is not None:
        return StoppingSolution(policy, Bound(optimum, exact=True, mean_gap=0.0, gap=0.0), effort)
    if not tight_bound:
        informed = problem._full_information
        return StoppingSolution(policy, Bound(informed.ceiling, allowance=informed.rounding(informed.values)), effort)
    runs = max(100, int(effort * prophet_runs))
    plain_runs = max(200, int(effort * min(_PLAIN_RUNS, _PLAIN_ENTRIES / (problem.hmm.n_states * problem.readings))))
    bound = upper_bound(policy, runs=runs, plain_runs=plain_runs, rng=rng, progress=progress)
    return StoppingSolution(policy, bound, effort)


def _plan(problem: StoppingProblem, effort: float, rng: np.random.Generator, progress: Progress) -> _Plan:
    if not isinstance(problem, StoppingProblem):
        raise InputError(f"solve_stopping needs a StoppingProblem, not a {type(problem).__name__}")
    effort = checks.positive(effort, "effort")
    progress("Planning", 0, problem.chances)
    pilot = problem.sample_beliefs(max(16, min(128, problem.batch_size)), rng)
    approximation = Approximation.choose(problem, pilot, rng)
    channel = approximation.channel
    lookahead_work = ValueFunction(problem, approximation, None).look_ahead(pilot[0])[1] / len(pilot[0])
    points = _points(problem, lookahead_work)

    def by_alpha_vectors(points: float, exact: ExactValues | None = None) -> AlphaVectorPolicy:
        value_functions = {}
        stages: list[Stage] = []
        planned = plan_stages(problem, approximation, max(_LEAST_POINTS, int(points)), rng)
        for chances_left, (stage, value_function) in enumerate(planned, 2):
            if lookahead_work >= _SLOW_LOOKAHEAD:
                stage = replace(stage, margin=0.0)
            stages.append(replace(stage, listed=exact.tables[chances_left - 2]) if exact else stage)
            value_functions[chances_left] = value_function
            progress("Planning", chances_left - 1, problem.chances - 1)
        return AlphaVectorPolicy(problem, approximation, stages, value_functions)

    if exact := solve_exactly(problem, channel):
        # A policy that is exact at any belief does not decide by its alpha vectors.
        policy = by_alpha_vectors(0 if is_exact_everywhere(problem, channel) else effort * points, exact)
        return _Plan(policy, float(exact.values[0]), 0)

    states, waits = problem.hmm.n_states, max(problem.chances - 1, 1)
    most_runs = _PROPHET_RUNS[approximation.is_coarse]
    sampled_work = (problem.steps + waits * _TYPICAL_DRAWS) * (25 * states + 1000)
    sampled_runs = min(most_runs, _SAMPLED_BOUNDING_WORK[approximation.is_coarse] / sampled_work)
    may_regress = approximation.is_coarse and problem.chances > 1 and points < _ENOUGH_POINTS_A_STATE * states
    plans = []
    if not may_regress or points >= _TOO_FEW_POINTS_A_STATE * states:
        runs = min(most_runs, _BOUNDING_WORK / (waits * lookahead_work)) if channel.exact else sampled_runs
        if approximation.is_coarse and waits > 1 and effort * points > _FEW_POINTS:
            wanted = enough_points(problem, approximation, rng)
            # The gap is a mean plus a margin. Where the points do not suffice, more runs make up for the larger mean.
            runs *= _MORE_RUNS if wanted > points else 1
            points = min(points, wanted)
        plans.append(_Plan(by_alpha_vectors(effort * points), None, runs))
    if not may_regress:
        return plans[0]
    runs = max(
        _LEAST_REGRESSION_RUNS, int(effort * min(_REGRESSION_RUNS, _REGRESSION_ENTRIES / (states * problem.steps)))
    )
    plans.append(_Plan(fit_regression(problem, runs, rng, progress), None, sampled_runs))
    return plans[0] if len(plans) == 1 else _better(problem, plans, runs // 2, rng)


def _points(problem: StoppingProblem, lookahead_work: float) -> float:
    """How many beliefs to back up at each chance, at an effort of 1."""
    waits, states = max(problem.chances - 1, 1), problem.hmm.n_states
    by_memory = _ENTRIES / (waits * states)
    by_time = _PLANNING_WORK / (waits * lookahead_work)
    return min(_POINTS, _POINTS_A_STATE * states, by_memory, by_time)


def _better(problem: StoppingProblem, plans: list[_Plan], runs: int, rng: np.random.Generator) -> _Plan:
    """The plan whose policy earns most on the same fresh runs."""

    def earned(count: int, rng: np.random.Generator) -> list[float]:
        beliefs = problem.sample_beliefs(count, rng)
        return [plan.policy.run(beliefs)[2].sum() for plan in plans]

    return plans[int(np.sum(list(in_batches(earned, runs, problem.batch_size, rng)), axis=0).argmax())]
