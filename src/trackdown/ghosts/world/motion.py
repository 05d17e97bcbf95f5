"""How ghosts move. Each legal move gets an even share of some probability, and the moves of least cost get the rest.

A ghost's state is a cell, or jail, which comes after the last cell. Nothing here checks its input.
"""

from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from trackdown.core.arrays import Floats, Ints, kernel_array
from trackdown.core.jit import kernel, part
from trackdown.core.numerics.sampling import scan
from trackdown.core.running.threads import spans
from trackdown.ghosts.world.maze import MOVES, Maze
from trackdown.hmm import Chain, Moves

Kind: TypeAlias = Literal["random", "stationary", "directional", "fleeing", "dispersing"]

# In the order of `Kind`.
_RANDOM, _STATIONARY, _DIRECTIONAL, _FLEEING, _DISPERSING = range(5)
_EVEN_SHARES = (1.0, 0.0, 0.2, 0.2, 0.5)
_N_MOVES = len(MOVES)
# The pairs of ghosts that one call of a kernel may compare, so that Python can hear Ctrl-C between calls.
_PAIRS_A_CALL = 2**22
_STEPS_A_GHOST = 30


class _Law(NamedTuple):
    """A kind of ghost in a maze. `targets` is the maze's, and `points` is its grid's."""

    kind: int
    targets: Ints
    points: Ints


class Motion:
    """The moves of one kind of ghost in one maze."""

    def __init__(self, maze: Maze, kind: Kind) -> None:
        targets, points = kernel_array(maze.targets, np.intp), kernel_array(maze.grid.points, np.intp)
        self._law = _Law(get_args(Kind).index(kind), targets, points)
        self._cells = np.arange(maze.grid.n_cells)

    def probabilities(self, hunter: int, cells: Ints) -> Floats:
        """Of each move from each of `cells`, for a ghost that is alone."""
        probabilities = np.empty((len(cells), _N_MOVES))
        _fill_probabilities(self._law, hunter, kernel_array(cells, np.intp), probabilities)
        return probabilities

    def probabilities_among(self, worlds: Ints, me: int, hunter: int) -> Floats:
        """Of each move of ghost number `me`, in each row of `worlds`. It must be free in all."""
        probabilities = np.empty((len(worlds), _N_MOVES))
        _fill_among(self._law, hunter, kernel_array(worlds, np.intp), me, probabilities)
        return probabilities

    def chain(self, hunter: int) -> Chain:
        """The same for every state, as a transition."""
        probabilities = np.full((len(self._cells) + 1, _N_MOVES), 1 / _N_MOVES)
        _fill_probabilities(self._law, hunter, self._cells, probabilities)
        return self._moves.chain(probabilities)

    @cached_property
    def _moves(self) -> Moves:
        """A move into a wall has probability 0, so it may lead anywhere. Every move from jail stays there."""
        targets = np.where(self._law.targets < 0, self._cells[:, None], self._law.targets)
        return Moves(np.vstack([targets, np.full(_N_MOVES, len(self._cells))]))

    def moved(self, worlds: Ints, hunter: int, uniforms: Floats) -> Ints:
        """Where the ghosts of each row of `worlds` are after their turn."""
        after, uniforms = np.array(worlds, dtype=np.intp, order="C"), kernel_array(uniforms)
        size = _PAIRS_A_CALL // (1 + after.shape[1] ** 2) + 1
        if len(after) <= size:
            _move_ghosts(self._law, hunter, after, uniforms, np.empty(_N_MOVES))
            return after
        for span in spans(len(after), size):
            _move_ghosts(self._law, hunter, after[span], uniforms[span], np.empty(_N_MOVES))
        return after


@part
def _manhattan(points: Ints, one: int, other: int) -> int:
    return int(abs(points[one, 0] - points[other, 0]) + abs(points[one, 1] - points[other, 1]))


@part
def _cost(law: _Law, cell: int, target: int, hunter: int, ghosts: Ints, me: int) -> float:
    """How much ghost number `me` dislikes the move from `cell` to `target`."""
    if target < 0:
        return np.inf
    if law.kind == _STATIONARY:
        return 0.0 if target == cell else 1.0
    if law.kind == _DIRECTIONAL:
        return float(_manhattan(law.points, target, hunter))
    if law.kind == _FLEEING:
        return -float(_manhattan(law.points, target, hunter))
    crowding, jail = 0.0, len(law.points)
    if law.kind == _DISPERSING:
        for other in range(len(ghosts)):
            if other != me and ghosts[other] != jail:
                crowding += 1 / (1 + _manhattan(law.points, target, ghosts[other])) ** 2
    return crowding


@part
def _move_probabilities(law: _Law, cell: int, hunter: int, ghosts: Ints, me: int, probabilities: Floats) -> None:
    costs = probabilities  # The one array holds these first.
    n_legal, least = 0, np.inf
    for move in range(_N_MOVES):
        target = law.targets[cell, move]
        costs[move] = _cost(law, cell, target, hunter, ghosts, me)
        least = min(least, costs[move])
        n_legal += int(target >= 0)
    tied = least + 1e-14 * abs(least)  # Equal sums can differ by their rounding.
    n_favoured = 0
    for move in range(_N_MOVES):
        n_favoured += int(costs[move] <= tied)
    even = _EVEN_SHARES[law.kind]
    for move in range(_N_MOVES):
        is_legal, is_favoured = costs[move] < np.inf, costs[move] <= tied
        probabilities[move] = is_legal * even / n_legal + is_favoured * (1 - even) / n_favoured


@kernel(work=lambda law, hunter, cells, probabilities: _STEPS_A_GHOST * len(cells), fixed_types=True)
def _fill_probabilities(law: _Law, hunter: int, cells: Ints, probabilities: Floats) -> None:
    for k in range(len(cells)):
        _move_probabilities(law, cells[k], hunter, cells[k : k + 1], 0, probabilities[k])


def _work_of_moving(law: _Law, hunter: int, worlds: Ints, *_: object) -> int:
    others = worlds.shape[1] - 1 if law.kind == _DISPERSING else 0
    return worlds.size * (_STEPS_A_GHOST + 2 * _N_MOVES * others)


@kernel(work=_work_of_moving, fixed_types=True)
def _fill_among(law: _Law, hunter: int, worlds: Ints, me: int, probabilities: Floats) -> None:
    for k in range(len(worlds)):
        _move_probabilities(law, worlds[k, me], hunter, worlds[k], me, probabilities[k])


@kernel(work=_work_of_moving, fixed_types=True)
def _move_ghosts(law: _Law, hunter: int, worlds: Ints, uniforms: Floats, scratch: Floats) -> None:
    """Move the free ghosts of each world in turn. One that ends on the hunter goes to jail at once."""
    jail = len(law.points)
    for world in range(len(worlds)):
        ghosts = worlds[world]
        for me in range(len(ghosts)):
            if ghosts[me] == jail:
                continue
            _move_probabilities(law, ghosts[me], hunter, ghosts, me, scratch)
            target = law.targets[ghosts[me], scan(scratch, uniforms[world, me])]
            ghosts[me] = jail if target == hunter else target
