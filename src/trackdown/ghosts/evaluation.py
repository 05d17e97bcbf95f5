"""Play whole games, and measure hunters."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from trackdown.core.arrays import Floats, Ints, Seed, frozen
from trackdown.core.display.notebook import Tabular, frame
from trackdown.core.errors import InputError
from trackdown.core.numerics.estimates import Estimate
from trackdown.core.numerics.seeding import generator
from trackdown.core.reading import checks
from trackdown.core.running.interrupts import checkpoint, stoppable
from trackdown.core.running.progress import Progress, silent
from trackdown.core.running.threads import parallel_map, spans
from trackdown.ghosts.hunting.hunters import Hunter, HunterLike, hunter_maker
from trackdown.ghosts.own_filter import loaded
from trackdown.ghosts.trackers import FilterLike, Sight, Tracker, tracker_for
from trackdown.ghosts.world.game import Game
from trackdown.ghosts.world.rules import Rules, RulesLike, rules_of

if TYPE_CHECKING:
    from pandas import DataFrame

_GAMES_A_TASK = 25


class _Outcome(NamedTuple):
    score: int
    rounds: int
    capped: bool
    recoveries: int


class _Setup(NamedTuple):
    """What the games of an evaluation share. Files are still names here, so that a worker can load them."""

    rules: Rules
    hunter: HunterLike
    filter: FilterLike | None
    particles: int | None
    sees: bool
    root_seed: int


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Tabular):
    """How a hunter did.

    Attributes
    ----------
    score, rounds : Estimate
        The means over the games, with their 95% intervals.
    capped : int
        How many games reached the cap on rounds.
    recoveries : int
        How often the particles had to begin again.
    rounds_by_game : ndarray of shape (games,)
        The length of each game.
    """

    score: Estimate
    rounds: Estimate
    capped: int
    recoveries: int
    rounds_by_game: Ints
    _outcomes: tuple[_Outcome, ...]
    _setting: dict[str, object]

    def to_frame(self) -> "DataFrame":
        """The games one by one.

        Returns
        -------
        pandas.DataFrame
            A row for each game: its `score`, its `rounds`, whether it was `capped`, and its `recoveries`.
        """
        columns = zip(_Outcome._fields, zip(*self._outcomes, strict=True), strict=True)
        return frame(dict(columns), range(len(self._outcomes)), "game")

    def __repr__(self) -> str:
        rounds = f"{self.rounds.mean:.4g} ± {self.rounds.margin:.2g}"
        figures = f"games={self.rounds.count}, rounds={rounds}, score={self.score.mean:.5g}, capped={self.capped}"
        return f"Evaluation({figures})"

    def rounds_saved(self, other: "Evaluation") -> Estimate:
        """How many rounds fewer than another hunter this one took.

        Parameters
        ----------
        other : Evaluation
            Of as many games under the same rules. The same seed makes the interval narrower.

        Returns
        -------
        Estimate
            The mean difference, game by game.
        """
        if not isinstance(other, Evaluation):
            raise InputError(f"the baseline must be what evaluate returns, not {other!r:.60}")
        for difference, ours in self._setting.items():
            if other._setting[difference] != ours:
                raise InputError(f"the baseline was played with {difference}; evaluate both under the same rules")
        if other.rounds.count != self.rounds.count:
            raise InputError(f"{self.rounds.count} games cannot be paired with {other.rounds.count}; play as many")
        return Estimate.of(other.rounds_by_game - self.rounds_by_game)


def new_game(
    rules: RulesLike, filter: FilterLike | None = None, *, particles: int | None = None, rng: Seed = None
) -> tuple[Game, Tracker]:
    """A game and a tracker for it, each with a random stream of its own.

    Parameters
    ----------
    rules : Rules, Maze or path
        The game. A maze stands for random ghosts in it.
    filter : "exact", "hints", "particles", "joint", a class or "FILE.py:NAME", optional
        By default it is the joint one for two or more dispersing ghosts, and else the exact one.
        `tracker_for` says what a class of your own must do.
    particles : int, optional
        By default there are 300 for each ghost, or 600 joint ones.
    rng : int or numpy.random.Generator, optional
        The seed.

    Returns
    -------
    game : Game
        Before its first round.
    tracker : Tracker
        It has seen no view yet.
    """
    world, agent = generator(rng).spawn(2)
    return Game(rules, rng=world), tracker_for(rules, filter, particles=particles, rng=agent)


def hunt(game: Game, hunter: HunterLike, tracker: Tracker) -> Iterator[Floats]:
    """Play a game out.

    Parameters
    ----------
    game : Game
        Before its first round.
    hunter : "planner", "greedy", callable or "FILE.py:NAME"
        As for `evaluate`.
    tracker : Tracker
        A new one for this game.

    Yields
    ------
    ndarray of shape (ghosts, cells + 1)
        The beliefs before each round, and after the last.
    """
    return _rounds(game, hunter_maker(hunter, game.rules)(), tracker)


def _rounds(game: Game, hunter: Hunter, tracker: Tracker) -> Iterator[Floats]:
    while True:
        yield (beliefs := tracker.update(game.view))
        if game.over:
            return
        game.play(hunter(game.view.hunter, beliefs))


def evaluate(
    rules: RulesLike,
    hunter: HunterLike = "planner",
    *,
    filter: FilterLike | None = None,
    particles: int | None = None,
    sees: bool = False,
    games: int = 100,
    rng: Seed = None,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Measure a hunter over many games.

    Parameters
    ----------
    rules : Rules, Maze or path
        The game. A maze stands for random ghosts in it.
    hunter : "planner", "greedy", callable or "FILE.py:NAME", default "planner"
        Your own is a function from its cell and the beliefs to one of `MOVES`. It may take the rules before those.
        Or it is a class, which is given the rules to make such a function for each game.
    filter : "exact", "hints", "particles", "joint", a class or "FILE.py:NAME", optional
        By default it is the joint one for two or more dispersing ghosts, and else the exact one.
        `tracker_for` says what a class of your own must do.
    particles : int, optional
        By default there are 300 for each ghost, or 600 joint ones.
    sees : bool, default False
        Whether the hunter is told where the ghosts are, and so needs no filter. That shows what not seeing them costs
        it. It is no bound, since the hunter need not make the best use of it.
    games : int, default 100
        How many to play.
    rng : int or numpy.random.Generator, optional
        One seed gives every hunter and filter the same luck, on any `executor`.
    executor : concurrent.futures.Executor, optional
        Plays batches of games in parallel.
    progress : callable, optional
        Is told the stage, the games played and their total.

    Returns
    -------
    Evaluation
    """
    rules = rules_of(rules)
    if sees and (filter is not None or particles is not None):
        raise InputError("a hunter that sees the ghosts has no filter and no particles")
    setup = _Setup(rules, hunter, filter, particles, sees, int(generator(rng).integers(2**63)))
    checks.whole_number(games, "games")

    def batches() -> Iterator[list[_Outcome]]:
        if executor is None:
            return map(_player(setup), spans(games, 1))
        return parallel_map(partial(_play_batch, setup), spans(games, _GAMES_A_TASK), executor)

    def gather() -> list[_Outcome]:
        results: list[_Outcome] = []
        # Only this loop holds the batches. Left to the garbage collector, they could wait on the executor's own thread.
        for part in batches():
            checkpoint()
            results += part
            progress("Hunting", len(results), games)
        return results

    # An executor's tasks cannot be stopped halfway, so Ctrl-C must not wait for them.
    outcomes = gather() if executor is None else stoppable(gather)
    scores, rounds, capped, recoveries = np.array(outcomes).T
    return Evaluation(
        score=Estimate.of(scores),
        rounds=Estimate.of(rounds),
        capped=int(capped.sum()),
        recoveries=int(recoveries.sum()),
        rounds_by_game=frozen(rounds.copy()),
        _outcomes=tuple(outcomes),
        _setting=_setting(rules),
    )


def _setting(rules: Rules) -> dict[str, object]:
    """What two evaluations must share to be of the same game, as messages call it."""
    maze = rules.maze
    return {
        "another maze": maze.grid.points.tobytes(),
        "another kind of ghost": rules.kind,
        "other starting cells": (maze.hunter, maze.ghosts.tolist()),
        "another max_rounds": rules.max_rounds,
    }


def _player(setup: _Setup) -> Callable[[slice], list[_Outcome]]:
    """A function that plays the games of some numbers."""
    new_hunter, filter = hunter_maker(setup.hunter, setup.rules), loaded(setup.filter)

    def play(number: int) -> _Outcome:
        rng = np.random.default_rng([setup.root_seed, number])
        game, tracker = new_game(setup.rules, "exact" if setup.sees else filter, particles=setup.particles, rng=rng)
        for _ in _rounds(game, new_hunter(), Sight(game) if setup.sees else tracker):
            pass
        return _Outcome(game.score, game.rounds, not game.won, tracker.recoveries)

    return lambda numbers: [play(number) for number in range(numbers.start, numbers.stop)]


def _play_batch(setup: _Setup, numbers: slice) -> list[_Outcome]:
    return _player(setup)(numbers)
