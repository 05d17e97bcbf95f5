"""Play whole games, and measure hunters."""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from trackdown.core.arrays import Floats, Ints, Seed
from trackdown.core.errors import InputError
from trackdown.core.numerics.estimates import Estimate
from trackdown.core.numerics.seeding import generator
from trackdown.core.reading import checks
from trackdown.core.running.interrupts import checkpoint, stoppable
from trackdown.core.running.progress import Progress, silent
from trackdown.core.running.threads import parallel_map, spans
from trackdown.ghosts.game import Game
from trackdown.ghosts.hunters import Hunter, HunterName, check_hunter, hunter_for
from trackdown.ghosts.rules import Rules, rules_of
from trackdown.ghosts.trackers import FilterName, Tracker, tracker_for

_GAMES_A_TASK = 25
_Outcome = tuple[int, int, bool, int]


@dataclass(frozen=True, eq=False)
class Evaluation:
    """How a hunter did. `capped` games reached the cap on rounds; `recoveries` counts the particles' restarts."""

    score: Estimate
    rounds: Estimate
    capped: int
    recoveries: int
    rounds_by_game: Ints = field(repr=False)

    def rounds_saved(self, other: "Evaluation") -> Estimate:
        """How many rounds fewer than `other` this took, game by game on the same seeds."""
        if other.rounds.count != self.rounds.count:
            raise InputError(f"{self.rounds.count} games cannot be paired with {other.rounds.count}; play as many")
        return Estimate.of(other.rounds_by_game - self.rounds_by_game)


def new_game(
    rules: Rules, filter: FilterName | None = None, *, particles: int | None = None, rng: Seed = None
) -> tuple[Game, Tracker]:
    """A game and a tracker for it, each with a random stream of its own."""
    world, agent = generator(rng).spawn(2)
    return Game(rules, rng=world), tracker_for(rules, filter, particles=particles, rng=agent)


def hunt(game: Game, hunter: Hunter, tracker: Tracker) -> Iterator[Floats]:
    """Play a game out, and yield the beliefs before each round and after the last."""
    check_hunter(hunter, game.rules)
    while True:
        yield (beliefs := tracker.update(game.view))
        if game.over:
            return
        game.play(hunter(game.view.hunter, beliefs))


def evaluate(
    rules: Rules,
    hunter: HunterName | Hunter = "planner",
    *,
    filter: FilterName | None = None,
    particles: int | None = None,
    games: int = 100,
    rng: Seed = None,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Play `games` games. One seed gives every hunter and filter the same luck, on any `executor`.

    The default `filter` is the joint one for dispersing ghosts, and else the exact one.
    """
    rules = rules_of(rules)
    play = partial(_play, rules, filter, particles, int(generator(rng).integers(2**63)))
    checks.whole_number(games, "games")
    if executor is None:
        parts: Iterator[list[_Outcome]] = map(partial(play, _hunter(rules, hunter)), spans(games, 1))
    else:
        parts = parallel_map(partial(play, hunter), spans(games, _GAMES_A_TASK), executor)

    def gather() -> list[_Outcome]:
        results: list[_Outcome] = []
        for part in parts:
            checkpoint()
            results += part
            progress("Hunting", len(results), games)
        return results

    # An executor's tasks cannot be stopped halfway, so Ctrl-C must not wait for them.
    scores, rounds, capped, recoveries = np.array(gather() if executor is None else stoppable(gather)).T
    return Evaluation(Estimate.of(scores), Estimate.of(rounds), int(capped.sum()), int(recoveries.sum()), rounds)


def _hunter(rules: Rules, hunter: HunterName | Hunter) -> Hunter:
    return hunter_for(rules, hunter) if isinstance(hunter, str) else hunter


def _play(
    rules: Rules,
    filter: FilterName | None,
    particles: int | None,
    root: int,
    hunter: HunterName | Hunter,
    numbers: slice,
) -> list[_Outcome]:
    player, outcomes = _hunter(rules, hunter), []
    for number in range(numbers.start, numbers.stop):
        game, tracker = new_game(rules, filter, particles=particles, rng=np.random.default_rng([root, number]))
        for _ in hunt(game, player, tracker):
            pass
        outcomes.append((game.score, game.rounds, not game.won, tracker.recoveries))
    return outcomes
