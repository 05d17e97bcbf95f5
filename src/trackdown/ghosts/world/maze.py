"""Mazes: read from .lay files, bundled, or generated."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from trackdown.core.arrays import Array, Ints, Seed, frozen
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.core.numerics.seeding import generator
from trackdown.core.reading import checks
from trackdown.core.storage.files import PathLike, blaming, read_text
from trackdown.grid import DIRECTIONS, Grid, GridLike, Point, characters, steps_from

MOVES = (*DIRECTIONS, "stay")
BUNDLED = ("cellar", "hall", "manor")
MAX_SIDE = 256
MAX_GHOSTS = 100


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Maze:
    """The cells that the hunter can reach, and where everyone starts.

    Parameters
    ----------
    grid : Grid, str or table of shape (height, width)
        The open cells, up to 256 a side.
    hunter : (x, y)
        Where the hunter starts.
    ghosts : sequence of (x, y)
        Where each of up to 100 ghosts starts.

    Attributes
    ----------
    grid : Grid
        Without the cells that the hunter cannot reach.
    hunter : int
        The hunter's cell of `grid`.
    ghosts : ndarray of shape (ghosts,)
        The ghosts' cells.
    """

    grid: Grid
    hunter: int
    ghosts: Ints
    _steps_from: Callable[[int], Array]

    def __init__(self, grid: GridLike, hunter: Point, ghosts: Sequence[Point]) -> None:
        grid, ghosts = Grid.of(grid), list(ghosts)
        _check_size(grid.width, grid.height)
        if not 1 <= len(ghosts) <= MAX_GHOSTS:
            raise InputError(f"a maze needs from 1 to {MAX_GHOSTS} ghosts (G), and this one has {len(ghosts)}")
        start = grid.cell(hunter, "the hunter at")
        is_reached = steps_from(grid, start) >= 0
        reached = grid if is_reached.all() else Grid(grid.spread(is_reached) > 0)
        for point in ghosts:
            cell = grid.cell(point, "the ghost at")
            if cell == start or not is_reached[cell]:
                raise UnreachableError(grid.point(cell))
        # The same few cells are asked about again and again; the limit keeps a large maze within 100 MB.
        remember = lru_cache(max(64, 25_000_000 // reached.n_cells))
        vars(self).update(
            grid=reached,
            hunter=reached.cell(hunter),
            ghosts=frozen(np.array([reached.cell(point) for point in ghosts])),
            _steps_from=remember(lambda cell: frozen(steps_from(reached, cell))),
        )

    def steps_from(self, cell: int) -> Array:
        """The maze distance from a cell to every cell.

        Parameters
        ----------
        cell : int
            A cell of `grid`.

        Returns
        -------
        ndarray of shape (cells,)
            The fewest moves. It is read-only.
        """
        return self._steps_from(cell)

    def __reduce__(self) -> tuple[object, ...]:
        return Maze, (self.grid, self.grid.point(self.hunter), [self.grid.point(cell) for cell in self.ghosts])

    @cached_property
    def targets(self) -> Ints:
        """Where each of `MOVES` leads from each cell; -1 into a wall. Shape (cells, 5)."""
        return frozen(np.column_stack([self.grid.neighbours, np.arange(self.grid.n_cells)]))

    @classmethod
    def load(cls, name: PathLike) -> "Maze":
        """A maze by its name or path.

        Parameters
        ----------
        name : str or Path
            A .lay file, one of `BUNDLED`, or `random:WIDTHxHEIGHT:SEED`.

        Returns
        -------
        Maze
        """
        if match := re.fullmatch(r"random:(\d{1,18})x(\d{1,18})(?::(\d{1,18}))?", str(name).lower()):
            return cls.generate(int(match[1]), int(match[2]), rng=int(match[3] or 0))
        path = Path(name)
        stem = str(name).lower().removesuffix(".lay")
        if not path.is_file() and stem in BUNDLED:
            path = Path(__file__).parents[1] / "mazes" / f"{stem}.lay"
        elif not path.exists():
            raise InputError(f"{name}: no such file; give a .lay file, {', '.join(BUNDLED)}, or random:30x15:SEED")
        with blaming(name):
            return cls.from_text(read_text(path))

    @classmethod
    def from_text(cls, text: str) -> "Maze":
        """A maze from the text of a .lay file.

        Parameters
        ----------
        text : str
            `%` is a wall, `P` the hunter, and `G` or a digit a ghost. `.`, `o` and spaces are floor.

        Returns
        -------
        Maze
        """
        lines = text.splitlines()
        # A line of spaces that is as long as every row is a row of floor.
        widths = {len(line) for line in lines if line.strip()}
        used = [number for number, line in enumerate(lines) if line.strip() or widths == {len(line)}] or [0]
        rows = _trimmed(lines[used[0] : used[-1] + 1])
        _check_size(max(map(len, rows), default=0), len(rows))
        cells = np.strings.upper(characters(rows, first_line=used[0] + 1))

        def find(symbols: str, *, invert: bool = False) -> list[Point]:
            return [(x, y) for y, x in np.argwhere(np.isin(cells, list(symbols), invert=invert)).tolist()]

        def place(point: Point) -> str:
            return f"line {point[1] + used[0] + 1}, column {point[0] + 1}"

        for x, y in find("%PG123456789.O ", invert=True):
            raise InputError(f"{place((x, y))}: {rows[y][x]!r} is not one of % P G 1 to 9 . o, or a space")
        if not (hunters := find("P")):
            end = place((cells.shape[1] - 1, len(cells) - 1))
            raise InputError(f"{end}: the maze ends here, and has no hunter; mark its cell with P")
        if len(hunters) > 1:
            raise InputError(f"{place(hunters[1])}: a second hunter; keep one P")
        ghosts = sorted(find("G123456789"), key=lambda point: cells[point[1], point[0]])
        try:
            return cls(Grid(cells != "%"), hunters[0], ghosts)
        except UnreachableError as error:
            raise InputError(f"{place(error.args[0])}: the hunter cannot reach this ghost; open a wall") from None

    @classmethod
    def generate(cls, width: int, height: int, *, ghosts: int = 4, rng: Seed = None) -> "Maze":
        """Rooms and corridors, by recursive division. Each wall that splits a room has a door or more.

        Parameters
        ----------
        width, height : int
            From 5 to 256, with the outer wall.
        ghosts : int, default 4
            How many to scatter.
        rng : int or numpy.random.Generator, optional
            The seed.

        Returns
        -------
        Maze
            All of its floor is connected.
        """
        _check_size(checks.whole_number(width, "width", least=5), checks.whole_number(height, "height", least=5))
        rng = generator(rng)
        is_open = np.zeros((height, width), np.bool_)
        rooms = [is_open[1:-1, 1:-1]]
        rooms[0][:] = True
        while rooms:
            room = rooms.pop()
            room = room if room.shape[0] >= room.shape[1] else room.T
            if len(room) < 3 or room.size < rng.integers(12, 50):
                continue
            # Walls lie on odd rows and doors on even columns, so that no wall blocks a door.
            wall = 1 + 2 * rng.integers((len(room) - 1) // 2)
            room[wall] = False
            room[wall, 2 * rng.integers((room.shape[1] + 1) // 2, size=1 + room.shape[1] // 5)] = True
            rooms += room[:wall], room[wall + 1 :]
        grid = Grid(is_open)
        return cls(grid, grid.point(0), [grid.point(grid.n_cells - 1)]).scattered(ghosts, rng=rng)

    def scattered(self, ghosts: int, *, rng: Seed = None) -> "Maze":
        """The same maze with other ghosts, on cells drawn at random.

        Parameters
        ----------
        ghosts : int
            How many, up to 100.
        rng : int or numpy.random.Generator, optional
            The seed.

        Returns
        -------
        Maze
        """
        if checks.whole_number(ghosts, "ghosts") > MAX_GHOSTS:
            raise InputError(f"a maze can have at most {MAX_GHOSTS} ghosts, not {ghosts:,}")
        cells = generator(rng).choice(np.delete(np.arange(self.grid.n_cells), self.hunter), ghosts)
        return Maze(self.grid, self.grid.point(self.hunter), [self.grid.point(cell) for cell in cells])

    def __repr__(self) -> str:
        ghosts = counted(len(self.ghosts), "ghost")
        return f"Maze({self.grid.width} x {self.grid.height}, {self.grid.n_cells} cells, {ghosts})"


class UnreachableError(InputError):
    """A ghost starts where the hunter cannot walk to it."""

    def __str__(self) -> str:
        return f"the ghost at {self.args[0]} is not on another cell that the hunter can reach"


def _trimmed(lines: list[str]) -> list[str]:
    """Rows without what follows their closing wall."""
    # Spaces there are an editor's, unless it is they that make the rows equally long.
    rows = [re.sub(r"%\s+$", "%", line) for line in lines]
    if len(set(map(len, lines))) == 1 < len(set(map(len, rows))):
        return lines
    # Berkeley's reader takes the width from the first row, so some of its mazes have wall to spare.
    width = len(rows[0]) if rows else 0
    if any(len(row) < width for row in rows):
        return rows
    return [row[:width] if set(row[width - 1 :]) == {"%"} else row for row in rows]


def _check_size(width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        raise InputError(f"a maze can be at most {MAX_SIDE} cells wide and high, and this one is {width} x {height}")
