"""Hunters: functions from the hunter's cell and the beliefs to a move."""

from collections.abc import Callable
from functools import partial
from inspect import isclass, signature
from typing import Any, Literal, TypeAlias, cast

import numpy as np

from trackdown.core.arrays import Floats
from trackdown.core.errors import InputError
from trackdown.core.reading.inputs import TableLike
from trackdown.core.running.users_code import accepts, load, users_turn
from trackdown.ghosts.hunting.planner import Planner
from trackdown.ghosts.world.maze import MOVES
from trackdown.ghosts.world.rules import Rules, RulesLike, rules_of

Hunter: TypeAlias = Callable[[int, Floats], int | str]
"""From the hunter's cell and the beliefs to one of `MOVES`, or its index."""
HunterName: TypeAlias = Literal["planner", "greedy"]
HunterLike: TypeAlias = HunterName | str | Hunter | Callable[[Rules, int, Floats], int | str] | type[Any]
"""A hunter; a function like `greedy` or a class like `Planner`; the name of one of those two; or ``FILE.py:NAME``."""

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
        raise InputError(f"unknown hunter {name!r}; choose planner or greedy, or give FILE.py:NAME")
    return Planner(rules) if name == "planner" else partial(greedy, rules_of(rules))


def hunter_maker(given: HunterLike, rules: Rules) -> Callable[[], Hunter]:
    """What makes the hunter that an argument stands for. Call it for each game: a user's class may keep a memory."""
    hunter: Any = given
    if isinstance(hunter, str) and (":" in hunter or "." in hunter):
        return partial(_from_file, hunter_maker(load(hunter, "my_hunter.py:hunt"), rules))
    if isinstance(hunter, str) or hunter is Planner:
        hunter = hunter_for(rules, "planner" if hunter is Planner else cast("HunterName", hunter))
    elif isclass(hunter):
        make: Any = hunter
        return lambda: _checked(make(rules), rules)
    ready = _checked(hunter, rules)
    return lambda: ready


def _checked(hunter: Any, rules: Rules) -> Hunter:
    """A function of the cell and the beliefs, for this maze. One that also takes the rules is given them."""
    if accepts(hunter, 3) and not accepts(hunter, 2):
        return partial(hunter, rules)
    own = hunter.args[0] if isinstance(hunter, partial) and hunter.func is greedy and hunter.args else None
    own = own or getattr(hunter, "rules", None)
    if not isinstance(own, Rules):
        _check_signature(hunter)
    elif own is not rules and not np.array_equal(own.maze.grid.points, rules.maze.grid.points):
        raise InputError(f"the hunter was made for another maze, {own.maze}; make one with this game's rules")
    return cast("Hunter", hunter)


def _from_file(make: Callable[[], Hunter]) -> Hunter:
    """A hunter whose failures are reported as the user's."""
    with users_turn("making the hunter from the rules"):
        hunter = make()

    def move(cell: int, beliefs: Floats) -> int | str:
        with users_turn(f"the hunter, on cell {cell},"):
            return hunter(cell, beliefs)

    return move


def _check_signature(hunter: Any) -> None:
    try:
        signature(hunter, follow_wrapped=False).bind("cell", "beliefs")
    except ValueError:  # A built-in function may not tell what it takes.
        pass
    except TypeError as error:
        raise InputError(
            f"a hunter must be 'planner', 'greedy' or a function of its cell and the beliefs ({error})"
        ) from None
