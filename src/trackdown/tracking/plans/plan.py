"""A floor plan: a graph of open cells, with a place and a size in the world."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.sparse import csgraph

from trackdown.core.arrays import Bools, Floats, Ints, Sparse, frozen, kernel_array
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.reading import checks, inputs
from trackdown.core.storage.files import PathLike
from trackdown.grid import Grid
from trackdown.tracking.plans.lookup import Lookup, find_cells, find_nearest
from trackdown.tracking.sites.projection import Projection

if TYPE_CHECKING:
    from trackdown.tracking.plans.coordinates import Coordinates
    from trackdown.tracking.plans.shapes import Geometries

MAX_CELLS = 100_000
_AXES = Labels("coordinate", 2, "xy")
_DIRECTIONS = (1, 0), (0, 1), (-1, 0), (0, -1)


def _no_pairs() -> Ints:
    return np.empty((0, 2), np.intp)


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    r"""A floor plan: a graph of open cells, with a place and a size in the world.

    Column i of row j is the square of side `cell` that is centred on ``origin + (i, j) * cell``. Open cells are
    numbered row by row, and floor by floor.

    Parameters
    ----------
    grid : Grid
        Up to 100,000 open cells. With several floors, it holds the rows of one floor after those of another.
    cell : float
        The side of a cell, in metres.
    origin : (x, y)
        The centre of the first cell, in metres.
    thin_walls : ndarray of int, shape (k, 2)
        Pairs of cells that lie side by side, with a wall between them.
    floors : tuple of str
        The floors' names, if they have any.
    stairs : ndarray of int, shape (k, 2)
        Pairs of cells on different floors, which stairs or a lift join.
    rooms : tuple of str
        The rooms' names.
    room_of : ndarray of int, shape (cells,)
        Each cell's index in `rooms`, or -1.
    y_up : bool
        Whether pictures show y growing upwards.
    projection : Projection, optional
        Where on Earth the plan lies.

    Examples
    --------
    >>> Plan(Grid.from_text("....\n.#.."), cell=0.5, origin=(10, 0)).extent
    (9.75, 11.75, -0.25, 0.75)
    """

    grid: Grid
    cell: float
    origin: tuple[float, float] = (0.0, 0.0)
    _: KW_ONLY
    thin_walls: Ints = field(default_factory=_no_pairs)
    floors: tuple[str, ...] = ()
    stairs: Ints = field(default_factory=_no_pairs)
    rooms: tuple[str, ...] = ()
    room_of: Ints = field(default_factory=lambda: np.empty(0, np.intp))
    y_up: bool = False
    projection: Projection | None = None

    def __post_init__(self) -> None:
        grid = Grid.of(self.grid)
        if not 1e-9 <= checks.positive(self.cell, "`cell`") <= 1e9:
            raise InputError(f"`cell` must be in metres, and {self.cell:g} cannot be")
        origin = checked_origin(self.origin)
        if np.abs(origin).max() > 1e12 * self.cell:
            raise InputError("the origin is so far out that the cells' centres cannot be told apart; check its unit")
        check_size(grid.n_cells)
        room_of = self.room_of if len(self.room_of) else np.full(grid.n_cells, -1)
        vars(self).update(
            grid=grid,
            cell=float(self.cell),
            origin=origin,
            thin_walls=_pairs(self.thin_walls, grid.n_cells, "thin_walls"),
            floors=_names(self.floors, "floors"),
            stairs=_pairs(self.stairs, grid.n_cells, "stairs"),
            rooms=_names(self.rooms, "rooms"),
            room_of=frozen(np.array(room_of, np.intp)),
        )
        self._check_parts()

    def _check_parts(self) -> None:
        if self.grid.height % self.n_floors:
            raise InputError(f"{self.grid.height} rows cannot be shared equally between {self.n_floors} floors")
        if not self.is_open.any(axis=(1, 2)).all():
            raise InputError("every floor needs at least one open cell")
        first, second = self._squares[self.thin_walls.T]
        if (np.abs(first - second).sum(axis=1) != 1).any() or (first[:, 0] != second[:, 0]).any():
            raise InputError("a thin wall must lie between two cells that are side by side")
        if np.equal(*self.floor_of[self.stairs.T]).any():
            raise InputError("stairs must join cells on different floors")
        if self.room_of.shape != (self.n_cells,) or not np.isin(self.room_of, range(-1, len(self.rooms))).all():
            raise InputError("room_of needs, for each open cell, an index in rooms or -1")

    @classmethod
    def load(
        cls,
        path: PathLike | Mapping[str, PathLike],
        cell: float | None = None,
        *,
        origin: tuple[float, float] = (0.0, 0.0),
        pixel: float | None = None,
        y_up: bool = False,
        coordinates: "Coordinates | None" = None,
        stairs: ArrayLike = (),
    ) -> "Plan":
        """Read squares (text, a Moving AI map, or a picture in which dark is blocked) or shapes (GeoJSON, WKT or CSV).

        Parameters
        ----------
        path : str or Path, or a mapping of them
            A mapping names a file for each floor, from the lowest.
        cell : float, optional
            The side of a cell, in metres. For shapes, or with `pixel`, it is by default 0.5, or more on a large plan.
        origin : (x, y)
            The centre of the file's first square.
        pixel : float, optional
            The side of the file's own squares, if they are finer than `cell`. No wall is lost, and no door.
        y_up : bool
            Whether the first square is at the bottom left, and not the top left. Shapes always have y upwards.
        coordinates : {"metres", "degrees"}, optional
            Those of shapes. By default their size tells, or the reference system that the file names.
        stairs : sequence of (x, y)
            As for `of_floors`, but in degrees if the shapes are.

        Returns
        -------
        Plan
        """
        from trackdown.tracking.plans.loading import load

        return load(path, cell, origin=origin, pixel=pixel, y_up=y_up, coordinates=coordinates, stairs=stairs)

    @classmethod
    def from_polygons(
        cls,
        outline: "Geometries | None" = None,
        cell: float | None = None,
        *,
        rooms: "Mapping[str, Geometries] | None" = None,
        obstacles: "Geometries" = (),
        walls: "Geometries" = (),
        doors: "Geometries" = (),
        coordinates: "Coordinates" = "metres",
    ) -> "Plan":
        """One floor, from Shapely geometries or lists of points. Each argument takes one or several.

        Parameters
        ----------
        outline : polygons, optional
            Where one can walk, besides the rooms.
        cell : float, optional
            As for `load`.
        rooms : mapping from names to polygons, optional
            An edge that two share is a wall if `doors` lead from the one to the other, and is otherwise open.
        obstacles, walls : polygons or lines
            A list of points is a polygon for an obstacle, and a line for a wall.
        doors : points, lines or polygons
            Gaps in walls. A point is the middle of one that is 0.8 m wide.
        coordinates : {"metres", "degrees"}
            Degrees are longitude, and then latitude.

        Returns
        -------
        Plan

        Examples
        --------
        >>> Plan.from_polygons([(0, 0), (6, 0), (6, 4), (0, 4)], walls=[(3, 0), (3, 4)], doors=[(3, 1)])
        Plan(96 cells of 0.5 m)
        """
        from trackdown.tracking.plans.loading import from_polygons

        return from_polygons(
            outline, cell, rooms or {}, {"obstacle": obstacles, "wall": walls, "door": doors}, coordinates
        )

    @classmethod
    def of_floors(cls, floors: Mapping[str, "Plan"], stairs: ArrayLike = ()) -> "Plan":
        """Join floors that have one frame and one size of cell.

        Parameters
        ----------
        floors : mapping from names to plans
            From the lowest.
        stairs : sequence of (x, y)
            Stairs or lifts, each of which joins the floors that are open there. They must reach every floor.

        Returns
        -------
        Plan
        """
        from trackdown.tracking.plans.floors import joined, stacked

        return joined(stacked(floors), stairs)

    def with_rooms(
        self, rooms: "PathLike | Mapping[str, Geometries]", *, coordinates: "Coordinates | None" = None
    ) -> "Plan":
        """The same plan with other rooms. They name its cells, and add no walls.

        Parameters
        ----------
        rooms : str or Path, or a mapping from names to polygons
            A file is GeoJSON or CSV, as for `load`. Where rooms overlap, the smaller one counts.
        coordinates : {"metres", "degrees"}, optional
            As for `load`. A mapping is by default in metres.

        Returns
        -------
        Plan
        """
        from trackdown.tracking.plans.loading import with_rooms

        return with_rooms(self, rooms, coordinates)

    @property
    def n_cells(self) -> int:
        """How many cells are open, on all floors."""
        return self.grid.n_cells

    @property
    def n_floors(self) -> int:
        """How many floors there are: 1 if none has a name."""
        return len(self.floors) or 1

    @property
    def is_open(self) -> Bools:
        """Which squares are open, (floors, rows, columns)."""
        return self.grid.is_open.reshape(self.n_floors, -1, self.grid.width)

    @property
    def extent(self) -> tuple[float, float, float, float]:
        """The least and greatest x, then y, in metres."""
        x, y = (each - self.cell / 2 for each in self.origin)
        _, height, width = self.is_open.shape
        return x, x + self.cell * width, y, y + self.cell * height

    @cached_property
    def _squares(self) -> Ints:
        """The floor, row and column of each open cell."""
        return np.argwhere(self.is_open)

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup.of(self.is_open, self.cell, self.origin)

    @cached_property
    def centres(self) -> Floats:
        """The centre of each open cell, (cells, 2)."""
        return frozen(np.ascontiguousarray(self.origin + self.cell * self._squares[:, :0:-1], dtype=np.float64))

    @cached_property
    def floor_of(self) -> Ints:
        """The index of each open cell's floor."""
        return frozen(self._squares[:, 0].copy())

    @cached_property
    def neighbours(self) -> NDArray[np.int32]:
        """The cell at +x, +y, -x and -y of each cell, or -1 at a wall; (cells, 4)."""
        numbers = np.pad(self._lookup.numbers, ((0, 0), (1, 1), (1, 1)), constant_values=-1)
        floor, row, column = self._squares.T
        neighbours = np.stack([numbers[floor, row + 1 + dy, column + 1 + dx] for dx, dy in _DIRECTIONS], axis=1)
        cells, others = np.concatenate([self.thin_walls, self.thin_walls[:, ::-1]]).T
        neighbours[cells, np.argmax(neighbours[cells] == others[:, None], axis=1)] = -1
        return frozen(neighbours)

    @cached_property
    def links(self) -> Sparse:
        """The symmetric adjacency matrix of the cells, with the stairs."""
        cells, sides = np.nonzero(self.neighbours >= 0)
        pairs = np.concatenate([np.column_stack([cells, self.neighbours[cells, sides]]), self.stairs])
        links = sparse.csr_array((np.ones(len(pairs), bool), tuple(pairs.T)), (self.n_cells,) * 2)
        return frozen(sparse.csr_array(links + links.T))

    @cached_property
    def component_of(self) -> Ints:
        """A label for each cell. Two cells have the same one if a route joins them."""
        return frozen(csgraph.connected_components(self.links, directed=False)[1].astype(np.intp))

    def cells_at(self, points: ArrayLike, floors: ArrayLike | None = None) -> Ints:
        """The cells that hold some points.

        Parameters
        ----------
        points : array_like of shape (..., 2)
            In metres.
        floors : int or array_like of int, optional
            The index of each point's floor. A plan of several floors needs it.

        Returns
        -------
        ndarray of int, shape (...)
            With -1 in a wall or off the plan.
        """
        rows, on_floors, shape = self._rows_of(points, floors)
        cells = np.empty(len(rows), np.intp)
        find_cells(self._lookup, rows, on_floors, cells)
        return cells.reshape(shape)

    def nearest_open(self, points: ArrayLike, floors: ArrayLike | None = None) -> tuple[Ints, Floats]:
        """Move points the least way into open cells of their floors.

        Parameters
        ----------
        points, floors
            As for `cells_at`.

        Returns
        -------
        cells : ndarray of int, shape (...)
            With -1 only for a point that is not finite.
        points : ndarray of shape (..., 2)
            Those that were in open cells are as they were.
        """
        rows, on_floors, shape = self._rows_of(points, floors)
        cells, moved = np.empty(len(rows), np.intp), rows.copy()
        find_nearest(self._lookup, moved, on_floors, cells)
        return cells.reshape(shape), moved.reshape(*shape, 2)

    def _rows_of(self, points: ArrayLike, floors: ArrayLike | None) -> tuple[Floats, Ints, tuple[int, ...]]:
        """Points and their floors as kernels take them, and the shape that they came in."""
        given = kernel_array(points)
        if given.shape[-1:] != (2,):
            raise InputError(f"points must be pairs (x, y), and these have the shape {given.shape}")
        on_floors = np.zeros(given.shape[:-1], np.intp)
        if floors is not None:
            indices = np.asarray(floors)
            if indices.shape not in ((), on_floors.shape):
                raise InputError(f"there are {on_floors.size} points and {indices.size} floors")
            if indices.size and (indices.dtype.kind not in "iu" or indices.min() < 0 or indices.max() >= self.n_floors):
                raise InputError(f"floors must be indices, from 0 to {self.n_floors - 1}")
            on_floors[...] = indices
        elif self.n_floors > 1:
            raise InputError("this plan has several floors, so each point needs its floor")
        return given.reshape(-1, 2), on_floors.reshape(-1), on_floors.shape

    def content(self) -> dict[str, Any]:
        """The plan as arrays, numbers and text, to be saved.

        Returns
        -------
        dict
        """
        names = "cell", "origin", "thin_walls", "floors", "stairs", "rooms", "room_of", "y_up"
        centre = self.projection and (self.projection.longitude, self.projection.latitude)
        return {"is_open": self.grid.is_open, "projection": centre} | {name: getattr(self, name) for name in names}

    @classmethod
    def from_content(cls, content: dict[str, Any]) -> "Plan":
        """The plan that gave some `content`.

        Parameters
        ----------
        content : dict
            It needs only ``is_open``, ``cell`` and ``origin``.

        Returns
        -------
        Plan
        """
        parts = dict(content)
        if centre := parts.pop("projection", None):
            parts["projection"] = Projection(*centre)
        return cls(Grid(parts.pop("is_open")), **parts)

    def __repr__(self) -> str:
        parts = [f"{counted(self.n_cells, 'cell')} of {self.cell:g} m"]
        parts += [f"{len(self.floors)} floors"] * (self.n_floors > 1)
        parts += [counted(len(self.rooms), "room")] * bool(self.rooms)
        return f"Plan({', '.join(parts)})"


def check_size(n_cells: float) -> None:
    """Refuse too many open cells."""
    if n_cells > MAX_CELLS:
        raise InputError(
            f"the plan has {n_cells:,.0f} open cells, and the limit is {MAX_CELLS:,}; "
            "use larger cells, and for a picture give its own scale as the pixel size"
        )


def checked_origin(origin: tuple[float, float]) -> tuple[float, float]:
    """Two finite numbers."""
    x, y = checks.finite(inputs.vector(origin, _AXES, "origin"), "origin").tolist()
    return x, y


def _pairs(given: ArrayLike, n_cells: int, name: str) -> Ints:
    pairs = np.asarray(given)
    if not pairs.size:
        return frozen(_no_pairs())
    if pairs.shape[1:] != (2,) or pairs.dtype.kind not in "iu" or pairs.min() < 0 or pairs.max() >= n_cells:
        raise InputError(f"{name} must be pairs of cells' numbers, from 0 to {n_cells - 1}")
    return frozen(pairs.astype(np.intp))


def _names(given: tuple[str, ...], what: str) -> tuple[str, ...]:
    names = tuple(map(str, given))
    if isinstance(given, str) or len(set(names) - {""}) < len(names):
        raise InputError(f"{what} must have names that all differ")
    return names
