"""What a hunter knows before the game: the maze, the kind of ghost, and the sensor."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.reading import checks, inputs
from trackdown.core.reading.inputs import TableLike
from trackdown.core.storage.files import PathLike
from trackdown.ghosts.world.maze import Maze
from trackdown.ghosts.world.motion import Kind, Motion
from trackdown.ghosts.world.sensor import Sensor
from trackdown.hmm import HMM, Chain, LogLikelihoods


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Rules:
    """What a hunter knows before the game: the maze, the kind of ghost, and the sensor.

    Parameters
    ----------
    maze : Maze, str or Path
        A maze, or what `Maze.load` takes.
    kind : "random", "stationary", "directional", "fleeing" or "dispersing", default "random"
        How the ghosts move.
    max_rounds : int, optional
        A game stops after this many. The default is 1,000, or one for each cell and ghost if that is more.

    Attributes
    ----------
    jail : int
        The state of a caught ghost. The other states are the maze's cells, which come before it.
    n_ghosts : int
        How many ghosts there are.

    Examples
    --------
    >>> rules = Rules(Maze.from_text("P G"), "directional")
    >>> rules.move_probabilities(0, [2]).round(2).tolist()
    [[0.0, 0.0, 0.0, 0.9, 0.1]]
    """

    maze: Maze
    kind: Kind
    max_rounds: int
    jail: int
    n_ghosts: int
    _motion: Motion
    _sensor: Sensor

    def __init__(self, maze: Maze | PathLike, kind: Kind = "random", *, max_rounds: int | None = None) -> None:
        maze = maze if isinstance(maze, Maze) else Maze.load(maze)
        if kind not in get_args(Kind):
            raise InputError(f"unknown kind of ghost {kind!r}; choose from {', '.join(get_args(Kind))}")
        usual = max(1000, maze.grid.n_cells * len(maze.ghosts))
        vars(self).update(
            maze=maze,
            kind=kind,
            max_rounds=usual if max_rounds is None else checks.whole_number(max_rounds, "max_rounds"),
            jail=maze.grid.n_cells,
            n_ghosts=len(maze.ghosts),
            _motion=Motion(maze, kind),
            _sensor=Sensor(maze.grid),
        )

    @property
    def reacts(self) -> bool:
        """Whether the ghosts' moves depend on where the hunter stands."""
        return self.kind in ("directional", "fleeing")

    @cached_property
    def fingerprint(self) -> bytes:
        """Equal for rules with the same cells, and the same kind and number of ghosts. Those give equal beliefs."""
        return hashlib.sha256(self.maze.grid.points.tobytes() + f"{self.kind} {self.n_ghosts}".encode()).digest()

    @cached_property
    def model(self) -> HMM:
        """One ghost, from a uniform prior over the cells. Its observations are log-likelihoods."""
        transition = sparse.csr_array(self._motion.chain(self.maze.hunter).matrix())
        return HMM(np.append(np.full(self.jail, 1 / self.jail), 0), transition, LogLikelihoods(self.jail + 1))

    def check_beliefs(self, beliefs: TableLike) -> Floats:
        """Refuse what is not a belief for each ghost.

        Parameters
        ----------
        beliefs : table of shape (ghosts, cells + 1)
            Each row must be a distribution over this maze's cells and jail.

        Returns
        -------
        ndarray of shape (ghosts, cells + 1)
        """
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

    def move_probabilities(self, hunter: int, cells: ArrayLike) -> Floats:
        """How a ghost moves. A dispersing one is taken to be alone, and so random.

        Parameters
        ----------
        hunter : int
            The hunter's cell.
        cells : array of shape (n,)
            Cells that a ghost could be on.

        Returns
        -------
        ndarray of shape (n, 5)
            The probability of each of `MOVES` from each cell.
        """
        return self._motion.probabilities(self._cell(hunter), _indices(cells, 1, self.jail, "cells"))

    def chain(self, hunter: int) -> Chain:
        """One ghost's transition, for the `predict` of a filter.

        Parameters
        ----------
        hunter : int
            The hunter's cell.

        Returns
        -------
        trackdown.hmm.Chain
            Over the cells and jail. It leaves out captures.
        """
        return self._motion.chain(self._cell(hunter)) if self.reacts else self.model.chain

    def moved(self, worlds: ArrayLike, hunter: int, uniforms: ArrayLike) -> Ints:
        """Draw the ghosts' turn, in many worlds at once.

        Parameters
        ----------
        worlds : array of shape (worlds, ghosts)
            Each ghost's state.
        hunter : int
            The hunter's cell.
        uniforms : array of shape (worlds, ghosts)
            Random numbers from 0 up to 1.

        Returns
        -------
        ndarray of shape (worlds, ghosts)
            The states afterwards. A ghost that walked into the hunter is in jail.
        """
        states, draws = _indices(worlds, 2, self.jail + 1, "worlds"), checks.numbers(uniforms, "uniforms")
        if draws.shape != states.shape or not ((draws >= 0) & (draws < 1)).all():
            raise InputError(f"uniforms must be numbers from 0 up to 1, of the worlds' shape {states.shape}")
        return self._motion.moved(states, self._cell(hunter), draws)

    def manhattan(self, hunter: int, cells: ArrayLike | slice = slice(None)) -> Array:
        """The distance that the sensor measures.

        Parameters
        ----------
        hunter : int
            The hunter's cell.
        cells : array or slice, optional
            The cells to measure to. By default, all.

        Returns
        -------
        ndarray
            The Manhattan distance to each.
        """
        chosen = cells if isinstance(cells, slice) else _indices(cells, None, self.jail, "cells")
        return np.array(self._sensor.distances(self._cell(hunter))[: self.jail][chosen])

    def likelihoods(self, hunter: int, readings: ArrayLike) -> Floats:
        """How well each state explains a reading, for the `weigh` of a filter.

        Parameters
        ----------
        hunter : int
            The hunter's cell.
        readings : array of shape (n,)
            Of ghosts that are still free.

        Returns
        -------
        ndarray of shape (n, cells + 1)
            Each reading's probability in each state. It is 0 in jail and on the hunter's cell.
        """
        checked = _indices(readings, 1, self._sensor.n_readings, "readings in this maze").tolist()
        return self._sensor.likelihoods(self._cell(hunter), checked)

    def _cell(self, hunter: int) -> int:
        return self.maze.grid.check_cell(hunter, "the hunter")

    def __repr__(self) -> str:
        return f"Rules({self.maze!r}, {self.kind!r})"


RulesLike: TypeAlias = Rules | Maze | PathLike


def rules_of(given: RulesLike) -> Rules:
    """The rules that an argument stands for.

    Parameters
    ----------
    given : Rules, Maze, str or Path
        A maze, or its name or path, stands for random ghosts in it.

    Returns
    -------
    Rules
    """
    return given if isinstance(given, Rules) else Rules(given)


def mechanics_of(rules: Rules) -> tuple[Motion, Sensor]:
    """The rules without their checks, for the code that runs in every round."""
    return rules._motion, rules._sensor


def _indices(values: ArrayLike, axes: int | None, count: int, name: str) -> Ints:
    """A copy of whole numbers below `count`, fit for a kernel."""
    array = checks.numbers(values, name, copy=None)
    if axes not in (None, array.ndim):
        raise InputError(f"{name} must have {axes} dimensions, but has shape {array.shape}")
    if np.asarray(values).dtype == np.bool_ or not ((array >= 0) & (array < count) & (array == np.floor(array))).all():
        raise InputError(f"{name} must be whole numbers from 0 to {count - 1}")
    return np.array(array, np.intp, order="C")
