"""Point-based backward induction (after Pineau, Gordon and Thrun 2003).

From the last chance but one back to the first, it backs up beliefs that simulated runs meet at that chance. Each gives
one alpha vector, and the value of waiting is their upper envelope, raised by its mean shortfall at fresh beliefs.
Where small probabilities do not matter, it backs up the centres of many more beliefs, the same at every chance.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Array, Floats, Sparse
from trackdown.core.numerics.seeding import in_batches
from trackdown.core.running.threads import parallel_map, spans
from trackdown.pomdp.rows import proportional_groups
from trackdown.pomdp.stopping.bounds.sampling import RunSampler
from trackdown.pomdp.stopping.planning.alpha_policy import Stage
from trackdown.pomdp.stopping.planning.approximation import MANY_STATES, Approximation
from trackdown.pomdp.stopping.planning.buckets import filing
from trackdown.pomdp.stopping.planning.clustering import centres
from trackdown.pomdp.stopping.planning.levels import Levels
from trackdown.pomdp.stopping.planning.value_function import ValueFunction
from trackdown.pomdp.stopping.problem import StoppingProblem

_POOL_A_POINT = 8
_FIRST_CHANCE_THINNING = 4
_PILOT_POINTS = 1500
# Halving the shortfall of alpha vectors takes about five times as many.
_POINTS_POWER = 2.4


def plan_stages(
    problem: StoppingProblem, approximation: Approximation, points: int, rng: np.random.Generator
) -> Iterator[tuple[Stage, ValueFunction]]:
    """The stages for 2 chances left, 3 and so on, each made from about `points` beliefs."""
    if problem.chances == 1:
        return
    sampler = RunSampler(problem, problem._full_information.gains)

    def planned_runs(count: int, rng: np.random.Generator) -> list[Array]:
        return [beliefs.astype(np.float32) for beliefs in sampler.draw(count, rng)[0][:-1]]

    def fresh_runs(count: int, rng: np.random.Generator) -> Floats:
        return problem.sample_beliefs(count, rng, chances=problem.chances - 1)

    if approximation.is_coarse:
        runs = max(points, _POOL_A_POINT * points // (problem.chances - 1))
        pool = np.concatenate(
            [each for batch in in_batches(planned_runs, runs, problem.batch_size, rng) for each in batch]
        )
        by_chance = [centres(pool, points, rng)] * (problem.chances - 1)
        # Nothing is backed up from the first chance, so its errors only cost a few more looks ahead.
        by_chance[0] = by_chance[0][::_FIRST_CHANCE_THINNING]
        del pool
    else:
        batches = in_batches(planned_runs, points, problem.batch_size, rng)
        by_chance = [np.concatenate(each) for each in zip(*batches, strict=True)]
    n_fresh = max(32, min(1000, points // 8 if points < _PILOT_POINTS else points))
    fresh = list(in_batches(fresh_runs, n_fresh, min(128, problem.batch_size), rng))
    later = ValueFunction(problem, approximation, None)
    for chance in reversed(range(problem.chances - 1)):
        beliefs = np.concatenate([by_chance.pop(), *_random_beliefs(problem, points, rng)])
        stage = _rounded(_back_up(later, beliefs), approximation)
        current = stage.value_function(problem, approximation)
        shortfalls = _shortfalls(current, later, [runs[chance] for runs in fresh])
        stage = replace(stage, offset=float(shortfalls.mean()), margin=float(shortfalls.std() / 2))
        later = current.raised_by(stage.offset)
        yield stage, later


def enough_points(problem: StoppingProblem, approximation: Approximation, rng: np.random.Generator) -> float:
    """How many points would bring the error of the values down to the resolution, judged by a few."""
    stages = [stage for stage, _ in islice(plan_stages(problem, approximation, _PILOT_POINTS, rng), 2)]
    # Errors add up over the chances as the steps of a random walk do.
    error = stages[-1].margin * math.sqrt(problem.chances - 1) / 2
    return _PILOT_POINTS * math.pow(max(error / (approximation.resolution or math.inf), 1), _POINTS_POWER)


def _random_beliefs(problem: StoppingProblem, points: int, rng: np.random.Generator) -> Iterator[Array]:
    """Users ask about beliefs that no run leads to, and in few dimensions those can be covered too."""
    for support in problem._full_information.live, np.ones(problem.hmm.n_states, np.bool_):
        count = int(points / 4 * max(0, 1 - support.sum() / MANY_STATES))
        weights = rng.gamma(0.5, size=(count, len(support))) * support
        yield (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def _back_up(later: ValueFunction, beliefs: Array) -> Stage:
    distinct = np.sort(np.unique(proportional_groups(beliefs), return_index=True)[1])

    def back_up(span: slice) -> tuple[Array, Sparse]:
        some = beliefs[distinct[span]].astype(np.float64)
        return later.back_up(some), filing(some)

    alpha_vectors, filed = zip(*parallel_map(back_up, spans(len(distinct), 128)), strict=True)
    return Stage(np.concatenate(alpha_vectors), sparse.csr_array(sparse.vstack(filed)))


def _rounded(stage: Stage, approximation: Approximation) -> Stage:
    """The stage with a byte's worth of levels for each state, if those are fine enough."""
    levels = Levels.of(stage.alpha_vectors)
    if not approximation.is_coarse or levels.steps.max() / 2 > approximation.resolution / approximation.baseline.unit:
        return stage
    return replace(stage, alpha_vectors=levels.decode(levels.encode(stage.alpha_vectors)), levels=levels)


def _shortfalls(current: ValueFunction, later: ValueFunction, batches: list[Floats]) -> Floats:
    """How far the `current` alpha vectors fall short of a look ahead."""

    def measure(beliefs: Floats) -> Floats:
        return later.look_ahead(beliefs)[0] - current.waiting(beliefs)[0]

    shortfalls: Floats = np.concatenate(list(parallel_map(measure, batches)))
    # One rare belief with much at stake must not move every other decision.
    least, most = np.quantile(shortfalls, [0.005, 0.995], method="nearest")
    return np.clip(shortfalls, least, most)
