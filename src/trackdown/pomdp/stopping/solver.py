"""Solve a stopping problem: share out the work, plan, and bound the optimum."""

from dataclasses import replace

from trackdown.core.arrays import Seed
from trackdown.core.errors import InputError
from trackdown.core.numerics.seeding import generator
from trackdown.core.reading import checks
from trackdown.core.running.progress import Progress, silent
from trackdown.pomdp.stopping.bounds.confidence import Bound
from trackdown.pomdp.stopping.bounds.duality import upper_bound
from trackdown.pomdp.stopping.bounds.sampling import inner_draws
from trackdown.pomdp.stopping.planning.alpha_policy import AlphaVectorPolicy, Stage
from trackdown.pomdp.stopping.planning.approximation import Approximation
from trackdown.pomdp.stopping.planning.channel import Channel
from trackdown.pomdp.stopping.planning.exact import is_exact_everywhere, solve_exactly
from trackdown.pomdp.stopping.planning.induction import plan_stages
from trackdown.pomdp.stopping.planning.value_function import ValueFunction
from trackdown.pomdp.stopping.problem import StoppingProblem
from trackdown.pomdp.stopping.solution import StoppingSolution

# Budgets at effort 1. Work is counted in rough machine cycles, and not timed, so that every machine builds the same
# policy.
_POINTS = 16_000
_POINTS_A_STATE = 250
_ENTRIES = 20_000_000
_PLANNING_WORK = 1.8e10
_BOUNDING_WORK = 0.9e10
_PROPHET_RUNS = 16_000
_PLAIN_RUNS = 250_000
_PLAIN_ENTRIES = 5e8

_LEAST_POINTS = 64
# Where a look ahead takes milliseconds, deciding quickly is worth more than its small gain.
_SLOW_LOOKAHEAD = 3e6


def solve_stopping(
    problem: StoppingProblem, *, effort: float = 1.0, rng: Seed = 0, progress: Progress = silent
) -> StoppingSolution:
    """Find a near-optimal stopping policy, and bound the optimum.

    At each chance, from the last but one back to the first, it backs up beliefs drawn from simulated
    runs. Observations are summed over exactly where they can be listed, and sampled where they cannot;
    the bound holds either way. Calls share no state, so several threads can each solve a problem.

    Parameters
    ----------
    problem
        The problem to solve.
    effort
        Scales time and memory. At 1, most problems take up to 20 s of CPU and 500 MB. A few hundred runs are
        simulated at any effort, so a problem whose runs are long and costly takes more.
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
    effort = checks.positive(effort, "effort")
    rng = generator(rng)
    progress("Planning", 0, problem.chances)
    pilot = problem.sample_beliefs(max(16, min(128, problem.batch_size)), rng)
    approximation = Approximation.choose(problem, pilot, rng)
    channel = approximation.channel
    value_functions = {1: ValueFunction(problem, approximation, None)}
    lookahead_work = value_functions[1].look_ahead(pilot[0])[1] / len(pilot[0])

    exact = solve_exactly(problem, channel)
    # A policy that is exact at any belief does not decide by its alpha vectors.
    points = (
        _LEAST_POINTS if exact and is_exact_everywhere(problem, channel) else _points(problem, lookahead_work, effort)
    )
    stages: list[Stage] = []
    for chances_left, (stage, value_function) in enumerate(plan_stages(problem, approximation, points, rng), 2):
        if lookahead_work >= _SLOW_LOOKAHEAD:
            stage = replace(stage, margin=0.0)
        stages.append(replace(stage, listed=exact.tables[chances_left - 2]) if exact else stage)
        value_functions[chances_left] = value_function
        progress("Planning", chances_left - 1, problem.chances)
    progress("Planning", problem.chances, problem.chances)
    policy = AlphaVectorPolicy(problem, approximation, stages, value_functions)

    if exact:
        return StoppingSolution(policy, Bound(float(exact.values[0]), exact=True), effort)
    runs = max(100, int(effort * min(_PROPHET_RUNS, _BOUNDING_WORK / _prophet_work(problem, channel, lookahead_work))))
    plain_runs = max(200, int(effort * min(_PLAIN_RUNS, _PLAIN_ENTRIES / (problem.hmm.n_states * problem.readings))))
    bound = upper_bound(policy, runs=runs, plain_runs=plain_runs, rng=rng, progress=progress)
    return StoppingSolution(policy, bound, effort)


def _points(problem: StoppingProblem, lookahead_work: float, effort: float) -> int:
    """How many beliefs to back up at each chance."""
    waits, states = max(problem.chances - 1, 1), problem.hmm.n_states
    by_memory = _ENTRIES / (waits * states)
    by_time = _PLANNING_WORK / (waits * lookahead_work)
    return max(_LEAST_POINTS, int(effort * min(_POINTS, _POINTS_A_STATE * states, by_memory, by_time)))


def _prophet_work(problem: StoppingProblem, channel: Channel, lookahead_work: float) -> float:
    """The work of one run of the upper bound."""
    waits, states = max(problem.chances - 1, 1), problem.hmm.n_states
    if channel.exact:
        return waits * lookahead_work
    beliefs = problem.steps + waits * inner_draws(states)
    return beliefs * (40 * states + min(5000, 1000 + 25 * states))
