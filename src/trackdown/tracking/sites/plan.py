"""A floor plan: a grid with a place and a size in the world."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from trackdown.core.arrays import Bools, Floats, frozen
from trackdown.core.errors import InputError
from trackdown.core.extras import needs_extra
from trackdown.core.labels import Labels
from trackdown.core.reading import checks, inputs
from trackdown.core.storage.files import PathLike, blaming
from trackdown.grid import Grid, read_map

MAX_CELLS = 100_000
_MAX_PIXELS = 50_000_000
_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".pgm", ".pbm", ".ppm", ".tif", ".tiff", ".webp")
_AXES = Labels("coordinate", 2, "xy")


@dataclass(frozen=True, eq=False)
class Plan:
    r"""A floor plan: a grid with a place and a size in the world.

    Column i of row j is the square of side `cell` that is centred on ``origin + (i, j) * cell``, so y grows downwards.

    Parameters
    ----------
    grid : Grid
        Up to 100,000 open cells.
    cell : float
        The side of a cell, in metres.
    origin : (x, y)
        The centre of the first cell, in metres.

    Examples
    --------
    >>> Plan(Grid.from_text("....\n.#.."), cell=0.5, origin=(10, 0)).extent
    (9.75, 11.75, -0.25, 0.75)
    """

    grid: Grid
    cell: float
    origin: tuple[float, float] = (0.0, 0.0)

    def __post_init__(self) -> None:
        object.__setattr__(self, "grid", Grid.of(self.grid))
        if not 1e-9 <= checks.positive(self.cell, "the cell size") <= 1e9:
            raise InputError(f"the cell size must be in metres, and {self.cell:g} cannot be")
        origin = checks.finite(inputs.vector(self.origin, _AXES, "origin"), "origin")
        if np.abs(origin).max() > 1e12 * self.cell:
            raise InputError("the origin is so far out that the cells' centres cannot be told apart; check its unit")
        object.__setattr__(self, "origin", tuple(origin.tolist()))
        if self.grid.n_cells > MAX_CELLS:
            raise InputError(
                f"the plan has {self.grid.n_cells:,} open cells, and the limit is {MAX_CELLS:,}; "
                "use larger cells, and give the file's own scale as the pixel size"
            )

    @classmethod
    def load(
        cls, path: PathLike, cell: float, *, origin: tuple[float, float] = (0.0, 0.0), pixel: float | None = None
    ) -> "Plan":
        """Read text, a Moving AI map, or a picture in which dark is blocked.

        Parameters
        ----------
        path : str or Path
            A picture is told by the end of its name.
        cell : float
            The side of a cell, in metres.
        origin : (x, y)
            The centre of the file's first square.
        pixel : float, optional
            The side of the file's own squares, if they are finer than `cell`. A cell is then blocked if any of its
            pixels is, so that no thin wall is lost.

        Returns
        -------
        Plan
        """
        with blaming(path):
            is_open = _read_picture(path) if Path(path).suffix.lower() in _PICTURES else read_map(path)[0].is_open
            if pixel is None:
                return cls(Grid(is_open), cell, origin)
            if checks.positive(pixel, "the pixel size") > checks.positive(cell, "the cell size"):
                raise InputError("a pixel cannot be larger than a cell")
            for axis, size in enumerate(is_open.shape):
                firsts = np.unique(np.ceil(np.arange(0, size, cell / pixel) - 0.5).astype(np.intp).clip(0, size - 1))
                is_open = np.logical_and.reduceat(is_open, firsts, axis)
            x, y = inputs.vector(origin, _AXES, "origin") + (cell - pixel) / 2
            return cls(Grid(is_open), cell, (x, y))

    @cached_property
    def centres(self) -> Floats:
        """The centre of each open cell, (cells, 2)."""
        return frozen(np.asarray(self.origin + self.cell * self.grid.points, dtype=np.float64))

    @property
    def extent(self) -> tuple[float, float, float, float]:
        """The least and greatest x, then y, in metres."""
        left, top = (each - self.cell / 2 for each in self.origin)
        return left, left + self.cell * self.grid.width, top, top + self.cell * self.grid.height


def _read_picture(path: PathLike) -> Bools:
    with needs_extra("track"):
        from PIL import Image, ImageOps
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as picture:
            if picture.width * picture.height > _MAX_PIXELS:
                raise Image.DecompressionBombError
            if picture.mode.startswith("I"):
                return np.asarray(np.asarray(picture) >= np.asarray(picture).max() / 2)
            grey, alpha = np.moveaxis(np.asarray(ImageOps.exif_transpose(picture).convert("RGBA").convert("LA")), -1, 0)
            return np.asarray((grey >= 128) | (alpha < 128))
    except Image.DecompressionBombError:
        raise InputError(f"has more than {_MAX_PIXELS:,} pixels") from None
    except (OSError, ValueError) as error:
        raise InputError(f"cannot be read as a picture ({error})") from None
