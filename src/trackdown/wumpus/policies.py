"""The policies for a cave, and the cache that keeps the best one."""

import logging
from typing import Literal, TypeAlias, get_args

import numpy as np

from trackdown.core.arrays import Floats
from trackdown.core.errors import InputError
from trackdown.core.running.progress import Progress, silent
from trackdown.core.running.threads import spans
from trackdown.core.storage.files import cache_folder
from trackdown.pomdp import StoppingPolicy, StoppingProblem, StoppingSolution, ThresholdPolicy, solve_stopping
from trackdown.wumpus.cave import Cave
from trackdown.wumpus.environments import CaveLike, cave_of
from trackdown.wumpus.model import stopping_problem

PolicyName: TypeAlias = Literal["optimal", "threshold", "at-once"]

# With 0, an agent need not wait at all, however poor its portal is.
THRESHOLDS = np.append(np.linspace(0.005, 0.995, 100), 0.0)

_log = logging.getLogger(__name__)
# Raise this when the solver improves, so that users' caches are rebuilt.
_SOLVER_REVISION = 4


def solve(cave: CaveLike, *, progress: Progress = silent) -> StoppingSolution:
    """The best policy for a cave, with its bound: from the cache, or computed and then cached.

    The cache is the folder ``TRACKDOWN_CACHE``, or else the user's cache folder.

    Returns
    -------
    StoppingSolution
        Its beliefs are over the states of ``stopping_problem(cave).hmm``.
    """
    return _cached_solution(cave_of(cave), progress, tight_bound=True)


def _cached_solution(cave: Cave, progress: Progress, *, tight_bound: bool) -> StoppingSolution:
    """Playing needs no bound. A solution that was cached without one is replaced when the bound is wanted."""
    problem = _problem_to_solve(cave)
    folder = cache_folder()
    path = folder / f"wumpus-{_SOLVER_REVISION}-{problem.fingerprint}.npz"
    try:
        if path.exists():
            solution = StoppingSolution.load(path, problem)
            if solution.bound.gap < np.inf or not tight_bound:
                return solution
    except (InputError, OSError) as error:
        _log.warning("Computing the policy again, because of its cache: %s", error)
    _log.info("Computing the %s for this cave, on first use only", "policy and its bound" if tight_bound else "policy")
    solution = solve_stopping(problem, tight_bound=tight_bound, progress=progress)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        solution.save(path)
    except (InputError, OSError) as error:
        _log.warning("The policy is not cached; set TRACKDOWN_CACHE to a folder you can write to: %s", error)
    return solution


def quick_policy(cave: Cave) -> StoppingPolicy:
    """A policy within a few thousandths of the best, for a cave that may soon be replaced. It is not cached."""
    return solve_stopping(_problem_to_solve(cave), effort=0.1, tight_bound=False).policy


def _problem_to_solve(cave: Cave) -> StoppingProblem:
    # Two exact squares in a row give the whole state, and then no other sensor adds anything.
    tracked = "tracker" in cave.sensors and cave.readings > 1
    return stopping_problem(cave.but(sensors=["tracker"]) if tracked else cave)


def policy_for(
    cave: CaveLike, name: PolicyName = "optimal", *, threshold: float | None = None, progress: Progress = silent
) -> StoppingPolicy:
    """A policy for a cave, by name.

    Parameters
    ----------
    name
        "optimal" is that of `solve`. "threshold" opens the portal as soon as its probability reaches `threshold`, by
        default the best one for the cave. "at-once" takes the first chance.

    Returns
    -------
    StoppingPolicy
    """
    check_choice(name, threshold)
    cave = cave_of(cave)
    match name:
        case "optimal":
            return _cached_solution(cave, progress, tight_bound=False).policy
        case "threshold":
            return ThresholdPolicy(stopping_problem(cave), best_threshold(cave)[0] if threshold is None else threshold)
        case "at-once":
            return ThresholdPolicy(stopping_problem(cave))


def check_choice(name: PolicyName, threshold: float | None) -> None:
    """Refuse what `policy_for` cannot take."""
    if name not in get_args(PolicyName):
        raise InputError(f"unknown policy {name!r}; choose from {', '.join(get_args(PolicyName))}")
    if threshold is not None and (name != "threshold" or not 0 <= threshold <= 1):
        raise InputError("`threshold` must be from 0 to 1, and goes only with the `policy` 'threshold'")


def best_threshold(cave: Cave, runs: int = 20_000, seed: int = 0) -> tuple[float, float]:
    """The best of `THRESHOLDS` on runs of their own, and its expected score on those."""
    problem = stopping_problem(cave)
    rng = np.random.default_rng(seed)
    totals = np.zeros(len(THRESHOLDS))
    for batch in spans(runs, problem.batch_size):
        beliefs = problem.sample_beliefs(batch.stop - batch.start, rng)
        portal_chances = np.array([problem.best_stops(each)[1] for each in beliefs])
        totals += threshold_totals(cave, portal_chances, portal_chances)
    return float(THRESHOLDS[totals.argmax()]), float(totals.max() / runs)


def threshold_totals(cave: Cave, believed: Floats, true: Floats) -> Floats:
    """What each of `THRESHOLDS` scores in all, given the (chances, runs) probabilities of an agent's best portals.

    The agent stops by the `believed` ones, and wins by the `true` ones.
    """
    scores = cave.score(true, np.arange(cave.chances)[:, None])[:, :, None]
    earned = np.broadcast_to(scores[-1], (true.shape[1], len(THRESHOLDS)))
    for chance in reversed(range(cave.chances - 1)):
        earned = np.where(believed[chance, :, None] >= THRESHOLDS, scores[chance], earned)
    totals: Floats = earned.sum(axis=0)
    return totals
