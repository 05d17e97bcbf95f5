"""Play games to a user's filter, find the first round at which it is wrong, and name the likely mistake."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import get_args

import numpy as np

from trackdown.core.arrays import Floats, Seed
from trackdown.core.errors import InputError
from trackdown.core.numerics.seeding import generator
from trackdown.core.reading import checks
from trackdown.core.running.progress import Progress, silent
from trackdown.core.running.users_code import UsersCodeError
from trackdown.ghosts.checking.comparison import FORM_MISTAKES, Comparison, Departure, Judge, Runs
from trackdown.ghosts.checking.joint import ExactJoint
from trackdown.ghosts.checking.updates import UPDATE_MISTAKES, Reference
from trackdown.ghosts.evaluation import hunt, new_game
from trackdown.ghosts.hunting.hunters import greedy
from trackdown.ghosts.own_filter import FilterClass, OwnFilter, loaded
from trackdown.ghosts.trackers import default_filter
from trackdown.ghosts.world.game import View
from trackdown.ghosts.world.maze import MOVES
from trackdown.ghosts.world.rules import Rules, RulesLike, rules_of

MAX_STATES = 20_000
_ROUNDS = 50
_RUNS = 24
_RANDOM_MOVES = 0.2
_ROUNDING = 1e-12
_MOST_COUNTED_PARTICLES = 100_000
_INDEPENDENT = "independent ghosts"
_ADVICE = {
    **FORM_MISTAKES,
    **UPDATE_MISTAKES,
    _INDEPENDENT: "Dispersing ghosts avoid each other, so each particle must place all of them, and move them in turn.",
}


@dataclass(frozen=True, eq=False)
class FilterCheck:
    """What `check_filter` found.

    Attributes
    ----------
    departure : Departure or None
        The earliest wrong belief of any game. None if there is none.
    reference : "exact" or "hints"
        The one that was asked for, or else the one that the filter follows for longest.
    likely_mistake, advice : str or None
        The usual mistake that explains the whole of that game, if one does, and how to mend it.
    runs : int
        How often the filter followed each game: once, unless it samples.
    compared : int
        How many beliefs about a free ghost were compared.
    largest_error : float
        The largest difference in the probability of a cell, after averaging over the runs.
    """

    departure: Departure | None
    reference: Reference
    likely_mistake: str | None
    advice: str | None = field(repr=False)
    runs: int
    compared: int
    largest_error: float

    @property
    def passed(self) -> bool:
        """Whether no belief was wrong."""
        return self.departure is None


def check_filter(
    rules: RulesLike,
    filter: FilterClass | str,
    *,
    reference: Reference | None = None,
    particles: int | None = None,
    games: int = 10,
    tolerance: float = 1e-6,
    rng: Seed = None,
    progress: Progress = silent,
) -> FilterCheck:
    """Find the first round at which a filter's belief leaves the exact one.

    A filter that gives other beliefs when it follows a game again is taken to sample. It follows each game 24 times,
    and is wrong only where the mean of those runs is farther off than their spread explains.

    Parameters
    ----------
    rules : Rules, Maze or path
        The game. A maze stands for random ghosts in it.
    filter : class, or "FILE.py:NAME"
        As for `tracker_for`.
    reference : "exact" or "hints", optional
        Only "exact" uses that a free ghost is not on the hunter's cell. By default the filter may follow either.
    particles : int, optional
        Is passed on to the filter. How it spreads them at the start is checked only if this is given.
    games : int, default 10
        How many to follow, for up to 50 rounds each.
    tolerance : float, default 1e-6
        The difference in a probability that counts as rounding.
    rng : int or numpy.random.Generator, optional
        The seed of the games, and of a filter that takes `rng`.
    progress : callable, optional
        Is told the stage, the games followed and their total.

    Returns
    -------
    FilterCheck

    Raises
    ------
    UsersCodeError
        If the filter raises an exception or returns no beliefs, and no belief was wrong.
    """
    rules, make, (games_rng, filters_rng) = rules_of(rules), loaded(filter), generator(rng).spawn(2)
    references = get_args(Reference) if reference is None else (reference,)
    _check_options(rules, references[0], games, tolerance)
    particles = None if particles is None else checks.whole_number(particles, "particles")
    judge = Judge(rules, tolerance, particles, ExactJoint(rules) if default_filter(rules) == "joint" else None)
    follower = _Follower(make, rules, particles, filters_rng)
    findings = [_Findings(each) for each in references]
    for number in range(games):
        runs = follower.follow(_views(rules, games_rng))
        if follower.n_runs > 1 and any(judge.carries_over(runs, each) for each in references):
            raise InputError(
                "the filter does not sample, but begins the same game with other beliefs each time, so it keeps "
                "something from earlier games; set its beliefs anew in __init__, not in the class or in a global"
            )
        for each in findings:
            each.add(runs, judge.compare(runs, each.reference))
        progress("Checking", number + 1, games)

    best = max(findings, key=lambda each: (each.right_rounds, -each.squared_error))
    if best.earliest is None and follower.failure:
        raise follower.failure
    if not best.compared:
        raise InputError("no belief could be compared, since the readings surprised nearly every run; add particles")
    mistake = None
    if best.earliest:
        best, mistake = _diagnosis(judge, findings) or (best, None)
        if mistake is None and follower.has_fixed_seed():
            raise InputError(
                "the filter counts particles, but draws the same ones each time, so its noise cannot be measured; "
                "draw from a parameter called rng, or from an unseeded generator"
            )
    departure = best.earliest and best.earliest[1].departure
    advice = mistake and _ADVICE[mistake]
    return FilterCheck(departure, best.reference, mistake, advice, follower.n_runs, best.compared, best.largest_error)


def _check_options(rules: Rules, reference: object, games: int, tolerance: float) -> None:
    if reference not in get_args(Reference):
        raise InputError(f"unknown reference {reference!r}; choose exact or hints")
    checks.whole_number(games, "games")
    if not (isinstance(tolerance, int | float | np.floating) and 0 < tolerance < 1):
        raise InputError(f"tolerance must be above 0 and below 1, not {tolerance!r}")
    if rules.jail * rules.n_ghosts > MAX_STATES:
        raise InputError(f"to check a filter, cells times ghosts can be at most {MAX_STATES:,}; take a smaller maze")


def _views(rules: Rules, rng: np.random.Generator) -> tuple[View, ...]:
    """A game that the user's filter has no say in. Random moves add what greedy seldom does, such as waiting."""

    def hunter(cell: int, beliefs: Floats) -> int:
        return int(rng.integers(len(MOVES))) if rng.random() < _RANDOM_MOVES else greedy(rules, cell, beliefs)

    game, tracker = new_game(rules, rng=rng)
    return tuple(game.view for _ in islice(hunt(game, hunter, tracker), _ROUNDS))


