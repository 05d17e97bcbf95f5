"""The hidden state of a run: how it is drawn, and how it is stored."""

import secrets
import zlib
from dataclasses import dataclass

import numpy as np

from trackdown.core.arrays import Floats, Ints
from trackdown.grid import Point
from trackdown.wumpus import Cave, Percept, simulate

_BATCH = 256


@dataclass(frozen=True, eq=False)
class Truth:
    """A whole run, drawn in advance: the Wumpus's cell at each step and after the last, and the readings."""

    cave: Cave
    cells: Ints
    readings: Floats

    def pack(self) -> bytes:
        """The stored form: the cells and then the readings, as little-endian doubles, deflated."""
        return zlib.compress(np.concatenate([self.cells, self.readings.ravel()]).astype("<f8").tobytes(), 1)

    @classmethod
    def unpack(cls, cave: Cave, stored: bytes) -> "Truth":
        """From the stored form."""
        numbers = np.frombuffer(zlib.decompress(stored), "<f8")
        return cls(cave, numbers[: cave.steps + 1].astype(np.intp), numbers[cave.steps + 1 :].reshape(cave.steps, -1))

    def percept(self, waits: int) -> Percept:
        """All that an agent may know after so many waits."""
        return Percept.of_run(self.cave, self.readings, waits)

    def next_square(self, waits: int) -> Point:
        """Where a portal must open after so many waits."""
        return self.cave.grid.point(self.cells[self.cave.readings + waits])


class Dealer:
    """Draws runs, in batches because that is a hundred times cheaper.

    Without a `seed`, each batch has a fresh key from the operating system. With one, `restart` must differ
    between the starts of a server, so that it does not deal the same runs again.
    """

    def __init__(self, seed: int | None = None, restart: int = 0) -> None:
        self._rng = None if seed is None else np.random.default_rng([seed, restart])
        self._stock: dict[Cave, list[Truth]] = {}

    def deal(self, cave: Cave) -> Truth:
        """One new run."""
        if not self._stock.get(cave):
            # Percepts show raw draws, and unlike the default generator Philox has no known way back to its key.
            runs = simulate(
                cave, _BATCH, rng=self._rng or np.random.Generator(np.random.Philox(key=secrets.randbits(128)))
            )
            self._stock[cave] = [Truth(cave, *run) for run in zip(runs.cells, runs.readings, strict=True)]
        return self._stock[cave].pop()
