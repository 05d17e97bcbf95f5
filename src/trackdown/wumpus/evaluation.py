"""Measure a policy on simulated runs."""

from concurrent.futures import Executor
from functools import partial
from math import hypot
from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Bools, Floats, Ints, Seed
from trackdown.core.errors import InputError
from trackdown.core.numerics.estimates import Estimate
from trackdown.core.numerics.seeding import in_batches
from trackdown.core.reading import checks
from trackdown.core.running.progress import Progress, silent
from trackdown.core.running.users_code import UsersFunction
from trackdown.pomdp import Bound, StoppingPolicy, StoppingSolution
from trackdown.wumpus.cave import Cave
from trackdown.wumpus.coaching.blunders import Blunder
from trackdown.wumpus.coaching.grades import steps_of
from trackdown.wumpus.coaching.losses import judge
from trackdown.wumpus.coaching.trial import MOST_BLUNDERS, play_run, worst_decisions
from trackdown.wumpus.coaching.users_code import Caller
from trackdown.wumpus.environments import CaveLike, Environment, cave_of, environment_of
from trackdown.wumpus.grading.ratings import Outcomes, count_outcomes
from trackdown.wumpus.model import stopping_problem
from trackdown.wumpus.policies import solve
from trackdown.wumpus.results import AgentEvaluation, Evaluation
from trackdown.wumpus.simulator import Runs, simulate

_POLICY_RUNS = 20_000
_AGENT_RUNS = 2000
# The control variate looks ahead at every chance, which costs as much as dozens of runs.
_CONTROLLED_RUNS = 2000
_MANY_RUNS = 30


class _Tally(NamedTuple):
    """Some runs' captures and scores: as they fell, and by the exact probabilities of their portals."""

    captures: Estimate = Estimate()
    scores: Estimate = Estimate()
    portal_chances: Estimate = Estimate()
    expected_scores: Estimate = Estimate()

    @classmethod
    def of(
        cls, cave: Cave, runs: Runs, waits: Ints, cells: Ints, portal_chances: Floats, opened: Bools | bool = True
    ) -> "_Tally":
        caught = runs.cells[np.arange(len(waits)), cave.readings + waits] == cells
        scores = cave.score(caught, waits, opened=opened) if cave.waiting_cost else caught
        samples = caught, scores, portal_chances, cave.score(portal_chances, waits, opened=opened)
        return cls(*map(Estimate.of, samples))

    def plus(self, other: "_Tally") -> "_Tally":
        return _Tally(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))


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
    tally = _Tally()
    batch_size = stopping_problem(cave).batch_size
    for batch in in_batches(partial(_play, cave, policy or solution.policy), runs, batch_size, rng, executor):
        tally = tally.plus(batch)
        progress("Playing", tally.captures.count, runs)

    if policy is None:
        # The solver has measured its own policy's shortfall, on the runs of its bound.
        shortfall = Estimate(runs, solution.bound.mean_gap, binary=False)
    else:
        measure = partial(_shortfall, cave, policy, solution)
        shortfall = sum(in_batches(measure, min(runs, _CONTROLLED_RUNS), batch_size, rng), Estimate())
    return _evaluation(cave, tally, shortfall, solution.bound)


def _evaluation(cave: Cave, tally: _Tally, shortfall: Estimate, bound: Bound) -> Evaluation:
    score = _expected_score(cave, tally.expected_scores, shortfall, bound)
    rate = tally.portal_chances if cave.waiting_cost else score
    return Evaluation(tally.captures, rate, bound, tally.scores, score, cave.waiting_cost)


def _expected_score(cave: Cave, plain: Estimate, shortfall: Estimate, bound: Bound) -> Estimate:
    """The more precise of two unbiased estimates: the runs' mean expected score, and the bound less the shortfall."""
    error = hypot(bound.standard_error, shortfall.standard_error)
    # A few runs can agree by luck, so only many may speak against the control variate.
    if error == np.inf or (plain.count >= _MANY_RUNS and plain.standard_error < error):
        return plain
    mean = min(max(bound.mean - shortfall.mean, cave.score(0, cave.chances)), 1)
    return Estimate(plain.count, mean, error**2 * plain.count * (plain.count - 1), binary=False)


def _evaluate_agent(game: Environment, agent: Caller, total: int, rng: Seed, progress: Progress) -> AgentEvaluation:
    cave = game.cave
    solution = solve(cave, progress=progress)
    tally = best = _Tally()
    shortfall = square_loss = moment_loss = Estimate()
    counts = np.zeros((2, cave.chances + 1))
    blunders: list[Blunder] = []
    for runs, beliefs, stream in in_batches(partial(_draw, cave), total, stopping_problem(cave).batch_size, rng):
        waits, portals = [], []
        for run in range(len(runs.cells)):
            progress("Playing", tally.captures.count + run, total)
            chance, portal = play_run(cave, agent, runs, run, tally.captures.count + run)
            waits.append(chance)
            portals.append(portal)
        judged = judge(cave, solution.policy, beliefs, waits, portals)
        taken, opened = np.array(waits), np.array([portal is not None for portal in portals])
        tally = tally.plus(_Tally.of(cave, runs, taken, judged.portal_cells, judged.portal_chances, opened))
        best_ends = judged.best_waits, np.arange(len(waits))
        best = best.plus(_Tally.of(cave, runs, judged.best_waits, judged.best_cells[best_ends], judged.now[best_ends]))
        counts += count_outcomes(judged.portal_chances, taken + ~opened, cave.chances)
        rewards = cave.score(judged.portal_chances, 0, opened=opened)
        shortfall += Estimate.of(solution.shortfalls(beliefs, taken, rewards, rng=stream))
        square_loss += Estimate.of(judged.square_losses)
        moment_loss += Estimate.of(judged.moment_losses.sum(axis=0))
        blunders += worst_decisions(cave, runs, waits, portals, judged)
        blunders = sorted(blunders, key=lambda each: -each.loss)[:MOST_BLUNDERS]
    result = _evaluation(cave, tally, shortfall, solution.bound)
    return AgentEvaluation(
        **vars(result),
        best_capture_rate=best.captures,
        best_score=best.scores,
        square_loss=square_loss,
        moment_loss=moment_loss,
        points=game.points(result.expected_score.mean),
        steps=steps_of(game, Outcomes.of(counts, cave.waiting_cost), result.expected_score),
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


def _play(cave: Cave, policy: StoppingPolicy, count: int, rng: np.random.Generator) -> _Tally:
    runs, beliefs, _ = _draw(cave, count, rng)
    return _Tally.of(cave, runs, *policy.run(beliefs))


def _shortfall(
    cave: Cave, policy: StoppingPolicy, solution: StoppingSolution, count: int, rng: np.random.Generator
) -> Estimate:
    _, beliefs, rng = _draw(cave, count, rng)
    waits, _, probabilities = policy.run(beliefs)
    return Estimate.of(solution.shortfalls(beliefs, waits, probabilities, rng=rng))
