"""A map's costs from a picture, with a cell for each pixel. The user says what each colour costs."""

from collections.abc import Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from trackdown.core.arrays import Array, Floats
from trackdown.core.errors import InputError
from trackdown.core.reading import checks
from trackdown.core.reading.pictures import opened_picture
from trackdown.core.storage.files import PathLike
from trackdown.grid.movingai import MAX_SIDE
from trackdown.grid.tables import read_costs

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

Colours: TypeAlias = Mapping[Any, float] | Literal["levels"] | None
"""A cost for each colour; or "levels", if each pixel's level of grey is its cost."""

# A colour is one number, 0xRRGGBBAA. All that cannot be seen are the same.
_TRANSPARENT, _OPAQUE = 0, 0xFF
_MOST_LISTED = 6


def picture_costs(path: PathLike, colours: Colours) -> Floats:
    """The costs in rows by y."""
    by_levels = isinstance(colours, str) and colours == "levels"
    if not (by_levels or colours is None or isinstance(colours, Mapping)):
        raise InputError(f"colours must be a mapping from colours to costs, or 'levels', not {colours!r:.60}")
    with opened_picture(path, "plot") as picture:
        if max(picture.size) > MAX_SIDE:
            raise InputError(f"a map can have at most {MAX_SIDE:,} cells a side, and each pixel is a cell")
        if by_levels:
            return read_costs(_levels(picture), "the levels")
        if _is_deep(picture):
            raise InputError("has more than 256 levels of grey, and no colours; say 'levels' if those are the costs")
        pixels = _pixels(picture)
    return _looked_up(pixels, _legend(colours if isinstance(colours, Mapping) else {}))


def _is_deep(picture: "Picture") -> bool:
    return picture.mode.startswith(("I", "F"))


def _pixels(picture: "Picture") -> Array:
    pixels = np.asarray(picture.convert("RGBA")).view(">u4")[..., 0].astype(np.uint32)
    pixels[pixels & _OPAQUE == 0] = _TRANSPARENT
    return pixels


def _levels(picture: "Picture") -> Array:
    if _is_deep(picture):
        return np.asarray(picture)
    pixels = _pixels(picture)
    levels: Array = pixels >> 24
    for y, x in np.argwhere(pixels != levels * 0x01010100 + _OPAQUE)[:1]:
        raise InputError(f"the pixel ({x}, {y}) is {_spelt(pixels[y, x])}, which is no grey; give each colour a cost")
    return levels


def _legend(colours: Mapping[Any, float]) -> dict[int, float]:
    legend: dict[int, float] = {}
    for name, given in colours.items():
        cost = checks.numbers(given, f"the cost of {name!r}")
        if cost.ndim or not cost >= 0:
            raise InputError(f"the cost of {name!r} must be a number from 0, or inf for a wall, not {given!r}")
        if legend.setdefault(colour := _colour(name), float(cost)) != cost:
            raise InputError(f"the colour {_spelt(colour)} has two different costs")
    return legend


def _colour(name: Any) -> int:
    from PIL import ImageColor

    parts = name
    if isinstance(name, str):
        word = name.strip().lower()
        if word == "transparent":
            return _TRANSPARENT
        try:
            parts = int(word) if word.isdecimal() and len(word) <= 3 else ImageColor.getrgb(word)
        except ValueError:
            parts = None
    if isinstance(parts, Integral):
        parts = (parts,) * 3
    is_listed = isinstance(parts, tuple) and len(parts) in (3, 4)
    if not (is_listed and all(isinstance(part, Integral) and 0 <= int(part) <= 255 for part in parts)):
        raise InputError(
            f"{name!r} is no colour; give a name such as 'white', '#rrggbb', or whole numbers from 0 to 255: "
            "one for a grey, or red, green and blue"
        )
    channels = [*map(int, parts), _OPAQUE][:4]
    return int.from_bytes(channels) if channels[3] else _TRANSPARENT


def _looked_up(pixels: Array, legend: dict[int, float]) -> Floats:
    present, counts = np.unique(pixels, return_counts=True)
    if missing := [colour for colour in present[np.argsort(-counts, kind="stable")].tolist() if colour not in legend]:
        y, x = np.argwhere(pixels == missing[0])[0]
        listed = [f"{_spelt(missing[0])} as at ({x}, {y})", *map(_spelt, missing[1:_MOST_LISTED])]
        more = len(missing) - _MOST_LISTED
        blends = f" and {more:,} more (smoothed edges and JPEG blend colours)" if more > 0 else ""
        raise InputError(f"say what these colours cost, with inf for a wall: {', '.join(listed)}{blends}")
    costs: Floats = np.array([legend[colour] for colour in present.tolist()])[present.searchsorted(pixels)]
    return costs


def _spelt(colour: int) -> str:
    return "transparent" if colour == _TRANSPARENT else f"#{colour:08x}"[: 7 if colour & _OPAQUE == _OPAQUE else 9]
