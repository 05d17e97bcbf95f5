"""Search for the squares where microphones help most."""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import TYPE_CHECKING

import numpy as np

from trackdown.core.arrays import Seed
from trackdown.core.display.notebook import Tabular, frame
from trackdown.core.errors import InputError
from trackdown.core.numerics.seeding import generator
from trackdown.core.reading import checks
from trackdown.core.running.progress import Progress, silent
from trackdown.core.running.threads import parallel_map
from trackdown.grid import Point
from trackdown.wumpus.cave import Cave
from trackdown.wumpus.environments import CaveLike, cave_of
from trackdown.wumpus.evaluation import evaluate
from trackdown.wumpus.policies import best_threshold
from trackdown.wumpus.results import Evaluation

if TYPE_CHECKING:
    from pandas import DataFrame

_SEARCH_RUNS = 4000
_FAR_MOVES = 60


@dataclass(frozen=True)
class Design(Tabular):
    """The best `cave` found. `before` and `after` come from runs that the search never saw."""

    cave: Cave
    before: Evaluation
    after: Evaluation

    def to_frame(self) -> "DataFrame":
        """The expected rate of each layout, or its score if waiting costs something, with half its 95% interval."""
        scores = self.before.expected_score, self.after.expected_score
        name = "expected_score" if self.cave.waiting_cost else "expected_rate"
        columns = {name: [score.mean for score in scores], "margin": [score.margin for score in scores]}
        return frame(columns, ["before", "after"], "layout")

    def __repr__(self) -> str:
        scores = f"{self.before.expected_score.mean:.4f} to {self.after.expected_score.mean:.4f}"
        return f"Design({list(self.cave.microphones)}, from {scores})"


def design(
    cave: CaveLike,
    *,
    runs: int = 100_000,
    rng: Seed = None,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> Design:
    """Place a cave's microphones by coordinate ascent: move one at a time, until no move helps.

    Parameters
    ----------
    runs
        The fresh runs on which the old and the new layout are then measured.

    Returns
    -------
    Design
        A local optimum, or the old layout if the fresh runs do not confirm the gain.
    """
    cave = cave_of(cave)
    if not cave.microphones or "tracker" in cave.sensors:
        raise InputError("microphones can only be placed in a cave that has some, and no tracker")
    checks.whole_number(runs, "runs")
    rng = generator(rng)
    search_seed, fresh_seed = rng.integers(2**63, size=2).tolist()
    score = partial(_score, cave, search_seed)
    layout = list(cave.microphones)
    settled = 0
    best = score(layout)
    for turn in count():
        moved = turn % len(layout)
        progress(f"Placing, pass {turn // len(layout) + 1}", moved, len(layout))
        rivals = [[*layout[:moved], to, *layout[moved + 1 :]] for to in _moves(cave, layout, moved, rng)]
        settled += 1
        for rival, rate in zip(rivals, parallel_map(score, rivals, executor), strict=True):
            if rate > best + 1e-9:
                best, layout, settled = rate, rival, 1
        if settled == len(layout):
            break
    measure = partial(evaluate, runs=runs, rng=fresh_seed, executor=executor, progress=progress)
    winner = cave.but(microphones=layout)
    before, after = measure(cave), measure(winner)
    confirmed = after.expected_score.mean > before.expected_score.mean
    return Design(winner, before, after) if confirmed else Design(cave, before, before)


def _score(cave: Cave, seed: int, layout: list[Point]) -> float:
    return best_threshold(cave.but(microphones=layout), _SEARCH_RUNS, seed)[1]


def _moves(cave: Cave, layout: list[Point], moved: int, rng: np.random.Generator) -> list[Point]:
    """The free squares beside a microphone, and some anywhere."""
    (x, y), grid = layout[moved], cave.grid
    free = [square for square in map(grid.point, rng.permutation(grid.n_cells).tolist()) if square not in layout]
    beside = [square for square in free if abs(square[0] - x) + abs(square[1] - y) == 1]
    return sorted({*beside, *free[:_FAR_MOVES]})
