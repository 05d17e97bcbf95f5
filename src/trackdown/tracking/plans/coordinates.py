"""Tell degrees from metres, and bring a drawing into a plan's frame.

RFC 7946 says that GeoJSON is in degrees, but people save metres in it too. Size tells them apart: a site is more than
a metre across, and less than a fifth of a degree, which is up to 22 km.
"""

from typing import Literal, TypeAlias

import numpy as np
import shapely

from trackdown.core.arrays import Floats
from trackdown.core.errors import InputError
from trackdown.tracking.plans.drawings import Drawing
from trackdown.tracking.plans.shapes import Shape, simple_parts
from trackdown.tracking.sites.projection import Projection

Coordinates: TypeAlias = Literal["metres", "degrees"]
_LEAST_METRES, _MOST_DEGREES = 1.0, 0.2
_SAY_METRES = 'if they are metres, say so with `coordinates="metres"`'


def in_metres(
    drawing: Drawing, coordinates: Coordinates | None, projection: Projection | None
) -> tuple[list[Shape], Projection | None]:
    """The shapes in metres, and their frame if they were in degrees: `projection`, or else one amid them."""
    if coordinates not in (None, "metres", "degrees"):
        raise InputError(f'coordinates must be "metres" or "degrees", not {coordinates!r}')
    geometries = np.array([shape.geometry for shape in drawing.shapes], object)
    if not shapely.area(geometries).any():
        raise InputError("has no polygon; draw the floor's outline, or its rooms")
    points = shapely.get_coordinates(geometries)
    if coordinates == "metres" or not (coordinates or drawing.crs or _are_degrees(points)):
        return drawing.shapes, None
    if drawing.crs and not coordinates:
        points = _to_degrees(points, drawing.crs)
    _check_degrees(points)
    projection = projection or Projection.around(*points.T)
    projected = shapely.set_coordinates(geometries, np.column_stack(projection.to_metres(*points.T)))
    # Rounding can make a polygon that touched itself cross itself.
    return [
        shape._replace(geometry=part)
        for shape, geometry in zip(drawing.shapes, shapely.make_valid(projected), strict=True)
        for part in simple_parts(geometry)
    ], projection


def _span(points: Floats) -> float:
    """The larger side of the box round some points, which may lie on both sides of the date line."""
    x, y = points.T
    return float(max(min(np.ptp(x), np.ptp(x % 360)), np.ptp(y)))


def _are_degrees(points: Floats) -> bool:
    if _MOST_DEGREES < (span := _span(points)) < _LEAST_METRES:
        raise InputError(f"is {span:.2g} across, too much for degrees and little for metres; {_SAY_METRES}")
    return span <= _MOST_DEGREES


def _check_degrees(points: Floats) -> None:
    if not (np.abs(points) <= (180, 90)).all():
        raise InputError(f"its coordinates are not longitudes and then latitudes; check their order, or {_SAY_METRES}")
    if (span := _span(points)) > _MOST_DEGREES:
        raise InputError(f"is {span:.3g} degrees across, and the limit is {_MOST_DEGREES}; {_SAY_METRES}")


def _to_degrees(points: Floats, crs: str) -> Floats:
    from pyproj import Transformer
    from pyproj.exceptions import ProjError

    try:
        transformer = Transformer.from_crs(crs, "OGC:CRS84", always_xy=True)
    except ProjError:
        raise InputError(
            f"its reference system, {crs!r:.80}, is not a known one; save it in degrees (EPSG:4326), or {_SAY_METRES}"
        ) from None
    return np.column_stack(transformer.transform(*points.T))
