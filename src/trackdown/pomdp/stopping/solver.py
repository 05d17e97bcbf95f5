"""Point-based backward induction for stopping problems."""

from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import numpy as np
from scipy import sparse

from trackdown.core import archive, checks
from trackdown.core.arrays import Array, Floats, Seed, Sparse
from trackdown.core.errors import InputError
from trackdown.core.files import PathLike
from trackdown.core.progress import Progress, silent
from trackdown.core.seeding import generator, in_batches
from trackdown.core.threads import parallel_map, spans
from trackdown.pomdp.rows import proportional_groups
from trackdown.pomdp.stopping._backups import FEW_STATES
from trackdown.pomdp.stopping.bound import Bound, upper_bound
from trackdown.pomdp.stopping.channel import Channel
from trackdown.pomdp.stopping.exact import solve_exactly
from trackdown.pomdp.stopping.planned import PlannedPolicy, Stage
from trackdown.pomdp.stopping.policy import inner_draws
from trackdown.pomdp.stopping.problem import StoppingProblem
from trackdown.pomdp.stopping.shelves import filing

_FORMAT = "stopping policy", 1

# Budgets at effort 1. Work is counted, not timed, so that every machine builds the same policy.
_POINTS = 16_000
_POINTS_A_STATE = 250
_ENTRIES = 20_000_000
_PLANNING_WORK = 1.8e10
_BOUNDING_WORK = 0.8e10


@dataclass(frozen=True)
class StoppingSolution:
    """A policy, and a `bound` on what any policy can earn."""

    policy: PlannedPolicy
    bound: Bound

    def save(self, path: PathLike) -> None:
        """Write the solution to one file, atomically and without pickle."""
        channel = self.policy.channel
        content = {
            "fingerprint": self.policy.problem.fingerprint,
            "channel": {"table": channel.table, "exact": channel.exact},
            "stages": [{f.name: getattr(stage, f.name) for f in fields(stage)} for stage in self.policy.stages],
            "bound": asdict(self.bound),
        }
        archive.save(path, *_FORMAT, content)

    @classmethod
    def load(cls, path: PathLike, problem: StoppingProblem) -> "StoppingSolution":
        """Read what `save` wrote for this same `problem`."""

        def build(fingerprint: str, channel: Any, stages: Any, bound: Any) -> "StoppingSolution":
            if fingerprint != problem.fingerprint:
                raise InputError("holds the policy of another problem")
            return cls(PlannedPolicy(problem, Channel.of(**channel), [Stage(**s) for s in stages]), Bound(**bound))

        return archive.load(path, *_FORMAT, build)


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
        Scales time and memory. At 1, a problem takes up to some 20 s of CPU and 300 MB.
    rng
        The same seed gives the same solution at any thread count.
    """
    checks.positive(effort, "effort")
    rng = generator(rng)
    progress("Planning", 0, problem.chances)
    policy = PlannedPolicy(problem, Channel.build(problem.hmm.emission, rng), [])
    waits = max(problem.chances - 1, 1)
    states = problem.hmm.n_states
    pilot = problem.sample_beliefs(16, rng, chances=1)[0]
    work = waits * policy.lookahead(2).waiting(pilot)[1] / len(pilot)
    points = max(
        64, int(effort * min(_POINTS, _POINTS_A_STATE * states, _ENTRIES / (waits * states), _PLANNING_WORK / work))
    )
    for chances_left in range(2, problem.chances + 1):
        progress("Planning", chances_left - 1, problem.chances)
        policy.stages.append(_plan_stage(policy, chances_left, points, work / waits, rng))
    progress("Planning", problem.chances, problem.chances)

    if exact := solve_exactly(problem, policy.channel):
        optimum, tables = exact
        policy.stages = [replace(stage, listed=table) for stage, table in zip(policy.stages, tables, strict=True)]
        return StoppingSolution(policy, Bound(optimum, exact=True))
    if not policy.channel.exact:
        work = waits * inner_draws(states) * (40 * states + 5000)
    runs = max(200, int(effort * min(_POINTS, _BOUNDING_WORK / work)))
    plain_runs = max(2000, int(effort * min(250_000, 5e8 / (states * problem.readings))))
    return StoppingSolution(policy, upper_bound(policy, runs=runs, plain_runs=plain_runs, rng=rng, progress=progress))


def _plan_stage(policy: PlannedPolicy, chances_left: int, points: int, work: float, rng: np.random.Generator) -> Stage:
    problem = policy.problem
    lookahead = policy.lookahead(chances_left)

    def sample(count: int, rng: np.random.Generator) -> Floats:
        return np.array(problem.sample_beliefs(count, rng, chances=problem.chances - chances_left + 1)[-1])

    beliefs = np.concatenate(list(in_batches(sample, points, problem.batch_size, rng)))
    if problem.hmm.n_states <= FEW_STATES:
        # Users ask about beliefs that no run leads to, and in so few dimensions those can be covered too.
        beliefs = np.vstack([beliefs, rng.dirichlet(np.full(problem.hmm.n_states, 0.5), points // 2)])
    distinct = np.sort(np.unique(proportional_groups(beliefs), return_index=True)[1])

    def back_up(span: slice) -> tuple[Array, Sparse]:
        return lookahead.vectors(beliefs[distinct[span]]), filing(beliefs[distinct[span]])

    vectors, filed = zip(*parallel_map(back_up, spans(len(distinct), 128)), strict=True)
    raw = Stage(np.concatenate(vectors), sparse.csr_array(sparse.vstack(filed)))

    def shortfall(count: int, rng: np.random.Generator) -> Floats:
        fresh = sample(count, rng)
        return lookahead.waiting(fresh, rough=True)[0] - raw.waiting(fresh)

    probes = max(32, min(1000, points // 8))
    shortfalls = np.concatenate(list(in_batches(shortfall, probes, min(128, problem.batch_size), rng)))
    # Where a look ahead takes milliseconds, deciding quickly is worth more than its small gain.
    margin = float(shortfalls.std() / 2) if work < 3e6 else 0.0
    return Stage(raw.vectors, raw.filed, float(shortfalls.mean()), margin)
