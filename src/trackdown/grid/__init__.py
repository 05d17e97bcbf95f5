"""Rectangular worlds of open and blocked cells."""

from trackdown.grid.distances import steps_from
from trackdown.grid.grid import DIRECTIONS, Grid, GridLike, Point, PointLike
from trackdown.grid.movingai import Scenario, read_map, read_scenarios
from trackdown.grid.tables import read_table
from trackdown.grid.text import characters

__all__ = [
    "DIRECTIONS",
    "Grid",
    "GridLike",
    "Point",
    "PointLike",
    "Scenario",
    "characters",
    "read_map",
    "read_scenarios",
    "read_table",
    "steps_from",
]
