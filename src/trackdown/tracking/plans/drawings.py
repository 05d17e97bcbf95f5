"""Read the shapes in GeoJSON (RFC 7946), in well-known text (WKT), and in tables of corners."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from shapely.errors import ShapelyError

from trackdown.core.errors import InputError
from trackdown.core.reading.pictures import is_picture
from trackdown.core.storage.documents import JSON, parse_json
from trackdown.core.storage.files import PathLike, blaming, read_text, reading
from trackdown.core.tables.headers import MAX_LINE, Header, Schema, folded
from trackdown.core.tables.reader import read_table
from trackdown.core.tables.table import Table
from trackdown.tracking.plans.properties import LEVEL_KEYS, Features
from trackdown.tracking.plans.shapes import Shape, shapes_of
from trackdown.tracking.reading.units import metres

_MEGABYTES = 40
_WKT = re.compile(r"\b(?:(?:MULTI)?(?:POLYGON|LINESTRING|POINT)|GEOMETRYCOLLECTION)\b", re.IGNORECASE)
_GROUPS = {
    "name": ("room", "name", "label"),
    "kind": ("kind", "type"),
    "level": LEVEL_KEYS,
    "part": ("part", "polygon", "shape", "ring"),
}
_IN_METRES = Schema({"x": ("x", "easting"), "y": ("y", "northing")} | _GROUPS, ("x", "y"), _GROUPS)
_IN_DEGREES = Schema(
    {"longitude": ("longitude", "lon", "lng", "long"), "latitude": ("latitude", "lat")} | _GROUPS,
    ("longitude", "latitude"),
    _GROUPS,
)


class Drawing(NamedTuple):
    """Shapes in their file's own coordinates, and the reference system that the file names, if any."""

    shapes: list[Shape]
    crs: str | None = None


def read_drawing(path: PathLike) -> Drawing | None:
    """The shapes in a file, or None if it is a picture or a map of squares. Its content tells its format."""
    if is_picture(path):
        return None
    with blaming(path):
        text = read_text(path, megabytes=_MEGABYTES).lstrip()
        if text.startswith(("{", "[")) or Path(path).suffix.lower() in (".json", ".geojson"):
            return from_geojson(parse_json(text))
        if _WKT.match(text) or text[:5].upper() == "SRID=" or Path(path).suffix.lower() == ".wkt":
            return _from_wkt(text)
        for schema in _IN_METRES, _IN_DEGREES:
            if _has_header(path, schema):
                return _from_table(path, schema)
    return None


def from_geojson(document: JSON) -> Drawing:
    """The shapes in a geometry, a feature or a collection of features."""
    if not isinstance(document, dict) or "type" not in document:
        raise InputError('is not GeoJSON, which is an object with a "type" such as "FeatureCollection"')
    listed = document.get("features") if document["type"] == "FeatureCollection" else [document]
    if not isinstance(listed, list) or not all(isinstance(each, dict) for each in listed):
        raise InputError('its "features" must be a list of objects')
    levels = _imdf_levels(listed)
    features = Features()
    for number, feature in enumerate(listed, 1):
        with blaming(f"feature {number}"):
            geometry = feature.get("geometry", None if feature.get("type") == "Feature" else feature)
            if geometry is not None:
                features.add(_geometry(geometry), _properties(feature, levels))
    return Drawing(features.shapes(), _crs_name(document.get("crs")))