@dataclass
class _Follower:
    """Runs the filter. A wrong belief often leads to an exception later on, so the first `failure` is only kept."""

    make: FilterClass
    rules: Rules
    particles: int | None
    rng: np.random.Generator
    n_runs: int = 1
    failure: UsersCodeError | None = None
    _last: Floats | None = None

    def follow(self, views: tuple[View, ...]) -> Runs:
        """The filter's runs over a game, as far as all of them got."""
        runs = [list(self._run(views)), list(self._run(views))]
        pairs = zip(*runs, strict=False)
        if not all(np.allclose(one, other, rtol=0, atol=_ROUNDING, equal_nan=True) for one, other in pairs):
            self.n_runs = _RUNS
        runs = runs[: self.n_runs] + [list(self._run(views)) for _ in range(self.n_runs - len(runs))]
        rounds = list(zip(*runs, strict=False))
        if not rounds and self.failure:
            raise self.failure
        self._last = np.array(rounds)
        return Runs(views[: len(rounds)], self._last)

    def _run(self, views: tuple[View, ...]) -> Iterator[Floats]:
        own = OwnFilter(self.make, self.rules, self.particles, self.rng.spawn(1)[0])
        try:
            yield from map(own.unchecked, views)
        except UsersCodeError as error:
            self.failure = self.failure or error

    def has_fixed_seed(self) -> bool:
        """Whether its runs are all alike, though every probability is a count out of one number of particles."""
        if self.n_runs > 1 or self._last is None or not np.isfinite(self._last).all():
            return False
        shares = np.unique(self._last.round(12))
        totals = np.arange(2, _MOST_COUNTED_PARTICLES + 1)
        for share in shares:
            totals = totals[np.abs(share * totals - np.round(share * totals)) < 1e-6]
        return len(shares) > 5 and len(totals) > 0


@dataclass
class _Findings:
    """The comparisons with one reference. Only the game with the earliest departure is kept."""

    reference: Reference
    earliest: tuple[Runs, Comparison] | None = None
    compared: int = 0
    largest_error: float = 0.0
    squared_error: float = 0.0

    @property
    def right_rounds(self) -> int:
        departure = self.earliest and self.earliest[1].departure
        return departure.round if departure else _ROUNDS

    def add(self, runs: Runs, comparison: Comparison) -> None:
        self.compared += comparison.compared
        self.largest_error = max(self.largest_error, comparison.largest_error)
        self.squared_error += comparison.squared_error
        if comparison.departure and comparison.departure.round < self.right_rounds:
            self.earliest = runs, comparison


def _diagnosis(judge: Judge, findings: list[_Findings]) -> tuple[_Findings, str] | None:
    """The reference and the mistake that together fit best, of those that leave no belief of the game unexplained."""
    fits = []
    for each in findings:
        assert each.earliest is not None
        runs, comparison = each.earliest
        if comparison.form_mistake:
            fits.append((comparison.squared_error, each, comparison.form_mistake))
            continue
        if judge.joint:
            trials = {_INDEPENDENT: replace(judge, joint=None).compare(runs, each.reference)}
        else:
            trials = {mistake: judge.compare(runs, each.reference, mistake) for mistake in UPDATE_MISTAKES}
        for mistake, trial in trials.items():
            # A mistake in the update can end in a belief that is none, such as 0 / 0.
            if trial.departure is None or trial.form_mistake:
                fits.append((trial.squared_error, each, mistake))
    return min(fits, key=lambda fit: fit[0])[1:] if fits else None
