"""What a hunter knows before the game: the maze, the kind of ghost, and the sensor."""

from functools import cached_property
from typing import Literal, TypeAlias, get_args

import numpy as np
from scipy import sparse

from trackdown.core import checks
from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.errors import InputError
from trackdown.core.files import PathLike
from trackdown.ghosts import _laws
from trackdown.ghosts.maze import Maze
from trackdown.hmm import HMM, Chain, LogLikelihoods, Moves

Kind: TypeAlias = Literal["random", "stationary", "directional", "fleeing", "dispersing"]

CAPTURE_POINTS = 200
# A reading is the Manhattan distance plus one of these errors, and never below 0.
ERRORS = np.arange(-7, 8)
ERROR_CHANCES = 2.0 ** (7 - np.abs(ERRORS)) / 382


class Rules:
    """A ghost's state is a cell of the maze, or `jail`, which comes after the last cell.

    A game that reaches `max_rounds` stops. The default is 1,000, or one round for each cell and ghost.
    """

    def __init__(self, maze: Maze | PathLike, kind: Kind = "random", *, max_rounds: int | None = None) -> None:
        maze = maze if isinstance(maze, Maze) else Maze.load(maze)
        if kind not in get_args(Kind):
            raise InputError(f"unknown kind of ghost {kind!r}; choose from {', '.join(get_args(Kind))}")
        self.maze = maze
        self.kind = kind
        self.jail = maze.grid.n_cells
        self.n_ghosts = len(maze.ghosts)
        usual = max(1000, self.jail * self.n_ghosts)
        self.max_rounds = usual if max_rounds is None else checks.whole_number(max_rounds, "max_rounds")
        self._law = get_args(Kind).index(kind), maze.targets, maze.grid.points.copy()
        self._xs, self._ys = maze.grid.points.T.copy()
        self._cells = np.arange(self.jail)

    @property
    def reacts(self) -> bool:
        """Whether the ghosts' moves depend on where the hunter stands."""
        return self.kind in ("directional", "fleeing")

    def chances(self, hunter: int, cells: Ints) -> Floats:
        """The chance of each move from each of `cells`. A dispersing ghost is taken to be alone, and so random."""
        chances = np.empty((len(cells), 5))
        _laws.lone_chances(*self._law, hunter, cells, chances)
        return chances

    def chain(self, hunter: int) -> Chain:
        """One ghost's transition while the hunter stands on a cell."""
        return self._chain(hunter) if self.reacts else self.model.chain

    def _chain(self, hunter: int) -> Chain:
        return self._moves.chain(np.vstack([self.chances(hunter, self._cells), np.full(5, 0.2)]))

    @cached_property
    def _moves(self) -> Moves:
        targets = self.maze.targets
        return Moves(np.vstack([np.where(targets < 0, targets[:, 4:], targets), np.full(5, self.jail)]))

    @cached_property
    def model(self) -> HMM:
        """One ghost, from a uniform prior over the cells."""
        transition = sparse.csr_array(self._chain(self.maze.hunter).matrix())
        return HMM(np.append(np.full(self.jail, 1 / self.jail), 0), transition, LogLikelihoods(self.jail + 1))

    def moved(self, worlds: Ints, hunter: int, uniforms: Floats) -> Ints:
        """Where the ghosts are after their turn, for each row of (worlds, ghosts) states."""
        after = np.array(worlds, dtype=np.intp, order="C")
        _laws.move_all(*self._law, hunter, uniforms, np.empty(5), after)
        return after

    def manhattan(self, hunter: int, cells: Ints | slice = slice(None)) -> Array:
        """The distance from the hunter that the sensor measures."""
        distances: Array = np.abs(self._xs[cells] - self._xs[hunter]) + np.abs(self._ys[cells] - self._ys[hunter])
        return distances

    def likelihoods(self, hunter: int, readings: list[int]) -> Floats:
        """For each reading, its chance in each state of a ghost that is still free."""
        distances = np.zeros(self.jail + 1, np.intp)
        distances[:-1] = self.manhattan(hunter)
        return self._sensor.take(readings, axis=0).take(distances, axis=1)

    @cached_property
    def _sensor(self) -> Floats:
        """By reading and distance. Distance 0, which jail borrows, is impossible: that ghost was caught."""
        distances = np.arange(self.maze.grid.width + self.maze.grid.height)
        table = np.zeros((len(distances) + ERRORS.max(), len(distances)))
        np.add.at(table, (np.maximum(distances + ERRORS[:, None], 0), distances), ERROR_CHANCES[:, None])
        table[:, 0] = 0
        return table

    def __repr__(self) -> str:
        return f"Rules({self.maze!r}, {self.kind!r})"
