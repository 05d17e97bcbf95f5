r"""Find the cave that explains some runs best, and say whether the assumed one is refuted.

Caves are compared by minimum description length. Each has a prior probability $\pi$, which falls with its distance
from the assumed cave, and the search climbs $\log \pi + \log L$, where $L$ is the likelihood of the runs.

The same sum is the test. If the assumed cave is true, with likelihood $L_0$, then $\sum \pi L / L_0$ over all caves is
a martingale that starts at no more than 1. By Ville's inequality it ever reaches 1,000 in at most one match of 1,000,
however often it is looked at. Any one cave's term is smaller still, so the search cannot cheat the test.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from math import comb, log

import numpy as np

from trackdown.core.errors import InputError
from trackdown.core.running.progress import Progress, silent
from trackdown.grid import DIRECTIONS, Point
from trackdown.wumpus.behaviour import Motion
from trackdown.wumpus.cave import MAX_GPS_RADIUS, Cave
from trackdown.wumpus.learning import noise
from trackdown.wumpus.learning.likelihood import LEAD_INS, Hypothesis, Likelihood
from trackdown.wumpus.learning.motion import fit_motion, rounded, turning_back, values_of
from trackdown.wumpus.learning.origins import likely_origins

DECISIVE = log(1000)

# People choose round probabilities, so a motion in tenths costs less to describe than one in hundredths.
_DIVISIONS = 10, 20, 50, 100
# The prior probability that another motion turns back if the assumed one does, and does not if that does not.
_LIKE_ASSUMED = 0.9
# The prior probability of the assumed GPS radius, and that of the assumed noise.
_SAME_SENSOR = 0.9
# These only save work: what they pass over is far from paying for its description.
_LEAST_MOTION_GAIN = 1.0
_LEAST_WALL_GAIN = 0.0
_FAILED_WALLS = 4
_SURE_WALL = 40.0


def log_prior(hypothesis: Hypothesis, assumed: Cave, runs: int) -> float:
    """The logarithm of a probability. Those of all the hypotheses that the search can reach add up to at most 1."""
    cave = hypothesis.cave
    size = _log_prior_of_change(cave.width - assumed.width) + _log_prior_of_change(cave.height - assumed.height)
    changed = len(set(cave.walls) ^ set(walls_within(assumed, cave.width, cave.height)))
    walls = -log((changed + 1) * (changed + 2) * comb(cave.width * cave.height, changed))
    rules = _log_prior_of_motion(cave.motion, assumed.motion) + _log_prior_of_sensors(cave, assumed)
    return size + walls + rules + _log_prior_of_start(hypothesis, runs)


def _log_prior_of_sensors(cave: Cave, assumed: Cave) -> float:
    """The search leaves alone what no sensor shows, so that costs nothing."""
    total = 0.0
    if "gps" in cave.sensors:
        total += log(_SAME_SENSOR if cave.gps_radius == assumed.gps_radius else (1 - _SAME_SENSOR) / MAX_GPS_RADIUS)
    if cave.noise != assumed.noise:
        ends = map(noise.log_prior_of_end, noise.ends_of(cave.noise), noise.ends_of(assumed.noise))
        return total + log(1 - _SAME_SENSOR) + sum(ends)
    return total + log(_SAME_SENSOR) * noise.hears_noise(cave)


def _log_prior_of_start(hypothesis: Hypothesis, runs: int) -> float:
    """Fitted weights pay the most by which any can beat Krichevsky and Trofimov's mixture of all weights."""
    kind = -log(2 * len(LEAD_INS))
    if not hypothesis.origins:
        return kind
    count, cells = len(hypothesis.origins), hypothesis.cave.grid.n_cells
    return kind - log(count * (count + 1) * comb(cells, count)) - (count - 1) / 2 * log(runs) - log(count)


def _log_prior_of_change(change: int) -> float:
    return -log(3 * max(abs(change) * (abs(change) + 1), 1))


def _log_prior_of_motion(motion: Motion, assumed: Motion) -> float:
    if motion == assumed:
        return -log(2)
    values = values_of(motion)
    divisions = next(each for each in _DIVISIONS if rounded(values, each) == motion)
    directions = len(values) - 1
    motions = (divisions + 1) * comb(divisions + directions, directions)
    share = _LIKE_ASSUMED if bool(motion.back) == bool(assumed.back) else 1 - _LIKE_ASSUMED
    return log(share) - log(2 * len(_DIVISIONS) * motions)


