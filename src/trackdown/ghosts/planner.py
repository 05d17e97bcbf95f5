"""A hunter that uses the whole belief, and looks ahead."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.ghosts import _beam
from trackdown.ghosts.maze import MOVES
from trackdown.ghosts.pull import FADE, pulls
from trackdown.ghosts.rules import Rules, rules_of

_DEPTH, _BREADTH = 8, 12
_REACH = _DEPTH + 4
# A ghost that cannot be seen is worth much less than one that can. At full worth the search would put off
# every real attempt in favour of that easier chase.
_BLINDNESS = 0.12
_TOURED = 7
_SAMPLES = (np.arange(6) + 0.5) / 6


@dataclass(frozen=True, eq=False)
class _Window:
    """The surroundings of one cell, as `_beam` takes them. The maze's `cells` lie at `places` in it."""

    cells: Ints
    places: Ints
    start: int
    shifts: Ints
    slots: Ints
    laws: Array
    pulls: Array
    far_pulls: Array


class Planner:
    """Call it with the hunter's cell and the beliefs, to get a move.

    It adds the beliefs up into one cloud, in which a ghost weighs more the shorter the tour of the others
    that would remain. Then it searches eight moves ahead for the path that catches most of the cloud soonest.
    """

    def __init__(self, rules: Rules) -> None:
        self.rules = rules = rules_of(rules)
        self._pulls = pulls(rules)
        self._window = lru_cache(max(8, 150_000 // rules.jail))(self._survey)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.rules,)

    def __call__(self, hunter: int, beliefs: Floats) -> int:
        hunter, beliefs = self.rules.maze.grid.check_cell(hunter, "the hunter"), self.rules.check_beliefs(beliefs)
        free = beliefs[beliefs[:, -1] < 0.5, :-1]
        if not len(free):
            return MOVES.index("stay")
        window = self._window(hunter)
        density = (self._priorities(hunter, free) @ free).astype(np.float32)
        cloud = np.zeros(len(window.slots), np.float32)
        cloud[window.places] = density[window.cells]
        density[window.cells] = 0
        outside = np.einsum("sc,c->s", window.far_pulls, density)
        return _beam.best_first_move(
            cloud, window.start, window.shifts, window.slots, window.laws, window.pulls, outside, FADE, _DEPTH, _BREADTH
        )

    def _survey(self, hunter: int) -> _Window:
        rules, points = self.rules, self.rules.maze.grid.points
        cells = np.flatnonzero(np.abs(points - points[hunter]).max(axis=1) <= _REACH)
        x, y = (points[cells] - points[cells].min(axis=0) + 1).T
        width, height = x.max() + 2, y.max() + 2
        places = y * width + x
        near = rules.maze.steps_from(hunter)[cells] <= _DEPTH
        slots = np.full(width * height, -1)
        stands = cells[near].tolist()
        slots[places[near]] = np.arange(len(stands))
        far_pulls = _BLINDNESS * np.array([self._pulls(stand) for stand in stands])
        near_pulls = np.zeros((len(stands), len(slots)), np.float32)
        near_pulls[:, places] = far_pulls[:, cells]
        laws = np.zeros((len(stands) if rules.reacts else 1, 5, len(slots)), np.float32)
        for law, stand in zip(laws, stands, strict=False):
            law[:, places] = rules._chances(stand, cells).T
        start = int(places[cells == hunter][0])
        shifts = np.array([-width, 1, width, -1, 0])
        return _Window(cells, places, start, shifts, slots, laws, near_pulls, far_pulls)

    def _priorities(self, hunter: int, free: Floats) -> Floats:
        """The discount that each ghost's capture leaves on the rest of the game; the nearest few are toured."""
        if len(free) < 3:
            return np.ones(len(free))
        steps_from = self.rules.maze.steps_from
        toured = np.argsort(free @ steps_from(hunter), kind="stable")[:_TOURED]
        typical = [
            cell for row in free[toured].cumsum(axis=1) for cell in row.searchsorted(_SAMPLES * row[-1]).tolist()
        ]
        between = (
            np.reshape([steps_from(cell) for cell in typical], (len(toured), len(_SAMPLES), -1)).mean(axis=1)
            @ free[toured].T
        )
        rest = _beam.shortest_tours((between + between.T) / 2)
        lengths = np.full(len(free), rest.max())
        lengths[toured] = rest
        return np.asarray(FADE ** np.minimum(lengths - rest.min(), 100))
