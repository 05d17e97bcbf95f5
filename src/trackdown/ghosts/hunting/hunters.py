"""Hunters: functions from the hunter's cell and the beliefs to a move."""

from collections.abc import Callable
from functools import partial
from inspect import signature
from typing import Any, Literal, TypeAlias, cast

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
HunterLike: TypeAlias = HunterName | Hunter | Callable[[Rules, int, Floats], int] | type[Planner]
"""A hunter, the name of one of ours, or `greedy` or `Planner` itself."""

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


def read_hunter(given: HunterLike, rules: Rules) -> Hunter:
    """The hunter that an argument stands for. `greedy` and `Planner` themselves are given this game's rules."""
    hunter: Any = given
    if isinstance(hunter, str):
        return hunter_for(rules, cast("HunterName", hunter))
    if hunter is greedy or hunter is Planner:
        return hunter_for(rules, "greedy" if hunter is greedy else "planner")
    own = hunter.args[0] if isinstance(hunter, partial) and hunter.func is greedy and hunter.args else None
    own = own or getattr(hunter, "rules", None)
    if not isinstance(own, Rules):
        _check_signature(hunter)
    elif own is not rules and not np.array_equal(own.maze.grid.points, rules.maze.grid.points):
        raise InputError(f"the hunter was made for another maze, {own.maze}; make one with this game's rules")
    return cast("Hunter", hunter)


def _check_signature(hunter: Any) -> None:
    try:
        signature(hunter, follow_wrapped=False).bind("cell", "beliefs")
    except ValueError:  # A built-in function may not tell what it takes.
        pass
    except TypeError as error:
        raise InputError(
            f"a hunter must be 'planner', 'greedy' or a function of its cell and the beliefs ({error})"
        ) from None
