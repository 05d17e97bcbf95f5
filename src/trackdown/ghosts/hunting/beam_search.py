"""Beam search for the hunter's path through a density of ghosts that moves, and that the path thins.

At each depth, every path of the beam is extended by each move, and the `breadth` best go on. After t moves,

    score = sum over k < t of discount^k * (the density caught by move k)
            + discount^(t-1) * sum over the cells c of (the density left on c) * chase_value(the path's end, c)

Everything lives on a flat window of the maze with a border of walls, so that moving the density is five shifted
products, which vectorise.
"""

from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.jit import kernel, part
from trackdown.core.jit.loops import dot, first_largest

# As a place's stand: the hunter cannot get there within the search.
OUT_OF_REACH = -1
# The order of the moves.
_NORTH, _EAST, _SOUTH, _WEST, _STAY = range(5)

_unsigned = np.uint64


class Window(NamedTuple):
    """The surroundings of the hunter, who is on the place `start`. Its tables are float32.

    Attributes
    ----------
    shifts : (moves,)
        What each move adds to a place.
    stands : (places,)
        Numbers the places where the hunter can stand.
    laws, law_numbers : (laws, moves, places), (stands,)
        The probability of a ghost's moves from each place, and which law holds while the hunter is on each stand.
    chase_values : (stands, places)
        What a ghost on each place is worth to a hunter on each stand.
    """

    start: int
    shifts: Ints
    stands: Ints
    laws: Array
    law_numbers: Ints
    chase_values: Array


class Settings(NamedTuple):
    """The search keeps `breadth` paths, and ends after `depth` moves."""

    discount: float
    depth: int
    breadth: int


class _Beam(NamedTuple):
    """By path: where it ends, its first move, its discounted captures, and the density that it leaves."""

    ends: Ints
    first_moves: Ints
    gains: Floats
    densities: Array


class _Candidates(NamedTuple):
    """By stand: the best extension that ends there. Keeping only that one keeps the beam varied."""

    scores: Floats
    gains: Floats
    parents: Ints
    moves: Ints


@kernel(
    work=lambda window, settings, density, outside: 5 * settings.depth * settings.breadth * len(density),
    allocates=True,
    fixed_types=True,
)
def best_first_move(window: Window, settings: Settings, density: Array, outside: Array) -> int:
    """The first move of the best path. `outside` is what the ghosts beyond the window are worth from each stand."""
    n_stands = len(window.chase_values)
    beam, next_beam = _empty_beam(settings.breadth, len(density)), _empty_beam(settings.breadth, len(density))
    parents, moves = np.empty(n_stands, np.intp), np.empty(n_stands, np.intp)
    candidates = _Candidates(np.empty(n_stands), np.empty(n_stands), parents, moves)
    beam.ends[0] = window.start
    for place in range(len(density)):
        beam.densities[0, place] = density[place]
    n_paths, weight = 1, np.float64(1)
    for depth in range(settings.depth):
        for stand in range(n_stands):
            candidates.scores[stand] = -np.inf
        for path in range(n_paths):
            _extend(window, outside, beam, path, weight, candidates)
        n_paths = _keep_best(window, beam, candidates, next_beam, is_first_move=depth == 0)
        beam, next_beam = next_beam, beam
        weight *= settings.discount
    return int(beam.first_moves[0])


@part(allocates=True)
def _empty_beam(breadth: int, n_places: int) -> _Beam:
    densities = np.zeros((breadth, n_places), np.float32)
    return _Beam(np.empty(breadth, np.intp), np.empty(breadth, np.intp), np.zeros(breadth), densities)


@part
def _extend(window: Window, outside: Array, beam: _Beam, path: int, weight: float, candidates: _Candidates) -> None:
    """Score each move from the end of a path."""
    density = beam.densities[path]
    for move in range(len(window.shifts)):
        end = beam.ends[path] + window.shifts[move]
        stand = window.stands[end]
        if stand == OUT_OF_REACH:
            continue
        law, values = window.laws[window.law_numbers[stand]], window.chase_values[stand]
        # The hunter catches what it steps on, and what then walks into it.
        caught = density[end]
        value_caught = density[end] * values[end]
        for step in range(_STAY):
            source = end - window.shifts[step]
            inflow = density[source] * law[step, source]
            caught += inflow
            value_caught += inflow * values[source]
        gain = beam.gains[path] + weight * caught
        score = gain + weight * (dot(density, values) - value_caught + outside[stand])
        if score > candidates.scores[stand]:
            candidates.scores[stand] = score
            candidates.gains[stand] = gain
            candidates.parents[stand] = path
            candidates.moves[stand] = move


@part
def _keep_best(window: Window, beam: _Beam, candidates: _Candidates, next_beam: _Beam, is_first_move: bool) -> int:
    """Fill the next beam, best first, and return how many paths it has."""
    for path in range(len(next_beam.ends)):
        stand = first_largest(candidates.scores, len(candidates.scores))
        if candidates.scores[stand] == -np.inf:
            return path
        candidates.scores[stand] = -np.inf
        parent, move = candidates.parents[stand], candidates.moves[stand]
        end = beam.ends[parent] + window.shifts[move]
        next_beam.ends[path] = end
        next_beam.first_moves[path] = move if is_first_move else beam.first_moves[parent]
        next_beam.gains[path] = candidates.gains[stand]

        before, after = beam.densities[parent], next_beam.densities[path]
        stepped_on = before[end]
        before[end] = 0
        _move_density(before, window.laws[window.law_numbers[stand]], window.shifts[_SOUTH], after)
        after[end] = 0
        before[end] = stepped_on  # The parent may have other children.
    return len(next_beam.ends)


@part(inline=False)
def _move_density(before: Array, law: Array, width: int, after: Array) -> None:
    row, one = _unsigned(width), _unsigned(1)
    north, east, south, west, stay = law[_NORTH], law[_EAST], law[_SOUTH], law[_WEST], law[_STAY]
    for k in range(len(before) - 2 * width):
        place = _unsigned(k) + row
        after[place] = (
            before[place + row] * north[place + row]
            + before[place - one] * east[place - one]
            + before[place - row] * south[place - row]
            + before[place + one] * west[place + one]
            + before[place] * stay[place]
        )
