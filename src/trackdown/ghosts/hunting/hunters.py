"""Hunters: functions from the hunter's cell and the beliefs to a move."""

from collections.abc import Callable
from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from trackdown.core.arrays import Floats
from trackdown.core.errors import InputError
from trackdown.core.reading.inputs import TableLike
from trackdown.ghosts.hunting.planner import Planner
from trackdown.ghosts.world.maze import MOVES
from trackdown.ghosts.world.rules import Rules, RulesLike, rules_of

Hunter: TypeAlias = Callable[[int, Floats], int | str]
"""From the hunter's cell and the beliefs to one of `MOVES`, or its index."""
HunterName: TypeAlias = Literal["planner", "greedy"]

_TIE_ORDER = [MOVES.index(name) for name in ("east", "west", "north", "south", "stay")]


def greedy(rules: Rules, hunter: int, beliefs: TableLike) -> int:
    """Take each free ghost to be on its likeliest cell, and step towards the nearest by maze distance.

    Parameters
    ----------
    rules : Rules
        The game.
    hunter : int
        The hunter's cell.
    beliefs : table of shape (ghosts, cells + 1)
        As a tracker gives them.

    Returns
    -------
    int
        An index into `MOVES`. Ties go east, west, north, south.
    """
    maze, hunter = rules.maze, rules.maze.grid.check_cell(hunter, "the hunter")
    likeliest = [cell for cell in rules.check_beliefs(beliefs).argmax(axis=1).tolist() if cell != rules.jail]
    if not likeliest:
        return MOVES.index("stay")
    to_nearest = maze.steps_from(min(likeliest, key=maze.steps_from(hunter).__getitem__))
    targets = maze.targets[hunter].tolist()
    return min((move for move in _TIE_ORDER if targets[move] >= 0), key=lambda move: to_nearest[targets[move]])


def hunter_for(rules: RulesLike, name: HunterName = "planner") -> Hunter:
    """A hunter by name.

    Parameters
    ----------
    rules : Rules, Maze or path
        The game. A maze stands for random ghosts in it.
    name : "planner" or "greedy", default "planner"
        Which one.

    Returns
    -------
    callable
        From the hunter's cell and the beliefs to a move.
    """
    if name not in ("planner", "greedy"):
        raise InputError(f"unknown hunter {name!r}; choose planner or greedy")
    return Planner(rules) if name == "planner" else partial(greedy, rules_of(rules))


def check_hunter(hunter: Hunter, rules: Rules) -> None:
    """Refuse one of our hunters if it was made for another maze, whose cells have other numbers."""
    own = hunter.args[0] if isinstance(hunter, partial) and hunter.func is greedy else getattr(hunter, "rules", None)
    if isinstance(own, Rules) and own is not rules and not np.array_equal(own.maze.grid.points, rules.maze.grid.points):
        raise InputError(f"the hunter was made for another maze, {own.maze}; make one with this game's rules")
