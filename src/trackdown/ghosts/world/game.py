"""One game, round by round."""

from dataclasses import dataclass, field

import numpy as np

from trackdown.core.arrays import Seed
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.numerics.seeding import generator
from trackdown.ghosts.world.maze import MOVES
from trackdown.ghosts.world.rules import RulesLike, mechanics_of, rules_of

_MOVE_NAMES = Labels("move", len(MOVES), MOVES)
_CAPTURE_POINTS = 200


@dataclass(frozen=True)
class View:
    """All that the rules show the hunter at the start of a round.

    Attributes
    ----------
    hunter : int
        The hunter's cell.
    readings : tuple of int or None
        One for each ghost; None for one in jail.
    pounced : tuple of int
        The ghosts that the hunter's own last move caught. Any other new prisoner walked into the hunter.
    round, fingerprint : optional
        The rounds played, and the rules' fingerprint. By these a tracker knows a view that is not its own.
    """

    hunter: int
    readings: tuple[int | None, ...]
    pounced: tuple[int, ...] = ()
    round: int | None = field(default=None, compare=False, repr=False)
    fingerprint: bytes | None = field(default=None, compare=False, repr=False)


class Game:
    """One game, with the truth that a hunter is not shown.

    Parameters
    ----------
    rules : Rules, Maze or path
        The game. A maze stands for random ghosts in it.
    rng : int or numpy.random.Generator, optional
        The seed. Every round uses the same random numbers, whatever the hunter does.

    Attributes
    ----------
    view : View
        All that the hunter may know now.
    ghosts : ndarray of shape (ghosts,)
        Each ghost's true cell, or jail.
    rounds : int
        How many have been played.
    """

    def __init__(self, rules: RulesLike, *, rng: Seed = None) -> None:
        self.rules = rules = rules_of(rules)
        self._motion, self._sensor = mechanics_of(rules)
        self._rng = generator(rng)
        self.ghosts, self.rounds = rules.maze.ghosts.copy(), 0
        self.view = self._look(rules.maze.hunter, ())

    @property
    def caught(self) -> int:
        """How many ghosts are in jail."""
        return self.view.readings.count(None)

    @property
    def won(self) -> bool:
        """Whether all are."""
        return self.caught == self.rules.n_ghosts

    @property
    def over(self) -> bool:
        """Whether the game is won, or has reached its cap on rounds."""
        return self.won or self.rounds >= self.rules.max_rounds

    @property
    def score(self) -> int:
        """200 a capture, less 1 a round."""
        return _CAPTURE_POINTS * self.caught - self.rounds

    def play(self, move: int | str) -> View:
        """Play one round: the hunter moves, and then each ghost.

        Parameters
        ----------
        move : str or int
            One of `MOVES`, or its index. A move into a wall stays put.

        Returns
        -------
        View
            What the hunter is shown for the next round.
        """
        move = _MOVE_NAMES.index(move) if isinstance(move, str) else move
        move = move.item() if isinstance(move, np.ndarray) and move.ndim == 0 else move
        if self.over or not (isinstance(move, (int, np.integer)) and 0 <= move < len(MOVES)):
            raise InputError("the game is over" if self.over else f"a move must be from 0 to 4, not {move!r}")
        target = int(self.rules.maze.targets[self.view.hunter, int(move)])
        hunter = self.view.hunter if target < 0 else target
        pounced = tuple(ghost for ghost, cell in enumerate(self.ghosts.tolist()) if cell == hunter)
        for ghost in pounced:
            self.ghosts[ghost] = self.rules.jail
        self.ghosts = self._motion.moved(self.ghosts[None], hunter, self._rng.random((1, len(self.ghosts))))[0]
        self.rounds += 1
        self.view = self._look(hunter, pounced)
        return self.view

    def _look(self, hunter: int, pounced: tuple[int, ...]) -> View:
        readings = self._sensor.read(hunter, self.ghosts, self._rng.random(len(self.ghosts)))
        return View(hunter, readings, pounced, self.rounds, self.rules.fingerprint)

    def __repr__(self) -> str:
        return f"Game(round {self.rounds}, {self.caught} of {self.rules.n_ghosts} caught)"
