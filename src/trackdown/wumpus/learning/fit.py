"""From recorded percepts to a cave file, with the uncertainty of each finding."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from math import log
from types import MappingProxyType
from typing import TYPE_CHECKING

import numpy as np

from trackdown.core.display.notebook import Tabular, frame
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.core.running.progress import Progress, silent
from trackdown.core.storage.files import PathLike, replacing
from trackdown.grid import Point
from trackdown.wumpus.cave import MAX_SQUARES, Cave, size_to_hold
from trackdown.wumpus.cave_files import points_as_toml
from trackdown.wumpus.environments import CaveLike, cave_of
from trackdown.wumpus.learning import recordings
from trackdown.wumpus.learning.likelihood import Hypothesis, Likelihood
from trackdown.wumpus.learning.misfit import fits
from trackdown.wumpus.learning.motion import PARAMETERS, fit_motion, rounded, turning_back
from trackdown.wumpus.learning.search import DECISIVE, Search, resized, toggled, walls_within
from trackdown.wumpus.percepts import PerceptLike

if TYPE_CHECKING:
    from pandas import DataFrame

NO_CAVE_FITS = "no cave explains the readings: the Wumpus or its sensors follow other rules"

_Z95 = 1.96
# A cave that makes the runs 20 times less likely than the best one does is taken as ruled out.
_RULED_OUT = log(20)
# Where the quick estimate of a wall's gain is below this, the wall is not tried.
_HOPELESS_WALL = -15.0
# A size that can grow by this much is not limited by the runs at all.
_OPEN_ENDED = 20
# In steps times states: a few minutes.
_MOST_WORK = 4e10
_MOST_NAMED_WALLS = 12


@dataclass(frozen=True, eq=False)
class LearnedCave(Tabular):
    """The cave that explains some runs best.

    Attributes
    ----------
    cave, assumed
        What was found, and what it was compared with. The motion is the maximum likelihood estimate, which
        has no turning back unless the runs call for it. The GPS radius and the noise are the assumed ones
        unless the runs call for others, and then the roundest that they allow.
    intervals
        The 95% interval of each probability of the motion. For "width" and "height", the least and the greatest value
        that make the runs at least a twentieth as likely as `cave` does.
    possible_walls
        The open squares where, by the same measure, a wall is not ruled out.
    differs
        Whether the runs refute `assumed`. If that is true, they do so less than once in 1,000.
    fits
        Whether the runs look like those of `cave`. If not, the sensors or the motion follow rules of another kind, and
        neither the estimates nor their intervals hold.
    runs, impossible_runs
        How many runs there were, and how many of them cannot have happened even in `cave`.
    """

    cave: Cave
    assumed: Cave
    intervals: MappingProxyType[str, tuple[float, float]]
    possible_walls: tuple[Point, ...]
    differs: bool
    fits: bool
    runs: int
    impossible_runs: int

    @property
    def estimates(self) -> dict[str, float]:
        """The value of each key of `intervals`."""
        return _numbers_of(self.cave)

    @property
    def verdict(self) -> str:
        """The finding, in a sentence or two."""
        runs = f"Judging by {counted(self.runs, 'run')}"
        if not self.fits:
            return f"{runs}, {NO_CAVE_FITS}."
        left_out = f" Left out, as fitting no cave: {self.impossible_runs:,} of them." if self.impossible_runs else ""
        if not self.differs:
            return f"{runs}, the rules may well be the assumed ones.{left_out}"
        return f"{runs}, the rules differ: {'; '.join(changes(self.assumed, self.cave))}.{left_out}"

    def to_frame(self) -> "DataFrame":
        """Each estimate with its interval, beside what was assumed."""
        lows, highs = zip(*self.intervals.values(), strict=True)
        assumed = list(_numbers_of(self.assumed).values())
        columns = {"estimate": list(self.estimates.values()), "low": lows, "high": highs, "assumed": assumed}
        return frame(columns, self.intervals, "parameter")

    def to_toml(self) -> str:
        """The text of a cave file. The intervals are comments in it."""
        cave = self.cave

        def estimate(name: str) -> str:
            return "{} = {:g}  # {:g} to {:g}".format(name, self.estimates[name], *self.intervals[name])

        lines = [
            f"# {self.verdict}",
            "# The comments give 95% intervals." if self.fits else "# What follows is only the nearest cave.",
            f"edition = {cave.edition}",
            estimate("width"),
            estimate("height"),
            f"walls = {_listed(cave.walls)}",
            *[f"# Not ruled out as walls: {_listed(self.possible_walls)}"] * bool(self.possible_walls),
            f"sensors = {list(cave.sensors)}".replace("'", '"'),
            f"microphones = {_listed(cave.microphones)}",
            f"readings = {cave.readings}",
            f"chances = {cave.chances}",
            f"gps_radius = {cave.gps_radius}",
            f"waiting_cost = {cave.waiting_cost!r}",
            "",
            "[motion]",
            *map(estimate, PARAMETERS),
            "",
            "[noise]",
            *(f"{name} = {list(ends)}" for name, ends in cave.noise),
        ]
        return "\n".join(lines) + "\n" + f"\n{points_as_toml(cave.points)}" * bool(cave.points)

    def save(self, path: PathLike) -> None:
        """Write the cave file, which `Cave.load` reads."""
        with replacing(path) as file:
            file.write(self.to_toml().encode())

    def __repr__(self) -> str:
        return f"LearnedCave({self.verdict})"


def learn(
    percepts: Iterable[PerceptLike] | PathLike, cave: CaveLike | None = None, *, progress: Progress = silent
) -> LearnedCave:
    """Fit a cave's size, walls, motion, GPS radius and noise to percepts. The cost for waiting is that of `cave`.

    Parameters
    ----------
    percepts
        Percepts of one environment, or a file with one a line. Several of one run count as its last.
    cave
        The rules to start from and to compare with; by default the edition's.

    Returns
    -------
    LearnedCave
    """
    given = None if cave is None else cave_of(cave)
    if isinstance(percepts, str | os.PathLike):
        read = recordings.read_percepts(percepts, given)
    else:
        read = recordings.as_percepts([percepts] if isinstance(percepts, dict) else percepts, given)
    if not read:
        raise InputError("there are no percepts to learn from")
    assumed = recordings.common_cave(read)
    runs = [recordings.readings_in(assumed, each) for each in recordings.latest_of_each_run(read)]
    while True:
        likelihood = Likelihood(runs, assumed)
        search = Search(likelihood, assumed, _MOST_WORK, progress)
        search.climb()
        runs = recordings.without_copies(runs, likelihood.by_run(search.best))
        if len(runs) == len(likelihood.runs):
            break

    progress("Measuring the uncertainty", 0, 1)
    is_refuted = search.evidence >= DECISIVE or was_enlarged(assumed, given)
    start = search.best if is_refuted else search.best_as_assumed
    motion = fit_motion(likelihood, start, least_gain=0.01)
    best = start.but(motion=rounded(motion.values, 1000))
    intervals = {name: _size_range(likelihood, best, name) for name in ("width", "height")}
    for name, value, error in zip(PARAMETERS, motion.values.tolist(), motion.standard_errors.tolist(), strict=False):
        intervals[name] = round(max(value - _Z95 * error, 0), 3), round(min(value + _Z95 * error, 1), 3)
    if "back" not in intervals:
        turning = fit_motion(likelihood, turning_back(best), least_gain=0.1)
        intervals["back"] = 0.0, round(min(float(turning.values[-1] + _Z95 * turning.standard_errors[-1]), 1), 3)
    return LearnedCave(
        cave=best.cave,
        assumed=given or Cave(edition=assumed.edition),
        intervals=MappingProxyType(intervals),
        possible_walls=_possible_walls(likelihood, best),
        differs=is_refuted,
        fits=fits(likelihood, best),
        runs=len(likelihood.runs),
        impossible_runs=int(likelihood.impossible(best).sum()),
    )


def was_enlarged(cave: Cave, given: Cave | None) -> bool:
    """Whether a percept's microphones lie outside the `given` cave, or the edition's, which refutes that outright."""
    given = given or Cave(edition=cave.edition)
    return (cave.width, cave.height) != (given.width, given.height)


def changes(assumed: Cave, found: Cave) -> list[str]:
    """How two caves differ, in words."""
    words = []
    width, height = _reach(found)
    if (width, height) != _reach(assumed):
        words.append(f"the cave is {width} x {height}")
    elif size_to_hold(assumed, found.microphones) != (assumed.width, assumed.height):
        words.append(f"a microphone stands outside the {assumed.width} x {assumed.height} cave")
    if (walls := walls_within(found, width, height)) != walls_within(assumed, width, height):
        named = "walls at " + " ".join(f"{x},{y}" for x, y in walls)
        words.append(named if 0 < len(walls) <= _MOST_NAMED_WALLS else f"it has {len(walls) or 'no'} walls")
    if found.motion != assumed.motion:
        words.append(", ".join(f"{name} {value:g}" for name, value in found.motion if value or name != "back"))
    if found.gps_radius != assumed.gps_radius:
        words.append(f"the GPS radius is {found.gps_radius}")
    words += [
        "the noise after a {} is {:g} to {:g}".format(name, *ends)
        for name, ends in found.noise
        if ends != getattr(assumed.noise, name)
    ]
    return words


def _reach(cave: Cave) -> tuple[int, int]:
    """The width and height that the Wumpus has. Microphones may stand beyond them, which takes walls to say."""
    width, height = (cave.grid.points.max(axis=0) + 1).tolist()
    return width, height


def _numbers_of(cave: Cave) -> dict[str, float]:
    return {"width": cave.width, "height": cave.height} | dict(cave.motion)


def _listed(squares: Iterable[Point]) -> str:
    return str([list(square) for square in squares])


def _is_possible(likelihood: Likelihood, best: Hypothesis, rivals: Iterable[Hypothesis]) -> bool:
    return any(likelihood(rival) > likelihood(best) - _RULED_OUT for rival in rivals)


def _size_range(likelihood: Likelihood, best: Hypothesis, name: str) -> tuple[float, float]:
    """How far the width or the height can move. The other may give way by one, since sensors may only tell the area."""
    own, other = best.cave.width, best.cave.height
    if name == "height":
        own, other = other, own

    def is_possible(size: int, giving_way: int) -> bool:
        sizes = [(size, each) if name == "width" else (each, size) for each in (other, other + giving_way)]
        return _is_possible(likelihood, best, resized(best, sizes))

    low = high = own
    while is_possible(low - 1, 1):
        low -= 1
    while is_possible(high + 1, -1):
        high += 1
        if high > own + _OPEN_ENDED:
            return low, MAX_SQUARES // other
    return low, high


def _possible_walls(likelihood: Likelihood, best: Hypothesis) -> tuple[Point, ...]:
    candidates = map(best.cave.grid.point, np.flatnonzero(likelihood.wall_gains(best) > _HOPELESS_WALL).tolist())
    # What there is no time to try has not been ruled out.
    return tuple(
        square
        for square in sorted(candidates)
        if likelihood.work > _MOST_WORK or _is_possible(likelihood, best, toggled(best, square))
    )