def _geometry(member: JSON) -> shapely.geometry.base.BaseGeometry:
    try:
        with np.errstate(invalid="ignore"):
            return shapely.geometry.shape(member)
    except (ShapelyError, ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        raise InputError(f"is not a GeoJSON geometry ({error})") from None


def _imdf_levels(features: list[JSON]) -> dict[str, JSON]:
    """IMDF's features name their level by its id. Its ordinal puts it in order."""
    levels = [each for each in features if each.get("feature_type") == "level"]
    return {str(each.get("id")): _properties(each, {}).get("ordinal") for each in levels}


def _properties(feature: JSON, levels: dict[str, JSON]) -> dict[str, JSON]:
    given = feature.get("properties") or {}
    if not isinstance(given, dict):
        raise InputError('its "properties" must be an object')
    # Exports from OpenStreetMap may keep its tags apart.
    properties = dict(given["tags"] if isinstance(given.get("tags"), dict) else given)
    if "feature_type" in feature:
        level = str(feature.get("id") if feature["feature_type"] == "level" else given.get("level_id"))
        properties |= {"feature_type": feature["feature_type"], "level": levels.get(level)}
    return properties


def _crs_name(member: JSON) -> str | None:
    """The member of GeoJSON's 2008 version, which RFC 7946 dropped and GDAL still writes."""
    match member:
        case None:
            return None
        case {"properties": {"name": name}} | {"properties": {"href": name}}:
            return str(name)
        case {"properties": {"code": code}}:
            return f"EPSG:{code}"
    return str(member)


def _from_wkt(text: str) -> Drawing:
    """One geometry, or one after another. PostGIS puts a reference system before each."""
    systems = set(re.findall(r"SRID=(\d+);", text, flags=re.IGNORECASE)) - {"0"}
    if len(systems) > 1:
        raise InputError("names several reference systems; save it in one")
    features = Features()
    for number, each in enumerate(_wkt_geometries(re.sub(r"SRID=\d+;", "", text, flags=re.IGNORECASE)), 1):
        with blaming(f"geometry {number}"):
            try:
                with np.errstate(invalid="ignore"):
                    geometry = shapely.from_wkt(each)
            except (ShapelyError, NotImplementedError) as error:
                raise InputError(f"is not valid WKT ({error})") from None
            features.add(geometry, {})
    return Drawing(features.shapes(), f"EPSG:{systems.pop()}" if systems else None)


def _wkt_geometries(text: str) -> Iterator[str]:
    start = depth = 0
    for bracket in re.finditer(r"[()]", text):
        depth += 1 if bracket[0] == "(" else -1
        if not depth:
            yield text[start : bracket.end()].lstrip(",; \t\r\n")
            start = bracket.end()
    if rest := text[start:].strip(",; \t\r\n"):
        yield rest


def _has_header(path: PathLike, schema: Schema) -> bool:
    with reading(path) as file, suppress(InputError):
        return bool(Header.find(iter(lambda: file.readline(MAX_LINE), ""), schema))
    return False


def _from_table(path: PathLike, schema: Schema) -> Drawing:
    """A row is a corner. Rows in a run that agree in their other known columns make one shape."""
    table = read_table(path, schema)
    read = metres if schema is _IN_METRES else lambda table, column: table.numbers(column)
    points = np.column_stack([read(table, column) for column in schema.required])
    for column, values in zip(schema.required, points.T, strict=True):
        table.refuse(np.isnan(values), column, "is not a number")
    columns = {name: _spelt_alike(table, name) for name in _GROUPS if name in table}
    features = Features()
    for properties, run in groupby(range(len(table)), lambda row: {key: each[row] for key, each in columns.items()}):
        rows = list(run)
        with blaming(f"the shape from line {table.rows[rows[0]]}"):
            if len(rows) < 3 and not properties.get("kind"):
                raise InputError("has fewer than three corners; check that its rows are together, and spelt alike")
            is_line = len(rows) < 3 or properties.get("kind", "").lower() == "wall"
            for shape in shapes_of(points[rows], "wall" if is_line else "obstacle"):
                features.add(shape.geometry, properties)
    return Drawing(features.shapes(), None if schema is _IN_METRES else "OGC:CRS84")


def _spelt_alike(table: Table, column: str) -> list[str]:
    """A column of names, each in the letter case that it first had."""
    first: dict[str, str] = {}
    return list(map(str, table.look_up(column, lambda name: first.setdefault(folded(name), name), blank="")))