def walls_within(cave: Cave, width: int, height: int) -> list[Point]:
    """The cave's walls that one of another size keeps."""
    return [(x, y) for x, y in cave.walls if x < width and y < height]


def resized(hypothesis: Hypothesis, sizes: Iterable[tuple[int, int]]) -> Iterator[Hypothesis]:
    """The same cave in those of some sizes that hold its microphones."""
    for width, height in sizes:
        with suppress(InputError):
            yield hypothesis.but(width=width, height=height, walls=walls_within(hypothesis.cave, width, height))


def _with_radius(hypothesis: Hypothesis, radius: int) -> Hypothesis:
    """Origins that were fitted under another GPS radius made up for it, so they are dropped."""
    return hypothesis if radius == hypothesis.cave.gps_radius else Hypothesis(hypothesis.cave.but(gps_radius=radius))


def toggled(hypothesis: Hypothesis, square: Point) -> Iterator[Hypothesis]:
    """The same cave with a square opened or walled up, if that leaves a cave."""
    with suppress(InputError):
        yield hypothesis.but(walls=tuple(set(hypothesis.cave.walls) ^ {square}))


class Search:
    """Hill climbing over sizes, sensors, motions and walls, to a local maximum or until `budget` work is spent."""

    def __init__(self, likelihood: Likelihood, assumed: Cave, budget: float, progress: Progress = silent) -> None:
        self._likelihood, self._assumed, self._budget, self._progress = likelihood, assumed, budget, progress
        self._origins_fitted: set[tuple[Cave, int]] = set()
        self.best = max((Hypothesis(assumed, lead_in) for lead_in in LEAD_INS), key=likelihood)
        self._assumed_log_likelihood = likelihood(self.best)
        while self._change_start():
            pass
        # The assumed cave may have any start too, at the price that the others pay for it.
        start_price = _log_prior_of_start(self.best, len(likelihood.runs)) + log(2 * len(LEAD_INS))
        self._assumed_log_likelihood = max(self._assumed_log_likelihood, likelihood(self.best) + start_price)
        self.best_as_assumed = self.best

    @property
    def is_unfinished(self) -> bool:
        """Whether the budget is spent."""
        return self._likelihood.work > self._budget

    @property
    def evidence(self) -> float:
        """The logarithm of the best cave's term in the test. From `DECISIVE` on, the assumed cave is refuted."""
        return self._score(self.best) - self._assumed_log_likelihood

    def climb(self, earlier: Iterable[Hypothesis] = ()) -> None:
        """Improve `best`. What `earlier` searches found is a good place to begin."""
        self._try(earlier)
        start = self.best
        # Looser sensors can make up for a wrong motion, so the first climb leaves them alone.
        self._try(self._sized_for_fixes(start))
        while self._change_layout() or self._change_walls():
            pass
        if not (self._try(self._allowing_readings(start)) or self._change_sensors()):
            return
        self._climb_freely()
        # Its walls may have made up for the sensors, so a second climb begins with those.
        first, self.best = self.best, start
        self._change_sensors()
        self._climb_freely()
        self.best = max(first, self.best, key=self._score)

    def _climb_freely(self) -> None:
        while self._change_layout() or self._change_sensors() or self._change_walls():
            pass

    def _change_layout(self) -> bool:
        """Walls can make up for a wrong size, start or motion, so they are left for later."""
        return self._change_size() or self._change_start() or self._change_motion()

    def _change_sensors(self) -> bool:
        return self._try(self._allowing_readings(self.best)) or self._change_gps_radius() or self._change_noise()

    def _sized_for_fixes(self, start: Hypothesis) -> Iterator[Hypothesis]:
        width, height = self._likelihood.extent(start.cave.gps_radius)
        return resized(start, [(width, height), (max(width, start.cave.width), max(height, start.cave.height))])

    def _allowing_readings(self, start: Hypothesis) -> Iterator[Hypothesis]:
        """Sensors under which the runs are possible. From a cave in which few are, no small step leads uphill."""
        yield from noise.spanning(self._likelihood, start)
        if "gps" in start.cave.sensors and (radius := self._likelihood.least_gps_radius()) != start.cave.gps_radius:
            for guess in self._sized_for_fixes(_with_radius(start, radius)):
                yield guess
                yield from noise.spanning(self._likelihood, guess)

    def _score(self, hypothesis: Hypothesis) -> float:
        return self._likelihood(hypothesis) + log_prior(hypothesis, self._assumed, len(self._likelihood.runs))

    def _try(self, rivals: Iterable[Hypothesis]) -> bool:
        """Take the best of some rivals, if it beats `best`."""
        before = self.best
        for rival in rivals:
            if self.is_unfinished:
                break
            self._progress("Testing the rules", self._likelihood.work, int(self._budget))
            if self._score(rival) > self._score(self.best):
                self.best = rival
        return self.best != before

    def _change_size(self) -> bool:
        width, height = self.best.cave.width, self.best.cave.height
        steps = (1, 0), (0, 1), (-1, 0), (0, -1), (1, -1), (-1, 1)
        return self._try(resized(self.best, [(width + wider, height + higher) for wider, higher in steps]))

    def _change_gps_radius(self) -> bool:
        """Fixes that reach as far come from a smaller cave with a larger radius, so the size may give way."""
        cave, rivals = self.best.cave, list[Hypothesis]()
        for step in 1, -1:
            if "gps" in cave.sensors and 0 <= cave.gps_radius + step <= MAX_GPS_RADIUS:
                sizes = (cave.width, cave.height), (cave.width - step, cave.height - step)
                rivals += resized(_with_radius(self.best, cave.gps_radius + step), sizes)
        return self._try(rivals)

    def _change_noise(self) -> bool:
        if self.is_unfinished or not noise.hears_noise(self.best.cave):
            return False
        fitted = self.best
        if fitted.cave.noise != self._assumed.noise or noise.may_differ(self._likelihood, fitted):
            fitted = noise.fit_noise(self._likelihood, fitted, self._budget)
        while fitted.cave.noise != self._assumed.noise and not self.is_unfinished:
            rounder = max([fitted, *noise.rounder(fitted, self._assumed.noise)], key=self._score)
            if rounder == fitted:
                break
            fitted = rounder
        # Work that the fit has used up must not cost its result.
        before, self.best = self.best, max(self.best, fitted, fitted.but(noise=self._assumed.noise), key=self._score)
        return self.best != before

    def _change_motion(self) -> bool:
        if self.is_unfinished:
            return False
        changed = self._fit_motion(self.best)
        turning = turning_back(self.best)
        may_turn = self._likelihood(turning) > self._likelihood(self.best) + _LEAST_MOTION_GAIN
        return (may_turn and self._fit_motion(turning)) or changed

    def _fit_motion(self, start: Hypothesis) -> bool:
        values = fit_motion(self._likelihood, start, least_gain=_LEAST_MOTION_GAIN).values
        motions = [rounded(each, divisions) for each in (values, values[:4]) for divisions in _DIVISIONS]
        return self._try([self.best.but(motion=motion) for motion in dict.fromkeys([self._assumed.motion, *motions])])

    def _change_start(self) -> bool:
        cave, _, origins = self.best
        if self._try([Hypothesis(cave, lead_in, each) for lead_in in LEAD_INS for each in {(), origins}]):
            return True
        # Origins are only worth fitting again where the cave has changed.
        if self.is_unfinished or (key := (cave, min(self.best.lead_in, 1))) in self._origins_fitted:
            return False
        self._origins_fitted.add(key)
        return self._try(likely_origins(self._likelihood, self.best))

    def _change_walls(self) -> bool:
        before = self.best
        if not self.is_unfinished:
            self._add_walls()
            self._remove_or_shift_walls()
        return self.best != before

    def _add_walls(self) -> None:
        gains, grid = self._likelihood.wall_gains(self.best), self.best.cave.grid
        failures = 0
        for cell in np.argsort(-gains).tolist():
            if gains[cell] < _LEAST_WALL_GAIN or failures == _FAILED_WALLS:
                break
            failures = 0 if self._try(toggled(self.best, grid.point(cell))) else failures + 1

    def _remove_or_shift_walls(self) -> None:
        for x, y in self.best.cave.walls:
            (without,) = toggled(self.best, (x, y))
            if self.is_unfinished or self._try([without]):
                continue
            if self._likelihood(self.best) - self._likelihood(without) < _SURE_WALL:
                beside = {(x + dx, y + dy) for dx, dy in DIRECTIONS.values()} - set(self.best.cave.walls)
                self._try([rival for square in sorted(beside) for rival in toggled(without, square)])
