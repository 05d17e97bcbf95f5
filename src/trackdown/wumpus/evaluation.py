"""Measure a policy on simulated runs."""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from trackdown.core.arrays import Seed
from trackdown.core.display.notebook import Tabular, frame
from trackdown.core.errors import InputError
from trackdown.core.numerics.estimates import Estimate
from trackdown.core.numerics.seeding import in_batches
from trackdown.core.reading import checks
from trackdown.core.running.progress import Progress, silent
from trackdown.pomdp import Bound, StoppingPolicy, StoppingSolution
from trackdown.wumpus.cave import Cave
from trackdown.wumpus.environments import CaveLike, cave_of
from trackdown.wumpus.model import stopping_problem
from trackdown.wumpus.policies import solve
from trackdown.wumpus.simulator import simulate

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Evaluation(Tabular):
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

    def to_frame(self) -> "DataFrame":
        """The two rates with their 95% intervals, and the bound."""
        rates = self.capture_rate, self.expected_rate
        columns = {
            "value": [*(rate.mean for rate in rates), self.upper_bound.value],
            "low": [*(rate.interval[0] for rate in rates), np.nan],
            "high": [*(rate.interval[1] for rate in rates), np.nan],
        }
        return frame(columns, ["capture_rate", "expected_rate", "upper_bound"], "figure")


def evaluate(
    cave: CaveLike,
    policy: StoppingPolicy | StoppingSolution | None = None,
    *,
    runs: int = 100_000,
    rng: Seed = None,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Measure a policy on simulated runs. Memory does not grow with their number.

    Parameters
    ----------
    cave
        A `Cave`, an `Environment`, an environment's name or a cave file's path.
    policy
        What `policy_for` or `solve` returns; by default the best. One for other squares or motion is refused.
    rng
        One seed gives the same runs to every policy, at any thread count and on any `executor`.

    Returns
    -------
    Evaluation
    """
    checks.whole_number(runs, "runs")
    cave = cave_of(cave)
    if isinstance(policy, StoppingSolution):
        policy = policy.policy
    if policy is not None:
        _check_fits(policy, cave)
    solution = solve(cave, progress=progress)
    play = partial(_play, cave, policy or solution.policy)
    captures = probabilities = Estimate()
    for caught, expected in in_batches(play, runs, stopping_problem(cave).batch_size, rng, executor):
        captures += caught
        probabilities += expected
        progress("Playing", captures.count, runs)
    return Evaluation(captures, probabilities, solution.bound)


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
    taken, portals, probabilities = policy.run(beliefs)
    caught = runs.cells[np.arange(count), cave.readings + taken] == portals
    return Estimate.of(caught), Estimate.of(probabilities)
