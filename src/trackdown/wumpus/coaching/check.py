"""Compare a user's forecast with the exact one, and name the mistake behind the difference.

Each known mistake moves the forecasts in its own way. One is named if its variants, with weights from non-negative
least squares, account for most of the squared difference. So it is found even if it was made a little otherwise.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from trackdown.core.arrays import Floats, Seed
from trackdown.core.display.notebook import Tabular, frame
from trackdown.core.reading import checks
from trackdown.core.running.progress import Progress, silent
from trackdown.core.running.users_code import UsersFunction
from trackdown.wumpus.cave import Cave
from trackdown.wumpus.coaching.mistakes import (
    ANOTHER_START,
    NOT_NORMALISED,
    SWAPPED_AXES,
    Forecaster,
    advice_on,
    mistaken,
    other_starts,
)
from trackdown.wumpus.coaching.users_code import AgentError, Caller
from trackdown.wumpus.environments import CaveLike, cave_of
from trackdown.wumpus.percepts import Percept
from trackdown.wumpus.simulator import simulate

if TYPE_CHECKING:
    from pandas import DataFrame

# A mistake is named if it leaves at most this share of the squared difference that there is without it.
_UNEXPLAINED = 0.15
_SHORT_LENGTHS = 3
# Probabilities that were rounded for printing add up to within this of 1.
_ROUNDED_TOTAL = 0.02


@dataclass(frozen=True, eq=False)
class Difference:
    """A percept, with the user's `forecast` and the `exact` one, both with a row for each y."""

    percept: Percept
    forecast: Floats
    exact: Floats

    @property
    def error(self) -> float:
        """The largest difference in the probability of one square. A square that a table lacks has 0 in it."""
        shape = np.maximum(self.forecast.shape, self.exact.shape)
        forecast, exact = (
            np.pad(each, [(0, more) for more in shape - each.shape]) for each in (self.forecast, self.exact)
        )
        return float(np.abs(forecast - exact).max())

    def __repr__(self) -> str:
        return f"Difference({self.percept!r}, error={self.error:.3g})"


@dataclass(frozen=True, eq=False)
class Check(Tabular):
    """How a forecast compares with the exact one.

    Attributes
    ----------
    percepts
        How many were compared.
    largest_error, largest_error_in_play
        The largest difference in one square's probability: on any percept, and on those as long as a server's.
    shortest : Difference or None
        The shortest percept found on which they differ by more than the tolerance.
    mistakes
        The names of those that account for the difference, the weightiest first.
    other_start
        Whether the forecast is exact for another start than ours. It is then compared on that one.
    """

    percepts: int
    largest_error: float
    largest_error_in_play: float
    shortest: Difference | None
    mistakes: tuple[str, ...]
    other_start: bool

    @property
    def likely_mistake(self) -> str | None:
        """The first of `mistakes`, or None if the forecast is right or no known mistake fits."""
        return self.mistakes[0] if self.mistakes else None

    @property
    def advice(self) -> dict[str, str]:
        """How to mend each of `mistakes`."""
        return {name: advice_on(name, self.shortest.percept.cave) for name in self.mistakes} if self.shortest else {}

    def to_frame(self) -> "DataFrame":
        """Both forecasts for the `shortest` percept, with a row for each square. It is empty if they never differ."""
        if self.shortest is None:
            return frame({"forecast": [], "exact": []}, [], "square")
        forecast, exact = self.shortest.forecast, self.shortest.exact
        squares = [(x, y) for y, x in np.ndindex(exact.shape)]
        given = {(x, y): value for (y, x), value in np.ndenumerate(forecast)}
        return frame(
            {"forecast": [given.get(each, 0.0) for each in squares], "exact": exact.ravel()}, squares, "square"
        )

    def __repr__(self) -> str:
        return f"Check(largest_error={self.largest_error:.3g}, likely_mistake={self.likely_mistake!r})"


def check(
    cave: CaveLike,
    forecast: UsersFunction,
    *,
    runs: int = 40,
    tolerance: float = 1e-6,
    rng: Seed = 0,
    progress: Progress = silent,
) -> Check:
    """Compare a function's forecasts of the Wumpus's next square with the exact ones.

    Parameters
    ----------
    forecast
        Takes a percept as the server writes it, and returns (height, width) probabilities.
    runs
        Each gives one percept as long as a server's, and a few that are shorter, on which a mistake is easier to see.
        If the function fails on a short one, it gets no more of that length.
    tolerance
        The difference in a square's probability that counts as rounding. Forecasts that are given to two or more
        decimals are allowed their last digit.

    Returns
    -------
    Check

    Raises
    ------
    AgentError
        If the function fails on a percept that a server could send.
    """
    cave = cave_of(cave)
    checks.positive(tolerance, "tolerance")
    percepts, answers = _ask_all(Caller(forecast, "forecast"), _percepts(cave, runs, rng), progress)
    tolerance = max(tolerance, _rounding_of(answers))

    def forecasts_of(forecaster: Forecaster) -> Floats:
        return np.array([forecaster(percept.readings) for percept in percepts])

    ours = Forecaster.exact(cave)
    by_start = list(map(forecasts_of, [ours, *other_starts(ours)]))
    compared = [list(map(Difference, percepts, answers, each)) for each in by_start]
    start = next((k for k, each in enumerate(compared) if max(one.error for one in each) <= tolerance), 0)
    differences = compared[start]
    wrong = [each for each in differences if each.error > tolerance]
    return Check(
        percepts=len(percepts),
        largest_error=max(each.error for each in differences),
        largest_error_in_play=max(each.error for each in differences if len(each.percept.readings) >= cave.readings),
        shortest=min(wrong, key=lambda each: (len(each.percept.readings), -each.error), default=None),
        mistakes=_diagnose(answers, by_start, ours, forecasts_of, tolerance) if wrong else (),
        other_start=start > 0,
    )


