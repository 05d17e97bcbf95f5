"""Point-based backward induction for stopping problems."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Array, Floats, Seed, Sparse
from trackdown.core.errors import InputError
from trackdown.core.numerics.seeding import generator, in_batches
from trackdown.core.reading import checks
from trackdown.core.running.progress import Progress, silent
from trackdown.core.running.threads import parallel_map, spans
from trackdown.core.storage.files import PathLike
from trackdown.pomdp.rows import proportional_groups
from trackdown.pomdp.stopping import storage
from trackdown.pomdp.stopping.bound import Bound, earnings, upper_bound
from trackdown.pomdp.stopping.buckets import filing
from trackdown.pomdp.stopping.channel import Channel
from trackdown.pomdp.stopping.exact import solve_exactly
from trackdown.pomdp.stopping.planned import PlannedPolicy, Stage
from trackdown.pomdp.stopping.policy import inner_draws
from trackdown.pomdp.stopping.problem import StoppingProblem
from trackdown.pomdp.stopping.sampling import RunSampler

# Budgets at effort 1. Work is counted, not timed, so that every machine builds the same policy.
_POINTS = 16_000
_POINTS_A_STATE = 250
_ENTRIES = 20_000_000
_PLANNING_WORK = 1.8e10
_BOUNDING_WORK = 0.8e10
# Below so many states, skipping unlikely ones saves less and less time, and random beliefs cover more and more.
_MANY_STATES = 128


@dataclass(frozen=True)
class StoppingSolution:
    """A policy, and a `bound` on what any policy can earn.

    `earned`, `lower` and `gap` simulate the policy when one of them is first read, unless the bound is exact.
    """

    policy: PlannedPolicy
    bound: Bound

    @property
    def earned(self) -> float:
        """An unbiased estimate of what the policy earns."""
        return self._earnings[0]

    @property
    def lower(self) -> float:
        """The policy earns at least this, with 99% confidence."""
        return self._earnings[1]

    @property
    def upper(self) -> float:
        """No policy earns more than this, with 99% confidence."""
        return self.bound.value

    @property
    def gap(self) -> float:
        """The most that the policy loses against the optimum: `upper` less `lower`."""
        return max(self.upper - self.lower, 0.0)

    @cached_property
    def _earnings(self) -> tuple[float, float]:
        if self.bound.exact:
            return self.bound.value, self.bound.value
        problem = self.policy.problem
        runs = int(np.clip(3e8 / (problem.hmm.n_states * problem.steps), 500, 100_000))
        # A stream that no whole-number seed gives, so these are not the runs that the policy was planned on.
        return earnings(self.policy, runs, np.random.SeedSequence(0, spawn_key=[1]))

    def save(self, path: PathLike) -> None:
        """Write the solution to one file, atomically and without pickle."""
        storage.save(path, self.policy, self.bound)

    @classmethod
    def load(cls, path: PathLike, problem: StoppingProblem) -> "StoppingSolution":
        """Read what `save` wrote for this same `problem`."""
        return cls(*storage.load(path, problem))

    def __repr__(self) -> str:
        return f"StoppingSolution(earned={self.earned:.6g}, gap={self.gap:.2g}, bound={self.bound!r})"


def solve_stopping(
    problem: StoppingProblem, *, effort: float = 1.0, rng: Seed = 0, progress: Progress = silent
) -> StoppingSolution:
    """Find a near-optimal stopping policy, and bound the optimum.

    At each chance, from the last but one back to the first, it backs up beliefs drawn from simulated
    runs. Observations are summed over exactly where they can be listed, and sampled where they cannot;
    the bound holds either way. Where all beliefs can be listed, policy and bound are exactly optimal.

    Parameters
    ----------
    effort
        Scales time and memory. At 1, most problems take up to 20 s of CPU and 500 MB. A few hundred runs are
        simulated at any effort, so a problem whose runs are long and costly takes more.
    rng
        The same seed gives the same solution at any thread count.
    """
    if not isinstance(problem, StoppingProblem):
        raise InputError(f"solve_stopping needs a StoppingProblem, not a {type(problem).__name__}")
    checks.positive(effort, "effort")
    rng = generator(rng)
    progress("Planning", 0, problem.chances)
    pilot = problem.sample_beliefs(16, rng)
    coarseness = _coarseness(problem, np.concatenate(pilot))
    channel = Channel.build(problem, coarseness, rng)
    policy = PlannedPolicy(problem, channel, [], coarseness)
    waits = max(problem.chances - 1, 1)
    states = problem.hmm.n_states
    work = waits * policy.lookahead(2).waiting(pilot[0])[1] / len(pilot[0])
    points = min(_POINTS, _POINTS_A_STATE * states, _ENTRIES / (waits * states), _PLANNING_WORK / work)
    policy = _plan(policy, max(64, int(effort * points)), work / waits, rng, progress)

    if exact := solve_exactly(problem, channel):
        optimum, tables = exact
        stages = [replace(stage, listed=table) for stage, table in zip(policy.stages, tables, strict=True)]
        return StoppingSolution(PlannedPolicy(problem, channel, stages, coarseness), Bound(optimum, exact=True))
    if not channel.exact:
        work = (problem.steps + waits * inner_draws(states)) * (40 * states + min(5000, 1000 + 25 * states))
    runs = max(100, int(effort * min(_POINTS, _BOUNDING_WORK / work)))
    plain_runs = max(200, int(effort * min(250_000, 5e8 / (states * problem.readings))))
    return StoppingSolution(policy, upper_bound(policy, runs=runs, plain_runs=plain_runs, rng=rng, progress=progress))


def _coarseness(problem: StoppingProblem, beliefs: Floats) -> float:
    """How far unlikely states can be skipped: by what an ordinary decision loses, beside what one state can cost."""
    informed = problem.informed
    regret = max(float(np.quantile(beliefs @ informed.best - problem.best_stops(beliefs)[1], 0.75)), 0.0)
    safe = min(1.0, 16 * regret / informed.span) if informed.span else 1.0
    useful = min(1.0, float(informed.live.sum()) / _MANY_STATES) ** 4
    return safe * useful


def _plan(
    policy: PlannedPolicy, points: int, work: float, rng: np.random.Generator, progress: Progress
) -> PlannedPolicy:
    """Give a policy without stages one for each chance but the last."""
    problem = policy.problem
    if problem.chances == 1:
        return policy
    sampler = RunSampler(problem, problem.informed.gains)

    def planned_runs(count: int, rng: np.random.Generator) -> list[Array]:
        return [beliefs.astype(np.float32) for beliefs in sampler.draw(count, rng)[0][:-1]]

    def fresh_runs(count: int, rng: np.random.Generator) -> Floats:
        return problem.sample_beliefs(count, rng, chances=problem.chances - 1)

    planned = list(in_batches(planned_runs, points, problem.batch_size, rng))
    fresh = list(in_batches(fresh_runs, max(32, min(1000, points // 8)), min(128, problem.batch_size), rng))
    for chances_left in range(2, problem.chances + 1):
        progress("Planning", chances_left - 1, problem.chances)
        beliefs = np.concatenate([*(runs.pop() for runs in planned), *_random_beliefs(problem, points, rng)])
        stage = _back_up(policy, chances_left, beliefs)
        offset, margin = _shortfall(policy, stage, [runs[problem.chances - chances_left] for runs in fresh])
        # Where a look ahead takes milliseconds, deciding quickly is worth more than its small gain.
        policy = policy.with_stage(replace(stage, offset=offset, margin=margin if work < 3e6 else 0.0))
    progress("Planning", problem.chances, problem.chances)
    return policy


def _random_beliefs(problem: StoppingProblem, points: int, rng: np.random.Generator) -> list[Array]:
    """Users ask about beliefs that no run leads to, and in few dimensions those can be covered too."""
    found = []
    for support in problem.informed.live, np.ones(problem.hmm.n_states, np.bool_):
        count = int(points / 4 * max(0, 1 - support.sum() / _MANY_STATES))
        weights = rng.gamma(0.5, size=(count, len(support))) * support
        found.append((weights / weights.sum(axis=1, keepdims=True)).astype(np.float32))
    return found


def _back_up(policy: PlannedPolicy, chances_left: int, beliefs: Array) -> Stage:
    lookahead = policy.lookahead(chances_left)
    distinct = np.sort(np.unique(proportional_groups(beliefs), return_index=True)[1])

    def back_up(span: slice) -> tuple[Array, Sparse]:
        some = beliefs[distinct[span]].astype(np.float64)
        return lookahead.vectors(some), filing(some)

    vectors, filed = zip(*parallel_map(back_up, spans(len(distinct), 128)), strict=True)
    return Stage(np.concatenate(vectors), sparse.csr_array(sparse.vstack(filed)))


def _shortfall(policy: PlannedPolicy, stage: Stage, batches: list[Floats]) -> tuple[float, float]:
    """How far a new stage's vectors fall short of a look ahead at fresh beliefs: the mean, and half the spread."""
    trial = policy.with_stage(stage)
    chances_left = len(trial.stages) + 1
    lookahead = policy.lookahead(chances_left)
    waiting = np.concatenate(list(parallel_map(lambda beliefs: lookahead.waiting(beliefs, rough=True)[0], batches)))
    shortfalls = waiting - trial.waiting(np.concatenate(batches), chances_left)
    # One rare belief with much at stake must not move every other decision.
    shortfalls = shortfalls.clip(*np.quantile(shortfalls, [0.005, 0.995], method="nearest"))
    return float(shortfalls.mean()), float(shortfalls.std() / 2)
