"""Rectangular worlds of open and blocked cells."""

from trackdown.grid.grid import DIRECTIONS, Grid, Point

__all__ = ["DIRECTIONS", "Grid", "Point"]
