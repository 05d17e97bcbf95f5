"""The coordinates of a graph's nodes."""

from collections.abc import Hashable, Mapping
from typing import Any

from trackdown.core.arrays import Floats
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.reading import checks, inputs
from trackdown.search.reading import headers

_AXES = [("x", "y", "z"), ("x", "y"), ("lon", "lat"), ("lng", "lat"), ("longitude", "latitude")]


def read_positions(given: Any, nodes: Labels) -> Floats:
    """A row for each of `nodes`. Mappings and pandas objects are read by label."""
    if hasattr(given, "columns"):
        given = _from_frame(given, nodes)
    if isinstance(given, Mapping) or (hasattr(given, "reindex") and given.ndim == 1):
        for name in nodes:
            if name not in given:
                raise InputError(f"positions has no coordinates for the node {name!r}")
        given = [given[name] for name in nodes]
    table = checks.finite(given, "positions")
    if table.ndim != 2 or len(table) != len(nodes) or not table.size:
        raise InputError(f"positions must give coordinates for each of the {len(nodes)} nodes")
    return table


def _from_frame(frame: Any, nodes: Labels) -> Any:
    """The coordinates by node; or in order, if nothing in the frame names the nodes."""
    axes = _coordinate_columns(frame)
    rows = frame[axes].to_numpy()
    if inputs.names_on(frame) is not None and _covers(frame.index, nodes):
        return dict(zip(frame.index, rows, strict=True))
    others = [column for column in frame.columns if column not in axes]
    identifiers = [column for column in others if headers.is_identifier(column)]
    keys = [frame[column].tolist() for column in identifiers or others if _covers(frame[column], nodes)]
    if not keys and identifiers:
        keys = [frame[column].tolist() for column in others if _covers(frame[column], nodes)]
    if any(each != keys[0] for each in keys):
        raise InputError(f"several of the columns {others} of positions could name the nodes; make one the index")
    if keys:
        return dict(zip(keys[0], rows, strict=True))
    if inputs.names_on(frame) is not None or _covers(frame.index, nodes):
        return dict(zip(frame.index, rows, strict=True))
    if others:
        raise InputError(f"neither the index of positions nor any of its columns {others} has all of the nodes")
    return rows


def _coordinate_columns(frame: Any) -> list[Hashable]:
    by_name = {str(column).strip().lower(): column for column in frame.columns}
    for axes in _AXES:
        if by_name.keys() >= set(axes):
            return [by_name[axis] for axis in axes]
    columns = [column for column in frame.columns if not headers.is_identifier(column)]
    if len(columns) > 2 and columns != list(range(len(columns))):
        raise InputError(f"name the coordinates among the columns of positions 'x' and 'y'; they are {columns}")
    return columns


def _covers(keys: Any, nodes: Labels) -> bool:
    return set(keys) >= set(nodes)
