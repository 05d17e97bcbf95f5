"""Measure a policy on simulated runs."""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from math import hypot
from typing import TYPE_CHECKING

import numpy as np

from trackdown.core.arrays import Floats, Ints, Seed
from trackdown.core.display.notebook import Tabular, frame
from trackdown.core.errors import InputError
from trackdown.core.numerics.estimates import Estimate
from trackdown.core.numerics.seeding import in_batches
from trackdown.core.reading import checks
from trackdown.core.running.progress import Progress, silent
from trackdown.pomdp import Bound, StoppingPolicy, StoppingSolution
from trackdown.wumpus.cave import Cave
from trackdown.wumpus.coaching.blunders import Blunder
from trackdown.wumpus.coaching.grades import Step, steps_of
from trackdown.wumpus.coaching.losses import judge
from trackdown.wumpus.coaching.trial import MOST_BLUNDERS, play_run, worst_decisions
from trackdown.wumpus.coaching.users_code import Caller, UsersFunction
from trackdown.wumpus.environments import CaveLike, Environment, cave_of, environment_of
from trackdown.wumpus.model import stopping_problem
from trackdown.wumpus.policies import solve
from trackdown.wumpus.simulator import Runs, simulate

if TYPE_CHECKING:
    from pandas import DataFrame

_POLICY_RUNS = 20_000
_AGENT_RUNS = 2000
# The control variate looks ahead at every chance, which costs as much as dozens of runs.
_CONTROLLED_RUNS = 2000
_MANY_RUNS = 30


@dataclass(frozen=True)
class Evaluation(Tabular):
    """How a policy did.

    Attributes
    ----------
    capture_rate
        The share of runs that caught the Wumpus.
    expected_rate
        The same rate in the long run, with most of the luck taken out: from the exact probability of each chosen
        portal, and with the best policy's martingale as a control variate.
    upper_bound
        What no policy's true rate exceeds. It does not depend on these runs.
    """

    capture_rate: Estimate
    expected_rate: Estimate
    upper_bound: Bound

    @property
    def gap(self) -> float:
        """The most that trackdown's best policy loses against the optimum, with 99% confidence."""
        return self.upper_bound.gap

    def to_frame(self) -> "DataFrame":
        """Each estimate with its 95% interval, and the bound."""
        estimates = {name: value for name, value in vars(self).items() if isinstance(value, Estimate)}
        rates = estimates.values()
        columns = {
            "value": [*(rate.mean for rate in rates), self.upper_bound.value],
            "low": [*(rate.interval[0] for rate in rates), np.nan],
            "high": [*(rate.interval[1] for rate in rates), np.nan],
        }
        return frame(columns, [*estimates, "upper_bound"], "figure")


@dataclass(frozen=True)
class AgentEvaluation(Evaluation):
    """How a user's agent did, and where it lost against the best policy.

    Attributes
    ----------
    best_capture_rate
        The share of the same runs that the best policy won.
    square_loss, moment_loss
        What a run lost, on average, by the portal's square and by its moment. With `expected_rate` they add up to
        about the optimum.
    points
        What the course gives for `expected_rate`, or None if it does not grade this cave.
    steps
        Each step of the course's table, with the probability that 1,000 runs reach it.
    blunders
        The five costliest decisions, the worst first.
    """

    best_capture_rate: Estimate
    square_loss: Estimate
    moment_loss: Estimate
    points: float | None
    steps: tuple[Step, ...]
    blunders: tuple[Blunder, ...]

    @property
    def next_step(self) -> Step | None:
        """The first of `steps` that gives more than `points`."""
        return next((step for step in self.steps if step.points > (self.points or 0)), None)

    def __repr__(self) -> str:
        losses = f"square_loss={self.square_loss.mean:.4f}, moment_loss={self.moment_loss.mean:.4f}"
        return f"AgentEvaluation(expected_rate={self.expected_rate.mean:.4f}, {losses}, points={self.points})"


