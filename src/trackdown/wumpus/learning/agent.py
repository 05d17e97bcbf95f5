"""An agent that tests its rules against the runs that it plays."""

import logging
from functools import lru_cache
from typing import Any

import numpy as np

from trackdown.core.running.progress import Progress, silent
from trackdown.grid import Point
from trackdown.pomdp import StoppingPolicy
from trackdown.wumpus.agent import Agent, Decision, believed_squares
from trackdown.wumpus.cave import Cave, size_to_hold
from trackdown.wumpus.learning.fit import NO_CAVE_FITS, changes, was_enlarged
from trackdown.wumpus.learning.likelihood import Hypothesis, Likelihood
from trackdown.wumpus.learning.misfit import fits
from trackdown.wumpus.learning.motion import as_motion, fit_motion
from trackdown.wumpus.learning.recordings import common_cave, readings_in
from trackdown.wumpus.learning.search import DECISIVE, Search, resized
from trackdown.wumpus.percepts import Percept, PerceptLike
from trackdown.wumpus.policies import PolicyName, quick_policy

_log = logging.getLogger(__name__)
# Each test takes all the runs so far, so with doubling they cost twice as much as the last one.
_TESTED_AFTER = [15 * 2**doublings for doublings in range(10)]
# In steps times states: about ten seconds.
_WORK_A_TEST = 2e9


class LearningAgent(Agent):
    """An `Agent` that notices when the server's size, walls, motion, GPS radius or noise are not as it assumes.

    It keeps the last percept of each run, and tests its rules after 15, 30, 60 and so on up to 7,680 runs. When the
    evidence is decisive, it logs what it found and plays on in that cave. If the assumed rules are true, that happens
    in fewer than one match in 1,000. Give it each percept once, in one process.

    Attributes
    ----------
    learned
        The cave that it now plays in, or None while the assumed one stands.
    switches
        How often that has changed.
    fits
        False while no cave explains the runs. The probabilities in its decisions then do not hold.
    correction
        What to add to the sum of its portals' probabilities, so that those of earlier runs are by its present rules.
    """

    def __init__(
        self,
        cave: Cave | None = None,
        policy: PolicyName = "optimal",
        *,
        threshold: float | None = None,
        progress: Progress = silent,
    ) -> None:
        super().__init__(cave, policy, threshold=threshold, progress=progress)
        self.learned: Cave | None = None
        self.switches = 0
        self.fits = True
        self.correction = 0.0
        self._runs: list[Percept] = []
        self._portals: list[Point] = []
        self._claimed = 0.0
        self._found: list[Hypothesis] = []
        self._policies_in_use: dict[Cave, StoppingPolicy] = {}
        self._has_warned = self._has_said_none_fits = False

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_policies_in_use": {}}

    def decide(self, percept: PerceptLike) -> Decision:
        """The action for a percept, with the numbers behind it. A percept that ends its run is kept as evidence."""
        if not isinstance(percept, Percept):
            percept = Percept.from_json(percept, self.cave, enlarge=True)
        decision = super().decide(percept)
        if decision.opens_portal and len(self._runs) < _TESTED_AFTER[-1]:
            self._runs.append(percept)
            self._portals.append(decision.square)
            self._claimed += decision.portal_chance
            if len(self._runs) in _TESTED_AFTER:
                self._test_rules()
        return decision

    def _read(self, percept: PerceptLike) -> Percept:
        assert isinstance(percept, Percept)
        if self.learned is None:
            return percept
        return Percept(_laid_out_as(self.learned, percept.cave), percept.readings, percept.chances_left)

    def _policy_for(self, cave: Cave) -> StoppingPolicy:
        if cave not in self._policies_in_use:
            may_change = self.learned is not None or was_enlarged(cave, self.cave)
            is_quick = may_change and self._choice[0] == "optimal"
            self._policies_in_use[cave] = quick_policy(cave) if is_quick else super()._policy_for(cave)
        return self._policies_in_use[cave]

    def _report_impossible(self, cave: Cave, steps: tuple[int, ...]) -> None:
        if not self._has_warned:
            self._has_warned = True
            super()._report_impossible(cave, steps)

    def _probability(self, run: Percept, portal: Point) -> float:
        _, forecast = believed_squares(self._read(run))
        x, y = portal
        return float(forecast[y, x]) if y < forecast.shape[0] and x < forecast.shape[1] else 0.0

    def _test_rules(self) -> None:
        assumed = common_cave(self._runs)
        likelihood = Likelihood([readings_in(assumed, run) for run in self._runs], assumed)
        search = Search(likelihood, assumed, _WORK_A_TEST)
        search.climb(each._replace(cave=_laid_out_as(each.cave, assumed)) for each in self._found)
        self._found = [search.best]
        found = search.best.cave if search.evidence >= DECISIVE or was_enlarged(assumed, self.cave) else None
        is_in_doubt = found is not None or likelihood.impossible(search.best).any()
        self.fits = not is_in_doubt or search.is_unfinished or _fits_well(likelihood, search.best)
        if not self.fits:
            if not self._has_said_none_fits:
                _log.warning("After %d runs %s.", len(self._runs), NO_CAVE_FITS)
                self._has_said_none_fits = True
            # Walls and motion may then be illusions, but fixes far outside still tell the size.
            sized = _large_enough(assumed, likelihood)
            found = sized if was_enlarged(sized, self.cave) else None
        if found == self.learned:
            return
        self.learned = found
        self.switches += 1
        self._policies_in_use = {}
        self._has_warned = False
        self.correction = sum(map(self._probability, self._runs, self._portals)) - self._claimed
        if found is None:
            _log.warning("After %d runs, playing by the assumed rules again.", len(self._runs))
        else:
            differences = "; ".join(changes(self.cave or Cave(edition=found.edition), found))
            _log.warning(
                "After %d runs the server's rules differ. Playing on by the best fit: %s.", len(self._runs), differences
            )


def _fits_well(likelihood: Likelihood, best: Hypothesis) -> bool:
    """Judged at the likeliest motion, since the search keeps to round numbers."""
    return fits(likelihood, best.but(motion=as_motion(fit_motion(likelihood, best, least_gain=0.5).values)))


def _large_enough(cave: Cave, likelihood: Likelihood) -> Cave:
    own, needed = np.array([cave.width, cave.height]), np.array(likelihood.extent(cave.gps_radius))
    # One square more may only be a GPS that errs by more.
    size = np.where(needed > own + ("tracker" not in cave.sensors), needed, own).tolist()
    return next(resized(Hypothesis(cave), [size]), Hypothesis(cave)).cave


@lru_cache(maxsize=64)
def _laid_out_as(learned: Cave, given: Cave) -> Cave:
    """The `given` sensors in the `learned` cave. A microphone that was not seen before may enlarge it."""
    width, height = size_to_hold(learned, given.microphones)
    return given.but(
        width=width,
        height=height,
        walls=learned.walls,
        motion=learned.motion,
        gps_radius=learned.gps_radius,
        noise=learned.noise,
    )
