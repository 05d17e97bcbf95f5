"""Propose a points table that tells the rungs of a ladder apart, and try the present one on them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import TYPE_CHECKING

import numpy as np

from trackdown.core.arrays import Floats, Seed
from trackdown.core.display.notebook import Tabular, frame
from trackdown.core.errors import InputError
from trackdown.core.numerics.seeding import generator
from trackdown.core.reading import checks
from trackdown.core.running.progress import Progress, silent
from trackdown.wumpus.cave import Cave
from trackdown.wumpus.cave_files import PointsTable, as_points_table, points_as_toml
from trackdown.wumpus.environments import RATED_RUNS, CaveLike, environment_of
from trackdown.wumpus.grading.ladder import GUESS, OPTIMUM, THRESHOLD, Rung, ladder
from trackdown.wumpus.grading.ratings import reach_probabilities
from trackdown.wumpus.model import stopping_problem
from trackdown.wumpus.policies import quick_policy

if TYPE_CHECKING:
    from pandas import DataFrame

# A step tells two agents apart if one passes it at least so surely, and the other at most so often.
SURELY, SELDOM = 0.95, 0.10
MOST_RUNS = 1_000_000

_RATINGS = np.arange(1, RATED_RUNS + 1) / RATED_RUNS
# A proposed step is a multiple of 0.005.
_ROUND = slice(4, None, 5)
_FULL_MARKS = 100
_SAMPLES = 2000, 20_000
# In steps times states, for each agent.
_WORK = 1e8


@dataclass(frozen=True)
class GradeStep:
    """A step of a points table. `passing` has the probability that each rung, by name, reaches its `rating`."""

    rating: float
    points: float
    passing: MappingProxyType[str, float]


@dataclass(frozen=True, eq=False)
class Grades(Tabular):
    """How a ladder of agents fares under a cave's points table, and under a proposed one.

    Attributes
    ----------
    runs
        How many runs each agent plays. Its rating is its best mean score over 1,000 of them in a row.
    rungs : tuple of Rung
        The agents, the best first.
    present, proposed : tuple of GradeStep
        The steps, from the lowest. `present` is empty for a cave without a table, and `proposed` for one in which no
        agent can be told from a guess.
    alike
        The groups of rungs, by name, in which no two can be told apart. A step does that if one passes it with at
        least 95%, and the other with at most 10%.
    """

    cave: Cave
    runs: int
    rungs: tuple[Rung, ...]
    present: tuple[GradeStep, ...]
    proposed: tuple[GradeStep, ...]
    alike: tuple[tuple[str, ...], ...]

    def to_toml(self) -> str:
        """The proposed table, to paste at the end of the cave file."""
        return points_as_toml(tuple((step.rating, step.points) for step in self.proposed))

    def to_frame(self) -> "DataFrame":
        """A row for each rung, with its score and its probability of passing each step of either table."""
        names = [rung.name for rung in self.rungs]
        columns = {
            "score": [rung.score.mean for rung in self.rungs],
            "margin": [rung.score.margin for rung in self.rungs],
        }
        for table, steps in ("present", self.present), ("proposed", self.proposed):
            columns |= {f"{table} {step.rating:g}": [step.passing[name] for name in names] for step in steps}
        return frame(columns, names, "agent")

    def __repr__(self) -> str:
        return f"Grades({len(self.rungs)} rungs, proposed={ {step.rating: step.points for step in self.proposed} })"


def grades(
    cave: CaveLike, *, runs: int = 5000, samples: int | None = None, rng: Seed = 0, progress: Progress = silent
) -> Grades:
    """Measure a ladder of typical agents in a cave, and propose a points table that tells them apart.

    Parameters
    ----------
    cave
        A `Cave`, an `Environment`, an environment's name or a cave file's path.
    runs
        How many runs a student's agent plays, from 1,000 to 1,000,000. More runs give it more windows to be lucky in.
    samples
        The simulated runs that measure each agent's score. By default 20,000, and down to 2,000 in large caves.

    Returns
    -------
    Grades
    """
    game, rng = environment_of(cave), generator(rng)
    if not RATED_RUNS <= checks.whole_number(runs, "runs") <= MOST_RUNS:
        raise InputError(f"runs must be from {RATED_RUNS:,}, which a rating needs, to {MOST_RUNS:,}")
    if samples is None:
        samples = int(np.clip(_WORK / game.cave.steps / stopping_problem(game.cave).hmm.n_states, *_SAMPLES).round(-3))
    checks.whole_number(samples, "samples", least=100)
    progress("Planning", 0, 1)
    rungs = ladder(game.cave, quick_policy(game.cave), samples, rng, progress)
    names = [rung.name for rung in rungs]

    def passing(ratings: Sequence[float] | Floats) -> Floats:
        return np.array([reach_probabilities(rung._outcomes, ratings, runs) for rung in rungs])

    def steps(table: PointsTable) -> tuple[GradeStep, ...]:
        columns = passing([rating for rating, _ in table]).T.tolist()
        by_name = (MappingProxyType(dict(zip(names, column, strict=True))) for column in columns)
        return tuple(GradeStep(*step, each) for step, each in zip(table, by_name, strict=True))

    probabilities = passing(_RATINGS)
    ratings = sorted(_RATINGS[_ROUND][list(_proposed_steps(names, probabilities[:, _ROUND]))].tolist())
    proposed = _with_points(ratings, (game.grades and game.grades[-1][1]) or _FULL_MARKS)
    return Grades(game.cave, runs, rungs, steps(game.grades), steps(proposed), tuple(_alike(names, probabilities)))


def _are_apart(better: Floats, worse: Floats) -> bool:
    return bool(((better >= SURELY) & (worse <= SELDOM)).any())


def _proposed_steps(names: list[str], probabilities: Floats) -> Iterator[int]:
    """Columns of the (rungs, ratings) table, from the top.

    Each step is made for the best rung that seldom passes the one above.
    """
    optimum, threshold, guess = (names.index(each) for each in (OPTIMUM, THRESHOLD, GUESS))
    # Full marks must not be a matter of luck for a right filter with a good threshold.
    rung = optimum if _are_apart(probabilities[optimum], probabilities[threshold]) else threshold
    while _are_apart(probabilities[rung], probabilities[guess]):
        step = _clearest_step(probabilities, rung)
        yield step
        rung = int(np.argmax(probabilities[:, step] <= SELDOM))


def _clearest_step(probabilities: Floats, rung: int) -> int:
    """The highest that a rung surely passes; or a lower one, if that leaves less to luck and lets no more through."""
    highest = np.flatnonzero(probabilities[rung] >= SURELY)[-1]
    # Whether a rung passes seldom, less often than not, or mostly.
    fortunes = np.digitize(probabilities[:, : highest + 1], [SELDOM, 0.5], right=True)
    candidates = np.flatnonzero((fortunes == fortunes[:, -1:]).all(axis=0))[::-1]
    luck = np.minimum(probabilities, 1 - probabilities)[:, candidates].sum(axis=0)
    return int(candidates[luck.round(2).argmin()])


def _with_points(ratings: list[float], full_marks: float) -> PointsTable:
    """Even steps up to `full_marks`, in whole points if there are enough."""
    shares = [full_marks * step / len(ratings) for step in range(1, len(ratings))]
    points = [round(each) if full_marks >= 2 * len(ratings) else float(f"{each:.3g}") for each in shares]
    return as_points_table(list(zip(ratings, [*points, full_marks], strict=False)))


def _alike(names: list[str], probabilities: Floats) -> Iterator[tuple[str, ...]]:
    """The longest stretches of the ladder in which no two rungs are apart."""
    last_end = 0
    for start in range(len(names)):
        end = start + 1
        while end < len(names) and not any(_are_apart(each, probabilities[end]) for each in probabilities[start:end]):
            end += 1
        if end > max(last_end, start + 1):
            yield tuple(names[start:end])
        last_end = max(last_end, end)