def _percepts(cave: Cave, runs: int, rng: Seed) -> list[Percept]:
    """A server's percepts first, then each run's first few readings, and then its readings up to some other step."""
    drawn = list(simulate(cave, checks.whole_number(runs, "runs"), rng=rng).readings)
    percepts = [Percept.of_run(cave, rows, run % cave.chances) for run, rows in enumerate(drawn)]
    middling = range(_SHORT_LENGTHS + 1, cave.readings)
    for run, rows in enumerate(drawn):
        lengths = [*range(1, min(_SHORT_LENGTHS + 1, cave.readings)), *middling[run % max(len(middling), 1) :][:1]]
        percepts += [Percept(cave, rows[:length], cave.chances) for length in lengths]
    return percepts


def _ask_all(caller: Caller, percepts: list[Percept], progress: Progress) -> tuple[list[Percept], list[Floats]]:
    """The percepts that got an answer, and the answers. Each is a run of its own to a function that keeps state."""
    answered, answers, failed_lengths = [], [], set()
    for number, percept in enumerate(percepts):
        progress("Asking", number, len(percepts))
        if len(percept.readings) in failed_lengths:
            continue
        try:
            answers.append(_ask(caller, percept, number))
            answered.append(percept)
        except AgentError:
            if len(percept.readings) >= percept.cave.readings:
                raise
            failed_lengths.add(len(percept.readings))
    return answered, answers


def _ask(caller: Caller, percept: Percept, run: int) -> Floats:
    answer, shape = caller(percept, run), (percept.cave.height, percept.cave.width)
    try:
        table = np.array(answer, dtype=np.float64)
    except (TypeError, ValueError):
        table = np.empty(0)
    if table.shape not in (shape, shape[::-1]) or not np.isfinite(table).all():
        raise caller.nonsense(percept, answer, "{} rows of {} probabilities".format(*shape))
    return table


def _rounding_of(answers: list[Floats]) -> float:
    """The most that they can be off, if they were all rounded to a few decimals."""
    numbers = np.concatenate([each.ravel() for each in answers])
    decimals = (each for each in range(2, 7) if np.abs(numbers.round(each) - numbers).max() < 1e-12)
    return 0.5001 * 0.1 ** next(decimals, 12)


def _diagnose(
    answers: list[Floats],
    by_start: list[Floats],
    ours: Forecaster,
    forecasts_of: Callable[[Forecaster], Floats],
    tolerance: float,
) -> tuple[str, ...]:
    exact = by_start[0]
    # These two show at a glance. They are undone, so that they hide no others.
    is_swapped = any(each.shape != exact.shape[1:] for each in answers)
    given = np.array([each if each.shape == exact.shape[1:] else each.T for each in answers])
    totals = given.sum(axis=(1, 2), keepdims=True)
    is_unnormalised = np.abs(totals - 1).max() > max(_ROUNDED_TOTAL, tolerance * given[0].size)
    given = given / np.where(totals > 0, totals, 1)

    found = []
    if min(np.abs(given - each).max() for each in by_start) > tolerance:
        effects = {name: [forecasts_of(each) - exact for each in ways] for name, ways in mistaken(ours).items()}
        found = _explain(given - exact, effects, [each - exact for each in by_start[1:]])
    return (*[SWAPPED_AXES] * is_swapped, *found, *[NOT_NORMALISED] * bool(is_unnormalised))


def _explain(difference: Floats, effects: dict[str, list[Floats]], start_effects: list[Floats]) -> list[str]:
    """The one or two mistakes whose effects account for a difference. Any start is allowed beside them."""
    from scipy.optimize import nnls

    def left_by(names: list[str]) -> float:
        columns = np.array([*start_effects, *(each for name in names for each in effects[name])])
        weights = nnls(columns.reshape(len(columns), -1).T, difference.ravel(), maxiter=100 * len(columns))[0]
        return float(np.square(difference - np.tensordot(weights, columns, 1)).sum())

    total, by_start = float(np.square(difference).sum()), left_by([])
    first = min(effects, key=lambda name: left_by([name]))
    second = min(effects, key=lambda name: left_by([first, name]))
    by_first, by_both = left_by([first]), left_by([first, second])
    if by_first > 1e-9 * total and by_both < _UNEXPLAINED * by_first:
        return [first, second]
    if by_first < _UNEXPLAINED * by_start:
        return [first]
    if by_both < _UNEXPLAINED * by_start:
        return [first, second]
    return [ANOTHER_START] if by_start < _UNEXPLAINED * total else []
