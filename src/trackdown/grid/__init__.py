"""Rectangular worlds of open and blocked cells."""

from trackdown.grid.distances import steps_from
from trackdown.grid.grid import DIRECTIONS, Grid, Point
from trackdown.grid.movingai import Scenario, read_map, read_scenarios
from trackdown.grid.text import characters

__all__ = ["DIRECTIONS", "Grid", "Point", "Scenario", "characters", "read_map", "read_scenarios", "steps_from"]