def evaluate(
    cave: CaveLike,
    policy: StoppingPolicy | StoppingSolution | UsersFunction | None = None,
    *,
    agent: UsersFunction | None = None,
    runs: int | None = None,
    rng: Seed = None,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Measure a policy, or your own agent, on simulated runs. Memory does not grow with their number.

    Parameters
    ----------
    cave
        A `Cave`, an `Environment`, an environment's name or a cave file's path.
    policy
        What `policy_for` or `solve` returns; by default the best. One for other squares or motion is refused.
        Any other function is taken as `agent`.
    agent
        A function from a percept, as the server writes it, to an action's text. It may take the course client's
        second argument too. It is called from this thread, for one run after the other.
    runs
        By default 20,000, or 2,000 for an `agent`.
    rng
        One seed and number of runs give the same runs to every policy and agent, at any thread count and on any
        `executor`.

    Returns
    -------
    Evaluation
        For an `agent`, an `AgentEvaluation`.

    Raises
    ------
    AgentError
        If the agent raises an exception, or returns what is not an action.
    """
    if policy is not None and agent is not None:
        raise InputError("give a policy or an agent, not both")
    if isinstance(policy, StoppingSolution):
        policy = policy.policy
    if callable(policy) and not isinstance(policy, StoppingPolicy):
        policy, agent = None, policy
    if runs is None:
        runs = _POLICY_RUNS if agent is None else _AGENT_RUNS
    checks.whole_number(runs, "runs")
    if agent is not None:
        return _evaluate_agent(environment_of(cave), Caller(agent, "agent"), runs, rng, progress)

    cave = cave_of(cave)
    if policy is not None:
        _check_fits(policy, cave)
    solution = solve(cave, progress=progress)
    captures = probabilities = Estimate()
    batch_size = stopping_problem(cave).batch_size
    for caught, expected in in_batches(
        partial(_play, cave, policy or solution.policy), runs, batch_size, rng, executor
    ):
        captures += caught
        probabilities += expected
        progress("Playing", captures.count, runs)

    if policy is None:
        # The solver has measured its own policy's shortfall, on the runs of its bound.
        shortfall = Estimate(runs, solution.bound.mean_gap, binary=False)
    else:
        measure = partial(_shortfall, cave, policy, solution)
        shortfall = sum(in_batches(measure, min(runs, _CONTROLLED_RUNS), batch_size, rng), Estimate())
    return Evaluation(captures, _expected_rate(probabilities, shortfall, solution.bound), solution.bound)


def _expected_rate(probabilities: Estimate, shortfall: Estimate, bound: Bound) -> Estimate:
    """The more precise of two unbiased estimates: the portals' mean probability, and the bound less the shortfall."""
    error = hypot(bound.standard_error, shortfall.standard_error)
    # A few runs can agree by luck, so only many may speak against the control variate.
    if error == np.inf or (probabilities.count >= _MANY_RUNS and probabilities.standard_error < error):
        return probabilities
    count = probabilities.count
    return Estimate(count, min(max(bound.mean - shortfall.mean, 0), 1), error**2 * count * (count - 1), binary=False)


def _evaluate_agent(game: Environment, agent: Caller, total: int, rng: Seed, progress: Progress) -> AgentEvaluation:
    cave = game.cave
    solution = solve(cave, progress=progress)
    captures = best_captures = probabilities = shortfall = square_loss = moment_loss = Estimate()
    blunders: list[Blunder] = []
    for runs, beliefs, stream in in_batches(partial(_draw, cave), total, stopping_problem(cave).batch_size, rng):
        waits, portals = [], []
        for run in range(len(runs.cells)):
            progress("Playing", captures.count + run, total)
            chance, portal = play_run(cave, agent, runs, run, captures.count + run)
            waits.append(chance)
            portals.append(portal)
        judged = judge(cave, solution.policy, beliefs, waits, portals)
        captures += _captures(cave, runs, np.array(waits), judged.portal_cells)
        best_captures += _captures(cave, runs, *solution.policy.run(beliefs)[:2])
        probabilities += Estimate.of(judged.portal_chances)
        shortfall += Estimate.of(solution.shortfalls(beliefs, np.array(waits), judged.portal_chances, rng=stream))
        square_loss += Estimate.of(judged.square_losses)
        moment_loss += Estimate.of(judged.moment_losses.sum(axis=0))
        blunders += worst_decisions(cave, runs, waits, portals, judged)
        blunders = sorted(blunders, key=lambda each: -each.loss)[:MOST_BLUNDERS]
    rate = _expected_rate(probabilities, shortfall, solution.bound)
    return AgentEvaluation(
        capture_rate=captures,
        expected_rate=rate,
        upper_bound=solution.bound,
        best_capture_rate=best_captures,
        square_loss=square_loss,
        moment_loss=moment_loss,
        points=game.points(rate.mean),
        steps=steps_of(game, rate),
        blunders=tuple(blunders),
    )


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


def _draw(cave: Cave, count: int, rng: np.random.Generator) -> tuple[Runs, Floats, np.random.Generator]:
    """Runs, their beliefs, and the rest of their random stream."""
    runs = simulate(cave, count, rng=rng)
    return runs, stopping_problem(cave).beliefs(runs.readings.reshape(count * cave.steps, -1)), rng


def _captures(cave: Cave, runs: Runs, waits: Ints, portal_cells: Ints) -> Estimate:
    return Estimate.of(runs.cells[np.arange(len(waits)), cave.readings + waits] == portal_cells)


def _play(cave: Cave, policy: StoppingPolicy, count: int, rng: np.random.Generator) -> tuple[Estimate, Estimate]:
    runs, beliefs, _ = _draw(cave, count, rng)
    waits, portal_cells, probabilities = policy.run(beliefs)
    return _captures(cave, runs, waits, portal_cells), Estimate.of(probabilities)


def _shortfall(
    cave: Cave, policy: StoppingPolicy, solution: StoppingSolution, count: int, rng: np.random.Generator
) -> Estimate:
    _, beliefs, rng = _draw(cave, count, rng)
    waits, _, probabilities = policy.run(beliefs)
    return Estimate.of(solution.shortfalls(beliefs, waits, probabilities, rng=rng))
