"""What a hunter knows before the game: the maze, the kind of ghost, and the sensor."""

import hashlib
from functools import cached_property
from typing import Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.reading import checks, inputs
from trackdown.core.running.threads import spans
from trackdown.core.storage.files import PathLike
from trackdown.ghosts import _laws
from trackdown.ghosts.maze import Maze
from trackdown.hmm import HMM, Chain, LogLikelihoods, Moves

Kind: TypeAlias = Literal["random", "stationary", "directional", "fleeing", "dispersing"]

CAPTURE_POINTS = 200
# A reading is the Manhattan distance plus one of these errors, and never below 0.
ERRORS = np.arange(-7, 8)
ERROR_CHANCES = 2.0 ** (7 - np.abs(ERRORS)) / 382
# The pairs of ghosts that one call of a kernel may compare, so that Python can hear Ctrl-C between calls.
_PAIRS_A_CALL = 2**22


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
        self._last_distances: tuple[int, Ints] | None = None
        # With a place for jail, so that a distance to every state needs no copy.
        self._xs, self._ys = np.pad(maze.grid.points, [(0, 1), (0, 0)]).T.astype(np.intp, order="C")
        self._cells = np.arange(self.jail)

    @property
    def reacts(self) -> bool:
        """Whether the ghosts' moves depend on where the hunter stands."""
        return self.kind in ("directional", "fleeing")

    @cached_property
    def fingerprint(self) -> bytes:
        """Equal for rules that give equal beliefs: the same cells, and the same kind and number of ghosts."""
        return hashlib.sha256(self.maze.grid.points.tobytes() + f"{self.kind} {self.n_ghosts}".encode()).digest()

    def check_beliefs(self, beliefs: ArrayLike) -> Floats:
        """Return `beliefs` if each row is a distribution over this maze's cells and jail."""
        if type(beliefs) is not np.ndarray:
            axes = Labels("ghost", self.n_ghosts), Labels("state", self.jail + 1)
            beliefs = inputs.arranged(beliefs, axes, "beliefs", fill=0.0)
        table = checks.numbers(beliefs, "beliefs", copy=None)
        if table.shape[1:] != (self.jail + 1,) or not len(table):
            raise InputError(
                f"beliefs must have a row for each ghost, over this maze's {self.jail} cells and jail, "
                f"but have shape {table.shape}"
            )
        if not checks.is_stochastic(table):
            table = table.copy()
            with np.errstate(over="ignore"):
                checks.normalise_rows(table, lambda ghost: f"the belief of ghost {ghost}")
        return table

    def chances(self, hunter: int, cells: Ints) -> Floats:
        """The chance of each move from each of `cells`. A dispersing ghost is taken to be alone, and so random."""
        return self._chances(self.maze.grid.check_cell(hunter, "the hunter"), _indices(cells, 1, self.jail, "cells"))

    def _chances(self, hunter: int, cells: Ints) -> Floats:
        chances = np.empty((len(cells), 5))
        _laws.lone_chances(*self._law, hunter, cells, chances)
        return chances

    def chain(self, hunter: int) -> Chain:
        """One ghost's transition while the hunter stands on a cell."""
        return self._chain(hunter) if self.reacts else self.model.chain

    def _chain(self, hunter: int) -> Chain:
        chances = np.full((self.jail + 1, 5), 0.2)
        _laws.lone_chances(*self._law, self.maze.grid.check_cell(hunter, "the hunter"), self._cells, chances)
        return self._moves.chain(chances)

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
        after, uniforms = _indices(worlds, 2, self.jail + 1, "worlds"), checks.numbers(uniforms, "uniforms")
        if uniforms.shape != after.shape or not ((uniforms >= 0) & (uniforms < 1)).all():
            raise InputError(f"uniforms must be numbers from 0 up to 1, of the worlds' shape {after.shape}")
        return self._moved(after, self.maze.grid.check_cell(hunter, "the hunter"), uniforms)

    def _moved(self, worlds: Ints, hunter: int, uniforms: Floats) -> Ints:
        after = np.array(worlds, dtype=np.intp, order="C")
        size = _PAIRS_A_CALL // (1 + after.shape[1] ** 2) + 1
        if len(after) <= size:
            _laws.move_all(*self._law, hunter, uniforms, np.empty(5), after)
            return after
        for span in spans(len(after), size):
            _laws.move_all(*self._law, hunter, uniforms[span], np.empty(5), after[span])
        return after

    def manhattan(self, hunter: int, cells: Ints | slice = slice(None)) -> Array:
        """The distance from the hunter that the sensor measures."""
        cells = cells if isinstance(cells, slice) else _indices(cells, None, self.jail, "cells")
        return np.array(self._distances(self.maze.grid.check_cell(hunter, "the hunter"))[:-1][cells])

    def _distances(self, hunter: int) -> Ints:
        """From the hunter to each state, with 0 for jail. A round asks twice, for the readings and their weight."""
        if (last := self._last_distances) is None or last[0] != hunter:
            distances = np.abs(self._xs - self._xs.item(hunter)) + np.abs(self._ys - self._ys.item(hunter))
            distances[self.jail] = 0
            self._last_distances = last = hunter, distances
        return last[1]

    def likelihoods(self, hunter: int, readings: list[int]) -> Floats:
        """For each reading, its chance in each state of a ghost that is still free."""
        checked = _indices(readings, 1, len(self._sensor), "readings in this maze").tolist()
        return self._likelihoods(self.maze.grid.check_cell(hunter, "the hunter"), checked)

    def _likelihoods(self, hunter: int, readings: list[int]) -> Floats:
        return self._sensor.take(readings, axis=0).take(self._distances(hunter), axis=1)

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


def rules_of(given: Rules | Maze | PathLike) -> Rules:
    """Rules, or those for random ghosts in a maze."""
    return given if isinstance(given, Rules) else Rules(given)


def _indices(values: ArrayLike, axes: int | None, count: int, name: str) -> Ints:
    """A copy of whole numbers below `count`, fit for a kernel."""
    array = checks.numbers(values, name, copy=None)
    if axes not in (None, array.ndim):
        raise InputError(f"{name} must have {axes} dimensions, but has shape {array.shape}")
    if np.asarray(values).dtype == np.bool_ or not ((array >= 0) & (array < count) & (array == np.floor(array))).all():
        raise InputError(f"{name} must be whole numbers from 0 to {count - 1}")
    return np.array(array, np.intp, order="C")
