"""Play out the rules themselves. Nothing here reads the filter's tables, so each checks the other."""

from dataclasses import dataclass

import numpy as np

from trackdown.core.arrays import Bools, Floats, Ints, Seed
from trackdown.core.numerics.seeding import generator
from trackdown.core.reading import checks
from trackdown.wumpus import readings
from trackdown.wumpus.cave import LOUDNESS_LEVELS, REPORT_PROBABILITIES, Cave
from trackdown.wumpus.environments import CaveLike, cave_of

_AT_REST = -1


@dataclass(frozen=True, eq=False)
class Runs:
    """Whole runs, as if the agent waited to the end.

    Attributes
    ----------
    cells : (runs, steps + 1)
        Where the Wumpus is at each reading, and after the last one.
    readings : (runs, steps, columns)
        The columns are the tracker's x and y, the GPS's x and y, the noise, and one for each of `Cave.microphones`.
        What was not read is NaN.
    """

    cells: Ints
    readings: Floats

    def __repr__(self) -> str:
        return f"Runs({len(self.cells)} of {self.readings.shape[1]} steps)"


def simulate(cave: CaveLike, runs: int = 1, *, rng: Seed = None) -> Runs:
    """Draw runs. The Wumpus starts at rest on any square, and acts once before the first reading.

    Parameters
    ----------
    cave
        A `Cave`, an `Environment`, an environment's name or a cave file's path.

    Returns
    -------
    Runs
    """
    cave, rng = cave_of(cave), generator(rng)
    cell = rng.integers(cave.grid.n_cells, size=checks.whole_number(runs, "runs"))
    heading = np.full(runs, _AT_REST)
    cells = np.empty((runs, cave.steps + 1), dtype=np.intp)
    moved = np.empty(cells.shape, dtype=np.bool_)
    for step, draw in enumerate(rng.random((cave.steps + 1, runs))):
        cell, heading = _act(cave, cell, heading, draw)
        cells[:, step], moved[:, step] = cell, heading != _AT_REST
    return Runs(cells, sense(cave, cells[:, :-1], moved[:, :-1], rng))


def _act(cave: Cave, cell: Ints, heading: Ints, draw: Floats) -> tuple[Ints, Ints]:
    motion = cave.motion
    neighbours = cave.grid.neighbours[cell]
    # From rest: the part of the draw beyond `stay` picks one of the open sides.
    sides_so_far = np.cumsum(neighbours >= 0, axis=1)
    pick = (draw - motion.stay) / max(1 - motion.stay, 1e-300) * sides_so_far[:, -1]
    from_rest = np.where(draw < motion.stay, _AT_REST, np.argmax(sides_so_far > pick[:, None], axis=1))
    choice = np.searchsorted(np.cumsum([motion.straight, motion.left, motion.right, motion.back]), draw, "right")
    in_motion = np.where(choice == 4, _AT_REST, (heading + np.array([0, -1, 1, 2, 0])[choice]) % 4)
    wanted = np.where(heading == _AT_REST, from_rest, in_motion)
    target = neighbours[np.arange(len(cell)), wanted]
    goes = (wanted != _AT_REST) & (target >= 0)
    return np.where(goes, target, cell), np.where(goes, wanted, _AT_REST)


def sense(cave: Cave, cells: Ints, moved: Bools, rng: np.random.Generator) -> Floats:
    """What the cave's sensors report of a Wumpus on each of `cells`."""
    result = readings.blank(cave, *cells.shape)
    if "tracker" in cave.sensors:
        result[..., readings.TRACKER] = cave.grid.points[cells]
    if "gps" in cave.sensors:
        errors = rng.integers(-cave.gps_radius, cave.gps_radius + 1, (*cells.shape, 2))
        result[..., readings.GPS] = cave.grid.points[cells] + errors
    low, high = (np.where(moved, *ends) for ends in zip(cave.noise.move, cave.noise.stay, strict=True))
    noise = low + (high - low) * rng.random(cells.shape)
    if "noise" in cave.sensors:
        result[..., readings.NOISE] = noise
    up_to_silent, up_to_quiet, _ = np.cumsum(REPORT_PROBABILITIES, axis=1).T
    for column, microphone in enumerate(cave.microphones, readings.MICROPHONES.start):
        squared_distance = np.square(cave.grid.points - microphone).sum(axis=1)[cells]
        band = sum(noise >= level * squared_distance for level in LOUDNESS_LEVELS)
        draw = rng.random(cells.shape)
        result[..., column] = np.add(draw >= up_to_silent[band], draw >= up_to_quiet[band], dtype=np.int8)
    return result
