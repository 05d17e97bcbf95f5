"""A hunter that uses the whole belief, and looks ahead."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.reading.inputs import TableLike
from trackdown.ghosts.hunting.beam_search import OUT_OF_REACH, Settings, Window, best_first_move
from trackdown.ghosts.hunting.chase import DISCOUNT, chase_values
from trackdown.ghosts.hunting.scoring import Scorer, suits
from trackdown.ghosts.hunting.tours import mean_distances, shortest_tours
from trackdown.ghosts.world.maze import MOVES
from trackdown.ghosts.world.rules import Rules, RulesLike, mechanics_of, rules_of

_SEARCH = Settings(DISCOUNT, depth=8, breadth=12)
_WINDOW_RADIUS = _SEARCH.depth + 4
# A ghost that cannot be seen is worth much less than one that can. At full worth the search would put off
# every real attempt in favour of that easier chase.
_BLINDNESS = 0.12
_TOURED = 7


@dataclass(frozen=True, eq=False)
class _Surroundings:
    """The window round one cell. The maze's `cells` lie at `places` in it.

    `chase_values` is the window's own, but for every cell of the maze.
    """

    window: Window
    cells: Ints
    places: Ints
    chase_values: Array


class Planner:
    """A hunter that uses the whole belief. Call it with the hunter's cell and the beliefs, to get a move.

    It adds the beliefs up into one density, in which a ghost weighs more the shorter the tour of the others that
    would remain. Then a beam search looks eight moves ahead for the path that catches most of the density soonest.
    Against up to four random ghosts on up to 1,000 cells, it instead scores each move by how near it gets, what it
    catches and what the next reading will tell. It is a heuristic, with no bound on how far it is from the best play.

    Parameters
    ----------
    rules : Rules, Maze or path
        The game that it is for. It is refused in another maze.
    """

    def __init__(self, rules: RulesLike) -> None:
        self._rules = rules = rules_of(rules)
        self._scorer = Scorer(rules) if suits(rules) else None
        self._chase_values = chase_values(rules)
        self._surroundings = lru_cache(max(8, 150_000 // rules.jail))(self._survey)

    @property
    def rules(self) -> Rules:
        """The game that it is for."""
        return self._rules

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._rules,)

    def __call__(self, hunter: int, beliefs: TableLike) -> int:
        """Choose a move.

        Parameters
        ----------
        hunter : int
            The hunter's cell.
        beliefs : table of shape (ghosts, cells + 1)
            As a tracker gives them.

        Returns
        -------
        int
            An index into `MOVES`.
        """
        hunter = self._rules.maze.grid.check_cell(hunter, "the hunter")
        table = self._rules.check_beliefs(beliefs)
        free = table[table[:, -1] < 0.5, :-1]
        if not len(free):
            return MOVES.index("stay")
        # Its weights are for a hunter that does not see the ghosts, and knows that none is on its own cell.
        if self._scorer and free.max(axis=1).min() < 1 and not free[:, hunter].any():
            return self._scorer.best_move(hunter, free)
        around = self._surroundings(hunter)
        density = (self._priorities(hunter, free) @ free).astype(np.float32)
        inside = np.zeros(len(around.window.stands), np.float32)
        inside[around.places] = density[around.cells]
        density[around.cells] = 0
        outside = np.einsum("sc,c->s", around.chase_values, density)
        return best_first_move(around.window, _SEARCH, inside, outside)

    def _survey(self, hunter: int) -> _Surroundings:
        rules, points = self._rules, self._rules.maze.grid.points
        cells = np.flatnonzero(np.abs(points - points[hunter]).max(axis=1) <= _WINDOW_RADIUS)
        x, y = (points[cells] - points[cells].min(axis=0) + 1).T
        width, height = x.max() + 2, y.max() + 2
        places, n_places = y * width + x, width * height

        in_reach = rules.maze.steps_from(hunter)[cells] <= _SEARCH.depth
        stand_cells = cells[in_reach].tolist()
        stands = np.full(n_places, OUT_OF_REACH, np.intp)
        stands[places[in_reach]] = np.arange(len(stand_cells))

        values = _BLINDNESS * np.array([self._chase_values(cell) for cell in stand_cells], np.float32)
        window_values = np.zeros((len(stand_cells), n_places), np.float32)
        window_values[:, places] = values[:, cells]

        # Ghosts that pay no heed to the hunter have one law, wherever the hunter stands.
        law_cells = stand_cells if rules.reacts else [hunter]
        law_numbers = np.arange(len(stand_cells)) if rules.reacts else np.zeros(len(stand_cells), np.intp)
        motion, _ = mechanics_of(rules)
        laws = np.zeros((len(law_cells), len(MOVES), n_places), np.float32)
        for law, cell in zip(laws, law_cells, strict=True):
            law[:, places] = motion.probabilities(cell, cells).T

        start = int(places[cells == hunter][0])
        shifts = np.array([-width, 1, width, -1, 0], np.intp)
        return _Surroundings(Window(start, shifts, stands, laws, law_numbers, window_values), cells, places, values)

    def _priorities(self, hunter: int, free: Floats) -> Floats:
        """The discount that each ghost's capture leaves on the rest of the game; the nearest few are toured."""
        if len(free) < 3:
            return np.ones(len(free))
        steps_from = self._rules.maze.steps_from
        toured = np.argsort(free @ steps_from(hunter), kind="stable")[:_TOURED]
        tours = shortest_tours(mean_distances(self._rules.maze, free[toured]))
        lengths = np.full(len(free), tours.max())
        lengths[toured] = tours
        return np.asarray(DISCOUNT ** np.minimum(lengths - tours.min(), 100))

    def __repr__(self) -> str:
        return f"Planner({self._rules!r})"
