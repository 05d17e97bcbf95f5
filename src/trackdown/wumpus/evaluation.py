"""Measure a policy on simulated runs."""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np

from trackdown.core.arrays import Seed
from trackdown.core.errors import InputError
from trackdown.core.numerics.estimates import Estimate
from trackdown.core.numerics.seeding import in_batches
from trackdown.core.reading import checks
from trackdown.core.running.progress import Progress, silent
from trackdown.pomdp import Bound, StoppingPolicy
from trackdown.wumpus.cave import Cave
from trackdown.wumpus.environments import CaveLike, cave_of
from trackdown.wumpus.model import stopping_problem
from trackdown.wumpus.policies import solve
from trackdown.wumpus.simulator import simulate


@dataclass(frozen=True)
class Evaluation:
    """How a policy did.

    Attributes
    ----------
    capture_rate
        The share of runs that caught the Wumpus.
    expected_rate
        The mean of the exact chance that each chosen portal had: the same rate, with less luck in it.
    upper_bound
        What no policy's true rate exceeds. It does not depend on these runs.
    """

    capture_rate: Estimate
    expected_rate: Estimate
    upper_bound: Bound


def evaluate(
    cave: CaveLike,
    policy: StoppingPolicy | None = None,
    *,
    runs: int = 100_000,
    rng: Seed = None,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Play `runs` runs with `policy`, by default the best one.

    Memory does not grow with `runs`. One seed gives the same runs to every policy, at any thread count
    and on any `executor`. A policy that was made for other squares or motion is refused.
    """
    checks.whole_number(runs, "runs")
    cave = cave_of(cave)
    if policy is not None:
        _check_fits(policy, cave)
    solution = solve(cave, progress=progress)
    play = partial(_play, cave, policy or solution.policy)
    captures = chances = Estimate()
    for caught, expected in in_batches(play, runs, stopping_problem(cave).batch_size, rng, executor):
        captures, chances = captures + caught, chances + expected
        progress("Playing", captures.count, runs)
    return Evaluation(captures, chances, solution.bound)


def _check_fits(policy: StoppingPolicy, cave: Cave) -> None:
    """A policy made for other sensors plays on this cave's beliefs. Other squares or motion would misread them."""
    if not isinstance(policy, StoppingPolicy):
        raise InputError(f"the policy must be a StoppingPolicy, such as `policy_for` returns, not {policy!r}")
    ours, theirs = stopping_problem(cave), policy.problem
    remedy = "get one for this cave from `wumpus.policy_for(cave)`"
    if list(theirs.hmm.states) != list(ours.hmm.states) or theirs.rewards.shape != ours.rewards.shape:
        raise InputError(f"the policy was made for a cave with other squares; {remedy}")
    if abs(theirs.rewards - ours.rewards).max() > 1e-12:
        raise InputError(f"the policy was made for a Wumpus with other motion; {remedy}")
    if theirs.chances < ours.chances:
        raise InputError(f"the policy knows {theirs.chances} chances, and the cave has {ours.chances}; {remedy}")


def _play(cave: Cave, policy: StoppingPolicy, count: int, rng: np.random.Generator) -> tuple[Estimate, Estimate]:
    runs = simulate(cave, count, rng=rng)
    beliefs = stopping_problem(cave).beliefs(runs.readings.reshape(count * cave.steps, -1))
    taken, portals, chances = policy.run(beliefs)
    return Estimate.of(runs.cells[np.arange(count), cave.readings + taken] == portals), Estimate.of(chances)
